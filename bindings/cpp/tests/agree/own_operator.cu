// A program that counts its own calls of operator new.

#include <cstdio>

__device__ int calls;
__device__ int* block;

__device__ void* operator new(size_t bytes) {
  atomicAdd(&calls, 1);
  return malloc(bytes);
}

__device__ void operator delete(void* memory) noexcept { free(memory); }
__device__ void operator delete(void* memory, size_t) noexcept { free(memory); }

__global__ void allocate() { block = new int; }
__global__ void release() { delete block; }

int main() {
  int count = 0;
  allocate<<<1, 1>>>();
  release<<<1, 1>>>();
  const cudaError_t error = cudaMemcpyFromSymbol(&count, calls, sizeof count);
  std::printf("%d, %s\n", count, cudaGetErrorName(error));
  return count != 1;
}
