"""report beside the CSV export, on a huge capture, on databases and timelines, and on more and more ranks."""

import argparse
import json
import math
import shutil
import sys
import tempfile
from functools import partial
from pathlib import Path
from random import Random
from statistics import median

from export import real
from harness import BIN, SHARED, one
from timing import fresh, print_table, seconds_of, with_peak

NPUPROF = BIN / "npuprof"
CAPTURE_NAME = "PROF_000001_20260101000000000_AAAAAAAAAAAAAAAA"
RANK_COUNTS = (128, 256, 512, 1024)
MEMORY_LIMIT = 128 << 20
LINEAR_WITHIN = 1.25  # the time for each rank or operator at the largest count, over that at the smallest


def medians(commands, runs, before=lambda: None):
    """Of alternating runs, after one that warms the caches."""
    seconds = {name: [] for name in commands}
    for _ in range(runs + 1):
        for name, command in commands.items():
            before()
            seconds[name].append(seconds_of(command))
    return {name: median(each[1:]) for name, each in seconds.items()}


def stretched(folder, copies):
    capture = folder / f"div-{copies}" / CAPTURE_NAME
    if not capture.exists():
        capture.parent.mkdir(exist_ok=True)
        real("910b-div-nodeinfo-2026", copies)(capture)
    return capture


def verdict(met):
    return "met" if met else "MISSED"


def against_export(folder, runs):
    capture, out = stretched(folder, 1000), folder / "out"
    commands = {
        "export --format csv": [NPUPROF, "export", capture, "--format", "csv", "-o", out],
        "report": [NPUPROF, "report", capture],
        "report --json": [NPUPROF, "report", capture, "--json"],
        "report --html": [NPUPROF, "report", capture, "--html", folder / "page.html"],
    }
    seconds = medians(commands, runs, lambda: fresh(out))
    yield ["510,000 operators", "seconds", "of the export", "peak MB", "target"]
    for name, command in commands.items():
        ratio = seconds[name] / seconds["export --format csv"]
        target = verdict(ratio <= 1.5) if name.startswith("report") else ""
        yield [name, f"{seconds[name]:.3f}", f"{ratio:.2f}", f"{with_peak(command)[1] / 1e6:.0f}", target]


def stretched_model(folder, operators):
    capture = folder / f"qwen-{operators}" / CAPTURE_NAME
    if not capture.exists():
        capture.parent.mkdir(exist_ok=True)
        real("910b-torch-qwen-l0-2026", round(operators / 3957))(capture)
    return capture


def table_of(folder, name, operators, kernel_name):
    path = folder / f"{name}-{operators}.csv"
    if not path.exists():
        with path.open("w") as file:
            file.write("Op Name,Task Start Time(us),Task Duration(us)\n")
            file.writelines(f"{kernel_name(i)},{1_767_225_600_000_000 + 10 * i}.125,9\n" for i in range(operators))
    return path


