"""The collectives section and the findings on communication: planted in the simulator's job, and by hand."""

import json

import pytest
from harness import ns, one, run
from reports import EPOCH_US, collective, columns, kernel, record, record_rank, report, write_kernels

DATA = ("--devices", 4, "--steps", 4)
SHALLOW = (*DATA, "--layers", 2)
PIPELINE = ("--parallel", "pipeline", "--devices", 2, "--steps", 2, "--layers", 2)
DEEP_PIPELINE = (*PIPELINE, "--devices", 4, "--steps", 1)
EXPERTS = ("--parallel", "experts", "--devices", 4, "--steps", 3, "--layers", 2)


def codes(answer):
    return [row["code"] for row in answer["findings"]]


def finding(answer, code):
    (found,) = [row for row in answer["findings"] if row["code"] == code]
    assert found["action"] != "N/A" and found["evidence"]
    return found


def play(folder, *job):
    """The job's true time, from its first kernel to its last, and its report."""
    kernels = record(folder, *job, options=()).kernels()
    return max(k["end"]["ns"] for k in kernels) - min(k["start"]["ns"] for k in kernels), report(folder)


@pytest.fixture(scope="module")
def healthy_ns(tmp_path_factory):
    times = {}

    def of(job):
        if job not in times:
            times[job], answer = play(tmp_path_factory.mktemp("communication") / "healthy", *job)
            assert answer["findings"] == []
        return times[job]

    return of


@pytest.mark.parametrize(
    ("job", "fault", "code", "rank", "slack"),
    [
        (DATA, ["slow-rank"], "slow-rank", 3, 1.15),
        (DATA, ["host-bound", "--faulty-rank", 1], "slow-rank", 1, 1.15),
        (DATA, ["slow-link"], "slow-link", "N/A", 1.15),
        (DATA, ["blocking-collectives"], "exposed-communication", "N/A", 1.3),
        (DATA, ["unaligned"], "unaligned-transfers", "N/A", 1.3),
        (SHALLOW, ["contention"], "contention", "N/A", 1.3),
        (PIPELINE, ["pipeline-imbalance"], "pipeline-imbalance", 1, 1.15),
        (PIPELINE, ["pipeline-imbalance", "--faulty-rank", 0], "pipeline-imbalance", 0, 1.15),
        (DEEP_PIPELINE, ["pipeline-imbalance", "--faulty-rank", 2], "pipeline-imbalance", 2, 1.15),
        (EXPERTS, ["unequal-experts"], "unequal-experts", 3, 1.15),
        (EXPERTS, ["slow-rank"], "slow-rank", 3, 1.15),
        (EXPERTS, ["small-collectives"], "small-collectives", "N/A", 1.6),
    ],
)
def test_the_gain_bounds_what_mending_the_fault_wins(tmp_path, healthy_ns, job, fault, code, rank, slack):
    faulty_ns, answer = play(tmp_path / "run", *job, "--fault", *fault)
    real_ns = faulty_ns - healthy_ns(job)
    found = finding(answer, code)
    assert codes(answer)[0] == code and found["rank"] == rank
    assert real_ns <= ns(found["gain_us"]) <= slack * real_ns
    # Every symptom has yielded.
    assert [row["code"] for row in answer["findings"] if row["gain_us"] != "N/A"] == [code]
    if code == "slow-rank":
        assert found["evidence"]["late"] == ("host" if fault[0] == "host-bound" else "device")


def test_few_micro_batches_leave_a_bubble(tmp_path, healthy_ns):
    """The same 32 micro-batches, in 16 steps instead of 2. The 14 more updates of the weights are no part of it."""
    faulty_ns, answer = play(tmp_path / "run", *PIPELINE, "--steps", 16, "--micro-batches", 2)
    updates_ns = ns(next(row for row in answer["operators"] if row["type"] == "ApplyAdamW")["total_us"]) / 2
    real_ns = faulty_ns - healthy_ns(PIPELINE) - updates_ns * 14 / 16
    found = finding(answer, "pipeline-bubble")
    assert codes(answer) == ["pipeline-bubble"] and found["evidence"]["micro_batches"] == 2
    assert real_ns <= ns(found["gain_us"]) <= 1.3 * real_ns
    assert columns(answer["ranks"], "rank", "stage") == [(0, 0), (1, 1)]


