"""npuprof diff as a gate: what it fails, what it lets pass, and how it explains a change."""

import itertools
import random
import shutil
from decimal import Decimal

import pytest
from harness import run
from reports import answers, collective, columns, kernel, record, write_kernels

LAYER = [("Norm", 20), ("MatMul", 100), ("Square", 10), ("Mean", 10), ("Gelu", 50)]
STEP = [("Embedding", 40), *LAYER * 4, ("Loss", 100)]  # 900 us of kernels
HOST_US = 100  # so a step takes 1,000 us


def job(path, step=STEP, steps=8, host_us=HOST_US, seed=None, marked=True):
    """Kernels back to back, and then the host's turn. With a seed every time varies by 3%."""
    generator = random.Random(seed)
    rows, now = [], 0

    def vary(us):
        return us if seed is None else round(us * generator.lognormvariate(0, 0.03), 3)

    for number in range(1, steps + 1):
        for name, us, *core in step:
            duration = vary(us)
            more = {"step": number} if marked else {}
            if name == "allReduce":
                rows.append(collective(round(now, 3), duration, **more))
            else:
                rows.append(kernel(name, round(now, 3), duration, core=core[0] if core else "AI_CORE", **more))
            now += duration
        now += vary(host_us)
    return write_kernels(path, rows)


def replaced(old, *new):
    return [part for entry in STEP for part in (new if entry[0] == old else [entry])]


# Each makes the step 100 us longer.
REGRESSIONS = {
    "slower kernel": {"step": replaced("MatMul", ("MatMul", 125))},
    "AI CPU": {"step": replaced("Gelu", ("Gelu", 75, "AI_CPU"))},
    "more launches": {"step": replaced("Norm", ("Norm", 20), ("Norm", 25))},
    "renamed": {"step": replaced("Gelu", ("GeluV2", 75))},
    "slower host": {"host_us": 200},
    "communication": {"step": [*STEP, ("allReduce", 100)]},
    "one layer": {"step": [*STEP[:12], ("MatMul", 200), *STEP[13:]]},
}


def gate(a, b, *options, status):
    return answers("diff", a, b, "--fail-above", 5, *options, status=status)


@pytest.mark.parametrize("marked", [True, False])
@pytest.mark.parametrize("kind", REGRESSIONS)
def test_ten_percent_fail_under_noise(tmp_path, kind, marked):
    for seed in range(5):
        a = job(tmp_path / "a.csv", seed=seed, marked=marked)
        b = job(tmp_path / "b.csv", seed=seed + 100, marked=marked, **REGRESSIONS[kind])
        assert "the step time is" in gate(a, b, status=4)["overview"]["regression"]


def test_simulated_runs_that_differ_by_noise_pass(tmp_path):
    runs = [tmp_path / str(seed) for seed in range(1, 22)]
    for folder in runs:
        record(folder, "--steps", 8, "--layers", 2, "--seed", folder.name, options=())
    pairs = list(itertools.combinations(runs, 2))[:200]
    statuses = [run("npuprof", "diff", *pair, "--fail-above", 5, status=None).returncode for pair in pairs]
    assert set(statuses) <= {0, 4} and statuses.count(4) <= 2


@pytest.mark.parametrize("marked", [True, False])
def test_a_longer_run_is_no_regression(tmp_path, marked):
    a, b = (job(tmp_path / f"{steps}.csv", steps=steps, seed=steps, marked=marked) for steps in (5, 40))
    assert {row["verdict"] for row in gate(a, b, status=0)["whole"]} == {"same"}


def test_the_parts_add_up(tmp_path):
    layer = [("Norm", 20), ("Norm", 20), ("MatMul", 110), ("Square", 10), ("Mean", 10), ("FastGelu", 30)]
    step = [("Embedding", 40), *layer * 4, ("Loss", 100), ("allReduce", 70)]
    answer = answers("diff", job(tmp_path / "a.csv"), job(tmp_path / "b.csv", step, host_us=125))
    assert columns(answer["parts"], "part", "type", "change_us") == [
        ("vanished", "Gelu", -200),
        ("appeared", "FastGelu", 120),
        ("ran more often", "Norm", 80),
        ("exposed communication", "N/A", 70),
        ("slower", "MatMul", 40),
        ("idle time", "N/A", 25),
    ]
    assert columns(answer["whole"], "a_us", "b_us")[0] == (1000, 1135)
    assert round(answer["overview"]["a_matched_percent"], 1) == Decimal("77.8")


def test_a_new_name_and_a_fused_kernel_are_paired_with_what_they_replaced(tmp_path):
    layer = [("Norm", 20), ("MatMul", 100), ("Variance", 12), ("Gelu", 50)]
    step = [("Lookup", 80), *layer * 4, ("Loss", 100)]
    rows = answers("diff", job(tmp_path / "a.csv"), job(tmp_path / "b.csv", step))["replacements"]
    assert sorted(columns(rows, "a_types", "b_types", "a_us", "b_us")) == [
        ("Embedding", "Lookup", 40, 80),
        ("Square + Mean", "Variance", 20, 12),
    ]


def test_pairing_keeps_its_place_in_a_long_step(tmp_path):
    tail = [("MatMul", 100), ("Gelu", 50), ("MatMul", 100), ("Add", 5)]
    pieces = [("Mean", 9), ("Sub", 9), ("Square", 9), ("Mean", 9), ("Add", 9), ("Mul", 9)]
    a, b = job(tmp_path / "a.csv", [("Norm", 20), *tail] * 40), job(tmp_path / "b.csv", [*pieces, *tail] * 40)
    rows = answers("diff", a, b)["replacements"]
    assert columns(rows, "a_types", "count", "a_us", "b_us") == [("Norm", 40, 20, 54)]


def test_one_slow_layer_is_named(tmp_path):
    answer = answers("diff", job(tmp_path / "a.csv"), job(tmp_path / "b.csv", **REGRESSIONS["one layer"]))
    assert columns(answer["layers"], "verdict", "number", "a_median_us", "b_median_us") == [("slower", 2, 190, 290)]
    assert [row["verdict"] for row in answer["changes"] if row["type"] == "MatMul"] == ["unclear"]


def test_what_is_judged_can_be_chosen(tmp_path):
    a, slow_host = job(tmp_path / "a.csv"), job(tmp_path / "b.csv", host_us=200)
    small = job(tmp_path / "c.csv", replaced("Mean", ("Mean", 11)))
    for judged, of_host, of_small in [("all", 4, 0), ("step", 4, 0), ("device", 0, 0), ("kernels", 0, 4)]:
        gate(a, slow_host, "--judge", judged, status=of_host)
        gate(a, small, "--judge", judged, status=of_small)
    assert "expected all, whole" in run("npuprof", "diff", a, a, "--judge", "x", status=2).stderr


def test_a_side_that_hung_or_holds_two_runs_never_passes(tmp_path):
    record(tmp_path / "a", "--devices", 2)
    record(tmp_path / "hung", "--devices", 2, "--fault", "hang")
    overview = gate(tmp_path / "a", tmp_path / "hung", status=4)["overview"]
    assert overview["regression"] == "B did not finish" and "no saving" in overview["warning"]
    assert "A hung" in gate(tmp_path / "hung", tmp_path / "a", "--judge", "kernels", status=3)["overview"]["warning"]
    record(tmp_path / "other", "--devices", 2, "--seed", 2)
    shutil.copytree(tmp_path / "other", tmp_path / "a" / "other")
    refusal = run("npuprof", "diff", tmp_path / "other", tmp_path / "a", "--fail-above", 5, status=1).stderr
    assert "2 runs that are not the ranks of one job" in refusal
