"""Runs the fuzz targets, one at a time. `tools/dev fuzz` builds them and calls this."""

import argparse
import hashlib
import os
import re
import resource
import shutil
import signal
import subprocess
import sys
import tempfile
import threading
from collections import namedtuple
from pathlib import Path

import seeds
from harness import BUILD

FOLDER = Path(os.environ.get("NPUPROF_FUZZERS", BUILD / "fuzz")).absolute()
TALLY = FOLDER / "tally.tsv"
stopping = threading.Event()
SLICE = r"\.slice_\d+(\.zst)?$"
MINDSPORE_TABLES = r"(op_summary|op_statistic|step_trace)(_\d{1,3})*\.csv"
MINDSPORE_FILES = r"\w+\.pb|\w+_profiling_\d+\.\w+|\w+_utilization_\d+\.json|host_info(_\d+\.csv)?"
MINDSPORE = f"{MINDSPORE_TABLES}|{MINDSPORE_FILES}"
# `runs` is the number of mutations in the short pass.
Target = namedtuple("Target", "program seeds runs")
TARGETS = {
    "host": Target("capture", seeds.capture_seeds(rf"^host/data/.*{SLICE}|Framework.*{SLICE}"), 500),
    "device": Target("capture", seeds.capture_seeds(rf"^(?!host/).*{SLICE}"), 500),
    "side_files": Target("capture", seeds.capture_seeds(rf"^(?!.*{SLICE})"), 500),
    "pytorch": Target("analyse", seeds.folder_seeds("FRAMEWORK"), 500),
    "mindspore": Target(
        "analyse", seeds.folder_seeds(rf"{MINDSPORE}|profiler_info_\d+\.json", f"{MINDSPORE}|profiler_info"), 500
    ),
    "report": Target("report", seeds.report_seeds, 300),
    "timeline": Target("report", seeds.timeline_seeds, 300),
    "database": Target("report", seeds.database_seeds, 300),
    "pack": Target("pack", seeds.pack_seeds, 2000),
    "table": Target("table", seeds.table_seeds, 1000),
    "options": Target("options", seeds.option_seeds, 10000),
    "control": Target("control", seeds.control_seeds, 3000),
}


def write_seeds(target, inputs, folder):
    folder.mkdir(parents=True, exist_ok=True)
    for data in filter(None, target.seeds(inputs)):
        (folder / hashlib.sha1(data).hexdigest()).write_bytes(data)
    assert any(folder.iterdir()), f"no seeds for {folder.name}"


def children_cpu_seconds():
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def wait_for(process, cpu_seconds):
    """libFuzzer's own limit goes by the wall clock, which says little on a busy machine. SIGUSR1 ends it in order."""
    while True:
        try:
            return process.wait(timeout=None if cpu_seconds is None else 1)
        except subprocess.TimeoutExpired:
            times = Path(f"/proc/{process.pid}/stat").read_text().rpartition(")")[2].split()[11:13]
            if stopping.is_set() or sum(map(int, times)) / os.sysconf("SC_CLK_TCK") > cpu_seconds:
                process.send_signal(signal.SIGUSR1)


