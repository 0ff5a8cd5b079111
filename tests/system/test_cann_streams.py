"""The host streams that CANN 9.1 adds."""

import struct

from forge import RUNTIME, Capture, Export

NEW_STREAMS = {
    "unaging.compact.task_track_v2": 2,
    "aging.compact.task_track_v2": 1,
    "unaging.compact.capture_stream_info_v2": 1,
    "unaging.compact.stream_sq_info": 2,
}


def replayed_graph(with_originals=True):
    """Graph 5 on stream 3, with two kernels and two replays, as that release reports it."""
    capture = Capture()
    for stream in (2, 3):
        capture.record("unaging.compact.stream_sq_info", RUNTIME, 1, struct.pack("<HxxI3H", 0, stream, 9, 0, 0))
    capture.record("unaging.compact.capture_stream_info", RUNTIME, 2, struct.pack("<5H", 0, 3, 2, 5, 0))
    capture.record("unaging.compact.capture_stream_info_v2", RUNTIME, 2, struct.pack("<HBx3I", 0, 0, 3, 2, 5))
    for task, name in enumerate(("first", "second")):
        if with_originals:
            capture.track(3 + task, 3, task, kernel=name, age="unaging")
        repeat = struct.pack("<Hxx3IQ", 0, 3, task, 0, capture.hash(name))
        capture.record("unaging.compact.task_track_v2", RUNTIME, 3 + task, repeat)
        described = struct.pack("<6I4QII", 5, 0, 3, task, 0, 8, capture.hash(name), capture.hash("Add"), 0, 0, 0, 0)
        capture.record("unaging.additional.capture_op_info", RUNTIME, 5, described)
        for start in (100, 200):
            capture.task(start + 10 * task, start + 10 * task + 4 + task, 3, task)
    capture.flip(300, 301, 3)
    capture.record("aging.compact.task_track_v2", RUNTIME, 300, struct.pack("<Hxx3I", 0, 3, 2**32 - 1, 98))
    return capture


def test_they_are_skipped_and_each_kernel_has_one_row(tmp_path):
    export = Export(replayed_graph(), tmp_path)
    rows = [(row["Model ID"], row["Op Name"], row["Task Duration(us)"]) for row in export.table("op_summary")]
    assert rows == [("5", "first", "4.000"), ("5", "second", "5.000")] * 2
    for name, count in NEW_STREAMS.items():
        assert (export.stream(f"host/{name}")["read"], export.stream(f"host/{name}")["skipped"]) == (count, count)
    assert not export.codes


def test_a_repeat_without_its_original_is_named(tmp_path):
    export = Export(replayed_graph(with_originals=False), tmp_path, status=None)
    assert export.finding("stream-not-decoded")["file"] == "host/unaging.compact.task_track_v2"
