// A program for the built-in heap. Only `expect_blocks` knows of warpheap, to see where the blocks
// went.

#include <cuda/std/cstdlib>
#include <thread>

#include "../expect.h"
#include "shapes.h"

struct Plain : Shape {
  __device__ explicit Plain(unsigned thread) : owner(thread) {}
  __device__ unsigned value() const override { return owner; }
  unsigned owner;
};

struct alignas(128) Owning : Shape {
  __device__ explicit Owning(unsigned owner) : values(new unsigned[1 + owner % 20]{owner}) {}
  __device__ ~Owning() override { delete[] values; }
  __device__ unsigned value() const override { return size_t(this) % 128 == 0 ? values[0] : ~0u; }
  unsigned* values;
};

// The first step makes blocks, and the second checks and deletes the shapes.
__global__ void __launch_bounds__(kWidth) step(bool makes, Held* all, unsigned* right) {
  const unsigned thread = blockIdx.x * blockDim.x + threadIdx.x;
  Held& held = all[thread];
  if (makes) {
    held.shape = thread % 2 ? static_cast<Shape*>(new Owning(thread)) : new Plain(thread);
    void* raw = thread % 3 == 0   ? malloc(40)
                : thread % 3 == 1 ? __nv_aligned_device_malloc(40, 64)
                                  : cuda::std::aligned_alloc(64, 64);
    held.raw = static_cast<unsigned*>(raw);
    *held.raw = thread;
  } else {
    const unsigned value = held.shape->value();
    delete held.shape;
    atomicAdd(right, value == thread);
  }
}

static void expect_blocks([[maybe_unused]] size_t count) {
  EXPECT_OK(cudaDeviceSynchronize());
#ifdef WARPHEAP_REPLACE_H
  void* heap;
  warpheap_usage usage;
  EXPECT_OK(warpheap_get_replacement(&heap));
  EXPECT_OK(warpheap_get_usage(heap, &usage));
  EXPECT(usage.live_blocks == count);
#endif
}

static void round_trip() {
  Held* all;
  unsigned *right, count;
  EXPECT_OK(cudaMalloc(&all, kThreads * sizeof *all));
  EXPECT_OK(cudaMalloc(&right, sizeof *right));
  EXPECT_OK(cudaMemset(right, 0, sizeof *right));
  step<<<kThreads / kWidth, kWidth>>>(true, all, right);
  EXPECT_OK(cudaGetLastError());
  expect_blocks(kThreads * 5 / 2);
  EXPECT(cudaDeviceSetLimit(cudaLimitMallocHeapSize, 1 << 30) == cudaErrorInvalidValue);
  EXPECT(cudaGetLastError() == cudaErrorInvalidValue);

  step<<<kThreads / kWidth, kWidth>>>(false, all, right);
  free_elsewhere(all, right);
  EXPECT_OK(cudaMemcpy(&count, right, sizeof count, cudaMemcpyDeviceToHost));
  EXPECT(count == 2 * kThreads);
  expect_blocks(0);
}

int main() {
  round_trip();
#ifdef WARPHEAP_REPLACE_H
  // Unlike the built-in heap, it can change again once it is empty.
  EXPECT_OK(cudaDeviceSetLimit(cudaLimitMallocHeapSize, 20 << 20));
#endif
  std::thread(round_trip).join();
  EXPECT_OK(cudaDeviceReset());

  int devices;
  EXPECT_OK(cudaGetDeviceCount(&devices));
  for (int device = 0; device < devices; ++device) {
    EXPECT_OK(cudaSetDevice(device));
    round_trip();
  }
  leak_elsewhere();
  std::puts("every block was right");
}
