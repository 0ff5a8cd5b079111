"""npuprof analyse on what PyTorch itself records: operators, the queue, memory, Python frames, and damage to them."""

import json
import random
import sqlite3
import struct

import pytest
from harness import ns, read_csv, read_json, run
from torch_records import (
    ALLOCATE,
    BLOCK_FREE,
    C_CALL,
    C_RETURN,
    CALL,
    FREE,
    PID,
    RETURN,
    WALL_NS,
    Recorder,
    fields,
    settings,
    tagged,
)

QUEUE, BACKWARD = PID + 1, PID + 2
MB = 1 << 20


def analyse(folder, *options, status=0):
    result = run("npuprof", "analyse", folder, *options, status=status)
    return folder / "ASCEND_PROFILER_OUTPUT", result.stdout + result.stderr


def columns(path, *names):
    return [tuple(row[name].strip() for name in names) for row in read_csv(path)]


def events(output, **wanted):
    return [e for e in read_json(output / "trace_view.json") if all(e.get(k) == v for k, v in wanted.items())]


def query(output, sql, name="ascend_pytorch_profiler.db"):
    return sqlite3.connect(output / name).execute(sql).fetchall()


def training_step():
    recorder = Recorder()
    recorder.op("aten::empty", 2000, 2500)
    recorder.op("aclnnAdd", 3000, 4000)
    recorder.op("aten::add", 2000, 6000, sequence=5, types="float;Scalar", shapes="2,3;", stack="b.py(2): g;a.py(1): f")
    recorder.task("aclnnAdd", (3100, 3200), (7000, 8000), QUEUE)
    recorder.op("AddBackward0", 11000, 14000, BACKWARD, sequence=5, forward_thread=1)
    recorder.op("backward", 10000, 15000)
    recorder.op("ProfilerStep#3", 1000, 20000)
    return recorder


@pytest.fixture
def folder(tmp_path):
    return tmp_path / "job_ascend_pt"


def test_operators_nest_within_their_own_thread(folder):
    output, _ = analyse(training_step().save(folder))
    assert columns(output / "operator_details.csv", "Name", "Host Self Duration(us)", "Host Total Duration(us)") == [
        ("aten::add", "2.5", "4.0"),
        ("aten::empty", "0.5", "0.5"),
        ("aclnnAdd", "1.0", "1.0"),
        ("backward", "5.0", "5.0"),
        ("AddBackward0", "3.0", "3.0"),
    ]
    first = read_csv(output / "operator_details.csv")[0]
    assert (first["Input Shapes"], first["Call Stack"]) == ("2,3;\r\n", "b.py(2): g;\r\na.py(1): f")
    assert (output / "analyse.done").read_bytes() == b""


def test_trace_has_the_queue_and_the_arrows(folder):
    output, _ = analyse(training_step().save(folder))

    def where(**wanted):
        return [(e["tid"], ns(e["ts"]) - WALL_NS) for e in events(output, **wanted)]

    assert where(name="Enqueue@aclnnAdd") == where(cat="async_task_queue", ph="s") == [(PID, 3100)]
    assert where(name="Dequeue@aclnnAdd") == where(cat="async_task_queue", ph="f") == [(QUEUE, 7000)]
    assert (where(cat="fwdbwd", ph="s"), where(cat="fwdbwd", ph="f")) == ([(PID, 2000)], [(BACKWARD, 11000)])
    assert events(output, name="aten::add")[0]["args"]["Input type"] == "float;\r\nScalar"


def test_database_connects_both_ends(folder):
    output, _ = analyse(training_step().save(folder))
    named = """SELECT s.value, c.connectionId FROM PYTORCH_API a JOIN STRING_IDS s ON s.id = a.name
               JOIN CONNECTION_IDS c ON c.id = a.connectionId"""
    links = dict(query(output, named))
    assert links.keys() == {"Enqueue@aclnnAdd", "Dequeue@aclnnAdd", "aten::add", "AddBackward0"}
    assert links["Enqueue@aclnnAdd"] == links["Dequeue@aclnnAdd"] != links["aten::add"] == links["AddBackward0"]
    chain = "SELECT stackDepth, value FROM PYTORCH_CALLCHAINS c JOIN STRING_IDS s ON s.id = c.stack"
    assert query(output, chain) == [(0, "b.py(2): g"), (1, "a.py(1): f")]
    assert query(output, "SELECT * FROM STEP_TIME") == [(3, WALL_NS + 1000, WALL_NS + 20000)]
    assert not (output / "analysis.db").exists()


