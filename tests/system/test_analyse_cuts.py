"""npuprof analyse with --device, --step, --from and --to: every file of both frameworks holds just the chosen part."""

import shutil
import sqlite3
from collections import Counter

import pytest
from harness import ns, read_csv, read_json, run
from mindspore_files import analyse, load, play, slices, texts
from simulation import profile
from torch_job import FIRST_STEP, play_pytorch
from torch_records import ALLOCATE, FREE, Recorder, settings

CHOSEN = FIRST_STEP + 2


@pytest.fixture(scope="module")
def job(tmp_path_factory):
    arguments = "--rank", 1, "--ranks", 2, "--layers", 1
    return profile(tmp_path_factory.mktemp("job"), *arguments, record=["--hccl=on"])


@pytest.fixture(scope="module", params=[True, False], ids=["queued", "direct"])
def torch(request, job, tmp_path_factory):
    """In each step one block is allocated and freed. That of the first step is never freed."""
    folder = tmp_path_factory.mktemp("torch") / "job_ascend_pt"
    shutil.copytree(job.capture, folder / job.capture.name)
    recorder, steps = play_pytorch(job, request.param)
    for step, (start, end) in steps.items():
        recorder.memory(start + 1, ALLOCATE, step << 20, step << 10, (step, step, step))
        if step > 1:
            recorder.memory(end - 1, FREE, step << 20, -step << 10, (0, 0, 0))
    return recorder.save(folder, settings())


def written(folder, output, *options):
    run("npuprof", "analyse", folder, "-o", output, "--no-drift", *options)
    return output


@pytest.fixture(scope="module")
def whole(torch):
    return written(torch, torch.parent / "whole")


@pytest.fixture(scope="module")
def one_step(torch):
    return written(torch, torch.parent / "step", "--step", CHOSEN)


def without_waits(rows):
    """The first operator of a cut has none before it."""
    return [{title: cell for title, cell in row.items() if title != "Wait Time(us)"} for row in rows]


def test_the_tables_of_a_step_are_its_rows_of_the_whole(job, whole, one_step):
    kernels = [row for row in read_csv(whole / "kernel_details.csv") if row["Step Id"] == str(CHOSEN)]
    assert len(kernels) == len(job.truth.kernels(step=2)) + len(job.truth.select("collective", step=2))
    assert without_waits(read_csv(one_step / "kernel_details.csv")) == without_waits(kernels)
    rows = read_csv(whole / "operator_details.csv")
    pairs = [pair for pair in zip(rows[::2], rows[1::2], strict=True) if pair[0]["Call Stack"] == "step.py(2): f"]
    assert read_csv(one_step / "operator_details.csv") == [row for pair in pairs for row in pair]
    assert [line.split(" ")[0] for line in (one_step / "stacks_host.log").read_text().splitlines()] == ["step.py(2):"]
    counted = sum(int(row["Count"]) for row in read_csv(one_step / "op_statistic.csv"))
    assert counted == len(job.truth.kernels(step=2))
    (times,) = read_csv(one_step / "step_trace_time.csv")
    expected = read_csv(whole / "step_trace_time.csv")[1]
    assert texts([times], "Step", "Computing", "Communication") == texts(
        [expected], "Step", "Computing", "Communication"
    )
    name = f"step{CHOSEN}"
    for file in ("communication.json", "communication_matrix.json"):
        assert read_json(one_step / file) == {name: read_json(whole / file)[name]}


def test_a_step_keeps_the_blocks_that_were_live_in_it(one_step):
    assert [row["Size(KB)"] for row in read_csv(one_step / "operator_memory.csv")] == ["1.0", "2.0"]
    records = [row for row in read_csv(one_step / "memory_record.csv") if row["Component"] == "PTA"]
    assert [round(float(row["Total Allocated(MB)"]) * 2**20) for row in records] == [2, 0]


def test_the_timeline_and_the_database_of_a_step_keep_their_ties(job, one_step):
    events = read_json(one_step / "trace_view.json")
    assert [e["name"] for e in events if e["name"].startswith("ProfilerStep")] == [f"ProfilerStep#{CHOSEN}"]
    for category in ("async_npu", "async_task_queue"):
        ends = [{e["id"] for e in events if e.get("cat") == category and e["ph"] == phase} for phase in "sf"]
        assert ends[0] == ends[1]
    database = sqlite3.connect(one_step / "ascend_pytorch_profiler.db")
    joined = database.execute(
        """SELECT op.value, kernel.value FROM PYTORCH_API a JOIN CONNECTION_IDS c ON c.id = a.connectionId
           JOIN TASK t ON t.connectionId = c.connectionId JOIN COMPUTE_TASK_INFO i USING (globalTaskId)
           JOIN STRING_IDS op ON op.id = a.name JOIN STRING_IDS kernel ON kernel.id = i.name"""
    )
    assert sorted(joined) == sorted((kernel["name"], kernel["name"]) for kernel in job.truth.kernels(step=2))
    assert list(database.execute("SELECT id FROM STEP_TIME")) == [(CHOSEN,)]
    assert list(sqlite3.connect(one_step / "analysis.db").execute("SELECT step FROM StepTraceTime")) == [(str(CHOSEN),)]


