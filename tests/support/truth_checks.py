"""Compares each exported table with what the simulated job really did."""

from collections import defaultdict
from decimal import Decimal
from fractions import Fraction

from harness import ns, one, read_json
from pmu_formulas import pmu_columns, side_metrics

NO_MODEL = 4294967295
HALF_A_DIGIT = Fraction(5001, 10**7)
TASK_TYPES = {
    "cube": "AI_CORE",
    "vector": "AI_VECTOR_CORE",
    "mix": "MIX_AIC",
    "aicpu": "AI_CPU",
    "copy": "MEMCPY_ASYNC",
    "event_record": "EVENT_RECORD",
    "event_wait": "EVENT_WAIT",
    "notify_record": "NOTIFY_RECORD",
    "notify_wait": "NOTIFY_WAIT",
    "model": "MODEL_EXECUTE",
    "mark": "PROFILER_TRACE_EX",
}


class Time:
    """An exact instant or span in ns, which a cell in µs must give to the nearest nanosecond."""

    def __init__(self, exact_ns, slack_ns=Fraction(1, 2)):
        self.exact_ns, self.slack_ns = exact_ns, slack_ns

    def matches(self, cell):
        return abs(ns(cell) - self.exact_ns) <= self.slack_ns

    def __repr__(self):
        return f"{Decimal(round(self.exact_ns)) / 1000} µs"


def agrees(cell, wanted):
    """Text and integers are exact; a real number is right to its three printed decimals."""
    if wanted is None or isinstance(wanted, str) or cell.strip() == "N/A":
        return cell.strip() == (wanted if wanted is not None else "N/A")
    if isinstance(wanted, Time):
        return wanted.matches(cell)
    return abs(Fraction(cell) - Fraction(wanted)) <= (0 if isinstance(wanted, int) else HALF_A_DIGIT)


def assert_rows(rows, expected):
    assert len(rows) == len(expected) > 0
    for row, wanted in zip(rows, expected, strict=True):
        wrong = {column: (row[column], value) for column, value in wanted.items() if not agrees(row[column], value)}
        assert not wrong, f"(found, expected): {wrong} in {row}"


def sort_rows(rows, *columns):
    return sorted(rows, key=lambda row: [Decimal(row[column].strip()) for column in columns])


def by_stream(tasks):
    return sorted(tasks, key=lambda task: (task["device"], task["stream"], task["start"]["tick"]))


def instant(profile, line, edge):
    return Time(profile.clocks[line["device"]].of_tick(line[edge]["tick"]))


def span(profile, device, ticks):
    """The difference of two rounded instants, which is exact unless a tick is no whole number of nanoseconds."""
    return Time(profile.clocks[device].span(ticks), Fraction(999, 1000))


def duration(profile, line):
    return span(profile, line["device"], line["end"]["tick"] - line["start"]["tick"])


def task_type(profile, task):
    is_plain = task["engine"] == "vector" and profile.truth.job["chip"] not in ("910b", "950")
    return TASK_TYPES["cube" if is_plain else task["engine"]]


def tensor_columns(side, tensors):
    shapes = ";".join(",".join(map(str, tensor["shape"])) for tensor in tensors)
    return {
        f"{side} Shapes": f'"{shapes}"' if tensors else None,
        f"{side} Data Types": ";".join(tensor["data_type"] for tensor in tensors) or None,
        f"{side} Formats": ";".join(tensor["format"] for tensor in tensors) or None,
    }


def operator_row(profile, task):
    row = {
        "Device_id": task["device"],
        "Model ID": task["model"] or NO_MODEL,
        "Task ID": task["task"],
        "Stream ID": task["stream"],
        "Op Name": task["name"],
        "OP Type": task["type"],
        "OP State": "static" if task["model"] else "dynamic",
        "Task Type": task_type(profile, task),
        "Task Start Time(us)": instant(profile, task, "start"),
        "Task Duration(us)": duration(profile, task),
        "Block Num": task["blocks"],
        "HF32 Eligible": "YES" if task["hf32"] else "NO",
        **tensor_columns("Input", task["inputs"]),
        **tensor_columns("Output", task["outputs"]),
    }
    if profile.truth.job["chip"] == "910b":
        row |= {"Mix Block Num": task["mix_blocks"], "Context ID": 0 if task["engine"] == "mix" else None}
    elif profile.truth.job["chip"] == "950":
        row["Mix Block Num"] = task["mix_blocks"]
    return row


