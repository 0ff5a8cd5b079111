"""NIC, RoCE and the network device's counters. A port of 800 megabits carries 100 MB a second."""

import pytest
from databases import read_database
from forge import RAW_NS, Capture, Export, at
from harness import one, read_csv, run
from torch_records import Recorder, settings
from usage import MB, balance, counters, rows

MS = 1000  # in microseconds
TITLES = b"timestamp bandwidth rxPacket/s rxByte/s rxPackets rxBytes rxErrors rxDropped\n"
OLD_BYTES = 1 << 40


def port_line(turn, port=0, speed=800, ending=None, time=None):
    """Turn T lasts 100 ms and receives 10 T MB/s. Its totals grow by 1000 packets, 10 errors and 20 drops."""
    received = 10_000, 10 * turn * MB, 9000 + 1000 * turn, OLD_BYTES + turn * MB, 10 * turn, 20 * turn
    sent = 2000.5, 50 * MB, 200 * turn, 5 * turn * MB, 0, turn
    time = time or f"{RAW_NS + turn * 10**8}:"
    return " ".join(map(str, (time, speed, *received, *sent, port if ending is None else ending))).encode() + b"\n"


def ports(lines, stem="roce.data"):
    capture = Capture()
    capture.operator(10, 20, "add", 1, 1)
    capture.device[0][stem] = lines
    return capture


@pytest.mark.parametrize(("name", "process"), [("nic", "NIC"), ("roce", "RoCE")])
def test_ports_in_every_output(tmp_path, name, process):
    lines = [TITLES] + [port_line(turn, port, 800 * (1 + port)) for turn in (1, 2, 3) for port in (1, 0)]
    export = Export(ports(lines, f"{name}.data"), tmp_path, "--format", "csv,json,db")
    assert not export.codes and balance(export, f"device_0/{name}.data") == (6, 1, 0)
    assert rows(export, name) == [
        (0, 300 * MS, 800, 20, 10_000, 1, 2, 50, 2000.5, 0, 0.5, 0),
        (0, 300 * MS, 1600, 10, 10_000, 1, 2, 25, 2000.5, 0, 0.5, 1),
    ]
    assert process in [event["args"]["name"] for event in export.timeline() if event["name"] == "process_name"]
    shown = {"Rx Packets": 10_000, "Rx Bandwidth Efficiency": 0.1, "Rx Error Rate": 0.001, "Rx Dropped Rate": 0.002}
    assert counters(export)["Port 0/Rx"][0] == (100 * MS, shown)
    assert counters(export)["Port 1/Tx"][2][1]["Tx Bandwidth Efficiency"] == 0.25
    stored = read_database(one(export.folder, "msprof_*.db"))[1][name.upper()]
    assert len(stored) == 6
    assert stored[1] == {
        **{"deviceId": 0, "timestampNs": at(100 * MS), "bandwidth": 800 * MB, "funcId": 0},
        **{"rxPacketRate": 10_000, "rxByteRate": 10 * MB, "rxPackets": 10_000, "rxBytes": OLD_BYTES + MB},
        **{"txPacketRate": 2000.5, "txByteRate": 50 * MB, "txPackets": 200, "txBytes": 5 * MB},
        **{"rxErrors": 10, "rxDropped": 20, "txErrors": 0, "txDropped": 1},
    }


def test_each_form_of_a_line_across_slices_that_end_anywhere(tmp_path):
    lines = [port_line(1, ending=""), port_line(2, ending="0 1"), port_line(3, time="5000:300000000")]
    text = TITLES + b"".join(lines)
    path = ports([text[i : i + 50] for i in range(0, len(text), 50)]).write(tmp_path, slice_records=1)
    assert rows(Export(path, tmp_path), "roce") == [(0, 300 * MS, 800, 20, 10_000, 1, 2, 50, 2000.5, 0, 0.5, 0)]


