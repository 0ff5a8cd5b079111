"""The host's samplers, whose files are lines of /proc, iotop, perf and ltrace."""

import re
from pathlib import Path

from forge import RAW_NS, START_US, Capture, Export
from harness import one, run
from usage import balance, counters, rows, slices

SECOND = 10**6  # in microseconds


def host(streams):
    capture = Capture(host_disk_freq=50)
    capture.operator(10, 20, "add", 1, 1)
    cards = [{"netCardName": name, "speed": 1000} for name in ("eth0", "eth1")]
    capture.info |= {"cpuNums": 4, "sysClockFreq": 100, "netCard": cards}
    for stem, lines in streams.items():
        capture.host[stem] = [line.encode() + b"\n" for line in lines]
    return capture


def stat(thread, jiffies, cpu, name="train"):
    return f"{thread} ({name}) R 1 {'0 ' * 9}{jiffies - 1} 1 {'0 ' * 23}{cpu} 0 0"


def cpu_lines(name="train"):
    lines = []
    for second, first, other in [(1, 1, 1), (2, 51, 21), (3, 151, 21)]:
        lines += [f"time {RAW_NS + second * 10**9}", f"{5000 + second}.00 1.00"]
        lines += [stat(10, first, 0), stat(11, other, 2, name), stat(12, 5, 3)]
    return lines


def memory_lines():
    return [f"{RAW_NS + second * 10**9} 90000 {pages} 1 1 0 1 0" for second, pages in [(1, 65536), (2, 131072), (3, 0)]]


def network_lines():
    lines = []
    for second, total in [(1, 0), (2, 12_800_000), (3, 19_200_000)]:
        lines.append(f"time {RAW_NS + second * 10**9}")
        lines += [f"{name:>6}: {total} {'0 ' * 7}{total} {'0 ' * 7}" for name in ("lo", "eth0", "eth1")]
    return lines


def disk_lines():
    return [
        f"start_time {RAW_NS + 10**9}",
        "10:00:00 Total DISK READ :       0.00 B/s | Total DISK WRITE :       0.00 B/s",
        "    TIME  PID  PRIO  USER     DISK READ  DISK WRITE  SWAPIN      IO    COMMAND",
        "10:00:00  4242 be/4 user        2.00 M/s  512.00 B/s  0.00 % 12.50 % train",
        "10:00:00  4242 be/4 user       16.00 K/s    8.00 K/s  ?unavailable?  train",
    ]


def call_lines():
    now = START_US // SECOND
    return {
        "host_syscall.data": [
            "5000001.000 ( 0.250 ms): train/10 read(fd: 3</a/b>, count: 8) = 8",
            "5000002.000 (         ): train/11 futex(uaddr: 0x1, op: WAIT) ...",
            "5000003.000 ( 0.750 ms): train/10 read(fd: 3, count: 8) = 8",
            "5000002.000 ( 2.000 ms): train/11  ... [continued]: futex()) = 0",
        ],
        "host_pthreadcall.data": [
            f"[pid 10] {now}.005000 libx.so->pthread_create(0x1, 0) = 0 <0.000400>",
            f"[pid 10] {now}.006000 libx.so->pthread_join(0x1, 0 <unfinished ...>",
            f"[pid 10] {now}.006600 <... pthread_join resumed> ) = 0 <0.000600>",
        ],
    }


def usage(export, name):
    return [(us / SECOND, values["Usage(%)"]) for us, values in counters(export)[name]]


def test_cpu_also_of_a_thread_with_blanks_in_its_name(tmp_path):
    export = Export(host({"host_cpu.data": cpu_lines("a (b) c")}).write(tmp_path, slice_records=3), tmp_path)
    assert usage(export, "CPU 0") == [(1, 50), (2, 100)]
    assert usage(export, "CPU 2") == [(1, 20), (2, 0)]
    assert usage(export, "CPU Avg") == [(1, 17.5), (2, 25)]
    assert rows(export, "host_cpu_usage") == [("host", 4, 3, 2)]


def test_a_bad_line_costs_only_itself(tmp_path):
    lines = cpu_lines()
    lines[8] = lines[8][:30]
    export = Export(host({"host_cpu.data": lines}), tmp_path, status=3)
    assert usage(export, "CPU 0") == [(1, 50), (2, 100)]
    assert "CPU 2" not in counters(export)
    assert balance(export, "host/host_cpu.data") == (14, 0, 1)


def test_memory_network_and_disk(tmp_path):
    streams = {"host_mem.data": memory_lines(), "host_network.data": network_lines(), "host_disk.data": disk_lines()}
    export = Export(host(streams), tmp_path)
    assert usage(export, "Memory Usage") == [(1, 25), (2, 50), (3, 0)]
    assert rows(export, "host_mem_usage") == [("host", 1048576, 524288, 655360)]
    assert usage(export, "Network Usage") == [(1, 20.48), (2, 10.24)]
    assert rows(export, "host_network_usage") == [("host", 244140.625, 50000, 62500)]
    assert usage(export, "Disk Usage") == [(1, 12.5)]
    assert rows(export, "host_disk_usage") == [("host", 2048, 2560, 8, 10)]


