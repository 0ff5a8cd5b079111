"""What the real runtime sends to a device is what the tables show."""

import pytest
from collecting import driver_log
from judging import CLOSE, COLLECTOR, OPEN
from truth_checks import assert_rows, check_pmu, instant

CHIPS = {"910b": "chip=910b", "910b-classic-ids": "chip=910b,expanded-ids=0", "910": "chip=910"}


@pytest.fixture(params=CHIPS)
def chip(request, cann):
    if request.param == "910" and cann.installation.release < (9, 0):
        pytest.skip("the published runtime of 8.5 does not drive a 910")
    cann.settings = CHIPS[request.param]
    return request.param


def job(*actions):
    return (*OPEN, "time=begin", *actions, "time=end", *CLOSE)


@pytest.mark.parametrize("level", [0, 1])
def test_kernels_copies_and_events(cann, chip, level):
    actions = job("kernels=40:First", "copies=65536", "event", "kernels=9:Second")
    cann.record(*actions, options=["--task-time", f"l{level}"])
    window = cann.window().check(kernels=49, level=level)
    assert [task["bytes"] for task in window.truth.select("task", engine="copy")] == [65536] * 3
    assert len(window.truth.select("task", engine="event_wait")) == 1


def test_the_calls_are_counted(cann):
    cann.record(*job("kernels=7:Add", "copies=64"), options=["--runtime-api", "on"])
    counts = {(row["Level"], row["API Name"]): int(row["Count"]) for row in cann.window().table("api_statistic")}
    assert (counts["acl", "aclrtLaunchKernel"], counts["acl", "aclrtMemcpyAsync"]) == (7, 3)
    assert counts["runtime", "MemcpyAsync"] == 3


def test_marks(cann, chip):
    cann.record(*job("mark=loaded", "kernels=2:Add", "mark=added"), options=["--msproftx", "on"])
    window = cann.window().check(kernels=2)
    expected = [
        {"message": text, "Device_id": 0, "Device Start_time(us)": instant(window, task, "start")}
        for text, task in zip(("loaded", "added"), window.truth.select("task", engine="mark"), strict=True)
    ]
    assert_rows(window.table("msprof_tx"), expected)


@pytest.mark.parametrize(("metrics", "group"), list(enumerate(["ArithmeticUtilization", "PipeUtilization", "Memory"])))
def test_pmu(cann, chip, metrics, group):
    """A PMU time needs the block count, which before 9.1 only a graph's description gives."""
    load, work = ([], "kernels=12:Add") if cann.installation.release >= (9, 1) else (["capture=Layer"], "replay=4")
    start = [f"prof-init={cann.output}", f"prof-config=0x7:{metrics}", "prof=start"]
    window = ["time=begin", work, "time=end", "prof=stop", "prof=finalize"]
    cann.run(cann.job, *OPEN, *load, *start, *window, *CLOSE, LD_PRELOAD=COLLECTOR)
    check_pmu(cann.window().check(kernels=12), group)


def test_two_devices(cann, chip):
    cann.settings += ",devices=2"
    both = ["device=1", "time=begin", "kernels=5:One", "device=0", "kernels=8:Zero", "device=1", "kernels=2:Again"]
    cann.record(*OPEN, *both, "time=end", "reset", "device=0", *CLOSE)
    assert sorted(cann.window().check(kernels=15).clocks) == [0, 1]


def test_task_ids_that_wrap(cann, chip):
    cann.record(*job("kernels=65000:Early", "kernels=1000:Late"), options=["--ai-core", "off", "--ascendcl", "off"])
    ids = [task["task"] for task in cann.window().check(kernels=66000).truth.kernels()]
    assert len(set(ids)) < len(ids)


def test_a_910_uses_its_own_channels(cann):
    if cann.installation.release < (9, 0):
        pytest.skip("the published runtime of 8.5 does not drive a 910")
    cann.settings = f"chip=910,log={cann.folder / 'log'}"
    cann.record(*job("kernels=3:Add", "mark=done"), options=["--msproftx", "on"])
    carried = {int(line["channel"]) for line in driver_log(cann.folder / "log") if int(line.get("sent", 0))}
    assert {43, 44, 45} <= carried
