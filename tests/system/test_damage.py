"""Each kind of damage keeps every sound record, and names what was lost."""

import json
import struct

import pytest
from forge import CALLS, MODEL, NODES, TRACKS, Capture, Export, at, write_slices
from harness import ns, run

CHIPS = pytest.mark.parametrize("platform", [1, 5])


def job(platform=5, count=12):
    """Operator N starts at 100 N + 10, takes N + 1 us, and counts 1000 + N cycles."""
    capture = Capture(platform)
    for n in range(count):
        capture.operator(100 * n + 10, 100 * n + 11 + n, f"op{n}", 1, n)
        capture.counters(100 * n + 11 + n, 1, n, 1000 + n)
    return capture


def graph(platform, runs=6, names=("a", "b", "c")):
    """Run R of operator N starts at 1000 R + 100 N + 100, takes 10 + R us, and counts 100 R + N + 1 cycles."""
    capture = Capture(platform)
    capture.call(MODEL, "ModelLoad", 1, 50, 3)
    for n, name in enumerate(names):
        capture.launch(10 + 2 * n, name, 1, n)
    for r in range(runs):
        for n in range(len(names)):
            start = 1000 * r + 100 * n + 100
            capture.task(start, start + 10 + r, 1, n)
            capture.counters(start + 10 + r, 1, n, 100 * r + n + 1)
    return capture


def cycles(row):
    return row.get("total_cycles", row.get("aic_total_cycles"))


def assert_operators(result, numbers):
    rows = result.table("op_summary")
    found = [(r["Op Name"], ns(r["Task Start Time(us)"]), ns(r["Task Duration(us)"]), cycles(r)) for r in rows]
    assert found == [(f"op{n}", at(100 * n + 10), 1000 * (n + 1), str(1000 + n)) for n in numbers]


def assert_runs(result, missing=(), without_counters=(), runs=6, names="abc"):
    rows = result.table("op_summary")
    found = [(r["Op Name"], ns(r["Task Start Time(us)"]), ns(r["Task Duration(us)"]), cycles(r)) for r in rows]
    assert found == [
        (
            name,
            at(1000 * r + 100 * n + 100),
            1000 * (10 + r),
            "N/A" if (r, n) in without_counters else str(100 * r + n + 1),
        )
        for r in range(runs)
        for n, name in enumerate(names)
        if (r, n) not in missing
    ]


def all_but(*lost, count=12):
    return [n for n in range(count) if n not in lost]


def log_slice(path, capture, number):
    return path / "device_0" / "data" / f"{capture.log}.0.slice_{number}"


def patch(records, index, offset, layout, value):
    record = bytearray(records[index])
    struct.pack_into(layout, record, offset, value)
    records[index] = bytes(record)


@CHIPS
def test_a_healthy_capture_has_no_findings(platform, tmp_path):
    result = Export(job(platform), tmp_path)
    assert_operators(result, range(12))
    assert result.codes == set() and result.result.stderr == ""


@CHIPS
@pytest.mark.parametrize("with_done", [True, False])
@pytest.mark.parametrize(
    ("number", "kept", "lost", "code"),
    [
        (2, slice(None, -20), 11, "cut-record"),
        (1, slice(None, -20), 7, "cut-record"),
        (0, slice(20, None), 0, "stray-bytes"),
        (1, slice(20, None), 4, "stray-bytes"),
    ],
)
def test_a_slice_cut_inside_a_record(platform, with_done, number, kept, lost, code, tmp_path):
    capture = job(platform)
    path = capture.write(tmp_path, slice_records=8)
    cut = log_slice(path, capture, number)
    cut.write_bytes(cut.read_bytes()[kept])
    if not with_done:
        cut.with_name(cut.name + ".done").unlink()
    result = Export(path, tmp_path, status=3)
    assert_operators(result, all_but(lost))
    finding = result.finding(code)
    assert (finding["file"], finding["offset"], finding["found"]) == (
        f"device_0/data/{cut.name}",
        448 if kept.stop else 0,
        "44",
    )
    assert ("slice-size" in result.codes) == with_done


@CHIPS
@pytest.mark.parametrize(("number", "code"), [(0, "aged-slices"), (1, "missing-slice"), (2, "missing-slice")])
def test_a_missing_slice(platform, number, code, tmp_path):
    capture = job(platform)
    path = capture.write(tmp_path, slice_records=8)
    log_slice(path, capture, number).unlink()
    result = Export(path, tmp_path, status=3)
    assert_operators(result, all_but(*range(4 * number, 4 * number + 4)))
    assert result.finding(code)["count"] == 1 and result.finding("kernel-not-run")["count"] == 4


