"""msprof as frameworks call it: its modes, both output locations, and the scripts beside it."""

import json
import shutil
import sys
import time
from collections import Counter
from pathlib import Path

import pytest
from harness import BIN, LIB, one, read_csv, read_json, run, table
from simulation import profile
from torch_records import settings

SCRIPTS = "tools/profiler/profiler_tool/analysis"
STEPS = 3


@pytest.fixture(scope="module")
def job(tmp_path_factory):
    options = "--chip", 910, "--mode", "graph", "--devices", 2, "--layers", 1, "--steps", STEPS
    return profile(tmp_path_factory.mktemp("job"), *options, record=["--hccl=on"])


@pytest.fixture
def capture(job, tmp_path):
    return shutil.copytree(job.capture, tmp_path / job.capture.name, ignore=shutil.ignore_patterns(job.output.name))


def msprof(capture, mode, *flags):
    result = run("msprof", f"--{mode}=on", f"--output={capture}", *flags)
    assert result.stderr == ""
    return result.stdout


def processes(path):
    return {event["args"]["name"] for event in read_json(path) if event["name"] == "process_name"}


def model_of(job):
    (model,) = {kernel["model"] for kernel in job.truth.kernels()}
    return model


def test_a_text_export_keeps_the_promise_of_the_help(job, capture):
    text = run("msprof", "--help").stdout
    assert "--type" in text and "text(which will also export the database)" in text
    msprof(capture, "export", "--clear=on")
    output = capture / "mindstudio_profiler_output"
    assert len(table(output, "op_summary")) == len(job.truth.kernels()) + len(job.truth.select("collective"))
    assert one(capture, "msprof_*.db").stem.removeprefix("msprof_").isdigit()
    named_ns = {
        suffix: [p.stat().st_ctime_ns for p in output.glob(f"*_[0-9]*{suffix}")] for suffix in (".json", ".csv")
    }
    assert max(named_ns[".json"]) <= min(named_ns[".csv"])


def test_a_database_export_adds_to_a_text_export(capture):
    msprof(capture, "export", "--type=db")
    assert not list(capture.rglob("*.csv")) and one(capture, "msprof_*.db")
    msprof(capture, "export")
    msprof(capture, "export", "--type=db")
    assert table(capture / "mindstudio_profiler_output", "op_summary")


def test_each_device_gets_the_layout_of_mindspore_2_2(job, capture):
    msprof(capture, "export")
    for device in 0, 1:
        folder = capture / f"device_{device}"
        kinds = Counter(row["Task Type"] == "HCCL" for row in table(folder / "summary", "op_summary"))
        assert kinds == {
            False: len(job.truth.kernels(device=device)),
            True: len(job.truth.select("collective", device=device)),
        }
        steps = table(folder / "summary", "step_trace")
        assert (len(steps), list(steps[0])[0], list(steps[0])[8]) == (STEPS, "Iteration ID", "Model ID")
        assert table(folder / "summary", "op_statistic")
        events = read_json(one(folder / "timeline", "msprof_*.json"))
        assert {e["args"]["labels"] for e in events if e["name"] == "process_labels"} == {"CPU", f"NPU {device}"}
        assert processes(one(folder / "timeline", "hccl_*.json")) == {"Communication"}
    assert (
        read_json(capture / "mindstudio_profiler_output/diagnostics.json")["totals"]
        == json.loads(run("npuprof", "check", "--json", capture).stdout)["totals"]
    )


def test_exports_of_single_iterations_accumulate(job, capture):
    model, summary = model_of(job), capture / "device_0" / "summary"
    msprof(capture, "export")
    for iteration in 2, 3:
        msprof(capture, "export", f"--model-id={model}", f"--iteration-id={iteration}")
    assert sorted(path.name for path in summary.glob("op_summary*")) == [
        f"op_summary_0_{model}_{i}.csv" for i in (2, 3)
    ]
    rows = read_csv(summary / f"op_summary_0_{model}_2.csv")
    found = sorted(row["Op Name"] for row in rows if row["Task Type"] != "HCCL")
    assert found == sorted(kernel["name"] for kernel in job.truth.kernels(device=0, step=2))
    assert len(read_csv(summary / f"step_trace_0_{model}_2.csv")) == STEPS
    msprof(capture, "export")
    assert len(list(summary.glob("op_summary*"))) == 1


@pytest.mark.parametrize("mode", ["query", "parse"])
def test_query_lists_the_iterations_and_writes_nothing(job, capture, mode):
    before = sorted(capture.rglob("*"))
    header, *rows = ([cell.strip() for cell in line.split("\t")] for line in msprof(capture, mode).splitlines() if line)
    rows = [dict(zip(header, row, strict=True)) for row in rows]
    model = str(model_of(job))
    assert [(row["Dir Name"], row["Model ID"], row["Iteration Number"]) for row in rows] == [
        ("host", "N/A", "N/A"),
        ("device_0", model, "3"),
        ("device_1", model, "3"),
    ]
    assert sorted(rows[1]["Top Time Iteration"].split(",")) == ["1", "2", "3"]
    assert sorted(capture.rglob("*")) == before


def test_analyze_writes_what_the_rule_and_the_type_name(capture):
    def written():
        return {path.name for path in (capture / "analyze").iterdir() if "_device_" not in path.name}

    msprof(capture, "analyze", "--type=db")
    assert written() == {"communication_analyzer.db"}
    msprof(capture, "analyze", "--rule=communication")
    assert written() == {"communication_analyzer.db", "communication.json"}
    msprof(capture, "analyze")
    assert "communication_matrix.json" in written()


