"""npuprof diff as a gate: what it fails, what it lets pass, and how it explains a change."""

import itertools
import random
import shutil
from decimal import Decimal

import pytest
from harness import SANITIZE, run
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
    # The plain build shows the rate. Further pairs would take a sanitizer through no other code.
    pairs = list(itertools.combinations(runs, 2))[: 20 if SANITIZE else 200]
    statuses = [run("npuprof", "diff", *pair, "--fail-above", 5, status=None).returncode for pair in pairs]
    assert set(statuses) <= {0, 4} and statuses.count(4) <= 2


@pytest.mark.parametrize("marked", [True, False])
def test_a_longer_run_is_no_regression(tmp_path, marked):
    a, b = (job(tmp_path / f"{steps}.csv", steps=steps, seed=steps, marked=marked) for steps in (5, 40))
    assert {row["verdict"] for row in gate(a, b, status=0)["whole"]} == {"same"}


def timed_steps(path, durations_us, period_us=None):
    """Each step is a kernel at either end of its duration, and 100 us pass before the next unless the period is set."""
    rows, now = [], 0
    for step, us in enumerate(durations_us):
        rows += [kernel("First", now, 10, step=step), kernel("Last", now + us - 10, 10, step=step)]
        now += period_us or us + 100
    return write_kernels(path, rows)


@pytest.mark.parametrize(
    ("before", "after", "status"),
    [
        pytest.param([1025, 1000, 990], [1135, 1110, 1100], 4, id="three steps"),
        pytest.param([1200, 1000, 1005, 1000], [1320, 1110, 1115, 1110], 4, id="four steps with warm-up"),
        pytest.param([1000, 1150, 1020], [1200, 1080, 1000], 0, id="three noisy steps"),
        pytest.param([1150, 1000, 1000], [1150, 1070, 1070], 0, id="two steps that agree by chance"),
        pytest.param([1025, 1000, 990], [5000, 1000, 990], 4, id="a stall in the first"),
        pytest.param([1025, 1000, 990], [1025, 1000, 5000], 4, id="a stall in the last"),
        pytest.param([1020, 1000] * 25, [1020, 1000] * 12 + [6000] + [1000] * 25, 4, id="one stall in fifty"),
        pytest.param([1020, 6000, 1000, 1010], [1020, 1000, 1000, 1010], 0, id="a stall that is gone"),
        pytest.param([9000] + [1000] * 400, [9000] + [1000] * 7, 0, id="the same warm-up in a shorter run"),
    ],
)
def test_few_steps_and_stalls(tmp_path, before, after, status):
    gate(timed_steps(tmp_path / "a.csv", before), timed_steps(tmp_path / "b.csv", after), status=status)


def test_a_stall_in_the_last_step_is_among_the_parts(tmp_path):
    a, b = timed_steps(tmp_path / "a.csv", [900] * 4), timed_steps(tmp_path / "b.csv", [900, 900, 900, 5000])
    assert columns(answers("diff", a, b)["parts"], "part", "change_us") == [("idle time", 1000)]


def test_steps_that_last_longer_fail_at_a_fixed_period(tmp_path):
    a, b = (timed_steps(tmp_path / f"{us}.csv", [us] * 6, period_us=1000) for us in (100, 200))
    overview = gate(a, b, status=4)["overview"]
    assert (overview["a_step_us"], overview["b_step_us"], overview["step_verdict"]) == (100, 200, "slower")
    gate(a, b, "--judge", "step", status=4)


def test_a_run_too_short_to_show_steps_is_judged_for_equal_work(tmp_path):
    def run_of(name, steps, pause_us):
        rows = [kernel(f"Op{i % 20}", i * (10 + pause_us), 10) for i in range(20 * steps)]
        return write_kernels(tmp_path / name, rows)

    long, short = run_of("long.csv", 6, 5), run_of("short.csv", 1, 5)
    gate(long, short, status=0)
    gate(short, long, status=0)
    answer = gate(long, run_of("slow.csv", 1, 10), status=4)
    assert "elapsed time for equal work" in answer["overview"]["regression"]
    assert "120 kernels in A and 20 in B" in answer["notes"]["whole"]


def test_a_side_that_lost_a_rank_never_passes(tmp_path):
    for rank in (0, 1):
        for side in ("both", "one")[: 2 - rank]:
            folder = tmp_path / side / f"rank{rank}_ascend_pt"
            (folder / "ASCEND_PROFILER_OUTPUT").mkdir(parents=True)
            (folder / f"profiler_info_{rank}.json").write_text(f'{{"rank_id": {rank}}}')
            job(folder / "ASCEND_PROFILER_OUTPUT" / "kernel_details.csv", seed=rank)
    assert "A has 2 at work, and B 1" in gate(tmp_path / "both", tmp_path / "one", status=3)["overview"]["warning"]
    gate(tmp_path / "both", tmp_path / "both", status=0)
    gate(*sorted((tmp_path / "both").iterdir()), status=0)


def test_a_side_without_shapes_is_matched_by_type(tmp_path):
    shaped = write_kernels(tmp_path / "a.csv", [kernel("Add", 20 * i, 10, shapes=str(8 + i % 2)) for i in range(6)])
    plain = write_kernels(tmp_path / "b.csv", [kernel("Add", 20 * i, 10) for i in range(6)])
    for sides in [(shaped, plain), (plain, shaped)]:
        assert columns(answers("diff", *sides)["changes"], "verdict", "a_count", "b_count") == [("same", 6, 6)]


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
    assert "hung, or was stopped" in answers("merge", tmp_path / "a", tmp_path / "hung")["notes"]["runs"]
    note = answers("merge", tmp_path, "--pattern", "{run}")["notes"]["sweep"]
    assert note.count("or was stopped") == 1 and "hung hung, or was stopped" in note
    shutil.copytree(tmp_path / "other", tmp_path / "a" / "other")
    refusal = run("npuprof", "diff", tmp_path / "other", tmp_path / "a", "--fail-above", 5, status=1).stderr
    assert "2 runs that are not the ranks of one job" in refusal
