"""Makes small captures record by record, for tests whose expected values are worked out by hand.

Host and device counters both run at 100 MHz. Times here are microseconds since the start of the collection, and
`at(us)` is the same instant as the exports print it, in nanoseconds since 1970.
"""

import json
import struct
import zlib
from collections import defaultdict
from pathlib import Path

from harness import read_json, run, table

START_US = 1_700_000_000_000_000
STAMP = "20231114221320"
RAW_NS, HOST_TICK, DEVICE_TICK = 5_000_000_000_000, 700_000_000_000, 300_000_000_000
NONE = 0xFFFFFFFF
ACL, MODEL, NODE, HCCL, RUNTIME = 20000, 15000, 10000, 5500, 5000
TASK_TYPES = {
    "KERNEL_AICORE": 0,
    "KERNEL_AICPU": 1,
    "EVENT_RECORD": 2,
    "MEMCPY_ASYNC": 5,
    "MODEL_EXECUTE": 13,
    "NOTIFY_WAIT": 14,
    "FFTS_PLUS": 52,
    "KERNEL_AIVEC": 66,
    "FLIP_TASK": 98,
    "KERNEL_MIX_AIC": 108,
}
PIPES = "0x8,0xa,0x9,0xb,0xc,0xd,0x54,0x55"
TRACKS, NODES, CALLS = "aging.compact.task_track", "aging.compact.node_basic_info", "aging.api_event.data"


def at(us):
    return START_US * 1000 + round(us * 1000)


def host_tick(us):
    return HOST_TICK + round(us * 100)


def device_tick(us):
    return DEVICE_TICK + round(us * 100)


