"""A table or a query's result: a sequence of rows, and columns for whatever speaks Arrow."""

from __future__ import annotations

import bisect
import ctypes
import functools
import weakref
from typing import Any, Callable, Iterator, Sequence, overload

from . import _libraries
from ._errors import Error
from ._tables import Cell, Row

_ADDRESS = ctypes.c_void_p
_Release = ctypes.CFUNCTYPE(None, _ADDRESS)
_Fill = ctypes.CFUNCTYPE(ctypes.c_int, _ADDRESS, _ADDRESS)
_CAPSULE_NAME = b"arrow_array_stream"


class _Schema(ctypes.Structure):
    _fields_ = [
        *((name, ctypes.c_char_p) for name in ("format", "name", "metadata")),
        *((name, ctypes.c_int64) for name in ("flags", "n_children")),
        ("children", ctypes.POINTER(_ADDRESS)),
        ("dictionary", _ADDRESS),
        ("release", _Release),
        ("private_data", _ADDRESS),
    ]


class _Array(ctypes.Structure):
    _fields_ = [
        *((name, ctypes.c_int64) for name in ("length", "null_count", "offset", "n_buffers", "n_children")),
        ("buffers", ctypes.POINTER(_ADDRESS)),
        ("children", ctypes.POINTER(_ADDRESS)),
        ("dictionary", _ADDRESS),
        ("release", _Release),
        ("private_data", _ADDRESS),
    ]


class _Stream(ctypes.Structure):
    _fields_ = [
        ("get_schema", _Fill),
        ("get_next", _Fill),
        ("get_last_error", _ADDRESS),
        ("release", _Release),
        ("private_data", _ADDRESS),
    ]


def _release(part: _Schema | _Array | _Stream) -> None:
    if part.release:
        part.release(ctypes.addressof(part))


@functools.lru_cache(maxsize=None)
def _library() -> ctypes.CDLL:
    library = _libraries.load("libnpuprof_parser.so.0")
    library.npuprof_rows__free.argtypes = [_ADDRESS]
    library.npuprof_rows__stream.argtypes = [_ADDRESS, _ADDRESS, _ADDRESS]
    return library


def _open_stream(handle: int) -> _Stream:
    stream = _Stream()
    if _library().npuprof_rows__stream(handle, ctypes.addressof(stream), None):
        raise MemoryError
    return stream


_new_capsule = ctypes.PYFUNCTYPE(ctypes.py_object, _ADDRESS, ctypes.c_char_p, _ADDRESS)(
    ("PyCapsule_New", ctypes.pythonapi)
)


def _close(handle: int, parts: list[_Schema | _Array | _Stream]) -> None:
    for part in parts:
        _release(part)
    _library().npuprof_rows__free(handle)


def _batches(stream: _Stream) -> Iterator[_Array]:
    while True:
        batch = _Array()
        if stream.get_next(ctypes.addressof(stream), ctypes.addressof(batch)):
            raise Error("out of memory")
        if not batch.release:
            return
        yield batch


def _reader(kind: bytes, array: _Array) -> Callable[[int], Cell]:
    """Gives the cell of a column in a row."""
    known = ctypes.cast(array.buffers[0], ctypes.POINTER(ctypes.c_uint8))
    cell_type: Any = ctypes.c_double if kind == b"g" else ctypes.c_int64
    cells = ctypes.cast(array.buffers[1], ctypes.POINTER(cell_type))
    texts = array.buffers[2] if kind == b"U" else None

    def read(row: int) -> Cell:
        if not known[row >> 3] >> (row & 7) & 1:
            return None
        cell: Cell = cells[row]
        if texts is None:
            return cell
        return ctypes.string_at(texts + cells[row], cells[row + 1] - cells[row]).decode()

    return read


class Rows(Sequence[Row]):
    """Each row is a dict of int, float, str and None. Times are integer nanoseconds.

    pyarrow.table(), polars.DataFrame(), DuckDB and pandas.DataFrame.from_arrow() take the columns without a copy.
    """

    def __init__(self, handle: int) -> None:
        schema = _Schema()
        self._handle = handle
        self._parts: list[_Schema | _Array | _Stream] = [schema]
        weakref.finalize(self, _close, handle, self._parts)
        stream = _open_stream(handle)
        self._parts.append(stream)
        if stream.get_schema(ctypes.addressof(stream), ctypes.addressof(schema)):
            raise Error("out of memory")
        fields = [_Schema.from_address(schema.children[i]) for i in range(schema.n_children)]
        self.columns: list[str] = [field.name.decode(errors="replace") for field in fields]
        self._count = 0
        self._first_rows: list[int] = []
        self._readers: list[list[Callable[[int], Cell]]] = []
        for batch in _batches(stream):
            self._parts.append(batch)
            self._first_rows.append(self._count)
            self._readers.append(
                [_reader(field.format, _Array.from_address(batch.children[i])) for i, field in enumerate(fields)]
            )
            self._count += batch.length

    def __len__(self) -> int:
        return self._count

    @overload
    def __getitem__(self, index: int) -> Row: ...

    @overload
    def __getitem__(self, index: slice) -> list[Row]: ...

    def __getitem__(self, index: int | slice) -> Row | list[Row]:
        if isinstance(index, slice):
            return [self[row] for row in range(self._count)[index]]
        row = range(self._count)[index]
        batch = bisect.bisect_right(self._first_rows, row) - 1
        return {name: read(row - self._first_rows[batch]) for name, read in zip(self.columns, self._readers[batch])}

    def __iter__(self) -> Iterator[Row]:
        return (self[row] for row in range(self._count))

    def __eq__(self, other: object) -> bool:
        return isinstance(other, (Rows, list)) and list(self) == list(other)

    __hash__ = None  # type: ignore[assignment]

    def __repr__(self) -> str:
        return f"<{self._count} rows of {', '.join(self.columns)}>"

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        """The capsule holds a stream of its own, which it releases unless a consumer has taken it."""
        stream = _open_stream(self._handle)
        _offered[ctypes.addressof(stream)] = stream
        return _new_capsule(ctypes.addressof(stream), _CAPSULE_NAME, ctypes.cast(_capsule_destructor, _ADDRESS))


_offered: dict[int, _Stream] = {}
_capsule_pointer = ctypes.PYFUNCTYPE(_ADDRESS, _ADDRESS, ctypes.c_char_p)(("PyCapsule_GetPointer", ctypes.pythonapi))


def _drop_capsule(capsule: int) -> None:
    _release(_offered.pop(_capsule_pointer(capsule, _CAPSULE_NAME)))


_capsule_destructor = _Release(_drop_capsule)
