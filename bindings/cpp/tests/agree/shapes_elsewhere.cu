// A second source file, which must be on the same heap as the first.

#include "shapes.h"

// Names that the headers must leave to the program, and all the constant memory that there is.
using namespace std;
__device__ int r1, rd2, p1, L2, done, at, a, result, mutex, map, count;
__constant__ char table[65536];

__global__ void release(Held* all, unsigned* right) {
  const unsigned thread = blockIdx.x * blockDim.x + threadIdx.x;
  atomicAdd(right, *all[thread].raw == thread);
  free(all[thread].raw);
}

__device__ void* leaked;

__global__ void leak() {
  leaked = malloc(123);
  r1 = rd2 = p1 = L2 = done = at = a = result = mutex = map = count = table[threadIdx.x];
}

void free_elsewhere(Held* all, unsigned* right) {
  release<<<kThreads / kWidth, kWidth>>>(all, right);
}

void leak_elsewhere() { leak<<<1, 1>>>(); }
