"""Runs the kernels that set a heap up and inspect it. `warpheap/queries.h` does so for C++."""

import ctypes
import functools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from ._errors import MismatchError, NotCheckedError, NotSetUpError, UnservableError
from ._headers import ptx

# A kernel that recurses or calls through a pointer gets the context's stack limit.
_LEAST_STACK = 3072
# Writing a report takes more.
_LEAST_CHECKED_STACK = 5120
_INIT_WIDTH = 256
# A heap starts at a multiple of the first, and has its refusals at the second from there.
_ALIGNMENT, _REFUSALS_OFFSET = 256, 240

OVERWRITTEN = "the heap's own data has been overwritten; `reset` sets it up again"
_FAILURES = {
    1: (NotSetUpError, OVERWRITTEN),
    2: (MismatchError, "a kernel has another version of warpheap, or another `checked` setting"),
    3: (UnservableError, "no heap can hold these blocks"),
    4: (NotCheckedError, "only a heap made with `checked=True` has a report"),
}


@dataclass(frozen=True)
class Usage:
    """How a heap is used. Sizes are in bytes, and counts run from its last reset."""

    capacity: int
    """What the heap can hand out. The rest of its memory is metadata. One that grows counts the
    part that is in use."""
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
    launch("queries", "init", _INIT_WIDTH, [address, checked, size, _INIT_WIDTH**2])


def make_stack_room(*, checked: bool) -> None:
    """Raises the current device's stack limit, if that is too low for a heap's calls."""
    import cupy

    runtime, least = cupy.cuda.runtime, _LEAST_CHECKED_STACK if checked else _LEAST_STACK
    if runtime.deviceGetLimit(runtime.cudaLimitStackSize) < least:
        runtime.deviceSetLimit(runtime.cudaLimitStackSize, least)


def ask(question: str, address: int, words: Sequence[int], *, checked: bool) -> Any:
    """Returns the array of words that a kernel makes of `words`, in the current stream."""
    import cupy

    buffer = cupy.array([0, *words], dtype=cupy.uint64)
    launch("queries", question, 1, [address, checked, buffer.data.ptr, buffer.size])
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


def launch(module: str, name: str, width: int, arguments: Sequence[int]) -> None:
    """Queues `width` blocks of `width` threads of a generated kernel, in the current stream."""
    import cupy

    kernel = _module(module, cupy.cuda.Device().id).get_function(name)
    kernel((width,), (width,), tuple(map(cupy.uint64, arguments)))


@functools.cache
def _module(name: str, device: int) -> Any:
    import cupy

    with cupy.cuda.Device(device):
        module = cupy.cuda.Module()
        module.load(ptx(name).encode())
    return module
