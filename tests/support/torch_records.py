"""Writes the files that torch_npu leaves in a *_ascend_pt folder, record by record."""

import json
import struct
from collections import defaultdict
from typing import NamedTuple

PID = 4000
WALL_NS = 1_780_000_000_000_000_000  # what the settings below add to a monotonic time
ALLOCATE, FREE, BLOCK_FREE = range(3)
CALL, RETURN, C_CALL, C_RETURN = range(4)
HEADER = struct.Struct("<HI")


def tagged(tag, payload):
    payload = payload.encode() if isinstance(payload, str) else payload
    return HEADER.pack(tag, len(payload)) + payload


def fields(texts):
    return b"".join(tagged(tag, text) for tag, text in texts.items() if text is not None)


def split_records(data):
    """The type and payload of each record of a framed file."""
    offset = 0
    while offset < len(data):
        kind, length = HEADER.unpack_from(data, offset)
        offset += HEADER.size + length
        yield kind, data[offset - length : offset]


def settings(level="Level1", ticks=None, **choices):
    """profiler_info.json. `ticks` is the counter's MHz, one reading, and the monotonic time of that reading."""
    freq, start_cnt, start_monotonic = ticks or (100, 0, 0)
    return {
        "config": {
            "common_config": {"activities": ["ProfilerActivity.CPU", "ProfilerActivity.NPU"]},
            "experimental_config": {"_profiler_level": level, "_export_type": ["text"], **choices},
        },
        "start_info": {
            "syscnt_enable": bool(ticks),
            "freq": freq,
            "start_cnt": start_cnt,
            "start_monotonic": start_monotonic,
        },
        "end_info": {"collectionTimeEnd": WALL_NS + 10**12, "MonotonicTimeEnd": 10**12},
    }


class Tensor(NamedTuple):
    """Of floats. `device` is PyTorch's type and index."""

    address: int
    sizes: tuple
    device: str = "20;0"

    def __str__(self):
        return f"0x1;{self.address:#x};float;4;{','.join(map(str, self.sizes))};;{self.device}"


def input_fields(inputs):
    """Each input is a Tensor, a list of them, None or a number."""
    types = {Tensor: "float", list: "TensorList", type(None): "None", int: "Scalar"}
    lists = ("".join(f"{tensor})" for tensor in each) for each in inputs if type(each) is list)
    tensors = (str(each) for each in inputs if type(each) is Tensor)
    return {3: ";".join(types[type(each)] for each in inputs), 5: ")".join(tensors), 6: "}".join(lists)}


class Recorder:
    """Times are raw readings: monotonic nanoseconds, or ticks."""

    def __init__(self, pid=PID):
        self.pid = pid
        self.files = defaultdict(bytearray)
        self.keys = {}
        self.correlation = 0

    def op(
        self,
        name,
        start,
        end,
        tid=None,
        sequence=-1,
        forward_thread=0,
        types=None,
        shapes=None,
        stack=None,
        inputs=(),
        scope=0,
    ):
        tid = tid or self.pid
        fixed = struct.pack("<3q4Q2B", start, end, sequence, self.pid, tid, tid, forward_thread, scope, 0)
        texts = {2: name, 3: types, 4: shapes, **(input_fields(inputs) if inputs else {}), 8: stack}
        self.files["torch.op_range"] += tagged(1, fixed + fields(texts))

    def mark(self, name, time, kind, correlation, tid):
        fixed = struct.pack("<q4Q", time, kind, correlation, tid, self.pid)
        self.files["torch.op_mark"] += tagged(2, fixed + tagged(1, name))

    def task(self, name, enqueue, dequeue, queue_tid, tid=None):
        """One trip through the task queue; `enqueue` and `dequeue` are each a start and an end."""
        self.correlation += 1
        for kind, time in enumerate((*enqueue, *dequeue)):
            self.mark(name, time, kind, self.correlation if kind else 0, queue_tid if kind >= 2 else tid or self.pid)

    def memory(self, time, action, address, size, totals, tid=None, device_type=20, workspace=False, allocator=0):
        stream, device = 7, 0
        record = struct.pack(
            "<7q2b3B", address, time, size, *totals, stream, device_type, device, workspace, action, allocator
        )
        self.files["torch.memory_usage"] += tagged(3, record + struct.pack("<2Q", tid or self.pid, self.pid))

    def python(self, time, kind, text=None, tid=None):
        if text and text not in self.keys:
            self.keys[text] = len(self.keys) + 100
            self.files["torch.python_tracer_hash"] += tagged(4, struct.pack("<Q", self.keys[text]) + tagged(1, text))
        record = struct.pack("<4QB", time, tid or self.pid, self.pid, self.keys.get(text, 0), kind)
        self.files["torch.python_tracer_func"] += record

    def parameters(self, call, module=(), optimizer=()):
        """Those of a Python call. A module has (name, tensor, gradient), and an optimizer (tensor, gradient, state)."""
        items = [f"{name}){tensor}){gradient or ''}" for name, tensor, gradient in module]
        for tensor, gradient, state in optimizer:
            items.append(f"{tensor}){gradient or ''})" + "".join(f"{key}>{each}]" for key, each in state.items()))
        record = struct.pack("<Q", self.keys[call]) + tagged(1 if module else 2, "}".join(items))
        self.files["torch.param_tensor_info"] += tagged(5, record)

    def collection(self, start, end):
        self.files["torch.gc_record"] += struct.pack("<3Q", self.pid, start, end)

    def save(self, folder, info=None):
        (folder / "FRAMEWORK").mkdir(parents=True, exist_ok=True)
        for name, data in self.files.items():
            (folder / "FRAMEWORK" / name).write_bytes(data)
        info = info or settings()
        sides = {"CPU": self.files.get("torch.op_range"), "NPU": list(folder.glob("PROF_*"))}
        if "common_config" in info.get("config", {}):
            activities = [f"ProfilerActivity.{side}" for side in sides if sides[side]]
            info["config"]["common_config"]["activities"] = activities
        (folder / "profiler_info.json").write_text(json.dumps(info, indent=4))
        return folder
