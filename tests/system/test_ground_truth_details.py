"""Memory, marks, AI CPU phases and samplers of a job on the virtual NPU equal its ground truth."""

import pytest
import truth_checks as check
from simulation import profile


@pytest.fixture(scope="module", params=["910", "910b"])
def detailed(request, tmp_path_factory):
    switches = [
        "--task-memory",
        "--msproftx",
        "--aicpu",
        "--l2",
        "--sys-hardware-mem",
        "--sys-interconnection-profiling",
    ]
    options = ["--chip", request.param, "--devices", 2, "--layers", 1, "--fault", "leak", "--fault", "host-stall"]
    record = [word for switch in switches for word in (switch, "on")] + ["--sys-hardware-mem-freq", 100]
    return profile(tmp_path_factory.mktemp("detailed"), *options, record=record)


@pytest.mark.parametrize(
    "compare",
    [
        check.check_core_tables,
        check.check_memory_events,
        check.check_memory_samples,
        check.check_user_marks,
        check.check_aicpu,
        check.check_l2_cache,
    ],
)
def test_everything_switched_on(detailed, compare):
    compare(detailed)


@pytest.mark.parametrize("chip", ["910", "910b"])
def test_graph_memory_and_fusion(tmp_path, chip):
    job = profile(tmp_path, "--chip", chip, "--mode", "graph", "--layers", 2, record=["--task-memory", "on"])
    check.check_graph_records(job)
