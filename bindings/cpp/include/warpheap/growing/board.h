// The pinned memory through which kernels tell the host what to map, and the kernels that decide
// it. bindings/cpp/rust/growth documents both.

#pragma once

#include "../system.h"

#ifdef __CUDA_ARCH__
namespace warpheap_detail {
const char* growth_module();
}
#else
#include "../generated/growth.h"
#endif

namespace warpheap_detail {

struct Board {
  enum Index {
    kAsked = 32,
    kSetback = 34,
    kFrom,
    kUntil,
    kAnswered = 40,
    kBacked,
    kGranted = 43,
    kSteps
  };
  enum : Word { kClosed = ~Word(), kSetbackOfDeadline = 4 };
  enum : Size { kNoRoom = 1, kBadSetting = 2 };

  struct Stretch {
    Size start, step, end;
  };

  Word hear(Index word) const { return __atomic_load_n(&mailbox[word], __ATOMIC_ACQUIRE); }
  void tell(Index word, Word value) { __atomic_store_n(&mailbox[word], value, __ATOMIC_RELEASE); }

  // Copies in what shows whether the process runs under a tool.
  void describe_process() {
    if (void* const file = open_file("/proc/self/status", "re")) {
      process_bytes = read_file(process, 1, sizeof process, file);
      close_file(file);
    }
    for (char** variable = environment; variable != nullptr && *variable != nullptr; ++variable) {
      const Size bytes = __builtin_strlen(*variable) + 1;
      if (bytes > sizeof process - process_bytes) continue;
      __builtin_memcpy(process + process_bytes, *variable, bytes);
      process_bytes += bytes;
    }
  }

  Word mailbox[64];
  Size free_bytes, granule, process_bytes;
  Size failure, unit, units, stride, ahead, is_closed;
  Stretch stretches[9];
  char process[128 << 10];
  unsigned char needed[256 << 10], scratch[64 << 10];
};

static_assert(sizeof(Board) == 459552, "the kernels have another board");

// It is not thread-safe.
inline Code find_order(const char* name, Address* kernel) {
  // A library belongs to no context, so one serves every device and outlives their resets.
  static Address library = 0;
  if (library == 0) {
    // A program waits for this before its first launch, and a low level compiles much faster.
    int optimization_level = 7;
    Word low = 1;
    if (Code code = WARPHEAP_DRIVER(LibraryLoadData, &library, growth_module(), &optimization_level,
                                    &low, 1u, Address(), Address(), 0u)) {
      return code;
    }
  }
  return WARPHEAP_DRIVER(LibraryGetKernel, kernel, library, name);
}

}  // namespace warpheap_detail
