"""Results of any length. `warpheap/rows.h` does the same for C++."""

import contextlib
import functools
import operator
import sys
from typing import TYPE_CHECKING, Any

from ._errors import BadRowError, HeapFullError, NotSetUpError
from ._headers import including
from ._lists import Lists
from ._local import Local
from ._row_writer import RowWriter

if TYPE_CHECKING:
    from ._heap import Heap

_CLEAR, _MEASURE, _PLACE, _COPY, _FREE = range(5)
_SUMMARY_WORDS, _ROW_WORDS, _GROUP = 4, 3, 64
_GRID = (1024,), (256,)
_KERNEL = """
extern "C" __global__ void collect(
    void* heap, warpheap_row_writer<char> rows, void* offsets, void* validity, void* values, size_t step
) { warpheap_detail::collect({heap, rows, offsets, validity, values}, step); }
"""

_PROBLEMS = {
    1: (BadRowError, "was handed in twice"),
    2: (BadRowError, "was handed in, but there are only {count}; surplus threads must return"),
    3: (HeapFullError, "has items but a null block, so {heap} had no room for it"),
    4: (BadRowError, "is not a block of {heap}"),
    5: (BadRowError, "has items of another size than {dtype}"),
}


class Rows(Local):
    """An output with so many rows, each of any length. It comes from `Heap.rows`.

    Rows that are never collected are freed with it, once the device is idle.
    """

    _table: Any = None

    def __init__(self, heap: "Heap", count: int, dtype: Any) -> None:
        import cupy

        self._heap, self._count, self._dtype = heap, operator.index(count), cupy.dtype(dtype)
        if self._count < 0:
            raise ValueError(f"there cannot be {count} rows")
        if self._dtype.kind not in "iuf" or not self._dtype.isnative:
            raise TypeError(f"the items of a row must be integers or floats, not {self._dtype}")
        self._groups = self._count // _GROUP + 1
        with heap.memory.device as device:
            self._kernel = _kernel(device.id, heap.checked)
            self._stream = cupy.cuda.get_current_stream()
            words = _SUMMARY_WORDS + self._groups + _ROW_WORDS * self._count
            self._table = cupy.zeros(words, cupy.uint64)
            # A kernel in any stream may come next.
            self._stream.synchronize()

    def __len__(self) -> int:
        return self._count

    @property
    def writer(self) -> RowWriter:
        """The argument for a kernel. Several kernels may each hand in some of the rows."""
        writer = self._fields()
        writer.owner = self
        return writer

    def collect(self, *, host: bool = False) -> Lists:
        """Waits for the current stream, and returns all rows, on the device or on the `host`. That
        frees their blocks, and leaves every row missing again.

        If there is no room for the result, the rows stay. If one is at fault, the error names it,
        and all are freed.
        """
        import cupy

        with self._heap.memory.device:
            offsets = cupy.empty(self._count + 1, cupy.int64)
            validity = cupy.empty(8 * self._groups, cupy.uint8)
            for step in _CLEAR, _MEASURE, _PLACE:
                self._run(step, offsets, validity)
            _, items, problem, row = self._table[:_SUMMARY_WORDS].tolist()
            if problem:
                self._run(_FREE)
                kind, text = _PROBLEMS[problem]
                text = text.format(count=self._count, heap=self._heap, dtype=self._dtype)
                raise kind(f"row {row} {text}")
            lists = Lists(offsets, cupy.empty(items, self._dtype), validity)
            self._run(_COPY, offsets, validity, lists.values)
            lists = lists.to_host() if host else lists
            self._run(_FREE)
            cupy.cuda.get_current_stream().synchronize()
            return lists

    def _forget(self) -> None:
        """Makes every row missing, for a reset of the heap."""
        self._table.fill(0)

    def __del__(self) -> None:
        if self._table is None or sys.is_finalizing():
            return
        # The table's memory goes back to CuPy's pool in the order of that stream.
        with contextlib.suppress(NotSetUpError), self._heap.memory.device as device, self._stream:
            if not self._stream.is_capturing():
                # A kernel in any stream may still be handing rows in.
                device.synchronize()
                self._run(_FREE)

    def _fields(self) -> RowWriter:
        return RowWriter(self._table.data.ptr, self._count, self._dtype.type(0))

    def _run(self, step: int, *arrays: Any) -> None:
        addresses = [array.data.ptr for array in arrays] + [0] * (3 - len(arrays))
        self._kernel(*_GRID, (self._heap.memory, self._fields().as_struct(), *addresses, step))


@functools.cache
def _kernel(device: int, checked: bool) -> Any:
    import cupy

    kernel = cupy.RawKernel(including("row_writer.h", checked=checked) + _KERNEL, "collect")
    kernel.compile()
    return kernel.kernel
