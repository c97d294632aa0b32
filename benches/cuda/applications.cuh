// The kernels of kernels/bench/src/applications, which describes them.

#pragma once

#include "common.cuh"

namespace bench::app {

__device__ inline u32 scramble(u32 value) {
  value = (value ^ value >> 16) * 0x7feb352du;
  value = (value ^ value >> 15) * 0x846ca68bu;
  return value ^ value >> 16;
}

__device__ inline u64 now() {
  u64 nanoseconds;
  asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(nanoseconds)::"memory");
  return nanoseconds;
}

struct Spread {
  u32 low;
  float octaves;

  __device__ u32 draw(u32 seed) const {
    if (octaves == 0) return low;
    return u32(low * exp2f(float(scramble(seed) >> 8) / (1 << 24) * octaves)) & ~3u;
  }
};

struct Block {
  u32* words;
  u32 bytes;
};

struct Totals {
  u64 nulls, overlaps, live_bytes, start_nanoseconds, slowest_nanoseconds;
};

struct Ledger {
  Block* blocks;
  Totals* totals;

  __device__ Block take(Handle heap, u32 bytes, u32 tag) const {
    u32* const words = static_cast<u32*>(heap.malloc(bytes));
    if (words == nullptr) {
      atomicAdd(&totals->nulls, 1);
    } else {
      words[0] = words[bytes / 4 - 1] = tag;
    }
    return {words, bytes};
  }

  __device__ void check(Block block, u32 tag) const {
    const volatile u32* const words = block.words;
    if (words[0] != tag || words[block.bytes / 4 - 1] != tag) atomicAdd(&totals->overlaps, 1);
  }

  __device__ void release(Handle heap, Block block, u32 tag) const {
    if (block.words == nullptr) return;
    check(block, tag);
    heap.free(block.words);
  }
};

struct Take {
  Ledger ledger;
  Spread sizes;
  u32 first, count, every;
  bool counts_live;

  __device__ void run(Handle heap, u32 thread) const {
    if (thread % every != 0 || thread / every >= count) return;
    const u32 number = first + thread / every;
    const Block block = ledger.blocks[number] = ledger.take(heap, sizes.draw(number), number);
    if (counts_live && block.words != nullptr) atomicAdd(&ledger.totals->live_bytes, block.bytes);
  }
};

struct Drain : Ledger {
  __device__ void run(Handle heap, u32 thread) const { release(heap, blocks[thread], thread); }
};

struct Check {
  Ledger ledger;
  u32 count;

  __device__ void run(Handle, u32 thread) const {
    if (thread < count && ledger.blocks[thread].words) ledger.check(ledger.blocks[thread], thread);
  }
};

template <class Heap>
__device__ auto lengthen(Heap heap, Block block, u32 more, int)
    -> decltype(heap.realloc(nullptr, 0)) {
  return heap.realloc(block.words, block.bytes + more);
}

// For an allocator without realloc.
template <class Heap>
__device__ void* lengthen(Heap heap, Block block, u32 more, long) {
  void* const longer = heap.malloc(block.bytes + more);
  if (longer == nullptr) return nullptr;
  memcpy(longer, block.words, block.bytes);
  heap.free(block.words);
  return longer;
}

struct Extend {
  Ledger ledger;
  u32 more;

  __device__ void run(Handle heap, u32 thread) const {
    Block& block = ledger.blocks[thread];
    if (block.words == nullptr) return;
    if (void* const longer = lengthen(heap, block, more, 0)) {
      block.words = static_cast<u32*>(longer);
    } else {
      atomicAdd(&ledger.totals->nulls, 1);
    }
  }
};

struct Churn {
  Ledger ledger;
  Spread sizes;
  u32 steps, every;

  __device__ Block take(Handle heap, u32 thread, u32 step) const {
    return ledger.take(heap, sizes.draw(thread * 131 + step), thread + step);
  }

  __device__ void run(Handle heap, u32 thread) const {
    if (thread % every != 0) return;
    Block held = {};
#pragma unroll 1
    for (u32 step = 0; step <= steps; ++step) {
      const Block fresh = step < steps ? take(heap, thread, step) : Block{};
      ledger.release(heap, held, thread + step - 1);
      held = fresh;
    }
  }
};