def test_the_section_equals_the_ground_truth(tmp_path):
    truth = record(tmp_path / "run", "--devices", 4, "--steps", 3, "--layers", 2)
    rows = report(tmp_path / "run")["collectives"]
    assert sorted(row["bytes"] for row in rows) == [4 << 20, 6 << 20]
    for row in rows:
        runs = [line for line in truth.select("collective") if 2 * line["elements"] == row["bytes"]]
        times = [line["end"]["ns"] - line["start"]["ns"] for line in runs]
        own = {(line["rank"], line["collective"]) for line in runs}
        tasks = [task for task in truth.select("task") if (task["rank"], task.get("collective")) in own]

        def total(*names, tasks=tasks):
            return sum(task["end"]["ns"] - task["start"]["ns"] for task in tasks if task["transfer"] in names)

        assert columns([row], "group", "group_size", "count") == [("hccl_world_group", 4, 12)]
        expected = [sum(times), total("Memcpy", "Reduce_Inline"), total("Notify_Wait")]
        assert [ns(row[key]) for key in ("total_us", "transit_us", "wait_us")] == pytest.approx(expected, abs=1000)
        assert row["idle_us"] == row["total_us"] - row["transit_us"] - row["wait_us"]
        assert float(row["bus_gigabytes_per_second"]) == pytest.approx(row["bytes"] * 1.5 / min(times), rel=1e-3)
        assert row["link_gigabytes_per_second"] == 3 * 28
    given = report(tmp_path / "run", "--link", "hccs=10")["collectives"]
    assert columns(given, "link_gigabytes_per_second") == [(30,), (30,)]
    for setting in ("HCCS", "HCCS=0", "HCCS=1x", "NVLink=3"):
        assert "such as HCCS=28" in run("npuprof", "report", tmp_path / "run", "--link", setting, status=2).stderr


def test_a_sharded_pipeline_gives_the_same_answers(tmp_path):
    for rank in range(2):
        record_rank(tmp_path / "raw", rank, 2, *PIPELINE[:2], *PIPELINE[4:], "--fault", "pipeline-imbalance")
    for shard in ("0/2", "1/2"):
        run("npuprof", "export", tmp_path / "raw", "-o", tmp_path / "out", "--format", "csv", "--shard", shard)
    whole, shared = report(tmp_path / "raw"), report(tmp_path / "out")
    assert codes(whole) == ["pipeline-imbalance"]
    assert all(whole[key] == shared[key] for key in ("findings", "collectives", "ranks", "rank_steps", "links"))


def test_a_hang_names_who_did_not_arrive_with_or_without_its_capture(tmp_path):
    job = ["--steps", 2, "--layers", 1, "--fault", "hang", "--faulty-rank", 1]
    truth = [record_rank(tmp_path / "job", rank, 3, *job) for rank in range(3)][1]
    found = report(tmp_path / "job")["findings"][0]
    assert columns([found], "code", "rank", "subject") == [("hang", 1, "hcom_allReduce__483_1_1")]
    assert (found["evidence"]["waiting_ranks"], found["evidence"]["last_kernel"]) == ("0, 2", truth.job["target"])

    (tmp_path / "job/node1").rename(tmp_path / "lost")
    found = report(tmp_path / "job")["findings"][0]
    assert columns([found], "code", "rank") == [("hang", 1)] and "left no capture" in found["message"]
    assert finding(report(tmp_path / "job/node0"), "hang")["rank"] == "N/A"


