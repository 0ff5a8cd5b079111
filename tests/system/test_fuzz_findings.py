"""What the fuzzers found, each as the smallest input of its kind."""

from forge import Export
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
