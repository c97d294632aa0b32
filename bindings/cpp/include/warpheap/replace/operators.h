// malloc, free, new and delete in kernels.

#pragma once

#include "../calls.h"
#include "binding.h"

// Without -rdc, each source file is a module of its own, so each has one of these. It is not in
// constant memory, of which a program may use all.
#ifdef __CUDACC_RTC__
extern "C" {
#else
static
#endif
__device__ warpheap_detail::Binding warpheap_replacement = {
    {0, 0}, warpheap_detail::Binding::kMark, warpheap_detail::kIsChecked, 0, 0};
#ifdef __CUDACC_RTC__
}
#endif

__device__ __forceinline__ warpheap_scratch::warpheap_scratch()
    : warpheap_scratch(reinterpret_cast<void*>(warpheap_replacement.target.heap)) {}

#ifdef __CUDA_ARCH__

namespace warpheap_detail {

// Ends the kernel as a failed assertion does, whose text the driver prints.
inline __device__ WARPHEAP_NOT_INLINED void stop(const char* reason) {
  // One line is enough, and a trap before it would lose it.
  if (atomicExch(&warpheap_replacement.is_stopping, 1u) == 0) {
#ifdef __CUDACC_RTC__
    __assertfail(reason, "warpheap", 0, "", 1);
#else
    __assert_fail(reason, "warpheap", 0, "");
#endif
  }
  for (int millisecond = 0; millisecond < 1000; ++millisecond) __nanosleep(1000000);
  __trap();
}

__device__ __forceinline__ void* heap() {
  return reinterpret_cast<void*>(warpheap_replacement.target.heap);
}

__device__ __forceinline__ void stop_without_a_heap() {
  if (heap() == nullptr) {
    stop(
        "this kernel has no heap. Either the GPU had no room for cudaLimitMallocHeapSize bytes, or "
        "the "
        "heap was closed, or the launch came from a file without warpheap/replace.h. Give that "
        "file the "
        "header, or call warpheap_get_replacement before the launch");
  } else if (WARPHEAP_RUST(can_use)(size_t(heap())) == 0) {
    stop(
        "this kernel's heap was made by code with another version of warpheap, or another setting "
        "of "
        "WARPHEAP_CHECKED, or has been overwritten. Build all files alike");
  }
}

// So that a null means only that the heap is full, and leaves a trace.
inline __device__ WARPHEAP_NOT_INLINED void refuse() {
  stop_without_a_heap();
  auto* const count = reinterpret_cast<unsigned long long*>(warpheap_replacement.target.refusals);
  const unsigned lanes = __activemask();
  unsigned lower_lanes;
  asm("mov.u32 %0, %%lanemask_lt;" : "=r"(lower_lanes));
  if (count != nullptr && (lanes & lower_lanes) == 0) {
    atomicAdd(count, static_cast<unsigned long long>(__popc(lanes)));
    __threadfence_system();
  }
}

__device__ __forceinline__ void* noted(void* block) {
  if (warpheap_replacement.is_used == 0) warpheap_replacement.is_used = 1;
  if (block == nullptr) refuse();
  return block;
}

enum : bool { kSavesRegisters = __CUDA_ARCH__ < 900 };

// These are not inlined, since a program may have hundreds of calls.
inline __device__ WARPHEAP_NOT_INLINED void give_back(void* block) {
  if (block == nullptr) return;
  if (WARPHEAP_RUST(contains)(size_t(heap()), size_t(block)) == 0) {
    stop_without_a_heap();
    // A checked heap reports it, and goes on.
    if (!kIsChecked) {
      stop(
          "a kernel freed a block that is not from its heap. If the block is from another library, "
          "build "
          "that with warpheap/replace.h too, and link with -rdynamic if it is opened with dlopen");
      return;
    }
  }
  kSavesRegisters ? WARPHEAP_RUST(free)(size_t(heap()), size_t(block))
                  : WARPHEAP_RUST(inline_free)(size_t(heap()), size_t(block));
}

// A function whose address is taken saves the registers that it uses, which takes time. Before
// sm_90 they would otherwise add up to too many.
template <class Function>
__device__ __forceinline__ void use_standard_calls(Function* function) {
  if (kSavesRegisters) use(reinterpret_cast<u64>(function));
}

inline __device__ WARPHEAP_NOT_INLINED void* take(size_t size) {
  use_standard_calls(take);
  use_standard_calls(give_back);
  return noted(reinterpret_cast<void*>(kSavesRegisters
                                           ? WARPHEAP_RUST(malloc)(size_t(heap()), size)
                                           : WARPHEAP_RUST(inline_malloc)(size_t(heap()), size)));
}

inline __device__ WARPHEAP_NOT_INLINED void* take_aligned(size_t size, size_t alignment) {
  use_standard_calls(take_aligned);
  // As for the built-in heap, this is no want of room.
  if (alignment == 0 || (alignment & (alignment - 1)) != 0) return nullptr;
  return noted(warpheap_aligned_alloc(heap(), alignment, size));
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

// Their blocks go to `free` too. The first is behind cuda::std::aligned_alloc.
extern "C" __device__ __forceinline__ void* __cuda_syscall_aligned_malloc(size_t size,
                                                                          size_t alignment) {
  return warpheap_detail::take_aligned(size, alignment);
}
#define __nv_aligned_device_malloc __cuda_syscall_aligned_malloc

#ifndef WARPHEAP_KEEP_OPERATORS
#include "define_WARPHEAP_KEEP_OPERATORS_to_keep_yours.h"
#endif

#undef WARPHEAP_REPLACES

#endif  // __CUDA_ARCH__
