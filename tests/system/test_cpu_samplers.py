"""The usage of each process, the PMU samplers of a device's CPUs, and its media engines."""

import struct

import pytest
from forge import RAW_NS, Capture, Export
from usage import balance, rows


def write(tmp_path, streams, host=(), **options):
    """A capture whose device has the control CPU 0 and the AI CPUs 1 and 12. Streams are lines or records."""
    capture = Capture(ai_ctrl_cpu_profiling_events="0x8,0x11", ts_cpu_profiling_events="0x8,0x11")
    capture.operator(10, 20, "add", 1, 1)
    for folder, given in (capture.device[0], streams), (capture.host, dict(host)):
        for stem, items in given.items():
            folder[stem] = [item if isinstance(item, bytes) else item.encode() + b"\n" for item in items]
    path = capture.write(tmp_path, **options)
    info = path / "device_0" / "info.json.0"
    info.write_text(info.read_text().replace('"ai_core_num"', '"ctrl_cpu": "0", "ai_cpu": "1,12", "ai_core_num"'))
    return path


def process(pid, name, jiffies, resident):
    """A round each second, in which all CPUs together spend 400 jiffies."""
    cpu, memory = [], []
    for turn, (spent, pages) in enumerate(zip(jiffies, resident)):
        head = [f"TimeStamp:{RAW_NS + (turn + 1) * 10**9}", f"Index:{turn}", "DataLen:1"]
        stat = f"{pid} ({name}) S 1 {'0 ' * 9}{spent - 1} 1 7 7 20 0"
        total = f"cpu  {100 * turn} 0 {100 * turn} {90_000 + 200 * turn} 0 0 0 0 {50 * turn} 0"
        cpu += [*head, stat, f"ProcessName:{name}", total, ""]
        memory += [*head, f"1000 {pages} 5 1 0 9 0", f"ProcessName:{name}", ""]
    return {f"{pid}-CpuUsage.data": cpu, f"{pid}-Memory.data": memory}


def processes():
    return process(7, "slogd", [500, 504, 508], [10, 11, 13]) | process(31, "a (b) c", [1, 101, 401], [70, 80, 90])


def test_processes_of_the_host_and_of_a_device(tmp_path):
    export = Export(write(tmp_path, processes(), host=process(900, "train", [5], [3])), tmp_path)
    assert not export.codes
    assert rows(export, "process_cpu_usage") == [
        ("host", 900, "train", "N/A"),
        (0, 31, "a (b) c", 50),
        (0, 7, "slogd", 1),
    ]
    assert rows(export, "process_mem") == [
        ("host", 900, "train", 1000, 3, 5),
        (0, 31, "a (b) c", 1000, 80, 5),
        (0, 7, "slogd", 1000, 11, 5),
    ]


def test_bad_lines_of_a_process_cost_their_round(tmp_path):
    streams = process(7, "slogd", [500, 504, 540], [10, 99, 20])
    streams["7-CpuUsage.data"][10] = "7 (slogd) S 1"
    streams["7-Memory.data"][9] = "1000 99"
    export = Export(write(tmp_path, streams), tmp_path, status=3)
    assert balance(export, "device_0/7-CpuUsage.data") == (11, 6, 1)
    assert rows(export, "process_cpu_usage") == [(0, 7, "slogd", 5)]
    assert rows(export, "process_mem") == [(0, 7, "slogd", 1000, 15, 5)]


def perf_sample(cpu, count, event, *frames, name="aicpu_scheduler"):
    head = f"{name}  1201/1207  [{cpu:03}]  5000.123456: {count:10} {event}: "
    return [head, *(f"\tffff0000081c2f{10 + i} {frame}" for i, frame in enumerate(frames)), ""]


def perf_lines():
    caller = "main+0x8 (/usr/bin/job)"
    return [
        *perf_sample(1, 600, "r11", "Compute+0x1c (/usr/lib64/libcpu_kernels.so)", caller),
        *perf_sample(1, 100, "raw 0x11", "Compute+0x40 (/usr/lib64/libcpu_kernels.so)"),
        *perf_sample(1, 300, "r11", "[unknown] ([unknown])", caller),
        *perf_sample(1, 5000, "r8", "Other+0x4 (/usr/lib64/libc.so)"),
        *perf_sample(0, 50, "r11", "arch_cpu_idle+0x18 ([kernel.kallsyms])", name="swapper"),
    ]


