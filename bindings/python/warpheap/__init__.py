"""Fast `malloc` and `free` inside CuPy and Numba kernels."""

from ._headers import get_include
from ._heap import Heap, required_bytes
from ._queries import (
    Error,
    MismatchError,
    NotCheckedError,
    NotSetUpError,
    Report,
    UnservableError,
    Usage,
)

__all__ = [
    "Error",
    "Heap",
    "MismatchError",
    "NotCheckedError",
    "NotSetUpError",
    "Report",
    "UnservableError",
    "Usage",
    "get_include",
    "required_bytes",
]
