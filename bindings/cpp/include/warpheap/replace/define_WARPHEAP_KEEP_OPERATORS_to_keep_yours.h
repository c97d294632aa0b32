// new and delete in kernels, whose built-in versions do not go through malloc and free. The
// compiler quotes this file's name to a program that defines one of them too.

#pragma once

// They are inline since every file has them.
#pragma nv_diagnostic push
#pragma nv_diag_suppress 2620
WARPHEAP_REPLACES void* operator new(size_t size) { return malloc(size); }
WARPHEAP_REPLACES void* operator new[](size_t size) { return malloc(size); }
WARPHEAP_REPLACES void operator delete(void* block) noexcept { free(block); }
WARPHEAP_REPLACES void operator delete[](void* block) noexcept { free(block); }
WARPHEAP_REPLACES void operator delete(void* block, size_t) noexcept { free(block); }
WARPHEAP_REPLACES void operator delete[](void* block, size_t) noexcept { free(block); }

#ifdef __cpp_aligned_new
WARPHEAP_REPLACES void* operator new(size_t size, std::align_val_t alignment) noexcept(
    noexcept(operator new(size, alignment))) {
  return warpheap_detail::take_aligned(size, size_t(alignment));
}
WARPHEAP_REPLACES void* operator new[](size_t size, std::align_val_t alignment) noexcept(
    noexcept(operator new[](size, alignment))) {
  return warpheap_detail::take_aligned(size, size_t(alignment));
}
WARPHEAP_REPLACES void operator delete(void* block, std::align_val_t) noexcept { free(block); }
WARPHEAP_REPLACES void operator delete[](void* block, std::align_val_t) noexcept { free(block); }
WARPHEAP_REPLACES void operator delete(void* block, size_t, std::align_val_t) noexcept {
  free(block);
}
WARPHEAP_REPLACES void operator delete[](void* block, size_t, std::align_val_t) noexcept {
  free(block);
}
#endif
#pragma nv_diagnostic pop
