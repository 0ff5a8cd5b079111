"""What the tests of memory, marks, the AI CPU and the samplers share: their records, and terse views of an export."""

import csv
import struct
from decimal import Decimal

from forge import NODE, START_US, device_tick, host_tick
from harness import one

KB, MB = 1 << 10, 1 << 20


def relative(cell):
    """A wall-clock time as microseconds since the start of the collection."""
    return float(Decimal(str(cell).strip()) - START_US)


def rows(export, name):
    """The rows of a table as tuples. Numbers are numbers, and instants count from the start of the collection."""

    def value(cell):
        try:
            return relative(cell) if cell.endswith("\t") else float(cell)
        except ValueError:
            return cell

    lines = one(export.folder, f"{name}_[0-9]*.csv").read_text().splitlines(keepends=True)
    return [tuple(map(value, row)) for row in list(csv.reader(lines))[1:]]


def counters(export):
    """Each counter's name to its points, as (microseconds, values)."""
    found = {}
    for event in export.timeline():
        if event["ph"] == "C":
            values = {key: float(value) for key, value in event["args"].items()}
            found.setdefault(event["name"], []).append((relative(event["ts"]), values))
    return found


def slices(export, process):
    """The slices of a timeline process, as (name, lane, start, duration)."""
    events = export.timeline()
    pids = {event["pid"] for event in events if event["name"] == "process_name" and event["args"]["name"] == process}
    return [
        (event["name"], event["tid"], relative(event["ts"]), float(event["dur"]))
        for event in events
        if event["ph"] == "X" and event["pid"] in pids
    ]


def balance(export, stream):
    account = export.stream(stream)
    return account["used"], account["skipped"], account["rejected"]


def allocate(capture, us, name, address, size, allocated, reserved, device=0):
    payload = struct.pack("<QqQQQII", address, size, capture.hash(name), allocated, reserved, device, 0)
    capture.record("aging.additional.task_memory_info", NODE, us, payload, kind=6)


def user_mark(capture, start, end, message, kind=2, mark_id=None, segment=0, domain="default"):
    """An extended mark if it has an id, else a classic one of category 3 with the payload 99."""
    head = struct.pack("<HH4xHH4IiQ", mark_id is not None, segment, 0x5A5A, 120, 4242, 7, 3, kind, 1, 99)
    rest = struct.pack("<4Qi", host_tick(start), host_tick(end), mark_id or 0, capture.hash(domain), 2)
    capture.record("aging.additional.msproftx", 20500, start, head + rest + message.encode())


def aicpu_record(capture, us, kind, payload):
    head = struct.pack("<HHIIIQ", 0x5A5A, 6000, kind, 0, len(payload), device_tick(us))
    capture.device[0]["aicpu.data"].append((head + payload).ljust(256, b"\0"))
