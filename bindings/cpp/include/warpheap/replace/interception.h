// Has the heap ready before anything is launched, in a program that knows nothing of it.
//
// Each of these functions of the runtime and the driver gets another symbol, which GCC and Clang
// then use for every call, also for those that nvcc writes for <<<>>>. A macro would reach neither
// those nor the runtime's own templates.
//
// A kernel is launched by its function's address, by a handle, or in a graph. Libraries launch
// handles through pointers to the driver's functions, and nvcc renames nothing that kernels can
// call too, such as cudaGraphLaunch. So the heap is also made when a handle or a graph is made
// ready.

#pragma once

#include "program.h"

#define WARPHEAP_PRAGMA(text) _Pragma(#text)
#define WARPHEAP_RENAME(name) WARPHEAP_PRAGMA(redefine_extname name warpheap_##name)

#ifdef __CUDACC__
// This sees the name as it is with --default-stream per-thread.
#define WARPHEAP_LABEL(name) WARPHEAP_LABEL_OF(name)
#define WARPHEAP_LABEL_OF(name) "warpheap_" #name
// nvcc refuses the pragma for a function that is overloaded, and takes a label instead.
#define WARPHEAP_RENAME_OVERLOADED(name)
extern "C" {
cudaError_t cudaLaunchKernel(const void*, dim3, dim3, void**, size_t,
                             cudaStream_t) __asm__(WARPHEAP_LABEL(cudaLaunchKernel));
cudaError_t cudaLaunchCooperativeKernel(
    const void*, dim3, dim3, void**, size_t,
    cudaStream_t) __asm__(WARPHEAP_LABEL(cudaLaunchCooperativeKernel));
cudaError_t cudaLaunchKernelExC(const cudaLaunchConfig_t*, const void*,
                                void**) __asm__(WARPHEAP_LABEL(cudaLaunchKernelExC));
cudaError_t cudaGraphInstantiate(cudaGraphExec_t*, cudaGraph_t,
                                 unsigned long long) __asm__("warpheap_cudaGraphInstantiate");
cudaError_t cudaGetKernel(cudaKernel_t*, const void*) __asm__("warpheap_cudaGetKernel");
}
#else
#define WARPHEAP_RENAME_OVERLOADED(name) WARPHEAP_RENAME(name)
#endif

// Weak, since a program need not link to both the runtime and the driver. And hidden, since each
// shared library may have a runtime of its own.
#define WARPHEAP_WRAP(name, parameters)                             \
  __attribute__((weak)) Code real_##name parameters __asm__(#name); \
  inline Code own_##name parameters __asm__("warpheap_" #name);     \
  __attribute__((used, visibility("hidden"))) inline Code own_##name parameters

#define WARPHEAP_REAL(name) linked(real_##name, #name)

#define WARPHEAP_PREPARE_FOR(name, parameters, arguments) \
  WARPHEAP_WRAP(name, parameters) {                       \
    prepare();                                            \
    return WARPHEAP_REAL(name) arguments;                 \
  }

