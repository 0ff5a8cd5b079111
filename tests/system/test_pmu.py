"""PMU columns. Values for the 910 are what the vendor's parser printed for these counters; the others are by hand."""

import struct

import pytest
from forge import PIPES, Capture, Export, device_tick

COUNTERS = [927367, 11000, 425232, 7000, 346733, 287563, 309764, 77]
ARITHMETIC = "0x49,0x4a,0x4b,0x4c,0x4d,0x4e,0x4f"
MEMORY = "0x15,0x16,0x31,0x32,0xf,0x10,0x12,0x13"


def with_group(platform, group, events):
    return Capture(
        platform, ai_core_metrics=group, ai_core_profiling_events=events, aiv_metrics=group, aiv_profiling_events=events
    )


def metrics(capture, tmp_path):
    (row,) = Export(capture, tmp_path).table("op_summary")
    return dict(list(row.items())[list(row).index("aicore_time(us)") :])


@pytest.mark.parametrize(
    ("platform", "group", "events", "expected"),
    [
        (1, "ArithmeticUtilization", ARITHMETIC, [0.782, 0.009, 0.359, 0.298, 0.243, 0.261, 7777214464, 78618240]),
        (4, "ArithmeticUtilization", ARITHMETIC, [0.782, 0.009, 0.359, 0.298, 0.243, 0.261, 7777214464, 59858992]),
        (
            1,
            "PipeUtilization",
            PIPES,
            [46.37, 0.782, 0.55, 0.009, 21.263, 0.359, 0.35, 0.006, 17.337, 0.293, 14.379, 0.243, 0, 0.375, 74.072],
        ),
        (1, "Memory", MEMORY, [93.28, 1.106, 171.09, 1.408, 1.947, 0]),
        (
            1,
            "MemoryL0",
            "0x1b,0x1c,0x21,0x22,0x27,0x28,0x29,0x2a",
            [373.121, 4.426, 85.545, 1.408, 69.753, 62.316, 57.85, 0.015],
        ),
        (1, "MemoryUB", "0x10,0x13,0x37,0x38,0x3d,0x3e,0x43,0x44", [7.789, 0.002, 5.347, 0.088]),
        (1, "ResourceConflictRatio", "0x64,0x65,0x66", [0.782, 0.009, 0.359]),
        (1, "Custom:0x8,0xa", "0x8,0xa", [927367, 11000]),
    ],
)
def test_groups_of_the_hwts_chips(platform, group, events, expected, tmp_path):
    capture = with_group(platform, group, events)
    capture.operator(10, 60, "op", 1, 0, blocks=40)
    capture.counters(60, 1, 0, 1185148, COUNTERS)
    time, cycles, *values = metrics(capture, tmp_path).values()
    assert (time, cycles) == ("59.257", "1185148")
    # The vendor derives pipe times from a total that it rounded to 59.26, and memory_bound from rounded ratios.
    assert [float(value) for value in values] == pytest.approx(
        expected, abs=0.0021 if group == "PipeUtilization" else 1e-9
    )


@pytest.mark.parametrize(
    ("platform", "group", "events", "side", "expected"),
    [
        # 2^20 cycles at 1000 MHz; a counter of 2^20 N at a weight of w bits is N w / 2^33 * 10^9 GB/s.
        (
            5,
            "Memory",
            MEMORY,
            0,
            {
                "aic_l1_read_bw(GB/s)": "1430.511",
                "aic_l1_write_bw(GB/s)": "476.837",
                "aic_l2_read_bw(GB/s)": "1192.093",
            },
        ),
        (
            5,
            "Memory",
            MEMORY,
            1,
            {"aiv_ub_read_bw(GB/s)": "119.209", "aiv_main_mem_write_bw(GB/s)": "59.605", "aic_l1_read_bw(GB/s)": "0.0"},
        ),
        (
            5,
            "MemoryL0",
            "0x1b,0x1c,0x21,0x22,0x27,0x28,0x29,0x2a",
            0,
            {"aic_l0b_read_bw(GB/s)": "1430.511", "aic_l0c_read_bw_cube(GB/s)": "5722.046"},
        ),
        (
            5,
            "MemoryUB",
            "0x37,0x38,0x43,0x44",
            1,
            {"aiv_ub_read_bw_vector(GB/s)": "89.407", "aiv_ub_write_bw_scalar(GB/s)": "29.802"},
        ),
        (
            5,
            "ArithmeticUtilization",
            ARITHMETIC,
            1,
            {"aiv_vec_fp16_ratio": "9.0", "aiv_vector_fops": f"{1632 << 20}.0"},
        ),
        (5, "ResourceConflictRatio", "0x64,0x65,0x66", 1, {"aiv_vec_resc_cflt_ratio": "3.0"}),
        (5, "L2Cache", "0x500,0x502,0x504,0x506,0x508,0x50a", 0, {"aic_r1_read_cache_hit": f"{5 << 20}.0"}),
        (
            5,
            "MemoryAccess",
            "0x32,0x3d,0x3e,0x206,0x20c,0x50c,0x50d,0x50e",
            0,
            {"aic_GM_to_L1_datas(KB)": "-786432.0", "aic_read_main_memory_datas(KB)": "1966080.0"},
        ),
        (7, "Memory", MEMORY, 0, {"ub_read_bw(GB/s)": "N/A", "l1_write_bw(GB/s)": "953.674"}),
        (
            15,
            "PipeUtilization",
            "0x501,0x301,0x1,0x701,0x202,0x203,0x34,0x35,0x714",
            0,
            {"aicore_time(us)": "2000.0", "aic_fixpipe_ratio": "9.0", "aic_icache_miss_rate": "1.143"},
        ),
    ],
)
def test_groups_of_the_stars_chips(platform, group, events, side, expected, tmp_path):
    capture = with_group(platform, group, events)
    capture.operator(10, 2010, "op", 1, 0)
    capture.counters(2009, 1, 0, 1 << 20, [n << 20 for n in range(1, 11)], side=side)
    found = metrics(capture, tmp_path)
    assert {name: found[name] for name in expected} == expected


