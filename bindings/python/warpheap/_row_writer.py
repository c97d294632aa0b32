"""The argument through which a kernel hands in rows."""

from typing import Any, NamedTuple


class _Fields(NamedTuple):
    table: int
    count: int  # type: ignore[assignment]
    """How many rows there are."""
    zero: Any
    """An item, whose type is that of the rows."""


class RowWriter(_Fields):
    """In CUDA source it is a `warpheap_row_writer<T>`. In Numba it has `put(index, array)`."""

    owner: object
    """Keeps the table alive. It is no field, since Numba passes those to the kernel."""

    def as_struct(self) -> Any:
        """Returns what CuPy passes by value as a `warpheap_row_writer<T>`."""
        import numpy

        return numpy.array([self.table, self.count, self.zero.itemsize], numpy.uint64).view("V24")
