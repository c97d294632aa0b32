// A program that is built for another GPU.

#include <cstdio>

__global__ void allocate(void** block) { *block = malloc(16); }

int main() {
  std::printf("%s\n", cudaGetErrorName(cudaDeviceSetLimit(cudaLimitMallocHeapSize, 16 << 20)));
  allocate<<<1, 1>>>(nullptr);
  const cudaError_t error = cudaGetLastError();
  std::printf("%s, then %s\n", cudaGetErrorName(error), cudaGetErrorName(cudaDeviceSynchronize()));
  return error != cudaErrorNoKernelImageForDevice;
}
