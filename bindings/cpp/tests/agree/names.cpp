// Names of CUDA's, of the C library's and of the C++ library's, which a file without them may have.

struct float3 {
  int dim3;
};
static int cudaSuccess = 1, FILE = 2, clock = 4;

int from_cpp() { return float3{cudaSuccess + FILE + clock}.dim3; }