def structures(folder, runs, operators=510_000):
    """The searches for steps, layers and sequences, on the orders of kernels that are the hardest for them."""
    random, simple = Random(1), ["Add", "Mul", "Cast", "Neg", "Sub", "ReduceMean", "Rsqrt", "Slice", "MatMulV2"]
    shapes = {
        "a model": lambda count: stretched_model(folder, count),
        "all alike": lambda count: stretched(folder, count // 510),
        "no order repeats": lambda count: table_of(folder, "random", count, lambda _: random.choice(simple)),
        "no name repeats": lambda count: table_of(folder, "unique", count, lambda i: f"kernel_{i}"),
    }
    yield [f"report on {operators:,} operators", "seconds", "of the export", "ten times as many", "target"]
    for name, make in shapes.items():
        small, out = make(operators), folder / "out"
        commands = {"small": [NPUPROF, "report", small], "large": [NPUPROF, "report", make(10 * operators)]}
        if small.is_dir():
            commands["export"] = [NPUPROF, "export", small, "--format", "csv", "-o", out]
        seconds = medians(commands, runs, lambda out=out: fresh(out))
        ratio, growth = seconds["small"] / seconds.get("export", math.inf), seconds["large"] / seconds["small"]
        target = verdict(ratio <= 1.5 and growth <= 10 * LINEAR_WITHIN)
        yield [name, f"{seconds['small']:.3f}", f"{ratio:.2f}" if ratio else "", f"{growth:.1f}", target]


def huge_page(folder, _):
    page = folder / "huge.html"
    seconds, peak = with_peak([NPUPROF, "report", stretched(folder, 10000), "--html", page])
    size = page.stat().st_size
    yield ["5,100,000 operators", "seconds", "page MB", "peak MB", "target"]
    yield ["report --html", f"{seconds:.3f}", f"{size / 1e6:.1f}", f"{peak / 1e6:.0f}", verdict(size < 20e6)]


def other_forms(folder, runs, copies):
    """A database under a memory limit, at two sizes, and the smaller one's timeline."""
    commands, operators = {}, {}
    for form, pattern, count in (
        ("db", "msprof_*.db", copies),
        ("db", "msprof_*.db", 10 * copies),
        ("json", "msprof*.json", copies),
    ):
        out = folder / f"{form}-{count}"
        if not out.exists():
            seconds_of([NPUPROF, "export", stretched(folder, count), "--format", form, "-o", out])
        commands[form, count] = [NPUPROF, "report", one(out, pattern), f"--memory-limit={MEMORY_LIMIT}"]
        operators[form, count] = 510 * count
    seconds = medians(commands, min(runs, 3))
    yield [f"--memory-limit {MEMORY_LIMIT >> 20}M", "seconds", "us an operator", "input MB/s", "peak MiB", "target"]
    for key, command in commands.items():
        each, peak = seconds[key] / operators[key], with_peak(command)[1]
        if key == ("db", 10 * copies):
            met = each <= LINEAR_WITHIN * seconds["db", copies] / operators["db", copies]
        else:
            met = peak <= MEMORY_LIMIT
        rate = command[2].stat().st_size / 1e6 / seconds[key]
        name = f"report on {key[0]} of {operators[key]:,} operators"
        yield [name, f"{seconds[key]:.3f}", f"{each * 1e6:.2f}", f"{rate:.0f}", f"{peak / 2**20:.0f}", verdict(met)]


def simulated_summary(folder):
    job = [BIN / "npuprof-sim", "run", "--rank=0", "--ranks=8", "--steps=50", "--rush"]
    seconds_of([NPUPROF, "record", "--export=off", "-o", fresh(folder / "rank"), "--", *job])
    seconds_of([NPUPROF, "export", folder / "rank", "--format=csv", "--shard=0/1"])
    return one(folder / "rank", "*/*/npuprof_summary.json").read_text()


def many_ranks(folder, runs):
    """Copies of one simulated rank's summary. Each has a clock of its own, so each is searched for its matching."""
    summary, commands = json.loads(simulated_summary(folder)), {}
    for count in RANK_COUNTS:
        parent = folder / f"ranks-{count}"
        shutil.rmtree(parent, ignore_errors=True)
        for rank in range(count):
            summary["origin_ns"] += 5_000_000
            summary["ranks"][0] |= {"rank": rank, "rank_count": count}
            summary["links"][0][2:4] = rank, (rank + 1) % count
            (parent / str(rank)).mkdir(parents=True)
            (parent / str(rank) / "npuprof_summary.json").write_text(json.dumps(summary))
        commands[count] = [NPUPROF, "report", parent]
    seconds, least = medians(commands, runs), RANK_COUNTS[0]
    yield ["summaries of 200 collectives", "seconds", "ms a rank", "peak MB", "target"]
    for count, command in commands.items():
        each = seconds[count] / count
        target = verdict(each <= LINEAR_WITHIN * seconds[least] / least) if count == RANK_COUNTS[-1] else ""
        peak = with_peak(command)[1]
        yield [f"report on {count} ranks", f"{seconds[count]:.3f}", f"{each * 1e3:.3f}", f"{peak / 1e6:.0f}", target]


PARTS = {
    "export": against_export,
    "structure": structures,
    "page": huge_page,
    "forms": other_forms,
    "ranks": many_ranks,
}


def main(argv):
    """Prints the tables. Returns 1 if a target was missed."""
    parser = argparse.ArgumentParser(prog="report", description=__doc__)
    parser.add_argument("--only", choices=PARTS, action="append", help="run this part; may be repeated")
    parser.add_argument("--runs", type=int, default=7, help="of each command (7)")
    parser.add_argument("--folder", type=Path, help="make the inputs here and keep them (a temporary folder)")
    parser.add_argument("--copies", type=int, default=1000, help="of 510 operators, in the smaller of the forms (1000)")
    arguments = parser.parse_args(argv)
    parts = PARTS | {"forms": partial(other_forms, copies=arguments.copies)}
    missed = False
    with tempfile.TemporaryDirectory() as temporary:
        folder = arguments.folder or Path(temporary)
        folder.mkdir(parents=True, exist_ok=True)
        for name in arguments.only or PARTS:
            if name != "ranks" and not SHARED.is_dir():
                print(f"{name}: skipped, since {SHARED} is missing\n")
                continue
            rows = list(parts[name](folder, arguments.runs))
            print_table(rows)
            print(flush=True)
            missed |= any(row[-1] == verdict(False) for row in rows)
    return int(missed)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
