"""The one filter and the one search: repeated flags, cuts, the latest export, partial ranks and unrelated runs."""

import json

import pytest
from harness import one, read_csv, run, table
from reports import EPOCH_US, answers, collective, columns, kernel, record, report, write_kernels, write_rows

# Four steps, 100 us apart. Each has 10 us of a on stream 1, and 20 us later 5 us of b on stream 2.
STEPS = [
    kernel(name, 100 * step + start, duration, step=step + 1, stream=stream, device=0)
    for step in range(4)
    for name, start, duration, stream in (("a", 0, 10, 1), ("b", 30, 5, 2))
] + [kernel("c", 0, 7, step=1, stream=3, device=1)]


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ("--name a --name c", {"a": 4, "c": 1}),
        ("--stream 2 --stream 3", {"b": 4, "c": 1}),
        ("--stream 2,3", {"b": 4, "c": 1}),
        ("--device 0 --device 1 --step 1", {"a": 1, "b": 1, "c": 1}),
        ("--step 2 --step 4", {"a": 2, "b": 2}),
        ("--step 2-3 --step 3-4", {"a": 3, "b": 3}),
        ("--from 120us --to 310us", {"a": 2, "b": 2}),
        ("--step 2-4 --to 120us", {"a": 1}),
    ],
)
def test_every_command_takes_the_same_filter(tmp_path, options, expected):
    path, options = write_kernels(tmp_path / "t.csv", STEPS), options.split()
    assert dict(columns(report(path, *options)["operators"], "type", "count")) == expected
    assert dict(columns(answers("merge", path, *options)["runs"], "type", "count")) == expected
    assert dict(columns(answers("diff", path, path, *options)["changes"], "type", "b_count")) == expected


def test_the_time_between_chosen_steps_is_not_idle(tmp_path):
    answer = report(write_kernels(tmp_path / "t.csv", STEPS), "--step", 2, "--step", 4, "--device", 0)
    assert columns([answer["overview"]], "elapsed_us", "idle_us") == [(70, 40)]
    assert columns(answer["gaps"], "duration_us") == [(20,), (20,)]
    assert columns(answer["steps"], "step", "start_us", "before_us") == [(2, 100, "N/A"), (4, 300, "N/A")]


def test_a_step_that_a_time_cuts_through_is_left_out(tmp_path):
    answer = report(write_kernels(tmp_path / "t.csv", STEPS), "--from", "120us", "--to", "310us")
    assert columns(answer["steps"], "step") == [(3,)]


def test_times_need_start_times(tmp_path):
    path = write_rows(tmp_path / "t.csv", [["Name", "Duration(us)"], ["a", 1]])
    assert "has no exact start times" in run("npuprof", "report", path, "--from", "1ms", status=1).stderr


@pytest.fixture(scope="module")
def job(tmp_path_factory):
    folder = tmp_path_factory.mktemp("selection") / "run"
    options = "--hccl", "on", "--task-memory", "on", "--msproftx", "on"
    return folder, record(folder, "--devices", 2, "--steps", 4, "--layers", 2, options=options)


def test_every_section_obeys_a_choice_of_steps(job):
    folder, truth = job
    whole, part = report(folder), report(folder, "--step", 1, "--step", 3)
    kernels = truth.kernels(step=1) + truth.kernels(step=3)
    assert sum(row["count"] for row in part["operators"] if "hcom" not in row["type"]) == len(kernels)
    assert dict(columns(part["calls"], "name", "kernels"))["aclopCompileAndExecute"] == len(kernels)
    assert sorted(2 * link["bytes"] for link in part["links"]) == sorted(link["bytes"] for link in whole["links"])
    assert {row["step"] for section in ("steps", "rank_steps") for row in part[section]} == {1, 3}
    assert {row["step"] for row in part["gaps"]} <= {1, 3}


def test_an_export_takes_repeated_steps_too(job, tmp_path):
    folder, truth = job
    run("npuprof", "export", folder, "-o", tmp_path, "--step", 1, "--step", 3, "--device", 0, "--device", 1)
    rows = [row for row in table(tmp_path, "op_summary") if row["Task Type"] != "COMMUNICATION"]
    assert len(rows) == len(truth.kernels(step=1)) + len(truth.kernels(step=3))


def test_a_time_means_the_same_for_a_capture_and_for_its_tables(job, tmp_path):
    folder, _ = job
    run("npuprof", "export", folder, "-o", tmp_path / "all", "--format", "csv")
    start_ns = json.loads((tmp_path / "all/diagnostics.json").read_text())["start_ns"]
    cut = "--from", f"{int(report(folder)['overview']['origin_ns']) - start_ns + 2_000_000}ns"
    run("npuprof", "export", folder, "-o", tmp_path / "cut", "--format", "csv", *cut)
    count = len(read_csv(one(tmp_path / "cut", "op_summary*")))
    assert 0 < count < report(folder)["overview"]["operators"]
    assert [report(path, *cut)["overview"]["operators"] for path in (folder, tmp_path / "all")] == [count, count]


def test_a_capture_and_its_export_beside_it_count_once(job, tmp_path):
    folder, _ = job
    (tmp_path / "PROF_1").symlink_to(one(folder, "PROF_*"))
    run("npuprof", "export", tmp_path / "PROF_1", "-o", tmp_path / "out", "--format", "csv")
    assert report(tmp_path)["operators"] == report(folder)["operators"]
    assert columns(answers("merge", tmp_path)["runs"], "count") == columns(answers("merge", folder)["runs"], "count")


