// Sends every malloc, free, new and delete in kernels to warpheap. Host code keeps its own.
//
//   nvcc -include warpheap/replace.h program.cu
//
// Give it to every source file of the program. Each context gets a heap of cudaLimitMallocHeapSize
// bytes before its first launch. Under NVRTC, the host writes a heap's address to the module's
// variable `warpheap_replacement` instead.
//
// Define WARPHEAP_KEEP_OPERATORS if the program has a global operator new or delete of its own.

#pragma once

#include "../warpheap.h"

#ifdef __CUDACC_RTC__
extern "C" {
__device__ void* warpheap_replacement;
}
#else
#include <new>

#include "interception.h"
#endif

#if defined(__CUDACC__) && !defined(__CUDACC_RTC__)

// Without -rdc, each source file is a module of its own, so each has one of these. It is not in
// constant memory, of which a program may use all.
static __device__ void* warpheap_replacement;

namespace warpheap_detail {

static cudaError_t bind_this_file(void* const* heap, cudaStream_t stream) {
  return cudaMemcpyToSymbolAsync(warpheap_replacement, heap, sizeof *heap, 0,
                                 cudaMemcpyHostToDevice, stream);
}

static SourceFile this_file(warpheap_init, bind_this_file);

}  // namespace warpheap_detail

#endif

#ifdef __CUDA_ARCH__

namespace warpheap_detail {

// Not inlined, since a program may have hundreds of calls.
inline __device__ WARPHEAP_NOT_INLINED void* take(size_t size) {
  return warpheap_malloc(warpheap_replacement, size);
}

inline __device__ WARPHEAP_NOT_INLINED void* take_aligned(size_t size, size_t alignment) {
  return warpheap_aligned_alloc(warpheap_replacement, alignment, size);
}

inline __device__ WARPHEAP_NOT_INLINED void give_back(void* block) {
  warpheap_free(warpheap_replacement, block);
}

}  // namespace warpheap_detail

// Always inlined: ptxas lets a caller keep values in registers from R32 on across a call of a
// function named malloc or free, and ours would overwrite them.
#define WARPHEAP_REPLACES __host__ __device__ __forceinline__

// nvcc and NVRTC disagree on which may throw, so those repeat what was declared.
extern "C" WARPHEAP_REPLACES void* malloc(size_t size) noexcept(noexcept(malloc(size))) {
  return warpheap_detail::take(size);
}
extern "C" WARPHEAP_REPLACES void free(void* block) noexcept(noexcept(free(block))) {
  warpheap_detail::give_back(block);
}

#ifndef WARPHEAP_KEEP_OPERATORS
// The built-in operators do not go through those two. They are inline since every file has them.
#pragma nv_diagnostic push
#pragma nv_diag_suppress 2620
WARPHEAP_REPLACES void* operator new(size_t size) { return malloc(size); }
WARPHEAP_REPLACES void* operator new[](size_t size) { return malloc(size); }
WARPHEAP_REPLACES void operator delete(void* block) noexcept { free(block); }
WARPHEAP_REPLACES void operator delete[](void* block) noexcept { free(block); }
WARPHEAP_REPLACES void operator delete(void* block, size_t) noexcept { free(block); }
WARPHEAP_REPLACES void operator delete[](void* block, size_t) noexcept { free(block); }

#ifdef __cpp_aligned_new
WARPHEAP_REPLACES void* operator new(size_t size, std::align_val_t alignment) noexcept(
    noexcept(operator new(size, alignment))) {
  return warpheap_detail::take_aligned(size, size_t(alignment));
}
WARPHEAP_REPLACES void* operator new[](size_t size, std::align_val_t alignment) noexcept(
    noexcept(operator new[](size, alignment))) {
  return warpheap_detail::take_aligned(size, size_t(alignment));
}
WARPHEAP_REPLACES void operator delete(void* block, std::align_val_t) noexcept { free(block); }
WARPHEAP_REPLACES void operator delete[](void* block, std::align_val_t) noexcept { free(block); }
WARPHEAP_REPLACES void operator delete(void* block, size_t, std::align_val_t) noexcept {
  free(block);
}
WARPHEAP_REPLACES void operator delete[](void* block, size_t, std::align_val_t) noexcept {
  free(block);
}
#endif
#pragma nv_diagnostic pop
#endif  // WARPHEAP_KEEP_OPERATORS

// Their blocks go to `free` too. The first is behind cuda::std::aligned_alloc.
extern "C" __device__ __forceinline__ void* __cuda_syscall_aligned_malloc(size_t size,
                                                                          size_t alignment) {
  return warpheap_detail::take_aligned(size, alignment);
}
#define __nv_aligned_device_malloc __cuda_syscall_aligned_malloc

#undef WARPHEAP_REPLACES

#endif  // __CUDA_ARCH__
