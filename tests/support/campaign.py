"""Damages copies of captures at random, and tells what npuprof made of each.

usage: campaign.py [--cases N] [--seed N] [--only CASE]

A case is silent if it loses or changes more than 1% of the rows, or of their time, and still ends with status 0. That
is a failure, unless it is of a kind that docs/diagnostics.md lists as one that cannot be seen.
"""

import argparse
import csv
import json
import os
import random
import re
import shutil
import sys
import tempfile
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from harness import SHARED, ns, one, run
from torch_records import HEADER

OUTCOMES = ("damaged", "refused", "harmless", "unseen", "silent", "crashed")
REAL = (
    "310b-addcmul-2024",
    "910b-div-nodeinfo-2026",
    "910b-eye-aclnn-2025",
    "910b-pypto-add-mix-2026",
    "910b-spmm-l2cache-2026",
    "910b-torch-div-multislice-2026",
    "910b-torch-qwen-l0-2026",
)
RECORD_BYTES = {"api_event": 40, "ts_track": 40, "ffts_profile": 128, "aicore": 128, ".additional.": 256}
SHIFT_NS = 10_000_000


@dataclass
class Subject:
    name: str
    path: Path
    other: Path  # another run, to mix with
    is_framework: bool = False
    rows: Counter = None
    start_ns: int = 0


@dataclass
class Harm:
    kind: str
    file: str  # its name, without the folders
    details: str = ""
    leaves_no_mark: bool = False  # no size contradicts its .done file


def simulated(folder, *job, as_vendor=False):
    run("npuprof", "record", "-o", folder, "--export", "off", "--hccl", "on", "--", "npuprof-sim", "run", *job)
    capture = one(folder, "PROF_*")
    if as_vendor:
        for path in [capture / "collector.json", *capture.glob("*/*clock_pairs*")]:
            path.unlink()
    return capture


def simulated_subjects(folder):
    job = ("--layers", "2", "--steps", "3")
    other = simulated(folder / "other", *job, "--devices", "2")
    return [
        Subject("910b", simulated(folder / "910b", *job, "--devices", "2"), other),
        Subject("910b-as-vendor", simulated(folder / "vendor", *job, as_vendor=True), other),
        Subject("910", simulated(folder / "910", *job, "--chip", "910"), other),
    ]


def real_subjects(folder):
    """Copies, since hard links need one file system."""

    def copied(name):
        source = next(path for path in sorted((SHARED / "captures" / name / "input").rglob("PROF_*")) if path.is_dir())
        top = source.parent if name.endswith("framework") else source
        return Path(shutil.copytree(top, folder / name / top.name, copy_function=shutil.copyfile))

    paths = [copied(name) for name in REAL]
    subjects = [Subject(name, path, paths[n - 1]) for n, (name, path) in enumerate(zip(REAL, paths))]
    framework = Subject("framework", copied("910b-torch-qwen-made-framework"), paths[1], is_framework=True)
    for path in folder.rglob("*"):
        path.chmod(0o755)
    return [*subjects, framework]


def results(subject, path, output):
    """The status, each row's cells with its duration last, and when the first row starts."""
    command = "analyse" if subject.is_framework else "export"
    status = run("npuprof", command, path, "-o", output, "--format", "csv", "--jobs", "1", status=None).returncode
    rows, starts = Counter(), []
    if status not in (0, 3) or (status == 3 and subject.rows):
        return status, rows, 0
    for pattern in ("op_summary_*.csv", "kernel_details.csv", "operator_details.csv"):
        for table in output.glob(pattern):
            with open(table, newline="", errors="replace") as file:
                for row in csv.DictReader(file):
                    starts += [ns(row.pop(title)) for title in list(row) if title and "Start Time" in title]
                    duration = row.get("Task Duration(us)") or row.get("Duration(us)") or 0
                    cells = tuple(str(cell) for title, cell in row.items() if "Wait Time" not in str(title))
                    rows[(*cells, ns(duration))] += 1
    return status, rows, min(starts, default=0)


def changed_share(subject, rows, start_ns):
    """The larger of the shares of rows and of their time that are gone, new or changed."""
    if rows and abs(start_ns - subject.start_ns) > SHIFT_NS:
        return 1

    def time(counter):
        return sum(row[-1] * count for row, count in counter.items())

    gone, new = subject.rows - rows, rows - subject.rows
    return max(max(gone.total(), new.total()) / subject.rows.total(), max(time(gone), time(new)) / time(subject.rows))


