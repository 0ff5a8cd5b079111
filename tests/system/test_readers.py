"""Timelines, databases and folders of `msprof op` that are made by hand: as tools save them, broken, and hostile."""

import json
import sqlite3
from contextlib import closing
from decimal import Decimal

import pytest
from harness import one, run
from reports import EPOCH_US, columns, kernel, report, write_kernels, write_rows
from traces import read_by_rules

EPOCH_NS = EPOCH_US * 1000
HARDWARE, CANN = 4000 << 10 | 13 << 5 | 3, 4000 << 10 | 7 << 5 | 31
NAME = 'Mat"Mul\\ 乘'


def event(name, pid, tid, start, duration, **args):
    time = f"{EPOCH_US + Decimal(str(start)):.3f}"
    return {"name": name, "pid": pid, "tid": tid, "ts": time, "dur": duration, "ph": "X", "args": args}


def task(name, start, duration, kind, number, connection):
    args = {"Task Type": kind, "Physic Stream Id": 2, "Task Id": number, "connection_id": connection}
    return event(name, HARDWARE, 2, start, duration, **args)


def call(name, start, connection):
    return event(name, CANN, 77, start, 1, level="acl", connection_id=connection)


EVENTS = [
    call("AscendCL@aclnnMatmul", 1, 11),
    call("AscendCL@aclrtStreamWaitEvent", 3, 12),
    call("AscendCL@aclnnAdd", 5, 13),
    task(NAME, 10.001, 20.002, "AI_CORE", 1, 11),
    task("EVENT_WAIT", 40, 0.02, "EVENT_WAIT_SQE", 2, 12),
    task("KERNEL_AICPU", 41, 1, "KERNEL_AICPU", 3, 2**64 - 1),
    task("Add", 40.1, 5, "KERNEL_AIVEC", 4, 13),
]
CALLS = [("aclnnMatmul", 1), ("aclnnAdd", 1), ("aclrtStreamWaitEvent", 0)]


def assert_is_the_run(answer):
    assert columns(answer["operators"], "name", "total_us") == [(NAME, Decimal("20.002")), ("Add", 5)]
    assert columns(answer["calls"], "name", "kernels") == CALLS
    assert answer["overview"]["origin_ns"] == str(EPOCH_NS + 10001)
    assert columns(answer["launches"], "device", "stream", "min_us") == [(3, 2, Decimal("9.001"))]


def save(path, text):
    path.parent.mkdir(exist_ok=True)
    path.write_text(text, encoding="utf-8", newline="")
    return path


def with_bare_times(text):
    for each in EVENTS:
        text = text.replace(f'"{each["ts"]}"', each["ts"])
    return text


SAVED = {
    "plain": json.dumps(EVENTS),
    "reversed and sorted": json.dumps(EVENTS[::-1], sort_keys=True, ensure_ascii=False),
    "windows": "\ufeff" + json.dumps(EVENTS, indent=2).replace("\n", "\r\n") + "\r\n",
    "wrapped": json.dumps({"other": {"traceEvents": ["]"]}, "traceEvents": EVENTS, "unit": float("nan")}),
    "times as numbers": with_bare_times(json.dumps(EVENTS)),
    "longer than a buffer": json.dumps(
        [{"name": "x" * 600_000}, *[{"ph": "i", "args": {"a": [{}]}}] * 30_000, *EVENTS]
    ),
}


@pytest.mark.parametrize("how", SAVED)
def test_a_timeline_as_it_is_saved(tmp_path, how):
    assert_is_the_run(report(save(tmp_path / "from a colleague", SAVED[how]), "--by=name"))


def test_slices_of_a_timeline(tmp_path):
    for number, part in enumerate([EVENTS[3:], EVENTS[:1], EVENTS[1:3]]):
        save(tmp_path / f"msprof_slice_{number}_2026010100000{number}.json", json.dumps(part))
    save(tmp_path / "msprof_20250101000000.json", json.dumps(EVENTS[:4]))
    assert_is_the_run(report(tmp_path, "--by=name"))
    assert "only one slice" in report(one(tmp_path, "*slice_0*"))["notes"]["overview"]
    one(tmp_path, "*slice_1*").unlink()
    assert "slice 1 is missing" in report(tmp_path, status=3)["notes"]["overview"]


