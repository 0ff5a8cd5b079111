"""Inputs for report, diff and merge, made by hand or by the simulator, and their answers."""

import csv
import json
from decimal import Decimal

from harness import run
from simulation import Truth

EPOCH_US = 1_767_225_600_000_000
HOSTILE_NAME = "</script><img src=x onerror=alert(1)><!--"
COLUMNS = {
    "device": "Device_id",
    "step": "Step Id",
    "stream": "Stream ID",
    "name": "Op Name",
    "type": "OP Type",
    "core": "Task Type",
    "start": "Task Start Time(us)",
    "duration": "Task Duration(us)",
    "shapes": "Input Shapes",
    "formats": "Input Formats",
    "out": "Output Shapes",
}


def write_rows(path, rows, **dialect):
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file, **dialect).writerows(rows)
    return path


def kernel(name, start, duration, **more):
    """A row of op_summary. Times are microseconds, and the start counts from EPOCH_US."""
    start = f"{EPOCH_US + Decimal(str(start)):.3f}"
    return {"name": name, "type": name, "start": start, "duration": f"{Decimal(str(duration)):.3f}", **more}


def collective(start, duration, group=1, **more):
    return kernel(f"hcom_allReduce__{group:03}_0_1", start, duration, **{"type": "allReduce", "core": "HCCL", **more})


def kernel_rows(kernels):
    keys = list(dict.fromkeys(key for row in kernels for key in row))
    return [[COLUMNS.get(key, key) for key in keys]] + [[str(row.get(key, "N/A")) for key in keys] for row in kernels]


def write_kernels(path, kernels):
    return write_rows(path, kernel_rows(kernels))


def answers(command, *arguments, status=0):
    return json.loads(run("npuprof", command, "--json", *arguments, status=status).stdout, parse_float=Decimal)


def report(*arguments, status=0):
    return answers("report", *arguments, status=status)


def columns(rows, *keys):
    return [tuple(row[key] for key in keys) for row in rows]


def record(folder, *job, options=("--task-memory", "on", "--msproftx", "on"), env=None):
    """Profiles the simulated job into a folder, and gives its ground truth."""
    folder.mkdir(parents=True)
    command = ["npuprof-sim", "run", "--rush", "--truth", folder / "truth.jsonl", *job]
    run("npuprof", "record", "--export", "off", "-o", folder, *options, "--", *command, env=env)
    return Truth(folder / "truth.jsonl")


def record_rank(parent, rank, ranks, *job, **options):
    """With --rush the long lead costs no time, and lets a rank start up late on a loaded machine.

    Host times are nanoseconds, since the error of a measured counter rate would add up over that lead.
    """
    job = ["--rank", rank, "--ranks", ranks, "--lead-ms", 30000, *job]
    return record(parent / f"node{rank}", *job, env={"NPUPROF_SIM": "host-cycles=0"}, **options)