def rewrite(path, data):
    """The file is a hard link to the subject's."""
    path.unlink(missing_ok=True)
    path.write_bytes(data)


def data_files(root):
    files = [*root.rglob("*.slice_*"), *root.glob("FRAMEWORK/*")]
    return sorted(path for path in files if path.suffix != ".done" and path.stat().st_size)


def split(path):
    data = path.read_bytes()
    if "_dic." in path.name:
        return data.splitlines(keepends=True)
    if not path.name.startswith("torch."):
        size = next((size for word, size in RECORD_BYTES.items() if word in path.name), 64)
        return [data[at : at + size] for at in range(0, len(data), size)]
    records, at = [], 0
    while at < len(data):
        records.append(data[at : at + HEADER.size + HEADER.unpack_from(data, at)[1]])
        at += len(records[-1])
    return records


def save(path, data, chance):
    """Loss in a collector leaves a .done file that agrees. Loss in a copy leaves the old one, or none."""
    rewrite(path, data)
    done = Path(f"{path}.done")
    if not done.exists():
        return True
    fate = chance.choice(("agrees", "agrees", "stays", "goes"))
    if fate == "agrees":
        rewrite(done, b"filesize:%d\n" % len(data))
    if fate == "goes":
        done.unlink()
    return fate == "agrees"


