// The state of a stand-in for the CUDA runtime, which runs no kernel.

#pragma once

#include <cstddef>
#include <map>

struct StandIn {
  struct Device {
    // Zero until its first use, and after a reset.
    unsigned long long context = 0;
    size_t heap_limit = 8 << 20, stack_limit = 1024;
    std::map<void*, size_t> allocations;
  };

  Device& current() { return devices[device]; }

  Device devices[2];
  int device = 0, launches = 0, open_streams = 0;
  bool is_capturing = false;
  // What every heap answers.
  size_t live_blocks = 0;
  // Counts down with each call that can fail, and fails the one that takes it to zero.
  int calls_to_failure = 0;
};

extern StandIn cuda;
