// warpheap for CUDA C++: malloc and free in kernels. There is nothing to link.
//
//   warpheap/calls.h  has the calls for kernels, and warpheap_init
//   warpheap/host.h   has what the host can ask of a heap
//
// Define WARPHEAP_CHECKED, for the whole program, to have misuse of the heap found.

#pragma once

#include "warpheap/generated.h"

#ifndef __CUDACC_RTC__
#include "warpheap/host.h"
#endif

#include "warpheap/calls.h"

#ifdef __CUDACC__

#ifdef WARPHEAP_CHECKED
#define WARPHEAP_RUST(name) warpheap_detail::rust_checked_##name
#else
#define WARPHEAP_RUST(name) warpheap_detail::rust_##name
#endif

__device__ __forceinline__ void warpheap_init_share(void* memory, size_t bytes, size_t worker,
                                                    size_t workers) {
  WARPHEAP_RUST(init_share)(size_t(memory), bytes, worker, workers);
}

__device__ __forceinline__ void* warpheap_malloc(void* heap, size_t size) {
  return reinterpret_cast<void*>(WARPHEAP_RUST(malloc)(size_t(heap), size));
}

__device__ __forceinline__ void* warpheap_calloc(void* heap, size_t count, size_t size) {
  return reinterpret_cast<void*>(WARPHEAP_RUST(calloc)(size_t(heap), count, size));
}

__device__ __forceinline__ void* warpheap_aligned_alloc(void* heap, size_t alignment, size_t size) {
  return reinterpret_cast<void*>(WARPHEAP_RUST(aligned_alloc)(size_t(heap), alignment, size));
}

__device__ __forceinline__ void* warpheap_realloc(void* heap, void* block, size_t size) {
  return reinterpret_cast<void*>(WARPHEAP_RUST(realloc)(size_t(heap), size_t(block), size));
}

__device__ __forceinline__ size_t warpheap_usable_size(void* heap, void* block) {
  return WARPHEAP_RUST(usable_size)(size_t(heap), size_t(block));
}

__device__ __forceinline__ void warpheap_free(void* heap, void* block) {
  WARPHEAP_RUST(free)(size_t(heap), size_t(block));
}

#undef WARPHEAP_RUST

#endif  // __CUDACC__
