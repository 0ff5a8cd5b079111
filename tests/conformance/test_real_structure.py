"""Steps, layers, types and sequences of real runs, against what the vendor's tables give when cut by hand."""

import statistics
from collections import Counter
from itertools import pairwise

import pytest
from harness import ns, one, read_csv, shared
from reports import columns, report, write_rows

START, DURATION = "Start Time(us)", "Duration(us)"
QWEN, PIPELINE = "910b-torch-qwen-l0-2026", "pytorch-pipeline-4-ranks/rank_0_ascend_pt"


def kernel_table(export):
    return read_csv(one(shared("exports", export), "ASCEND_PROFILER_OUTPUT/kernel_details.csv"))


def saved(path, rows, without):
    titles = [title for title in rows[0] if title.lower() not in without]
    return write_rows(path / "kernel_details.csv", [titles, *([row[title] for title in titles] for row in rows)])


def total_ns(rows):
    return sum(ns(row[DURATION]) for row in rows)


@pytest.fixture(scope="module")
def qwen():
    rows = read_csv(shared("captures", QWEN, "expected-pytorch", "kernel_details.csv.gz"))
    return rows, report(shared("captures", QWEN, "input"))


def test_each_pass_begins_with_its_embedding(qwen):
    rows, answer = qwen
    firsts = [i for i, row in enumerate(rows) if row["Name"].startswith("aclnnEmbedding")]
    assert columns(answer["steps"], "kernels", "source") == [(len(rows) // len(firsts), "inferred")] * len(firsts)
    periods = [ns(rows[later][START]) - ns(rows[earlier][START]) for earlier, later in pairwise(firsts)]
    assert [ns(step["period_us"]) for step in answer["steps"][:-1]] == pytest.approx(periods, abs=300)


def test_each_layer_has_one_attention(qwen):
    rows, answer = qwen
    attentions = [i for i, row in enumerate(rows) if "FlashAttention" in row["Name"]]
    length, lead = attentions[1] - attentions[0], attentions[0] - 14  # the head has 14 kernels
    layers = [rows[i - lead : i - lead + length] for i in attentions]
    (layer,) = answer["layers"]
    assert (layer["repeats"], layer["kernels"], layer["count"]) == (len(attentions) // 3, length, len(attentions))
    assert ns(layer["busy_us"]) == pytest.approx(statistics.median(map(total_ns, layers)), abs=length)
    spans = [ns(own[-1][START]) + ns(own[-1][DURATION]) - ns(own[0][START]) for own in layers]
    assert ns(layer["span_us"]) == pytest.approx(statistics.median(spans), abs=300)
    by_type = Counter()
    for row in (row for own in layers for row in own):
        by_type[row["Name"].split("_")[-1]] += ns(row[DURATION])
    assert {row["type"]: ns(row["total_us"]) for row in answer["layer_operators"]} == pytest.approx(by_type, rel=1e-4)


@pytest.mark.parametrize(
    ("name", "middle", "places"),
    [
        ("rmsnorm", "_Rsqrt", range(-4, 4)),
        ("rope", "_Neg", range(-4, 6)),
        ("mask", "_Triu", [-1, 0]),
        ("swiglu", "_Swish", [0, 2]),
    ],
)
def test_each_sequence_lies_around_a_kernel_of_its_own(qwen, name, middle, places):
    rows, answer = qwen
    runs = [[rows[i + place] for place in places] for i, row in enumerate(rows) if row["Name"].endswith(middle)]
    (found,) = [row for row in answer["sequences"] if row["name"] == name]
    assert (found["count"], found["kernels"]) == (len(runs), len(places))
    assert ns(found["total_us"]) == pytest.approx(sum(map(total_ns, runs)), rel=1e-4)
    (finding,) = [f for f in answer["findings"] if (f["code"], f["subject"]) == ("fusible", name)]
    assert found["total_us"] / 2 < finding["gain_us"] < found["total_us"]


def test_training_has_forward_and_backward_layers_and_rebuilds_its_rotary_tables():
    types, answer = Counter(row["Type"] for row in kernel_table(PIPELINE)), report(shared("exports", PIPELINE))
    assert columns(answer["layers"], "direction", "repeats", "kernels") == [
        ("backward", types["FlashAttentionScoreGrad"], 36),
        ("forward", types["FlashAttentionScore"], 31),
    ]
    assert columns(answer["sequences"], "name", "count")[0] == ("rope-tables", types["Cos"])


@pytest.mark.parametrize("export", [PIPELINE, "pytorch-2-ranks/rank0_ascend_pt"])
@pytest.mark.parametrize("copies", [1, 2, 5])
def test_copies_of_a_real_training_step(tmp_path, export, copies):
    rows = kernel_table(export)
    period = ns(rows[-1][START]) - ns(rows[0][START]) + 5_000_000
    starts = [(row, ns(row[START]) + copy * period) for copy in range(copies) for row in rows]
    moved = [{**row, START: f"{start // 1000}.{start % 1000:03}"} for row, start in starts]
    answer = report(saved(tmp_path, moved, without=["step id"]))
    assert [step["kernels"] for step in answer["steps"]] == [len(rows)] * copies * (copies > 1)


def test_inferred_steps_are_those_that_the_framework_marked(tmp_path):
    source = one(shared("exports", "pytorch-5-steps"), "*_ascend_pt")
    marked, inferred = report(source), report(saved(tmp_path, kernel_table(source), without=["step id"]))
    assert columns(inferred["steps"], "kernels", "source") == [(s["kernels"], "inferred") for s in marked["steps"]]
    stages = [row["Stage"] for row in read_csv(source / "ASCEND_PROFILER_OUTPUT" / "step_trace_time.csv")]
    assert ns(inferred["overview"]["median_step_us"]) == pytest.approx(statistics.median(map(ns, stages)), rel=0.06)


@pytest.mark.parametrize(("implementation", "tasks"), [("torch", 1), ("ascendc", 1), ("pypto", 3)])
def test_a_benchmark_has_a_step_for_each_call(implementation, tasks):
    for folder in shared("exports", "relu-sweep").glob(f"{implementation}_*"):
        answer, rows = report(folder), read_csv(one(folder, "op_summary*"))
        assert [step["kernels"] for step in answer["steps"]] == [tasks] * (len(rows) // tasks)
        assert (answer["layers"], answer["sequences"]) == ([], [])


@pytest.mark.parametrize("export", [PIPELINE, "pytorch-2-ranks/rank0_ascend_pt"])
def test_types_from_names_are_the_recorded_ones(tmp_path, export):
    rows = [row for row in kernel_table(export) if not row["Name"].startswith("hcom_")]
    answer = report(saved(tmp_path, rows, without=["type"]), "--by", "name")
    assert dict(columns(answer["operators"], "name", "type")) == {row["Name"]: row["Type"] for row in rows}
