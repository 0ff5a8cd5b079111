"""The export of real captures against the references that were made of them."""

import statistics
from collections import defaultdict
from decimal import Decimal

import pytest
from forge import Export
from harness import compare_export, ns, read_csv, shared

WITH_REFERENCE = [
    "310b-addcmul-2024",
    "310b-lpnorm-nopmu-2024",
    "310b-spence-nokernel-2024",
    "910b-div-nodeinfo-2026",
    "910b-eye-aclnn-2025",
    "910b-matmul-ascendc-2026",
    "910b-pypto-add-mix-2026",
    "910b-spmm-l2cache-2026",
    "910b-torch-div-multislice-2026",
    "910b-torch-qwen-l0-2026",
]


def export(name, tmp_path, status=0):
    return Export(shared("captures", name, "input"), tmp_path, status=status)


def test_every_reference_is_compared():
    assert sorted(path.parent.name for path in shared("captures").glob("*/expected")) == WITH_REFERENCE


@pytest.mark.parametrize("name", WITH_REFERENCE)
def test_agrees_with_the_vendor(name, tmp_path):
    compare_export(shared("captures", name, "expected"), export(name, tmp_path).folder, "--skip", "msprof.db")


def test_job_layout_gives_the_operators_and_steps_that_mindspore_found(tmp_path):
    result = export("910-job-hwts-2020", tmp_path)
    rows = result.table("op_summary")
    durations = defaultdict(list)
    for row in rows:
        durations[row["Op Name"]].append(ns(row["Task Duration(us)"]))
    reference = read_csv(
        shared("captures", "910-job-hwts-2020", "expected-mindspore", "aicore_intermediate_1_detail.csv")
    )
    assert (len(rows), len(durations), len(reference)) == (2817, 199, 199)
    for row in reference:
        assert statistics.mean(durations[row["full_op_name"]]) / 1e6 == pytest.approx(
            float(row["execution_time"]), rel=1e-9
        )
    assert len(result.table("step_trace")) == 322
    assert len(result.table("task_time")) == 31385
    assert result.ledger["devices"][0]["tasks_never_ended"] == 69 + 8
    assert result.ledger["devices"][0]["tasks_of_another_process"] == 0


def test_a_run_that_died_gives_its_calls(tmp_path):
    result = export("310b-unparsed-hostonly-2024", tmp_path, status=3)
    # 1,440 bytes are 36 records, of which one began before the collection.
    assert sum(int(row["Count"]) for row in result.table("api_statistic")) == 35
    assert "did not finish" in result.result.stderr and "no device data" in result.result.stderr
    assert result.table("op_summary") == []
    last = max(ns(e["ts"]) + ns(e["dur"]) for e in result.timeline() if e["ph"] == "X")
    assert result.ledger["end_ns"] == last


def test_records_behind_stray_bytes_are_found(tmp_path):
    result = export("hwts-pmu-fragments", tmp_path, status=3)
    finding = result.finding("stray-bytes")
    assert (finding["file"], finding["offset"], finding["found"]) == ("data/aicore.data.0.slice_0", 0, "104")
    assert (result.stream("device_0/aicore.data")["read"], result.stream("device_0/aicore.data")["rejected"]) == (8, 1)
    assert len(result.table("task_time")) == 5


def test_a_kernel_that_hung_is_named_and_open_ended(tmp_path):
    result = export("310b-lpnorm-nopmu-2024", tmp_path)
    assert "LpNormV2" in result.finding("task-never-ended")["message"]
    assert [event["name"] for event in result.timeline() if event["ph"] == "B"] == ["LpNormV2"]


def test_an_absurd_cycle_count_is_printed_and_flagged(tmp_path):
    result = export("910b-eye-aclnn-2025", tmp_path)
    assert (
        result.finding("implausible-counter")["found"]
        == result.table("op_summary")[0]["aiv_total_cycles"]
        == "7613128287051"
    )


def test_the_vector_side_of_a_mix_kernel_comes_from_its_blocks(tmp_path):
    rows = export("910b-spmm-l2cache-2026", tmp_path).table("op_summary")
    # 40 vector blocks cannot count more cycles than 1.8 GHz gives them in the kernel's time.
    assert all(0 < int(row["aiv_total_cycles"]) < 40 * 1800 * Decimal(row["Task Duration(us)"]) for row in rows)
    assert {row["aicore_time(us)"] for row in rows} == {"N/A"}
