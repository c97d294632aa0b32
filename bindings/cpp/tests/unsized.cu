// A program that knows nothing of warpheap and names no size. One kernel allocates 10 GiB, or as
// many MiB as the argument says, which must be even.

#include "expect.h"

constexpr unsigned kWords = 512, kBlocksEach = 16, kWidth = 32;

__device__ unsigned right;

// Each thread makes a list of blocks of 4 KiB.
__global__ void take(size_t** lists) {
  const size_t thread = blockIdx.x * kWidth + threadIdx.x;
  lists[thread] = nullptr;
  for (unsigned count = 0; count < kBlocksEach; ++count) {
    auto* const block = static_cast<size_t*>(malloc(kWords * sizeof(size_t)));
    if (block == nullptr) return;
    block[0] = reinterpret_cast<size_t>(lists[thread]);
    block[kWords - 1] = thread;
    lists[thread] = block;
  }
}

__global__ void give(size_t** lists) {
  const size_t thread = blockIdx.x * kWidth + threadIdx.x;
  for (size_t* block = lists[thread]; block != nullptr;) {
    auto* const next = reinterpret_cast<size_t*>(block[0]);
    atomicAdd(&right, block[kWords - 1] == thread);
    free(block);
    block = next;
  }
}

int main(int count, char** words) {
  const unsigned blocks = 256 * static_cast<unsigned>(count > 1 ? std::atoi(words[1]) : 10240);
  const unsigned threads = blocks / kBlocksEach;
  size_t** lists;
  unsigned found;
  EXPECT_OK(cudaMalloc(&lists, threads * sizeof *lists));
  take<<<threads / kWidth, kWidth>>>(lists);
  give<<<threads / kWidth, kWidth>>>(lists);
  EXPECT_OK(cudaMemcpyFromSymbol(&found, right, sizeof found));
  std::printf("%u of %u blocks were right\n", found, blocks);
  return found != blocks;
}
