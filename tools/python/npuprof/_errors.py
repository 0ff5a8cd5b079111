"""What the package raises and warns of."""

from __future__ import annotations

from typing import TYPE_CHECKING, Sequence

if TYPE_CHECKING:
    from ._analysis import Result


class Error(RuntimeError):
    """Profiling or analysis failed. The message is the cause."""


class AnalysisError(Error):
    """One or more folders could not be analysed. `results` has those that could."""

    def __init__(self, message: str, results: Sequence[Result] = ()) -> None:
        super().__init__(message)
        self.results = list(results)


class DataLossWarning(UserWarning):
    """Results were written, but records were lost or an input was rejected."""