class Capture:
    """`host` and `device[N]` map a stem to its list of records; edit them freely before `write`."""

    def __init__(self, platform=5, devices=(0,), **sample):
        self.platform = platform
        self.host = defaultdict(list)
        self.device = {number: defaultdict(list) for number in devices}
        self.names, self.types = {}, {(RUNTIME, number): name for name, number in TASK_TYPES.items()}
        self.info = {"drvVersion": 0x072418}
        self.sample = {"prof_level": "level1", "llc_profiling": ""}
        for side in ("ai_core", "aiv"):
            self.sample |= {f"{side}_profiling": "on", f"{side}_profiling_mode": "task-based"}
            self.sample |= {f"{side}_metrics": "PipeUtilization", f"{side}_profiling_events": PIPES}
        self.sample |= {"aicore_sampling_interval": 10, "aiv_sampling_interval": 10, **sample}
        self.is_hwts = platform in (1, 2, 3, 4)
        self.log, self.pmu = ("hwts.data", "aicore.data") if self.is_hwts else ("stars_soc.data", "ffts_profile.data")
        self.finished = True

    def hash(self, name):
        data = name if isinstance(name, bytes) else name.encode()
        number = 1 << 40 | zlib.crc32(data)
        self.names[number] = data
        return number

    def record(self, stem, level, us, payload, thread=7, kind=0, length=None):
        """A compact or an additional record, by the class in its stem."""
        size = 64 if ".compact." in stem else 256
        head = struct.pack(
            "<HHIIIQ", 0x5A5A, level, kind, thread, len(payload) if length is None else length, host_tick(us)
        )
        self.host[stem].append((head + payload).ljust(size, b"\0"))

    def call(self, level, name, begin, end, item=0, thread=7, age="aging"):
        known = [number for (where, number), text in self.types.items() if (where, text) == (level, name)]
        kind = known[0] if known else (3 << 16 if level == ACL else 1000) + len(self.types)
        self.types[level, kind] = name
        item = item if isinstance(item, int) else self.hash(item)
        ticks = host_tick(begin), (1 << 64) - 1 if end is None else host_tick(end)
        self.host[f"{age}.api_event.data"].append(
            struct.pack("<HHIIIQQQ", 0x5A5A, level, kind, thread, 0, *ticks, item)
        )

    def track(self, us, stream, task, kind="KERNEL_AICORE", kernel=None, device=0, thread=7, batch=0, age="aging"):
        ids = (
            struct.pack("<HHI", device, stream, task)
            if self.platform >= 15
            else struct.pack("<4H", device, stream, task, batch)
        )
        payload = ids + struct.pack("<QQ", TASK_TYPES[kind], self.hash(kernel) if kernel else 0)
        self.record(f"{age}.compact.task_track", RUNTIME, us, payload, thread, 802)

    def node(self, us, name, op_type, core=0, blocks=1, ratio=0, thread=7, age="aging"):
        payload = struct.pack("<QIQII", self.hash(name), core, self.hash(op_type), blocks | ratio << 16, 0)
        self.record(f"{age}.compact.node_basic_info", NODE, us, payload, thread)

    def tensors(self, us, name, tensors):
        """Each tensor is (role, format, data type, dimensions)."""
        for first in range(0, len(tensors), 5):
            part = tensors[first : first + 5]
            items = b"".join(struct.pack("<11I", *t[:3], *t[3], *[0] * (8 - len(t[3]))) for t in part)
            self.record(
                "aging.additional.tensor_info", NODE, us, struct.pack("<QI", self.hash(name), len(part)) + items, kind=1
            )

    def contexts(self, us, name, ids, level=NODE):
        payload = struct.pack(f"<QI{len(ids)}I", self.hash(name), len(ids), *ids)
        self.record("aging.additional.context_id_info", level, us, payload, kind=4)

    def launch(
        self, us, name, stream, task, op_type="Add", kind="KERNEL_AICORE", device=0, thread=7, age="aging", **node
    ):
        """A launch call of 1 us, with the operator's description and its task."""
        self.call(NODE, "launch", us, us + 1, name, thread, age)
        self.node(us + 0.01, name, op_type, thread=thread, age=age, **node)
        self.track(us + 0.5, stream, task, kind, None, device, thread, age=age)

    def event(self, us, stream, task, is_end, device=0, context=None, sqe=0, subtask=6):
        log = self.device[device][self.log]
        count, tick = len(log) & 15, device_tick(us)
        if self.is_hwts:
            log.append(struct.pack("<BBHHHQI44x", is_end | count << 4, 0, 0x6BD3, 0, task, tick, stream))
        elif self.platform >= 15:
            log.append(struct.pack("<HHIQ16x", is_end | count << 6 | sqe << 10, 0x6BD3, task, tick))
        else:
            head = (is_end if context is None else 34 + is_end) | count << 6 | sqe << 10
            log.append(struct.pack("<4HQBBH44x", head, 0x6BD3, stream, task, tick, subtask, 0, context or 0))

    def task(self, start, end, stream, task, **how):
        self.event(start, stream, task, False, **how)
        self.event(end, stream, task, True, **how)

    def counters(self, end, stream, task, cycles, values=(), device=0, side=0, context=None, block=False):
        """With a context it is of a MIX kernel that the cube leads; `side` 1 is the vector side."""
        log = self.device[device][self.pmu]
        count, tick, values = len(log) & 15, device_tick(end), [*values, *[0] * (10 - len(values))]
        if self.is_hwts:
            log.append(
                struct.pack("<BBHHH8xQ8x8QI28x", 5 | count << 4, 0, 0x6BD3, 0, task, cycles, *values[:8], stream)
            )
        elif self.platform >= 15:
            flags = 1 if context is None else 2 + (not block)
            log.append(
                struct.pack(
                    "<HHIQxB2xB11x10QQQ", 42 | count << 6, 0x6BD3, task, cycles, flags, side, *values, tick, tick
                )
            )
        else:
            head = struct.pack("<4H8x", 40 + block | count << 6, 0x6BD3, stream, task)
            kind = struct.pack("<BxHBB10x", 6, context or 0, side, (side if context is None else 4) << 5)
            log.append(head + kind + struct.pack("<Q8x8QQQ", cycles, *values[:8], tick, tick))

    def operator(self, start, end, name, stream, task, device=0, **launch):
        """An operator that is launched 2 us before it starts."""
        self.launch(start - 2, name, stream, task, device=device, **launch)
        self.task(start, end, stream, task, device=device)

    def note(self, us, tag, payload, device=0):
        self.device[device]["ts_track.data"].append(
            (struct.pack("<BBH4xQ", 1, tag, 40, device_tick(us)) + payload).ljust(40, b"\0")
        )

    def mark(self, us, tag, model=1, index=0, stream=1, task=0, device=0):
        ids = struct.pack("<HHI", tag, stream, task) if self.platform >= 15 else struct.pack("<3H", stream, task, tag)
        self.note(us, 10, struct.pack("<QQ", index, model) + ids, device)

    def flip(self, host_us, device_us, stream, task=0xFFFF, number=0xFFFF):
        if host_us is not None:
            self.track(host_us, stream, task, "FLIP_TASK", batch=number)
        if device_us is not None:
            self.note(device_us, 14, struct.pack("<4H", stream, number, 98, task))

    def transfer(
        self,
        us,
        name,
        stream,
        task,
        master=True,
        group="world",
        size=0,
        plane=0,
        context=NONE,
        rdma=NONE,
        kind="MEMCPY_ASYNC",
    ):
        """One task of a collective, in a call of 0.5 us."""
        self.call(HCCL, "master" if master else "slave", us, us + 0.5, name)
        self.transfer_details(us + 0.1, name, group, size, plane, context, rdma)
        self.track(us + 0.2, stream, task, kind)

    def transfer_details(self, us, name, group="world", size=0, plane=0, context=NONE, rdma=NONE):
        ranks = struct.pack("<QQQ6I", self.hash(name), 0, self.hash(group), 0, 1, 2, 0, plane, context)
        rest = struct.pack("<QIIdQQQ6I", 9, 0, 0, 1.5, 0, 0, size, 0, 4, 1, 0, rdma, 0)
        self.record("aging.additional.hccl_info", HCCL, us, ranks + rest)

    def collective(self, begin, end, name="hcom_allReduce_", group="world", count=1024):
        """The call that the transfers from `begin` to `end` lie in."""
        self.call(NODE, "launch", begin, end, name)
        self.node(begin + 0.01, name, name, core=9, blocks=0)
        details = struct.pack("<BBQQQ", 0, 4, self.hash("RING"), count, self.hash(group))
        self.record("aging.compact.hccl_op_info", NODE, begin + 0.02, details, kind=10)

    def side_files(self, device):
        rates = {"hwts_frequency": "100", "aic_frequency": "1000", "aiv_frequency": "1000"}
        info = {
            "version": "1.0",
            "platform_version": str(self.platform),
            "pid": "4242",
            "pid_name": "train",
            "hostname": "node",
            "memoryTotal": 1 << 20,
            "netCard": [],
            "devices": "" if device is None else str(device),
            "CPU": [{"Id": 0, "Frequency": "100.000000"}],
            "DeviceInfo": [] if device is None else [{"id": device, "ai_core_num": 32, "aiv_num": 64, **rates}],
            **self.info,
        }
        title = "Host" if device is None else f"Device{device}"
        files = {
            "info.json": json.dumps(info),
            "start_info": json.dumps({"collectionTimeBegin": str(START_US), "clockMonotonicRaw": str(RAW_NS)}),
            "host_start.log": f"[{title}]\nclock_monotonic_raw: {RAW_NS}\ncntvct: {HOST_TICK}\ncntvct_diff: 0\n",
        }
        if self.finished:
            end = {"collectionTimeEnd": str(START_US + 10**7), "clockMonotonicRaw": str(RAW_NS + 10**10)}
            files["end_info"] = json.dumps(end)
        if device is not None:
            files["dev_start.log"] = f"clock_monotonic_raw: {RAW_NS}\ncntvct: {DEVICE_TICK}\n"
            files = {f"{name}.{device}": text for name, text in files.items()}
        counts = any(streams.get(self.pmu) for streams in self.device.values())
        sample = self.sample if counts else {**self.sample, "ai_core_profiling": "off"}
        return {**files, "sample.json": json.dumps({**sample, "devices": "64" if device is None else str(device)})}

    def write(self, parent, slice_records=None, name="PROF_000001_20231114221320000_AAAAAAAAAAAAAAAA"):
        """Write the capture, with so many records to a slice, and return its path."""
        root = Path(parent) / name
        dictionaries = {
            "unaging.additional.hash_dic": [b"%d:%s\n" % entry for entry in self.names.items()],
            "unaging.additional.type_info_dic": [
                f"{level}_{kind}:{text}\n".encode() for (level, kind), text in self.types.items()
            ],
        }
        for device, streams in [(None, {**dictionaries, **self.host}), *self.device.items()]:
            folder = root / ("host" if device is None else f"device_{device}")
            (folder / "data").mkdir(parents=True)
            for file, text in self.side_files(device).items():
                (folder / file).write_text(text)
            for stem, records in streams.items():
                step = slice_records or len(records) or 1
                parts = [b"".join(records[first : first + step]) for first in range(0, len(records), step)]
                write_slices(folder / "data", stem if device is None else f"{stem}.{device}", parts)
        return root


