// The kernels of applications.cuh. They match those of kernels/bench/src/applications.
#pragma once

namespace application {

// Sizes whose logarithms are uniform: multiples of four, unless there is only one.
struct Sizes {
  u32 low, high;
  __device__ u32 draw(u32 seed) const;
};

// The hash known as lowbias32.
__device__ inline u32 scramble(u32 value) {
  value ^= value >> 16;
  value *= 0x7feb352du;
  value ^= value >> 15;
  value *= 0x846ca68bu;
  return value ^ (value >> 16);
}

__device__ inline u32 Sizes::draw(u32 seed) const {
  if (high == low) return low;
  float share = float(scramble(seed) >> 8) / (1 << 24);
  return u32(low * powf(float(high) / low, share)) / 4 * 4;
}

__device__ inline u64 nanoseconds() {
  u64 now;
  asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(now)::"memory");
  return now;
}

// A block with a tag in its first and last word, or none.
struct Block {
  u32* words;
  u32 bytes;
  __device__ u32 last_word() const { return bytes / 4 - 1; }
};

struct Totals {
  u64 nulls, overlaps, live_bytes, replacements, slowest_nanoseconds;
};

// The heap, and the record of its blocks. An entry's number is its block's tag.
struct Ledger {
  Handle heap;
  Block* entries;
  Totals* totals;

  __device__ void count_refusal() const { atomicAdd(&totals->nulls, 1); }

  __device__ Block take(u32 bytes, u32 tag) const {
    Block block{static_cast<u32*>(heap.malloc(bytes)), bytes};
    if (!block.words) {
      count_refusal();
      return block;
    }
    block.words[0] = tag;
    block.words[block.last_word()] = tag;
    return block;
  }

  __device__ void check(Block block, u32 tag) const {
    const volatile u32* words = block.words;
    bool is_intact = words[0] == tag && words[block.last_word()] == tag;
    if (!is_intact) atomicAdd(&totals->overlaps, 1);
  }

  __device__ void release(Block block, u32 tag) const {
    if (!block.words) return;
    check(block, tag);
    heap.free(block.words);
  }
};

// ------------------------------------------------- at most one call a thread

// One thread in `every` fills one of `count` entries. Counting live bytes would slow a timed wave.
template <bool CountsLive>
__global__ void take_kernel(Ledger ledger, Sizes sizes, u32 first, u32 count, u32 every) {
  if (thread_id() % every != 0 || thread_id() / every >= count) return;
  u32 number = first + thread_id() / every;
  Block block = ledger.entries[number] = ledger.take(sizes.draw(number), number);
  if (CountsLive && block.words) atomicAdd(&ledger.totals->live_bytes, block.bytes);
}

// Leaves the entries stale.
__global__ void drain_kernel(Ledger ledger) { ledger.release(ledger.entries[thread_id()], thread_id()); }

__global__ void check_kernel(Ledger ledger, u32 count) {
  u32 number = thread_id();
  if (number < count && ledger.entries[number].words) ledger.check(ledger.entries[number], number);
}

template <class H, class = void>
constexpr bool kHasRealloc = false;
template <class H>
constexpr bool kHasRealloc<H, std::void_t<decltype(std::declval<H>().realloc(nullptr, 0))>> = true;

// The tags stay where they were, so they show whether the contents were kept.
template <class H>
__global__ void extend_kernel(H heap, Ledger ledger, u32 more) {
  if constexpr (kHasRealloc<H>) {
    Block& block = ledger.entries[thread_id()];
    if (!block.words) return;
    void* longer = heap.realloc(block.words, block.bytes + more);
    if (longer) block.words = static_cast<u32*>(longer); else ledger.count_refusal();
  }
}

// ------------------------------------------------- many calls in one kernel

__global__ void churn_kernel(Ledger ledger, Sizes sizes, u32 steps, u32 every) {
  const u32 thread = thread_id();
  if (thread % every != 0) return;
  Block held{};
  // One step more frees the last block, without a second copy of the allocator's code.
  for (u32 step = 0; step <= steps; step++) {
    Block fresh{};
    if (step < steps) fresh = ledger.take(sizes.draw(131 * thread + step), thread + step);
    ledger.release(held, thread + step - 1);
    held = fresh;
  }
}

__global__ void lists_kernel(Ledger ledger, Sizes quadrupled_lengths, u32 node_bytes) {
  struct Node {
    Node* next;
  }* list = nullptr;
  for (u32 missing = quadrupled_lengths.draw(thread_id()) / 4; missing > 0; missing--) {
    Node* node = static_cast<Node*>(ledger.heap.malloc(node_bytes));
    if (!node) {
      ledger.count_refusal();
      break;
    }
    node->next = list;
    list = node;
  }
  while (Node* node = list) {
    list = node->next;
    ledger.heap.free(node);
  }
}

__global__ void grow_kernel(Ledger ledger, Sizes needs) {
  const u32 thread = thread_id(), need = needs.draw(thread);
  Block held{};
  for (u32 bytes = 16; bytes / 2 < need; bytes *= 2) {
    Block larger = ledger.take(bytes, thread);
    ledger.release(held, thread);
    held = larger;
  }
  ledger.entries[thread] = held;
}

// ------------------------------------------------------------- making holes

// With a `keep_percent` of 0, the blocks at even multiples of their size survive.
__global__ void thin_kernel(Ledger ledger, u32 count, u32 keep_percent) {
  const u32 number = thread_id();
  Block block = number < count ? ledger.entries[number] : Block{};
  if (!block.words) return;
  bool survives = keep_percent == 0 ? reinterpret_cast<uintptr_t>(block.words) / block.bytes % 2 == 0
                                    : scramble(~number) % 100 < keep_percent;
  if (survives) return;
  ledger.release(block, number);
  ledger.entries[number] = Block{};
  atomicAdd(&ledger.totals->live_bytes, 0 - u64(block.bytes));
}

// One thread frees one block at random, if there is any.
__global__ void open_gap_kernel(Ledger ledger, u32 count, u32 round) {
  for (u32 start = scramble(round + 1) % count, offset = 0; offset < count; offset++) {
    u32 number = (start + offset) % count;
    if (!ledger.entries[number].words) continue;
    ledger.release(ledger.entries[number], number);
    ledger.entries[number] = Block{};
    return;
  }
}

// `count` entries are dealt out to `threads`. With a chance of one in `one_in`, each frees one of
// its blocks and allocates another. A clocked call includes the access to the block's tags.
template <bool IsClocked>
__global__ void replace_kernel(Ledger ledger, Sizes sizes, u32 count, u32 threads, u32 one_in, u32 round) {
  const u32 thread = thread_id(), seed = scramble(thread) + round;
  if (thread >= threads || scramble(~seed) % one_in != 0) return;
  const u32 owned = (count - thread + threads - 1) / threads;
  const u32 number = thread + threads * (scramble(scramble(seed)) % owned), bytes = sizes.draw(seed);
  auto now = [] { return IsClocked ? nanoseconds() : 0; };
  Block old = ledger.entries[number];
  u64 began = now();
  ledger.release(old, number);
  u64 freed = now();
  Block fresh = ledger.take(bytes, number);
  u64 slower = max(now() - freed, freed - began);
  ledger.entries[number] = fresh;
  if (IsClocked) atomicMax(&ledger.totals->slowest_nanoseconds, slower);
  else atomicAdd(&ledger.totals->replacements, 1);
}

}  // namespace application
