// A kernel with 32 registers, in a program that has names of its own.

extern "C" int printf(const char*, ...);
extern "C" int from_c();
int from_cpp();

using namespace std;
struct vector {
  int string, CUresult, pthread_create;
};

__device__ int served;

__global__ void __launch_bounds__(256, 8) narrow() {
  vector* const block = new vector{1, 2, 3};
  atomicAdd(&served, block->string);
  delete block;
}

int main() {
  int count = 0;
  narrow<<<64, 256>>>();
  cudaMemcpyFromSymbol(&count, served, sizeof count);
  printf("%d %d %d\n", count, from_c(), from_cpp());
  return count != 64 * 256;
}