def test_a_hang_is_followed_through_another_group(tmp_path):
    """Rank 0 waits for rank 1, which waits for rank 2 in another group, whose host has stopped."""
    groups = [["first", "dp", [0, 1]], ["second", "tp", [1, 2]]]
    for rank, group in enumerate(["first", "second", None]):
        device = {"device": rank, "rank": rank, "split_ns": [9, 9, 0, 0], "last_kernel": [f"k{rank}", False]}
        device["open_collectives"] = [[f"in_{group}", group, 9, 2]] if group else []
        summary = {"format": "npuprof-summary", "version": 1, "origin_ns": 1, "groups": groups, "ranks": [device]}
        (tmp_path / f"rank{rank}").mkdir()
        (tmp_path / f"rank{rank}/npuprof_summary.json").write_text(json.dumps(summary))
    found = finding(report(tmp_path), "hang")
    assert (found["rank"], found["subject"], found["evidence"]["last_kernel"]) == (2, "in_second", "k2")


@pytest.mark.parametrize(("open_ns", "expected"), [(150, []), (250, ["hang"]), (None, ["hang"])])
def test_profiling_that_stops_within_a_collective_is_no_hang(tmp_path, open_ns, expected):
    """The group's longest collective took 100 ns."""
    device = {"device": 0, "rank": 0, "split_ns": [9000, 8900, 100, 100]}
    device["tallies"] = [["world", "allReduce", None, None, 1, 100, 100, 100, 100, *[0] * 10]]
    device["open_collectives"] = [["next", "world", 9000, 2, open_ns]]
    summary = {"format": "npuprof-summary", "version": 1, "origin_ns": 1, "ranks": [device]}
    (tmp_path / "npuprof_summary.json").write_text(json.dumps(summary))
    assert codes(report(tmp_path)) == expected


def write_steps(parent, extra_us, ranks=3, steps=10):
    """Each step is a kernel of 1,000 us and whatever `extra_us` adds, then an all-reduce of 20 us or so."""
    rows, now = [[] for _ in range(ranks)], 0
    for step in range(1, steps + 1):
        ends = [now + 1000 + extra_us(rank, step) for rank in range(ranks)]
        end = max(ends) + 20 + step * step % 7
        for rank in range(ranks):
            rows[rank].append(kernel("work", now, ends[rank] - now, step=step))
            rows[rank].append(collective(ends[rank], end - ends[rank], step=step))
        now = end
    for rank in range(ranks):
        write_kernels(parent / f"rank{rank}/kernel_details.csv", rows[rank])


def test_a_rank_that_is_slow_in_some_steps(tmp_path):
    write_steps(tmp_path, lambda rank, step: 400 * (rank == 1 and step in (3, 4, 8)))
    answer = report(tmp_path)
    found = finding(answer, "slow-rank")
    assert codes(answer) == ["slow-rank"] and (found["rank"], found["gain_us"]) == (1, 1200)
    assert (found["evidence"]["steps"], found["evidence"]["late"]) == ("3-4, 8", "device")
    late = [(row["rank"], row["step"], row["late_us"]) for row in answer["rank_steps"] if row["late_us"]]
    assert late == [(1, 3, 400), (1, 4, 400), (1, 8, 400)]


def test_ranks_that_take_turns_at_being_late_have_no_slow_one(tmp_path):
    write_steps(tmp_path, lambda rank, step: 600 * (step % 3 == rank), steps=9)
    (found,) = report(tmp_path)["findings"]
    assert found["code"] == "exposed-communication" and 6 * 600 < found["gain_us"] < 6 * 600 + 9 * 27


def write_traffic(folder, group, runs, transport="HCCS"):
    """communication.json for runs of (start, duration, packet megabytes, packets, their time), in microseconds."""
    entries = {}
    for i, (start, duration, megabytes, packets, transit) in enumerate(runs):
        times = {"Start Timestamp(us)": EPOCH_US + start, "Elapse Time(ms)": duration / 1e3}
        times |= {"Transit Time(ms)": transit / 1e3, "Wait Time(ms)": 0}
        volume = {"Transit Size(MB)": megabytes * packets, "Transit Time(ms)": transit / 1e3}
        volume["Size Distribution"] = {str(megabytes): [packets, transit / 1e3]}
        entry = {"Communication Time Info": times, "Communication Bandwidth Info": {transport: volume}}
        entries[f"hcom_allReduce__{group[-3:]}_{i}_1@{group}"] = entry
    (folder / "communication.json").write_text(json.dumps(entries))


