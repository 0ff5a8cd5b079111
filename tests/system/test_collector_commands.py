"""record, msprof, env and doctor, and the library as the loader sees it."""

import json
import os
import re
import shlex
import shutil
import signal

import pytest
from collecting import (
    APP,
    COLLECTOR,
    DRIVER,
    OPEN,
    captures,
    collector_stats,
    faults,
    launches,
    running,
)
from harness import BIN, ROOT, SANITIZE, one, run

WORK = (APP, *OPEN, "kernels=3:Add")
AWKWARD = ["two words", "it's", '"quoted"', "$HOME `id`; *", "back\\slash", "é", ""]


def record(output, *rest, **options):
    return run("npuprof", "record", "-o", output, "--export=off", *rest, **options)


def msprof(output, *rest, **options):
    return run("msprof", f"--output={output}", "--export=off", *rest, **options)


def test_the_library_exports_only_its_interface():
    exported = {line.split()[-1] for line in run("nm", "-D", "--defined-only", COLLECTOR).stdout.splitlines()}
    assert exported == set((ROOT / "tests/system/collector_symbols.txt").read_text().split())


@pytest.mark.skipif(bool(SANITIZE), reason="the sanitizer's runtime is a dependency")
def test_the_library_needs_only_glibc():
    needed = set(re.findall(r"NEEDED.*\[(.*?)\.so", run("readelf", "-d", COLLECTOR).stdout))
    assert "libc" in needed and all(
        name in ("libc", "libdl", "libpthread") or name.startswith("ld-") for name in needed
    )


def test_the_library_runs_nothing_on_loading():
    status = run("cat", "/proc/self/status", env={"LD_PRELOAD": str(COLLECTOR), "PROFILER_OPTIONS": "broken"})
    assert "Threads:\t1\n" in status.stdout and status.stderr == ""


def test_arguments_arrive_unchanged(tmp_path):
    words = [str(APP), *OPEN, *(f"say={text}" for text in AWKWARD)]
    output, environment = tmp_path / 'a folder\'s "name" é', {"LC_ALL": "C", "LANG": ""}
    for result in (
        record(output, "--", *words, env=environment),
        msprof(output, *words, env=environment),
        msprof(output, f"--application={shlex.join(words)}", env=environment),
    ):
        assert (result.stdout.splitlines()[: len(AWKWARD)], result.stderr) == (AWKWARD, "")
    assert len(captures(output)) == 3 == len(list(output.iterdir()))
    result = msprof(
        output, "--environment", "A=1 2;B=x=y", "--application", f'{APP} init say="a \\"b\\" $C"\\ d getenv=A getenv=B'
    )
    assert result.stdout.splitlines()[:3] == ['a "b" $C d', "1 2", "x=y"]


def test_scripts_and_their_children_are_followed(tmp_path):
    script = tmp_path / "train.sh"
    script.write_text(f"#!/bin/sh\ncd /\n{APP} init device=0 kernels=1:A &\n{APP} init device=1 kernels=2:B\nwait\n")
    script.chmod(0o755)
    (tmp_path / "out/PROF_earlier").mkdir(parents=True)
    result = record("out", script, env={"NPUPROF_SIM": "devices=2"}, cwd=tmp_path)
    made = captures(tmp_path / "out")[:-1]
    assert sorted(launches(capture).popitem() for capture in made) == [("A", 1), ("B", 2)]
    assert sorted(result.stdout.splitlines()) == [f"Capture: {capture}" for capture in made]


def test_record_waits_for_a_child_that_outlives_the_program(tmp_path):
    child = f"{APP} init device=0 pause kernels=1:Late"
    script = f"exec 3<&0; {child} <&3 & until [ -s {tmp_path}/*_record ]; do sleep 0.01; done"
    with running("npuprof", "record", "-o", tmp_path, "--export=off", "sh", "-c", script) as job:
        assert any(line.startswith("Waiting for") for line in job.stdout)
        job.finish()
    assert launches(one(tmp_path, "PROF_*")) == {"Late": 1}


def test_a_program_that_cannot_be_run(tmp_path):
    assert "cannot run no-such-program" in record(tmp_path, "no-such-program", status=127).stderr
    assert "Permission denied" in record(tmp_path, tmp_path, status=126).stderr


def test_record_ends_as_its_program_did(tmp_path):
    record(tmp_path, *WORK, "exit=42", status=42)
    record(tmp_path, *WORK, "raise=9", status=-signal.SIGKILL)
    assert "never initialised CANN" in record(tmp_path, "true").stderr
    assert "never marked step 2 with" in record(tmp_path, "--steps=2-3", *WORK, "step").stderr
    assert "cannot create folder /dev/null" in record("/dev/null/out", "true", status=1).stderr


