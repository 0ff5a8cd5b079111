"""What system and conformance tests share: where the programs and the real captures are, and how to run and read."""

import csv
import gzip
import json
import os
import subprocess
from decimal import Decimal
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("NPUPROF_BUILD", ROOT / "build"))
BIN, LIB = BUILD / "bin", BUILD / "lib"
SANITIZE = os.environ.get("NPUPROF_SANITIZE", "")
SHARED = Path(os.environ.get("NPUPROF_SHARED", ROOT.parent / "shared"))
# A preloaded collector comes before the sanitizer's runtime, and its threads are still parked at exit.
# UBSan traps with an illegal instruction.
os.environ.setdefault("ASAN_OPTIONS", "verify_asan_link_order=0:handle_sigill=1")
os.environ.setdefault("TSAN_OPTIONS", "atexit_sleep_ms=0")


def run(*command, status=0, env=None, timeout=120, **options):
    """Run a command, with the built programs first on PATH, and check its exit status unless that is None."""
    environment = {**os.environ, "PATH": f"{BIN}:{os.environ['PATH']}", **(env or {})}
    result = subprocess.run(
        [str(word) for word in command],
        env=environment,
        capture_output=True,
        encoding="utf-8",
        errors="replace",
        timeout=timeout,
        **options,
    )
    assert "Sanitizer" not in result.stderr and "runtime error:" not in result.stderr, result.stderr
    assert status in (None, result.returncode), f"status {result.returncode}\n{result.stdout}\n{result.stderr}"
    return result


def one(folder, pattern):
    """The only match of a glob pattern."""
    matches = sorted(Path(folder).glob(pattern))
    assert len(matches) == 1, f"{pattern} in {folder}: {matches}"
    return matches[0]


def read_text(path):
    data = Path(path).read_bytes()
    return (gzip.decompress(data) if str(path).endswith(".gz") else data).decode("utf-8")


def read_csv(path):
    return list(csv.DictReader(read_text(path).splitlines(keepends=True)))


def read_json(path):
    return json.loads(read_text(path), parse_float=Decimal)


def table(folder, name):
    """The rows of an exported table such as op_summary."""
    return read_csv(one(folder, f"{name}_[0-9]*.csv"))


def ns(microseconds):
    """A cell in microseconds as exact nanoseconds."""
    return int(Decimal(str(microseconds).strip()) * 1000)


def shared(*parts):
    """A path in the folder of real captures. Without that folder the test is skipped, or fails where it is required."""
    if not SHARED.is_dir():
        assert not os.environ.get("NPUPROF_REQUIRE_SHARED"), f"{SHARED} is missing"
        pytest.skip(f"{SHARED} is missing")
    return SHARED.joinpath(*parts)


def compare_export(expected, actual, *options):
    run(shared("tools", "compare-export"), expected, actual, *options)
