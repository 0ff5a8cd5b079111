"""A ring overflows without a sign. Each overflow is damage all the same, and a slow reader alone is not."""

import json
import os
import signal
import time

import pytest
from collecting import (
    APP,
    OPEN,
    captures,
    collect,
    collector_stats,
    data,
    driver_log,
    eventually,
    preloaded,
    running,
    slices,
)
from harness import one, run

RING_BYTES = 4190208
RING_TASKS = RING_BYTES // 128


def overflows(capture, status=3):
    """How many records each stream lost, by the ledger."""
    ledger = json.loads(run("npuprof", "check", "--json", capture, status=status).stdout)
    return {finding["file"]: finding["count"] for finding in ledger["findings"] if finding["code"] == "ring-overflow"}


def overflowed_channels(log):
    return {int(row["channel"]) for row in driver_log(log) if row["call"] == "stop" and row["overflowed"] != "0"}


def paced(verb, count):
    """Runs so many tasks in parts, so that no ring overflows unless it is held."""
    sizes = [min(8000, count - done) for done in range(0, count, 8000)]
    return [word for size in sizes for word in (verb.format(size), "await-reader")]


def held_run(tmp_path, sim, channel, *work, **options):
    """One ring goes unread during the work, which leaves the collector not even a late reader to go by."""
    log = tmp_path / "log"
    verbs = (
        *OPEN,
        f"await-channel={channel}",
        f"sim=hold-read={channel}",
        *work,
        f"flush={channel}",
        "sim=hold-read=-1",
    )
    capture, result = collect(tmp_path, *verbs, sim=f"{sim},log={log}", **options)
    assert overflowed_channels(log) == {channel}
    return capture, result


@pytest.mark.parametrize(
    "sim, channel, stem",
    [
        ("chip=910b", 50, "stars_soc.data"),
        ("chip=910b", 53, "ffts_profile.data"),
        ("chip=910", 45, "hwts.data"),
        ("chip=910", 43, "aicore.data"),
    ],
)
def test_a_ring_of_tasks_or_counters(tmp_path, sim, channel, stem):
    capture, result = held_run(tmp_path, sim, channel, *paced("kernels={}:Add", 36000))
    assert overflows(capture) == {f"device_0/{stem}": RING_TASKS}
    if channel in (45, 50):
        assert f"{stem}: the driver's ring may have overflowed" in result.stderr
    assert "32736" in run("npuprof", "export", "--strict", "--format", "csv", capture, status=1).stderr
    export = run("npuprof", "export", "--format", "csv", capture, status=3)
    assert f"{stem}: the driver's ring overflowed, and about 32736" in export.stderr


def test_exactly_one_ring_leaves_nothing_to_read(tmp_path):
    work = paced("kernels={}:Add", RING_TASKS)
    capture, result = held_run(tmp_path, "chip=910b", 50, *work, ai_core=False)
    assert "may have overflowed" in result.stderr and not slices(capture, "device_0/stars_soc.data")
    assert overflows(capture) == {"device_0/stars_soc.data": RING_TASKS}


def test_the_ring_of_the_ai_cpu(tmp_path):
    capture, _ = held_run(tmp_path, "chip=910b", 143, *paced("aicpu-kernels={}", 36000), aicpu=True)
    assert overflows(capture)["device_0/aicpu.data"] == pytest.approx(8384512 // 256, rel=0.25)


def test_the_ring_of_marks(tmp_path):
    """Its records of 40 bytes do not divide a ring."""
    capture, result = held_run(tmp_path, "chip=910b", 44, *paced("step-marks={}", 108000))
    assert "ts_track.data: the driver's ring may have overflowed" in result.stderr
    assert overflows(capture)["device_0/ts_track.data"] == pytest.approx(RING_BYTES // 40, abs=2)


def test_the_ring_of_cache_counters(tmp_path):
    capture, _ = held_run(tmp_path, "chip=910b", 134, *paced("kernels={}:Add", 56000), l2=True, ai_core=False)
    assert overflows(capture)["device_0/socpmu.data"] >= RING_BYTES // 80


def stand_still(job, seconds):
    job.send_signal(signal.SIGSTOP)
    os.waitid(os.P_PID, job.pid, os.WSTOPPED)
    time.sleep(seconds)
    job.send_signal(signal.SIGCONT)


@pytest.mark.parametrize("vector_cores, overflows_in_time", [(200, True), (40, False)])
def test_the_ring_of_a_sampler(tmp_path, vector_cores, overflows_in_time):
    """220 cores at 100 Hz fill a ring in 2 s, and 60 in 7 s."""
    log = tmp_path / "log"
    environment = preloaded(tmp_path, f"vector-cores={vector_cores},log={log}", aic_mode="sample-based")
    with running(APP, *OPEN, "pause", env=environment) as job:
        job.paused()
        eventually(lambda: len(data(captures(tmp_path)[0], "device_0/ffts_profile.data")) > 100_000)
        stand_still(job, 2.2)
        job.finish()
    capture = one(tmp_path, "PROF_*")
    if overflows_in_time:
        assert overflowed_channels(log) == {54} and list(overflows(capture)) == ["device_0/ffts_profile.data"]
    else:
        assert overflowed_channels(log) == set() and overflows(capture, 0) == {}


def shrink_ring(capture, name, size_bytes):
    """As if the ring were so small, and its reader had been away for a second."""
    content = collector_stats(capture)
    (stream,) = (stream for stream in content["streams"] if stream["name"] == name)
    stream["ring"].update(size_bytes=size_bytes, longest_gap_ns=10**9, probable_overflows=0)
    stream["written_bytes"] = len(data(capture, name))
    (capture / "collector.json").write_text(json.dumps(content))


@pytest.mark.parametrize("mode", ["graph", "acl-graph"])
@pytest.mark.parametrize("layers, steps, lost_tasks", [(0, 400, 1024), (40, 2, 256)])
def test_graphs_have_no_launch_for_each_task(tmp_path, mode, layers, steps, lost_tasks):
    """The hole takes many executions of a small graph, or lies within one of a large graph."""
    job = ("npuprof-sim", "run", "--mode", mode, "--layers", layers, "--steps", steps)
    run(*job, env=preloaded(tmp_path, ai_core=False))
    capture, name = one(tmp_path, "PROF_*"), "device_0/stars_soc.data"
    shrink_ring(capture, name, lost_tasks * 128)
    assert overflows(capture, 0) == {}
    (log,) = slices(capture, name)
    whole = log.read_bytes()
    start = len(whole) // 8 // 64 * 64
    log.write_bytes(whole[:start] + whole[start + lost_tasks * 128 :])
    log.with_name(log.name + ".done").unlink()
    shrink_ring(capture, name, lost_tasks * 128)
    assert list(overflows(capture)) == [name]


def test_a_late_reader_and_a_stop_without_synchronising_are_no_damage(tmp_path):
    log = tmp_path / "log"
    work = ("sim=hold-read=50", "kernels=32000:Add", "sim=hold-read=-1", "queued-kernels=2048")
    capture, _ = collect(tmp_path, *OPEN, *work, sim=f"log={log}", ai_core=False)
    assert overflowed_channels(log) == set() and overflows(capture, 0) == {}
