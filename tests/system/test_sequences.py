"""Runs of small kernels: the variants that real models launch, runs without a name, and the simulator's fault."""

from decimal import Decimal
from random import Random

import pytest
from programs import Timeline
from reports import columns, kernel, record, report, write_kernels

PRODUCT = "MatMulV2"
# The name, what eager PyTorch launches, and how many of those kernels stand within the run without being part of it.
VARIANTS = {
    "llama's norm": ("rmsnorm", "Cast Pows ReduceMean Add Rsqrt Mul Cast Mul", 0),
    "norm in 32 bits": ("rmsnorm", "Pow ReduceMean Add Rsqrt Mul Mul", 0),
    "norm by x * x": ("rmsnorm", "Mul MemSet ReduceMean Add Sqrt RealDiv Mul", 0),
    "gemma's norm": ("rmsnorm", "Cast Square ReduceMean Add Rsqrt Mul Cast Add Mul Cast", 0),
    "convnext's norm": ("layernorm", "ReduceMean Sub Pows ReduceMean Sub Add Sqrt RealDiv Mul Add", 0),
    "norm by std": ("layernorm", "ReduceMean ReduceStdWithMean Sub Mul Add RealDiv Add", 0),
    "norm by var": ("layernorm", "ReduceMean ReduceVar Sub Add Sqrt RealDiv Mul Add", 0),
    "rotate half": ("rope", "Mul Slice Neg Slice ConcatD Mul Add", 0),
    "rotate pairs": ("rope", "Mul StridedSlice Neg StridedSlice Pack Mul Add", 0),
    "two halves": ("rope", "Mul Mul Sub Mul Mul Add ConcatD", 0),
    "two projections": ("swiglu", f"Swish {PRODUCT} Mul", 1),
    "one projection": ("swiglu", "Swish Slice Mul", 0),
    "by sigmoid": ("swiglu", f"Sigmoid Mul {PRODUCT} Mul", 1),
    "gated gelu": ("geglu", f"Gelu {PRODUCT} Mul", 1),
    "gpt-2's gelu": ("gelu", "Mul Pows Mul Add Mul Tanh Add Mul", 0),
    "bloom's gelu": ("gelu", "Mul Mul Mul Mul Add Mul Tanh Add Mul", 0),
    "exact gelu": ("gelu", "Mul RealDiv Erf Add Mul", 0),
    "clip's gelu": ("gelu", "Mul Sigmoid Mul", 0),
    "llama's attention": ("attention", "BatchMatMulV2 Mul Slice Add Cast SoftmaxV2 Cast BatchMatMulV2", 0),
    "bert's attention": ("attention", "BatchMatMul RealDiv Add SoftmaxV2 DropOutDoMask Transpose BatchMatMul", 0),
    "gpt-2's attention": ("attention", "BatchMatMul RealDiv Fill SelectV2 Add SoftmaxV2 BatchMatMul", 0),
    "bare attention": ("attention", "BatchMatMulV3 SoftmaxV2 BatchMatMulV3", 0),
    "softmax by hand": ("softmax", "ReduceMax Sub Exp ReduceSum RealDiv", 0),
    "adamw": ("adam", "Mul Lerp Mul Addcmul Sqrt RealDiv Add Addcdiv", 0),
    "older adam": ("adam", "Mul Axpy Mul Addcmul Sqrt RealDiv Add Addcdiv", 0),
    "sgd with momentum": ("sgd", "Axpy Mul Add Axpy", 0),
    "ones and triu": ("mask", "OnesLike Triu", 0),
    "cos and sin": ("rope-tables", "Cos Mul Cast Sin Mul Cast", 0),
}


def model_with(path, *runs, steps=3, depth=6):
    """Each layer has these runs, between products. Every kernel takes 10 us."""
    layer = [name for run in runs for name in [*run, PRODUCT, "FlashAttentionScore", PRODUCT]]
    names = ["GatherV2", *layer * depth, "ArgMaxV2"] * steps
    return write_kernels(path / "op_summary.csv", [kernel(name, 10 * i, 10) for i, name in enumerate(names)])


def fusible(answer):
    return [finding for finding in answer["findings"] if finding["code"] == "fusible"]


@pytest.mark.parametrize("variant", VARIANTS)
def test_a_known_run_is_named(tmp_path, variant):
    name, types, passed = VARIANTS[variant]
    kernels = len(types.split()) - passed
    answer = report(model_with(tmp_path, types.split()))
    assert columns(answer["sequences"], "name", "kernels", "count", "total_us") == [(name, kernels, 18, 180 * kernels)]
    (finding,) = fusible(answer)
    call = answer["sequences"][0]["fused_call"]
    # What is fused leaves half of its last kernel, and what is built once leaves one run.
    left_us = 10 * kernels if call == "N/A" else 18 * 5
    assert (finding["subject"], finding["gain_us"]) == (name, 180 * kernels - left_us)
    assert call == "N/A" or call in finding["action"]


