"""CSV, JSON, the database and the Perfetto trace of a simulated job tell the same story. threads: tsan"""

import json
import shutil
from collections import Counter

import pytest
from databases import read_database
from harness import ns, one, read_json, run, table
from simulation import profile
from traces import assert_shows_timeline, read_by_rules, read_with_perfetto

ALL_FORMATS = ("--format", "csv,json,db,perfetto")
EVERYTHING = [
    *("--hccl", "on", "--msproftx", "on", "--task-memory", "on", "--runtime-api", "on"),
    *("--sys-hardware-mem", "on", "--sys-interconnection-profiling", "on", "--sys-io-profiling", "on"),
]


@pytest.fixture(scope="module")
def job(tmp_path_factory):
    job = profile(tmp_path_factory.mktemp("job"), "--devices", 2, "--layers", 2, record=EVERYTHING)
    run("npuprof", "export", job.capture, *ALL_FORMATS)
    job.tables = read_database(one(job.capture, "msprof_*.db"))[1]
    job.timeline = one(job.output, "msprof_[0-9]*.json")
    return job


def slices_of(job, process):
    events = read_json(job.timeline)
    pids = {e["pid"] for e in events if e["name"] == "process_name" and e["args"]["name"] == process}
    return [e for e in events if e["ph"] == "X" and e["pid"] in pids]


def span(start_us, duration_us):
    return ns(start_us), ns(start_us) + ns(duration_us)


def test_operators_agree(job):
    rows = job.table("op_summary")
    in_csv = Counter((r["Op Name"], *span(r["Task Start Time(us)"], r["Task Duration(us)"])) for r in rows)
    assert len(rows) == len(job.truth.kernels()) + len(job.truth.select("collective"))

    names = {row["globalTaskId"]: row["name"] for row in job.tables["COMPUTE_TASK_INFO"]}
    kernels = [
        (names[r["globalTaskId"]], r["startNs"], r["endNs"]) for r in job.tables["TASK"] if r["globalTaskId"] in names
    ]
    collectives = [(r["opName"], r["startNs"], r["endNs"]) for r in job.tables["COMMUNICATION_OP"]]
    assert Counter(kernels + collectives) == in_csv

    operators = {name for name, _, _ in in_csv}
    events = slices_of(job, "Ascend Hardware") + slices_of(job, "Communication")
    assert Counter((e["name"], *span(e["ts"], e["dur"])) for e in events if e["name"] in operators) == in_csv

    slices = read_by_rules(one(job.output, "*.pftrace")).slices
    assert Counter((s.name, s.start_ns, s.start_ns + s.duration_ns) for s in slices if s.name in operators) == in_csv


def test_counters_and_shapes_agree(job):
    ids = {
        (r["deviceId"], r["streamId"], r["startNs"]): r["globalTaskId"]
        for r in job.tables["TASK"]
        if r["globalTaskId"] in {c["globalTaskId"] for c in job.tables["COMPUTE_TASK_INFO"]}
    }
    values = {(r["globalTaskId"], r["name"]): r["value"] for r in job.tables["TASK_PMU_INFO"]}
    shapes = {r["globalTaskId"]: r["inputShapes"] for r in job.tables["COMPUTE_TASK_INFO"]}
    rows = [row for row in job.table("op_summary") if row["aiv_total_cycles"] != "N/A"]
    assert len(rows) == len({task for task, _ in values}) > 0
    for row in rows:
        task = ids[int(row["Device_id"]), int(row["Stream ID"]), ns(row["Task Start Time(us)"])]
        assert shapes[task] == row["Input Shapes"]
        assert values[task, "aiv_total_cycles"] == int(row["aiv_total_cycles"])
        assert values[task, "aic_mac_time"] == pytest.approx(ns(row["aic_mac_time(us)"]), abs=0.51)
        assert values[task, "aiv_vec_ratio"] == pytest.approx(float(row["aiv_vec_ratio"]), abs=0.00051)


def test_calls_agree(job):
    calls = job.tables["CANN_API"]
    in_json = {e["args"]["connection_id"]: span(e["ts"], e["dur"]) for e in slices_of(job, "CANN")}
    assert {r["connectionId"]: (r["startNs"], r["endNs"]) for r in calls} == in_json
    totals = Counter()
    for row in calls:
        totals[row["name"]] += row["endNs"] - row["startNs"]
    assert {r["API Name"]: ns(r["Time(us)"]) for r in job.table("api_statistic")} == totals


def test_marks_memory_and_samples_agree(job):
    assert len(job.tables["MSTX_EVENTS"]) == len(job.table("msprof_tx")) > 0
    in_csv = [(int(r["Device_id"]), ns(r["timestamp(us)"]), float(r["hbm(KB)"])) for r in job.table("npu_mem")]
    assert sorted((r["deviceId"], r["timestampNs"], r["hbm"] / 1024) for r in job.tables["NPU_MEM"]) == sorted(in_csv)
    assert len(job.tables["NPU_OP_MEM"]) == len(job.truth.select("memory")) > 0
    reads = sorted(
        (ns(e["ts"]), float(e["args"]["Read(MB/s)"])) for e in read_json(job.timeline) if e["name"] == "HBM 0/Read"
    )
    rows = sorted(
        (r["timestampNs"], r["bandwidth"] / 2**20) for r in job.tables["HBM"] if (r["hbmId"], r["type"]) == (0, "read")
    )
    assert reads
    assert [time for time, _ in rows] == [time for time, _ in reads]
    assert [rate for _, rate in rows] == pytest.approx([rate for _, rate in reads], abs=1e-3)


