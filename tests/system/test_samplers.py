"""A device's samplers. Counts are chosen so that the rates come out round."""

import struct

import pytest
from forge import RAW_NS, Capture, Export, at, device_tick
from usage import MB, balance, counters, rows

MS = 1000  # in microseconds


def base(platform=5, **sample):
    capture = Capture(platform, **sample)
    capture.operator(10, 20, "add", 1, 1)
    return capture


def count(version, is_hbm, us, value, event, unit):
    if version == 1:
        return struct.pack("<QQII", us, value, event, unit)
    return (
        struct.pack("<8xIIQQ", event, unit, value, at(us))
        if is_hbm
        else struct.pack("<4xIIIQ", value, event, unit, at(us))
    )


def hbm(version=1, stacks=4):
    """32768 accesses are a megabyte, so stack S reads 10 (S + 1) MB/s in one interval and twice that in the next."""
    capture = base(hbm_profiling_events="read,write")
    capture.info["version"] = f"{version}.0"
    capture.device[0]["hbm.data"] = [
        count(version, True, (turn + 1) * 100 * MS, 32768 * (1 if writes else turn * (stack + 1)), writes, stack)
        for turn in range(3)
        for stack in range(stacks)
        for writes in (0, 1)
    ]
    return capture


@pytest.mark.parametrize("version", [1, 2])
def test_hbm_with_any_number_of_stacks(tmp_path, version):
    export = Export(hbm(version, stacks=2), tmp_path)
    assert rows(export, "hbm") == [(0, "Average", 22.5, 10), (0, 0, 15, 10), (0, 1, 30, 10)]
    assert counters(export)["HBM 1/Read"] == [(200 * MS, {"Read(MB/s)": 20}), (300 * MS, {"Read(MB/s)": 40})]


def test_no_rate_spans_a_lost_slice(tmp_path):
    capture = hbm(stacks=1)
    capture.device[0]["hbm.data"].append(count(1, True, 400 * MS, 32768 * 7, 0, 0))
    path = capture.write(tmp_path, slice_records=2)
    for file in path.glob("device_0/data/hbm.data.0.slice_1*"):
        file.unlink()
    assert counters(Export(path, tmp_path, status=3))["HBM 0/Read"] == [(400 * MS, {"Read(MB/s)": 70})]


def test_bad_counts_are_rejected(tmp_path):
    capture = hbm(stacks=1)
    capture.device[0]["hbm.data"] += [count(1, True, 400 * MS, 1, 0, 500), count(1, True, 1 << 60, 1, 0, 0)]
    export = Export(capture, tmp_path, status=3)
    assert balance(export, "device_0/hbm.data") == (6, 0, 2)
    assert rows(export, "hbm")[0] == (0, "Average", 15, 10)


def test_a_cut_sums_up_its_own_samples(tmp_path):
    assert rows(Export(hbm(stacks=1), tmp_path, "--from", "250ms"), "hbm")[0] == (0, "Average", 20, 10)


def ddr(platform):
    capture = base(platform)
    capture.device[0]["ddr.data"] = [
        struct.pack("<5I", turn * 100 * MS, 65536 * (1 + writes), writes, controller, 0xFFFFFFFF)
        for turn in (1, 2, 3)
        for controller in (0, 1)
        for writes in (0, 1)
    ]
    return capture


@pytest.mark.parametrize(("platform", "read"), [(4, 40), (7, 20)])
def test_ddr_adds_its_controllers_at_the_chips_width(tmp_path, platform, read):
    capture = ddr(platform)
    capture.device[0]["ddr.data"].append(struct.pack("<5I", 300 * MS, 1 << 30, 0, 0, 5))
    export = Export(capture, tmp_path)
    assert rows(export, "ddr") == [(0, "Average", read, 2 * read)]
    assert counters(export)["DDR/Read"][0] == (200 * MS, {"Read(MB/s)": read})
    assert export.finding("kind-not-decoded")["field"] == "master"


def llc(version=1, mode="read"):
    capture = base(llc_profiling=mode)
    capture.info["version"] = f"{version}.0"
    for turn in (1, 2):
        for cache in (0, 1):
            values = [200, 56, 10, 10, 150, 10, 50, 20 + 50 * cache]
            for slot, event in enumerate([0x00, 0x01, 0x02, 0x13, 0x20, 0x22, 0x34, 0x36]):
                event += mode == "write" and slot >= 2
                capture.device[0]["llc.data"].append(count(version, False, turn * 100 * MS, values[slot], event, cache))
    return capture


@pytest.mark.parametrize(("version", "mode"), [(1, "read"), (2, "write")])
def test_llc(tmp_path, version, mode):
    export = Export(llc(version, mode), tmp_path)
    assert rows(export, "llc_read_write") == [
        (0, mode, "Average", 37.5, 10),
        (0, mode, 0, 25, 10),
        (0, mode, 1, 50, 10),
    ]
    found = counters(export)
    assert found[f"LLC 1 {mode.title()}/Hit Rate"][0] == (100 * MS, {"Hit Rate(%)": 50})
    assert found[f"LLC 1 {mode.title()}/Throughput"] == [(200 * MS, {"Throughput(MB/s)": 10})]


