"""Perfetto's trace processor finds in the traces of real captures what their JSON timelines hold."""

from collections import Counter

import pytest
from harness import one, read_json, run, shared
from traces import assert_shows_timeline, query, read_with_perfetto

NO_CONNECTION = str(2**64 - 1)  # SQL has no unsigned integers


def export(name, folder):
    run("npuprof", "export", shared("captures", name, "input"), "-o", folder, "--format", "json,perfetto")
    return one(folder, "msprof_[0-9]*.json"), one(folder, "*.pftrace")


@pytest.mark.parametrize("name", ["910b-pypto-add-mix-2026", "910b-torch-qwen-l0-2026"])
def test_slices_arrows_and_counters(tmp_path, name):
    timeline, path = export(name, tmp_path)
    trace = read_with_perfetto(path)
    assert_shows_timeline(trace, timeline)
    assert trace.arrows
    assert {s.depth for s in trace.slices if s.lane.startswith("Stream")} == {0}
    assert {s.depth for s in trace.slices if s.name == "Node@launch"} <= {0, 1}
    assert path.stat().st_size * 5 <= timeline.stat().st_size


def test_arguments(tmp_path):
    timeline, path = export("910b-eye-aclnn-2025", tmp_path)
    (rows,) = query(path, ("name, key, display_value", "slice JOIN args USING (arg_set_id) WHERE key GLOB 'debug.*'"))
    slices = [e for e in read_json(timeline) if e["ph"] == "X"]
    wanted = [
        (e["name"], f"debug.{key}", str(value).replace(NO_CONNECTION, "-1"))
        for e in slices
        for key, value in e["args"].items()
    ]
    assert Counter(map(tuple, rows)) == Counter(wanted) != Counter()
    assert path.stat().st_size * 5 <= timeline.stat().st_size