def test_a_slice_shorter_than_its_done_file_by_whole_records(tmp_path):
    capture = job()
    path = capture.write(tmp_path)
    cut = log_slice(path, capture, 0)
    cut.write_bytes(cut.read_bytes()[:-128])
    result = Export(path, tmp_path, status=3)
    assert_operators(result, range(11))
    assert (result.finding("slice-size")["found"], result.finding("slice-size")["expected"]) == ("1408", "1536")


@CHIPS
def test_stray_bytes_between_records(platform, tmp_path):
    capture = job(platform)
    capture.device[0][capture.log].insert(6, b"\x07" * 37)
    result = Export(capture, tmp_path, status=3)
    assert_operators(result, range(12))
    assert (result.finding("stray-bytes")["offset"], result.finding("stray-bytes")["found"]) == (384, "37")


def test_records_without_a_magic_are_found_again_after_a_cut(tmp_path):
    capture = job()
    for n in range(4):
        capture.mark(100 * n + 1, 0)
        capture.mark(100 * n + 90, 1)
    path = capture.write(tmp_path)
    marks = path / "device_0/data/ts_track.data.0.slice_0"
    marks.write_bytes(marks.read_bytes()[13:])
    result = Export(path, tmp_path, status=3)
    assert [ns(row["Iteration End(us)"]) for row in result.table("step_trace")] == [at(190), at(290), at(390)]
    assert result.finding("stray-bytes")["found"] == "27"


@CHIPS
@pytest.mark.parametrize("record", [8, 9])
@pytest.mark.parametrize(
    ("offset", "layout", "value", "code"),
    [
        (2, "<H", 0xBEEF, "bad-magic"),
        (8, "<Q", 0, "bad-time"),
        (8, "<Q", 5, "bad-time"),
        (8, "<Q", 1 << 62, "bad-time"),
    ],
)
def test_one_bad_record_takes_only_its_task(platform, record, offset, layout, value, code, tmp_path):
    capture = job(platform)
    patch(capture.device[0][capture.log], record, offset, layout, value)
    result = Export(capture, tmp_path, status=3)
    assert_operators(result, all_but(4))
    assert result.finding(code)["offset"] == 64 * record and result.finding(code)["expected"]
    assert "task 4 of stream 1" in result.finding("task-record-lost")["message"]
    assert "counter-gap" not in result.codes
    assert result.stream(f"device_0/{capture.log}")["rejected"] == 2


@CHIPS
def test_a_gap_in_the_rolling_counter(platform, tmp_path):
    capture = job(platform)
    del capture.device[0][capture.log][6:10]
    result = Export(capture, tmp_path, status=3)
    assert_operators(result, all_but(3, 4))
    finding = result.finding("counter-gap")
    assert (finding["count"], finding["offset"], finding["found"], finding["expected"]) == (4, 384, "10", "6")


def test_a_count_larger_than_its_record(tmp_path):
    capture = job(count=2)
    for n in range(2):
        capture.tensors(100 * n + 8.2, f"op{n}", [(0, 2, 1, [4, n + 1])])
    patch(capture.host["aging.additional.tensor_info"], 0, 32, "<I", 6)
    result = Export(capture, tmp_path, status=3)
    assert [row["Input Shapes"] for row in result.table("op_summary")] == ["N/A", '"4,2"']
    finding = result.finding("bad-count")
    assert (finding["field"], finding["found"], finding["expected"]) == ("tensor count", "6", "at most 5")


def test_a_call_that_ends_before_it_begins(tmp_path):
    capture = job(count=3)
    patch(capture.host[CALLS], 1, 24, "<Q", 700_000_000_001)
    result = Export(capture, tmp_path, status=3)
    assert result.table("api_statistic")[0]["Count"] == "2"
    assert [row["Op Name"] for row in result.table("op_summary")] == ["op0", "op2"]
    assert len(result.table("task_time")) == 3


def test_an_operator_whose_description_is_lost_keeps_its_row(tmp_path):
    capture = job(count=3)
    patch(capture.host[NODES], 1, 0, "<H", 0)
    rows = Export(capture, tmp_path, status=3).table("op_summary")
    assert [(row["Op Name"], row["OP Type"]) for row in rows] == [("op0", "Add"), ("op1", "N/A"), ("op2", "Add")]