def test_record_names_why_a_capture_could_not_be_written(tmp_path):
    def last_line(launch, script, **options):
        output = tmp_path / "out"
        result = launch(output, "sh", "-c", script.format(out=output, work=shlex.join(map(str, WORK))), **options)
        run("rm", "-rf", output)
        assert "never initialised" not in result.stderr
        return result.stderr.splitlines()[-1]

    replaced = "rmdir {out}; touch {out}; {work}"
    assert re.search("no capture: cannot create folder .*/out", last_line(record, replaced))
    assert re.search("no capture: cannot create folder .*/out", last_line(msprof, replaced, status=255))
    assert re.search("no capture: .*File too large", last_line(record, "ulimit -f 0; {work}"))
    assert re.search("no capture: the folder .*/out was removed", last_line(record, "{work}; rm -r {out}"))


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT, signal.SIGUSR1])
def test_signals_are_passed_on(tmp_path, number):
    script = "trap 'exit 5' TERM INT USR1; echo paused; while :; do sleep 0.01; done"
    default = lambda: signal.signal(number, signal.SIG_DFL)  # noqa: E731 - a shell's background job ignores SIGINT
    with running("npuprof", "record", "-o", tmp_path, "sh", "-c", script, preexec_fn=default) as job:
        job.paused()
        job.send_signal(number)
        job.finish(5)


def test_msprof_follows_the_vendors_statuses(tmp_path):
    result = msprof(tmp_path, *WORK, "exit=3")
    assert "exited with status 3" in result.stdout and result.stderr == ""
    assert "no capture" in msprof(tmp_path, "true", status=255).stderr
    run("msprof", "--export=off", *WORK, env={"ASCEND_WORK_PATH": str(tmp_path)})
    assert launches(one(tmp_path, "profiling_data/PROF_*")) == {"Add": 3}


@pytest.mark.parametrize(
    "flags, words",
    [
        (["--task-tiem=on"], "did you mean --task-time?"),
        (["--task-time=l9"], "--task-time is 'l9': expected off|l0|l1|l2|l3|on"),
        (["--aic-metrics=PipeUtilisation"], "did you mean PipeUtilization?"),
        (["--aic-metrics=Custom:1,2,3,4,5,6,7,8,9,10,11"], "1 to 8 event numbers"),
        (["--aic-metrics=Custom:"], "1 to 8 event numbers"),
        (["--storage-limit=100MB"], "from 200MB"),
        (["--host-sys=cpu,tape"], "tape is not supported"),
        (["--steps=5-2"], "a range of steps"),
        (["--delay=1", "--steps=1"], "choose one kind of window"),
        (["--mstx-domain-include=a"], "needs msproftx on"),
    ],
)
def test_bad_flags_are_refused_by_name(tmp_path, flags, words):
    for result in (record(tmp_path, *flags, *WORK, status=2), msprof(tmp_path, *flags, *WORK, status=255)):
        assert words in result.stderr and result.stderr.count("\n") == 1
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    "flags, words",
    [
        (["--host-sys=cpu,disk"], "disk is not supported"),
        (["--delay=1", "--dynamic=on"], "choose one kind of window"),
        (["--aicore-shape=on"], "needs task-time l0"),
    ],
)
def test_record_refuses_what_msprof_goes_on_without(tmp_path, flags, words):
    assert words in record(tmp_path, *flags, *WORK, status=2).stderr


def documented(heading):
    """The rows of the tables under a heading of the options page."""
    section = (ROOT / "docs/options.md").read_text().split(f"\n## {heading}\n")[1].split("\n## ")[0]
    rows = (re.split(r"(?<!\\)\|", line)[1:-1] for line in section.splitlines() if line.startswith("| `--"))
    return [[cell.strip().strip("`").replace("\\|", "|") for cell in row] for row in rows]


def test_the_manual_is_the_option_table():
    collecting = run("msprof", "--help").stdout.split("collecting:\n")[1].split("\n\n")[0]
    listed = re.findall(r"  (--[\w-]+)=(.*)\n +(.*?)(?: \[(.*)\])?$", collecting, re.M)
    assert len(listed) > 40
    assert sorted(documented("Options") + documented("Flags of msprof alone")) == sorted(
        [flag, values, default, meaning] for flag, values, meaning, default in listed
    )
    for flags, reason in documented("Refused"):
        for flag in flags.split("`, `"):
            refusal = run("npuprof", "record", f"{flag}=on", "true", status=2).stderr
            assert f"{flag}: not supported: {reason}" in refusal


def test_every_documented_flag_runs_without_a_driver(tmp_path):
    examples = {
        "DIR": tmp_path,
        "SIZE": "200MB",
        "LIST": "a,b",
        "GROUP": "Memory",
        "FIRST-LAST": "1",
        "CYCLES": "300",
        "PID": os.getpid(),
    }
    needs = {
        "--mstx-domain-include": "--msproftx=on",
        "--mstx-domain-exclude": "--msproftx=on",
        "--aicore-shape": "--task-time=l0",
    }
    program = (APP.with_name("driverless"),)
    for flag, values, _, _ in documented("Options"):
        for value in str(examples.get(values, "1" if values.isupper() else values)).split("|"):
            flags = (needs.get(flag, "--export=off"), f"{flag}={value}")
            if flag == "--host-sys-pid":
                assert "no NPU driver" in run("npuprof", "sample", *flags, status=1).stderr
                continue
            result = record(tmp_path, *flags, *program, env={"HOME": str(tmp_path)})
            assert "done" in result.stdout
    assert len(captures(tmp_path)) > 60
    for capture in captures(tmp_path):
        assert set(faults(capture)) == {"no-driver"} and collector_stats(capture)["host_records"]["api"]["written"] == 1


