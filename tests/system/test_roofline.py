"""The roofline's formulas, worked by hand, and its findings, on jobs with and without each fault."""

import pytest
from harness import run
from reports import columns, kernel, record, report, write_kernels
from simulation import duration_ns

# 20 cubes at 1000 MHz do 163.84 TFLOP/s in FP16.
CHIP = ("--peak", "mhz=1000,cube_cores=20,vector_cores=40,memory=1000,l2=4000,l2_size=10")
KERNEL_CODES = {"idle-cores", "last-wave", "unaligned-shapes", "memory-bound", "dynamic-shapes"}


def described(name, duration, shapes, out, data_type="FLOAT16", start=0, **more):
    types = {
        "Input Data Types": ";".join([data_type] * len(shapes.split(";"))),
        "Output Data Types": ";".join([data_type] * len(out.split(";"))),
    }
    return kernel(name, start, duration, shapes=shapes, out=out, **{**types, **more})


def answer_for(tmp_path, rows, *flags):
    return report(write_kernels(tmp_path / "op_summary.csv", rows), *flags)


def row_for(tmp_path, row, *flags):
    (found,) = answer_for(tmp_path, [row], *flags)["roofline"]
    return found


def kernel_findings(answer):
    return [finding for finding in answer["findings"] if finding["code"] in KERNEL_CODES]


def peaks(answer):
    return {row["name"]: (float(row["value"]), row["source"]) for row in answer["peaks"]}


IMAGE, FILTER, RESULT = "8,3,32,32", "16,3,5,5", "8,16,28,28"
CONVOLUTION = 2 * (8 * 28 * 28) * (16 * 3 * 5 * 5)
ATTENTION = 2 * 2 * 8 * (256 * 512) * (64 + 64)
STATISTICS = "2,8,256,8"


