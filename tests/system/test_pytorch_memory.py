"""The memory timeline of a training step that is small enough to follow by hand."""

import gzip
import json
import re
from xml.etree import ElementTree

import pytest
from harness import read_json, run
from scripts import python
from torch_records import ALLOCATE, BLOCK_FREE, CALL, FREE, RETURN, WALL_NS, Recorder, Tensor

PARAMETER, STATE, INPUT, TEMPORARY, ACTIVATION, GRADIENT, AUTOGRAD, UNKNOWN = range(8)
WAS_THERE, CREATED, CHANGED, DESTROYED = range(4)
US, GB = 1000, 1 << 30
BACKWARD = 1
weight, momentum = Tensor(0x1000, (10, 10)), Tensor(0x2000, (100,))
batch, product, scratch = Tensor(0x3000, (4, 10)), Tensor(0x4000, (4, 10)), Tensor(0x5000, (8,))
incoming, gradient = Tensor(0x6000, (4, 10)), Tensor(0x3000, (10, 10))  # the second reuses the batch's address


def training_step(names_parameters=True):
    recorder = Recorder()

    def op(name, us, *inputs, length=9, scope=0):
        recorder.op(name, us * US, (us + length) * US, inputs=inputs, scope=scope)

    def memory(us, address, size, **options):
        recorder.memory(us * US, ALLOCATE if size > 0 else FREE, address, size, (us * GB, 100 * GB, 0), **options)

    memory(1, batch.address, 512)
    recorder.python(9 * US, CALL, "Linear######1")
    op("aten::mm", 10, batch, weight)
    memory(11, product.address, 1024)
    memory(12, scratch.address, 2048)
    op("aten::fill_", 13, scratch, 0, length=1)
    memory(15, scratch.address, -2048)
    memory(16, 0x9000, 4096, tid=5, workspace=True)
    op("aten::relu_", 20, product)
    recorder.python(30 * US, RETURN)

    op("ReluBackward0", 31, length=5, scope=BACKWARD)
    op("aten::ones_like", 32, product, None, length=3)
    memory(33, incoming.address, 256)
    op("MmBackward0", 40, scope=BACKWARD)
    op("aten::mm", 41, batch, incoming, length=3)
    memory(42, 0x7000, 8192)
    memory(50, batch.address, -512)
    recorder.memory(51 * US, BLOCK_FREE, batch.address, -512, (0, 0, 0))
    op("CloneBackward0", 52, length=3, scope=BACKWARD)
    op("aten::clone", 53, Tensor(0x7000, (10, 10)), None, length=2)
    memory(54, gradient.address, 16384)
    op("torch::autograd::AccumulateGrad", 56, length=3, scope=BACKWARD)
    op("aten::detach", 57, gradient, length=1)

    recorder.python(59 * US, CALL, "optimizer.py(1): step")
    op("aten::_foreach_add_", 60, [momentum], [gradient], 1)
    op("aten::sub", 70, weight, momentum, 1, weight)  # out=weight
    recorder.python(80 * US, RETURN)
    memory(81, 0xA000, -32768)
    if names_parameters:
        recorder.parameters("Linear######1", module=[("weight", weight, None)])
        recorder.parameters("optimizer.py(1): step", optimizer=[(weight, gradient, {"momentum_buffer": momentum})])
    return recorder


def change(us, size, role, next_role=None):
    return [(us, CHANGED, -size, role), (us, CHANGED, size, role if next_role is None else next_role)]


EVENTS = [
    (None, WAS_THERE, 32768, UNKNOWN),
    (None, WAS_THERE, 400, PARAMETER),
    (None, WAS_THERE, 400, STATE),
    (1, CREATED, 512, INPUT),
    (11, CREATED, 1024, ACTIVATION),
    (12, CREATED, 2048, TEMPORARY),
    (15, DESTROYED, -2048, TEMPORARY),
    (16, CREATED, 4096, UNKNOWN),
    *change(20, 1024, ACTIVATION),
    (33, CREATED, 256, AUTOGRAD),
    (42, CREATED, 8192, AUTOGRAD),
    (50, DESTROYED, -512, INPUT),
    (54, CREATED, 16384, GRADIENT),
    *change(60, 400, STATE),
    *change(70, 400, PARAMETER),
    (81, DESTROYED, -32768, UNKNOWN),
]


@pytest.fixture
def folder(tmp_path):
    return training_step().save(tmp_path / "job_ascend_pt")


def export(folder, name, *options, status=0):
    path = folder.parent / "new" / name
    result = run("npuprof", "analyse", folder, "--memory-timeline", path, *options, status=status)
    return path, result.stdout + result.stderr


