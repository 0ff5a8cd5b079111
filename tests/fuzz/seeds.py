"""Makes the fuzzers' seeds, from the inputs that the system tests forge and from short jobs on the virtual NPU."""

import io
import json
import os
import re
import sqlite3
import struct
import sys
import tarfile
from contextlib import closing

from harness import ROOT, run
from rare_inputs import write_rare_inputs
from reports import record_rank

# The tests in these files make every kind of record by hand, so they are run for what they leave behind.
FORGING_TESTS = "aicpu communication damage export host_samplers marks memory model pmu samplers"
FORGING_TESTS += (
    " network_samplers cpu_samplers ccu task_parts mindspore_inputs pytorch_device pytorch_host pytorch_memory readers"
)
LARGEST_SEED = 96 << 10
INPUTS = r"^(?!.*(mindstudio_profiler_output|ASCEND_PROFILER_OUTPUT|\.db$))"
ANSWERED = r"(op_summary|kernel_details|step_trace_\d|memory_record|npu_m|operator_memory|msprof_\d|trace_view|_matrix)"
SAMPLERS = [
    "--sys-hardware-mem=on",
    "--sys-interconnection-profiling=on",
    "--sys-io-profiling=on",
    "--host-sys=cpu,mem",
]
DETAILS = ["--hccl=on", "--aicpu=on", "--task-memory=on", "--msproftx=on", "--runtime-api=on", "--l2=on"]


def forge_inputs(folder):
    files = [ROOT / "tests" / "system" / f"test_{name}.py" for name in FORGING_TESTS.split()]
    pytest = [sys.executable, "-B", "-m", "pytest", "-q", "-p", "no:cacheprovider", f"--basetemp={folder}"]
    run(*pytest, *filter(os.path.exists, files), status=None, timeout=None)
    write_rare_inputs(folder / "rare")
    for fault, ranks in ("slow-rank", 3), ("leak", 2):
        job = folder / f"job-{fault}"
        for rank in range(ranks):
            record_rank(job, rank, ranks, "--steps=5", "--layers=1", "--fault", fault, options=DETAILS)
        run("npuprof", "export", job, "--shard=0/1")


def simulate_inputs(folder):
    for chip in ("910", "310p", "310b", "910b"):
        for name, record, job in [
            ("eager", DETAILS, ["--devices=2"]),
            ("graph", [*DETAILS, "--aic-metrics=Memory"], ["--mode=graph"]),
            ("sampled", [*SAMPLERS, "--aic-mode=sample-based"], ["--mode=acl-graph"]),
            ("compressed", ["--compress=on"], []),
        ]:
            job = ["npuprof-sim", "run", "--chip", chip, "--steps=2", "--layers=0", *job]
            run("npuprof", "record", "-o", folder / f"{chip}-{name}", "--export=off", *record, "--", *job)


def files_in(folder, wanted=INPUTS):
    """The relative paths that match `wanted` and their contents, or nothing if they are too large."""
    paths = [path for path in sorted(folder.rglob("*")) if path.is_file() and not path.is_symlink()]
    paths = [path for path in paths if re.search(wanted, str(path.relative_to(folder))) and os.access(path, os.R_OK)]
    if sum(path.stat().st_size for path in paths) > LARGEST_SEED:
        return {}
    return {str(path.relative_to(folder)): path.read_bytes() for path in paths}


def bundle(files, mutable):
    """The format of bundle.h. `mutable` is a pattern for the paths of the files that the fuzzer may change."""
    members = []
    for path, data in files.items():
        name, is_mutable = os.fsencode(path), bool(re.search(mutable, path))
        if len(name) < 256 and (is_mutable or not path.endswith(".done")):
            members.append(struct.pack("<BBI", is_mutable, len(name), len(data)) + name + data)
    return b"".join(members) if any(member[0] for member in members) else b""


def captures(inputs):
    return sorted(path for path in inputs.rglob("*") if re.match("PROF_|JOB", path.name) and path.is_dir())


def capture_seeds(mutable):
    return lambda inputs: (bundle(files_in(capture), mutable) for capture in captures(inputs))


def folder_seeds(mark, wanted=""):
    """Of the folders that hold a name which matches `mark`: the files that match `wanted`, and any capture as it is."""

    def make(inputs):
        for folder in sorted({path.parent for path in inputs.rglob("*") if re.fullmatch(mark, path.name)}):
            files = {path: data for path, data in files_in(folder).items() if re.search(f"{wanted}|PROF_|JOB", path)}
            yield bundle({f"{folder.name}/{path}": data for path, data in files.items()}, r"^(?!.*/(PROF_|JOB))")

    return make


def report_seeds(inputs):
    """Exported folders, with a timeline if it is small, a few captures, and the tables or summaries of a job."""
    tables = [*inputs.rglob("op_summary*.csv"), *inputs.rglob("kernel_details.csv")]
    kinds = {}  # one folder for each set of files and of headers
    for path in sorted(tables):
        kinds.setdefault((*sorted(os.listdir(path.parent)), path.read_bytes().partition(b"\n")[0]), path.parent)
    for folder in kinds.values():
        files = files_in(folder, rf"{ANSWERED}.*\.(csv|json)$") or files_in(folder, rf"{ANSWERED}.*\.csv$")
        yield bundle({f"{folder.name}/{path}": data for path, data in files.items()}, "")
    for rare in inputs.rglob("rare"):
        yield from (bundle(files_in(folder), "") for folder in sorted(rare.iterdir()))
    for folder in sorted(inputs.rglob("OPPROF_*")):
        yield bundle({f"{folder.name}/{path}": data for path, data in files_in(folder).items()}, "")
    for job in sorted(inputs.rglob("job-*")):
        for wanted in "npuprof_summary", "op_summary|step_trace_":
            yield bundle(files_in(job, wanted), "")