def test_reports_choose_the_parts_of_the_timeline(capture, tmp_path):
    def export(**switches):
        (tmp_path / "reports.json").write_text(json.dumps({"json_process": switches}))
        msprof(capture, "export", f"--reports={tmp_path / 'reports.json'}")
        path = one(capture / "mindstudio_profiler_output", "msprof_[0-9]*.json")
        return processes(path), {event["name"].split()[0] for event in read_json(path) if event["ph"] == "X"}

    names, slices = export(ascend=True, cann=False, overlap_analyse=True)
    assert names == {"Ascend Hardware", "Overlap Analysis"} and "Iteration" not in slices
    names, slices = export(step_trace=True)
    assert names == {"Ascend Hardware"} and "Iteration" in slices and not any("MatMul" in name for name in slices)


def test_damage_is_told_on_stdout_and_in_the_capture(capture):
    log = max(capture.glob("device_0/data/hwts.data*[0-9]"))
    log.write_bytes(log.read_bytes()[:-10])
    for mode in "export", "query", "analyze":
        assert log.name in msprof(capture, mode)
    assert log.name in (capture / "npuprof_damage.txt").read_text()


def test_under_torch_npu_the_export_outlasts_two_of_its_looks(capture):
    (capture.parent / "profiler_info.json").write_text(json.dumps(settings()))
    msprof(capture, "export")
    assert time.time() - one(capture / "mindstudio_profiler_output", "op_summary*").stat().st_ctime > 0.2
    assert not (capture / "device_0" / "summary").exists()


@pytest.mark.parametrize(
    "flags, complaint",
    [
        (["--export=yes"], "expected off or on"),
        (["--export=on", "--query=on"], "only one"),
        (["--export=on", "--type=json"], "expected text or db"),
        (["--export=on", "--model-id=1"], "go together"),
        (["--export=on", "--model-id=77", "--iteration-id=1"], "model 77"),
        (["--export=on", "--model-id=1", "--iteration-id=0"], "--iteration-id is '0'"),
        (["--export=on", "--repotrs=x"], "did you mean --reports"),
        (["--export=on", "--reports=missing.json"], "missing.json"),
        (["--export=on", "--rule=communication"], "does not go with --export"),
        (["--analyze=on", "--rule=communication,"], "--rule has ''"),
        (["--query=on", "--output=missing"], "missing"),
    ],
)
def test_refusals(job, flags, complaint):
    assert complaint in run("msprof", f"--output={job.capture}", *flags, status=255).stderr


def cut_before(path, word):
    """How frameworks find the toolkit. Here the cut is at the last such word, since the checkout may lie anywhere."""
    return Path(str(path).rpartition(word)[0])


def test_frameworks_find_the_scripts_and_run_them(job, capture):
    root = cut_before((BIN / "msprof").resolve(), "tools")
    assert root == cut_before(LIB.resolve() / "npuprof/toolkit/bin/msprof", "toolkit")
    assert {(root / link / "msprof").resolve() for link in ("bin", "toolkit/bin")} == {(BIN / "msprof").resolve()}

    def script(name, *arguments):
        assert (root / SCRIPTS / name).stat().st_mode & 0o102 == 0o100
        return run(sys.executable, root / SCRIPTS / name, *arguments).stdout

    answer = json.loads(script("interface/get_msprof_info.py", "-dir", capture / "host"))
    assert answer["status"] == 0 and answer["data"]["version_info"]["drv_version"] >= 0x072211
    assert json.loads(script("interface/get_msprof_info.py", "-dir", capture))["status"] == 1

    selection = "--model-id", model_of(job), "--iteration-id", 2, "--iteration-count", 2
    script("msprof/msprof.py", "export", "summary", "-dir", capture, *selection)
    steps = table(capture / "mindstudio_profiler_output", "step_trace")
    assert {row["Iteration ID"] for row in steps} == {"2", "3"}


def test_the_script_takes_every_flag_of_the_vendors(job, capture):
    def script(*arguments):
        result = run(sys.executable, LIB / "npuprof" / SCRIPTS / "msprof/msprof.py", *arguments)
        assert result.stderr == ""
        return result.stdout

    assert "device_1" in script("import", "--cluster", f"-dir={capture.parent}")
    assert "device_1" in script("query", "-dir", f"={capture}", "--id", 0, "--model-id", 1, "--iteration-id", 1)
    assert "--data-type writes no cluster files" in script("query", "--coll", capture, "--data-type", 1)
    assert json.loads(script("query", "-dir", capture.parent, "--data-type", 0))["data"] == "1"
    shutil.copytree(capture, capture.with_name("PROF_same_devices"))
    assert json.loads(script("query", "-dir", capture.parent, "--data-type", 0))["data"] == "0"
    script("analyze", "-dir", capture, "-r=communication_matrix", "--clear", "--type", "text")
    assert one(capture, "analyze/communication_matrix.json") and not (capture / "analyze/communication.json").exists()
    script("export", "summary", "-dir", capture, "--format=json", "--iteration-count", 1, "--clear")
    assert one(capture, "mindstudio_profiler_output/op_summary*.json")


def test_flags_of_other_modes_are_ignored_and_the_closing_line_names_the_folder(capture):
    lines = msprof(capture, "exp", "--task-time=on", "--sys-profiling=off", "--query=off", "--type=DB").splitlines()
    assert lines[0] == "[WARNING] --task-time has no effect with --export, and is ignored."
    assert lines[-1] == f"[INFO] Process profiling data complete. Data is saved in {capture.resolve()}"
    assert one(capture, "msprof_*.db") and not list(capture.rglob("*.csv"))
