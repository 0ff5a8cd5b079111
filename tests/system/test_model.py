"""Joins, descriptions, steps and collectives, on made-up captures with values worked out by hand."""

import struct

import pytest
from forge import ACL, HCCL, MODEL, NODE, NONE, RUNTIME, Capture, Export, at
from harness import ns


def columns(rows, *names):
    return [tuple(row[name] for name in names) for row in rows]


def slices(result, process):
    events = result.timeline()
    pids = {e["pid"] for e in events if e["name"] == "process_name" and e["args"]["name"] == process}
    return [e for e in events if e["ph"] == "X" and e["pid"] in pids]


def spans(events, name):
    return [((ns(e["ts"]) - at(0)) / 1000, float(e["dur"])) for e in events if e["name"] == name]


@pytest.mark.parametrize("platform", [1, 4, 5, 7, 15])
def test_operators_of_several_devices_and_threads(platform, tmp_path):
    capture = Capture(platform, devices=(0, 3))
    capture.operator(10, 20.5, "first", 1, 0, op_type="Mul", core=2, blocks=8)
    capture.operator(30, 34, "second", 2, 1)
    capture.operator(10, 40, "other", 1, 0, device=3, thread=8)
    result = Export(capture, tmp_path)
    assert columns(
        result.table("op_summary"),
        "Device_id",
        "Stream ID",
        "Op Name",
        "Task Type",
        "Task Duration(us)",
        "Task Wait Time(us)",
        "Block Num",
    ) == [
        ("0", "1", "first", "AI_VECTOR_CORE", "10.500", "0", "8"),
        ("0", "2", "second", "AI_CORE", "4.000", "9.500", "1"),
        ("3", "1", "other", "AI_CORE", "30.000", "0", "1"),
    ]
    assert columns(result.table("task_time"), "Device_id", "task_id") == [("0", "0"), ("3", "0"), ("0", "1")]
    assert columns(result.table("op_statistic"), "Device_id", "OP Type", "Ratio(%)") == [
        ("3", "Add", "100"),
        ("0", "Mul", "72.414"),
        ("0", "Add", "27.586"),
    ]
    assert ("Context ID" in result.table("op_summary")[0]) == (platform >= 5)


def test_an_empty_op_summary_has_its_whole_header(tmp_path):
    (path,) = Export(Capture(), tmp_path).folder.glob("op_summary_*.csv")
    titles = path.read_text().rstrip("\n").split(",")
    assert (len(titles), titles[4], titles[-1]) == (21, "Op Name", "Context ID")


def test_tensors_go_on_over_several_records(tmp_path):
    capture = Capture()
    capture.operator(10, 20, "concat", 1, 0)
    inputs = [(0, 2, 1, [n, 2]) for n in range(1, 6)] + [(0, 29 | 3 << 8, 27, [])]
    capture.tensors(8.1, "concat", [*inputs, (1, NONE, 77, [NONE])])
    (row,) = Export(capture, tmp_path).table("op_summary")
    assert row["Input Shapes"] == '"1,2;2,2;3,2;4,2;5,2;"'
    assert (row["Input Formats"], row["Input Data Types"]) == ("ND;" * 5 + "FRACTAL_NZ:3", "FLOAT16;" * 5 + "DT_BF16")
    assert (row["Output Shapes"], row["Output Formats"], row["Output Data Types"]) == (
        '"4294967295"',
        "UNDEFINED",
        "77",
    )


@pytest.mark.parametrize(("platform", "driver"), [(1, 0x072418), (5, 0x072418), (1, 0x070000), (11, 0x072418)])
def test_task_ids_that_wrap(platform, driver, tmp_path):
    capture = Capture(platform)
    capture.info["drvVersion"] = driver
    ids = [0, 1, 3, 65534, 0, 1, 3, 4]
    for n, task in enumerate(ids):
        capture.operator(100 * n + 10, 100 * n + 20, f"op{n}", 1, task)
        if n == 5:  # two tasks with new ids ran before the flip, which has the next id
            capture.flip(530, 540, 1, task=2, number=1)
    result = Export(capture, tmp_path)
    assert columns(result.table("op_summary"), "Op Name", "Task ID") == [
        (f"op{n}", str(task)) for n, task in enumerate(ids)
    ]
    if driver > 0x072211 and platform != 11:
        assert [e["args"]["Batch Id"] for e in slices(result, "Ascend Hardware")] == [0, 0, 0, 0, 1, 1, 1, 1]


