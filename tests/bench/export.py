"""The time and memory of every export beside a peer's, as medians of alternating warm runs on one file system."""

import argparse
import os
import shlex
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from statistics import median

from harness import BIN, SHARED, one
from pytorch import make_folder
from timing import Usage, files_in, floor_seconds, fresh, print_table, seconds_of, size_of, usage_of, with_peak

CAPTURE = "PROF_000001_20260101000000000_AAAAAAAAAAAAAAAA"
DIV, DIV_OPERATORS = "910b-div-nodeinfo-2026", 510

Maker = Callable[[Path], None]
# Gives the command for an input and a folder of outputs that does not exist yet.
Variant = Callable[[Path, Path], list]


def real(name: str, copies: int = 1) -> Maker:
    def make(path: Path) -> None:
        source = one(SHARED / "captures" / name / "input", "**/PROF_*")
        if copies == 1:
            shutil.copytree(source, path, copy_function=shutil.copyfile)
        else:
            subprocess.run([SHARED / "tools/stretch-capture", source, path, str(copies)], check=True)
        subprocess.run(["chmod", "-R", "u+w,go-w", path], check=True)

    return make


def simulated(path: Path) -> None:
    job = [BIN / "npuprof-sim", "run", "--chip=910", "--devices=8", "--layers=12", "--steps=62", "--rush"]
    recording = path.with_name("recording")
    seconds_of([BIN / "npuprof", "record", "-o", recording, "--task-time=l1", "--hccl=on", "--", *job])
    one(recording, "PROF_*").rename(path)
    shutil.rmtree(path / "mindstudio_profiler_output", ignore_errors=True)


def torch_folder(path: Path) -> None:
    make_folder(path, with_device=True)
    subprocess.run(["chmod", "-R", "u+w,go-w", path], check=True)


def npuprof(*words: str) -> Variant:
    return lambda source, out: [BIN / "npuprof", *words, source, "-o", out]


def check(source: Path, _out: Path) -> list:
    return [BIN / "npuprof", "check", source]


def msprof(source: Path, out: Path) -> list:
    """It writes into the capture, so it gets one of links."""
    copy = shutil.copytree(source, out / source.name, copy_function=os.link)
    return [BIN / "msprof", "--export=on", f"--output={copy}"]


@dataclass
class Work:
    make: Maker
    variants: dict[str, Variant]  # the first is CSV and JSON, which the others are compared with
    repeats: int = 1  # of our runs in each round
    input_name: str = CAPTURE
    peer_option: str = "peer"
    peer_writes: tuple[str, ...] = ("*/op_summary*.csv", "msprof_*.db")


TEXT = {"CSV, JSON": npuprof("export")}
DATABASE = {"with the database": npuprof("export", "--format=csv,json,db"), "msprof --export=on": msprof}
PERFETTO = {"Perfetto": npuprof("export", "--format=perfetto")}
WORKS = {
    "div-1000": Work(real(DIV, 1000), TEXT | DATABASE | PERFETTO | {"check": check}),
    "analyse": Work(
        torch_folder,
        {"CSV, JSON": npuprof("analyse", "--format=csv,json"), "with its databases": npuprof("analyse")},
        input_name="bench_ascend_pt",
        peer_option="torch_peer",
        peer_writes=("*/kernel_details.csv", "*/trace_view.json", "*/ascend_pytorch_profiler*.db", "*/analysis.db"),
    ),
    # For a 910 the peer's export of text writes no database.
    "910-8-devices": Work(simulated, TEXT | DATABASE | PERFETTO, peer_writes=("*/op_summary*.csv",)),
    "qwen-25": Work(real("910b-torch-qwen-l0-2026", 25), TEXT | DATABASE),
    "eye": Work(real("910b-eye-aclnn-2025"), TEXT | DATABASE, repeats=5),
}
LARGE = "div-10000"
LARGE_FORMATS = ("csv", "json", "db", "perfetto", "csv,json,db,perfetto")
PARTS = [*WORKS, LARGE]


