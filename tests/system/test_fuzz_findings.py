"""What the fuzzers found, each as the smallest input of its kind."""

from forge import START_US, Capture, Export
from harness import ns, run
from test_host_samplers import cpu_lines, host, network_lines
from usage import balance, slices


def test_lines_without_the_character_that_is_searched_for(tmp_path):
    streams = {
        "host_syscall.data": ["77.000 ( 0.100 ms): read(fd: 3) = 8"],
        "host_cpu.data": [*cpu_lines(), "10 train R 1"],
        "host_network.data": [*network_lines(), "eth0 1 2 3"],
    }
    export = Export(host(streams), tmp_path, status=3)
    assert slices(export, "OS Runtime API") == [("read", 4242, 0, 100)]
    assert [balance(export, f"host/host_{kind}.data")[2] for kind in ("cpu", "network")] == [1, 1]


def test_a_task_before_1970_is_exported_but_for_perfetto(tmp_path):
    """A board without a battery starts its clock there."""
    forged = Capture()
    forged.operator(-10, 20, "early", 1, 1)
    capture = forged.write(tmp_path)
    for path in capture.glob("*/start_info*"):
        path.write_text(path.read_text().replace(str(START_US), "1"))
    (row,) = Export(capture, tmp_path).table("op_summary")
    assert (ns(row["Task Start Time(us)"]), ns(row["Task Duration(us)"])) == (-9000, 30_000)
    refusal = run("npuprof", "export", capture, "--format=perfetto", status=1).stderr
    assert "a Perfetto trace cannot hold times below 0" in refusal
