"""A program ends as it would without the collector, and its capture is finished."""

import pytest
from collecting import (
    APP,
    OPEN,
    captures,
    collect,
    collector_stats,
    device_tasks,
    eventually,
    launches,
    preloaded,
    running,
)
from harness import SANITIZE, one, run

STATUS_OF_HANDLER = 7
no_sanitizer = pytest.mark.skipif(bool(SANITIZE), reason="a sanitizer has its own heap, locks and threads")


def test_exit_without_a_reset_calls_no_component(tmp_path):
    """The simulated runtime aborts if it is called after its destruction."""
    capture, result = collect(tmp_path, *OPEN, "hccl", "kernels=3:Add", "exit=5", status=5, export=True)
    assert (launches(capture), device_tasks(capture)) == ({"Add": 3}, 3)
    assert (capture / "mindstudio_profiler_output").is_dir() and "damage" not in result.stderr


@pytest.mark.parametrize("ending, state", [("return", "stopped"), ("thread", "stopped"), ("locked", "tracking")])
def test_an_older_runtime_is_stopped_before_it_takes_itself_apart(tmp_path, ending, state):
    result = run(APP.with_name("older_runtime"), ending, env=preloaded(tmp_path))
    assert result.stdout.split() == ["tracking", state] and collector_stats(one(tmp_path, "PROF_*"))["finished"]


@no_sanitizer
@pytest.mark.parametrize("work", ["kernels=1000000000:Add", "burst=100000000000"])
def test_exit_from_a_signal_handler(tmp_path, work):
    """The signal falls anywhere: in a report call, or under the runtime's lock."""
    folders = [tmp_path / str(attempt) for attempt in range(3)]
    for attempt, folder in enumerate(folders):
        collect(folder, *OPEN, f"exit-on-alarm={5000 + 1777 * attempt}", work, status=STATUS_OF_HANDLER)
    # One that falls under the lock of the collector's own buffers, which is rare, leaves the capture unfinished.
    assert sum(collector_stats(one(folder, "PROF_*"))["finished"] for folder in folders) >= 2


@no_sanitizer
def test_exit_from_a_signal_handler_that_interrupted_malloc(tmp_path):
    """Any thread that frees the program's memory now waits for ever. What the disk has stays readable."""
    script = (*OPEN, "kernels=3:Add", "pause", "exit-inside-malloc")
    with running(APP, *script, env=preloaded(tmp_path, export=True)) as job:
        job.paused()
        eventually(lambda: launches(captures(tmp_path)[0]) == {"Add": 3} and device_tasks(captures(tmp_path)[0]) == 3)
        _, told = job.finish(STATUS_OF_HANDLER)
    assert "holds a lock" in told and "not exported" in told
    assert "3 operators" in run("npuprof", "export", one(tmp_path, "PROF_*"), status=None).stdout


@no_sanitizer
@pytest.mark.parametrize("ending", [("reset=0", "finalize"), ()], ids=["finalized", "recording"])
def test_pthread_exit_from_main(tmp_path, ending):
    capture, result = collect(tmp_path, "at-exit=say=handler", *OPEN, "kernels=3:Add", *ending, "pthread-exit")
    assert (result.stdout, result.stderr) == ("handler\n", "")
    assert device_tasks(capture) == 3 and collector_stats(capture)["finished"]


@no_sanitizer
@pytest.mark.parametrize("before", [OPEN, ()], ids=["cann-starts-before", "cann-starts-after"])
def test_the_process_lives_as_long_as_a_thread_of_the_applications(tmp_path, before):
    with running(APP, *before, "worker", "pthread-exit", env=preloaded(tmp_path)) as job:
        job.paused()
        run("sleep", "0.3")
        job.resume()
        job.finish()
    assert launches(one(tmp_path, "PROF_*")) == {"AfterMain": 2}