struct Apart : Churn {
  __device__ void run(Handle heap, u32 thread) const {
#pragma unroll 1
    for (u32 turn = 0; turn < 32; ++turn) {
      if (thread % 32 == turn) Churn::run(heap, thread);
      __syncwarp();
    }
  }
};

struct Brief : Churn {
  __device__ void run(Handle heap, u32 thread) const {
#pragma unroll 1
    for (u32 step = 0; step < steps; ++step)
      ledger.release(heap, take(heap, thread, step), thread + step);
  }
};

struct Lists {
  Ledger ledger;
  Spread quadrupled_lengths;
  u32 node_bytes;

  __device__ void run(Handle heap, u32 thread) const {
    void* head = nullptr;
#pragma unroll 1
    for (u32 left = quadrupled_lengths.draw(thread) / 4; left > 0; --left) {
      void** const node = static_cast<void**>(heap.malloc(node_bytes));
      if (node == nullptr) {
        atomicAdd(&ledger.totals->nulls, 1);
        break;
      }
      *node = head;
      head = node;
    }
    while (void* const node = head) {
      head = *static_cast<void**>(node);
      heap.free(node);
    }
  }
};

struct Grow {
  Ledger ledger;
  Spread needs;

  __device__ void run(Handle heap, u32 thread) const {
    Block held = {};
#pragma unroll 1
    for (u32 bytes = 16, need = needs.draw(thread); bytes / 2 < need; bytes *= 2) {
      const Block larger = ledger.take(heap, bytes, thread);
      ledger.release(heap, held, thread);
      held = larger;
    }
    ledger.blocks[thread] = held;
  }
};

struct Thin {
  Ledger ledger;
  u32 count, keep_percent;

  __device__ void run(Handle heap, u32 thread) const {
    const Block block = thread < count ? ledger.blocks[thread] : Block{};
    if (block.words == nullptr) return;
    const bool survives = keep_percent == 0 ? u64(block.words) / block.bytes % 2 == 0
                                            : scramble(~thread) % 100 < keep_percent;
    if (survives) return;
    ledger.release(heap, block, thread);
    ledger.blocks[thread] = {};
    atomicAdd(&ledger.totals->live_bytes, -u64{block.bytes});
  }
};

struct OpenGap {
  Ledger ledger;
  u32 count, round;

  __device__ void run(Handle heap, u32) const {
    for (u32 offset = 0; offset < count; ++offset) {
      const u32 number = (scramble(round + 1) % count + offset) % count;
      if (ledger.blocks[number].words == nullptr) continue;
      ledger.release(heap, ledger.blocks[number], number);
      ledger.blocks[number] = {};
      return;
    }
  }
};

struct Replace {
  Ledger ledger;
  Spread sizes;
  u32 count, round;

  __device__ void replace(Handle heap, u32 seed, u32 number) const {
    ledger.release(heap, ledger.blocks[number], number);
    ledger.blocks[number] = ledger.take(heap, sizes.draw(seed), number);
  }

  __device__ void run(Handle heap, u32 thread) const {
    const u32 seed = scramble(thread) + round;
    if (thread < count && (round == 0 || scramble(~seed) % 4 == 0)) replace(heap, seed, thread);
  }
};

struct Clocked {
  Replace blocks;
  u32 threads, nanoseconds;

  __device__ void run(Handle heap, u32 thread) const {
    if (thread >= threads) return;
    Totals* const totals = blocks.ledger.totals;
    const u32 owned = (blocks.count - thread + threads - 1) / threads;
    const u64 start = now(), earlier = atomicCAS(&totals->start_nanoseconds, 0, start);
    const u64 end = (earlier != 0 ? earlier : start) + nanoseconds;
    u64 slowest = 0, ended = 0;
#pragma unroll 1
    for (u32 round = blocks.round; ended < end; ++round) {
      const u64 began = now();
      blocks.replace(heap, scramble(thread) + round, thread + threads * (round % owned));
      ended = now();
      slowest = max(slowest, ended - began);
    }
    atomicMax(&totals->slowest_nanoseconds, slowest);
  }
};

struct AskOnce {
  Ledger ledger;
  size_t bytes;

  __device__ void run(Handle heap, u32) const {
    const u64 began = now();
    if (void* const block = heap.malloc(bytes)) heap.free(block);
    atomicMax(&ledger.totals->slowest_nanoseconds, now() - began);
  }
};

}  // namespace bench::app
