"""The runtime describes a graph once. Every capture in which it runs must still name its kernels."""

import pytest
from harness import one, read_json, run
from judging import CLOSE, COLLECTOR, NO_MODEL, OPEN, GraphFacts
from traces import json_arrows

LOADED = (*OPEN, "capture=Layer", "replay=1")


@pytest.fixture(autouse=True, params=["expanded-ids=1", "expanded-ids=0"], ids=["expanded", "classic"])
def encoding(request, cann):
    cann.settings = request.param


def aclprof_window(folder, name, replays=4, warmup=()):
    return [
        *(f"prof-init={folder / name}", "prof-config=0x7:1", *warmup, "prof=start"),
        *(f"time={name}_begin", f"replay={replays}", f"time={name}_end", "prof=stop", "prof=finalize"),
    ]


def window_of(cann, name):
    return cann.window(f"{name}_begin", f"{name}_end", cann.output / name)


@pytest.mark.parametrize("level", [0, 1])
def test_captured_while_recording(cann, level):
    """The second graph takes the first one's id, stream and task ids."""
    graphs = ["capture=Early", "replay=2", "destroy", "capture=Late", "replay=3", "destroy"]
    cann.record(*OPEN, "time=begin", *graphs, "time=end", *CLOSE, options=["--task-time", f"l{level}"])
    cann.window().check(kernels=15, level=level, on_8_5=GraphFacts.NAMES_AND_ID)


def test_a_plain_window_twice(cann):
    windows = [*aclprof_window(cann.output, "first"), "replay=1", *aclprof_window(cann.output, "second")]
    cann.run(cann.job, *LOADED, *windows, "destroy", *CLOSE, LD_PRELOAD=COLLECTOR)
    window_of(cann, "first").check(kernels=12)
    window_of(cann, "second").check(kernels=12)


def test_after_a_warm_up(cann):
    window = aclprof_window(cann.output, "warm", warmup=["prof=warmup", "replay=2"])
    cann.run(cann.job, *LOADED, *window, "destroy", *CLOSE, LD_PRELOAD=COLLECTOR)
    window_of(cann, "warm").check(kernels=12)


def test_a_frameworks_window_inside_another_capture(cann):
    actions = [*OPEN, "time=begin", *LOADED[2:], *aclprof_window(cann.output, "inner"), "replay=2", "time=end"]
    cann.run(cann.job, *actions, "destroy", *CLOSE, LD_PRELOAD=COLLECTOR, PROFILER_OPTIONS=cann.options())
    window_of(cann, "inner").check(kernels=12, on_8_5=GraphFacts.NAMES_AND_ID)
    cann.window().check(kernels=21, on_8_5=GraphFacts.NAMES_AND_ID)


def test_the_second_ctl_window(cann):
    actions = list(LOADED)
    for name, replays in (("first", 4), ("second", 7)):
        actions += ["pause", f"time={name}_begin", f"replay={replays}", f"time={name}_end", "pause", "replay=1"]
    options = cann.options(start=False, dynamic=True)
    with cann.running(*actions, "pause", "destroy", *CLOSE, LD_PRELOAD=COLLECTOR, PROFILER_OPTIONS=options) as job:
        job.paused()
        for name in ("first", "second"):
            run("npuprof", "ctl", job.pid, "start", "-o", cann.output / name, env=cann.environment())
            cann.take_times("\n".join(job.advance()))
            run("npuprof", "ctl", job.pid, "stop", env=cann.environment())
            job.advance()
        job.finish()
    window_of(cann, "first").check(kernels=12, on_8_5=GraphFacts.NAMES)
    window_of(cann, "second").check(kernels=21, on_8_5=GraphFacts.NAMES)


@pytest.mark.parametrize("between", [(), ("reset", "device=0")], ids=["open", "reset"])
def test_a_graph_that_replaces_one_from_an_earlier_window(cann, between):
    """Nothing tells an idle collector that the first is gone. Its descriptions must not name the second's kernels."""
    later = ["destroy", *between, "capture=Other", *aclprof_window(cann.output, "second")]
    cann.run(cann.job, *LOADED, *aclprof_window(cann.output, "first"), *later, "destroy", *CLOSE, LD_PRELOAD=COLLECTOR)
    window = window_of(cann, "second").check(kernels=12, warnings=["kernel-not-run"])
    assert {task["name"] for task in window.truth.kernels()} == {"Other_0", "Other_1", "Other_2"}


def test_the_vendors_collector_gives_the_same_rows(cann):
    """With no part of our collector in the process, this judges the virtual NPU and the parser alone."""
    cann.need("libprofimpl.so")
    cann.run(cann.job, *LOADED, *aclprof_window(cann.output, "theirs"), "destroy", *CLOSE)
    window_of(cann, "theirs").check(kernels=12, is_ours=False)


def test_each_kernel_has_an_arrow_from_its_replay(cann):
    cann.record(*OPEN, "time=begin", "capture=Layer", "replay=4", "destroy", "time=end", *CLOSE)
    window = cann.window().check(kernels=12, on_8_5=GraphFacts.NAMES_AND_ID)
    found = json_arrows(read_json(one(window.output, "msprof_[0-9]*.json")))
    calls = [call for call, end in sorted(found, key=lambda ends: ends[1]["ts"]) if end["args"]["Model Id"] != NO_MODEL]
    replays = sorted({call["ts"] for call in calls})
    assert {call["name"] for call in calls} == {"AscendCL@aclmdlRIExecuteAsync"}
    assert [replays.index(call["ts"]) for call in calls] == [0, 0, 0, 1, 1, 1, 2, 2, 2, 3, 3, 3]
