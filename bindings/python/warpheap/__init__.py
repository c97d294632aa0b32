"""Fast `malloc` and `free` inside CuPy and Numba kernels."""

from ._errors import (
    Error,
    HeapFullError,
    MismatchError,
    NotCheckedError,
    NotSetUpError,
    UnservableError,
)
from ._headers import get_include
from ._heap import Heap, required_bytes
from ._queries import Report, Usage

__all__ = [
    "Error",
    "Heap",
    "HeapFullError",
    "MismatchError",
    "NotCheckedError",
    "NotSetUpError",
    "Report",
    "UnservableError",
    "Usage",
    "get_include",
    "required_bytes",
]
