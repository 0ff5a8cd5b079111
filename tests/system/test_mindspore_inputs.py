"""Tables and MindSpore's own files as input: values worked out by hand, and what bad ones are told."""

import json
import random

import pytest
from harness import read_csv
from mindspore_files import analyse, floats, load, slices, texts

HEADER = (
    "Model ID,Task ID,Stream ID,Op Name,OP Type,Task Type,Task Start Time(us),Task Duration(us),Task Wait Time(us),"
    "Input Shapes,Input Data Types,Input Formats,Output Shapes,Output Data Types,Output Formats\n"
)
STEP_HEADER = (
    "Iteration ID,FP Start(us),BP End(us),Iteration End(us),Iteration Time(us),FP to BP Time(us),"
    "Iteration Refresh(us),Data Aug Bound(us),Model ID"
)
HOST_HEADER = "tid,pid,parent_pid,module_name,event,stage,level,start_end,custom_info,memory_usage(kB),time_stamp(us)\n"
GIB = 2**30


def operator(name, start, duration, kind="AI_CORE", shape="2,3"):
    return f'1,7,5,{name},Add,{kind},{start}\t,{duration},0,"""{shape}""",FLOAT,ND,N/A,N/A,N/A\n'


def write(folder, files):
    for name, contents in files.items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_bytes(contents if isinstance(contents, bytes) else contents.encode())
    return folder


def with_table(folder, files=None):
    return write(folder, {"op_summary_0_1_1.csv": HEADER + operator("Default/Add-op1", 100, 2.5), **(files or {})})


def test_an_epoch_time_keeps_its_nanoseconds(tmp_path):
    analyse(write(tmp_path, {"op_summary.csv": HEADER + operator("a", "1767225600000000.001", "0.002")}))
    (row,) = read_csv(tmp_path / "output_timeline_data_0.txt")
    assert (row["start_time(us)"], row["duration(ms)"]) == ("1767225600000.000001", "0.000002")


def test_overlap_and_bubble(tmp_path):
    rows = [operator("a", 0, 10), operator("AllReduce-op2", 6, 8, "HCCL"), operator("b", 20, 5)]
    rows.append(operator("Default/Receive-op4", 23, 9, "COMMUNICATION"))
    analyse(write(tmp_path, {"op_summary.csv": HEADER + "".join(rows)}))
    (times,) = read_csv(tmp_path / "step_trace_time_0.csv")
    assert floats([times], *list(times)[1:]) == [15, 11, 6, 17, 6, 25, 7, 4]
    timeline = tmp_path / "ascend_timeline_display_0.json"
    assert floats(slices(timeline, name="communication_not_overlapped"), "ts", "dur") == [10, 4, 25, 7]
    assert floats(slices(timeline, name="1", tid=100000), "ts", "dur") == [0, 32]
    assert texts(read_csv(tmp_path / "aicore_intermediate_0_detail.csv"), "full_op_name") == [("a",), ("b",)]


def test_an_export_by_iteration_with_all_reduces(tmp_path):
    steps = STEP_HEADER + ",Reduce Start(us),Reduce Duration(us)" * 2 + "\n"
    steps += "1,101,110,120,20,9,10,N/A,1,105\t,4,112\t,3\n2,131,140,150,30,9,10,11,1,135\t,6\n"
    files = {"op_summary_3_1_1.csv": HEADER + operator("a", 101, 2) + operator("Default/AllReduce-op9", 106, 2, "HCCL")}
    files |= {"op_summary_3_1_2.csv": HEADER + operator("a", 131, 4, shape="8"), "profiler_info_6.json": "{}"}
    analyse(write(tmp_path, files | {"step_trace_3_1_1.csv": steps, "step_trace_3_1_2.csv": steps}))
    rows = read_csv(tmp_path / "step_trace_raw_6_detail_time.csv")
    assert texts(rows, "total", "stream_5_7_Default/AllReduce-op9", "hccl_11", "hccl_11_end_point") == [
        ("2000", "400", "300", "11500"),
        ("3000", "600", "N/A", "N/A"),
        ("2500", "500", "300", "11500"),
    ]
    assert texts(read_csv(tmp_path / "aicore_intermediate_6_detail.csv"), "task_duration") == [("0.003",)]
    described = [row for row in read_csv(tmp_path / "framework_raw_6.csv") if row["op_name"] == "a"]
    assert [json.loads(row["op_info"])["Input_0"]["shape"] for row in described] == ["2,3", "8"]
    assert len(slices(tmp_path / "ascend_timeline_display_6.json", pid=3, name="a")) == 2


