"""npuprof report: on tables small enough to work out by hand, and on simulated jobs against their ground truth."""

import csv
import random
import shutil
from decimal import Decimal

import pytest
from harness import ns, one, read_csv, read_json, run
from reports import EPOCH_US, collective, columns, kernel, kernel_rows, record, report, write_kernels, write_rows
from simulation import duration_ns

# Step 1 runs from 0 to 100: compute 10 + 30 + 5, and a collective of 50, of which 10 are hidden behind MatMul.
# Step 2 runs from 120 to 160: compute 20 + 10, with 10 idle between.
MATMUL = {"type": "MatMulV2", "shapes": "32,64;128,64", "out": "32,128", "stream": 1}
KERNELS = [
    kernel("add_1", 0, 10, type="Add", shapes="8", step=1, stream=1, aiv_vec_ratio="0.25", aiv_mte2_ratio="0.75"),
    kernel("mm", 12, 30, step=1, aic_mac_ratio="0.9", aic_mte2_ratio="0.5", **MATMUL),
    collective(32, 50, step=1),
    kernel("add_2", 95, 5, type="Add", shapes="16", step=1, stream=2),
    kernel("mm", 120, "20.000", step=2, aic_mac_ratio="0.4", aic_mte2_ratio="0.6", **MATMUL),
    kernel("add_1", 150, 10, type="Add", shapes="8", step=2, stream=1, aiv_vec_ratio="0.35", aiv_mte2_ratio="0.65"),
]


@pytest.fixture
def small(tmp_path):
    return write_kernels(tmp_path / "op_summary.csv", KERNELS)


def test_figures_of_a_small_table(small):
    answer = report(small)
    assert columns([answer["overview"]], "elapsed_us", "compute_us", "exposed_us", "idle_us") == [(160, 75, 40, 45)]
    assert columns(answer["operators"], "type", "count", "total_us", "mean_us", "median_us", "p99_us", "limit") == [
        ("MatMulV2", 2, 50, 25, 25, 30, "cube"),
        ("allReduce", 1, 50, 50, 50, 50, "N/A"),
        ("Add", 3, 25, Decimal("8.333"), 10, 10, "mte2"),
    ]
    assert columns(answer["operators"], "share_percent") == [(40,), (40,), (20,)]
    assert columns(answer["steps"], "step", "before_us", "duration_us", "compute_us", "exposed_us", "idle_us") == [
        (1, "N/A", 100, 45, 40, 15),
        (2, 20, 40, 30, 0, 10),
    ]
    assert columns(answer["gaps"], "start_us", "duration_us", "previous", "next")[:2] == [
        (100, 20, "add_2", "mm"),
        (82, 13, "hcom_allReduce_", "add_2"),
    ]
    assert columns(answer["pipes"], "name", "bound", "cube_percent", "mte2_percent", "scalar_percent") == [
        ("mm", "none", 70, 54, "N/A"),
        ("add_1", "none", 0, 70, "N/A"),
    ]
    assert columns(answer["matmuls"], "flop", "tflops") == [(2 * 32 * 64 * 128, Decimal("0.021"))]


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        (["--by", "name", "--name", "ADD"], [("add_1", 20), ("add_2", 5)]),
        (["--by", "shape", "--name", "a?d_*"], [("8", 20), ("16", 5)]),
        (["--stream", 2], [("Add", 5)]),
        (["--step", 2], [("MatMulV2", 20), ("Add", 10)]),
        (["--skip-steps", 1], [("MatMulV2", 20), ("Add", 10)]),
        (["--skip-runs", 1, "--device", 0], [("MatMulV2", 20), ("Add", 10)]),
        (["--top", 1, "--step", "1-2"], [("MatMulV2", 50)]),
        (["--name", "nothing"], []),
    ],
)
def test_filters(small, options, expected):
    key = {"name": "name", "shape": "shapes"}[options[1]] if options[0] == "--by" else "type"
    assert columns(report(small, *options)["operators"], key, "total_us") == expected


