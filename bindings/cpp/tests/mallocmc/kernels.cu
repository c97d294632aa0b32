// The policy in kernels.

#include <algorithm>
#include <vector>

#include "allocator.h"

constexpr unsigned kThreads = 1 << 13;

__managed__ char* blocks[kThreads];
__managed__ unsigned slots_in_kernel;

template <class OnDevice>
__global__ void take(OnDevice* heap, unsigned bytes) {
  blocks[blockIdx.x * blockDim.x + threadIdx.x] = static_cast<char*>(heap->take(bytes));
  slots_in_kernel = heap->slots(bytes);
}

template <class OnDevice>
__global__ void give_back(OnDevice* heap) {
  heap->give_back(blocks[blockIdx.x * blockDim.x + threadIdx.x]);
}

// In the order of their addresses.
template <class Heap>
static std::vector<char*> served(Heap& heap, unsigned bytes) {
  take<<<kThreads / 256, 256>>>(heap.handle(), bytes);
  EXPECT_OK(cudaDeviceSynchronize());
  EXPECT(slots_in_kernel == 0);
  std::vector<char*> found;
  std::remove_copy(blocks, blocks + kThreads, std::back_inserter(found), nullptr);
  std::sort(found.begin(), found.end());
  return found;
}

template <int kVersion, unsigned kAlignment>
static void serves_the_slots_that_it_counts() {
  Allocator<kVersion, PadTo<kAlignment>> heap({0}, {nullptr}, 0);
  EXPECT(heap.slots(1) == 0 && served(heap, 1).empty());
  for (size_t pool_bytes : {8 << 20, 2 << 20}) {
    const unsigned bytes = 7000;
    heap.resize(pool_bytes);
    EXPECT(served(heap, 0).empty());
    const unsigned slots = heap.slots(bytes);
    EXPECT(slots > pool_bytes / bytes * 3 / 4);

    const std::vector<char*> found = served(heap, bytes);
    EXPECT(found.size() == slots && heap.slots(bytes) == 0);
    // PIConGPU copies the pool to the host, and finds its blocks there.
    char* const pool = static_cast<char*>(heap.pool());
    char* end = pool;
    for (char* block : found) {
      EXPECT(block >= end && size_t(block) % kAlignment == 0);
      end = block + bytes;
    }
    EXPECT(end <= pool + pool_bytes);

    give_back<<<kThreads / 256, 256>>>(heap.handle());
    EXPECT(heap.slots(bytes) == slots);
  }
}

int main() {
  serves_the_slots_that_it_counts<2, 256>();
  serves_the_slots_that_it_counts<3, 16>();
  serves_the_slots_that_it_counts<3, 256>();
}
