"""Which channels start, with which blobs, and that their bytes reach the slices. threads: tsan"""

import json
import os
import struct
from pathlib import Path

import pytest
from collecting import (
    APP,
    OPEN,
    captures,
    channels,
    collect,
    data,
    driver_log,
    eventually,
    faults,
    launches,
    preloaded,
    running,
    slices,
    stream_stats,
    strings,
)
from harness import one

EVERYTHING = dict.fromkeys(
    (
        "l2",
        "sys_hardware_mem",
        "sys_io_profiling",
        "sys_interconnection_profiling",
        "dvpp_profiling",
        "sys_cpu_profiling",
    ),
    True,
)
ENGINES = list(range(135, 142))
LATE = (143, 144, 145)


def started(tmp_path, sim, **options):
    """The blob of each channel that started, in order, as words."""
    log = tmp_path / "log"
    capture, _ = collect(tmp_path, *OPEN, "finalize", sim=f"{sim},log={log}", **options)
    rows = [row for row in driver_log(log) if row["call"] == "start" and int(row["channel"]) not in LATE]
    assert all(row["status"] == "0" for row in rows) and channels(log, "stop") == channels(log, "start")
    return capture, {
        int(row["channel"]): [word for (word,) in struct.iter_unpack("<I", bytes.fromhex(row["blob"]))] for row in rows
    }


def test_the_default_blobs_of_a_910b(tmp_path):
    cube, vector = [0x4170416, 0x3020009, 0x303000C, 0x550054], [0xA0008, 0xB0009, 0xD000C, 0x550054]
    assert list(started(tmp_path, "chip=910b")[1].items()) == [
        (132, [100, 1]),
        (44, [20, 0, 0, 0, 0, 0, 1, 0x86000001, 1]),
        (50, [1, 0, 0, 0, 0, 0, 1, 0, 0, 0, 0]),
        (52, [0] * 14),
        (53, [3, 9, 0, 0xFFFFF, 8, *cube, 9, 0, 0xFFFFFFFF, 8, *vector, 0]),
    ]


def test_the_blobs_of_a_910(tmp_path):
    blobs = started(tmp_path, "chip=910", aic_metrics="ArithmeticUtilization")[1]
    assert list(blobs) == [44, 43, 45, 46] and blobs[43] == [0, 0, 0, 0, 7, *range(0x49, 0x50), 0, 0]


@pytest.mark.parametrize(
    "sim, options, wanted",
    [
        ("chip=910b", {"ai_core": False}, [44, 50, 52]),
        ("chip=910b", EVERYTHING, [1, 8, *ENGINES, 6, 4, 3, 9, 129, 130, 131, 142, 132, 133, 10, 44, 134, 50, 52, 53]),
        ("chip=910b,hide=134", {"l2": True, "aic_mode": "sample-based"}, [132, 44, 47, 50, 52, 54]),
        (
            "chip=910b,api-version=0x07241A",
            {"l2": True, "task_block": "all", "task_tsfw": True},
            [132, 44, 134, 50, 52, 53],
        ),
        ("chip=910", EVERYTHING, [7, 1, 8, 6, 4, 3, 9, 129, 130, 131, 142, 10, 44, 43, 45, 46, 47]),
        (
            "chip=310p",
            {**EVERYTHING, "aic_mode": "sample-based"},
            [7, 1, 8, *ENGINES, 3, 9, 130, 131, 142, 132, 10, 44, 43, 45, 47],
        ),
        (
            "chip=310b",
            {**EVERYTHING, "llc_profiling": "write"},
            [7, 8, *ENGINES, 6, 4, 130, 131, 142, 132, 10, 44, 47, 50, 52, 53],
        ),
        (
            "chip=910b",
            {"instr_profiling": True, "ai_core": False},
            [44, 50, 52, *range(11, 43), *range(55, 85), *range(86, 99)],
        ),
    ],
)
def test_the_driver_accepts_every_channel(tmp_path, sim, options, wanted):
    assert list(started(tmp_path, sim, **options)[1]) == wanted


def test_what_a_chip_lacks_is_named(tmp_path):
    capture, blobs = started(tmp_path, "chip=910", aic_metrics="MemoryAccess", instr_profiling=True)
    assert 43 not in blobs
    assert faults(capture) == {"not-offered": "this Ascend 910 offers nothing for --aic-metrics, --instr-profiling"}