@pytest.mark.parametrize("read", [read_by_rules, read_with_perfetto])
def test_the_trace_shows_the_timeline_in_a_fifth_of_its_size(job, read):
    trace = one(job.output, "*.pftrace")
    assert_shows_timeline(read(trace), job.timeline)
    assert trace.stat().st_size * 5 <= job.timeline.stat().st_size


def test_the_bytes_depend_on_neither_threads_nor_memory(job, tmp_path):
    for name, options in (("a", ("-j", 1)), ("b", ("-j", 5, "--memory-limit", "160M"))):
        run("npuprof", "export", job.capture, "-o", tmp_path / name, *ALL_FORMATS, *options)
    a, b = ({path.name: path.read_bytes() for path in (tmp_path / name).glob("*.*")} for name in "ab")
    assert a == b
    assert a[one(job.capture, "msprof_*.db").name] == one(job.capture, "msprof_*.db").read_bytes()


def test_an_export_replaces_the_earlier_database(job, tmp_path):
    capture = shutil.copytree(job.capture, tmp_path / "PROF_1")
    ours, vendors = one(capture, "msprof_*.db"), capture / "msprof_20990101000000.db"
    vendors.write_text("")
    run("npuprof", "export", capture, "--format", "csv")
    assert one(capture, "msprof_*.db") == vendors
    assert not list(capture.glob("*/communication*.[jd][sb]*"))
    run("npuprof", "export", capture, "--format", "db")
    assert one(capture, "msprof_*.db") == ours


def test_names_that_are_not_utf8_stay_valid(job, tmp_path):
    capture = shutil.copytree(job.capture, tmp_path / "PROF_1")
    for path in capture.glob("host/data/*hash_dic.slice_0"):
        path.write_bytes(path.read_bytes().replace(b"GetNext", b"G'\"\xff\\xt").replace(b"allReduce", b'all"\xfeduce'))
    output = tmp_path / "file:out?"
    run("npuprof", "export", capture, "-o", output.name, *ALL_FORMATS, cwd=tmp_path)
    assert "G'\"\ufffd\\xt" in {
        row["opType"] for row in read_database(one(output, "msprof_*.db"))[1]["COMPUTE_TASK_INFO"]
    }
    assert next(iter(read_json(output / "communication.json"))).startswith('hcom_all"\ufffdduce')
    assert_shows_timeline(read_by_rules(one(output, "*.pftrace")), one(output, "msprof_[0-9]*.json"))


@pytest.mark.parametrize("counters", ["on", "off"])
def test_each_replay_joins_to_its_own_rows(tmp_path, counters):
    job = profile(tmp_path, "--mode", "graph", "--layers", 0, "--steps", 4, record=("--ai-core", counters))
    run("npuprof", "export", job.capture, *ALL_FORMATS)
    tables = read_database(one(job.capture, "msprof_*.db"))[1]
    described = {r["globalTaskId"] for r in tables["COMPUTE_TASK_INFO"] if r["taskType"] != "AI_CPU"}
    runs = Counter(r["globalTaskId"] for r in tables["TASK"] if r["globalTaskId"] in described)
    assert set(runs.values()) == {1 if counters == "on" else 4}
    assert sum(runs.values()) == sum(r["Task Type"] != "AI_CPU" for r in table(job.output, "op_summary"))
    assert len({(r["globalTaskId"], r["name"]) for r in tables["TASK_PMU_INFO"]}) == len(tables["TASK_PMU_INFO"])
    assert_shows_timeline(read_by_rules(one(job.output, "*.pftrace")), one(job.output, "msprof_[0-9]*.json"))


def test_a_hung_kernel_is_an_open_slice_and_no_row(tmp_path):
    job = profile(tmp_path, "--fault", "hang", "--layers", 1, status=None)
    run("npuprof", "export", job.capture, *ALL_FORMATS, status=None)
    (hung,) = (s for s in read_by_rules(one(job.output, "*.pftrace")).slices if s.duration_ns == -1)
    assert hung.start_ns not in {r["startNs"] for r in read_database(one(job.capture, "msprof_*.db"))[1]["TASK"]}


def test_check_gives_the_ledger_of_an_export(job, tmp_path):
    """It leaves out the stages that only outputs need."""
    run("npuprof", "export", job.capture, "-o", tmp_path)
    exported = json.loads((tmp_path / "diagnostics.json").read_text())
    checked = json.loads(run("npuprof", "check", "--json", job.capture).stdout)
    del exported["outputs"], checked["capture"]
    assert checked == exported and checked["devices"][0]["operators"] > 0


def test_a_report_does_not_depend_on_the_threads(job):
    one_thread, four = (run("npuprof", "report", job.capture, "--json", "--jobs", jobs).stdout for jobs in (1, 4))
    assert one_thread == four and len(json.loads(four)["calls"]) > 3