def edit_records(kind, edit):
    def harm(root, subject, chance):
        path = chance.choice(data_files(root))
        records = split(path)
        count = min(len(records), chance.choice((1, 3, 16, 32, len(records) // 10 + 1, len(records) // 2 + 1)))
        first = chance.choice((0, len(records) - count, *(chance.randint(0, len(records) - count) for _ in range(2))))
        records[first : first + count] = edit(records[first : first + count])
        return Harm(kind, path.name, f"{count} from {first}", save(path, b"".join(records), chance))

    return harm


def cut_file(root, subject, chance):
    path = chance.choice(data_files(root))
    records = split(path)
    data = b"".join(records[: chance.randrange(len(records))])
    data = chance.choice((data, path.read_bytes()[: chance.randrange(path.stat().st_size)]))
    return Harm("cut", path.name, f"to {len(data)}", save(path, data, chance))


def remove_file(root, subject, chance):
    path = chance.choice(sorted(path for path in root.rglob("*") if path.is_file() and path.suffix != ".done"))
    path.unlink()
    with_done = chance.random() < 0.7
    if with_done:
        Path(f"{path}.done").unlink(missing_ok=True)
    return Harm("remove", path.name, leaves_no_mark=with_done or path.name.startswith("torch."))


def remove_folder(root, subject, chance):
    path = chance.choice(sorted(path for path in root.rglob("*") if path.is_dir()))
    shutil.rmtree(path)
    return Harm("remove folder", str(path.relative_to(root)))


def flip_bits(root, subject, chance):
    path = chance.choice(data_files(root))
    data = bytearray(path.read_bytes())
    bits = [chance.randrange(8 * len(data)) for _ in range(chance.choice((1, 1, 4)))]
    for bit in bits:
        data[bit // 8] ^= 1 << bit % 8
    rewrite(path, data)
    return Harm("flip", path.name, " ".join(f"{bit // 8}.{bit % 8}" for bit in bits), leaves_no_mark=True)


SIDE_FIELD = re.compile(
    r'("?(Frequency|hwts_frequency|aic_frequency|pid|platform_version|cntvct|clock_monotonic_raw|clockMonotonicRaw|'
    r'collectionTimeBegin|collectionTimeEnd|written_bytes)"?: ?"?)([0-9][0-9.]*)'
)


def edit_side_file(root, subject, chance):
    names = ("info.json*", "start_info*", "end_info*", "*_start.log*", "collector.json")
    path = chance.choice(sorted(path for name in names for path in root.rglob(name) if path.suffix != ".done"))
    text = path.read_text()
    field = chance.choice(list(SIDE_FIELD.finditer(text)))
    factor = chance.choice((0, 0.5, 0.9, 1.1, 2, 10))
    value = f"{float(field[3]) * factor:.6f}" if "." in field[3] else str(int(int(field[3]) * factor))
    text = re.sub(f"{re.escape(field[0])}(?![0-9.])", field[1] + value, text)
    rewrite(path, text.encode())
    return Harm("edit", path.name, f"{field[2]} times {factor}")


def mix_runs(root, subject, chance):
    capture = one(root, "PROF_*") if subject.is_framework else root
    part = chance.choice(("host", "device_0", "host/data", "device_0/data"))
    shutil.rmtree(capture / part)
    shutil.copytree(subject.other / part, capture / part, copy_function=os.link)
    return Harm("mix", part)


HARMS = (
    edit_records("drop", lambda records: []),
    edit_records("repeat", lambda records: records * 2),
    edit_records("zero", lambda records: [bytes(len(record)) for record in records]),
    cut_file,
    remove_file,
    remove_folder,
    flip_bits,
    edit_side_file,
    mix_runs,
)


def unseen_kind(subject, harm):
    """The row of "What cannot be seen" in docs/diagnostics.md that a harm falls under, or None."""
    loses_whole_records = harm.kind in ("drop", "repeat", "cut", "remove") and harm.leaves_no_mark
    if harm.kind == "flip":
        return "a wrong value that is in range"
    if harm.kind == "edit" and harm.details.startswith("aic_frequency"):
        return "the cores' frequency"
    if harm.file.startswith("torch.") and loses_whole_records:
        return "whole records of FRAMEWORK"
    if loses_whole_records and re.search("api_event|node_basic_info|tensor_info|context_id_info|hccl_", harm.file):
        return "host records that no other implies"
    if loses_whole_records and harm.kind in ("drop", "repeat") and harm.file == "ffts_profile.data.0.slice_0":
        return "the block counters of a directly launched MIX kernel" if "spmm" in subject.name else None
    if "lpm" in harm.file and (loses_whole_records or harm.kind == "zero"):
        return "samples"
    return None


def try_case(subjects, seed, number, folder):
    chance = random.Random(f"{seed}/{number}")
    subject = chance.choice(subjects)
    root, output = folder / "case" / subject.path.name, folder / "case" / "out"
    shutil.rmtree(root.parent, ignore_errors=True)
    shutil.copytree(subject.path, root, copy_function=os.link)
    harm = chance.choice(HARMS)(root, subject, chance)
    status, rows, start_ns = results(subject, root, output)
    story = f"case {number}: {subject.name}: {harm.kind} {harm.file} {harm.details}"
    if status:
        return {1: "refused", 3: "damaged"}.get(status, "crashed"), story
    share = changed_share(subject, rows, start_ns)
    if share <= 0.01:
        return "harmless", story
    story += f": {share:.0%} changed"
    kind = unseen_kind(subject, harm)
    return ("unseen", f"{story}: {kind}") if kind else ("silent", story)


def run_campaign(subjects, seed, numbers, folder):
    """Each outcome with the stories of its cases."""
    for subject in subjects:
        status, subject.rows, subject.start_ns = results(subject, subject.path, folder / "sound" / subject.name)
        assert status == 0 and subject.rows, subject.name
    outcomes = {outcome: [] for outcome in OUTCOMES}
    for number in numbers:
        outcome, story = try_case(subjects, seed, number, folder)
        outcomes[outcome].append(story)
    return outcomes


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cases", type=int, default=2000)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--only", type=int, help="try this case alone, and keep its files")
    options = parser.parse_args()
    folder = Path(tempfile.mkdtemp(prefix="campaign-"))
    subjects = simulated_subjects(folder) + (real_subjects(folder) if SHARED.is_dir() else [])
    numbers = range(options.cases) if options.only is None else [options.only]
    outcomes = run_campaign(subjects, options.seed, numbers, folder)
    for outcome in ("unseen", "silent", "crashed"):
        for story in outcomes[outcome]:
            print(f"{outcome}: {story}")
    print(json.dumps({outcome: len(stories) for outcome, stories in outcomes.items()}))
    if options.only is None:
        shutil.rmtree(folder)
    else:
        print(folder / "case")
    return bool(outcomes["silent"] or outcomes["crashed"])


if __name__ == "__main__":
    sys.exit(main())
