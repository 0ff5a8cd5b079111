"""The export's time and memory beside a peer's, as medians of alternating warm runs on one file system."""

import argparse
import shlex
import shutil
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path
from statistics import median

from harness import BIN, SHARED, one
from timing import files_in, floor_seconds, fresh, print_table, seconds_of, size_of, with_peak


def real(name, copies=1):
    def make(path):
        source = one(SHARED / "captures" / name / "input", "**/PROF_*")
        if copies == 1:
            shutil.copytree(source, path, copy_function=shutil.copyfile)
        else:
            subprocess.run([SHARED / "tools/stretch-capture", source, path, str(copies)], check=True)
        subprocess.run(["chmod", "-R", "u+w,go-w", path], check=True)

    return make


def simulated(path):
    job = [BIN / "npuprof-sim", "run", "--chip=910", "--devices=8", "--layers=12", "--steps=62", "--rush"]
    seconds_of(
        [BIN / "npuprof", "record", "-o", path.with_name("recording"), "--task-time=l1", "--hccl=on", "--", *job]
    )
    one(path.with_name("recording"), "PROF_*").rename(path)
    shutil.rmtree(path / "mindstudio_profiler_output", ignore_errors=True)


@dataclass
class Work:
    make: object
    variants: dict
    has_peer: bool = True
    repeats: int = 1  # of our runs in each round


TEXT = {"CSV, JSON": ["export"]}
WORKS = {
    "eye": Work(real("910b-eye-aclnn-2025"), TEXT, repeats=15),
    "div-1000": Work(
        real("910b-div-nodeinfo-2026", 1000),
        {**TEXT, "with database": ["export", "--format=csv,json,db"], "check": ["check"]},
    ),
    "qwen-25": Work(real("910b-torch-qwen-l0-2026", 25), TEXT),
    "910-8-devices": Work(simulated, TEXT),
    "div-10000": Work(
        real("910b-div-nodeinfo-2026", 10000), {**TEXT, "512M limit": ["export", "--memory-limit=512M"]}, has_peer=False
    ),
}


def run_peer(peer, capture, scratch):
    """The peer writes into the capture and would reuse what it left, so each run gets a copy."""
    copy = shutil.copytree(capture, fresh(scratch) / capture.name)
    subprocess.run(["sync"], check=True)
    result = with_peak([*shlex.split(peer), copy])
    if not list(copy.glob("*/op_summary*.csv")):
        sys.exit(f"{peer} wrote no op_summary for {capture}")
    return result


def measure(name, work, folder, arguments):
    capture, out = folder / name / "PROF_000001_20260101000000000_AAAAAAAAAAAAAAAA", folder / "out"
    if not capture.exists():
        capture.parent.mkdir(exist_ok=True)
        work.make(capture)
    inputs = files_in(capture)
    commands = {
        variant: [BIN / "npuprof", *words, capture, *(["-o", out] if words[0] == "export" else [])]
        for variant, words in work.variants.items()
    }
    peaks, sizes = {}, {}
    for variant, command in commands.items():
        fresh(out)
        peaks[variant], sizes[variant] = with_peak(command)[1], size_of(out)
    ours, floors, theirs = {variant: [] for variant in commands}, {variant: [] for variant in commands}, []
    for run in range(arguments.runs):
        for variant, command in list(commands.items()) * work.repeats:
            fresh(out)
            ours[variant].append(seconds_of(command))
            floors[variant].append(floor_seconds(inputs, sizes[variant], out))
        if arguments.peer and work.has_peer and run < arguments.peer_runs:
            theirs.append(run_peer(arguments.peer, capture, out))
    fresh(out)
    for variant, command in commands.items():
        seconds, floor = median(ours[variant]), median(floors[variant])
        peer = ["-"] * 3
        if theirs and command[1] == "export":
            peer_seconds = median(seconds for seconds, _ in theirs)
            peer = [
                f"{peer_seconds:.2f}",
                f"{peer_seconds / seconds:.0f}",
                f"{max(peak for _, peak in theirs) / 1e6:.0f}",
            ]
        sizes_mb = [f"{size / 1e6:.1f}" for size in (size_of(capture), sizes[variant])]
        yield [
            f"{name}: {variant}",
            *sizes_mb,
            f"{seconds:.4f}",
            *peer[:2],
            f"{peaks[variant] / 1e6:.0f}",
            peer[2],
            f"{floor:.4f}",
            f"{seconds / floor:.1f}",
        ]


def main(argv):
    parser = argparse.ArgumentParser(prog="tools/dev bench", description=__doc__)
    parser.add_argument(
        "--peer", metavar="COMMAND", help="exports the timeline, then the summary, of the capture appended to it"
    )
    parser.add_argument(
        "--only", type=lambda text: text.split(","), default=list(WORKS), help=f"some of {','.join(WORKS)}"
    )
    parser.add_argument("--runs", type=int, default=5)
    parser.add_argument("--peer-runs", type=int, default=3)
    parser.add_argument("--folder", type=Path, help="keeps the inputs for the next time; needs 12 GB for all")
    arguments = parser.parse_args(argv)
    if set(arguments.only) - set(WORKS) or arguments.runs < 1:
        parser.error(f"--only takes {','.join(WORKS)}, and --runs at least 1")
    if not SHARED.is_dir():
        print(f"{SHARED} is missing, so only the simulated job is measured", file=sys.stderr)
        arguments.only = ["910-8-devices"]
    rows = [["work", "in MB", "out MB", "ours s", "peer s", "ratio", "ours MB", "peer MB", "floor s", "x floor"]]
    with tempfile.TemporaryDirectory() as temporary:
        folder = arguments.folder or Path(temporary)
        folder.mkdir(parents=True, exist_ok=True)
        for name in arguments.only:
            print(f"measuring {name}", file=sys.stderr)
            rows += measure(name, WORKS[name], folder.resolve(), arguments)
    print_table(rows)
    print("\nMB of memory are peak resident. The floor reads the input and writes as many bytes as we do.")
    if arguments.peer:
        print("The vendor's export always writes its database too, also beside our CSV and JSON alone.")
    return 0
