"""Whatever goes wrong, the application runs on and the loss is on record. threads: tsan"""

import json
import os
import select
import signal
import time
from collections import defaultdict

import pytest
from collecting import (
    APP,
    COLLECTOR,
    OPEN,
    captures,
    collect,
    collector_stats,
    data,
    device_tasks,
    driver_log,
    eventually,
    faults,
    launches,
    preloaded,
    records,
    running,
    slices,
    stream_stats,
)
from harness import SANITIZE, one, run, table

API = "host/aging.api_event.data"


def balance(capture, kind="api"):
    counts = collector_stats(capture)["host_records"][kind]
    assert counts["written"] + counts["dropped"] == counts["reported"]
    return counts["written"], counts["dropped"]


def serials(capture, name, size, keep=lambda end: True):
    """Each thread's serial numbers, in file order."""
    found = defaultdict(list)
    for thread, end, serial in records(capture, name, f"8xI12xQ{size - 40}xQ"):
        if keep(end):
            found[thread].append(serial)
    return found


def test_every_record_of_threads_that_are_gone_is_written_in_order(tmp_path):
    threads, count = 40, 300
    capture, _ = collect(tmp_path, "init", f"every-kind={threads}:{count}", buffer_size="4MB", when_full="wait")
    wanted = {thread: list(range(count)) for thread in range(1, threads + 1)}
    assert serials(capture, API, 40, lambda end: end != 2**64 - 1) == wanted
    assert serials(capture, API, 40, lambda end: end == 2**64 - 1) == wanted
    assert serials(capture, "host/aging.compact.test_compact", 64) == wanted
    assert serials(capture, "host/unaging.additional.___test_additional", 256) == wanted
    assert serials(capture, "host/unaging.variable.capture_op_info", 1000) == wanted
    assert [balance(capture, kind) for kind in collector_stats(capture)["host_records"]] == [(threads * count, 0)] * 5


def test_memory_events_of_several_threads_are_merged_by_time(tmp_path):
    capture, _ = collect(tmp_path, "init", "memory-events=4:1000", sim="host-cycles=0")
    assert records(capture, "host/aging.additional.task_memory_info", "248xQ") == [(n,) for n in range(4000)]


def test_a_burst_is_kept_whole(tmp_path):
    count = 200_000 if SANITIZE else 2_000_000
    capture, result = collect(tmp_path, "init", f"burst={count}")
    assert (balance(capture), result.stderr) == ((count, 0), "")
    assert sum(path.stat().st_size for path in slices(capture, API)) == 40 * count


def test_a_stalled_disk_costs_counted_records_and_blocks_nothing(tmp_path):
    verbs = ("disk=stalled", *OPEN, "burst=300000", "kernels=5:Add", "disk=sound")
    capture, result = collect(tmp_path, *verbs, buffer_size="4MB", ascendcl=False, task_time="l0")
    written, dropped = balance(capture)
    assert written + dropped == 300005 and dropped > 150000 and len(data(capture, API)) == 40 * written
    assert result.stderr.count("records are being dropped") == 1 and device_tasks(capture) == 5


def test_callers_can_wait_instead(tmp_path):
    capture, _ = collect(tmp_path, "init", "burst=300000", buffer_size="4MB", when_full="wait")
    assert serials(capture, API, 40) == {0: list(range(300000))} and balance(capture) == (300000, 0)


def test_device_data_is_counted_when_the_disk_stalls(tmp_path):
    log = tmp_path / "log"
    environment = preloaded(tmp_path, f"chip=910,raw=45,log={log}", buffer_size="4MB")
    with running(APP, "disk=stalled", *OPEN, "pause", "disk=sound", env=environment) as job:
        assert any("records are being dropped" in line for line in job.stderr)
        time.sleep(1)  # what makes it a stall
        job.finish()
    capture = one(tmp_path, "PROF_*")
    entry = stream_stats(capture, "device_0/hwts.data")
    (stop,) = (row for row in driver_log(log) if row["call"] == "stop" and row["channel"] == "45")
    assert entry["dropped_bytes"] > 0 and entry["written_bytes"] + entry["dropped_bytes"] == int(stop["read"])
    assert len(data(capture, "device_0/hwts.data")) == entry["written_bytes"] and "disk-stalled" in faults(capture)


def test_neither_a_dead_disk_nor_a_silent_device_keeps_the_program_from_ending(tmp_path):
    disk = running(APP, "disk=stalled", *OPEN, "kernels=5:Add", "finalize", env=preloaded(tmp_path / "disk"))
    device = running(
        APP, *OPEN, "kernels=5:Add", "finalize", env=preloaded(tmp_path / "device", "start-delay-ms=60000")
    )
    with disk as on_disk, device as on_device:
        assert "the disk is stalled" in on_disk.finish()[1]
        assert "device 0 does not answer" in on_device.finish()[1]
    assert not (one(tmp_path, "disk/PROF_*") / "host/end_info").exists()
    capture = one(tmp_path, "device/PROF_*")
    assert launches(capture) == {"Add": 5} and set(faults(capture)) == {"device-failed"}


