"""What a graph replays is tied to the call that replayed it, in every format."""

import shutil
import struct
from collections import Counter

import pytest
from databases import read_database
from forge import ACL, RUNTIME, TASK_TYPES, Capture, Export, at
from harness import ns, one, read_csv, read_json, run
from simulation import duration_ns, profile
from torch_records import Recorder, settings
from traces import assert_shows_timeline, json_arrows, read_by_rules

STEPS = 3
REPLAYING_CALLS = {"graph": "Model@ModelExecute", "acl-graph": "AscendCL@aclmdlRIExecuteAsync"}


@pytest.fixture(scope="module", params=REPLAYING_CALLS)
def job(request, tmp_path_factory):
    options = "--mode", request.param, "--layers", 1, "--steps", STEPS, "--rank", 1, "--ranks", 2
    job = profile(tmp_path_factory.mktemp("job"), *options, record=["--hccl=on"])
    job.events = read_json(one(job.output, "msprof_[0-9]*.json"))
    job.replays = [event for event in job.events if event["name"] == REPLAYING_CALLS[request.param]]
    assert len(job.replays) == STEPS
    return job


def expected_runs(job):
    """How often each kernel and each type of collective ran in each step."""
    kernels = [(kernel["step"], kernel["name"]) for kernel in job.truth.kernels() if kernel["model"] is not None]
    return Counter(kernels + [(each["step"], each["type"]) for each in job.truth.select("collective")])


def count_runs(job, steps_and_names):
    names = {name for _, name in expected_runs(job)}
    stems = ((step, name.split("__")[0] + "_" if "__" in name else name) for step, name in steps_and_names)
    return Counter(run for run in stems if run[1] in names)


def test_the_timeline_the_trace_and_the_database(job, tmp_path):
    found = [(job.replays.index(call) + 1, end["name"]) for call, end in json_arrows(job.events) if call in job.replays]
    assert count_runs(job, found) == expected_runs(job)

    run("npuprof", "export", job.capture, "--no-drift", "-o", tmp_path, "--format", "json,perfetto,db")
    assert_shows_timeline(read_by_rules(one(tmp_path, "*.pftrace")), one(tmp_path, "msprof_[0-9]*.json"))
    _, tables = read_database(one(tmp_path, "msprof_*.db"))
    steps = {call["args"]["connection_id"]: step for step, call in enumerate(job.replays, 1)}
    names = {row["globalTaskId"]: row["name"] for row in tables["COMPUTE_TASK_INFO"]}
    runs = [(row["connectionId"], names.get(row["globalTaskId"], "")) for row in tables["TASK"]]
    runs += [(row["connectionId"], row["opName"]) for row in tables["COMMUNICATION_OP"]]
    assert count_runs(job, ((steps.get(connection), name) for connection, name in runs)) == expected_runs(job)


def test_a_cut_keeps_the_arrows_of_its_replay(job, tmp_path):
    run("npuprof", "export", job.capture, "--no-drift", "-o", tmp_path, "--step", 2)
    found = json_arrows(read_json(one(tmp_path, "msprof_[0-9]*.json")))
    in_step = Counter({key: count for key, count in expected_runs(job).items() if key[0] == 2})
    assert count_runs(job, ((2, end["name"]) for call, end in found if call["ts"] == job.replays[1]["ts"])) == in_step


def test_pytorch_charges_the_operator_around_the_replay(job, tmp_path):
    recorder = Recorder()
    starts = [ns(call["ts"]) - job.host.wall_offset for call in job.replays]
    recorder.op("capture", 1, starts[0] - 10, job.replays[0]["tid"])
    for step, (call, start) in enumerate(zip(job.replays, starts), 1):
        recorder.op(f"replay {step}", start - 5, start + ns(call["dur"]) + 5, call["tid"])
    shutil.copytree(job.capture, tmp_path / job.capture.name)
    run("npuprof", "analyse", recorder.save(tmp_path, settings("Level0")), "--no-drift")
    output = tmp_path / "ASCEND_PROFILER_OUTPUT"

    events = read_json(output / "trace_view.json")
    from_ops = [(op["name"], end["name"]) for op, end in json_arrows(events, "async_npu") if op["name"] != "capture"]
    assert count_runs(job, ((int(op.split()[1]), name) for op, name in from_ops)) == expected_runs(job)
    processes = {event["pid"]: event["args"]["name"] for event in events if event["name"] == "process_name"}
    assert {processes[call["pid"]] for call, _ in json_arrows(events)} == {"CANN"}
    times = {row["Name"]: ns(row["Device Total Duration(us)"]) for row in read_csv(output / "operator_details.csv")}
    assert times["capture"] == 0
    assert times["replay 2"] >= sum(duration_ns(kernel) for kernel in job.truth.kernels(step=2)) * 0.99


class Graphs(Capture):
    """Graph N has one kernel, on stream 10 + N."""

    def __init__(self, *graphs):
        super().__init__()
        self.next_task = Counter()
        for graph in graphs:
            stream = struct.pack("<5H", 0, 10 + graph, 1, graph, 0)
            self.record("unaging.compact.capture_stream_info", RUNTIME, 1, stream)
            self.track(2, 10 + graph, 0, "KERNEL_AIVEC", f"kernel {graph}", age="unaging")

    def replay(self, host_us, stream, start, end, graph=None):
        """As the runtime does on STARS: the execution, then a wait that holds the stream until the graph has ended."""
        task = self.next_task[stream]
        self.next_task[stream] += 2
        self.call(ACL, "aclmdlRIExecuteAsync", host_us, host_us + 3)
        payload = struct.pack("<4HQQ", 0, stream, task, 0, TASK_TYPES["MODEL_EXECUTE"], 0)
        payload += b"" if graph is None else struct.pack("<I12x", graph)
        self.record("aging.compact.task_track", RUNTIME, host_us + 1, payload, kind=802)
        self.track(host_us + 2, stream, task + 1, "NOTIFY_WAIT")
        self.task(start, start + 1, stream, task)
        self.task(start + 2, end, stream, task + 1)

    def kernel(self, graph, start):
        self.task(start, start + 5, 10 + graph, 0)

    def ties(self, tmp_path):
        """The start of each kernel that has an arrow, and of its call."""
        return {ns(end["ts"]): ns(call["ts"]) for call, end in json_arrows(Export(self, tmp_path).timeline())}


def instants(ties):
    return {at(kernel): at(call) for kernel, call in ties.items()}


def test_a_host_that_is_many_replays_ahead(tmp_path):
    capture = Graphs(1, 2)
    for index, graph in enumerate((1, 2, 1, 1)):
        capture.replay(100 + 10 * index, 3, 1000 + 100 * index, 1050 + 100 * index)
        capture.kernel(graph, 1010 + 100 * index)
    capture.kernel(2, 1500)  # its replay was launched before the collection
    assert capture.ties(tmp_path) == instants({1010: 100, 1110: 110, 1210: 120, 1310: 130})


@pytest.mark.parametrize(
    "named, second_start, ties",
    [(False, 1020, {1010: 100, 1030: 110}), (True, 1004, {1010: 100, 1030: 110}), (False, 1004, {})],
    ids=["one after the other", "named by the runtime", "cannot be told"],
)
def test_two_graphs_at_once(tmp_path, named, second_start, ties):
    capture = Graphs(1, 2)
    capture.replay(100, 3, 1000, 1100, graph=1 if named else None)
    capture.replay(110, 4, second_start, 1100, graph=2 if named else None)
    capture.kernel(1, 1010)
    capture.kernel(2, 1030)
    assert capture.ties(tmp_path) == instants(ties)
