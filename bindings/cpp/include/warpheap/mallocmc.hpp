// warpheap as a creation policy of mallocMC, for alpaka's CUDA back end.
//
//   mallocMC::Allocator<Acc, warpheap::CreationPolicy, Distribution, OOM, Reserve, Alignment>
//
// The reserve policy must give it memory, as AlpakaBuf does. An allocator of less than
// WARPHEAP_MIN_BYTES, such as one of size 0 that is to be resized, refuses every request.

#pragma once

#include <algorithm>
#include <alpaka/alpaka.hpp>
#include <climits>
#include <stdexcept>
#include <string>

#include "../warpheap.h"

namespace warpheap_detail {

// mallocMC keeps one of these on the device, as the base of its own allocator.
template <class Alignment>
class AlignedPolicy {
 public:
  template <class Other>
  using AlignmentAwarePolicy = AlignedPolicy<Other>;

  static constexpr bool providesAvailableSlots = true;

  // alpaka compiles these two for the host as well, where nothing calls them. mallocMC 2 names the
  // alignment policy in each call, and passes requests for no bytes on.
  template <class Padding = Alignment, class Acc>
  ALPAKA_FN_ACC void* create(const Acc&, size_t bytes) const {
    if (bytes == 0) return nullptr;
    void* block = nullptr;
#ifdef __CUDA_ARCH__
    // The policies tell their alignment only by how they pad a size.
    const size_t alignment = Padding::applyPadding(1);
    block = alignment <= 16 ? warpheap_malloc(heap_, bytes)
                            : warpheap_aligned_alloc(heap_, alignment, bytes);
#endif
    return block;
  }

  template <class Acc>
  ALPAKA_FN_ACC void destroy(const Acc&, [[maybe_unused]] void* block) const {
#ifdef __CUDA_ARCH__
    warpheap_free(heap_, block);
#endif
  }

  // Only the host can count. Zero is mallocMC's answer for a policy that cannot.
  template <class Padding = Alignment, class Acc>
  ALPAKA_FN_ACC unsigned getAvailableSlotsAccelerator(const Acc&, size_t) const {
    return 0;
  }

  ALPAKA_FN_ACC static bool isOOM(void* block, size_t bytes) {
    return bytes != 0 && block == nullptr;
  }

  template <class Acc, class Device, class Queue, class DeviceAllocator>
  static void initHeap(Device& device, Queue& queue, DeviceAllocator* allocator, void* pool,
                       size_t bytes) {
    // It hands out parts of one block, which would then be freed one by one.
    if (DeviceAllocator::DistributionPolicy::classname().rfind("XMallocSIMD", 0) == 0)
      throw std::invalid_argument("warpheap: use the distribution policy Noop, not XMallocSIMD");
    if (pool == nullptr && bytes != 0)
      throw std::invalid_argument("warpheap: use a reserve policy that gives memory, as AlpakaBuf");
    // A heap is set up even now, since that takes memory for the stack. PIConGPU starts with size
    // 0, and then gives the heap nearly all the memory that is still free.
    if (bytes < WARPHEAP_MIN_BYTES) {
      pool = allocator->least_pool_;
      bytes = WARPHEAP_MIN_BYTES;
    }
    const cudaStream_t stream = enter(device, queue);
    check(warpheap_init(pool, bytes, stream));
    check(cudaMemcpyAsync(&allocator->heap_, &pool, sizeof pool, cudaMemcpyHostToDevice, stream));
    check(cudaStreamSynchronize(stream));
  }

  // For blocks that are aligned to 16 bytes.
  template <class Acc, class Device, class Queue, class DeviceAllocator>
  static unsigned getAvailableSlotsHost(Device& device, Queue& queue, size_t bytes,
                                        DeviceAllocator* allocator) {
    const cudaStream_t stream = enter(device, queue);
    void* heap;
    size_t count;
    check(cudaMemcpyAsync(&heap, &allocator->heap_, sizeof heap, cudaMemcpyDeviceToHost, stream));
    check(cudaStreamSynchronize(stream));
    if (warpheap_status status = warpheap_get_available(heap, bytes, &count, stream)) {
      throw std::runtime_error(std::string("warpheap: ") + warpheap_describe(status));
    }
    return unsigned(std::min<size_t>(count, UINT_MAX));
  }

  static std::string classname() { return "warpheap"; }

 private:
  template <class Device, class Queue>
  static cudaStream_t enter(Device& device, Queue& queue) {
    check(cudaSetDevice(alpaka::getNativeHandle(device)));
    return alpaka::getNativeHandle(queue);
  }

  static void check(cudaError_t error) {
    if (error != cudaSuccess)
      throw std::runtime_error(std::string("warpheap: ") + cudaGetErrorString(error));
  }

  void* heap_;
  char least_pool_[WARPHEAP_MIN_BYTES];
};

}  // namespace warpheap_detail

namespace warpheap {

using CreationPolicy = warpheap_detail::AlignedPolicy<void>;

}  // namespace warpheap
