"""From a program to its tables: the export at the end, and what the parser makes of the collector's own files."""

import json
import shutil
import signal

import pytest
from collecting import (
    APP,
    DRIVER,
    OPEN,
    captures,
    collect,
    collector_stats,
    data,
    device_tasks,
    eventually,
    preloaded,
    running,
    slices,
)
from harness import ns, one, run, table
from simulation import Profile

WORK = (*OPEN, "kernels=3:Add")
OUTPUT = "mindstudio_profiler_output"


def check(capture, status):
    return json.loads(run("npuprof", "check", "--json", capture, status=status).stdout)


def messages(ledger, code):
    return [finding["message"] for finding in ledger["findings"] if finding["code"] == code]


def operators(capture):
    return [row["Op Name"] for row in table(capture / OUTPUT, "op_summary")]


def edit_stats(capture, change):
    content = collector_stats(capture)
    change(content)
    (capture / "collector.json").write_text(json.dumps(content))


def test_record_and_msprof_export_only_what_they_made(tmp_path):
    earlier, _ = collect(tmp_path, *WORK)
    for command in (("npuprof", "record", "-o", tmp_path), ("msprof", f"--output={tmp_path}")):
        result = run(*command, APP, *WORK)
        assert "top operators" in result.stdout and result.stderr == ""
    assert [operators(capture) for capture in captures(tmp_path)[1:]] == [["Add"] * 3] * 2
    assert not (earlier / OUTPUT).exists()


def test_msprof_exports_in_the_form_that_it_is_asked_for(tmp_path):
    run("msprof", f"--output={tmp_path}/db", "--type=db", APP, *WORK)
    assert one(tmp_path, "db/**/msprof_*.db") and not list(tmp_path.glob("db/**/*.csv"))
    run("msprof", f"--output={tmp_path}/json", "--summary-format=json", APP, *WORK)
    assert "Add" in one(tmp_path, "json/**/op_summary_*.json").read_text()
    assert "expected text or db" in run("msprof", "--type=xml", APP, *WORK, status=255, cwd=tmp_path).stderr


def test_profiler_options_export_at_exit_in_another_process(tmp_path):
    capture, result = collect(
        tmp_path, *WORK, "finalize", "say=mine", "exit=4", status=4, export=True, export_type=["db"]
    )
    assert (result.stdout, operators(capture)) == ("mine\n", ["Add"] * 3)
    assert "3 operators" in result.stderr and list(capture.glob("**/msprof_*.db"))


@pytest.mark.parametrize("chip", ["910", "910b"])
def test_a_device_that_is_opened_again_is_no_damage(tmp_path, chip):
    capture, _ = collect(tmp_path, *WORK, "reset=0", "device=0", "kernels=2:Again", sim=f"chip={chip}")
    run("npuprof", "export", capture)
    assert operators(capture) == ["Add"] * 3 + ["Again"] * 2


@pytest.mark.parametrize("chip, cycles", [("910", "total_cycles"), ("910b", "aiv_total_cycles")])
def test_a_job_and_its_frameworks_window_both_parse(tmp_path, chip, cycles):
    window = (f"acl-init={tmp_path}/own", "acl-config=0x847:2:0", "acl=Start", "kernels=2:Inside", "acl=Stop")
    job, _ = collect(tmp_path / "job", *WORK, *window, "kernels=1:After", sim=f"chip={chip}")
    run("npuprof", "export", tmp_path)
    assert operators(one(tmp_path, "own/PROF_*")) == ["Inside"] * 2
    counted = [(row["Op Name"], row[cycles] not in ("N/A", "0")) for row in table(job / OUTPUT, "op_summary")]
    assert counted == [("Add", True)] * 3 + [("Inside", False)] * 2 + [("After", True)]


def test_a_capture_without_a_driver_and_one_without_a_program_parse(tmp_path):
    run("npuprof", "record", "-o", tmp_path / "host", APP.with_name("driverless"))
    assert check(tmp_path / "host", 0)["streams"][0]["used"] == 1
    assert "no NPU driver" in messages(check(tmp_path / "host", 0), "collector-note")[0]
    with running("npuprof", "sample", "-o", tmp_path / "system", env=DRIVER) as job:
        eventually(lambda: data(captures(tmp_path / "system")[0], "device_0/hbm.data"))
        job.terminate()
        job.finish()
    assert (one(tmp_path, "system/PROF_*") / OUTPUT / "diagnostics.json").exists()


def test_check_shows_the_counts_and_the_drops(tmp_path):
    capture, _ = collect(tmp_path, "disk=stalled", "init", "burst=300000", "disk=sound", buffer_size="4MB")
    written = len(data(capture, "host/aging.api_event.data")) // 40
    lines = [line.split() for line in run("npuprof", "check", capture, status=3).stdout.splitlines()]
    assert ["api", "300000", str(written), str(300000 - written)] in lines
    assert check(capture, 3)["totals"]["collector-dropped"]["count"] == 300000 - written


def test_check_shows_faults_and_rings(tmp_path):
    capture, _ = collect(tmp_path, *WORK, sim="taken=53")
    assert "taken by another process" in messages(check(capture, 3), "collector-fault")[0]
    assert "device_0/stars_soc.data " in run("npuprof", "check", capture, status=3).stdout.split("driver ring")[1]


