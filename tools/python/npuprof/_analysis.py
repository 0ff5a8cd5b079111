"""A framework's analyse(), done by the parser library inside this process."""

from __future__ import annotations

import ctypes
import functools
import importlib
import os
import re
import threading
import warnings
from concurrent.futures import Future
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Callable, Sequence

from . import _libraries
from ._errors import AnalysisError, DataLossWarning
from ._tables import Row, read_table

_FORMATS = {"text": 1 | 2, "db": 4, "perfetto": 8}
_ERROR_BYTES = 1024


class _Options(ctypes.Structure):
    _fields_ = [
        ("size", ctypes.c_size_t),
        ("framework", ctypes.c_char_p),
        ("folder", ctypes.c_char_p),
        ("formats", ctypes.c_uint64),
        ("jobs", ctypes.c_size_t),
        ("timeline_limit_mib", ctypes.c_uint64),
        ("strict", ctypes.c_uint64),
        ("memory_timeline", ctypes.c_char_p),
        ("memory_device", ctypes.c_char_p),
    ]


class _Analysis(ctypes.Structure):
    _fields_ = [
        ("size", ctypes.c_size_t),
        ("folder", ctypes.c_char_p),
        ("error", ctypes.c_char_p),
        ("framework", ctypes.c_char_p),
        ("output", ctypes.c_char_p),
        ("notes", ctypes.c_char_p),
        ("damaged", ctypes.c_bool),
    ]


_Done = ctypes.CFUNCTYPE(None, ctypes.c_void_p, ctypes.POINTER(_Analysis))


@dataclass(frozen=True)
class Result:
    """What became of one folder."""

    folder: Path
    framework: str
    output: Path
    damaged: bool
    """Records were lost or an input was rejected; `notes` says which."""
    notes: tuple[str, ...]

    def _files(self) -> dict[str, Path]:
        paths = [*self.output.glob("*.csv"), *self.output.glob("host_info/*.csv")]
        paths += [*self.output.glob("flops_*.txt"), *self.output.glob("output_timeline_data_*.txt")]
        return {path.stem: path for path in sorted(paths)}

    @property
    def tables(self) -> list[str]:
        """The names that `table` takes."""
        return list(self._files())

    def table(self, name: str) -> list[Row]:
        """The rows of a table, such as "kernel_details". With one rank, its number may be left out of the name."""
        files = self._files()
        found = [name] if name in files else [stem for stem in files if re.sub(r"_[0-9]+", "", stem) == name]
        if len(found) != 1:
            raise KeyError(f"{self.output} has no single table {name}; choose from {', '.join(found or files)}")
        return read_table(files[found[0]])


@functools.lru_cache(maxsize=None)
def _parser() -> ctypes.CDLL:
    library = _libraries.load("libnpuprof_parser.so.0")
    library.npuprof_analyse.argtypes = [
        ctypes.c_char_p,
        ctypes.POINTER(_Options),
        _Done,
        ctypes.c_void_p,
        ctypes.c_char_p,
    ]
    return library


def _formats(export_type: str | Sequence[str] | None) -> int:
    names = [export_type] if isinstance(export_type, str) else export_type or []
    for name in names:
        if name not in _FORMATS:
            raise ValueError(f"export_type is {name!r}, expected {', '.join(_FORMATS)} or a list of them")
    return sum({_FORMATS[name] for name in names})


def _count(name: str, value: int | None) -> int:
    if value is not None and (not isinstance(value, int) or not 0 < value < 2**32):
        raise ValueError(f"{name} is {value!r}, expected a whole number above 0")
    return value or 0


def _away_from_signals(call: Callable[[], int]) -> int:
    """Signal handlers run in the main thread, and ctypes discards what one raises inside a callback."""
    outcome: Future[int] = Future()

    def run() -> None:
        try:
            outcome.set_result(call())
        except Exception as error:
            outcome.set_exception(error)

    try:
        threading.Thread(target=run, name="npuprof-analyse", daemon=False).start()
    except RuntimeError:  # Python 3.12 starts no thread at exit.
        return call()
    return outcome.result()