@pytest.mark.parametrize("condition, code", [("full", "disk-full"), ("broken", "write-failed")])
def test_a_disk_that_fails_and_recovers(tmp_path, condition, code):
    verbs = (
        "init",
        "burst=100",
        "pause",
        f"disk={condition}",
        "burst=200",
        "pause",
        "disk=sound",
        *("burst=1", "pause") * 1000,
    )
    with running(APP, *verbs, env=preloaded(tmp_path)) as job:
        job.paused()
        capture = eventually(lambda: captures(tmp_path)[0])
        eventually(lambda: len(data(capture, API)) == 4000)
        job.advance()
        eventually(lambda: collector_stats(capture)["host_records"]["api"]["dropped"] == 200)
        eventually(lambda: job.advance() or time.sleep(0.05) or len(data(capture, API)) > 4000)
        errors = job.finish()[1]
    written, dropped = balance(capture)
    assert written + dropped == 1300 and faults(capture)[code] in errors
    assert serials(capture, API, 40) == {0: [*range(100), *range(100 + dropped, 1300)]}


def test_names_and_side_files_outlast_a_full_disk(tmp_path):
    """A device opens and a name is first used while nothing can be written. Later kernels need both."""
    meanwhile = ("disk=crammed", "device=1", "kernels=1:New", "pause", "disk=sound")
    verbs = (*OPEN, "kernels=1:Old", "pause", *meanwhile, *("kernels=1:New", "pause") * 1000)
    with running(APP, *verbs, env=preloaded(tmp_path, "devices=2")) as job:
        job.paused()
        capture = eventually(lambda: captures(tmp_path)[0])
        eventually(lambda: launches(capture) == {"Old": 1})
        job.advance()
        eventually(lambda: collector_stats(capture)["host_records"]["compact"]["dropped"])
        eventually(lambda: job.advance() or time.sleep(0.05) or launches(capture)["New"])
        job.finish()
    assert stream_stats(capture, "host/unaging.additional.hash_dic")["dropped_bytes"] == 0
    assert "the disk is full" in run("npuprof", "export", capture, "-o", tmp_path / "out", status=3).stderr
    last = table(tmp_path / "out", "op_summary")[-1]
    assert (last["Device_id"], last["Op Name"]) == ("1", "New")


def test_what_a_program_prints_to_a_closed_stdout_stays_out_of_the_capture(tmp_path):
    command = ("sh", "-c", 'exec env LD_PRELOAD="$0" "$@" >&- 2>&-', COLLECTOR, APP, "init", "burst=10", "pause")
    with running(*command, "say=printed", env={**preloaded(tmp_path), "LD_PRELOAD": ""}) as job:
        eventually(lambda: len(data(captures(tmp_path)[0], API)) >= 400)
        job.finish()
    assert not any(b"printed" in path.read_bytes() for path in tmp_path.glob("PROF_*/host/data/*"))


def test_a_folder_that_cannot_be_made(tmp_path):
    (tmp_path / "file").write_text("mine")
    verbs = (*OPEN, f"acl-init={tmp_path}/file/own", "acl=Start", "burst=10000", "acl=Stop", "say=done")
    result = run(APP, *verbs, env=preloaded(tmp_path / "file" / "job", export=True))
    assert result.stdout == "done\n" and (tmp_path / "file").read_text() == "mine"
    assert [f"cannot create folder {tmp_path}/file" in line for line in result.stderr.splitlines()] == [True, True]


@pytest.mark.parametrize(
    "sim, words",
    [
        ("taken=53", "cannot start channel 53 (ffts_profile.data): taken by another process"),
        ("fail-start=53", "cannot start channel 53"),
        ("fail-read=132", "cannot read channel 132"),
    ],
)
def test_one_failing_channel_leaves_the_others(tmp_path, sim, words):
    capture, result = collect(tmp_path, *OPEN, "kernels=3:Add", sim=sim)
    assert words in faults(capture)["channel-failed"] and result.stderr.count(words) == 1
    assert device_tasks(capture) == 3


def test_a_lost_device_leaves_the_others(tmp_path):
    verbs = (*OPEN, "device=1", "sim=lose-device=1", "kernels=1:Lost", "device=0", "kernels=3:Add")
    capture, result = collect(tmp_path, *verbs, sim="devices=2")
    assert faults(capture)["device-lost"] == "device 1: the link to it is lost" and "device 1" in result.stderr
    assert device_tasks(capture, 0) == 3 and collector_stats(capture)["finished"]


