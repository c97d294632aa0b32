"""The argument through which a kernel hands in rows."""

from typing import Any, NamedTuple


class RowWriter(NamedTuple):
    """In CUDA source it is a `warpheap_row_writer<T>`. In Numba it has `put(index, array)`."""

    table: int
    count: int  # type: ignore[assignment]
    """How many rows there are."""
    zero: Any
    """An item, whose type is that of the rows."""

    def as_struct(self) -> Any:
        """Returns what CuPy passes by value as a `warpheap_row_writer<T>`."""
        import numpy

        return numpy.array([self.table, self.count, self.zero.itemsize], numpy.uint64).view("V24")
