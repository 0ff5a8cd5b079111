"""The PMU columns of op_summary, worked out from a kernel's true counters, apart from the parser."""

from math import ceil

PIPES = {"vec": [0x8], "mac": [0xA], "scalar": [0x9], "mte1": [0xB], "mte2": [0xC], "mte3": [0xD]}
CUBE_PIPES = {"mac": [0x416, 0x417], "scalar": [0x9], "mte1": [0x302], "mte2": [0xC], "fixpipe": [0x303]}
EXECUTE_PIPES = {
    "vec_exe": [0x12C],
    "mac_exe": [0x49, 0x4A],
    "scalar_exe": [0x9],
    "mte1_exe": [0x302],
    "mte2_exe": [0xC],
    "mte3_exe": [0xD],
    "fixpipe_exe": [0x303],
}
RATIOS = {
    "ArithmeticUtilization": {
        "mac_fp16": [0x49],
        "mac_int8": [0x4A],
        "vec_fp32": [0x4B],
        "vec_fp16": [0x4C, 0x4D],
        "vec_int32": [0x4E],
        "vec_misc": [0x4F],
    },
    "ResourceConflictRatio": {"vec_bankgroup_cflt": [0x64], "vec_bank_cflt": [0x65], "vec_resc_cflt": [0x66]},
}
# The event, then its bits a count on the 910 and 310P, and on the 910B.
BANDWIDTHS = {
    "Memory": {
        "ub_read_bw": (0x15, 1024, 1024),
        "ub_write_bw": (0x16, 1024, 1024),
        "l1_read_bw": (0x31, 4096, 4096),
        "l1_write_bw": (0x32, 2048, 1024),
        "main_mem_read_bw": (0x12, 64, 64),
        "main_mem_write_bw": (0x13, 64, 64),
        "l2_read_bw": (0xF, 2048, 2048),
        "l2_write_bw": (0x10, 2048, 2048),
    },
    "MemoryL0": {
        "l0a_read_bw": (0x1B, 4096, 4096),
        "l0a_write_bw": (0x1C, 4096, 4096),
        "l0b_read_bw": (0x21, 2048, 4096),
        "l0b_write_bw": (0x22, 2048, 2048),
        "l0c_read_bw": (0x27, 2048, 2048),
        "l0c_write_bw": (0x29, 2048, 2048),
        "l0c_read_bw_cube": (0x28, 2048, 8192),
        "l0c_write_bw_cube": (0x2A, 2048, 8192),
    },
    "MemoryUB": {
        "ub_read_bw_vector": (0x43, 256, 256),
        "ub_write_bw_vector": (0x44, 256, 256),
        "ub_read_bw_scalar": (0x37, 128, 128),
        "ub_write_bw_scalar": (0x38, 128, 128),
    },
}
CACHE_COUNTS = {
    "write_cache_hit": 0x500,
    "write_cache_miss_allocate": 0x502,
    "r0_read_cache_hit": 0x504,
    "r0_read_cache_miss_allocate": 0x506,
    "r1_read_cache_hit": 0x508,
    "r1_read_cache_miss_allocate": 0x50A,
}


# The 950 counts other events. A bandwidth is a list of events, each with its bits a count.
PIPES_950 = {"vec": 0x501, "mac": 0x301, "scalar": 0x1, "mte1": 0x701, "mte2": 0x202, "mte3": 0x203, "fixpipe": 0x714}
BANDWIDTHS_950 = {
    "Memory": {
        "ub_read_bw": [(0x56F, 1024), (0x571, 256)],
        "ub_write_bw": [(0x570, 1024)],
        "l1_read_bw": [(0x707, 4096)],
        "l1_write_bw": [(0x709, 2048)],
        "main_mem_read_bw": [(0x422, 1024)],
        "main_mem_write_bw": [(0x423, 1024)],
    },
    "MemoryL0": {
        "l0a_read_bw": [(0x304, 4096)],
        "l0a_write_bw": [(0x703, 4096)],
        "l0b_read_bw": [(0x306, 2048)],
        "l0b_write_bw": [(0x705, 2048)],
        "l0c_read_bw": [(0x712, 2048)],
        "l0c_read_bw_cube": [(0x30A, 2048)],
        "l0c_write_bw_cube": [(0x308, 2048)],
    },
    "MemoryUB": {
        "ub_read_bw_vector": [(0x571, 256)],
        "ub_write_bw_vector": [(0x572, 256)],
        "ub_read_bw_scalar": [(0x3, 128)],
        "ub_write_bw_scalar": [(0x5, 128)],
        "fixp2ub_write_bw": [(0x70C, 2048)],
    },
}


