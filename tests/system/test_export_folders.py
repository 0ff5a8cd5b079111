"""An export tells what its capture tells, and files that lie side by side are held against each other."""

import json
import shutil

import pytest
from forge import Capture
from harness import one, run
from reports import collective, columns, kernel, record, report, write_kernels, write_rows

DAY_US = 86_400_000_000


def export(capture, folder, formats="csv,json,db"):
    run("npuprof", "export", capture, "-o", folder, f"--format={formats}")
    return folder


def text(*arguments, status=0):
    return " ".join(run("npuprof", *arguments, status=status).stdout.split())


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    """A healthy job of two devices, one in which device 1 hangs, and the export of each."""
    folder = tmp_path_factory.mktemp("runs")
    job = ["--devices=2", "--steps=2", "--layers=1"]
    record(folder / "healthy", *job)
    record(folder / "hung", *job, "--fault=hang", "--faulty-rank=1")
    for name in ("healthy", "hung"):
        export(one(folder / name, "PROF_*"), folder / f"{name}_export")
    return folder


@pytest.mark.parametrize("form", [".", "op_summary_*.csv", "msprof_*.db", "msprof_2*.json"])
def test_every_form_of_a_hung_job_tells_of_the_hang(runs, form):
    def stoppages(path):
        findings = columns(report(path)["findings"], "code", "rank", "subject")
        return [finding for finding in findings if finding[0] in ("hang", "never-ended")]

    path = runs / "hung_export" if form == "." else one(runs / "hung_export", form)
    assert stoppages(path) == stoppages(runs / "hung") and stoppages(path)[0][:2] == ("hang", 1)
    assert "had not run when the log ended" in text("report", path)
    run("npuprof", "diff", "--fail-above=5", runs / "healthy_export", path, status=4)


def test_the_diagnostics_of_an_earlier_release_tell_of_the_hang(runs, tmp_path):
    table = shutil.copy(one(runs / "hung_export", "op_summary_*.csv"), tmp_path)
    diagnostics = json.loads((runs / "hung_export/diagnostics.json").read_text())
    del diagnostics["kernels_without_device"]
    for device in diagnostics["devices"]:
        del device["never_ended"], device["kernels_queued"]
    (tmp_path / "diagnostics.json").write_text(json.dumps(diagnostics))
    expected = columns(report(runs / "hung")["findings"], "code", "rank", "subject")[:2]
    assert columns(report(table)["findings"], "code", "rank", "subject")[:2] == expected
    run("npuprof", "diff", "--fail-above=5", runs / "healthy_export", table, status=4)


def test_a_timeline_shows_a_hang_without_the_diagnostics(runs, tmp_path):
    timeline = shutil.copy(one(runs / "hung_export", "msprof_2*.json"), tmp_path)
    assert columns(report(timeline)["findings"], "code", "rank")[0] == ("hang", 1)


def test_a_device_that_may_be_lost_is_a_warning_in_the_capture_and_its_export(tmp_path):
    capture = Capture(devices=(0, 1), app="")
    for device in (0, 1):
        capture.operator(5000 + 10 * device, 5100, "add", 1, 0, device=device)
    path = capture.write(tmp_path)
    shutil.rmtree(path / "device_1")
    assert "no sign of loss" not in text("check", path)
    for form in (path, export(path, tmp_path / "out")):
        assert "Warning: the capture has no folder for the device of 1 launched kernel" in text("report", form)


@pytest.mark.parametrize(("later_us", "operators"), [(0, 2), (20, 4)])
def test_a_table_with_rounded_times_is_the_same_run_only_if_it_begins_with_it(tmp_path, later_us, operators):
    write_kernels(tmp_path / "a/op_summary.csv", [kernel("add", 0, 10), kernel("mul", 100, 10)])
    write_kernels(tmp_path / "b/op_summary.csv", [kernel("add", later_us, 10), kernel("mul", 100, "10.001")])
    assert report(tmp_path)["overview"]["operators"] == operators


@pytest.mark.parametrize(
    ("later_us", "group", "is_one_job"), [(90_000_000, 2, True), (DAY_US, 1, True), (DAY_US, 2, False)]
)
def test_ranks_far_apart_are_one_job_only_if_they_share_a_group(tmp_path, later_us, group, is_one_job):
    for rank, (start, own_group) in enumerate([(0, 1), (later_us, group)]):
        folder = tmp_path / f"rank{rank}_ascend_pt"
        rows = [kernel("add", start, 10), collective(start + 20, 10, own_group)]
        write_kernels(folder / "ASCEND_PROFILER_OUTPUT/kernel_details.csv", rows)
        (folder / f"profiler_info_{rank}.json").write_text(f'{{"rank_id": {rank}}}')
    assert ("runs" not in report(tmp_path)) == is_one_job


@pytest.mark.parametrize("form", ["msprof_*.db", "msprof_2*.json"])
def test_a_file_of_another_run_is_not_joined_to_a_table(runs, tmp_path, form):
    write_kernels(tmp_path / "op_summary.csv", [kernel("add", -1000 * DAY_US, 10)])
    alone = report(tmp_path)["overview"]
    shutil.copy(one(runs / "healthy_export", form), tmp_path)
    assert report(tmp_path)["overview"] == alone
    assert "beside op_summary.csv is of another run" in text("report", tmp_path)


@pytest.mark.parametrize("form", ["msprof_*.db", "msprof_2*.json"])
def test_a_table_shorter_than_the_file_beside_it(runs, tmp_path, form):
    shutil.copy(one(runs / "healthy_export", form), tmp_path)
    lines = one(runs / "healthy_export", "op_summary_*.csv").read_text().splitlines(keepends=True)
    (tmp_path / "op_summary.csv").write_text("".join(lines))
    assert "Warning" not in text("report", tmp_path)
    (tmp_path / "op_summary.csv").write_text("".join(lines[:-9]))
    assert "Warning: op_summary.csv lacks" in text("report", tmp_path)
    assert "Warning: op_summary.csv lacks" in run("npuprof", "diff", runs / "healthy_export", tmp_path).stderr


@pytest.mark.parametrize(("computing_us", "is_short"), [(10, False), (40, True)])
def test_a_table_with_less_time_than_its_steps(tmp_path, computing_us, is_short):
    write_kernels(tmp_path / "kernel_details.csv", [kernel("add", 0, 10)])
    write_rows(tmp_path / "step_trace_time.csv", [["Step", "Computing"], [1, computing_us]])
    assert ("rows are missing" in text("report", tmp_path)) == is_short


@pytest.mark.parametrize("name", ["communication.json", "communication_matrix.json"])
def test_a_cut_side_file_is_damage_and_the_kernels_are_kept(runs, tmp_path, name):
    folder = shutil.copytree(runs / "healthy_export", tmp_path / "cut")
    (folder / name).write_bytes((folder / name).read_bytes()[:50])
    answer = report(folder, status=3)
    assert answer["overview"]["operators"] == report(runs / "healthy_export")["overview"]["operators"]
    assert answer["findings"][0]["code"] == "damage" and name in answer["findings"][0]["message"]
