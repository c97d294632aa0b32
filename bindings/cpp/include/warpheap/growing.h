// Heaps that grow while kernels run, until the GPU is full. These calls work in .cu and .cpp files,
// on Linux. Kernels use such a heap as any other, and the host asks the same questions of it.
//
// Each call but warpheap_create gives cudaErrorInvalidValue for a heap that does not grow, and
// cudaErrorInvalidDevice if the heap is not on the current device.

#pragma once

#include "calls.h"
#include "growing/heap.h"

namespace warpheap_detail {

static inline cudaError_t find_growing(void* memory, GrowingHeap** heap) {
  int device;
  if ((*heap = GrowingHeap::find(memory)) == nullptr) return cudaErrorInvalidValue;
  if (cudaError_t error = cudaGetDevice(&device)) return error;
  return device == (*heap)->device() ? cudaSuccess : cudaErrorInvalidDevice;
}

// The same, for a heap that still works. It leaves the thread with a context.
static inline cudaError_t find_working(void* memory, GrowingHeap** heap, cudaStream_t stream) {
  if (cudaError_t error = find_growing(memory, heap)) return error;
  if (cudaError_t error = make_stack_room(stream)) return error;
  return (*heap)->has_lost_its_context() ? cudaErrorContextIsDestroyed : cudaSuccess;
}

}  // namespace warpheap_detail

// Makes an empty heap on the current device, and starts the thread that gets its memory. It raises
// the stack limit as warpheap_init does. On failure `*heap` is null.
static inline cudaError_t warpheap_create(void** heap) {
  using namespace warpheap_detail;
  if (heap == nullptr) return cudaErrorInvalidValue;
  *heap = nullptr;
  if (cudaError_t error = make_stack_room(cudaStreamPerThread)) return error;
  GrowingHeap* made = nullptr;
  if (Code code = GrowingHeap::create(kIsChecked, false, &made)) return cudaError_t(code);
  *heap = reinterpret_cast<void*>(made->memory());
  return cudaSuccess;
}

// Frees every block, in the order of a stream, which may be capturing a graph. The heap keeps its
// memory.
static inline cudaError_t warpheap_reset(void* heap, cudaStream_t stream = nullptr) {
  using namespace warpheap_detail;
#ifdef CUDA_API_PER_THREAD_DEFAULT_STREAM
  if (stream == nullptr) stream = cudaStreamPerThread;
#endif
  GrowingHeap* found;
  if (cudaError_t error = find_working(heap, &found, stream)) return error;
  return cudaError_t(found->queue_reset(reinterpret_cast<Address>(stream)));
}

// Waits for the device, and gives the driver the memory that holds no block. No other thread may
// launch a kernel on the heap meanwhile. `bytes` gets how much memory the heap still has.
static inline cudaError_t warpheap_trim(void* heap, size_t* bytes = nullptr) {
  using namespace warpheap_detail;
  GrowingHeap* found;
  if (cudaError_t error = find_working(heap, &found, cudaStreamPerThread)) return error;
  if (cudaError_t error = cudaDeviceSynchronize()) return error;
  if (Code code = found->trim()) return cudaError_t(code);
  if (bytes != nullptr) *bytes = found->held_bytes();
  return cudaSuccess;
}

// Waits for the device, and gives back all of a heap from warpheap_create, even if a kernel has
// failed. A reset of the device ends a heap's use, but only this gives its memory back. Null is
// ignored.
static inline cudaError_t warpheap_destroy(void* heap) {
  using namespace warpheap_detail;
  if (heap == nullptr) return cudaSuccess;
  GrowingHeap* found;
  if (cudaError_t error = find_growing(heap, &found)) return error;
  if (found->is_replacement()) return cudaErrorInvalidValue;
  const cudaError_t earlier = cudaDeviceSynchronize(), own = cudaError_t(found->destroy());
  return earlier != cudaSuccess ? earlier : own;
}
