// Adapter for warpheap's C interface. Compile with -I bindings/cpp/include.
#pragma once
#include <warpheap.h>

struct Allocator {
  static constexpr const char* name = "warpheap_c";

  struct Handle {
    void* heap;
    __device__ void* malloc(size_t size) const { return warpheap_malloc(heap, size); }
    __device__ void free(void* ptr) const { warpheap_free(heap, ptr); }
    __device__ void* realloc(void* ptr, size_t size) const { return warpheap_realloc(heap, ptr, size); }
  };

  // The harness checks for CUDA errors after this.
  Handle init(size_t heap_bytes) {
    void* memory = nullptr;
    if (cudaMalloc(&memory, heap_bytes) == cudaSuccess) warpheap_init(memory, heap_bytes);
    return {memory};
  }

  void end_round() {}
};
