"""The collectives of real jobs and the findings on them, against figures computed here from the vendor's files."""

import json
import shutil
from collections import defaultdict

import pytest
from harness import one, read_csv, shared
from reports import columns, report

PIPELINE, DATA_PARALLEL = "pytorch-pipeline-4-ranks", "pytorch-2-ranks"


def vendor_runs(folder):
    """Each collective as (group's hash, type, its times in microseconds, bytes over HCCS)."""
    for step in json.loads(one(folder, "*/communication.json").read_text()).values():
        for key, entry in {**step["p2p"], **step["collective"]}.items():
            if key.startswith("Total"):
                continue
            name, group = key.split("@")
            times = {k.split()[0]: v * 1e3 for k, v in entry["Communication Time Info"].items() if k.endswith("(ms)")}
            moved = entry["Communication Bandwidth Info"]["HCCS"]["Transit Size(MB)"] * 1e6
            yield group, name.split("__")[0] + "_", times, moved


def hash_of(name):
    upper = lower = 0
    for byte in name.encode():
        upper, lower = (upper * 29 + byte) % 2**32, (lower * 131 + byte) % 2**32
    return name if name.isdigit() else str(upper << 32 | lower)


def totals(folder):
    (row,) = read_csv(one(folder, "*/step_trace_time.csv"))
    return float(row["Computing"]), float(row["Communication(Not Overlapped)"]), float(row["Free"])


def figures(row, *keys):
    return [float(row[key]) for key in keys]


def check_times(rows, folders):
    expected, found = defaultdict(lambda: [0] * 5), defaultdict(lambda: [0] * 5)
    for folder in folders:
        for group, kind, times, _ in vendor_runs(folder):
            own = [1, times["Elapse"], times["Transit"], times["Wait"], times["Idle"]]
            expected[group, kind] = [a + b for a, b in zip(expected[group, kind], own, strict=True)]
    for row in rows:
        key, own = (hash_of(row["group"]), row["type"]), figures(row, "count", "total_us", "transit_us", "wait_us")
        found[key] = [a + b for a, b in zip(found[key], [*own, float(row["idle_us"])], strict=True)]
    assert found.keys() == expected.keys()
    for key, own in found.items():
        assert own == pytest.approx(expected[key], abs=0.02)


@pytest.mark.parametrize("job", [PIPELINE, DATA_PARALLEL])
def test_times_of_each_rank_and_of_the_job(job):
    folders = sorted(shared("exports", job).iterdir())
    for folder in folders:
        check_times(report(folder)["collectives"], [folder])
    check_times(report(shared("exports", job))["collectives"], folders)


def test_analysis_db_alone_says_what_communication_json_does(tmp_path):
    folder = shared("exports", PIPELINE, "rank_1_ascend_pt")
    copy = shutil.copytree(folder, tmp_path / folder.name, ignore=shutil.ignore_patterns("communication*.json"))
    assert report(copy)["collectives"] == report(folder)["collectives"]


def test_roles_and_bus_bandwidth_of_the_pipeline():
    folders = sorted(shared("exports", PIPELINE).iterdir())
    groups, fastest = {}, defaultdict(lambda: 1e18)
    for folder in folders:
        groups |= json.loads((folder / "profiler_metadata.json").read_text())["parallel_group_info"]
        for group, kind, times, moved in vendor_runs(folder):
            fastest[group, kind, round(moved)] = min(fastest[group, kind, round(moved)], times["Elapse"])
    rows = report(shared("exports", PIPELINE))["collectives"]
    for row in rows:
        group = groups[row["group"]]
        assert (row["role"], row["group_size"]) == (group["group_name"], len(group["global_ranks"]))
    sized = [row for row in rows if row["bytes"] != "N/A"]
    assert len(sized) == 12
    for row in sized:
        # Of two ranks, each moves half of a buffer that is gathered or scattered, and all of any other.
        moved = row["bytes"] // 2 if "Gather" in row["type"] or "Scatter" in row["type"] else row["bytes"]
        bus = moved / fastest[hash_of(row["group"]), row["type"], moved] / 1e3
        assert figures(row, "bus_gigabytes_per_second", "link_percent") == pytest.approx([bus, bus / 0.28], rel=1e-3)


@pytest.mark.parametrize("job", [DATA_PARALLEL, DATA_PARALLEL + "-db"])
def test_sizes_come_from_the_count_of_elements(job):
    rows = report(shared("exports", job))["collectives"]
    assert sorted(row["bytes"] for row in rows) == [4 * count for count in (2469696, 4097000, 16781312, 37752832)]
    for row in rows:
        bus = row["bytes"] * 2 * 7 / 8 / float(row["min_us"]) / 1e3
        assert figures(row, "bus_gigabytes_per_second", "link_gigabytes_per_second") == pytest.approx(
            [bus, 7 * 28], abs=1e-3
        )


def test_exposed_communication_is_that_of_the_rank_with_the_least():
    folders = sorted(shared("exports", DATA_PARALLEL).iterdir())
    exposed = [totals(folder)[1] for folder in folders]
    for folder, expected in (*zip(folders, exposed, strict=True), (folders[0].parent, min(exposed))):
        found = next(row for row in report(folder)["findings"] if row["gain_us"] != "N/A")
        assert found["code"] == "exposed-communication" and float(found["gain_us"]) == pytest.approx(expected, abs=1)


def test_the_pipeline_s_waiting_is_counted_once():
    folders = sorted(shared("exports", PIPELINE).iterdir())
    computes, exposed, _ = zip(*map(totals, folders), strict=True)
    answer = report(shared("exports", PIPELINE))
    found = {row["code"]: row for row in answer["findings"]}
    assert columns(answer["ranks"], "stage") == [(0,), (0,), (1,), (1,)]
    assert not found.keys() & {"slow-rank", "slow-link", "small-collectives", "contention", "unaligned-transfers"}

    imbalance = found["pipeline-imbalance"]
    light, heavy = min(computes[:2]), min(computes[2:])
    assert figures(imbalance["evidence"], "compute_us", "lightest_compute_us", "micro_batches") == pytest.approx(
        [heavy, light, 2], abs=1
    )
    # Two micro-batches win half of the excess over the mean, and the optimiser's part of it in full.
    assert (heavy - light) / 4 < imbalance["gain_us"] < (heavy - light) / 3
    # The busier stage's exposed time is its bubble and its gradients' exchange, and no more.
    gains = float(found["pipeline-bubble"]["gain_us"] + found["exposed-communication"]["gain_us"])
    assert 0.9 * min(exposed) < gains <= min(exposed) + 1


def test_collectives_after_the_end_of_the_task_log_are_not_called_exposed():
    """The log of this 910 has the kernels of 15 steps, and its step trace the all-reduces of 322."""
    answer = report(shared("captures", "910-job-hwts-2020"))
    covered = report(shared("captures", "910-job-hwts-2020"), "--step", "1-14")
    assert [row["code"] for row in answer["findings"]] == ["exposed-communication"]
    for share in ("compute_percent", "exposed_percent", "idle_percent"):
        assert float(answer["overview"][share]) == pytest.approx(float(covered["overview"][share]), abs=1)
    assert [step["idle_us"] == "N/A" for step in answer["steps"]] == [False] * 14 + [True] * 308
    assert columns(answer["collectives"], "count", "exposed_us") == [(322 * 11, "N/A")]
