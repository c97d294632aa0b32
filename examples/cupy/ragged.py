"""Builds arrays of different lengths on a warpheap heap, from CuPy kernels.

Usage: python3 ragged.py
"""

import sys

import cupy
import warpheap

KERNELS = r"""
extern "C" __global__ void build(const int* lengths, int** rows) {
    int row = blockIdx.x * blockDim.x + threadIdx.x;
    rows[row] = (int*)malloc(lengths[row] * sizeof(int));
    for (int i = 0; rows[row] && i < lengths[row]; ++i) rows[row][i] = row + i;
}

extern "C" __global__ void sum_and_free(const int* lengths, int** rows, int* sums) {
    int row = blockIdx.x * blockDim.x + threadIdx.x;
    for (int i = 0; i < lengths[row]; ++i) sums[row] += rows[row][i];
    free(rows[row]);
}
"""


def main() -> int:
    """Runs the kernels, and checks the sums against their closed form."""
    heap = warpheap.Heap()
    module = heap.raw_module(KERNELS)

    grid, block, count = (256,), (256,), 256 * 256
    numbers = cupy.arange(count, dtype=cupy.int32)
    lengths = numbers * 7919 % 500
    rows = cupy.zeros(count, dtype=cupy.uint64)
    sums = cupy.zeros_like(numbers)
    module.get_function("build")(grid, block, (lengths, rows))
    if refusals := heap.refusals():
        sys.exit(f"{heap} had no room for {refusals} rows")
    module.get_function("sum_and_free")(grid, block, (lengths, rows, sums))

    wrong = int((sums != numbers * lengths + lengths * (lengths - 1) // 2).sum())
    leaked = heap.usage().live_blocks
    print(f"{wrong} of {count} sums wrong, and {leaked} rows not freed")
    return int(wrong != 0 or leaked != 0)


if __name__ == "__main__":
    sys.exit(main())
