// warpheap for CUDA C++: malloc and free in kernels, on a heap in memory that you allocated.
//
// Include it through <warpheap.h>, which adds the functions' bodies. `cargo xtask c-interface`
// writes this file alone under that name, for programs that link the bodies from warpheap.ptx.
//
// A heap is named by the address of its memory. Any thread may free a block, in any kernel, once
// every access to it is ordered before the call. Freed memory serves any size that fits it.
// Metadata takes about 2.4 % of a large heap.

#ifndef WARPHEAP_H
#define WARPHEAP_H

#ifndef __CUDACC_RTC__
#include <cuda_runtime.h>
#endif

// The least memory that a heap can be set up in. One that small refuses every request.
#define WARPHEAP_MIN_BYTES 512

#ifdef __CUDACC__
extern "C" {

// Does one thread's share of warpheap_init_kernel.
__device__ void warpheap_init_share(void* memory, size_t bytes, size_t worker, size_t workers);

// These return a block aligned to 16 bytes, or null. A block of size 0 must be freed too.
__device__ void* warpheap_malloc(void* heap, size_t size);
__device__ void* warpheap_calloc(void* heap, size_t count, size_t size);
// Null also if `alignment` is not a power of two.
__device__ void* warpheap_aligned_alloc(void* heap, size_t alignment, size_t size);
// In place if the block has room. A large block can also grow into free memory behind it, and gives
// its tail back when it shrinks. If it returns null, the old block is live and unchanged.
// A null `block` makes it warpheap_malloc.
__device__ void* warpheap_realloc(void* heap, void* block, size_t size);

// How many of a live block's bytes may be used; 0 for null.
__device__ size_t warpheap_usable_size(void* heap, void* block);
// Null is ignored. Freeing a block twice is undefined; if the heap notices, it ends the kernel.
__device__ void warpheap_free(void* heap, void* block);

}  // extern "C"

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
// Checks the arguments, and queues warpheap_init_kernel in a stream.
//
// A kernel that recurses or makes virtual calls gets the context's stack limit, which must have
// room for the heap's calls too. So this raises a lower limit, which waits for running kernels,
// unless the stream is being captured.
static inline cudaError_t warpheap_init(void* memory, size_t bytes, cudaStream_t stream = 0) {
  if (memory == nullptr || bytes < WARPHEAP_MIN_BYTES) return cudaErrorInvalidValue;
#ifdef WARPHEAP_CHECKED
  const size_t least_stack = 5120;  // Writing a report takes more.
#else
  const size_t least_stack = 3072;
#endif
  size_t stack;
  cudaStreamCaptureStatus capture;
  if (cudaError_t error = cudaDeviceGetLimit(&stack, cudaLimitStackSize)) return error;
  if (cudaError_t error = cudaStreamIsCapturing(stream, &capture)) return error;
  if (stack < least_stack && capture == cudaStreamCaptureStatusNone) {
    if (cudaError_t error = cudaDeviceSetLimit(cudaLimitStackSize, least_stack)) return error;
  }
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

#endif  // WARPHEAP_H
