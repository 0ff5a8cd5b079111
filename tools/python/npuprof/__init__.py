"""Profile programs on Ascend NPUs, and analyse what PyTorch and MindSpore recorded.

Import it before torch_npu or mindspore if it is to collect: the collector must be loaded before CANN.
"""

from . import _environment
from ._analysis import Result, analyse, export_memory_timeline, trace_handler
from ._answers import Profile, Report, diff, merge
from ._answers import open as open  # not in __all__, where it would hide the built-in
from ._errors import AnalysisError, DataLossWarning, Error
from ._profiler import Profiler, mark, marked_range
from ._rows import Rows
from ._tables import Row, read_table

__all__ = [
    "AnalysisError",
    "DataLossWarning",
    "Error",
    "Profile",
    "Profiler",
    "Report",
    "Result",
    "Row",
    "Rows",
    "analyse",
    "diff",
    "export_memory_timeline",
    "mark",
    "marked_range",
    "merge",
    "read_table",
    "trace_handler",
]

_environment.follow()
