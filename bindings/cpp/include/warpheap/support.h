// What generated.h is written in terms of.

#pragma once

#ifdef __CUDACC__

#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ < 700
#error "warpheap needs a GPU of sm_70 or later"
#endif

// Other bodies call it by name, from inside their asm statements.
#ifdef __CUDA_ARCH__
#define WARPHEAP_HELPER extern "C" inline __device__ __noinline__
#define WARPHEAP_KEPT __attribute__((used))
#else
#define WARPHEAP_HELPER extern "C" inline __device__
#define WARPHEAP_KEPT
#endif

// The compiler cannot see such a call, so this shows it one, which ptxas then finds to be dead.
#define WARPHEAP_NEEDS(helper) \
  if (hidden_one() == 0) call_with_anything(helper)

namespace warpheap_detail {

using u32 = unsigned int;
using u64 = unsigned long long;

// The compiler knows nothing of this value, so it cannot simplify a helper that takes or returns it.
__device__ __forceinline__ u64 hidden_one() {
  u64 one;
  asm volatile("mov.u64 %0, 1;" : "=l"(one));
  return one;
}

template <class... Parameters>
__device__ __forceinline__ void call_with_anything(void (*helper)(Parameters...)) {
  helper(Parameters(hidden_one())...);
}

template <class Result, class... Parameters>
__device__ __forceinline__ void call_with_anything(Result (*helper)(Parameters...)) {
  asm volatile("" : : "l"(u64(helper(Parameters(hidden_one())...))));
}

}  // namespace warpheap_detail

#endif  // __CUDACC__
