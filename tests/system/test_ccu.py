"""What an Ascend 950 communicates with: its Unified Bus, its CCUs, and a DPU."""

import json

import pytest
from forge import Export, at
from harness import one, read_json, run
from records950 import (
    ascend950,
    block,
    ccu_channels,
    ccu_loops,
    ccu_wait,
    describe_loops,
    describe_wait,
    described_slices,
    dpu_kernel,
    dpu_transfer,
    fusion_event,
    query,
    stamp,
    state,
    stored_arguments,
    ub,
)
from usage import MB, balance, counters, rows

ALL = "--format=csv,json,db"
TASK = {"Physic Stream Id": 3, "Task Id": 70_000}


def test_ub_ports(tmp_path):
    capture = ascend950()
    ub(capture, 1000, 7, 120, 80)
    ub(capture, 1000, 300, 1, 2)
    ub(capture, 2000, 7, 0, 50_000)
    export = Export(capture, tmp_path, ALL)
    assert rows(export, "ub") == [(0, 7, 1000, 120, 80), (0, 300, 1000, 1, 2), (0, 7, 2000, 0, 50_000)]
    assert counters(export)["UB Port007"][0] == (1000, {"bandwidth_rx(MB/s)": 120, "bandwidth_tx(MB/s)": 80})
    assert query(export, "SELECT * FROM UB")[1] == (0, 300, at(1000), 1, 2)


def collective():
    capture = ascend950()
    ccu_loops(capture, 110, 120, 5)
    ccu_wait(capture, 130, {1: 2, 6: 8}, 9)
    describe_loops(capture, 5, MB, reduction=1)
    describe_wait(capture, 9, 0x42, channels=(11, 121))
    ccu_channels(capture, {11: (105, 100, 50, 200), 12: (106, 900, 900, 900), 121: (107, 500, 0, 800)})
    ccu_channels(capture, {11: (150, 5000, 5000, 5000)})
    return capture


def test_ccu_tables(tmp_path):
    export = Export(collective(), tmp_path)
    missions = rows(export, "ccu_mission")
    assert missions[0] == (0, 3, 70_000, 5, 110, 10, 0, 0, 0)
    assert missions[1:] == [(0, 3, 70_000, 0, "N/A", 0, 9, r, {1: 2, 6: 8}.get(r, 0)) for r in reversed(range(16))]
    # 4096 bytes in 100 ticks, which is 1 us, are 3906.25 MB/s.
    assert rows(export, "ccu_channel") == [
        (0, 11, 105, 7812.5, 1953.125, 3906.25),
        (0, 12, 106, 434.028, 434.028, 434.028),
        (0, 121, 107, 0, 488.281, 781.25),
        (0, 11, 150, 78.125, 78.125, 78.125),
    ]
    assert not export.codes


def test_ccu_lane_and_database(tmp_path):
    export = Export(collective(), tmp_path, ALL)
    loops = {**TASK, "Instruction ID": 5, "Die Id": 0, "Data Size": MB}
    loops |= {"Reduce Op Type": "PROD", "Input Data Type": "FP16", "Output Data Type": "FP32"}
    # Channel 12 is not the wait's, and the slower sample of channel 11 comes after its end.
    wait = {**TASK, "Notify Instruction ID": 9, "Notify Rank ID": 6, "Die Id": 0, "Mask": 0x42}
    wait |= {"Maximum Delay Channel": 121, "Maximum Channel Delay": 500}
    assert described_slices(export, "CCU") == [
        ("LoopGroup", "Communication", 110, 10, {**loops, "Bandwidth (MB/s)": 100_000}),
        ("Wait", "Communication", 130, 8, wait),
    ]
    names = "JOIN STRING_IDS n ON n.id = name JOIN STRING_IDS a ON a.id = args"
    stored = query(export, f"SELECT n.value, startNs, endNs, a.value FROM CCU {names} ORDER BY startNs")
    assert [(*row[:3], stored_arguments(row[3])) for row in stored] == [
        ("LoopGroup", at(110), at(120), {**loops, "Bandwidth (B/s)": MB * 100_000}),
        ("Wait", at(130), at(138), wait),
    ]
    assert not query(export, "SELECT * FROM CCU JOIN TASK USING (globalTaskId)")