def test_env_sets_up_the_preload_once(tmp_path):
    script = f'eval "$(npuprof env)"; eval "$(npuprof env)"; echo "$LD_PRELOAD"; {shlex.join(map(str, WORK))}'
    options = json.dumps({"start": True, "output_path": str(tmp_path), "export": False})
    result = run("sh", "-c", script, env={"PROFILER_OPTIONS": options, "LD_PRELOAD": "libm.so.6"})
    assert result.stdout == f"{COLLECTOR.resolve()}:libm.so.6\n" and launches(one(tmp_path, "PROF_*")) == {"Add": 3}


@pytest.mark.parametrize(
    "environment, flags, words",
    [
        ({"LD_LIBRARY_PATH": ""}, (), "no NPU driver"),
        ({"NPUPROF_SIM": "devices=0"}, (), "no device is visible"),
        ({"NPUPROF_SIM": "taken=1"}, (), "channel 1 (hbm.data): taken by another process"),
        ({"NPUPROF_SIM": "hide=50"}, (), "offers no channel for --task-time"),
        ({"ASCEND_RT_VISIBLE_DEVICES": "3"}, (), "ASCEND_RT_VISIBLE_DEVICES is '3'"),
        ({"PROFILER_OPTIONS": "{}"}, (), "the collector is not preloaded"),
        ({}, ("-o", BIN / "npuprof/out"), "output: cannot write to"),
        ({}, ("-o", "/proc"), "disk space: 0 MB free" if os.geteuid() == 0 else "cannot write to /proc"),
    ],
)
def test_doctor_names_the_problem(environment, flags, words):
    result = run("npuprof", "doctor", *flags, env={**DRIVER, **environment}, status=1)
    (problem,) = (line for line in result.stdout.splitlines() if line.startswith("PROBLEM"))
    assert words in problem


@pytest.mark.parametrize(
    "file, text, words",
    [
        ("share/info/runtime/version.info", "Version=9.1.0\nversion_dir=cann\n", "ok       CANN 9.1.0: "),
        ("share/info/runtime/version.info", "version_dir=cann\r\nVersion=8.5.0\r\n", "ok       CANN 8.5.0: "),
        ("x86_64-linux/ascend_toolkit_install.info", "name=x\nversion=8.0.RC3\n", "note     CANN 8.0.RC3: "),
        ("other", "", "note     CANN of unknown version: "),
    ],
)
def test_doctor_names_cann_and_the_functions_that_we_lack(tmp_path, file, text, words):
    libraries = tmp_path / "x86_64-linux/lib64"
    libraries.mkdir(parents=True)
    (tmp_path / "lib64").symlink_to(libraries)
    shutil.copy(APP.parent / "newer/libprofapi.so", libraries)
    (tmp_path / file).parent.mkdir(parents=True, exist_ok=True)
    (tmp_path / file).write_text(text)
    environment = {"LD_LIBRARY_PATH": DRIVER["LD_LIBRARY_PATH"] + "/driver", "ASCEND_HOME_PATH": str(tmp_path)}
    found, lacking = (line for line in run("npuprof", "doctor", env=environment).stdout.splitlines() if "CANN" in line)
    assert found.startswith(f"{words}{libraries}/libprofapi.so") and ("not checked" in found) == ("note" in words)
    assert lacking.endswith("are not recorded: MsprofOfALaterRelease")


def test_doctor_reads_the_device_files():
    """In a mount namespace with a /dev of its own, as a user without privileges there."""
    script = "mount -t tmpfs none /dev && : >/dev/davinci0 && chmod 0 /dev/davinci0 && exec unshare -U {}"
    if run("sh", "-c", 'unshare -rm sh -c "$0"', script.format("true"), status=None).returncode:
        pytest.skip("this user may not make namespaces")
    environment = {**DRIVER, "NPUPROF_SIM": "devices=0"}
    told = run("unshare", "-rm", "sh", "-c", script.format("npuprof doctor"), env=environment, status=1).stdout
    assert "permissions: /dev/davinci0: Permission denied" in told and "though /dev has 1" in told


def test_doctor_on_a_sound_machine(tmp_path):
    result = run("npuprof", "doctor", "-o", tmp_path / "new", env={**DRIVER, "NPUPROF_SIM": "chip=310p,devices=2"})
    assert "the collector has every function" in result.stdout
    assert "device 1: Ascend 310P" in result.stdout and "MB free" in result.stdout and not list(tmp_path.iterdir())
