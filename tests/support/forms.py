"""The forms in which a run is kept, and what the report of each must share with that of its capture."""

import gzip
from copy import deepcopy

from harness import one, run
from reports import report

# Of the input itself, and not of the run.
NEVER_SHARED = {"ledger", "records", "notes", "overview.input", "overview.capture", "peaks.source"}
NEVER_SHARED |= {"ranks.folder", "ranks.capture", "ranks.host"}
# communication.json names a group by its hash, and torch_npu's files name no chip.
TABLES_LACK = {"links.group", "collectives.group", "overview.chip"}
# A database does not state the cores. Without blocks or counters that reveal them they are assumed, as findings say.
CORES_LACK = {"peaks.value", "roofline.cores", "findings.message"}
# No operator types, shapes or counters, no chip, and no blocks of memory. Findings rest on those.
TIMELINE_LACKS = {"pipes", "matmuls", "roofline", "sequences", "layers", "owners", "findings", "overview.chip"}
TIMELINE_LACKS |= {"collectives.link_gigabytes_per_second", "collectives.link_percent"}
TIMELINE_LACKS |= {"operators.type", "operators.limit", "operators.limit_percent"}
TIMELINE_LACKS |= {"peaks", "overview.peak_percent", "overview.tflops"}


def figures(path, lacking=(), *options):
    """A whole report, without the sections and the SECTION.COLUMNs that are lacking."""
    return without(report(path, "--by=name", "--top=100000", *options), lacking)


def without(answer, lacking):
    answer = deepcopy(answer)
    for name in NEVER_SHARED | set(lacking):
        section, _, column = name.partition(".")
        if not column:
            answer.pop(section, None)
            continue
        rows = answer.get(section, [])
        for row in [rows] if isinstance(rows, dict) else rows:
            row.pop(column, None)
    return answer


def assert_same_figures(expected, path, lacking=(), *options):
    expected, actual = without(expected, lacking), figures(path, lacking, *options)
    assert expected["overview"]["operators"] > 0
    for section in expected.keys() | actual.keys():
        assert actual.get(section) == expected.get(section), f"{section} of {path}"


def export_forms(capture, folder):
    """Gives the folder of tables with its timeline, that timeline, and a folder with the database."""
    run("npuprof", "export", capture, "-o", folder / "text")
    run("npuprof", "export", capture, "-o", folder / "db", "--format=db")
    return folder / "text", one(folder / "text", "msprof_[0-9]*.json"), folder / "db"


def unpacked(path, folder):
    folder.mkdir(parents=True, exist_ok=True)
    copy = folder / path.name.removesuffix(".gz")
    copy.write_bytes(gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes())
    return copy
