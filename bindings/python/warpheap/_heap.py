"""A heap in GPU memory."""

import contextlib
import itertools
import weakref
from collections.abc import Iterable, Mapping
from typing import Any, TextIO

from . import _bindings, _memory, _queries
from ._errors import MismatchError, NotGrowingError, NotSetUpError
from ._growing import Growing
from ._headers import preamble
from ._local import Local
from ._queries import Report, Usage
from ._rows import Rows

_REPORT_WORDS = 4096

_NOTHING = Report(0, 0, "")

_numbers = itertools.count()


class Heap(Local):
    """A heap for `malloc` and `free` in kernels.

    It is on the current device, and grows while kernels run, until that is full. Or it takes `size`
    bytes at once. Or it overwrites `memory` and keeps that alive: a PyTorch tensor, or any
    contiguous array with a `__cuda_array_interface__`.

    With `checked`, it finds bad frees and stray writes for `report`, and is several times slower.

    Kernels may use it in any stream. The methods that inspect it wait for the current stream, and
    except for `refusals`, no other stream may be using the heap then.
    """

    def __init__(
        self, size: int | None = None, *, memory: Any = None, checked: bool = False
    ) -> None:
        if size is not None and memory is not None:
            raise TypeError("a heap takes either `size` or `memory`, not both")
        self._checked = bool(checked)
        self._growing: Growing | None = None
        self._memory: Any
        if size is not None:
            self._memory = _memory.allocate(size)
        elif memory is not None:
            self._memory = _memory.borrow(memory)
        else:
            self._growing = growing = Growing(checked=self._checked)
            self._memory = _memory.header_of(growing.address, growing, growing.device)
        self._number = next(_numbers)
        self._outputs: weakref.WeakSet[Rows] = weakref.WeakSet()
        # Those that a graph may clear at any time.
        self._captured: set[Rows] = set()
        # The faults from before a reset that no report has had yet, and the latest report.
        self._unreported = self._reported = _NOTHING
        import cupy

        with self._memory.device as device:
            kind = "that grows" if self._growing else f"of {self._memory.nbytes} bytes"
            self._name = f"warpheap.Heap {kind} at {self._address:#x} on GPU {device.id}"
            self._queue_start()
            cupy.cuda.get_current_stream().synchronize()

    def __repr__(self) -> str:
        return f"<{self._name}>"

    @property
    def memory(self) -> Any:
        """The heap's bytes as a CuPy array, or only the first few if it grows. Pass it as the
        `heap` of `warpheap_malloc`."""
        if self._memory is None:
            raise NotSetUpError(f"{self} has been closed")
        return self._memory

    @property
    def size(self) -> int:
        """How many bytes of the device's memory it has now."""
        first_bytes = int(self.memory.nbytes)
        return self._growing.held_bytes if self._growing else first_bytes

    @property
    def grows(self) -> bool:
        """Whether it gets more memory while kernels run."""
        return self._growing is not None

    @property
    def checked(self) -> bool:
        """Whether it looks for misuse."""
        return self._checked

    def raw_module(
        self,
        code: str,
        *,
        options: Iterable[str] = (),
        log_stream: TextIO | None = None,
        **keywords: Any,
    ) -> Any:
        """Compiles CUDA source to a `cupy.RawModule` whose `malloc`, `free`, `new` and `delete`
        use this heap. The source can call those of `warpheap.h` too.

        The compiler's output goes to `log_stream`, and the other keywords go to CuPy.
        From then on the heap lives until `close`.
        """
        from ._cupy import RawModule

        # CuPy loads the same source only once, and each heap needs a module of its own.
        source = f"{preamble(checked=self._checked)}{code}\n// {self._number}\n"
        options = tuple(options)
        if self._checked and not any("maxrregcount" in option for option in options):
            options += ("--maxrregcount=64",)
        with self.memory.device:
            return RawModule(self, log_stream, code=source, options=options, **keywords)

    def raw_kernel(
        self,
        code: str,
        name: str,
        options: Iterable[str] = (),
        backend: str = "nvrtc",
        **keywords: Any,
    ) -> Any:
        """Returns the `cupy.RawKernel` of that name from `raw_module`."""
        module = self.raw_module(code, options=options, backend=backend, **keywords)
        return module.get_function(name)

    def serve_numba(self, *, wait: bool = True) -> None:
        """Lets Numba kernels allocate arrays, and puts those on this heap.

        It holds for each later launch on this heap's device, until another heap takes over.
        Kernels that allocate cannot have `cache=True`.

        A launch of such a kernel waits for it, and raises `HeapFullError` if it could not allocate.
        Without `wait` it does neither, and you must check `refusals` before you trust its results.
        """
        from . import _numba

        _numba.serve(self, wait=wait)

    def rows(self, count: int, dtype: Any) -> Rows:
        """Returns an output with `count` rows of any length, for this heap's kernels to hand in."""
        rows = Rows(self, count, dtype)
        self._outputs.add(rows)
        return rows

    def close(self) -> None:
        """Waits for the device, and lets go of the heap's memory. Its kernels then raise."""
        if self._memory is None:
            return
        with self._memory.device as device:
            device.synchronize()
            _bindings.unbind(self)
        self._memory = self._growing = None
        self._captured.clear()

    def reset(self) -> None:
        """Frees every block, those of its `rows` too, in the order of the current stream.

        A checked heap first waits for the stream, unless that is capturing a graph, and keeps the
        faults that no report has had.
        """
        import cupy

        with self.memory.device:
            if cupy.cuda.get_current_stream().is_capturing():
                self._captured.update(self._outputs)
            elif self._checked:
                # A heap that cannot report is one that needs the reset all the more.
                with contextlib.suppress(NotSetUpError, MismatchError):
                    reported, found = _faults_of(self._reported), _faults_of(self.report())
                    self._unreported = found if found.faults and found != reported else _NOTHING
            self._reported = _NOTHING
            for rows in self._outputs:
                rows._forget()
            self._queue_start()

    def trim(self) -> int:
        """Waits for the device, gives the driver the memory that holds no block, and returns the new
        `size`. The heap must be one that grows, and no thread may launch a kernel on it meanwhile.
        """
        with self.memory.device as device:
            if self._growing is None:
                raise NotGrowingError(f"{self} has a fixed size. One from `Heap()` can be trimmed")
            device.synchronize()
            self._growing.trim()
        return self.size

    def refusals(self) -> int:
        """Returns how many requests were refused since the last reset. It runs no kernel."""
        import cupy

        with self.memory.device:
            return _queries.refusals(self._address, cupy.cuda.get_current_stream().ptr)[0]

    def usage(self) -> Usage:
        """Returns how the heap is used, and what it has refused."""
        return Usage(*map(int, self._ask("usage", [0] * 7)))

    def available(self, size: int) -> int:
        """Returns how many requests for `size` bytes will succeed, even if made at once."""
        return int(self._ask("available", [size])[0])

    def report(self) -> Report:
        """Returns what a checked heap has found. A reset forgets only what has been reported."""
        answer, earlier = self._ask("report", [0] * _REPORT_WORDS), self._unreported
        faults, live_blocks, length = map(int, answer[:3])
        text = earlier.text + answer[3:].tobytes()[:length].decode()
        self._reported = Report(earlier.faults + faults, live_blocks, text)
        return self._reported

    @property
    def _address(self) -> int:
        return int(self.memory.data.ptr)

    def _queue_start(self) -> None:
        _queries.make_stack_room(checked=self._checked)
        if self._growing:
            self._growing.queue_start()
        else:
            _queries.init(self._address, self.memory.nbytes, checked=self._checked)

    def _ask(self, question: str, words: list[int]) -> Any:
        with self.memory.device:
            return _queries.ask(question, self._address, words, checked=self._checked)


def _faults_of(report: Report) -> Report:
    lines = report.text.splitlines(keepends=True)
    return Report(report.faults, 0, "".join(it for it in lines if not it.startswith("not freed")))


def required_bytes(blocks: Mapping[int, int], *, checked: bool = False) -> int:
    """Returns the size from which on a new heap holds so many blocks of each size at once."""
    pairs = [word for pair in blocks.items() for word in pair]
    return int(_queries.ask("required_bytes", 0, [0, *pairs], checked=checked)[0])