// With --default-stream per-thread, a function that takes a stream has a second name.
#define WARPHEAP_PREPARE_FOR_BOTH(rename, name, parameters, arguments)               \
  rename(name) WARPHEAP_PREPARE_FOR(name, parameters, arguments) rename(name##_ptsz) \
      WARPHEAP_PREPARE_FOR(name##_ptsz, parameters, arguments)

// Macros then turn the first name into the second.
#pragma push_macro("cudaLaunchKernel")
#undef cudaLaunchKernel
#pragma push_macro("cudaLaunchCooperativeKernel")
#undef cudaLaunchCooperativeKernel
#pragma push_macro("cudaLaunchKernelExC")
#undef cudaLaunchKernelExC
#pragma push_macro("cudaGraphInstantiateWithParams")
#undef cudaGraphInstantiateWithParams
#pragma push_macro("cudaStreamBeginCapture")
#undef cudaStreamBeginCapture
#pragma push_macro("cudaStreamBeginCaptureToGraph")
#undef cudaStreamBeginCaptureToGraph

namespace warpheap_detail {

struct Extents {
  unsigned x, y, z;
};

template <class Function>
Function* linked(Function* function, const char* name) {
  if (function != nullptr) return function;
  print_to(kStandardError,
           "warpheap: %s is called, and the linker has left its library out; link with -Wl,-u,%s\n",
           name, name);
  end_process();
}

inline void prepare() {
  Program::with([](Program& program) { program.prepare(); });
}

#define WARPHEAP_LAUNCH(name)                                                                \
  WARPHEAP_PREPARE_FOR_BOTH(WARPHEAP_RENAME_OVERLOADED, name,                                \
                            (Address kernel, Extents grid, Extents block, Address arguments, \
                             Size shared, Address stream),                                   \
                            (kernel, grid, block, arguments, shared, stream))
WARPHEAP_LAUNCH(cudaLaunchKernel)
WARPHEAP_LAUNCH(cudaLaunchCooperativeKernel)

WARPHEAP_RENAME(__cudaPushCallConfiguration)
WARPHEAP_PREPARE_FOR(__cudaPushCallConfiguration,
                     (Extents grid, Extents block, Size shared, Address stream),
                     (grid, block, shared, stream))
WARPHEAP_PREPARE_FOR_BOTH(WARPHEAP_RENAME_OVERLOADED, cudaLaunchKernelExC,
                          (Address launch, Address kernel, Address arguments),
                          (launch, kernel, arguments))

#define WARPHEAP_GRAPH(rename, name)                                                     \
  rename(name) WARPHEAP_PREPARE_FOR(name, (Address ready, Address graph, Word settings), \
                                    (ready, graph, settings))
WARPHEAP_GRAPH(WARPHEAP_RENAME_OVERLOADED, cudaGraphInstantiate)
WARPHEAP_GRAPH(WARPHEAP_RENAME, cudaGraphInstantiateWithFlags)
WARPHEAP_GRAPH(WARPHEAP_RENAME, cudaGraphInstantiateWithParams)
WARPHEAP_GRAPH(WARPHEAP_RENAME, cudaGraphInstantiateWithParams_ptsz)
WARPHEAP_GRAPH(WARPHEAP_RENAME, cuGraphInstantiateWithFlags)
WARPHEAP_GRAPH(WARPHEAP_RENAME, cuGraphInstantiateWithParams)
WARPHEAP_GRAPH(WARPHEAP_RENAME, cuGraphInstantiateWithParams_ptsz)

// Making a heap would end a capture.
#define WARPHEAP_CAPTURES(name, to_graph)                                                      \
  WARPHEAP_PREPARE_FOR_BOTH(WARPHEAP_RENAME, name, (Address stream, int mode), (stream, mode)) \
  WARPHEAP_PREPARE_FOR_BOTH(                                                                   \
      WARPHEAP_RENAME, to_graph,                                                               \
      (Address stream, Address graph, Address nodes, Address edges, Size count, int mode),     \
      (stream, graph, nodes, edges, count, mode))
WARPHEAP_CAPTURES(cudaStreamBeginCapture, cudaStreamBeginCaptureToGraph)
WARPHEAP_CAPTURES(cuStreamBeginCapture_v2, cuStreamBeginCaptureToGraph)

WARPHEAP_PREPARE_FOR_BOTH(WARPHEAP_RENAME, cuLaunchKernel,
                          (Address kernel, unsigned x, unsigned y, unsigned z, unsigned width,
                           unsigned height, unsigned depth, unsigned shared, Address stream,
                           Address arguments, Address extra),
                          (kernel, x, y, z, width, height, depth, shared, stream, arguments, extra))
WARPHEAP_PREPARE_FOR_BOTH(WARPHEAP_RENAME, cuLaunchCooperativeKernel,
                          (Address kernel, unsigned x, unsigned y, unsigned z, unsigned width,
                           unsigned height, unsigned depth, unsigned shared, Address stream,
                           Address arguments),
                          (kernel, x, y, z, width, height, depth, shared, stream, arguments))
WARPHEAP_PREPARE_FOR_BOTH(WARPHEAP_RENAME, cuLaunchKernelEx,
                          (Address launch, Address kernel, Address arguments, Address extra),
                          (launch, kernel, arguments, extra))

WARPHEAP_RENAME(cudaGetFuncBySymbol)
WARPHEAP_PREPARE_FOR(cudaGetFuncBySymbol, (Address handle, Address kernel), (handle, kernel))
WARPHEAP_RENAME_OVERLOADED(cudaGetKernel)
WARPHEAP_PREPARE_FOR(cudaGetKernel, (Address handle, Address kernel), (handle, kernel))

WARPHEAP_RENAME(cuModuleGetFunction)
WARPHEAP_WRAP(cuModuleGetFunction, (Address handle, Address module, Address name)) {
  const Code code = WARPHEAP_REAL(cuModuleGetFunction)(handle, module, name);
  if (code == 0) Program::with([=](Program& program) { program.adopt(module); });
  return code;
}

#define WARPHEAP_LIBRARY(name)                                                               \
  WARPHEAP_RENAME(name)                                                                      \
  WARPHEAP_WRAP(name, (Address handle, Address library, Address kernel)) {                   \
    const Code code = WARPHEAP_REAL(name)(handle, library, kernel);                          \
    if (code == 0) Program::with([=](Program& program) { program.adopt_library(library); }); \
    return code;                                                                             \
  }
WARPHEAP_LIBRARY(cudaLibraryGetKernel)
WARPHEAP_LIBRARY(cuLibraryGetKernel)

// A limit that comes too late is an invalid value, as it is for the built-in heap. Asking for one
// with a null pointer gives that error, and has the runtime remember it.
#define WARPHEAP_LIMITS(set, get)                                                                \
  WARPHEAP_RENAME(get)                                                                           \
  WARPHEAP_WRAP(get, (Size * value, int name)) {                                                 \
    const Code code = WARPHEAP_REAL(get)(value, name);                                           \
    if (code == 0) Program::with([=](Program& program) { program.correct_limit(name, value); }); \
    return code;                                                                                 \
  }                                                                                              \
  WARPHEAP_RENAME(set)                                                                           \
  WARPHEAP_WRAP(set, (int name, Size value)) {                                                   \
    Code code = 0;                                                                               \
    const auto call = [&] { return (code = WARPHEAP_REAL(set)(name, value)) == 0; };             \
    const auto work = [&](Program& program) {                                                    \
      if (!program.set_limit(name, value, call)) code = WARPHEAP_REAL(get)(nullptr, name);       \
    };                                                                                           \
    if (!Program::with(work)) call();                                                            \
    return code;                                                                                 \
  }
WARPHEAP_LIMITS(cudaDeviceSetLimit, cudaDeviceGetLimit)
WARPHEAP_LIMITS(cuCtxSetLimit, cuCtxGetLimit)

WARPHEAP_RENAME(cudaDeviceReset)
WARPHEAP_WRAP(cudaDeviceReset, ()) {
  Program::with([](Program& program) { program.end_context(); });
  return WARPHEAP_REAL(cudaDeviceReset)();
}

}  // namespace warpheap_detail

// Kernels can call this one too, so nvcc does not rename it. Only the host's code has the macro.
#ifdef __CUDACC__
#pragma nv_exec_check_disable
template <class = void>
__host__ __device__ cudaError_t warpheap_get_limit(size_t* value, cudaLimit name) {
  return cudaError_t(warpheap_detail::own_cudaDeviceGetLimit(value, name));
}
#define cudaDeviceGetLimit warpheap_get_limit<>
#endif

#pragma pop_macro("cudaLaunchKernel")
#pragma pop_macro("cudaLaunchCooperativeKernel")
#pragma pop_macro("cudaLaunchKernelExC")
#pragma pop_macro("cudaGraphInstantiateWithParams")
#pragma pop_macro("cudaStreamBeginCapture")
#pragma pop_macro("cudaStreamBeginCaptureToGraph")
