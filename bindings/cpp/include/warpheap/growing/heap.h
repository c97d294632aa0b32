// A heap that grows, and the list of all that a process has.

#pragma once

#include "supplier.h"

namespace warpheap_detail {

// Visible, so that a program and its shared libraries have the same list.
class __attribute__((visibility("default"))) GrowingHeap {
 public:
  // Makes one in the current context. On failure nothing stays reserved.
  static Code create(bool is_checked, bool is_replacement, GrowingHeap** made) {
    auto* const heap = static_cast<GrowingHeap*>(allocate_zeroed(1, sizeof(GrowingHeap)));
    if (heap == nullptr) return kNoMemory;
    *heap = GrowingHeap();
    heap->is_checked_ = is_checked, heap->is_replacement_ = is_replacement;
    if (Code code = heap->set_up()) return heap->destroy(), code;
    All& all = GrowingHeap::all();
    const Locked locked(all.mutex);
    // After the runtime has registered its own end, so that no thread calls the driver during that.
    if (!all.stops_at_exit) all.stops_at_exit = call_at_exit(stop_all) == 0;
    all.heaps.add(*made = heap);
    return 0;
  }

  static GrowingHeap* find(const void* memory) {
    const Locked locked(all().mutex);
    for (GrowingHeap* heap : all().heaps) {
      if (heap->memory() == reinterpret_cast<Address>(memory)) return heap;
    }
    return nullptr;
  }

  Address memory() const { return supplier_.region.base(); }
  int device() const { return device_; }
  bool is_replacement() const { return is_replacement_; }

  Size held_bytes() {
    const Locked locked(supplier_.turn);
    return supplier_.region.held_bytes();
  }

  // The driver forgets pinned memory when its context ends, but keeps what is mapped.
  bool has_lost_its_context() const {
    int of_context = 1;
    Address context = 0;
    void* results[] = {&context};
    return WARPHEAP_DRIVER(PointerGetAttributes, 1u, &of_context, results, supplier_.board) == 0 &&
           context == 0;
  }

  // Why a request may have been refused, and what to do. It needs no context.
  const char* describe_limit() const {
    if (supplier_.board->is_closed != 0)
      return "it cannot grow under this tool; for more room, set WARPHEAP_AHEAD_MIB";
    if (supplier_.board->hear(Board::kSetback) == Board::kSetbackOfDeadline)
      return "the thread that gets its memory was held up; set WARPHEAP_AHEAD_MIB";
    return "the GPU had too little memory for it to grow";
  }

  Code queue_reset(Address stream) { return queue("warpheap_start", 128, stream); }

  // No kernel may be using it.
  Code trim() {
    const Locked locked(supplier_.turn);
    Board& board = *supplier_.board;
    __builtin_memset(board.needed, 0, sizeof board.needed);
    if (Code code = run("warpheap_trim", 1)) return code;
    return board.failure != 0 ? kInvalidValue : supplier_.region.keep_only(board.needed);
  }

  // No kernel may be using it. It is gone even if this fails.
  Code destroy() {
    {
      const Locked locked(all().mutex);
      all().heaps.remove(this);
    }
    supplier_.stop();
    // What the driver still has pinned must stay allocated.
    if (!is_pinned_ || has_lost_its_context() ||
        WARPHEAP_DRIVER(MemHostUnregister, supplier_.board) == 0) {
      deallocate(supplier_.board);
    }
    const Code code = supplier_.region.release();
    deallocate(this);
    return code;
  }

 private:
  struct All {
    Mutex mutex, loading;
    List<GrowingHeap*> heaps;
    bool stops_at_exit = false;
  };

  static All& all() {
    static All instance;
    return instance;
  }

  static void stop_all() {
    const Locked locked(all().mutex);
    for (GrowingHeap* heap : all().heaps) {
      // A child of `fork` has none of the threads.
      if (heap->process_ == process_id()) heap->supplier_.stop();
    }
  }

  Code set_up() {
    const RelaxedCapture beside_captures;
    if (Code code = WARPHEAP_DRIVER(CtxGetDevice, &device_)) return code;
    if (Code code = pin_board()) return code;
    Board& board = *supplier_.board;
    Region& region = supplier_.region = Region(device_);
    board.describe_process();
    if (Code code = WARPHEAP_DRIVER(MemGetInfo_v2, &board.free_bytes, &device_bytes_)) return code;
    if (Code code = region.find_granule(&board.granule)) return code;
    if (Code code = run("warpheap_plan", 1)) return code;
    if (board.failure == Board::kBadSetting)
      print_to(kStandardError, "warpheap: WARPHEAP_AHEAD_MIB must be a whole number\n");
    if (board.failure != 0) return board.failure == Board::kNoRoom ? kNoMemory : kInvalidValue;
    if (Code code = region.reserve(board.unit, board.units)) return code;
    if (Code code = supplier_.start()) return code;
    return run("warpheap_start", 128);
  }

  // It is this process's own memory, and so can still be read when the context has ended.
  Code pin_board() {
    const Size bytes = (sizeof(Board) / kPageBytes + 1) * kPageBytes;
    const unsigned portable_and_mapped = 3;
    void* const board = allocate_aligned(kPageBytes, bytes);
    if (board == nullptr) return kNoMemory;
    supplier_.board = static_cast<Board*>(__builtin_memset(board, 0, bytes));
    if (Code code = WARPHEAP_DRIVER(MemHostRegister_v2, board, bytes, portable_and_mapped))
      return code;
    is_pinned_ = true;
    return WARPHEAP_DRIVER(MemHostGetDevicePointer_v2, &board_on_device_, board, 0u);
  }

  // Each order runs as `width` blocks of `width` threads.
  Code queue(const char* order, unsigned width, Address stream) {
    Address kernel = 0;
    {
      const Locked locked(all().loading);
      if (Code code = find_order(order, &kernel)) return code;
    }
    Word checked = is_checked_, base = memory(), threads = Word{width} * width;
    void* arguments[] = {&board_on_device_, &checked, &device_bytes_, &base, &threads};
    return launch_square(kernel, width, arguments, stream);
  }

  Code run(const char* order, unsigned width) {
    return SideStream().finish([&](Address stream) { return queue(order, width, stream); });
  }

  Supplier supplier_;
  Address board_on_device_ = 0;
  Size device_bytes_ = 0;
  int device_ = 0, process_ = process_id();
  bool is_checked_ = false, is_replacement_ = false, is_pinned_ = false;
};

}  // namespace warpheap_detail
