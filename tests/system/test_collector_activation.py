"""The ways into the collector from inside a process, and their precedence. threads: tsan"""

import json
import re
import struct
import time

import pytest
from collecting import (
    APP,
    OPEN,
    captures,
    channels,
    collect,
    collector_stats,
    data,
    device_tasks,
    eventually,
    faults,
    launches,
    preloaded,
    records,
    running,
    settings,
    strings,
)
from harness import one, run

WORK = (*OPEN, "switches", "kernels=3:Add", "finalize")
ALREADY_RUNNING, UNSUPPORTED = "expect=100042", "expect=200006"


def test_it_does_nothing_unless_asked(tmp_path):
    for options in ("", '{"start":false}', "{}"):
        result = run(APP, *WORK, env={**preloaded(), "PROFILER_OPTIONS": options}, cwd=tmp_path)
        assert (result.stdout, result.stderr, list(tmp_path.iterdir())) == ("switches 0\n", "", [])
    run(APP, *WORK, env={**preloaded(), "MS_PROFILER_OPTIONS": '{"start":true}'}, cwd=tmp_path)
    assert not list(tmp_path.iterdir())


def test_profiler_options(tmp_path):
    capture, result = collect(tmp_path, *WORK)
    assert (result.stdout, result.stderr) == ("switches 0xc0000000a4000847\n", "")
    assert re.fullmatch(r"PROF_000001_\d{17}_\d{8}[A-R]{8}", capture.name)
    assert (launches(capture), device_tasks(capture)) == ({"Add": 3}, 3)


def test_a_device_opening_is_enough_and_the_folder_stays_put(tmp_path):
    environment = {**preloaded(), "PROFILER_OPTIONS": '{"start":true,"export":false}'}
    run(APP, "device=0", "cd=/", "kernels=2:Add", env=environment, cwd=tmp_path)
    capture = one(tmp_path, "data/PROF_*")
    assert launches(capture) == {"Add": 2} and collector_stats(capture)["finished"]


@pytest.mark.parametrize(
    "options, wanted",
    [
        (
            {
                "profile_memory": True,
                "aicore_metrics": 2,
                "l2_cache": True,
                "profile_framework": None,
                "profile_communication": True,
                "data_process": True,
                "parallel_strategy": False,
                "timeline_limit": 500,
                "sync_enable": True,
                "op_time": True,
            },
            {
                "taskMemory": "on",
                "hardware_mem": "on",
                "ai_core_metrics": "Memory",
                "l2CacheTaskProfiling": "on",
                "hcclTrace": "on",
                "aicpuTrace": "on",
            },
        ),
        ({"aicore_metrics": -1}, {"ai_core_profiling": "off", "prof_level": "level1"}),
        ({"op_time": False}, {"ai_core_profiling": "off", "prof_level": "off"}),
        (
            {
                "aic_metrics": "MemoryUB",
                "profiler_level": "Level1",
                "activities": ["CPU", "NPU"],
                "mstx": True,
                "mstx_domain_include": ["a", "b"],
                "host_sys": ["mem"],
                "pcie": True,
                "with_stack": False,
                "export_type": ["text"],
                "data_simplification": False,
                "record_shapes": True,
            },
            {
                "aiv_metrics": "MemoryUB",
                "msproftx": "on",
                "mstxDomainInclude": "a,b",
                "host_mem_profiling": "on",
                "interconnection_profiling": "on",
            },
        ),
        ({"profiler_level": "Level0"}, {"ai_core_profiling": "off", "prof_level": "level0"}),
        ({"sys_hardware_mem_freq": "20"}, {"memInterval": 50}),
        ({"sys_hardware_mem_freq": 20.0}, {"memInterval": 50}),
        ({"task_time": "l0", "aic_metrics": "Custom:73,0x8"}, {"ai_core_profiling_events": "0x49,0x8"}),
    ],
)
def test_mindspore_keys_and_ours(tmp_path, options, wanted):
    capture, result = collect(tmp_path, *WORK, **options)
    assert result.stderr == ""
    assert {key: settings(capture, "device_0")[key] for key in wanted} == wanted


