"""Profiling from inside a program: a window, its steps, marks and ranges."""

from __future__ import annotations

import contextlib
import json
import os
import sys
from pathlib import Path
from types import TracebackType
from typing import Callable, Iterator

from . import _collector, _libraries
from ._analysis import Result, analyse
from ._errors import Error


def wait_for_device() -> None:
    """Work that is still queued would be missing from the capture."""
    npu = getattr(sys.modules.get("torch"), "npu", None)
    if npu is not None and npu.is_initialized():
        npu.synchronize()


class Profiler:
    """A window of profiling. Each start makes a new capture in `output_path`.

    `options` are the keys of PROFILER_OPTIONS, such as `profile_memory=True`. `on_trace_ready` is called with the
    profiler after each stop.
    """

    def __init__(
        self,
        output_path: str | os.PathLike[str] | None = None,
        *,
        on_trace_ready: Callable[[Profiler], object] | None = None,
        **options: object,
    ) -> None:
        # analyse() takes the place of the collector's export at exit.
        settings: dict[str, object] = {"export": False, **options}
        if output_path is not None:
            settings["output_path"] = os.path.abspath(output_path)
        self._settings = settings
        self._on_trace_ready = on_trace_ready
        self._running = False
        self.capture: Path | None = None
        """The folder of the latest capture."""

    def start(self) -> None:
        """Start collecting, and begin the first step."""
        collector = _collector.require()
        if collector.npuprof_start(_libraries.encode(json.dumps(self._settings, ensure_ascii=False))):
            raise Error(os.fsdecode(collector.npuprof_last_fault()))
        self._running = True
        self.capture = Path(os.fsdecode(collector.npuprof_capture_path()))
        collector.npuprof_step()

    def step(self) -> None:
        """End the present step and begin the next. It does nothing outside the window."""
        if self._running:
            _collector.require().npuprof_step()

    def stop(self) -> None:
        """Finish the capture. Its files are complete on return."""
        if not self._running:
            raise Error("the profiler is not running")
        collector = _collector.require()
        self._running = False
        try:
            wait_for_device()
        finally:
            failed = collector.npuprof_stop()
        if failed:
            raise Error(os.fsdecode(collector.npuprof_last_fault()))
        if self._on_trace_ready:
            self._on_trace_ready(self)

    def analyse(self, output: str | os.PathLike[str] | None = None) -> Result:
        """Stop if still running, and analyse the latest capture."""
        if self._running:
            self.stop()
        if self.capture is None:
            raise Error("there is nothing to analyse: the profiler was never started")
        return analyse_capture(self.capture, self._settings, output)

    def __enter__(self) -> Profiler:
        self.start()
        return self

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, traceback: TracebackType | None
    ) -> None:
        try:
            if self._running:
                self.stop()
        except Exception as failure:
            # The program's own exception says more, and must not be hidden by ours.
            if error is None:
                raise
            print(f"npuprof: {failure}", file=sys.stderr)


def analyse_capture(capture: Path, settings: dict[str, object], output: str | os.PathLike[str] | None = None) -> Result:
    limit = settings.get("timeline_limit")
    limit = limit if type(limit) is int and limit > 0 else None
    return analyse(capture, output=output, framework="mindspore", timeline_limit=limit)[0]


def _label(text: str) -> bytes:
    return text.replace("\0", " ").encode(errors="replace")


def mark(text: str) -> None:
    """Put an instant in the timeline. It does nothing unless a capture is running."""
    if _collector.library:
        _collector.library.npuprof_mark(_label(text))


@contextlib.contextmanager
def marked_range(text: str) -> Iterator[None]:
    """Put a block, or each call of a decorated function, in the timeline."""
    collector = _collector.library
    number = collector.npuprof_range_begin(_label(text)) if collector else 0
    try:
        yield
    finally:
        if collector:
            collector.npuprof_range_end(number)