def test_devices_of_one_table_become_ranks_and_a_stale_export_is_named(tmp_path):
    rows = "Device_id," + HEADER + "4," + operator("a", 1, 1) + "5," + operator("b", 1, 2)
    told = analyse(write(tmp_path, {"op_summary_20260102000000.csv": rows, "op_summary_20260101000000.csv": rows}))
    assert "op_summary_20260101000000.csv is not read" in told
    for rank, name in ((4, "a"), (5, "b")):
        rows = read_csv(tmp_path / f"aicore_intermediate_{rank}_detail.csv")
        assert texts(rows, "full_op_name", "execution_frequency") == [(name, "1")]


def test_names_stay_text(tmp_path):
    row = operator('"Default/a,""b""\\/c\xff"', 1, 1).encode("latin-1")
    analyse(write(tmp_path, {"op_summary.csv": HEADER.encode() + row}))
    (described,) = read_csv(tmp_path / "framework_raw_0.csv")
    assert (described["full_op_name"], described["op_name"]) == ('Default/a,"b"\\/c\ufffd', "c\ufffd")
    names = [event["name"] for event in slices(tmp_path / "ascend_timeline_display_0.json")]
    assert names == ["c\ufffd", "1", "Default", 'a,"b"\\']


def test_a_table_without_rows_gives_empty_tables(tmp_path):
    assert "op_summary has no operator" in analyse(write(tmp_path, {"op_summary.csv": HEADER}))
    assert (
        tmp_path / "aicore_intermediate_0_type.csv"
    ).read_text() == "op_type,total_time,execution_frequency,percent\n"


@pytest.mark.parametrize(
    ("name", "contents", "told"),
    [
        ("op_summary_0_1_2.csv", HEADER.replace("Task Type,", ""), "missing columns: 'Task Type'"),
        ("op_summary_0_1_2.csv", HEADER + operator("a", 1, -0.001), "line 2: Task Duration(us) is '-0.001'"),
        ("op_summary_0_1_2.csv", HEADER + operator("a", "soon", 1), "line 2: Task Start Time(us) is 'soon'"),
        ("op_statistic_0_1_1.csv", "OP Type,Total Time(us)\n", "missing columns: 'Count'"),
        ("step_trace_0_1_1.csv", STEP_HEADER.replace("BP End(us),", "") + "\n", "missing columns: 'BP End(us)'"),
    ],
)
def test_a_bad_table_is_refused_and_earlier_results_stay(tmp_path, name, contents, told):
    analyse(with_table(tmp_path))
    before = {path: path.read_bytes() for path in write(tmp_path, {name: contents}).iterdir()}
    assert f"{name}: {told}" in analyse(tmp_path, status=1)
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_a_filtered_summary_is_noticed(tmp_path):
    told = analyse(with_table(tmp_path, {"op_statistic_0_1_1.csv": "OP Type,Count,Total Time(us)\nAdd,3,7\n"}))
    assert "op_statistic counts 3 runs and op_summary has 1" in told


def test_an_earlier_file_that_no_longer_applies_is_removed(tmp_path):
    analyse(write(tmp_path, {"op_summary_0_1_1.csv": HEADER + operator("a", 1, 1, "AI_CPU"), "notes.txt": "mine"}))
    assert (tmp_path / "aicpu_intermediate_0.csv").exists()
    analyse(with_table(tmp_path))
    assert not (tmp_path / "aicpu_intermediate_0.csv").exists() and (tmp_path / "notes.txt").exists()


def test_the_timeline_limit_cuts_only_the_timeline(tmp_path):
    write(tmp_path, {"op_summary.csv": HEADER + "".join(operator("a" * 100, i, 1) for i in range(8000))})
    told = analyse(tmp_path, "--timeline-limit", 1)
    timeline = tmp_path / "ascend_timeline_display_0.json"
    assert 2**20 - 200 < timeline.stat().st_size <= 2**20
    assert f"ends after {len(slices(timeline))} of 8001 events" in told
    assert len(read_csv(tmp_path / "output_timeline_data_0.txt")) == 8000


def varint(value):
    return bytes([value]) if value < 128 else bytes([value & 127 | 128]) + varint(value >> 7)


