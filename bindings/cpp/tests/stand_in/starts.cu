// Each call that must have the heap made. This is compiled by nvcc and by the C++ compiler, for
// each kind of default stream, with another name for STARTS each time.

#include <cuda.h>
#include <cuda_runtime.h>

#include <vector>

std::vector<void (*)()> STARTS() {
  static const void* const kernel = nullptr;
  const auto global = cudaStreamCaptureModeGlobal;
  return {
#ifdef __CUDACC__
      [] { __cudaPushCallConfiguration(1, 1, 0, nullptr); },
#endif
      [] { cudaLaunchKernel(kernel, 1, 1, nullptr, 0, nullptr); },
      [] { cudaLaunchCooperativeKernel(kernel, 1, 1, nullptr, 0, nullptr); },
      [] { cudaLaunchKernelExC(nullptr, kernel, nullptr); },
      [] { cudaGraphInstantiate(nullptr, nullptr); },
      [] { cudaGraphInstantiate(nullptr, nullptr, nullptr, nullptr, 0); },
      [] { cudaGraphInstantiateWithFlags(nullptr, nullptr); },
      [] { cudaGraphInstantiateWithParams(nullptr, nullptr, nullptr); },
      [] { cudaStreamBeginCapture(nullptr, global); },
      [] { cudaStreamBeginCaptureToGraph(nullptr, nullptr, nullptr, nullptr, 0, global); },
      [] { cudaGetFuncBySymbol(nullptr, kernel); },
      [] { cudaGetKernel(nullptr, kernel); },
      [] { cuLaunchKernel(nullptr, 1, 1, 1, 1, 1, 1, 0, nullptr, nullptr, nullptr); },
      [] { cuLaunchCooperativeKernel(nullptr, 1, 1, 1, 1, 1, 1, 0, nullptr, nullptr); },
      [] { cuLaunchKernelEx(nullptr, nullptr, nullptr, nullptr); },
      [] { cuGraphInstantiate(nullptr, nullptr, 0); },
      [] { cuGraphInstantiateWithParams(nullptr, nullptr, nullptr); },
      [] { cuStreamBeginCapture(nullptr, CU_STREAM_CAPTURE_MODE_GLOBAL); },
      [] {
        cuStreamBeginCaptureToGraph(nullptr, nullptr, nullptr, nullptr, 0,
                                    CU_STREAM_CAPTURE_MODE_GLOBAL);
      },
  };
}
