"""Everyone who calls libprofapi.so reaches the collector, and gets what they would without it. threads: tsan"""

import json
import shlex
import sys

import pytest
from collecting import APP, COLLECTOR, OPEN, collect, collector_stats, data, faults, launches, preloaded, records
from harness import LIB, ROOT, SANITIZE, one, run, table

PROFAPI = LIB / "sim/libprofapi.so"
BY_PATH = f"open={PROFAPI}"
KERNELS, CALLS = "mspti=0x4000800", "mspti=0x801"


def calls(capture):
    return collector_stats(capture)["host_records"]["api"]["written"]


@pytest.mark.parametrize("name", ["libprofapi.so", PROFAPI], ids=["name", "path"])
@pytest.mark.parametrize("way", ["record", "msprof", "env"])
def test_a_caller_by_handle_is_recorded(tmp_path, way, name):
    program = [str(APP), f"open={name}", *OPEN, "by-handle"]
    if way == "record":
        run("npuprof", "record", "-o", tmp_path, "--", *program)
    elif way == "msprof":
        run("msprof", f"--output={tmp_path}", *program)
    else:
        options = json.dumps({"start": True, "output_path": str(tmp_path)})
        run("sh", "-c", f'eval "$(npuprof env)"; {shlex.join(program)}', env={"PROFILER_OPTIONS": options})
    rows = table(one(tmp_path, "PROF_*/mindstudio_profiler_output"), "api_statistic")
    assert [(row["API Name"], row["Count"]) for row in rows] == [("CalledByHandle", "1")]


@pytest.mark.skipif(bool(SANITIZE), reason="Python is not built with the sanitizer")
@pytest.mark.parametrize("name", ["libprofapi.so", PROFAPI], ids=["name", "path"])
def test_the_python_import_has_a_caller_that_comes_before_cann_starts(tmp_path, name):
    script = f"""
import ctypes, struct, npuprof
report = ctypes.CDLL({str(name)!r}).MsprofReportApi
with npuprof.Profiler({str(tmp_path)!r}):
    print(report(1, struct.pack("<HHIIIQQQ", 0x5A5A, 20000, 1, 1, 0, 1, 2, 99)))
"""
    environment = {"PYTHONPATH": str(ROOT / "tools/python"), "LD_LIBRARY_PATH": str(PROFAPI.parent)}
    assert run(sys.executable, "-B", "-c", script, env=environment).stdout == "0\n"
    assert (99,) in records(one(tmp_path, "PROF_*"), "host/aging.api_event.data", "32xQ")


def test_a_linked_collector_and_a_cann_with_a_function_that_it_lacks(tmp_path):
    program = APP.with_name("newer_user")
    assert "[libnpuprof_collector.so.0]" in run("readelf", "-d", program).stdout
    assert run(program, json.dumps({"output": str(tmp_path), "export": False})).stdout == "42 42 0\n"
    assert calls(one(tmp_path, "PROF_*")) == 1


def test_a_collector_that_comes_after_cann_takes_none_of_its_callers():
    result = run(APP, BY_PATH, "by-handle", env={"LD_PRELOAD": f"{PROFAPI}:{COLLECTOR}"}, status=None)
    assert "MsprofReportApi" in result.stderr and "gave 6, expected 0" in result.stderr


def test_collectives_succeed_and_are_recorded(tmp_path):
    run("npuprof", "record", "-o", tmp_path, "--", "npuprof-sim", "run", "--devices=2", "--steps=1", "--layers=1")
    assert data(one(tmp_path, "PROF_*"), "host/aging.compact.hccl_op_info")


