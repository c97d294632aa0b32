// What stays on the built-in heap must have the room that the program has asked for.

#include <cstdio>

constexpr size_t kBytes = 100 << 20;

__device__ void* blocks[3];

__global__ void allocate() {
  cudaMalloc(&blocks[0], kBytes);
  blocks[1] = new char[kBytes];
  blocks[2] = malloc(kBytes);
}

__global__ void release() {
  cudaFree(blocks[0]);
  delete[] static_cast<char*>(blocks[1]);
  free(blocks[2]);
}

int main() {
  void* found[3] = {};
  cudaDeviceSetLimit(cudaLimitMallocHeapSize, 4 * kBytes);
  allocate<<<1, 1>>>();
  cudaMemcpyFromSymbol(found, blocks, sizeof found);
  release<<<1, 1>>>();
  std::puts(cudaGetErrorName(cudaDeviceSynchronize()));
  return !(found[0] && found[1] && found[2]);
}
