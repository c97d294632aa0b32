// A heap from warpheap_create.

#include <cuda.h>
#include <warpheap.h>

#include "expect.h"

constexpr size_t kMiB = 1 << 20;
constexpr unsigned kBlocks = 256;
// One thread walks all that a checked heap has used, for each question.
constexpr size_t kBlockBytes = warpheap_detail::kIsChecked ? kMiB / 4 : 8 * kMiB;

__device__ char* blocks[kBlocks];

__global__ void take(void* heap, size_t bytes) {
  char* const block = blocks[blockIdx.x] = static_cast<char*>(warpheap_malloc(heap, bytes));
  if (block != nullptr) block[0] = block[bytes - 1] = 7;
}

__global__ void free_all_but(void* heap, char* kept) {
  char* const block = blocks[blockIdx.x];
  if (block[0] != 7) __trap();
  if (block != kept) warpheap_free(heap, block);
}

static warpheap_usage usage_of(void* heap) {
  warpheap_usage usage;
  EXPECT_OK(warpheap_get_usage(heap, &usage));
  return usage;
}

static size_t trimmed(void* heap) {
  size_t bytes;
  EXPECT_OK(warpheap_trim(heap, &bytes));
  return bytes;
}

static bool is_mapped(void* address) {
  CUmemGenericAllocationHandle memory;
  return cuMemRetainAllocationHandle(&memory, address) == 0 && cuMemRelease(memory) == 0;
}

// Returns the highest block.
static char* fill(void* heap) {
  char *found[kBlocks], *highest = nullptr;
  take<<<kBlocks, 1>>>(heap, kBlockBytes);
  EXPECT_OK(cudaMemcpyFromSymbol(found, blocks, sizeof found));
  for (char* block : found) {
    EXPECT(block != nullptr);
    if (block > highest) highest = block;
  }
  return highest;
}

int main() {
  void* heap;
  EXPECT_OK(warpheap_create(&heap));
  const size_t empty = trimmed(heap);
  std::printf("an empty heap has %zu MiB\n", empty / kMiB);
  EXPECT(empty < (warpheap_detail::kIsChecked ? 96 : 48) * kMiB);

  char* const kept = fill(heap);
  EXPECT(trimmed(heap) > kBlocks * kBlockBytes && usage_of(heap).live_blocks == kBlocks);
  free_all_but<<<kBlocks, 1>>>(heap, kept);
  const size_t held = trimmed(heap);
  warpheap_usage usage = usage_of(heap);
  EXPECT(usage.live_blocks == 1 && usage.capacity < held && is_mapped(kept));
  size_t room;
  EXPECT(warpheap_get_available(heap, 1000, &room) == WARPHEAP_OK && room < held / 1000);
#ifdef WARPHEAP_CHECKED
  warpheap_report report;
  EXPECT_OK(warpheap_get_report(heap, &report));
  EXPECT(report.faults == 0 && report.live_blocks == 1);
#else
  EXPECT(held <= empty + 80 * kMiB && room > 30000);
#endif
  fill(heap);
  take<<<1, 1>>>(heap, kMiB << 20);
  usage = usage_of(heap);
  EXPECT(usage.live_blocks == kBlocks + 1 && usage.refusals == 1);

  EXPECT(warpheap_init(heap, kMiB) == cudaErrorInvalidValue);
  EXPECT_OK(warpheap_reset(heap));
  EXPECT(usage_of(heap).live_blocks + usage_of(heap).refusals == 0);
  EXPECT(trimmed(heap) == empty && !is_mapped(kept));

  // It waits for the kernel, which is still making the heap grow.
  take<<<kBlocks, 1>>>(heap, kBlockBytes);
  EXPECT(warpheap_destroy(heap) == cudaSuccess && !is_mapped(heap));

  EXPECT_OK(warpheap_create(&heap));
  EXPECT_OK(cudaDeviceReset());
  EXPECT(warpheap_trim(heap) == cudaErrorContextIsDestroyed);
  EXPECT(warpheap_destroy(heap) == cudaSuccess && !is_mapped(heap));
}
