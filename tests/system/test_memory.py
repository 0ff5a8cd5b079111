"""Memory tables, peaks and fused operators, on made-up captures."""

import struct

from forge import MODEL, NODE, Capture, Export, host_tick
from harness import one
from usage import KB, MB, allocate, balance, counters, rows


def allocations():
    capture = Capture()
    capture.operator(10, 20, "add", 1, 1)
    allocate(capture, 100, "weights", 0x1000, 4 * KB, 4 * KB, 16 * KB)
    allocate(capture, 200, "conv", 0x3000, 2 * KB, 6 * KB, 16 * KB)
    allocate(capture, 300, "relu", 0x5000, 512, 6 * KB + 512, 16 * KB)
    allocate(capture, 400, "conv", 0x3000, -2 * KB, 4 * KB + 512, 16 * KB)
    allocate(capture, 450, "relu", 0x5000, -512, 4 * KB, 16 * KB)
    allocate(capture, 500, "cache", 0x3000, KB, 5 * KB, 32 * KB)
    return capture


def test_allocations_pair_and_give_the_peak(tmp_path):
    export = Export(allocations(), tmp_path)
    assert rows(export, "memory_record")[2] == (0, "GE", 300, 6.5, 16, "NPU:0")
    assert rows(export, "operator_memory") == [
        (0, "conv", 2, 200, 200, 6, 16, 4.5, 16, "NPU:0"),
        (0, "relu", 0.5, 300, 150, 6.5, 16, 4, 16, "NPU:0"),
        (0, "weights", 4, 100, 0, 4, 16, 0, 0, "NPU:0"),
        (0, "cache", 1, 500, 0, 5, 32, 0, 0, "NPU:0"),
    ]
    assert rows(export, "memory_peak") == [
        (0, "GE Allocated", 6.5, 300, "relu", 3, 6.5),
        (0, "GE Reserved", 32, 500, "cache", 2, 5),
    ]
    assert rows(export, "memory_at_peak") == [
        (0, "weights", 4, 100, "N/A", "0x1000"),
        (0, "conv", 2, 200, 400, "0x3000"),
        (0, "relu", 0.5, 300, 450, "0x5000"),
    ]
    assert rows(export, "memory_never_freed") == [(0, "weights", 4, 100, "0x1000"), (0, "cache", 1, 500, "0x3000")]
    assert [values["KB"] for _, values in counters(export)["GE/Allocated"]] == [4, 6, 6.5, 4.5, 4, 5]
    assert "unpaired-memory" not in export.codes


def test_a_cut_has_its_own_peak_with_older_blocks(tmp_path):
    export = Export(allocations(), tmp_path, "--from", "420us")
    assert rows(export, "memory_peak")[0] == (0, "GE Allocated", 5, 500, "cache", 2, 5)
    assert [row[1] for row in rows(export, "operator_memory")] == ["relu", "weights", "cache"]
    assert [row[2] for row in rows(export, "memory_record")] == [450, 500]


def test_a_block_pairs_by_address_in_time_order_on_its_own_device(tmp_path):
    capture = Capture(devices=(0, 1))
    allocate(capture, 30, "consumer", 0x10, -KB, 0, 0, device=1)
    allocate(capture, 10, "producer", 0x10, KB, KB, KB, device=1)
    allocate(capture, 20, "other", 0x10, 2 * KB, 2 * KB, 2 * KB)
    export = Export(capture, tmp_path / "both")
    assert [row[:5] for row in rows(export, "operator_memory")] == [(1, "producer", 1, 10, 20), (0, "other", 2, 20, 0)]
    assert [row[1] for row in rows(Export(capture, tmp_path / "one", "--device", "1"), "operator_memory")] == [
        "producer"
    ]


def test_blocks_that_lack_an_end_are_named_and_not_called_leaks(tmp_path):
    capture = Capture()
    allocate(capture, 10, "early", 0x90, -KB, 0, 0)
    allocate(capture, 20, "first", 0x10, KB, KB, KB)
    allocate(capture, 30, "second", 0x10, 2 * KB, 2 * KB, 2 * KB)
    export = Export(capture, tmp_path)
    assert [row[1] for row in rows(export, "operator_memory")] == ["first", "second"]
    assert [row[1] for row in rows(export, "memory_never_freed")] == ["second"]
    assert [row[1] for row in rows(export, "memory_at_peak")] == ["second"]
    assert [finding["count"] for finding in export.ledger["findings"] if finding["code"] == "unpaired-memory"] == [1, 1]


def test_absurd_allocations_are_rejected(tmp_path):
    capture = allocations()
    allocate(capture, 600, "huge", 0x10, -(1 << 63), 0, 0)
    allocate(capture, 700, "nowhere", 0x10, KB, KB, KB, device=999)
    export = Export(capture, tmp_path, status=3)
    assert balance(export, "host/aging.additional.task_memory_info") == (6, 0, 2)
    assert rows(export, "memory_peak")[0][2] == 6.5


