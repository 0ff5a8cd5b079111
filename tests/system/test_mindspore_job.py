"""The simulator plays a MindSpore job, and the analysis must give its ground truth."""

import json
import shutil
from collections import defaultdict
from fractions import Fraction
from itertools import accumulate
from statistics import mean

import pytest
from harness import one, read_csv, run
from mindspore_files import analyse as analyse_with_drift
from mindspore_files import floats, load, play, slices, texts
from pmu_formulas import operations
from pytest import approx
from simulation import Clock

GIB = 2**30
HOST_HEADER = "tid,pid,parent_pid,module_name,event,stage,level,start_end,custom_info,memory_usage(kB),time_stamp(us)"
# The cases of MindSpore's tests/st/profiler/test_env_enable_profiler.py.
OPTION_SETS = {
    "all": {},
    "none": {"profile_framework": None},
    "time": {"profile_framework": "time"},
    "memory": {"profile_framework": "memory"},
}
OPERATOR_TABLES = [
    "aicore_intermediate_0_detail.csv",
    "aicore_intermediate_0_type.csv",
    "aicpu_intermediate_0.csv",
    "framework_raw_0.csv",
    "output_timeline_data_0.txt",
    "step_trace_raw_0_detail_time.csv",
]


def analyse(path, *options, status=0):
    """The ground truth is exact only for the mapping by a capture's first clock pair."""
    return analyse_with_drift(path, "--no-drift", *options, status=status)


def ms(task):
    return (task["end"]["tick"] - task["start"]["tick"]) / 1e5


def near(values):
    """Within the last printed digit."""
    return approx(values, rel=1e-9, abs=1e-6)


def kernels(truth, device, aicpu):
    tasks = [task for task in truth.kernels(device=device) if (task["engine"] == "aicpu") == aicpu]
    return sorted(tasks, key=lambda task: task["start"]["tick"])


def grouped(tasks, key):
    groups = defaultdict(list)
    for task in tasks:
        groups[task[key]].append(task)
    return sorted(groups.items())


def check_aicore(output, truth, rank=0, device=0):
    tasks = kernels(truth, device, aicpu=False)
    rows, names = read_csv(output / f"aicore_intermediate_{rank}_detail.csv"), grouped(tasks, "name")
    assert texts(rows, "full_op_name", "execution_frequency") == [(name, str(len(runs))) for name, runs in names]
    assert floats(rows, "task_duration") == near([mean(map(ms, runs)) for _, runs in names])
    rows, types = read_csv(output / f"aicore_intermediate_{rank}_type.csv"), grouped(tasks, "type")
    totals = [sum(map(ms, runs)) for _, runs in types]
    assert texts(rows, "op_type", "execution_frequency") == [(name, str(len(runs))) for name, runs in types]
    assert floats(rows, "total_time") == near(totals)
    assert floats(rows, "percent") == near([100 * total / sum(totals) for total in totals])


def check_aicpu(output, capture, truth):
    rows, tasks = read_csv(output / "aicpu_intermediate_0.csv"), kernels(truth, 0, aicpu=True)
    assert [row["op_type"] for row in rows] == [task["type"] for task in tasks] and len(rows) == 9
    assert floats(rows, "execution_time") == near([ms(task) for task in tasks])
    clock = Clock(capture / "device_0", ".0")
    instants = [clock.of_tick(task[edge]["tick"]) / 10**6 for task in tasks for edge in ("start", "end")]
    assert [Fraction(row[edge]) for row in rows for edge in ("run_start", "run_end")] == instants


def check_timeline(output, truth):
    timeline = output / "ascend_timeline_display_0.json"
    origin = kernels(truth, 0, aicpu=False)[0]["start"]["tick"]
    for pid, aicpu in ((0, False), (9000, True)):
        events, tasks = [e for e in slices(timeline, pid=pid) if isinstance(e["tid"], str)], kernels(truth, 0, aicpu)
        assert texts(events, "name", "tid") == [(task["name"].split("/")[-1], str(task["stream"])) for task in tasks]
        assert floats(events, "dur") == near([1000 * ms(task) for task in tasks])
        assert floats(events, "ts") == near([(task["start"]["tick"] - origin) / 100 for task in tasks])
    assert len(slices(timeline, tid=100000)) == 3
    passes = [event["name"] for event in slices(timeline, scope_level=0)]
    assert passes == ["Default", "Gradients"] * 3 + ["Default"]


