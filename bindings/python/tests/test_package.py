"""What the installed package does without a GPU."""

import unittest
from pathlib import Path

import warpheap
from warpheap import _headers


class Package(unittest.TestCase):
    def test_it_has_the_headers_and_its_types(self):
        folder = Path(warpheap.get_include())
        for name in "warpheap.h", "warpheap/replace.h", "warpheap/generated.h", "../py.typed":
            self.assertTrue((folder / name).is_file(), name)

    def test_it_finds_the_kernels_that_it_launches(self):
        ptx = _headers.query_module()
        self.assertTrue(ptx.startswith(".version"))
        for name in "init", "usage", "available", "required_bytes", "report":
            self.assertIn(f".visible .entry {name}(", ptx)

    def test_a_heap_that_is_too_small_is_refused(self):
        with self.assertRaisesRegex(ValueError, "at least 512 bytes, not 511"):
            warpheap.Heap(511)


if __name__ == "__main__":
    unittest.main()
