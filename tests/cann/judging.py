"""Runs the job on CANN's own libraries over the virtual NPU, and compares its captures with what that NPU ran."""

import json
import re
import subprocess
import sys
from enum import Enum
from pathlib import Path

import pytest
from collecting import collector_stats, running
from harness import LIB, ROOT, read_json, run
from simulation import Clock, Profile, Truth
from truth_checks import NO_MODEL, assert_rows, by_stream, duration, instant, operator_rows, sort_rows, task_type

COLLECTOR = LIB / "libnpuprof_collector.so"
OPEN, CLOSE = ("init", "device=0"), ("reset", "finalize")
# At a capture's edges, the runtime's own housekeeping may be known to only the host or only the device.
USUAL_WARNINGS = {"unattributed-tasks", "task-not-logged"}
# At level 0 nothing tells a kernel's core, and task_time has the runtime's type for it.
RUNTIME_TYPES = {"cube": "KERNEL_AICORE", "vector": "KERNEL_AIVEC"}
# As a framework does, it opens CANN after the import, and not into the global scope.
PYTHON_JOB = """
import ctypes, sys
import npuprof
job = ctypes.CDLL(sys.argv[1])
for action in sys.argv[2:]:
    if action.startswith("python-start="):
        profiler = npuprof.Profiler(action.partition("=")[2])
        profiler.start()
    elif action == "python-stop":
        profiler.stop()
    else:
        job.job_do(action.encode())
"""


class GraphFacts(Enum):
    """What 8.5 tells of a graph. It describes one only at a start command, and only on a thread that has a context."""

    ALL = "loaded before an application's thread started the capture"
    NAMES_AND_ID = "captured while recording"
    NAMES = "loaded before the collector's own thread started the capture"


class Installation:
    """A CANN, and the job linked to it: as a program, behind the collector, and as a library for Python."""

    def __init__(self, folder, output):
        self.libraries = folder / "lib64" if (folder / "lib64").is_dir() else folder
        if not (self.libraries / "libacl_rt.so").exists():
            pytest.exit(f"{folder}: there is no libacl_rt.so in it or in its lib64; CANN has had one since 8.5", 2)
        self.root = self.libraries.parent
        version = re.search(r"^Version=(\d+)\.(\d+)", (self.root / "share/info/runtime/version.info").read_text(), re.M)
        self.release = int(version[1]), int(version[2])
        self.search_path = f"{LIB / 'sim/driver'}:{self.libraries}"
        self.job = self.link(output / "job")
        self.linked_job = self.link(output / "linked_job", COLLECTOR, f"-Wl,-rpath,{LIB}")
        self.job_library = self.link(output / "libjob.so", "-shared", "-fPIC")

    def link(self, path, *first):
        sources = sorted(Path(__file__).parent.glob("*.c"))
        cann = [f"-L{self.libraries}", "-lacl_rt", "-lmsprofiler", "-lprofapi", f"-Wl,-rpath-link,{self.search_path}"]
        run("cc", "-D_GNU_SOURCE", f"-I{ROOT}", "-o", path, *sources, "-Wl,--no-as-needed", *first, *cann, "-ldl")
        return path


class Trial:
    """One run of the job. Captures go below `output`; CANN's logs and the collector's socket stay in `folder`."""

    def __init__(self, installation, folder):
        self.installation, self.folder = installation, folder
        self.job, self.output = installation.job, folder / "out"
        self.output.mkdir()
        self.times = {}
        self.settings = ""

    def environment(self, **more):
        return {
            "HOME": str(self.folder),
            "ASCEND_HOME_PATH": str(self.installation.root),
            "LD_LIBRARY_PATH": self.installation.search_path,
            "NPUPROF_SIM": f"{self.settings},truth={self.folder / 'truth.jsonl'}",
            **{name: str(value) for name, value in more.items()},
        }

    def options(self, **more):
        """A value for PROFILER_OPTIONS."""
        return json.dumps({"start": True, "output_path": str(self.output), "export": False, **more})

    def take_times(self, stdout):
        self.times |= {label: int(ns) for label, ns in re.findall(r"^time (\w+) (\d+)$", stdout, re.M)}

    def run(self, *command, **environment):
        result = run(*command, env=self.environment(**environment), cwd=self.folder, stdin=subprocess.DEVNULL)
        assert "virtual NPU" not in result.stderr, result.stderr
        self.take_times(result.stdout)
        return result

    def record(self, *actions, options=()):
        return self.run("npuprof", "record", "-o", self.output, "--export", "off", *options, "--", self.job, *actions)

    def run_in_python(self, actions, **environment):
        command = [sys.executable, "-B", "-c", PYTHON_JOB, self.installation.job_library, *actions]
        return self.run(*command, PYTHONPATH=ROOT / "tools/python", **environment)

    def running(self, *actions, **environment):
        return running(self.job, *actions, env=self.environment(**environment), cwd=self.folder)

    def need(self, library):
        path = self.installation.libraries / library
        if not path.exists():
            pytest.skip(f"this CANN has no {library}")
        return path

    def truth(self):
        return Truth(self.folder / "truth.jsonl")

    def window(self, begin="begin", end="end", folder=None):
        """The only capture in a folder, which should hold all that ran between two of the job's `time` actions."""
        (capture,) = (folder or self.output).glob("PROF_*")
        return Window(self, capture, self.times[begin], self.times[end])