def raw_events(folder, *options, status=0):
    events = read_json(export(folder, "a.raw.json.gz", *options, status=status)[0])
    return [(None if ns == -1 else (ns - WALL_NS) // US, *rest) for ns, *rest in events]


def test_each_event_has_its_category(folder):
    assert raw_events(folder) == EVENTS
    assert not (folder / "ASCEND_PROFILER_OUTPUT").exists()


def test_the_sums_over_time(folder):
    rows, sizes = {}, [0] * 9
    for us, _, size, role in EVENTS:
        sizes[1 + role] += size
        rows[us] = list(sizes)
    text = export(folder, "a.json")[0].read_text()
    assert text == json.dumps([[WALL_NS // US + (us or 1) for us in rows], list(rows.values())])
    assert gzip.decompress(export(folder, "a.json.gz")[0].read_bytes()).decode() == text


def test_the_chart(folder):
    page = export(folder, "a.html")[0].read_text()
    chart = ElementTree.fromstring(re.search("<svg.*</svg>", page, re.S)[0])
    assert {"Max memory allocated: 81.00 GB", "Max memory reserved: 100.00 GB"} <= {text.text for text in chart}
    tops = {band[0].text: min(map(float, re.findall(r"V([\d.]+)", band.get("d")))) for band in chart if len(band)}
    bottom, peak = float(chart.find("path").get("d").split("V")[0].split()[1]), 32768 + 800 + 1024 + 4096 + 256 + 24576
    assert (bottom - tops["ACTIVATION"]) / (bottom - tops["Unknown"]) == pytest.approx(4384 / peak, abs=0.001)


def test_a_parameter_that_nothing_names_is_told_by_its_use(tmp_path):
    events = raw_events(training_step(names_parameters=False).save(tmp_path / "job_ascend_pt"))
    assert events[:3] == [EVENTS[0], (None, WAS_THERE, 400, PARAMETER), (None, WAS_THERE, 400, UNKNOWN)]


def test_an_input_that_comes_from_the_cpu(tmp_path):
    recorder, on_cpu = Recorder(), Tensor(batch.address, (4, 10), device="0;-1")
    recorder.memory(1 * US, ALLOCATE, on_cpu.address, 160, (0, 0, 0), device_type=0)
    recorder.op("aten::to", 2 * US, 4 * US, inputs=(on_cpu, 0))
    recorder.memory(3 * US, ALLOCATE, batch.address, 512, (0, 0, 0))
    recorder.python(5 * US, CALL, "Linear######1")
    recorder.parameters("Linear######1", module=[("weight", weight, None)])
    recorder.op("aten::mm", 6 * US, 7 * US, inputs=(batch, weight))
    folder = recorder.save(tmp_path / "job_ascend_pt")
    assert raw_events(folder, "--memory-device", "cpu") == [(1, CREATED, 160, INPUT)]
    assert raw_events(folder) == [(None, WAS_THERE, 400, PARAMETER), (3, CREATED, 512, INPUT)]


def test_a_malformed_tensor_is_damage(tmp_path):
    recorder = training_step()
    recorder.op("aten::neg_", 90 * US, 91 * US, inputs=(Tensor(weight.address, ("ten",)),))
    folder = recorder.save(tmp_path / "job_ascend_pt")
    assert raw_events(folder, status=3) == EVENTS
    path, said = export(folder, "b.json", "--strict", status=1)
    assert "data was lost" in said and not path.exists()


def test_what_cannot_be_made_is_said(folder, tmp_path):
    assert "has no memory of npu:3" in export(folder, "a.json", "--memory-device", "npu:3", status=1)[1]
    assert "expected cpu or npu:N" in export(folder, "a.json", "--memory-device", "gpu", status=1)[1]
    assert "takes no output folder, format or cut" in export(folder, "a.json", "--step", 1, status=1)[1]
    recorder = Recorder()
    recorder.op("aten::add", 1, 9, types="float;float")
    other = recorder.save(tmp_path / "other_ascend_pt")
    assert "profile_memory=True" in export(other, "a.json", status=1)[1]
    recorder.memory(2, ALLOCATE, 0x1000, 512, (0, 0, 0))
    assert "all memory is unknown" in export(recorder.save(other), "b.json")[1]
    assert "holds 2 profiles" in run("npuprof", "analyse", tmp_path, "--memory-timeline", "a", status=1).stderr
    assert [path.name for path in (tmp_path / "new").iterdir()] == ["b.json"]


def test_from_python(folder, tmp_path):
    script = f"""import types, npuprof
profile = types.SimpleNamespace(prof_if=types.SimpleNamespace(prof_path="{folder}"))
print(npuprof.export_memory_timeline(profile, "{tmp_path}/a.json", "npu:0"))
npuprof.export_memory_timeline("{folder}", "{tmp_path}/b.json")"""
    assert python(tmp_path, script).stdout == f"{tmp_path / 'a.json'}\n"
    assert read_json(tmp_path / "a.json") == read_json(tmp_path / "b.json") == read_json(export(folder, "c.json")[0])
