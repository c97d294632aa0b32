// The policy's host side, on a stand-in for the CUDA runtime.

#include "allocator.h"
#include "runtime.h"

// A runtime whose current device is not the allocator's.
template <class Heap>
static Heap start(size_t bytes) {
  runtime = {};
  runtime.device = 1;
  runtime.stream = cudaStreamPerThread;
  cudaSetDevice(0);
  return Heap({runtime.device}, {runtime.stream}, bytes);
}

template <class Action>
static bool throws(const char* words, Action action) {
  try {
    action();
  } catch (const std::exception& error) {
    return std::string(error.what()).find(words) != std::string::npos;
  }
  return false;
}

template <class Heap>
static void starts_empty_and_then_takes_what_is_free_as_in_picongpu() {
  Heap heap = start<Heap>(0);
  EXPECT(heap.slots(8000) == 0);
  // PIConGPU's default reserve is less than the stack takes.
  const size_t bytes = runtime.free_bytes - (350 << 20);
  heap.resize(bytes);
  EXPECT(runtime.heaps.at(heap.pool()) == bytes);
  cudaSetDevice(0);
  EXPECT(heap.slots(8000) == (bytes - WARPHEAP_MIN_BYTES) / 8000);
  EXPECT(heap.slots(16) == UINT_MAX);
  for (size_t too_few : {0, 1, WARPHEAP_MIN_BYTES - 1}) {
    heap.resize(too_few);
    EXPECT(heap.slots(16) == 0);
  }
}

struct Coalescing {
  static std::string classname() { return "XMallocSIMD[4096]"; }
};

static void failures_are_thrown_with_their_cause() {
  EXPECT(throws("Noop", [] { start<Allocator<3, PadTo<16>, Coalescing>>(1 << 20); }));
  auto heap = start<Allocator<3, PadTo<16>>>(1 << 20);
  runtime.heaps.clear();
  EXPECT(throws("never set up", [&] { heap.slots(16); }));
  EXPECT(throws("AlpakaBuf", [&] { heap.resize(1 << 20, false); }));
  runtime.launch_error = cudaErrorNoKernelImageForDevice;
  EXPECT(throws("an error of CUDA's", [&] { heap.resize(1 << 20); }));
}

int main() {
  starts_empty_and_then_takes_what_is_free_as_in_picongpu<Allocator<2, PadTo<16>>>();
  starts_empty_and_then_takes_what_is_free_as_in_picongpu<Allocator<3, PadTo<16>>>();
  failures_are_thrown_with_their_cause();
}
