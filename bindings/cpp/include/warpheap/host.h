// What the host can ask of a heap. These calls work in .cu and .cpp files, from CUDA 12.8 on.
//
// Each runs a kernel of one thread in `stream`, and waits for it. No kernel of another stream may
// use the heap meanwhile. The first call has the driver compile those kernels, which it then
// caches.

#pragma once

#include <cuda_runtime.h>

#include <cstdint>
#include <string>
#include <vector>

#include "generated.h"

enum warpheap_status {
  WARPHEAP_OK = 0,
  WARPHEAP_NOT_SET_UP = 1,
  WARPHEAP_MISMATCH = 2,
  WARPHEAP_UNSERVABLE = 3,
  WARPHEAP_NOT_CHECKED = 4,
  WARPHEAP_CUDA_FAILED = 5,
};

inline const char* warpheap_describe(warpheap_status status) {
  switch (status) {
    case WARPHEAP_OK: return "no error";
    case WARPHEAP_NOT_SET_UP: return "the heap was never set up: call warpheap_init on its memory";
    case WARPHEAP_MISMATCH:
      return "the heap is used by code with another version of warpheap, or another setting of "
             "WARPHEAP_CHECKED, or is an elastic one from Rust";
    case WARPHEAP_UNSERVABLE: return "no heap can hold these blocks";
    case WARPHEAP_NOT_CHECKED: return "only a program built with WARPHEAP_CHECKED has a report";
    case WARPHEAP_CUDA_FAILED: return "a CUDA call failed: cudaGetLastError has the cause";
  }
  return "not a warpheap_status";
}

// Sizes are in bytes.
struct warpheap_usage {
  // What the heap can hand out. The rest of its memory is metadata.
  uint64_t capacity;
  uint64_t live_blocks;
  // With each size rounded up as the heap rounds it. A checked heap does not round.
  uint64_t live_bytes;
  // The most that was in use at once since warpheap_init, in whole pages.
  uint64_t high_water_mark;
  // The longest stretch that could serve one block.
  uint64_t largest_free_run;
  // Calls that returned null for want of room since warpheap_init, and the largest size among them.
  uint64_t refusals;
  uint64_t largest_refused;
};

// So many blocks of one size.
struct warpheap_blocks {
  uint64_t size;
  uint64_t count;
};

struct warpheap_report {
  // Bad frees, and writes outside a block or to a freed one. Kernels log 31 of each kind.
  uint64_t faults;
  uint64_t live_blocks;
  // A line for each of the first faults, for each group of live blocks, and for what was given up.
  std::string text;
};

namespace warpheap_detail {

#ifdef WARPHEAP_CHECKED
static const uint64_t is_checked = 1;
#else
static const uint64_t is_checked = 0;
#endif

#if CUDART_VERSION >= 12080

inline cudaError_t find_kernel(const char* name, cudaKernel_t* kernel) {
  // A library belongs to no context, so one serves every device and outlives their resets.
  static cudaLibrary_t library;
  static const cudaError_t loading =
      cudaLibraryLoadData(&library, query_module(), nullptr, nullptr, 0, nullptr, nullptr, 0);
  return loading != cudaSuccess ? loading : cudaLibraryGetKernel(kernel, library, name);
}

// Runs `width` blocks of `width` threads.
static inline cudaError_t launch(const char* name, unsigned width, void* heap, uint64_t first,
                                 uint64_t second, cudaStream_t stream) {
  cudaKernel_t kernel;
  if (cudaError_t error = find_kernel(name, &kernel)) return error;
  uint64_t checked = is_checked;
  void* arguments[] = {&heap, &checked, &first, &second};
  return cudaLaunchKernel(static_cast<const void*>(kernel), width, width, arguments, 0, stream);
}

#else

static inline cudaError_t launch(const char*, unsigned, void*, uint64_t, uint64_t, cudaStream_t) {
  return cudaErrorNotSupported;
}

#endif

// The first word becomes the status. The others hold the question, and then its answer.
static inline warpheap_status ask(const char* question, void* heap, std::vector<uint64_t>& words,
                                  cudaStream_t stream) {
  const size_t bytes = words.size() * sizeof(uint64_t);
  void* buffer;
  if (cudaMallocAsync(&buffer, bytes, stream) != cudaSuccess) return WARPHEAP_CUDA_FAILED;
  bool failed =
      cudaMemcpyAsync(buffer, words.data(), bytes, cudaMemcpyHostToDevice, stream) ||
      launch(question, 1, heap, reinterpret_cast<uint64_t>(buffer), words.size(), stream) ||
      cudaMemcpyAsync(words.data(), buffer, bytes, cudaMemcpyDeviceToHost, stream);
  failed |= cudaFreeAsync(buffer, stream) != cudaSuccess;
  failed |= cudaStreamSynchronize(stream) != cudaSuccess;
  return failed ? WARPHEAP_CUDA_FAILED : static_cast<warpheap_status>(words[0]);
}

}  // namespace warpheap_detail

// Each of these writes its result only if it returns WARPHEAP_OK.

static inline warpheap_status warpheap_get_usage(void* heap, warpheap_usage* usage,
                                                 cudaStream_t stream = 0) {
  std::vector<uint64_t> words(8);
  if (warpheap_status status = warpheap_detail::ask("usage", heap, words, stream)) return status;
  *usage = {words[1], words[2], words[3], words[4], words[5], words[6], words[7]};
  return WARPHEAP_OK;
}

// How many calls of warpheap_malloc for `size` bytes will succeed, even if they are made at once.
static inline warpheap_status warpheap_get_available(void* heap, size_t size, uint64_t* count,
                                                     cudaStream_t stream = 0) {
  std::vector<uint64_t> words = {0, size};
  if (warpheap_status status = warpheap_detail::ask("available", heap, words, stream))
    return status;
  *count = words[1];
  return WARPHEAP_OK;
}

// The size from which on a new heap holds all of these at once. For several sizes it has a margin.
static inline warpheap_status warpheap_get_required_bytes(
    const std::vector<warpheap_blocks>& blocks, size_t* bytes, cudaStream_t stream = 0) {
  std::vector<uint64_t> words(2);
  for (const warpheap_blocks& kind : blocks) words.insert(words.end(), {kind.size, kind.count});
  warpheap_status status = warpheap_detail::ask("required_bytes", nullptr, words, stream);
  if (status == WARPHEAP_OK) *bytes = words[1];
  return status;
}

// What a checked heap has found since warpheap_init.
static inline warpheap_status warpheap_get_report(void* heap, warpheap_report* report,
                                                  cudaStream_t stream = 0) {
  std::vector<uint64_t> words(4096);
  if (warpheap_status status = warpheap_detail::ask("report", heap, words, stream)) return status;
  *report = {words[1], words[2], std::string(reinterpret_cast<const char*>(&words[4]), words[3])};
  return WARPHEAP_OK;
}
