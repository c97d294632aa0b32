// Each thread stores a Collatz sequence in an array that grows; a second kernel sums and frees it.

#include <warpheap.h>

#include <cstdint>
#include <cstdio>
#include <cstdlib>

struct Sequence {
  uint64_t* values;
  size_t length;
};

__host__ __device__ uint64_t next(uint64_t value) { return value % 2 ? 3 * value + 1 : value / 2; }

__global__ void build(void* heap, Sequence* sequences) {
  unsigned thread = blockIdx.x * blockDim.x + threadIdx.x;
  Sequence own{nullptr, 0};
  for (uint64_t value = thread + 2; value != 1; value = next(value)) {
    if ((own.length + 1) * sizeof value > warpheap_usable_size(heap, own.values)) {
      void* grown = warpheap_realloc(heap, own.values, (2 * own.length + 2) * sizeof value);
      if (grown == nullptr) break;
      own.values = static_cast<uint64_t*>(grown);
    }
    own.values[own.length++] = value;
  }
  sequences[thread] = own;
}

__global__ void sum_and_free(void* heap, const Sequence* sequences, uint64_t* sums) {
  unsigned thread = blockIdx.x * blockDim.x + threadIdx.x;
  Sequence own = sequences[thread];
  auto* sum = static_cast<uint64_t*>(warpheap_calloc(heap, 1, sizeof(uint64_t)));
  for (size_t i = 0; sum != nullptr && i < own.length; ++i) *sum += own.values[i];
  sums[thread] = sum == nullptr ? 0 : *sum;
  warpheap_free(heap, sum);
  warpheap_free(heap, own.values);
}

// Succeeds only if every other block has been freed.
__global__ void take_nearly_all(void* heap, size_t bytes, void** block) {
  *block = warpheap_aligned_alloc(heap, 4096, bytes / 100 * 97);
}

void check(cudaError_t status) {
  if (status == cudaSuccess) return;
  fprintf(stderr, "CUDA error: %s\n", cudaGetErrorString(status));
  exit(1);
}

int main() {
  constexpr unsigned kThreads = 1 << 16;
  constexpr size_t kHeapBytes = size_t(256) << 20;
  char* memory;
  Sequence* sequences;
  uint64_t* sums;
  void** whole;
  check(cudaMalloc(&memory, kHeapBytes + 1));
  check(cudaMalloc(&sequences, kThreads * sizeof *sequences));
  check(cudaMallocManaged(&sums, kThreads * sizeof *sums));
  check(cudaMallocManaged(&whole, sizeof *whole));

  // Neither alignment nor contents matter.
  void* heap = memory + 1;
  check(cudaMemset(heap, 0xFF, kHeapBytes));
  check(warpheap_init(heap, kHeapBytes));
  build<<<kThreads / 256, 256>>>(heap, sequences);
  sum_and_free<<<kThreads / 256, 256>>>(heap, sequences, sums);
  take_nearly_all<<<1, 1>>>(heap, kHeapBytes, whole);
  check(cudaGetLastError());
  check(cudaDeviceSynchronize());

  unsigned wrong = 0;
  for (unsigned thread = 0; thread < kThreads; ++thread) {
    uint64_t sum = 0;
    for (uint64_t value = thread + 2; value != 1; value = next(value)) sum += value;
    wrong += sum != sums[thread];
  }
  printf("%u of %u sums wrong; the heap %s\n", wrong, kThreads, *whole ? "ended empty" : "leaked");
  return wrong != 0 || *whole == nullptr;
}