def side_metrics_950(job, group, pmu, time_us):
    cycles, count = pmu["cycles"], {int(event, 16): value for event, value in pmu["counters"].items()}
    values = {"total_cycles": cycles}
    for name, terms in BANDWIDTHS_950.get(group, {}).items():
        moved = sum(count[event] * bits for event, bits in terms)
        values[f"{name}(GB/s)"] = moved / (cycles / job["core_mhz"] / 1e6) / 2**33
    if group == "PipeUtilization":
        for name, event in PIPES_950.items():
            values |= {f"{name}_ratio": count[event] / cycles, f"{name}_time(us)": time_us * count[event] / cycles}
        values["icache_miss_rate"] = count[0x35] / count[0x34]
    elif group == "ArithmeticUtilization":
        values |= {"mac_fp16_ratio": count[0x323] / cycles, "mac_int8_ratio": count[0x324] / cycles}
        values["cube_fops"] = 8192 * count[0x323] + 16384 * count[0x324]
    elif group == "ResourceConflictRatio":
        values["vec_bank_cflt_ratio"] = (count[0x540] + count[0x556]) / cycles
        values["vec_resc_cflt_ratio"] = count[0x528] / count[0x502]
    elif group == "L2Cache":
        for way, first in ("read", 0x424), ("write", 0x42A):
            values |= {f"{way}_local_l2_{end}": count[first + i] for i, end in enumerate(("hit", "miss", "victim"))}
    elif group.startswith("Custom"):
        values |= {f"r{event:x}": value for event, value in count.items()}
    return values


def pmu_columns_950(job, group, task, duration_us):
    """A side that ran took the whole task's time."""
    columns = {}
    for side, prefix, time in ("cube", "aic_", "aicore_time(us)"), ("vector", "aiv_", "aiv_time(us)"):
        if side in task:
            values = side_metrics_950(job, group, task[side], duration_us)
            columns |= {time: duration_us, **{prefix + name: value for name, value in values.items()}}
    if "aic_mac_ratio" in columns:
        columns["cube_utilization(%)"] = (
            100 * task["cube"]["cycles"] / job["core_mhz"] / job["cube_cores"] / duration_us
        )
    return columns


def memory_access(count):
    return {
        "read_main_memory_datas(KB)": (count[0x50D] + count[0x50E]) / 8,
        "write_main_memory_datas(KB)": count[0x50C] / 8,
        "GM_to_L1_datas(KB)": (count[0x32] - count[0x206]) / 4,
        "L0C_to_L1_datas(KB)": count[0x206] / 8,
        "L0C_to_GM_datas(KB)": (count[0x20C] - count[0x206]) / 8,
        "GM_to_UB_datas(KB)": count[0x3E] / 8,
        "UB_to_GM_datas(KB)": count[0x3D] / 8,
    }


def operations(count, chip):
    weights = {0x4B: 64, 0x4C: 128, 0x4D: 64, 0x4E: 16 if chip == "310p" else 64, 0x4F: 16 if chip == "310p" else 32}
    return {
        "cube_fops": 8192 * count[0x49] + 16384 * count[0x4A],
        "vector_fops": sum(weight * count[event] for event, weight in weights.items()),
    }


def side_metrics(job, group, pmu, blocks, cores):
    """One PMU's time in µs, and its metrics by unprefixed column name."""
    if job["chip"] == "950":
        return None, side_metrics_950(job, group, pmu, 0)
    cycles, count = pmu["cycles"], {int(event, 16): value for event, value in pmu["counters"].items()}
    two_sided = job["chip"] == "910b"
    time_us = cycles / job["core_mhz"] / blocks * ceil(blocks / cores)
    values = {"total_cycles": cycles}
    pipes = {"PipeUtilization": CUBE_PIPES if 0x416 in count else PIPES, "PipelineExecuteUtilization": EXECUTE_PIPES}
    for name, events in {**pipes, **RATIOS}.get(group, {}).items():
        values[f"{name}_ratio"] = sum(count[event] for event in events) / cycles
        if group in pipes:
            values[f"{name}_time(us)"] = time_us * values[f"{name}_ratio"]
    for name, (event, *bits) in BANDWIDTHS.get(group, {}).items():
        values[f"{name}(GB/s)"] = count[event] * bits[two_sided] / (cycles / job["core_mhz"] / 1e6) / 2**33
    if group == "PipeUtilization":
        values["icache_miss_rate"] = count[0x55] / count[0x54]
    elif group == "ArithmeticUtilization":
        values |= operations(count, job["chip"])
    elif group == "L2Cache":
        values |= {name: count[event] for name, event in CACHE_COUNTS.items()}
    elif group == "MemoryAccess":
        values |= memory_access(count)
    elif group.startswith("Custom"):
        values |= {f"r{event:x}": value for event, value in count.items()}
    return time_us, values


def pmu_columns(job, group, task, duration_us):
    """The value of each column that the task's counters decide. On a 910B the side that did not run is absent."""
    if job["chip"] == "950":
        return pmu_columns_950(job, group, task, duration_us)
    columns = {}
    if "cube" in task:
        columns["aicore_time(us)"], values = side_metrics(job, group, task["cube"], task["blocks"], job["cube_cores"])
        prefix = "aic_" if job["chip"] == "910b" else ""
        columns |= {prefix + name: value for name, value in values.items()}
        if values.get("mac_ratio"):
            columns["cube_utilization(%)"] = (
                100 * values["total_cycles"] / job["core_mhz"] / job["cube_cores"] / duration_us
            )
        vec, mac, mte2 = (values.get(f"{p}_ratio", values.get(f"{p}_exe_ratio")) for p in ("vec", "mac", "mte2"))
        if not prefix and mte2:
            columns["memory_bound"] = mte2 / max(vec, mac)
    if "vector" in task:
        blocks = task["mix_blocks"] or task["blocks"]
        columns["aiv_time(us)"], values = side_metrics(job, group, task["vector"], blocks, job["vector_cores"])
        columns |= {f"aiv_{name}": value for name, value in values.items()}
    return columns
