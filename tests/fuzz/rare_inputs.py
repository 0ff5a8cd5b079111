"""Seeds for what the system tests do not forge: the layouts of older releases, and a framework beside its capture."""

import struct

from forge import DEVICE_TICK, HOST_TICK, NODE, RAW_NS, Capture, at, device_tick, write_slices
from harness import run
from torch_records import ALLOCATE, Recorder, settings
from usage import allocate

GRAPH = 'op_name:Default/Add-op1 op_type:Add input_id:0 input_format:NCHW input_data_type:43 input_shape:"2,3"'
GRAPH += ' output_id:0 output_format:2 output_data_type:1 output_shape:"6"\n'


def text_records():
    return {
        "Framework.host.vm.graph_desc_info": GRAPH.encode(),
        "Framework.host.vm.task_desc_info": b"Default/Add-op1 32 1 1\nDefault/AllReduce-op2 1 2 1\n",
        "Framework.host.vm.point": b"1 Default/Add-op1\n2 Default/Add-op1\n3 Default/AllReduce-op2\n",
    }


def binary_records():
    task = struct.pack("<HHI8x120s8x56sQQ5I", 0x5A5A, 23, 0, b"Default/Add-op1", b"Add", 1, 0, 0, 32, 1, 1, 1)
    tensors = struct.pack("<HHI8x3I22I", 0x5A5A, 24, 1, 1, 1, 2, *[0, 2, 1, 2, 3, *[0] * 6], *[1, 2, 1, 6, *[0] * 7])
    return {
        "Framework.task_desc_info": task.ljust(256, b"\0"),
        "Framework.tensor_data_info": tensors.ljust(256, b"\0"),
        "Framework.hash_dic": b"7:Default/Mul-op3\n",
    }


def write_job_layout(folder, streams):
    """Two steps, each with a start, a forward pass, an all-reduce and an end."""
    log, trace = Capture(platform=1), b""
    for start in 100, 200:
        log.task(start + 10, start + 20, 1, 1)
        log.task(start + 30, start + 40, 1, 2)
        for tag, offset in (256, 0), (1, 5), (3, 30), (4, 40), (2, 45), (255, 50):
            trace += struct.pack("<QHHQ", tag, 1, 1, device_tick(start + offset))
    streams |= {"hwts.data": b"".join(log.device[0]["hwts.data"]), "training_trace.data": trace}
    (folder / "data").mkdir(parents=True)
    (folder / "host_start.log.0").write_text(f"[Device0]\nclock_realtime: {at(0)}\n")
    (folder.parent / "profiler_info_0.json").write_text("{}")
    for stem, data in streams.items():
        write_slices(folder / "data", f"{stem}.0", [data])


def training():
    """The same on the host and the device, with memory, and with kinds of record that no table of the tests needs."""
    capture, recorder = Capture(), Recorder()
    for step, us in enumerate((100, 300), 1):
        ns = RAW_NS + us * 1000
        capture.mark(us, 0, index=step)
        capture.operator(us + 10, us + 20, "Default/MatMul-op1", 1, 10 * step, op_type="MatMul")
        capture.tensors(us + 8.1, "Default/MatMul-op1", [(0, 2, 1, [4, 8]), (0, 2, 1, [8, 2]), (1, 2, 1, [4, 2])])
        attributes = struct.pack("<Q4xQ", capture.hash("Default/MatMul-op1"), capture.hash("transpose"))
        capture.record("aging.compact.node_attr_info", NODE, us + 8.2, attributes)
        capture.counters(us + 20, 1, 10 * step, 5000, [1000])
        allocate(capture, us + 8, "Default/MatMul-op1", 4096 * step, 512, 512 * step, 4096)
        capture.collective(us + 30, us + 35)
        capture.transfer(us + 31, "Memcpy", 2, 10 * step + 1, size=1 << 20)
        capture.task(us + 40, us + 60, 2, 10 * step + 1)
        capture.mark(us + 90, 1, index=step)
        recorder.op(f"ProfilerStep#{step}", ns, ns + 95_000, 7)
        recorder.op("aten::mm", ns + 5000, ns + 10_000, 7, stack="a.py(1): f")
        recorder.task("MatMul", (ns + 6000, ns + 7000), (ns + 7500, ns + 9500), 7, 7)
        recorder.op("c10d::allreduce_", ns + 29_000, ns + 36_000, 7)
        recorder.memory(ns + 5500, ALLOCATE, 4096 * step, 512, (512 * step, 4096, 512), 7)
    capture.record("aging.additional.logic_stream_info", NODE, 1, struct.pack("<4I", 5, 2, 1, 2))
    capture.device[0]["hbm.data"] = [struct.pack("<8xIIQQ", n & 1, 0, 4096, at(100 * (n // 2 + 1))) for n in range(6)]
    return capture, recorder


def write_rare_inputs(folder):
    write_job_layout(folder / "text/profiler/JOB1", text_records())
    write_job_layout(folder / "binary/profiler/JOB2", binary_records())
    capture, recorder = training()
    capture.info["version"] = "2.0"
    capture.write(recorder.save(folder / "job_ascend_pt", settings("Level2")))
    run("npuprof", "analyse", folder / "job_ascend_pt", status=None)
    path = capture.write(folder / "profiler")
    (folder / "profiler/profiler_info_0.json").write_text("{}")
    pairs = [(RAW_NS + s * 10**9, HOST_TICK + s * 10**8, DEVICE_TICK + s * 10**8 + s * s * 500, 100) for s in range(5)]
    (path / "device_0/clock_pairs.0").write_text("".join("{} {} {} {}\n".format(*pair) for pair in pairs))
