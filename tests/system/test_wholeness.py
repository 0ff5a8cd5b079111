"""A capture is called whole only when its parts agree, and what healthy captures have is not called damage."""

import shutil
import signal
import struct

import pytest
from collecting import eventually, preloaded, running
from forge import ACL, CALLS, NODE, NODES, TRACKS, Capture, Export, at, device_tick
from harness import ns, one, read_json, run
from reports import report
from simulation import profile
from torch_records import Recorder, settings

MS = 1000
TENSORS = "aging.additional.tensor_info"


def job(count=20, devices=(0,), counted=True, **sample):
    """Operator N starts at N + 5 ms and takes 100 us. The host then waits for the device."""
    capture = Capture(devices=devices, **sample)
    for device in devices:
        for n in range(count):
            start = (n + 5) * MS + 10 * device
            capture.operator(start, start + 100, "add", 1, n, device=device)
            capture.tensors(start - 1.9, "add", [(0, 2, 1, [8, 8])])
            if counted:
                capture.counters(start + 100, 1, n, 1000, device=device)
    capture.call(ACL, "aclrtSynchronizeStream", (count + 5) * MS, (count + 10) * MS)
    return capture


def damage(result):
    return {code for code, total in result.ledger["totals"].items() if total["severity"] == "damage"}


def edit(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))


def remove(path, pattern):
    for each in list(path.glob(pattern)):
        shutil.rmtree(each) if each.is_dir() else each.unlink()


def test_the_sound_job_has_no_finding(tmp_path):
    assert Export(job(), tmp_path).codes == set()


@pytest.mark.parametrize(
    ("pattern", "code"),
    [
        ("device_0/data/stars*.done", "unclosed-slice"),
        ("device_0/data/ffts*", "missing-part"),
        ("device_0/data/stars*", "missing-part"),
        ("device_0", "missing-part"),
        ("host", "missing-part"),
        ("host/data", "missing-part"),
        ("host/data/*node_basic*", "host-records-lost"),
        ("host/data/*task_track*", "host-records-lost"),
        ("host/data/*api_event*", "host-records-lost"),
        ("host/data/*hash_dic*", "host-records-lost"),
        ("host/data/*type_info_dic*", "host-records-lost"),
    ],
)
def test_a_part_that_others_imply(pattern, code, tmp_path):
    path = job().write(tmp_path)
    remove(path, pattern)
    assert code in damage(Export(path, tmp_path, status=3))


@pytest.mark.parametrize("pattern", ["**/*.done", "host/host_start.log"])
def test_parts_that_nothing_needs(pattern, tmp_path):
    path = job().write(tmp_path)
    remove(path, pattern)
    result = Export(path, tmp_path)
    assert result.codes == set() and ns(result.table("op_summary")[0]["Task Start Time(us)"]) == at(5 * MS)


@pytest.mark.parametrize(("app", "status"), [("", 0), ("train", 3)])
def test_a_device_that_the_program_may_have_left_out(app, status, tmp_path):
    path = job(devices=(0, 1), app=app).write(tmp_path)
    remove(path, "device_1")
    assert Export(path, tmp_path, status=status).finding("kernel-not-run")["count"] == 20


@pytest.mark.parametrize("stream", [TRACKS, NODES, CALLS, TENSORS])
def test_host_records_that_vanish_without_a_mark(stream, tmp_path):
    capture = job()
    del capture.host[stream][8:12]
    assert damage(Export(capture, tmp_path, status=3)) == {"host-records-lost"}


def test_the_tensors_of_a_launch_that_are_there_twice(tmp_path):
    capture = job()
    capture.host[TENSORS] *= 2
    assert {row["Input Shapes"] for row in Export(capture, tmp_path).table("op_summary")} == {'"8,8"'}


@pytest.mark.parametrize("first", [0, 8, 24], ids=["head", "middle", "tail"])
def test_sixteen_records_of_the_log_leave_no_gap_and_are_missed(first, tmp_path):
    capture = job(counted=False)
    del capture.device[0][capture.log][first : first + 16]
    result = Export(capture, tmp_path, status=3)
    assert damage(result) == {"kernels-lost"} and result.ledger["devices"][0]["kernels_lost"] == 8
    assert "lacks 8 of 20 kernels (40.0%)" in result.result.stderr
    assert "lacks 8 of 20 kernels" in " ".join(run("npuprof", "report", result.capture, status=3).stdout.split())
    assert "lacks 8 of 20 kernels" in run("npuprof", "diff", result.capture, result.capture, status=3).stderr


def test_sixteen_records_that_are_there_twice(tmp_path):
    capture = job(counted=False)
    log = capture.device[0][capture.log]
    log[8:24] = log[8:24] * 2
    assert len(Export(capture, tmp_path, status=3).table("op_summary")) == 20


def test_counters_that_end_early(tmp_path):
    capture = job()
    del capture.device[0][capture.pmu][15:]
    assert Export(capture, tmp_path, status=3).finding("counters-lost")["count"] == 5