def input_of(folder: Path, name: str, make: Maker, input_name: str = CAPTURE) -> Path:
    if not (folder / name).exists():
        partial = fresh(folder / "partial")
        partial.mkdir()
        make(partial / input_name)
        partial.rename(folder / name)
    return folder / name / input_name


def written_bytes(out: Path, inputs: list[Path]) -> int:
    """A file with two names counts once, and a link to the input not at all."""
    sizes = {status.st_ino: status.st_size for status in map(os.stat, files_in(out))}
    linked = {path.stat().st_ino for path in inputs}
    return sum(size for inode, size in sizes.items() if inode not in linked)


def run_peer(peer: str, work: Work, source: Path, scratch: Path) -> tuple[float, int]:
    """The peer writes into its input and would reuse what it left, so each run gets a copy."""
    copy = shutil.copytree(source, fresh(scratch) / source.name)
    os.sync()
    result = with_peak([*shlex.split(peer), copy])
    for pattern in work.peer_writes:
        if not list(copy.glob(pattern)):
            print(f"{peer} wrote no {pattern} for {source}, so it is left out", file=sys.stderr)
            return 0, 0
    return result


@dataclass
class Result:
    peak: int
    out_bytes: int
    runs: list[Usage] = field(default_factory=list)
    floors: list[float] = field(default_factory=list)

    def seconds(self) -> float:
        return median(run.seconds for run in self.runs)


HEADER = [
    "work",
    "in MB",
    "out MB",
    "ours s",
    "CPU s",
    "x CSV+JSON",
    "peer s",
    "ratio",
    "ours MB",
    "peer MB",
    "floor s",
    "x floor",
]


def row_of(title: str, in_bytes: int, result: Result, text: Result, theirs: list[tuple[float, int]]) -> list[str]:
    seconds, floor = result.seconds(), median(result.floors)
    peer_seconds = ratio = peer_peak = "-"
    if theirs and result.out_bytes:
        middle = median(seconds for seconds, _ in theirs)
        peer_seconds, ratio = f"{middle:.2f}", f"{middle / seconds:.0f}"
        peer_peak = f"{max(peak for _, peak in theirs) / 1e6:.0f}"
    return [
        title,
        f"{in_bytes / 1e6:.1f}",
        f"{result.out_bytes / 1e6:.1f}",
        f"{seconds:.4f}",
        f"{median(run.user + run.system for run in result.runs):.2f}",
        f"{seconds / text.seconds():.2f}",
        peer_seconds,
        ratio,
        f"{result.peak / 1e6:.0f}",
        peer_peak,
        f"{floor:.4f}",
        f"{seconds / floor:.1f}",
    ]


def measure(name: str, folder: Path, arguments: argparse.Namespace) -> Iterator[list[str]]:
    work, out = WORKS[name], folder / "out"
    source = input_of(folder, name, work.make, work.input_name)
    inputs, peer = files_in(source), getattr(arguments, work.peer_option)
    results, theirs = {}, []
    for title, variant in work.variants.items():
        _, peak = with_peak(variant(source, fresh(out)))
        results[title] = Result(peak, written_bytes(out, inputs))
    for run in range(arguments.runs):
        for title, variant in list(work.variants.items()) * work.repeats:
            results[title].runs.append(usage_of(variant(source, fresh(out))))
            results[title].floors.append(floor_seconds(inputs, results[title].out_bytes, out))
        if peer and run < arguments.peer_runs:
            theirs.append(run_peer(peer, work, source, out))
    fresh(out)
    whole_runs = [(seconds, peak) for seconds, peak in theirs if peak]
    for title, result in results.items():
        yield row_of(f"{name}: {title}", size_of(source), result, next(iter(results.values())), whole_runs)