def message(*fields):
    """Pairs of a field number and a number, a text or a message."""
    encoded = b""
    for number, value in fields:
        if isinstance(value, int):
            encoded += varint(number << 3) + varint(value)
        else:
            payload = value.encode() if isinstance(value, str) else value
            encoded += varint(number << 3 | 2) + varint(len(payload)) + payload
    return encoded


def node(number, outputs=b"", workspaces=b""):
    return 3, message((1, f"n{number}"), (2, number), (4, outputs), (5, outputs + workspaces))


def tensor(number, gib, first, last, life="None"):
    return 4, message((1, number), (2, gib * GIB), (4, first), (5, last), (6, f"LifeLong{life}"))


def plan(*parts, graph=7):
    return message((1, message((1, graph), (2, GIB), *parts)), (2, 64 * GIB))


PLAN = plan(
    *(node(0), node(1, b"\0", b"\1"), node(2, b"\2"), node(3, b"\3")),
    *(tensor(0, 1, 1, 2), tensor(1, 2, 1, 1, "GraphStart"), tensor(2, 4, 2, 2, "GraphEnd")),
    tensor(3, 8, 3, 3, "GraphAll"),
)


def test_each_lifetime_of_a_plan_without_step_marks(tmp_path):
    analyse(write(tmp_path, {"memory_usage_2.pb": PLAN + plan(node(0), graph=8)}))
    summary = {"capacity": 64, "allocations": 4, "deallocations": 4, "peak_mem": 14, "static_mem": 2}
    assert load(tmp_path / "memory_usage_summary_2.json") == summary
    details = load(tmp_path / "memory_usage_details_2.json")
    assert list(details) == ["7", "8"] and details["7"]["fp_start"] is None
    assert details["7"]["lines"] == [11, 12, 14, 13]
    assert floats(details["7"]["nodes"], "allocations", "size", "allocated") == [0, 0, 10, 2, 3, 1, 1, 4, 2, 1, 8, -1]


def test_a_large_graph_is_sampled_but_its_peak_is_not(tmp_path):
    analyse(write(tmp_path, {"memory_usage_0.pb": plan(*map(node, range(4001)), tensor(0, 5, 3, 3))}))
    graph = load(tmp_path / "memory_usage_details_0.json")["7"]
    assert [entry["node_id"] for entry in graph["nodes"]] == list(range(0, 4001, 2)) and set(graph["lines"]) == {1}
    assert load(tmp_path / "memory_usage_summary_0.json")["peak_mem"] == 6


def pipeline(*ops, **fields):
    return json.dumps({"sampling_interval": 10, "op_info": list(ops), **fields})


def stage(number, children=None, length=4, size=(1, 2)):
    queue = {"output_queue": {"length": length, "size": size}} if length is not None else None
    return {"op_id": number, "op_type": "ZipOp", "num_workers": 2, "metrics": queue, "children": children}


def test_a_pipeline_with_branches_a_cycle_and_no_samples(tmp_path):
    ops = pipeline(stage(0, [1, 4]), stage(1, [2, 3], None), stage(2, [0]), stage(3, size=[]), stage(4, [9]))
    batches = "1 64 1 3 100\r\n1 64 2 3 130\r\n1 64 3 3 140\r\n"
    analyse(write(tmp_path, {"pipeline_profiling_0.json": ops, "dataset_iterator_profiling_0.txt": batches}))
    assert (tmp_path / "minddata_pipeline_raw_0.csv").read_text().splitlines()[1:] == [
        '0,ZipOp,2,"[1, 2]",1.5,4,0.375,10,,"[4, 2, 3]"',
        '4,ZipOp,2,"[1, 2]",1.5,4,0.375,10,0,',
        '2,ZipOp,2,"[1, 2]",1.5,4,0.375,10,0,',
        "3,ZipOp,2,[],,4,,10,0,",
    ]
    assert load(tmp_path / "minddata_pipeline_summary_0.json")["per_batch_time"] == [20]
    assert "queue_utilization_pct,37.5,-1,37.5,-1,37.5\n" in (tmp_path / "minddata_pipeline_summary_0.csv").read_text()


