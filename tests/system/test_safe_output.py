"""Every command's files are private, whole or absent, and never written through a link."""

import os
import resource
import signal
import subprocess

import pytest
from harness import BIN, run
from workplace import USES, contents, copy_input, make_inputs, produce, words

each_use = pytest.mark.parametrize("use", USES.values(), ids=USES)


@pytest.fixture(scope="module")
def inputs(tmp_path_factory):
    return make_inputs(tmp_path_factory.mktemp("inputs"))


@pytest.fixture(scope="module")
def expected(inputs, tmp_path_factory):
    return {use: produce(use, inputs / use.input, tmp_path_factory.mktemp("expected")) for use in USES.values()}


def named(files):
    return {name: data for name, data in files.items() if not name.startswith(".") and "/." not in name}


@each_use
def test_others_cannot_read_the_outputs(use, inputs, tmp_path):
    assert produce(use, inputs / use.input, tmp_path, umask=0)
    assert [path for path in tmp_path.rglob("*") if path.stat().st_mode & 0o027] == []


@each_use
def test_a_link_under_an_outputs_name_is_not_followed(use, inputs, expected, tmp_path):
    victim, output = tmp_path / "victim", tmp_path / "out"
    victim.mkdir(), output.mkdir()
    (victim / "file").write_text("precious")
    (output / ".npuprof-partial").symlink_to(victim)
    for name in expected[use]:
        (output / name).parent.mkdir(exist_ok=True)
        (output / name).symlink_to(victim / "file")
    if use.command == "pack":
        assert "not replaced" in run(*words(use, inputs / use.input, output), status=1).stderr
    else:
        assert named(produce(use, inputs / use.input, output)) == expected[use]
    assert contents(victim) == {"file": b"precious"}


@pytest.mark.parametrize(
    "use, folder",
    [("pytorch", "ASCEND_PROFILER_OUTPUT"), ("export", "mindstudio_profiler_output")],
)
def test_a_link_for_the_output_folder_of_an_input_is_refused(use, folder, inputs, tmp_path):
    path = copy_input(inputs, USES[use], tmp_path)
    (tmp_path / "victim").mkdir()
    (path / folder).symlink_to(tmp_path / "victim")
    assert "is a symbolic link" in run("npuprof", USES[use].command, path, "--shard=0/1", status=1).stderr
    assert os.listdir(tmp_path / "victim") == []


def sizes(files):
    """Limits that stop the largest file, a middling one and the first."""
    lengths = sorted(map(len, files.values()))
    return {lengths[-1] - 1, lengths[len(lengths) // 2] // 2, 1}


@each_use
def test_a_full_disk(use, inputs, expected, tmp_path):
    for size in sizes(expected[use]):
        output = tmp_path / str(size)
        output.mkdir()
        result = run(
            *words(use, use.input, output),
            cwd=inputs,
            status=1,
            preexec_fn=lambda size=size: resource.setrlimit(resource.RLIMIT_FSIZE, (size, size)),
        )
        assert f"cannot write {output}/" in result.stderr and ".npuprof-partial" not in result.stderr
        assert contents(output).items() <= expected[use].items()
        assert produce(use, inputs / use.input, output) == expected[use]


def start(use, inputs, output):
    return subprocess.Popen(
        [BIN / "npuprof", *map(str, words(use, use.input, output)[1:])], cwd=inputs, stdout=subprocess.DEVNULL
    )


@each_use
def test_a_kill_as_soon_as_something_is_written(use, inputs, expected, tmp_path):
    process = start(use, inputs, tmp_path)
    while process.poll() is None and not any(files for _, _, files in os.walk(tmp_path)):
        pass
    process.kill()
    assert process.wait() in (0, -signal.SIGKILL)
    assert named(contents(tmp_path)).items() <= expected[use].items()
    assert named(produce(use, inputs / use.input, tmp_path)) == expected[use]


@each_use
def test_three_at_once(use, inputs, expected, tmp_path):
    processes = [start(use, inputs, tmp_path) for _ in range(3)]
    assert [process.wait() for process in processes] == [0, 0, 0]
    assert contents(tmp_path) == expected[use]