def operator_rows(profile):
    rows = [row for row in profile.table("op_summary") if row["Task Type"] != "COMMUNICATION"]
    return sort_rows(rows, "Device_id", "Stream ID", "Task Start Time(us)")


def check_operators(profile):
    assert_rows(operator_rows(profile), [operator_row(profile, task) for task in by_stream(profile.truth.kernels())])


def check_pmu(profile, group):
    """Every PMU column of every row. What a kernel's counters do not decide is 0, or N/A off the AI cores."""
    rows, tasks = operator_rows(profile), by_stream(profile.truth.kernels())
    header = list(rows[0])
    columns = header[header.index("aicore_time(us)") :]
    expected, decided = [], set()
    for task, row in zip(tasks, rows, strict=True):
        assert ("cube" in task or "vector" in task) == (task["engine"] != "aicpu")
        values = pmu_columns(profile.truth.job, group, task, float(row["Task Duration(us)"]))
        decided |= set(values)
        expected.append({column: values.get(column, 0 if values else None) for column in columns})
    assert set(columns) <= decided
    assert_rows(rows, expected)


def check_tasks(profile):
    expected = [
        {
            "Device_id": task["device"],
            "kernel_name": task.get("name"),
            "kernel_type": task_type(profile, task),
            "stream_id": task["stream"],
            "task_id": task["task"],
            "task_time(us)": duration(profile, task),
            "task_start(us)": instant(profile, task, "start"),
            "task_stop(us)": instant(profile, task, "end"),
        }
        for task in by_stream(task for task in profile.truth.select("task", state="done") if task["engine"] != "flip")
    ]
    assert_rows(sort_rows(profile.table("task_time"), "Device_id", "stream_id", "task_start(us)"), expected)


def check_statistic(profile, name, lines):
    spans, totals = defaultdict(list), defaultdict(int)
    for line in lines:
        span_us = duration(profile, line).exact_ns / 1000
        spans[line["device"], line["type"]].append(span_us)
        totals[line["device"]] += span_us
    # Each span may be off by a nanosecond where ticks are not whole ones.
    slack_ns = 0 if all((value * 1000).denominator == 1 for values in spans.values() for value in values) else 1
    expected = [
        {
            "Device_id": device,
            "OP Type": op_type,
            "Count": len(values),
            "Total Time(us)": Time(1000 * sum(values), slack_ns * len(values)),
            "Min Time(us)": Time(1000 * min(values), slack_ns),
            "Avg Time(us)": Time(1000 * sum(values) / len(values), 1 + slack_ns),
            "Max Time(us)": Time(1000 * max(values), slack_ns),
            **({} if slack_ns else {"Ratio(%)": 100 * sum(values) / totals[device]}),
        }
        for (device, op_type), values in sorted(spans.items())
    ]
    assert_rows(sorted(profile.table(name), key=lambda row: (int(row["Device_id"]), row["OP Type"])), expected)


def check_collectives(profile):
    lines = sorted(profile.truth.select("collective"), key=lambda line: (line["device"], line["collective"]))
    rows = [row for row in profile.table("op_summary") if row["Task Type"] == "COMMUNICATION"]
    expected = [
        {
            "Device_id": line["device"],
            "OP Type": line["type"],
            "Task Start Time(us)": instant(profile, line, "start"),
            "Task Duration(us)": duration(profile, line),
        }
        for line in lines
    ]
    assert_rows(sort_rows(rows, "Device_id", "Task Start Time(us)"), expected)
    assert len({(row["Device_id"], row["Op Name"]) for row in rows}) == len(rows)
    check_statistic(profile, "communication_statistic", lines)
    check_transfers(profile)


