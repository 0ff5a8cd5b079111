"""libnpuprof_parser, through its public header alone."""

import json

import pytest
from forge import Capture, at
from harness import BUILD, run, table

PROGRAM = BUILD / "tests/apps/parser_user"


def test_a_program_reads_and_exports_a_capture(tmp_path):
    capture = Capture(devices=(0, 2))
    capture.operator(10, 20, "left", 1, 4)
    capture.tensors(8.1, "left", [(0, 2, 1, [3, 4])])
    capture.operator(30, 45, "right", 2, 5, device=2, op_type="Mul")
    capture.finished = False
    capture.write(tmp_path / "runs")
    first, second, damaged, ledger = run(PROGRAM, tmp_path / "runs", tmp_path / "out").stdout.split("\n", 3)
    assert first == f"left Add AI_CORE 3,4 {at(10)} {at(20)} 0 1 4"
    assert second == f"right Mul AI_CORE N/A {at(30)} {at(45)} 2 2 5"
    assert damaged == "damaged 1" and "unfinished" in json.loads(ledger)["totals"]
    assert len(table(tmp_path / "out", "op_summary")) == 2 and not list((tmp_path / "out").glob("msprof_*"))


def test_failures_come_back_as_messages(tmp_path):
    assert run(PROGRAM, tmp_path / "absent", "", status=1).stdout.startswith(f"{tmp_path}/absent: No such file")
    for name in ("a", "b"):
        Capture().write(tmp_path, name=name)
    result = run(PROGRAM, tmp_path, "", status=1)
    assert "holds 2 captures" in result.stdout and result.stderr == ""


def test_a_decimal_comma_in_the_programs_locale_changes_no_byte(tmp_path):
    definition = 'LC_NUMERIC\ndecimal_point ","\nthousands_sep "."\ngrouping 3\nEND LC_NUMERIC\n'
    run("localedef", "-c", tmp_path / "comma", input=definition, status=None)
    comma = {"LOCPATH": str(tmp_path), "LC_ALL": "comma"}
    if run("printf", "%.1f", 1, env=comma).stdout != "1,0":
        pytest.skip("localedef made no locale")
    capture = Capture()
    capture.operator(10, 20.5, "whole", 1, 1, blocks=3)
    capture.counters(20, 1, 1, 5000, [1234])
    capture.launch(28, "hung", 1, 2)
    capture.event(30, 1, 2, is_end=False)
    path, results = capture.write(tmp_path), []
    for folder, env in (tmp_path / "a", {"LC_ALL": "C"}), (tmp_path / "b", comma):
        printed = run(PROGRAM, path, folder, env=env).stdout
        results.append((printed, {file.name: file.read_bytes() for file in folder.iterdir()}))
    assert results[0] == results[1] and "started 0.000030 s into the run" in printed
