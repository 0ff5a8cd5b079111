"""The records that only an Ascend 950 or a DPU writes, for a forged Capture, and views of what they become."""

import json
import sqlite3
import struct
from contextlib import closing

from forge import HCCL, NONE, RUNTIME, Capture, device_tick, host_tick
from harness import one
from usage import relative

DPU = 1 << 12
END_WORD, FILLER_WORD = struct.pack("<I", 0xEFFFFFFF), struct.pack("<I", 0xDDDDDDDD)


def ascend950(**settings):
    """One operator, which is task 70000 of stream 3, and runs from 100 to 200 us."""
    capture = Capture(platform=15, **settings)
    capture.operator(100, 200, "all_reduce", 3, 70_000)
    return capture


def ub(capture, us, port, received, sent):
    capture.device[0]["ub.data"].append(struct.pack("<4H15Q", 0, 0, port, 0, us, received, sent, *range(12)))


def ccu_loops(capture, start, end, instruction, task=70_000, die=0):
    record = struct.pack("<42xQQHI", device_tick(end), device_tick(start), instruction, task)
    capture.device[0][f"ccu{die}.instr"].append(record)


def ccu_wait(capture, start, signals, instruction, task=70_000, die=0):
    """`signals` maps a rank to the microseconds after which its signal came. They count in units of four ticks."""
    units = [round(signals.get(rank, 0) * 25) for rank in reversed(range(16))]
    capture.device[0][f"ccu{die}.instr"].append(
        struct.pack("<16HQH18xI", *units, device_tick(start), instruction, task)
    )


def ccu_channels(capture, entries, die=0):
    """`entries` maps a channel to its time, and its mean, least and most delay in ticks."""
    packed = [
        struct.pack("<Q3I", device_tick(entries[c][0]), *entries[c][1:]) if c in entries else bytes(20)
        for c in range(128)
    ]
    blocks = [b"".join(packed[first : first + 12]).ljust(256, b"\xee") for first in range(0, 120, 12)]
    halves = [b"".join([b"\xee" * 24, *packed[first : first + 4]]).ljust(128, b"\xee") for first in (120, 124)]
    capture.device[0][f"ccu{die}.stat"].append(b"".join(blocks + halves))


def describe_ccu(capture, kind, instruction, details, channels=(0,), rank=0, die=0):
    ids = struct.pack(
        "<8xQQIIxxHIBxHx", capture.hash("op"), capture.hash("world"), rank, 8, 3, 70_000, die, instruction
    )
    unused = 16 - len(channels)
    peers = struct.pack("<16H16I", *channels, *[0xFFFF] * unused, *range(len(channels)), *[NONE] * unused)
    capture.record(f"aging.additional.ccu_{kind}_info", HCCL, 98.6, ids + details + peers)


def describe_loops(capture, instruction, size, reduction=255, **how):
    """It reduces FP16 to FP32."""
    describe_ccu(capture, "group", instruction, struct.pack("<BBBQ", reduction, 3, 4, size), **how)


def describe_wait(capture, instruction, mask, **how):
    describe_ccu(capture, "wait_signal", instruction, struct.pack("<3xII", 1, mask), **how)


def dpu_kernel(capture, start, end, name, stream, task, dpu=2):
    capture.track(start - 1, stream, task, "KERNEL_AICPU", name, device=DPU | dpu)
    payload = struct.pack("<HHIIIQ", DPU | dpu, stream, task, 1, 0, host_tick(start))
    capture.record("aging.compact.dpu_track", RUNTIME, end, payload, kind=806)


def dpu_transfer(capture, start, end, size, stream, task, dpu=2, group="world"):
    """From rank 1 to rank 5 of 8, as a sum of FP16 over RoCE."""
    names = struct.pack("<QQQ4I", capture.hash("RDMASend"), 0, capture.hash(group), 1, 5, 8, 0)
    amounts = struct.pack("<QQdQQQ", 77, host_tick(start), 1.5, 0, 0, size)
    ids = struct.pack("<II4H7B", task, 9, stream, 4, 0, DPU | dpu, 0, 3, 3, 1, 1, 0, 0)
    capture.record("aging.additional.dpu_hccl_info", HCCL, end, names + amounts + ids)


def fusion_event(capture, us, is_end, engine, mission=0, accelerator=0, task=70_000):
    """The engine is a bit: 1 for a CPU, 2 for the AI CPU, 4 for the AI cores, 8 and 16 for the two CCUs."""
    log = capture.device[0][capture.log]
    head = 22 + is_end | (len(log) & 15) << 6 | 2 << 10
    log.append(struct.pack("<HHIQHH12x", head, 0x6BD3, task, device_tick(us), engine | mission << 5, accelerator))


def block(capture, start, end, side, core, task=70_000):
    log = capture.device[0][capture.pmu]
    head = struct.pack("<HHI12xBB90x", 41 | (len(log) & 15) << 6, 0x6BD3, task, side, core)
    log.append(head + struct.pack("<QQ", device_tick(start), device_tick(end)))


def word(kind, value, cycles):
    return struct.pack("<HH", cycles, kind << 12 | value)


def stamp(us, block_id):
    return [word(14, block_id >> 8 * place & 0xFF, device_tick(us) >> 16 * place & 0xFFFF) for place in range(4)]


def state(cycles, *pipes):
    return word(15, sum(1 << pipe for pipe in pipes), cycles)


def described_slices(export, process, label="NPU 0"):
    """The slices of a process by start, as (name, lane's name, start, duration, arguments)."""
    events = export.timeline()
    named = {e["pid"] for e in events if e["name"] == "process_name" and e["args"]["name"] == process}
    pids = named & {e["pid"] for e in events if e["name"] == "process_labels" and e["args"]["labels"] == label}
    lanes = {(e["pid"], e["tid"]): e["args"]["name"] for e in events if e["name"] == "thread_name"}
    found = [
        (e["name"], lanes[e["pid"], e["tid"]], relative(e["ts"]), float(e["dur"]), e["args"])
        for e in events
        if e["ph"] == "X" and e["pid"] in pids
    ]
    return sorted(found, key=lambda found: (found[2], found[1]))


def query(export, sql):
    with closing(sqlite3.connect(one(export.folder, "msprof_*.db"))) as database:
        return database.execute(sql).fetchall()


def stored_arguments(text):
    """The database has them as a list in which names and values take turns."""
    items = json.loads(text)
    return dict(zip(items[::2], items[1::2]))