@pytest.mark.parametrize(
    ("expanded", "stream_word", "task_word", "stream", "task"),
    [
        (0, 0x1000 | 0xA000 | 5, 0x0123, 5, 0xA123),
        (0, 0x2000 | 0x456, 0x7000 | 9, 9, 0x7456),
        (1, 0x8000 | 77, 0x8000 | 3000, 3000, 0x804D),
    ],
)
def test_packed_ids(expanded, stream_word, task_word, stream, task, tmp_path):
    capture = Capture()
    capture.record("unaging.compact.expand_stream_spec", RUNTIME, 0, bytes([expanded]))
    capture.launch(1, "packed", stream, task)
    capture.task(10, 20, stream_word, task_word)
    assert columns(Export(capture, tmp_path).table("op_summary"), "Stream ID", "Task ID") == [(str(stream), str(task))]


def test_a_graph_loaded_before_the_collection_gives_a_row_for_each_run(tmp_path):
    capture = Capture()
    capture.call(MODEL, "ModelLoad", -500, None, 3, age="unaging")
    capture.launch(-400, "conv", 4, 9, age="unaging")
    capture.call(MODEL, "ModelLoad", -300, None, 3, age="unaging")
    capture.call(ACL, "aclEarly", -200, -100)
    for start in (-50, 10, 110):
        capture.task(start, start + 5, 4, 9)
    result = Export(capture, tmp_path)
    assert columns(result.table("op_summary"), "Model ID", "Op Name", "OP State") == [("3", "conv", "static")] * 2
    assert columns(result.table("api_statistic"), "API Name", "Time(us)") == [("ModelLoad", "200"), ("launch", "1")]
    assert result.ledger["outside_window"] == {"tasks": 1, "calls": 1}
    assert result.finding("before-start")["count"] == 1


@pytest.mark.parametrize("form", ["additional", "variable"])
def test_a_captured_graph_is_described_by_its_own_records(form, tmp_path):
    capture = Capture()
    for model, name in ((1, "early"), (2, "late")):
        us = 1000 * model
        capture.record("aging.compact.capture_stream_info", RUNTIME, us, struct.pack("<5H", 0, 6, 1, model, 0))
        capture.track(us + 1, 6, 0, "KERNEL_AIVEC", "kernel")
        payload = struct.pack("<6I4QII", model, 0, 6, 0, 2, 16, capture.hash(name), capture.hash("Relu"), 0, 0, 0, 1)
        payload += struct.pack("<11I", 0, 2, 0, 7, *[0] * 7)
        capture.record(f"unaging.{form}.capture_op_info", RUNTIME, us + 2, payload)
        if form == "variable":
            capture.host["unaging.variable.capture_op_info"][-1] = capture.host["unaging.variable.capture_op_info"][-1][
                : 24 + len(payload)
            ]
        capture.task(us + 10, us + 20, 6, 0)
        capture.task(us + 30, us + 40, 6, 0)
        capture.flip(us + 50, us + 51, 6)
    rows = Export(capture, tmp_path).table("op_summary")
    assert columns(rows, "Model ID", "Op Name", "OP Type", "Block Num", "Input Shapes") == [
        *[("1", "early", "Relu", "16", '"7"')] * 2,
        *[("2", "late", "Relu", "16", '"7"')] * 2,
    ]


def captured_graph(capture, us, kernel, operator=None, model=0, stream_us=None):
    """A graph of one kernel, as task 0 of stream 6."""
    stream = struct.pack("<5H", 0, 6, 1, model, 0)
    capture.record("unaging.compact.capture_stream_info", RUNTIME, stream_us or us - 1, stream)
    capture.track(us, 6, 0, "KERNEL_AIVEC", kernel, age="unaging")
    if operator:
        payload = struct.pack("<6I4QII", model, 0, 6, 0, 2, 16, capture.hash(operator), capture.hash("Relu"), *[0] * 4)
        capture.record("unaging.additional.capture_op_info", RUNTIME, us + 1, payload)


