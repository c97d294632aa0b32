// warpheap for CUDA C++: malloc and free in kernels, on a heap in memory that you allocated.
//
// A heap is named by the address of its memory. Any thread may free a block, in any kernel, once
// every access to it is ordered before the call. Freed memory serves any size that fits it.

#pragma once

#ifndef __CUDACC__
#include "queries.h"
#elif defined(WARPHEAP_CHECKED)
#include "generated/checked.h"
#elif defined(WARPHEAP_SCRATCH)
#include "generated/scratch.h"
#else
#include "generated/calls.h"
#endif

#if defined(__linux__) && !defined(__CUDACC_RTC__)
#include "growing/heap.h"
#endif

// The least memory that a heap can be set up in. One that small refuses every request.
#define WARPHEAP_MIN_BYTES 512

#ifdef __CUDACC__

#ifdef WARPHEAP_CHECKED
#define WARPHEAP_RUST(name) ::warpheap_detail::rust_checked_##name
#elif defined(WARPHEAP_SCRATCH)
#define WARPHEAP_RUST(name) ::warpheap_detail::rust_scratch_##name
#else
#define WARPHEAP_RUST(name) ::warpheap_detail::rust_##name
#endif
// Only for sm_90 does ptxas keep an inlined malloc and free within the registers that a thread
// block of 1,024 allows.
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ == 900
#define WARPHEAP_IS_INLINED 1
#else
#define WARPHEAP_IS_INLINED 0
#endif
#define WARPHEAP_CALL extern "C" __device__ __forceinline__

// Does one thread's share of warpheap_init_kernel.
WARPHEAP_CALL void warpheap_init_share(void* memory, size_t bytes, size_t worker, size_t workers) {
  WARPHEAP_RUST(init_share)(size_t(memory), bytes, worker, workers);
}

// These return a block aligned to 16 bytes, or null. A block of size 0 must be freed too.
WARPHEAP_CALL void* warpheap_malloc(void* heap, size_t size) {
  return reinterpret_cast<void*>(WARPHEAP_IS_INLINED
                                     ? WARPHEAP_RUST(inline_malloc)(size_t(heap), size)
                                     : WARPHEAP_RUST(malloc)(size_t(heap), size));
}

WARPHEAP_CALL void* warpheap_calloc(void* heap, size_t count, size_t size) {
  return reinterpret_cast<void*>(WARPHEAP_RUST(calloc)(size_t(heap), count, size));
}

// Null also if `alignment` is not a power of two.
WARPHEAP_CALL void* warpheap_aligned_alloc(void* heap, size_t alignment, size_t size) {
  return reinterpret_cast<void*>(WARPHEAP_RUST(aligned_alloc)(size_t(heap), alignment, size));
}

// In place if the block has room. A large block can also grow into free memory behind it, and gives
// its tail back when it shrinks. If it returns null, the old block is live and unchanged.
// A null `block` makes it warpheap_malloc.
WARPHEAP_CALL void* warpheap_realloc(void* heap, void* block, size_t size) {
  return reinterpret_cast<void*>(WARPHEAP_RUST(realloc)(size_t(heap), size_t(block), size));
}

// How many of a live block's bytes may be used; 0 for null.
WARPHEAP_CALL size_t warpheap_usable_size(void* heap, void* block) {
  return WARPHEAP_RUST(usable_size)(size_t(heap), size_t(block));
}

// Null is ignored. Freeing a block twice is undefined; if the heap notices, it ends the kernel.
WARPHEAP_CALL void warpheap_free(void* heap, void* block) {
  WARPHEAP_IS_INLINED ? WARPHEAP_RUST(inline_free)(size_t(heap), size_t(block))
                      : WARPHEAP_RUST(free)(size_t(heap), size_t(block));
}

// Gives each thread that declares one some small blocks of a heap to itself, until the variable's
// scope ends. Its calls take and free those with no atomic and no fence. It does nothing unless
// WARPHEAP_SCRATCH is defined, and nothing with WARPHEAP_CHECKED.
class warpheap_scratch {
 public:
  __device__ __forceinline__ explicit warpheap_scratch(void* heap) : heap_(heap) { set(true); }
  // For the heap of <warpheap/replace.h>, which defines this.
  __device__ __forceinline__ warpheap_scratch();
  __device__ __forceinline__ ~warpheap_scratch() { set(false); }
  warpheap_scratch(const warpheap_scratch&) = delete;
  void operator=(const warpheap_scratch&) = delete;
  // It must be on the stack.
  void* operator new(size_t) = delete;

 private:
#if defined(WARPHEAP_SCRATCH) && !defined(WARPHEAP_CHECKED)
  __device__ __forceinline__ void set(bool is_on) {
    WARPHEAP_RUST(set)(size_t(heap_), size_t(loans_), is_on);
  }
  alignas(16) unsigned char loans_[128];
#else
  __device__ __forceinline__ void set(bool) { (void)heap_; }
#endif
  void* const heap_;
};

// Makes an empty heap of at least WARPHEAP_MIN_BYTES bytes of device memory, with any alignment and
// contents. Launch it on any one-dimensional grid. Launching it again frees every block.
#ifdef __CUDACC_RTC__
extern "C"
#else
static
#endif
    __global__ void warpheap_init_kernel(void* memory, size_t bytes) {
  size_t width = blockDim.x;
  warpheap_init_share(memory, bytes, blockIdx.x * width + threadIdx.x, gridDim.x * width);
}
#endif  // __CUDACC__

#ifndef __CUDACC_RTC__
namespace warpheap_detail {

// A kernel that recurses or makes virtual calls gets the context's stack limit, which must have
// room for the heap's calls too.
static inline cudaError_t make_stack_room(cudaStream_t stream) {
  // Writing a report takes more.
  const size_t least_stack = kIsChecked ? 5120 : 3072;
  size_t stack;
  cudaStreamCaptureStatus capture;
  if (cudaError_t error = cudaDeviceGetLimit(&stack, cudaLimitStackSize)) return error;
  if (cudaError_t error = cudaStreamIsCapturing(stream, &capture)) return error;
  if (stack >= least_stack || capture != cudaStreamCaptureStatusNone) return cudaSuccess;
  return cudaDeviceSetLimit(cudaLimitStackSize, least_stack);
}

}  // namespace warpheap_detail

// Checks the arguments, and queues warpheap_init_kernel in a stream. A heap that grows is an
// invalid value: use warpheap_reset.
//
// It raises a stack limit that is too low for the heap's calls, which waits for running kernels,
// unless the stream is being captured.
static inline cudaError_t warpheap_init(void* memory, size_t bytes, cudaStream_t stream = nullptr) {
  if (memory == nullptr || bytes < WARPHEAP_MIN_BYTES) return cudaErrorInvalidValue;
#ifdef __linux__
  if (warpheap_detail::GrowingHeap::find(memory) != nullptr) return cudaErrorInvalidValue;
#endif
  if (cudaError_t error = warpheap_detail::make_stack_room(stream)) return error;
#ifdef __CUDACC__
  // Unlike <<<>>> and cudaGetLastError, this neither reports nor clears an earlier call's error.
  void* arguments[] = {&memory, &bytes};
  return cudaLaunchKernel(warpheap_init_kernel, 256, 256, arguments, 0, stream);
#else
  const size_t width = 256;
  return warpheap_detail::launch("init", width, memory, bytes, width * width, stream);
#endif
}
#endif