@CHIPS
@pytest.mark.parametrize(
    ("lost", "missing"),
    [
        (slice(8, 9), [(1, 1)]),
        (slice(9, 10), [(1, 1)]),
        # From the end of one run to the start of the same operator's next: what is left would pair up.
        (slice(9, 15), [(1, 1), (1, 2), (2, 0), (2, 1)]),
    ],
)
def test_a_lost_start_or_end_invents_no_duration(platform, lost, missing, tmp_path):
    capture = graph(platform)
    del capture.device[0][capture.log][lost]
    assert_runs(Export(capture, tmp_path, status=3), missing)


def test_a_task_that_runs_once_survives_the_loss_of_others_meanwhile(tmp_path):
    capture = Capture()
    capture.launch(1, "long", 1, 0)
    capture.event(10, 1, 0, False)
    capture.operator(20, 30, "short", 2, 0)
    capture.event(90, 1, 0, True)
    del capture.device[0][capture.log][1:3]
    rows = Export(capture, tmp_path, status=3).table("op_summary")
    assert [(row["Op Name"], row["Task Duration(us)"]) for row in rows] == [("long", "80.000")]


@CHIPS
@pytest.mark.parametrize("names", ["abc", "a"])
@pytest.mark.parametrize("lost", [slice(1, 2), slice(2, 3), slice(1, 5)])
def test_a_lost_counter_record_shifts_no_other(platform, names, lost, tmp_path):
    capture = graph(platform, names=names)
    del capture.device[0][capture.pmu][lost]
    gone = [divmod(index, len(names)) for index in range(lost.start, lost.stop)]
    assert_runs(Export(capture, tmp_path, status=3), without_counters=gone, names=names)


def test_counters_whose_head_was_aged_away_are_matched_from_the_end(tmp_path):
    capture = graph(1)
    path = capture.write(tmp_path, slice_records=7)
    (path / "device_0/data/aicore.data.0.slice_0").unlink()
    assert_runs(Export(path, tmp_path, status=3), without_counters=[divmod(index, 3) for index in range(7)])


def test_counters_between_two_losses_go_to_no_run_rather_than_a_wrong_one(tmp_path):
    capture = graph(1, names="a")
    del capture.device[0][capture.pmu][3], capture.device[0][capture.pmu][1]
    result = Export(capture, tmp_path, status=3)
    assert_runs(result, without_counters=[(1, 0), (2, 0), (3, 0)], names="a")
    assert result.finding("pmu-unplaced")["count"] == 1


@CHIPS
def test_a_hung_kernel_is_a_warning_and_no_row(platform, tmp_path):
    capture = job(platform, count=2)
    capture.launch(300, "stuck", 1, 2)
    capture.event(310, 1, 2, False)
    result = Export(capture, tmp_path)
    assert_operators(result, range(2))
    message = result.finding("task-never-ended")["message"]
    assert "stuck" in message and "last thing" in message
    assert [(e["name"], ns(e["ts"])) for e in result.timeline() if e["ph"] == "B"] == [("stuck", at(310))]
    assert len(result.table("task_time")) == 2


def test_a_killed_run_ends_with_its_last_record(tmp_path):
    capture = job()
    capture.finished = False
    result = Export(capture, tmp_path, status=3)
    assert_operators(result, range(12))
    assert result.ledger["end_ns"] == at(1122) and "did not finish" in result.result.stderr
    assert max(ns(event["ts"]) for event in result.timeline() if "ts" in event) == at(1122)
    assert any("LOST" in str(event["args"]) for event in result.timeline() if event["name"] == "process_name")


@pytest.mark.parametrize(("stream", "host_loss", "foreign"), [(9, False, 2), (1, False, 0), (9, True, 0)])
def test_tasks_without_a_host_record(stream, host_loss, foreign, tmp_path):
    capture = job(count=2)
    capture.task(500, 510, stream, 40)
    capture.task(520, 530, stream, 41)
    if host_loss:
        capture.host[TRACKS].append(b"\0" * 64)
    result = Export(capture, tmp_path, status=3 if host_loss else 0)
    assert_operators(result, range(2))
    device = result.ledger["devices"][0]
    assert (device["unattributed_tasks"], device["tasks_of_another_process"]) == (2, foreign)
    assert ("another process" in json.dumps(result.ledger["findings"])) == bool(foreign)
    assert len(result.table("task_time")) == 4