def analyse(
    profiler_path: str | os.PathLike[str],
    max_process_number: int | None = None,
    export_type: str | Sequence[str] | None = None,
    *,
    output: str | os.PathLike[str] | None = None,
    framework: str | None = None,
    strict: bool = False,
    timeline_limit: int | None = None,
) -> list[Result]:
    """Analyse a folder of torch_npu or MindSpore, a capture, or every such folder below `profiler_path`.

    The first three arguments are torch_npu's, but `max_process_number` counts threads: no process is started. A folder
    that fails does not stop the others, and then raises AnalysisError. Lost data gives a DataLossWarning, or with
    `strict` an error.
    """
    options = _Options(
        size=ctypes.sizeof(_Options),
        framework=None if framework is None else _libraries.encode(framework),
        folder=None if output is None else _libraries.encode(output),
        formats=_formats(export_type),
        jobs=min(_count("max_process_number", max_process_number), os.cpu_count() or 1),
        timeline_limit_mib=_count("timeline_limit", timeline_limit),
        strict=bool(strict),
    )
    return _analyse(profiler_path, options)


def export_memory_timeline(
    profile: Any, output_path: str | os.PathLike[str], device: str | None = None, *, strict: bool = False
) -> Path:
    """Write what torch_npu's method of this name writes, for a stopped torch_npu profile or for its folder.

    The name's end chooses the form: .html, raw.json.gz, another .gz, or else JSON. `device` is "cpu" or "npu:N", and by
    default the first NPU with memory records. Failures and lost data are told as by `analyse`.
    """
    folder = profile if isinstance(profile, (str, os.PathLike)) else profile.prof_if.prof_path
    if not folder:
        raise ValueError("the profile has recorded nothing yet")
    options = _Options(
        size=ctypes.sizeof(_Options),
        strict=bool(strict),
        memory_timeline=_libraries.encode(output_path),
        memory_device=None if device is None else _libraries.encode(str(device)),
    )
    (result,) = _analyse(folder, options)
    if result.notes and not result.damaged:
        warnings.warn("\n".join(result.notes), RuntimeWarning, stacklevel=2)
    return result.output


def _analyse(profiler_path: str | os.PathLike[str], options: _Options) -> list[Result]:
    results: list[Result] = []
    failures: list[str] = []

    def done(_: object, pointer: Any) -> None:
        analysis = pointer.contents
        if analysis.error:
            failures.append(os.fsdecode(analysis.error))
            return
        folder, written = Path(os.fsdecode(analysis.folder)), Path(os.fsdecode(analysis.output))
        notes = tuple(analysis.notes.decode(errors="replace").splitlines())
        results.append(Result(folder, analysis.framework.decode(), written.absolute(), analysis.damaged, notes))

    error = ctypes.create_string_buffer(_ERROR_BYTES)
    arguments = (_libraries.encode(profiler_path), options, _Done(done), None, error)
    if _away_from_signals(functools.partial(_parser().npuprof_analyse, *arguments)):
        raise AnalysisError("\n".join(failures) or os.fsdecode(error.value), results)
    for result in results:
        if result.damaged:
            warnings.warn("\n".join([f"{result.folder} is incomplete:", *result.notes]), DataLossWarning, stacklevel=3)
    return results


def trace_handler(
    dir_name: str | os.PathLike[str] | None = None,
    worker_name: str | None = None,
    analyse_flag: bool = True,
    async_mode: bool = False,
) -> Callable[[Any], None]:
    """For torch_npu's `on_trace_ready`, in place of its tensorboard_trace_handler and with the same arguments.

    With `async_mode` the analysis runs in a thread, which Python waits for at exit.
    """
    # Only its own handler tells torch_npu where to record.
    importlib.import_module("torch_npu.profiler").tensorboard_trace_handler(
        None if dir_name is None else os.fspath(dir_name), worker_name, analyse_flag=False
    )

    def run(folder: str) -> None:
        # As with torch_npu's handler, a failed analysis must not end the training.
        try:
            analyse(folder, framework="pytorch")
        except AnalysisError as error:
            warnings.warn(f"npuprof cannot analyse {folder}: {error}", RuntimeWarning, stacklevel=2)

    def handle(profile: Any) -> None:
        if analyse_flag and async_mode:
            threading.Thread(target=run, args=[profile.prof_if.prof_path], name="npuprof-analyse", daemon=False).start()
        elif analyse_flag:
            run(profile.prof_if.prof_path)

    return handle
