"""Every figure of a report on real data, against one that is computed here from the vendor's tables and timelines."""

import bisect
import math
import statistics
from collections import defaultdict
from decimal import Decimal

import pytest
from harness import ns, one, read_csv, read_json, read_text, shared
from reports import columns, report

CAPTURES = [
    "310b-addcmul-2024",
    "910b-div-nodeinfo-2026",
    "910b-eye-aclnn-2025",
    "910b-matmul-ascendc-2026",
    "910b-pypto-add-mix-2026",
    "910b-spmm-l2cache-2026",
    "910b-torch-div-multislice-2026",
    "910b-torch-qwen-l0-2026",
]
PIPES = {"cube": "mac", "vector": "vec", "scalar": "scalar", "mte1": "mte1", "mte2": "mte2", "mte3": "mte3"}
PIPES["fixpipe"] = "fixpipe"


class Kernel:
    def __init__(self, row):
        def cell(*titles):
            return next((row[title] for title in titles if title in row), "N/A")

        self.row, self.name, self.shapes = row, cell("Op Name", "Name"), cell("Input Shapes").strip('"')
        self.communicates = cell("Task Type", "Accelerator Core") == "HCCL"
        in_name = self.name.split("_")[-1] if self.name.startswith("aclnn") else self.name
        self.type = in_name if cell("OP Type", "Type") == "N/A" else cell("OP Type", "Type")
        self.name = self.type if self.communicates else self.name
        self.start, self.ns = (
            ns(cell("Task Start Time(us)", "Start Time(us)")),
            ns(cell("Task Duration(us)", "Duration(us)")),
        )
        self.busy = {}
        for pipe, stem in PIPES.items():
            titles = [f"aic_{stem}_ratio", f"aiv_{stem}_ratio", f"{stem}_exe_ratio"]
            if ratios := [min(float(row[title]), 1) for title in titles if row.get(title, "N/A") != "N/A"]:
                self.busy[pipe] = max(ratios)
        # The vendor's table does not say which of PyPTO's tasks ran on the AI CPU, but they have no counters.
        self.core = "AI_CPU" if self.name.startswith("PYPTO") and not self.busy else "N/A"


def grouped(items, key):
    groups = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return groups


def union(kernels):
    spans = []
    for start, end in sorted((k.start, k.start + k.ns) for k in kernels):
        if spans and start <= spans[-1][1]:
            spans[-1][1] = max(spans[-1][1], end)
        else:
            spans.append([start, end])
    return spans


def assert_statistics(row, values, slack):
    values = sorted(values)
    expected = {
        "min_us": values[0],
        "mean_us": statistics.mean(values),
        "median_us": statistics.median(values),
        "p99_us": values[math.ceil(len(values) * 99 / 100) - 1],
        "max_us": values[-1],
    }
    assert row["count"] == len(values)
    assert {key: ns(row[key]) for key in expected} == pytest.approx(expected, abs=slack + 0.5)


def check_operators(source, kernels, slack):
    total = sum(k.ns for k in kernels)
    for by, field in (("type", "type"), ("name", "name"), ("shape", "shapes")):
        groups = grouped(kernels, lambda k, field=field: (k.type, getattr(k, field), k.core))
        rows = report(source, "--by", by, "--show", "operators")["operators"]
        assert len(rows) == len(groups) and rows == sorted(rows, key=lambda row: -row["total_us"])
        for row in rows:
            durations = [k.ns for k in groups[row["type"], row[field], row["core"]]]
            assert_statistics(row, durations, slack)
            assert ns(row["total_us"]) == pytest.approx(sum(durations), abs=slack * len(durations))
            assert float(row["share_percent"]) == pytest.approx(100 * sum(durations) / total, abs=0.01)


def check_pipes(answer, kernels, pipes=PIPES):
    groups = grouped([k for k in kernels if any(k.busy.values())], lambda k: (k.name, k.shapes))
    assert len(answer["pipes"]) == len(groups)
    for row in answer["pipes"]:
        own = groups[row["name"], row["shapes"]]
        busy = {
            pipe: 100 * sum(k.busy[pipe] * k.ns for k in own) / sum(k.ns for k in own)
            for pipe in pipes
            if pipe in own[0].busy
        }
        shown = {pipe: float(row[f"{pipe}_percent"]) for pipe in pipes if row[f"{pipe}_percent"] != "N/A"}
        assert shown == pytest.approx(busy, abs=0.02)
        assert pipes is not PIPES or row["limit"] == max(busy, key=busy.get)


