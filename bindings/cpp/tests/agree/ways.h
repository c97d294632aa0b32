// Each way that the toolkit has to launch a kernel, as the first launch of a context. A .cu file
// and a .cpp file both include this, since their compilers rename functions differently.

#pragma once

#include <cuda.h>
#include <cuda_runtime.h>

#include "../expect.h"

// It takes a pointer to an `int`, and adds one for each thread that can allocate.
const void* counting_kernel();

namespace {

struct Launch {
  const void* kernel = counting_kernel();
  int* count = nullptr;
  void* arguments[1] = {&count};
  cudaStream_t stream = nullptr;

  CUfunction function() const {
    cudaFunction_t found;
    EXPECT_OK(cudaGetFuncBySymbol(&found, kernel));
    return found;
  }

  cudaKernel_t handle() const {
    cudaKernel_t found;
    EXPECT_OK(cudaGetKernel(&found, kernel));
    return found;
  }

  cudaGraph_t built_graph() {
    cudaGraph_t graph;
    cudaGraphNode_t node;
    const cudaKernelNodeParams settings = {const_cast<void*>(kernel), 1, 32, 0, arguments, nullptr};
    EXPECT_OK(cudaGraphCreate(&graph, 0));
    EXPECT_OK(cudaGraphAddKernelNode(&node, graph, nullptr, 0, &settings));
    return graph;
  }

  cudaGraph_t captured_graph() {
    cudaGraph_t graph;
    EXPECT_OK(cudaLaunchKernel(kernel, 1, 32, arguments, 0, stream));
    EXPECT_OK(cudaStreamEndCapture(stream, &graph));
    return graph;
  }

  void replay(cudaGraph_t graph) const {
    cudaGraphExec_t ready;
    EXPECT_OK(cudaGraphInstantiate(&ready, graph, 0));
    EXPECT_OK(cudaGraphLaunch(ready, stream));
  }

  // As libcu++ and other libraries do, which do not link to the driver.
  void through_a_pointer(CUfunction launched) {
    void* found;
    EXPECT_OK(cudaGetDriverEntryPointByVersion("cuLaunchKernel", &found, 12000, cudaEnableDefault));
    const auto launch = reinterpret_cast<decltype(&cuLaunchKernel)>(found);
    EXPECT_OK(launch(launched, 1, 1, 1, 32, 1, 1, 0, stream, arguments, nullptr));
  }
};

template <class Start>
void try_way(const char* name, Start start) {
  EXPECT_OK(cudaDeviceReset());
  Launch launch;
  int count = 0;
  EXPECT_OK(cudaStreamCreate(&launch.stream));
  EXPECT_OK(cudaMalloc(&launch.count, sizeof count));
  EXPECT_OK(cudaMemset(launch.count, 0, sizeof count));
  EXPECT_OK(cudaDeviceSynchronize());
  start(launch);
  EXPECT_OK(cudaDeviceSynchronize());
  EXPECT_OK(cudaMemcpy(&count, launch.count, sizeof count, cudaMemcpyDefault));
  std::printf("%s: %d, %s\n", name, count, cudaGetErrorName(cudaGetLastError()));
  EXPECT(count == 32);
}

void try_each_way() {
  try_way("cudaLaunchKernel",
          [](Launch& it) { cudaLaunchKernel(it.kernel, 1, 32, it.arguments, 0, it.stream); });
  try_way("cudaLaunchCooperativeKernel", [](Launch& it) {
    cudaLaunchCooperativeKernel(it.kernel, 1, 32, it.arguments, 0, it.stream);
  });
  try_way("cudaLaunchKernelExC", [](Launch& it) {
    const cudaLaunchConfig_t shape = {1, 32, 0, it.stream, nullptr, 0};
    cudaLaunchKernelExC(&shape, it.kernel, it.arguments);
  });
  try_way("a built graph", [](Launch& it) { it.replay(it.built_graph()); });
  try_way("cuGraphLaunch", [](Launch& it) {
    CUgraphExec ready;
    EXPECT_OK(cuGraphInstantiate(&ready, it.built_graph(), 0));
    cuGraphLaunch(ready, it.stream);
  });
  try_way("cudaStreamBeginCapture", [](Launch& it) {
    cudaStreamBeginCapture(it.stream, cudaStreamCaptureModeGlobal);
    it.replay(it.captured_graph());
  });
  try_way("cuStreamBeginCapture", [](Launch& it) {
    cuStreamBeginCapture(it.stream, CU_STREAM_CAPTURE_MODE_GLOBAL);
    it.replay(it.captured_graph());
  });
  try_way("cuLaunchKernel", [](Launch& it) {
    cuLaunchKernel(it.function(), 1, 1, 1, 32, 1, 1, 0, it.stream, it.arguments, nullptr);
  });
  try_way("cuLaunchCooperativeKernel", [](Launch& it) {
    cuLaunchCooperativeKernel(it.function(), 1, 1, 1, 32, 1, 1, 0, it.stream, it.arguments);
  });
  try_way("cuLaunchKernelEx", [](Launch& it) {
    const CUlaunchConfig shape = {1, 1, 1, 32, 1, 1, 0, it.stream, nullptr, 0};
    cuLaunchKernelEx(&shape, reinterpret_cast<CUfunction>(it.handle()), it.arguments, nullptr);
  });
  try_way("a function through a pointer", [](Launch& it) { it.through_a_pointer(it.function()); });
  try_way("a handle through a pointer, after a new limit", [](Launch& it) {
    const auto handle = reinterpret_cast<CUfunction>(it.handle());
    EXPECT_OK(cuCtxSetLimit(CU_LIMIT_MALLOC_HEAP_SIZE, 32 << 20));
    it.through_a_pointer(handle);
  });
  try_way("a module from a file", [](Launch& it) {
    CUmodule module;
    CUfunction function;
    EXPECT_OK(cuModuleLoad(&module, MODULE_FILE));
    EXPECT_OK(cuModuleGetFunction(&function, module, "count_blocks"));
    EXPECT_OK(cudaDeviceSetLimit(cudaLimitMallocHeapSize, 32 << 20));
    it.through_a_pointer(function);
  });
  try_way("a library from a file", [](Launch& it) {
    cudaLibrary_t library;
    cudaKernel_t kernel;
    EXPECT_OK(
        cudaLibraryLoadFromFile(&library, MODULE_FILE, nullptr, nullptr, 0, nullptr, nullptr, 0));
    EXPECT_OK(cudaLibraryGetKernel(&kernel, library, "count_blocks"));
    cudaLaunchKernel(static_cast<const void*>(kernel), 1, 32, it.arguments, 0, it.stream);
  });
}

}  // namespace
