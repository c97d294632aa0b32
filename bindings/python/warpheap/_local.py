"""Copying and pickling of what has a meaning only in this process."""

import pickle
from typing import NoReturn


class Local:
    """Cannot be pickled, and is its own copy, as a function is."""

    def __reduce_ex__(self, protocol: object) -> NoReturn:
        raise pickle.PicklingError(
            "a warpheap heap and its kernels cannot be pickled, since the heap's memory belongs to "
            "this process. Send the CUDA source, and compile it on a heap of the other process"
        )

    def __copy__(self) -> "Local":
        return self

    def __deepcopy__(self, memo: object) -> "Local":
        return self
