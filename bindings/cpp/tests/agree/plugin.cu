#include "counting.cu"

extern "C" int count_in_plugin() {
  int* count;
  if (cudaMallocManaged(&count, sizeof *count) != cudaSuccess) return -1;
  *count = 0;
  count_blocks<<<1, 32>>>(count);
  return cudaDeviceSynchronize() == cudaSuccess ? *count : -1;
}