def timeline_seeds(inputs):
    """Timelines alone: for each kind of event, the smallest that has it, with two events of each kind."""
    seen = set()
    for path in sorted([*inputs.rglob("msprof_[0-9]*.json"), *inputs.rglob("trace_view.json")], key=os.path.getsize):
        kinds = {}
        try:
            for event in json.loads(path.read_bytes()):
                kinds.setdefault((event.get("ph"), event.get("cat"), *event.get("args", ())), []).append(event)
        except ValueError:
            continue  # a test broke it
        if kinds.keys() - seen:
            seen |= kinds.keys()
            events = [event for alike in kinds.values() for event in alike[:2]]
            yield bundle({"trace_view.json": json.dumps(events).encode()}, "")


def small_database(path, copy):
    """Its tables with a few rows each, in small pages, so that most mutations meet a value that is read."""
    copy.unlink(missing_ok=True)
    with closing(sqlite3.connect(copy, uri=True)) as connection:
        connection.execute("PRAGMA page_size=512")
        connection.execute("ATTACH ? AS whole", [f"{path.as_uri()}?immutable=1"])
        listed = "SELECT name FROM whole.sqlite_master WHERE type = 'table' AND name NOT GLOB 'ENUM*'"
        tables = [name for (name,) in connection.execute(listed)]
        for name in tables:
            rows = 200 if name == "STRING_IDS" else 40
            connection.execute(f"CREATE TABLE main.{name} AS SELECT * FROM whole.{name} LIMIT {rows}")
        connection.commit()
    return frozenset(tables), copy.read_bytes()


def database_seeds(inputs):
    """One database for each set of tables."""
    kinds = {}
    for path in sorted(inputs.rglob("*.db")):
        name = "analysis.db" if "analy" in path.name else "msprof.db"
        try:
            tables, data = small_database(path, inputs / "small")
        except sqlite3.Error:
            continue  # a test broke it
        kinds.setdefault(tables, bundle({name: data}, ""))
    return kinds.values()


def pack_seeds(inputs):
    """Archives of each style, whose names are too long for the plainest, and what npuprof pack makes."""
    for index, capture in enumerate(captures(inputs)[::40]):
        files = dict(list(files_in(capture).items())[-4:])
        for style in tarfile.USTAR_FORMAT, tarfile.GNU_FORMAT, tarfile.PAX_FORMAT:
            with tarfile.open(fileobj=(archive := io.BytesIO()), mode="w", format=style) as tar:
                for path, data in files.items():
                    member = tarfile.TarInfo(f"./{'folder' * 8}/{capture.name}/{path}")
                    member.size = min(len(data), 600)
                    tar.addfile(member, io.BytesIO(data))
            yield archive.getvalue().rstrip(b"\0") + bytes(3 * tarfile.BLOCKSIZE)
        pack = inputs / f"{index}.tar.zst"
        if files and run("npuprof", "pack", capture, "-o", pack, status=None).returncode == 0:
            yield pack.read_bytes()


def table_seeds(inputs):
    for path in sorted(inputs.rglob("*.csv")):
        if path.name.startswith(("op_s", "task_time", "operator_memory")) and path.stat().st_size < 2000:
            yield path.read_bytes()
            yield path.read_text(errors="replace").replace(",", ";").replace(".", ",").encode("utf-16")


def options():
    """Each option of the collector, with values that it takes."""
    listed = re.findall(r"--([a-z0-9-]+) (\S+)", run("npuprof", "record", "--help").stdout)
    others = ["1", "500MB", "2-3", "a,b", "Memory", "Custom:0x49,0x8"]
    return {name: values.split("|") if "|" in values else others for name, values in listed}


def option_seeds(inputs):
    dialects = 4
    for row, (name, values) in enumerate(options().items()):
        for value in values:
            yield bytes([dialects + row]) + value.encode()
            key = name.replace("-", "_")
            settings = {"start": True, "switch": "on", key: value, "npuprof": {name: value}}
            yield from (bytes([dialect]) + json.dumps(settings).encode() for dialect in range(dialects))
            yield b"\0" + json.dumps({key: int(value) if value.isdigit() else [value]}).encode()
    for key in sorted(set(re.findall(r'"(\w+)"', (ROOT / "collector" / "settings.c").read_text()))):
        yield from (bytes([dialect]) + json.dumps({key: "on"}).encode() for dialect in range(dialects))


def control_seeds(inputs):
    start, stop, leave, status = 1, 3, 5, 101
    for name, values in options().items():
        settings = json.dumps({"npuprof": {name: values[0]}}).encode()
        for types in ([start, stop, leave], [status, start, status]):
            yield struct.pack("<I4096s", len(settings), settings) + b"".join(struct.pack("<II", t, 0) for t in types)