def step_row(profile, device, step):
    """A graph's step has the tags 0, 2, 3 and 4; any other lies between 60000 and 60001."""
    ticks = {
        mark["tag"]: mark["start"]["tick"]
        for mark in profile.truth.select("task", device=device, step=step, engine="mark")
    }
    start, end = (ticks[0], ticks[4]) if 0 in ticks else (ticks[60000], ticks[60001])
    at = profile.clocks[device].of_tick
    row = {
        "Device_id": device,
        "Iteration ID": step,
        "Iteration End(us)": Time(at(end)),
        "Iteration Time(us)": span(profile, device, end - start),
        "Model ID": 1 if 0 in ticks else NO_MODEL,
    }
    if 0 in ticks:
        row |= {
            "FP Start(us)": Time(at(ticks[2])),
            "BP End(us)": Time(at(ticks[3])),
            "FP to BP Time(us)": span(profile, device, ticks[3] - ticks[2]),
            "Iteration Refresh(us)": span(profile, device, end - ticks[3]),
        }
    for i, tag in enumerate(sorted(tag for tag in ticks if 10000 <= tag < 20000 and tag % 2 == 0)):
        row[f"Reduce Start(us) {i}"] = Time(at(ticks[tag]))
        row[f"Reduce Duration(us) {i}"] = span(profile, device, ticks[tag + 1] - ticks[tag])
    return row


def check_steps(profile):
    header, *cells = profile.cells("step_trace")
    header = [
        f"{name} {header[:i].count(name)}" if name.startswith("Reduce") else name for i, name in enumerate(header)
    ]
    rows = sort_rows([dict(zip(header, row, strict=True)) for row in cells], "Device_id", "Iteration ID")
    steps = range(1, profile.truth.job["steps"] + 1)
    assert_rows(rows, [step_row(profile, device, step) for device in sorted(profile.clocks) for step in steps])


def check_core_tables(profile):
    check_operators(profile)
    check_pmu(profile, "PipelineExecuteUtilization" if profile.truth.job["chip"] == "310b" else "PipeUtilization")
    check_tasks(profile)
    check_statistic(profile, "op_statistic", profile.truth.kernels())
    check_steps(profile)


