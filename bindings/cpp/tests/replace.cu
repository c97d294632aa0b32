// A program for the built-in heap. Only `usage` knows of warpheap, to see where the blocks went.

#include <cuda/std/cstdlib>
#include <thread>

#include "expect.h"
#include "replace_shared.h"

struct Plain : Shape {
  __device__ explicit Plain(unsigned owner) : owner(owner) {}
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

warpheap_usage usage() {
  void* heap;
  warpheap_usage usage;
  EXPECT_OK(cudaDeviceSynchronize());
  EXPECT_OK(warpheap_get_replacement(&heap));
  EXPECT_OK(warpheap_get_usage(heap, &usage));
  return usage;
}

// `start` launches the first step. The heap must then have about `heap_bytes`.
template <class Start>
void round_trip(size_t heap_bytes, Start start) {
  Held* all;
  unsigned *right, count;
  EXPECT_OK(cudaMalloc(&all, kThreads * sizeof *all));
  EXPECT_OK(cudaMalloc(&right, sizeof *right));
  EXPECT_OK(cudaMemset(right, 0, sizeof *right));
  start(all, right);
  EXPECT_OK(cudaGetLastError());
  const warpheap_usage full = usage();
  EXPECT(full.live_blocks == kThreads * 5 / 2);
  EXPECT(heap_bytes * 3 / 4 < full.capacity && full.capacity < heap_bytes);
  EXPECT(cudaDeviceSetLimit(cudaLimitMallocHeapSize, 1 << 30) == cudaErrorInvalidValue);
  size_t limit;
  EXPECT_OK(cudaDeviceGetLimit(&limit, cudaLimitMallocHeapSize));
  EXPECT(limit == heap_bytes);

  step<<<kThreads / kWidth, kWidth>>>(false, all, right);
  free_elsewhere(all, right);
  EXPECT_OK(cudaMemcpy(&count, right, sizeof count, cudaMemcpyDeviceToHost));
  EXPECT(count == 2 * kThreads && usage().live_blocks == 0);
}

int main() {
  const auto plainly = [](Held* all, unsigned* right) {
    step<<<kThreads / kWidth, kWidth>>>(true, all, right);
  };
  size_t usual;
  EXPECT_OK(cudaDeviceGetLimit(&usual, cudaLimitMallocHeapSize));
  round_trip(usual, plainly);

  // After other launches, and with a size that cannot be had.
  EXPECT(cudaDeviceSetLimit(cudaLimitMallocHeapSize, size_t(1) << 50) == cudaErrorMemoryAllocation);
  cudaGetLastError();
  round_trip(usual, plainly);
  EXPECT_OK(cudaDeviceSetLimit(cudaLimitMallocHeapSize, 20 << 20));
  std::thread([&] { round_trip(20 << 20, plainly); }).join();

  // Each reset leaves a context with no heap, for another kind of first launch.
  EXPECT_OK(cudaDeviceReset());
  round_trip(usual, [](Held* all, unsigned* right) {
    bool makes = true;
    void* arguments[] = {&makes, &all, &right};
    EXPECT_OK(cudaLaunchKernel(step, kThreads / kWidth, kWidth, arguments));
  });
  EXPECT_OK(cudaDeviceReset());
  round_trip(usual, [](Held* all, unsigned* right) {
    cudaStream_t stream;
    cudaGraph_t graph;
    cudaGraphExec_t replay;
    EXPECT_OK(cudaStreamCreate(&stream));
    EXPECT_OK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    step<<<kThreads / kWidth, kWidth, 0, stream>>>(true, all, right);
    EXPECT_OK(cudaStreamEndCapture(stream, &graph));
    EXPECT_OK(cudaGraphInstantiate(&replay, graph));
    EXPECT_OK(cudaGraphLaunch(replay, stream));
  });

  int devices;
  EXPECT_OK(cudaGetDeviceCount(&devices));
  for (int device = 1; device < devices; ++device) {
    EXPECT_OK(cudaSetDevice(device));
    round_trip(usual, plainly);
  }
  leak_elsewhere();
}