def test_each_bad_key_is_named_once_and_the_rest_count(tmp_path):
    bad = {"profile_memroy": True, "l2_cache": 1, "aic_freq": 500, "npu_events": "1", "host_sys": ["cpu", "osrt"]}
    capture, result = collect(tmp_path, *WORK, runtime_api=True, **bad)
    lines = result.stderr.splitlines()
    assert len(lines) == len(bad) and all(line.startswith("npuprof: PROFILER_OPTIONS: ") for line in lines)
    for words in (
        "did you mean profile_memory?",
        "l2_cache is 1: expected true or false",
        "aic_freq is 500: expected a whole number from 1 to 100",
        "--l2 counts the standard events",
        "osrt is not supported",
    ):
        assert words in result.stderr
    assert launches(capture) == {"Add": 3}
    assert settings(capture)["runtimeApi"] == settings(capture)["host_cpu_profiling"] == "on"


@pytest.mark.parametrize(
    "text, words",
    [('{"start":true', "line 1, column 13"), ("[1]", "not a JSON object"), ('{"start":"yes"}', "start is")],
)
def test_broken_options_leave_the_program_running(tmp_path, text, words):
    result = run(APP, *WORK, *WORK, env={**preloaded(), "PROFILER_OPTIONS": text}, cwd=tmp_path)
    assert words in result.stderr and result.stderr.count("\n") == 1 and not list(tmp_path.iterdir())


def acl_json(tmp_path, **keys):
    path = tmp_path / "acl.json"
    path.write_text(json.dumps({"profiler": {"switch": "on", "output": str(tmp_path / "acl"), **keys}}))
    return f"init={path}"


def graph_engine(tmp_path, **keys):
    return {"PROFILING_MODE": "true", "PROFILING_OPTIONS": json.dumps({"output": str(tmp_path / "ge"), **keys})}


def test_acl_json(tmp_path):
    result = run(APP, acl_json(tmp_path, sys_hardware_mem_freq=20), *WORK[1:], env=preloaded())
    capture = one(tmp_path, "acl/PROF_*")
    assert (result.stdout, launches(capture)) == ("switches 0xc0000000a4000947\n", {"Add": 3})
    assert (settings(capture)["hardware_mem"], settings(capture)["memInterval"]) == ("on", 50)
    assert run(APP, acl_json(tmp_path, switch="off"), *WORK[1:], env=preloaded()).stdout == "switches 0\n"


def test_profiling_mode(tmp_path):
    result = run(APP, *WORK, env={**preloaded(), **graph_engine(tmp_path)})
    assert (result.stdout, launches(one(tmp_path, "ge/PROF_*"))) == ("switches 0xc000000084000803\n", {"Add": 3})
    result = run(APP, *WORK, env={**preloaded(), "PROFILING_MODE": "true"}, cwd=tmp_path)
    assert (result.stderr, settings(one(tmp_path, "PROF_*"))["aiv_metrics"]) == ("", "PipeUtilization")


def test_the_vendors_launcher(tmp_path):
    config = {
        "result_dir": str(tmp_path),
        "msprofBinPid": 4242,
        "prof_level": "level0",
        "taskTime": "on",
        "acl": "on",
        "ai_core_profiling": "on",
        "ai_core_profiling_mode": "sample-based",
        "ai_core_metrics": "PipeUtilizationExct",
        "aicore_sampling_interval": 20,
        "hardware_mem": "on",
        "hardware_mem_sampling_interval": 50000,
        "delayTime": "",
    }
    log = tmp_path / "log"
    result = run(APP, *WORK, env={**preloaded(sim=f"log={log}"), "PROFILER_SAMPLECONFIG": json.dumps(config)})
    capture = one(tmp_path, "PROF_*")
    assert (result.stderr, (tmp_path / "4242_profiling_output_record").read_text()) == ("", capture.name + "\n")
    stored = settings(capture)
    assert (stored["prof_level"], stored["aicore_sampling_interval"], stored["memInterval"]) == ("level0", 20, 50)
    assert 54 in channels(log, "start") and 53 not in channels(log, "start")


