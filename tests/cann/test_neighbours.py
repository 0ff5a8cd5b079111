"""HCCL and mspti open libprofapi.so themselves. Neither may fail, or fall silent, because the collector is there."""

import re

import pytest
from harness import run
from judging import CLOSE, COLLECTOR, OPEN
from simulation import duration_ns


@pytest.fixture
def load_hccl(cann):
    path = cann.need("libhcomm.so")
    if "hrtMsprofReportApi" not in run("nm", "-D", "--defined-only", path).stdout:
        pytest.skip(f"{path} hides its profiling layer")
    return f"hccl-load={path}"


def all_reduces(window):
    return sum(int(row["Count"]) for row in window.table("api_statistic") if row["API Name"] == "HcclAllReduce")


@pytest.mark.parametrize("way", ["record", "msprof", "preload", "linked", "python"])
def test_hccl_gets_0_and_its_records_arrive(cann, load_hccl, way):
    """The job fails on any other result."""
    actions = [*OPEN, load_hccl, "time=begin", "kernels=2:Add", "hccl=5", "time=end", *CLOSE]
    if way == "record":
        cann.record(*actions)
    elif way == "msprof":
        cann.run("msprof", f"--output={cann.output}", cann.job, *actions)
    elif way == "preload":
        cann.run(cann.job, *actions, LD_PRELOAD=COLLECTOR, PROFILER_OPTIONS=cann.options())
    elif way == "linked":
        cann.run(cann.installation.linked_job, *actions, PROFILER_OPTIONS=cann.options())
    else:
        cann.run_in_python(actions, PROFILER_OPTIONS=cann.options())
    assert all_reduces(cann.window().check(kernels=2)) == 5


def test_hccl_gets_0_during_a_warm_up(cann, load_hccl):
    warmup = [f"prof-init={cann.output}", "prof-config=0x27:1", "prof=warmup", "hccl=2", "prof=start"]
    window = ["time=begin", "kernels=2:Add", "hccl=3", "time=end", "prof=stop", "prof=finalize"]
    cann.run(cann.job, *OPEN, load_hccl, *warmup, *window, *CLOSE, LD_PRELOAD=COLLECTOR)
    assert all_reduces(cann.window().check(kernels=2)) == 3


def mspti_job(awaited):
    """The mspti of 8.5 never yields the last task in the log, so that is a copy."""
    return (
        *OPEN,
        "mspti-start",
        "time=begin",
        "kernels=6:Add",
        "copies=64",
        "time=end",
        f"mspti-stop={awaited}",
        *CLOSE,
    )


def mspti_kernels(stdout):
    return [(name, int(ns)) for name, ns in re.findall(r"^mspti (\w+) (\d+)$", stdout, re.M)]


@pytest.mark.parametrize("order", ["alone", "after", "before"])
def test_mspti_gets_its_kernels_while_the_collector_idles(cann, order):
    mspti = cann.need("libmspti.so")
    preload = {"alone": mspti, "after": f"{COLLECTOR}:{mspti}", "before": f"{mspti}:{COLLECTOR}"}[order]
    found = mspti_kernels(cann.run(cann.job, *mspti_job(awaited=6), LD_PRELOAD=preload).stdout)
    ran = cann.truth().kernels()
    assert [name for name, _ in found] == [task["name"] for task in ran] == ["Add_cube", "Add_vector"] * 3
    # mspti rounds each end by itself, through a rate that it measures.
    assert [ns for _, ns in found] == pytest.approx([duration_ns(task) for task in ran], abs=2, rel=0.01)


def test_mspti_is_never_silently_empty_while_the_collector_records(cann):
    preload = f"{COLLECTOR}:{cann.need('libmspti.so')}"
    result = cann.run(cann.job, *mspti_job(awaited=0), LD_PRELOAD=preload, PROFILER_OPTIONS=cann.options())
    assert len(mspti_kernels(result.stdout)) == 6 or re.search(r"^npuprof.*mspti", result.stderr, re.M)
    cann.window().check(kernels=6)
