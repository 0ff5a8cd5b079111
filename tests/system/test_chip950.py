"""Collecting on the Ascend 950. The blobs are those that the vendor's collector sent to the virtual NPU."""

import struct

import pytest
import truth_checks as check
from collecting import OPEN, collect, driver_log, faults
from harness import one, read_json, run
from simulation import profile

CCU = [147, 149, 148, 151]
PIPES = [9, 0x3010501, 0x7010001, 0x2030202, 0x350034, 0x714]
QOS_STREAMS = [2, 0x0D0C, 0, 0, 0, 0]


def starts(tmp_path, sim="", **options):
    """The capture, and each started channel's period and blob, in order. A blob's odd last byte is a word."""
    log = tmp_path / "log"
    capture, _ = collect(tmp_path, *OPEN, "finalize", sim=f"chip=950,{sim},log={log}", **options)
    rows = [row for row in driver_log(log) if row["call"] == "start"]
    assert all(row["status"] == "0" for row in rows)
    blobs = {int(row["channel"]): bytes.fromhex(row["blob"]) for row in rows}
    words = {
        channel: [int.from_bytes(blob[at : at + 4], "little") for at in range(0, len(blob), 4)]
        for channel, blob in blobs.items()
    }
    return capture, {int(row["channel"]): (int(row["period"]), words[int(row["channel"])]) for row in rows}


def test_the_default_starts(tmp_path):
    side = [9, 0, 0xFFFFFFFF, *PIPES]
    assert list(starts(tmp_path)[1].items()) == [
        (132, (100, [100, 1])),
        *((channel, (0, [])) for channel in CCU),
        (44, (0, [0, 0, 0, 0, 0, 0, 1, 0x86000001, 1])),
        (50, (0, [1, 0, 0, 0, 0, 0, 1, 0, 0, 0, 0])),
        (52, (0, [0] * 8 + [1, 10000] + [0] * 11)),
        (53, (0, [3, *side, *side, 0, 0, 0])),
        (143, (10, [])),
        (144, (10, [])),
    ]


def test_level_0_without_power_samples(tmp_path):
    assert list(starts(tmp_path, task_time="l0", sys_lp=False)[1]) == [132, 44, 50, 53, 143, 144]


def test_rates(tmp_path):
    memory = {"sys_hardware_mem": True, "sys_hardware_mem_freq": 3000}
    links = {"sys_io_profiling": True, "sys_interconnection_profiling": True, "sys_interconnection_freq": 7}
    capture, found = starts(tmp_path, **memory, **links, sys_lp_freq=30, aic_mode="sample-based", aic_freq=20)
    assert found[52] == (0, [1, 20, 1, 333, 1, 142000, 1, 142000, 1, 33333, 0, 0, 0, 0, 333, *QOS_STREAMS])
    assert (found[1][0], found[146], found[133]) == (10, (142, []), (100, [0, *QOS_STREAMS]))
    side = [10, 50, 0xFFFFFFFF, *PIPES]
    assert found[54] == (50, [3, *side, *side, 0, 0, 0]) and faults(capture) == {}


@pytest.mark.parametrize(
    ("sim", "groups", "tail"),
    [
        ("cube-cores=18", [0, 9, 17], []),
        ("cube-cores=28,api-version=0x07241A", [0, 7, 13, 14, 21, 27], [1]),
    ],
)
def test_the_instruction_trace_takes_three_groups_of_each_die(tmp_path, sim, groups, tail):
    found = starts(tmp_path, sim, instr_profiling=True)[1]
    assert [words for channel, (_, words) in found.items() if 11 <= channel <= 42] == [
        [16, 0, core, group, *tail] for group in groups for core in range(3)
    ]


@pytest.mark.parametrize(("chip", "aicpu_ms", "soc_pmu_bytes"), [("950", 5, 68), ("910_96", 10, 52)])
def test_a_newer_driver(tmp_path, chip, aicpu_ms, soc_pmu_bytes):
    capture, found = starts(tmp_path, f"chip={chip},api-version=0x07241A", l2=True, task_block="on")
    assert (found[143][0], found[134][1][0] >> 16) == (aicpu_ms, soc_pmu_bytes)
    assert found[134][1][2:7] == [6, *struct.unpack("<4I", struct.pack("<8H", 0, 0x81, 0x82, 0x83, 0x74, 0x75, 0, 0))]
    assert found[50][1] == [1, 0, 0, 0, 0, 0, 1, 1, 0, 0, 1]
    assert read_json(capture / "device_0/sample.json")["l2CacheTaskProfilingEvents"] == "0x00,0x81,0x82,0x83,0x74,0x75"


