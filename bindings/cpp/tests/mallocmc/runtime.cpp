// As much of the CUDA runtime as <warpheap/mallocmc.hpp> calls.

#include "runtime.h"

#include <warpheap.h>

#include <algorithm>
#include <cstring>

#include "../expect.h"

Runtime runtime;

static int current_device;

static cudaError_t queue(cudaStream_t stream) {
  EXPECT(current_device == runtime.device && stream == runtime.stream);
  return cudaSuccess;
}

static cudaError_t take(size_t bytes) {
  if (bytes > runtime.free_bytes) return cudaErrorMemoryAllocation;
  runtime.free_bytes -= bytes;
  return cudaSuccess;
}

static bool is_allocated(char* start, size_t bytes) {
  return std::any_of(runtime.allocations.begin(), runtime.allocations.end(), [&](auto& block) {
    return block.first <= start && start + bytes <= block.first + block.second;
  });
}

extern "C" {

cudaError_t cudaMalloc(void** memory, size_t bytes) {
  if (cudaError_t error = take(bytes)) return error;
  // Nothing touches a pool.
  char* const start = new char[std::min<size_t>(bytes, 4096)];
  runtime.allocations[start] = bytes;
  *memory = start;
  return cudaSuccess;
}

cudaError_t cudaFree(void* memory) {
  if (memory == nullptr) return cudaSuccess;
  const auto block = runtime.allocations.extract(static_cast<char*>(memory));
  runtime.free_bytes += block.mapped();
  runtime.heaps.erase(memory);
  delete[] block.key();
  return cudaSuccess;
}

cudaError_t cudaMallocAsync(void** memory, size_t bytes, cudaStream_t) {
  return cudaMalloc(memory, bytes);
}

cudaError_t cudaFreeAsync(void* memory, cudaStream_t) { return cudaFree(memory); }

cudaError_t cudaMemcpyAsync(void* to, const void* from, size_t bytes, cudaMemcpyKind,
                            cudaStream_t stream) {
  std::memcpy(to, from, bytes);
  return queue(stream);
}

cudaError_t cudaStreamSynchronize(cudaStream_t stream) { return queue(stream); }

cudaError_t cudaStreamIsCapturing(cudaStream_t, cudaStreamCaptureStatus* status) {
  *status = cudaStreamCaptureStatusNone;
  return cudaSuccess;
}

cudaError_t cudaSetDevice(int device) {
  current_device = device;
  return cudaSuccess;
}

cudaError_t cudaDeviceGetLimit(size_t* value, cudaLimit) {
  *value = runtime.stack_limit;
  return cudaSuccess;
}

cudaError_t cudaDeviceSetLimit(cudaLimit, size_t value) {
  if (cudaError_t error = take((value - runtime.stack_limit) * Runtime::kThreads)) return error;
  runtime.stack_limit = value;
  return cudaSuccess;
}

const char* cudaGetErrorString(cudaError_t) { return "an error of CUDA's"; }

cudaError_t cudaLibraryLoadData(cudaLibrary_t*, const void*, cudaJitOption*, void**, unsigned,
                                cudaLibraryOption*, void**, unsigned) {
  return cudaSuccess;
}

cudaError_t cudaLibraryGetKernel(cudaKernel_t* kernel, cudaLibrary_t, const char* name) {
  *kernel = reinterpret_cast<cudaKernel_t>(const_cast<char*>(name));
  return cudaSuccess;
}

cudaError_t cudaLaunchKernel(const void* kernel, dim3, dim3, void** arguments, size_t,
                             cudaStream_t stream) {
  if (runtime.launch_error != cudaSuccess) return runtime.launch_error;
  const std::string name = static_cast<const char*>(kernel);
  void* const heap = *static_cast<void**>(arguments[0]);
  const size_t argument = *static_cast<size_t*>(arguments[2]);
  if (name == "init") {
    EXPECT(is_allocated(static_cast<char*>(heap), argument));
    runtime.heaps[heap] = argument;
  } else {
    EXPECT(name == "available");
    size_t* const words = reinterpret_cast<size_t*>(argument);
    if (runtime.heaps.count(heap) == 0)
      words[0] = WARPHEAP_NOT_SET_UP;
    else
      words[1] = (runtime.heaps[heap] - WARPHEAP_MIN_BYTES) / words[1];
  }
  return queue(stream);
}

}  // extern "C"