def test_a_reader_that_was_kept_away_flags_the_overflow(tmp_path):
    log = tmp_path / "log"
    with running(APP, *OPEN, "pause", env=preloaded(tmp_path, f"chip=910,raw=45,raw-mbps=20,log={log}")) as job:
        job.paused()
        capture, name = eventually(lambda: captures(tmp_path)[0]), "device_0/hwts.data"
        eventually(lambda: len(slices(capture, name)) > 2)
        # The flag rests on the rate just before, which is low if a busy machine kept the device itself away.
        for _ in range(5):
            job.send_signal(signal.SIGSTOP)
            os.waitid(os.P_PID, job.pid, os.WSTOPPED)
            time.sleep(0.5)  # at this rate the ring fills in 0.21 s
            job.send_signal(signal.SIGCONT)
            count = len(slices(capture, name))
            eventually(lambda count=count: len(slices(capture, name)) > count + 2)
            if select.select([job.stderr], [], [], 0)[0]:
                break
        assert "may have overflowed" in job.finish()[1]
    ring = stream_stats(capture, name)["ring"]
    assert ring["probable_overflows"] >= 1 and ring["longest_gap_ns"] >= 0.5e9


def test_records_reach_the_disk_without_a_stop(tmp_path):
    with running(APP, *OPEN, "kernels=7:Add", "pause", env=preloaded(tmp_path)) as job:
        job.paused()
        capture = eventually(lambda: captures(tmp_path)[0])
        eventually(lambda: launches(capture) == {"Add": 7} and device_tasks(capture) == 7)
        job.kill()
        job.finish(-signal.SIGKILL)
    assert not collector_stats(capture)["finished"] and not (capture / "host/end_info").exists()
    assert json.loads((capture / "device_0/info.json.0").read_text())["devices"] == "0"


def test_a_hundred_cycles_with_live_producers(tmp_path):
    verbs = (*OPEN, f"acl-init={tmp_path}", "background=3", "cycles=100", "join")
    result = run(APP, *verbs, env=preloaded(tmp_path, "chip=910", start=False, ai_core=False))
    assert len(captures(tmp_path)) == 100 and result.stderr == ""
    for capture in captures(tmp_path):
        assert launches(capture) == {"InCycle": 1} and len(data(capture, "device_0/hwts.data")) == 128
        assert balance(capture) == (len(data(capture, API)) // 40, 0)
        by_thread = serials(capture, API, 40)
        for numbers in (by_thread[thread] for thread in (1, 2, 3)):
            assert all(after == before + 1 for before, after in zip(numbers, numbers[1:]))


def test_exit_with_live_producers(tmp_path):
    capture, _ = collect(tmp_path, *OPEN, "background=3", "kernels=3:Add", "exit=7", status=7)
    assert collector_stats(capture)["finished"] and balance(capture)[1] == 0 and device_tasks(capture) == 3


def test_a_forked_child_is_inert(tmp_path):
    child = (
        "burst=5000",
        "hash=child",
        "mark=child",
        "expect=-1",
        "start",
        f"acl-init={tmp_path}",
        "acl=Start",
        "finalize",
    )
    environment = preloaded(tmp_path)
    # The child inherits memory whose threads it does not have.
    environment["LSAN_OPTIONS"] = "detect_leaks=0"
    run(APP, *OPEN, "burst=10", "fork", *child, "exit", "kernels=2:Parent", env=environment)
    capture = one(tmp_path, "PROF_*")
    assert serials(capture, API, 40)[0] == list(range(10)) and (launches(capture), device_tasks(capture)) == (
        {"Parent": 2},
        2,
    )


def test_a_worker_forked_before_cann_starts_is_profiled(tmp_path):
    run(
        APP, "hash=early", "fork", *OPEN, "kernels=1:Worker", "exit", *OPEN, "kernels=1:Parent", env=preloaded(tmp_path)
    )
    assert sorted(name for capture in captures(tmp_path) for name in launches(capture)) == ["Parent", "Worker"]


def test_exec_starts_a_new_capture(tmp_path):
    with running(APP, *OPEN, "kernels=1:Old", "pause", "exec", *OPEN, "kernels=2:New", env=preloaded(tmp_path)) as job:
        job.paused()
        eventually(lambda: launches(captures(tmp_path)[0]))
        job.finish()
    assert [(launches(c), collector_stats(c)["finished"]) for c in captures(tmp_path)] == [
        ({"Old": 1}, False),
        ({"New": 2}, True),
    ]
