// The limits of the stack and of the heap, also as a library without the header sees them.

#include "../expect.h"

// In unreplaced.cu.
cudaError_t set_heap_limit_unreplaced(size_t bytes);
bool allocates_unreplaced(size_t bytes);

__device__ unsigned served;

__global__ void idle() {}

// The blocks stay until the next reset.
__global__ void keep(size_t bytes) { atomicAdd(&served, malloc(bytes) != nullptr); }

static unsigned count_served(unsigned blocks, size_t bytes) {
  unsigned count = 0;
  EXPECT_OK(cudaMemcpyToSymbol(served, &count, sizeof count));
  keep<<<blocks, 1>>>(bytes);
  EXPECT_OK(cudaMemcpyFromSymbol(&count, served, sizeof count));
  return count;
}

static size_t limit(cudaLimit name) {
  size_t value;
  EXPECT_OK(cudaDeviceGetLimit(&value, name));
  return value;
}

static size_t free_memory() {
  size_t free_bytes, total;
  EXPECT_OK(cudaMemGetInfo(&free_bytes, &total));
  return free_bytes;
}

static void a_stack_limit_that_is_put_back_is_as_it_was() {
  EXPECT(count_served(1, 16) == 1);
  const size_t before = free_memory();
  for (int round = 0; round < 10; ++round) {
    const size_t old = limit(cudaLimitStackSize);
    EXPECT_OK(cudaDeviceSetLimit(cudaLimitStackSize, 5000));
    idle<<<1, 1>>>();
    std::printf("stack %zu, then %zu\n", old, limit(cudaLimitStackSize));
    EXPECT_OK(cudaDeviceSetLimit(cudaLimitStackSize, old));
  }
  // With room for other processes on the GPU. A drift would take 5 GB.
  EXPECT(free_memory() + (size_t{3} << 30) > before);
  const cudaError_t error = cudaDeviceSetLimit(cudaLimitStackSize, 1 << 30);
  std::printf("too much stack: %d, %d, %zu\n", error, cudaGetLastError(),
              limit(cudaLimitStackSize));
}

static void a_heap_limit_serves(size_t bytes, unsigned blocks, size_t block_bytes) {
  EXPECT_OK(cudaDeviceReset());
  EXPECT_OK(cudaDeviceSetLimit(cudaLimitMallocHeapSize, bytes));
  std::printf("a heap limit of %zu is %zu\n", bytes, limit(cudaLimitMallocHeapSize));
  std::printf("for blocks of %zu, room for %u\n", block_bytes, count_served(blocks, block_bytes));
  const cudaError_t error = cudaDeviceSetLimit(cudaLimitMallocHeapSize, 77 << 20);
  std::printf("too late: %d, %d, %zu\n", error, cudaGetLastError(), limit(cudaLimitMallocHeapSize));
}

int main() {
  a_stack_limit_that_is_put_back_is_as_it_was();
  // Each asks for more than the built-in heap has.
  a_heap_limit_serves(8 << 10, 70000, 64);
  a_heap_limit_serves(1 << 20, 5000, 1000);
  a_heap_limit_serves(10 << 20, 1500, 8200);
  a_heap_limit_serves(256 << 20, 300, 1000000);
  a_heap_limit_serves(256 << 20, 3, 100 << 20);
  EXPECT(allocates_unreplaced(4 << 20));
  a_heap_limit_serves(size_t{1} << 40, 100, 200 << 20);

  EXPECT_OK(cudaDeviceReset());
  idle<<<1, 1>>>();
  EXPECT_OK(set_heap_limit_unreplaced(512 << 20));
  EXPECT(count_served(4, 50 << 20) == 4 && allocates_unreplaced(100 << 20));
}
