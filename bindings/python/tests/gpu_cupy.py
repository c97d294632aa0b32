"""CuPy kernels on a heap. They need a GPU."""

import gc
import unittest

import cupy

import warpheap

THREADS = 1 << 16
GRID = (THREADS // 1024,), (1024,)
KERNELS = r"""
extern "C" __global__ void take(int** blocks) {
    int thread = blockIdx.x * blockDim.x + threadIdx.x;
    blocks[thread] = thread % 2 ? (int*)malloc(4 + thread % 300) : new int[1 + thread % 70];
    if (blocks[thread]) *blocks[thread] = thread;
}

extern "C" __global__ void give(void* heap, int** blocks, int* values) {
    int thread = blockIdx.x * blockDim.x + threadIdx.x;
    values[thread] = *blocks[thread];
    if (thread % 2) warpheap_free(heap, blocks[thread]); else delete[] blocks[thread];
}
"""


def take(module):
    blocks = cupy.zeros(THREADS, cupy.uint64)
    module.get_function("take")(*GRID, (blocks,))
    return blocks


def give(module, heap, blocks):
    values = cupy.zeros(THREADS, cupy.int32)
    module.get_function("give")(*GRID, (heap.memory, blocks, values))
    return values


class Kernels(unittest.TestCase):
    def test_two_heaps_serve_one_source_apart_until_they_are_closed(self):
        heap, small = warpheap.Heap(64 << 20), warpheap.Heap(1 << 20)
        module, other = heap.raw_module(KERNELS), small.raw_module(KERNELS)
        with cupy.cuda.Stream(non_blocking=True):
            blocks, some = take(module), take(other)
            self.assertEqual((heap.usage().live_blocks, heap.usage().refusals), (THREADS, 0))
            served = int((some != 0).sum())
            self.assertEqual(small.usage().live_blocks, served)
            self.assertEqual(small.usage().refusals, THREADS - served)
            self.assertTrue((give(module, heap, blocks) == cupy.arange(THREADS)).all())
            self.assertEqual(heap.usage().live_blocks, 0)

        small.reset()
        self.assertEqual(small.usage().live_blocks, 0)
        with self.assertRaises(warpheap.NotCheckedError):
            small.report()
        small.close()
        self.assertFalse(take(other).any())
        with self.assertRaisesRegex(warpheap.NotSetUpError, "closed"):
            small.usage()

        memory = heap.memory.data.ptr
        del heap
        gc.collect()
        self.assertNotEqual(cupy.empty(64 << 20, cupy.uint8).data.ptr, memory)

    def test_a_checked_heap_reports_second_frees(self):
        heap = warpheap.Heap(256 << 20, checked=True)
        module = heap.raw_module(KERNELS)
        blocks = take(module)
        self.assertEqual((heap.report().faults, heap.report().live_blocks), (0, THREADS))
        for _ in range(2):
            give(module, heap, blocks)
        self.assertIn("a second free of a block", heap.report().text)

    def test_a_reset_forgets_only_the_faults_that_were_reported(self):
        heap = warpheap.Heap(256 << 20, checked=True)
        module = heap.raw_module(KERNELS)
        blocks = take(module)
        for _ in range(2):
            give(module, heap, blocks)
        for _ in range(2):
            heap.reset()
        self.assertIn("a second free of a block", heap.report().text)
        heap.reset()
        self.assertEqual(heap.report(), warpheap.Report(0, 0, ""))
        heap.memory.fill(0)
        heap.reset()
        self.assertEqual(heap.usage().live_blocks, 0)

    def test_a_heap_of_the_required_size_has_room(self):
        heap = warpheap.Heap(warpheap.required_bytes({1000: 3000}))
        self.assertIn(heap.available(1000), range(3000, 3300))
        with self.assertRaises(warpheap.UnservableError):
            warpheap.required_bytes({1 << 60: 1})
        heap.memory.fill(0)
        with self.assertRaises(warpheap.NotSetUpError):
            heap.usage()


if __name__ == "__main__":
    unittest.main()
