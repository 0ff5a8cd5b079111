"""The MindSpore analysis against what MindSpore's own parsers made of the same input, compared by meaning."""

import json
from collections import Counter

import pytest
from harness import one, read_csv, read_text, shared
from mindspore_files import analyse, floats, load, slices, texts
from pytest import approx

HALF_A_PICOSECOND_MS = 5.1e-10


def reference(capture, output):
    analyse(shared("captures", capture, "input"), "-o", output)
    return shared("captures", capture, "expected-mindspore")


def by(column, rows):
    return sorted(rows, key=lambda row: row[column])


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    """Our output and MindSpore 2.2's, for the made-up tables."""
    output = tmp_path_factory.mktemp("made")
    analyse(shared("exports", "mindspore-made-tables", "input"), "-o", output)
    return output, shared("exports", "mindspore-made-tables", "output")


def both(folders, name, read=read_csv):
    return [read(folder / name) for folder in folders]


def test_every_file_of_release_2_2_is_written_with_its_header(made):
    ours, theirs = made
    for file in theirs.iterdir():
        assert (ours / file.name).is_file()
        if file.suffix != ".json":
            assert read_text(ours / file.name).splitlines()[0] == read_text(file).splitlines()[0]


def test_aicore_tables_leave_out_aicpu_operators(made):
    ours, theirs = both(made, "aicore_intermediate_0_detail.csv")
    theirs = [row for row in theirs if row["task_type"] != "AI_CPU"]
    columns = ("full_op_name", "execution_frequency", "task_type")
    assert texts(ours, *columns) == texts(theirs, *columns)
    assert floats(ours, "task_duration") == approx(floats(theirs, "task_duration"))

    ours, theirs = both(made, "aicore_intermediate_0_type.csv")
    theirs = [row for row in theirs if row["op_type"] != "GetNext"]
    assert texts(ours, "op_type", "execution_frequency") == texts(theirs, "op_type", "execution_frequency")
    assert floats(ours, "total_time") == approx(floats(theirs, "total_time"))
    fractions = floats(theirs, "percent")
    assert floats(ours, "percent") == approx([100 * fraction / sum(fractions) for fraction in fractions])


def test_aicpu_operators_end_without_their_wait(made):
    ours, theirs = both(made, "aicpu_intermediate_0.csv")
    same = ("serial_number", "total_time", "dispatch_time", "execution_time", "run_start")
    assert texts(ours, "op_type") == texts(theirs, "op_type")
    assert floats(ours, *same) == approx(floats(theirs, *same), abs=1e-9)
    ends = [float(row["run_end"]) - float(row["dispatch_time"]) for row in theirs]
    assert floats(ours, "run_end") == approx(ends, abs=1e-9)


def as_mindspore_spoils(tensors):
    """It drops underscores, and makes a tensor of zeros for a side that has none."""
    spoiled = [{key: value.replace("_", "") for key, value in tensor.items()} for tensor in tensors]
    return spoiled or [{"format": "0", "data_type": "0", "shape": "0"}]


def test_framework_raw(made):
    ours, theirs = both(made, "framework_raw_0.csv")
    same = [column for column in theirs[0] if column not in ("block_dim", "op_info")]
    assert texts(ours, *same) == texts(theirs, *same)
    assert {row["block_dim"] for row in ours} == {"N/A"}
    assert json.loads(ours[1]["op_info"])["Input_1"]["format"] == "FRACTAL_Z"
    for row, wanted in zip(ours, theirs, strict=True):
        info, spoiled = json.loads(row["op_info"]), {}
        for side in ("Input", "Output"):
            tensors = as_mindspore_spoils(tensor for key, tensor in info.items() if key.startswith(side))
            spoiled |= {f"{side}_{i}": tensor for i, tensor in enumerate(tensors)}
        assert spoiled == json.loads(wanted["op_info"])


@pytest.mark.parametrize("name", ["flops_0.txt", "output_timeline_data_0.txt"])
def test_tables_with_a_row_a_run(made, name):
    ours, theirs = both(made, name)
    first, *numbers = theirs[0]
    assert texts(ours, first) == texts(theirs, first)
    assert floats(ours, *numbers) == approx(floats(theirs, *numbers), abs=1e-9)


@pytest.mark.parametrize("name", ["ascend_timeline_summary", "step_trace_point_info", "memory_usage_summary"])
def test_summaries(made, name):
    ours, theirs = both(made, f"{name}_0.json", load)
    assert ours == theirs


def test_flops_summary_divides_operations_by_time(made):
    ours, theirs = both(made, "flops_summary_0.json", load)
    core_ms = 2 * (0.0255 + 0.00425 + 0.006)
    for unit in ("cube", "vec"):
        assert ours[f"{unit}_FLOPs"] == theirs[f"{unit}_FLOPs"]
        assert ours[f"{unit}_FLOPS"] == approx(theirs[f"{unit}_FLOPs"] / core_ms, rel=1e-4)


