// The questions that take or give types of the C++ library. warpheap/queries.h has the others, and
// says how all of them run.

#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "queries.h"

// So many blocks of one size.
struct warpheap_blocks {
  uint64_t size;
  uint64_t count;
};

struct warpheap_report {
  // Bad frees, and writes outside a block or to a freed one. Kernels log 31 of each kind.
  uint64_t faults;
  uint64_t live_blocks;
  // A line for each of the first faults, for each group of live blocks, and for what was given up.
  std::string text;
};

// The size from which on a new heap holds all of these at once. For several sizes it has a margin.
static inline warpheap_status warpheap_get_required_bytes(
    const std::vector<warpheap_blocks>& blocks, size_t* bytes, cudaStream_t stream = nullptr) {
  std::vector<uint64_t> words(2);
  for (const warpheap_blocks& kind : blocks) words.insert(words.end(), {kind.size, kind.count});
  const warpheap_status status = warpheap_detail::ask("required_bytes", nullptr, words.data(),
                                                      words.size() * sizeof words[0], stream);
  if (status == WARPHEAP_OK) *bytes = words[1];
  return status;
}

// What a checked heap has found since warpheap_init.
static inline warpheap_status warpheap_get_report(void* heap, warpheap_report* report,
                                                  cudaStream_t stream = nullptr) {
  warpheap_detail::Report found = {};
  const warpheap_status status = warpheap_detail::ask("report", heap, &found, sizeof found, stream);
  if (status == WARPHEAP_OK)
    *report = {found.faults, found.live_blocks, {found.text, found.length}};
  return status;
}
