// The host's calls, from a file that nvcc does not compile.

#include <warpheap.h>

#include "expect.h"

void set_up(void* memory, size_t bytes) {
  EXPECT(warpheap_init(memory, WARPHEAP_MIN_BYTES - 1) == cudaErrorInvalidValue);
  EXPECT_OK(warpheap_init(memory, bytes));
}

warpheap_usage usage_of(void* heap) {
  warpheap_usage usage;
  EXPECT_OK(warpheap_get_usage(heap, &usage));
  return usage;
}
