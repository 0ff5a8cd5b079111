"""Timelines of awkward shapes keep their times, depths and arrows in a Perfetto trace. threads: tsan"""

import random

import pytest
from harness import BUILD, run
from traces import read_by_rules, read_with_perfetto

EPOCH_NS = 1_784_177_248_212_645_907  # no double holds it
both_readers = pytest.mark.parametrize("read", [read_by_rules, read_with_perfetto])


def write(folder, *timelines, jobs=2, flags=(), status=0):
    """Each timeline is (title, shift, events); an event is (kind, tid, start, end, name) and perhaps a flow."""
    lines = []
    for title, shift_ns, events in timelines:
        lines += [" ".join(map(str, (*event, 0)[:6])) for event in events] + [f"T {title} {shift_ns}"]
    folder.mkdir(exist_ok=True)
    (folder / "input").write_text("\n".join(lines) + "\n", errors="surrogateescape")
    with open(folder / "input") as stdin:
        result = run(BUILD / "tests" / "write_trace", folder, jobs, *flags, stdin=stdin, status=status)
    return result if status else folder / "trace.pftrace"


def spans(trace):
    return {s.name: (s.start_ns - EPOCH_NS, s.duration_ns, s.depth) for s in trace.slices}


@both_readers
def test_shapes_worked_out_by_hand(tmp_path, read):
    events = [
        ("X", 1, 100, 130, "second", -1),  # listed before the kernel that ends as it starts
        ("X", 1, 0, 100, "first", -1),
        ("X", 2, 0, 10, "child"),  # listed before the parent that starts with it
        ("X", 2, 0, 50, "parent", 1),
        ("X", 3, 0, 100, "early", -2),  # its launch seems to come later
        ("X", 3, 50, 170, "overlapping", -3),  # its launch is not in the trace
        ("X", 4, 5, 6, "launch", 2),
        ("B", 5, 10, 0, "hung"),
        ("X", 5, 20, 30, "after"),
        ("X", 6, 7, 9, "bad\udcff\udcc3name"),
        ("C", 0, 40, -5, "Level"),
    ]
    trace = read(write(tmp_path, ("job", EPOCH_NS, events)))
    assert spans(trace) == {
        "first": (0, 100, 0),
        "second": (100, 30, 0),
        "parent": (0, 50, 0),
        "child": (0, 10, 1),
        "early": (0, 100, 0),
        "overlapping": (50, 120, 0),
        "launch": (5, 1, 0),
        "hung": (10, -1, 0),
        "after": (20, 10, 0),
        "bad\ufffd\ufffdname": (7, 2, 0),
    }
    assert {s.lane for s in trace.slices if s.name in ("early", "overlapping")} == {"3"}
    arrows = sorted(sorted(s.name for s in arrow) for arrow in trace.arrows)
    assert arrows == [["early", "launch"], ["first", "parent"], ["parent", "second"]]
    assert trace.samples == [("job: Process (CPU)", "Level value", EPOCH_NS + 40, -5)]


@both_readers
def test_random_slices_with_many_ties(tmp_path, read):
    rng = random.Random(7)
    events = []
    for n in range(6000):
        kind, start = rng.choices("XiB", [90, 9, 1])[0], rng.randrange(40)
        flow = rng.choice([0, -rng.randrange(1, 200)]) if n >= 200 else n
        events.append((kind, rng.randrange(150), start, start + rng.choice([0, 1, 2, 5, 20]), f"s{n}", flow))
    rng.shuffle(events)
    trace = read(write(tmp_path, ("job", EPOCH_NS, events)))
    wanted = {name: (start, {"X": end - start, "i": 0, "B": -1}[kind]) for kind, _, start, end, name, _ in events}
    assert {name: span[:2] for name, span in spans(trace).items()} == wanted
    arrows = sorted(sorted([f"s{-flow}", name]) for *_, name, flow in events if flow < 0)
    assert sorted(sorted(s.name for s in arrow) for arrow in trace.arrows) == arrows