@pytest.mark.parametrize("speed", [0, -1, 0xFFFFFFFF])
def test_a_link_that_is_down_has_no_efficiency(tmp_path, speed):
    export = Export(ports([port_line(1, speed=speed)]), tmp_path)
    assert rows(export, "roce")[0][2:5] == ("N/A" if speed else 0, "N/A", 10_000)
    assert set(counters(export)["Port 0/Rx"][0][1]) == {"Rx Packets", "Rx Error Rate", "Rx Dropped Rate"}


def test_a_reset_of_the_totals_adds_no_errors(tmp_path):
    lines = [port_line(turn, time=f"{RAW_NS + n * 10**8}") for n, turn in enumerate([7, 8, 1, 2], 1)]
    assert rows(Export(ports(lines), tmp_path), "roce")[0][5:7] == (1, 2)


def test_a_cut_sums_up_its_own_samples(tmp_path):
    export = Export(ports([port_line(turn) for turn in (1, 2, 3, 4)]), tmp_path, "--from", "150ms", "--to", "350ms")
    assert rows(export, "roce")[0][1:7] == (300 * MS, 800, 25, 10_000, 1, 2)


def test_bad_lines_are_rejected(tmp_path):
    bad = [
        port_line(2)[:40] + b"\n",
        port_line(2, ending="0 0 0"),
        port_line(2, ending="x"),
        port_line(2, port=64),
        port_line(2, speed=-5),
        port_line(2, time="5000:2"),
        port_line(2, time=1 << 62),
    ]
    export = Export(ports([port_line(1), *bad, port_line(3)]), tmp_path, status=3)
    assert balance(export, "device_0/roce.data") == (2, 0, len(bad))
    assert export.codes == {"bad-line", "bad-field", "bad-time"}
    assert rows(export, "roce")[0][3:7] == (20, 10_000, 1, 2)


def netdev_line(turn, scale):
    return " ".join(map(str, [RAW_NS + turn * 10**8] + [(1 << 60) + scale * k for k in range(1, 16)])).encode() + b"\n"


def test_the_network_devices_counters(tmp_path):
    lines = [netdev_line(1, 1), netdev_line(2, 2), b"1 2 3\n", netdev_line(3, 0)]
    export = Export(ports(lines, "netdev_stats.data"), tmp_path, "--format", "db", status=3)
    assert balance(export, "device_0/netdev_stats.data") == (3, 0, 1)
    grown, reset = read_database(one(export.folder, "msprof_*.db"))[1]["NETDEV_STATS"]
    counted = "macTxPfcPkt macRxPfcPkt macTxByte macRxByte macTxBadByte macRxBadByte roceTxPkt roceRxPkt roceTxErrPkt"
    counted += " roceRxErrPkt roceTxCnpPkt roceRxCnpPkt roceNewPktRty nicTxByte nicRxByte"
    assert grown == {
        **{"deviceId": 0, "timestampNs": at(200 * MS)},
        **{name: k for k, name in enumerate(counted.split(), 1)},
        **{"macTxBandwidth": 30, "macRxBandwidth": 40, "nicTxBandwidth": 140, "nicRxBandwidth": 150},
    }
    assert set(reset.values()) == {0, at(300 * MS), None}


@pytest.mark.parametrize("asked", [True, False])
def test_torch_npu_gets_the_tables_that_it_asked_for(tmp_path, asked):
    capture = ports([port_line(1), port_line(2)])
    capture.device[0]["nic.data"] = [port_line(4)]
    capture.write(tmp_path)
    run("npuprof", "analyse", Recorder().save(tmp_path, settings("Level0", _sys_io=asked)))
    output = tmp_path / "ASCEND_PROFILER_OUTPUT"
    found = {path.name: read_csv(path)[0] for path in (output / "nic.csv", output / "roce.csv") if path.exists()}
    used = {name: row["Rx Bandwidth efficiency(%)"] for name, row in found.items()}
    assert used == ({"nic.csv": "40.0", "roce.csv": "15.0"} if asked else {})
    tables = read_database(one(output, "ascend_pytorch_profiler*.db"))[1]
    assert (len(tables["NIC"]), len(tables["ROCE"])) == (1, 2)
