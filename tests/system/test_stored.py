"""What a release stored opens whole in every later one.

Each folder of tests/stored was written by the release of its name, from a simulated job of two steps, and is never
rewritten: a pack with compressed slices, that rank's summary, and the kernels of the simulator's ground truth.
"""

import shutil

import pytest
from harness import ROOT, ns, read_csv, read_json, run, table
from reports import columns, report

RELEASES = pytest.mark.parametrize("stored", sorted((ROOT / "tests/stored").iterdir()), ids=lambda path: path.name)


def truth(stored):
    return sorted((row["name"], int(row["duration_ns"])) for row in read_csv(stored / "truth.csv"))


@RELEASES
def test_a_packed_capture(stored, tmp_path):
    run("npuprof", "export", stored / "capture.tar.zst", "--no-drift", "-o", tmp_path)
    rows = [row for row in table(tmp_path, "op_summary") if row["Task Type"] != "COMMUNICATION"]
    assert sorted((row["Op Name"], ns(row["Task Duration(us)"])) for row in rows) == truth(stored)
    ledger = read_json(tmp_path / "diagnostics.json")
    assert (ledger["status"], ledger["findings"], ledger["collector"]["finished"]) == ("complete", [], True)


@RELEASES
def test_a_summary(stored, tmp_path):
    (tmp_path / "rank0").mkdir()
    shutil.copy(stored / "npuprof_summary.json", tmp_path / "rank0")
    answer = report(tmp_path)
    assert columns(answer["ranks"], "rank", "steps", "capture") == [(0, 2, "whole")]
    assert columns(answer["findings"], "code", "rank") == [("missing-rank", 1)]
