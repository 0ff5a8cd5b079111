"""Starting and stopping a running job. threads: tsan"""

import json
import os
import socket
import struct

import pytest
from collecting import (
    APP,
    OPEN,
    captures,
    collector_stats,
    driver_log,
    eventually,
    launches,
    preloaded,
    running,
    settings,
)
from harness import one, run, table

SCRIPT = (
    APP,
    *OPEN,
    "kernels=1:Before",
    "pause",
    "kernels=2:First",
    "pause",
    "kernels=1:Between",
    "pause",
    "kernels=3:Second",
    "pause",
)


@pytest.fixture
def home(tmp_path, monkeypatch):
    """Too long for a socket address."""
    folder = tmp_path / ("home" * 30)
    folder.mkdir()
    monkeypatch.setenv("HOME", str(folder))
    return folder


def ctl(pid, *words, status=0):
    result = run("npuprof", "ctl", pid, *words, status=status)
    return result.stdout + result.stderr


def test_ctl(tmp_path, home):
    with running(*SCRIPT, env=preloaded(tmp_path, dynamic=True)) as job:
        job.paused()
        assert one(home, "*").stat().st_mode & 0o777 == 0o600
        assert ctl(job.pid, "status") == f"{job.pid}: waiting\n" and "not recording" in ctl(job.pid, "stop", status=1)
        assert "recording" in ctl(job.pid, "start") and "already recording" in ctl(job.pid, "start", status=1)
        job.advance()
        assert ctl(job.pid, "stop") == f"{job.pid}: finished {one(tmp_path, 'PROF_*')}\n"
        job.advance()
        ctl(job.pid, "start", "-o", tmp_path / "other", "--aic-metrics", "Memory")
        job.advance()
        assert job.finish()[1] == ""
    first, second = one(tmp_path, "PROF_*"), one(tmp_path, "other/PROF_*")
    assert (launches(first), launches(second)) == ({"First": 2}, {"Second": 3})
    assert settings(second)["ai_core_metrics"] == "Memory" and collector_stats(second)["finished"]
    assert not list(home.iterdir()) and "have no socket" in ctl(job.pid, "status", status=1)


def test_ctl_start_with_a_duration_stops_by_itself_and_no_later_window(tmp_path, home):
    with running(*SCRIPT, env=preloaded(tmp_path, dynamic=True)) as job, running(
        *SCRIPT, env=preloaded(tmp_path / "other", dynamic=True)
    ) as other:
        job.paused()
        other.paused()
        for words in ("start", "--duration=1"), ("stop",), ("start",):
            run("npuprof", "ctl", other.pid, *words, status=None)
        assert "recording" in ctl(job.pid, "start", "--duration", 2)
        job.advance()
        eventually(lambda: "waiting" in ctl(job.pid, "status"))
        assert "recording" in ctl(other.pid, "status")
        assert job.finish()[1] == "" == other.finish()[1]
    assert launches(one(tmp_path, "PROF_*")) == {"First": 2}


def test_msprof_dynamic_answers_as_the_vendors_does(tmp_path, home):
    """The start is sent before the program can have initialised CANN."""
    script = 'sleep 0.2; until [ -e stop ]; do sleep 0.01; done | "$0" "$@"'
    flags = ("--dynamic=on", "--duration=5", f"--output={tmp_path}", "--export=off")
    with running("msprof", *flags, "sh", "-c", script, APP, *OPEN, "pause", cwd=tmp_path) as prompt:
        prompt.stdin.write("start\nstop\nquit\n")
        prompt.stdin.flush()
        answers = (line for line in prompt.stdout if "dynamic profiling" in line)
        for verb in "start", "stop", "quit":
            assert next(answers).endswith(f"dynamic profiling {verb} success......\n")
        (tmp_path / "stop").touch()
        assert "Data is saved in" in prompt.finish()[0]


def test_ctl_reaches_the_program_under_record(tmp_path, home):
    log = tmp_path / "log"
    command = ("npuprof", "record", "-o", tmp_path, "--export=off", "--dynamic=on", *SCRIPT)
    with running(*command, env={"NPUPROF_SIM": f"chip=910,log={log}"}) as job:
        job.paused()
        ctl(job.pid, "start")
        out, _ = job.finish()
    capture = one(tmp_path, "PROF_*")
    assert launches(capture) == {"First": 2, "Between": 1, "Second": 3} and out.endswith(f"Capture: {capture}\n")
    waits_for_the_runtime = [
        row["blob"] for row in driver_log(log) if row["call"] == "start" and row["channel"] == "45"
    ]
    assert waits_for_the_runtime == ["01000000"]


