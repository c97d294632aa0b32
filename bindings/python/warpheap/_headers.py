"""The C++ headers, which hold all of warpheap's device code."""

import functools
import hashlib
import re
from pathlib import Path

_INCLUDE = Path(__file__).resolve().parent / "include"

# A module's variable whose first 8 bytes are the address of its heap.
VARIABLE = "warpheap_replacement"
# A kernel that answers with the address of that, and whether the module is for a checked heap.
# nvcc gives the variable no name to look up, and without this kernel link-time optimisation would
# take it for a constant.
LOCATOR = "warpheap_locate"


def get_include() -> str:
    """Returns the folder that has `warpheap.h`, for a compiler's `-I`."""
    return str(_INCLUDE)


def including(*headers: str, checked: bool) -> str:
    """Returns the lines that include headers of the folder `warpheap`."""
    switch = "#define WARPHEAP_CHECKED\n" if checked else ""
    lines = "".join(f'#include "{_INCLUDE.as_posix()}/warpheap/{it}"\n' for it in headers)
    # Compiled kernels are cached by their source, which must change with the headers.
    return f"// {digest(_INCLUDE)}\n{switch}{lines}"


def preamble(*, checked: bool) -> str:
    """Returns the lines that replace `malloc` in CUDA source, and keep its line numbers."""
    return f"""{including("replace/operators.h", "row_writer.h", checked=checked)}
extern "C" __global__ void {LOCATOR}(unsigned long long* answer) {{
  answer[0] = reinterpret_cast<unsigned long long>(&{VARIABLE});
  answer[1] = warpheap_detail::kIsChecked;
}}
#line 1
"""


@functools.cache
def digest(folder: Path) -> str:
    """Returns a hash of all the headers in a folder and below."""
    contents = (header.read_bytes() for header in sorted(folder.rglob("*.h")))
    return hashlib.sha256(b"\0".join(contents)).hexdigest()


def ptx(name: str) -> str:
    """Returns the PTX of the generated kernels for `queries` or for `growth`."""
    text = (_INCLUDE / f"warpheap/generated/{name}.h").read_text(encoding="utf-8")
    return "".join(re.findall(r'R"ptx\((.*?)\)ptx"', text, re.DOTALL))
