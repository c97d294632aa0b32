// A kernel that is both part of a program, and a module that the program loads.

extern "C" __global__ void count_blocks(int* count) {
  void* const block = malloc(100);
  atomicAdd(count, block != nullptr);
  free(block);
}
