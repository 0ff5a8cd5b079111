"""Running applications under the collector, and reading what it wrote without the parser."""

import json
import os
import struct
import subprocess
import time
from collections import Counter
from contextlib import contextmanager

from harness import BIN, BUILD, LIB, one, run

APP = BUILD / "tests" / "apps" / "scripted"
COLLECTOR = LIB / "libnpuprof_collector.so"
DRIVER = {"LD_LIBRARY_PATH": str(LIB / "sim")}
OPEN = ("init", "device=0")


def preloaded(output=None, sim="", **options):
    """The environment of a job under PROFILER_OPTIONS, or without `output` of one that is only preloaded."""
    environment = {"LD_PRELOAD": str(COLLECTOR), "NPUPROF_SIM": sim}
    if output:
        settings = {"start": True, "output_path": str(output), "export": False, **options}
        environment["PROFILER_OPTIONS"] = json.dumps(settings)
    return environment


def collect(output, *verbs, sim="", status=0, **options):
    """Runs the scripted application under PROFILER_OPTIONS. Returns its only capture and how it ended."""
    result = run(APP, *verbs, env=preloaded(output, sim, **options), status=status)
    return one(output, "PROF_*"), result


class Job(subprocess.Popen):
    def paused(self):
        """Waits for the next `pause`, and returns the lines before it."""
        lines = []
        for line in self.stdout:
            if line == "paused\n":
                return lines
            lines.append(line.rstrip("\n"))
        raise AssertionError(f"ended without a pause: {lines} {self.stderr.read()}")

    def resume(self):
        self.stdin.write("\n")
        self.stdin.flush()

    def advance(self):
        self.resume()
        return self.paused()

    def finish(self, status=0):
        """Lets it run to its end. Returns the rest of stdout, and stderr."""
        out, errors = self.communicate(timeout=120)
        assert self.returncode == status and "Sanitizer" not in errors, f"status {self.returncode}\n{out}\n{errors}"
        return out, errors


@contextmanager
def running(*command, env=None, **options):
    environment = {**os.environ, "PATH": f"{BIN}:{os.environ['PATH']}", **(env or {})}
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with Job([str(word) for word in command], env=environment, text=True, **pipes, **options) as job:
        try:
            yield job
        finally:
            job.kill()


def eventually(condition, seconds=60):
    """Waits until condition() is true, and returns that value. A file that is not all there yet is false."""
    deadline = time.monotonic() + seconds
    while True:
        try:
            value = condition()
        except (FileNotFoundError, KeyError, IndexError, struct.error):
            value = None
        if value:
            return value
        assert time.monotonic() < deadline, "the condition never held"
        time.sleep(0.01)


def captures(output):
    return sorted(output.glob("PROF_*"))


def collector_stats(capture):
    return json.loads((capture / "collector.json").read_text())


def stream_stats(capture, name):
    return {stream["name"]: stream for stream in collector_stats(capture)["streams"]}[name]


def faults(capture):
    return {fault["code"]: fault["message"] for fault in collector_stats(capture)["faults"]}


def settings(capture, folder="host"):
    return json.loads((capture / folder / "sample.json").read_text())


def slices(capture, name):
    """The slices of a stream such as device_0/hwts.data, by number."""
    folder, stem = name.split("/")
    found = (path for path in (capture / folder / "data").glob(f"{stem}*.slice_*") if path.suffix != ".done")
    return sorted(found, key=lambda path: int(path.name.rpartition("_")[2].partition(".")[0]))


def data(capture, name):
    return b"".join(path.read_bytes() for path in slices(capture, name))


def records(capture, name, layout):
    return list(struct.iter_unpack("<" + layout, data(capture, name)))


def strings(capture):
    lines = data(capture, "host/unaging.additional.hash_dic").decode().splitlines()
    return {int(line.partition(":")[0]): line.partition(":")[2] for line in lines}


def launches(capture):
    """How often each kernel was launched, by the host's task records."""
    names = strings(capture)
    return Counter(names[name] for (name,) in records(capture, "host/aging.compact.task_track", "40xQ16x") if name)


def device_tasks(capture, device=0):
    """The number of tasks in a STARS log, which has a record for each start and each end."""
    return len(data(capture, f"device_{device}/stars_soc.data")) / 128


def driver_log(path):
    """The virtual driver's starts and stops."""
    rows = [line.split() for line in path.read_text().splitlines()]
    return [{"call": row[0], **dict(word.split("=") for word in row[1:])} for row in rows]


def channels(log, call):
    return [int(row["channel"]) for row in driver_log(log) if row["call"] == call]