def check_time(answer, kernels, slack):
    busy, computing = union(kernels), union(k for k in kernels if not k.communicates)
    elapsed, busy_ns, compute_ns = busy[-1][1] - busy[0][0], *(sum(b - a for a, b in u) for u in (busy, computing))
    figures = [ns(answer["overview"][key]) for key in ("elapsed_us", "compute_us", "exposed_us", "idle_us")]
    assert figures == pytest.approx(
        [elapsed, compute_ns, busy_ns - compute_ns, elapsed - busy_ns], abs=slack * len(kernels)
    )
    gaps = sorted((b[0] - a[1] for a, b in zip(busy, busy[1:], strict=False)), reverse=True)[:100]
    assert [ns(row["duration_us"]) for row in answer["gaps"]] == pytest.approx(gaps, abs=2 * slack)


def follow_arrows(events, category, slices, kernels):
    """For each arrow to a kernel: the thread and the start of the slice that it comes from, and the kernel."""
    by_start = {k.start + shift: k for shift in (-1, 1, 0) for k in kernels}
    begins = sorted((e["tid"], ns(e["ts"])) for e in slices)
    # In older timelines an arrow starts inside its launch, not at the beginning.
    return [
        (*begins[bisect.bisect(begins, (start["tid"], ns(start["ts"]))) - 1], by_start[ns(end["ts"])])
        for arrow in grouped([e for e in events if e.get("cat") == category], lambda e: e["id"]).values()
        for start in arrow
        for end in arrow
        if (start["ph"], end["ph"]) == ("s", "f") and ns(end["ts"]) in by_start
    ]


def check_calls(rows, slices, launches, slack):
    """Without launches, only the host's side is checked."""
    groups = grouped(slices, lambda e: (e["args"].get("level", "framework"), e["name"].split("@")[-1]))
    assert sorted(columns(rows, "level", "name")) == sorted(groups)
    for row in rows:
        own = groups[row["level"], row["name"]]
        assert row["count"] == len(own)
        assert ns(row["host_us"]) == pytest.approx(sum(ns(e["dur"]) for e in own), abs=len(own) * (slack + 1))
        marks = [(e["tid"], ns(e["ts"]) + d, side, None) for e in own for d, side in ((0, -1), (ns(e["dur"]), 1))]
        depth, inside = 0, []
        for _, _, side, launched in sorted(marks + [(tid, at, 0, k) for tid, at, k in launches], key=lambda m: m[:3]):
            depth -= side
            inside += [launched.ns] if launched and depth else []
        if "launch" in row["name"].lower() and not inside:
            # The runtime's own launch lies within the call that the arrow starts from.
            begins = sorted((e["tid"], ns(e["ts"])) for e in own)
            ends = {(e["tid"], ns(e["ts"])): ns(e["ts"]) + ns(e["dur"]) for e in slices}
            inside = [
                k.ns
                for tid, at, k in launches
                if bisect.bisect(begins, (tid, ends[tid, at])) > bisect.bisect_left(begins, (tid, at))
            ]
        if launches:
            assert row["kernels"] == len(inside), row
            assert ns(row["device_us"]) == pytest.approx(sum(inside), abs=slack * len(inside))


def check_host(answer, kernels, events, slack):
    """A kernel that is launched directly has no arrow in the vendor's timeline."""
    calls = [e for e in events if e["ph"] == "X" and "level" in e.get("args", {})]
    launches = follow_arrows(events, "HostToDevice", calls, kernels)
    launches = launches if len(launches) == len(kernels) else []
    check_calls([row for row in answer["calls"] if row["level"] != "framework"], calls, launches, slack)
    delays = grouped(launches, lambda launch: launch[2].row["Stream ID"])
    assert not launches or len(answer["launches"]) == len(delays)
    for row in answer["launches"] if launches else []:
        assert_statistics(row, [k.start - at for _, at, k in delays[str(row["stream"])]], 2 * slack)


