// The state of a stand-in for the CUDA runtime, which answers in place of the heap's kernels.

#pragma once

#include <cuda_runtime_api.h>

#include <map>

struct Runtime {
  // The stack takes its limit for each thread that an H100 can run at once.
  static constexpr size_t kThreads = 132 * 2048;

  size_t free_bytes = size_t(80) << 30, stack_limit = 1024;
  std::map<char*, size_t> allocations;
  // Each holds as many blocks as its size allows beyond WARPHEAP_MIN_BYTES.
  std::map<void*, size_t> heaps;
  // Launches and copies must go to these.
  int device = 0;
  cudaStream_t stream = nullptr;
  cudaError_t launch_error = cudaSuccess;
};

extern Runtime runtime;