def test_equal_stacks_are_summed_and_folded(folder):
    recorder = Recorder()
    for start in range(0, 8000, 2000):
        recorder.op("aten::mul", start, start + 750, stack="b.py(2): g;a.py(1): f")
    recorder.op("aten::sub", 9000, 11000, stack="odd\rname\n")
    output, _ = analyse(recorder.save(folder))
    assert (output / "stacks_host.log").read_text() == "a.py(1): f;b.py(2): g 3\nodd name  2\n"


def test_counter_readings_become_wall_time(folder):
    recorder = Recorder()
    recorder.op("aten::add", 5_000_100, 5_000_150)
    output, _ = analyse(recorder.save(folder, settings(ticks=(50, 5_000_000, 70_000))))
    (event,) = events(output, cat="cpu_op")
    assert (ns(event["ts"]), ns(event["dur"])) == (WALL_NS + 70_000 + 2000, 1000)


def test_memory(folder):
    recorder = training_step()
    recorder.op("empty_tensor", 2100, 2400)
    recorder.memory(2200, ALLOCATE, 0x1000, 512, (MB + 512, 2 * MB, MB))
    recorder.memory(2300, ALLOCATE, 0x9000, 64, (64, 64, 64), device_type=0)
    recorder.memory(7500, ALLOCATE, 0x2000, 2048, (2048, 4096, 2048), QUEUE, workspace=True)
    recorder.memory(8500, FREE, 0x5000, -512, (MB, 2 * MB, MB))
    recorder.memory(9000, BLOCK_FREE, 0x1000, -512, (MB, 2 * MB, 0))
    recorder.memory(9250, FREE, 0x1000, -512, (MB // 2, 2 * MB, 0))
    recorder.memory(30000, ALLOCATE, 0x1000, 1536, (MB, 2 * MB, MB))
    recorder.memory(31000, ALLOCATE, 0x7000, 512, (MB, 2 * MB, MB), allocator=1)
    output, _ = analyse(recorder.save(folder))
    names = "Name", "Size(KB)", "Duration(us)", "Active Duration(us)", "Allocation Total Allocated(MB)"
    assert columns(output / "operator_memory.csv", *names, "Release Total Allocated(MB)") == [
        ("aten::empty", "0.5", "7.050", "6.800", "1.00048828125", "0.5"),
        ("aten::add", "2.0", "", "", "0.001953125", ""),
        ("", "1.5", "", "", "1.0", ""),
    ]
    components = [row["Component"] for row in read_csv(output / "memory_record.csv")]
    assert components == ["PTA", "PTA+GE", "WORKSPACE"] + ["PTA", "PTA+GE"] * 5
    assert query(output, "SELECT size, duration FROM OP_MEMORY") == [(512, 7050), (2048, None), (1536, None)]


def test_python_frames_and_collections(folder):
    recorder = Recorder()
    recorder.python(500, RETURN)
    recorder.python(1000, CALL, "train.py(9): main")
    for start, text in (2000, "Linear######11"), (4000, "Linear######22"), (6000, "Linear######11"):
        recorder.python(start, CALL, text)
        recorder.python(start + 1000, RETURN)
    recorder.python(8000, C_CALL, "<built-in function len>")
    recorder.python(8500, C_RETURN)
    recorder.collection(3000, 3500)
    output, _ = analyse(recorder.save(folder))
    frames = [(e["name"], ns(e["dur"]), *e["args"].values()) for e in events(output, cat="python_function")]
    assert frames == [
        ("train.py(9): main", 7500, 1, 0),
        ("nn.Module: Linear_0", 1000, 2, 1, 0),
        ("nn.Module: Linear_1", 1000, 4, 1, 1),
        ("nn.Module: Linear_0", 1000, 6, 1, 0),
        ("<built-in function len>", 500, 8, 1),
    ]
    assert [ns(e["dur"]) for e in events(output, cat="GC")] == [500]
    assert query(output, "SELECT endNs - startNs, globalTid FROM GC_RECORD") == [(500, PID << 32 | PID)]


@pytest.mark.parametrize("flags, stack_tag", [(b"\0", 6), (b"\0\0", 8)], ids=["6.0.rc2", "6.0.rc3"])
def test_earlier_operator_layouts(folder, flags, stack_tag):
    recorder = Recorder()
    fixed = struct.pack("<3q4Q", 1000, 3000, -1, PID, PID, PID, 0) + flags
    recorder.files["torch.op_range"] = tagged(1, fixed + fields({3: "aten::add", 4: "float", 5: "8", stack_tag: "f"}))
    output, _ = analyse(recorder.save(folder))
    assert columns(output / "operator_details.csv", "Name", "Input Shapes", "Call Stack") == [("aten::add", "8", "f")]


@pytest.mark.parametrize(
    "middle, active",
    [
        (struct.pack("<2q2b2B", MB, 7, 20, 3, ALLOCATE, 0), "1.0"),
        (struct.pack("<2q2bB", MB, 7, 20, 3, ALLOCATE), "1.0"),
        (struct.pack("<2b", 9, 3), ""),
    ],
    ids=["76", "75", "58"],
)
def test_earlier_memory_layouts(folder, middle, active):
    recorder = training_step()
    payload = struct.pack("<5q", 0x1000, 2200, 1024, 3 * MB, 4 * MB) + middle + struct.pack("<2Q", PID, PID)
    recorder.files["torch.memory_usage"] = tagged(1, payload)
    output, _ = analyse(recorder.save(folder))
    names = "Name", "Size(KB)", "Allocation Total Reserved(MB)", "Allocation Total Active(MB)", "Device Type"
    assert columns(output / "operator_memory.csv", *names) == [("aten::empty", "1.0", "4.0", active, "NPU:3")]


def test_earlier_python_files(folder):
    recorder = Recorder()
    for time, kind in (1000, CALL), (3000, RETURN):
        recorder.files["torch.python_func_call"] += tagged(
            1, struct.pack("<3QB", time, PID, PID, kind) + tagged(2, "f")
        )
    recorder.files["torch.python_module_call"] = tagged(
        1, struct.pack("<3Q", 0, PID, PID) + fields({2: "9", 3: "Conv"})
    )
    output, _ = analyse(recorder.save(folder))
    assert [(e["name"], ns(e["dur"])) for e in events(output, cat="python_function")] == [("nn.Module: Conv_0", 2000)]


def test_names_stay_text(folder):
    name = '=cmd|"a",b\n\\é'
    recorder = Recorder()
    recorder.op(name, 1000, 2000)
    recorder.op(b"bad\xff", 3000, 4000)
    output, _ = analyse(recorder.save(folder))
    assert [row["Name"] for row in read_csv(output / "operator_details.csv")] == [name, "bad\ufffd"]
    assert [e["name"] for e in events(output, cat="cpu_op")] == [name, "bad\ufffd"]
    assert "spreadsheet-formula" in (output / "diagnostics.json").read_text()


def one_op(name, start, end):
    recorder = Recorder()
    recorder.op(name, start, end)
    return bytes(recorder.files["torch.op_range"])


GOOD, LATER = one_op("first", 1000, 2000), one_op("last", 5000, 6000)


@pytest.mark.parametrize(
    "data, code, offset",
    [
        (GOOD + LATER + GOOD[:-1], "cut-record", len(GOOD + LATER)),
        (GOOD + LATER + bytes(4096), "cut-record", len(GOOD + LATER)),
        (GOOD + b"\xff" * 13 + LATER, "stray-bytes", len(GOOD)),
        (GOOD + one_op("backwards", 4000, 3000) + LATER, "bad-time", len(GOOD)),
        (GOOD + tagged(1, GOOD[6:-1]) + LATER, "bad-count", len(GOOD)),
    ],
    ids=["cut", "zeros", "stray", "backwards", "short-text"],
)
def test_damage_is_located_and_sound_records_are_kept(folder, data, code, offset):
    recorder = Recorder()
    recorder.files["torch.op_range"] = data
    recorder.save(folder)
    output, _ = analyse(folder, "--strict", status=1)
    assert not output.exists()
    output, said = analyse(folder, status=3)
    assert "FRAMEWORK/torch.op_range" in said and not (output / "analyse.done").exists()
    assert columns(output / "operator_details.csv", "Name") == [("first",), ("last",)]
    (finding,) = read_json(output / "diagnostics.json")["findings"]
    assert (finding["code"], finding["file"], finding["offset"]) == (code, "FRAMEWORK/torch.op_range", offset)


def test_any_corruption_leaves_whole_files_and_a_balanced_ledger(folder):
    generator = random.Random(5)
    for _ in range(25):
        recorder = training_step()
        recorder.memory(2200, ALLOCATE, 0x1000, 512, (MB, MB, MB))
        recorder.memory(2300, FREE, 0x1000, -512, (MB, MB, MB))
        recorder.python(1000, CALL, "Linear######1")
        recorder.collection(3000, 3500)
        for data in recorder.files.values():
            for _ in range(3):
                data[generator.randrange(len(data))] = generator.choice((0, 1, 127, 255))
        result = run("npuprof", "analyse", recorder.save(folder), status=None)
        assert result.returncode in (0, 3), result.stderr
        output = folder / "ASCEND_PROFILER_OUTPUT"
        read_json(output / "trace_view.json")
        for stream in read_json(output / "diagnostics.json")["streams"]:
            assert stream["read"] == stream["used"] + stream["skipped"] + stream["rejected"]


def test_a_failure_writes_nothing_and_spares_the_other_folders(tmp_path):
    good, bad = (training_step().save(tmp_path / "in" / node / "rank_ascend_pt") for node in ("node1", "node0"))
    (bad / "profiler_info.json").write_text('{"config": ')
    result = run("npuprof", "analyse", tmp_path / "in", "-o", tmp_path / "out", status=3)
    assert str(bad / "profiler_info.json") in result.stderr
    assert list(tmp_path.rglob("analyse.done")) == [tmp_path / "out/node1/rank_ascend_pt/analyse.done"]
    analyse(bad, status=1)
    assert not (bad / "ASCEND_PROFILER_OUTPUT").exists()
    assert not (good / "ASCEND_PROFILER_OUTPUT").exists()


def test_a_rerun_replaces_its_own_files_only(folder):
    recorder = training_step()
    recorder.memory(2200, ALLOCATE, 0x1000, 512, (MB, MB, MB))
    output, _ = analyse(recorder.save(folder))
    first = {path.name: path.read_bytes() for path in output.iterdir()}
    analyse(folder, "--jobs", "1")
    assert {path.name: path.read_bytes() for path in output.iterdir()} == first
    assert {name: (folder / "FRAMEWORK" / name).read_bytes() for name in recorder.files} == recorder.files

    (output / "mine.csv").write_text("kept")
    (folder / "FRAMEWORK" / "torch.memory_usage").unlink()
    analyse(folder, "--format", "csv")
    gone = {"operator_memory.csv", "memory_record.csv"}
    assert {path.name for path in output.iterdir()} == first.keys() - gone | {"mine.csv"}


@pytest.mark.parametrize("rank", [3, "3"])
def test_settings_choose_the_formats_and_the_name(folder, rank):
    training_step().save(folder, {**settings(_export_type="db"), "rank_id": rank})
    (folder / "profiler_metadata.json").write_text(json.dumps({"distributed_args": {"world_size": 8}}))
    output, _ = analyse(folder)
    name = "ascend_pytorch_profiler_3.db"
    assert {path.name for path in output.iterdir()} == {name, "diagnostics.json", "analyse.done"}
    assert query(output, "SELECT * FROM RANK_DEVICE_MAP", name) == [(3, -1)]
    assert ("distributed_args", '{"world_size": 8}') in query(output, "SELECT * FROM META_DATA", name)


def test_what_is_missing_or_unread_is_named(folder, tmp_path):
    assert "nothing to analyse" in analyse(tmp_path, status=1)[1]
    assert "pytorch or mindspore" in analyse(tmp_path, "--framework", "jax", status=2)[1]
    recorder = training_step()
    recorder.files["torch.of_a_later_release"] = b""
    recorder.save(folder)
    (folder / "profiler_info.json").unlink()
    (folder / "profiler_metadata.json").write_text('{"loss": NaN}')
    _, said = analyse(folder)
    assert "profiler_metadata.json" in said
    assert "profiler_info.json is missing" in said and "torch.of_a_later_release" in said