def fuzz(name, scratch, *arguments, cpu_seconds=None):
    """Runs libFuzzer once. Returns whether it found nothing, the CPU seconds that it got and its number of runs."""
    (FOLDER / "findings").mkdir(exist_ok=True)
    log, before = FOLDER / f"{name}.log", children_cpu_seconds()
    command = [FOLDER / "bin" / f"fuzz_{TARGETS[name].program}", f"-artifact_prefix={FOLDER}/findings/{name}-"]
    command += ["-timeout=60", "-malloc_limit_mb=512", "-close_fd_mask=3", "-print_final_stats=1", *arguments]
    command.append("-entropic=0")  # with so many edges, its bookkeeping takes a third of the time
    settings = {"TMPDIR": str(scratch), "ASAN_OPTIONS": "malloc_context_size=0"}
    with log.open("wb") as output:
        process = subprocess.Popen(command, stdout=output, stderr=output, env={**os.environ, **settings})
        status = wait_for(process, cpu_seconds)
    text, seconds = log.read_text(errors="replace"), children_cpu_seconds() - before
    runs = int((re.findall(r"number_of_executed_units: (\d+)", text) or [0])[-1])
    edges = (re.findall(r" cov: (\d+)", text) or [0])[-1]
    if status:
        lines = re.split(r"^#\d+\t.*\n", text, flags=re.M)[-1].splitlines()
        print(*[line for line in lines if not re.match(r" +#\d+ .*(BuildId| fuzzer::)|stat::", line)][-80:], sep="\n")
    print(f"{name}: {'FAILED' if status else 'passed'}, {runs} runs, {edges} edges, {seconds:.0f} s of CPU", flush=True)
    return not status, seconds, runs


def short_pass(name, inputs, scratch):
    """The same mutations every time: no comparison of addresses or clock readings steers them."""
    corpus = scratch / name
    write_seeds(TARGETS[name], inputs, corpus)
    runs = len(list(corpus.iterdir())) + TARGETS[name].runs
    return fuzz(name, scratch, corpus, f"-runs={runs}", "-seed=1", "-use_cmp=0", "-reload=0")[0]


def tallied(name):
    """The CPU seconds and the runs that a target has had."""
    rows = [line.split("\t") for line in TALLY.read_text().splitlines() if line.startswith(f"{name}\t")]
    return sum(float(row[1]) for row in rows), sum(int(row[2]) for row in rows)


def long_run(name, inputs, scratch, seconds):
    """Goes on from the corpus of earlier runs until the tally has so much CPU time for the target."""
    corpus, passed = FOLDER / "corpus" / name, True
    TALLY.touch()
    if tallied(name)[0] < seconds and not stopping.is_set():
        write_seeds(TARGETS[name], inputs, corpus)
        passed, used, runs = fuzz(name, scratch, corpus, cpu_seconds=seconds - tallied(name)[0])
        with TALLY.open("a") as file:
            print(name, f"{used:.2f}", runs, "passed" if passed else "failed", sep="\t", file=file)
    print("{}: {:.0f} s of CPU and {} runs so far".format(name, *tallied(name)))
    return passed


def main():
    parser = argparse.ArgumentParser(prog="tools/dev fuzz")
    parser.add_argument(
        "seconds", nargs="?", type=int, help="total CPU time for each target; without it, the short pass"
    )
    parser.add_argument("targets", nargs="*", help=f"some of {', '.join(TARGETS)}; by default all")
    parser.add_argument("--keep-inputs", action="store_true", help="make seeds from the last run's inputs")
    options = parser.parse_args()
    names = options.targets or list(TARGETS)
    if set(names) - set(TARGETS):
        parser.error(f"the targets are {', '.join(TARGETS)}")
    inputs = FOLDER / "inputs"
    if not (options.keep_inputs and inputs.exists()):
        shutil.rmtree(inputs, ignore_errors=True)
        inputs.mkdir()
        seeds.forge_inputs(inputs / "forged")
        if options.seconds:
            seeds.simulate_inputs(inputs / "simulated")
    with tempfile.TemporaryDirectory(dir="/dev/shm" if os.access("/dev/shm", os.W_OK) else None) as scratch:
        if options.seconds:
            signal.signal(signal.SIGTERM, lambda *_: stopping.set())
            results = [long_run(name, inputs, Path(scratch), options.seconds) for name in names]
        else:
            results = [short_pass(name, inputs / "forged", Path(scratch)) for name in names]
    print(f"fuzz: {sum(results)} passed, {len(results) - sum(results)} failed")
    return stopping.is_set() or not all(results)


if __name__ == "__main__":
    sys.exit(main())
