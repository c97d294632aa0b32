"""CuPy kernels on a heap. They need a GPU."""

import copy
import gc
import importlib.util
import io
import pickle
import shutil
import subprocess
import sys
import timeit
import unittest
import warnings
import weakref
from unittest import mock

import cupy
import cupyx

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
ONE = r"""
extern "C" __global__ void one() { *new int = 1; }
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
            self.assertEqual((heap.refusals(), small.refusals()), (0, THREADS - served))
            self.assertTrue((give(module, heap, blocks) == cupy.arange(THREADS)).all())
            self.assertEqual(heap.usage().live_blocks, 0)

        small.reset()
        self.assertEqual((small.usage().live_blocks, small.refusals()), (0, 0))
        with self.assertRaises(warpheap.NotCheckedError):
            small.report()
        small.close()
        with self.assertRaisesRegex(warpheap.NotSetUpError, "1048576 bytes.* closed"):
            take(other)
        with self.assertRaisesRegex(warpheap.NotSetUpError, "closed"):
            small.usage()

        alive = weakref.ref(heap)
        del heap, module
        gc.collect()
        self.assertIsNotNone(alive())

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


class Options(unittest.TestCase):
    def assert_served(self, code, name="one", **keywords):
        heap = warpheap.Heap(8 << 20)
        kernel = heap.raw_kernel(code, name, **keywords)
        kernel((4,), (32,), ())
        self.assertEqual(heap.usage().live_blocks, 128)
        return kernel

    def test_name_expressions(self):
        code = "template <class T> __global__ void one() { *new T = 1; }"
        self.assert_served(code, "one<double>", name_expressions=["one<int>", "one<double>"])

    def test_cooperative_groups(self):
        code = """#include <cooperative_groups.h>
        extern "C" __global__ void one() { *new int = 1; cooperative_groups::this_grid().sync(); }
        """
        self.assert_served(code, enable_cooperative_groups=True)

    def test_translate_cucomplex(self):
        code = """#include <cuComplex.h>
        extern "C" __global__ void one() {
            *(cuFloatComplex*)malloc(8) = make_cuFloatComplex(1, 2);
        }
        """
        self.assert_served(code, translate_cucomplex=True)

    @unittest.skipUnless(shutil.which("nvcc"), "needs nvcc")
    def test_nvcc(self):
        self.assertEqual(self.assert_served(ONE, backend="nvcc").backend, "nvcc")

    def test_jitify(self):
        # CuPy would first spend minutes on its own headers.
        alone = "import cupy; cupy.cuda.compiler._jitify_header_source_map_populated = True; "
        alone += f"cupy.RawKernel({ONE!r}, 'one', jitify=True).compile()"
        try:
            subprocess.run([sys.executable, "-Wignore", "-c", alone], timeout=20, check=True)
        except subprocess.TimeoutExpired:
            self.skipTest("NOT RUN, since CuPy's jitify hangs here even without warpheap")
        warm = mock.patch("cupy.cuda.compiler._jitify_header_source_map_populated", True)
        with warm, warnings.catch_warnings():
            warnings.simplefilter("ignore")
            self.assert_served(ONE, jitify=True)

    def test_compiler_flags_and_the_log(self):
        log = io.StringIO()
        code = ONE.replace("{", "{ int UNUSED;")
        with mock.patch.dict("os.environ", CUPY_CACHE_IN_MEMORY="1"):
            self.assert_served(code, options=["-DUNUSED=idle"], log_stream=log)
        self.assertRegex(log.getvalue(), r'\(2\).*"idle"')

    def test_flags_that_do_not_fit_the_heap_are_refused(self):
        with self.assertRaisesRegex(warpheap.MismatchError, "WARPHEAP_CHECKED"):
            warpheap.Heap(1 << 20).raw_module("", options=["-DWARPHEAP_CHECKED"])


class Lifetimes(unittest.TestCase):
    def test_kernels_keep_their_heap_until_it_is_closed(self):
        heap = warpheap.Heap(8 << 20)
        module = heap.raw_module("__device__ int seen;" + ONE)
        kernel, seen = module.get_function("one"), module.get_global("seen").ptr
        self.assertIsInstance(module, cupy.RawModule)
        self.assertIsInstance(kernel, cupy.RawKernel)
        cupy.clear_memo()
        gc.collect()
        module.compile(log_stream=io.StringIO())
        kernel.compile(log_stream=io.StringIO())
        self.assertEqual(module.get_global("seen").ptr, seen)
        self.assertGreater(kernel.attributes["num_regs"], 0)
        later = copy.deepcopy(module).get_function("one")
        for each in kernel, later, copy.copy(kernel), copy.deepcopy(kernel):
            each((1,), (1,), ())
        with cupy.cuda.Stream(non_blocking=True) as stream:
            stream.begin_capture()
            kernel((1,), (1,), (), shared_mem=16)
            with self.assertRaisesRegex(RuntimeError, "capturing"):
                heap.refusals()
            stream.end_capture().launch()
            stream.synchronize()
        self.assertEqual(heap.usage().live_blocks, 5)

        for each in heap, module, kernel:
            with self.assertRaisesRegex(pickle.PicklingError, "Send the CUDA source"):
                pickle.dumps(each)
        heap.close()
        with self.assertRaisesRegex(warpheap.NotSetUpError, "closed"):
            kernel((1,), (1,), ())
        cupy.cuda.Device().synchronize()

    @unittest.skipUnless(cupy.cuda.runtime.getDeviceCount() > 1, "needs two GPUs")
    def test_a_kernel_runs_on_the_device_of_its_heap(self):
        heap = warpheap.Heap(8 << 20)
        module = heap.raw_module(ONE + KERNELS)
        with cupy.cuda.Device(1):
            module.get_function("one")((1,), (1,), ())
            with self.assertRaisesRegex(ValueError, "on another"):
                take(module)
        self.assertEqual(heap.usage().live_blocks, 1)

    def test_closing_gives_the_memory_to_the_driver(self):
        pool = cupy.get_default_memory_pool()
        heap = warpheap.Heap(1 << 30)
        heap.raw_kernel(ONE, "one")((1,), (1,), ())
        address = heap.memory.data.ptr
        heap.close()
        self.assertLess(pool.total_bytes(), 1 << 30)
        kind = cupy.cuda.runtime.pointerGetAttributes(address).type
        self.assertEqual(kind, cupy.cuda.runtime.memoryTypeUnregistered)
        with self.assertRaises(cupy.cuda.memory.OutOfMemoryError):
            warpheap.Heap(1 << 50)

    def test_refusals_are_read_in_under_a_millisecond(self):
        heap = warpheap.Heap(1 << 30)
        self.assertLess(min(timeit.repeat(heap.refusals, number=1, repeat=100)), 1e-3)


class Arrays(unittest.TestCase):
    def assert_holds_a_heap(self, heap, address, size):
        self.assertEqual((heap.memory.data.ptr, heap.memory.nbytes), (address, size))
        blocks = take(heap.raw_module(KERNELS)).get()
        served = blocks[blocks != 0]
        self.assertTrue(address < served.min() < served.max() < address + size)
        self.assertEqual(heap.refusals(), THREADS - served.size)
        self.assertGreater(heap.refusals(), 0)

    def test_a_heap_in_an_array_of_any_alignment(self):
        array = cupy.full(1 << 20, 255, cupy.uint8)
        self.assert_holds_a_heap(warpheap.Heap(memory=array[3:-5]), array.data.ptr + 3, 2**20 - 8)
        self.assertEqual(array[:3].tolist() + array[-5:].tolist(), [255] * 8)

    def test_host_memory_is_refused(self):
        pinned = cupyx.empty_pinned(4096, cupy.uint8)
        with self.assertRaisesRegex(ValueError, "host memory"):
            warpheap.Heap(memory=mock.Mock(__cuda_array_interface__=pinned.__array_interface__))

    @unittest.skipUnless(importlib.util.find_spec("torch"), "needs PyTorch")
    def test_a_heap_keeps_its_tensor_until_it_is_closed(self):
        import torch

        tensor = torch.ones(512, 512, device="cuda")
        for kind, unfit in (TypeError, tensor.cpu()), (ValueError, tensor[:, ::2]):
            with self.assertRaises(kind):
                warpheap.Heap(memory=unfit)
        heap, address = warpheap.Heap(memory=tensor.T), tensor.data_ptr()
        del tensor, unfit
        gc.collect()
        self.assertEqual(torch.cuda.memory_allocated(), 1 << 20)
        self.assert_holds_a_heap(heap, address, 1 << 20)
        heap.close()
        self.assertEqual(torch.cuda.memory_allocated(), 0)


if __name__ == "__main__":
    unittest.main()