def test_the_copies_that_a_call_makes_of_its_inputs_belong_to_it(tmp_path):
    calls = ["Contiguous_Slice", "Mul_Transpose", "Mul_Mul", "Neg_Neg", "Cat_ConcatD", "Mul_Mul", "Add_Add"]
    names = ["aclnn" + call.replace("_", "_AiCore_") for call in calls] + ["aclnnMm_MatMulCommon_MatMulV2"]
    rows = [kernel(name, 10 * i, 10, type="N/A") for i, name in enumerate(names * 5)]
    answer = report(write_kernels(tmp_path / "op_summary.csv", rows))
    assert columns(answer["sequences"], "name", "types") == [("rope", "Transpose Mul Neg ConcatD Mul Add")]


def test_a_run_without_a_name(tmp_path):
    answer = report(model_with(tmp_path, ["Abs", "Cast", "Exp", "Sub"], ["Add", "Cast"], ["Cast", "Transpose", "Relu"]))
    assert columns(answer["sequences"], "name", "types", "count") == [("N/A", "Abs Cast Exp Sub", 18)]
    assert columns(fusible(answer), "subject", "gain_us") == [("Abs Cast Exp Sub", 18 * 35)]


def test_each_round_of_a_loop_over_parameters_is_a_run(tmp_path):
    answer = report(model_with(tmp_path, ["Sign", "Mul", "Sub"] * 40, depth=1))
    assert columns(answer["sequences"], "kernels", "count") == [(3, 120)]


def test_variants_of_one_name_make_one_finding(tmp_path):
    runs = [VARIANTS[variant][1].split() for variant in ("llama's norm", "norm in 32 bits")]
    answer = report(model_with(tmp_path, *runs))
    assert columns(answer["sequences"], "name", "kernels") == [("rmsnorm", 8), ("rmsnorm", 6)]
    assert [(f["evidence"]["count"], f["evidence"]["launches"]) for f in fusible(answer)] == [(36, 18 * 14)]


def test_a_mask_that_each_step_builds_once_is_no_finding(tmp_path):
    names = ["GatherV2", "OnesLike", "Triu", *[PRODUCT, "FlashAttentionScore", "RmsNorm"] * 6] * 4
    answer = report(write_kernels(tmp_path / "op_summary.csv", [kernel(n, 10 * i, 10) for i, n in enumerate(names)]))
    assert (answer["sequences"], fusible(answer)) == ([], [])


def test_a_benchmark_of_one_small_kernel_has_nothing_to_fuse(tmp_path):
    answer = report(write_kernels(tmp_path / "op_summary.csv", [kernel("Mul", 10 * i, 10) for i in range(100)]))
    assert answer["sequences"] == []


@pytest.mark.parametrize("seed", range(4))
def test_no_kernel_is_in_two_sequences_or_two_gains(tmp_path, seed):
    random = Random(seed)
    timeline = Timeline(random, paced=False)
    layer = [name for _, types, _ in random.sample(sorted(VARIANTS.values()), 8) for name in types.split()]
    for _ in range(3):
        timeline.step(["GatherV2", *[*layer, "Transpose", "Cast", PRODUCT] * 5])
    answer = report(timeline.write(tmp_path / "op_summary.csv"))
    claimable = [duration for _, duration, name, _, _ in timeline.rows if name not in (PRODUCT, "GatherV2")]
    assert len(claimable) / 2 < sum(row["kernels"] * row["count"] for row in answer["sequences"]) <= len(claimable)
    assert sum(row["total_us"] for row in answer["sequences"]) <= sum(claimable)
    gains = [finding["gain_us"] for finding in answer["findings"] if finding["gain_us"] != "N/A"]
    assert sum(gains) <= answer["overview"]["device_us"]


def test_a_filter_changes_no_sequence(tmp_path):
    table = model_with(tmp_path, VARIANTS["llama's norm"][1].split())
    whole, filtered = report(table), report(table, "--name", "Rsqrt")
    assert (filtered["sequences"], fusible(filtered)) == (whole["sequences"], fusible(whole))


@pytest.mark.parametrize("mode", ["eager", "graph"])
def test_the_predicted_gain_bounds_that_of_the_simulated_job(tmp_path, mode):
    job = ["--steps", 4, "--layers", 4, "--mode", mode]
    record(tmp_path / "fused", *job)
    record(tmp_path / "unfused", *job, "--fault", "unfused")
    fused, unfused = report(tmp_path / "fused"), report(tmp_path / "unfused")
    assert (fused["sequences"], fusible(fused)) == ([], [])
    assert sorted(columns(unfused["sequences"], "name", "kernels", "count")) == [("gelu", 5, 16), ("layernorm", 9, 32)]
    real = unfused["overview"]["elapsed_us"] - fused["overview"]["elapsed_us"]
    assert real <= sum(finding["gain_us"] for finding in fusible(unfused)) <= real * Decimal("1.3")


@pytest.mark.parametrize("chip", ["910", "310p"])
def test_no_fused_attention_is_offered_to_a_chip_that_lacks_it(tmp_path, chip):
    record(tmp_path / "job", "--steps", 3, "--layers", 3, "--chip", chip, options=())
    assert fusible(report(tmp_path / "job")) == []
