"""No command leaves a temporary file behind, and none loses an earlier export."""

import os
import signal
import subprocess

import pytest
from collecting import running
from forge import Capture, Export
from harness import run


@pytest.fixture(scope="module")
def pack(tmp_path_factory):
    """A stream that nothing decodes makes it slow enough to unpack."""
    folder = tmp_path_factory.mktemp("pack")
    capture = Capture()
    capture.operator(10, 20, "add", 1, 0)
    capture.device[0]["other.data"] = [bytes(40 << 20)]
    run("npuprof", "pack", capture.write(folder), "-o", folder / "run.tar.zst")
    return folder / "run.tar.zst"


def stop_while_unpacked(command, scratch, number):
    """Freezes the command to look, so that the signal surely comes while its folder exists."""
    while True:
        with running("npuprof", *command, env={"TMPDIR": str(scratch)}) as process:
            while process.poll() is None and not os.listdir(scratch):
                pass
            process.send_signal(signal.SIGSTOP)
            if process.poll() is None:
                os.waitid(os.P_PID, process.pid, os.WSTOPPED | os.WEXITED | os.WNOWAIT)
            if os.listdir(scratch):
                process.send_signal(number)
                process.send_signal(signal.SIGCONT)
                return process.wait()


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
@pytest.mark.parametrize("command", ["check", "report", "diff", "merge"])
def test_a_signal_removes_the_unpacked_capture(command, number, pack, tmp_path):
    if signal.getsignal(number) == signal.SIG_IGN:
        pytest.skip("the signal is ignored here, and so by the command")
    assert stop_while_unpacked([command, pack, *[pack] * (command == "diff")], tmp_path, number) == -number
    assert os.listdir(tmp_path) == []


def test_the_next_run_removes_what_a_kill_left(pack, tmp_path):
    assert stop_while_unpacked(["report", pack], tmp_path, signal.SIGKILL) == -signal.SIGKILL
    assert os.listdir(tmp_path)
    (tmp_path / "npuprof-source").mkdir()
    run("npuprof", "report", pack, env={"TMPDIR": str(tmp_path)})
    assert os.listdir(tmp_path) == ["npuprof-source"]


@pytest.mark.parametrize(("command", "flag", "name"), [("report", "--html", "page.html"), ("pack", "-o", "a.tar.zst")])
def test_only_a_dead_writers_partial_file_is_removed(command, flag, name, tmp_path):
    with subprocess.Popen(["true"]) as dead:
        pass
    folder = tmp_path / "out"
    folder.mkdir()
    for writer in (dead.pid, os.getpid()):
        (folder / f".{name}.npuprof-{writer}").touch()
    run("npuprof", command, Capture().write(tmp_path), flag, folder / name)
    assert set(os.listdir(folder)) == {name, f".{name}.npuprof-{os.getpid()}"}


def test_an_export_that_stops_among_its_renames_loses_no_earlier_file(tmp_path):
    capture = Capture()
    capture.operator(10, 20, "add", 1, 0)
    earlier = Export(capture, tmp_path)
    files = {path: path.read_bytes() for path in earlier.folder.iterdir()}
    obstacle = next(path for path in files if path.name.startswith("op_summary"))
    del files[obstacle]
    obstacle.unlink()
    (obstacle / "inside").mkdir(parents=True)
    run("npuprof", "export", earlier.capture, "-o", earlier.folder, status=1)
    assert {path: path.read_bytes() for path in files} == files
