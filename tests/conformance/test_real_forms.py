"""Real runs give one answer in every form: ours of their captures, and the vendor's databases and timelines."""

import shutil
import sqlite3
from decimal import Decimal

import pytest
from forms import CORES_LACK, TABLES_LACK, TIMELINE_LACKS, assert_same_figures, export_forms, figures, unpacked
from harness import one, read_csv, read_json, run, shared
from reports import columns, report
from traces import read_by_rules

QWEN = "910b-torch-qwen-l0-2026"


@pytest.mark.parametrize("name", [QWEN, "910b-pypto-add-mix-2026", "910b-div-nodeinfo-2026", "310b-addcmul-2024"])
def test_our_forms_of_a_capture(tmp_path, name):
    capture = shared("captures", name, "input")
    tables, timeline, database = export_forms(capture, tmp_path)
    expected = figures(capture)
    assert_same_figures(expected, tables, TABLES_LACK)
    assert_same_figures(expected, timeline, TIMELINE_LACKS)
    assert_same_figures(expected, one(database, "*.db"), CORES_LACK)


def test_the_vendors_forms_of_a_capture(tmp_path):
    """This capture's times are whole nanoseconds, which the vendor does not round."""
    capture = shared("captures", QWEN)
    expected = figures(capture / "input")
    assert_same_figures(expected, unpacked(capture / "expected/msprof.db.gz", tmp_path), CORES_LACK)
    assert_same_figures(expected, unpacked(capture / "expected/msprof.json.gz", tmp_path), TIMELINE_LACKS)


def test_torch_npus_forms_at_level_0(tmp_path):
    """Its timeline has no calls of CANN there, and still ties the kernels to PyTorch's operators and steps."""
    capture = shared("captures", "910b-torch-qwen-made-framework")
    expected = figures(capture / "input")
    assert_same_figures(
        expected, unpacked(capture / "expected-pytorch/ascend_pytorch_profiler.db.gz", tmp_path), CORES_LACK
    )
    expected["calls"] = [row for row in expected["calls"] if row["level"] == "framework"]
    assert expected["calls"] and expected["steps"]
    timeline = unpacked(capture / "expected-pytorch/trace_view.json.gz", tmp_path)
    assert_same_figures(
        expected,
        timeline,
        TIMELINE_LACKS | {"launches", "gaps", "idle", "waits", "memory", "overview.peak_memory_bytes"},
    )


def test_a_real_timeline_has_the_kernels_of_its_table_and_the_links_of_its_matrix():
    output = shared("exports", "pytorch-2-ranks", "rank0_ascend_pt", "ASCEND_PROFILER_OUTPUT")
    answer, rows = report(output / "trace_view.json"), read_csv(output / "kernel_details.csv")
    assert answer["overview"]["operators"] == len(rows) == answer["steps"][0]["kernels"]
    assert abs(answer["overview"]["device_us"] - sum(Decimal(row["Duration(us)"]) for row in rows)) < Decimal("0.1")
    matrix = read_json(output / "communication_matrix.json")["step50"]["collective"]
    (total,) = (links for key, links in matrix.items() if "-total@" in key)
    stated = {pair: round(link["Transit Size(MB)"] * 10**6) for pair, link in total.items() if pair != "0-0"}
    assert {f"{row['source']}-{row['destination']}": row["bytes"] for row in answer["links"]} == stated


@pytest.mark.parametrize("rank", [0, 1])
def test_a_real_database_of_schema_1_0_agrees_with_its_analysis(rank):
    output = shared("exports", "pytorch-2-ranks-db", f"rank{rank}_ascend_pt", "ASCEND_PROFILER_OUTPUT")
    alone, analysis = report(one(output, "ascend_pytorch*.db")), report(output / "analysis.db")
    connection = sqlite3.connect(f"file:{output / 'analysis.db'}?immutable=1", uri=True)
    step, computing, exposed = connection.execute(
        "SELECT step, computing, communication_not_overlapped FROM StepTraceTime"
    ).fetchone()
    for answer in alone, analysis:
        (row,) = answer["steps"]
        assert row["step"] == int(step)
        assert [float(row["compute_us"]), float(row["exposed_us"])] == pytest.approx([computing, exposed], abs=0.1)
    keys = "source", "destination", "transport", "bytes"
    assert sorted(columns(alone["links"], *keys)) == sorted(columns(analysis["links"], *keys)) != []
    assert alone["overview"]["chip"] == "910B" and alone["pipes"] and alone["matmuls"] and alone["owners"]


def test_the_databases_of_two_ranks_in_one_folder_are_two_ranks(tmp_path):
    for path in shared("exports", "pytorch-2-ranks-db").rglob("ascend_pytorch*.db"):
        shutil.copy(path, tmp_path)
    answer = report(tmp_path)
    assert columns(answer["ranks"], "rank") == [(0,), (1,)] and answer["overview"]["operators"] == 2 * 191


def test_a_rank_with_only_its_analysis_database():
    rank = shared("exports", "pytorch-pipeline-4-ranks", "rank_1_ascend_pt")
    names = {"links.group"}  # are in profiler_metadata.json
    expected, actual = figures(rank, names), figures(rank / "ASCEND_PROFILER_OUTPUT" / "analysis.db", names)
    for section in "steps", "links", "operators":
        assert actual[section] == expected[section] != []


def test_msprof_op(tmp_path):
    folder = shared("exports", "msprof-op-hamming")
    answer = report(folder)
    assert (answer["overview"]["chip"], answer["overview"]["device_us"]) == ("910B", Decimal("152.3"))
    assert columns(answer["pipes"], "vector_percent", "mte2_percent") == [(34, Decimal("54.9"))]
    run("npuprof", "export", folder, "-o", tmp_path)
    slices = read_by_rules(tmp_path / "timeline.pftrace").slices
    assert ("hamming_dist_top_k_custom_0", 152300) in [(s.name, s.duration_ns) for s in slices]
