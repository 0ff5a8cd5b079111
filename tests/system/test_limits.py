"""Input past a limit in docs/limits.md is refused by name, within a cap on memory and on processor time."""

import json
import os
import resource
import struct
import tarfile

import pytest
from collecting import collect, collector_stats
from forge import Capture
from harness import SANITIZE, one, run
from test_host_samplers import cpu_lines, host, stat
from test_mindspore_inputs import HEADER, operator
from test_pack import BLOCK_BYTES, frame
from torch_records import Recorder

MIB = 1 << 20
MEMORY_CAP, CPU_CAP_S = 512 * MIB, 60 if SANITIZE else 10


def cap():
    resource.setrlimit(resource.RLIMIT_CPU, (CPU_CAP_S, CPU_CAP_S))
    # A sanitizer reserves terabytes of addresses.
    if not SANITIZE:
        resource.setrlimit(resource.RLIMIT_DATA, (MEMORY_CAP, MEMORY_CAP))


def capped(*arguments, status):
    result = run("npuprof", *arguments, "--jobs=2", status=status, preexec_fn=cap)
    return result.stdout + result.stderr


def grow(path, size):
    """By a hole, which takes no disk."""
    path.touch()
    os.truncate(path, size)


@pytest.fixture
def capture(tmp_path):
    forged = Capture()
    forged.operator(10, 20, "Add", stream=1, task=1)
    return forged.write(tmp_path)


@pytest.mark.parametrize("name", ["info.json", "sample.json", "host_start.log"])
def test_the_size_of_a_side_file(capture, name):
    grow(capture / "host" / name, 100 << 30)
    assert f"host/{name}: larger than the limit of {64 * MIB} bytes" in capped("check", capture, status=1)


@pytest.mark.parametrize(
    "start, times, words",
    [("[", 100_000, "maximum parsing depth"), ("{},", 5_000_000, f"past the limit of {2**23} JSON values")],
)
def test_the_depth_and_the_number_of_json_values(capture, start, times, words):
    (capture / "host/info.json").write_text('{"a":[' + start * times)
    message = capped("check", capture, status=1)
    assert "host/info.json: " in message and words in message


def test_the_size_of_the_clock_pairs(capture):
    grow(capture / "device_0/clock_pairs.0", 100 << 30)
    assert f"larger than the limit of {256 * MIB} bytes" in capped("check", capture, status=0)


def unmarked_slice(capture, stem):
    path = one(capture, f"*/data/*{stem}*.slice_0")
    one(path.parent, f"{path.name}.done").unlink()
    return path


def test_the_length_of_a_dictionary_line(capture):
    path = unmarked_slice(capture, "hash_dic")
    path.write_bytes(b"1:" + b"x" * (17 * MIB) + b"\n" + path.read_bytes())
    message = capped("export", capture, status=3)
    assert "cut-record" in message and "hash_dic.slice_0" in message
    assert ",Add," in one(capture, "*/op_summary_*.csv").read_text()


