// What the generated headers are written in terms of.

#pragma once

namespace warpheap_detail {
#ifdef WARPHEAP_CHECKED
enum : bool { kIsChecked = true };
#else
enum : bool { kIsChecked = false };
#endif
}  // namespace warpheap_detail

#ifdef __CUDACC__

#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ < 700
#error "warpheap needs a GPU of sm_70 or later"
#endif

// With -rdc or -G a function is compiled without its kernel, whose launch bounds may allow it no
// more registers than this.
#if defined(__CUDA_ARCH__) && defined(__local_maxnreg__) && \
    (defined(__CUDACC_RDC__) || defined(__CUDACC_DEBUG__))
#define WARPHEAP_NOT_INLINED __noinline__ __local_maxnreg__(32)
#elif defined(__CUDA_ARCH__)
#define WARPHEAP_NOT_INLINED __noinline__
#else
#define WARPHEAP_NOT_INLINED
#endif

// Other bodies call it by name, from inside their asm statements.
#define WARPHEAP_HELPER extern "C" inline __device__ WARPHEAP_NOT_INLINED

#ifdef __CUDA_ARCH__
#define WARPHEAP_KEPT __attribute__((used))
#else
#define WARPHEAP_KEPT
#endif

// The compiler cannot see such a call, so this shows it one, which ptxas then finds to be dead.
#define WARPHEAP_NEEDS(call) \
  if (hidden_one() == 0) call

namespace warpheap_detail {

using u32 = unsigned int;
using u64 = unsigned long long;

// The compiler knows nothing of this value, so it cannot simplify a helper that takes or returns
// it.
__device__ __forceinline__ u64 hidden_one() {
  u64 one;
  asm volatile("mov.u64 %0, 1;" : "=l"(one));
  return one;
}

// The word through which the threads of a block find their scratch memory.
__device__ __forceinline__ u32 shown() {
  __shared__ u64 word;
  return u32(__cvta_generic_to_shared(&word));
}

__device__ __forceinline__ void use(u64 result) { asm volatile("" : : "l"(result)); }

}  // namespace warpheap_detail

#endif  // __CUDACC__
