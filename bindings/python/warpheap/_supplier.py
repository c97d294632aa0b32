"""The thread that puts memory behind the pages that kernels ask for."""

import contextlib
import ctypes
import os
import threading
import time

from ._board import ANSWERED, ASKED, BACKED, CLOSED, FROM, GRANTED, STEPS, UNTIL, Board
from ._driver import NO_MEMORY, call
from ._errors import DriverError
from ._region import Region

_RELAXED_CAPTURE = 2
_SHORTEST_NAP, _LONGEST_NAP = 10e-6, 5e-3


class Supplier:
    """Maps what the board says, in a region."""

    def __init__(self, board: Board, region: Region) -> None:
        self._board, self._words, self._region = board, board.mailbox, region
        self._process = os.getpid()
        # Held while memory comes or goes.
        self.turn = threading.Lock()
        self.thread = threading.Thread(target=self._serve, name="warpheap", daemon=True)

    @property
    def is_inherited(self) -> bool:
        """Whether this is a child of `fork`, which has neither the thread nor the memory."""
        return self._process != os.getpid()

    def start(self) -> None:
        """Backs what a heap starts with, and then starts the thread."""
        try:
            while (backed := self._words[BACKED]) < self._board.ahead:
                self._back(backed, min(backed + self._board.stride, self._board.ahead))
        except DriverError as error:
            if error.code != NO_MEMORY or not self._words[BACKED]:
                raise
        if self._board.is_closed:
            self.stop()
        else:
            self.thread.start()

    def stop(self) -> None:
        """From then on it maps nothing, and kernels that would wait are refused at once."""
        # A child of `fork` may have got the lock held.
        if not self.is_inherited:
            with self.turn:
                self._words[ANSWERED] = CLOSED

    def _back(self, first: int, until: int) -> None:
        """Gives memory to all of these pages, or to none."""
        with self._region.all_or_nothing():
            for page in range(first, until, self._board.stride):
                after = min(page + self._board.stride, until)
                for start, step, end in self._board.stretches:
                    self._region.back(start + page * step, min(start + after * step, end))
                self._words[STEPS] += 1
        if first <= self._words[BACKED] < until:
            self._words[BACKED] = until

    def _answer(self) -> bool:
        """Answers the open ask, and returns whether there was one."""
        with self.turn:
            ask = self._words[ASKED]
            if ask <= self._words[ANSWERED]:
                return False
            with contextlib.suppress(DriverError):
                self._back(self._words[FROM], self._words[UNTIL])
                self._words[GRANTED] = ask
            self._words[ANSWERED] = ask
            return True

    def _serve(self) -> None:
        try:
            call("cuThreadExchangeStreamCaptureMode", ctypes.byref(ctypes.c_int(_RELAXED_CAPTURE)))
            # A kernel cannot wake a thread, so it polls: the less often, the older the last ask is.
            nap = 0.0
            while self._words[ANSWERED] != CLOSED:
                if self._answer():
                    nap = 0.0
                else:
                    nap = min(nap + nap / 16 + _SHORTEST_NAP, _LONGEST_NAP)
                    time.sleep(nap)
        finally:
            self.stop()
