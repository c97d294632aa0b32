"""Compiles the runtime that Numba links into kernels with warpheap's `malloc` and `free`."""

from collections.abc import Callable
from typing import Any

from ._headers import VARIABLE

# Link-time optimisation would take a variable that no kernel writes for a constant.
_WRITER = f'\nextern "C" __global__ void warpheap_write(void* heap) {{ {VARIABLE} = heap; }}\n'


def replace_malloc(preamble: str, device: int, bind: Callable[[int, object], None]) -> None:
    """Has `bind` called with the address of `VARIABLE` in each module that Numba loads."""
    from cuda.bindings import driver
    from numba import cuda
    from numba.cuda import config, dispatcher
    from numba.cuda.memory_management import nrt

    def on_load(module: Any) -> None:
        if int(cuda.get_current_device().id) != device:
            raise RuntimeError(f"warpheap serves Numba's kernels only on device {device}")
        error, address, _ = driver.cuLibraryGetGlobal(module.handle, VARIABLE.encode())
        if error != driver.CUresult.CUDA_SUCCESS:
            raise RuntimeError(f"warpheap cannot reach Numba's module: {error.name}")
        bind(int(address), module)

    # Numba has no setting for this. It links whatever its dispatcher has under that name.
    source = preamble + nrt.NRT_LIBRARY.data + _WRITER
    dispatcher.NRT_LIBRARY = cuda.CUSource(source, "nrt.cu", setup_callback=on_load, nrt=True)
    config.CUDA_ENABLE_NRT = True
