// When <warpheap/replace.h> makes a heap and whom it tells, on a stand-in runtime with two devices.

#include <warpheap/replace.h>

#include "expect.h"
#include "stand_in.h"

using warpheap_detail::SourceFile;

constexpr size_t kUsual = 8 << 20;

// By file and device.
void* bound[2][2];
int heaps_made;

cudaError_t init(void* memory, size_t bytes, cudaStream_t stream) {
  EXPECT(cuda.current().allocations.at(memory) == bytes);
  ++heaps_made;
  // As the real one does, which must not come back to make a heap.
  return cudaLaunchKernel(nullptr, 1, 1, nullptr, 0, stream);
}

template <int file>
cudaError_t bind(void* const* heap, cudaStream_t) {
  bound[file][cuda.device] = *heap;
  return cudaSuccess;
}

cudaError_t bind_for_another_gpu(void* const*, cudaStream_t) {
  return cudaErrorNoKernelImageForDevice;
}

cudaError_t launch() { return cudaError_t(__cudaPushCallConfiguration(1, 1, 0, nullptr)); }

void expect_heap(size_t bytes) {
  size_t limit;
  EXPECT_OK(cudaDeviceGetLimit(&limit, cudaLimitMallocHeapSize));
  const auto& allocations = cuda.current().allocations;
  EXPECT(limit == bytes && allocations.size() == 1 &&
         allocations.at(bound[0][cuda.device]) == bytes);
  EXPECT(cuda.open_streams == 0);
}

void each_kind_of_first_launch_gets_a_heap_once() {
  using Start = cudaError_t (*)();
  const Start starts[] = {
      launch,
      [] { return cudaLaunchKernel(nullptr, 1, 1, nullptr, 0, nullptr); },
      [] { return cudaLaunchCooperativeKernel(nullptr, 1, 1, nullptr, 0, nullptr); },
      [] { return cudaLaunchKernelExC(nullptr, nullptr, nullptr); },
      [] { return cudaGraphLaunch(nullptr, nullptr); },
      [] { return cudaStreamBeginCapture(nullptr, cudaStreamCaptureModeGlobal); },
      [] {
        return cudaStreamBeginCaptureToGraph(nullptr, nullptr, nullptr, nullptr, 0,
                                             cudaStreamCaptureModeGlobal);
      },
  };
  for (Start start : starts) {
    EXPECT_OK(cudaDeviceReset());
    heaps_made = 0;
    EXPECT_OK(start());
    expect_heap(kUsual);
    EXPECT_OK(launch());
    EXPECT(heaps_made == 1);
    cuda.is_capturing = false;
  }
}

void the_limit_changes_only_while_no_block_is_live() {
  EXPECT_OK(cudaDeviceSetLimit(cudaLimitMallocHeapSize, 5 << 20));
  expect_heap(5 << 20);
  // The built-in heap must not take that memory too.
  EXPECT(cuda.current().heap_limit == kUsual);

  EXPECT(cudaDeviceSetLimit(cudaLimitMallocHeapSize, size_t(1) << 50) == cudaErrorMemoryAllocation);
  EXPECT_OK(launch());
  expect_heap(5 << 20);

  cuda.live_blocks = 1;
  EXPECT(cudaDeviceSetLimit(cudaLimitMallocHeapSize, 6 << 20) == cudaErrorInvalidValue);
  expect_heap(5 << 20);
  cuda.live_blocks = 0;

  EXPECT_OK(cudaDeviceSetLimit(cudaLimitStackSize, 4096));
  EXPECT(cuda.current().stack_limit == 4096 + 2048);
}

void each_device_has_its_heap_and_a_late_file_learns_of_both() {
  cuda.device = 1;
  // As a file without the header would set it.
  cuda.current().heap_limit = 7 << 20;
  EXPECT_OK(launch());
  expect_heap(7 << 20);

  SourceFile late(init, bind<1>);
  heaps_made = 0;
  for (int device : {1, 0}) {
    cuda.device = device;
    EXPECT(bound[1][device] == nullptr);
    EXPECT_OK(launch());
    EXPECT(bound[1][device] == bound[0][device]);
  }
  EXPECT(heaps_made == 0 && bound[0][0] != bound[0][1]);
}

void a_failed_call_stops_the_launch_and_leaks_nothing() {
  int failing = 1;
  for (;; ++failing) {
    EXPECT_OK(cudaDeviceReset());
    cuda.calls_to_failure = failing;
    cuda.launches = heaps_made = 0;
    if (launch() == cudaSuccess) break;
    EXPECT(cuda.launches == heaps_made && cuda.current().allocations.empty());
    EXPECT_OK(launch());
    expect_heap(kUsual);
  }
  EXPECT(failing == 6 && cuda.calls_to_failure == 1);
}

int main() {
  SourceFile foreign(nullptr, bind_for_another_gpu);
  EXPECT(launch() == cudaErrorNoKernelImageForDevice && cuda.current().allocations.empty());

  SourceFile first(init, bind<0>);
  each_kind_of_first_launch_gets_a_heap_once();
  the_limit_changes_only_while_no_block_is_live();
  each_device_has_its_heap_and_a_late_file_learns_of_both();
  a_failed_call_stops_the_launch_and_leaks_nothing();
}
