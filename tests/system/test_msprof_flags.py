"""msprof takes every flag of the vendor's table in every spelling, and prints the lines that scripts read."""

import json
import os
import shlex

import pytest
from collecting import APP, OPEN, captures, collect, launches, settings
from harness import BIN, LIB, one, run

WORK = (APP, *OPEN, "kernels=3:Add")
DRIVER = {"LD_LIBRARY_PATH": str(LIB / "sim")}
CLOSING = "[INFO] Process profiling data complete. Data is saved in "

# The vendor's table. A switch has the key under which its sample.json says "on" or "off", if ours has that too.
SWITCHES = {
    "ascendcl": "acl",
    "ai-core": "ai_core_profiling",
    "runtime-api": "runtimeApi",
    "task-tsfw": "taskTsfw",
    "task-memory": "taskMemory",
    "aicpu": "aicpuTrace",
    "msproftx": "msproftx",
    "hccl": "hcclTrace",
    "l2": "l2CacheTaskProfiling",
    "instr-profiling": "instrProfiling",
    "sys-cpu-profiling": "cpu_profiling",
    "sys-hardware-mem": "hardware_mem",
    "sys-io-profiling": "io_profiling",
    "sys-interconnection-profiling": "interconnection_profiling",
    "dvpp-profiling": "dvpp_profiling",
    **dict.fromkeys(("ai-vector-core", "model-execution", "task-time", "task-trace", "aicore-shape", "task-block")),
    "sys-profiling": "sys_profiling",
    "sys-pid-profiling": "pid_profiling",
    "sys-lp": "sysLp",
    **dict.fromkeys(("parse", "query", "export", "clear", "analyze")),
}
VALUES = {
    "storage-limit": ["200MB", "4294967295MB"],
    "environment": ["A=1;B=2;", "no equals sign"],
    "duration": [4294967295],
    "aic-mode": ["task-based", "sample-based"],
    "aiv-mode": ["task-based", "sample-based"],
    "aic-metrics": [
        *("ArithmeticUtilization", "PipeUtilization", "PipeUtilizationExct", "Memory", "MemoryL0", "MemoryUB"),
        *("ResourceConflictRatio", "L2Cache", "PipelineExecuteUtilization", "MemoryAccess", "Custom:0X49,8"),
        *("PipeStallCycle", "ScalarRatio"),
    ],
    "aiv-metrics": ["Memory"],
    "nts-metrics": ["PipeUtilization"],
    "npu-events": ["HA:0x1,0x2;SMMU:0x3"],
    "sys-devices": ["all", "0,1"],
    "llc-profiling": ["read", "write", "capacity", "bandwidth"],
    "python-path": ["/usr/bin/python3"],
    "summary-format": ["csv", "json"],
    "type": ["text", "db"],
    "reports": ["reports.json"],
    "sys-mem-serviceflow": ["AIC_DAT,SDMA"],
    "optype": ["Add,MatMul"],
    "rule": ["communication,communication_matrix"],
    "task-time": ["l0", "l1", "l2", "l3"],
    "task-trace": ["l0", "l1", "l2", "l3"],
    "ge-api": ["off", "l0", "l1"],
    "task-block": ["all", "on"],
    "mstx-domain-include": ["default,a"],
    "mstx-domain-exclude": [""],
    "instr-profiling-freq": [300, 30000],
    "sys-period": [1, 2592000],
    "sys-hardware-mem-freq": [1, 100, 10000],
    "iteration-id": [1],
    "model-id": [0],
    "host-sys": ["cpu", "mem", "disk", "network", "osrt", "numa", "cpu,mem,disk,network,osrt"],
    "host-sys-pid": [os.getpid()],
    "host-sys-usage": ["cpu", "mem", "cpu,mem"],
    **{flag: [1, 10] for flag in ("sys-sampling-freq", "sys-pid-sampling-freq")},
    **{flag: [1, 50] for flag in ("sys-cpu-freq", "sys-interconnection-freq", "host-sys-usage-freq")},
    **{flag: [1, 100] for flag in ("aic-freq", "aiv-freq", "sys-io-sampling-freq", "dvpp-freq", "sys-lp-freq")},
}
# These choose the program, the place or the window, and have tests of their own.
OTHERS = ("help", "output", "application", "dynamic", "pid", "delay")


def msprof(folder, *words, **options):
    return run(BIN / "msprof", *words, cwd=folder, **options)


def recorded(folder, *flags):
    """The output, and the one capture, which has the program's kernels."""
    result = msprof(folder, f"--output={folder}", *flags, *WORK)
    capture = one(folder, "PROF_*")
    assert result.stdout.splitlines()[-1] == f"{CLOSING}{capture.resolve()}"
    return result, capture


