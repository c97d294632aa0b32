// Makes an allocator in CUDA C++ a shared library, which the benchmarks load with --library:
//
//   nvcc -O3 -arch=native -shared -Xcompiler=-fPIC -DADAPTER='"mine.cuh"' library.cu -o mine.so
//
// The adapter defines this, as warpheap.cuh does:
//
//   struct Allocator {
//     static constexpr const char* name = "...";
//     struct Handle {                                              // a kernel's argument
//       __device__ void* malloc(size_t size) const;                // null if it cannot serve
//       __device__ void free(void* block) const;                   // never given null
//       __device__ void* realloc(void* block, size_t size) const;  // optional
//     };
//     struct Scope { __device__ explicit Scope(Handle); };  // optional: each thread has one
//     Handle init(size_t heap_bytes);
//     void end_round();  // optional: called between timed rounds, with no block live
//     ~Allocator();      // frees the heap
//   };

#include <cstring>
#include <memory>

#include ADAPTER
#include "applications.cuh"
#include "waves.cuh"

namespace bench {

struct Heap {
  Allocator allocator;
  Handle handle;
};

template <class Adapter>
__device__ auto scope_of(Handle heap, int) -> typename Adapter::Scope {
  return typename Adapter::Scope(heap);
}

template <class Adapter>
__device__ int scope_of(Handle, long) {
  return 0;
}

template <class Program>
__global__ void run(Handle heap, Program program) {
  [[maybe_unused]] const auto scope = scope_of<Allocator>(heap, 0);
  program.run(heap, blockIdx.x * blockDim.x + threadIdx.x);
}

struct Kernel {
  const char* name;
  const void* function;
  size_t argument_bytes;
};

template <class Program>
Kernel kernel(const char* name) {
  return {name, reinterpret_cast<const void*>(run<Program>), sizeof(Program)};
}

const void* find(const char* name, size_t argument_bytes) {
  const Kernel kernels[] = {
      kernel<Allocate<Fixed>>("AllocateFixed"),
      kernel<Allocate<Small>>("AllocateSmall"),
      kernel<Allocate<Mixed>>("AllocateMixed"),
      kernel<Allocate<Sparse>>("AllocateSparse"),
      kernel<Allocate<Large>>("AllocateLarge"),
      kernel<Allocate<Frames>>("AllocateFrames"),
      kernel<Allocate<Tenth>>("AllocateTenth"),
      kernel<Free<Fixed>>("FreeFixed"),
      kernel<Free<Shuffled>>("FreeShuffled"),
      kernel<Free<Sparse>>("FreeSparse"),
      kernel<Free<Frames>>("FreeFrames"),
      kernel<Free<Tenth>>("FreeTenth"),
      kernel<Churn<512>>("Churn"),
      kernel<Churn<1024>>("ChurnToKibibyte"),
      kernel<app::Take>("AppTake"),
      kernel<app::Drain>("AppDrain"),
      kernel<app::Churn>("AppChurn"),
      kernel<app::Apart>("AppApart"),
      kernel<app::Brief>("AppBrief"),
      kernel<app::Lists>("AppLists"),
      kernel<app::Grow>("AppGrow"),
      kernel<app::Thin>("AppThin"),
      kernel<app::OpenGap>("AppOpenGap"),
      kernel<app::Replace>("AppReplace"),
      kernel<app::Clocked>("AppClocked"),
      kernel<app::AskOnce>("AppAskOnce"),
      kernel<app::Extend>("AppExtend"),
      kernel<app::Check>("AppCheck"),
  };
  for (const Kernel& it : kernels) {
    if (std::strcmp(it.name, name) == 0 && it.argument_bytes == argument_bytes) return it.function;
  }
  return nullptr;
}

cudaError_t wait() {
  const cudaError_t earlier = cudaGetLastError();
  return earlier != cudaSuccess ? earlier : cudaDeviceSynchronize();
}

// Leaves `heap` null if the adapter throws.
cudaError_t create(size_t bytes, Heap** heap) try {
  auto made = std::make_unique<Heap>();
  made->handle = made->allocator.init(bytes);
  *heap = made.release();
  return wait();
} catch (...) {
  return wait();
}

template <class Adapter>
auto end_round_of(Adapter* adapter) -> decltype(adapter->end_round()) {
  adapter->end_round();
}
void end_round_of(...) {}

cudaError_t end_round(Heap* heap) {
  end_round_of(&heap->allocator);
  return wait();
}

void destroy(Heap* heap) { delete heap; }

cudaError_t registers(const void* kernel, u32* count) {
  cudaFuncAttributes attributes = {};
  const cudaError_t error = cudaFuncGetAttributes(&attributes, kernel);
  *count = attributes.numRegs;
  return error;
}

cudaError_t launch(const void* kernel, Heap* heap, void* program, u32 blocks, u32 width,
                   cudaStream_t stream) {
  void* arguments[] = {&heap->handle, program};
  return cudaLaunchKernel(kernel, blocks, width, arguments, 0, stream);
}

// As benches/src/library.rs declares it.
struct Exports {
  const char* name = Allocator::name;
  decltype(&cudaGetErrorName) describe = cudaGetErrorName;
  decltype(&bench::find) find = bench::find;
  decltype(&bench::create) create = bench::create;
  decltype(&bench::end_round) end_round = bench::end_round;
  decltype(&bench::destroy) destroy = bench::destroy;
  decltype(&bench::registers) registers = bench::registers;
  decltype(&bench::launch) launch = bench::launch;
};

}  // namespace bench

bench::Exports warpheap_bench_exports;
