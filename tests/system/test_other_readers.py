"""What scripts and MindStudio Insight need of an export: the older name of the blocks, and the device's number."""

import json
import shutil
import sqlite3
from contextlib import closing

import pytest
from databases import read_database
from forge import STAMP, Capture
from harness import one, read_csv, run, table
from torch_records import Recorder, settings

DATABASE = f"msprof_{STAMP}.db"


def write_capture(folder, devices=(0,), **options):
    capture = Capture(devices=devices)
    for device in devices:
        capture.operator(100, 110, "first", 2, 0, device, blocks=8)
        capture.operator(130, 150, "second", 2, 1, device, blocks=24)
    return capture.write(folder, **options)


def query(path, statement):
    with closing(sqlite3.connect(path)) as connection:
        return connection.execute(statement).fetchall()


def blocks_read_from(path):
    result = run("npuprof", "sql", path, "SELECT blocks FROM kernels", "--json")
    return [row["blocks"] for row in json.loads(result.stdout)["rows"]]


def test_the_older_name_of_the_blocks(tmp_path):
    folder, out = tmp_path / "job_ascend_pt", tmp_path / "out"
    capture, older = write_capture(folder), {"NPUPROF_BLOCK_HEADER": "dim"}
    run("npuprof", "export", capture, "-o", out, "--format", "csv,db", env=older)
    rows = table(out, "op_summary")
    assert [(row["Block Dim"], row["Mix Block Dim"]) for row in rows] == [("8", "0"), ("24", "0")]
    assert "Block Num" not in rows[0]
    assert query(out / DATABASE, "SELECT blockDim, mixBlockDim FROM COMPUTE_TASK_INFO") == [(8, 0), (24, 0)]
    assert blocks_read_from(one(out, "op_summary*")) == blocks_read_from(out / DATABASE) == [8, 24]
    for level in ("Level0", "Level1"):
        run("npuprof", "analyse", Recorder().save(folder, settings(level)), "-o", out, "--format", "csv", env=older)
        assert [row["Block Dim"] for row in read_csv(out / "kernel_details.csv")] == ["8", "24"]
    result = run("npuprof", "export", capture, env={"NPUPROF_BLOCK_HEADER": "old"}, status=1)
    assert "NPUPROF_BLOCK_HEADER is 'old', expected dim or num" in result.stderr


@pytest.mark.parametrize(
    "version, choice, header",
    [("8.3.RC1", "", "Dim"), ("8.5.0", "", "Dim"), ("8.5.0", "NUM", "Num"), ("9.0.0", "", "Num"), ("", "", "Num")],
)
def test_msprof_names_the_blocks_as_the_installed_cann_would(tmp_path, version, choice, header):
    capture, cann = write_capture(tmp_path), tmp_path / "cann"
    for name, text in {"lib64/libprofapi.so": "", "share/info/runtime/version.info": f"Version={version}\n"}.items():
        (cann / name).parent.mkdir(parents=True)
        (cann / name).write_text(text)
    environment = {"ASCEND_HOME_PATH": str(cann), "LD_LIBRARY_PATH": "", "NPUPROF_BLOCK_HEADER": choice}
    run("msprof", "--export=on", f"--output={capture}", env=environment)
    assert f"Block {header}" in table(capture / "mindstudio_profiler_output", "op_summary")[0]
    assert query(capture / DATABASE, f"SELECT block{header} FROM COMPUTE_TASK_INFO") == [(8,), (24,)]
    run("npuprof", "export", capture, env=environment)
    assert "Block Num" in table(capture / "mindstudio_profiler_output", "op_summary")[0]


def names(folder):
    return sorted(path.name for path in folder.iterdir())


def test_insight_finds_the_device_of_an_export_outside_its_capture(tmp_path):
    out, for_insight = tmp_path / "out", tmp_path / "out/PROF_insight"
    run("npuprof", "export", write_capture(tmp_path / "one", (3,)), "-o", out, "--format", "csv,db")
    assert query(out / "analysis_db", "SELECT deviceId, computing, free FROM StepTraceTime") == [(3, 30, 20)]
    assert names(for_insight) == ["analysis_db", "device_3", DATABASE]
    assert [path.name for path in out.glob("*.db")] == [DATABASE]
    assert (for_insight / DATABASE).samefile(out / DATABASE)

    # With two devices, the file beside the database would show the first one's operators for both.
    two = write_capture(tmp_path / "two", (0, 1))
    run("npuprof", "export", two, "-o", out, "--format", "csv,db")
    assert "analysis_db" not in names(out) and names(for_insight) == ["analysis_db", "device_0", "device_1", DATABASE]
    assert query(for_insight / "analysis_db", "SELECT deviceId FROM StepTraceTime") == [(0,), (1,)]
    assert len(read_database(for_insight / DATABASE)[1]["TASK"]) == 4

    run("npuprof", "export", two, "-o", out)
    assert not list(out.rglob("*.db")) and not for_insight.exists()


def test_the_folder_for_insight_is_no_input(tmp_path):
    capture = write_capture(tmp_path / "job_ascend_pt")
    for rank in range(2):
        run("npuprof", "export", capture, "-o", tmp_path / f"out/rank{rank}", "--format", "csv,db")
    assert blocks_read_from(tmp_path / "out/rank0") == [8, 24]
    assert "PROF_insight" not in run("npuprof", "report", tmp_path / "out", "--json").stdout
    result = run("npuprof", "analyse", tmp_path / "out", "--framework", "pytorch", status=1)
    assert "nothing to analyse" in result.stderr
    run("npuprof", "export", capture, "-o", capture.parent, "--format", "db")
    assert "PROF_insight" not in run("npuprof", "analyse", Recorder().save(capture.parent)).stdout
    assert blocks_read_from(tmp_path / "out/rank0/PROF_insight") == [8, 24]


def test_what_others_left_under_those_names_stays(tmp_path):
    capture, out = write_capture(tmp_path), tmp_path / "out"
    shutil.copytree(capture, out / "PROF_insight")
    (out / "PROF_insight" / DATABASE).write_text("theirs")
    (out / "analysis_db").write_text("theirs")
    for formats in ("db", "csv"):
        run("npuprof", "export", capture, "-o", out, "--format", formats)
        assert (out / "analysis_db").read_text() == (out / "PROF_insight" / DATABASE).read_text() == "theirs"
    run("npuprof", "check", out)
