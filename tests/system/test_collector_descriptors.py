"""A program may close or reuse any descriptor: its files stay its own, and the capture stays whole.

ThreadSanitizer reports what these programs do as races, so it does not run them.
"""

import os
import subprocess

import pytest
from collecting import (
    APP,
    OPEN,
    captures,
    collector_stats,
    data,
    device_tasks,
    eventually,
    launches,
    preloaded,
    running,
)
from harness import one, run

SAMPLERS = {"host_sys": ["cpu", "mem", "network"], "host_sys_usage": ["cpu", "mem"], "host_sys_usage_freq": 50}
NEW_KERNEL, OLD_KERNEL, OLD_CONTAINER = (), ("lack=close_range",), ("lack=close_range", "lack=unshare")


@pytest.fixture(autouse=True)
def in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HOME", str(tmp_path))


def on(system):
    """The start of a command that runs as on such a system."""
    if system and subprocess.run([APP, *system], check=False).returncode == 77:
        pytest.skip("no seccomp here")
    return (APP, *system)


def own_files(folder):
    return {path.read_text() for path in folder.glob("mine*")}


@pytest.mark.parametrize("system", [NEW_KERNEL, OLD_KERNEL, OLD_CONTAINER])
def test_all_descriptors_are_taken_while_slices_are_open(tmp_path, system):
    verbs = (*OPEN, "kernels=5:Add", "pause", "take-descriptors=3", "kernels=7:Add", "finalize", "check-descriptors")
    with running(*on(system), *verbs, env=preloaded(tmp_path)) as job:
        job.paused()
        capture = eventually(lambda: captures(tmp_path)[0])
        eventually(lambda: launches(capture) == {"Add": 5} and device_tasks(capture) == 5)
        eventually(lambda: collector_stats(capture)["host_records"]["compact"]["written"] >= 10)
        assert job.finish()[1] == ""
    assert own_files(tmp_path) == {"mine\n"}
    assert (launches(capture), device_tasks(capture)) == ({"Add": 12}, 12)
    run("npuprof", "check", "--strict", capture)


@pytest.mark.parametrize("system", [NEW_KERNEL, OLD_KERNEL])
def test_descriptors_are_taken_at_any_moment(tmp_path, system):
    """From before the first call on, and across starts, stops, new slices and samples."""
    work = (*OPEN, f"acl-init={tmp_path}/cycles", "burst=200000", "cycles=4", "kernels=100:Add", "finalize")
    environment = preloaded(tmp_path / "job", when_full="wait", **SAMPLERS)
    result = run(*on(system), "churn", *work, "stop-churn", env=environment)
    assert result.stderr == "" and own_files(tmp_path) == {"mine\n"}
    capture = one(tmp_path, "job/PROF_000001_*")
    assert launches(capture) == {"Add": 100, "InCycle": 4} and device_tasks(capture) == 104
    assert data(capture, "host/host_cpu.data").startswith(b"time ") and not collector_stats(capture)["faults"]
    run("npuprof", "check", "--strict", tmp_path / "cycles")


@pytest.mark.parametrize("system", [NEW_KERNEL, OLD_CONTAINER])
def test_the_control_socket_outlasts_it(tmp_path, system):
    verbs = (*OPEN, "pause", "take-descriptors=3", "pause", "kernels=3:Add", "pause", "check-descriptors")
    with running(*on(system), *verbs, env=preloaded(tmp_path, dynamic=True)) as job:
        job.paused()
        run("npuprof", "ctl", job.pid, "status")
        job.advance()
        # Where the socket could be closed, it is made anew within a second.
        eventually(lambda: "waiting" in run("npuprof", "ctl", job.pid, "status", status=None).stdout)
        run("npuprof", "ctl", job.pid, "start")
        job.advance()
        run("npuprof", "ctl", job.pid, "stop")
        job.finish()
    assert own_files(tmp_path) == {"mine\n"} and launches(one(tmp_path, "PROF_*")) == {"Add": 3}


@pytest.mark.parametrize("system", [NEW_KERNEL, OLD_KERNEL])
def test_a_pipe_that_the_program_closes_ends(tmp_path, system):
    """Our threads must not keep a copy of it."""
    reading, writing = os.pipe()
    verbs = (*OPEN, f"close={writing}", "pause")
    with running(*on(system), *verbs, env=preloaded(tmp_path, **SAMPLERS), pass_fds=[writing]) as job:
        os.close(writing)
        job.paused()
        os.set_blocking(reading, False)
        eventually(lambda: has_ended(reading))
        job.finish()
    os.close(reading)


def has_ended(pipe):
    try:
        return os.read(pipe, 1) == b""
    except BlockingIOError:
        return False


def test_a_file_that_got_the_number_of_stderr_gets_neither_notices_nor_the_export_s_words(tmp_path):
    verbs = ("take-descriptors=0", *OPEN, "kernels=3:Add")
    run(APP, *verbs, env=preloaded(tmp_path / "job", "taken=53", export=True))
    assert own_files(tmp_path) == {"mine\n"}
    assert one(tmp_path, "job/PROF_*/mindstudio_profiler_output/op_summary*")


def test_notices_follow_a_redirected_stderr(tmp_path):
    verbs = ("init", "stderr=log", "disk=broken", "burst=100", "finalize")
    result = run(APP, *verbs, env=preloaded(tmp_path))
    assert result.stderr == "" and "npuprof: cannot write" in (tmp_path / "log").read_text()
