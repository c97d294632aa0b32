"""Arrays in Numba kernels on a heap. They need a GPU."""

import unittest

import cupy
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


def copy_tail(values):
    thread = cuda.grid(1)
    tail = values[thread:]
    values[thread] = tail[0] + 1


THREADS = 1 << 17


def launch(kernel, stream=0):
    sums = cuda.to_device(numpy.zeros(THREADS, numpy.int64), stream)
    kernel[THREADS // 256, 256, stream](sums)
    return sums


def are_right(sums):
    threads = numpy.arange(THREADS)
    lengths = 1 + threads % 50
    cuda.synchronize()
    return (sums.copy_to_host() == threads * lengths + lengths * (lengths - 1) // 2).all()


def serving(size, *, checked=False, wait=True):
    heap = warpheap.Heap(size, checked=checked)
    heap.serve_numba(wait=wait)
    return heap


class Arrays(unittest.TestCase):
    def assert_served(self, kernel, heap):
        self.assertTrue(are_right(launch(kernel)))
        usage = heap.usage()
        self.assertEqual((usage.live_blocks, usage.refusals), (0, 0))
        self.assertGreater(usage.high_water_mark, 0)

    def test_they_are_on_the_heap_and_are_freed(self):
        for lto in True, False:
            with self.subTest(lto=lto):
                self.assert_served(cuda.jit(sum_range, lto=lto), serving(256 << 20))

    def test_a_kernel_that_could_not_allocate_raises(self):
        heap, kernel = serving(1 << 16), cuda.jit(sum_range)
        for stream in 0, cuda.stream(), cuda.per_thread_default_stream():
            with self.assertRaisesRegex(warpheap.HeapFullError, "Heap of 65536 bytes.* refused"):
                launch(kernel, stream)
        # Earlier refusals are not this launch's.
        sums = cuda.to_device(numpy.zeros(2, numpy.int64))
        kernel.forall(2, 2)(sums)
        self.assertEqual(sums.copy_to_host().tolist(), [0, 3])
        self.assertGreater(heap.refusals(), 0)

    def test_a_request_larger_than_any_heap_raises(self):
        @cuda.jit
        def take(sizes):
            values = numpy.empty(sizes[0], numpy.uint8)
            values[sizes[1]] = 1
            sizes[1] = values[sizes[2]]

        serving(1 << 20)
        for size in 1 << 21, 1 << 62:
            with self.assertRaises(warpheap.HeapFullError):
                take[1, 1](cuda.to_device(numpy.array([size, 0, 0])))

    def test_a_compiled_kernel_moves_to_the_latest_heap(self):
        first, kernel = serving(256 << 20), cuda.jit(sum_range)
        self.assert_served(kernel, first)
        first.close()
        with self.assertRaisesRegex(warpheap.NotSetUpError, "closed"):
            launch(kernel)
        self.assertEqual(launch(cuda.jit(copy_tail)).copy_to_host().sum(), THREADS)

        second = serving(256 << 20)
        self.assert_served(kernel, second)
        third = serving(256 << 20)
        self.assert_served(kernel, third)
        second.close()
        self.assert_served(kernel, third)

    def test_a_compiled_kernel_moves_to_a_checked_heap(self):
        kernel = cuda.jit(sum_range)
        self.assert_served(kernel, serving(256 << 20))
        heap = serving(512 << 20, checked=True)
        self.assert_served(kernel, heap)
        self.assertEqual(heap.report().faults, 0)

    def test_a_launch_that_does_not_wait_can_be_captured(self):
        heap, kernel = serving(1 << 16, wait=False), cuda.jit(sum_range)
        sums = launch(kernel)
        self.assertGreater(heap.refusals(), 0)
        heap.reset()
        stream = cupy.cuda.Stream()
        configured = kernel[THREADS // 256, 256, cuda.external_stream(stream.ptr)]
        stream.begin_capture()
        configured(sums)
        heap.serve_numba()
        with self.assertRaisesRegex(warpheap.Error, "wait=False"):
            configured(sums)
        graph = stream.end_capture()
        self.assertEqual(heap.refusals(), 0)
        graph.launch()
        self.assertGreater(heap.refusals(), 0)


if __name__ == "__main__":
    unittest.main()
