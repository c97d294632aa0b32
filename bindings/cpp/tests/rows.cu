// Results of any length, with a heap of the program's own.

#include <warpheap.h>

#include <chrono>
#include <cstring>

#include "expect.h"

const size_t kHeapBytes = size_t(1) << 30;

__host__ __device__ size_t length_of(size_t row, size_t longest) {
  return row * 7919 % (longest + 1);
}
__host__ __device__ bool is_missing(size_t row) { return row % 1000 == 7; }

template <class T>
__global__ void fill(void* heap, warpheap_row_writer<T> rows, size_t longest) {
  const size_t row = blockIdx.x * size_t(blockDim.x) + threadIdx.x, items = length_of(row, longest);
  if (row >= rows.count || is_missing(row)) return;
  // An empty row may have a block or none.
  T* block = items + row % 2 ? static_cast<T*>(warpheap_malloc(heap, items * sizeof(T))) : nullptr;
  for (size_t at = 0; block && at < items; ++at) block[at] = T(row + at);
  rows.put(row, block, items);
}

__device__ int not_a_block;

__global__ void misuse(void* heap, warpheap_row_writer<int> rows, warpheap_status status) {
  int* block = static_cast<int*>(warpheap_malloc(heap, sizeof(int)));
  const bool is_culprit = threadIdx.x == 5;
  size_t row = threadIdx.x;
  if (is_culprit && status == WARPHEAP_ROW_TWICE) row = 6;
  if (is_culprit && status == WARPHEAP_ROW_OUT_OF_RANGE) row = 32;
  int* given = block;
  if (is_culprit && status == WARPHEAP_ROW_WITHOUT_BLOCK) given = nullptr;
  if (is_culprit && status == WARPHEAP_ROW_NOT_FROM_HEAP) given = &not_a_block;
  if (!rows.put(row, given, 1) || given != block) warpheap_free(heap, block);
}

size_t live_blocks(void* heap) {
  warpheap_usage usage;
  EXPECT_OK(warpheap_get_usage(heap, &usage));
  return usage.live_blocks;
}

template <class T>
void hand_in(void* heap, warpheap_rows<T>& rows, size_t longest) {
  fill<<<unsigned(rows.writer().count / 256 + 1), 256>>>(heap, rows.writer(), longest);
  EXPECT_OK(cudaDeviceSynchronize());
}

template <class T, class Lists>
double milliseconds_to_collect(warpheap_rows<T>& rows, Lists* lists) {
  const auto start = std::chrono::steady_clock::now();
  EXPECT_OK(rows.collect(lists));
  return std::chrono::duration<double, std::milli>(std::chrono::steady_clock::now() - start)
      .count();
}

template <class T>
void check(void* heap, size_t count, size_t longest) {
  warpheap_rows<T> rows(heap, count);
  warpheap_host_lists<T> lists;
  warpheap_lists<T> on_device;
  for (const char* round : {"new", "reused"}) {
    hand_in(heap, rows, longest);
    const double to_host = milliseconds_to_collect(rows, &lists);
    hand_in(heap, rows, longest);
    const double to_device = milliseconds_to_collect(rows, &on_device);
    std::printf("%zu rows, %zu bytes, %s lists: %.2f ms on the device, %.2f ms to the host\n",
                count, lists.items() * sizeof(T), round, to_device, to_host);
  }
  EXPECT(lists.count() == count && on_device.count() == count && live_blocks(heap) == 0);
  size_t next = 0;
  for (size_t row = 0; row < count; ++row) {
    EXPECT(size_t(lists.offsets()[row]) == next);
    EXPECT((lists.validity()[row / 8] >> row % 8 & 1) == !is_missing(row));
    const size_t items = is_missing(row) ? 0 : length_of(row, longest);
    for (size_t at = 0; at < items; ++at) EXPECT(lists.values()[next++] == T(row + at));
  }
  EXPECT(size_t(lists.offsets()[count]) == next && lists.items() == next);
  std::vector<T> values(next + 1);
  EXPECT_OK(cudaMemcpy(values.data(), on_device.values(), next * sizeof(T), cudaMemcpyDefault));
  EXPECT(on_device.items() == next);
  EXPECT_OK(std::memcmp(values.data(), lists.values(), next * sizeof(T)));
}

int main() {
  void* heap;
  EXPECT_OK(cudaMalloc(&heap, kHeapBytes));
  EXPECT_OK(warpheap_init(heap, kHeapBytes));
  for (size_t count : {0, 1, 64, 1000}) check<short>(heap, count, 5);
  check<double>(heap, 300, 100000);

  warpheap_rows<int> rows(heap, 32);
  warpheap_host_lists<int> lists;
  const std::pair<warpheap_status, size_t> faults[] = {{WARPHEAP_ROW_TWICE, 6},
                                                       {WARPHEAP_ROW_OUT_OF_RANGE, 32},
                                                       {WARPHEAP_ROW_WITHOUT_BLOCK, 5},
                                                       {WARPHEAP_ROW_NOT_FROM_HEAP, 5},
                                                       {WARPHEAP_OK, 0}};
  for (const auto& [status, row] : faults) {
    misuse<<<1, 32>>>(heap, rows.writer(), status);
    EXPECT(rows.collect(&lists) == status && rows.bad_row() == row && live_blocks(heap) == 0);
  }
  {
    warpheap_rows<int> forgotten(heap, 1000);
    hand_in(heap, forgotten, 9);
    // A hundred are empty and have no block, and one is missing.
    EXPECT(live_blocks(heap) == 899);
  }
  EXPECT(live_blocks(heap) == 0);
  // Last, since each later question walks all that a checked heap has used.
  check<char>(heap, 1 << 20, 178);
#ifdef WARPHEAP_CHECKED
  warpheap_report report;
  EXPECT(warpheap_get_report(heap, &report) == WARPHEAP_OK && report.faults == 0);
#endif
  warpheap_rows<int> too_many(heap, size_t(-1) / 3);
  EXPECT(too_many.collect(&lists) == WARPHEAP_CUDA_FAILED);
  EXPECT(cudaGetLastError() == cudaErrorMemoryAllocation);
}