def check_descriptions(output, truth):
    rows, names = read_csv(output / "framework_raw_0.csv"), grouped(truth.kernels(), "name")
    for row, (name, (task, *_)) in zip(rows, names, strict=True):
        assert (row["full_op_name"], row["op_type"], row["model_id"]) == (name, task["type"], "1")
        assert floats([row], "task_id", "stream_id", "block_dim") == [task["task"], task["stream"], task["blocks"]]
        assert json.loads(row["op_info"]) == {
            f"{side}_{i}": {**tensor, "shape": ",".join(map(str, tensor["shape"]))}
            for side, key in (("Input", "inputs"), ("Output", "outputs"))
            for i, tensor in enumerate(task[key])
        }


def mark_ticks(truth, device, step):
    marks = truth.select("task", device=device, step=step, engine="mark")
    return {mark["tag"]: mark["start"]["tick"] for mark in marks}


def check_steps(output, truth):
    *rows, _ = read_csv(output / "step_trace_raw_0_detail_time.csv")
    assert len(rows) == 3
    for step, row in enumerate(rows, 1):
        start, forward, backward, end = (mark_ticks(truth, 0, step)[tag] for tag in (0, 2, 3, 4))
        previous_end = mark_ticks(truth, 0, step - 1).get(4)
        wanted = [
            end - (previous_end or start),
            forward - (previous_end or forward),
            backward - forward,
            end - backward,
        ]
        assert floats([row], "total", "iteration_interval", "fp_and_bp", "tail") == wanted


def check_flops(output, truth):
    rows = [row for row in read_csv(output / "flops_0.txt") if "GetNext" not in row["op_full_name"]]
    rows = [row for row in rows if "DropoutGenMask" not in row["op_full_name"]]
    for row, task in zip(rows, kernels(truth, 0, aicpu=False), strict=True):
        done = operations({int(event, 16): count for event, count in task["cube"]["counters"].items()}, "910")
        mega = [done["cube_fops"] / 1e6, done["vector_fops"] / 1e6]
        assert floats([row], "MFLOPs(10^6 cube)", "MFLOPs(10^6 vector)") == approx(mega)
        assert floats([row], "GFLOPS(10^9 cube)", "GFLOPS(10^9 vector)") == near([m / ms(task) for m in mega])


def check_plan(output, truth):
    blocks, static = [block for block in truth.select("planned_memory") if block["name"]], 2 * 48 * 2**20
    live = [sum(b["bytes"] for b in blocks if b["first_node"] <= at["first_node"] <= b["last_node"]) for at in blocks]
    assert load(output / "memory_usage_summary_0.json") == {
        "capacity": 32,
        "allocations": len(blocks),
        "deallocations": len(blocks),
        "peak_mem": approx((static + max(live)) / GIB, rel=1e-12),
        "static_mem": static / GIB,
    }
    (graph,) = load(output / "memory_usage_details_0.json").values()
    assert sorted(node["fullname"] for node in graph["nodes"]) == sorted({task["name"] for task in truth.kernels()})
    sizes = {node["fullname"]: round(node["size"] * GIB) for node in graph["nodes"] if node["allocations"]}
    assert sizes == {block["name"]: block["bytes"] for block in blocks}
    assert graph["lines"] == approx(list(accumulate(floats(graph["nodes"], "allocated"), initial=static / GIB))[1:])
    assert graph["nodes"][graph["bp_end"]]["fullname"].startswith("Gradients/network/layers.0/attention_norm")


def check_dataset(output, truth):
    ops = sorted(truth.select("pipeline_op"), key=lambda op: op["id"])
    rows = read_csv(output / "minddata_pipeline_raw_0.csv")
    assert texts(rows, "op_id", "op_type", "parent_id", "children_id") == [
        ("0", "DataQueueOp", "", "[2]"),
        ("2", "BatchOp", "0", "[3]"),
        ("3", "MapOp", "2", "[4]"),
        ("4", "MnistOp", "3", ""),
    ]
    assert [json.loads(row["output_queue_size"]) for row in rows[1:]] == [op["sizes"] for op in ops[2:]]
    assert floats(rows[1:], "output_queue_usage_rate") == [mean(op["sizes"]) / op["capacity"] for op in ops[2:]]
    summary, batches = load(output / "minddata_pipeline_summary_0.json"), truth.select("batch")[1:]
    assert summary["avg_cpu_pct"] == [mean(op["user"]) + mean(op["system"]) for op in ops]
    assert summary["per_push_queue_time"] == [mean(batch["push_ms"] for batch in batches)]
    assert summary["per_batch_time"] == [mean(batch["push_ms"] + batch["pipeline_ms"] for batch in batches)]