def test_every_run_of_an_instruction_is_shown_with_the_channels_of_its_own_die(tmp_path):
    capture = ascend950()
    for start in 110, 150:
        ccu_wait(capture, start, {0: 4}, 9, die=1)
    describe_wait(capture, 9, 1, channels=(127,), die=1)
    ccu_channels(capture, {127: (105, 900, 1, 1)}, die=0)
    ccu_channels(capture, {127: (120, 30, 1, 1)}, die=1)
    found = described_slices(Export(capture, tmp_path), "CCU")
    assert [(start, args.get("Maximum Channel Delay")) for _, _, start, _, args in found] == [(110, None), (150, 30)]


def test_a_description_that_two_ranks_claim_is_not_used(tmp_path):
    capture = ascend950()
    ccu_loops(capture, 110, 120, 5)
    ccu_loops(capture, 130, 140, 5, task=8)
    describe_loops(capture, 5, 100, rank=0)
    describe_loops(capture, 5, 200, rank=1)
    assert [found[4] for found in described_slices(Export(capture, tmp_path), "CCU")] == [
        {**TASK, "Instruction ID": 5},
        {"Physic Stream Id": 65535, "Task Id": 8, "Instruction ID": 5},
    ]


def test_bad_records_of_links_are_rejected(tmp_path):
    capture = collective()
    ccu_loops(capture, 170, 160, 5)
    ccu_wait(capture, 1e15, {}, 9)
    ccu_loops(capture, -20, -10, 5)
    capture.device[0]["ccu0.instr"].append(bytes(64))
    ccu_channels(capture, {0: (160, 1, 1, 1), 127: (1e15, 1, 1, 1)})
    describe_loops(capture, 6, 1, die=2)
    ub(capture, 1 << 60, 0, 1, 1)
    ub(capture, 1000, 0, 1 << 40, 1)
    dpu_kernel(capture, 30, 20, "backwards", 1, 1)
    export = Export(capture, tmp_path, status=3)
    assert balance(export, "device_0/ccu0.instr") == (2, 2, 2)
    assert balance(export, "device_0/ccu0.stat") == (2, 0, 1)
    assert balance(export, "host/aging.additional.ccu_group_info") == (1, 0, 1)
    assert balance(export, "device_0/ub.data") == (0, 0, 2)
    assert balance(export, "host/aging.compact.dpu_track") == (0, 0, 1)
    assert (len(rows(export, "ccu_mission")), len(rows(export, "ccu_channel"))) == (17, 4)


def test_dpu_tasks(tmp_path):
    capture = ascend950()
    dpu_kernel(capture, 20, 50, "RunDpu", 4, 70_000)
    dpu_kernel(capture, 25, 26, "Other", 4, 70_000, dpu=0)
    dpu_transfer(capture, 30, 40, 20_000, 6, 12, group='a "b"')
    export = Export(capture, tmp_path, ALL)
    kernel = {"Thread Id": 7, "Physic Stream Id": 4, "Task Id": 70_000, "Task Type": "AI_CPU"}
    transfer = {"Thread Id": 7, "Physic Stream Id": 6, "Task Id": 12, "OP Type": "SUM", "AI CPU Device Id": 0}
    group = 'a "b"({})'.format(capture.hash('a "b"'))
    transfer |= {"AI CPU Task Id": 9, "Group Name": group, "Plane Id": 4, "Notify Id": "77", "Rank Size": 8}
    transfer |= {"Duration Estimated(us)": 1.5, "Src Rank": 1, "Dst Rank": 5, "Transport Type": "RDMA"}
    transfer |= {"Size(Byte)": 20_000, "Data Type": "FP16", "Link Type": "ROCE", "Rdma Type": "RDMA_SEND_PAYLOAD"}
    assert described_slices(export, "CANN", "DPU 2") == [
        ("RunDpu", "Stream 4", 20, 30, kernel),
        ("RDMASend", "Stream 6", 30, 10, {**transfer, "Bandwidth(GB/s)": 2}),
    ]
    assert described_slices(export, "CANN", "DPU 0") == [("Other", "Stream 4", 25, 1, kernel)]
    names = "JOIN STRING_IDS n ON n.id = opName JOIN STRING_IDS a ON a.id = args"
    columns = "n.value, globalTid, startNs, endNs, streamId, taskId, a.value"
    stored = query(export, f"SELECT {columns} FROM DPU_TASK {names} WHERE dpuDeviceId = 2 ORDER BY startNs")
    assert [(*row[:-1], stored_arguments(row[-1])) for row in stored] == [
        ("RunDpu", 7, at(20), at(50), 4, 70_000, kernel),
        ("RDMASend", 7, at(30), at(40), 6, 12, {**transfer, "Bandwidth(B/s)": 2e9}),
    ]
    assert not export.codes


