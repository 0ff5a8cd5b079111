"""npuprof analyse on a simulated job's capture, with a FRAMEWORK folder written to fit it. threads: tsan"""

import shutil
import sqlite3
from collections import Counter, defaultdict
from decimal import Decimal

import pytest
from harness import ns, one, read_csv, read_json, run
from simulation import duration_ns, profile
from torch_job import FIRST_STEP, MAIN_THREAD, play_pytorch
from torch_records import ALLOCATE, Recorder, settings
from traces import assert_shows_timeline, read_by_rules

ROUNDING_NS = 2


@pytest.fixture(scope="module")
def job(tmp_path_factory):
    record = "--hccl=on", "--aicpu=on", "--l2=on", "--task-memory=on", "--sys-hardware-mem=on", "--msproftx=on"
    return profile(tmp_path_factory.mktemp("job"), "--rank", 1, "--ranks", 2, "--layers", 2, record=record)


def analyse(job, folder, recorder, info, *options):
    shutil.copytree(job.capture, folder / job.capture.name)
    run("npuprof", "analyse", recorder.save(folder, info), "--no-drift", *options)
    return folder / "ASCEND_PROFILER_OUTPUT"


@pytest.fixture(scope="module", params=[True, False], ids=["queued", "direct"])
def output(request, job, tmp_path_factory):
    info = settings("Level2", _l2_cache=True)
    folder = tmp_path_factory.mktemp("torch")
    return analyse(job, folder, play_pytorch(job, request.param)[0], info, "--format", "csv,json,db,perfetto")


def device_ns(job, line):
    return job.clocks[1].span(line["end"]["tick"] - line["start"]["tick"])


def test_operators_get_the_time_of_their_kernels(job, output):
    expected, measured, counts = Counter(), Counter(), Counter()
    for kernel in job.truth.kernels():
        expected[kernel["name"]] += device_ns(job, kernel)
    for collective in job.truth.select("collective"):
        expected[collective["type"]] += device_ns(job, collective)
    rows = read_csv(output / "operator_details.csv")
    for outer, row in zip(rows[::2], rows[1::2], strict=True):
        assert (outer["Device Self Duration(us)"], outer["Device Total Duration(us)"]) == (
            "0",
            row["Device Self Duration(us)"],
        )
        measured[row["Name"]] += ns(row["Device Self Duration(us)"])
        counts[row["Name"]] += 1
    assert measured.keys() == expected.keys()
    assert not [name for name in expected if abs(measured[name] - expected[name]) > ROUNDING_NS * counts[name]]
    on_cube = {row["Name"] for row in rows if row["Device Self Duration With AICore(us)"] != "0"}
    assert on_cube == {kernel["name"] for kernel in job.truth.kernels(engine="cube")}


def test_kernels_belong_to_the_step_that_launched_them(job, output):
    rows = read_csv(output / "kernel_details.csv")
    found = [(row["Name"], int(row["Step Id"])) for row in rows if row["Accelerator Core"] != "COMMUNICATION"]
    assert sorted(found) == sorted((kernel["name"], FIRST_STEP + kernel["step"]) for kernel in job.truth.kernels())
    assert "aic_mac_ratio" in rows[0]


def test_step_times_add_up_to_the_job(job, output):
    rows = read_csv(output / "step_trace_time.csv")
    assert [(row["Device_id"], row["Step"]) for row in rows] == [("1", "11"), ("1", "12"), ("1", "13")]
    for step, row in enumerate(rows, 1):
        collectives = job.truth.select("collective", step=step)
        assert abs(ns(row["Communication"]) - sum(device_ns(job, line) for line in collectives)) <= 20
        assert sum(ns(row[part]) for part in ("Computing", "Communication(Not Overlapped)", "Free")) == ns(row["Stage"])
    stored = sqlite3.connect(output / "analysis.db").execute("SELECT computing, overlapped FROM StepTraceTime")
    assert list(stored) == [(float(row["Computing"]), float(row["Overlapped"])) for row in rows]


def test_communication_is_grouped_by_step(job, output):
    steps, matrix = read_json(output / "communication.json"), read_json(output / "communication_matrix.json")
    assert list(steps) == list(matrix) == ["step11", "step12", "step13"]
    database = sqlite3.connect(output / "analysis.db")
    for step, name in enumerate(steps, 1):
        collectives = job.truth.select("collective", step=step)
        *entries, total = (
            entry["Communication Time Info"]["Elapse Time(ms)"] for entry in steps[name]["collective"].values()
        )
        assert [float(ms) * 1e6 for ms in entries] == pytest.approx([duration_ns(line) for line in collectives], abs=50)
        assert (total, steps[name]["p2p"]) == (sum(entries), {})
        assert database.execute("SELECT count(*) FROM CommAnalyzerTime WHERE step = ?", [name]).fetchone() == (
            len(entries),
        )

        picks = {key.split("@")[0]: links for key, links in matrix[name]["collective"].items()}
        moved = sum(task.get("bytes", 0) for task in job.truth.select("task", step=step, remote_rank=0))
        link = next(link for link in picks["allreduce-total"] if link in ("0-1", "1-0"))
        assert picks["allreduce-total"][link]["Transit Size(MB)"] == Decimal(moved) / 10**6
        assert picks["allreduce-top1"][link]["Bandwidth(GB/s)"] >= picks["allreduce-bottom1"][link]["Bandwidth(GB/s)"]
        stored = database.execute("SELECT DISTINCT hccl_op_name FROM CommAnalyzerMatrix WHERE step = ?", [name])
        assert [pick for (pick,) in stored] == list(picks)