def check_host(folder, truth, kind):
    spans, timed, measured = truth.select("host_span"), kind != "memory", kind != "time"
    assert (folder / "host_info_0.csv").read_text().splitlines()[0] == HOST_HEADER
    assert ((folder / "timeline_0.json").exists(), (folder / "host_memory_0.csv").exists()) == (timed, measured)
    if timed:
        events = [(e["name"], e["cat"], e["ph"], e["ts"], e.get("dur", 0)) for e in load(folder / "timeline_0.json")]
        phases = {"whole": "X", "instant": "i", "unfinished": "B"}
        assert events == [
            (f"{s['event']}::{s['stage']}", s["module"], phases[s["shape"]], s["start_us"], s["duration_us"])
            for s in spans
        ]
    if measured:
        assert read_csv(folder / "host_memory_0.csv") == read_csv(folder / "host_info_0.csv")
    groups = grouped([span for span in spans if span["module"] == "Dataset"], "event")
    for row, (event, group) in zip(read_csv(folder / "dataset_0.csv"), reversed(groups), strict=True):
        assert texts([row], "Operation", "Occurrences", "Custom Info") == [(event, "3", group[0]["custom"])]
        average = str(round(float(mean(span["duration_us"] for span in group)), 2)) if timed else "N/A"
        assert row["Avg. time (us)"] == average


@pytest.mark.parametrize("kind", OPTION_SETS)
def test_mindspore_starts_us_and_every_file_results(tmp_path, kind):
    truth = play(tmp_path, **OPTION_SETS[kind])
    output = tmp_path / "data" / "profiler"
    assert not list(output.glob("a*")) and not list(output.glob("*/timeline*"))
    analyse(output)
    assert (output / "device_queue_profiling_0.txt").is_file() and (output / "memory_usage_0.pb").is_file()
    for check in (
        check_aicore,
        check_timeline,
        check_descriptions,
        check_steps,
        check_flops,
        check_plan,
        check_dataset,
    ):
        check(output, truth)
    check_aicpu(output, one(output, "PROF_*"), truth)
    if kind == "none":
        assert not (output / "host_info").exists()
    else:
        check_host(output / "host_info", truth, kind)


@pytest.mark.parametrize("kind", OPTION_SETS)
def test_our_own_variable_gives_what_the_capture_holds_and_names_the_rest(tmp_path, kind):
    truth = play(tmp_path, variable="PROFILER_OPTIONS", **OPTION_SETS[kind])
    capture = one(tmp_path / "data", "PROF_*")
    told, output = analyse(capture), capture / "profiler"
    check_aicore(output, truth)
    check_aicpu(output, capture, truth)
    check_timeline(output, truth)
    events = truth.select("memory")
    assert load(output / "memory_usage_summary_0.json") == {
        "capacity": 32,
        "allocations": sum(event["bytes"] > 0 for event in events),
        "deallocations": sum(event["bytes"] < 0 for event in events),
        "peak_mem": approx(max(event["allocated_bytes"] for event in events) / GIB, rel=1e-12),
        "peak_reserved_mem": approx(max(event["reserved_bytes"] for event in events) / GIB, rel=1e-12),
        "static_mem": None,
        "source": "measured",
    }
    for name in ("memory_usage_0.pb", "minddata_pipeline_raw_0.csv", "device_queue_profiling_0.txt", "host_info"):
        assert name in told and not (output / name).exists()


@pytest.mark.parametrize("variable", ["MS_PROFILER_OPTIONS", "PROFILER_OPTIONS"])
def test_a_job_that_dies_on_a_busy_card_is_explained(tmp_path, variable):
    truth = play(tmp_path, "--scenario", "busy-card", variable=variable, status=1)
    told = analyse(tmp_path / "data", "-o", tmp_path / "out")
    assert "no operator of this process ran," in told
    assert f" {len(truth.select('task', state='foreign'))} tasks probably belong to another process" in told
    if variable == "PROFILER_OPTIONS":
        used = max(sample["value"] for sample in truth.select("sample", sampler="device_memory"))
        assert f" {32 - used / GIB:.1f} GiB of 32 GiB was free" in told and used > 30 * GIB
    else:
        assert "memory was not sampled" in told
    for name in OPERATOR_TABLES:
        assert (tmp_path / "out" / name).read_text().count("\n") == 1
    assert load(tmp_path / "out" / "ascend_timeline_summary_0.json")["op_exe_times"] == 0
    assert {event["ph"] for event in load(tmp_path / "out" / "ascend_timeline_display_0.json")} == {"M"}


