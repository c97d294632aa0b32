"""Which heap serves the `malloc` of each loaded module."""

import ctypes
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from ._heap import Heap

# By the address of the module's variable. It keeps both alive, since a graph may use them unseen.
_bound: dict[int, tuple["Heap", object]] = {}


def bind(variable: int, module: object, heap: "Heap") -> None:
    """Has the heap serve the module, on the current device."""
    if variable in _bound:
        if _bound[variable][0] is heap:
            return
        # A running kernel must free its blocks to the heap that they came from.
        heap.memory.device.synchronize()
    _write(variable, heap.memory.data.ptr)
    _bound[variable] = heap, module


def unbind(heap: "Heap") -> None:
    """Has the heap's modules stop at a `malloc`, rather than write to memory that was freed."""
    for variable, (owner, _) in list(_bound.items()):
        if owner is heap:
            _write(variable, 0)
            del _bound[variable]


def _write(variable: int, address: int) -> None:
    import cupy

    runtime, stream = cupy.cuda.runtime, cupy.cuda.get_current_stream()
    word = ctypes.c_uint64(address)
    runtime.memcpyAsync(variable, ctypes.addressof(word), 8, runtime.memcpyHostToDevice, stream.ptr)
    stream.synchronize()
