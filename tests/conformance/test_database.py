"""The database of each real capture has the vendor's schema and, row for row, its values."""

import gzip
from collections import defaultdict
from operator import itemgetter

import pytest
from databases import read_database
from harness import compare_export, one, run, shared

CAPTURES = [
    "910b-eye-aclnn-2025",
    "910b-div-nodeinfo-2026",
    "910b-matmul-ascendc-2026",
    "910b-pypto-add-mix-2026",
    "910b-spmm-l2cache-2026",
    "910b-torch-div-multislice-2026",
    "910b-torch-qwen-l0-2026",
]
NO_CONTEXT = 2**32 - 1
ROUNDING_NS = 5  # the vendor's times pass through doubles


def resolve_links(tables):
    """Replaces the ids that the vendor numbers anew in each run by what they stand for."""
    calls = sorted(tables["CANN_API"], key=lambda r: (r["globalTid"], r["type"], r["name"], r["startNs"]))
    call_of = {row.pop("connectionId"): place for place, row in enumerate(calls)}
    tasks = sorted(
        tables["TASK"], key=lambda r: (r["deviceId"], r["streamId"], r["taskId"], r["contextId"], r["startNs"])
    )
    task_of = {row["globalTaskId"]: place for place, row in enumerate(tasks)}
    for rows in tables.values():
        for row in rows:
            if "globalTaskId" in row:
                row["globalTaskId"] = task_of[row["globalTaskId"]]
            if "connectionId" in row:
                row["connectionId"] = call_of.get(row["connectionId"], -1)
    for row in tables["OVERLAP_ANALYSIS"]:
        del row["id"]


def drop_repeats(tables):
    """The vendor repeats frequencies, and has overlap intervals that only its rounding separates."""
    rows = sorted(tables["AICORE_FREQ"], key=lambda r: r["timestampNs"])
    tables["AICORE_FREQ"] = [b for a, b in zip([{}] + rows, rows) if a.get("freq") != b["freq"] or b is rows[-1]]
    kinds = defaultdict(list)
    for row in sorted(tables["OVERLAP_ANALYSIS"], key=lambda r: r["startNs"]):
        kind = kinds[row["type"]]
        if kind and row["startNs"] - kind[-1]["endNs"] <= ROUNDING_NS:
            kind[-1]["endNs"] = row["endNs"]
        elif row["endNs"] - row["startNs"] > ROUNDING_NS:
            kind.append(row)
    tables["OVERLAP_ANALYSIS"] = [row for kind in kinds.values() for row in kind]


def in_order(rows):
    """By what a row is, then by time."""
    columns = sorted((c for c in rows[0] if c != "value"), key=lambda c: c.endswith("Ns")) if rows else []
    return sorted(rows, key=itemgetter(*columns)) if rows else []


def agrees(column, want, got):
    if column.endswith("Ns"):
        return abs(want - got) <= ROUNDING_NS
    return want == got or (column == "value" and isinstance(got, (int, float)) and abs(want - got) <= 1e-9 * abs(want))


def zeroed_counters(tables):
    """Without a block count the vendor gives 0 for a task's PMU times, and for the whole other side of a MIX kernel."""
    unsized = {row["globalTaskId"] for row in tables["COMPUTE_TASK_INFO"] if row["blockNum"] == 0}
    mixed = {row["globalTaskId"] for row in tables["TASK"] if row["contextId"] != NO_CONTEXT}
    values = {(row["globalTaskId"], row["name"]): row["value"] for row in tables["TASK_PMU_INFO"]}
    idle = {(task, name[:3]) for (task, name), value in values.items() if name.endswith("_cycles") and value == 0}
    zeros = [(task, name) for (task, name), value in values.items() if task in unsized and value == 0]
    return {(t, name) for t, name in zeros if name.endswith("_time") or (t in mixed and (t, name[:3]) in idle)}


@pytest.mark.parametrize("name", CAPTURES)
def test_database_equals_the_reference(tmp_path, name):
    capture = shared("captures", name)
    run("npuprof", "export", capture / "input", "-o", tmp_path / "out", "--format", "db")
    compare_export(capture / "expected", tmp_path / "out", "--only", "msprof.db")
    (tmp_path / "reference").write_bytes(gzip.decompress((capture / "expected" / "msprof.db.gz").read_bytes()))
    (want_schema, want), (schema, got) = map(
        read_database, (tmp_path / "reference", one(tmp_path / "out", "msprof_*.db"))
    )
    assert schema == want_schema
    for tables in (want, got):
        resolve_links(tables)
        drop_repeats(tables)
    zeroed = zeroed_counters(want)
    for table in want:
        assert len(got[table]) == len(want[table]), table
        for a, b in zip(in_order(want[table]), in_order(got[table])):
            if table == "TASK_PMU_INFO" and (a["globalTaskId"], a["name"]) in zeroed:
                a["value"] = b["value"]
            assert a == b or all(agrees(column, a[column], b[column]) for column in a), (table, a, b)
