"""CANN describes a graph once, and every capture of the process needs that description. threads: tsan"""

import json

from collecting import (
    APP,
    OPEN,
    captures,
    collect,
    collector_stats,
    data,
    faults,
    preloaded,
    records,
    running,
    strings,
)
from harness import one, run


def graphs(capture):
    """The kernel of each graph. Each also has one event, of its loading."""
    kernels = [strings(capture)[name] for (name,) in records(capture, "host/unaging.compact.task_track", "40xQ16x")]
    count = len(kernels)
    assert collector_stats(capture)["host_records"]["event"] == {"reported": count, "written": count, "dropped": 0}
    return kernels


def window(output, *inside):
    return (f"acl-init={output}", "acl-config=0x96F:1:0", "acl=Start", *inside, "acl=Stop", "acl=Finalize")


def test_windows_in_which_cann_describes_again(tmp_path):
    run(APP, *OPEN, "graph=Before", *window(tmp_path, "graph=Inside"), *window(tmp_path), env=preloaded())
    for capture in captures(tmp_path):
        assert graphs(capture) == ["Before", "Inside"]
        assert len(data(capture, "host/unaging.compact.expand_stream_spec")) == 64


def test_after_a_warm_up(tmp_path):
    warm_up = (f"acl-init={tmp_path}", "acl=Warmup", "graph=Warming", "acl=Start", "graph=Inside", "acl=Stop")
    run(APP, *OPEN, "graph=Before", *warm_up, env=preloaded())
    assert graphs(one(tmp_path, "PROF_*")) == ["Before", "Warming", "Inside"]


def test_inside_another_capture(tmp_path):
    job, _ = collect(tmp_path / "job", *OPEN, "graph=Before", *window(tmp_path / "own", "graph=Inside"), "graph=After")
    assert graphs(job) == ["Before", "Inside", "After"]
    assert graphs(one(tmp_path, "own/PROF_*")) == ["Before", "Inside"]


def test_a_second_ctl_window(tmp_path, monkeypatch):
    """The stop comes from a thread without a context, so CANN does not describe again."""
    monkeypatch.setenv("HOME", str(tmp_path))
    with running(APP, *OPEN, "graph=Loaded", "pause", env=preloaded(tmp_path, dynamic=True)) as job:
        job.paused()
        for verb in ("start", "stop", "start", "stop"):
            run("npuprof", "ctl", job.pid, verb)
        job.finish()
    assert [graphs(capture) for capture in captures(tmp_path)] == [["Loaded"], ["Loaded"]]


def test_a_graph_that_was_described_to_mspti(tmp_path):
    run(APP, "open=libprofapi.so", "mspti=0x4000800", *OPEN, "graph=Loaded", *window(tmp_path), env=preloaded())
    assert graphs(one(tmp_path, "PROF_*")) == ["Loaded"]


def test_equal_records_of_one_description_are_no_repeats(tmp_path):
    """The captured stream is reported with another thread's id the second time, and is a repeat all the same."""
    run(APP, *OPEN, *window(tmp_path, "equal-records"), *window(tmp_path), *window(tmp_path), env=preloaded())
    assert len(captures(tmp_path)) == 3
    for capture in captures(tmp_path):
        first, second = records(capture, "host/unaging.additional.tensor_info", "256s")
        assert first == second and len(data(capture, "host/unaging.compact.capture_stream_info")) == 64


def test_what_does_not_fit_is_damage_in_later_captures(tmp_path):
    options = json.dumps({"output": str(tmp_path), "export": False, "buffer_size": "4MB", "when_full": "wait"})
    run(APP, *OPEN, f"start={options}", "describe=10000", "stop", f"start={options}", "stop", env=preloaded())
    first, second = captures(tmp_path)
    assert len(data(first, "host/unaging.additional.tensor_info")) == 10000 * 256 and not faults(first)
    kept = len(data(second, "host/unaging.additional.tensor_info")) // 256
    assert 1 << 20 < kept * 256 < 2 << 20
    counts = collector_stats(second)["host_records"]["additional"]
    assert counts == {"reported": 10000, "written": kept, "dropped": 10000 - kept}
    told = run("npuprof", "check", second, status=3).stdout
    assert f"{10000 - kept} records of graphs" in told and "--buffer-size" in told
