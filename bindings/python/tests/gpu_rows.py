"""Results of any length, from CuPy and Numba kernels. They need a GPU."""

import time
import unittest

import cupy
import numpy
import pyarrow
import torch
from numba import cuda

import warpheap

SOURCE = r"""
template <class T>
__device__ void count_up(warpheap_row_writer<T> rows, size_t longest, size_t extra) {
    size_t row = blockIdx.x * blockDim.x + threadIdx.x, items = row * 7919 % (longest + 1);
    if (row >= rows.count + extra || row % 1000 == 7) return;
    T* block = new T[items];
    for (size_t at = 0; block && at < items; ++at) block[at] = T((row + at) % 100);
    if (!rows.put(row, block, items)) delete[] block;
}

extern "C" __global__ void of_ints(warpheap_row_writer<int> rows, size_t longest, size_t extra) {
    count_up(rows, longest, extra);
}

extern "C" __global__ void of_bytes(warpheap_row_writer<char> rows, size_t longest, size_t extra) {
    count_up(rows, longest, extra);
}
"""


@cuda.jit
def count_up(rows, longest):
    row = cuda.grid(1)
    if row < rows.count and row % 1000 != 7:
        values = numpy.empty(2 * (row * 7919 % (longest + 1)), numpy.int32)
        for at in range(values.size):
            values[at] = (row + at // 2) % 100
        rows.put(row, values[::2])


@cuda.jit
def from_the_stack(rows):
    values = cuda.local.array(2, numpy.uint64)
    values[0], values[1] = cuda.grid(1), 5
    rows.put(cuda.grid(1), values)


def expected(count, longest):
    def items(row):
        return [(row + at) % 100 for at in range(row * 7919 % (longest + 1))]

    return [None if row % 1000 == 7 else items(row) for row in range(count)]


def as_lists(lists):
    return [None if row is None else row.tolist() for row in lists]


class OnHeap(unittest.TestCase):
    checked = False

    @classmethod
    def setUpClass(cls):
        cls.heap = warpheap.Heap(512 << 20, checked=cls.checked)
        cls.module = cls.heap.raw_module(SOURCE)
        cls.addClassCleanup(cls.heap.close)

    def filled(self, count, longest, dtype="int32", kernel="of_ints", extra=0):
        rows = self.heap.rows(count, dtype)
        self.hand_in(rows, longest, kernel, extra)
        return rows

    def hand_in(self, rows, longest, kernel="of_ints", extra=0):
        grid = (len(rows) // 256 + 1,), (256,)
        self.module.get_function(kernel)(*grid, (rows.writer, longest, extra))

    def tearDown(self):
        self.assertEqual(self.heap.usage().live_blocks, 0)


class FromCuPy(OnHeap):
    def test_rows_come_back_on_either_side_and_are_then_missing(self):
        for count, longest in (0, 3), (1, 0), (64, 9), (2100, 40):
            for host, kind in (False, cupy.ndarray), (True, numpy.ndarray):
                rows = self.filled(count, longest)
                lists = rows.collect(host=host)
                self.assertIsInstance(lists.values, kind)
                self.assertEqual(as_lists(lists), expected(count, longest))
                self.assertEqual(as_lists(rows.collect(host=True)), [None] * count)

    def test_pytorch_and_pyarrow_take_them_without_a_copy(self):
        lists = self.filled(3000, 20).collect()
        for array in lists.offsets, lists.values:
            self.assertEqual(torch.from_dlpack(array).data_ptr(), array.data.ptr)
        self.assertEqual(pyarrow.array(lists).to_pylist(), expected(3000, 20))
        host = lists.to_host()
        array = pyarrow.array(host)
        array.validate(full=True)
        self.assertEqual(array.type, pyarrow.large_list(pyarrow.int32()))
        self.assertEqual(array.values.buffers()[1].address, host.values.ctypes.data)

        text = self.filled(20, 5, "uint8", "of_bytes").collect()
        strings = [None if row is None else bytes(row).decode() for row in expected(20, 5)]
        self.assertEqual(pyarrow.array(text, pyarrow.large_string()).to_pylist(), strings)

    def test_a_row_at_fault_is_named(self):
        twice = self.filled(1, 9)
        self.hand_in(twice, 9)
        for rows, kind, text in [
            (twice, warpheap.BadRowError, "row 0 was handed in twice"),
            (self.filled(5, 9, extra=1), warpheap.BadRowError, "row 5 .* only 5"),
            (self.filled(1, 9, "int64"), warpheap.BadRowError, "row 0 .* size than int64"),
        ]:
            self.assertRaisesRegex(kind, text, rows.collect)

    def test_a_refused_row_is_never_taken_for_an_empty_one(self):
        rows = self.filled(4096, 1 << 20)
        self.assertRaisesRegex(warpheap.HeapFullError, "no room", rows.collect)
        self.heap.reset()

    def test_rows_are_freed_with_their_output_or_by_a_reset(self):
        rows = self.filled(1000, 9)
        self.assertEqual(self.heap.usage().live_blocks, 999)
        self.heap.reset()
        self.assertEqual(as_lists(rows.collect(host=True)), [None] * 1000)
        self.hand_in(rows, 9)
        del rows

    def test_a_writer_keeps_its_rows(self):
        writer = self.filled(1000, 9).writer
        self.assertEqual(self.heap.usage().live_blocks, 999)
        del writer

    def test_a_million_rows(self):
        rows = self.heap.rows(1 << 20, "uint8")
        lengths = numpy.arange(1 << 20) * 7919 % 179
        lengths[7::1000] = 0
        for host in False, False, True, True:
            self.hand_in(rows, 178, "of_bytes")
            cupy.cuda.Device().synchronize()
            start = time.perf_counter()
            lists = rows.collect(host=host)
            print(
                f"{lists.values.nbytes} bytes, {host=}: {1e3 * (time.perf_counter() - start):.2f} ms"
            )
            self.assertTrue((numpy.diff(cupy.asnumpy(lists.offsets)) == lengths).all())
            del lists


class OnACheckedHeap(OnHeap):
    checked = True

    def test_it_finds_no_fault(self):
        self.assertEqual(as_lists(self.filled(2100, 40).collect(host=True)), expected(2100, 40))
        self.assertEqual(self.heap.report().faults, 0)


class FromNumba(OnHeap):
    def setUp(self):
        self.heap.serve_numba()

    def test_views_and_local_arrays_become_rows(self):
        rows = self.heap.rows(2100, "int32")
        count_up[9, 256](rows.writer, 40)
        self.assertEqual(as_lists(rows.collect(host=True)), expected(2100, 40))
        rows = self.heap.rows(3, "uint64")
        from_the_stack[1, 3](rows.writer)
        self.assertEqual(as_lists(rows.collect()), [[0, 5], [1, 5], [2, 5]])
        from_the_stack[1, 4](rows.writer)
        self.assertRaisesRegex(warpheap.BadRowError, "row 3", rows.collect)

    def test_another_item_type_does_not_compile(self):
        rows = self.heap.rows(3, "float32")
        with self.assertRaisesRegex(Exception, "take arrays of float32"):
            count_up[1, 3](rows.writer, 4)


if __name__ == "__main__":
    unittest.main()