def write_runs(folder, digits, runs):
    rows = [kernel("work", 0, 100)]
    for i, (start, duration, *_) in enumerate(runs):
        rows.append(collective(start, duration) | {"name": f"hcom_allReduce__{digits}_{i}_1"})
    write_kernels(folder / "kernel_details.csv", rows)


def test_a_group_is_one_by_its_name_its_hash_and_its_last_digits(tmp_path):
    """CANN's hash of group_name_5 is 5862276114690318097."""
    runs = [(100 * i * (i + 1), 50, 1, 1, 40) for i in range(1, 8)]
    for rank in range(3):
        write_runs(tmp_path / f"rank{rank}_ascend_pt/ASCEND_PROFILER_OUTPUT", "097", runs)
    write_traffic(one(tmp_path, "rank1*/*"), "5862276114690318097", runs)
    groups = {"group_name_5": {"group_name": "dp", "group_rank": 2, "global_ranks": [0, 1, 2]}}
    (tmp_path / "rank2_ascend_pt/profiler_metadata.json").write_text(json.dumps({"parallel_group_info": groups}))
    answer = report(tmp_path)
    assert columns(answer["clocks"], "matched")[1:] == [(7,), (7,)]
    assert set(columns(answer["collectives"], "group", "role", "group_size")) == {("group_name_5", "dp", 3)}
    assert sum(row["count"] for row in answer["collectives"]) == 21


@pytest.mark.parametrize(("other_us", "expected"), [(4_300_000, ["retransmission"]), (300, [])])
def test_a_transfer_of_4_s_was_sent_again_unless_its_peer_was_late(tmp_path, other_us, expected):
    for rank, duration in enumerate([4_300_000, other_us]):
        runs = [(4_300_100 - duration, duration, 2, 1, duration - 100)]
        write_runs(tmp_path / f"rank{rank}", "001", runs)
        write_traffic(tmp_path / f"rank{rank}", "7001", runs, "RDMA")
    found = [row for row in report(tmp_path)["findings"] if row["code"] == "retransmission"]
    assert [row["code"] for row in found] == expected and all(row["gain_us"] == 4_300_000 for row in found)


@pytest.mark.parametrize(("megabytes", "packets", "is_slow"), [(4, 1, True), (0.004, 1000, False)])
def test_links_are_judged_only_by_large_transfers(tmp_path, megabytes, packets, is_slow):
    for rank, transit in enumerate([200, 900]):
        runs, folder = [(100, 1000, megabytes, packets, transit)], tmp_path / f"rank{rank}"
        write_runs(folder, "001", runs)
        write_traffic(folder, "7001", runs)
        link = {"Transport Type": "HCCS", "Transit Size(MB)": 4, "Transit Time(ms)": transit / 1e3}
        matrix = {"hcom_allReduce__001_0_1@7001": {f"{rank}-{1 - rank}": link}}
        (folder / "communication_matrix.json").write_text(json.dumps(matrix))
    slow = [row for row in report(tmp_path)["findings"] if row["code"] == "slow-link"]
    assert columns(slow, "subject", "gain_us") == [("1-0", 700)] * is_slow


def test_the_findings_of_ranks_are_merged_by_code(tmp_path):
    for rank in range(5):
        (tmp_path / f"rank{rank}").mkdir()
        own = [["fusible", 0, name, f"Fuse {name}.", "Do.", gain, {}] for name, gain in (("a", 300), ("b", 100 * rank))]
        device = {"device": 0, "rank": rank, "split_ns": [1000, 1000, 0, 0]}
        summary = {"format": "npuprof-summary", "version": 1, "origin_ns": 1, "ranks": [device], "findings": own}
        (tmp_path / f"rank{rank}/npuprof_summary.json").write_text(json.dumps(summary))
    (found,) = report(tmp_path)["findings"]
    assert (found["rank"], ns(found["gain_us"])) == (4, 700)
    assert found["message"] == "Fuse b. This rank has 1 more like it: a. 4 more ranks have it too."