def test_kernels_behind_one_that_still_runs_are_queued(tmp_path):
    capture = job(counted=False)
    del capture.device[0][capture.log][21:]
    result = Export(capture, tmp_path)
    assert (result.finding("kernel-not-run")["severity"], result.finding("kernel-not-run")["count"]) == ("warning", 9)


def test_a_wait_that_returned_shows_that_they_were_not(tmp_path):
    capture = job(counted=False)
    del capture.device[0][capture.log][21:]
    capture.call(ACL, "aclrtSynchronizeStream", 20.2 * MS, 20.3 * MS)
    assert damage(Export(capture, tmp_path, status=3)) == {"kernels-lost"}


def test_launches_of_a_warm_up_are_no_warning(tmp_path):
    capture = job()
    capture.launch(-500, "add", 1, 65535)
    assert "warning" not in run("npuprof", "check", capture.write(tmp_path)).stdout


@pytest.mark.parametrize(
    ("record", "us"), [(21, 3600e6), (21, 19 * MS), (20, 1 * MS)], ids=["late", "overlapping", "early"]
)
def test_one_wrong_time_costs_one_row(record, us, tmp_path):
    capture = job()
    log = capture.device[0][capture.log]
    log[record] = log[record][:8] + struct.pack("<Q", device_tick(us)) + log[record][16:]
    result = Export(capture, tmp_path, status=3)
    assert [ns(row["Task Duration(us)"]) for row in result.table("op_summary")] == [100_000] * 19


@pytest.mark.parametrize(
    ("file", "old", "new", "code"),
    [
        ("info.json.0", '"4242"', '"4243"', "mixed-runs"),
        ("sample.json", "level1", "level0", "mixed-runs"),
        ("info.json.0", '"100.000000"', '"50.000000"', "bad-clock"),
        ("host_start.log.0", "cntvct: 700000000000", "cntvct: 700010000000", "bad-clock"),
        ("dev_start.log.0", "cntvct: 300000000000", "cntvct: 300005000000", "bad-clock"),
        ("dev_start.log.0", "cntvct: 300000000000", "cntvct: 200000000000", "bad-clock"),
        ("dev_start.log.0", "cntvct: 300000000000", "cntvct: 400000000000", "bad-clock"),
        ("start_info.0", '"5000000000000"', '"4999000000000"', "bad-clock"),
    ],
)
def test_a_side_file_that_the_others_contradict(file, old, new, code, tmp_path):
    path = job().write(tmp_path)
    edit(path / "device_0" / file, old, new)
    assert code in damage(Export(path, tmp_path, status=3))


def test_a_rate_that_the_devices_uptime_contradicts(tmp_path):
    """6,000 s of uptime and 3e11 ticks are 50 MHz, as on every real 910B, and info.json says 100."""
    path = job().write(tmp_path)
    edit(path / "device_0/dev_start.log.0", "5000000000000", "6000000000000")
    assert "hwts_frequency" in Export(path, tmp_path, status=3).finding("bad-clock")["message"]


def test_a_frequency_of_1000_means_nanoseconds(tmp_path):
    capture = job(count=3)
    capture.info["CPU"] = [{"Id": 0, "Frequency": "1000"}]
    for stem, records in capture.host.items():
        for n, record in enumerate(map(bytearray, records)):
            for offset in (16, 24) if stem == CALLS else (16,):
                (tick,) = struct.unpack_from("<Q", record, offset)
                struct.pack_into("<Q", record, offset, 5_000_000_000_000 + 10 * (tick - 700_000_000_000))
            records[n] = bytes(record)
    result = Export(capture, tmp_path)
    assert [row["OP Type"] for row in result.table("op_summary")] == ["Add"] * 3
    assert min(ns(event["ts"]) for event in result.timeline() if event["name"] == "Node@launch") == at(5 * MS - 2)


@pytest.mark.parametrize("second_task", ["never ends", "never starts"])
def test_a_collective_whose_tasks_did_not_all_end_is_no_row(second_task, tmp_path):
    capture = Capture()
    for n in (0, 1):
        capture.collective(100 * n + 10, 100 * n + 20)
        capture.transfer(100 * n + 12, "Memcpy", 2, 2 * n)
        capture.transfer(100 * n + 14, "Memcpy", 2, 2 * n + 1)
    for task, start in enumerate((30, 40, 130)):
        capture.task(start, start + 5, 2, task)
    if second_task == "never ends":
        capture.event(140, 2, 3, is_end=False)
    result = Export(capture, tmp_path)
    assert [ns(row["Task Duration(us)"]) for row in result.table("op_summary")] == [15_000]
    (hung,) = (event for event in result.timeline() if event["name"].endswith("_1_1"))
    assert (ns(hung["ts"]), "dur" in hung, hung["args"]["End"]) == (at(130), False, "never logged")
    assert {"never-ended", "hang"} & {finding["code"] for finding in report(result.capture)["findings"]}


