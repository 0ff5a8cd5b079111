"""Timing a command, its peak memory, and the floor that the machine sets for its input and output."""

import os
import resource
import shutil
import subprocess
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

BLOCK = 1 << 20


def files_in(folder):
    return [path for path in Path(folder).rglob("*") if path.is_file()]


def size_of(folder):
    return sum(path.stat().st_size for path in files_in(folder))


def seconds_of(command):
    start = time.perf_counter()
    subprocess.run([str(word) for word in command], check=True, stdout=subprocess.DEVNULL)
    return time.perf_counter() - start


def with_peak(command):
    """Seconds, and the peak resident bytes of the largest process. A child of Python would count Python's too."""
    with tempfile.NamedTemporaryFile("r") as report:
        seconds = seconds_of(["time", "-f", "%M", "-o", report.name, *command])
        return seconds, int(report.read()) * 1024


@dataclass
class Usage:
    seconds: float
    user: float
    system: float
    peak: int  # 0 unless asked for


def usage_of(command: list, with_memory: bool = False) -> Usage:
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    seconds, peak = with_peak(command) if with_memory else (seconds_of(command), 0)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return Usage(seconds, after.ru_utime - before.ru_utime, after.ru_stime - before.ru_stime, peak)


def fresh(folder):
    """Remove a folder and let the disk catch up, so that no run pays for the one before."""
    shutil.rmtree(folder, ignore_errors=True)
    os.sync()
    return folder


def floor_seconds(inputs, output_bytes, scratch):
    """One thread reads every input file and writes as many bytes as the output has."""
    block = memoryview(bytearray(BLOCK))
    fresh(scratch).mkdir()
    start = time.perf_counter()
    for path in inputs:
        with open(path, "rb", buffering=0) as file:
            while file.readinto(block):
                pass
    with open(scratch / "floor", "wb", buffering=0) as file:
        for offset in range(0, output_bytes, BLOCK):
            file.write(block[: min(BLOCK, output_bytes - offset)])
    return time.perf_counter() - start


def print_table(rows):
    widths = [max(len(row[i]) for row in rows) for i in range(len(rows[0]))]
    for first, *others in rows:
        print(first.ljust(widths[0]), *(cell.rjust(width) for cell, width in zip(others, widths[1:])), sep="  ")