def script(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    path.chmod(0o755)
    return path


def uncollected(capture):
    findings = json.loads(run("npuprof", "check", "--json", capture).stdout)["findings"]
    return [finding["message"].split()[0] for finding in findings if finding.get("found") == "not-collected"]


@pytest.mark.parametrize("state", ["on", "off"])
def test_every_switch_at_once(tmp_path, state):
    _, capture = recorded(tmp_path, "--dynamic=off", *(f"--{flag}={state}" for flag in SWITCHES))
    sample = settings(capture, "device_0")
    assert {flag: sample[key] for flag, key in SWITCHES.items() if key and sample[key] != state} == {}
    if state == "on":
        assert launches(capture) == {"Add": 3} and one(capture, "*/op_summary*.csv") and one(capture, "msprof_*.db")
        assert {"--ai-vector-core=on", "--sys-io-profiling"} <= set(uncollected(capture))
    else:
        assert uncollected(capture) == []


def test_every_switch_alone(tmp_path):
    """Reaching the program is enough here, and takes no capture."""
    for flag in SWITCHES:
        for state in "on", "off":
            assert "ran\n" in msprof(tmp_path, f"--{flag}", state, "echo", "ran", status=255).stdout, (flag, state)


@pytest.mark.parametrize("turn", range(max(map(len, VALUES.values()))))
def test_every_value(tmp_path, turn):
    (tmp_path / "reports.json").write_text('{"json_process": {"ascend": true}}')
    flags = [f"--{flag}={values[turn]}" for flag, values in VALUES.items() if turn < len(values)]
    _, capture = recorded(tmp_path, "--msproftx=on", "--export=off", *flags)
    assert launches(capture) == {"Add": 3}


def test_every_flag_beside_every_other_mode(tmp_path):
    flags = [f"--{flag}={values[0]}" for flag, values in VALUES.items() if flag not in ("reports", "sys-devices")]
    flags += [f"--{flag}=on" for flag in SWITCHES if flag not in ("parse", "query", "export", "analyze")]
    result = msprof(tmp_path, *flags, "--sys-devices=0,9", "--output=.", env=DRIVER)
    capture = one(tmp_path, "PROF_*")
    assert "there is no device 9" in result.stdout and result.stdout.endswith(f"{CLOSING}{capture.resolve()}\n")
    assert settings(capture, "device_0")["ai_core_profiling_mode"] == "sample-based"
    flags = [
        flag for flag in flags if not flag.startswith(("--host-sys=", "--host-sys-usage=", "--rule", "--model-id"))
    ]
    flags.remove("--iteration-id=1")
    for mode in "parse", "query", "export", "analyze":
        assert msprof(tmp_path, *flags, f"--{mode}=on", "--output=.").stderr == ""


def test_every_shortest_abbreviation(tmp_path):
    """Whatever getopt would complete in the vendor's table, whichever flags we have besides."""
    names = {*SWITCHES, *VALUES, *OTHERS} - {"nts-metrics"}
    for name in names - {"help"}:
        starts = (name[:length] for length in range(1, len(name)))
        shortest = next((start for start in starts if sum(other.startswith(start) for other in names) == 1), name)
        if name != "storage-limit":
            assert f"--{name} needs a value" in msprof(tmp_path, f"--{shortest}", status=255).stderr
    assert "from 200MB" in msprof(tmp_path, "--st=1MB", "true", status=255).stderr
    assert "ambiguous" in msprof(tmp_path, "--sys=on", "true", status=255).stderr
    assert msprof(tmp_path, "--he").stdout == msprof(tmp_path, "-h").stdout == msprof(tmp_path, "--help").stdout
    assert "npuprof" in msprof(tmp_path, "--version").stdout


def test_what_cannot_be_collected_is_said_once_and_is_in_every_ledger(tmp_path):
    flags = ("--host-sys=disk,cpu", "--host-sys=mem,disk", "--npu-events=0x1", "--model-execution=on", "--aiv-freq=1")
    twice = f"{shlex.join(map(str, WORK))}; " * 2
    result = msprof(tmp_path, *flags, "sh", "-c", twice)
    assert result.stderr == "" and result.stdout.count("is not collected") == 2 == len(captures(tmp_path))
    assert result.stdout.count("--model-execution is ignored") == 1 == result.stdout.count(CLOSING)
    for capture in captures(tmp_path):
        assert uncollected(capture) == ["--host-sys=disk", "--npu-events=0x1"]
        assert settings(capture)["host_sys"] == "cpu,mem"


def test_a_system_of_which_nothing_can_be_collected(tmp_path):
    result = msprof(tmp_path, "--host-sys=osrt", f"--host-sys-pid={os.getpid()}", "--sys-period=1")
    assert result.stdout.count("is not collected") == 1
    assert uncollected(one(tmp_path, "PROF_*")) == ["--host-sys=osrt"]


@pytest.mark.parametrize(
    "flags, same_as",
    [
        (["--task-trace=l0"], "l0"),
        (["--task-time=l0", "--task-trace=on"], "l0"),
        (["--task-time=on", "--task-trace=off"], "off"),
    ],
)
def test_the_two_flags_for_the_task_level(tmp_path, flags, same_as):
    result = msprof(tmp_path, *flags, "printenv", "PROFILER_SAMPLECONFIG", status=255)
    assert json.loads(result.stdout.splitlines()[0])["npuprof"]["task-time"] == same_as


def test_values_match_in_any_letter_case(tmp_path):
    flags = ("--l2=ON", "--task-time=L1", "--aic-metrics=memoryl0", "--host-sys=CPU", "--storage-limit=200mb")
    run("npuprof", "record", "-o", tmp_path, "--export=Off", *flags, *WORK)
    msprof(tmp_path, "--export=OFF", "--parse=On", "--type=Db", *flags, *WORK)
    keys = {"l2": "On", "profiler_level": "level1", "aic_metrics": "MEMORYL0", "host_sys": ["Cpu"]}
    _, result = collect(tmp_path / "keys", *WORK[1:], storage_limit="200Mb", activities=["npu"], **keys)
    assert result.stderr == "" and len(captures(tmp_path)) == 2
    for capture in captures(tmp_path) + captures(tmp_path / "keys"):
        sample = settings(capture, "device_0")
        found = [sample[key] for key in ("l2CacheTaskProfiling", "ai_core_metrics", "host_sys", "storageLimit")]
        assert found == ["on", "MemoryL0", "cpu", "200MB"]
    capture, result = collect(tmp_path / "none", *WORK[1:], aic_metrics="AicoreNone")
    assert result.stderr == "" and settings(capture, "device_0")["ai_core_profiling"] == "off"
    (tmp_path / "flag").mkdir()
    msprof(tmp_path / "flag", "--aic-metrics=AicoreNone", *WORK)
    assert settings(captures(tmp_path / "flag")[0], "device_0")["ai_core_profiling"] == "off"


def test_where_the_program_is_found(tmp_path):
    def says(*words):
        return msprof(tmp_path, *words, env={"PATH": f"{tmp_path}/bin:{os.environ['PATH']}"}, status=255).stdout

    script(tmp_path / "both", "#!/bin/sh\necho here\n")
    script(tmp_path / "bin/both", "#!/bin/sh\necho path\n")
    script(tmp_path / "bare", 'echo "no first line" "$@"\n')
    assert says("--application=both").startswith("here\n") and says("both").startswith("path\n")
    assert says("bare", "a b").startswith("no first line a b\n")
    assert says("--application=bash bare  1 ").startswith("no first line 1\n")
    assert says('--application=bare {"a":["b"]} it\'s').startswith('no first line {"a":["b"]} it\'s\n')
    for stray in "more", "-f", "-q":
        assert "go inside --application.\nno first line\n" in says("--application=bare", stray, "--l2=on")
    assert "put the program's arguments inside" in msprof(tmp_path, "--application=sh", "bare", status=255).stderr


def test_without_an_output_folder_the_capture_is_found_beside_the_script_too(tmp_path):
    script(tmp_path / "job/run.sh", shlex.join(map(str, WORK)))
    msprof(tmp_path, "--application=bash job/run.sh")
    assert one(tmp_path, "job/PROF_*").resolve() == one(tmp_path, "PROF_*").resolve()


def test_lines_and_statuses_of_runs_that_fail(tmp_path):
    failed = "[WARNING] An exception has occurred in process App, return code: "
    assert f"{failed}Operation not permitted.\n" in msprof(tmp_path, *WORK, "exit=1").stdout
    assert failed in msprof(tmp_path, "sh", "-c", "kill -9 $$", status=255).stdout
    assert "[ERROR] Failed to find profiling data" in msprof(tmp_path, "true", status=255).stdout
    early = msprof(tmp_path, "--delay=1000", *WORK)
    assert "window never began" in early.stdout and CLOSING not in early.stdout and failed not in early.stdout
    assert "--pid needs --dynamic=on" in msprof(tmp_path, "--pid=1", "true", status=255).stderr
    assert "expected off or on" in msprof(tmp_path, "--ai-vector-core=yes", "true", status=255).stderr


def test_op_hands_over_to_msopprof(tmp_path):
    nowhere = {"PATH": str(tmp_path / "bin"), "ASCEND_TOOLKIT_HOME": str(tmp_path / "cann"), "ASCEND_HOME_PATH": ""}
    words = ("op", "simulator", "--aic-metrics=Roofline", "./a b")
    missing = msprof(tmp_path, *words, env=nowhere, status=255).stderr
    assert "not installed" in missing and "npuprof record" in missing
    script(tmp_path / "bin/msopprof", '#!/bin/sh\nprintf "%s|" path "$@"; exit 7')
    assert msprof(tmp_path, *words, env=nowhere, status=7).stdout == "path|simulator|--aic-metrics=Roofline|./a b|"
    script(tmp_path / "cann/tools/msopt/bin/msopprof", "#!/bin/sh\necho toolkit")
    assert msprof(tmp_path, *words, env=nowhere).stdout == "toolkit\n"
