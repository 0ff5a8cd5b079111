"""PROFILER_OPTIONS: the collector reads it and starts as CANN comes up, and this module analyses at exit."""

from __future__ import annotations

import atexit
import json
import os
import sys
import warnings
from pathlib import Path

from . import _collector
from ._errors import DataLossWarning
from ._profiler import analyse_capture, wait_for_device


def _options() -> dict[str, object]:
    """Faults in the variable are the collector's to name."""
    try:
        options = json.loads(os.environ.get("PROFILER_OPTIONS", ""))
    except ValueError:
        return {}
    return options if isinstance(options, dict) else {}


def _finish(options: dict[str, object]) -> None:
    try:
        wait_for_device()
    except Exception as error:
        print(f"npuprof: cannot wait for the device: {error}", file=sys.stderr)
    capture = os.fsdecode(_collector.require().npuprof_finish())
    if not capture:
        return
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", DataLossWarning)
            result = analyse_capture(Path(capture), options)
        lines = [*result.notes, f"results are in {result.output}"]
    except Exception as error:
        lines = [f"cannot analyse {capture}: {error}"]
    for line in lines:
        print(f"npuprof: {line}", file=sys.stderr)


def follow() -> None:
    options = _options()
    if options.get("start") is not True:
        return
    _collector.require()
    if options.get("export") not in (False, "off"):
        atexit.register(_finish, options)