@pytest.mark.parametrize(
    ("stale", "latest"),
    [
        (["slice_0_20260101000000", "slice_1_20260101000000"], ["20260202000000"]),
        (["20260101000000"], ["slice_0_20260202000000", "slice_1_20260202000007"]),
        ([f"slice_{n}_20260101000000" for n in range(3)], ["slice_0_20260202000000", "slice_1_20260202000000"]),
        (["0_1_1", "1_1_1"], ["20260202000000"]),
        (["0_1_20230101000000"], ["0_1_20230202000000", "1_1_20230202000003"]),
    ],
)
def test_only_the_latest_export_counts(tmp_path, stale, latest):
    for name in stale + latest:
        write_kernels(tmp_path / f"op_summary_{name}.csv", [kernel("stale" if name in stale else "new", 0, 1)])
    assert columns(report(tmp_path)["operators"], "type", "count") == [("new", len(latest))]


@pytest.mark.parametrize("helper", ["AivKernel", "allreduceAicpuKernel"])
def test_a_collective_that_is_listed_twice_counts_once(tmp_path, helper):
    rows = [kernel("mm", 0, 20), kernel(helper, 50, 16, core="COMMUNICATION"), collective(50, 16)]
    assert report(write_kernels(tmp_path / "t.csv", rows))["overview"]["device_us"] == 36
    assert report(write_kernels(tmp_path / "t.csv", rows[:2]))["overview"]["device_us"] == 36


@pytest.mark.parametrize("text", ["A;47,280;0.5\nA;46,000;0.5\n", "A;47.280;0,5\n"])
def test_another_column_never_makes_a_time_a_thousand_times_longer(tmp_path, text):
    (tmp_path / "t.csv").write_text("Op Name;Task Duration(us);aic_mac_ratio\n" + text)
    assert "line 2: Task Duration(us)" in run("npuprof", "report", tmp_path / "t.csv", status=1).stderr


def test_unrelated_runs_are_listed_and_never_pooled_silently(tmp_path):
    for name, start, duration in (("b16", 0, 2), ("b4", 5_000_000, 1)):
        write_kernels(tmp_path / name / "op_summary.csv", [kernel("relu", start, duration)])
    answer = report(tmp_path)
    assert columns(answer["runs"], "name", "operators", "device_us") == [("b4", 1, 1), ("b16", 1, 2)]
    assert (answer["operators"], answer["ranks"], answer["overview"]["device_us"]) == ([], [], "N/A")
    assert "not the ranks of one job" in run("npuprof", "report", tmp_path, "--show", "operators", status=1).stderr
    assert "not the ranks of one job" in run("npuprof", "diff", tmp_path, tmp_path / "b4", status=None).stderr
    assert "not the ranks of one job" in run("npuprof", "merge", tmp_path).stdout
    for rank, name in enumerate(("b16", "b4")):
        (tmp_path / name).rename(tmp_path / f"rank{rank}")
    assert columns(report(tmp_path)["ranks"], "rank") == [(0,), (1,)]


def test_a_rank_without_kernels_gives_what_it_has(tmp_path):
    write_kernels(tmp_path / "rank0/kernel_details.csv", [kernel("mm", 0, 60, step=7), collective(60, 40, step=7)])
    titles = ["Device_id", "Step", "Computing", "Communication(Not Overlapped)", "Communication", "Free"]
    write_rows(tmp_path / "rank1/step_trace_time.csv", [titles, [1, 7, 80.5, 10, 12, 9.5]])
    times = {"Communication Time Info": {"Start Timestamp(us)": EPOCH_US + 88, "Elapse Time(ms)": 0.012}}
    entries = {"hcom_allReduce__001_0_1@5001": times, "Total Op Info": times}
    (tmp_path / "rank1/communication.json").write_text(json.dumps({"step7": {"collective": entries}}))
    answer = report(tmp_path)
    assert columns(answer["ranks"], "rank", "compute_us", "exposed_us", "idle_us") == [
        (0, 60, 40, 0),
        (1, 80.5, 10, 9.5),
    ]
    assert not {"missing-rank", "unreadable-rank", "damage"} & {row["code"] for row in answer["findings"]}
    alone = report(tmp_path / "rank1")
    assert columns(alone["steps"], "step", "duration_us", "kernels") == [(7, 100, "N/A")]
    assert columns(alone["operators"], "type", "total_us") == [("hcom_allReduce_", 12)]
    assert "has no table of kernels" in alone["notes"]["overview"]


@pytest.mark.parametrize(
    ("name", "contents", "what"),
    [
        ("t.xlsx", b"PK\x03\x04rest", "save the sheet as CSV"),
        ("op_statistic_20260101000000.csv", b"OP Type,Count\n", "the totals of each operator type"),
        ("hwts.data.0.slice_0", b"\x01\x02", "one slice of a capture"),
    ],
)
def test_a_file_that_cannot_be_read_is_named_for_what_it_is(tmp_path, name, contents, what):
    (tmp_path / name).write_bytes(contents)
    assert what in run("npuprof", "report", tmp_path / name, status=1).stderr
