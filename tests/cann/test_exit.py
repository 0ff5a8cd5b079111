"""A job that ends with its device still open. The runtime's statics die before the collector's exit handler runs."""

import re
import shutil

import pytest
from judging import COLLECTOR, OPEN, GraphFacts

UNTIDY_JOB = (*OPEN, "time=begin", "kernels=6:Add", "capture=Layer", "replay=2", "time=end")


@pytest.mark.parametrize("ending", [(), ("finalize",)], ids=["plain", "finalize"])
def test_with_freed_memory_overwritten(cann, ending):
    environment = {"LD_PRELOAD": COLLECTOR, "PROFILER_OPTIONS": cann.options(), "MALLOC_PERTURB_": 165}
    assert cann.run(cann.job, *UNTIDY_JOB, *ending, **environment).stderr == ""
    cann.window().check(kernels=12, on_8_5=GraphFacts.NAMES_AND_ID)


def test_with_an_aclprof_window_left_open(cann):
    window = [f"prof-init={cann.output}", "prof-config=0x7:1", "prof=start"]
    cann.run(cann.job, *OPEN, *window, *UNTIDY_JOB[2:], LD_PRELOAD=COLLECTOR, MALLOC_PERTURB_=165)
    cann.window().check(kernels=12, on_8_5=GraphFacts.NAMES_AND_ID)


def test_under_valgrind(cann):
    """The runtime leaves the padding of some records undefined, so only invalid accesses count."""
    if not shutil.which("valgrind"):
        pytest.skip("valgrind is missing")
    valgrind = ["valgrind", "-q", "--fair-sched=yes", "--undef-value-errors=no", "--error-exitcode=99"]
    result = cann.run(*valgrind, cann.job, *UNTIDY_JOB, LD_PRELOAD=COLLECTOR, PROFILER_OPTIONS=cann.options())
    assert not re.search(r"^==\d+==", result.stderr, re.M)
    # The collector may take valgrind's pace for a stalled disk.
    cann.window().check(kernels=12, warnings=["collector-note"], on_8_5=GraphFacts.NAMES_AND_ID)