@pytest.mark.parametrize(
    ("name", "shapes", "formats", "out", "flop"),
    [
        ("MatMulV3", "64,32;128,32", "ND", "64,128", 2 * 64 * 32 * 128),
        ("GroupedMatmul", "100,64;8,64,32;;8", "ND", "100,32", 2 * 100 * 64 * 32),
        ("GroupedMatmul", "100,64;100,32;;8", "ND", "8,64,32", 2 * 100 * 64 * 32),
        ("GroupedMatmul", "10,64;30,16;64,32;16,8", "ND", "10,32;30,8", 2 * 10 * 64 * 32 + 2 * 30 * 16 * 8),
        ("AllGatherMatmul", "64,32;32,128", "ND", "512,128", "N/A"),
        ("Conv2D", f"{IMAGE};{FILTER};16", "NCHW", RESULT, CONVOLUTION),
        ("Conv2DBackpropInput", f"4;{FILTER};{RESULT}", "NCHW", IMAGE, CONVOLUTION),
        ("Conv2DBackpropFilter", f"{IMAGE};4;{RESULT}", "NCHW", FILTER, CONVOLUTION),
        ("Conv2DTranspose", f"4;{RESULT};{FILTER}", "NCHW", IMAGE, CONVOLUTION),
        ("Conv2D", "8,32,32,3;5,5,3,16", "NHWC", "8,28,28,16", CONVOLUTION),
        ("Conv2D", "8,2,32,32,16;50,4,16,16", "NC1HWC0", "8,4,28,28,16", 2 * (8 * 28 * 28) * (64 * 32 * 5 * 5)),
        ("Conv3D", "2,9,2,9,9,16;54,1,16,16", "NDC1HWC0", "2,7,1,7,7,16", 2 * (2 * 7**3) * (16 * 32 * 27)),
        ("FlashAttentionScore", "2,8,256,64;2,2,512,64;2,2,512,64", "ND", f"{STATISTICS};;2,8,256,64", ATTENTION),
        ("FlashAttentionScore", "2,256,8,64;2,512,2,64;2,512,2,64", "ND", f"{STATISTICS};;2,256,8,64", ATTENTION),
        ("FlashAttentionScore", "2,256,512;2,512,128;2,512,128", "ND", f"{STATISTICS};;2,256,512", ATTENTION),
        ("FlashAttentionScore", "256,2,512;512,2,128;512,2,128", "ND", f"{STATISTICS};;256,2,512", ATTENTION),
        ("FlashAttentionScore", "2,8,256,64;2,2,512,64;2,2,512,64;;2048,2048", "ND", STATISTICS, ATTENTION * 3 // 4),
        ("FlashAttentionScoreGrad", f"2,256,512;2,512,128;2,512,128;{STATISTICS}", "ND", "", ATTENTION * 5 // 2),
        ("PromptFlashAttention", "2,8,256,64;2,8,512,64;2,8,512,32", "ND", "2,8,256,32", ATTENTION * 3 // 4),
        ("FlashAttentionScore", "700,8,64;700,2,64;700,2,64", "ND", "700,8,8;700,8,8;;700,8,64", "N/A"),
        ("IncreFlashAttention", "4,1,512;900,128,512;900,128,512", "ND", "4,1,512", "N/A"),
        ("Mul", "100,1;1,30", "ND", "100,30", 3000),
        ("ReduceSum", "100,30;1", "ND", "100", 3000),
        ("Cast", "100,30", "ND", "100,30", 0),
        ("Mul", "-1,30;-1,30", "ND", "-1,30", "N/A"),
        ("MatMul", ",".join(["9" * 18] * 12) + ";1,1", "ND", "1,1", "N/A"),
    ],
)
def test_flop(tmp_path, name, shapes, formats, out, flop):
    more = {"formats": ";".join([formats] * 4), "Output Formats": formats}
    assert row_for(tmp_path, described(name, 1000, shapes, out, **more), *CHIP)["flop"] == flop


@pytest.mark.parametrize(
    ("name", "shapes", "out", "data_type", "size"),
    [
        ("Add", "100,30;30;", "100,30", "FLOAT", 4 * (3000 + 30 + 3000)),
        ("MatMulV2", "64,32;32,128", "64,128", "DT_BF16", 2 * (64 * 32 + 32 * 128 + 64 * 128)),
        ("Slice", "1000,30;2;2", "10,30", "INT8", 2 * 300),
        ("Concat", "10;20", "30", "NUMBER_TYPE_FLOAT32", 4 * 60),
        ("GatherV2", "5000,30;7", "7,30", "FLOAT16", 2 * 2 * 210),
        ("ZerosLike", "1000", "1000", "INT64", 8000),
        ("ApplyAdamWV2", "1000;1000;1000;1000", "N/A", "FLOAT", 4 * 7000),
        ("ScatterUpdate", "9000,128;4;4,128", "9000,128", "FLOAT", "N/A"),
        ("TouchesLittle", "100000,100000", "4", "FLOAT", "N/A"),
        ("Add", "100;100", "100", "DT_UNHEARD_OF", "N/A"),
    ],
)
def test_bytes(tmp_path, name, shapes, out, data_type, size):
    assert row_for(tmp_path, described(name, 1000, shapes, out, data_type), *CHIP)["bytes"] == size


@pytest.mark.parametrize(
    ("data_type", "hf32", "roof", "flop_a_cycle"),
    [
        ("DT_BF16", "NO", "cube_fp16", 8192),
        ("FLOAT", "NO", "cube_fp32", 2048),
        ("FLOAT", "YES", "cube_hf32", 4096),
        ("INT8", "NO", "cube_int8", 16384),
    ],
)
def test_the_peak_goes_by_the_data_type(tmp_path, data_type, hf32, roof, flop_a_cycle):
    product = described("MatMul", 5000, "4096,4096;4096,4096", "4096,4096", data_type, **{"HF32 Eligible": hf32})
    answer = answer_for(tmp_path, [product, kernel("Other", 9000, 1000)], *CHIP)
    percent = 100 * 2 * 4096**3 / (20 * 1e9 * flop_a_cycle) / 5e-3
    assert answer["roofline"][0]["roof"] == roof
    assert float(answer["roofline"][0]["peak_percent"]) == pytest.approx(percent, abs=0.01)
    assert float(answer["overview"]["peak_percent"]) == pytest.approx(percent / 2, abs=0.01)


@pytest.mark.parametrize(
    ("elements", "duration", "ratios", "expected"),
    [
        (10**8, 700, {}, ("memory", "memory", 600 / 7)),
        (10**8, 900, {}, ("memory", "none", 600 / 9)),
        (10**8, 2000, {"aiv_mte2_ratio": 0.4}, ("memory", "latency", 30)),
        (10**8, 2000, {"aiv_mte2_ratio": 0.9}, ("memory", "memory", 30)),
        (10**8, 2000, {"aiv_mte2_ratio": 0.9, "aiv_vec_ratio": 0.85}, ("memory", "compute", 30)),
        (10**8, 2000, {"aiv_scalar_ratio": 0.9}, ("memory", "scalar", 30)),
        (10**8, 2000, {"aiv_total_cycles": 78e6, "aiv_vec_bank_cflt_ratio": 0.2}, ("memory", "conflicts", 30)),
        (10**8, 2000, {"aiv_total_cycles": 8e6, "aiv_mte2_ratio": 0.9}, ("memory", "cores", 30)),
        (10**6, 3, {}, ("l2", "memory", 50)),
    ],
)
def test_a_kernel_is_bound_only_near_a_roof(tmp_path, elements, duration, ratios, expected):
    add = described("Add", duration, f"{elements};{elements}", f"{elements}", core="AI_VECTOR_CORE", **ratios)
    row = row_for(tmp_path, add, *CHIP)
    assert (row["roof"], row["bound"], float(row["peak_percent"])) == pytest.approx(expected, abs=0.01)


def test_busy_cycles_show_that_attention_is_causal(tmp_path):
    def flop(busy_cycles):
        counters = {"aic_total_cycles": 2 * busy_cycles, "aic_mac_ratio": 0.5, "aiv_total_cycles": 1}
        attention = described(
            "FlashAttentionScore", 100, "1,8,1024,64;1,8,1024,64;1,8,1024,64", "1,8,1024,8", **counters
        )
        return columns([row_for(tmp_path, attention, *CHIP)], "flop", "flop_source")[0]

    full = 4 * 8 * 1024 * 1024 * 64
    assert flop(300_000) == (full, "shapes")
    assert flop(150_000) == (full // 2, "causal")
    assert flop(50_000) == (50_000 * 8192, "cycles")


@pytest.mark.parametrize(
    ("counters", "expected"),
    [
        ({"aiv_vector_fops": 5000}, {"flop": 5000, "flop_source": "counters"}),
        ({"aiv_read_main_memory_datas(KB)": 3, "aiv_write_main_memory_datas(KB)": 1}, {"bytes": 4096}),
        ({"aiv_main_mem_read_bw(GB/s)": 2, "aiv_main_mem_write_bw(GB/s)": 1}, {"bytes": round(3 * 2**30 * 2e-3)}),
        (
            {"aiv_r0_read_cache_hit": 6, "aiv_r1_read_cache_miss_allocate": 1, "aiv_write_cache_hit": 3},
            {"bytes": 7 * 128 + 3 * 512, "l2_hit_percent": 90},
        ),
        ({"aiv_vec_bank_cflt_ratio": 0.1, "aiv_vec_bankgroup_cflt_ratio": 0.02}, {"conflict_percent": 12}),
        (
            {"aiv_ub_read_bw_vector(GB/s)": 60, "aiv_ub_write_bw_vector(GB/s)": 40},
            {"ub_gigabytes_per_second": 107.3742},
        ),
        ({"aic_total_cycles": 9, "aic_l0a_read_bw(GB/s)": 100}, {"l0_gigabytes_per_second": 107.3742}),
    ],
)
def test_each_metric_group_tells_its_part(tmp_path, counters, expected):
    row = row_for(tmp_path, kernel("mine", 0, 100, aiv_total_cycles=2_000_000, **counters), *CHIP)
    assert {key: row[key] if isinstance(row[key], str) else float(row[key]) for key in expected} == expected


def test_counters_reveal_the_chip(tmp_path):
    counters = {"aicore_time(us)": 90, "aic_total_cycles": 90 * 1850 * 6, "aiv_total_cycles": 0, "Block Num": 6}
    loaded = {"cube_utilization(%)": 100 * 90 * 6 / (100 * 24)}
    found = peaks(answer_for(tmp_path, [kernel("mine", 0, 100, core="AI_CORE", **counters, **loaded)]))
    assert [found[name] for name in ("mhz", "cube_cores", "vector_cores", "cube_fp16", "memory")] == [
        (1850, "counters"),
        (24, "counters"),
        (48, "derived"),
        (363.7248, "derived"),
        (1800, "assumed"),
    ]
    found = peaks(answer_for(tmp_path, [kernel("mine", 0, 100, aiv_total_cycles=1000)], "--peak", "memory=1250"))
    assert (found["cube_cores"], found["memory"]) == ((20, "assumed"), (1250, "flag"))
    bare = answer_for(tmp_path, [described("MatMul", 1, "8,8;8,8", "8,8")])
    assert bare["peaks"] == [] and columns(bare["roofline"], "flop", "peak_percent", "bound") == [(1024, "N/A", "N/A")]


def test_a_lowered_clock_is_not_idle_cores(tmp_path):
    def product(name, mhz):
        counters = {"aicore_time(us)": 98, "aic_total_cycles": 98 * mhz * 20, "aiv_total_cycles": 0, "Block Num": 20}
        return kernel(name, 0, 100, core="AI_CORE", **counters)

    answer = answer_for(tmp_path, [product("fast", 1800), product("slow", 800)])
    assert [float(row["cores_used"]) for row in answer["roofline"]] == [19.6, 19.6] and not kernel_findings(answer)


def test_flags_describe_a_custom_kernel(tmp_path):
    rows = [described("Add", 500, "8;8", "8"), kernel("mine", 500, 100, core="AI_CORE"), kernel("yours", 600, 50)]

    def work(*flags):
        return columns(answer_for(tmp_path, rows, *CHIP, *flags)["roofline"], "name", "flop", "bytes")

    assert work("--flop", "8.192e9", "--bytes", 64) == [
        ("Add", 8, 48),
        ("mine", 8192000000, 64),
        ("yours", "N/A", "N/A"),
    ]
    assert work("--flop", "YOU*=7", "--bytes", "add=5") == [("Add", 8, 5), ("mine", "N/A", "N/A"), ("yours", 7, "N/A")]
    assert work("--flop", 7, "--name", "yours") == [("yours", 7, "N/A")]
    text = run("npuprof", "report", tmp_path / "op_summary.csv", *CHIP, "--flop", "8.192e9").stdout
    assert "50.0%" in next(line for line in text[text.index("Roofline") :].splitlines() if "mine" in line)


@pytest.mark.parametrize(
    ("flag", "value", "status", "words"),
    [
        ("--flop", "many", 2, "the amount of one run"),
        ("--bytes", "-1", 2, "the amount of one run"),
        ("--flop", "nan", 2, "the amount of one run"),
        ("--flop", "other=5", 1, "no kernel that matches 'other'"),
        ("--peak", "hbm=5", 2, "memory l2"),
        ("--peak", "memory", 2, "GB/s"),
        ("--peak", "mhz=1800,cube_cores=0", 2, "cube_cores=0"),
    ],
)
def test_wrong_flags(tmp_path, flag, value, status, words):
    table = write_kernels(tmp_path / "t.csv", [kernel("mine", 0, 1)])
    assert words in run("npuprof", "report", table, f"{flag}={value}", status=status).stderr


def test_a_kernel_at_the_memory_roof_is_no_finding(tmp_path):
    def findings(duration):
        add = described("Add", duration, "100000000;100000000", "100000000", aiv_mte2_ratio=0.99, aiv_vec_ratio=0.1)
        return columns(kernel_findings(answer_for(tmp_path, [add], *CHIP)), "code", "gain_us")

    assert findings(800) == [] and findings(2000) == [("memory-bound", 1400)]


def test_dynamic_shapes_count_only_where_they_cost(tmp_path):
    def findings(dynamic_us, static_runs):
        runs = [("static", 40)] * static_runs + [("dynamic", dynamic_us)] * 5
        rows = [
            described("Mine", duration, "64,64", "64,64", start=100 * i, **{"OP State": state})
            for i, (state, duration) in enumerate(runs)
        ]
        return columns(kernel_findings(answer_for(tmp_path, rows, *CHIP)), "code", "gain_us")

    assert findings(70, 3) == [("dynamic-shapes", 5 * 30)]
    assert findings(44, 3) == findings(70, 0) == []


@pytest.mark.parametrize(
    ("heads", "duration", "padding"),
    [
        ("1,8,1000,128", 1000, [(1000, 1024)]),
        ("1,8,1024,80", 1000, [(80, 128)]),
        ("1,8,1000,128", 80, []),
        ("1,8,1024,64", 1000, []),
    ],
)
def test_attention_of_odd_sizes_counts_only_if_it_is_slow(tmp_path, heads, duration, padding):
    attention = described("PromptFlashAttention", duration, ";".join([heads] * 3), heads)
    figures = [finding["evidence"] for finding in kernel_findings(answer_for(tmp_path, [attention], *CHIP))]
    assert columns(figures, "size", "aligned_size") == padding


def kernel_us(truth):
    return sum(map(duration_ns, truth.kernels())) / 1000


@pytest.fixture(scope="module")
def healthy_us(tmp_path_factory):
    return kernel_us(record(tmp_path_factory.mktemp("healthy") / "run"))


@pytest.mark.parametrize(
    ("fault", "subject", "most_excess"),
    [
        ("idle-cores", "Gelu", 1.15),
        ("last-wave", "up", 1.35),
        ("unaligned-shapes", "down", 1.35),
        ("memory-bound", "Gelu", 1.25),
    ],
)
def test_the_predicted_gain_bounds_the_real_one(tmp_path, healthy_us, fault, subject, most_excess):
    real_us = kernel_us(record(tmp_path / "run", "--fault", fault)) - healthy_us
    answer = report(tmp_path / "run")
    (finding,) = answer["findings"]
    assert finding["code"] == fault and subject in finding["subject"] and finding["action"]
    assert real_us <= finding["gain_us"] <= most_excess * real_us
    filtered = report(tmp_path / "run", "--name", "LayerNorm")
    assert (
        filtered["findings"] == [finding] and filtered["overview"]["peak_percent"] == answer["overview"]["peak_percent"]
    )


def test_cycles_show_idle_cores_at_level_0(tmp_path):
    record(tmp_path / "run", "--fault", "idle-cores", options=("--task-time", "l0"))
    (finding,) = kernel_findings(report(tmp_path / "run"))
    assert finding["code"] == "idle-cores" and "by its cycles" in finding["message"]
    assert 0.8 / 8 < finding["evidence"]["cores_used"] / finding["evidence"]["cores"] <= 1 / 8


@pytest.mark.parametrize("chip", ["910", "310p", "310b", "910b"])
def test_healthy_jobs_have_no_slow_kernels(tmp_path, chip):
    record(tmp_path / "run", "--chip", chip)
    answer = report(tmp_path / "run")
    assert kernel_findings(answer) == [] and 10 < answer["overview"]["peak_percent"] < 80
    assert peaks(answer)["mhz"][1] == "input"


def test_time_that_another_finding_claims_is_not_counted_again(tmp_path):
    def codes(name):
        one_core = {"aiv_total_cycles": 100_000, "core": "AI_VECTOR_CORE"}
        rows = [described(name, 100, "64,64", "64,64", start=100 * i, **one_core) for i in range(3)]
        return columns(answer_for(tmp_path, [*rows, kernel("Other", 300, 300)], *CHIP)["findings"], "code")

    assert codes("Mine") == [("idle-cores",)] and codes("Transpose") == [("layout-overhead",)]


def test_one_core_of_one_is_not_idle(tmp_path):
    row = kernel("mine", 0, 100, total_cycles=30_000)
    assert not kernel_findings(answer_for(tmp_path, [row], "--peak", "mhz=1250,cube_cores=1"))
