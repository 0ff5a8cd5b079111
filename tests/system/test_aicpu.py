"""The AI CPU's kernels and queues in every form, and the collectives that it drives."""

import struct

from forge import NODE, RAW_NS, Capture, Export, device_tick
from usage import aicpu_record, balance, rows, slices

NA = "N/A"
UPTIME_US = RAW_NS // 1000


def run_fields(start, end):
    """Computes for 7 us and copies for 2; it was submitted 5 us before its start and is done 1 us after its end."""
    times = struct.pack("<7Q", 1, device_tick(start), 100, 107, 109, 1, device_tick(end))
    return times + struct.pack("<8x4Q3I", device_tick(start - 5), 0, 0, device_tick(end + 1), 0, 4, 0)


def kernels(platform=5):
    capture = Capture(platform)
    for start, name, task in [(100, "Where", 3), (200, "Unique", 4)]:
        capture.operator(start, start + 50, name, 2, task, kind="KERNEL_AICPU", core=1)
        aicpu_record(capture, start, 0, struct.pack("<HH4x", 2, task) + run_fields(start + 10, start + 40))
    aicpu_record(capture, 300, 0, struct.pack("<HH4x", 2, 4) + run_fields(310, 320))
    aicpu_record(capture, 400, 1, struct.pack("<16s64sQQ", b"dequeue", b"train", 1, 6))
    aicpu_record(capture, 500, 3, struct.pack("<I4xQQQ", 1, 2, 1000, 1004))
    return capture


def test_kernels_take_the_name_of_the_task_that_they_ran_in(tmp_path):
    capture = kernels()
    aicpu_record(capture, 600, 0, bytes(8))
    aicpu_record(capture, 600, 77, b"")
    export = Export(capture, tmp_path)
    assert rows(export, "aicpu") == [
        (0, 110, "Where", 7, 2, 30, 4, 36, 2, 3),
        (0, 210, "Unique", 7, 2, 30, 4, 36, 2, 4),
        (0, 310, NA, 7, 2, 10, 4, 16, 2, 4),
    ]
    assert rows(export, "dp") == [(0, 400, "dequeue", "train", 6)]
    assert rows(export, "aicpu_mi") == [(0, "GetNext_dequeue_wait", 1000, 1004, 2)]
    assert balance(export, "device_0/aicpu.data") == (5, 2, 0)
    assert export.finding("kind-not-decoded")["found"] == "77"


def test_on_a_950_the_task_gives_the_stream(tmp_path):
    found = [(row[2], *row[-2:]) for row in rows(Export(kernels(15), tmp_path), "aicpu")]
    assert found == [("Where", 2, 3), ("Unique", 2, 4), (NA, NA, 4)]


def test_the_older_binary_streams_across_slices(tmp_path):
    capture = Capture(1)
    streams = capture.device[0]
    data = b"".join(
        (struct.pack("<4H", 0x5A5A, 60, 2, task) + run_fields(10 * task, 10 * task + 5)).ljust(128, b"\0")
        for task in range(1, 13)
    )
    streams["DATA_PREPROCESS.AICPU"] = [data[first : first + 100] for first in range(0, len(data), 100)]
    for us in (20, 30):
        record = struct.pack("<HH4xQ16s64sQQ16x", 0x5A5A, 100, UPTIME_US + us, b"dequeue", b"train", 1, us)
        streams["DATA_PREPROCESS.DP"].append(record)
    for us, tag in [(40, 0), (90, 1)]:
        streams["DATA_PREPROCESS.AICPU_MODEL"].append(
            struct.pack("<HH4xQQIH34x", 0x5A5A, 61, device_tick(us), 1, 5, tag)
        )
    export = Export(capture.write(tmp_path, slice_records=1), tmp_path)
    assert [(row[1], row[-1]) for row in rows(export, "aicpu")] == [(10 * task, task) for task in range(1, 13)]
    assert [(row[1], row[4]) for row in rows(export, "dp")] == [(20, 20), (30, 30)]
    (step,) = export.table("step_trace")
    assert (step["Model ID"], float(step["Iteration Time(us)"])) == ("5", 50)


def test_the_text_forms(tmp_path):
    thread = b"Thread[ 1] process device[0]:aicpu[ 0] task end, tickAfterRun=1, dispatchTime=3 us, totalTime=50 us.\0"
    capture = Capture(1)
    capture.device[0]["DATA_PREPROCESS.AICPU"] = [
        thread,
        b"[1] Node:Dropout, Run tart:%d, Run end:%d\n\0" % (UPTIME_US + 10, UPTIME_US + 30),
        thread,
        b"[1] Node:GetNext, Run tart:1 %d, Run end:2 %d\0" % (device_tick(100), device_tick(100.5)),
        b"[1] Node:Broken, Run tart:\0",
        thread,
    ]
    capture.device[0]["DATA_PREPROCESS.DP"] = [
        b"[%d] %s, source:train, index:1, size:4\0" % (UPTIME_US + 7, action)
        for action in (b"Enqueue data to dp", b"Last queue dequeue")
    ]
    capture.device[0]["DATA_PREPROCESS.AICPUMI"] = [
        b"Node:GetNext_dequeue_wait, queue size:3, Run start:10, Run end:12\n\0",
        b"Node:GetNext_dequeue_wait, Run start:20, Run end:21, queue size:1\0",
    ]
    export = Export(capture, tmp_path, status=3)
    assert rows(export, "aicpu") == [
        (0, 10, "Dropout", NA, NA, 20, 3, 50, NA, NA),
        (0, 100, "GetNext", NA, NA, 0.5, NA, NA, NA, NA),
    ]
    assert balance(export, "device_0/DATA_PREPROCESS.AICPU") == (3, 2, 1)
    assert rows(export, "dp") == [(0, 7, "Last queue dequeue", "train", 4)]
    assert [row[2:] for row in rows(export, "aicpu_mi")] == [(10, 12, 3), (20, 21, 1)]


