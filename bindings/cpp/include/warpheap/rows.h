// Results of any length: threads hand blocks in as rows, and the host collects them with one call.

#pragma once

#include <type_traits>

#include "lists.h"
#include "queries.h"
#include "row_writer.h"

namespace warpheap_detail {

enum Step : size_t { kClear, kMeasure, kPlace, kCopy, kFree };

// The start of a table of rows.
struct RowSummary {
  size_t is_used, items, problem, problem_row;
};

// A template, so that only the programs which use it compile it.
template <class Step>
static __global__ void collect_kernel(Collection collection, Step step) {
  collect(collection, step);
}

}  // namespace warpheap_detail

// An output with so many rows, each of any length. All its work is in one stream, so launch the
// kernels that hand rows in there too. Destroying it frees the rows that were not collected,
// so do that or collect them before the heap is set up anew or released.
template <class T>
class warpheap_rows {
  static_assert(std::is_trivially_copyable<T>::value, "rows are copied as bytes");

 public:
  // Every row starts missing, and takes 24 bytes. If this fails, so does `collect`.
  warpheap_rows(void* heap, size_t count, cudaStream_t stream = nullptr)
      : heap_(heap), count_(count), stream_(stream) {
    const size_t words = sizeof(warpheap_detail::RowSummary) / 8 + groups() + 3 * count;
    // No GPU has room for more, and the size could wrap around.
    const size_t bytes = count >> 48 ? size_t(1) << 60 : 8 * words;
    is_made_ = !table_.reserve(bytes) && !cudaMemsetAsync(table_.get(), 0, bytes, stream);
  }

  warpheap_rows(const warpheap_rows&) = delete;
  warpheap_rows& operator=(const warpheap_rows&) = delete;

  ~warpheap_rows() {
    if (is_made_) run(without_arrays(), warpheap_detail::kFree);
  }

  // The argument for a kernel. Several kernels may each hand in some of the rows.
  warpheap_row_writer<T> writer() const {
    return {is_made_ ? table_.get() : nullptr, count_, sizeof(T)};
  }

  // Brings all rows into warpheap_lists or warpheap_host_lists, and waits for that. It frees their
  // blocks, and leaves every row missing again.
  //
  // If there is no room for the result, the rows stay. If one is at fault, all are freed.
  template <bool kOnHost>
  warpheap_status collect(warpheap_lists<T, kOnHost>* lists) {
    lists->count_ = lists->items_ = 0;
    warpheap_detail::RowSummary summary = {};
    if (!is_made_ || !pack(lists, &summary) || run(without_arrays(), warpheap_detail::kFree) ||
        cudaStreamSynchronize(stream_)) {
      return WARPHEAP_CUDA_FAILED;
    }
    bad_row_ = summary.problem_row;
    if (summary.problem != 0) return warpheap_status(WARPHEAP_ROW_TWICE - 1 + summary.problem);
    lists->count_ = count_;
    lists->items_ = summary.items;
    return WARPHEAP_OK;
  }

  // Which row the last `collect` has blamed.
  size_t bad_row() const { return bad_row_; }

 private:
  size_t groups() const { return count_ / 64 + 1; }

  warpheap_detail::Collection without_arrays() const {
    return {heap_, {table_.get(), count_, sizeof(T)}, nullptr, nullptr, nullptr};
  }

  template <bool kOnHost>
  bool pack(warpheap_lists<T, kOnHost>* lists, warpheap_detail::RowSummary* summary) {
    using namespace warpheap_detail;
    const size_t offset_bytes = 8 * (count_ + 1);
    // The kernels write the host's other arrays directly, but they search these.
    Memory<false> offsets;
    if (lists->offsets_.reserve(offset_bytes) || lists->validity_.reserve(8 * groups()) ||
        (kOnHost && offsets.reserve(offset_bytes))) {
      return false;
    }
    Collection collection = without_arrays();
    collection.offsets = kOnHost ? offsets.get() : lists->offsets_.get();
    collection.validity = lists->validity_.get();
    if (run(collection, kClear) || run(collection, kMeasure) || run(collection, kPlace) ||
        to_host(summary, table_.get(), sizeof *summary) || cudaStreamSynchronize(stream_)) {
      return false;
    }
    if (summary->problem != 0) return true;
    if (lists->values_.reserve(summary->items * sizeof(T))) return false;
    collection.values = lists->values_.get();
    return !run(collection, kCopy) &&
           !(kOnHost && to_host(lists->offsets_.get(), offsets.get(), offset_bytes)) &&
           !cudaStreamSynchronize(stream_);
  }

  cudaError_t to_host(void* to, const void* from, size_t bytes) const {
    return cudaMemcpyAsync(to, from, bytes, cudaMemcpyDeviceToHost, stream_);
  }

  cudaError_t run(warpheap_detail::Collection collection, warpheap_detail::Step step) const {
    void* arguments[] = {&collection, &step};
    return cudaLaunchKernel(warpheap_detail::collect_kernel<warpheap_detail::Step>, 1024, 256,
                            arguments, 0, stream_);
  }

  void* heap_;
  size_t count_;
  cudaStream_t stream_;
  warpheap_detail::Memory<false> table_;
  bool is_made_;
  size_t bad_row_ = 0;
};
