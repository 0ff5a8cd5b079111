"""Reads a Perfetto trace in two ways: with Perfetto's trace processor, and by its rules in Python."""

import json
import os
import struct
import zlib
from collections import defaultdict, namedtuple
from pathlib import Path

import pytest
from harness import ns, read_json, run, shared

# Optimising the engine takes seconds, which no trace here repays.
NODE = ("node", "--wasm-lazy-compilation", "--no-wasm-tier-up", "--no-wasm-dynamic-tiering")

Slice = namedtuple("Slice", "process lane name start_ns duration_ns depth")  # an open slice lasts -1
Sample = namedtuple("Sample", "process name ns value")
Trace = namedtuple("Trace", "slices arrows samples")  # each sorted; an arrow is a pair of slices


def engine():
    prefix = os.environ.get("NPUPROF_PERFETTO")
    if not prefix:
        assert not os.environ.get("NPUPROF_REQUIRE_SHARED"), "NPUPROF_PERFETTO is not set"
        pytest.skip("NPUPROF_PERFETTO is not set")
    return next(Path(prefix).rglob("trace_processor.wasm")).parent


def query(path, *selections):
    """For each (columns, source), its rows from the trace processor, which must have found nothing wrong."""
    selections = [*selections, ("name, value", "stats WHERE value AND (severity != 'info' OR name GLOB '*_errors')")]
    sql = [f"SELECT json_array({n}, {columns}) FROM {source}" for n, (columns, source) in enumerate(selections)]
    tables = [[] for _ in selections]
    for line in run(*NODE, shared("tools", "perfetto-sql"), engine(), path, *sql).stdout.split("\n")[:-1]:
        number, *row = json.loads(line)
        tables[number].append(row)
    assert tables.pop() == []
    return tables


def read_with_perfetto(path):
    slices, arrows, samples = query(
        path,
        (
            "s.id, p.name, t.name, s.name, ts, dur, depth",
            "slice s JOIN process_track t ON t.id = track_id JOIN process p USING (upid)",
        ),
        ("slice_out, slice_in", "flow"),
        (
            "p.name, t.name, ts, value",
            "counter JOIN process_counter_track t ON t.id = track_id JOIN process p USING (upid)",
        ),
    )
    by_id = {row[0]: Slice(*row[1:]) for row in slices}
    return Trace(
        sorted(by_id.values()), sorted((by_id[a], by_id[b]) for a, b in arrows), sorted(Sample(*s) for s in samples)
    )


def fields(data):
    """A protobuf message as lists by field number, of integers or bytes."""
    found, at = defaultdict(list), 0

    def varint():
        nonlocal at
        value = shift = 0
        while True:
            byte = data[at]
            at, value, shift = at + 1, value | (byte & 127) << shift, shift + 7
            if byte < 128:
                return value

    while at < len(data):
        tag = varint()
        if tag & 7 == 0:
            found[tag >> 3].append(varint())
        else:
            length = 8 if tag & 7 == 1 else varint()
            found[tag >> 3].append(data[at : at + length])
            at += length
    return found


def packets(data):
    for packet in map(fields, fields(data)[1]):
        yield from packets(zlib.decompress(packet[50][0])) if packet[50] else [packet]


def timed_events(path):
    """The track events in the reader's order, with their tracks and names resolved."""
    tracks, names, events = {}, {}, []
    for packet in packets(Path(path).read_bytes()):
        if packet[13] == [1]:
            names = {}
        for entry in (fields(entry) for interned in packet[12] for entry in fields(interned)[2]):
            names[entry[1][0]] = entry[2][0].decode()
        for track in map(fields, packet[60]):
            name = fields(track[3][0])[6] if track[3] else track[2]
            tracks[track[1][0]] = (*(tracks[track[5][0]] if track[5] else ()), name[0].decode())
        for event in map(fields, packet[11]):
            events.append((packet[8][0], tracks[event[11][0]], names[event[10][0]] if event[10] else None, event))
    return sorted(events, key=lambda event: event[0])


def read_by_rules(path):
    begin, end, instant = [1], [2], [3]
    slices, arrows, samples, stacks, flows = [], [], [], defaultdict(list), {}
    for time, track, name, event in timed_events(path):
        stack = stacks[event[11][0]]
        if event[9] == end:
            index = stack.pop()
            slices[index] = slices[index]._replace(duration_ns=time - slices[index].start_ns)
        elif event[9] in (begin, instant):
            slices.append(Slice(*track, name, time, -1 if event[9] == begin else 0, len(stack)))
            stack += [len(slices) - 1] if event[9] == begin else []
            for flow in event[47]:
                arrows += [(flows[flow], len(slices) - 1)] if flow in flows else []
                flows[flow] = len(slices) - 1
        else:
            value = (
                struct.unpack("<q", struct.pack("<Q", event[30][0])) if event[30] else struct.unpack("<d", event[44][0])
            )
            samples.append(Sample(*track, time, *value))
    return Trace(sorted(slices), sorted((slices[a], slices[b]) for a, b in arrows), sorted(samples))


def json_arrows(events, category="HostToDevice"):
    """The slices at the two ends of each arrow. Viewers draw one arrow for an id, so each must have just two ends."""
    slices = {}
    for event in sorted((e for e in events if e["ph"] in "XB"), key=lambda e: -e.get("dur", 0)):
        slices[event["pid"], event["tid"], event["ts"]] = event
    ends = {"s": {}, "f": {}}
    for event in (e for e in events if e.get("cat") == category):
        assert event["id"] not in ends[event["ph"]]
        ends[event["ph"]][event["id"]] = slices[event["pid"], event["tid"], event["ts"]]
    assert ends["s"].keys() == ends["f"].keys()
    return [(start, ends["f"][number]) for number, start in ends["s"].items()]


def assert_shows_timeline(trace, json_path):
    """The trace has exactly the slices, arrows and counter values of a Chrome JSON timeline."""
    events = read_json(json_path)
    metadata = {(e["name"], e["pid"], e["tid"]): e["args"] for e in events if e["ph"] == "M"}

    def process(e):
        return "{name} ({labels})".format(
            **metadata["process_name", e["pid"], 0], **metadata["process_labels", e["pid"], 0]
        )

    def place(e):
        return process(e), metadata.get(("thread_name", e["pid"], e["tid"]), {"name": str(e["tid"])})["name"]

    def duration_ns(e):
        return -1 if e["ph"] == "B" else ns(e.get("dur", 0))

    slices = [(*place(e), e["name"], ns(e["ts"]), duration_ns(e)) for e in events if e["ph"] in "XBi"]
    assert [s[:5] for s in trace.slices] == sorted(slices)

    starts = {(e["cat"], e["id"]): (*place(e), ns(e["ts"])) for e in events if e["ph"] == "s"}
    arrows = [
        sorted([starts[e["cat"], e["id"]], (*place(e), ns(e["ts"]))])
        for e in events
        if e["ph"] in "ft" and (e["cat"], e["id"]) in starts
    ]
    assert sorted(sorted((s.process, s.lane, s.start_ns) for s in arrow) for arrow in trace.arrows) == sorted(arrows)

    samples = sorted(
        (process(e), f"{e['name']} {key}", ns(e["ts"]), float(value))
        for e in events
        if e["ph"] == "C"
        for key, value in e["args"].items()
        if value != "N/A"
    )
    assert [s[:3] for s in trace.samples] == [s[:3] for s in samples]
    assert [s.value for s in trace.samples] == pytest.approx([s[3] for s in samples], abs=1e-6)
