// One heap that stands in for the built-in one, and the modules that are bound to it.

#pragma once

#include "../growing/heap.h"
#include "binding.h"

namespace warpheap_detail {

// Device code that was compiled with the header, as one context has it.
struct Module {
  Address binding;
  Address init_kernel;
};

// What only a source file's code can ask of an idle heap.
struct Queries {
  bool (*has_no_block)(Address heap);
  void (*print_report)(Address heap);
};

class Heap {
 public:
  Address memory() const { return target_.heap; }

  // Makes it the module's heap, once it has memory.
  void add(const Module& module) {
    bindings_.remove(module.binding);
    bindings_.add(module.binding);
    init_kernel_ = module.init_kernel;
    is_known_ = false;
  }

  // Gives its address to the modules that lack it.
  void tell_modules() {
    if (!is_known_ && memory() != 0) is_known_ = retarget(0, target_);
  }

  bool lacks_memory() const { return memory() == 0 && init_kernel_ != 0; }

  // Returns whether it could make one that grows.
  bool create_growing(bool is_checked) {
    if (GrowingHeap::create(is_checked, true, &growing_) != 0) return false;
    serve_from(growing_->memory());
    return true;
  }

  // Takes the first of these limits that the GPU has room for. A failure leaves the modules
  // unbound, and so stops only a kernel that allocates.
  void create(const Size (&limits)[2], bool is_checked) {
    const SideStream stream;
    // A heap must hold what the built-in one would, beside its metadata, its rounding and any
    // guards.
    const auto roomy = [=](Size limit) {
      return limit + (is_checked ? limit : limit / 8) + (1 << 20);
    };
    const Size sizes[] = {roomy(limits[0]), limits[0], roomy(limits[1]), limits[1]};
    Address heap = 0;
    for (Size bytes : sizes) {
      if (bytes < limits[1] || WARPHEAP_DRIVER(MemAlloc_v2, &heap, bytes) != 0) continue;
      void* arguments[] = {&heap, &bytes};
      if (stream.run(init_kernel_, 256, arguments) != 0) break;
      bytes_ = bytes;
      advice_ = "for more room, raise cudaLimitMallocHeapSize with cudaDeviceSetLimit";
      return serve_from(heap);
    }
    if (heap != 0) WARPHEAP_DRIVER(MemFree_v2, heap);
  }

  // The context must be idle.
  bool is_empty(const Queries* queries) const {
    return !is_used() || (queries != nullptr && queries->has_no_block(memory()));
  }

  bool is_used() const {
    const SideStream stream;
    Binding binding;
    for (Address place : bindings_) {
      const bool is_read = stream.read(&binding, place) == 0;
      if (is_read && is_bound(binding, memory()) && binding.is_used != 0) return true;
    }
    return false;
  }

  // It must be empty.
  void destroy() {
    if (memory() == 0 || !retarget(memory(), {0, 0})) return;
    if (growing_ == nullptr) WARPHEAP_DRIVER(MemFree_v2, memory());
    destroy_growing();
    target_ = {0, 0};
  }

  // The memory of a heap that grows would outlast its context.
  void end_with_context() {
    if (growing_ == nullptr) return;
    WARPHEAP_DRIVER(CtxSynchronize, 0);
    destroy_growing();
  }

  void end_if_context_has() {
    if (growing_ != nullptr && growing_->has_lost_its_context()) destroy_growing();
  }

  // It needs no context.
  void print_refusals() const {
    const Word count = refusals_ == nullptr ? 0 : *refusals_;
    if (count == 0) return;
    print_to(kStandardError,
             "warpheap: %llu request%s refused for want of room in a heap of %zu MiB; %s\n", count,
             count == 1 ? " was" : "s were", (growing_ ? growing_->held_bytes() : bytes_) >> 20,
             growing_ ? growing_->describe_limit() : advice_);
  }

 private:
  void serve_from(Address heap) {
    target_ = {heap, count_refusals()};
    is_known_ = false;
  }

  void destroy_growing() {
    if (growing_ == nullptr) return;
    bytes_ = growing_->held_bytes(), advice_ = growing_->describe_limit();
    growing_->destroy();
    growing_ = nullptr;
    target_ = {0, 0};
  }

  static bool is_bound(const Binding& binding, Address heap) {
    return binding.mark == Binding::kMark && binding.target.heap == heap;
  }

  // Returns whether all that were bound to the `old` heap have the new one.
  bool retarget(Address old, const Binding::Target& target) const {
    const SideStream stream;
    Binding binding;
    for (Address place : bindings_) {
      const Code code = stream.read(&binding, place);
      // Its module has been unloaded.
      if (code == kInvalidValue) continue;
      if (code != 0) return false;
      if (is_bound(binding, old) && stream.write(place, target) != 0) return false;
    }
    return true;
  }

  // Returns the count's address on the device, or zero. Its page is this process's own, and so can
  // still be read when the context has ended.
  Address count_refusals() {
    const RelaxedCapture beside_captures;
    const Size page = kPageBytes;
    const unsigned mapped = 2;
    if (refusals_ == nullptr) {
      void* const count = allocate_aligned(page, page);
      if (count == nullptr) return 0;
      *(refusals_ = static_cast<Word*>(count)) = 0;
      WARPHEAP_DRIVER(MemHostRegister_v2, count, page, mapped);
    }
    Address on_device = 0;
    WARPHEAP_DRIVER(MemHostGetDevicePointer_v2, &on_device, refusals_, 0u);
    return on_device;
  }

  Binding::Target target_ = {0, 0};
  GrowingHeap* growing_ = nullptr;
  // For the line on refusals, which may outlast the heap.
  Size bytes_ = 0;
  const char* advice_ = "";
  volatile Word* refusals_ = nullptr;
  List<Address> bindings_;
  bool is_known_ = false;
  Address init_kernel_ = 0;
};

}  // namespace warpheap_detail
