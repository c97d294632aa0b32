"""The memory of a heap that grows. Kernels decide all about it."""

import atexit
import contextlib
import ctypes
import functools
import mmap
import threading
import weakref
from collections.abc import Callable

from . import _queries
from ._board import BAD_SETTING, Board
from ._driver import NO_MEMORY, call, fetch
from ._errors import DriverError, NotSetUpError
from ._region import Region
from ._supplier import Supplier

_PORTABLE_AND_MAPPED = 3
_START_WIDTH = 128
_ERRORS_OF_CAPTURE = range(900, 909)

# Boards that the driver would not unpin, as after a kernel's fault.
_stranded: list[Board] = []
# Releases that could not wait for the device, since a graph was being captured.
_postponed: list[Callable[[], None]] = []


class Growing:
    """It is made on the current device, and given back when the last reference to it goes."""

    def __init__(self, *, checked: bool) -> None:
        import cupy

        for _ in range(len(_postponed)):
            _postponed.pop(0)()
        self.device, self._checked = cupy.cuda.Device().id, checked
        free_bytes, self._device_bytes = cupy.cuda.runtime.memGetInfo()
        # Pages of its own, since the driver pins none twice.
        self._board = board = Board.from_buffer(
            mmap.mmap(-1, ctypes.sizeof(Board), mmap.MAP_PRIVATE)
        )
        self._region = region = Region(self.device)
        self._supplier = supplier = Supplier(board, region)
        place = ctypes.addressof(board)
        call("cuMemHostRegister_v2", place, ctypes.sizeof(board), _PORTABLE_AND_MAPPED)
        release = weakref.finalize(self, _release, self.device, board, region, supplier)
        # Other handlers may still use the heap then, and the process's end frees it.
        release.atexit = False  # type: ignore[misc, unused-ignore]
        atexit.register(supplier.stop)
        try:
            self._board_on_device = fetch("cuMemHostGetDevicePointer_v2", place, 0)
            board.free_bytes, board.granule = free_bytes, region.granule()
            board.describe_process()
            if failure := self._run("warpheap_plan"):
                if failure == BAD_SETTING:
                    raise ValueError("WARPHEAP_AHEAD_MIB must be a whole number")
                raise DriverError("the device is too small for a heap", NO_MEMORY)
            region.reserve(board.unit, board.units)
            supplier.start()
        except BaseException:
            release()
            raise

    @property
    def address(self) -> int:
        """Where the heap starts."""
        return self._region.base

    @property
    def held_bytes(self) -> int:
        """How much memory it has now."""
        return self._region.held_bytes

    def queue_start(self) -> None:
        """Makes the heap empty, in the order of the current stream. It keeps its memory."""
        self._queue("warpheap_start", _START_WIDTH)

    def trim(self) -> None:
        """Gives back the memory that holds no block. The device is idle."""
        needed = self._board.needed
        with self._supplier.turn:
            ctypes.memset(needed, 0, len(needed))
            if self._run("warpheap_trim"):
                raise NotSetUpError(_queries.OVERWRITTEN)
            self._region.keep_only(bytes(needed))

    def _queue(self, order: str, width: int) -> None:
        arguments = self._board_on_device, self._checked, self._device_bytes, self.address, width**2
        _queries.launch("growth", order, width, arguments)

    def _run(self, order: str) -> int:
        """Returns the order's failure, or zero."""
        import cupy

        self._queue(order, 1)
        cupy.cuda.get_current_stream().synchronize()
        return int(self._board.failure)


def _release(device: int, board: Board, region: Region, supplier: Supplier) -> None:
    import cupy

    if supplier.is_inherited:
        return
    again = functools.partial(_release, device, board, region, supplier)
    if threading.current_thread().name == supplier.thread.name:
        # The garbage collector has interrupted a thread that running kernels may still need.
        threading.Thread(target=again).start()
        return
    try:
        with cupy.cuda.Device(device) as current:
            current.synchronize()
            call("cuMemHostUnregister", ctypes.addressof(board))
    except (cupy.cuda.runtime.CUDARuntimeError, DriverError) as error:
        if getattr(error, "status", None) in _ERRORS_OF_CAPTURE:
            _postponed.append(again)
            return
        _stranded.append(board)
    supplier.stop()
    atexit.unregister(supplier.stop)
    with contextlib.suppress(DriverError):
        region.release()
