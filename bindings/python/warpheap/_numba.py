"""Serves the runtime that Numba links into kernels, and raises if it could not allocate.

Numba has no setting for either, so this replaces two of its private names.
"""

import functools
import re
from typing import TYPE_CHECKING, Any

import cupy
from cuda.bindings import driver
from numba import cuda
from numba.cuda import config, dispatcher
from numba.cuda.memory_management.nrt import NRT_LIBRARY

from . import _bindings, _numba_rows, _queries
from ._errors import Error, HeapFullError, NotSetUpError
from ._headers import VARIABLE, preamble

if TYPE_CHECKING:
    from ._heap import Heap

_RUNTIME = NRT_LIBRARY.data + _numba_rows.SOURCE
# For a plain heap and for a checked one.
_RUNTIMES = [
    cuda.CUSource(preamble(checked=checked) + _RUNTIME, "nrt.cu", nrt=True)
    for checked in (False, True)
]
_ANY_RUNTIME = {NRT_LIBRARY, *_RUNTIMES}

_numba_launch = dispatcher._Kernel.launch
# For each device, its heap and whether launches wait.
_serving: dict[int, tuple["Heap", bool]] = {}


def serve(heap: "Heap", *, wait: bool) -> None:
    """Has the heap serve each later launch on its device."""
    _serving[heap.memory.device.id] = heap, wait
    config.CUDA_ENABLE_NRT = True
    dispatcher.NRT_LIBRARY = _RUNTIMES[heap.checked]
    dispatcher._Kernel.launch = _launch


def _launch(
    kernel: Any, args: Any, grid: Any, block: Any, stream: Any = 0, sharedmem: int = 0
) -> None:
    launch = functools.partial(_numba_launch, kernel, args, grid, block, stream, sharedmem)
    if not _allocates(kernel):
        launch()
        return
    device = int(cuda.get_current_device().id)
    if device not in _serving:
        raise NotSetUpError(f"no heap serves Numba on device {device}: call `serve_numba` on one")
    heap, wait = _serving[device]
    address, handle = heap.memory.data.ptr, int(stream.handle) if stream else 0
    if wait and cupy.cuda.runtime.streamIsCapturing(handle):
        raise Error(
            f"a kernel in a graph cannot raise when {heap} is full. "
            "Call `serve_numba(wait=False)`, and check `refusals()` after each run of the graph"
        )
    _attach(kernel, heap)
    if not wait:
        launch()
        return
    # A thread that cannot allocate just ends. Any library may read the outputs next, so the launch
    # is the last place to raise.
    before, _ = _queries.refusals(address, handle)
    try:
        launch()
    finally:  # With `debug=True` Numba raises too, but does not know the cause.
        after, largest = _queries.refusals(address, handle)
        if after > before:
            raise HeapFullError(
                f"{heap} refused {after - before} requests, so some threads of a Numba kernel "
                f"ended early and its results are incomplete. The largest request that it has "
                f"refused is {largest} bytes. Call `serve_numba` on a larger heap, or free memory "
                "for one that grows"
            )


def _allocates(kernel: Any) -> bool:
    """Kernels that only count references have the runtime too, and need no heap."""
    if not hasattr(kernel, "warpheap_allocates"):
        files = kernel.library._linking_files
        kernel.warpheap_allocates = bool(files & _ANY_RUNTIME) and (
            any(getattr(file, "nrt", False) for file in files - _ANY_RUNTIME)
            or bool(re.search("NRT_(Allocate|MemInfo_(alloc|new))", kernel.library.get_asm_str()))
        )
    return bool(kernel.warpheap_allocates)


def _attach(kernel: Any, heap: "Heap") -> None:
    library, runtime = kernel.library, _RUNTIMES[heap.checked]
    if runtime not in library._linking_files:
        # It was linked for the built-in heap, or for another `checked` setting.
        library._linking_files = (library._linking_files - _ANY_RUNTIME) | {runtime}
        library._cubin_cache.clear()
        library._cufunc_cache.clear()
        kernel.bind()
    module = library.get_cufunc().module.object_code
    error, variable, _ = driver.cuLibraryGetGlobal(module.handle, VARIABLE.encode())
    if error != driver.CUresult.CUDA_SUCCESS:
        raise Error(f"warpheap cannot reach Numba's module: {error.name}")
    _bindings.bind(int(variable), module, heap)