def check_memory(answer, totals, blocks):
    records = [row for row in totals if row["Component"] == "PTA+GE"]
    peak = max(records, key=lambda row: Decimal(row["Total Allocated(MB)"]))
    assert answer["overview"]["peak_memory_bytes"] == Decimal(peak["Total Allocated(MB)"]) * 2**20
    held, at = defaultdict(int), ns(peak["Timestamp(us)"])
    for row in blocks:
        if ns(row["Allocation Time(us)"]) <= at and (not row["Release Time(us)"] or at < ns(row["Release Time(us)"])):
            held[row["Name"] or "(unnamed)"] += Decimal(row["Size(KB)"]) * 1024
    held["(allocated before the capture)"] = answer["overview"]["peak_memory_bytes"] - sum(held.values())
    assert {row["owner"]: row["bytes"] for row in answer["owners"] if row["measure"] == "allocated"} == held


@pytest.mark.parametrize("name", CAPTURES)
def test_capture(name, tmp_path):
    source, expected = shared("captures", name, "input"), shared("captures", name, "expected")
    kernels = [Kernel(row) for row in read_csv(one(expected, "op_summary.csv*"))]
    # The vendor rounds times through doubles, by a nanosecond.
    answer, slack = report(source), 1
    assert columns([answer["overview"]], "capture", "operators") == [("whole", len(kernels))]
    check_operators(source, kernels, slack)
    # The vendor loses the vector side of a MIX kernel that was launched directly, so only the cube's own pipes compare.
    check_pipes(answer, kernels, ["cube", "mte1", "fixpipe"] if "pypto" in name or "spmm" in name else PIPES)
    (tmp_path / "op_summary.csv").write_text(read_text(one(expected, "op_summary.csv*")))
    check_pipes(report(tmp_path), kernels)
    check_time(answer, kernels, slack)
    if name.startswith("910b"):
        check_host(answer, kernels, read_json(one(expected, "msprof.json*")), slack)


def test_captures_without_kernels():
    assert report(shared("captures", "310b-spence-nokernel-2024", "input"))["operators"] == []
    died = report(shared("captures", "310b-unparsed-hostonly-2024", "input"), status=3)
    assert columns([died["overview"]], "capture", "operators", "elapsed_us") == [("damaged", 0, "N/A")]


def test_a_910_job_against_mindspore():
    capture = shared("captures", "910-job-hwts-2020")
    answer = report(capture / "input", "--by", "name", status=None)
    assert columns([answer["overview"]], "operators") == [(2817,)] and len(answer["operators"]) == 199
    steps = read_csv(capture / "expected-mindspore/step_trace_raw_1_detail_time.csv")[:-1]
    ends = [ns(row["start_us"] + row["duration_us"]) + int(answer["overview"]["origin_ns"]) for row in answer["steps"]]
    assert [end - ends[0] for end in ends[-len(steps) :]] == [
        10 * (int(row["end_point"]) - int(steps[0]["end_point"])) for row in steps
    ]


def test_a_torch_npu_folder_against_its_own_analysis():
    capture = shared("captures", "910b-torch-qwen-made-framework")
    answer, expected = report(capture / "input"), capture / "expected-pytorch"
    kernels = [Kernel(row) for row in read_csv(expected / "kernel_details.csv.gz")]
    steps = grouped([k for k in kernels if k.row["Step Id"]], lambda k: int(k.row["Step Id"]))
    assert columns(answer["steps"], "step", "kernels") == [(step, len(own)) for step, own in steps.items()]
    for row, vendor in zip(answer["steps"], read_csv(expected / "step_trace_time.csv"), strict=True):
        assert float(row["compute_us"]) == pytest.approx(float(vendor["Computing"]), abs=row["kernels"] / 1000)
    events = read_json(expected / "trace_view.json.gz")
    operators = [e for e in events if e.get("cat") == "cpu_op"]
    calls = [row for row in answer["calls"] if row["level"] == "framework"]
    check_calls(calls, operators, follow_arrows(events, "async_npu", operators, kernels), 1)
    check_memory(answer, read_csv(expected / "memory_record.csv.gz"), read_csv(expected / "operator_memory.csv.gz"))


def rank_tables(rank):
    return shared("exports", "pytorch-2-ranks", f"rank{rank}_ascend_pt", "ASCEND_PROFILER_OUTPUT")


