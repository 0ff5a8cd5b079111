"""Tables as lists of dicts, which pandas.DataFrame accepts."""

from __future__ import annotations

import csv
import os
import re
from decimal import Decimal
from typing import Callable, Dict, Sequence, Union

Cell = Union[None, int, float, Decimal, str]
Row = Dict[str, Cell]

_UNKNOWN = ("", "N/A")
_INTEGER = re.compile(r"-?[0-9]+\Z")
_NUMBER = re.compile(r"-?[0-9]+(\.[0-9]*)?([eE][-+]?[0-9]+)?\Z")
_TEXT_TITLE = re.compile(r"name|type$|shapes|subgraph", re.IGNORECASE)
# From here on a float cannot hold a time in milliseconds, let alone microseconds, to the nanosecond.
_INSTANT = 1e9


class _Instant(Decimal):
    """A Decimal to which a float can be added, so that a start plus a duration is an end."""

    def __add__(self, other: Decimal | float) -> Decimal:
        return _Instant(super().__add__(_exact(other)))

    def __sub__(self, other: Decimal | float) -> Decimal:
        return _Instant(super().__sub__(_exact(other)))

    __radd__ = __add__


def _exact(number: Decimal | float) -> Decimal:
    return Decimal(repr(number)) if isinstance(number, float) else Decimal(number)


def _converter(title: str, cells: Sequence[str]) -> Callable[[str], Cell]:
    """One type for a whole column."""
    known = [cell for cell in cells if cell not in _UNKNOWN]
    if _TEXT_TITLE.search(title) or not all(map(_NUMBER.match, known)):
        return _text
    if all(map(_INTEGER.match, known)):
        return int
    return _Instant if any(abs(float(cell)) >= _INSTANT and len(cell) > 16 for cell in known) else float


def _text(cell: str) -> str:
    """Without the quotes that the vendor's tables put around shapes."""
    return cell[1:-1] if len(cell) > 1 and cell[0] == cell[-1] == '"' else cell


def _distinct(titles: Sequence[str]) -> list[str]:
    """A repeated title gets .1, .2 and so on, as in pandas."""
    return [f"{title}.{titles[:i].count(title)}" if title in titles[:i] else title for i, title in enumerate(titles)]


def read_table(path: str | os.PathLike[str]) -> list[Row]:
    """The rows of a CSV file that npuprof wrote.

    N/A and empty cells are None. A column of times that a float would round, such as times since 1970, is Decimal.
    """
    previous_limit = csv.field_size_limit(2**31 - 1)
    try:
        with open(path, newline="", encoding="utf-8-sig") as file:
            lines = [[cell.rstrip("\t") for cell in line] for line in csv.reader(file) if line]
    finally:
        csv.field_size_limit(previous_limit)
    if not lines:
        return []
    titles, body = _distinct(lines[0]), lines[1:]
    for number, line in enumerate(body, 1):
        if len(line) > len(titles):
            raise ValueError(f"{os.fspath(path)}: row {number} has {len(line)} cells and the header {len(titles)}")
        line += [""] * (len(titles) - len(line))
    converters = [_converter(title, cells) for title, cells in zip(titles, zip(*body))]
    return [
        {title: None if cell in _UNKNOWN else convert(cell) for title, convert, cell in zip(titles, converters, line)}
        for line in body
    ]
