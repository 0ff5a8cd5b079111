"""Seeded properties: slicing changes nothing, and one damaged record changes only its own task."""

import random
import shutil

import pytest
from forge import MODEL, Capture, Export, write_slices


def job(rng, platform, as_graph):
    """Gives the capture, and for each stream of records the operator that each record is about."""
    capture, owners = Capture(platform), {}

    def own(name):
        for stem, records in [*capture.host.items(), *capture.device[0].items()]:
            owners.setdefault(stem, []).extend([name] * (len(records) - len(owners.get(stem, []))))

    count = 6 if as_graph else 24
    if as_graph:
        capture.call(MODEL, "ModelLoad", 1, 100, 1)
        owners["aging.api_event.data"] = [None]
    for n in range(count):
        capture.launch(2 + 3 * n, f"op{n}", n % 3, n, blocks=rng.randrange(1, 64))
        capture.tensors(
            2.1 + 3 * n, f"op{n}", [(k % 2, 2, 1, [rng.randrange(1, 999)]) for k in range(rng.randrange(1, 9))]
        )
        own((n, None))
    events = []
    for run in range(24):
        start = 200 + 10 * run
        events += [(start, run, False), (start + rng.randrange(1, 29), run, True)]
    for us, run, is_end in sorted(events):
        n = run % count
        capture.event(us, n % 3, n, is_end)
        if is_end:
            capture.counters(us, n % 3, n, rng.randrange(1, 9999), [rng.randrange(999) for _ in range(8)])
        own((n, 200 + 10 * run))
    return capture, owners


def outputs(result):
    return {path.name: path.read_bytes() for path in result.folder.iterdir()}


CASES = pytest.mark.parametrize(("platform", "as_graph"), [(1, False), (1, True), (5, False), (5, True), (15, False)])


@CASES
def test_cutting_streams_into_slices_at_any_byte_changes_nothing(platform, as_graph, tmp_path):
    rng = random.Random(platform)
    capture, _ = job(rng, platform, as_graph)
    for us, tag in ((190, 0), (300, 2), (600, 1)):
        capture.mark(us, tag)
    whole = capture.write(tmp_path / "whole")
    expected = outputs(Export(whole, tmp_path / "whole"))
    for trial in range(6):
        copy = shutil.copytree(whole, tmp_path / str(trial) / "PROF")
        for path in copy.glob("*/data/*.slice_0"):
            data = path.read_bytes()
            cuts = sorted(rng.randrange(len(data) + 1) for _ in range(rng.choice([1, 5, 40])))
            write_slices(
                path.parent,
                path.name.removesuffix(".slice_0"),
                [data[a:b] for a, b in zip([0, *cuts], [*cuts, len(data)])],
            )
        assert outputs(Export(copy, copy.parent)) == expected


def rows_apart_from(result, owner):
    """The rows of the other tasks. Their wait times are measured from a neighbour, which may be the damaged one."""
    number, start = owner
    rows = [{**row, "Task Wait Time(us)": None} for row in result.table("op_summary")]
    return [
        row
        for row in rows
        if (row["Stream ID"], row["Task ID"]) != (str(number % 3), str(number))
        or start not in (None, round(float(row["Task Start Time(us)"]) % 1000))
    ]


@CASES
def test_damaging_one_record_changes_only_its_task(platform, as_graph, tmp_path):
    def make():
        return job(random.Random(platform), platform, as_graph)

    healthy = Export(make()[0], tmp_path)
    rng = random.Random(platform + 100)
    for trial in range(20):
        capture, owners = make()
        stem = rng.choice(sorted(owners))
        records = capture.host.get(stem) or capture.device[0][stem]
        index = rng.choice([i for i, owner in enumerate(owners[stem]) if owner])
        size = len(records[index])
        how = rng.choice(["zeros", "noise", "shorter"])
        records[index] = {
            "zeros": bytes(size),
            "noise": rng.randbytes(size),
            "shorter": rng.randbytes(rng.randrange(1, size)),
        }[how]
        damaged = Export(capture, tmp_path / str(trial), status=3)
        assert rows_apart_from(damaged, owners[stem][index]) == rows_apart_from(healthy, owners[stem][index]), (
            stem,
            index,
            how,
        )
