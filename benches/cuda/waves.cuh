// The kernels of kernels/bench/src/{pattern,waves,churn}.rs, which describe them.

#pragma once

#include "common.cuh"

namespace bench {

__device__ inline u32 hash(u32 value) {
  value = (value ^ value >> 16) * 0x85ebca6bu;
  value = (value ^ value >> 13) * 0xc2b2ae35u;
  return value ^ value >> 16;
}

constexpr u32 kIdle = ~0u;

struct Fixed {
  __device__ static u32 slot(u32 thread, u32) { return thread; }
  __device__ static u32 size(u32, u32 given) { return given; }
  __device__ static u32 victim(u32 slot, u32) { return slot; }
};

struct Small : Fixed {
  __device__ static u32 size(u32 block, u32) { return 16 + hash(block) % 497; }
};

struct Mixed : Fixed {
  __device__ static u32 size(u32 block, u32) {
    return 8 + hash(block) % ((16u << hash(block ^ 0x9e3779b9u) % 9) - 7);
  }
};

struct Large : Fixed {
  __device__ static u32 size(u32 block, u32) { return 65536 + hash(block) % 983041; }
};

struct Shuffled : Fixed {
  __device__ static u32 victim(u32 slot, u32 count) { return slot * 0x9e3779b1u & (count - 1); }
};

struct Sparse : Fixed {
  __device__ static u32 slot(u32 thread, u32) {
    return thread % 32 == thread / 32 % 32 ? thread / 32 : kIdle;
  }
};

struct Frames : Fixed {
  __device__ static u32 slot(u32 thread, u32) { return thread % 32 == 0 ? thread / 32 : kIdle; }
};

struct Tenth : Fixed {
  __device__ static u32 slot(u32 thread, u32 round) {
    return hash(thread ^ hash(round)) % 10 == 0 ? thread : kIdle;
  }
};

struct Wave {
  void** slots;
  u32 count, bytes, first, round;
};

template <class Pattern>
struct Allocate : Wave {
  __device__ void run(Handle heap, u32 thread) const {
    const u32 slot = Pattern::slot(thread, round);
    if (slot < count) slots[slot] = heap.malloc(Pattern::size(first + slot, bytes));
  }
};

template <class Pattern>
struct Free : Wave {
  __device__ void run(Handle heap, u32 thread) const {
    const u32 slot = Pattern::slot(thread, round);
    if (slot >= count) return;
    if (void* block = slots[Pattern::victim(slot, count)]) heap.free(block);
  }
};

struct Faults {
  u64 nulls, overlaps;
};

template <u32 kMostBytes>
struct Churn {
  Faults* faults;
  u32 steps;

  __device__ void run(Handle heap, u32 thread) const {
    u32 nulls = 0, overlaps = 0;
    volatile u32* previous = nullptr;
    for (u32 step = 0; step <= steps; ++step) {
      const u32 id = thread * 64 + step;
      volatile u32* current = nullptr;
      if (step < steps) {
        current = static_cast<u32*>(heap.malloc(16 + hash(id) % (kMostBytes - 15)));
        if (current != nullptr) *current = id;
        nulls += current == nullptr;
      }
      if (previous != nullptr) {
        overlaps += *previous != id - 1;
        heap.free(const_cast<u32*>(previous));
      }
      previous = current;
    }
    if (nulls != 0) atomicAdd(&faults->nulls, nulls);
    if (overlaps != 0) atomicAdd(&faults->overlaps, overlaps);
  }
};

}  // namespace bench
