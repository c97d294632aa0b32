"""Rows that have been collected."""

from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True, eq=False)
class Lists:
    """Rows in the layout of Arrow's large list, as CuPy arrays, or on the host as NumPy arrays.

    PyTorch takes each array through DLPack, and `pyarrow.array` takes the whole.
    """

    offsets: Any
    """Row `i` has the values from `offsets[i]` up to `offsets[i + 1]`."""
    values: Any
    """The items of all rows, in order."""
    validity: Any
    """Bit `i % 8` of byte `i // 8` is set if row `i` was handed in."""

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def __getitem__(self, index: int) -> Any:
        """Returns a view of a row's items, or `None` if no thread handed it in."""
        index = range(len(self))[index]
        if not int(self.validity[index // 8]) >> index % 8 & 1:
            return None
        return self.values[int(self.offsets[index]) : int(self.offsets[index + 1])]

    def to_host(self) -> "Lists":
        """Returns them in pinned host memory, unless they are on the host already."""
        import cupy
        import cupyx

        if not isinstance(self.values, cupy.ndarray):
            return self
        with self.values.device:
            arrays = self.offsets, self.values, self.validity
            return Lists(*(it.get(out=cupyx.empty_pinned(it.shape, it.dtype)) for it in arrays))

    def __arrow_array__(self, type: Any = None) -> Any:
        import pyarrow

        host = self.to_host()
        values = pyarrow.array(host.values)
        buffers = [pyarrow.py_buffer(host.validity), pyarrow.py_buffer(host.offsets)]
        kind = pyarrow.large_list(values.type)
        if type is not None and type.equals(pyarrow.large_string()) and values.type.bit_width == 8:
            text = pyarrow.Array.from_buffers(type, len(host), [*buffers, values.buffers()[1]])
            text.validate(full=True)
            return text
        lists = pyarrow.Array.from_buffers(kind, len(host), buffers, children=[values])
        return lists if type is None else lists.cast(type)
