// What the host can ask of a heap without the C++ library. These calls work in .cu and .cpp files,
// from CUDA 12.8 on.
//
// Each runs a kernel of one thread in `stream`, and waits for it. No kernel of another stream may
// use the heap meanwhile. The first call has the driver compile those kernels, which it then
// caches.

#pragma once

#include <cuda_runtime.h>

#include "support.h"

#ifdef __CUDA_ARCH__
namespace warpheap_detail {
const char* query_module();
}
#else
#include "generated/queries.h"
#endif

enum warpheap_status {
  WARPHEAP_OK = 0,
  WARPHEAP_NOT_SET_UP = 1,
  WARPHEAP_MISMATCH = 2,
  WARPHEAP_UNSERVABLE = 3,
  WARPHEAP_NOT_CHECKED = 4,
  WARPHEAP_CUDA_FAILED = 5,
  // Why rows cannot be collected.
  WARPHEAP_ROW_TWICE = 6,
  WARPHEAP_ROW_OUT_OF_RANGE = 7,
  WARPHEAP_ROW_WITHOUT_BLOCK = 8,
  WARPHEAP_ROW_NOT_FROM_HEAP = 9,
};

inline const char* warpheap_describe(warpheap_status status) {
  switch (status) {
    case WARPHEAP_OK: return "no error";
    case WARPHEAP_NOT_SET_UP: return "the heap was never set up: call warpheap_init on its memory";
    case WARPHEAP_MISMATCH:
      return "the heap is used by code with another version of warpheap, or another setting of "
             "WARPHEAP_CHECKED";
    case WARPHEAP_UNSERVABLE: return "no heap can hold these blocks";
    case WARPHEAP_NOT_CHECKED: return "only a program built with WARPHEAP_CHECKED has a report";
    case WARPHEAP_CUDA_FAILED: return "a CUDA call failed: cudaGetLastError has the cause";
    case WARPHEAP_ROW_TWICE: return "a row was handed in twice";
    case WARPHEAP_ROW_OUT_OF_RANGE: return "a row is out of range: surplus threads must return";
    case WARPHEAP_ROW_WITHOUT_BLOCK: return "a row has items but a null block: the heap was full";
    case WARPHEAP_ROW_NOT_FROM_HEAP:
      return "a row is not a block of the heap that the rows are for";
  }
  return "not a warpheap_status";
}

// Sizes are in bytes.
struct warpheap_usage {
  // What the heap can hand out. The rest of its memory is metadata. One that grows counts the part
  // that is in use.
  size_t capacity;
  size_t live_blocks;
  // With each size rounded up as the heap rounds it. A checked heap does not round.
  size_t live_bytes;
  // The most that was in use at once since warpheap_init, in whole pages.
  size_t high_water_mark;
  // The longest stretch that could serve one block.
  size_t largest_free_run;
  // Calls that returned null for want of room since warpheap_init, and the largest size among them.
  size_t refusals;
  size_t largest_refused;
};

namespace warpheap_detail {

#if CUDART_VERSION >= 12080

// Past replace.h, which would search the library for a variable. memcheck would report the miss.
cudaError_t get_own_kernel(cudaKernel_t*, cudaLibrary_t,
                           const char*) __asm__("cudaLibraryGetKernel");

inline cudaError_t find_kernel(const char* name, cudaKernel_t* kernel) {
  // A library belongs to no context, so one serves every device and outlives their resets.
  static cudaLibrary_t library;
  static const cudaError_t loading =
      cudaLibraryLoadData(&library, query_module(), nullptr, nullptr, 0, nullptr, nullptr, 0);
  return loading != cudaSuccess ? loading : get_own_kernel(kernel, library, name);
}

// Runs `width` blocks of `width` threads.
static inline cudaError_t launch(const char* name, unsigned width, void* heap, size_t first,
                                 size_t second, cudaStream_t stream) {
  cudaKernel_t kernel;
  if (cudaError_t error = find_kernel(name, &kernel)) return error;
  size_t checked = kIsChecked;
  void* arguments[] = {&heap, &checked, &first, &second};
  return cudaLaunchKernel(static_cast<const void*>(kernel), width, width, arguments, 0, stream);
}

#else

static inline cudaError_t launch(const char*, unsigned, void*, size_t, size_t, cudaStream_t) {
  return cudaErrorNotSupported;
}

#endif

// The first word becomes the status. The others hold the question, and then its answer.
static inline warpheap_status ask(const char* question, void* heap, void* words, size_t bytes,
                                  cudaStream_t stream) {
  void* buffer;
  if (cudaMallocAsync(&buffer, bytes, stream) != cudaSuccess) return WARPHEAP_CUDA_FAILED;
  bool failed =
      cudaMemcpyAsync(buffer, words, bytes, cudaMemcpyHostToDevice, stream) ||
      launch(question, 1, heap, reinterpret_cast<size_t>(buffer), bytes / sizeof(size_t), stream) ||
      cudaMemcpyAsync(words, buffer, bytes, cudaMemcpyDeviceToHost, stream);
  failed |= cudaFreeAsync(buffer, stream) != cudaSuccess;
  failed |= cudaStreamSynchronize(stream) != cudaSuccess;
  return failed ? WARPHEAP_CUDA_FAILED : static_cast<warpheap_status>(*static_cast<size_t*>(words));
}

// The words of the question "report".
struct Report {
  size_t status, faults, live_blocks, length;
  char text[32 << 10];
};

}  // namespace warpheap_detail

// Each of these writes its result only if it returns WARPHEAP_OK.

static inline warpheap_status warpheap_get_usage(void* heap, warpheap_usage* usage,
                                                 cudaStream_t stream = nullptr) {
  size_t words[8] = {};
  const warpheap_status status = warpheap_detail::ask("usage", heap, words, sizeof words, stream);
  if (status == WARPHEAP_OK)
    *usage = {words[1], words[2], words[3], words[4], words[5], words[6], words[7]};
  return status;
}

// How many calls of warpheap_malloc for `size` bytes will succeed, even if they are made at once.
static inline warpheap_status warpheap_get_available(void* heap, size_t size, size_t* count,
                                                     cudaStream_t stream = nullptr) {
  size_t words[] = {0, size};
  const warpheap_status status =
      warpheap_detail::ask("available", heap, words, sizeof words, stream);
  if (status == WARPHEAP_OK) *count = words[1];
  return status;
}
