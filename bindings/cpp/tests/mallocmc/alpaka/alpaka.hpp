// A stand-in for as much of alpaka as <warpheap/mallocmc.hpp> uses.

#pragma once

#include <cuda_runtime.h>

#define ALPAKA_FN_ACC __host__ __device__

namespace alpaka {

struct Acc {};

struct Device {
  int handle;
};

struct Queue {
  cudaStream_t handle;
};

template <class Object>
auto getNativeHandle(const Object& object) {
  return object.handle;
}

}  // namespace alpaka
