"""A heap in a CuPy array."""

import contextlib
import itertools
from collections.abc import Iterable, Mapping
from typing import Any

from . import _numba, _queries
from ._headers import VARIABLE, preamble
from ._queries import MismatchError, NotSetUpError, Report, Usage

_LEAST_BYTES = 512
_REPORT_WORDS = 4096

_NOTHING = Report(0, 0, "")

_numbers = itertools.count()
# Kernels that reach a heap through `malloc` do not refer to it, so this keeps it from being freed.
_replacing: set["Heap"] = set()


class Heap:
    """A heap of `size` bytes on the current device, for `malloc` and `free` in kernels.

    With `checked`, it finds bad frees and stray writes for `report`, and is several times slower.

    Kernels may use it in any stream. The methods that inspect it wait for the current stream, and
    no other stream may be using the heap then.
    """

    def __init__(self, size: int, *, checked: bool = False) -> None:
        if size < _LEAST_BYTES:
            raise ValueError(f"a heap needs at least {_LEAST_BYTES} bytes, not {size}")
        import cupy

        self._memory: Any = cupy.empty(size, dtype=cupy.uint8)
        self._checked = checked
        self._number = next(_numbers)
        # For each module whose `malloc` this heap serves, the word that says so.
        self._variables: list[Any] = []
        # The faults from before a reset that no report has had yet, and the latest report.
        self._unreported = self._reported = _NOTHING
        with self._memory.device:
            _queries.init(self._address, size, checked=checked)
            cupy.cuda.get_current_stream().synchronize()

    @property
    def memory(self) -> Any:
        """The CuPy array that holds the heap. Pass it as the `heap` of `warpheap_malloc`."""
        if self._memory is None:
            raise NotSetUpError("the heap has been closed")
        return self._memory

    def raw_module(self, code: str, *, options: Iterable[str] = ()) -> Any:
        """Compiles CUDA source to a `cupy.RawModule` whose `malloc`, `free`, `new` and `delete`
        use this heap. The source can call those of `warpheap.h` too.

        From then on the heap lives until `close`.
        """
        import cupy

        # CuPy loads the same source only once, and each heap needs a module of its own.
        source = f"{preamble(checked=self._checked)}{code}\n// {self._number}\n"
        registers = ["--maxrregcount=64"] if self._checked else []
        with self.memory.device:
            module = cupy.RawModule(code=source, options=(*registers, *options))
            self._bind(module.get_global(VARIABLE).ptr, module)
        return module

    def raw_kernel(self, code: str, name: str, *, options: Iterable[str] = ()) -> Any:
        """Returns the `cupy.RawKernel` of that name from `raw_module`."""
        with self.memory.device:
            return self.raw_module(code, options=options).get_function(name)

    def serve_numba(self) -> None:
        """Puts the arrays that Numba kernels allocate on this heap, and allows them to.

        It holds for the kernels that Numba compiles from now on, on this heap's device. They
        cannot have `cache=True`. The heap then lives until `close`.
        """
        _numba.replace_malloc(preamble(checked=self._checked), self.memory.device.id, self._bind)

    def close(self) -> None:
        """Waits for the device, and frees the heap. A `malloc` that it served then returns null."""
        if self._memory is None:
            return
        with self._memory.device as device:
            device.synchronize()
            for variable in self._variables:
                variable.fill(0)
            device.synchronize()
        self._memory, self._variables = None, []
        _replacing.discard(self)

    def reset(self) -> None:
        """Frees every block, in the order of the current stream.

        A checked heap first waits for the stream, unless that is capturing a graph, and keeps the
        faults that no report has had.
        """
        import cupy

        with self.memory.device:
            if self._checked and not cupy.cuda.get_current_stream().is_capturing():
                # A heap that cannot report is one that needs the reset all the more.
                with contextlib.suppress(NotSetUpError, MismatchError):
                    reported, found = _faults_of(self._reported), _faults_of(self.report())
                    self._unreported = found if found.faults and found != reported else _NOTHING
            self._reported = _NOTHING
            _queries.init(self._address, self.memory.nbytes, checked=self._checked)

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

    def _bind(self, address: int, module: object) -> None:
        import cupy

        device = self.memory.device
        word = cupy.cuda.MemoryPointer(cupy.cuda.UnownedMemory(address, 8, module, device.id), 0)
        with device:
            variable = cupy.ndarray((1,), cupy.uint64, word)
            variable.fill(self._address)
            cupy.cuda.get_current_stream().synchronize()
        self._variables.append(variable)
        _replacing.add(self)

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