def test_precedence(tmp_path):
    ways = {
        "launcher": {"PROFILER_SAMPLECONFIG": json.dumps({"result_dir": str(tmp_path / "launcher")})},
        "options": preloaded(tmp_path / "options"),
        "acl": {},
        "ge": graph_engine(tmp_path),
    }
    for rank, winner in enumerate(ways):
        environment = {key: value for way in list(ways.values())[rank:] for key, value in way.items()}
        api = (
            (f"acl-init={tmp_path}/api",)
            if winner == "options"
            else (ALREADY_RUNNING, f"acl-init={tmp_path}/api", ALREADY_RUNNING, "acl=Start")
        )
        run(APP, "init" if winner == "ge" else acl_json(tmp_path), *api, *WORK[1:], env={**preloaded(), **environment})
        assert sorted(path.parent.name for path in tmp_path.glob("*/PROF_*")) == sorted(list(ways)[: rank + 1])
    run(
        APP,
        *OPEN,
        UNSUPPORTED,
        f"acl-init={tmp_path}",
        env={**preloaded(), "PROFILING_MODE": "dynamic", "HOME": str(tmp_path)},
    )


@pytest.mark.parametrize("bits, sent", [(0x847, 0xC000000084000847), (0x841, 0xC000000084000841)])
def test_aclprof(tmp_path, bits, sent):
    result = run(
        APP,
        *OPEN,
        "acl=Stop",
        f"acl-init={tmp_path}",
        "expect=100002",
        f"acl-init={tmp_path}",
        "acl-features",
        "acl-set=3:50",
        f"acl-config={bits}:0:0",
        "kernels=1:Before",
        "acl=Warmup",
        "kernels=1:Warm",
        "acl=Start",
        "switches",
        "acl=Start",
        "kernels=2:First",
        "acl=Stop",
        "acl=Stop",
        "kernels=1:Between",
        "acl=Start",
        "kernels=3:Second",
        "acl=Stop",
        "switches",
        "acl=Finalize",
        "acl=Finalize",
        env=preloaded(),
    )
    features = ["ATTR 1 2 all all 1", "AICORE_SHAPE 1 1 all all 1", "MemoryAccess 1 2 all all 1"]
    assert result.stdout.splitlines() == [*features, f"switches {sent:#x}", "switches 0"]
    first, second = captures(tmp_path)
    assert [(launches(c), device_tasks(c)) for c in (first, second)] == [({"First": 2}, 2), ({"Second": 3}, 3)]
    assert second.name.startswith("PROF_000002_") and settings(first)["hardware_mem"] == "on"
    assert settings(first)["ai_core_metrics"] == ("ArithmeticUtilization" if bits & 4 else "")
    assert data(first, "host/unaging.compact.expand_stream_spec")


def test_aclprof_follows_the_devices_that_it_is_told_to(tmp_path):
    run(
        APP,
        *OPEN,
        f"acl-init={tmp_path}",
        "acl-config=0x847:1:1",
        "acl=Start",
        "kernels=1:Unlisted",
        "device=1",
        "kernels=1:Listed",
        "acl=RegisterDeviceCallback",
        "device=2",
        "kernels=1:Later",
        "acl=Stop",
        "kernels=1:After",
        env=preloaded(sim="devices=3"),
    )
    capture = one(tmp_path, "PROF_*")
    assert launches(capture) == {"Listed": 1, "Later": 1}
    assert sorted(path.name for path in capture.glob("device_*")) == ["device_1", "device_2"]