@pytest.mark.parametrize("order", ["by start", "by end", "backwards", "shuffled"])
def test_a_long_lane_nests_in_any_order(tmp_path, order):
    """Thousands of events are planned at a time, and ties and parents reach across those borders."""
    wanted = {"all": (0, 60_000, 0)}
    for n in range(6000):
        wanted |= {f"call{n}": (10 * n, 10, 1), f"head{n}": (10 * n, 4, 2), f"tail{n}": (10 * n + 4, 6, 2)}
    wanted["across"] = (5, 59_990, 0)  # it nests in no call, so it has a track to itself
    events = [("X", 1, start, start + length, name) for name, (start, length, _) in wanted.items()]
    keys = {"by start": lambda e: e[2], "by end": lambda e: e[3], "backwards": lambda e: -e[2]}
    rng = random.Random(3)
    events.sort(key=keys.get(order, lambda _: rng.random()))
    assert spans(read_by_rules(write(tmp_path, ("job", EPOCH_NS, events)))) == wanted


def test_a_reused_flow_id_leads_from_its_latest_start(tmp_path):
    events = [
        ("X", 2, 5, 6, "too_early", -1),
        ("X", 2, 35, 36, "second_kernel", -1),
        ("X", 1, 30, 31, "second_launch", 1),
        ("X", 1, 10, 11, "first_launch", 1),
        ("X", 2, 15, 16, "first_kernel", -1),
        ("X", 1, 50, 51, "launch_of_nothing", 1),
    ]
    trace = read_by_rules(write(tmp_path, ("job", 0, events)))
    assert [(a.name, b.name) for a, b in trace.arrows] == [
        ("first_launch", "first_kernel"),
        ("second_launch", "second_kernel"),
        ("too_early", "first_launch"),
    ]


@both_readers
def test_nesting_deeper_than_the_reader_allows_continues_on_another_track(tmp_path, read):
    events = [("X", 1, 0, 2000 - n, f"d{n}") for n in reversed(range(600))]
    trace = read(write(tmp_path, ("job", EPOCH_NS, events)))
    assert spans(trace) == {f"d{n}": (0, 2000 - n, n % 250) for n in range(600)}


@both_readers
def test_ranks_keep_their_arrows_apart(tmp_path, read):
    events = [("X", 1, 10, 20, "launch", 1), ("X", 2, 30, 40, "kernel", -1)]
    trace = read(write(tmp_path, ("a", 0, events), ("b", -7, events)))
    assert [(a.process, a.start_ns, b.process, b.start_ns) for a, b in trace.arrows] == [
        ("a: Process (CPU)", 10, "a: Process (CPU)", 30),
        ("b: Process (CPU)", 3, "b: Process (CPU)", 23),
    ]


def test_a_launch_with_more_arrows_than_a_compressed_packet_holds(tmp_path):
    events = [("X", 1, 0, 1, "launch", 1)] + [("X", 2, 2 + n, 3 + n, "kernel", -1) for n in range(50_000)]
    one_thread, four_threads = (write(tmp_path / str(jobs), ("job", 0, events), jobs=jobs) for jobs in (1, 4))
    assert one_thread.read_bytes() == four_threads.read_bytes()
    arrows = read_by_rules(one_thread).arrows
    assert [(a.name, b.start_ns) for a, b in arrows] == [("launch", 2 + n) for n in range(50_000)]


@pytest.mark.parametrize(("shift_ns", "flags", "cause"), [(-11, (), "below 0"), (0, ("cancelled",), "interrupted")])
def test_a_failure_leaves_no_file(tmp_path, shift_ns, flags, cause):
    result = write(tmp_path, ("job", shift_ns, [("X", 1, 10, 20, "kernel")]), flags=flags, status=1)
    assert cause in result.stderr
    assert [path.name for path in tmp_path.iterdir()] == ["input"]
