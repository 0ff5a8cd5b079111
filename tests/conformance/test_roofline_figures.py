"""The roofline of real runs, against figures that are computed here from the vendor's tables."""

import math
from collections import defaultdict

import pytest
from harness import one, read_csv, shared
from reports import columns, report

SIZES = {"DT_BF16": 2, "FLOAT": 4}
TRAINING = "exports/pytorch-pipeline-4-ranks/rank_{}_ascend_pt"
CNN = "exports/pytorch-2-ranks/rank0_ascend_pt"


def tensors(text):
    return [[int(size) for size in shape.split(",") if size] for shape in text.replace("N/A", "").strip('"').split(";")]


def mean(rows, title):
    return sum(float(row[title]) for row in rows) / len(rows)


def paired(folder):
    """The report, and each of its rows with the vendor's rows for it. It omits kernels that differ only in output."""
    runs = defaultdict(list)
    for row in read_csv(one(folder, "ASCEND_PROFILER_OUTPUT/kernel_details.csv")):
        runs[row["Name"], row["Input Shapes"].strip('"'), row["Input Data Types"]].append(row)
    answer = report(folder)
    pairs = [(row, runs[row["name"], row["shapes"], row["data_types"]]) for row in answer["roofline"]]
    return answer, [(row, own) for row, own in pairs if row["count"] == len(own)]


def flop_of(row):
    inputs, outputs = tensors(row["Input Shapes"]), tensors(row["Output Shapes"])
    if row["Type"].startswith("MatMul") and "NZ" not in row["Input Formats"]:
        return 2 * math.prod(inputs[0]) * outputs[0][1]
    if row["Type"].startswith("FlashAttention"):
        # Qwen3-0.6B: 16 heads of 128, causal over 4,096 tokens.
        return 2 * 16 * (4096**2 // 2) * 256 * (2.5 if "Grad" in row["Type"] else 1)
    if row["Type"] == "Conv2D":
        batch, _, height, width, _ = outputs[0]
        return 2 * batch * height * width * math.prod(inputs[1])
    return None


@pytest.mark.parametrize(
    ("folder", "cores", "mhz"), [(TRAINING.format(0), 20, 1650), (TRAINING.format(2), 20, 1650), (CNN, 24, 1800)]
)
def test_rows_of_training(folder, cores, mhz):
    answer, pairs = paired(shared(folder))
    assert columns(answer["peaks"], "value")[:2] == [(mhz,), (cores,)] and answer["peaks"][1]["source"] == "counters"
    assert len(pairs) > 50
    products = 0
    for row, own in pairs:
        us, first = mean(own, "Duration(us)"), own[0]
        on_cube = mean(own, "aic_total_cycles") > 0
        if cycles := mean(own, "aic_total_cycles" if on_cube else "aiv_total_cycles"):
            assert row["cores"] == cores * (1 if on_cube else 2)
            assert float(row["cores_used"]) == pytest.approx(min(cycles / mhz / us, row["cores"]), rel=0.005, abs=0.005)
        if row["type"] in ("Add", "Exp") and "INT" not in row["data_types"] and row["bytes"] != "N/A":
            shapes = tensors(first["Input Shapes"]) + tensors(first["Output Shapes"])
            types = f"{first['Input Data Types']};{first['Output Data Types']}".split(";")
            size = sum(math.prod(shape) * SIZES[name] for shape, name in zip(shapes, types, strict=True) if shape)
            assert (row["bytes"], float(row["gigabytes_per_second"])) == pytest.approx(
                (size, size / us / 1000), abs=0.01
            )
        if flop := flop_of(first):
            assert (row["flop"], float(row["tflops"])) == pytest.approx((flop, flop / us / 1e6), abs=0.01)
        if row["type"].startswith(("MatMul", "Conv", "FlashAttention")):
            # The counters are a witness that knows nothing of our formulas.
            a_cycle = {"cube_fp16": 8192, "cube_hf32": 4096, "cube_fp32": 2048}[row["compute_roof"]]
            filled = row["flop"] / (cycles * mean(own, "aic_mac_ratio") * a_cycle)
            assert filled < 1.01 and (filled > 0.4 or row["flop"] < 1e9)
            assert float(row["compute_percent"]) == pytest.approx(
                row["flop"] / (cores * mhz * a_cycle * us) * 100, abs=0.01
            )
            products += 1
    assert products > 10


def test_the_share_of_a_whole_run():
    folder = shared(TRAINING.format(0))
    flop = sum(flop_of(row) or 0 for row in read_csv(one(folder, "ASCEND_PROFILER_OUTPUT/kernel_details.csv")))
    overview = report(folder)["overview"]
    share = flop / (20 * 1650 * 8192 * float(overview["elapsed_us"]))
    assert float(overview["peak_percent"]) == pytest.approx(100 * share, abs=0.01)


def test_an_odd_vocabulary_is_named_and_large_additions_are_not():
    findings = {row["code"]: row for row in report(shared(TRAINING.format(2)))["findings"]}
    assert "memory-bound" not in findings and "idle-cores" not in findings
    assert columns([findings["unaligned-shapes"]["evidence"]], "size", "aligned_size") == [(151936, 152064)]


@pytest.mark.parametrize(
    ("name", "side", "cores", "is_named"),
    [
        ("910b-matmul-ascendc-2026", "aic", 20, True),
        ("910b-div-nodeinfo-2026", "aiv", 40, True),
        ("910b-torch-div-multislice-2026", "aiv", 40, False),
    ],
)
def test_cores_in_use(name, side, cores, is_named):
    folder = shared(f"captures/{name}")
    rows = read_csv(one(folder, "expected/op_summary.csv*"))
    us = mean(rows, "Task Duration(us)")
    used = mean(rows, f"{side}_total_cycles") / 1650 / us
    answer = report(folder / "input")
    assert (float(answer["roofline"][0]["cores_used"]), answer["roofline"][0]["cores"]) == pytest.approx(
        (used, cores), rel=0.005
    )
    gains = [float(row["gain_us"]) for row in answer["findings"] if row["code"] == "idle-cores"]
    assert gains == pytest.approx([len(rows) * us * (1 - used / cores)] * is_named, rel=0.005)


def test_implausible_cycles_give_no_figure():
    (row,) = report(shared("captures/910b-eye-aclnn-2025/input"))["roofline"]
    assert (row["blocks"], row["cores_used"], row["flop_source"]) == (40, 40, "shapes")


def test_the_tables_of_msprof_op():
    folder = one(shared("exports/msprof-op-hamming"), "OPPROF_*")
    (basic,), (memory,), (arithmetic,), (cache,) = (
        read_csv(folder / f"{name}.csv") for name in ("OpBasicInfo", "Memory", "ArithmeticUtilization", "L2Cache")
    )
    answer = report(folder)
    (row,) = answer["roofline"]
    assert row["flop"] == int(arithmetic["aiv_vec_fops"])
    assert row["bytes"] == 1024 * sum(float(memory[f"{way}_main_memory_datas(KB)"]) for way in ("read", "write"))
    assert float(row["l2_hit_percent"]) == pytest.approx(float(cache["aiv_total_hit_rate(%)"]), abs=0.01)
    used = int(memory["aiv_total_cycles"]) / int(basic["Current Freq"]) / float(basic["Task Duration(us)"])
    assert float(row["cores_used"]) == pytest.approx(used, abs=0.001)
    assert columns(answer["findings"], "code") == [("idle-cores",)]
