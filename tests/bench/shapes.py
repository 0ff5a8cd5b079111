"""Exports inputs of awkward shapes at their full size and at a quarter of it. Linear time gives a growth of 1."""

import argparse
import tempfile
from pathlib import Path
from statistics import median

from forge import MODEL, NODE, RUNTIME, Capture
from harness import BIN
from timing import fresh, print_table, seconds_of, size_of


def streams(count):
    capture = Capture()
    capture.record("unaging.compact.expand_stream_spec", RUNTIME, 0, b"\1")
    for n in range(8 * count):
        capture.operator(10 * n + 10, 10 * n + 15, "op", n % count, n // count)
    return capture, None


def operators(count, name):
    capture = Capture()
    for n in range(count):
        capture.operator(10 * n + 10, 10 * n + 15, name(n), n >> 16, n & 0xFFFF)
    return capture


def slices(count):
    return operators(count // 5, lambda _: "op"), 1


def names(count):
    return operators(count, lambda n: f"model/layer{n % 97}/op{n}"), None


def replays(count):
    capture = Capture(1)
    capture.call(MODEL, "ModelLoad", 1, 50, 1)
    for task in range(5):
        capture.launch(2 + 2 * task, f"op{task}", 1, task)
    for start in range(100, 100 + 100 * count, 100):
        capture.mark(start, 0)
        for task in range(5):
            capture.task(start + 10 * task + 1, start + 10 * task + 9, 1, task)
            capture.counters(0, 1, task, 8000, [4000])
        capture.mark(start + 90, 1)
    return capture, None


def nesting(count):
    capture = Capture()
    for n in reversed(range(count)):
        capture.call(NODE, "launch", 10 + n, 10 + 2 * count - n, "op")
    for n in range(count):
        capture.node(10.1 + n, "op", "Add")
        capture.track(10.5 + n, n >> 16, n & 0xFFFF)
        capture.task(20 + n, 20.5 + n, n >> 16, n & 0xFFFF)
    return capture, None


SHAPES = {
    "streams": (streams, 30_000),
    "slices": (slices, 100_000),
    "names": (names, 1_000_000),
    "replays": (replays, 100_000),
    "nesting": (nesting, 200_000),
}


def measure(make, count, arguments, folder):
    capture, slice_records = make(count)
    path = capture.write(fresh(folder / "in"), slice_records)
    command = [BIN / "npuprof", "export", path, "--format", arguments.format, "-o"]
    return size_of(path), median(seconds_of([*command, fresh(folder / "out")]) for _ in range(arguments.runs))


def main(argv):
    parser = argparse.ArgumentParser(prog="tools/dev bench shapes", description=__doc__)
    parser.add_argument(
        "--only", type=lambda text: text.split(","), default=list(SHAPES), help=f"some of {','.join(SHAPES)}"
    )
    parser.add_argument("--format", default="csv,json")
    parser.add_argument("--runs", type=int, default=5)
    arguments = parser.parse_args(argv)
    if set(arguments.only) - set(SHAPES):
        parser.error(f"--only takes {','.join(SHAPES)}")
    rows = [["shape", "in MB", "quarter s", "full s", "growth"]]
    with tempfile.TemporaryDirectory() as folder:
        for name in arguments.only:
            make, count = SHAPES[name]
            (_, quarter), (size, full) = (measure(make, n, arguments, Path(folder)) for n in (count // 4, count))
            rows.append(
                [f"{count:,} {name}", f"{size / 1e6:.0f}", f"{quarter:.3f}", f"{full:.3f}", f"{full / quarter / 4:.2f}"]
            )
    print_table(rows)
    return 0
