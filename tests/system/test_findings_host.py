"""Findings on the host, on overhead kernels and on full memory: by hand, and planted in the simulator's job."""

import json

import pytest
from forge import Capture
from harness import ns, run
from reports import columns, kernel, record, report, write_kernels


def finding(answer, code):
    (found,) = [row for row in answer["findings"] if row["code"] == code]
    assert found["action"] != "N/A"
    return found


def codes(answer):
    return [row["code"] for row in answer["findings"]]


def elapsed_ns(truth):
    kernels = truth.kernels()
    return max(k["end"]["ns"] for k in kernels) - min(k["start"]["ns"] for k in kernels)


@pytest.fixture(scope="module")
def healthy_ns(tmp_path_factory):
    folder = tmp_path_factory.mktemp("findings") / "healthy"
    truth = record(folder, "--steps", 6)
    assert report(folder)["findings"] == []
    return elapsed_ns(truth)


@pytest.mark.parametrize(
    ("fault", "code", "subject", "slack"),
    [
        ("host-bound", "host-bound", None, 1.15),
        ("blocking-launches", "blocking-launches", None, 1.15),
        ("host-stall", "host-stall", None, 1.15),
        ("layout", "layout-overhead", "TransData", 1.5),
        ("aicpu", "aicpu", "Gelu", 1.5),
    ],
)
def test_the_gain_bounds_what_mending_the_fault_wins(tmp_path, healthy_ns, fault, code, subject, slack):
    real_ns = elapsed_ns(record(tmp_path / "run", "--steps", 6, "--fault", fault)) - healthy_ns
    answer = report(tmp_path / "run")
    assert codes(answer)[0] == code
    found = finding(answer, code)
    assert real_ns <= ns(found["gain_us"]) <= slack * real_ns
    assert not subject or found["subject"].startswith(subject)
    assert sum(row["idle_us"] for row in answer["idle"]) == answer["overview"]["idle_us"]


def test_a_lowered_clock(tmp_path, healthy_ns):
    """The slow rank's kernels take 1.3 times as long, as they would at 1650 / 1.3 MHz."""
    truth = record(tmp_path / "run", "--steps", 6, "--fault", "slow-rank", env={"NPUPROF_SIM": "running-mhz=1269"})
    found = finding(report(tmp_path / "run"), "lowered-clock")
    assert columns([found["evidence"]], "nominal_mhz", "lowest_mhz") == [(1650, 1269)]
    real_ns = elapsed_ns(truth) - healthy_ns
    assert real_ns <= ns(found["gain_us"]) <= 1.2 * real_ns


def test_a_full_card_names_who_held_it(tmp_path):
    options = "-o", tmp_path / "run", "--export", "off", "--sys-hardware-mem", "on", "--task-memory", "on"
    run("npuprof", "record", *options, "--", "npuprof-sim", "run", "--scenario", "busy-card", status=1)
    answer = report(tmp_path / "run")
    found = finding(answer, "out-of-memory")
    assert (codes(answer)[0], found["subject"]) == ("out-of-memory", "other processes")
    assert found["evidence"]["other_bytes"] > 50 * found["evidence"]["process_bytes"]
    assert answer["overview"]["peak_memory_bytes"] > 0


def launches_with_a_clock_ahead(tmp_path, ahead_us, before_launch):
    """Ten kernels of 10 us, one every 100 us. Each starts 4 us into its launch of 6 us, by the true time."""
    capture = Capture()
    for i in range(10):
        begin = 1000 + 100 * i + ahead_us
        if before_launch:
            capture.call(20000, before_launch, begin - 50, begin - 10)
        capture.launch(begin, f"k{i}", 1, i)
        capture.task(1004 + 100 * i, 1014 + 100 * i, 1, i)
    return report(capture.write(tmp_path))


@pytest.mark.parametrize(
    ("call", "key"),
    [
        ("aclrtMalloc", "allocating_us"),
        ("aclopCompile", "compiling_us"),
        ("aclrtGetDevice", "launching_us"),
    ],
)
def test_each_gap_is_put_down_to_what_the_host_did(tmp_path, call, key):
    found = finding(launches_with_a_clock_ahead(tmp_path, 0, call), "host-bound")
    evidence = found["evidence"]
    assert (evidence["gaps"], evidence["host_wait_us"]) == (9, 810)
    assert 9 * 40 <= evidence[key] <= 9 * 44
    parts = "python", "launching", "allocating", "compiling"
    assert sum(evidence[f"{part}_us"] for part in parts) == 810


