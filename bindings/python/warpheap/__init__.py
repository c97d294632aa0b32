"""Fast `malloc` and `free` inside CuPy and Numba kernels."""

from ._errors import (
    BadRowError,
    DriverError,
    Error,
    HeapFullError,
    MismatchError,
    NotCheckedError,
    NotGrowingError,
    NotSetUpError,
    UnservableError,
)
from ._headers import get_include
from ._heap import Heap, required_bytes
from ._lists import Lists
from ._queries import Report, Usage
from ._rows import Rows

__all__ = [
    "BadRowError",
    "DriverError",
    "Error",
    "Heap",
    "HeapFullError",
    "Lists",
    "MismatchError",
    "NotCheckedError",
    "NotGrowingError",
    "NotSetUpError",
    "Report",
    "Rows",
    "UnservableError",
    "Usage",
    "get_include",
    "required_bytes",
]