def driven_task(capture, start, end, task, name, size, stream=52, described=100):
    capture.task(start, end, stream, task, sqe=11)
    ranks = struct.pack("<QQQ4I", capture.hash(name), 0, capture.hash("world"), 0, 1, 2, 0)
    rest = struct.pack("<QQd3QI4xHH4B", 9, device_tick(described), 1.5, 0, 0, size, task, stream, 0, 0, 4, 1, 0)
    aicpu_record(capture, described, 13, ranks + rest + b"\xff")


def driven(bounded):
    """A kernel on stream 9 runs from 100 to 200 us, and drives streams 52 and 53."""
    capture = Capture()
    capture.operator(120, 140, "matmul", 1, 1)
    capture.operator(
        100, 200, "MatmulAllReduceAicpuKernel", 9, 1, op_type="MatmulAllReduce", kind="KERNEL_AICPU", core=1
    )
    group = struct.pack("<Q7I", capture.hash("world"), 2, 0, 0, 9, 2, 52, 53)
    capture.record("unaging.additional.mc2_comm_info", NODE, 1, group, kind=12)
    driven_task(capture, 110, 130, 1, "Notify_Wait", 0)
    driven_task(capture, 135, 145, 1, "Memcpy", 50_000, stream=53)
    driven_task(capture, 150, 190, 2, "Memcpy", 80_000)
    aicpu_record(capture, 101, 5, struct.pack("<4QIHHxBB", *map(device_tick, (105, 115, 160)), 0, 0, 9, 1, 2, 1))
    if bounded:
        details = struct.pack("<BBQQQIHI", 0, 4, capture.hash("MESH"), 512, capture.hash("world"), 2, 9, 1)
        aicpu_record(capture, 101, 10, details)
        aicpu_record(capture, 102, 12, struct.pack("<5H", 9, 1, 52, 1, 0))
        aicpu_record(capture, 103, 12, struct.pack("<5H", 9, 1, 52, 2, 1))
    return capture


def test_a_driven_collective_spans_its_kernel(tmp_path):
    capture = driven(bounded=False)
    export = Export(capture, tmp_path)
    name = f"MatmulAllReduceAicpuKernel_{str(capture.hash('world'))[-3:]}_0_1"
    assert sorted(slices(export, "Communication"), key=lambda found: found[2]) == [
        (name, 0, 100, 100),
        ("Notify_Wait", 2, 110, 20),
        ("Memcpy", 3, 135, 10),
        ("Memcpy", 2, 150, 40),
    ]
    events = export.timeline()
    assert "Group world Aicpu Communication" in [event["args"].get("name") for event in events if event["ph"] == "M"]
    assert sorted(event["args"]["bandwidth(GB/s)"] for event in events if event["name"] == "Memcpy") == [2, 5]
    assert {("WaitCompute 1", 9, 105, 10), ("Compute 1", 9, 115, 45)} < set(slices(export, "Ascend Hardware"))
    assert [row["Op Name"] for row in export.table("op_summary")] == ["MatmulAllReduceAicpuKernel", "matmul"]
    overlap = [(name, start, length) for name, _, start, length in slices(export, "Overlap Analysis")]
    assert {("Computing", 120, 20), ("Communication", 100, 100)} < set(overlap)
    assert not export.codes


def test_its_first_and_last_tasks_move_the_span(tmp_path):
    capture = driven(bounded=True)
    driven_task(capture, 300, 310, 3, "Memcpy", 1, described=250)
    export = Export(capture, tmp_path)
    (collective,) = [event for event in export.timeline() if "alg_type" in event.get("args", {})]
    assert (collective["args"]["alg_type"], collective["args"]["count"]) == ("MESH", 512)
    assert {(collective["name"], 0, 110, 80), ("Memcpy", 1, 150, 40)} < set(slices(export, "Communication"))
    assert export.codes == {"incomplete-collective", "unattributed-tasks"}


def test_a_kernel_within_a_hosts_collective_adds_its_tasks_to_that(tmp_path):
    capture = Capture()
    capture.collective(10, 20)
    capture.transfer(11, "allreduceAicpuKernel", 9, 1, kind="KERNEL_AICPU")
    capture.task(100, 105, 9, 1)
    driven_task(capture, 110, 190, 1, "Memcpy", 80_000)
    for is_last in (0, 1):
        aicpu_record(capture, 102, 12, struct.pack("<5H", 9, 1, 52, 1, is_last))
    export = Export(capture, tmp_path)
    (row,) = export.table("op_summary")
    assert row["Op Name"].startswith("hcom_allReduce_") and float(row["Task Duration(us)"]) == 90
    assert ("Memcpy", 2, 110, 80) in slices(export, "Communication")