@pytest.mark.parametrize(("khz", "written"), [(999600, "999.600000"), (990000, "1000")])
def test_a_tick_rate_far_from_the_nominal_one_is_not_believed(tmp_path, khz, written):
    info = read_json(starts(tmp_path, f"tick-khz={khz}")[0] / "device_0/info.json.0")
    assert (info["platform_version"], info["DeviceInfo"][0]["hwts_frequency"]) == ("15", written)


def test_what_only_a_950_has_is_named_on_a_910b(tmp_path):
    options = {"sys_hardware_mem": True, "sys_hardware_mem_freq": 3000, "aic_metrics": "Custom:1,2,3,4,5,6,7,8,9"}
    capture, found = starts(tmp_path, "chip=910b", **options, task_block="on")
    assert faults(capture) == {
        "not-offered": "this Ascend 910B offers nothing for --aic-metrics, --sys-hardware-mem-freq above 100"
    }
    assert (found[1][0], found[52][1][3], found[50][1][7:]) == (10, 10, [1, 0, 0, 0])


@pytest.fixture(scope="module")
def job(tmp_path_factory):
    record = ["--sys-io-profiling", "on", "--instr-profiling", "on"]
    options = ["--chip", "950", "--devices", 2, "--layers", 1, "--fault", "host-stall"]
    return profile(tmp_path_factory.mktemp("job"), *options, record=record)


def test_every_stream_is_read_and_the_report_knows_the_chip(job):
    assert read_json(job.output / "diagnostics.json")["findings"] == []
    report = run("npuprof", "report", job.capture).stdout
    assert "Chip: 950" in report and "host-stall" in report


def test_the_unified_bus(job):
    def sent(metric):
        samples = job.truth.select("sample", sampler="ub", metric=metric)
        return sorted(samples, key=lambda sample: (sample["device"], sample["unit"], sample["time_ns"]))

    expected = [
        {"PortId": rx["unit"], "UBRxPortBandWidth(MB/s)": rx["value"], "UBTxPortBandWidth(MB/s)": tx["value"]}
        for rx, tx in zip(sent("udma_rx"), sent("udma_tx"), strict=True)
    ]
    check.assert_rows(check.sort_rows(job.table("ub"), "Device_id", "PortId", "TimeStamp"), expected)


def events(job, *names):
    return [event for event in read_json(one(job.output, "msprof_[0-9]*.json")) if event["name"] in names]


def test_each_transfer_and_wait_is_a_step_of_the_ccu(job):
    steps = {event["args"]["Task Id"]: event for event in events(job, "LoopGroup", "Wait")}
    tasks = [task for task in job.truth.select("task") if "transfer" in task and task["engine"] != "notify_record"]
    assert len(steps) == len(tasks) > 0
    for task in tasks:
        step = steps[task["task"]]
        assert check.instant(job, task, "start").matches(step["ts"])
        ticks = task["end"]["tick"] - task["start"]["tick"]
        wanted = {"Physic Stream Id": task["stream"], "Die Id": task["task"] % 2}
        if task["engine"] == "copy":
            wanted["Data Size"] = task["bytes"]
        else:
            ticks = 4 * min(ticks // 4, 0xFFFF)  # all that the record has room for
            wanted |= {"Notify Rank ID": task["remote_rank"], "Maximum Delay Channel": 1 + task["remote_rank"]}
        assert wanted.items() <= step["args"].items() and step["dur"] * 1000 == ticks


def test_each_kernel_is_in_the_instruction_trace(job):
    for pipe, engines in ("CUBE", ("cube", "mix")), ("VEC", ("vector",)):
        starts_ns = sorted(
            check.instant(job, task, "start").exact_ns for task in job.truth.kernels() if task["engine"] in engines
        )
        found = sorted(event["ts"] for event in events(job, pipe))
        assert found and all(check.Time(at).matches(cell) for at, cell in zip(starts_ns, found, strict=True))


def test_each_die_has_its_frequency(job):
    found = events(job, "AI Core Freq Die 0", "AI Core Freq Die 1")
    assert [event["args"]["MHz"] for event in found] == [
        x["value"] for x in job.truth.select("sample", sampler="power")
    ]
