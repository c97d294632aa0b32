// The calls on limits, as nvcc compiles them.

#include <cuda.h>

#include "../expect.h"

void set_and_get_the_stack_limit(size_t bytes) {
  size_t got = 0;
  const auto get = &cudaDeviceGetLimit;
  EXPECT_OK(cudaDeviceSetLimit(cudaLimitStackSize, bytes + 16));
  EXPECT(get(&got, cudaLimitStackSize) == cudaSuccess && got == bytes + 16);
  EXPECT_OK(cuCtxSetLimit(CU_LIMIT_STACK_SIZE, bytes));
  EXPECT(::cudaDeviceGetLimit(&got, cudaLimitStackSize) == cudaSuccess && got == bytes);
  EXPECT(cuCtxGetLimit(&got, CU_LIMIT_STACK_SIZE) == CUDA_SUCCESS && got == bytes);
}
