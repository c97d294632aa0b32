"""CuPy's modules and kernels, tied to a heap.

CuPy looks a module up in its cache at each use, and loads it anew for another device, after
`clear_memo`, and for `compile` with a log. That copy would have no heap, so these keep the first.
"""

from typing import TYPE_CHECKING, Any, TextIO

import cupy

from . import _bindings
from ._errors import MismatchError
from ._headers import LOCATOR
from ._local import Local
from ._row_writer import RowWriter

if TYPE_CHECKING:
    from ._heap import Heap


class RawModule(Local, cupy.RawModule):  # type: ignore[misc]
    """A `cupy.RawModule` whose `malloc` a heap serves. Make it on the heap's device."""

    def __init__(self, heap: "Heap", log_stream: TextIO | None, **keywords: Any) -> None:
        super().__init__(**keywords)
        if log_stream is not None:
            super().compile(log_stream)
        self._heap, self._loaded = heap, super().module
        answer = cupy.empty(2, cupy.uint64)
        self._loaded.get_function(LOCATOR)((1,), (1,), (answer,))
        variable, checked = answer.tolist()
        if checked != heap.checked:
            raise MismatchError(
                f"the options set WARPHEAP_CHECKED otherwise than {heap} has it. "
                "Leave that to `Heap(size, checked=True)`"
            )
        _bindings.bind(variable, self._loaded, heap)

    @property
    def module(self) -> Any:
        return self._loaded

    def compile(self, log_stream: TextIO | None = None) -> None:
        """Does nothing, since the module has been compiled."""

    def get_function(self, name: str) -> "RawKernel":
        """Returns the kernel of that name, or of that one of the `name_expressions`."""
        return RawKernel(self._heap, self, (self._loaded.mapping or {}).get(name, name))

    def get_global(self, name: str) -> Any:
        """Returns a pointer to the variable of that name."""
        with self._heap.memory.device:
            return super().get_global(name)


class RawKernel(Local, cupy.RawKernel):  # type: ignore[misc]
    """A `cupy.RawKernel` whose `malloc` a heap serves. It runs on the heap's device."""

    def __init__(self, heap: "Heap", module: RawModule, name: str) -> None:
        cooperative = module.enable_cooperative_groups
        super().__init__(
            module.code, name, module.options, module.backend, enable_cooperative_groups=cooperative
        )
        with heap.memory.device:
            self._heap, self._function = heap, module.module.get_function(name)

    @property
    def kernel(self) -> Any:
        return self._function

    def compile(self, log_stream: TextIO | None = None) -> None:
        """Does nothing, since the kernel has been compiled."""

    def __call__(self, grid: Any, block: Any, args: Any, **keywords: Any) -> None:
        """Launches the kernel, or raises `NotSetUpError` if its heap has been closed.

        On a heap that grows it also waits for the kernel, unless the stream is capturing a graph.
        """
        device = self._heap.memory.device
        if RowWriter in map(type, args):
            args = tuple(it.as_struct() if isinstance(it, RowWriter) else it for it in args)
        if device.id == cupy.cuda.runtime.getDevice():
            self._launch(grid, block, args, **keywords)
            return
        if any(isinstance(it, cupy.ndarray) and it.device != device for it in args):
            raise ValueError(
                f"{self.name} runs on the device of {self._heap}, and an argument is on another. "
                "Compile it on a heap of that device"
            )
        with device:
            self._launch(grid, block, args, **keywords)

    def _launch(self, grid: Any, block: Any, args: Any, **keywords: Any) -> None:
        super().__call__(grid, block, args, **keywords)
        if self._heap.grows:
            # The caller's next call might wait for the kernel with the interpreter's lock held, as
            # CuPy's first reduction does. The thread that gets the kernel's memory needs that lock.
            stream = keywords.get("stream") or cupy.cuda.get_current_stream()
            if not stream.is_capturing():
                stream.synchronize()