def test_no_report_call_fails_in_any_state(tmp_path):
    """The application aborts on any result but 0."""
    (tmp_path / "file").touch()
    full, broken = ({"output": str(tmp_path / name), "buffer_size": "4MB"} for name in ("full", "file/below"))
    states = [
        OPEN,
        (f"acl-init={tmp_path}", "acl=Warmup"),
        ("acl=Start",),
        ("fork", "by-handle", "exit"),
        ("acl=Stop",),
        (f"start={json.dumps({**full, 'export': False})}", "describe=10000", "burst=500000"),
        ("stop", f"start={json.dumps(broken)}"),
        ("expect=-1", "stop", "finalize"),
    ]
    verbs = [verb for state in states for verb in (*state, "by-handle", "long-record=70000")]
    result = run(APP, BY_PATH, "at-exit=by-handle", "by-handle", *verbs, env=preloaded())
    assert result.stdout.splitlines() == ["taken"] * len(states)


def test_the_command_of_an_older_cann(tmp_path):
    capture, result = collect(tmp_path, "older-commands", *OPEN, "kernels=3:Add", "finalize", "switches")
    assert (result.stdout, result.stderr, launches(capture)) == ("switches 0\n", "", {"Add": 3})


def test_a_component_that_refuses_to_start_is_damage(tmp_path):
    capture, result = collect(tmp_path, "refuse-starts", *OPEN, "kernels=3:Add")
    message = "the graph engine (module 45) refused to start reporting on device 0: error 107000"
    assert faults(capture) == {"component-refused": message} and message in result.stderr
    assert message in run("npuprof", "check", capture, status=3).stdout


@pytest.mark.parametrize("order", [(KERNELS, *OPEN), (*OPEN, KERNELS)], ids=["before-cann", "after-cann"])
def test_mspti_gets_its_data_while_the_collector_is_idle(order):
    work = ("hccl", "kernels=3:Add", "mspti-stop", "switches", "kernels=1:Add", "mspti-counts")
    result = run(APP, BY_PATH, *order, *work, env=preloaded())
    assert (result.stdout, result.stderr) == ("switches 0\nresult=0 calls=3 kernels=3 types=1 marks=0\n", "")


def test_mspti_gets_calls_beside_a_capture_and_its_stop_leaves_that_alone(tmp_path):
    work = ("kernels=3:Add", "mspti-counts", "mspti-stop", "kernels=2:Add")
    capture, result = collect(tmp_path, BY_PATH, CALLS, *OPEN, *work)
    assert "result=0 calls=3 " in result.stdout and (result.stderr, launches(capture)) == ("", {"Add": 5})


def test_mspti_is_told_why_it_gets_no_kernels_beside_a_capture(tmp_path):
    capture, result = collect(tmp_path, BY_PATH, KERNELS, *OPEN, "kernels=3:Add", "mspti-counts")
    assert "result=-1 " in result.stdout and "mspti gets no kernels" in result.stderr
    assert launches(capture) == {"Add": 3}


def test_mspti_goes_on_after_a_capture(tmp_path):
    window = (f"acl-init={tmp_path}", "acl=Start", "kernels=2:Add", "acl=Stop", "acl=Finalize")
    result = run(APP, BY_PATH, KERNELS, *OPEN, *window, "switches", "kernels=3:Add", "mspti-counts", env=preloaded())
    assert "switches 0x4000800\nresult=0 calls=5 kernels=5 " in result.stdout and "may both lack" in result.stderr
    assert launches(one(tmp_path, "PROF_*")) == {"Add": 2}


def test_mspti_gets_the_marks_while_it_asks_for_them(tmp_path):
    marks = ("mstx-tool=2", "mstx=theirs", "mspti-counts", "mstx-tool=1", "mstx=ours", "mspti-counts")
    capture, result = collect(tmp_path, BY_PATH, *OPEN, *marks, mstx=True)
    # A mark, and three calls in a domain, each after one that looks the domain up.
    assert [line.split()[-1] for line in result.stdout.splitlines()] == ["marks=7", "marks=7"]
    recorded = data(capture, "host/aging.additional.msproftx")
    assert b"ours" in recorded and b"theirs" not in recorded and "not in the capture" in result.stderr