def test_the_control_and_ai_cpus(tmp_path):
    export = Export(write(tmp_path, {"ai_ctrl_cpu.data": perf_lines()}), tmp_path)
    assert not export.codes and balance(export, "device_0/ai_ctrl_cpu.data") == (10, 2, 0)
    assert rows(export, "ai_cpu_pmu_events") == [(0, "0x8", "Inst_retired", 5000), (0, "0x11", "Cpu_cycles", 1000)]
    assert rows(export, "ai_cpu_top_function") == [
        (0, "Compute", "/usr/lib64/libcpu_kernels.so", 700, 70),
        (0, "unknown", "[unknown]", 300, 30),
    ]
    assert rows(export, "ctrl_cpu_pmu_events") == [(0, "0x11", "Cpu_cycles", 50)]
    assert rows(export, "ctrl_cpu_top_function") == [(0, "arch_cpu_idle", "[kernel.kallsyms]", 50, 100)]


def test_odd_samples_of_perf(tmp_path):
    lines = [
        *perf_sample(12, 40, "r11", "T::operator+(int, T const&)+0x4 (/lib/a.so (deleted))", name=":12 [3]"),
        *perf_sample(1, 30, "r11"),
        perf_sample(1, 20, "r11")[0] + " ffff00 flat+0x1 (/lib/b.so)",
        perf_sample(1, 10, "r11")[0],
        "garbage",
        "\tffff00 stray+0x1 (/lib/b.so)",
        *perf_sample(5, 999, "r11", "unlisted+0x1 (/lib/b.so)"),
    ]
    export = Export(write(tmp_path, {"ai_ctrl_cpu.data": lines}), tmp_path, status=3)
    assert export.codes == {"bad-line", "kind-not-decoded"}
    assert sorted(rows(export, "ai_cpu_top_function")) == [
        (0, "T::operator+(int, T const&)", "/lib/a.so (deleted)", 40, 40),
        (0, "flat", "/lib/b.so", 20, 20),
        (0, "unknown", "[unknown]", 40, 40),
    ]


def scheduler_record(is_wide, address, cycles, event=0x8):
    pairs = [event, 2 * cycles, 0x11, cycles]
    if is_wide:
        return struct.pack("<I172xQQ14Q", 0xABABABAB, address, 77, *pairs, *[0] * 10)
    return struct.pack("<I88xIQ10Q", 0xABABABAB, address, 77, *pairs, *[0] * 6)


def scheduler_records(is_wide):
    return [scheduler_record(is_wide, 0x100 * k, 10 * k) for k in (1, 2, 3, 4, 5, 6, 4)]


@pytest.mark.parametrize("is_wide", [True, False])
def test_the_schedulers_cpu(tmp_path, is_wide):
    records = [*scheduler_records(is_wide), scheduler_record(is_wide, 0x100, 999, event=0x1000)]
    data = b"".join(records)[:-1] + b"\0" + records[0][:100]
    pieces = [data[i : i + 100] for i in range(0, len(data), 100)]
    export = Export(write(tmp_path, {"tscpu.data": pieces}, slice_records=1), tmp_path, status=3)
    assert export.codes == {"bad-field", "cut-record"}
    assert rows(export, "ts_cpu_pmu_events") == [(0, "0x8", "Inst_retired", 500), (0, "0x11", "Cpu_cycles", 250)]
    assert rows(export, "ts_cpu_top_function") == [
        (0, "0x400", 80, 32),
        (0, "0x600", 60, 24),
        (0, "0x500", 50, 20),
        (0, "0x300", 30, 12),
        (0, "0x200", 20, 8),
    ]


def media_lines():
    lines = ["timestamp dvpp_id engine_type engine_id all_time all_frame all_utilization"]
    for turn in (1, 2, 3):
        for kind, engine in (0, 1), (4, 0):
            totals = f"{7000 + 100 * turn * (1 + kind)} {40 + turn} {turn + kind}%"
            lines.append(f"{RAW_NS + turn * 10**8}: 0 {kind} {engine} {totals} 5 1 2% 5 1")
    return lines


def test_media_engines(tmp_path):
    bad = ["1: 0 0 1 9000 50 1% 5 1 2% 5", "1: 0 0 64 9000 50 1% 5 1 2% 5 1"]
    export = Export(write(tmp_path, {"dvpp.data": media_lines() + bad}), tmp_path, status=3)
    assert balance(export, "device_0/dvpp.data") == (6, 1, 2)
    assert rows(export, "dvpp") == [(0, 0, "VDEC", 1, 200, 2, 3), (0, 0, "VPC", 0, 1000, 2, 7)]


def all_streams():
    sums = {"ai_ctrl_cpu.data": perf_lines(), "tscpu.data": scheduler_records(True), "dvpp.data": media_lines()}
    return processes() | sums


def test_a_cut_has_its_own_processes_and_no_sums_of_the_whole(tmp_path):
    export = Export(write(tmp_path, all_streams()), tmp_path, "--from", "2500ms")
    assert rows(export, "process_cpu_usage") == [(0, 31, "a (b) c", 75), (0, 7, "slogd", 1)]
    assert not [path for pattern in ("dvpp*", "*_pmu_events*", "*_top_*") for path in export.folder.glob(pattern)]
