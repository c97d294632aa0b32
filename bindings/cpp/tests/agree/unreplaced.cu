// A library that never has the header.

__device__ bool is_served;

__global__ void allocate(size_t bytes) {
  void* const block = malloc(bytes);
  is_served = block != nullptr;
  free(block);
}

cudaError_t set_heap_limit_unreplaced(size_t bytes) {
  return cudaDeviceSetLimit(cudaLimitMallocHeapSize, bytes);
}

bool allocates_unreplaced(size_t bytes) {
  bool answer = false;
  allocate<<<1, 1>>>(bytes);
  return cudaMemcpyFromSymbol(&answer, is_served, sizeof answer) == cudaSuccess && answer;
}

cudaError_t launch_unreplaced(const void* kernel, void** arguments) {
  return cudaLaunchKernel(kernel, 100, 100, arguments, 0, nullptr);
}
