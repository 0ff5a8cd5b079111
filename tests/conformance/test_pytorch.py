"""npuprof analyse against torch_npu's own outputs."""

import gzip
import json
import sqlite3
from decimal import Decimal

import pytest
from harness import compare_export, one, read_csv, read_json, read_text, run, shared

QWEN = ["910b-torch-qwen-l0-2026", "910b-torch-qwen-made-framework"]

TEXT = "(SELECT value FROM STRING_IDS WHERE id = {})".format
QUERIES = {
    "PYTORCH_API": f"""SELECT startNs, endNs, globalTid, {TEXT("name")}, sequenceNumber, fwdThreadId,
        {TEXT("inputDtypes")}, {TEXT("inputShapes")}, type FROM PYTORCH_API""",
    "CONNECTION_IDS": """SELECT a.startNs, a.type, coalesce(l.startNs, c.connectionId) FROM PYTORCH_API a
        JOIN CONNECTION_IDS c ON c.id = a.connectionId LEFT JOIN CANN_API l ON l.connectionId = c.connectionId""",
    "MEMORY_RECORD": f"""SELECT {TEXT("component")}, timestamp, totalAllocated, totalReserved, totalActive, streamPtr,
        deviceId FROM MEMORY_RECORD""",
    "OP_MEMORY": f"""SELECT {TEXT("name")}, size, allocationTime, releaseTime, activeReleaseTime, duration,
        activeDuration, allocationTotalAllocated, releaseTotalActive, streamPtr, deviceId FROM OP_MEMORY""",
    "STEP_TIME": "SELECT * FROM STEP_TIME",
    "META_DATA": "SELECT * FROM META_DATA",
}


@pytest.fixture(scope="module", params=QWEN)
def qwen(request, tmp_path_factory):
    output = tmp_path_factory.mktemp("output")
    run("npuprof", "analyse", shared("captures", request.param, "input"), "-o", output)
    return shared("captures", request.param, "expected-pytorch"), output


def test_every_file_agrees(qwen, tmp_path):
    """At Level0 torch_npu drops the name of CANN's process. It is put back, as msprof's timeline has it."""
    expected, output = qwen
    compare_export(expected, output, "--skip", "trace_view.json")
    events = json.loads(read_text(expected / "trace_view.json.gz"))
    (pid,) = {event["pid"] for event in events if event.get("cat") == "HostToDevice" and event["ph"] == "s"}
    events.append({"name": "process_name", "pid": pid, "tid": 0, "args": {"name": "CANN"}, "ph": "M"})
    (tmp_path / "trace_view.json").write_text(json.dumps(events))
    compare_export(tmp_path, output)


def test_databases_agree_in_their_values(qwen, tmp_path):
    """compare-export only counts the rows of torch_npu's tables."""
    expected, output = qwen
    for name, queries in (
        ("ascend_pytorch_profiler.db", QUERIES),
        ("analysis.db", {"StepTraceTime": "SELECT * FROM StepTraceTime"}),
    ):
        (tmp_path / name).write_bytes(gzip.decompress((expected / f"{name}.gz").read_bytes()))
        theirs, ours = sqlite3.connect(tmp_path / name), sqlite3.connect(output / name)
        tables = {table for (table,) in theirs.execute("SELECT name FROM sqlite_master")} & queries.keys()
        assert tables
        for table in tables:
            assert sorted(ours.execute(queries[table]), key=str) == sorted(theirs.execute(queries[table]), key=str), (
                table
            )


@pytest.fixture(scope="module")
def ranks(tmp_path_factory):
    output = tmp_path_factory.mktemp("ranks")
    run("npuprof", "analyse", shared("exports", "pytorch-2-ranks"), "-o", output, status=3)  # it lacks its captures
    return output


@pytest.fixture(params=[0, 1])
def rank(request, ranks):
    name = f"rank{request.param}_ascend_pt"
    return shared("exports", "pytorch-2-ranks", name, "ASCEND_PROFILER_OUTPUT"), one(ranks, name)


def host_side(rank, name, keep):
    """Theirs and ours. The references' line ends were rewritten, and the device's number is in the missing capture."""
    return [
        [
            [cell.replace("\r\n", "\n") for title, cell in row.items() if "Device" not in title]
            for row in read_csv(folder / name)
            if keep(row)
        ]
        for folder in rank
    ]


@pytest.mark.parametrize(
    "name, keep",
    [
        ("operator_details.csv", lambda row: True),
        ("operator_memory.csv", lambda row: not row["Name"].startswith("cann::")),
        ("memory_record.csv", lambda row: row["Component"] == "PTA"),
    ],
    ids=["operators", "allocations", "totals"],
)
def test_host_side_of_the_tables(rank, name, keep):
    theirs, ours = host_side(rank, name, keep)
    assert ours == theirs and ours


def host_events(folder):
    """That release of torch_npu does not name an enqueue after its task."""
    kinds = "cpu_op", "python_function", "enqueue", "dequeue", "async_task_queue", "fwdbwd"
    return sorted(
        (e["ts"], e["ph"], e["cat"], e["pid"], e["tid"], Decimal(e.get("dur", 0)), str(e.get("id")))
        + (e["name"] if e["cat"] != "enqueue" else "", sorted(e.get("args", {}).items()))
        for e in read_json(folder / "trace_view.json")
        if e.get("cat") in kinds
    )


def test_host_side_of_the_trace(rank):
    theirs, ours = map(host_events, rank)
    assert ours == theirs