@pytest.mark.parametrize("metrics", [1, 2])
def test_a_framework_gets_its_own_window_beside_profiler_options(tmp_path, metrics):
    job, result = collect(
        tmp_path / "job",
        *OPEN,
        "kernels=2:Before",
        f"acl-init={tmp_path}/own",
        "acl-set=8:cpu,osrt",
        "acl-set=11:10",
        f"acl-config=0x96F:{metrics}:0",
        "acl=Start",
        "kernels=3:Inside",
        "acl=Stop",
        "acl=Finalize",
        "switches",
        "kernels=4:After",
        "finalize",
    )
    own = one(tmp_path, "own/PROF_*")
    assert (launches(own), device_tasks(own)) == ({"Inside": 3}, 3)
    assert (launches(job), device_tasks(job)) == ({"Before": 2, "Inside": 3, "After": 4}, 9)
    assert result.stdout == "switches 0xc0000000a4000847\n"
    assert data(own, "host/unaging.compact.expand_stream_spec")
    # The PMU can count one group at a time, and the framework's comes first.
    own_pmu, job_pmu = (len(data(c, "device_0/ffts_profile.data")) for c in (own, job))
    assert own_pmu and job_pmu == own_pmu // 3 * (9 if metrics == 1 else 6)
    assert set(faults(job)) == (set() if metrics == 1 else {"channel-lent"}) and not faults(own)


def test_the_simulated_framework_survives_profiler_options(tmp_path):
    run(
        "npuprof-sim",
        "run",
        "--steps",
        1,
        "--layers",
        1,
        "--aclprof",
        tmp_path / "own",
        env=preloaded(tmp_path / "job"),
    )
    assert launches(one(tmp_path, "own/PROF_*")) == launches(one(tmp_path, "job/PROF_*")) != {}


def test_a_framework_that_stops_in_an_exit_handler_survives(tmp_path):
    """Its handlers are older than the collector's, so they find the captures finished."""
    handlers = ("at-exit=say=done", "at-exit=acl=Finalize", "at-exit=acl=Stop")
    window = (f"acl-init={tmp_path}/own", "acl=Start", "kernels=2:Inside")
    job, result = collect(tmp_path / "job", *handlers, *OPEN, *window)
    own = one(tmp_path, "own/PROF_*")
    assert (result.stdout, result.stderr) == ("done\n", "")
    assert launches(own) == launches(job) == {"Inside": 2} and collector_stats(own)["finished"]


def marks(capture):
    """Each record's kind of API, piece, event, duration, domain and text."""
    names = strings(capture)
    return [
        (extended, piece, event, end > start, names[domain], text.rstrip(b"\0").decode())
        for extended, piece, event, start, end, domain, text in records(
            capture, "host/aging.additional.msproftx", "24xHH20xI12xQQ8xQ4x156s"
        )
    ]


def test_the_c_api(tmp_path):
    options = json.dumps({"output": str(tmp_path), "export": False})
    result = run(
        APP,
        *OPEN,
        "mark=early",
        "expect=-1",
        "stop",
        "expect=-1",
        'start={"l3":true}',
        f"start={options}",
        "expect=-1",
        "start",
        "step",
        "mark==1+1",
        "range=load",
        "step",
        "stop",
        "path",
        "mark=late",
        env=preloaded(),
    )
    capture = one(tmp_path, "PROF_*")
    assert result.stdout == f"{capture}\n" and "did you mean l2?" in result.stderr
    assert marks(capture) == [(1, 0, 0, False, "default", "=1+1"), (1, 0, 2, True, "default", "load")]
    assert step_marks(capture) == [(1, 0), (1, 1), (2, 0), (2, 1)]