def test_two_times_side_by_side_share_out_the_kernels_and_their_cost(torch, whole, tmp_path):
    kernels = read_csv(whole / "kernel_details.csv")
    middle = ns(kernels[len(kernels) // 2]["Start Time(us)"]) - read_json(whole / "diagnostics.json")["start_ns"]
    parts = [written(torch, tmp_path / flag, f"--{flag}", f"{middle}ns") for flag in ("to", "from")]
    rows = [read_csv(part / "kernel_details.csv") for part in parts]
    assert len(rows[0]) == len(kernels) // 2 and without_waits(rows[0] + rows[1]) == without_waits(kernels)

    def costs(output):
        total = Counter()
        for row in read_csv(output / "operator_details.csv"):
            total[row["Name"]] += ns(row["Device Total Duration(us)"])
        return total

    assert costs(parts[0]) + costs(parts[1]) == costs(whole)


def test_a_cut_never_claims_to_be_the_whole(torch, tmp_path):
    assert (written(torch, tmp_path) / "analyse.done").exists()
    assert not (written(torch, tmp_path, "--step", CHOSEN) / "analyse.done").exists()


def test_a_choice_of_nothing_is_refused(torch, tmp_path):
    said = run("npuprof", "analyse", torch, "-o", tmp_path / "out", "--step", 2, status=1).stderr
    assert f"its steps are {FIRST_STEP + 1} to {FIRST_STEP + 3}" in said
    said = run("npuprof", "analyse", torch, "-o", tmp_path / "out", "--device", 5, status=1).stderr
    assert "has none of the devices" in said and not (tmp_path / "out").exists()


def test_a_folder_without_a_capture_counts_from_its_first_operator(tmp_path):
    recorder = Recorder()
    for step in (1, 2, 3):
        recorder.op(f"ProfilerStep#{step}", step * 10_000, step * 10_000 + 9000, 7)
        recorder.op(f"op{step}", step * 10_000 + 1000, step * 10_000 + 2000, 7)
    folder = recorder.save(tmp_path / "host_ascend_pt")
    for choice, names in ((["--step", 2], ["op2"]), (["--from", "5us"], ["op2", "op3"]), (["--to", "5us"], ["op1"])):
        output = written(folder, tmp_path / "out", *choice)
        assert [row["Name"] for row in read_csv(output / "operator_details.csv")] == names
    assert read_json(output / "diagnostics.json")["start_ns"] == 0


def test_mindspore_s_files_of_one_step(tmp_path):
    truth = play(tmp_path)
    output = tmp_path / "data" / "profiler"
    analyse(output)
    whole_steps = read_csv(output / "step_trace_raw_0_detail_time.csv")
    whole_host = load(output / "host_info" / "timeline_0.json")
    assert "gets no minddata files" in analyse(output, "--step", 2)
    expected = Counter(task["name"] for task in truth.kernels(step=2) if task["engine"] != "aicpu")
    rows = read_csv(output / "aicore_intermediate_0_detail.csv")
    assert {row["full_op_name"]: int(row["execution_frequency"]) for row in rows} == expected
    assert Counter(row["op_name"] for row in read_csv(output / "output_timeline_data_0.txt")) == expected
    assert len(read_csv(output / "aicpu_intermediate_0.csv")) == len(truth.kernels(step=2, engine="aicpu"))
    assert read_csv(output / "step_trace_raw_0_detail_time.csv")[:-1] == [whole_steps[1]]
    steps = slices(output / "ascend_timeline_display_0.json", tid=100000)
    assert [step["name"] for step in steps] == ["Model ID: 1 Iteration ID: 2"]
    assert load(output / "ascend_timeline_summary_0.json")["op_exe_times"] == len(truth.kernels(step=2))
    host = load(output / "host_info" / "timeline_0.json")
    assert len(host) < len(whole_host) and all(event in whole_host for event in host)
    assert not list(output.glob("minddata_pipeline_*"))


TABLE = (
    "Device_id,Model ID,Task ID,Stream ID,Op Name,OP Type,Task Type,Task Start Time(us),Task Duration(us),"
    "Task Wait Time(us),Input Shapes,Input Data Types,Input Formats,Output Shapes,Output Data Types,Output Formats\n"
) + "".join(
    f"{device},1,7,5,{name},Add,AI_CORE,{start},1,0,N/A,N/A,N/A,N/A,N/A,N/A\n"
    for device, name, start in [(4, "a", 100), (5, "b", 100), (5, "c", 110), (5, "d", 120)]
)
HOST = (
    "tid,pid,parent_pid,module_name,event,stage,level,start_end,custom_info,memory_usage(kB),time_stamp(us)\n"
    + "".join(
        f"1,8,7,Dataset,{event},Run,0,{phase},,64,{us}\n"
        for event, phase, us in [("Early", 0, 101), ("Early", 1, 107), ("Map", 0, 112), ("Map", 1, 130)]
    )
)


def test_mindspore_s_tables_follow_device_and_time(tmp_path):
    (tmp_path / "op_summary.csv").write_text(TABLE)
    (tmp_path / "host_info").mkdir()
    (tmp_path / "host_info" / "host_info_5.csv").write_text(HOST)
    analyse(tmp_path, "--device", 5, "--from", "5us", "--to", "15us")
    assert not list(tmp_path.glob("*_4*"))
    assert texts(read_csv(tmp_path / "aicore_intermediate_5_detail.csv"), "full_op_name") == [("c",)]
    assert texts(read_csv(tmp_path / "framework_raw_5.csv"), "op_name") == [("c",)]
    assert texts(load(tmp_path / "host_info" / "timeline_5.json"), "name", "dur") == [("Map::Run", 18)]
    assert texts(read_csv(tmp_path / "host_info" / "host_memory_5.csv"), "event") == [("Map",), ("Map",)]
    assert texts(read_csv(tmp_path / "host_info" / "dataset_5.csv"), "Operation") == [("Map",)]
    assert "has none of the devices" in analyse(tmp_path, "--device", 6, status=1)