def links(platform=5):
    """16384 bytes a microsecond are 15625 MB/s."""
    capture = base(platform)
    for turn in (1, 2):
        triples = [16384 * turn, 16384 * 4 * turn, 16384 * 2 * turn] * 7
        triples[3:6], triples[9:12] = [0xFFFFF, 0, 0], [500, 3000 * turn, 1000]
        capture.device[0]["pcie.data"].append(struct.pack("<Q4x21I", RAW_NS + turn * 10**8, *triples))
    capture.device[0]["hccs.data"] = [b"timestamp tx rx\n"] + [
        b"%d: %d %d\n" % (RAW_NS + turn * 10**8, sent * MB, received * MB)
        for turn, sent, received in [(1, 1, 1), (2, 3, 2), (3, 7, 3), (4, 0, 0), (5, 3, 1)]
    ]
    return capture


def test_pcie_and_hccs(tmp_path):
    export = Export(links(), tmp_path / "accumulating")
    assert rows(export, "pcie")[:4] == [
        (0, "Tx_p_avg(MB/s)", 31250, 125000, 62500),
        (0, "Tx_np_avg(MB/s)", 0, 0, 0),
        (0, "Tx_cpl_avg(MB/s)", 31250, 125000, 62500),
        (0, "Tx_latency_avg(us)", 0.5, 6, 1),
    ]
    assert counters(export)["PCIe_post"][0] == (100 * MS, {"Tx": 31250, "Rx": 31250})
    assert rows(export, "hccs") == [(0, "Tx (MB/s)", 40, 20, 30), (0, "Rx (MB/s)", 10, 10, 10)]
    assert [us for us, _ in counters(export)["Tx"]] == [200 * MS, 300 * MS, 500 * MS]
    assert rows(Export(links(1), tmp_path / "averaged"), "pcie")[0] == (0, "Tx_p_avg(MB/s)", 23437.5, 93750, 46875)


def soc(capture, us, kind, body, head=0, stem="stars_soc_profile.data"):
    log = capture.device[0][stem]
    head = struct.pack("<HH4xQ", kind | (len(log) & 15) << 6 | head << 10, 0x6BD3, device_tick(us))
    log.append((head + body).ljust(64, b"\0"))


def soc_910b():
    capture = base(qosEvents="0:AIC,1:SDMA")
    for turn in (1, 2):
        for link in (0, 1):
            soc(capture, turn * 100 * MS, 25, struct.pack("<2xH12x8I", link, *[(link + 1) * k * MB for k in range(8)]))
    soc(capture, 50, 26, struct.pack("<2xH12x4Q", 0, 6, 1, 3, 4))
    soc(capture, 50, 26, struct.pack("<2xH12x4Q", 1, 2, 5, 3, 4))
    soc(capture, 60, 27, struct.pack("<2xH12x2Q", 3, 11, 12), head=63)
    soc(capture, 60, 27, struct.pack("<2xH12x2Q", 2, 21, 22), head=34)
    soc(capture, 70, 28, struct.pack("<16xH", 9 << 3 | 5))
    capture.device[0]["qos.data"].append(struct.pack("<16xQ10I", device_tick(80), *range(30, 40)))
    return capture


def test_the_socs_samplers(tmp_path):
    capture = soc_910b()
    soc(capture, 90, 26, struct.pack("<2xH12x4Q", 0, 0, 7, 0, 0), stem="stars_soc.data")
    soc(capture, 95, 31, b"")
    export = Export(capture, tmp_path)
    found = counters(export)
    assert found["rsp_rx"] == [(200 * MS, {"die 0": 10, "die 1": 20})]
    assert found["dat_tx"] == [(200 * MS, {"die 0": 70, "die 1": 140})]
    assert found["read_bandwidth"] == [(50, {"value": 5}), (90, {"value": 7})]
    assert found["write_bandwidth"][0] == (50, {"value": 6})
    assert (found["write_ost"][0], found["read_ost"][0]) == ((50, {"value": 3}), (50, {"value": 4}))
    assert found["PA Link Tx"] == [(60, {"PA Link ID": 3, "PA Link Tx": 12})]
    assert found["PCIE Write Bandwidth"] == [(60, {"PCIE ID": 2, "PCIE Write Bandwidth": 21})]
    assert found["L2 Buffer Bw Level"] == [(70, {"L2 Buffer Bw Level": 9})]
    assert found["Mata Bw Level"] == [(70, {"Mata Bw Level": 5})]
    assert found["QoS 1:SDMA"] == [(80, {"value": 31})]
    assert export.finding("kind-not-decoded")["found"] == "31"


def soc_950():
    capture = base(15, qosEvents="0:AIC,1:SDMA")
    for turn in (1, 2):
        soc(capture, turn * 100 * MS, 25, struct.pack("<12x4I4x4I", *[k * MB for k in range(8)]), head=2)
    for die in (0, 1):
        soc(capture, 50, 24, struct.pack("<8x10I", *range(10 * die, 10 * die + 10)), head=die)
        soc(capture, 60, 27, struct.pack("<QQ", 21, (1 << 64) - 1 if die else 22), head=die)
        soc(capture, 70, 29, struct.pack("<8x20H", *[0] * 11, 1650 - die, *[0] * 8), head=die)
    return capture


