// What the replacement and growing heaps need of the C library and of the driver.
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
void* allocate_zeroed(Size count, Size bytes) __asm__("calloc");
void deallocate(void* memory) __asm__("free");
int print_to(int file, const char* format, ...) __asm__("dprintf");
int call_at_exit(void (*function)()) __asm__("atexit");
int lock(void* mutex) __asm__("pthread_mutex_lock");
int unlock(void* mutex) __asm__("pthread_mutex_unlock");
void* open_file(const char* path, const char* mode) __asm__("fopen");
Size read_file(void* to, Size item_bytes, Size items, void* file) __asm__("fread");
int close_file(void* file) __asm__("fclose");
int sleep_microseconds(unsigned count) __asm__("usleep");
int process_id() __asm__("getpid");
[[noreturn]] void end_process() __asm__("abort");
extern char** environment __asm__("environ");
int locate_symbol(void* symbol, const char* (&file_and_more)[4]) __asm__("dladdr");
// Weak, since an old C library has them in a part that the program may not link to.
__attribute__((weak)) int start_thread(Address* thread, void* settings, void* (*work)(void*),
                                       void* argument) __asm__("pthread_create");
__attribute__((weak)) int join_thread(Address thread, void** result) __asm__("pthread_join");

enum : int { kStandardError = 2, kStackLimit = 0, kHeapLimit = 2 };
enum : Code { kInvalidValue = 1, kNoMemory = 2, kSystemFailed = 304 };
// The driver pins whole pages, and no system that it runs on has larger ones.
enum : Size { kPageBytes = 64 << 10 };

struct Mutex {
  // A pthread_mutex_t, which starts as zeros.
  Word words[8] = {};
};

class Locked {
 public:
  explicit Locked(Mutex& mutex) : mutex_(mutex) { lock(&mutex_); }
  ~Locked() { unlock(&mutex_); }

  Locked(const Locked&) = delete;
  Locked& operator=(const Locked&) = delete;

 private:
  Mutex& mutex_;
};

// Starts a thread, and has the library with its code stay loaded.
inline bool spawn(Address* thread, void* (*work)(void*), void* argument) {
  const int lazily_if_loaded_and_for_good = 0x1005;
  const char* found[4] = {};
  if (locate_symbol(reinterpret_cast<void*>(work), found) != 0)
    open_library(found[0], lazily_if_loaded_and_for_good);
  return start_thread != nullptr && start_thread(thread, nullptr, work, argument) == 0;
}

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

// Queues `width` blocks of `width` threads.
inline Code launch_square(Address kernel, unsigned width, void** arguments, Address stream) {
  return WARPHEAP_DRIVER(LaunchKernel, kernel, width, 1u, 1u, width, 1u, 1u, 0u, stream, arguments,
                         Address());
}

// Lets this thread make any call while the program is capturing a graph.
class RelaxedCapture {
 public:
  RelaxedCapture() { WARPHEAP_DRIVER(ThreadExchangeStreamCaptureMode, &mode_); }
  ~RelaxedCapture() { WARPHEAP_DRIVER(ThreadExchangeStreamCaptureMode, &mode_); }

  RelaxedCapture(const RelaxedCapture&) = delete;
  RelaxedCapture& operator=(const RelaxedCapture&) = delete;

 private:
  // Relaxed, until it is exchanged for the thread's own.
  int mode_ = 2;
};

// Copies and launches beside the program's own work, even while that is capturing a graph.
class SideStream {
 public:
  SideStream() {
    const unsigned non_blocking = 1;
    creation_ = WARPHEAP_DRIVER(StreamCreate, &stream_, non_blocking);
  }

  ~SideStream() {
    if (creation_ == 0) WARPHEAP_DRIVER(StreamDestroy_v2, stream_);
  }

  // Has `queue` put work into the stream, and waits for that.
  template <class Queue>
  Code finish(Queue queue) const {
    const Code code = creation_ != 0 ? creation_ : queue(stream_);
    return code != 0 ? code : WARPHEAP_DRIVER(StreamSynchronize, stream_);
  }

  template <class Value>
  Code read(Value* to, Address from) const {
    return finish([&](Address stream) {
      return WARPHEAP_DRIVER(MemcpyDtoHAsync_v2, to, from, sizeof *to, stream);
    });
  }

  template <class Value>
  Code write(Address to, const Value& from) const {
    return finish([&](Address stream) {
      return WARPHEAP_DRIVER(MemcpyHtoDAsync_v2, to, &from, sizeof from, stream);
    });
  }

  Code run(Address kernel, unsigned width, void** arguments) const {
    return finish([&](Address stream) { return launch_square(kernel, width, arguments, stream); });
  }

 private:
  RelaxedCapture beside_captures_;
  Address stream_ = 0;
  Code creation_;
};

}  // namespace warpheap_detail
