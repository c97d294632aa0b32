// What the replacement needs of the C library and of the driver.
//
// It includes nothing, since every name of another header would be taken from the program. And it
// leaves the runtime alone where it can, so that it never changes what cudaGetLastError returns.

#pragma once

namespace warpheap_detail {

using Size = decltype(sizeof 0);
using Word = unsigned long long;
// A device address, or any of the driver's handles.
using Address = unsigned long long;
// A CUresult or a cudaError_t.
using Code = int;

void* open_library(const char* name, int flags) __asm__("dlopen");
void* find_symbol(void* library, const char* name) __asm__("dlsym");
void* allocate_aligned(Size alignment, Size bytes) __asm__("aligned_alloc");
void* reallocate(void* memory, Size bytes) __asm__("realloc");
int print_to(int file, const char* format, ...) __asm__("dprintf");
int call_at_exit(void (*function)()) __asm__("atexit");
int lock(void* mutex) __asm__("pthread_mutex_lock");
int unlock(void* mutex) __asm__("pthread_mutex_unlock");
int process_id() __asm__("getpid");
[[noreturn]] void end_process() __asm__("abort");

enum : int { kStandardError = 2, kStackLimit = 0, kHeapLimit = 2, kInvalidValue = 1 };

// Of items that can be copied as bytes. It is never freed.
template <class Item>
class List {
 public:
  Item* begin() const { return items_; }
  Item* end() const { return items_ + count_; }

  void add(const Item& item) {
    items_ = static_cast<Item*>(reallocate(items_, (count_ + 1) * sizeof item));
    if (items_ == nullptr) end_process();
    items_[count_++] = item;
  }

  void remove(const Item& item) {
    for (Item& other : *this) {
      if (other == item) {
        other = items_[--count_];
        return;
      }
    }
  }

 private:
  Item* items_ = nullptr;
  Size count_ = 0;
};

// Calls a function of the driver by its symbol, which is looked up once. The arguments must have
// the sizes of its parameters.
#define WARPHEAP_DRIVER(name, ...)                                         \
  call_driver(                                                             \
      [] {                                                                 \
        static void* const warpheap_function = find_in_driver("cu" #name); \
        return warpheap_function;                                          \
      }(),                                                                 \
      __VA_ARGS__)

inline void* find_in_driver(const char* name) {
  const int lazily = 1;
  void* const driver = open_library("libcuda.so.1", lazily);
  return driver == nullptr ? nullptr : find_symbol(driver, name);
}

template <class... Arguments>
Code call_driver(void* function, Arguments... arguments) {
  const Code not_found = 500;
  return function == nullptr ? not_found
                             : reinterpret_cast<Code (*)(Arguments...)>(function)(arguments...);
}

// Copies and launches beside the program's own work, even while that is capturing a graph.
class SideStream {
 public:
  SideStream() {
    const unsigned non_blocking = 1;
    WARPHEAP_DRIVER(ThreadExchangeStreamCaptureMode, &mode_);
    creation_ = WARPHEAP_DRIVER(StreamCreate, &stream_, non_blocking);
  }

  ~SideStream() {
    if (creation_ == 0) WARPHEAP_DRIVER(StreamDestroy_v2, stream_);
    WARPHEAP_DRIVER(ThreadExchangeStreamCaptureMode, &mode_);
  }

  SideStream(const SideStream&) = delete;
  SideStream& operator=(const SideStream&) = delete;

  // Each of these waits for its work.

  template <class Value>
  Code read(Value* to, Address from) const {
    return creation_ != 0
               ? creation_
               : wait(WARPHEAP_DRIVER(MemcpyDtoHAsync_v2, to, from, sizeof *to, stream_));
  }

  template <class Value>
  Code write(Address to, const Value& from) const {
    return creation_ != 0
               ? creation_
               : wait(WARPHEAP_DRIVER(MemcpyHtoDAsync_v2, to, &from, sizeof from, stream_));
  }

  Code run(Address kernel, unsigned width, void** arguments) const {
    return creation_ != 0 ? creation_
                          : wait(WARPHEAP_DRIVER(LaunchKernel, kernel, width, 1u, 1u, width, 1u, 1u,
                                                 0u, stream_, arguments, Address()));
  }

 private:
  Code wait(Code start) const {
    return start != 0 ? start : WARPHEAP_DRIVER(StreamSynchronize, stream_);
  }

  // Relaxed, until it is exchanged for the thread's own.
  int mode_ = 2;
  Address stream_ = 0;
  Code creation_;
};

}  // namespace warpheap_detail