@pytest.mark.parametrize("replays_a_graph", [True, False])
def test_kernels_that_nothing_describes(replays_a_graph, tmp_path):
    capture = job(count=2, counted=False)
    if replays_a_graph:
        capture.call(ACL, "aclmdlRIExecuteAsync", 6500, 6501)
    for n in range(8):
        capture.task(7 * MS + 100 * n, 7 * MS + 100 * n + 50, 9, n)
    result = Export(capture, tmp_path)
    answer = report(result.capture)
    findings = [finding["evidence"] for finding in answer["findings"] if finding["code"] == "undescribed-kernels"]
    assert ("other-process" in result.codes) != replays_a_graph
    assert [(each["kernels"], each["device_us"]) for each in findings] == [(8, 400)] * replays_a_graph
    assert answer["overview"]["compute_us"] == 200 + 400 * replays_a_graph
    assert ("8 undescribed kernels (0.400 ms)" in result.result.stdout) == replays_a_graph


def test_what_nearly_every_capture_has_is_counted_and_not_printed(tmp_path):
    capture = job()
    capture.task(30 * MS, 30 * MS + 1, 1, 20, sqe=3)
    capture.call(NODE, "aclInit", 1, 2)
    capture.host[CALLS][-1] = capture.host[CALLS][-1][:16] + bytes(8) + capture.host[CALLS][-1][24:]
    result = Export(capture, tmp_path)
    severities = {code: total["severity"] for code, total in result.ledger["totals"].items()}
    assert severities == {"unattributed-tasks": "info", "api-without-begin": "info"}
    assert "warning" not in result.result.stdout + run("npuprof", "check", result.capture).stdout


@pytest.mark.parametrize(("cycles", "busy"), [(1000, 3000), (900_000, 450_000)], ids=["ratio", "time"])
def test_no_analysis_uses_an_implausible_counter(cycles, busy, tmp_path):
    capture = Capture()
    for n, counts in enumerate([(1000, 250), (cycles, busy)]):
        capture.operator(200 * n + 10, 200 * n + 110, "add", 1, n)
        capture.counters(200 * n + 110, 1, n, counts[0], [0, counts[1]])
    result = Export(capture, tmp_path)
    assert result.finding("implausible-counter")["count"] == 1
    for form in (result.capture, result.folder):
        assert [row["cube_percent"] for row in report(form)["pipes"]] == [25]


@pytest.mark.parametrize("alone", [False, True])
def test_a_table_shorter_than_its_diagnostics(alone, tmp_path):
    table = one(Export(job(), tmp_path).folder, "op_summary*")
    path = table if alone else table.parent
    assert report(path)["overview"]["capture"] == "whole"
    table.write_text("".join(table.read_text().splitlines(keepends=True)[:-3]))
    assert "17 rows" in report(path, status=3)["findings"][0]["message"]


@pytest.mark.parametrize("side", ["FRAMEWORK", "PROF_*"])
def test_a_framework_folder_that_lacks_a_side(side, tmp_path):
    folder = tmp_path / "job_ascend_pt"
    job().write(folder)
    recorder = Recorder()
    recorder.op("aten::add", 5_000_004_000_000, 5_000_006_000_000)
    done = recorder.save(folder, settings()) / "ASCEND_PROFILER_OUTPUT/analyse.done"
    run("npuprof", "analyse", folder)
    assert done.exists()
    remove(folder, side)
    run("npuprof", "report", folder)  # torch_npu deletes raw data once it is analysed
    assert "missing-part" in run("npuprof", "analyse", folder, status=3).stderr
    assert not done.exists()
    events = read_json(done.parent / "trace_view.json")
    assert min(ns(event["ts"]) for event in events if event["name"] == "missing-part") > 10**18


def test_a_capture_that_is_still_being_recorded(tmp_path):
    with running("npuprof-sim", "run", "--steps", 10**6, env=preloaded(tmp_path)) as program:
        eventually(lambda: list(tmp_path.glob("PROF_*/device_0/data/stars*")))
        program.send_signal(signal.SIGSTOP)
        for command in ("check", "report"):
            assert "still being recorded" in run("npuprof", command, tmp_path, status=3).stdout
        program.kill()
        program.wait()
    said = run("npuprof", "check", tmp_path, status=3).stdout
    assert "did not finish" in said and "still being recorded" not in said


@pytest.mark.parametrize(
    ("level", "has_shapes", "reason"),
    [("level0", False, "level 0"), ("level1", False, "launches itself"), ("level1", True, "matrix product")],
)
def test_an_empty_section_gives_its_true_reason(level, has_shapes, reason, tmp_path):
    capture = job(prof_level=level)
    if not has_shapes:
        del capture.host[TENSORS]
    assert reason in run("npuprof", "report", capture.write(tmp_path), "--show", "matmuls").stdout


@pytest.mark.parametrize(
    ("options", "flags"),
    [
        (("--task-time", "l0"), ()),
        (("--task-time", "off"), ()),
        (("--ai-core", "off"), ("--mode", "graph")),
        ((), ("--mode", "acl-graph")),
        ((), ("--chip", "310p")),
        ((), ("--rush", "--steps", "300")),
    ],
)
def test_healthy_jobs_are_whole(options, flags, tmp_path):
    job = profile(tmp_path, "--layers", 1, "--steps", 4, *flags, record=options)
    assert read_json(job.output / "diagnostics.json")["status"] == "complete"