@pytest.mark.parametrize("lost", [1, 2, 40, 100])
def test_a_cut_timeline_never_passes_as_whole(tmp_path, lost):
    path = save(tmp_path / "trace_view.json", SAVED["plain"][:-lost])
    answer = report(path, status=3)
    assert answer["overview"]["capture"] == "damaged" and "cut off" in answer["notes"]["overview"]
    assert answer["overview"]["operators"] == (2 if lost == 1 else 1)
    assert "--strict" in run("npuprof", "export", path, "--strict", status=1).stderr
    assert not list(tmp_path.glob("*.pftrace"))
    run("npuprof", "export", path, status=3)
    assert any("DATA WAS LOST" in s.process for s in read_by_rules(tmp_path / "trace_view.pftrace").slices)


@pytest.mark.parametrize(
    "more, told",
    [
        ({"name": "process_name", "ph": "M", "pid": 1, "args": {"name": "DATA WAS LOST (see"}}, "Data was lost"),
        (task("Add", 50, -1, "AI_CORE", 5, 14), "impossible"),
        (task("Add", 50, 1e300, "AI_CORE", 5, 14), "impossible"),
    ],
)
def test_a_damaged_timeline(tmp_path, more, told):
    answer = report(save(tmp_path / "trace_view.json", json.dumps([*EVENTS, more])), "--by=name", status=3)
    assert_is_the_run(answer)
    assert told in answer["notes"]["overview"]


def test_a_timeline_beside_a_table(tmp_path):
    """The event wait starts within 100 ns of Add, and the table's times went through doubles."""
    write_kernels(tmp_path / "op_summary.csv", [kernel(NAME, 10.25, 20), kernel("Add", 40, 5)])
    path = save(tmp_path / "msprof.json", SAVED["plain"])
    assert columns(report(tmp_path)["calls"], "name", "kernels") == CALLS
    write_kernels(tmp_path / "op_summary.csv", [kernel("Add", 40, 5)])
    assert report(tmp_path)["overview"]["operators"] == 1
    save(path, SAVED["plain"][:-40])
    answer = report(tmp_path)
    assert not answer["calls"] and "msprof.json is not a whole timeline" in answer["notes"]["overview"]


@pytest.mark.parametrize(
    "name, text, told",
    [
        ("a.json", '{"a": 1}', "is not a timeline"),
        ("a.json", "[1, 2]", "is not a timeline"),
        ("a.json", '[{"ph": "X", "cat": "cpu_op", "ts": 1, "dur": 1}]', "no task of an NPU"),
        ("a.json", '[{"name": "', "cut off"),
        ("a.json", "", "is empty"),
        ("a.db", "text", "not an SQLite database"),
        ("msprof_tx_20260101000000.json", "[]", "only the marks"),
    ],
)
def test_a_file_that_cannot_be_read_is_named(tmp_path, name, text, told):
    for command in "report", "export":
        message = run("npuprof", command, save(tmp_path / name, text), status=1).stderr
        assert name in message and told in message


def test_an_event_past_the_limit(tmp_path):
    path = save(tmp_path / "a.json", '[{"name": "' + "x" * (33 << 20))
    assert "larger than 16 MiB" in run("npuprof", "report", path, status=1).stderr
    path.unlink()


def write_database(path, *changes):
    """The run of EVENTS, with its rows out of order and the column names of several releases."""
    texts = [NAME, "Add", "KERNEL_AICORE", "EVENT_WAIT", "aic_mac_ratio", "aic_total_time", "aic_total_cycles"]
    texts += [name for name, _ in CALLS]
    tables = {
        "STRING_IDS(id, value)": list(enumerate(texts)),
        "TASK(startNs, endNs, deviceId, connectionId, globalTaskId, taskType, streamId)": [
            (EPOCH_NS + 40100, EPOCH_NS + 45100, 3, 13, 2, 2, 2),
            (EPOCH_NS + 10001, EPOCH_NS + 30003, 3, 11, 9, 2, 2),
            (EPOCH_NS + 40000, EPOCH_NS + 40020, 3, 12, 1, 3, 2),
        ],
        "COMPUTE_TASK_INFO(name, globalTaskId, blockDim)": [(0, 9, 8), (1, 2, 8), (1, 77, 8)],
        "CANN_API(start_ns, end_ns, type, globalTid, connectionId, name)": [
            (EPOCH_NS + start, EPOCH_NS + start + 1000, 20000, 77, connection, name)
            for start, connection, name in [(1000, 11, 7), (5000, 13, 8), (3000, 12, 9)]
        ],
        "TASK_PMU_INFO(globalTaskId, name, value)": [(9, 4, 0.5), (2, 4, 0.25), (9, 5, 20000), (2, 5, 5000)],
    }
    path.parent.mkdir(exist_ok=True)
    with closing(sqlite3.connect(path)) as connection:
        for table, rows in tables.items():
            connection.execute(f"CREATE TABLE {table}")
            connection.executemany(
                f"INSERT INTO {table.partition('(')[0]} VALUES ({','.join('?' * len(rows[0]))})", rows
            )
        connection.executescript(";".join(changes))
    return path