def write_slices(folder, stem, parts):
    for number, data in enumerate(parts):
        (folder / f"{stem}.slice_{number}").write_bytes(data)
        (folder / f"{stem}.slice_{number}.done").write_text(f"filesize:{len(data)}\n")


class Export:
    """Exports a capture, or a Capture that it writes below `tmp_path`, and checks the status and the ledger's sums."""

    def __init__(self, capture, tmp_path, *options, status=0):
        self.capture = capture.write(tmp_path) if isinstance(capture, Capture) else capture
        self.folder = Path(tmp_path) / "out"
        self.result = run("npuprof", "export", self.capture, "-o", self.folder, *options, status=status)
        self.ledger = read_json(self.folder / "diagnostics.json")
        for stream in self.ledger["streams"]:
            assert stream["read"] == stream["used"] + stream["skipped"] + stream["rejected"], stream
        self.codes = set(self.ledger["totals"])

    def table(self, name):
        return table(self.folder, name)

    def timeline(self):
        (path,) = self.folder.glob("msprof_[0-9]*.json")
        return read_json(path)

    def finding(self, code):
        return next(finding for finding in self.ledger["findings"] if finding["code"] == code)

    def stream(self, name):
        return next(stream for stream in self.ledger["streams"] if stream["name"] == name)
