// The heaps that stand in for the built-in one: one for each context, made when it is first needed.

#pragma once

// Few of the C++ library's, whose names could clash in a program that is `using namespace std`.
#include <pthread.h>

#include <cstdio>
#include <cstdlib>
#include <vector>

#include "../warpheap.h"

#if CUDART_VERSION < 12080
#error "warpheap/replace.h needs CUDA 12.8 or later"
#endif

#define WARPHEAP_TRY(call) \
  if (cudaError_t error = (call)) return error

namespace warpheap_detail {

// A file with device code, for as long as its program or library is loaded.
struct __attribute__((visibility("default"))) SourceFile {
  using Init = cudaError_t (*)(void*, size_t, cudaStream_t);
  using Bind = cudaError_t (*)(void* const*, cudaStream_t);

  SourceFile(Init init, Bind bind);
  ~SourceFile();

  Init init;
  Bind bind;
  // Counts from 1, in the order of loading.
  size_t number = 0;
};

// Visible, so that a program and its shared libraries have the same heaps.
class __attribute__((visibility("default"))) Replacements {
 public:
  // Never destroyed, since other statics may launch kernels as they are.
  static Replacements& all() {
    static Replacements* all = new Replacements;
    return *all;
  }

  // Whether the calling thread is in here, so that the runtime's calls must be passed on as they
  // are.
  static bool& is_at_work() {
    static thread_local bool is_at_work = false;
    return is_at_work;
  }

  void add(SourceFile* file) {
    Turn turn(mutex_);
    file->number = ++files_loaded_;
    files_.push_back(file);
  }

  void remove(const SourceFile* file) {
    Turn turn(mutex_);
    auto place = files_.begin();
    while (*place != file) ++place;
    files_.erase(place);
  }

  // Gives the current context a heap unless it has one, and tells every file where that is.
  cudaError_t prepare(void** memory) {
    Turn turn(mutex_);
    *memory = nullptr;
    if (files_.empty()) return cudaSuccess;
    Heap* heap;
    WARPHEAP_TRY(current(&heap));
    if (heap->memory == nullptr) {
      if (heap->bytes == 0) WARPHEAP_TRY(cudaDeviceGetLimit(&heap->bytes, cudaLimitMallocHeapSize));
      WARPHEAP_TRY(create(heap, heap->bytes));
    }
    if (heap->files_bound < files_.back()->number) WARPHEAP_TRY(bind(heap, false));
    *memory = heap->memory;
    return cudaSuccess;
  }

  // As with the built-in heap, it is too late for this once kernels have blocks.
  cudaError_t resize(size_t bytes) {
    Turn turn(mutex_);
    if (files_.empty()) return cudaDeviceSetLimit(cudaLimitMallocHeapSize, bytes);
    Heap* heap;
    WARPHEAP_TRY(current(&heap));
    if (heap->memory != nullptr) {
      warpheap_usage usage;
      WARPHEAP_TRY(cudaDeviceSynchronize());
      if (warpheap_get_usage(heap->memory, &usage) != WARPHEAP_OK) return cudaErrorUnknown;
      if (usage.live_blocks != 0) return cudaErrorInvalidValue;
      print_report(*heap);
      WARPHEAP_TRY(cudaFree(heap->memory));
      heap->memory = nullptr;
    }
    // After a failure, the next launch makes a heap of the old size.
    return create(heap, bytes);
  }

  cudaError_t size(size_t* bytes) {
    Turn turn(mutex_);
    Heap* heap;
    WARPHEAP_TRY(current(&heap));
    if (heap->bytes == 0) return cudaDeviceGetLimit(bytes, cudaLimitMallocHeapSize);
    *bytes = heap->bytes;
    return cudaSuccess;
  }

  // The current context is about to end, and its heap with it.
  void end() {
    Turn turn(mutex_);
    Heap* heap;
    if (heaps_.empty() || current(&heap) != cudaSuccess) return;
    print_report(*heap);
    heaps_.erase(heaps_.begin() + (heap - heaps_.data()));
  }

 private:
  struct Heap {
    unsigned long long context;
    void* memory;
    size_t bytes;
    size_t files_bound;
  };

  struct Turn {
    explicit Turn(pthread_mutex_t& mutex) : mutex(mutex) {
      pthread_mutex_lock(&mutex);
      is_at_work() = true;
    }
    ~Turn() {
      is_at_work() = false;
      pthread_mutex_unlock(&mutex);
    }
    pthread_mutex_t& mutex;
  };

