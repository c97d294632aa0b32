// Has the replacement heap made before anything is launched, in a program that knows nothing of it.
//
// Each of these functions of the runtime is declared again under another symbol, which GCC and
// Clang then use for every call, also for those that nvcc writes for <<<>>>. A macro would reach
// neither those nor the runtime's own templates.

#pragma once

#include "replacements.h"

#ifndef __CUDA_ARCH__

// Hidden, since each shared library may have a runtime of its own.
// The inner macro sees the name as it is with --default-stream per-thread.
#define WARPHEAP_INTERCEPT(Result, name, parameters) \
  WARPHEAP_INTERCEPT_SYMBOL(Result, name, parameters)
#define WARPHEAP_INTERCEPT_SYMBOL(Result, name, parameters)     \
  extern "C" Result name parameters __asm__("warpheap_" #name); \
  namespace warpheap_runtime {                                  \
  Result name parameters __asm__(#name);                        \
  }                                                             \
  extern "C" __attribute__((used, visibility("hidden"))) inline Result warpheap_##name parameters

#define WARPHEAP_PREPARE_FOR(Result, name, parameters, arguments)            \
  WARPHEAP_INTERCEPT(Result, name, parameters) {                             \
    void* heap;                                                              \
    if (!warpheap_detail::Replacements::is_at_work()) {                      \
      if (cudaError_t error = warpheap_get_replacement(&heap)) return error; \
    }                                                                        \
    return warpheap_runtime::name arguments;                                 \
  }

WARPHEAP_PREPARE_FOR(unsigned, __cudaPushCallConfiguration,
                     (dim3 grid, dim3 block, size_t shared, cudaStream_t stream),
                     (grid, block, shared, stream))
WARPHEAP_PREPARE_FOR(cudaError_t, cudaLaunchKernel,
                     (const void* kernel, dim3 grid, dim3 block, void** arguments, size_t shared,
                      cudaStream_t stream),
                     (kernel, grid, block, arguments, shared, stream))
WARPHEAP_PREPARE_FOR(cudaError_t, cudaLaunchCooperativeKernel,
                     (const void* kernel, dim3 grid, dim3 block, void** arguments, size_t shared,
                      cudaStream_t stream),
                     (kernel, grid, block, arguments, shared, stream))
WARPHEAP_PREPARE_FOR(cudaError_t, cudaLaunchKernelExC,
                     (const cudaLaunchConfig_t* launch, const void* kernel, void** arguments),
                     (launch, kernel, arguments))
WARPHEAP_PREPARE_FOR(cudaError_t, cudaGraphLaunch, (cudaGraphExec_t graph, cudaStream_t stream),
                     (graph, stream))
// Making a heap would end a capture.
WARPHEAP_PREPARE_FOR(cudaError_t, cudaStreamBeginCapture,
                     (cudaStream_t stream, cudaStreamCaptureMode mode), (stream, mode))
WARPHEAP_PREPARE_FOR(cudaError_t, cudaStreamBeginCaptureToGraph,
                     (cudaStream_t stream, cudaGraph_t graph, const cudaGraphNode_t* nodes,
                      const cudaGraphEdgeData* edges, size_t count, cudaStreamCaptureMode mode),
                     (stream, graph, nodes, edges, count, mode))

WARPHEAP_INTERCEPT(cudaError_t, cudaDeviceSetLimit, (cudaLimit limit, size_t value)) {
  using warpheap_detail::Replacements;
  if (!Replacements::is_at_work()) {
    if (limit == cudaLimitMallocHeapSize) return Replacements::all().resize(value);
    // The program has not counted the heap's calls.
    if (limit == cudaLimitStackSize) value += 2048;
  }
  return warpheap_runtime::cudaDeviceSetLimit(limit, value);
}

WARPHEAP_INTERCEPT(cudaError_t, cudaDeviceGetLimit, (size_t* value, cudaLimit limit)) {
  using warpheap_detail::Replacements;
  bool is_ours = limit == cudaLimitMallocHeapSize && !Replacements::is_at_work();
  return is_ours ? Replacements::all().size(value)
                 : warpheap_runtime::cudaDeviceGetLimit(value, limit);
}
// nvcc drops the other symbol from this one's declaration, since kernels can call it too.
#define cudaDeviceGetLimit warpheap_cudaDeviceGetLimit

WARPHEAP_INTERCEPT(cudaError_t, cudaDeviceReset, ()) {
  warpheap_detail::Replacements::all().end();
  return warpheap_runtime::cudaDeviceReset();
}

#undef WARPHEAP_PREPARE_FOR
#undef WARPHEAP_INTERCEPT_SYMBOL
#undef WARPHEAP_INTERCEPT

#endif  // __CUDA_ARCH__
