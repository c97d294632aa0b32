"""Heaps that grow. They need a GPU."""

import ctypes
import os
import subprocess
import sys
import unittest
from unittest import mock

import cupy

import warpheap
from warpheap import _driver

MIB = 1 << 20
KERNELS = r"""
extern "C" __global__ void take(size_t** blocks, size_t bytes) {
    size_t thread = blockIdx.x * blockDim.x + threadIdx.x;
    blocks[thread] = (size_t*)malloc(bytes);
    if (blocks[thread]) blocks[thread][0] = blocks[thread][bytes / 8 - 1] = thread;
}

extern "C" __global__ void give(size_t** blocks, bool* right) {
    size_t thread = blockIdx.x * blockDim.x + threadIdx.x;
    right[thread] = blocks[thread] && *blocks[thread] == thread;
    free(blocks[thread]);
}

extern "C" __global__ void count_to(warpheap_row_writer<int> rows) {
    int* row = (int*)malloc(4 << 18);
    for (int it = 0; it < 1 << 18; ++it) row[it] = it;
    rows.put(blockIdx.x, row, 1 << 18);
}
"""


def take(module, count, size):
    blocks = cupy.zeros(count, cupy.uint64)
    module.get_function("take")((count // 32,), (32,), (blocks, cupy.uint64(size)))
    return blocks


def give(module, blocks):
    right = cupy.zeros(blocks.size, bool)
    module.get_function("give")((blocks.size // 32,), (32,), (blocks, right))
    return bool(right.all())


def is_mapped(address):
    try:
        _driver.call("cuMemRelease", _driver.fetch("cuMemRetainAllocationHandle", address))
    except warpheap.DriverError:
        return False
    return True


class Growing(unittest.TestCase):
    def heap(self, **keywords):
        heap = warpheap.Heap(**keywords)
        self.addCleanup(heap.close)
        return heap, heap.raw_module(KERNELS)

    def test_one_kernel_takes_10_gib_and_trim_gives_them_back(self):
        heap, module = self.heap()
        empty = heap.size
        blocks = take(module, 10 << 18, 4096)
        highest = int(blocks.max())
        self.assertTrue(heap.size >= 10 << 30 and is_mapped(highest))
        self.assertEqual(heap.usage().live_bytes, 10 << 30)
        self.assertTrue(give(module, blocks))
        self.assertEqual(heap.trim(), empty)
        self.assertTrue(empty < 48 * MIB and not is_mapped(highest))

    def test_a_call_that_keeps_the_interpreters_lock_does_not_get_requests_refused(self):
        heap, module = self.heap()
        blocks = take(module, 4096, MIB)
        self.assertEqual(ctypes.PyDLL("libcuda.so.1").cuCtxSynchronize(), 0)
        self.assertEqual(heap.refusals(), 0)
        self.assertTrue(give(module, blocks))

    def test_it_grows_again_after_a_reset_in_a_graph_and_goes_at_close(self):
        heap, module = self.heap()
        address, blocks = heap.memory.data.ptr, take(module, 32, 8)
        cupy.cuda.Device().synchronize()
        with cupy.cuda.Stream(non_blocking=True) as stream:
            stream.begin_capture()
            heap.reset()
            module.get_function("take")((1,), (32,), (blocks, cupy.uint64(20 * MIB)))
            graph = stream.end_capture()
            for _ in range(3):
                graph.launch(stream)
                self.assertEqual((heap.usage().live_blocks, heap.refusals()), (32, 0))
            self.assertLess(heap.size, 1280 * MIB)
        heap.close()
        self.assertFalse(is_mapped(address))
        self.assertRaises(warpheap.NotSetUpError, heap.trim)

    def test_it_collects_rows_and_counts_what_can_never_fit(self):
        heap, module = self.heap()
        rows = heap.rows(100, "int32")
        module.get_function("count_to")((100,), (1,), (rows.writer,))
        self.assertEqual(int(rows.collect()[99][-1]), (1 << 18) - 1)
        self.assertFalse(take(module, 32, 1 << 45).any())
        self.assertEqual(heap.refusals(), 32)
        self.assertGreater(heap.available(MIB), 90)

    def test_a_checked_one_reports(self):
        heap, module = self.heap(checked=True)
        take(module, 32, 2 * MIB)
        heap.trim()
        report = heap.report()
        self.assertEqual((report.faults, report.live_blocks), (0, 32))

    def test_the_setting_takes_memory_ahead_and_must_be_a_number(self):
        with mock.patch.dict(os.environ, WARPHEAP_AHEAD_MIB="200"):
            self.assertIn(warpheap.Heap().trim() // MIB, range(200, 230))
        with mock.patch.dict(os.environ, WARPHEAP_AHEAD_MIB="1G"):
            self.assertRaisesRegex(ValueError, "WARPHEAP_AHEAD_MIB", warpheap.Heap)

    def test_it_still_answers_while_the_interpreter_exits(self):
        script = (
            "import atexit; atexit.register(lambda: print(heap.usage().live_blocks)); "
            "import warpheap; heap = warpheap.Heap()"
        )
        self.assertEqual(subprocess.check_output([sys.executable, "-c", script]), b"0\n")

    def test_a_fixed_heap_cannot_be_trimmed(self):
        heap = warpheap.Heap(MIB)
        self.assertEqual(heap.size, MIB)
        self.assertRaises(warpheap.NotGrowingError, heap.trim)


if __name__ == "__main__":
    unittest.main()