@pytest.mark.parametrize("harm, cause", [("removed", "No such file"), ("replaced", "Not a directory")])
def test_a_stop_gives_the_fault_of_a_capture_that_was_not_written(tmp_path, harm, cause):
    output = tmp_path / "out"
    start = f"start={json.dumps({'output': str(output), 'export': False})}"
    with running(APP, *OPEN, start, "pause", "kernels=3:Add", "expect=-1", "stop", "fault", env=preloaded()) as job:
        job.paused()
        eventually(lambda: (captures(output)[0] / "device_0/info.json.0.done").exists())
        output.rename(tmp_path / "elsewhere")
        if harm == "replaced":
            output.touch()
        fault, told = job.finish()
    assert str(output) in fault and cause in fault and fault in told


def test_a_start_that_gives_up_says_so(tmp_path):
    _, result = collect(tmp_path, "start-in-callback", *OPEN, "expect=-1", "stop", "fault")
    refusal = "cannot start or stop a capture from inside a callback of CANN's"
    assert result.stdout.splitlines() == ["-1", refusal, "no capture of npuprof_start is running"]
    assert result.stderr == f"npuprof: {refusal}\n"


def step_marks(capture):
    return [
        (index, tag) for kind, index, tag in records(capture, "device_0/ts_track.data", "xB14xQ12xH2x") if kind == 10
    ]


def test_msproftx_and_mstx(tmp_path):
    long_text = "é" * 100
    capture, _ = collect(tmp_path / "on", *OPEN, "stamps=old", f"mstx={long_text}", msproftx=True)
    assert marks(capture) == [
        (0, 0, 0, False, "default", "old"),
        (0, 0, 1, True, "default", "old"),
        (0, 0, 2, True, "default", "old"),
        (1, 0, 3, False, "default", "old"),
        (1, 0, 0, False, "default", "é" * 77),
        (1, 1, 0, False, "default", "é" * 23),
        (1, 0, 2, True, "comm", "exchange"),
    ]
    (range_id,) = struct.unpack_from("<Q", data(capture, "host/aging.additional.msproftx"), 6 * 256 + 80)
    assert step_marks(capture) == [(range_id, 12), (range_id, 12)]

    for key, kept in (("mstx_domain_include", "exchange"), ("mstx_domain_exclude", "plain")):
        capture, _ = collect(tmp_path / key, *OPEN, "mstx=plain", mstx=True, **{key: ["comm"]})
        assert [mark[-1] for mark in marks(capture)] == [kept]
    assert marks(collect(tmp_path / "off", *OPEN, "stamps=old", "mstx=new")[0]) == []


@pytest.mark.parametrize("api", ["npuprof", "aclprof"])
def test_a_range_of_steps(tmp_path, api):
    def step(n):
        work = f"kernels={n}:Step{n}"
        return ("step", work) if api == "npuprof" else (f"acl-step={n}:0", work, f"acl-step={n}:1")

    capture, _ = collect(
        tmp_path, *OPEN, "kernels=1:Setup", *(verb for n in range(1, 6) for verb in step(n)), steps="2-3"
    )
    assert (launches(capture), step_marks(capture)) == ({"Step2": 2, "Step3": 3}, [(2, 0), (2, 1), (3, 0), (3, 1)])


def test_delay_and_duration(tmp_path):
    with running(APP, "pause", *OPEN, "tick", env=preloaded(tmp_path, delay=1, duration=1)) as job:
        job.paused()
        init_ns = time.clock_gettime_ns(time.CLOCK_MONOTONIC_RAW)
        job.resume()
        end = eventually(lambda: json.loads((captures(tmp_path)[0] / "host/end_info").read_text()))
    capture = one(tmp_path, "PROF_*")
    began_ns = int(json.loads((capture / "host/start_info").read_text())["clockMonotonicRaw"])
    assert began_ns - init_ns >= 0.99e9 and int(end["clockMonotonicRaw"]) - began_ns >= 0.99e9
    assert launches(capture)["Tick"] > 0


def test_a_component_that_registers_late_is_started(tmp_path):
    capture, _ = collect(tmp_path, *OPEN, "hccl", "kernels=1:Add")
    assert launches(capture) == {"Add": 1}
