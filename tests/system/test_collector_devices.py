"""Slow devices, the AI CPU's handshake, and what a capture says it was made with. threads: tsan"""

import json
import shutil

import pytest
from collecting import (
    APP,
    OPEN,
    captures,
    channels,
    collect,
    collector_stats,
    data,
    device_tasks,
    driver_log,
    eventually,
    faults,
    preloaded,
    running,
)
from harness import LIB, one, run

AICPU = "device_0/aicpu.data"
# Past the 3 s for which the application waits. Only the first call is slow: the next verb ends that.
SLOW_MS = 6000


def codes(capture, status):
    return set(json.loads(run("npuprof", "check", "--json", capture, status=status).stdout)["totals"])


@pytest.mark.parametrize("meanwhile, status", [((), 0), (("kernels=2:Missed",), 3)])
def test_a_slow_start_goes_on_without_the_application(tmp_path, meanwhile, status):
    log = tmp_path / "log"
    verbs = (*OPEN, "sim=start-delay-ms=0", *meanwhile, "pause", "kernels=3:Add")
    with running(APP, *verbs, env=preloaded(tmp_path, f"start-delay-ms={SLOW_MS},log={log}")) as job:
        job.paused()
        assert channels(log, "start") == []
        eventually(lambda: "device-slow" in faults(captures(tmp_path)[0]))
        assert "device 0 does not answer" in job.finish()[1]
    capture = one(tmp_path, "PROF_*")
    assert device_tasks(capture) == 3 and set(faults(capture)) == {"device-slow"}
    assert ("collector-fault" in codes(capture, status)) == bool(meanwhile)


@pytest.mark.parametrize("call", ["stop", "flush"])
def test_a_slow_stop_is_finished_in_the_background(tmp_path, call):
    """The next capture begins meanwhile, in the same slot."""
    window = ("acl=Start", "kernels=3:Add", f"sim={call}-delay-ms={SLOW_MS}")
    if call == "flush":
        # A flush comes before the stop only while another capture goes on.
        window = ("start", *window)
    verbs = (*OPEN, f"acl-init={tmp_path}/own", *window, "acl=Stop", f"sim={call}-delay-ms=0", "pause")
    again = ("acl=Start", "kernels=2:Add", "acl=Stop")
    with running(APP, *verbs, *again, env=preloaded(tmp_path / "other", start=False)) as job:
        job.paused()
        first = one(tmp_path, "own/PROF_*")
        assert not (first / "host/end_info").exists()
        eventually(lambda: (first / "host/end_info").exists())
        job.finish()
    assert [device_tasks(capture) for capture in captures(tmp_path / "own")] == [3, 2]
    run("npuprof", "check", "--strict", tmp_path / "own")


def test_a_device_that_never_stops_does_not_keep_the_capture_from_its_end(tmp_path):
    capture, result = collect(tmp_path, *OPEN, "kernels=3:Add", "sim=stop-delay-ms=60000", export=True)
    assert collector_stats(capture)["finished"] and "did not answer in time" in faults(capture)["device-failed"]
    assert "did not answer in time" in result.stderr and one(capture, "mindstudio_profiler_output/diagnostics.json")


def test_the_ai_cpu_is_greeted_before_the_start_command(tmp_path):
    """With no patience at all, the groups must be there when the runtime passes the command on."""
    log = tmp_path / "log"
    window = ("start", "await-channel=143", "aicpu-kernels=2", "stop")
    run(APP, *OPEN, *window, *window, env=preloaded(tmp_path, f"aicpu-patience-ms=0,log={log}", start=False))
    assert [len(data(capture, AICPU)) for capture in captures(tmp_path)] == [512, 512]
    calls = [(row["call"], row["status"]) for row in driver_log(log) if row["call"] in ("attach", "detach")]
    assert calls == [("attach", "0"), ("detach", "0")]


def test_an_ai_cpu_process_that_starts_late_is_greeted_then(tmp_path):
    log = tmp_path / "log"
    sim = f"aicpu-delay-ms=300,aicpu-patience-ms=60000,log={log}"
    with running(APP, *OPEN, "await-channel=143", "pause", "aicpu-kernels=2", env=preloaded(tmp_path, sim)) as job:
        job.paused()
        eventually(lambda: "attach" in log.read_text())
        job.finish()
    assert [row["status"] for row in driver_log(log) if row["call"] == "attach"] == ["0"]
    assert len(data(one(tmp_path, "PROF_*"), AICPU)) == 512


def test_without_the_handshake_the_ai_cpu_is_silent_and_the_capture_says_so(tmp_path):
    capture, result = collect(tmp_path, *OPEN, "await-channel=143", "aicpu-kernels=2", sim="event-groups=0")
    assert data(capture, AICPU) == b"" and device_tasks(capture) == 2
    assert faults(capture)["aicpu-handshake-failed"] in result.stderr


@pytest.mark.parametrize("aicpu", [True, False])
def test_a_driver_that_sends_the_ai_cpu_s_records_over_hdc(tmp_path, aicpu):
    capture, result = collect(tmp_path, *OPEN, "aicpu-kernels=2", sim="api-version=0x072313", aicpu=aicpu)
    assert device_tasks(capture) == 2 and ("over HDC" in result.stderr) == aicpu
    assert list(faults(capture)) == ["not-offered"] * aicpu


def test_what_a_capture_was_made_with(tmp_path):
    """The virtual NPU's libraries, laid out as CANN and the driver are installed."""
    cann, driver = tmp_path / "cann/lib64", tmp_path / "driver/lib64/driver"
    for folder, names in ((cann, ["profapi"]), (driver, ["ascend_hal", "drvdsmi_host"])):
        folder.mkdir(parents=True)
        for name in names:
            shutil.copy(LIB / f"sim/lib{name}.so", folder)
    (tmp_path / "cann/share/info/runtime").mkdir(parents=True)
    (tmp_path / "cann/share/info/runtime/version.info").write_text("Version=9.1.0\n")
    (tmp_path / "driver/version.info").write_text("Innerversion=V100\r\nVersion=25.2.0\r\npackage_version=1\r\n")
    environment = {**preloaded(tmp_path, "devices=2"), "LD_LIBRARY_PATH": f"{cann}:{driver}"}
    with running(APP, *OPEN, "device=1", "pause", env=environment) as job:
        job.paused()
        eventually(lambda: all(collector_stats(captures(tmp_path)[0])["devices"][n]["hbm_maker"] for n in (0, 1)))
        job.finish()
    capture = one(tmp_path, "PROF_*")
    stats = collector_stats(capture)
    assert (stats["cann_version"], stats["driver_version"], stats["driver_api_version"]) == (
        "9.1.0",
        "25.2.0",
        0x072418,
    )
    assert stats["devices"] == [{"id": device, "sku": "Ascend910B3", "hbm_maker": 87} for device in (0, 1)]
    assert run("npuprof", "check", capture).stdout.splitlines()[1:4] == [
        "CANN 9.1.0, driver 25.2.0 (API 0x072418)",
        "device_0: SKU Ascend910B3, HBM of maker 87",
        "device_1: SKU Ascend910B3, HBM of maker 87",
    ]


def test_what_is_not_known_is_left_out(tmp_path):
    capture, _ = collect(tmp_path, *OPEN, sim="chip=310p")
    stats = collector_stats(capture)
    assert "driver_version" not in stats and stats["devices"] == [{"id": 0, "sku": "Ascend310P3"}]
    assert "driver unknown (API 0x072418)\ndevice_0: SKU Ascend310P3\n" in run("npuprof", "check", capture).stdout