def test_a_launch_without_a_device_task(tmp_path):
    capture = job(count=2)
    capture.launch(400, "never", 1, 2)
    result = Export(capture, tmp_path)
    assert_operators(result, range(2))
    assert "never" in result.finding("kernel-not-run")["message"]


def reused_ids():
    capture = Capture()
    for n in range(3):
        capture.operator(100_000 * n + 10, 100_000 * n + 20, f"op{n}", 1, 0)
        capture.flip(100_000 * n + 30, 100_000 * n + 31, 1)
    return capture


def test_a_lost_flip_does_not_rename_later_tasks(tmp_path):
    capture = reused_ids()
    patch(capture.device[0]["ts_track.data"], 0, 8, "<Q", 0)
    result = Export(capture, tmp_path, status=3)
    assert [row["Op Name"] for row in result.table("op_summary")] == ["op0", "op1", "op2"]
    assert "joined-by-time" in result.codes


def test_a_task_whose_launch_is_lost_takes_no_other_name(tmp_path):
    capture = reused_ids()
    patch(capture.host[TRACKS], 2, 0, "<H", 0)
    result = Export(capture, tmp_path, status=3)
    assert [(r["Op Name"], ns(r["Task Start Time(us)"])) for r in result.table("op_summary")] == [
        ("op0", at(10)),
        ("op2", at(200_010)),
    ]
    assert result.ledger["devices"][0]["unattributed_tasks"] == 1


def test_a_cut_dictionary_line_is_no_name(tmp_path):
    path = job(count=2).write(tmp_path)
    names = path / "host/data/unaging.additional.hash_dic.slice_0"
    names.write_bytes(names.read_bytes()[:-2])
    result = Export(path, tmp_path, status=3)
    assert [row["Op Name"].isdigit() or row["Op Name"] for row in result.table("op_summary")] == ["op0", True]
    assert {"cut-record", "unknown-name"} <= result.codes


def test_one_bad_device_among_good_ones(tmp_path):
    capture = Capture(devices=(0, 1, 2))
    for device in range(3):
        capture.operator(10 + 10 * device, 100, f"op{device}", 1, 0, device=device)
    path = capture.write(tmp_path)
    (path / "device_1/dev_start.log.1").write_text("cntvct: soon\n")
    result = Export(path, tmp_path, status=3)
    assert [(row["Device_id"], row["Op Name"]) for row in result.table("op_summary")] == [("0", "op0"), ("2", "op2")]
    assert "device_1/dev_start.log.1: field cntvct is 'soon'" in result.finding("bad-device")["message"]


def test_one_bad_rank_among_good_ones(tmp_path):
    for rank in range(3):
        job(count=2).write(tmp_path / "ranks" / f"rank{rank}", name="PROF_1")
    (tmp_path / "ranks/rank1/PROF_1/host/info.json").write_text("{")
    result = run("npuprof", "export", tmp_path / "ranks", "-o", tmp_path / "out", status=3)
    assert "rank1/PROF_1/host/info.json" in result.stderr
    assert sorted(path.parts[-3] for path in (tmp_path / "out").glob("*/*/op_summary_*.csv")) == ["rank0", "rank2"]


def test_what_is_not_decoded_is_counted_and_named(tmp_path):
    capture = job(count=1)
    capture.host["aging.compact.novel_info"] = [b"\0" * 64] * 3
    capture.note(5, 7, b"")
    result = Export(capture, tmp_path)
    assert result.finding("stream-not-decoded")["file"] == "host/aging.compact.novel_info"
    assert result.stream("host/aging.compact.novel_info")["skipped"] == 3
    assert (result.finding("kind-not-decoded")["file"], result.finding("kind-not-decoded")["found"]) == (
        "device_0/ts_track.data",
        "7",
    )


def test_strict_writes_nothing_and_check_tells_all(tmp_path):
    capture = job()
    path = capture.write(tmp_path)
    write_slices(path / "device_0/data", f"{capture.log}.0", [b"".join(capture.device[0][capture.log])[:-1]])
    before = sorted(path.rglob("*"))
    assert "cut-record" in run("npuprof", "export", path, "--strict", status=1).stderr
    assert "at byte 1472: a record is cut off after 63 bytes" in run("npuprof", "check", path, status=3).stdout
    assert json.loads(run("npuprof", "check", path, "--json", status=3).stdout)["status"] == "damaged"
    assert sorted(path.rglob("*")) == before
