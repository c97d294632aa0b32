// A CUDA context's heaps, and its limits as the program sees them.

#pragma once

#include "heap.h"

namespace warpheap_detail {

class Context {
 public:
  // A program may have both plain and checked libraries, whose heaps differ.
  Heap heaps[2];
  // So many source files have been added, in the order of loading.
  Size files_seen = 0;

  // Makes the heaps that are missing, or that are no longer of the context's limit.
  void make_ready(const Queries* const (&queries)[2]) {
    Size limit = 0, stack = 0;
    if (WARPHEAP_DRIVER(CtxGetLimit, &limit, int{kHeapLimit}) != 0) return;
    // The default depends on the GPU, and a heap that grows starts with more than any of these.
    if (limit_ == 0 && limit >= 8 << 20 && limit < 16 << 20) asked_ = limit_ = limit, grows_ = true;
    if (limit != limit_) {
      // A file without the header has set it. The built-in heap would not change under live blocks.
      if (can_resize(queries)) resize(limit, limit);
      limit_ = limit;
    }
    for (int is_checked = 0; is_checked < 2; ++is_checked) {
      Heap& heap = heaps[is_checked];
      const bool is_new = heap.lacks_memory();
      // Now, since the kernels that make a heap may have the driver raise it.
      const bool knows_stack = WARPHEAP_DRIVER(CtxGetLimit, &stack, int{kStackLimit}) == 0;
      if (is_new && !(grows_ && heap.create_growing(is_checked != 0)))
        heap.create({asked_, limit_}, is_checked != 0);
      heap.tell_modules();
      // A kernel that recurses or makes virtual calls has only the context's stack limit.
      const Size extra = is_checked != 0 ? 4096 : 2048;
      if (heap.memory() == 0 || !knows_stack) continue;
      // Raising it waits for running kernels, so a limit that has room for the calls stays.
      if (is_new ? stack != stack_ || extra > extra_stack_ : stack < extra) {
        widen_stack(own_stack(stack), extra > extra_stack_ ? extra : extra_stack_);
      }
    }
  }

  bool can_resize(const Queries* const (&queries)[2]) const {
    if (heaps[0].memory() == 0 && heaps[1].memory() == 0) return true;
    return WARPHEAP_DRIVER(CtxSynchronize, 0) == 0 && heaps[0].is_empty(queries[0]) &&
           heaps[1].is_empty(queries[1]);
  }

  // The driver raises a small limit, and cuts a large one down, which these heaps need not do.
  void resize(Size asked, Size limit) {
    asked_ = asked > limit ? asked : limit;
    limit_ = limit;
    grows_ = false;
    for (Heap& heap : heaps) heap.destroy();
  }

  // The stack limit as it would be without the heap's calls.
  Size own_stack(Size limit) const { return limit == stack_ ? limit - extra_stack_ : limit; }

  // The program has not counted the heap's calls in the limit that it has just set.
  void keep_extra_stack() {
    Size stack = 0;
    if (WARPHEAP_DRIVER(CtxGetLimit, &stack, int{kStackLimit}) == 0)
      widen_stack(stack, extra_stack_);
  }

 private:
  void widen_stack(Size own, Size extra) {
    extra_stack_ = extra;
    const bool is_set =
        extra != 0 && WARPHEAP_DRIVER(CtxSetLimit, int{kStackLimit}, own + extra) == 0;
    stack_ = is_set ? own + extra : 0;
  }

  // The heap limit as the program asked for it, and as the driver has it.
  Size asked_ = 0, limit_ = 0;
  // Whether the program has left that limit alone.
  bool grows_ = false;
  // The stack limit that was last set here, and the part of it that is for the heap's calls.
  Size stack_ = 0, extra_stack_ = 0;
};

}  // namespace warpheap_detail
