// The variable through which a module's malloc and free find their heap.

#pragma once

namespace warpheap_detail {

struct alignas(16) Binding {
  // What the host writes. A host that has no count of refusals writes only the heap.
  struct Target {
    unsigned long long heap;
    // In host memory, which outlasts a kernel's fault.
    unsigned long long refusals;
  } target;

  // Tells it from whatever has its memory after its module is unloaded.
  enum : unsigned { kMark = 0x70726177 };
  unsigned mark;
  unsigned is_checked;
  // Whether a kernel has called malloc.
  unsigned is_used;
  // Whether a thread is ending the kernel with a message.
  unsigned is_stopping;
};

}  // namespace warpheap_detail
