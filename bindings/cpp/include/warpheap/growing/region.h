// Reserved addresses, and the pieces of device memory behind them. Its calls need no context.

#pragma once

#include "../system.h"

namespace warpheap_detail {

class Region {
 public:
  explicit Region(int device = 0) : properties_{1, 0, {1, device}, 0, 0} {}

  Address base() const { return base_; }
  Size held_bytes() const { return held_ * unit_; }

  Code find_granule(Size* bytes) const {
    const int recommended = 1;
    return WARPHEAP_DRIVER(MemGetAllocationGranularity, bytes, &properties_, recommended);
  }

  Code reserve(Size unit, Size units) {
    ends_ = static_cast<Size*>(allocate_zeroed(units, sizeof *ends_));
    if (ends_ == nullptr) return kNoMemory;
    const Code code =
        WARPHEAP_DRIVER(MemAddressReserve, &base_, unit * units, unit, Address(), Word());
    if (code == 0) unit_ = unit, units_ = units;
    return code;
  }

  // Maps a piece in each gap among these bytes.
  Code back(Size start, Size end) {
    const Size last = (end + unit_ - 1) / unit_;
    for (Size at = start / unit_; start < end && at < last; at = ends_[at]) {
      if (ends_[at] != 0) continue;
      Size until = at;
      while (until < last && ends_[until] == 0) ++until;
      if (Code code = map(at, until)) return code;
    }
    return 0;
  }

  // Unmaps each piece that has no unit which is `needed`. One that stays is no reason to keep
  // others.
  Code keep_only(const unsigned char* needed) {
    Code outcome = 0;
    for (Size at = 0, end; at < units_; at = end) {
      bool stays = ends_[at] == 0;
      end = stays ? at + 1 : ends_[at];
      for (Size it = at; needed != nullptr && it < end; ++it) stays = stays || needed[it] != 0;
      if (stays) continue;
      if (Code code = WARPHEAP_DRIVER(MemUnmap, base_ + at * unit_, (end - at) * unit_)) {
        outcome = code;
        continue;
      }
      for (Size it = at; it < end; ++it) ends_[it] = 0;
      held_ -= end - at;
    }
    return outcome;
  }

  Code release() {
    Code code = keep_only(nullptr);
    if (code == 0 && units_ != 0) code = WARPHEAP_DRIVER(MemAddressFree, base_, unit_ * units_);
    deallocate(ends_);
    *this = Region();
    return code;
  }

 private:
  struct Location {
    int kind, device;
  };

  Code map(Size first, Size end) {
    const Address start = base_ + first * unit_;
    const Size bytes = (end - first) * unit_;
    Address memory = 0;
    if (Code code = WARPHEAP_DRIVER(MemCreate, &memory, bytes, &properties_, Word())) return code;
    Code code = WARPHEAP_DRIVER(MemMap, start, bytes, Size(), memory, Word());
    // From here on, the mapping alone keeps the memory.
    WARPHEAP_DRIVER(MemRelease, memory);
    if (code != 0) return code;
    const struct {
      Location location;
      int read_and_write;
    } access = {properties_.location, 3};
    if ((code = WARPHEAP_DRIVER(MemSetAccess, start, bytes, &access, Size{1})) != 0) {
      WARPHEAP_DRIVER(MemUnmap, start, bytes);
      return code;
    }
    for (Size it = first; it < end; ++it) ends_[it] = end;
    held_ += end - first;
    return 0;
  }

  // A CUmemAllocationProp for pinned memory on a device.
  struct {
    int kind, handle_kinds;
    Location location;
    Word metadata, flags;
  } properties_;
  Address base_ = 0;
  Size unit_ = 0, units_ = 0, held_ = 0;
  // For each unit, where its piece ends; zero if it has none.
  Size* ends_ = nullptr;
};

}  // namespace warpheap_detail
