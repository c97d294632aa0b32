// The state of a stand-in for the CUDA driver and runtime, which runs no kernel. Its device memory
// is the host's.

#pragma once

#include <cstddef>
#include <map>
#include <set>

struct StandIn {
  struct Device {
    // Changes with each reset.
    unsigned long long context = 0;
    size_t heap_limit = 8 << 20, stack_limit = 1024;
    std::map<unsigned long long, size_t> allocations;
    std::set<void*> pinned;
  };

  Device& current() { return devices[device]; }

  Device devices[2];
  int device = 0, open_streams = 0, heaps_made = 0;
  // Whether the driver can map memory. What it has reserved and mapped outlasts a context.
  bool can_map = false;
  std::map<unsigned long long, size_t> reservations, mappings;
  int memory_handles = 0;
  // Of the latest heap that grows.
  void* board = nullptr;
  // Whether the current context is a green one of the device.
  bool is_green = false;
  size_t free_bytes = size_t{80} << 30, live_blocks = 0;
  // Counts down with each call that can fail, and fails the one that takes it to zero.
  int calls_to_failure = 0;
};

extern StandIn cuda;
