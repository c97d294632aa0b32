// How a kernel hands in results of any length. warpheap/rows.h has the host's side.

#pragma once

#include "calls.h"

// A kernel's argument. It comes from warpheap_rows<T>::writer, or from Python's Rows.writer.
template <class T>
struct warpheap_row_writer {
  void* table;
  // How many rows there are.
  size_t count;
  size_t item_bytes;

#ifdef __CUDACC__
  // Hands in a block of the heap, with so many items, as the row `index`. Any thread may hand in
  // any row. An empty row needs no block.
  //
  // If the row is out of range, was handed in before, or has items but a null block, collecting
  // fails and says so. This then returns false, and the block is still the caller's.
  __device__ __forceinline__ bool put(size_t index, T* block, size_t items) const {
    return ::warpheap_detail::rust_put_row(size_t(table), count, item_bytes, index, size_t(block),
                                           items, sizeof(T)) != 0;
  }
#endif
};

#ifdef __CUDACC__

namespace warpheap_detail {

struct Collection {
  void* heap;
  warpheap_row_writer<char> rows;
  void* offsets;
  void* validity;
  void* values;
};

// One step of collecting, on any one-dimensional grid.
__device__ __forceinline__ void collect(const Collection& it, size_t step) {
  const size_t width = blockDim.x;
  WARPHEAP_RUST(collect)(size_t(it.heap), size_t(it.rows.table), it.rows.count, it.rows.item_bytes,
                         size_t(it.offsets), size_t(it.validity), size_t(it.values), step,
                         blockIdx.x * width + threadIdx.x, gridDim.x * width);
}

}  // namespace warpheap_detail

#endif