@pytest.mark.parametrize(("blocks_logged", "cycles", "time"), [(4, "20000000004", "5000000.001"), (3, "N/A", "N/A")])
def test_the_other_side_of_a_mix_kernel_is_the_sum_of_all_its_blocks(blocks_logged, cycles, time, tmp_path):
    capture = Capture()
    capture.launch(1, "mix", 1, 0, kind="KERNEL_MIX_AIC", core=4, blocks=2, ratio=2)
    capture.contexts(1.2, "mix", [0])
    capture.event(10, 1, 0, False)
    capture.task(11, 30, 1, 0, context=0)
    capture.event(31, 1, 0, True)
    capture.counters(20, 1, 0, 999, context=0, block=True)
    for _ in range(blocks_logged):
        capture.counters(25, 1, 0, 5_000_000_001, [1_000_000_000], side=1, context=0, block=True)
    capture.counters(29, 1, 0, 30_000, [0, 15_000], context=0)
    found = metrics(capture, tmp_path)
    assert (found["aicore_time(us)"], found["aic_mac_time(us)"]) == ("15.0", "7.5")
    assert (found["aiv_total_cycles"], found["aiv_time(us)"]) == (cycles, time)


@pytest.mark.parametrize("stem", ["lpmFreqConv.data", "lpmInfoConv.data"])
def test_times_follow_the_frequency(stem, tmp_path):
    capture = Capture()
    capture.device[0][stem].append(struct.pack("<IIQI4x", 1, 0, device_tick(50), 500).ljust(888, b"\0"))
    for task, start in enumerate((10, 100)):
        capture.operator(start, start + 30, "op", 1, task)
        capture.counters(start + 30, 1, task, 10_000)
    result = Export(capture, tmp_path)
    assert [row["aicore_time(us)"] for row in result.table("op_summary")] == ["10.0", "20.0"]
    assert [event["args"]["MHz"] for event in result.timeline() if event["ph"] == "C"] == [1000, 500, 500]


def test_a_missing_event_costs_only_its_columns(tmp_path):
    capture = with_group(1, "ResourceConflictRatio", "0x66,0x64")
    capture.operator(10, 60, "op", 1, 0)
    capture.counters(60, 1, 0, 1000, [100, 200])
    result = Export(capture, tmp_path)
    assert list(result.table("op_summary")[0].values())[-3:] == ["0.2", "N/A", "0.1"]
    assert result.finding("pmu-settings")["field"] == "ai_core_profiling_events"


def test_l2_rates_of_the_910(tmp_path):
    capture = Capture(1, l2CacheTaskProfilingEvents="0x5b,0x59,0x5c")
    capture.operator(10, 60, "op", 1, 4)
    capture.device[0]["l2_cache.data"].append(struct.pack("<HHH2x8Q", 0, 1, 4, 2, 3, 1, 0, 0, 0, 0, 0))
    (row,) = Export(capture, tmp_path).table("l2_cache")
    assert list(row.values()) == ["0", "1", "4", "0.666667", "0.333333", "op"]