LARGE_HEADER = [
    f"{LARGE} under 512M",
    *[
        "out MB",
        "ours s",
        "ours MB",
        "CPU us/op",
        "at 1/10",
        "growth",
        "user us/op",
        "at 1/10",
        "growth",
        "floor s",
        "x floor",
    ],
]


def measure_large(folder: Path, arguments: argparse.Namespace) -> Iterator[list[str]]:
    """Each format under the limit, beside a tenth of the input without one."""
    small, large = input_of(folder, "div-1000", real(DIV, 1000)), input_of(folder, LARGE, real(DIV, 10000))
    out, inputs = folder / "out", files_in(large)
    for formats in LARGE_FORMATS:
        export = npuprof("export", f"--format={formats}")
        tenths = [usage_of(export(small, fresh(out))) for _ in range(arguments.runs)]
        runs = [
            usage_of([*export(large, fresh(out)), "--memory-limit=512M"], with_memory=True)
            for _ in range(arguments.large_runs)
        ]
        seconds, out_bytes = median(run.seconds for run in runs), size_of(out)
        floor = floor_seconds(inputs, out_bytes, out)
        row = [formats, f"{out_bytes / 1e6:.0f}", f"{seconds:.2f}", f"{max(run.peak for run in runs) / 1e6:.0f}"]
        for cpu_of in (lambda run: run.user + run.system, lambda run: run.user):
            each = median(map(cpu_of, runs)) * 1e6 / (10000 * DIV_OPERATORS)
            each_of_tenth = median(map(cpu_of, tenths)) * 1e6 / (1000 * DIV_OPERATORS)
            row += [f"{each:.2f}", f"{each_of_tenth:.2f}", f"{each / each_of_tenth:.2f}"]
        yield [*row, f"{floor:.2f}", f"{seconds / floor:.1f}"]
    fresh(out)


def parse(argv: list[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="tools/dev bench", description=__doc__)
    add = parser.add_argument
    add("--peer", metavar="COMMAND", help="exports the timeline, then the summary, of the capture appended to it")
    add("--torch-peer", metavar="COMMAND", help="runs torch_npu's analysis, with its databases, on the folder appended")
    add("--only", type=lambda text: text.split(","), default=PARTS, help=f"some of {','.join(PARTS)}")
    add("--runs", type=int, default=5, help="of ours (default 5)")
    add("--peer-runs", type=int, default=1, help="of a peer on each input, at most as many as ours (default 1)")
    add("--large-runs", type=int, default=1, help=f"of each format on {LARGE} (default 1)")
    add("--folder", type=Path, help="keeps the inputs for the next time; needs 20 GB for all")
    arguments = parser.parse_args(argv)
    if set(arguments.only) - set(PARTS) or min(arguments.runs, arguments.large_runs) < 1:
        parser.error(f"--only takes {','.join(PARTS)}, and --runs and --large-runs at least 1")
    if not SHARED.is_dir():
        print(f"{SHARED} is missing, so only the simulated job is measured", file=sys.stderr)
        arguments.only = ["910-8-devices"]
    return arguments


def main(argv: list[str]) -> int:
    arguments = parse(argv)
    rows, large_rows = [HEADER], [LARGE_HEADER]
    with tempfile.TemporaryDirectory() as temporary:
        folder = (arguments.folder or Path(temporary)).resolve()
        folder.mkdir(parents=True, exist_ok=True)
        # A part may take minutes, so what was measured is printed even after a failure or an interruption.
        try:
            for name in arguments.only:
                print(f"measuring {name}", file=sys.stderr)
                if name == LARGE:
                    large_rows += measure_large(folder, arguments)
                else:
                    rows += measure(name, folder, arguments)
        finally:
            for table in (rows, large_rows):
                if table[1:]:
                    print_table(table)
                    print()
    print("MB of memory are peak resident. The floor reads the input and writes as many bytes as we do.")
    if arguments.peer or arguments.torch_peer:
        print("A peer always writes its text files and its databases, whatever ours writes in that row.")
    return 0