def test_ranks_that_share_a_folder_get_their_collectives(tmp_path):
    truths = [
        play(tmp_path, "--rank", rank, "--ranks", 10, "--lead-ms", 0, profile_communication=True) for rank in (9, 2)
    ]
    output = tmp_path / "data" / "profiler"
    analyse(output)
    for truth, rank, device in zip(truths, (9, 2), (1, 2), strict=True):
        check_aicore(output, truth, rank, device)
        timeline, collectives = output / f"ascend_timeline_display_{rank}.json", truth.select("collective")
        durations = [1000 * ms(collective) for collective in collectives]
        assert floats(slices(timeline, pid=10000), "dur") == near(durations) and len(durations) == 6
        assert sum(floats(slices(timeline, pid=12000, name="communication"), "dur")) == near(sum(durations))
        assert floats(read_csv(output / f"step_trace_time_{rank}.csv"), "Communication") == near([sum(durations)])
        first = read_csv(output / f"step_trace_raw_{rank}_detail_time.csv")[0]
        ticks, titles = mark_ticks(truth, device, 1), list(first)[9::3]
        assert all(title.startswith("stream_6_") and "hcom_allReduce" in title for title in titles)
        assert floats([first], *titles) == [ticks[tag + 1] - ticks[tag] for tag in (10000, 10002)]


def test_only_the_newest_run_in_a_folder_is_analysed(tmp_path):
    play(tmp_path, "--steps", 1)
    output = tmp_path / "data" / "profiler"
    earlier = one(output, "PROF_*")
    truth = play(tmp_path, "--steps", 2, "--seed", 5)
    assert f"{earlier.name} is not read" in analyse(output)
    check_aicore(output, truth)


def test_a_hung_kernel_is_open_ended_and_in_no_table(tmp_path):
    truth = play(tmp_path, "--fault", "hang")
    output = tmp_path / "data" / "profiler"
    analyse(output)
    check_aicore(output, truth)
    events = load(output / "ascend_timeline_display_0.json")
    assert [event["name"] for event in events if event["ph"] == "B"] == [truth.job["target"]]


def test_a_damaged_capture_gives_status_3_or_with_strict_nothing(tmp_path):
    play(tmp_path)
    output = tmp_path / "data" / "profiler"
    log = one(output, "PROF_*/device_0/data/hwts.data.0.slice_0")
    log.write_bytes(log.read_bytes()[:-100])
    before = sorted(output.rglob("*"))
    assert log.name in analyse(output, "--strict", status=1) and sorted(output.rglob("*")) == before
    assert "damage" in analyse(output, status=3)
    assert read_csv(output / "aicore_intermediate_0_detail.csv")
    assert "cut-record" in (output / "diagnostics_0.json").read_text()


def test_an_ascend_ms_folder_gets_the_captures_tables_and_names_the_rest(tmp_path):
    truth = play(tmp_path, variable="PROFILER_OPTIONS", data_process=True)
    folder = tmp_path / "node_77_20260101000000000_ascend_ms"
    shutil.move(tmp_path / "data", folder)
    (folder / "FRAMEWORK").mkdir()
    (folder / "FRAMEWORK" / "mindspore.op_range").write_bytes(b"\1\0")
    told, output = analyse(tmp_path), folder / "ASCEND_PROFILER_OUTPUT"
    assert "FRAMEWORK/mindspore.op_range is not read" in told
    rows, tasks = read_csv(output / "kernel_details.csv"), sorted(truth.kernels(), key=lambda t: t["start"]["tick"])
    assert list(rows[0])[:5] == ["Model ID", "Task ID", "Stream ID", "Name", "Type"]
    assert [row["Name"] for row in rows] == [task["name"] for task in tasks]
    assert floats(rows, "Duration(us)") == near([1000 * ms(task) for task in tasks])
    assert sum(floats(read_csv(output / "op_statistic.csv"), "Count")) == len(tasks)
    assert len(read_csv(output / "data_preprocess.csv")) == len(kernels(truth, 0, aicpu=True))
    assert {task["name"] for task in tasks} <= {event["name"] for event in load(output / "trace_view.json")}


def test_a_packed_capture_needs_an_output_folder(tmp_path):
    truth = play(tmp_path, variable="PROFILER_OPTIONS")
    run("npuprof", "pack", one(tmp_path / "data", "PROF_*"), "-o", tmp_path / "run.tar.zst")
    assert "name an output folder with -o" in analyse(tmp_path / "run.tar.zst", status=1)
    analyse(tmp_path / "run.tar.zst", "-o", tmp_path / "out")
    check_aicore(tmp_path / "out", truth)
