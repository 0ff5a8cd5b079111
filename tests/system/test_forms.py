"""The report of a simulated capture equals that of its tables, its database and its timeline."""

import shutil

import pytest
from forms import TABLES_LACK, TIMELINE_LACKS, assert_same_figures, export_forms, figures
from harness import one, run
from simulation import profile
from torch_job import play_pytorch
from torch_records import settings
from traces import read_by_rules

DETAILS = "--hccl=on", "--task-memory=on", "--sys-hardware-mem=on", "--msproftx=on", "--runtime-api=on"
JOBS = {
    "eager": ("--devices=2",),
    "graph": ("--devices=2", "--mode=graph"),
    "replayed": ("--devices=2", "--mode=acl-graph"),
    "910": ("--devices=2", "--chip=910"),
    "310p": ("--chip=310p",),
}


@pytest.mark.parametrize("name", JOBS)
def test_every_form_of_a_run_gives_one_answer(tmp_path, name):
    capture = profile(tmp_path, "--layers=2", "--rush", *JOBS[name], record=DETAILS).capture
    tables, timeline, database = export_forms(capture, tmp_path)
    expected = figures(capture)
    assert expected["calls"] and expected["ranges"] and expected["steps"] and expected["memory"]
    assert expected.get("links") or name == "310p"
    assert_same_figures(expected, tables, TABLES_LACK - {"overview.chip"})
    assert_same_figures(expected, timeline, TIMELINE_LACKS)
    assert_same_figures(figures(capture, (), "--step=2"), timeline, TIMELINE_LACKS, "--step=2")

    # The vendor's schema has no step trace, so that lies beside the database.
    shutil.copy(one(tables, "step_trace_*.json"), database)
    assert_same_figures(expected, database)

    # Without a timeline, the database gives the host's side to the tables.
    timeline.unlink()
    shutil.copy(one(database, "msprof_*.db"), tables)
    assert_same_figures(expected, tables, TABLES_LACK)


@pytest.fixture(scope="module")
def torch_run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("torch")
    job = profile(folder, "--rank=1", "--ranks=2", "--layers=2", record=DETAILS)
    shutil.copytree(job.capture, folder / "run_ascend_pt" / job.capture.name)
    recorded = play_pytorch(job, True)[0].save(folder / "run_ascend_pt", settings("Level2"))
    run("npuprof", "analyse", recorded, "-o", folder / "out", "--format=csv,json,db,perfetto")
    return recorded, one(folder / "out", "**/trace_view.json").parent


def test_every_form_of_a_pytorch_run_gives_one_answer(torch_run):
    recorded, output = torch_run
    expected = figures(recorded)
    assert "framework" in {row["level"] for row in expected["calls"]} and expected["steps"]
    assert_same_figures(expected, one(output, "ascend_pytorch_profiler*.db"))
    assert_same_figures(expected, output / "trace_view.json", TIMELINE_LACKS | {"memory", "overview.peak_memory_bytes"})
    # These tables have sizes in rounded megabytes.
    assert_same_figures(expected, output, TABLES_LACK | {"memory", "owners", "overview.peak_memory_bytes"})


@pytest.mark.parametrize("name", ["trace_view.json", "ascend_pytorch_profiler*.db", ""])
def test_a_trace_of_any_form_has_the_slices_and_arrows_of_the_captures(torch_run, tmp_path, name):
    def shown(piece):
        return piece.process, piece.lane, piece.name, piece.start_ns, piece.duration_ns

    def kept(piece):
        is_kernel = piece.lane.startswith("Stream") and "/" in piece.name
        return is_kernel or piece.name.startswith(("hcom_", "Node@", "ProfilerStep"))

    def arrows(trace):
        return sorted((a.name, a.start_ns, b.name, b.start_ns) for a, b in trace.arrows if kept(b))

    _, output = torch_run
    run("npuprof", "export", one(output, name) if name else output, "-o", tmp_path)
    expected, actual = read_by_rules(one(output, "*.pftrace")), read_by_rules(one(tmp_path, "*.pftrace"))
    assert [shown(s)[2:] for s in actual.slices if kept(s)] == [shown(s)[2:] for s in expected.slices if kept(s)] != []
    assert arrows(actual) == arrows(expected) != []
    assert [s for s in actual.slices if s.name.startswith(("Step ", "Iteration "))]


def test_a_trace_of_a_database_or_a_timeline_has_the_samplers(tmp_path):
    samplers = "--sys-hardware-mem=on", "--sys-interconnection-profiling=on", "--host-sys=cpu,mem"
    capture = profile(tmp_path, "--layers=1", "--lead-ms=300", "--rank=0", "--ranks=1", record=samplers).capture
    _, timeline, database = export_forms(capture, tmp_path)

    def sampled(source, folder):
        run("npuprof", "export", source, "-o", folder, "--format=perfetto")
        samples = read_by_rules(one(folder, "*.pftrace")).samples
        kept = [s for s in samples if s.name.startswith(("HBM ", "LLC ", "Rx", "Tx", "Memory Usage", "AI Core Freq"))]
        return {(s.name, s.ns): s.value for s in kept}

    expected = sampled(capture, tmp_path / "of-capture")
    assert {"HBM", "LLC", "AI"} <= {name.split()[0] for name, _ in expected}
    for source in timeline, database:
        assert sampled(source, tmp_path / f"of-{source.name}") == pytest.approx(expected, abs=1e-5)
