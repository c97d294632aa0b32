// When <warpheap/replace.h> makes a heap and whom it tells, on a stand-in with two devices.

#include <cuda_runtime_api.h>
#include <warpheap.h>

#include <thread>
#include <vector>

#include "../expect.h"
#include "stand_in.h"

using namespace warpheap_detail;
using Starts = std::vector<void (*)()>;

Starts cu_starts(), cu_per_thread_starts(), cpp_starts(), cpp_per_thread_starts();
void set_and_get_the_stack_limit(size_t bytes);

constexpr size_t kMiB = 1 << 20;

// By file and device.
static Binding bindings[3][2];

template <int kFile>
static bool locate(Module* module) {
  *module = {reinterpret_cast<Address>(&bindings[kFile][cuda.device]), 1};
  return true;
}

template <int kFile>
static void load(bool is_checked) {
  static SourceFile file = {
      locate<kFile>, {[](Address) { return true; }, [](Address) {}}, is_checked, 0};
  for (Binding& binding : bindings[kFile]) binding = {{0, 0}, Binding::kMark, is_checked, 0, 0};
  Program::with([](Program& program) { program.add(&file); });
}

static void reset() {
  EXPECT_OK(cudaDeviceReset());
  for (auto& file : bindings) file[cuda.device].target = {}, file[cuda.device].is_used = 0;
  cuda.heaps_made = 0;
}

static void launch() { EXPECT_OK(cudaLaunchKernel(nullptr, 1, 1, nullptr, 0, nullptr)); }

static Address heap_of(int file) { return bindings[file][cuda.device].target.heap; }

static size_t limit(cudaLimit name) {
  size_t value;
  EXPECT_OK(cudaDeviceGetLimit(&value, name));
  return value;
}

// There is one heap, which holds at least so much.
static void expect_heap(size_t bytes) {
  const auto& allocations = cuda.current().allocations;
  EXPECT(allocations.size() == 1 && allocations.count(heap_of(0)) == 1 && cuda.open_streams == 0);
  EXPECT(allocations.at(heap_of(0)) == bytes + bytes / 8 + kMiB);
}

static void each_kind_of_first_launch_gets_a_heap_once() {
  for (const Starts& starts :
       {cu_starts(), cu_per_thread_starts(), cpp_starts(), cpp_per_thread_starts()}) {
    for (auto start : starts) {
      reset();
      start();
      expect_heap(8 * kMiB);
      launch();
      EXPECT(cuda.heaps_made == 1);
    }
  }
}

static void the_driver_hears_of_a_heap_limit_and_has_the_last_word_on_it() {
  const size_t cases[][3] = {{8 << 10, 4 * kMiB, 4 * kMiB},
                             {kMiB << 15, kMiB << 14, kMiB << 15},
                             {kMiB << 20, kMiB << 14, kMiB << 14}};
  for (const auto& [asked, got, held] : cases) {
    EXPECT_OK(cudaDeviceSetLimit(cudaLimitMallocHeapSize, asked));
    EXPECT(cuda.current().heap_limit == got && limit(cudaLimitMallocHeapSize) == got);
    expect_heap(held);
  }
  // As a file without the header would set it.
  cuda.current().heap_limit = 20 * kMiB;
  launch();
  expect_heap(20 * kMiB);
}

static void the_limit_changes_only_while_no_block_is_live() {
  cuda.live_blocks = bindings[0][0].is_used = 1;
  EXPECT(cudaDeviceSetLimit(cudaLimitMallocHeapSize, 6 * kMiB) == cudaErrorInvalidValue);
  EXPECT_OK(cudaDeviceSetLimit(cudaLimitMallocHeapSize, 20 * kMiB));
  cuda.current().heap_limit = 30 * kMiB;
  launch();
  expect_heap(20 * kMiB);
  cuda.live_blocks = 0;
  EXPECT_OK(cudaDeviceSetLimit(cudaLimitMallocHeapSize, 6 * kMiB));
  expect_heap(6 * kMiB);
}

static void the_stack_limit_is_what_was_set_and_has_room_for_the_heap_beside() {
  for (int round = 0; round < 3; ++round) {
    EXPECT(limit(cudaLimitStackSize) == 1024 && cuda.current().stack_limit == 3072);
    EXPECT_OK(cudaDeviceSetLimit(cudaLimitStackSize, 8192));
    launch();
    EXPECT(limit(cudaLimitStackSize) == 8192 && cuda.current().stack_limit == 8192 + 2048);
    set_and_get_the_stack_limit(1024);
  }
}

static void a_failed_call_leaks_nothing_and_the_next_launch_tries_again() {
  int failing = 1;
  for (bool has_failed = true; has_failed; ++failing) {
    reset();
    cuda.calls_to_failure = failing;
    launch();
    has_failed = cuda.calls_to_failure <= 0;
    cuda.calls_to_failure = 0;
    EXPECT(cuda.open_streams == 0);
    launch();
    EXPECT(cuda.current().allocations.size() == 1 &&
           cuda.current().allocations.count(heap_of(0)) == 1);
  }
  EXPECT(failing > 6);
}

static void each_device_has_its_heap_and_a_late_file_learns_of_both() {
  cuda.device = 1;
  launch();
  expect_heap(8 * kMiB);
  load<1>(false);
  cuda.heaps_made = 0;
  for (int device : {1, 0}) {
    cuda.device = device;
    EXPECT(heap_of(1) == 0);
    launch();
    EXPECT(heap_of(1) == heap_of(0));
  }
  cuda.is_green = true;
  launch();
  cuda.is_green = false;
  EXPECT(cuda.heaps_made == 0 && bindings[0][0].target.heap != bindings[0][1].target.heap);
}

