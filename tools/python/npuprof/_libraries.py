"""Finds and loads the C libraries."""

from __future__ import annotations

import ctypes
import os
import shutil
from pathlib import Path
from typing import Iterator

from ._errors import Error


def _folders() -> Iterator[Path]:
    package = Path(__file__).resolve().parent
    yield package / "lib"
    program = shutil.which("npuprof")
    if program:
        prefix = Path(program).resolve().parent.parent
        yield from (prefix / "lib", prefix / "lib64", prefix / "lib" / f"{os.uname().machine}-linux-gnu")
    if package.parent.parts[-2:] == ("tools", "python"):
        yield package.parents[2] / "build" / "lib"


def load(name: str, mode: int = os.RTLD_LOCAL) -> ctypes.CDLL:
    """Load the library that came with the package, else that of the npuprof on PATH, else the system's."""
    path = next((str(folder / name) for folder in _folders() if (folder / name).exists()), name)
    try:
        return ctypes.CDLL(path, mode)
    except OSError as error:
        raise Error(f"cannot load {name} ({error}): put the npuprof program on PATH") from error


def encode(text: str | os.PathLike[str]) -> bytes:
    """A path or an option as a C string."""
    encoded = os.fsencode(text)
    if b"\0" in encoded:
        raise ValueError(f"embedded null byte in {text!r}")
    return encoded
