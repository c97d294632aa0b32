// warpheap as a creation policy of mallocMC 3, for alpaka's CUDA back end.
//
//   mallocMC::Allocator<Acc, warpheap::CreationPolicy, Distribution, OOM, Reserve, Alignment>
//
// The reserve policy must give it memory, as AlpakaBuf does.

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

  // alpaka compiles these two for the host as well, where nothing calls them.
  template <class Acc>
  ALPAKA_FN_ACC void* create(const Acc&, [[maybe_unused]] size_t bytes) const {
    void* block = nullptr;
#ifdef __CUDA_ARCH__
    // The policies tell their alignment only by how they pad a size.
    const size_t alignment = Alignment::applyPadding(1);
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
  template <class Acc>
  ALPAKA_FN_ACC unsigned getAvailableSlotsAccelerator(const Acc&, size_t) const {
    return 0;
  }

  ALPAKA_FN_ACC static bool isOOM(void* block, size_t bytes) {
    return bytes != 0 && block == nullptr;
  }

  template <class Acc, class Device, class Queue, class DeviceAllocator>
  static void initHeap(Device& device, Queue& queue, DeviceAllocator* allocator, void* pool,
                       size_t bytes) {
    if (pool == nullptr)
      throw std::invalid_argument("warpheap needs a reserve policy that gives it memory");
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
    uint64_t count;
    check(cudaMemcpyAsync(&heap, &allocator->heap_, sizeof heap, cudaMemcpyDeviceToHost, stream));
    check(cudaStreamSynchronize(stream));
    if (warpheap_status status = warpheap_get_available(heap, bytes, &count, stream)) {
      throw std::runtime_error(std::string("warpheap: ") + warpheap_describe(status));
    }
    return unsigned(std::min<uint64_t>(count, UINT_MAX));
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
};

}  // namespace warpheap_detail

namespace warpheap {

using CreationPolicy = warpheap_detail::AlignedPolicy<void>;

}  // namespace warpheap
