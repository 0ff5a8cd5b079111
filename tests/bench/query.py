"""A query and a data frame beside the CSV export, and the whole report beside the vendor's advisor."""

import argparse
import gzip
import os
import shlex
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from statistics import median

from harness import ROOT, SHARED, one
from report import NPUPROF, medians, stretched, verdict
from timing import fresh, print_table

QUERY = "select type, count(*), sum(duration_ns) from kernels group by type"
# Each prints its seconds without those of its imports, which take longer than the work.
FRAME = """
import glob, subprocess, sys, time, npuprof, pandas, pyarrow
start = time.perf_counter()
if len(sys.argv) == 2:
    frame = pyarrow.table(npuprof.open(sys.argv[1]).table("kernels")).to_pandas()
else:
    export = [sys.argv[2], "export", sys.argv[1], "--format=csv", "-o", sys.argv[3]]
    subprocess.run(export, check=True, capture_output=True)
    frame = pandas.read_csv(*glob.glob(sys.argv[3] + "/op_summary*"))
assert len(frame) == 510_000
print(time.perf_counter() - start)
"""


def grouped_query(folder, runs):
    capture, out = stretched(folder, 1000), folder / "out"
    commands = {
        "export --format csv": [NPUPROF, "export", capture, "--format", "csv", "-o", out],
        "sql, grouped by type": [NPUPROF, "sql", capture, QUERY],
    }
    export, query = medians(commands, runs, lambda: fresh(out)).values()
    yield ["510,000 operators", "seconds", "the export's", "ratio", "target"]
    yield [
        "sql, grouped by type",
        f"{query:.3f}",
        f"{export:.3f}",
        f"{query / export:.2f}",
        verdict(query <= 1.5 * export),
    ]


def data_frame(folder, runs, python):
    command, out = [python, "-B", "-c", FRAME, stretched(folder, 1000)], folder / "out"
    environment = os.environ | {"PYTHONPATH": f"{ROOT}/tools/python", "PATH": f"{NPUPROF.parent}:{os.environ['PATH']}"}
    seconds = [[], []]
    for _ in range(runs):
        for times, more in zip(seconds, ([], [NPUPROF, out])):
            fresh(out)
            times.append(float(subprocess.check_output([*command, *more], env=environment)))
    direct, by_csv = map(median, seconds)
    yield ["510,000 kernels to pandas", "seconds", "through CSV", "times faster", "target"]
    yield ["npuprof.open", f"{direct:.3f}", f"{by_csv:.3f}", f"{by_csv / direct:.1f}", verdict(by_csv >= 5 * direct)]


def analysed_qwen(folder):
    """The real capture with torch_npu's own tables and timeline, as its user had it."""
    source, copy = SHARED / "captures/910b-torch-qwen-l0-2026", fresh(folder / "qwen_ascend_pt")
    shutil.copytree(one(source, "input/*"), copy)
    (copy / "ASCEND_PROFILER_OUTPUT").mkdir()
    for file in (source / "expected-pytorch").iterdir():
        data = gzip.decompress(file.read_bytes()) if file.suffix == ".gz" else file.read_bytes()
        if ".db" not in file.suffixes:
            (copy / "ASCEND_PROFILER_OUTPUT" / file.name.removesuffix(".gz")).write_bytes(data)
    return copy


def against_advisor(folder, runs, advisor):
    profile, out = analysed_qwen(folder), folder / "advice"
    commands = {
        "ours": [NPUPROF, "report", profile, "--show", "all"],
        "peer": [*shlex.split(advisor), "advisor", "all", "-d", profile, "-o", out],
    }
    ours, peer = medians(commands, runs, lambda: fresh(out).mkdir()).values()
    yield ["3,957 real operators", "seconds", "the advisor's", "times faster", "target"]
    yield ["report --show all", f"{ours:.4f}", f"{peer:.2f}", f"{peer / ours:.0f}", verdict(peer >= 100 * ours)]


def main(argv):
    """Prints the tables. Returns 1 if a target was missed."""
    parser = argparse.ArgumentParser(prog="query", description=__doc__)
    parser.add_argument("--runs", type=int, default=5, help="of each command (5)")
    parser.add_argument("--folder", type=Path, help="make the inputs here and keep them (a temporary folder)")
    parser.add_argument("--python", help="an interpreter with pyarrow and pandas; without one that part is left out")
    parser.add_argument("--advisor", help="the command msprof-analyze; without it that part is left out")
    arguments = parser.parse_args(argv)
    if not SHARED.is_dir():
        print(f"skipped, since {SHARED} is missing\n")
        return 0
    missed = False
    with tempfile.TemporaryDirectory() as temporary:
        folder = arguments.folder or Path(temporary)
        folder.mkdir(parents=True, exist_ok=True)
        parts = [grouped_query(folder, arguments.runs)]
        if arguments.python:
            parts.append(data_frame(folder, arguments.runs, arguments.python))
        if arguments.advisor:
            parts.append(against_advisor(folder, arguments.runs, arguments.advisor))
        for rows in map(list, parts):
            print_table(rows)
            print(flush=True)
            missed |= rows[-1][-1] == verdict(False)
    return int(missed)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