def test_a_host_clock_that_is_ahead_is_corrected_first(tmp_path):
    """Uncorrected, the allocations would seem to lie in the kernels' own time and beyond."""
    evidence = finding(launches_with_a_clock_ahead(tmp_path, 44, "aclrtMalloc"), "host-bound")["evidence"]
    assert (evidence["clock_offset_us"], evidence["allocating_us"]) == (-40, 9 * 40)


def test_a_queue_that_is_never_empty_is_not_the_hosts_fault(tmp_path):
    capture = Capture()
    for i in range(20):
        capture.launch(100 + 10 * i, f"k{i}", 1, i)
        capture.task(1000 + 30 * i, 1010 + 30 * i, 1, i)
    answer = report(capture.write(tmp_path))
    assert columns(answer["idle"], "waited_for", "idle_us") == [("device", 19 * 20)]
    assert "host-bound" not in codes(answer)


@pytest.mark.parametrize(("period", "expected"), [(200, ["host-bound"]), (115, ["idle-gap"]), (103, [])])
def test_without_launches_the_waits_are_assumed_and_said_to_be(tmp_path, period, expected):
    answer = report(write_kernels(tmp_path / "t.csv", [kernel(f"k{i}", period * i, 100) for i in range(30)]))
    assert codes(answer) == expected
    for found in answer["findings"]:
        assert found["gain_us"] == 29 * (period - 100) and "no launches" in found["message"]


def test_tiny_kernels(tmp_path):
    answer = report(write_kernels(tmp_path / "t.csv", [kernel(f"k{i}", 4 * i, 2) for i in range(30)]))
    assert columns(answer["findings"], "code", "gain_us") == [("tiny-kernels", 58)]


def test_an_ai_cpu_task_counts_only_while_the_cores_stand_still(tmp_path):
    rows = [
        kernel("mm", 0, 100, core="AI_CORE"),
        kernel("Mask", 10, 80, core="AI_CPU"),
        kernel("Index", 90, 60, core="AI_CPU"),
        kernel("Scheduler", 150, 50, core="AI_CPU"),
        kernel("mix", 155, 40, core="MIX_AIC"),
    ]
    found = finding(report(write_kernels(tmp_path / "t.csv", rows)), "aicpu")
    assert (found["subject"], found["gain_us"]) == ("Index", 50)


def test_layout_kernels_are_put_down_to_their_calls_and_no_filter_changes_the_share(tmp_path):
    rows = [
        kernel("aclnnMatmul_TransposeAiCore_Transpose", 0, 30, type="Transpose"),
        kernel("aclnnMatmul_MatMulV2", 30, 60, type="MatMulV2"),
        kernel("aclnnSoftmax_CastAiCore_Cast", 90, 10, type="Cast"),
    ]
    table = write_kernels(tmp_path / "t.csv", rows)
    for options in ([], ["--name", "Cast"]):
        answer = report(table, *options)
        found = finding(answer, "layout-overhead")
        assert (found["subject"], found["gain_us"], found["evidence"]["share_percent"]) == ("aclnnMatmul", 40, 40)
        assert ("Cast", 10) in columns(answer["operators"], "type", "share_percent")


@pytest.mark.parametrize(
    ("variables", "expected"),
    [
        ({"ASCEND_GLOBAL_LOG_LEVEL": "3", "ACLNN_CACHE_LIMIT": ""}, [("host-bound", "k1")]),
        ({"ASCEND_GLOBAL_LOG_LEVEL": "0"}, [("host-bound", "k1"), ("harmful-setting", "ASCEND_GLOBAL_LOG_LEVEL")]),
        ({"ASCEND_LAUNCH_BLOCKING": "1"}, [("blocking-launches", "ASCEND_LAUNCH_BLOCKING")]),
    ],
)
def test_settings(tmp_path, variables, expected):
    write_kernels(
        tmp_path / "ASCEND_PROFILER_OUTPUT/kernel_details.csv", [kernel(f"k{i}", 50 * i, 10) for i in range(30)]
    )
    (tmp_path / "profiler_metadata.json").write_text(json.dumps({"ENV_VARIABLES": variables}))
    assert columns(report(tmp_path)["findings"], "code", "subject") == expected


def test_the_screen_gives_the_gain_and_the_change(tmp_path):
    table = write_kernels(tmp_path / "t.csv", [kernel(f"k{i}", 200 * i, 100) for i in range(30)])
    text = run("npuprof", "report", table).stdout
    assert "host-bound     2.90 ms  Device 0 waited for the host" in text and "Change: Launch less often" in text