def test_a_killed_run_parses(tmp_path):
    with running(APP, *WORK, "pause", env=preloaded(tmp_path)) as job:
        job.paused()
        eventually(
            lambda: device_tasks(captures(tmp_path)[0]) == 3 and data(captures(tmp_path)[0], "host/aging.api_event")
        )
        eventually(lambda: collector_stats(captures(tmp_path)[0])["host_records"]["compact"]["written"] >= 6)
        job.kill()
        job.finish(-signal.SIGKILL)
    assert "did not finish" in run("npuprof", "export", tmp_path, status=3).stderr
    assert operators(one(tmp_path, "PROF_*")) == ["Add"] * 3


def test_missing_launches_confirm_a_probable_overflow(tmp_path):
    capture, _ = collect(tmp_path, *OPEN, "kernels=20:Add", ai_core=False)
    (log,) = slices(capture, "device_0/stars_soc.data")

    def flag(content):
        (stream,) = (stream for stream in content["streams"] if stream["name"] == "device_0/stars_soc.data")
        stream["ring"]["probable_overflows"] = 1
        stream["written_bytes"] = log.stat().st_size

    edit_stats(capture, flag)
    assert "probable-overflow" in check(capture, 0)["totals"]
    # An overflow takes a multiple of 16 records, which the rolling counter cannot show.
    log.write_bytes(log.read_bytes()[:128] + log.read_bytes()[128 + 16 * 64 :])
    log.with_name(log.name + ".done").unlink()
    edit_stats(capture, flag)
    assert check(capture, 3)["totals"]["ring-overflow"]["count"] == 8


def test_the_storage_limit(tmp_path):
    capture, _ = collect(tmp_path, "init", "burst=5600000", storage_limit="200MB", when_full="wait")
    kept = slices(capture, "host/aging.api_event.data")
    aged = int(kept[0].name.rpartition("_")[2])
    assert aged > 0 and 190 << 20 < sum(path.stat().st_size for path in kept) <= 200 << 20
    for path in kept[1:]:
        path.unlink()
    assert check(capture, 3)["totals"]["aged-slices"]["count"] == aged
    shutil.rmtree(capture)


def test_the_stats_tell_of_a_lost_last_slice_and_are_versioned(tmp_path):
    capture, _ = collect(tmp_path, *WORK)
    edit_stats(capture, lambda content: content.update(format=2, novelty=True))
    assert "newer npuprof" in messages(check(capture, 0), "collector-note")[0]
    for path in capture.glob("host/data/*tensor_info*"):
        path.unlink()
    assert messages(check(capture, 3), "missing-slice") == ["the collector wrote 768 bytes, and 0 are here"]
    (capture / "collector.json").write_text('{"format":')
    assert "not whole" in messages(check(capture, 3), "bad-field")[0]


def last_start_error_ns(folder, *flags):
    run("npuprof", "export", one(folder, "PROF_*"), *flags)
    profile = Profile(folder)
    exported = max(
        ns(row["Task Start Time(us)"]) for row in profile.table("op_summary") if row["Task Type"] != "COMMUNICATION"
    )
    return exported - profile.host.wall_offset - max(task["start"]["ns"] for task in profile.truth.kernels())


@pytest.mark.parametrize("settings", ["drift-ppm=5000", "drift-ppm=-5000,host-cycles=0"])
def test_drift_is_corrected(tmp_path, settings):
    job = ("npuprof-sim", "run", "--steps", 40, "--truth", tmp_path / "truth.jsonl")
    run(*job, env=preloaded(tmp_path, settings))
    assert abs(last_start_error_ns(tmp_path, "--no-drift")) > 400_000
    assert abs(last_start_error_ns(tmp_path)) < 20_000
    assert abs(check(tmp_path, 0)["devices"][0]["corrected_drift_ppb"]) == pytest.approx(5_000_000, rel=0.02)


def test_drift_follows_the_pairs_and_not_their_noise(tmp_path):
    capture, _ = collect(tmp_path, *OPEN, "kernels=1:Add", sim="host-cycles=0")
    pairs = capture / "device_0/clock_pairs.0"
    host_ns, _, ticks, _ = map(int, pairs.read_text().split("\n")[0].split())

    def start_ns(*later, status=0):
        """`later` are the device's microseconds since the start, and the host's lead then in nanoseconds."""
        lines = (f"{host_ns + us * 1000 + lead} 0 {ticks + us * 50} 50000\n" for us, lead in ((0, 0), *later))
        pairs.write_text("".join(lines) + "12 3")
        run("npuprof", "export", capture, status=status)
        return ns(table(capture / OUTPUT, "op_summary")[0]["Task Start Time(us)"])

    plain, origin = start_ns(), json.loads((capture / "host/start_info").read_text())
    elapsed = plain - (int(origin["collectionTimeBegin"]) * 1000 - int(origin["clockMonotonicRaw"]) + host_ns)
    minute = 60_000_000
    assert start_ns((minute, 40_000), (2 * minute, -40_000)) == plain
    # 1000 ppm in the first minute, and none in the second.
    assert start_ns((minute, 60_000_000), (2 * minute, 60_000_000)) == plain + elapsed // 1000
    assert start_ns((minute, 30_000_000_000)) == plain and "clock-pairs" in check(capture, 0)["totals"]
