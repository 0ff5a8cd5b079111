"""The collector library. CANN binds to it only if it is loaded first, so that happens on import."""

from __future__ import annotations

import ctypes
import os

from . import _libraries
from ._errors import Error

_VENDOR_LIBRARY = "libprofapi.so"
_COLLECTOR_LIBRARY = "libnpuprof_collector.so.0"
_TOO_LATE = (
    f"CANN is already bound to the vendor's {_VENDOR_LIBRARY}, so a capture would lack its host records: "
    'import npuprof before the framework, or run eval "$(npuprof env)" before starting Python'
)
_SIGNATURES: dict[str, tuple[type | None, list[type]]] = {
    "npuprof_start": (ctypes.c_int, [ctypes.c_char_p]),
    "npuprof_stop": (ctypes.c_int, []),
    "npuprof_finish": (ctypes.c_char_p, []),
    "npuprof_capture_path": (ctypes.c_char_p, []),
    "npuprof_last_fault": (ctypes.c_char_p, []),
    "npuprof_step": (None, []),
    "npuprof_mark": (None, [ctypes.c_char_p]),
    "npuprof_range_begin": (ctypes.c_uint64, [ctypes.c_char_p]),
    "npuprof_range_end": (None, [ctypes.c_uint64]),
}


def _address(library: ctypes.CDLL) -> int | None:
    """Where the library has the function that CANN's components call first."""
    function = getattr(library, "MsprofRegisterCallback", None)
    return ctypes.cast(function, ctypes.c_void_p).value if function else None


def _if_loaded(name: str) -> ctypes.CDLL | None:
    try:
        return ctypes.CDLL(name, os.RTLD_NOLOAD)
    except OSError:
        return None


def _load() -> ctypes.CDLL:
    """A collector that was loaded before the vendor's library has made that library's handle lead to itself."""
    collector, vendor = _if_loaded(_COLLECTOR_LIBRARY), _if_loaded(_VENDOR_LIBRARY)
    if vendor and hasattr(vendor, "npuprof_start"):
        return vendor
    if vendor and (not collector or _address(collector) != _address(vendor)):
        raise Error(_TOO_LATE)
    return collector or _libraries.load(_COLLECTOR_LIBRARY, os.RTLD_GLOBAL)


def _bind() -> tuple[ctypes.CDLL | None, str]:
    try:
        loaded = _load()
        for name, (result, arguments) in _SIGNATURES.items():
            getattr(loaded, name).restype = result
            getattr(loaded, name).argtypes = arguments
    except (Error, AttributeError) as error:
        return None, str(error)
    return loaded, ""


# A program that only analyses needs no collector, so its absence is an error only in require().
library, _obstacle = _bind()


def require() -> ctypes.CDLL:
    if library is None:
        raise Error(_obstacle)
    return library
