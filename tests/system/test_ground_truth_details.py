"""Memory, marks, AI CPU phases and samplers of a job on the virtual NPU equal its ground truth."""

import pytest
import truth_checks as check
from simulation import profile


def switched_on(*switches):
    return [word for switch in switches for word in (f"--{switch}", "on")]


@pytest.mark.parametrize("chip", ["910", "910b", "950"])
def test_every_kind_of_record(tmp_path, chip):
    record = switched_on("task-memory", "msproftx", "aicpu", "l2", "runtime-api")
    job = profile(tmp_path, "--chip", chip, "--devices", 2, "--layers", 1, "--fault", "leak", record=record)
    check.check_core_tables(job)
    check.check_memory_events(job)
    check.check_user_marks(job)
    check.check_aicpu(job)
    check.check_l2_cache(job)


@pytest.mark.parametrize("chip", ["910", "910b", "950"])
def test_samplers(tmp_path, chip):
    record = switched_on("sys-hardware-mem", "sys-interconnection-profiling", "sys-io-profiling")
    record += switched_on("dvpp-profiling", "sys-cpu-profiling")
    job = profile(
        tmp_path, "--chip", chip, "--devices", 2, "--layers", 1, "--steps", 30, "--fault", "host-stall", record=record
    )
    check.check_memory_samples(job)
    check.check_traffic(job)
    check.check_ports(job, "nic")
    check.check_ports(job, "roce")
    check.check_media_engines(job)
    check.check_scheduler_cpu(job)


@pytest.mark.parametrize("chip", ["910", "910b"])
def test_graph_memory_and_fusion(tmp_path, chip):
    job = profile(tmp_path, "--chip", chip, "--mode", "graph", "--layers", 2, record=["--task-memory", "on"])
    check.check_graph_records(job)


@pytest.mark.parametrize("chip", ["910", "910b", "950"])
def test_pmu_by_sample(tmp_path, chip):
    job = profile(
        tmp_path, "--chip", chip, "--layers", 1, "--fault", "host-stall", record=["--aic-mode", "sample-based"]
    )
    check.check_operators(job)
    check.check_core_samples(job, "ai_core_utilization", range(job.truth.job["cube_cores"]))
    if chip == "910b":
        check.check_core_samples(job, "ai_vector_core_utilization", range(25, 65))
    if chip == "950":
        check.check_core_samples(job, "ai_vector_core_utilization", range(36, 100))
        assert job.cells("ai_core_utilization")[0][-3:] == ["icache_miss_rate", "fixpipe_ratio", "memory_bound"]