@pytest.mark.parametrize("mode", ["delete", "wal"])
def test_a_database_is_read_and_left_as_it_is(tmp_path, mode):
    path = write_database(tmp_path / "a?b#c%41" / "msprof_20260101000000.db", f"PRAGMA journal_mode={mode}")
    before = path.read_bytes()
    answer = report(path, "--by=name")
    assert_is_the_run(answer)
    assert_is_the_run(report(path.parent, "--by=name"))
    assert columns(answer["pipes"], "name", "cube_percent") == [(NAME, 50), ("Add", 25)]
    assert list(path.parent.iterdir()) == [path] and path.read_bytes() == before


def test_replays_that_share_an_id_take_their_counters_in_turn(tmp_path):
    replay = f"INSERT INTO TASK VALUES ({EPOCH_NS + 50000}, {EPOCH_NS + 55000}, 3, 13, 2, 2, 2)"
    path = write_database(tmp_path / "a.db", replay, "INSERT INTO TASK_PMU_INFO VALUES (2, 4, 0.75), (2, 5, 5000)")
    assert columns(report(path, "--to=35us", "--name=Add")["pipes"], "cube_percent") == [(25,)]
    assert columns(report(path, "--name=Add")["pipes"], "cube_percent") == [(50,)]


@pytest.mark.parametrize(
    "change, operators, told",
    [
        ("DROP TABLE CANN_API", 2, ""),
        ("DROP TABLE TASK_PMU_INFO", 2, ""),
        ("ALTER TABLE TASK DROP COLUMN streamId", 2, ""),
        ("DROP TABLE STRING_IDS", 2, "no STRING_IDS"),
        ("DROP TABLE COMPUTE_TASK_INFO", 0, "no COMPUTE_TASK_INFO"),
        ("DROP TABLE TASK", 0, "no TASK table"),
    ],
)
def test_what_a_database_lacks_is_only_absent(tmp_path, change, operators, told):
    answer = report(write_database(tmp_path / "a.db", change))
    assert answer["overview"]["operators"] == operators and told in answer["notes"].get("overview", "")


ENDLESS = "WITH RECURSIVE n(startNs) AS (SELECT 1 UNION ALL SELECT startNs + 1 FROM n) SELECT * FROM n"


def test_nothing_that_a_database_defines_is_run(tmp_path):
    changes = [
        f"CREATE VIEW COMMUNICATION_OP AS {ENDLESS}",
        "ALTER TABLE TASK ADD COLUMN taskId AS (length(printf('%.*c', 900000000, 'x')))",
    ]
    assert_is_the_run(report(write_database(tmp_path / "a.db", *changes), "--by=name"))
    path = write_database(tmp_path / "b.db", "CREATE VIRTUAL TABLE MSTX_EVENTS USING fts5(startNs)")
    assert "no such module" in run("npuprof", "report", path, status=1).stderr


def test_the_work_on_a_database_is_bounded_by_its_size(tmp_path):
    """A column's default is stored once, and is the value of every row."""
    rows = f"INSERT INTO COMPUTE_TASK_INFO SELECT 0, 9, 1 FROM ({ENDLESS} LIMIT 1000)"
    default = f"ALTER TABLE COMPUTE_TASK_INFO ADD COLUMN opType DEFAULT '{'x' * 20000}'"
    path = write_database(tmp_path / "a.db", rows, default)
    assert "than a database of its size can hold" in run("npuprof", "report", path, status=1).stderr


