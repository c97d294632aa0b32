// A second source file, which must be on the same heap as the first.

#include "replace_shared.h"

__global__ void release(Held* all, unsigned* right) {
  const unsigned thread = blockIdx.x * blockDim.x + threadIdx.x;
  atomicAdd(right, *all[thread].raw == thread);
  free(all[thread].raw);
}

__device__ void* leaked;

__global__ void leak() { leaked = malloc(123); }

void free_elsewhere(Held* all, unsigned* right) {
  release<<<kThreads / kWidth, kWidth>>>(all, right);
}

void leak_elsewhere() { leak<<<1, 1>>>(); }
