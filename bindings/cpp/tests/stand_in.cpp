// As much of the CUDA runtime as <warpheap/replace.h> calls.

#include "stand_in.h"

#include <cuda_runtime_api.h>

#include <cstdint>
#include <cstring>

#include "expect.h"

StandIn cuda;

static unsigned long long contexts;

static cudaError_t call() {
  if (--cuda.calls_to_failure == 0) return cudaErrorUnknown;
  if (cuda.current().context == 0) cuda.current().context = ++contexts;
  return cudaSuccess;
}

static cudaError_t launch() {
  ++cuda.launches;
  return cudaSuccess;
}

static cudaError_t capture() {
  cuda.is_capturing = true;
  return cudaSuccess;
}

static size_t& limit_of(cudaLimit limit) {
  return limit == cudaLimitStackSize ? cuda.current().stack_limit : cuda.current().heap_limit;
}

static int context_id(void*, unsigned long long* id) { return (*id = cuda.current().context) == 0; }

extern "C" {

cudaError_t cudaGetDriverEntryPointByVersion(const char*, void** function, unsigned,
                                             unsigned long long, cudaDriverEntryPointQueryResult*) {
  *function = reinterpret_cast<void*>(context_id);
  return cudaSuccess;
}

cudaError_t cudaMalloc(void** memory, size_t bytes) {
  EXPECT(!cuda.is_capturing);
  if (bytes > size_t(1) << 40) return cudaErrorMemoryAllocation;
  if (cudaError_t error = call()) return error;
  cuda.current().allocations[*memory = new char] = bytes;
  return cudaSuccess;
}

cudaError_t cudaFree(void* memory) {
  if (memory == nullptr) return call();
  EXPECT(cuda.current().allocations.erase(memory) == 1);
  return cudaSuccess;
}

cudaError_t cudaDeviceReset() {
  cuda.current() = {};
  return cudaSuccess;
}

cudaError_t cudaDeviceSetLimit(cudaLimit limit, size_t value) {
  limit_of(limit) = value;
  return cudaSuccess;
}

cudaError_t cudaDeviceGetLimit(size_t* value, cudaLimit limit) {
  if (cudaError_t error = call()) return error;
  *value = limit_of(limit);
  return cudaSuccess;
}

cudaError_t cudaStreamCreateWithFlags(cudaStream_t*, unsigned) {
  if (cudaError_t error = call()) return error;
  ++cuda.open_streams;
  return cudaSuccess;
}

cudaError_t cudaStreamDestroy(cudaStream_t) {
  --cuda.open_streams;
  return cudaSuccess;
}

// The buffer of a question, whose only kernel is `usage`.
cudaError_t cudaMallocAsync(void** memory, size_t bytes, cudaStream_t) {
  *memory = std::malloc(bytes);
  return cudaSuccess;
}

cudaError_t cudaFreeAsync(void* memory, cudaStream_t) {
  std::free(memory);
  return cudaSuccess;
}

cudaError_t cudaMemcpyAsync(void* to, const void* from, size_t bytes, cudaMemcpyKind kind,
                            cudaStream_t) {
  std::memcpy(to, from, bytes);
  if (kind == cudaMemcpyDeviceToHost) static_cast<uint64_t*>(to)[2] = cuda.live_blocks;
  return cudaSuccess;
}

cudaError_t cudaLibraryLoadData(cudaLibrary_t*, const void*, cudaJitOption*, void**, unsigned,
                                cudaLibraryOption*, void**, unsigned) {
  return cudaSuccess;
}
cudaError_t cudaLibraryGetKernel(cudaKernel_t*, cudaLibrary_t, const char*) { return cudaSuccess; }
cudaError_t cudaGetLastError() { return cudaSuccess; }
cudaError_t cudaThreadExchangeStreamCaptureMode(cudaStreamCaptureMode*) { return cudaSuccess; }
cudaError_t cudaDeviceSynchronize() { return call(); }
cudaError_t cudaStreamSynchronize(cudaStream_t) { return call(); }

unsigned __cudaPushCallConfiguration(dim3, dim3, size_t, cudaStream_t) { return launch(); }
cudaError_t cudaLaunchKernel(const void*, dim3, dim3, void**, size_t, cudaStream_t) {
  return launch();
}
cudaError_t cudaLaunchCooperativeKernel(const void*, dim3, dim3, void**, size_t, cudaStream_t) {
  return launch();
}
cudaError_t cudaLaunchKernelExC(const cudaLaunchConfig_t*, const void*, void**) { return launch(); }
cudaError_t cudaGraphLaunch(cudaGraphExec_t, cudaStream_t) { return launch(); }
cudaError_t cudaStreamBeginCapture(cudaStream_t, cudaStreamCaptureMode) { return capture(); }
cudaError_t cudaStreamBeginCaptureToGraph(cudaStream_t, cudaGraph_t, const cudaGraphNode_t*,
                                          const cudaGraphEdgeData*, size_t, cudaStreamCaptureMode) {
  return capture();
}

}  // extern "C"
