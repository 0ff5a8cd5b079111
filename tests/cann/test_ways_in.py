"""Each way to start a capture, under the real runtime."""

import json
import shlex

import pytest
from collecting import collector_stats
from harness import run
from judging import CLOSE, COLLECTOR, OPEN

WORK = ("time=begin", "kernels=6:Inside", "copies=256", "time=end")
WHOLE_JOB = (*OPEN, *WORK, *CLOSE)


def windowed(start, stop):
    return (*OPEN, "kernels=2:Before", *start, *WORK, *stop, "kernels=2:After", *CLOSE)


def aclprof_job(folder, switches="0x7"):
    start = [f"prof-init={folder}", f"prof-config={switches}:1", "prof=start"]
    return windowed(start, ["prof=stop", "prof=finalize"])


def test_record(cann):
    result = cann.run("npuprof", "record", "-o", cann.output, "--", cann.job, *WHOLE_JOB)
    assert "6 operators on 1 device" in result.stdout + result.stderr
    cann.window().check(kernels=6)


def test_msprof(cann):
    assert cann.run("msprof", f"--output={cann.output}", cann.job, *WHOLE_JOB).stderr == ""
    cann.window().check(kernels=6)


def test_npuprof_env_with_profiler_options(cann):
    script = f'eval "$(npuprof env)"; exec {shlex.join([str(cann.job), *WHOLE_JOB])}'
    assert cann.run("sh", "-c", script, PROFILER_OPTIONS=cann.options()).stderr == ""
    cann.window().check(kernels=6)


def test_acl_json(cann):
    config = cann.folder / "acl.json"
    config.write_text(json.dumps({"profiler": {"switch": "on", "output": str(cann.output)}}))
    cann.run(cann.job, f"init={config}", *WHOLE_JOB[1:], LD_PRELOAD=COLLECTOR)
    # These defaults ask for runtime calls, with which 9.1 also details allocations and copies. No table shows that.
    cann.window().check(kernels=6, warnings=["stream-not-decoded"])


@pytest.mark.parametrize(("switches", "level"), [("0x801", 0), ("0x7", 1)])
def test_aclprof(cann, switches, level):
    assert cann.run(cann.job, *aclprof_job(cann.output, switches), LD_PRELOAD=COLLECTOR).stderr == ""
    cann.window().check(kernels=6, level=level)


def test_a_linked_collector_serves_aclprof(cann):
    cann.run(cann.installation.linked_job, *aclprof_job(cann.output))
    cann.window().check(kernels=6)


def test_a_linked_collector_starts_and_stops(cann):
    start = "start=" + json.dumps({"output_path": str(cann.output), "export": False})
    assert cann.run(cann.installation.linked_job, *windowed([start], ["stop"])).stderr == ""
    cann.window().check(kernels=6)


def test_python_profiler(cann):
    cann.run_in_python(windowed([f"python-start={cann.output}"], ["python-stop"]))
    cann.window().check(kernels=6)


def test_python_import_with_profiler_options(cann):
    cann.run_in_python(WHOLE_JOB, PROFILER_OPTIONS=cann.options())
    cann.window().check(kernels=6)


def test_python_import_serves_a_frameworks_aclprof(cann):
    cann.run_in_python(aclprof_job(cann.output))
    cann.window().check(kernels=6)


def test_ctl(cann):
    options = cann.options(start=False, dynamic=True)
    with cann.running(*windowed(["pause"], ["pause"]), LD_PRELOAD=COLLECTOR, PROFILER_OPTIONS=options) as job:
        job.paused()
        run("npuprof", "ctl", job.pid, "start", env=cann.environment())
        cann.take_times("\n".join(job.advance()))
        run("npuprof", "ctl", job.pid, "stop", env=cann.environment())
        assert job.finish()[1] == ""
    cann.window().check(kernels=6)


def test_an_idle_collector_leaves_nothing(cann):
    assert cann.run(cann.job, *WHOLE_JOB, LD_PRELOAD=COLLECTOR).stderr == ""
    assert not list(cann.folder.glob("**/PROF_*"))


def test_the_capture_and_doctor_name_the_release(cann):
    cann.record(*WHOLE_JOB)
    stats = collector_stats(cann.window().capture)
    assert stats["cann_version"].startswith("{}.{}.".format(*cann.installation.release))
    assert (stats["devices"][0]["sku"], stats["faults"]) == ("Ascend910B3", [])
    report = cann.run("npuprof", "doctor").stdout
    assert f"CANN {stats['cann_version']}" in report and "has every function" in report
