// The heaps that stand in for the built-in one: one for each context, made when it is first needed.

#pragma once

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <map>
#include <mutex>
#include <vector>

#include "../warpheap.h"

#if CUDART_VERSION < 12080
#error "warpheap/replace.h needs CUDA 12.8 or later"
#endif

#define WARPHEAP_TRY(call) \
  if (cudaError_t error = (call)) return error

namespace warpheap_detail {

// A file with device code, for as long as its program or library is loaded.
struct SourceFile {
  using Init = cudaError_t (*)(void*, size_t, cudaStream_t);
  using Bind = cudaError_t (*)(void* const*, cudaStream_t);

  SourceFile(Init init, Bind bind);
  ~SourceFile();

  Init init;
  Bind bind;
  // Counts from 1, in the order of loading.
  size_t number = 0;
};

class Replacements {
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
    files_.erase(std::find(files_.begin(), files_.end(), file));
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

  // Prints what a checked heap of the current context has found. That context is about to end.
  void report() {
    Turn turn(mutex_);
    Heap* heap;
    warpheap_report report;
    if (!is_checked || !is_in_use_ || current(&heap) != cudaSuccess || heap->memory == nullptr)
      return;
    cudaDeviceSynchronize();
    if (warpheap_status status = warpheap_get_report(heap->memory, &report)) {
      std::fprintf(stderr, "warpheap: no report, since %s\n", warpheap_describe(status));
    } else if (!report.text.empty()) {
      std::fprintf(stderr, "warpheap found:\n%s", report.text.c_str());
    }
  }

 private:
  struct Heap {
    void* memory;
    size_t bytes;
    size_t files_bound;
  };

  struct Turn {
    explicit Turn(std::mutex& mutex) : lock(mutex) { is_at_work() = true; }
    ~Turn() { is_at_work() = false; }
    std::lock_guard<std::mutex> lock;
  };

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
      WARPHEAP_TRY(cudaFree(nullptr));
      if (context_id_(nullptr, &id) != 0) return cudaErrorDeviceUninitialized;
    }
    *heap = &heaps_[id];
    return cudaSuccess;
  }

  cudaError_t create(Heap* heap, size_t bytes) {
    Heap fresh = {nullptr, std::max<size_t>(bytes, WARPHEAP_MIN_BYTES), 0};
    WARPHEAP_TRY(cudaMalloc(&fresh.memory, fresh.bytes));
    if (cudaError_t error = bind(&fresh, true)) {
      cudaFree(fresh.memory);
      return error;
    }
    *heap = fresh;
    // After the runtime has registered its own end, so that this runs before that.
    if (is_checked && !is_in_use_) std::atexit([] { all().report(); });
    is_in_use_ = true;
    return cudaSuccess;
  }

  // In a stream of its own, and to the end, since the next launch may be in any stream.
  cudaError_t bind(Heap* heap, bool is_new) {
    cudaStream_t stream;
    WARPHEAP_TRY(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
    cudaError_t error =
        is_new ? files_.front()->init(heap->memory, heap->bytes, stream) : cudaSuccess;
    for (const SourceFile* file : files_) {
      if (error == cudaSuccess && file->number > heap->files_bound)
        error = file->bind(&heap->memory, stream);
    }
    if (error == cudaSuccess) error = cudaStreamSynchronize(stream);
    if (error == cudaSuccess) heap->files_bound = files_loaded_;
    cudaStreamDestroy(stream);
    return error;
  }

  std::mutex mutex_;
  std::vector<const SourceFile*> files_;
  size_t files_loaded_ = 0;
  std::map<unsigned long long, Heap> heaps_;
  int (*context_id_)(void*, unsigned long long*) = nullptr;
  bool is_in_use_ = false;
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