def test_hiding_operators_leaves_the_device_as_busy_and_says_0_kernels(small):
    assert columns(report(small, "--stream", 2)["steps"], "compute_us", "kernels") == [(45, 1), (30, 0)]
    assert "Top operators: 0 kernels" in run("npuprof", "report", small, "--name", "nothing").stdout


def test_a_filter_says_what_it_keeps(small):
    assert "keep 1 of 6 runs, such as add_2." in report(small, "--stream", 2)["notes"]["operators"]


def test_order_statistics_equal_those_of_sorting(tmp_path):
    generator = random.Random(7)
    groups = {f"op{n}": [generator.randrange(1, 2 + n * n) * 2 for _ in range(n)] for n in (1, 2, 3, 99, 100, 101, 640)}
    rows = [kernel(name, 0, duration) for name, durations in groups.items() for duration in durations]
    for row in report(write_kernels(tmp_path / "t.csv", rows))["operators"]:
        ordered = sorted(groups[row["type"]])
        count = len(ordered)
        assert row["median_us"] == (ordered[(count - 1) // 2] + ordered[count // 2]) // 2
        assert (row["min_us"], row["p99_us"], row["max_us"]) == (ordered[0], ordered[-(count // 100) - 1], ordered[-1])


@pytest.mark.parametrize(
    ("shapes", "formats", "out", "flop"),
    [
        ("64,32;64,128", "ND;ND", "32,128", 2 * 32 * 64 * 128),
        ("5,3,8,100;100,200;200", "ND;ND;ND", "5,3,8,200", 2 * 15 * 8 * 100 * 200),
        ("30,60;8,4,16,16", "ND;FRACTAL_NZ", "30,128", 2 * 30 * 60 * 128),
        ("32,64;999,999", "ND;ND", "32,128", None),
        ("-1,64;64,128", "ND;ND", "-1,128", None),
    ],
)
def test_matrix_products(tmp_path, shapes, formats, out, flop):
    table = write_kernels(tmp_path / "t.csv", [kernel("BatchMatMul", 0, 1, shapes=shapes, formats=formats, out=out)])
    assert columns(report(table)["matmuls"], "flop") == ([(flop,)] if flop else [])


def test_text_csv_and_json_tell_the_same(small, tmp_path):
    text = run("npuprof", "report", small, "-o", tmp_path / "out").stdout
    title, *lines = text[text.index("Top operators") :].split("\n\n")[0].splitlines()[1:]
    assert lines[0].split() == [
        "MatMulV2",
        "2",
        "50.0",
        "us",
        "40.0%",
        "25.0",
        "us",
        "25.0",
        "us",
        "30.0",
        "us",
        "cube",
        "70.0%",
    ]
    assert {line.index("%") + 1 for line in lines} == {title.index("Share") + len("Share")}
    answer = read_json(tmp_path / "out/report.json")
    assert answer == report(small)
    for section in ("operators", "steps", "gaps", "pipes", "matmuls"):
        printed = run("npuprof", "report", small, "--csv", "--show", section).stdout
        assert printed == (tmp_path / f"out/report_{section}.csv").read_text()
        assert list(csv.DictReader(printed.splitlines())) == [
            {k: str(v) for k, v in r.items()} for r in answer[section]
        ]


def test_names_stay_text(tmp_path):
    names = ["=cmd()", "+1", "-2", "@sum", 'say "hi", twice', "\x1b[31mred"]
    table = write_kernels(tmp_path / "t.csv", [kernel(name, i * 100, 50 - i) for i, name in enumerate(names)])
    faster = write_kernels(tmp_path / "u.csv", [kernel("=cmd()", 0, 25)])
    safe = ["'=cmd()", "'+1", "'-2", "'@sum", *names[4:]]
    for command in (["report", table], ["diff", table, faster], ["merge", f"=x={table}"]):
        run("npuprof", *command, "-o", tmp_path / "out")
    assert [row["type"] for row in read_csv(tmp_path / "out/report_operators.csv")] == safe
    assert columns(read_csv(tmp_path / "out/merge_runs.csv"), "label", "type") == [("'=x", name) for name in safe]
    assert ("'=cmd()", "-50.0") in columns(read_csv(tmp_path / "out/diff_changes.csv"), "type", "change_percent")
    assert run("npuprof", "merge", f"@x={table}", "--wide", "count", "--csv").stdout.startswith(
        "type,name,shapes,'@x\n"
    )
    assert [row["type"] for row in report(table)["operators"]] == names
    assert "\x1b" not in run("npuprof", "report", table).stdout


def with_commas(rows):
    return [[cell.replace(".", ",") for cell in row] for row in rows]


OLD_TITLES = {
    "Op Name": "Name",
    "OP Type": "Type",
    "Task Type": "Accelerator Core",
    "Task Duration(us)": "Duration(us)",
}
SAVED = {
    "windows": lambda rows: ([["\ufeff" + rows[0][0], *rows[0][1:]], *rows[1:]], {}),
    "german": lambda rows: (with_commas(rows), {"delimiter": ";"}),
    "quoted commas": lambda rows: (with_commas(rows), {"quoting": csv.QUOTE_ALL}),
    "titled": lambda rows: ([["Run of Monday", ""], [], rows[0], [""] * 5, *rows[1:], [""] * 20], {"delimiter": "\t"}),
    "shouting": lambda rows: ([[title.upper() for title in rows[0]], *rows[1:]], {"lineterminator": "\r"}),
    "kernel details": lambda rows: ([[OLD_TITLES.get(title, title) for title in rows[0]], *rows[1:]], {}),
    "sorted": lambda rows: ([row[::-1] for row in [rows[0], *sorted(rows[1:], reverse=True)]], {}),
}


@pytest.mark.parametrize("way", SAVED)
def test_saved_tables_give_the_clean_result(small, way):
    clean = report(small)
    rows, dialect = SAVED[way](kernel_rows(KERNELS))
    assert report(write_rows(small, rows, **dialect)) == clean


@pytest.mark.parametrize("spell", [lambda us: f"{us:.5E}", lambda us: f"{round(us, -1):.0f}"])
def test_rounded_start_times_are_named_and_not_used(small, spell):
    clean = report(small)
    write_kernels(small, [{**row, "start": spell(Decimal(row["start"]))} for row in KERNELS])
    answer = report(small)
    assert "op_summary.csv has start times that a spreadsheet rounded" in answer["notes"]["overview"]
    assert sorted(answer["operators"], key=str) == sorted(clean["operators"], key=str)
    assert (answer["overview"]["idle_us"], answer["gaps"]) == ("N/A", [])
    assert columns(answer["steps"], "duration_us", "device_us") == [("N/A", 95), ("N/A", 30)]
    assert "rounded" in run("npuprof", "report", small, "--csv").stderr
    assert "rounded" in run("npuprof", "diff", small, small).stderr


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("Name;Duration(us)\na;1,234\n", "t.csv: line 2: Duration(us) is '1,234': ambiguous"),
        ("Name,Count\na,1\n", "t.csv: missing columns: 'Task Duration(us)'"),
        ("Name,Duration(us)\nf<a,b>,1\n", "t.csv: line 2 has 3 cells and the header 2"),
        ("Name,Duration(us)\na,-1\n", "t.csv: line 2: Duration(us) is '-1': out of range"),
        ("Name,Start Time(us),Duration(us)\na,1,1\nTotal,,1\n", "t.csv: line 3: Start Time(us) is '': expected a time"),
    ],
)
def test_bad_tables_are_refused(tmp_path, text, message):
    (tmp_path / "t.csv").write_text(text)
    result = run("npuprof", "report", tmp_path / "t.csv", status=1)
    assert message in result.stderr and not result.stdout


@pytest.mark.parametrize(
    ("options", "status", "message"),
    [
        (["--show", "gapz"], 2, "did you mean gaps?"),
        (["--show", "gaps,steps", "--csv"], 2, "--csv prints one section"),
        (["--step", "3-1"], 2, "--step is '3-1'"),
        (["--step", 7], 1, "its steps are 1 to 2"),
        (["--device", 7], 1, "has no device 7"),
        (["--show", "ledger"], 1, "tables have no ledger"),
    ],
)
def test_wrong_questions(small, options, status, message):
    assert message in run("npuprof", "report", small, *options, status=status).stderr


@pytest.mark.parametrize("flag", ["--html", "--timeline"])
def test_no_input_is_overwritten(small, tmp_path, flag):
    clean, other = small.read_bytes(), shutil.copy(small, tmp_path / "table.txt")
    for source, destination in ((other, small), (other, other)):
        assert "would overwrite" in run("npuprof", "report", flag, destination, source, status=2).stderr
        assert destination.read_bytes() == clean


def test_a_folder_takes_all_slices_of_its_latest_export_and_its_steps(tmp_path):
    assert "holds no capture" in run("npuprof", "report", tmp_path, status=1).stderr
    write_kernels(tmp_path / "op_summary_slice_0_20250101000000.csv", [kernel("stale", 0, 1)])
    write_kernels(tmp_path / "op_summary_slice_0_20260101000000.csv", [kernel("a", 5, 1)])
    write_kernels(tmp_path / "op_summary_slice_1_20260101000000.csv", [kernel("a", 25, 2)])
    steps = [[n, EPOCH_US + 10 * n + 0.5, 10] for n in (1, 2, 3)]
    write_rows(tmp_path / "step_trace_1.csv", [["Iteration ID", "Iteration End(us)", "Iteration Time(us)"], *steps])
    answer = report(tmp_path)
    assert columns(answer["operators"], "type", "count") == [("a", 2)]
    assert columns(answer["steps"], "step", "kernels", "idle_us") == [(1, 1, 9), (2, 0, 10), (3, 1, 8)]
    assert "overview" not in answer["notes"]
    (tmp_path / "op_summary_slice_1_20260101000000.csv").unlink()
    (tmp_path / "op_summary_slice_0_20250101000000.csv").unlink()
    write_kernels(tmp_path / "op_summary_slice_0_20260101000000.csv", [kernel("a", 5, 1), kernel("a", 12, 1)])
    answer = report(tmp_path)
    assert "The task log does not cover the last 2 of 3 steps" in answer["notes"]["overview"]
    assert columns(answer["steps"], "duration_us", "idle_us") == [(10, 9), (10, "N/A"), (10, "N/A")]


@pytest.fixture(scope="module")
def healthy(tmp_path_factory):
    folder = tmp_path_factory.mktemp("report") / "healthy"
    return folder, record(folder, "--steps", 6)


def near(kernels):
    """Their total duration, to within a tick of the device's clock each."""
    return pytest.approx(sum(map(duration_ns, kernels)), abs=20 * len(kernels))


def test_a_capture_against_its_ground_truth(healthy):
    folder, truth = healthy
    answer, kernels = report(folder), truth.kernels()
    assert (answer["overview"]["capture"], answer["findings"]) == ("whole", [])
    for row in answer["operators"]:
        own = truth.kernels(type=row["type"])
        assert (row["count"], ns(row["total_us"])) == (len(own), near(own))
    ranges = {row["name"]: row for row in answer["ranges"]}
    for step, row in enumerate(answer["steps"], 1):
        own = truth.kernels(step=step)
        for each in (row, ranges[f"step {step}"]):
            assert (each["kernels"], ns(each["device_us"])) == (len(own), near(own))
    assert sum(ranges[phase]["kernels"] for phase in ("forward", "backward", "optimizer")) == len(kernels)
    calls = {row["name"]: row for row in answer["calls"]}
    assert ns(calls["aclopCompileAndExecute"]["device_us"]) == near(kernels)
    assert columns([calls["aclrtSynchronizeDevice"]], "count", "kernels", "device_us") == [(6, 0, 0)]
    assert sum(row["count"] for row in answer["launches"]) == len(kernels)
    events = truth.select("memory")
    peak = max(events, key=lambda event: event["allocated_bytes"])
    held = {}
    for event in events[: events.index(peak) + 1]:
        held[event["name"]] = held.get(event["name"], 0) + event["bytes"]
    assert answer["overview"]["peak_memory_bytes"] == peak["allocated_bytes"]
    assert dict(columns(answer["owners"], "owner", "bytes")) == {name: size for name, size in held.items() if size}
    screen = run("npuprof", "report", folder).stdout.splitlines()
    assert len(screen) <= 24 and max(map(len, screen[1:])) <= 120


@pytest.mark.parametrize("dialect", ["vendor", "plain"])
def test_exported_tables_give_what_the_capture_gives(healthy, tmp_path, dialect):
    run("npuprof", "export", healthy[0], "-o", tmp_path, "--dialect", dialect)
    direct, exported = report(healthy[0]), report(tmp_path)
    for section in ("operators", "pipes", "matmuls", "steps", "launches", "calls", "memory", "owners", "findings"):
        assert exported[section] == direct[section], section
    assert exported["overview"]["capture"] == "whole"


@pytest.mark.parametrize("job", [["--chip", "910"], ["--chip", "310p"], ["--mode", "graph"], ["--devices", "2"]])
def test_healthy_jobs_have_no_findings(tmp_path, job):
    truth = record(tmp_path / "run", "--steps", 6, *job)
    answer = report(tmp_path / "run")
    assert (answer["findings"], answer["overview"]["steps"]) == ([], 6)
    assert answer["overview"]["operators"] == len(truth.kernels()) + len(truth.select("collective"))


def test_a_range_counts_the_kernels_that_a_graph_replays(tmp_path):
    truth = record(tmp_path / "run", "--mode", "acl-graph")
    answer = report(tmp_path / "run")
    assert sorted(columns(answer["ranges"], "name", "kernels")) == [
        (f"step {step}", len(truth.kernels(step=step))) for step in (1, 2, 3)
    ]
    assert "tied to no call" in answer["notes"]["calls"]


@pytest.mark.parametrize("fault", ["host-stall", "memory-bound", "leak", "hang"])
def test_a_planted_fault_is_named(tmp_path, fault):
    truth = record(tmp_path / "run", "--steps", 6, "--fault", fault)
    answer = report(tmp_path / "run")
    (finding,) = answer["findings"]
    assert finding["code"] == fault.replace("hang", "never-ended") and truth.job["target"] in finding["message"]
    if fault == "host-stall":
        assert columns(answer["gaps"], "step", "waited_for", "host_call", "host_scope")[0] == (
            truth.select("stall")[0]["step"],
            "host",
            "aclopCompileAndExecute",
            "forward",
        )
        assert report(tmp_path / "run", "--skip-steps", 4)["findings"] == []


def test_sound_devices_do_not_hide_a_kernel_that_is_bound_on_one(tmp_path):
    truth = record(tmp_path / "run", "--devices", 3, "--fault", "memory-bound", "--faulty-rank", 1)
    bound = [row for row in report(tmp_path / "run")["findings"] if row["code"] == "memory-bound"]
    assert columns(bound, "device", "subject") == [(1, truth.job["target"])]


def test_damage_is_never_silent(healthy, tmp_path):
    capture = shutil.copytree(one(healthy[0], "PROF_*"), tmp_path / "PROF_cut")
    log = one(capture, "device_0/data/stars_soc.data.0.slice_0")
    log.write_bytes(log.read_bytes()[:-100])
    answer = report(capture, status=3)
    assert answer["overview"]["capture"] == "damaged" and answer["findings"][0]["code"] == "damage"
    assert ("damage", "cut-record") in columns(answer["ledger"], "severity", "code")
    assert "data was lost" in run("npuprof", "report", capture, "--csv", status=3).stderr
    assert "data was lost" in run("npuprof", "diff", capture, healthy[0], status=3).stderr
    run("npuprof", "export", capture, "-o", tmp_path / "tables", status=3)
    assert report(tmp_path / "tables", status=3)["overview"]["capture"] == "damaged"
