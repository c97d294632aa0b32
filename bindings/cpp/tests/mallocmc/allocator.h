// A stand-in for mallocMC, which calls a creation policy as its versions 2 and 3 do.

#pragma once

#include <warpheap/mallocmc.hpp>

#include <memory>
#include <type_traits>

#include "../expect.h"

template <unsigned kAlignment>
struct PadTo {
  ALPAKA_FN_ACC static unsigned applyPadding(unsigned bytes) {
    return (bytes + kAlignment - 1) / kAlignment * kAlignment;
  }
};

struct Noop {
  static std::string classname() { return "Noop"; }
};

template <int kVersion, class Padding, class Distribution = Noop>
class Allocator {
 public:
  using Policy = std::conditional_t<kVersion == 2, warpheap::CreationPolicy,
                                    warpheap::CreationPolicy::AlignmentAwarePolicy<Padding>>;
  static_assert(Policy::providesAvailableSlots);

  struct OnDevice : Policy {
    using DistributionPolicy = Distribution;

    ALPAKA_FN_ACC void* take(unsigned bytes) {
      const alpaka::Acc acc;
      bytes = Padding::applyPadding(bytes);
      if constexpr (kVersion == 2)
        return Policy::template create<Padding>(acc, bytes);
      else
        return Policy::template AlignmentAwarePolicy<Padding>::create(acc, bytes);
    }

    ALPAKA_FN_ACC void give_back(void* block) { Policy::destroy(alpaka::Acc(), block); }

    ALPAKA_FN_ACC unsigned slots(unsigned bytes) {
      const alpaka::Acc acc;
      if constexpr (kVersion == 2)
        return Policy::template getAvailableSlotsAccelerator<Padding>(acc, bytes);
      else
        return Policy::getAvailableSlotsAccelerator(acc, bytes);
    }
  };

  Allocator(alpaka::Device device, alpaka::Queue queue, size_t bytes)
      : device_(device), queue_(queue) {
    resize(bytes);
  }

  // The reserve policy CudaSetLimits gives no pool.
  void resize(size_t bytes, bool has_pool = true) {
    pool_.reset();
    pool_ = reserve(has_pool ? bytes : 0);
    on_device_ = reserve(sizeof(OnDevice));
    Policy::template initHeap<alpaka::Acc>(device_, queue_, handle(), pool(), bytes);
  }

  unsigned slots(unsigned bytes) {
    return Policy::template getAvailableSlotsHost<alpaka::Acc>(
        device_, queue_, Padding::applyPadding(bytes), handle());
  }

  OnDevice* handle() { return static_cast<OnDevice*>(on_device_.get()); }
  void* pool() { return pool_.get(); }

 private:
  // Null for no bytes, as in alpaka.
  static std::shared_ptr<void> reserve(size_t bytes) {
    void* memory = nullptr;
    if (bytes != 0) EXPECT_OK(cudaMalloc(&memory, bytes));
    return {memory, cudaFree};
  }

  alpaka::Device device_;
  alpaka::Queue queue_;
  std::shared_ptr<void> pool_, on_device_;
};
