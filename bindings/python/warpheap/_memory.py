"""The memory of a heap, as a CuPy array of bytes."""

import math
import operator
import re
from typing import Any

_LEAST_BYTES = 512
_CUDA_ERROR_MEMORY_ALLOCATION = 2


def allocate(size: int) -> Any:
    """Takes memory from the driver, since CuPy's pool would keep it once the heap is closed."""
    try:
        size = operator.index(size)
    except TypeError:
        raise TypeError(
            f"a heap's size must be an integer, not {type(size).__name__}. "
            "To put a heap in an array, pass that as `memory=`"
        ) from None
    _check(size)
    import cupy

    pool = cupy.get_default_memory_pool()
    for _ in range(2):
        try:
            return _bytes_of(cupy.cuda.Memory(size))
        except cupy.cuda.runtime.CUDARuntimeError as error:
            if error.status != _CUDA_ERROR_MEMORY_ALLOCATION:
                raise
        pool.free_all_blocks()
    raise cupy.cuda.memory.OutOfMemoryError(size, pool.total_bytes())


def borrow(array: Any) -> Any:
    """Returns the bytes of a CUDA array, which they keep alive, once the device is idle."""
    address, size = _extent(array)
    _check(size)
    import cupy

    runtime = cupy.cuda.runtime
    place = runtime.pointerGetAttributes(address)
    if place.type not in (runtime.memoryTypeDevice, runtime.memoryTypeManaged):
        raise ValueError("a heap's memory must be on a GPU, and this array is in host memory")
    # PyTorch does not say which stream may still be using the memory.
    cupy.cuda.Device(place.device).synchronize()
    return _bytes_of(cupy.cuda.UnownedMemory(address, size, array, place.device))


def header_of(address: int, owner: object, device: int) -> Any:
    """Returns the first bytes of a heap that grows, which keep its `owner` alive."""
    import cupy

    return _bytes_of(cupy.cuda.UnownedMemory(address, _LEAST_BYTES, owner, device))


def _extent(array: Any) -> tuple[int, int]:
    try:
        interface = array.__cuda_array_interface__
    except AttributeError as error:
        raise TypeError(
            f"a heap's memory must be an array on a GPU, and this {type(array).__name__} has no "
            "`__cuda_array_interface__`"
        ) from error
    address, is_read_only = interface["data"]
    if is_read_only:
        raise ValueError("a heap's memory must be writable, and this array is read-only")
    shape, item = interface["shape"], int(re.findall(r"\d+", interface["typestr"])[0])
    if interface.get("mask") is not None or not _is_dense(shape, interface.get("strides"), item):
        raise ValueError("a heap's memory must be contiguous, and this array has gaps or repeats")
    return address, math.prod(shape) * item


def _is_dense(shape: tuple[int, ...], strides: tuple[int, ...] | None, item: int) -> bool:
    """Whether the items fill the memory that starts at the first, in any order of the axes."""
    for stride, length in sorted(zip(strides or (), shape)):
        if length > 1 and stride != item:
            return False
        item *= length
    return True


def _check(size: int) -> None:
    if size < _LEAST_BYTES:
        raise ValueError(f"a heap needs at least {_LEAST_BYTES} bytes, not {size}")


def _bytes_of(memory: Any) -> Any:
    import cupy

    return cupy.ndarray((memory.size,), cupy.uint8, cupy.cuda.MemoryPointer(memory, 0))