def check_clocks(profile, bound_ns):
    """The capture's clock pairs put device and host times where they really were."""
    for task in profile.truth.kernels()[:: len(profile.truth.kernels()) // 20]:
        clock, host = profile.clocks[task["device"]], profile.host
        assert abs(clock.of_tick(task["start"]["tick"]) - clock.wall_offset - task["start"]["ns"]) < bound_ns
        assert abs(host.of_stamp(task["launch"]["stamp"]) - host.wall_offset - task["launch"]["ns"]) < bound_ns


def kilobytes(count):
    return Fraction(count, 1024)


def host_instant(profile, time):
    return Time(profile.host.of_stamp(time["stamp"]))


def check_memory_events(profile):
    events = sorted(profile.truth.select("memory"), key=lambda event: (event["device"], event["time"]["ns"]))
    records, lifetimes, live = [], [], {}
    for event in events:
        time, device = host_instant(profile, event["time"]), f"NPU:{event['device']}"
        totals = {
            "Total Allocated(KB)": kilobytes(event["allocated_bytes"]),
            "Total Reserved(KB)": kilobytes(event["reserved_bytes"]),
        }
        records.append({"Device": device, "Timestamp(us)": time, **totals})
        if event["bytes"] > 0:
            row = {
                "Device": device,
                "Name": event["name"],
                "Size(KB)": kilobytes(event["bytes"]),
                "Allocation Time(us)": time,
            }
            lifetimes.append(row)
            live[device, event["address"]] = row
        else:
            row = live.pop((device, event["address"]))
            row["Duration(us)"] = Time(time.exact_ns - row["Allocation Time(us)"].exact_ns, 1)
        row |= {f"{'Allocation' if event['bytes'] > 0 else 'Release'} {name}": value for name, value in totals.items()}
    for name, column, expected in (
        ("memory_record", "Timestamp(us)", records),
        ("operator_memory", "Allocation Time(us)", lifetimes),
    ):
        assert_rows(sorted(profile.table(name), key=lambda row, at=column: (row["Device"], ns(row[at]))), expected)


def check_graph_records(profile):
    planned = [
        {
            "Op Name": line["name"] or "TOTAL",
            "Graph ID": 1,
            "Node Index Start": line["first_node"],
            "Node Index End": line["last_node"] if line["name"] else NO_MODEL,
            "Size(KB)": kilobytes(line["bytes"]),
        }
        for line in profile.truth.select("planned_memory")
    ]
    assert_rows(profile.table("static_op_mem"), planned)
    parts = ("input", "output", "weight", "workspace")
    fused = [
        {
            "Model Name": "transformer_train",
            "Model ID": 1,
            "Fusion Op": line["name"],
            "Original Ops": ";".join(line["originals"]),
            **{f"Memory {part.title()}(KB)": kilobytes(line[f"{part}_bytes"]) for part in parts},
            "Memory Total(KB)": kilobytes(sum(line[f"{part}_bytes"] for part in parts)),
        }
        for line in profile.truth.select("fusion")
    ]
    rows = sorted(profile.table("fusion_op"), key=lambda row: row["Fusion Op"])
    assert_rows(rows, sorted(fused, key=lambda row: row["Fusion Op"]))


def check_user_marks(profile):
    expected = []
    for mark in sorted(profile.truth.select("mark"), key=lambda mark: (mark["thread"], mark["start"]["ns"])):
        tasks = [task for task in profile.truth.select("task", index=mark["index"]) if task["tag"] in (11, 12)]
        expected.append(
            {
                "Device_id": mark["device"] if tasks else "host",
                "tid": mark["thread"],
                "event_type": "marker" if mark["start"] == mark["end"] else "start/end",
                "message": mark["text"],
                "domain": mark["domain"],
                "Start_time(us)": host_instant(profile, mark["start"]),
                "End_time(us)": host_instant(profile, mark["end"]),
                "Device Start_time(us)": instant(profile, tasks[0], "start") if tasks else None,
                "Device End_time(us)": instant(profile, tasks[-1], "start") if tasks else None,
            }
        )
    assert_rows(sort_rows(profile.table("msprof_tx"), "tid", "Start_time(us)"), expected)


def check_aicpu(profile):
    expected = []
    for task in by_stream(profile.truth.kernels(engine="aicpu")):
        phases, device = task["aicpu"], task["device"]
        expected.append(
            {
                "Device_id": device,
                "Timestamp(us)": Time(profile.clocks[device].of_tick(phases["run_tick"])),
                "Node": task["name"],
                "Compute_time(us)": phases["compute_us"],
                "Memcpy_time(us)": phases["copy_us"],
                "Task_time(us)": span(profile, device, phases["done_tick"] - phases["run_tick"]),
                "Dispatch_time(us)": phases["dispatch_us"],
                "Total_time(us)": span(profile, device, phases["after_tick"] - phases["submit_tick"]),
                "Stream ID": task["stream"],
                "Task ID": task["task"],
            }
        )
    assert_rows(sort_rows(profile.table("aicpu"), "Device_id", "Timestamp(us)"), expected)


def check_l2_cache(profile):
    requests, hits, victims = {
        "910": (["0x59"], ["0x5b"], ["0x5c"]),
        "910b": (["0xfb", "0xfc"], ["0x90", "0x91"], ["0x9c"]),
        "950": (["0x0"], [], ["0x74", "0x75"]),
    }[profile.truth.job["chip"]]
    tasks = [task for task in profile.truth.kernels() if task["engine"] != "aicpu"]
    rows = sort_rows(profile.table("l2_cache"), "Device_id")
    tasks.sort(key=lambda task: (task["device"], task["end"]["tick"]))
    assert_rows(
        rows, [{"Stream Id": task["stream"], "Task Id": task["task"], "Op Name": task["name"]} for task in tasks]
    )
    for row, task in zip(rows, tasks, strict=True):
        total, hit, victim = (sum(task["l2"]["counters"][e] for e in events) for events in (requests, hits, victims))
        assert abs(float(row["Victim Rate"]) - victim / total) < 5.1e-7
        if profile.truth.job["chip"] == "910":
            assert abs(float(row["Hit Rate"]) - hit / total) < 5.1e-7


def check_memory_samples(profile):
    """Sample times count from the channel's start, which the capture does not hold, so only their spacing is exact."""
    for device in profile.clocks:
        for sampler, event in (("app_memory", "APP"), ("device_memory", "Device")):
            samples = profile.truth.select("sample", device=device, sampler=sampler)
            rows = [row for row in profile.table("npu_mem") if (row["Device_id"], row["event"]) == (str(device), event)]
            shift_ns = ns(rows[0]["timestamp(us)"]) - samples[0]["time_ns"]
            expected = [
                {
                    "hbm(KB)": kilobytes(sample["value"]),
                    "ddr(KB)": 0,
                    "memory(KB)": kilobytes(sample["value"]),
                    "timestamp(us)": Time(sample["time_ns"] + shift_ns),
                }
                for sample in samples
            ]
            assert_rows(rows, expected)
    modules = {3: "HCCL", 7: "RUNTIME", 33: "APP"}
    expected = [
        {
            "Device_id": sample["device"],
            "Component": modules[sample["unit"]],
            "Total Reserved(KB)": kilobytes(sample["value"]),
        }
        for sample in sorted(
            profile.truth.select("sample", sampler="module_memory"), key=lambda x: (x["device"], x["unit"])
        )
    ]
    assert_rows(sort_rows(profile.table("npu_module_mem"), "Device_id"), expected)


def sampled(profile, device, sampler, metric):
    """Each unit's sums of a metric, round by round, and the seconds between two rounds."""
    sums = defaultdict(lambda: defaultdict(int))
    for sample in profile.truth.select("sample", device=device, sampler=sampler, metric=metric):
        sums[sample["unit"]][sample["time_ns"]] += sample["value"]
    first, second, *_ = next(iter(sums.values()))
    return {unit: list(rounds.values()) for unit, rounds in sums.items()}, Fraction(second - first, 10**9)


def mean_rates(profile, device, sampler, metric, bytes_a_count):
    """Each unit's mean MB/s. The first round has no interval that a capture could know."""
    units, period_s = sampled(profile, device, sampler, metric)
    return [Fraction(sum(counts[1:]) * bytes_a_count, 2**20 * len(counts[1:])) / period_s for counts in units.values()]


def with_average(label, columns):
    """One row for the mean over the units, then one for each."""
    count = len(next(iter(columns.values())))
    average = {label: "Average", **{name: sum(values) / count for name, values in columns.items()}}
    return [average] + [{label: i, **{name: values[i] for name, values in columns.items()}} for i in range(count)]


def check_traffic(profile):
    hbm, ddr, llc, hccs = [], [], [], []
    directions = {"Read(MB/s)": "reads", "Write(MB/s)": "writes"}
    for device in sorted(profile.clocks):
        hbm += with_average("Metric", {c: mean_rates(profile, device, "hbm", m, 32) for c, m in directions.items()})
        if profile.truth.job["chip"] == "910":
            ddr.append({c: sum(mean_rates(profile, device, "ddr", m, 32)) for c, m in directions.items()})
        hits, requests = (sampled(profile, device, "llc", metric)[0] for metric in ("hits", "requests"))
        rates = [100 * sum(map(Fraction, hits[unit], requests[unit])) / len(hits[unit]) for unit in hits]
        throughputs = mean_rates(profile, device, "llc", "lines", 4096)
        llc += with_average("Task", {"Hit Rate(%)": rates, "Throughput(MB/s)": throughputs})
        for metric in ("sent_bytes", "received_bytes"):
            units, period_s = sampled(profile, device, "hccs", metric)
            hccs.append(dict.fromkeys(("Min", "Max", "Average"), (units[0][1] - units[0][0]) / period_s / 2**20))
    for name, expected in {"hbm": hbm, "ddr": ddr, "llc_read_write": llc, "hccs": hccs}.items():
        if expected:
            assert_rows(profile.table(name), expected)


def check_ports(profile, name):
    """The ports run at 200,000 megabits, and each line has the totals so far."""
    expected = []
    for device in sorted(profile.clocks):
        row = {"Device_id": device, "funcId": 0, "Bandwidth(MB/s)": 200_000}
        for way, direction in ("rx", "received"), ("tx", "sent"):
            grown = {}
            for total in ("packets", "bytes", "errors", "dropped"):
                units, period_s = sampled(profile, device, name, f"{direction}_{total}")
                grown[total] = (units[0][1] - units[0][0]) / period_s
            row[f"{way}Packet/s"] = grown["packets"]
            row[f"{way.title()} Bandwidth efficiency(%)"] = 100 * grown["bytes"] * 8 / (200_000 * 2**20)
            row[f"{way}Error rate(%)"] = 100 * grown["errors"] / grown["packets"]
            row[f"{way}Dropped rate(%)"] = 100 * grown["dropped"] / grown["packets"]
        expected.append(row)
    assert_rows(profile.table(name), expected)


def check_media_engines(profile):
    expected = []
    for device in sorted(profile.clocks):
        busy, frames = (sampled(profile, device, "dvpp", metric)[0] for metric in ("busy_us", "frames"))
        expected += [
            {"Engine ID": unit, "All Time(us)": us[-1] - us[0], "All Frame": frames[unit][-1] - frames[unit][0]}
            for unit, us in busy.items()
        ]
    assert_rows(profile.table("dvpp"), expected)


def check_scheduler_cpu(profile):
    """The unit of a sample is the address at which it was taken."""
    expected = []
    for device in sorted(profile.clocks):
        cycles = defaultdict(int)
        for sample in profile.truth.select("sample", device=device, sampler="ts_cpu", metric="0x11"):
            cycles[sample["unit"]] += sample["value"]
        for address in sorted(cycles, key=cycles.get, reverse=True):
            share = Fraction(100 * cycles[address], sum(cycles.values()))
            expected.append({"Function": hex(address), "Cycles": cycles[address], "Cycles(%)": share})
    assert_rows(profile.table("ts_cpu_top_function"), expected)


def check_core_samples(profile, name, cores):
    """A table of the PMU by sample, for the default group: each core's counts are summed, then divided."""
    sums = defaultdict(lambda: defaultdict(int))
    for sample in profile.truth.select("sample", sampler="pmu"):
        sums[sample["unit"]][sample["metric"]] += sample["value"]
    *rows, average = profile.table(name)
    expected = []
    for core in cores:
        pmu = {"cycles": sums[core].pop("cycles"), "counters": sums[core]}
        _, values = side_metrics(profile.truth.job, "PipeUtilization", pmu, 1, 1)
        if "vec_ratio" in values:
            values["memory_bound"] = values["mte2_ratio"] / max(values["vec_ratio"], values["mac_ratio"])
        expected.append(
            {"Core ID": f"Core{core}", **{c: v for c, v in values.items() if not c.endswith(("(us)", "cycles"))}}
        )
    assert set(rows[0]) == {"Device_id", *expected[0]} and average["Core ID"] == "Average"
    assert_rows(rows, expected)


def check_transfers(profile):
    """The tasks of collectives, as the timeline's Communication lanes show them."""
    events = read_json(one(profile.output, "msprof_[0-9]*.json"))
    rows = [
        {key: str(value) for key, value in {**event, **event["args"]}.items()}
        for event in events
        if event["ph"] == "X" and "src rank" in event["args"]
    ]
    expected = [
        {
            "name": task["transfer"],
            "ts": instant(profile, task, "start"),
            "dur": duration(profile, task),
            "stream id": task["stream"],
            "task id": task["task"],
            "src rank": task["rank"],
            "dst rank": task["remote_rank"],
            "size(Byte)": task.get("bytes", 0),
        }
        for task in by_stream(task for task in profile.truth.select("task") if "transfer" in task)
    ]
    assert_rows(sort_rows(rows, "src rank", "ts"), expected)
