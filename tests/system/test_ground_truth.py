"""A job on the virtual NPU, collected and exported, gives exactly what the simulator knows it did."""

import pytest
import truth_checks as check
from harness import one, read_json
from simulation import profile

SMALL = ["--steps", 2, "--layers", 1]
GROUPS = ["ArithmeticUtilization", "Memory", "MemoryL0", "MemoryUB", "ResourceConflictRatio", "Custom:0x8,0xc,0x54"]
NEW_YEAR_2026_S = 1767225600
CLOCK_ERROR_NS = 50_000


@pytest.mark.parametrize(
    ("chip", "devices", "settings"),
    [
        ("910", 4, ""),
        ("310p", 2, ""),
        ("310b", 1, ""),
        ("910b", 2, ""),
        ("950", 2, ""),
        ("910b", 1, "host-cycles=0,expanded-ids=0"),
    ],
)
def test_training_job(tmp_path, chip, devices, settings):
    job = profile(tmp_path, "--chip", chip, "--devices", devices, "--layers", 2, settings=settings)
    check.check_core_tables(job)
    check.check_clocks(job, CLOCK_ERROR_NS)
    if devices > 1:
        check.check_collectives(job)


@pytest.mark.parametrize(
    ("chip", "group"),
    [(chip, group) for chip in ("910", "310p", "910b", "950") for group in GROUPS]
    + [("910b", "L2Cache"), ("910b", "MemoryAccess"), ("950", "L2Cache"), ("950", "Custom:1,2,3,4,5,6,7,8,9,10")],
)
def test_pmu_group(tmp_path, chip, group):
    check.check_pmu(profile(tmp_path, "--chip", chip, *SMALL, record=["--aic-metrics", group]), group)


@pytest.mark.parametrize(("chip", "settings"), [("910", ""), ("310p", ""), ("910b", ""), ("910b", "expanded-ids=0")])
def test_task_ids_wrap(tmp_path, chip, settings):
    job = profile(tmp_path, "--chip", chip, "--devices", 2, "--layers", 1, "--first-task-id", 65528, settings=settings)
    assert len(job.truth.select("task", engine="flip")) == 6
    check.check_core_tables(job)
    check.check_collectives(job)


@pytest.mark.parametrize(
    ("chip", "mode"),
    [("910", "graph"), ("910b", "graph"), ("910b", "acl-graph"), ("950", "graph"), ("950", "acl-graph")],
)
def test_graph_runs_many_times(tmp_path, chip, mode):
    job = profile(tmp_path, "--chip", chip, "--mode", mode, "--devices", 2, "--layers", 2)
    check.check_core_tables(job)
    check.check_collectives(job)


@pytest.mark.parametrize(("faulty_rank", "offset_s"), [(3, 0), (10, 90)])
def test_one_rank_of_several(tmp_path, faulty_rank, offset_s):
    fault = ["--fault", "clock-offset", "--faulty-rank", faulty_rank]
    job = profile(tmp_path, "--rank", 10, "--ranks", 16, "--lead-ms", 0, *fault, *SMALL)
    assert list(job.clocks) == [2]
    assert 0 < float(job.table("op_summary")[0]["Task Start Time(us)"]) / 1e6 - NEW_YEAR_2026_S - offset_s < 60
    check.check_core_tables(job)
    check.check_collectives(job)


@pytest.mark.parametrize("chip", ["910", "910b", "950"])
def test_hung_kernel_is_named_and_is_no_row(tmp_path, chip):
    job = profile(tmp_path, "--chip", chip, *SMALL, "--fault", "hang")
    check.check_operators(job)
    check.check_tasks(job)
    (hung,) = job.truth.select("task", state="hung")
    waiting = [task for task in job.truth.select("task", state="never_started") if "name" in task]
    ledger = read_json(job.output / "diagnostics.json")
    assert (ledger["devices"][0]["tasks_never_ended"], ledger["devices"][0]["kernels_not_run"]) == (1, len(waiting))
    assert [hung["name"] in x["message"] for x in ledger["findings"] if x["code"] == "task-never-ended"] == [True]
    (event,) = [event for event in read_json(one(job.output, "msprof_[0-9]*.json")) if event["ph"] == "B"]
    assert event["name"] == hung["name"] and check.instant(job, hung, "start").matches(event["ts"])


def test_busy_card_counts_the_other_process(tmp_path):
    job = profile(tmp_path, "--chip", "910", "--scenario", "busy-card", status=1)
    (device,) = read_json(job.output / "diagnostics.json")["devices"]
    assert job.table("op_summary") == []
    assert device["tasks_of_another_process"] == len(job.truth.select("task", state="foreign")) > 2000
