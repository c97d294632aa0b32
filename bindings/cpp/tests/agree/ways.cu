#include "counting.cu"
#include "ways.h"

void try_each_way_from_cpp();

const void* counting_kernel() { return reinterpret_cast<const void*>(count_blocks); }

__global__ void exchange(void** block, int* count) {
  free(block[threadIdx.x]);
  block[threadIdx.x] = malloc(1000);
  if (count != nullptr) atomicAdd(count, block[threadIdx.x] != nullptr);
}

// A green context frees the primary one's blocks, and the other way round.
static void beside_a_green_context(Launch& it) {
  void** blocks;
  CUdevResource all;
  CUdevResourceDesc description;
  CUgreenCtx green;
  CUcontext context;
  EXPECT_OK(cudaMalloc(&blocks, 32 * sizeof *blocks));
  EXPECT_OK(cudaMemset(blocks, 0, 32 * sizeof *blocks));
  exchange<<<1, 32>>>(blocks, nullptr);
  EXPECT_OK(cudaDeviceSynchronize());
  EXPECT_OK(cuDeviceGetDevResource(0, &all, CU_DEV_RESOURCE_TYPE_SM));
  EXPECT_OK(cuDevResourceGenerateDesc(&description, &all, 1));
  EXPECT_OK(cuGreenCtxCreate(&green, description, 0, CU_GREEN_CTX_DEFAULT_STREAM));
  EXPECT_OK(cuCtxFromGreenCtx(&context, green));
  EXPECT_OK(cuCtxPushCurrent(context));
  exchange<<<1, 32>>>(blocks, nullptr);
  EXPECT_OK(cudaDeviceSynchronize());
  EXPECT_OK(cuCtxPopCurrent(&context));
  EXPECT_OK(cuGreenCtxDestroy(green));
  exchange<<<1, 32>>>(blocks, it.count);
}

int main() {
  try_way("<<<>>>", [](Launch& it) { count_blocks<<<1, 32, 0, it.stream>>>(it.count); });
  try_way("cudaLaunchKernelEx", [](Launch& it) {
    const cudaLaunchConfig_t shape = {1, 32, 0, it.stream, nullptr, 0};
    cudaLaunchKernelEx(&shape, count_blocks, it.count);
  });
  try_way("a green context", beside_a_green_context);
  try_each_way();
  try_each_way_from_cpp();
}
