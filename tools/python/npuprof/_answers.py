"""Any input, a diff or a merge, as named tables."""

from __future__ import annotations

import ctypes
import functools
import html
import os
import tempfile
import threading
import warnings
import weakref
from pathlib import Path
from typing import Any, Iterator, Mapping, Sequence, Union

from . import _libraries
from ._errors import DataLossWarning, Error
from ._rows import Rows

AnyPath = Union[str, "os.PathLike[str]"]
_ADDRESS = ctypes.c_void_p
_TEXT = ctypes.c_char_p
_ERROR_BYTES = 1024
_MODEL_TABLES = ("kernels", "collectives", "calls", "framework_operators", "memory", "marks", "inputs")


class _OpenOptions(ctypes.Structure):
    _fields_ = [(name, ctypes.c_size_t) for name in ("size", "memory_limit", "jobs")]


class _DiffOptions(ctypes.Structure):
    _fields_ = [("size", ctypes.c_size_t), *((name, _TEXT) for name in ("by", "judge", "fail_above"))]


class _MergeOptions(ctypes.Structure):
    _fields_ = [
        ("size", ctypes.c_size_t),
        *((name, _TEXT) for name in ("by", "wide", "pattern", "rows", "columns", "baseline")),
    ]


@functools.lru_cache(maxsize=None)
def _function(name: str) -> Any:
    results = {"close": None, "damaged": ctypes.c_bool, "notes": _TEXT, "write_page": ctypes.c_int}
    function = getattr(_libraries.load("libnpuprof_parser.so.0"), f"npuprof_tables__{name}")
    function.restype = results.get(name, _ADDRESS)
    return function


def _make(name: str, *arguments: object) -> int:
    error = ctypes.create_string_buffer(_ERROR_BYTES)
    handle: int | None = _function(name)(*arguments, error)
    if not handle:
        raise Error(error.value.decode(errors="replace"))
    return handle


def _options(kind: type[ctypes.Structure], **texts: object) -> object:
    given = {name: _libraries.encode(str(text)) for name, text in texts.items() if text is not None}
    return ctypes.byref(kind(size=ctypes.sizeof(kind), **given))


class Tables:
    """Named tables, which SQL can query. Leaving a `with` block frees them; rows that were read stay valid."""

    def __init__(self, handle: int) -> None:
        self._handle = _ADDRESS(handle)
        self._lock = threading.Lock()
        self._close = weakref.finalize(self, _function("close"), self._handle)
        if self.damaged:
            warnings.warn(" ".join(self.notes) or "data was lost or rejected", DataLossWarning, stacklevel=3)

    def _open_handle(self) -> ctypes.c_void_p:
        if not self._close.alive:
            raise Error("the tables are closed")
        return self._handle

    def close(self) -> None:
        with self._lock:
            self._close()

    def __enter__(self) -> Any:
        return self

    def __exit__(self, *details: object) -> None:
        self.close()

    @property
    def damaged(self) -> bool:
        """Records were lost or an input was rejected."""
        with self._lock:
            return bool(_function("damaged")(self._open_handle()))

    @property
    def notes(self) -> list[str]:
        """What a reader must know about the input, and about the tables that were read so far."""
        with self._lock:
            lines: bytes = _function("notes")(self._open_handle())
        return lines.decode(errors="replace").splitlines()

    @property
    def tables(self) -> list[str]:
        """The names that `table` takes."""
        return list(dict.fromkeys(str(row["table_name"]) for row in self.table("schema")))

    def table(self, name: str) -> Rows:
        with self._lock:
            return Rows(_make("read", self._open_handle(), _libraries.encode(name)))

    def sql(self, query: str) -> Rows:
        with self._lock:
            return Rows(_make("query", self._open_handle(), _libraries.encode(query)))

    def _write_page(self, path: AnyPath) -> None:
        error = ctypes.create_string_buffer(_ERROR_BYTES)
        with self._lock:
            if _function("write_page")(self._open_handle(), _libraries.encode(path), error):
                raise Error(error.value.decode(errors="replace"))


class Report(Mapping[str, Rows]):
    """The sections of a report, a diff or a merge, by their keys. In a notebook it shows as the page."""

    def __init__(self, tables: Tables, names: Mapping[str, str]) -> None:
        self._tables = tables
        self._names = names

    def __getitem__(self, section: str) -> Rows:
        return self._tables.table(self._names[section])

    def __iter__(self) -> Iterator[str]:
        return iter(self._names)

    def __len__(self) -> int:
        return len(self._names)

    def __repr__(self) -> str:
        return f"<report of {', '.join(self._names)}>"

    @property
    def notes(self) -> list[str]:
        return self._tables.notes

    def write_html(self, path: AnyPath) -> None:
        self._tables._write_page(path)

    def _repr_html_(self) -> str:
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder) / "page.html"
            self.write_html(path)
            page = html.escape(path.read_text(encoding="utf-8"))
        return f'<iframe sandbox="allow-scripts" style="width:100%;height:720px;border:0" srcdoc="{page}"></iframe>'


class Profile(Tables):
    """Whatever `npuprof report` takes, with the tables of `npuprof sql`."""

    def report(self) -> Report:
        names = [name for name in self.tables if name not in _MODEL_TABLES]
        return Report(self, {name[len("report_") :] if name.startswith("report_") else name: name for name in names})


def open(path: AnyPath, *, memory_limit: int = 0, jobs: int = 0) -> Profile:
    """Load a capture, a framework's folder, tables, a database, a timeline, or a folder of ranks."""
    options = _OpenOptions(ctypes.sizeof(_OpenOptions), memory_limit, jobs)
    return Profile(_make("open", _libraries.encode(path), ctypes.byref(options)))


def _report_of(handle: int) -> Report:
    tables = Tables(handle)
    return Report(tables, {name: name for name in tables.tables})


def diff(
    a: AnyPath, b: AnyPath, *, by: str | None = None, judge: str | None = None, fail_above: float | None = None
) -> Report:
    """As `npuprof diff`. Past the limit, the overview's `regression` says what got slower; else it is None."""
    options = _options(_DiffOptions, by=by, judge=judge, fail_above=fail_above)
    return _report_of(_make("diff", _libraries.encode(a), _libraries.encode(b), options))


def merge(
    inputs: AnyPath | Sequence[AnyPath] | Mapping[str, AnyPath],
    *,
    by: str | None = None,
    wide: str | None = None,
    pattern: str | None = None,
    rows: str | None = None,
    columns: str | None = None,
    baseline: str | None = None,
) -> Rows:
    """As `npuprof merge`, for runs by their labels, a list of runs, or with a pattern the folder of a sweep."""
    if isinstance(inputs, (str, os.PathLike)):
        operands = [os.fspath(inputs)]
    elif isinstance(inputs, Mapping):
        operands = [f"{label}={os.fspath(path)}" for label, path in inputs.items()]
    else:
        operands = [os.fspath(path) for path in inputs]
    options = _options(_MergeOptions, by=by, wide=wide, pattern=pattern, rows=rows, columns=columns, baseline=baseline)
    with Tables(_make("merge", (_TEXT * (len(operands) + 1))(*map(_libraries.encode, operands)), options)) as tables:
        result: Rows = tables.table("sweep" if pattern else "runs")
        for note in [] if tables.damaged else tables.notes:
            warnings.warn(note, stacklevel=2)
        return result
