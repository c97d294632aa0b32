"""Runs the kernels that set a heap up and inspect it. `warpheap/queries.h` does so for C++."""

import ctypes
import functools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from ._errors import MismatchError, NotCheckedError, NotSetUpError, UnservableError
from ._headers import query_module

# A kernel that recurses or calls through a pointer gets the context's stack limit.
_LEAST_STACK = 3072
# Writing a report takes more.
_LEAST_CHECKED_STACK = 5120
_INIT_WIDTH = 256
# A heap starts at a multiple of the first, and has its refusals at the second from there.
_ALIGNMENT, _REFUSALS_OFFSET = 256, 240

_FAILURES = {
    1: (NotSetUpError, "the heap's own data has been overwritten; `reset` sets it up again"),
    2: (MismatchError, "a kernel has another version of warpheap, or another `checked` setting"),
    3: (UnservableError, "no heap can hold these blocks"),
    4: (NotCheckedError, "only a heap made with `checked=True` has a report"),
}


@dataclass(frozen=True)
class Usage:
    """How a heap is used. Sizes are in bytes, and counts run from its last reset."""

    capacity: int
    """What the heap can hand out. The rest of its memory is metadata."""
    live_blocks: int
    live_bytes: int
    """With each size rounded up as the heap rounds it. A checked heap does not round."""
    high_water_mark: int
    """The most that was in use at once, in whole pages."""
    largest_free_run: int
    refusals: int
    """Calls that returned null for want of room."""
    largest_refused: int


@dataclass(frozen=True)
class Report:
    """What a checked heap has found."""

    faults: int
    live_blocks: int
    text: str
    """A line for each of the first faults and live blocks."""


def init(address: int, size: int, *, checked: bool) -> None:
    """Queues the kernel that makes an empty heap, in the current stream."""
    import cupy

    runtime, least = cupy.cuda.runtime, _LEAST_CHECKED_STACK if checked else _LEAST_STACK
    if runtime.deviceGetLimit(runtime.cudaLimitStackSize) < least:
        runtime.deviceSetLimit(runtime.cudaLimitStackSize, least)
    _launch("init", _INIT_WIDTH, [address, checked, size, _INIT_WIDTH**2])


def ask(question: str, address: int, words: Sequence[int], *, checked: bool) -> Any:
    """Returns the array of words that a kernel makes of `words`, in the current stream."""
    import cupy

    buffer = cupy.array([0, *words], dtype=cupy.uint64)
    _launch(question, 1, [address, checked, buffer.data.ptr, buffer.size])
    answer = buffer.get()
    if answer[0] != 0:
        kind, message = _FAILURES[int(answer[0])]
        raise kind(message)
    return answer[1:]


def refusals(address: int, stream: int) -> tuple[int, int]:
    """Waits for the stream, and returns the count of refusals and the largest size among them."""
    import cupy

    runtime, words = cupy.cuda.runtime, (ctypes.c_uint64 * 2)()
    if runtime.streamIsCapturing(stream):
        raise RuntimeError("refusals cannot be read in a stream that is capturing a graph")
    source = address + -address % _ALIGNMENT + _REFUSALS_OFFSET
    runtime.memcpyAsync(ctypes.addressof(words), source, 16, runtime.memcpyDeviceToHost, stream)
    runtime.streamSynchronize(stream)
    return words[0], words[1]


def _launch(name: str, width: int, arguments: Sequence[int]) -> None:
    import cupy

    kernel = _module(cupy.cuda.Device().id).get_function(name)
    kernel((width,), (width,), tuple(map(cupy.uint64, arguments)))


@functools.cache
def _module(device: int) -> Any:
    import cupy

    with cupy.cuda.Device(device):
        module = cupy.cuda.Module()
        module.load(query_module().encode())
    return module