def test_graphs_that_have_the_same_ids_in_turn(tmp_path):
    """The second has no operator record, as under CANN 8.5."""
    capture = Capture()
    for us, kernel, operator in ((1000, "a", "first"), (2000, "b", None), (3000, "c", "third")):
        captured_graph(capture, us, kernel, operator)
        capture.task(us + 10, us + 20, 6, 0)
    rows = Export(capture, tmp_path).table("op_summary")
    assert columns(rows, "Model ID", "Op Name") == [("0", "first"), ("0", "b"), ("0", "third")]


def test_a_graphs_stream_that_is_stamped_after_its_tasks(tmp_path):
    capture = Capture()
    captured_graph(capture, -500, "kernel", model=3, stream_us=5)
    capture.task(10, 20, 6, 0)
    assert columns(Export(capture, tmp_path).table("op_summary"), "Model ID", "Op Name") == [("3", "kernel")]


def test_an_ordinary_stream_that_has_the_id_of_a_graph_from_before_the_capture(tmp_path):
    capture = Capture()
    captured_graph(capture, -500, "old", "operator", model=3)
    capture.track(10, 6, 0, "KERNEL_AIVEC", "eager")
    capture.task(20, 30, 6, 0)
    assert columns(Export(capture, tmp_path).table("op_summary"), "Model ID", "Op Name") == [("4294967295", "eager")]


def test_each_operator_of_one_launch_keeps_its_contexts(tmp_path):
    capture = Capture()
    capture.call(NODE, "launch", 1, 5, "fused")
    for context, name in enumerate(("left", "right")):
        capture.node(2 + context, name, name.title())
        capture.contexts(2 + context, name, [context])
    capture.track(4.5, 1, 0, "FFTS_PLUS")
    capture.event(10, 1, 0, False)
    capture.task(11, 12, 1, 0, context=0)
    capture.task(13, 16, 1, 0, context=1)
    capture.event(17, 1, 0, True)
    result = Export(capture, tmp_path)
    assert columns(result.table("op_summary"), "Op Name", "OP Type", "Context ID") == [
        ("left", "Left", "0"),
        ("right", "Right", "1"),
    ]
    assert columns(result.table("task_time"), "task_time(us)") == [("1.000",), ("3.000",)]


@pytest.mark.parametrize("also_logged", [False, True])
def test_an_ai_cpu_operator_of_the_910_is_timed_by_ts_track(also_logged, tmp_path):
    capture = Capture(1)
    if also_logged:
        capture.task(9, 21, 2, 5)
    capture.launch(1, "unique", 2, 5, kind="KERNEL_AICPU", core=1)
    for state, us in enumerate((10, 12, 19)):
        capture.note(us, 12, struct.pack("<HHHB", 2, 5, 1, state))
    assert columns(Export(capture, tmp_path).table("op_summary"), "Op Name", "Task Type", "Task Duration(us)") == [
        ("unique", "AI_CPU", "7.000")
    ]


def test_a_block_count_decided_on_the_device_replaces_the_hosts(tmp_path):
    capture = Capture()
    capture.operator(10, 20, "tiled", 1, 0, blocks=1)
    capture.operator(30, 40, "tiled", 1, 1, blocks=1)
    capture.note(11, 15, struct.pack("<HHI", 1, 0, 2 << 16 | 24))
    assert columns(Export(capture, tmp_path).table("op_summary"), "Block Num", "Mix Block Num") == [
        ("24", "48"),
        ("1", "0"),
    ]


def test_a_copy_is_shared_among_its_tasks_and_flows_from_its_call(tmp_path):
    capture = Capture()
    capture.call(ACL, "aclrtMemcpyAsync", 1, 3)
    capture.record("aging.compact.memcpy_info", RUNTIME, 1.01, struct.pack("<QQH", 5000, 4000, 1))
    for task in range(2):
        capture.track(1.01, 1, task, "MEMCPY_ASYNC")
        capture.task(10 + 10 * task, 12 + 10 * task, 1, task, sqe=11)
    result = Export(capture, tmp_path)
    arguments = [e["args"] for e in slices(result, "Ascend Hardware")]
    assert columns(arguments, "Task Type", "size(B)", "bandwidth(GB/s)", "operation") == [
        ("SDMA_SQE", 4000, 2, "host to device"),
        ("SDMA_SQE", 1000, 0.5, "host to device"),
    ]
    flows = [(e["ph"], ns(e["ts"]), e["id"]) for e in result.timeline() if e["ph"] in "sf"]
    assert flows == [("s", at(1), str(1 << 32)), ("f", at(10), str(1 << 32)), ("f", at(20), str(1 << 32))]


