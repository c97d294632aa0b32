// Kernels with and without scratch memory, under <warpheap/replace.h>.

#include <warpheap.h>

#include "expect.h"

constexpr unsigned kWidth = 1024, kBlocks = 300, kThreads = kWidth * kBlocks;

__device__ unsigned wrong, lent;

// It knows nothing of scratch.
__device__ __noinline__ unsigned* numbers_from(unsigned first, unsigned count) {
  unsigned* const numbers = new unsigned[count];
  for (unsigned index = 0; index < count; ++index) numbers[index] = first + index;
  return numbers;
}

__device__ void check_and_delete(unsigned* numbers, unsigned first, unsigned count) {
  for (unsigned index = 0; index < count; ++index) {
    if (numbers[index] != first + index) atomicAdd(&wrong, 1);
  }
  delete[] numbers;
}

// Each thread frees a block of its neighbour, and leaves one for the next kernel.
__global__ __launch_bounds__(kWidth) void with_scratch(void* heap, unsigned** kept) {
  warpheap_scratch scratch;
  __shared__ unsigned* handed[5 * kWidth];
  const unsigned thread = blockIdx.x * kWidth + threadIdx.x;
  handed[5 * threadIdx.x] = numbers_from(thread, 1 + thread % 60);
  __syncthreads();
  check_and_delete(handed[5 * (threadIdx.x ^ 33)], thread ^ 33, 1 + (thread ^ 33) % 60);
  kept[thread] = numbers_from(thread, 10);
  if (warpheap_usable_size(heap, kept[thread]) == 64) atomicAdd(&lent, 1);
  if (thread % 3 == 0) return;
  for (unsigned count = 1; count < thread % 400; count += 37)
    check_and_delete(numbers_from(count, count), count, count);
}

// Its shared memory has what the other kernel left there.
__global__ __launch_bounds__(kWidth) void without_scratch(void* heap, unsigned** kept) {
  const unsigned thread = blockIdx.x * kWidth + threadIdx.x;
  unsigned* const own = numbers_from(thread, 10);
  if (warpheap_usable_size(heap, own) == 64) atomicAdd(&wrong, 1);
  check_and_delete(own, thread, 10);
  check_and_delete(kept[thread], thread, 10);
}

int main() {
  unsigned **kept, found, from_scratch;
  void* heap;
  cudaStream_t stream;
  cudaGraph_t graph;
  cudaGraphExec_t replay;
  warpheap_usage usage;
  EXPECT_OK(cudaDeviceSetLimit(cudaLimitMallocHeapSize, size_t{4} << 30));
  EXPECT_OK(warpheap_get_replacement(&heap));
  EXPECT_OK(cudaMalloc(&kept, kThreads * sizeof *kept));
  EXPECT_OK(cudaStreamCreate(&stream));
  const auto launch = [&] {
    with_scratch<<<kBlocks, kWidth, 0, stream>>>(heap, kept);
    without_scratch<<<kBlocks, kWidth, 0, stream>>>(heap, kept);
  };
  launch();
  EXPECT_OK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
  launch();
  EXPECT_OK(cudaStreamEndCapture(stream, &graph));
  EXPECT_OK(cudaGraphInstantiate(&replay, graph, 0));
  for (int round = 0; round < 3; ++round) EXPECT_OK(cudaGraphLaunch(replay, stream));
  EXPECT_OK(cudaStreamSynchronize(stream));
  EXPECT_OK(cudaMemcpyFromSymbol(&found, wrong, sizeof found));
  EXPECT_OK(cudaMemcpyFromSymbol(&from_scratch, lent, sizeof from_scratch));
  EXPECT(found == 0 && from_scratch > 3 * kThreads);
  EXPECT_OK(warpheap_get_usage(heap, &usage));
  EXPECT(usage.live_blocks == 0 && usage.refusals == 0);
}
