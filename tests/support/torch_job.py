"""What PyTorch would have recorded on the host of a simulated job."""

from collections import defaultdict

from harness import ns, one, read_json
from torch_records import Recorder

MAIN_THREAD = 77
FIRST_STEP = 10


def play_pytorch(job, queued):
    """An operator for each launch, in the step that the simulator meant. Also gives each step's times on the host."""
    events = read_json(one(job.output, "msprof_[0-9]*.json"))
    launches = [(job.host.of_stamp(task["launch"]["stamp"]), task["step"]) for task in job.truth.select("task")]
    recorder, steps = Recorder(), defaultdict(list)
    for call in (event for event in events if event["name"] == "Node@launch"):
        start, end = ns(call["ts"]), ns(call["ts"]) + ns(call["dur"])
        (step,) = {step for time, step in launches if start <= time <= end}
        start, end, name = start - job.host.wall_offset, end - job.host.wall_offset, call["args"]["item_id"]
        tid = MAIN_THREAD if queued else call["tid"]
        if queued:
            recorder.task(name, (start - 20, start - 15), (start - 1, end + 1), call["tid"], tid)
        last = start - 10 if queued else end + 2
        recorder.op(name, start - 25, last, tid)
        recorder.op("aten::outer", start - 30, last + 1, tid, stack=f"step.py({step}): f")
        steps[step] += [start - 30, last + 1]
    for step, times in steps.items():
        recorder.op(f"ProfilerStep#{FIRST_STEP + step}", min(times) - 5, max(times) + 5, tid)
    return recorder, {step: (min(times), max(times)) for step, times in steps.items()}
