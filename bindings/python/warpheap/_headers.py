"""The C++ headers, which hold all of warpheap's device code."""

import re
from pathlib import Path

_INCLUDE = Path(__file__).resolve().parent / "include"
_GENERATED = _INCLUDE / "warpheap/generated.h"

# Where a module with `replace.h` has the address of its heap.
VARIABLE = "warpheap_replacement"


def get_include() -> str:
    """Returns the folder that has `warpheap.h`, for a compiler's `-I`."""
    return str(_INCLUDE)


def preamble(*, checked: bool) -> str:
    """Returns the lines that replace `malloc` in CUDA source, and keep its line numbers."""
    header = _INCLUDE / "warpheap/replace.h"
    # Compiled kernels are cached by their source, which must change with the headers.
    with _GENERATED.open(encoding="utf-8") as generated:
        digest = generated.readline()
    switch = "#define WARPHEAP_CHECKED\n" if checked else ""
    return f'{switch}#include "{header.as_posix()}"\n{digest}#line 1\n'


def query_module() -> str:
    """Returns the PTX of the kernels that set a heap up and inspect it."""
    text = _GENERATED.read_text(encoding="utf-8")
    return "".join(re.findall(r'R"ptx\((.*?)\)ptx"', text, re.DOTALL))
