"""The pinned memory through which kernels tell the host what to map.

`bindings/cpp/rust/growth` documents it, and `warpheap/growing/board.h` declares it for C++.
"""

import contextlib
import ctypes
import os
from pathlib import Path

# Words of the mailbox.
ASKED, FROM, UNTIL = 32, 35, 36
ANSWERED, BACKED, GRANTED, STEPS = 40, 41, 43, 44
CLOSED = 2**64 - 1
BAD_SETTING = 2

_Word = ctypes.c_uint64


class Board(ctypes.Structure):
    """What the host and the kernels of one heap share."""

    _fields_ = (
        ("mailbox", _Word * 64),
        *((name, _Word) for name in ("free_bytes", "granule", "process_bytes", "failure")),
        *((name, _Word) for name in ("unit", "units", "stride", "ahead", "is_closed")),
        ("stretches", _Word * 3 * 9),
        ("process", ctypes.c_ubyte * (128 << 10)),
        ("needed", ctypes.c_ubyte * (256 << 10)),
        ("scratch", ctypes.c_ubyte * (64 << 10)),
    )

    def describe_process(self) -> None:
        """Copies in what shows whether the process runs under a tool."""
        text = b""
        with contextlib.suppress(OSError):
            text = Path("/proc/self/status").read_bytes()
        for name, value in os.environb.items():
            variable = b"%s=%s\0" % (name, value)
            if len(text) + len(variable) <= len(self.process):
                text += variable
        ctypes.memmove(self.process, text, len(text))
        self.process_bytes = len(text)
