"""What the installed package does without a GPU."""

import shutil
import tempfile
import unittest
from pathlib import Path
from types import SimpleNamespace

import warpheap
from warpheap import _headers, _memory


def array(shape, strides=None, data=(4096, False), **others):
    interface = {"shape": shape, "strides": strides, "typestr": "<f4", "data": data, **others}
    return SimpleNamespace(__cuda_array_interface__=interface)


class Package(unittest.TestCase):
    def test_it_has_the_headers_and_its_types(self):
        folder = Path(warpheap.get_include())
        for name in "warpheap.h", "warpheap/replace.h", "warpheap/generated/calls.h", "../py.typed":
            self.assertTrue((folder / name).is_file(), name)

    def test_it_finds_the_kernels_that_it_launches(self):
        ptx = _headers.query_module()
        self.assertTrue(ptx.startswith(".version"))
        for name in "init", "usage", "available", "required_bytes", "report":
            self.assertIn(f".visible .entry {name}(", ptx)

    def test_the_source_of_a_kernel_changes_with_any_header(self):
        folder = Path(warpheap.get_include())
        digests = {_headers.digest(folder)}
        self.assertIn(_headers.digest(folder), _headers.preamble(checked=False))
        for name in "generated/calls.h", "calls.h", "replace/binding.h":
            with tempfile.TemporaryDirectory() as scratch:
                copy = shutil.copytree(folder, Path(scratch, "include"))
                with (copy / "warpheap" / name).open("a") as header:
                    header.write("\n")
                digests.add(_headers.digest(copy))
        self.assertEqual(len(digests), 4)


class Memory(unittest.TestCase):
    def test_what_cannot_hold_a_heap_is_refused(self):
        for kind, message, keywords in [
            (TypeError, "either", {}),
            (TypeError, "either", {"size": 4096, "memory": array((1024,))}),
            (TypeError, "integer, not float", {"size": 1e6}),
            (TypeError, "memory=", {"size": array((1024,))}),
            (TypeError, "on a GPU, and this bytearray", {"memory": bytearray(4096)}),
            (ValueError, "at least 512 bytes, not 511", {"size": 511}),
            (ValueError, "at least 512 bytes, not 508", {"memory": array((127,))}),
            (ValueError, "at least 512 bytes, not 0", {"memory": array((0, 8), (32, 4))}),
            (ValueError, "read-only", {"memory": array((1024,), data=(4096, True))}),
            (ValueError, "contiguous", {"memory": array((1024,), (8,))}),
            (ValueError, "contiguous", {"memory": array((1024,), (-4,))}),
            (ValueError, "contiguous", {"memory": array((4, 1024), (0, 4))}),
            (ValueError, "contiguous", {"memory": array((1024,), mask=array((1024,)))}),
        ]:
            with self.subTest(keywords), self.assertRaisesRegex(kind, message):
                warpheap.Heap(**keywords)

    def test_the_axes_may_be_in_any_order(self):
        for strides in None, (128, 128, 4), (4, 999, 64):
            self.assertEqual(_memory._extent(array((16, 1, 32), strides)), (4096, 2048))


if __name__ == "__main__":
    unittest.main()
