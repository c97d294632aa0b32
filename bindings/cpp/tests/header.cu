// The calls of <warpheap.h>, in blocks of 1,024 threads and beside Thrust, streams and a graph.

#include <thrust/device_vector.h>
#include <thrust/reduce.h>
#include <warpheap.h>

#include "expect.h"

// In host_side.cpp.
void set_up(void* memory, size_t bytes);
warpheap_usage usage_of(void* heap);

constexpr unsigned kWidth = 1024, kBlocks = 32, kThreads = kWidth * kBlocks;
constexpr size_t kHeapBytes = size_t(512) << 20;

__device__ unsigned thread() { return blockIdx.x * blockDim.x + threadIdx.x; }

// Mostly slots, and some blocks that are too large for one.
__host__ __device__ size_t words_of(unsigned owner) {
  return owner % 97 ? 2 + owner * 7919 % 200 : 20000 + owner;
}

__global__ void fill(void* heap, unsigned** blocks) {
  const size_t words = words_of(thread());
  auto* block = static_cast<unsigned*>(warpheap_malloc(heap, 4 * words));
  if (block != nullptr) block[0] = block[words - 1] = thread();
  blocks[thread()] = block;
}

// Takes over another thread's block, and leaves 1 if every call did what it should.
__global__ void __launch_bounds__(kWidth) drain(void* heap, unsigned** blocks, unsigned* right) {
  const unsigned owner = (thread() * 12345 + 1) % kThreads;
  const size_t words = words_of(owner);
  auto* grown = static_cast<unsigned*>(warpheap_realloc(heap, blocks[owner], 12 * words));
  auto* zeros = static_cast<unsigned*>(warpheap_calloc(heap, 5, 4));
  void* aligned = warpheap_aligned_alloc(heap, 256, 48);
  right[thread()] = grown && grown[0] == owner && grown[words - 1] == owner &&
                    warpheap_usable_size(heap, grown) >= 12 * words && zeros &&
                    (zeros[0] | zeros[4]) == 0 && aligned && size_t(aligned) % 256 == 0;
  for (void* block : {static_cast<void*>(grown), static_cast<void*>(zeros), aligned})
    warpheap_free(heap, block);
}

__global__ void take(void* heap, size_t size, unsigned count, char** last) {
  if (thread() >= count) return;
  *last = static_cast<char*>(warpheap_malloc(heap, size));
}

__global__ void misuse(void* heap, char** block) {
  (*block)[10] = 1;
  for (int i = 0; i < 2; ++i) warpheap_free(heap, *block);
}

void test_calls(void* heap, cudaStream_t stream) {
  thrust::device_vector<unsigned*> blocks(kThreads);
  thrust::device_vector<unsigned> right(kThreads);
  EXPECT_OK(cudaDeviceSynchronize());
  fill<<<kBlocks, kWidth, 0, stream>>>(heap, blocks.data().get());
  EXPECT_OK(cudaGetLastError());
  warpheap_usage usage;
  size_t asked = 0;
  for (unsigned owner = 0; owner < kThreads; ++owner) asked += 4 * words_of(owner);
  EXPECT_OK(warpheap_get_usage(heap, &usage, stream));
  EXPECT(usage.live_blocks == kThreads && usage.refusals == 0);
  EXPECT(asked <= usage.live_bytes && usage.live_bytes < asked + asked / 8);
  EXPECT(usage.live_bytes <= usage.high_water_mark && usage.capacity < kHeapBytes);

  cudaGraph_t graph;
  cudaGraphExec_t replay;
  EXPECT_OK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
  EXPECT_OK(warpheap_init(heap, kHeapBytes, stream));
  fill<<<kBlocks, kWidth, 0, stream>>>(heap, blocks.data().get());
  drain<<<kBlocks, kWidth, 0, stream>>>(heap, blocks.data().get(), right.data().get());
  EXPECT_OK(cudaStreamEndCapture(stream, &graph));
  EXPECT_OK(cudaGraphInstantiate(&replay, graph));
  for (int round = 0; round < 5; ++round) {
    EXPECT_OK(cudaGraphLaunch(replay, stream));
    EXPECT_OK(cudaStreamSynchronize(stream));
    EXPECT(thrust::reduce(right.begin(), right.end()) == kThreads);
  }
  EXPECT(usage_of(heap).live_blocks == 0);
}

void test_sizing(void* memory, char** last) {
  size_t bytes;
  uint64_t room;
  EXPECT(warpheap_get_required_bytes({{uint64_t(1) << 60, 1}}, &bytes) == WARPHEAP_UNSERVABLE);
  EXPECT_OK(warpheap_get_required_bytes({{1000, 3000}}, &bytes));
  EXPECT_OK(warpheap_init(memory, bytes));
  EXPECT_OK(warpheap_get_available(memory, 1000, &room));
  EXPECT(3000 <= room && room < 3300);
  take<<<4, kWidth>>>(memory, 1000, 4 * kWidth, last);
  const warpheap_usage usage = usage_of(memory);
  EXPECT(room <= usage.live_blocks && usage.live_blocks < 3300);
  EXPECT(usage.live_blocks + usage.refusals == 4 * kWidth && usage.largest_refused == 1000);
}

void test_report(void* memory, char** last) {
  warpheap_report report;
  set_up(memory, 1 << 20);
  for (size_t size : {77, 10}) take<<<1, 1>>>(memory, size, 1, last);
#ifdef WARPHEAP_CHECKED
  misuse<<<1, 1>>>(memory, last);
  EXPECT_OK(warpheap_get_report(memory, &report));
  std::fputs(report.text.c_str(), stdout);
  EXPECT(report.faults == 2 && report.live_blocks == 1);
  for (const char* words :
       {"a second free", "past the end", "byte 10 of a block of 10 bytes", "a block of 77 bytes"}) {
    EXPECT(report.text.find(words) != std::string::npos);
  }
#else
  EXPECT(warpheap_get_report(memory, &report) == WARPHEAP_NOT_CHECKED);
#endif
}

int main() {
  char *memory, **last;
  cudaStream_t stream;
  warpheap_usage usage;
  EXPECT_OK(cudaMalloc(&memory, kHeapBytes + 1));
  EXPECT_OK(cudaMalloc(&last, sizeof *last));
  EXPECT_OK(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
  void* heap = memory + 1;
  EXPECT_OK(cudaMemset(heap, 0xFF, kHeapBytes));
  EXPECT(warpheap_get_usage(heap, &usage) == WARPHEAP_NOT_SET_UP);

  set_up(heap, kHeapBytes);
  test_calls(heap, stream);
  test_sizing(heap, last);
  test_report(heap, last);
  EXPECT_OK(cudaGetLastError());
}