static void a_checked_library_gets_a_heap_of_its_own() {
  load<2>(true);
  launch();
  EXPECT(cuda.current().allocations.count(heap_of(2)) == 1 && heap_of(2) != heap_of(0));
  EXPECT(limit(cudaLimitStackSize) == 1024 && cuda.current().stack_limit == 5120);
}

static size_t mapped_mib() {
  size_t bytes = 0;
  for (const auto& piece : cuda.mappings) bytes += piece.second;
  return bytes / kMiB;
}

static void expect_nothing_mapped() {
  EXPECT(cuda.mappings.empty() && cuda.reservations.empty() && cuda.memory_handles == 0);
}

// As a kernel would. Returns whether the pages have got their memory.
static bool ask_for(Word from, Word until) {
  Board& board = *static_cast<Board*>(cuda.board);
  const Word ask = board.hear(Board::kAsked) + 1;
  board.tell(Board::kFrom, from), board.tell(Board::kUntil, until), board.tell(Board::kAsked, ask);
  while (board.hear(Board::kAnswered) != ask) std::this_thread::yield();
  return board.hear(Board::kGranted) == ask;
}

static void a_heap_grows_until_a_limit_is_set_or_its_context_ends() {
  // The last is as a file without the header would end it.
  void (*const ends[])() = {
      [] { EXPECT_OK(cudaDeviceSetLimit(cudaLimitMallocHeapSize, 8 * kMiB)); },
      [] { EXPECT_OK(cudaDeviceReset()); },
      [] { cuda.current() = {}, cuda.current().heap_limit = 20 * kMiB, launch(); }};
  for (auto end : ends) {
    reset();
    launch();
    EXPECT(cuda.reservations.count(heap_of(0)) == 1 && cuda.current().allocations.empty());
    EXPECT(mapped_mib() == 34 && ask_for(4, 50) && mapped_mib() == 408);
    EXPECT(warpheap_destroy(reinterpret_cast<void*>(heap_of(0))) == cudaErrorInvalidValue);
    end();
    expect_nothing_mapped();
  }
}

static void a_heap_of_your_own_takes_all_of_an_ask_or_nothing_and_gives_it_back() {
  void* heap;
  size_t bytes, was_free = cuda.free_bytes;
  cuda.free_bytes = 100 * kMiB;
  EXPECT(warpheap_create(&heap) == cudaSuccess && !ask_for(4, 100) && mapped_mib() == 34);
  EXPECT(ask_for(8, 12) && mapped_mib() == 66);
  EXPECT(warpheap_trim(heap, &bytes) == cudaSuccess && bytes == 34 * kMiB && mapped_mib() == 34);
  EXPECT(ask_for(4, 8) && mapped_mib() == 66 && warpheap_reset(heap) == cudaSuccess);
  EXPECT(warpheap_init(heap, kMiB) == cudaErrorInvalidValue);
  EXPECT(warpheap_trim(&bytes) == cudaErrorInvalidValue);
  cuda.device = 1;
  EXPECT(warpheap_trim(heap) == cudaErrorInvalidDevice);
  cuda.device = 0;
  reset();
  EXPECT(warpheap_reset(heap) == cudaErrorContextIsDestroyed);
  EXPECT(warpheap_destroy(heap) == cudaSuccess && warpheap_destroy(heap) == cudaErrorInvalidValue);
  cuda.free_bytes = 10 * kMiB;
  EXPECT(warpheap_create(&heap) == cudaErrorMemoryAllocation && heap == nullptr);
  cuda.free_bytes = was_free;
  expect_nothing_mapped();
}

static void a_heap_that_cannot_be_made_leaks_nothing() {
  void* heap = nullptr;
  int failing = 0;
  while (heap == nullptr) {
    expect_nothing_mapped();
    EXPECT(cuda.current().pinned.empty() && cuda.open_streams == 0);
    cuda.calls_to_failure = ++failing;
    const cudaError_t error = warpheap_create(&heap);
    EXPECT(error == (cuda.calls_to_failure > 0 ? cudaSuccess : cudaErrorUnknown));
  }
  cuda.calls_to_failure = 0;
  EXPECT(failing > 14 && warpheap_destroy(heap) == cudaSuccess);
}

int main() {
  load<0>(false);
  cuda.can_map = true;
  a_heap_grows_until_a_limit_is_set_or_its_context_ends();
  a_heap_of_your_own_takes_all_of_an_ask_or_nothing_and_gives_it_back();
  a_heap_that_cannot_be_made_leaks_nothing();
  // From here on, a program that sets no limit falls back to the default one.
  cuda.can_map = false;
  each_kind_of_first_launch_gets_a_heap_once();
  the_driver_hears_of_a_heap_limit_and_has_the_last_word_on_it();
  the_limit_changes_only_while_no_block_is_live();
  the_stack_limit_is_what_was_set_and_has_room_for_the_heap_beside();
  a_failed_call_leaks_nothing_and_the_next_launch_tries_again();
  each_device_has_its_heap_and_a_late_file_learns_of_both();
  a_checked_library_gets_a_heap_of_its_own();
  // As kernels would count them. The test expects them on standard error.
  *reinterpret_cast<Word*>(bindings[0][0].target.refusals) = 7;
}
