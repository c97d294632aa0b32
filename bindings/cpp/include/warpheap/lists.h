// Rows that have been collected, in the layout of Arrow's LargeList and LargeUtf8.

#pragma once

#include <cuda_runtime.h>

#include <cstdint>
#include <memory>

namespace warpheap_detail {

// On the device or pinned on the host. Pinning is slow, so it is kept for the next use.
template <bool kOnHost>
class Memory {
 public:
  cudaError_t reserve(size_t bytes) {
    if (bytes <= bytes_ && start_) return cudaSuccess;
    // With some to spare, since the next result may be a little longer.
    bytes_ = start_ ? bytes + bytes / 8 : bytes + 1;
    start_.reset();
    void* start = nullptr;
    const cudaError_t error = kOnHost ? cudaMallocHost(&start, bytes_) : cudaMalloc(&start, bytes_);
    start_.reset(error ? nullptr : start);
    return error;
  }

  void* get() const { return start_.get(); }

 private:
  struct Release {
    void operator()(void* start) const { kOnHost ? cudaFreeHost(start) : cudaFree(start); }
  };

  std::unique_ptr<void, Release> start_;
  size_t bytes_ = 0;
};

}  // namespace warpheap_detail

template <class T>
class warpheap_rows;

// It owns its arrays, which are on the device, or in pinned host memory. Collecting into it again
// reuses them.
template <class T, bool kOnHost = false>
class warpheap_lists {
 public:
  // How many rows there are, with the missing ones, and how many values.
  size_t count() const { return count_; }
  size_t items() const { return items_; }

  // Row i has the values from offsets()[i] up to offsets()[i + 1].
  int64_t* offsets() const { return static_cast<int64_t*>(offsets_.get()); }
  T* values() const { return static_cast<T*>(values_.get()); }
  // Bit i % 8 of byte i / 8 is set if row i was handed in.
  uint8_t* validity() const { return static_cast<uint8_t*>(validity_.get()); }

 private:
  friend class warpheap_rows<T>;

  size_t count_ = 0, items_ = 0;
  warpheap_detail::Memory<kOnHost> offsets_, validity_, values_;
};

template <class T>
using warpheap_host_lists = warpheap_lists<T, true>;