def test_steps_count_the_gap_once(made):
    ours, theirs = both(made, "step_trace_raw_0_detail_time.csv")
    totals = [int(row["total"]) - int(row["iteration_interval"]) for row in theirs]
    assert ours == [{**row, "total": str(total)} for row, total in zip(theirs, totals, strict=True)]


def test_timeline(made):
    ours, theirs = both(made, "ascend_timeline_display_0.json", slices)
    theirs[14]["dur"] -= 104  # the wait before the second GetNext
    assert ours == [{**event, "ts": approx(event["ts"]), "dur": approx(event["dur"])} for event in theirs]

    def metadata(path):
        events = [event for event in load(path) if event["ph"] == "M"]
        return Counter((e["name"], int(e["pid"]), e.get("tid"), *e["args"].values()) for e in events)

    ours, theirs = both(made, "ascend_timeline_display_0.json", metadata)
    assert set(theirs) <= set(ours) and set(ours.values()) == {1}


def test_memory_details_keep_inputs_and_outputs_apart(made):
    ours, theirs = both(made, "memory_usage_details_0.json", load)
    graph = ours["1"]
    assert [(len(node["inputs"]), len(node["outputs"])) for node in graph["nodes"]] == [(0, 2), (2, 1), (1, 1), (1, 1)]
    assert graph["breakdowns"][0][0]["shape"] == "32,1,32,32"
    for node in graph["nodes"]:
        node["outputs"] = as_mindspore_spoils(node["inputs"]) + as_mindspore_spoils(node["outputs"])
        node["inputs"] = []
    for tensor, node in zip(graph["breakdowns"][0], (0, 3), strict=True):
        tensor |= graph["nodes"][node]["outputs"][0]
    assert ours == theirs


def test_dataset_pipeline(tmp_path):
    sample = shared("exports", "mindspore-dataset")
    analyse(sample, "-o", tmp_path)
    name = "minddata_pipeline_raw_1.csv"
    assert read_text(tmp_path / name).splitlines() == read_text(sample / name).splitlines()


def test_the_table_that_mindspore_rejects_is_refused_by_its_columns(tmp_path):
    told = analyse(shared("exports", "mindspore-no-operators"), "-o", tmp_path, status=1)
    assert "op_summary_0_1_1.csv" in told
    for side in ("Input", "Output"):
        assert all(f"'{side} {column}'" in told for column in ("Shapes", "Data Types", "Formats"))
    assert not list(tmp_path.iterdir())


@pytest.fixture(scope="module")
def wide_and_deep(tmp_path_factory):
    """Our output and MindSpore 1.0.1's, for a training run of 2020."""
    output = tmp_path_factory.mktemp("2020")
    return output, reference("910-job-hwts-2020", output)


def test_2020_mean_durations(wide_and_deep):
    ours, theirs = (by("full_op_name", rows) for rows in both(wide_and_deep, "aicore_intermediate_1_detail.csv"))
    assert texts(ours, "full_op_name") == texts(theirs, "full_op_name") and len(ours) == 199
    assert floats(ours, "task_duration") == approx(floats(theirs, "execution_time"), abs=HALF_A_PICOSECOND_MS)


def test_2020_types(wide_and_deep):
    """Release 1.0 sums the means of a type's operators and counts those; 2.2 sums and counts their runs."""
    ours, theirs = wide_and_deep
    types = dict(texts(read_csv(ours / "framework_raw_1.csv"), "full_op_name", "op_type"))
    details = read_csv(ours / "aicore_intermediate_1_detail.csv")
    totals = {row["op_type"]: row for row in read_csv(ours / "aicore_intermediate_1_type.csv")}
    for wanted in read_csv(theirs / "aicore_intermediate_1_type.csv"):
        rows = [row for row in details if types[row["full_op_name"]] == wanted["op_type"]]
        means, counts = floats(rows, "task_duration"), floats(rows, "execution_frequency")
        assert len(rows) == int(wanted["execution_frequency"])
        assert sum(means) == approx(float(wanted["execution_time"]))
        total = totals.pop(wanted["op_type"])
        assert int(total["execution_frequency"]) == sum(counts)
        assert float(total["total_time"]) == approx(sum(mean * count for mean, count in zip(means, counts)))
    assert not totals


def assert_same_descriptions(ours, theirs):
    """Old releases spell the keys in lower case, and 1.7 gives a shape as a list."""

    def described(row):
        tensors = {key.lower(): tensor for key, tensor in json.loads(row["op_info"]).items()}
        for tensor in tensors.values():
            if isinstance(tensor["shape"], list):
                tensor["shape"] = ",".join(map(str, tensor["shape"]))
        return {**{column: row[column] for column in theirs[0]}, "op_info": tensors}

    assert [described(row) for row in by("task_id", ours)] == [described(row) for row in by("task_id", theirs)]


