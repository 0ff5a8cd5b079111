"""Reads a database in the vendor's schema, with texts in place of string ids."""

import sqlite3
from collections import defaultdict
from contextlib import closing
from pathlib import Path

TENSORS = " ".join(f"{side}{part}" for side in ("input", "output") for part in ("Formats", "DataTypes", "Shapes"))
TEXT_COLUMNS = {
    "TASK": "taskType",
    "COMPUTE_TASK_INFO": f"name taskType opType {TENSORS} attrInfo opState hf32Eligible gridDim blockDim",
    "COMMUNICATION_SCHEDULE_TASK_INFO": "name taskType opType",
    "COMMUNICATION_OP": "opName groupName algType opType",
    "COMMUNICATION_TASK_INFO": "name taskType groupName",
    "CANN_API": "name",
    "TASK_PMU_INFO": "name",
    "MSTX_EVENTS": "message domainId",
    "NPU_MEM": "type",
    "NPU_OP_MEM": "operatorName type component",
    "HBM": "type",
    "LLC": "mode",
    "SAMPLE_PMU_TIMELINE": "coreType",
    "SAMPLE_PMU_SUMMARY": "metric coreType",
    "OSRT_API": "name",
    "QOS": "eventName",
    "SIO": "name",
}


def read_database(path):
    """The statements of the schema by name, and the rows of each table as dictionaries."""
    with closing(sqlite3.connect(f"{Path(path).absolute().as_uri()}?mode=ro", uri=True)) as connection:
        connection.row_factory = sqlite3.Row
        assert connection.execute("PRAGMA integrity_check").fetchone()[0] == "ok"
        entries = connection.execute("SELECT type, name, sql FROM sqlite_master").fetchall()
        tables = defaultdict(list)
        for name in (name for kind, name, _ in entries if kind == "table"):
            tables[name] = [dict(row) for row in connection.execute(f"SELECT * FROM {name}")]
    texts = {row["id"]: row["value"] for row in tables.pop("STRING_IDS", [])}
    assert len(set(texts.values())) == len(texts)
    for name, columns in TEXT_COLUMNS.items():
        for row in tables.get(name, []):
            row.update({column: texts[row[column]] for column in columns.split()})
    return {name: sql for _, name, sql in entries}, tables
