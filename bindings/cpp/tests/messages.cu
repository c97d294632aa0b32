// What <warpheap/replace.h> says where a program cannot go on as it would have. The argument names
// the case.

#include <cstring>

#include "expect.h"

// In agree/unreplaced.cu.
cudaError_t launch_unreplaced(const void* kernel, void** arguments);

__global__ void allocate(size_t bytes, bool writes) {
  char* const block = static_cast<char*>(malloc(bytes));
  if (writes) *static_cast<volatile char*>(block) = 1;
}

__global__ void release(void* block) { free(block); }

int main(int, char** words) {
  const auto is = [=](const char* name) { return std::strcmp(words[1], name) == 0; };
  size_t bytes = 1 << 30;
  bool writes = is("crash");
  void* arguments[] = {&bytes, &writes};
  if (is("full") || writes) EXPECT_OK(cudaDeviceSetLimit(cudaLimitMallocHeapSize, 8 << 20));
  if (is("huge")) {
    allocate<<<1, 2>>>(bytes << 20, false);
    EXPECT_OK(cudaDeviceSynchronize());
  } else if (is("full")) {
    allocate<<<100, 100>>>(bytes, false);
    allocate<<<1, 100>>>(16, true);
    EXPECT_OK(cudaDeviceSynchronize());
    // The count outlasts its context.
    EXPECT_OK(cudaDeviceReset());
  } else if (writes) {
    allocate<<<1, 1>>>(bytes, true);
    EXPECT(cudaDeviceSynchronize() == cudaErrorIllegalAddress);
  } else if (is("unseen")) {
    EXPECT_OK(launch_unreplaced(reinterpret_cast<const void*>(allocate), arguments));
    EXPECT(cudaDeviceSynchronize() == cudaErrorAssert);
  } else {
    void* foreign;
    EXPECT_OK(cudaMalloc(&foreign, 16));
    release<<<100, 100>>>(foreign);
    EXPECT(cudaDeviceSynchronize() == cudaErrorAssert);
  }
}
