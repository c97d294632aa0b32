// The adapter for warpheap's own header. Compile it with -I bindings/cpp/include, and with
// -DWARPHEAP_SCRATCH to give each thread scratch memory.

#pragma once

#include <warpheap.h>

struct Allocator {
  static constexpr const char* name = "warpheap_c";

  struct Handle {
    void* heap;
    __device__ void* malloc(size_t size) const { return warpheap_malloc(heap, size); }
    __device__ void free(void* block) const { warpheap_free(heap, block); }
    __device__ void* realloc(void* block, size_t size) const {
      return warpheap_realloc(heap, block, size);
    }
  };

  struct Scope : warpheap_scratch {
    __device__ explicit Scope(Handle handle) : warpheap_scratch(handle.heap) {}
  };

  // The benchmarks check for CUDA errors after this.
  Handle init(size_t heap_bytes) {
    if (cudaMalloc(&memory, heap_bytes) == cudaSuccess) warpheap_init(memory, heap_bytes);
    return {memory};
  }

  ~Allocator() { cudaFree(memory); }

  void* memory = nullptr;
};
