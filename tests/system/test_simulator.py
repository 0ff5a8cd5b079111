"""The simulated job is repeatable, its ranks agree, and each fault does what it says."""

from itertools import pairwise
from statistics import mean

import pytest
from harness import run
from simulation import duration_ns, simulate


def outline(truth, **wanted):
    """The tasks, with times from the job's start."""
    return [
        (task["stream"], task["task"], task.get("name"), task["start"]["ns"] - truth.job["start_ns"], duration_ns(task))
        for task in truth.select("task", **wanted)
    ]


def assert_alike(first, second):
    """Equal, but for where the times fall between two ticks of 20 ns."""
    assert len(first) == len(second) > 100
    for a, b in zip(first, second, strict=True):
        assert a[:3] == b[:3] and abs(a[3] - b[3]) <= 20 and abs(a[4] - b[4]) <= 20


def test_the_seed_decides_the_job(tmp_path):
    first, again, other = (outline(simulate(tmp_path, "--seed", seed)) for seed in (5, 5, 6))
    assert_alike(first, again)
    assert [task[:3] for task in first] == [task[:3] for task in other]
    assert sum(abs(a[4] - b[4]) > 20 for a, b in zip(first, other, strict=True)) > len(first) / 2


@pytest.mark.parametrize("mode", ["eager", "graph", "acl-graph"])
def test_a_rank_alone_runs_as_it_does_among_the_others(tmp_path, mode):
    options = ["--mode", mode, "--layers", 2, "--fault", "slow-rank"]
    together = simulate(tmp_path, "--devices", 3, *options)
    for rank in range(3):
        alone = simulate(tmp_path, "--rank", rank, "--ranks", 3, "--lead-ms", 0, *options)
        assert_alike(outline(alone), outline(together, rank=rank))
    for number in range(1, 7):
        ends = [line["end"]["ns"] for line in together.select("collective", collective=number)]
        assert len(ends) == 3 and max(ends) - min(ends) < 1000


def test_tasks_of_a_stream_never_overlap(tmp_path):
    truth = simulate(tmp_path, "--devices", 2, "--first-task-id", 65520)
    for stream in {task["stream"] for task in truth.select("task")}:
        tasks = truth.select("task", device=1, stream=stream)
        assert all(a["end"]["tick"] < b["start"]["tick"] for a, b in pairwise(tasks))
        assert all(task["launch"]["ns"] < task["start"]["ns"] for task in tasks)
        assert [task["engine"] for task in tasks].count("flip") == tasks[-1]["batch"] == 1


@pytest.mark.parametrize(
    ("fault", "tasks", "factor"),
    [
        ("slow-rank", {"engine": "vector"}, 1.3),
        ("regression", {"engine": "cube"}, 1.1),
        ("slow-link", {"transfer": "Memcpy"}, 4),
        ("memory-bound", {"name": "Default/network/layers.3/mlp/Gelu-op63"}, 8),
    ],
)
def test_faults_slow_what_they_say(tmp_path, fault, tasks, factor):
    healthy, faulty = (simulate(tmp_path, "--devices", 2, *options) for options in ([], ["--fault", fault]))
    for rank, expected in enumerate([factor if fault == "regression" else 1, factor]):
        before, after = (mean(map(duration_ns, job.select("task", rank=rank, **tasks))) for job in (healthy, faulty))
        assert after / before == pytest.approx(expected, rel=0.01)


def test_only_the_leak_stays_allocated(tmp_path):
    assert simulate(tmp_path).select("memory")[-1]["allocated_bytes"] == 0
    truth = simulate(tmp_path, "--fault", "leak")
    leaked = [event["bytes"] for event in truth.select("memory", name=truth.job["target"])]
    assert len(leaked) == 3 and truth.select("memory")[-1]["allocated_bytes"] == sum(leaked)


def test_a_stalled_host_leaves_the_device_idle(tmp_path):
    truth = simulate(tmp_path, "--fault", "host-stall")
    gap_ns, name = max((b["start"]["ns"] - a["end"]["ns"], b["name"]) for a, b in pairwise(truth.kernels(stream=2)))
    assert name == truth.job["target"] == truth.select("stall")[0]["name"] and 19e6 < gap_ns < 20.1e6


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        (["run", "--chip", "920"], 2, "--chip is '920'"),
        (["run", "--rank", 2, "--ranks", 2], 2, "--rank is '2'"),
        (["run", "--fault", "clock-offset"], 2, "needs --rank"),
        (["run", "--truth", "missing/truth"], 1, "missing/truth: No such file"),
        (["replay", "."], 1, "holds 0 captures"),
    ],
)
def test_bad_input_is_named(tmp_path, arguments, status, message):
    assert message in run("npuprof-sim", *arguments, status=status, cwd=tmp_path).stderr
