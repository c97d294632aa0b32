"""Reserved addresses, and the pieces of device memory behind them. Its calls need no context."""

import contextlib
import ctypes
from collections.abc import Iterator

from ._driver import call, fetch
from ._errors import DriverError

_PINNED = _ON_DEVICE = _RECOMMENDED = 1
_READ_AND_WRITE = 3


class Region:
    """It has no addresses until `reserve`."""

    def __init__(self, device: int) -> None:
        # A CUmemAllocationProp and a CUmemAccessDesc.
        self._properties = (ctypes.c_uint64 * 4)(_PINNED, device << 32 | _ON_DEVICE)
        self._access = (ctypes.c_int * 3)(_ON_DEVICE, device, _READ_AND_WRITE)
        self.base = self._unit = 0
        self._is_mapped = bytearray()
        # Each one's first unit and its end.
        self._pieces: dict[int, int] = {}

    @property
    def held_bytes(self) -> int:
        """How much memory it has."""
        return self._is_mapped.count(1) * self._unit

    def granule(self) -> int:
        """Returns what the driver maps multiples of."""
        return fetch("cuMemGetAllocationGranularity", self._properties, _RECOMMENDED)

    def reserve(self, unit: int, units: int) -> None:
        """Sets addresses aside."""
        self.base = fetch("cuMemAddressReserve", unit * units, unit, 0, 0)
        self._unit, self._is_mapped = unit, bytearray(units)

    def back(self, start: int, end: int) -> None:
        """Maps a piece in each gap among these bytes."""
        at, last = start // self._unit, -(-end // self._unit)
        while start < end and (at := self._is_mapped.find(0, at, last)) >= 0:
            until = self._is_mapped.find(1, at, last)
            self._map(at, last if until < 0 else until)

    @contextlib.contextmanager
    def all_or_nothing(self) -> Iterator[None]:
        """Unmaps the pieces that come meanwhile, if the driver fails."""
        was_mapped = bytes(self._is_mapped)
        try:
            yield
        except DriverError:
            self.keep_only(was_mapped)
            raise

    def keep_only(self, needed: bytes) -> None:
        """Unmaps each piece that has no unit which is `needed`."""
        failure = None
        for first, end in list(self._pieces.items()):
            try:
                if not any(needed[first:end]):
                    call("cuMemUnmap", self.base + first * self._unit, (end - first) * self._unit)
                    self._is_mapped[first:end] = bytes(end - first)
                    del self._pieces[first]
            except DriverError as error:  # One piece that stays is no reason to keep the others.
                failure = error
        if failure:
            raise failure

    def release(self) -> None:
        """Gives back the memory and the addresses."""
        self.keep_only(b"")
        if self.base:
            call("cuMemAddressFree", self.base, len(self._is_mapped) * self._unit)
            self.base = 0

    def _map(self, first: int, end: int) -> None:
        start, size = self.base + first * self._unit, (end - first) * self._unit
        memory = fetch("cuMemCreate", size, self._properties, 0)
        try:
            call("cuMemMap", start, size, 0, memory, 0)
        finally:  # From here on, the mapping alone keeps the memory.
            call("cuMemRelease", memory)
        try:
            call("cuMemSetAccess", start, size, self._access, 1)
        except DriverError:
            call("cuMemUnmap", start, size)
            raise
        self._is_mapped[first:end] = b"\1" * (end - first)
        self._pieces[first] = end