def operators_so_far(capture):
    return json.loads(run("npuprof", "check", "--json", capture, status=None).stdout or "{}")["devices"][0]["operators"]


@pytest.mark.parametrize("mode", ["graph", "acl-graph"])
def test_a_late_window_names_the_operators_of_a_loaded_graph(tmp_path, home, mode):
    truth = tmp_path / "truth.jsonl"
    command = (
        "npuprof-sim",
        "run",
        "--mode",
        mode,
        "--chip",
        "310b",
        "--layers",
        1,
        "--steps",
        10**6,
        "--truth",
        truth,
    )
    with running(*command, env=preloaded(tmp_path, dynamic=True)) as job:
        eventually(lambda: '"step":2,' in truth.read_text().replace(" ", ""))
        ctl(job.pid, "start")
        eventually(lambda: operators_so_far(captures(tmp_path)[0]) > 100)
        ctl(job.pid, "stop")
    run("npuprof", "export", one(tmp_path, "PROF_*"), "-o", tmp_path / "out")
    tasks = map(json.loads, truth.read_text().splitlines()[:-1])
    kernels = {(task["name"], task["type"]) for task in tasks if task["kind"] == "task" and "blocks" in task}
    assert {(row["Op Name"], row["OP Type"]) for row in table(tmp_path / "out", "op_summary")} == kernels


def test_msprof_dynamic_attaches(tmp_path, home):
    with running(*SCRIPT, env={**preloaded(), "PROFILING_MODE": "dynamic"}) as job:
        job.paused()
        with running("msprof", "--dynamic=on", f"--pid={job.pid}", f"--output={tmp_path}", "--export=off") as prompt:
            prompt.stdin.write("help\nstart\n")
            prompt.stdin.flush()
            assert any("recording" in line for line in prompt.stdout)
            job.advance()
            prompt.stdin.write("quit\n")
            assert "Capture: " in prompt.finish()[0]
        job.finish()
    assert launches(one(tmp_path, "PROF_*")) == {"First": 2}


def connect(home):
    client = socket.socket(socket.AF_UNIX)
    folder = os.open(home, os.O_PATH)
    try:
        client.connect(f"/proc/self/fd/{folder}/{one(home, '*').name}")
    finally:
        os.close(folder)
    return client


def exchange(client, message):
    client.sendall(message)
    return struct.unpack("<II", client.recv(8, socket.MSG_WAITALL))


def test_the_vendors_protocol_and_bad_messages(tmp_path, home):
    config = json.dumps({"result_dir": str(tmp_path)}).encode()
    with running(*SCRIPT, env={**preloaded(), "PROFILING_MODE": "dynamic", "DYNAMIC_PROFILING_KEY_PID": "77"}) as job:
        job.paused()
        assert one(home, "*").name == "dynamic_profiling_socket_77"
        with connect(home) as client:
            assert exchange(client, struct.pack("<I4096s", 99999, b"")) == (0, 1)
        with connect(home) as client:
            exchange(client, struct.pack("<I4096s", 4096, b"x" * 4096))
            assert exchange(client, struct.pack("<II", 1, 0)) == (2, 1)
        with connect(home) as client:
            assert exchange(client, struct.pack("<I4096s", len(config), config)) == (0, 0)
            answers = [exchange(client, struct.pack("<II", kind, 0)) for kind in (3, 40, 1, 1)]
            assert answers == [(4, 4), (41, 1), (2, 0), (2, 2)]
            job.advance()
        eventually(lambda: (captures(tmp_path)[0] / "host/end_info").exists())
        job.finish()
    assert launches(one(tmp_path, "PROF_*")) == {"First": 2}


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can act as another user")
def test_another_user_is_refused_whatever_the_mode(tmp_path, home):
    with running(*SCRIPT, env=preloaded(tmp_path, dynamic=True)) as job:
        job.paused()
        one(home, "*").chmod(0o666)
        path = os.open(one(home, "*"), os.O_PATH)
        with socket.socket(socket.AF_UNIX) as client:
            os.seteuid(65534)
            try:
                client.connect(f"/proc/self/fd/{path}")
            finally:
                os.seteuid(0)
                os.close(path)
            assert client.recv(8) == b""
        job.finish()