  // Lets this thread allocate while a stream is being captured.
  struct BesideCaptures {
    BesideCaptures() { cudaThreadExchangeStreamCaptureMode(&mode); }
    ~BesideCaptures() { cudaThreadExchangeStreamCaptureMode(&mode); }
    cudaStreamCaptureMode mode = cudaStreamCaptureModeRelaxed;
  };

  static void print_report(const Heap& heap) {
    if (!is_checked || heap.memory == nullptr) return;
    warpheap_report report;
    cudaDeviceSynchronize();
    if (warpheap_status status = warpheap_get_report(heap.memory, &report)) {
      std::fprintf(stderr, "warpheap: no report, since %s\n", warpheap_describe(status));
    } else if (report.faults != 0 || report.live_blocks != 0) {
      std::fprintf(stderr, "warpheap found:\n%s", report.text.c_str());
    }
  }

  // By the context's number, which unlike its device or its address is never used again.
  cudaError_t current(Heap** heap) {
    if (context_id_ == nullptr) {
      void* function;
      WARPHEAP_TRY(
          cudaGetDriverEntryPointByVersion("cuCtxGetId", &function, 12000, cudaEnableDefault));
      if (function == nullptr) return cudaErrorInsufficientDriver;
      context_id_ = reinterpret_cast<decltype(context_id_)>(function);
    }
    unsigned long long id;
    if (context_id_(nullptr, &id) != 0) {
      // The runtime has not made this thread's context yet, or the device was reset.
      BesideCaptures allowed;
      WARPHEAP_TRY(cudaFree(nullptr));
      if (context_id_(nullptr, &id) != 0) return cudaErrorDeviceUninitialized;
    }
    size_t at = 0;
    while (at < heaps_.size() && heaps_[at].context != id) ++at;
    if (at == heaps_.size()) heaps_.push_back({id, nullptr, 0, 0});
    *heap = &heaps_[at];
    return cudaSuccess;
  }

  cudaError_t create(Heap* heap, size_t bytes) {
    BesideCaptures allowed;
    Heap fresh = {heap->context, nullptr, bytes < WARPHEAP_MIN_BYTES ? WARPHEAP_MIN_BYTES : bytes,
                  0};
    WARPHEAP_TRY(cudaMalloc(&fresh.memory, fresh.bytes));
    if (cudaError_t error = bind(&fresh, true)) {
      cudaFree(fresh.memory);
      return error;
    }
    *heap = fresh;
    // After the runtime has registered its own end, so that this runs before that.
    if (is_checked && !reports_at_exit_) reports_at_exit_ = std::atexit([] { all().end(); }) == 0;
    return cudaSuccess;
  }

  // In a stream of its own, and to the end, since the next launch may be in any stream.
  cudaError_t bind(Heap* heap, bool is_new) {
    BesideCaptures allowed;
    cudaStream_t stream;
    WARPHEAP_TRY(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
    const cudaError_t error = bind_in(stream, heap, is_new);
    cudaStreamDestroy(stream);
    return error;
  }

  cudaError_t bind_in(cudaStream_t stream, Heap* heap, bool is_new) {
    for (const SourceFile* file : files_) {
      if (file->number <= heap->files_bound) continue;
      const cudaError_t binding = file->bind(&heap->memory, stream);
      // A file that was compiled for other GPUs.
      if (binding == cudaErrorNoKernelImageForDevice || binding == cudaErrorInvalidSymbol) {
        cudaGetLastError();
        continue;
      }
      WARPHEAP_TRY(binding);
      if (is_new) WARPHEAP_TRY(file->init(heap->memory, heap->bytes, stream));
      is_new = false;
    }
    if (is_new) return cudaErrorNoKernelImageForDevice;
    WARPHEAP_TRY(cudaStreamSynchronize(stream));
    heap->files_bound = files_loaded_;
    return cudaSuccess;
  }

  pthread_mutex_t mutex_ = PTHREAD_MUTEX_INITIALIZER;
  std::vector<const SourceFile*> files_;
  size_t files_loaded_ = 0;
  std::vector<Heap> heaps_;
  int (*context_id_)(void*, unsigned long long*) = nullptr;
  bool reports_at_exit_ = false;
};

inline SourceFile::SourceFile(Init init, Bind bind) : init(init), bind(bind) {
  Replacements::all().add(this);
}

inline SourceFile::~SourceFile() { Replacements::all().remove(this); }

}  // namespace warpheap_detail

#undef WARPHEAP_TRY

// The heap behind malloc and new in the current context, for warpheap's other calls. Launches
// through the runtime need no such call; one through the driver API needs it first.
inline cudaError_t warpheap_get_replacement(void** heap) {
  return warpheap_detail::Replacements::all().prepare(heap);
}
