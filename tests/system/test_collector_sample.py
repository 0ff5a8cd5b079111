"""Sampling with no application. threads: tsan"""

import json
import os

from collecting import DRIVER, captures, channels, collector_stats, data, eventually, running, settings
from harness import one, run


def test_sample_until_a_signal(tmp_path):
    log = tmp_path / "log"
    environment = {**DRIVER, "NPUPROF_SIM": f"devices=3,log={log}"}
    with running("npuprof", "sample", "-o", tmp_path, "-d", "0,2", "--export=off", env=environment) as job:
        eventually(lambda: data(captures(tmp_path)[0], "device_2/hbm.data"))
        job.terminate()
        assert job.finish()[1] == ""
    capture = one(tmp_path, "PROF_*")
    assert sorted(path.name for path in capture.glob("device_*")) == ["device_0", "device_2"]
    assert set(channels(log, "start")) == {1, 8, 131, 132, 133, 52, 54} and collector_stats(capture)["finished"]
    assert settings(capture, "device_0")["qosEvents"] == "AIC_DAT,AIV_DAT"
    assert "there is no device 7" in run("npuprof", "sample", "-d", "7", env=environment, status=1).stderr


def test_msprof_samples_a_system_for_a_period(tmp_path):
    command = ("msprof", f"--output={tmp_path}", "--export=off", "--sys-devices=all")
    command += ("--host-sys=mem", f"--host-sys-pid={os.getpid()}")
    assert "needs --sys-period" in run(*command, env=DRIVER, status=255).stderr
    assert "--l2 has no effect with no program" in run(*command, "--l2=on", "--sys-period=1", env=DRIVER).stdout
    capture = one(tmp_path, "PROF_*")
    assert data(capture, "device_0/npu_mem.data") and data(capture, "host/host_mem.data")
    assert json.loads((capture / "host/info.json").read_text())["pid"] == str(os.getpid())