def test_a_cut_or_unfinished_database_is_refused(tmp_path):
    path = write_database(tmp_path / "msprof.db")
    log = save(tmp_path / "msprof.db-wal", "changes")
    assert "unfinished changes in msprof.db-wal" in run("npuprof", "report", path, status=1).stderr
    log.unlink()
    path.write_bytes(path.read_bytes()[:-5000])
    assert "damaged or cut off" in run("npuprof", "report", path, status=1).stderr
    write_kernels(tmp_path / "op_summary.csv", [kernel("Add", 40, 5)])
    assert "the host's side is left out" in report(tmp_path)["notes"]["overview"]


def write_launch(folder, name, duration, blocks):
    stamp = "_20260101000000123.csv"
    header = ["Op Name", "Op Type", "Task Duration(us)", "Block Dim", "Mix Block Dim", "Device Id", ""]
    write_rows(folder / f"OpBasicInfo{stamp}", [header, [name, "cube", duration, len(blocks), "NA", 1, ""]])
    header = ["block_id", "sub_block_id", "aic_time(us)", "aic_total_cycles", "aic_cube_ratio", "aiv_vec_ratio", ""]
    rows = [[i, "cube0", cycles / 1000, cycles, ratio, "NA", ""] for i, (cycles, ratio) in enumerate(blocks)]
    write_rows(folder / f"PipeUtilization{stamp}", [header, *rows])


def test_several_launches_of_msprof_op_are_one_run(tmp_path):
    folder = tmp_path / "OPPROF_20260101000000_A" / "device1"
    write_launch(folder / "gemm" / "0", "gemm", 4, [(3000, 0.9), (1000, 0.5)])
    write_launch(folder / "gemm" / "1", "gemm", 6, [(3000, 0.9), (1000, 0.5)])
    write_launch(folder / "copy" / "0", "copy", 1, [(1000, 0.1)])
    answer = report(tmp_path, "--by=name")
    assert columns(answer["operators"], "name", "count", "total_us") == [("gemm", 2, 10), ("copy", 1, 1)]
    assert columns(answer["pipes"], "name", "cube_percent") == [("gemm", 80), ("copy", 10)]
    assert answer["overview"]["idle_percent"] == "N/A"


def test_export_gives_perfetto_and_leaves_the_input(tmp_path):
    rows = [kernel("Add", 0, 5, step=0), kernel("Add", 10, 5, step=1), kernel("Mul", 15, 2, step=1)]
    path = write_kernels(tmp_path / "kernel_details.csv", rows)
    before = path.read_bytes()
    for formats in "csv", "json", "perfetto,db":
        assert (
            "only be exported with --format perfetto"
            in run("npuprof", "export", path, "--format", formats, status=1).stderr
        )
    run("npuprof", "export", path)
    assert sorted(p.name for p in tmp_path.iterdir()) == ["kernel_details.csv", "kernel_details.pftrace"]
    assert path.read_bytes() == before

    def slices(trace):
        shown = [s for s in read_by_rules(trace).slices if "Hardware" in s.process]
        return sorted((s.name, s.start_ns - EPOCH_NS, s.duration_ns) for s in shown)

    first = [("Add", 0, 5000), ("Step 0", 0, 5000)]
    second = [("Add", 10000, 5000), ("Mul", 15000, 2000), ("Step 1", 10000, 7000)]
    assert slices(tmp_path / "kernel_details.pftrace") == sorted(first + second)
    run("npuprof", "export", tmp_path, "--step=0", "-o", tmp_path / "out")
    assert slices(tmp_path / "out" / "timeline.pftrace") == first
    write_rows(path, [["Name", "Duration(us)"], ["Add", 5], ["Mul", 2]])
    assert "no exact start times" in run("npuprof", "export", path, status=1).stderr


def test_a_run_that_spans_months_is_refused_with_its_name(tmp_path):
    late = event("hcom_allReduce__001_0_1", HARDWARE + 64, 0, 10**13, 5, alg_type="MESH")
    result = run("npuprof", "report", save(tmp_path / "a.json", json.dumps([*EVENTS, late])), "--show=ranks", status=1)
    assert "a.json" in result.stderr and "out of range" in result.stderr
