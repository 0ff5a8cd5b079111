"""A real capture, played through the virtual NPU and collected again, gives the vendor's table of the original."""

import shlex

import pytest
from harness import compare_export, one, run, shared


@pytest.mark.parametrize(
    "name", ["910b-div-nodeinfo-2026", "910b-torch-qwen-l0-2026", "910b-eye-aclnn-2025", "310b-addcmul-2024"]
)
def test_replay_gives_the_reference_operators(tmp_path, name):
    capture = shared("captures", name)
    application = shlex.join(["npuprof-sim", "replay", str(capture / "input")])
    assert run("msprof", f"--output={tmp_path}", f"--application={application}").stderr == ""
    compare_export(capture / "expected", one(tmp_path, "PROF_*"), "--free-start", "--only", "op_summary.csv")
