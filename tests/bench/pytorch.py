"""Text analysis of PyTorch folders with 400,000 operators, beside torch_npu's own if its command is given."""

import argparse
import json
import os
import re
import shlex
import shutil
import struct
import subprocess
import sys
import tempfile
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "support"))
from harness import BIN, SHARED  # noqa: E402
from torch_records import split_records, tagged  # noqa: E402

SOURCE = SHARED / "captures" / "910b-torch-qwen-made-framework" / "input"
COPIES = 34  # of 11,874 operators
STRETCH_GAP_US = 100_000  # what stretch-capture leaves between two copies
# For each file: the offsets of its times, and of its correlation id.
FIELDS = {"torch.op_range": ((0, 8), None), "torch.op_mark": ((0,), 16), "torch.memory_usage": ((8,), None)}
CASES = {
    "400,000 operators, 3,957 kernels": False,
    "400,000 operators, 135,000 kernels, 400,000 memory events": True,
}


def later_copy(records, name, copy, period_ticks):
    times, correlation = FIELDS[name]
    shifts = dict.fromkeys(times, copy * period_ticks) | ({correlation: copy << 20} if correlation else {})
    for kind, payload in records:
        payload = bytearray(payload)
        for offset, shift in shifts.items():
            struct.pack_into("<q", payload, offset, struct.unpack_from("<q", payload, offset)[0] + shift)
        if step := re.search(rb"(?s)\x02\0.{4}ProfilerStep#(\d+)", payload):
            payload[step.start() : step.end()] = tagged(2, f"ProfilerStep#{int(step[1]) + 10 * copy}")
        yield tagged(kind, payload)


def make_folder(folder, with_device):
    """Repeats the operators back to back, and with them, if asked, everything else."""
    (source,) = SOURCE.iterdir()
    (capture,) = source.glob("PROF_*")
    (folder / "FRAMEWORK").mkdir(parents=True)
    for path in source.glob("*.json"):
        shutil.copyfile(path, folder / path.name)
    subprocess.run(
        [SHARED / "tools" / "stretch-capture", capture, folder / capture.name, str(COPIES if with_device else 1)],
        check=True,
    )
    begin_us = int(json.loads((capture / "host" / "start_info").read_text())["collectionTimeBegin"])
    end_us = int(json.loads((capture / "host" / "end_info").read_text())["collectionTimeEnd"])
    mhz = float(json.loads((capture / "host" / "info.json").read_text())["CPU"][-1]["Frequency"])
    period_ticks = round((end_us - begin_us + STRETCH_GAP_US) * mhz)
    for name in FIELDS:
        records = list(split_records((source / "FRAMEWORK" / name).read_bytes()))
        with open(folder / "FRAMEWORK" / name, "wb") as file:
            for copy in range(COPIES if with_device or name == "torch.op_range" else 1):
                file.writelines(later_copy(records, name, copy, period_ticks))


def measure(command, folder):
    """Seconds, and the peak resident megabytes of the largest single process."""
    output = folder / "ASCEND_PROFILER_OUTPUT"
    shutil.rmtree(output, ignore_errors=True)
    os.sync()
    start = time.perf_counter()
    process = subprocess.Popen([*command, folder], stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    seconds = time.perf_counter() - start
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode or not all(
        (output / name).exists() for name in ("operator_details.csv", "kernel_details.csv")
    ):
        sys.exit(f"{shlex.join(map(str, command))} failed on {folder}")
    return seconds, usage.ru_maxrss / 1024


def main(argv):
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--peer", type=shlex.split, help="a command that runs torch_npu's text analysis on a folder")
    parser.add_argument("--runs", type=int, default=5, help="of ours, of which the median is shown; the peer runs once")
    options = parser.parse_args(argv)
    if not SOURCE.is_dir():
        print(f"pytorch: skipped, since {SOURCE} is missing")
        return 0
    for title, with_device in CASES.items():
        with tempfile.TemporaryDirectory() as scratch:
            folder = Path(scratch, "bench_ascend_pt")
            make_folder(folder, with_device)
            runs = sorted(
                measure([BIN / "npuprof", "analyse", "--format", "csv,json"], folder) for _ in range(options.runs)
            )
            seconds, megabytes = runs[len(runs) // 2]
            print(f"pytorch, {title}\n  npuprof    {seconds:7.2f} s {megabytes:7.0f} MiB", flush=True)
            if options.peer:
                peer_seconds, peer_megabytes = measure(options.peer, folder)
                print(f"  torch_npu  {peer_seconds:7.2f} s {peer_megabytes:7.0f} MiB")
                print(
                    f"  {peer_seconds / seconds:.0f} times faster, in 1/{peer_megabytes / megabytes:.0f} of the memory"
                )
    return 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