def test_an_arrow_leads_from_each_operator_to_its_kernel(job, output):
    events = read_json(output / "trace_view.json")
    names = {(e["pid"], e["tid"], e["ts"]): e["name"] for e in events if e["ph"] == "X" and ns(e["dur"])}
    arrows = defaultdict(dict)
    for event in (e for e in events if e.get("cat") == "async_npu"):
        arrows[event["id"]][event["ph"]] = names[event["pid"], event["tid"], event["ts"]]
    # Copies and events that were launched outside every operator lead from the step.
    arrows = [arrow for arrow in arrows.values() if not arrow["s"].startswith("ProfilerStep")]
    assert len(arrows) == len(job.truth.kernels()) + len(job.truth.select("collective"))
    assert all(arrow["f"].startswith(arrow["s"]) for arrow in arrows)


def test_perfetto_shows_the_same(output):
    assert_shows_timeline(read_by_rules(output / "trace_view.pftrace"), output / "trace_view.json")


def test_the_database_leads_from_operator_to_kernel(job, output):
    joined = sqlite3.connect(output / "ascend_pytorch_profiler.db").execute(
        """SELECT op.value, kernel.value FROM PYTORCH_API a JOIN CONNECTION_IDS c ON c.id = a.connectionId
           JOIN TASK t ON t.connectionId = c.connectionId JOIN COMPUTE_TASK_INFO i USING (globalTaskId)
           JOIN STRING_IDS op ON op.id = a.name JOIN STRING_IDS kernel ON kernel.id = i.name"""
    )
    assert sorted(joined) == sorted((kernel["name"], kernel["name"]) for kernel in job.truth.kernels())


def test_the_database_leads_from_a_mark_s_operator_to_the_mark(job, tmp_path):
    mark = job.truth.select("mark")[0]
    time = int(job.host.of_stamp(mark["start"]["stamp"]) - job.host.wall_offset)
    recorder = Recorder()
    recorder.op("mstx_range_start_op", time - 900, time - 500, MAIN_THREAD)
    recorder.task("mstx_range_start_op", (time - 800, time - 700), (time - 5, time + 5), mark["thread"], MAIN_THREAD)
    database = sqlite3.connect(analyse(job, tmp_path, recorder, settings()) / "ascend_pytorch_profiler.db")
    joined = database.execute(
        """SELECT s.value FROM PYTORCH_API a JOIN CONNECTION_IDS c ON c.id = a.connectionId
           JOIN MSTX_EVENTS m ON m.connectionId = c.connectionId JOIN STRING_IDS s ON s.id = m.message"""
    )
    assert mark["text"] in [text for (text,) in joined]


def test_both_allocators_are_shown_and_summed(job, tmp_path):
    events = job.truth.select("memory")
    recorder = Recorder()
    recorder.memory(events[0]["time"]["ns"] - 10**6, ALLOCATE, 0x1000, 1 << 20, (1 << 20, 2 << 20, 1 << 20))
    output = analyse(job, tmp_path, recorder, settings())
    sizes = [(row["Name"], Decimal(row["Size(KB)"]) * 1024) for row in read_csv(output / "operator_memory.csv")]
    assert sizes == [("", 1 << 20)] + [(f"cann::{e['name']}", e["bytes"]) for e in events if e["bytes"] > 0]
    totals = defaultdict(list)
    for row in read_csv(output / "memory_record.csv"):
        assert row["Device Type"] == "NPU:1"
        totals[row["Component"]].append(Decimal(row["Total Reserved(MB)"]) * 2**20)
    assert totals["GE"] == [event["reserved_bytes"] for event in events]
    assert totals["PTA+GE"] == [(2 << 20) + engine for engine in [0, *totals["GE"]]]
    assert totals["APP"]


@pytest.mark.parametrize(
    "level, added",
    [
        ("Level_none", set()),
        ("Level0", {"kernel_details", "step_trace_time", "task_time", "npu_module_mem"}),
        ("Level1", {"op_statistic", "api_statistic"}),
        ("Level2", {"data_preprocess"}),
    ],
)
def test_the_level_decides_the_tables(job, tmp_path, level, added):
    output = analyse(job, tmp_path, play_pytorch(job, True)[0], settings(level), "--format", "csv")
    written = {path.stem for path in output.glob("*.csv")}
    assert written >= added | {"operator_details", "operator_memory", "memory_record"}
    assert len(written) == {"Level_none": 3, "Level0": 7, "Level1": 9, "Level2": 10}[level]


def test_a_replayed_graph_is_not_charged_to_the_operator_that_captured_it(tmp_path):
    job = profile(tmp_path, "--mode", "graph", "--layers", 1)
    recorder = Recorder()
    (load,) = (e for e in read_json(one(job.output, "msprof_[0-9]*.json")) if e["name"] == "Model@ModelLoad")
    recorder.op("capture", 1, ns(load["ts"]) + ns(load["dur"]) - job.host.wall_offset, load["tid"])
    folder = tmp_path / "job_ascend_pt"
    shutil.copytree(job.capture, folder / job.capture.name)
    assert "kernels count for no operator" in run("npuprof", "analyse", recorder.save(folder)).stdout
    (row,) = read_csv(folder / "ASCEND_PROFILER_OUTPUT" / "operator_details.csv")
    replayed = sum(duration_ns(kernel) for kernel in job.truth.kernels() if kernel["model"] is not None)
    assert ns(row["Device Total Duration(us)"]) < replayed / 10


def test_a_job_that_ran_no_operator_is_told_why(tmp_path):
    job = profile(tmp_path, "--scenario", "busy-card", status=None)
    folder = tmp_path / "job_ascend_pt"
    shutil.copytree(job.capture, folder / job.capture.name)
    said = run("npuprof", "analyse", Recorder().save(folder)).stdout
    assert "no-operators" in said and "other-process" in said
    assert not (folder / "ASCEND_PROFILER_OUTPUT" / "kernel_details.csv").exists()