def training(platform=1):
    """Three iterations of model 1, each 1000 us; the second and the third have one all-reduce and two."""
    capture = Capture(platform)
    capture.mark(100, 0)
    for n in range(3):
        start = 100 + 1000 * n
        capture.operator(start + 50, start + 60, f"op{n}", 1, n)
        capture.mark(start + 40, 2)
        for k in range(n):
            capture.mark(start + 100 + 100 * k, 10000 + 2 * k, stream=2)
            capture.mark(start + 130 + 100 * k, 10001 + 2 * k, stream=2)
        capture.mark(start + 700, 3)
        capture.mark(start + 1000, 4)
    capture.mark(3101, 1)
    return capture


def test_iterations_with_all_reduce(tmp_path):
    result = Export(training(), tmp_path)
    (path,) = result.folder.glob("step_trace_*.csv")
    header, *rows = (line.split(",") for line in path.read_text().splitlines())
    assert header[10:] == ["Reduce Start(us)", "Reduce Duration(us)"] * 2
    assert [[row[1], *row[5:10], *row[11::2]] for row in rows] == [
        ["1", "1000.000", "660.000", "300.000", "N/A", "1", "N/A", "N/A"],
        ["2", "1000.000", "660.000", "300.000", "40.000", "1", "30.000", "N/A"],
        ["3", "1000.000", "660.000", "300.000", "40.000", "1", "30.000", "30.000"],
    ]
    assert [ns(cell) for cell in (*rows[2][2:5], *rows[2][10::2])] == [at(us) for us in (2140, 2800, 3100, 2200, 2300)]
    events = slices(result, "Ascend Hardware")
    assert spans(events, "Iteration 2") == [(1100, 1000)] and spans(events, "Reduce_3_2") == [(2300, 30)]
    assert result.codes == set()


def test_pipelined_iterations_and_framework_steps(tmp_path):
    capture = Capture(1)
    for us, tag in ((10, 0), (11, 2), (20, 0), (21, 2), (30, 3), (35, 4), (36, 1), (40, 3), (45, 4), (46, 1)):
        capture.mark(us, tag)
    capture.mark(5, 60000, model=NONE, index=7)
    capture.mark(50, 60001, model=NONE, index=7)
    capture.mark(55, 60000, model=NONE, index=8)
    result = Export(capture, tmp_path)
    assert columns(
        result.table("step_trace"), "Model ID", "Iteration ID", "Iteration Time(us)", "FP to BP Time(us)"
    ) == [
        ("1", "1", "25.000", "19.000"),
        ("1", "2", "25.000", "19.000"),
        (str(NONE), "7", "45.000", "N/A"),
    ]
    assert result.finding("incomplete-step")["count"] == 1


@pytest.mark.parametrize(
    ("options", "kept"),
    [
        (["--step", "2"], [1]),
        (["--step", "2-3"], [1, 2]),
        (["--model-id", "1", "--iteration-id", "3"], [2]),
        (["--from", "1ms"], [1, 2]),
        (["--from", "100us", "--to", "0.00214"], [0, 1]),
    ],
)
def test_a_cut_holds_in_every_output(options, kept, tmp_path):
    result = Export(training(), tmp_path, *options)
    names = [f"op{n}" for n in kept]
    assert [row["Op Name"] for row in result.table("op_summary")] == names
    assert result.table("op_statistic")[0]["Count"] == result.table("api_statistic")[0]["Count"] == str(len(kept))
    assert [e["args"]["item_id"] for e in slices(result, "CANN")] == names
    assert [e["args"]["connection_id"] for e in slices(result, "Ascend Hardware") if e["name"] in names] == [
        n + 1 for n in range(len(kept))
    ]
    assert len(spans(slices(result, "Overlap Analysis"), "Computing")) == len(kept)