def test_calls_into_the_system_also_when_interrupted(tmp_path):
    export = Export(host(call_lines()), tmp_path)
    assert slices(export, "OS Runtime API") == [
        ("read", 10, 1000, 250),
        ("futex", 11, 2000, 2000),
        ("read", 10, 3000, 750),
        ("pthread_create", 10, 5000, 400),
        ("pthread_join", 10, 6000, 600),
    ]
    assert rows(export, "os_runtime_statistic")[:2] == [
        ("host", 4242, 11, "futex", 50, 2000, 1, 2000, 2000, 2000),
        ("host", 4242, 10, "read", 25, 1000, 2, 500, 750, 250),
    ]


def test_perf_with_a_clock_of_its_own_begins_at_the_start(tmp_path):
    lines = ["77.000 ( 0.100 ms): read(fd: 3) = 8", "78.500 ( 0.100 ms): write(fd: 3) = 8"]
    export = Export(host({"host_syscall.data": lines}), tmp_path)
    assert slices(export, "OS Runtime API") == [("read", 4242, 0, 100), ("write", 4242, 1500, 100)]


def test_large_pages_and_cards_without_a_speed(tmp_path):
    capture = host({"host_mem.data": memory_lines(), "host_network.data": network_lines()})
    capture.info |= {"pageSize": 65536, "memoryTotal": 1 << 24, "netCard": []}
    export = Export(capture, tmp_path)
    assert usage(export, "Memory Usage")[0] == (1, 25)
    assert rows(export, "host_network_usage") == [("host", "N/A", 50000, 62500)]


def system_lines():
    """Two CPUs were idle since boot. Now one is half busy, and one waits for I/O a fifth of the time."""
    cpu, memory = [], []
    for turn in (0, 1, 2):
        head = [f"TimeStamp:{RAW_NS + (turn + 1) * 10**9}", f"Index:{turn}", "DataLen:1"]
        first, second = (40 * turn, 0, 10 * turn, 9000 + 50 * turn, 0), (0, 0, 0, 9000 + 80 * turn, 20 * turn)
        for name, states in [("cpu ", map(sum, zip(first, second))), ("cpu0", first), ("cpu1", second)]:
            cpu += head if name == "cpu " else []
            cpu.append(f"{name} {' '.join(map(str, states))} 0 0 0 0 0")
        cpu.append("")
        sizes = {"MemTotal": 900, "MemFree": 100 + turn * turn, "Buffers": 3, "Cached": 4, "SwapCached": 99, "Shmem": 5}
        sizes |= {"CommitLimit": 6, "Committed_AS": 7}
        memory += [*head, *(f"{key}:  {size} kB" for key, size in sizes.items())]
        memory += ["HugePages_Total:  8", "HugePages_Free:  2", ""]
    return {"host_sys_cpu.data": cpu, "host_sys_mem.data": memory}


def test_totals_of_the_host_and_of_a_device_cover_the_collection_alone(tmp_path):
    capture = host(system_lines())
    capture.device[0]["SystemCpuUsage.data"] = capture.host["host_sys_cpu.data"]
    path = capture.write(tmp_path)
    info = path / "device_0" / "info.json.0"
    info.write_text(info.read_text().replace('"ai_core_num"', '"ctrl_cpu": "0", "ai_cpu": "1,2", "ai_core_num"'))
    export = Export(path, tmp_path)
    assert rows(export, "cpu_usage") == [
        ("host", "host", 20, 5, 10, 0, 0, 65),
        (0, "ctrlcpu", 40, 10, 0, 0, 0, 50),
        (0, "aicpu", 0, 0, 20, 0, 0, 80),
    ]
    assert rows(export, "sys_mem") == [("host", 900, 101, 3, 4, 5, 6, 7, 8, 2)]


def test_our_collectors_files_are_read_whole(tmp_path):
    options = ["--host-sys", "cpu,mem,network", "--host-sys-usage", "cpu,mem"]
    run("npuprof", "record", "-o", tmp_path, *options, "--", "npuprof-sim", "run", "--steps", 1)
    export = Export(one(tmp_path, "PROF_*"), tmp_path)
    for stem in ("host_cpu", "host_mem", "host_network", "host_sys_cpu", "host_sys_mem"):
        used, _, rejected = balance(export, f"host/{stem}.data")
        assert used and not rejected, stem
    total = int(re.search(r"MemTotal: *(\d+)", Path("/proc/meminfo").read_text())[1])
    assert rows(export, "sys_mem")[0][1] == total