@pytest.mark.parametrize("rank", [0, 1])
def test_pytorch_rank(rank):
    tables = rank_tables(rank)
    kernels, answer = [Kernel(row) for row in read_csv(tables / "kernel_details.csv")], report(tables.parent)
    events = read_json(tables / "trace_view.json")
    check_operators(tables.parent, kernels, 0)
    check_pipes(answer, kernels)
    check_time(answer, kernels, 0)
    check_host(answer, kernels, events, 0)

    (step,), (vendor,) = answer["steps"], read_csv(tables / "step_trace_time.csv")
    titles = {"step": "Step", "duration_us": "Stage", "compute_us": "Computing", "idle_us": "Free"}
    titles |= {"exposed_us": "Communication(Not Overlapped)", "communication_us": "Communication"}
    assert [float(step[key]) for key in titles] == pytest.approx([float(vendor[t]) for t in titles.values()], abs=0.25)

    operators = [e for e in events if e.get("cat") == "cpu_op"]
    calls = {row["name"]: row for row in answer["calls"] if row["level"] == "framework"}
    check_calls(calls.values(), operators, follow_arrows(events, "async_npu", operators, kernels), 0)
    # torch_npu also counts an operator's copies, which are no kernels. These have none.
    costs = grouped(read_csv(tables / "operator_details.csv"), lambda row: row["Name"])
    for name in ("aten::linear", "aten::mm", "aten::empty"):
        device_us = sum(float(row["Device Total Duration(us)"]) for row in costs[name])
        assert (calls[name]["count"], float(calls[name]["device_us"])) == (
            len(costs[name]),
            pytest.approx(device_us, abs=0.1),
        )

    products = grouped([k for k in kernels if k.type.startswith("MatMul")], lambda k: k.shapes)
    assert len(answer["matmuls"]) == len(products)
    for row in answer["matmuls"]:
        (own,) = products[row["shapes"]]
        sizes = [math.prod(map(int, s.split(","))) for s in [*own.shapes.split(";")[:2], row["output_shapes"]]]
        assert row["flop"] == 2 * math.isqrt(math.prod(sizes))
        assert float(row["tflops"]) == pytest.approx(row["flop"] / own.ns / 1000, abs=1e-4)

    check_memory(answer, read_csv(tables / "memory_record.csv"), read_csv(tables / "operator_memory.csv"))


def test_pytorch_job():
    answer = report(shared("exports", "pytorch-2-ranks"))
    ranks = [[Kernel(row) for row in read_csv(rank_tables(rank) / "kernel_details.csv")] for rank in (0, 1)]
    for row in answer["operators"]:
        durations = [k.ns for kernels in ranks for k in kernels if k.type == row["type"]]
        assert (row["count"], ns(row["total_us"])) == (len(durations), sum(durations))
    pairs = list(zip(*([k for k in kernels if k.communicates] for kernels in ranks), strict=True))
    offsets = [b.start + b.ns - a.start - a.ns for a, b in pairs]
    clock = answer["clocks"][1]
    offset = ns(clock["offset_us"])
    assert clock["matched"] == 4 and offset == pytest.approx(statistics.median(offsets), abs=1000)
    assert ns(clock["max_residual_us"]) == max(abs(each - offset) for each in offsets)
    late = [b.start - offset - a.start for a, b in pairs]
    waits = [sum(max(each, 0) for each in late), sum(max(-each, 0) for each in late)]
    assert (
        [ns(row["waited_us"]) for row in answer["ranks"]]
        == waits
        == [ns(r["awaited_us"]) for r in answer["ranks"]][::-1]
    )

    links = {}
    for rank in (0, 1):
        entries = read_json(rank_tables(rank) / "communication_matrix.json")["step50"]["collective"]
        links |= next(value for key, value in entries.items() if "-total@" in key)
    assert {f"{row['source']}-{row['destination']}": float(row["gigabytes_per_second"]) for row in answer["links"]} == (
        pytest.approx({k: float(v["Bandwidth(GB/s)"]) for k, v in links.items() if k[0] != k[-1]}, abs=2e-4)
    )
    assert ("missing-rank", "2-7") in columns(answer["findings"], "code", "subject")