def sampled(version=1):
    capture = Capture()
    capture.operator(10, 20, "add", 1, 1)
    capture.info["version"] = f"{version}.0"
    for us, own, whole in [(1000, 2, 10), (2000, 5, 11), (3000, 5, 9)]:
        time = (us, 0) if version == 1 else (0, us)
        capture.device[0]["npu_mem.app"].append(struct.pack("<IIQQQ", time[0], 0, time[1], KB, own * MB))
        capture.device[0]["npu_mem.data"].append(struct.pack("<IIQQQ", time[0], 1, time[1], 0, whole * MB))
    for module, us, size in [(33, 1000, 8 * KB), (3, 1000, KB), (3, 2000, (1 << 64) - 1), (12, 1000, 0)]:
        capture.device[0]["npu_module_mem.data"].append(struct.pack("<QQQ", module, host_tick(us), size))
    return capture


def test_samples_in_both_versions(tmp_path):
    for version in (1, 2):
        export = Export(sampled(version), tmp_path / str(version))
        assert rows(export, "npu_mem")[:2] == [(0, "APP", 1, 2048, 2049, 1000), (0, "Device", 0, 10240, 10240, 1000)]
        assert [row[1:4] for row in rows(export, "memory_peak")] == [("APP", 5121, 2000), ("Device", 11264, 2000)]
        assert counters(export)["Device/HBM"][2] == (3000, {"KB": 9216})
    assert [row[1:4] for row in rows(export, "npu_module_mem")] == [
        ("HCCL", 1000, 1),
        ("HCCL", 2000, -1),
        ("Unknown", 1000, 0),
        ("APP", 1000, 8),
    ]


def test_sample_times_go_on_past_71_minutes(tmp_path):
    capture = Capture()
    times = [(1 << 32) - 10, (1 << 32) + 10, (1 << 32) + 30]
    capture.device[0]["npu_mem.app"] = [struct.pack("<IIQQQ", us % (1 << 32), 0, 0, 0, KB) for us in times]
    assert [row[-1] for row in rows(Export(capture, tmp_path), "npu_mem")] == times


def test_a_sample_stream_whose_first_slice_was_aged_away(tmp_path):
    capture = Capture()
    data = b"".join(struct.pack("<IIQQQ", 20_000 * turn, 0, 0, 0, 1024 * MB * turn) for turn in range(1, 6))
    capture.device[0]["npu_mem.app"] = [data[:53], data[53:]]
    path = capture.write(tmp_path, slice_records=1)
    for file in path.glob("device_0/data/*.slice_0*"):
        file.unlink()
    export = Export(path, tmp_path, status=3)
    assert [row[4:] for row in rows(export, "npu_mem")] == [(MB * turn, 20_000 * turn) for turn in (3, 4, 5)]
    assert balance(export, "device_0/npu_mem.app") == (3, 0, 1)


def planned(counts=(2, 8, 1)):
    capture = Capture()
    capture.operator(110, 120, "add", 1, 1)
    for size, name, last, model in [(1025, capture.hash("conv"), 5, capture.hash("while")), (MB, 0, 0xFFFFFFFE, 0)]:
        payload = struct.pack("<q5QI", size, name, 2, last, 0, model, 4)
        capture.record("unaging.additional.static_op_mem", NODE, 5, payload, kind=11)
    capture.call(MODEL, "ModelLoad", 10, 50, item=6, age="unaging")
    capture.record("unaging.additional.graph_id_map", MODEL, 11, struct.pack("<QII", capture.hash("resnet"), 4, 6))
    for us, count, name in zip((20, 30, 30), counts, ("small", "large", "large")):
        originals = [capture.hash(f"op{count}{i}") for i in range(min(count, 8))]
        payload = struct.pack(f"<QI5Q{len(originals)}Q", capture.hash(name), count, KB, 512, 0, 1, MB, *originals)
        capture.record("unaging.additional.fusion_op_info", NODE, us, payload, kind=2)
    return capture


def test_the_static_plan_and_fusions(tmp_path):
    export = Export(planned(), tmp_path)
    assert one(export.folder, "static_op_mem_*").read_text().splitlines()[1:] == [
        "host,conv,while,4,2,5,1.0009765625",
        "host,TOTAL,0,4,2,4294967295,1024",
    ]
    assert one(export.folder, "fusion_op_*").read_text().splitlines()[1:] == [
        "host,resnet,6,small,op20;op21,1.0,0.5,0.0,0.0009765625,1024.0",
        "host,resnet,6,large,op80;op81;op82;op83;op84;op85;op86;op87;op10,1.0,0.5,0.0,0.0009765625,1024.0",
    ]


def test_a_fusion_count_beyond_its_record(tmp_path):
    export = Export(planned(counts=(2, 200)), tmp_path, status=3)
    assert [row[3] for row in rows(export, "fusion_op")] == ["small"]
    assert export.finding("bad-count")["found"] == "200"
