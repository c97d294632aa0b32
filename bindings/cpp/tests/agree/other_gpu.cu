// A file with no code for most GPUs, which must not stop the other files from getting a heap.

__global__ void never_launched(int* value) { *value = 1; }