def test_a_cut_by_device(tmp_path):
    capture = Capture(devices=(0, 1))
    for device in range(2):
        capture.operator(10 + 10 * device, 40, f"op{device}", 1, 0, device=device)
    result = Export(capture, tmp_path, "--device", "1")
    assert columns(result.table("op_summary"), "Device_id", "Op Name") == [("1", "op1")] and result.codes == set()


def test_collectives_and_what_they_leave_exposed(tmp_path):
    capture = Capture()
    capture.operator(100, 130, "matmul", 1, 0)
    for n, start in enumerate((120, 200)):
        capture.collective(10 + 10 * n, 15 + 10 * n)
        capture.transfer(11 + 10 * n, "Memcpy", 2, 2 * n, size=20_000)
        capture.transfer(12 + 10 * n, "Notify_Wait", 2, 2 * n + 1, kind="NOTIFY_WAIT")
        capture.transfer(13 + 10 * n, "Memcpy", 3, n, master=False, plane=1)
        capture.task(start, start + 10, 2, 2 * n)
        capture.task(start + 10, start + 25, 2, 2 * n + 1)
        capture.task(start + 5, start + 40, 3, n)
    result = Export(capture, tmp_path)
    group = str(capture.hash("world"))[-3:]
    assert columns(result.table("op_summary"), "Op Name", "OP Type", "Task Type", "Task Duration(us)", "Stream ID")[
        1:
    ] == [(f"hcom_allReduce__{group}_{n}_1", "hcom_allReduce_", "COMMUNICATION", "25.000", "N/A") for n in range(2)]
    assert columns(result.table("communication_statistic"), "Count", "Total Time(us)") == [("2", "50")]
    overlap = slices(result, "Overlap Analysis")
    assert spans(overlap, "Communication(Not Overlapped)") == [(130, 15), (200, 25)]
    assert spans(overlap, "Free") == [(145, 55), (225, 15)]
    lanes = slices(result, "Communication")
    assert [(e["tid"], e["args"]["bandwidth(GB/s)"]) for e in lanes if e["name"] == "Memcpy"][:2] == [(1, 2), (2, 0)]
    assert (lanes[0]["args"]["data_type"], lanes[0]["args"]["alg_type"], lanes[0]["args"]["rank_size"]) == (
        "FP32",
        "RING",
        2,
    )


def test_a_replayed_collective_of_subtasks_and_a_lost_task(tmp_path):
    capture = Capture()
    capture.collective(1, 9)
    capture.call(HCCL, "master", 2, 8, "graph")
    capture.contexts(3, "graph", [0, 1], level=HCCL)
    for context in range(2):
        capture.transfer_details(4 + context, f"step{context}", context=context)
    capture.track(7, 2, 0, "FFTS_PLUS")
    for start in (100, 200, 300):
        capture.event(start, 2, 0, False)
        for context in range(start == 200, 2):
            capture.task(start + 1 + 10 * context, start + 9 + 10 * context, 2, 0, context=context, subtask=8)
        capture.event(start + 20, 2, 0, True)
    rows = Export(capture, tmp_path).table("op_summary")
    assert [(row["Op Name"][-4:], row["Task Duration(us)"]) for row in rows] == [
        ("_0_1", "18.000"),
        ("_0_2", "8.000"),
        ("_0_3", "18.000"),
    ]


def test_rdma_payloads_share_the_time_to_the_end_of_their_handshake(tmp_path):
    capture = Capture()
    capture.collective(1, 20)
    for task in range(6):
        capture.transfer(
            2 + task,
            "RDMASend" if task < 2 else "Notify_Wait",
            2,
            task,
            size=30_000 * (task < 2),
            rdma=1 if task < 2 else NONE,
        )
        capture.task(100 + 10 * task, 110 + 10 * task, 2, task)
    lanes = slices(Export(capture, tmp_path), "Communication")
    assert [e["args"]["bandwidth(GB/s)"] for e in lanes if e["name"] == "RDMASend"] == [1, 1]
