"""The calls of the CUDA driver that CuPy does not offer."""

import ctypes
import functools

from ._errors import DriverError

NO_MEMORY = 2


def call(name: str, *arguments: object) -> None:
    """Calls a function of the driver. Each integer goes as 64 bits, which suits any parameter."""
    code = getattr(_library(), name)(
        *(ctypes.c_uint64(it) if isinstance(it, int) else it for it in arguments)
    )
    if code != 0:
        cause = ctypes.c_char_p()
        _library().cuGetErrorName(code, ctypes.byref(cause))
        raise DriverError(f"{name} failed with {(cause.value or b'error').decode()} ({code})", code)


def fetch(name: str, *arguments: object) -> int:
    """Calls a function that puts its result where its first argument points."""
    result = ctypes.c_uint64()
    call(name, ctypes.byref(result), *arguments)
    return result.value


@functools.cache
def _library() -> ctypes.CDLL:
    return ctypes.CDLL("libcuda.so.1")
