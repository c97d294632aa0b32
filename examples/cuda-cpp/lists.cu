// Each thread builds a linked list with `new`, sums it and deletes it. Nothing here names warpheap:
//
//   nvcc -arch=native lists.cu                                              # the built-in heap
//   nvcc -arch=native -I bindings/cpp/include -include warpheap/replace.h lists.cu

#include <chrono>
#include <cstdio>

constexpr unsigned kThreads = 1 << 17, kLongest = 8;

struct Node {
  Node* next;
  unsigned value;
};

__device__ unsigned right_sums;

__global__ void sum_list() {
  const unsigned length = 1 + (blockIdx.x * blockDim.x + threadIdx.x) % kLongest;
  Node* head = nullptr;
  for (unsigned value = 1; value <= length; ++value) head = new Node{head, value};
  unsigned sum = 0;
  while (Node* node = head) {
    sum += node->value;
    head = node->next;
    delete node;
  }
  if (sum == length * (length + 1) / 2) atomicAdd(&right_sums, 1);
}

int main() {
  cudaDeviceSetLimit(cudaLimitMallocHeapSize, 256 << 20);
  std::chrono::duration<double, std::micro> time;
  // The first launch also loads the kernel.
  for (int launch = 0; launch < 2; ++launch) {
    const auto start = std::chrono::steady_clock::now();
    sum_list<<<kThreads / 1024, 1024>>>();
    cudaDeviceSynchronize();
    time = std::chrono::steady_clock::now() - start;
  }
  unsigned right = 0;
  cudaMemcpyFromSymbol(&right, right_sums, sizeof right);
  std::printf("%u of %u sums right, in %.0f microseconds a launch: %s\n", right, 2 * kThreads,
              time.count(), cudaGetErrorString(cudaGetLastError()));
  return right != 2 * kThreads;
}
