"""The aarch64 build writes the same bytes as the native one, in every format."""

import pytest
from harness import BIN, ROOT, SHARED, one, run, shared

NATIVE = ROOT / "build" / "bin"
EVERYTHING = ["--hccl=on", "--aicpu=on", "--task-memory=on", "--msproftx=on", "--l2=on", "--sys-hardware-mem=on"]
REAL = sorted(path.name for path in SHARED.glob("captures/*") if (path / "input").is_dir()) or ["none"]


def written(programs, folder, command, *arguments):
    """Both sides write to one path, since outputs may name it."""
    result = run(programs / "npuprof", command, *arguments, "-o", folder / "out", status=None, timeout=600)
    assert result.returncode in (0, 3), result.stderr
    files = {str(path.relative_to(folder)): path.read_bytes() for path in folder.rglob("*") if path.is_file()}
    run("rm", "-r", folder / "out")
    return result.returncode, files


def compare(folder, *command):
    folder.mkdir()
    (status, files), (native_status, native_files) = (written(side, folder, *command) for side in (BIN, NATIVE))
    assert len(files) > 1 and (status, set(files)) == (native_status, set(native_files))
    assert [name for name in files if files[name] != native_files[name]] == []


def test_the_programs_are_for_different_machines():
    assert "AArch64" in run("readelf", "-h", BIN / "npuprof.aarch64").stdout
    assert "AArch64" not in run("readelf", "-h", NATIVE / "npuprof").stdout


@pytest.mark.parametrize("chip", ["910", "310p", "310b", "910b"])
@pytest.mark.parametrize("mode", ["eager", "graph"])
def test_a_simulated_job_that_was_recorded_on_arm(tmp_path, chip, mode):
    job = ["npuprof-sim", "run", "--chip", chip, "--mode", mode, "--devices=2"]
    run("npuprof", "record", "-o", tmp_path, "--export=off", *EVERYTHING, "--", *job)
    compare(tmp_path / "compared", "export", one(tmp_path, "PROF_*"), "--format=csv,json,db,perfetto")


@pytest.mark.parametrize("name", REAL)
def test_a_real_capture(tmp_path, name):
    folder = shared("captures", name, "input")
    compare(tmp_path / "exported", "export", folder, "--format=csv,json,db,perfetto")
    for index, framework in enumerate(folder.rglob("FRAMEWORK")):
        compare(tmp_path / f"analysed{index}", "analyse", framework.parent)