def test_side_files_and_done_marks(tmp_path):
    mask = os.umask(0o077)
    try:
        capture, _ = collect(tmp_path, *OPEN, "kernels=1:Add", sim="chip=310p,host-cycles=0")
    finally:
        os.umask(mask)
    for folder, suffix in (("host", ""), ("device_0", ".0")):
        names = ["sample.json", *(name + suffix for name in ("info.json", "start_info", "end_info", "host_start.log"))]
        for path in (capture / folder / name for name in names):
            assert path.stat().st_mode & 0o777 == 0o640 and path.parent.stat().st_mode & 0o777 == 0o750
            assert path.with_name(path.name + ".done").read_text() == f"filesize:{path.stat().st_size}\n"
            assert "log" in path.name or "\n" not in path.read_text()
    path = one(capture, "device_0/data/hwts.data.0.slice_0")
    assert path.with_name(path.name + ".done").read_text() == "filesize:128\nstarttime:0\nendtime  :0\n"
    info = json.loads((capture / "device_0/info.json.0").read_text())
    assert (info["platform_version"], info["CPU"][0]["Frequency"]) == ("4", "")
    assert info["DeviceInfo"][0]["hwts_frequency"] == "38.400000"
    assert sorted(path.name for path in capture.iterdir()) == ["collector.json", "device_0", "host"]


@pytest.mark.parametrize("channel, stem, record_bytes", [(45, "hwts.data", 64), (44, "ts_track.data", 40)])
def test_every_byte_arrives_and_slices_end_on_records(tmp_path, channel, stem, record_bytes):
    total = 256 * 5 * 2500
    sim = f"chip=910,devices=2,raw={channel},raw-mbps=20,raw-bytes={total}"
    with running(APP, *OPEN, "device=1", "pause", env=preloaded(tmp_path, sim)) as job:
        job.paused()
        capture = eventually(lambda: captures(tmp_path)[0])
        eventually(
            lambda: all(sum(p.stat().st_size for p in slices(capture, f"device_{d}/{stem}")) == total for d in (0, 1))
        )
        job.finish()
    for device in (0, 1):
        name, first = f"device_{device}/{stem}", device << 56 | channel << 48
        assert data(capture, name) == struct.pack(f"<{total // 8}Q", *range(first, first + total // 8))
        sizes = [path.stat().st_size for path in slices(capture, name)]
        assert len(sizes) == 2 and sizes[0] >= 2 << 20 and sizes[0] % record_bytes == 0
        entry = stream_stats(capture, name)
        assert (entry["received_bytes"], entry["written_bytes"], entry["dropped_bytes"]) == (total, total, 0)
        assert 0 < entry["ring"]["highest_backlog_bytes"] <= total and entry["ring"]["longest_gap_ns"] > 0


def test_a_device_that_closes_is_stopped_at_once(tmp_path):
    log = tmp_path / "log"
    verbs = (*OPEN, "kernels=1:First", "reset=0", "pause", "device=0", "kernels=1:Again")
    with running(APP, *verbs, env=preloaded(tmp_path, f"chip=910,log={log}")) as job:
        job.paused()
        assert channels(log, "stop") == [44, 43, 45, 46]
        job.finish()
    capture = one(tmp_path, "PROF_*")
    assert launches(capture) == {"First": 1, "Again": 1} and len(data(capture, "device_0/hwts.data")) == 4 * 64


def test_the_ai_cpu_starts_late_and_its_names_go_to_the_dictionary(tmp_path):
    capture, _ = collect(tmp_path, *OPEN, "aicpu-names=Add,Eye", aicpu=True)
    assert len(data(capture, "device_0/aicpu.data")) == 256
    names = strings(capture)
    assert (names[0x0000E141001138D9], names[0x0000F0C700124FBD]) == ("Add", "Eye") and "last name" in names.values()


def test_string_ids_are_canns(tmp_path):
    capture, result = collect(tmp_path, "hash=BatchMatMulV2", *OPEN, "hash=", "hash=two\nlines")
    early, empty, broken = map(int, result.stdout.split())
    assert (early, empty) == (17632902103400014298, 2**64 - 1)
    assert (strings(capture)[early], strings(capture)[broken]) == ("BatchMatMulV2", "two lines")


def test_host_samplers(tmp_path):
    environment = preloaded(tmp_path, host_sys=["cpu", "mem", "network"], host_sys_usage=["cpu", "mem"])
    with running(APP, *OPEN, "pause", env=environment) as job:
        job.paused()
        capture = eventually(lambda: captures(tmp_path)[0])
        eventually(lambda: data(capture, "host/host_sys_mem.data").count(b"TimeStamp:") >= 2)
        name = Path(f"/proc/{job.pid}/comm").read_text().strip()
        job.finish()
    stamp, uptime, first_thread = (line.split() for line in data(capture, "host/host_cpu.data").splitlines()[:3])
    assert stamp[0] == b"time" and len(uptime) == 2 and len(first_thread) >= 39
    assert f"\n{job.pid} ({name}) ".encode() in data(capture, "host/host_cpu.data")
    assert all(len(line.split()) == 8 for line in data(capture, "host/host_mem.data").splitlines())
    assert b"lo:" in data(capture, "host/host_network.data") and b"\ncpu0 " in data(capture, "host/host_sys_cpu.data")
