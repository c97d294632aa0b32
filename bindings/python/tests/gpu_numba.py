"""Arrays in Numba kernels on a heap. They need a GPU."""

import unittest

import numpy
from numba import cuda

import warpheap


def sum_range(sums):
    thread = cuda.grid(1)
    values = numpy.empty(1 + thread % 50, numpy.int64)
    for index in range(values.size):
        values[index] = thread + index
    for value in values:
        sums[thread] += value


class Arrays(unittest.TestCase):
    def test_they_are_on_the_heap_and_are_freed(self):
        heap = warpheap.Heap(256 << 20)
        heap.serve_numba()
        threads = numpy.arange(1 << 17)
        lengths = 1 + threads % 50
        for lto in True, False:
            with self.subTest(lto=lto):
                heap.reset()
                sums = cuda.to_device(numpy.zeros_like(threads))
                cuda.jit(sum_range, lto=lto)[threads.size // 256, 256](sums)
                right = threads * lengths + lengths * (lengths - 1) // 2
                self.assertTrue((sums.copy_to_host() == right).all())
                usage = heap.usage()
                self.assertEqual((usage.live_blocks, usage.refusals), (0, 0))
                self.assertGreater(usage.high_water_mark, 0)


if __name__ == "__main__":
    unittest.main()