def test_2020_operator_descriptions(wide_and_deep):
    assert_same_descriptions(*both(wide_and_deep, "framework_raw_1.csv"))


def test_2020_every_run(wide_and_deep):
    ours = read_csv(wide_and_deep[0] / "output_timeline_data_1.txt")
    theirs = read_csv(wide_and_deep[1] / "output_timeline_data_1.txt.gz")
    assert texts(ours, "op_name", "stream_id") == texts(theirs, "op_name", " stream_id") and len(ours) == 2817
    times = floats(theirs, " start_time(ms)", " duration(ms)")
    assert floats(ours, "start_time(us)", "duration(ms)") == approx(times, abs=1e-8, rel=0)


def test_2020_timeline(wide_and_deep):
    ours = [e for e in slices(wide_and_deep[0] / "ascend_timeline_display_1.json", pid=1) if isinstance(e["tid"], str)]
    theirs = slices(wide_and_deep[1] / "ascend_timeline_display_1.json.gz", pid=1)
    assert texts(ours, "name", "tid") == texts(theirs, "name", "tid") and len(ours) == 2817
    assert floats(ours, "ts", "dur") == approx(floats(theirs, "ts", "dur"), abs=1e-4, rel=0)
    summary, wanted = both(wide_and_deep, "ascend_timeline_summary_1.json", load)
    assert (summary["op_exe_times"], 2 * summary["num_of_ops"]) == (wanted["op_exe_times"], wanted["num_of_ops"])
    assert summary["total_time"] == approx(sum(floats(theirs, "dur")) / 1000)


def assert_same_steps(ours, theirs):
    """Release 1.0 leaves the first step out of the means, and 2.2 does not."""
    assert ours[:-1] == theirs[:-1]
    steps, columns = theirs[:-1], list(theirs[0])[1:]
    means = {column: str(sum(int(row[column]) for row in steps) // len(steps)) for column in columns}
    assert ours[-1] == {"step_num": "-", **means}


def test_2020_steps_with_their_collectives(wide_and_deep):
    ours, theirs = both(wide_and_deep, "step_trace_raw_1_detail_time.csv")
    assert (len(ours), len(ours[0])) == (323, 42)
    assert_same_steps(ours, theirs)
    points = load(wide_and_deep[1] / "step_trace_point_info.json")
    assert load(wide_and_deep[0] / "step_trace_point_info_1.json") == points


def test_2020_ten_thousand_steps(tmp_path):
    theirs = read_csv(reference("910-job-step-trace-2020", tmp_path) / "step_trace_raw_7_detail_time.csv.gz")
    assert len(theirs) == 10001
    assert_same_steps(read_csv(tmp_path / "step_trace_raw_7_detail_time.csv"), theirs)


def test_2022_binary_descriptions(tmp_path):
    expected = reference("910-framework-records-2022", tmp_path)
    ours, theirs = both((tmp_path, expected), "framework_raw_6.csv")
    assert_same_descriptions(ours, theirs)
    names = {f"{row['stream_id']}_{row['task_id']}": row["full_op_name"] for row in ours}
    assert names == load(expected / "task_id_full_op_name.json")


def test_2022_aicpu_records(tmp_path):
    """Release 1.7 gives instants in microseconds, and the execution time from the record's coarser clock."""
    ours, theirs = both((tmp_path, reference("910-aicpu-records-2022", tmp_path)), "aicpu_intermediate_0.csv")
    assert texts(ours, "serial_number", "op_type") == texts(theirs, "serial_number", "op_type") and len(ours) == 40
    durations = ("total_time", "dispatch_time", "execution_time")
    assert floats(ours, *durations) == approx(floats(theirs, *durations), abs=0.001, rel=0)
    instants = [us / 1000 for us in floats(theirs, "run_start", "run_end")]
    assert floats(ours, "run_start", "run_end") == approx(instants, abs=1e-7, rel=0)


def test_a_real_capture_and_the_vendors_table_of_it_give_the_same_operators(tmp_path):
    capture = shared("captures", "910b-div-nodeinfo-2026")
    (tmp_path / "tables").mkdir()
    (tmp_path / "tables" / "op_summary.csv").write_text(read_text(one(capture / "expected", "op_summary*")))
    analyse(tmp_path / "tables")
    analyse(capture / "input", "-o", tmp_path / "ours")
    folders = tmp_path / "ours", tmp_path / "tables"
    ours, theirs = both(folders, "framework_raw_0.csv")
    assert ours == theirs and ours
    ours, theirs = both(folders, "output_timeline_data_0.txt")
    assert texts(ours, "op_name", "stream_id") == texts(theirs, "op_name", "stream_id") and len(ours) == 510
    assert floats(ours, "duration(ms)") == approx(floats(theirs, "duration(ms)"), abs=1.1e-6, rel=0)
