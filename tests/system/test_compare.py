"""npuprof diff and merge."""

import math
import random
import statistics

import pytest
from harness import run
from reports import answers, columns, kernel, record, write_kernels


def table(path, **groups):
    """Each name is an operator's type, and what follows an underscore is its shape."""
    rows = [
        kernel(name.split("_")[0], 0, duration, shapes=name.partition("_")[2])
        for name, durations in groups.items()
        for duration in durations
    ]
    return write_kernels(path, rows)


def around(middle):
    return [middle + offset for offset in (-2, -1, 0, 1, 2)]


@pytest.fixture
def pair(tmp_path):
    noisy = [50, 80, 100, 130, 170]
    a = table(tmp_path / "a.csv", mm_8=around(100), mm_16=around(400), add=around(50), noisy=noisy, once=[10], old=[7])
    b = table(
        tmp_path / "b.csv",
        mm_8=around(120),
        mm_16=around(408),
        add=around(40),
        noisy=[duration * 1.3 for duration in noisy],
        once=[11],
        new=[3, 3],
    )
    return a, b


def test_verdicts(pair):
    answer = answers("diff", *pair)
    assert columns(answer["changes"], "verdict", "type", "shapes", "change_percent", "effect_us") == [
        ("slower", "mm", "8", 20, 100),
        ("faster", "add", "N/A", -20, -50),
        ("vanished", "old", "N/A", "N/A", -7),
        ("appeared", "new", "N/A", "N/A", 6),
        ("unclear", "once", "N/A", 10, 1),
        ("same", "noisy", "N/A", 30, 150),
        ("same", "mm", "16", 2, 40),
    ]
    assert columns(answer["changes"], "a_spread_percent")[::5] == [(2,), (50,)]
    logs = [list(map(math.log, medians)) for medians in ([100, 400, 50, 100, 10], [120, 408, 40, 130, 11])]
    overview = answer["overview"]
    assert float(overview["correlation"]) == pytest.approx(statistics.correlation(*logs), abs=1e-4)
    assert float(overview["mean_error_percent"]) == pytest.approx((20 + 2 + 20 + 30 + 10) / 5)
    assert float(overview["change_percent"]) == pytest.approx(100 * (100 - 50 + 1) / 3260, abs=1e-4)
    assert answers("diff", *pair, "--min-change", 1)["overview"]["slower"] == 2


def test_the_limit(pair, tmp_path):
    assert (
        "mm is 20.0% slower, and the limit is 19.5%"
        in run("npuprof", "diff", *pair, "--fail-above=19.5%", status=4).stdout
    )
    run("npuprof", "diff", *pair, "--fail-above", 20)
    once = [table(tmp_path / f"{scale}.csv", a=[10 * scale], b=[20 * scale]) for scale in (10, 11)]
    assert "10.0% slower in all" in run("npuprof", "diff", *once, "--fail-above", 5, status=4).stdout
    assert "0 kernels" in run("npuprof", "diff", *pair, "--fail-above", 5, "--name", "typo", status=1).stderr
    assert "expected a percentage" in run("npuprof", "diff", *pair, "--fail-above", "much", status=2).stderr


def test_slower_steps_fail_although_no_operator_changed(tmp_path):
    def steps(gap):
        rows = [kernel("a", 2 * gap * step + at, 10, step=step) for step in range(6) for at in (0, gap + step)]
        return write_kernels(tmp_path / f"{gap}.csv", rows)

    overview = answers("diff", steps(100), steps(200), "--fail-above", 5, status=4)["overview"]
    assert (overview["slower"], overview["step_verdict"]) == (0, "slower")


def test_a_change_of_step_time_within_the_noise_is_explained(tmp_path):
    def steps(scale):
        rows = [kernel("a", scale * sum(range(10, 10 + step)), scale * (10 + step), step=step) for step in range(6)]
        return write_kernels(tmp_path / f"{scale}.csv", rows)

    answer = answers("diff", steps(10), steps(11), "--fail-above", 5)
    assert answer["overview"]["step_verdict"] == "same" and "to call +10.0% a change" in answer["notes"]["overview"]


def test_a_change_that_the_median_hides_is_noted(pair, tmp_path):
    answer = answers(
        "diff", table(tmp_path / "c.csv", gelu=[10] * 8), table(tmp_path / "d.csv", gelu=[10, 10, 10, 90] * 2)
    )
    assert columns(answer["changes"], "verdict") == [("unclear",)]
    assert "gelu kept its median, but its mean changed by +200%" in answer["notes"]["overview"]
    assert "overview" not in answers("diff", *pair)["notes"]


def test_noise_is_not_called_a_change(tmp_path):
    generator = random.Random(1)
    sides = [
        table(tmp_path / name, **{f"op{i}": [generator.lognormvariate(4, 0.2) for _ in range(30)] for i in range(200)})
        for name in ("a.csv", "b.csv")
    ]
    answer = answers("diff", *sides, "--fail-above", 5)
    assert answer["overview"]["same"] == 200
    assert sum(abs(row["change_percent"]) > 5 for row in answer["changes"]) > 50


def test_a_planted_regression(tmp_path):
    job = ["--mode", "graph", "--steps", 8]
    truth = record(tmp_path / "a", *job)
    record(tmp_path / "again", *job, "--seed", 2)
    record(tmp_path / "b", *job, "--seed", 3, "--fault", "regression")
    healthy = answers("diff", tmp_path / "a", tmp_path / "again", "--fail-above", 5)["changes"]
    assert {row["verdict"] for row in healthy} == {"same"}
    changes = answers("diff", tmp_path / "a", tmp_path / "b", "--fail-above", 5, status=4)["changes"]
    cube = {task["type"] for task in truth.kernels(engine="cube")}
    for row in changes:
        assert row["verdict"] == ("slower" if row["type"] in cube else "same")
        assert abs(row["change_percent"] - 10 * (row["type"] in cube)) < 4


def test_merge(pair, tmp_path):
    swept = table(tmp_path / "batch=8.csv", add=[1, 3])
    rows = answers("merge", f"base={pair[0]}", f"lr=2={pair[1]}", swept, "--name", "add")["runs"]
    assert columns(rows, "label", "type", "count", "total_us", "median_us") == [
        ("base", "add", 5, 250, 50),
        ("lr=2", "add", 5, 200, 40),
        (str(swept), "add", 2, 4, 2),
    ]
    wide = answers("merge", f"a={pair[0]}", f"b={pair[1]}", "--wide", "total", "--by", "type")["runs"]
    assert columns(wide, "type", "a", "b") == [
        ("mm", 2500, 2640),
        ("noisy", 530, 689),
        ("add", 250, 200),
        ("once", 10, 11),
        ("old", 7, "N/A"),
        ("new", "N/A", 6),
    ]
    assert "the label 'a' is taken" in run("npuprof", "merge", f"a={pair[0]}", f"a={pair[1]}", status=2).stderr
    assert "nowhere.csv" in run("npuprof", "merge", pair[0], "x=nowhere.csv", status=1).stderr
