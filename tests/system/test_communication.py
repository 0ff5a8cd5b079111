"""The communication analysis of a simulated job equals what its ground truth gives by hand."""

import struct
from decimal import Decimal

import pytest
from databases import read_database
from harness import one, read_json, run
from simulation import duration_ns, profile

TOTAL = "Total HCCL Operators"
RECORD_BYTES, LINK_FIELDS = 256, 128  # of hccl_info; the link, transport and RDMA types follow each other
ON_CHIP, PCIE, RDMA_PAYLOAD = (0, 0, 255), (2, 0, 255), (3, 1, 1)


def millions(value):
    return Decimal(value) / 10**6


def span_ns(first, last):
    return last["end"]["ns"] - first["start"]["ns"]


def rank_job(folder, *record):
    return profile(folder, "--rank", 1, "--ranks", 4, "--layers", 2, "--steps", 2, record=("--hccl", "on", *record))


def tasks_by_collective(job, device):
    collectives = job.truth.select("collective", device=device)
    return [job.truth.select("task", device=device, collective=c["collective"]) for c in collectives]


def assert_times(entry, tasks, transit_ns, waits):
    """Of a collective whose first wait is the only one before a transit."""
    wait_ns = sum(duration_ns(tasks[i]) for i in waits)
    elapsed_ns = span_ns(tasks[0], tasks[-1])
    wanted = {
        "Elapse": elapsed_ns,
        "Transit": transit_ns,
        "Wait": wait_ns,
        "Synchronization": duration_ns(tasks[1]),
        "Idle": elapsed_ns - transit_ns - wait_ns,
    }
    times = entry["Communication Time Info"]
    assert {key: times[f"{key} Time(ms)"] for key in wanted} == {key: millions(ns) for key, ns in wanted.items()}
    assert float(times["Wait Time Ratio"]) == pytest.approx(wait_ns / (wait_ns + transit_ns), abs=5.1e-5)


def assert_volume(entry, size, ns):
    assert (entry["Transit Size(MB)"], entry["Transit Time(ms)"]) == (millions(size), millions(ns))
    assert float(entry["Bandwidth(GB/s)"]) == pytest.approx(size / ns, abs=5.1e-5)


def test_each_device_has_its_collectives(tmp_path):
    job = profile(tmp_path, "--devices", 2, "--layers", 2, "--steps", 2, record=("--hccl", "on"))
    for device, suffix in enumerate(["", "_device_1"]):
        entries, matrix = (
            read_json(job.output / f"{name}{suffix}.json") for name in ("communication", "communication_matrix")
        )
        collectives = tasks_by_collective(job, device)
        assert list(entries) == list(matrix) and len(entries) == len(collectives) + 1 > 1
        for name, tasks in zip(entries, collectives):
            copies = [task for task in tasks if task["engine"] == "copy"]
            size, ns = sum(task["bytes"] for task in copies), sum(map(duration_ns, copies))
            assert_times(
                entries[name], tasks, ns, [i for i, task in enumerate(tasks) if task["engine"] == "notify_wait"]
            )
            transports = entries[name]["Communication Bandwidth Info"]
            assert_volume(transports["HCCS"], size, ns)
            assert_volume(transports["SDMA"], size, ns)
            assert transports["HCCS"]["Size Distribution"] == {
                str(copies[0]["bytes"] / 1e6): [len(copies), millions(ns)]
            }
            assert list(matrix[name]) == [f"{device}-{1 - device}"]
            assert_volume(matrix[name][f"{device}-{1 - device}"], size, ns)
        copies = [task for tasks in collectives for task in tasks if task["engine"] == "copy"]
        assert_volume(
            entries[TOTAL]["Communication Bandwidth Info"]["HCCS"],
            sum(t["bytes"] for t in copies),
            sum(map(duration_ns, copies)),
        )


def test_other_links(tmp_path):
    """Each collective is record, wait, reduce, record, wait, copy, record, wait. Its two transfers get other links."""
    job = rank_job(tmp_path)
    path = one(job.capture, "host/data/*hccl_info.slice_0")
    records = bytearray(path.read_bytes())
    for record, link in {2: ON_CHIP, 5: PCIE, 8 + 2: RDMA_PAYLOAD, 16 + 2: RDMA_PAYLOAD, 16 + 5: RDMA_PAYLOAD}.items():
        struct.pack_into("<III", records, record * RECORD_BYTES + LINK_FIELDS, *link)
    path.write_bytes(records)
    run("npuprof", "export", job.capture, "--no-drift", "--format", "json,db")
    entries = list(read_json(job.output / "communication.json").values())
    transports = [entry["Communication Bandwidth Info"] for entry in entries]
    local, once, twice, *_ = tasks_by_collective(job, 1)

    assert_volume(transports[0]["PCIE"], local[5]["bytes"], duration_ns(local[5]))
    assert_volume(transports[0]["SDMA"], local[5]["bytes"], duration_ns(local[5]))
    assert entries[0]["Communication Time Info"]["Synchronization Time(ms)"] == millions(
        duration_ns(local[1]) + duration_ns(local[4])
    )

    assert_times(entries[1], once, span_ns(once[2], once[6]), [1, 7])
    assert_volume(transports[1]["RDMA"], once[2]["bytes"], span_ns(once[2], once[6]))
    assert transports[1]["RDMA"]["Large Packet Ratio"] == 1

    both_ns = span_ns(twice[2], twice[4]) + span_ns(twice[5], twice[7])  # neither has four closing tasks
    assert_times(entries[2], twice, both_ns, [1])
    assert_volume(transports[2]["RDMA"], twice[2]["bytes"] + twice[5]["bytes"], both_ns)

    tables = read_database(job.output / "communication_analyzer.db")[1]
    assert [r["transit_time"] for r in tables["CommAnalyzerTime"]] == [
        float(e["Communication Time Info"]["Transit Time(ms)"]) for e in entries[:-1]
    ]
    assert [(r["transport_type"], r["count"]) for r in tables["CommAnalyzerBandwidth"][:4]] == [
        ("PCIE", 1),
        ("SDMA", 0),
        ("RDMA", 1),
        ("RDMA", 2),
    ]
    link = tables["CommAnalyzerMatrix"][1]
    assert (link["src_rank"], link["dst_rank"], link["transport_type"]) == ("1", "2", "RDMA")


def test_level_0_has_no_analysis(tmp_path):
    job = rank_job(tmp_path, "--task-time", "l0")
    assert "COMMUNICATION" in {row["Task Type"] for row in job.table("op_summary")}
    assert not list(job.output.glob("communication*.json"))
