"""Runs the virtual NPU's training job and reads its ground truth."""

import csv
import json
import re
from fractions import Fraction

from harness import one, run, table

KERNEL_ENGINES = ("cube", "vector", "mix", "aicpu")


class Truth:
    def __init__(self, path):
        self.lines = [json.loads(line) for line in path.read_text().splitlines()]
        (self.job,) = self.select("job")

    def select(self, kind, **wanted):
        return [x for x in self.lines if x["kind"] == kind and all(x.get(k) == v for k, v in wanted.items())]

    def kernels(self, **wanted):
        return [task for task in self.select("task", state="done", **wanted) if task["engine"] in KERNEL_ENGINES]


def duration_ns(line):
    return line["end"]["ns"] - line["start"]["ns"]


def simulate(folder, *options, status=0):
    """The truth of a job that nobody profiles."""
    run("npuprof-sim", "run", "--truth", folder / "truth.jsonl", *options, status=status)
    return Truth(folder / "truth.jsonl")


class Clock:
    """One folder's conversion to wall time in exact fractions of a nanosecond, from its side files."""

    def __init__(self, folder, suffix=""):
        def logged(name, key):
            return int(re.search(rf"^{key}: (\d+)$", (folder / f"{name}{suffix}").read_text(), re.M)[1])

        info, start = (json.loads((folder / f"{name}{suffix}").read_text()) for name in ("info.json", "start_info"))
        self.wall_offset = int(start["collectionTimeBegin"]) * 1000 - int(start["clockMonotonicRaw"])
        self.origin_ns = logged("host_start.log", "clock_monotonic_raw")
        self.host_origin = logged("host_start.log", "cntvct")
        self.host_mhz = info["CPU"][0]["Frequency"]
        if suffix:
            self.tick_origin = logged("dev_start.log", "cntvct")
            self.tick_mhz = Fraction(info["DeviceInfo"][0]["hwts_frequency"])

    def of_tick(self, tick):
        return self.wall_offset + self.origin_ns + self.span(tick - self.tick_origin)

    def span(self, ticks):
        return ticks * 1000 / self.tick_mhz

    def of_stamp(self, stamp):
        if not self.host_mhz:
            return self.wall_offset + stamp
        return self.wall_offset + self.origin_ns + (stamp - self.host_origin) * 1000 / Fraction(self.host_mhz)


class Profile:
    """A folder with a job's truth and its exported capture."""

    def __init__(self, folder):
        self.truth = Truth(folder / "truth.jsonl")
        self.capture = one(folder, "PROF_*")
        self.output = self.capture / "mindstudio_profiler_output"
        self.host = Clock(self.capture / "host")
        devices = {task["device"] for task in self.truth.select("task")}
        self.clocks = {device: Clock(self.capture / f"device_{device}", f".{device}") for device in devices}

    def table(self, name):
        return table(self.output, name)

    def cells(self, name):
        """The header and the rows as lists, for a table that repeats a column name."""
        return list(csv.reader(one(self.output, f"{name}_[0-9]*.csv").read_text().splitlines()))


def profile(folder, *job, record=(), settings="", status=0):
    """Runs the job under the collector. Times are exported by the start pair alone, as `Clock` converts them."""
    command = ["npuprof-sim", "run", "--truth", folder / "truth.jsonl", *job]
    result = run(
        "npuprof",
        "record",
        "-o",
        folder,
        "--export",
        "off",
        *record,
        "--",
        *command,
        status=status,
        env={"NPUPROF_SIM": settings},
    )
    assert "virtual NPU" not in result.stderr, result.stderr
    run("npuprof", "export", "--no-drift", one(folder, "PROF_*"))
    return Profile(folder)