class Window(Profile):
    def __init__(self, trial, capture, begin_ns, end_ns):
        self.release = trial.installation.release
        self.truth = trial.truth()
        self.every_task = [task for task in self.truth.select("task") if task["engine"] != "flip"]
        self.truth.lines = [task for task in self.every_task if begin_ns <= task["start"]["ns"] <= end_ns]
        self.capture, self.output = capture, trial.folder / f"export-{capture.name}"
        run("npuprof", "export", "--no-drift", "--strict", capture, "-o", self.output)
        self.warnings = set(read_json(self.output / "diagnostics.json")["totals"])
        devices = {task["device"] for task in self.truth.lines}
        self.clocks = {device: Clock(capture / f"device_{device}", f".{device}") for device in devices}

    def check(self, kernels, level=1, warnings=(), is_ours=True, on_8_5=GraphFacts.ALL):
        """`kernels` is the count that the test's actions launch, so that an empty truth cannot pass."""
        assert (self.capture / "collector.json").exists() == is_ours
        assert not is_ours or collector_stats(self.capture)["finished"]
        assert len(self.truth.kernels()) == kernels
        facts = on_8_5 if self.release < (9, 0) else GraphFacts.ALL
        expected = [self.operator_row(task, level, facts) for task in by_stream(self.truth.kernels())]
        assert_rows(operator_rows(self), expected)
        self.check_tasks(level)
        assert self.warnings <= USUAL_WARNINGS | set(warnings)
        return self

    def operator_row(self, task, level, facts):
        row = {
            "Device_id": task["device"],
            "Model ID": NO_MODEL if facts == GraphFacts.NAMES else task.get("model", NO_MODEL),
            "Task ID": task["task"],
            "Stream ID": task["stream"],
            "Op Name": task["name"],
            "Task Start Time(us)": instant(self, task, "start"),
            "Task Duration(us)": duration(self, task),
        }
        if level == 0:
            return row | {"OP Type": None, "Input Shapes": None}
        row["Task Type"] = task_type(self, task)
        if "model" in task and facts == GraphFacts.ALL:
            shape = f'"{task["blocks"]},2048"'
            row |= {"Input Shapes": shape, "Output Shapes": shape}
            return row | {"OP Type": "Scale", "Block Num": task["blocks"]}
        # Nothing describes this kernel, but from 9.1 its launch tells the block count.
        blocks = task["blocks"] if self.release >= (9, 1) else 0
        return row | {"OP Type": task["name"], "Block Num": blocks, "Input Shapes": None}

    def task_row(self, task, level):
        row = {
            "Device_id": task["device"],
            "kernel_name": task.get("name"),
            "stream_id": task["stream"],
            "task_id": task["task"],
            "task_start(us)": instant(self, task, "start"),
            "task_stop(us)": instant(self, task, "end"),
        }
        if task["engine"] == "other":
            return row
        is_plain_kernel = level == 0 and task["engine"] in RUNTIME_TYPES
        return row | {"kernel_type": RUNTIME_TYPES[task["engine"]] if is_plain_kernel else task_type(self, task)}

    def check_tasks(self, level):
        """On each device the rows are an unbroken run of the tasks that ran, which covers the window."""
        rows = sort_rows(self.table("task_time"), "task_start(us)")
        for device in self.clocks:
            found = [row for row in rows if int(row["Device_id"]) == device]
            ran = [task for task in self.every_task if task["device"] == device]
            starts = [instant(self, task, "start").matches(found[0]["task_start(us)"]) for task in ran]
            covered = ran[starts.index(True) :][: len(found)]
            assert_rows(found, [self.task_row(task, level) for task in covered])
            inside = self.truth.select("task", device=device)
            assert inside[0] in covered and inside[-1] in covered
