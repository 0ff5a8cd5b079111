"""The samplers of a device's own CPUs, memory and processes, on channel 145. threads: tsan"""

import resource

import pytest
from collecting import APP, DRIVER, OPEN, captures, data, driver_log, eventually, faults, preloaded, running
from harness import one, run, table

BOTH = ("--sys-profiling=on", "--sys-pid-profiling=on")


def sample(folder, *flags, sim="", until=lambda capture: True, **options):
    """Samples device 0 until its capture is as wanted. Returns the capture, stderr and the daemon's calls."""
    log = folder / "log"
    command = ["npuprof", "sample", "-o", folder, "--export=off", "--ai-core=off", "--sys-hardware-mem=off", *flags]
    with running(*command, env={**DRIVER, "NPUPROF_SIM": f"{sim},log={log}"}, **options) as job:
        eventually(lambda: (captures(folder)[0] / "device_0/info.json.0").exists() and until(captures(folder)[0]))
        job.terminate()
        errors = job.finish()[1]
    return one(folder, "PROF_*"), errors, [row for row in driver_log(log) if row["call"] in ("launch", "close")]


def has_rounds(stem, count=3):
    return lambda capture: data(capture, f"device_0/{stem}").count(b"TimeStamp:") >= count


def test_the_tables_hold_what_the_device_did(tmp_path):
    """Each of the eight CPUs spends a round's ten ticks as 2, 1 and 7, and each process one of all eighty."""
    capture, errors, calls = sample(tmp_path, *BOTH, until=has_rounds("101-CpuUsage.data"))
    assert errors == "" and [row["call"] for row in calls] == ["launch", "close"]
    run("npuprof", "export", "--strict", capture, "-o", tmp_path / "out")

    def cells(name, *columns):
        return sorted([row[column] for column in columns] for row in table(tmp_path / "out", name))

    assert cells("cpu_usage", "Cpu Type", "User(%)", "Sys(%)", "Idle(%)") == [
        ["aicpu", "20.0", "10.0", "70.0"],
        ["ctrlcpu", "20.0", "10.0", "70.0"],
    ]
    assert cells("sys_mem", "Memory Total(kB)", "Huge Pages Free(pages)") == [["4000000", "48"]]
    assert cells("process_cpu_usage", "Name", "CPU(%)") == [["worker100", "1.25"], ["worker101", "1.25"]]
    assert cells("process_mem", "PID", "Resident(pages)") == [["100", "1200"], ["101", "1200"]]


def test_the_process_is_told_what_the_vendors_collector_tells_it(tmp_path):
    flags = (*BOTH, "--sys-cpu-profiling=on", "--sys-sampling-freq=5")
    launch = sample(tmp_path, *flags, until=has_rounds("Memory.data", 1))[2][0]
    assert launch["arguments"].split(",", 4)[4] == (
        "cpu_profiling:on,aiCtrlCpuProfiling:on,ai_ctrl_cpu_profiling_events:0x8,0x11,cpu_sampling_interval:20,"
        "hscb:off,sys_profiling:on,sys_sampling_interval:200,pid_profiling:on,pid_sampling_interval:100,"
    )


def test_more_processes_than_open_files(tmp_path):
    def limit_files():
        resource.setrlimit(resource.RLIMIT_NOFILE, (64, 64))

    last = has_rounds("149-Memory.data", 2)
    capture, errors, _ = sample(tmp_path, *BOTH, sim="device-processes=50", until=last, preexec_fn=limit_files)
    assert errors == "" and len(list(capture.glob("device_0/data/*-*.slice_0.done"))) == 100


def test_what_is_no_packet_is_kept_and_named(tmp_path):
    sim = "raw=145,raw-bytes=24320"
    capture, errors, _ = sample(
        tmp_path, *BOTH, sim=sim, until=lambda capture: len(data(capture, "device_0/adprof.data")) == 24320
    )
    assert errors.count("no packet of a known file") == 1 and list(faults(capture)) == ["channel-failed"]
    assert [path.name for path in capture.glob("device_0/data/*_0")] == ["adprof.data.0.slice_0"]


@pytest.mark.parametrize(
    ("sim", "words", "calls"),
    [
        ("os-samplers=0", "the device's daemon does not have them", []),
        ("os-samplers-delay-ms=60000", "did not come up in time", ["launch", "close"]),
        ("api-version=0x072313", "offers nothing for --sys-profiling, --sys-pid-profiling", []),
        ("chip=310b", "--sys-pid-profiling, --sys-cpu-profiling of the control CPUs and AI CPUs", []),
    ],
)
def test_a_device_without_them_says_so(tmp_path, sim, words, calls):
    capture, errors, made = sample(tmp_path, *BOTH, "--sys-cpu-profiling=on", sim=sim)
    assert words in faults(capture)["not-offered"] and words in errors
    assert [row["call"] for row in made] == calls


def test_beside_a_program_that_opens_its_device_twice(tmp_path):
    log = tmp_path / "log"
    environment = {**DRIVER, **preloaded(tmp_path, f"os-samplers-delay-ms=30,log={log}", sys_profiling=True)}
    with running(APP, *OPEN, "pause", "reset=0", "device=0", "pause", env=environment) as job:
        job.paused()
        eventually(lambda: has_rounds("Memory.data", 1)(captures(tmp_path)[0]))
        job.advance()
        eventually(lambda: data(captures(tmp_path)[0], "device_0/Memory.data").count(b"Index:0\n") == 2)
        assert job.finish()[1] == ""
    assert [row["call"] for row in driver_log(log) if row["call"] in ("launch", "close")] == ["launch", "close"] * 2