def test_host_records_nest_and_survive_a_cut(tmp_path):
    records = [(1, 0, 10), (2, 0, 11), (1, 0, 12), (1, 1, 15), (1, 1, 19), (3, 1, 20)]
    lines = "".join(f"{2**63 + tid},8,7,Dataset,Map,Run,0,{phase},,0,{us}\n" for tid, phase, us in records)
    contents = HOST_HEADER + "1,8,7,Data" + lines.partition("\n")[0] + "\n" + lines + "1,8,7,Data"
    told = analyse(write(tmp_path, {"host_info/host_info_3.csv": contents}), status=3)
    assert "2 rows, the first" in told and "host_info_3.csv: line 2" in told and "1 ends have no start" in told
    events = load(tmp_path / "host_info" / "timeline_3.json")
    assert [(int(e["tid"]) - 2**63, e["ph"], e["ts"], e.get("dur")) for e in events] == [
        (1, "X", 10, 9),
        (2, "B", 11, None),
        (1, "X", 12, 3),
    ]
    assert texts(read_csv(tmp_path / "host_info" / "dataset_3.csv"), "Occurrences", "Avg. time (us)") == [("2", "6.0")]


@pytest.mark.parametrize(
    ("name", "contents", "told"),
    [
        ("memory_usage_0.pb", PLAN[:40], "cut short"),
        ("memory_usage_0.pb", plan(node(0, b"\5")), "graph 7: node n0 has tensor 5, which is not listed"),
        ("memory_usage_0.pb", plan(node(0), tensor(0, 1, 0, 9)), "graph 7: tensor 0 lives on nodes 0 to 9"),
        ("memory_usage_0.pb", plan(node(0), tensor(0, 1, 0, 0, "Ago")), "graph 7: tensor 0 has the unknown life_long"),
        ("pipeline_profiling_0.json", "", "not valid JSON"),
        ("pipeline_profiling_0.json", pipeline(stage(1)), "op_info does not start from an op_id of 0"),
        ("pipeline_profiling_0.json", pipeline(stage(0, length=0)), "op_info[0]: output_queue.length"),
        ("pipeline_profiling_0.json", pipeline(stage(0), sampling_interval=None), "sampling_interval is missing"),
        ("host_info/host_info_0.csv", HOST_HEADER + "1.4E+14,1,1,a,b,c,0,0,,0,5\n", "line 2: tid is '1.4E+14'"),
        ("host_info/host_info_0.csv", "tid,pid\n", "missing columns: 'parent_pid'"),
        ("host_info/host_info_0.csv", HOST_HEADER + "1,1,1,a,b,c,0,7,,0,5\n", "line 2: start_end is '7'"),
    ],
    ids=lambda value: value[:30] if isinstance(value, str) else "",
)
def test_a_bad_file_of_the_framework_spoils_only_its_own_results(tmp_path, name, contents, told):
    assert f"{name}: {told}" in analyse(write(tmp_path, {name: contents}), status=1)
    assert f"{name}: {told}" in analyse(with_table(tmp_path), "--strict", status=1)
    assert not (tmp_path / "framework_raw_0.csv").exists()
    assert f"{name}: {told}" in analyse(tmp_path, status=3)
    assert floats(read_csv(tmp_path / "aicore_intermediate_0_detail.csv"), "task_duration") == [0.0025]


def test_changed_bytes_give_a_verdict_and_well_formed_files(tmp_path):
    chance = random.Random(1)
    files = {
        "op_summary_0_1_1.csv": (HEADER + operator("Default/n1", 100, 2) + operator("n2", 101, 3, "HCCL")).encode(),
        "step_trace_0_1_1.csv": (STEP_HEADER + ",Reduce Start(us),x\n1,100,110,120,20,9,10,3,1,101,4\n").encode(),
        "memory_usage_0.pb": PLAN,
        "pipeline_profiling_0.json": pipeline(stage(0, [1]), stage(1)).encode(),
        "device_queue_profiling_0.txt": b"0 1 2 4 10\n0 2 2 4 10\n1 64 2 0 10\n",
        "host_info/host_info_0.csv": (
            HOST_HEADER + "1,8,7,Dataset,a,b,0,0,,4,5\n1,8,7,Dataset,a,b,0,1,,4,9\n"
        ).encode(),
    }
    for case in range(36):
        name = list(files)[case % len(files)]
        changed = bytearray(files[name])
        changed[chance.randrange(len(changed) // 2, len(changed))] = chance.choice(b'\0\xff\x7f"9-,\n')
        (tmp_path / str(case)).mkdir()
        folder = write(tmp_path / str(case), {**files, name: bytes(changed)})
        told = analyse(folder, status=None)
        results = [path for path in folder.rglob("*.json") if path.name not in files]
        assert results or name in told
        assert all(isinstance(load(path), (dict, list)) for path in results)