def everything():
    """Each kind of slice or sample once between 110 and 125 us, and once after 150 us."""
    capture = ascend950()
    capture.operator(300, 400, "add", 3, 70_001)
    for us, task in (110, 70_000), (310, 70_001):
        ub(capture, us, 1, 5, 6)
        ccu_loops(capture, us, us + 5, 5, task)
        ccu_wait(capture, us + 6, {0: 1}, 6, task)
        ccu_channels(capture, {0: (us, 1, 1, 1)})
        dpu_kernel(capture, us, us + 5, "RunDpu", 4, task)
        dpu_transfer(capture, us + 6, us + 7, 100, 4, task)
        fusion_event(capture, us, False, 4, task=task)
        fusion_event(capture, us + 5, True, 4, task=task)
        block(capture, us, us + 5, 0, 1, task)
        capture.counters(us + 90, 3, task, 1000)
        capture.device[0]["instr.biu_perf_group0_aic"] += [*stamp(us, 0), state(0, 2), state(500)]
    return capture


def processes(events):
    """How many slices and samples each process has, by its name, or DPU."""
    names = {e["pid"]: e["args"]["name"] for e in events if e["name"] == "process_name"}
    names |= {e["pid"]: "DPU" for e in events if e["name"] == "process_labels" and "DPU" in e["args"]["labels"]}
    return {name: sum(e["ph"] in "XC" and e["pid"] == pid for e in events) for pid, name in names.items()}


EACH_TASK = {"Ub": 1, "CCU": 2, "DPU": 2, "Fusion Task": 1, "Block Detail": 2, "Biu Perf": 1}


def test_a_cut_keeps_what_starts_in_it(tmp_path):
    export = Export(everything(), tmp_path, "--from=250us")
    assert processes(export.timeline()).items() >= EACH_TASK.items()
    assert [len(rows(export, name)) for name in ("ub", "ccu_mission", "ccu_channel")] == [1, 17, 1]


@pytest.mark.parametrize("keys", [{"ub": "Ub", "dpu": "DPU", "block_detail": "Block Detail"},
                                  {"ccu": "CCU", "fusion_task": "Fusion Task", "biu_perf": "Biu Perf"}])  # fmt: skip
def test_reports_choose_the_lanes(tmp_path, keys):
    path = everything().write(tmp_path)
    (tmp_path / "reports.json").write_text(json.dumps({"json_process": dict.fromkeys(keys, True)}))
    run("msprof", "--export=on", f"--output={path}", f"--reports={tmp_path}/reports.json")
    events = read_json(one(path / "mindstudio_profiler_output", "msprof_[0-9]*.json"))
    assert processes(events) == {name: 2 * EACH_TASK[name] for name in keys.values()}


def test_a_timeline_that_is_read_again_gains_no_tasks_from_these_lanes(tmp_path):
    export = Export(everything(), tmp_path)
    timeline = one(export.folder, "msprof_[0-9]*.json")
    assert run("npuprof", "sql", timeline, "SELECT count(*) FROM kernels", "--csv").stdout.split()[-1] == "2"
