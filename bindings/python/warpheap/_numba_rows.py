"""Gives a `RowWriter` its method `put` in Numba kernels."""

from collections.abc import Callable
from typing import Any

from numba import cuda
from numba.cuda import types
from numba.cuda.core.errors import TypingError
from numba.cuda.extending import intrinsic, overload_method

from ._row_writer import RowWriter

# It goes into Numba's runtime.
SOURCE = """
extern "C" __device__ size_t warpheap_numba_put(
    size_t table, size_t rows, size_t item_bytes, size_t index, void* block, size_t items
) {
    const size_t is_taken = warpheap_detail::rust_put_row(
        table, rows, item_bytes, index, size_t(block), items, item_bytes);
    if (!is_taken) NRT_Free(block);
    return is_taken;
}
"""

_word, _block = types.uint64, types.voidptr
_allocate = cuda.declare_device("NRT_Allocate", _block(_word), abi="c")
_hand_in = cuda.declare_device(
    "warpheap_numba_put", _word(_word, _word, _word, _word, _block, _word), abi="c"
)


def _typed(_: Any, block: Any, item: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.bitcast(arguments[0], context.get_value_type(signature.return_type))

    return types.CPointer(item)(block, item), generate


def _address(_: Any, block: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.ptrtoint(arguments[0], context.get_value_type(_word))

    return _word(block), generate


_as_pointer_to, _address_of = intrinsic(_typed), intrinsic(_address)


def _put(writer, index, array):  # type: ignore[no-untyped-def]
    # A copy, since the array may be a view, or on the stack, and the thread may go on changing it.
    block = _allocate(array.size * array.itemsize)
    if _address_of(block) != 0:
        items = _as_pointer_to(block, writer.zero)
        for at in range(array.size):
            items[at] = array[at]
    _hand_in(writer.table, writer.count, array.itemsize, index, block, array.size)


def _choose_put(writer, index, array) -> Callable[..., None] | None:  # type: ignore[no-untyped-def]
    if writer.instance_class is not RowWriter:
        return None
    item = writer[2]
    if not isinstance(index, types.Integer):
        raise TypingError(f"the index of a row must be an integer, not {index}")
    if not (isinstance(array, types.Array) and array.ndim == 1 and array.dtype == item):
        raise TypingError(f"these rows take arrays of {item} with one dimension, not {array}")
    return _put


overload_method(types.BaseNamedTuple, "put")(_choose_put)
