"""The first-hardware check, on the virtual NPU: it passes a sound machine and names what is wrong with another."""

from harness import LIB, run


def selftest(tmp_path, settings, status, driver=True):
    environment = {"LD_LIBRARY_PATH": str(LIB / "sim") if driver else "", "NPUPROF_SIM": settings}
    result = run(
        "npuprof", "selftest", "--", "npuprof-sim", "run", "--steps=1", cwd=tmp_path, env=environment, status=status
    )
    report = (tmp_path / "npuprof-selftest/selftest.txt").read_text()
    assert report in result.stdout
    return [line for line in report.splitlines() if line.startswith("PROBLEM")], report


def test_a_sound_machine(tmp_path):
    problems, report = selftest(tmp_path, "chip=910b", 0)
    assert (
        problems == [] and "Ascend 910B" in report and "the counters cover" in report and "samplers sent data" in report
    )
    assert "no collective was tried: it needs two devices" in report
    assert "File exists" in run("npuprof", "selftest", "--", "true", cwd=tmp_path, status=1).stderr
    assert (tmp_path / "npuprof-selftest/selftest.txt").read_text() == report


def test_a_run_without_timed_flushes_and_a_collective_over_two_devices(tmp_path):
    problems, report = selftest(tmp_path, "chip=910b,devices=2", 0)
    assert problems == [] and "== npuprof record, without timed flushes\nok " in report
    assert all(f"ok       device {device}: the capture has 1 collective\n" in report for device in (0, 1))


def test_a_counter_channel_that_fails(tmp_path):
    problems, _ = selftest(tmp_path, "chip=910b,fail-start=53", 1)
    assert "PROBLEM  device 0: 0 tasks have PMU counters" in problems


def test_no_driver(tmp_path):
    problems, _ = selftest(tmp_path, "", 1, driver=False)
    assert "no NPU driver" in problems[0]