def test_the_expansion_of_a_slice(capture):
    path = unmarked_slice(capture, "stars_soc")
    path.with_name(path.name + ".zst").write_bytes(frame(path.read_bytes(), 1024 * MIB // BLOCK_BYTES))
    path.unlink()
    message = capped("check", capture, status=3)
    assert "expands past the limit" in message and "stars_soc.data.0.slice_0.zst" in message


def test_the_window_of_a_zstd_frame(tmp_path):
    two_gib = (31 - 10) << 3
    (tmp_path / "pack").write_bytes(struct.pack("<IBB", 0xFD2FB528, 0, two_gib) + frame(b"text")[6:])
    assert "pack: bad zstd data: Frame requires too much memory" in capped("check", tmp_path / "pack", status=1)


def test_the_size_of_a_tar_header(tmp_path):
    header = tarfile.TarInfo("name")
    header.type, header.size = tarfile.XHDTYPE, 1 << 32
    (tmp_path / "pack").write_bytes(frame(header.tobuf()))
    assert f"header of {1 << 32} bytes is past the limit" in capped("check", tmp_path / "pack", status=1)


def test_the_depth_of_the_search(capture, tmp_path):
    deep = tmp_path.joinpath("top", *"abcdefghijkl")
    deep.mkdir(parents=True)
    capture.rename(deep / capture.name)
    (deep / "loop").symlink_to(tmp_path / "top")
    assert "no capture here" in capped("check", tmp_path / "top", status=1)
    assert capture.name in capped("check", tmp_path / "top/a", status=0)


def test_the_length_of_a_pytorch_record(tmp_path):
    recorder = Recorder()
    recorder.op("aten::add", 1000, 2000)
    recorder.files["torch.op_range"] += struct.pack("<HI", 1, 17 * MIB) + b"\xff" * (17 * MIB)
    recorder.save(tmp_path / "job_ascend_pt")
    assert "torch.op_range" in capped("analyse", tmp_path / "job_ascend_pt", status=3)
    assert "aten::add" in one(tmp_path, "*/*/trace_view.json").read_text()


@pytest.mark.parametrize("row", [b",", b'"'], ids=["cells", "quote"])
def test_the_length_of_a_row(tmp_path, row):
    table = tmp_path / "op_summary.csv"
    table.write_bytes(HEADER.encode() + row)
    grow(table, 100 << 30)
    message = capped("analyse", tmp_path, status=1)
    assert "op_summary.csv: line 2: " in message and f"past the limit of {32 * MIB} bytes" in message


def test_the_size_of_a_memory_plan(tmp_path):
    grow(tmp_path / "memory_usage_0.pb", 100 << 30)
    assert f"memory_usage_0.pb: larger than the limit of {1 << 30} bytes" in capped("analyse", tmp_path, status=1)


@pytest.mark.parametrize("command", ["analyse", "report"])
def test_the_number_of_columns(tmp_path, command):
    (tmp_path / "op_summary.csv").write_text(HEADER.strip() + ",x" * 4_000_000)
    assert "op_summary.csv: line 1: past the limit of 65536 columns" in capped(command, tmp_path, status=1)


def test_the_text_above_a_header(tmp_path):
    (tmp_path / "op_summary.csv").write_text("x" * MIB + "\n" + HEADER)
    assert "op_summary.csv: missing columns" in capped("report", tmp_path, status=1)


@pytest.fixture
def tables(tmp_path):
    (tmp_path / "op_summary.csv").write_text(HEADER + operator("a", 100, 2))
    return tmp_path


def test_the_size_of_a_timeline_and_of_one_event(tables):
    grow(tables / "msprof_1.json", 100 << 30)
    assert "expected a list of events at byte 0" in capped("report", tables, "--json", status=0)
    (tables / "msprof_1.json").write_text('[{"args":[' + "{}," * 10_000_000 + "{}]}]")
    assert "MiB, so the host" in capped("report", tables, "--json", status=0)


@pytest.mark.parametrize("name", ["communication_matrix.json", "npuprof_summary.json"])
def test_the_size_of_an_earlier_result(tables, name):
    path, status = (tables / name, 1) if "summary" in name else (tables, 3)
    grow(tables / name, 100 << 30)
    assert f"{name}: larger than the limit of {256 * MIB} bytes" in capped("report", path, "--json", status=status)
    (tables / name).write_text('{"a":[' + "{}," * 5_000_000)
    assert f"{name}: past the limit of {2**23} JSON values" in capped("report", path, "--json", status=status)


def test_a_pipe_in_place_of_a_result_is_not_waited_for(tables):
    os.mkfifo(tables / "diagnostics.json")
    os.mkfifo(tables / "communication_matrix.json")
    assert "communication_matrix.json: not a regular file" in capped("report", tables, status=3)
    (tables / "communication_matrix.json").unlink()
    capped("report", tables, status=0)


def test_the_number_of_members_of_a_pack(tmp_path):
    """One folder over and over, which the zstd program packs into next to nothing."""
    folder = tarfile.TarInfo("folder")
    folder.type = tarfile.DIRTYPE
    (tmp_path / "pack").write_bytes(folder.tobuf() * 20_000)
    run("zstd", "-q", tmp_path / "pack")
    most = 10_000 + (tmp_path / "pack.zst").stat().st_size // 16
    assert f"more than the {most} members allowed" in capped("check", tmp_path / "pack.zst", status=1)


def test_device_ids(tmp_path):
    forged = Capture(devices=(63, 64))
    for device in 63, 64:
        forged.task(10, 20, 1, 1, device=device)
    streams = json.loads(capped("check", "--json", forged.write(tmp_path), status=0))["streams"]
    assert {stream["name"].split("/")[0] for stream in streams} == {"host", "device_63"}


def test_times_and_cpus(tmp_path):
    """The capture lasts 10 s."""
    forged = host({"host_cpu.data": [*cpu_lines(), stat(13, 5, 8191), stat(14, 5, 8192)]})
    for task, seconds in (2, 10), (3, 86_400 + 30):
        forged.task(seconds * 10**6, seconds * 10**6 + 1, 1, task)
    streams = json.loads(capped("check", "--json", forged.write(tmp_path), status=3))["streams"]
    rejected = {stream["name"]: stream["rejected"] for stream in streams if stream["rejected"]}
    assert rejected == {"host/host_cpu.data": 1, "device_0/stars_soc.data": 2}


def test_the_length_of_a_list_in_an_option(tmp_path):
    def record(length, status):
        options = "-o", tmp_path, "--export=off", "--msproftx=on", "--mstx-domain-include", "x" * length
        return run("npuprof", "record", *options, "--", "npuprof-sim", "run", "--steps=1", status=status).stderr

    record(1023, status=0)
    assert "1023" in record(1024, status=2)


def test_the_length_of_a_reported_record(tmp_path):
    """The call succeeds all the same, since the runtime would fail the user's launch with it."""
    capture, result = collect(tmp_path, "init", "long-record=65536", "long-record=65537")
    counts = collector_stats(capture)["host_records"]["variable"]
    assert result.stdout.split() == ["taken", "taken"] and (counts["written"], counts["dropped"]) == (1, 1)


@pytest.mark.parametrize(
    "key, row",
    [
        ("links", ["w", "HCCS", 0, 1, 2**51, 1]),
        ("operators", ["Add", "N/A", "N/A", 1, 2**51, 1, 1, 0, [0] * 7]),
        ("ranks", {"split_ns": [2**51, 0, 0, 0]}),
    ],
)
def test_the_sums_of_a_summary(tmp_path, key, row):
    summary = {"format": "npuprof-summary", "version": 1, "origin_ns": 1, "ranks": [], key: [row] * 4095}
    (tmp_path / "npuprof_summary.json").write_text(json.dumps(summary))
    capped("report", tmp_path, status=0)
    (tmp_path / "npuprof_summary.json").write_text(json.dumps(summary | {key: [row] * 4096}))
    assert "out of range" in capped("report", tmp_path, status=1)


def test_the_sum_of_a_tables_durations(tmp_path):
    (tmp_path / "op_summary.csv").write_text("Op Name,Task Duration(us)\n" + "a,86400000000\n" * 110_000)
    assert "add up to more than a century" in capped("report", tmp_path, status=1)