def test_the_950_samples_by_die(tmp_path):
    found = counters(Export(soc_950(), tmp_path))
    assert (found["dat_rx"], found["req_tx"]) == ([(200 * MS, {"U-DIE0": 30})], [(200 * MS, {"U-DIE0": 40})])
    assert found["QoS 1:SDMA"] == [(50, {"die 0": 3, "die 1": 13})]
    assert found["PCIE Read Bandwidth"] == [(60, {"U-Die0": 22})]
    assert found["AI Core Freq Die 1"] == [(70, {"MHz": 1649})]


def soc_pmu(platform=5):
    events = "0xfb,0xfc,0x90,0x91,0x9c" if platform == 5 else "0x00,0x81,0x82,0x83,0x74,0x75"
    capture = base(platform, npuEvents="HA:0x00;SMMU:0x2,0x8a,0x8c,0x8d", l2CacheTaskProfilingEvents=events)
    for kind, values in [(2, [1, 8, 3, 4]), (4, [17]), (1, [100, 0, 0, 0, 25])]:
        ids = struct.pack("<8x4H", 0, 1, 1, kind) if platform == 5 else struct.pack("<6x3HI", kind, 0, 1, 1)
        capture.device[0]["socpmu.data"].append(ids + struct.pack("<8Q", *values, *[0] * (8 - len(values))))
    return capture


@pytest.mark.parametrize("platform", [5, 15])
def test_the_socs_counters_by_task(tmp_path, platform):
    export = Export(soc_pmu(platform), tmp_path)
    assert rows(export, "soc_pmu") == [(0, 1, 1, 0.875, 0.125, "add")]
    assert rows(export, "page_fault") == [(0, 1, 1, 17, "add")]
    assert rows(export, "l2_cache") == [(0, 1, 1, "N/A", 0.25, "add")]


def core_samples(platform):
    """At 1000 MHz a core has a million cycles between samples."""
    wide = platform == 15
    events = "0x501,0x301,0x1,0x701,0x202,0x203,0x34,0x35,0x714" if wide else "0x8,0xa,0x9,0xb,0xc,0xd,0x54,0x55"
    settings = {f"{side}_profiling_mode": "sample-based" for side in ("ai_core", "aiv")}
    capture = base(platform, **settings, ai_core_profiling_events=events, aiv_profiling_events=events)
    for turn in (1, 2):
        for core, cycles in [(0, 500_000), (1, 250_000)] + [(40, 100_000)] * (platform != 1):
            values = [50_000, 100_000, 25_000, 0, 50_000 * turn, 0, 1000, 10] + [0, 0] * wide
            time = device_tick(turn * MS) if wide else RAW_NS + turn * 10**6
            record = struct.pack(f"<B7x{len(values)}QQQBB6x", 1, *values, cycles, time, events.count("x"), core)
            capture.device[0][capture.pmu].append(record)
    return capture


@pytest.mark.parametrize("platform", [1, 5, 15])
def test_sample_based_counters(tmp_path, platform):
    export = Export(core_samples(platform), tmp_path)
    cube = export.table("ai_core_utilization")
    assert [(row["Core ID"], row["mac_ratio"], row["mte2_ratio"], row["icache_miss_rate"]) for row in cube] == [
        ("Core0", "0.2", "0.15", "0.01"),
        ("Core1", "0.4", "0.3", "0.01"),
        ("Average", "0.3", "0.225", "0.01"),
    ]
    assert cube[0]["memory_bound"] == "0.75"
    assert not any("time" in title or "cycles" in title for title in cube[0])
    assert counters(export)["Core 1"] == [(2 * MS, {"Utilization(%)": 25})]
    assert "aicore_time(us)" not in export.table("op_summary")[0]
    if platform != 1:
        vector = export.table("ai_vector_core_utilization")[0]
        assert (vector["Core ID"], vector["vec_ratio"]) == ("Core40", "0.5")


def test_voltages_start_from_the_drivers_history_and_follow_a_cut(tmp_path):
    def changes(quantity, *entries):
        body = b"".join(struct.pack("<QI4x", device_tick(us), value) for us, value in entries)
        return (struct.pack("<II", len(entries), quantity) + body).ljust(888, b"\0")

    capture = base()
    capture.device[0]["lpmInfoConv.data"] = [changes(1, (-90, 700), (-50, 775), (300, 725)), changes(2, (500, 850))]
    path = capture.write(tmp_path)
    whole = counters(Export(path, tmp_path))
    assert whole["Aicore Voltage"] == [(0, {"mV": 775}), (300, {"mV": 725}), (10**7, {"mV": 725})]
    assert whole["Bus Voltage"] == [(500, {"mV": 850}), (10**7, {"mV": 850})]
    cut = counters(Export(path, tmp_path, "--from=5us", "--to=200us"))
    assert cut["Aicore Voltage"] == [(5, {"mV": 775}), (200, {"mV": 775})]
    assert "Bus Voltage" not in cut
