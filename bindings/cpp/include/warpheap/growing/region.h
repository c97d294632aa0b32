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
    pieces_ = static_cast<Piece*>(allocate_zeroed(units, sizeof *pieces_));
    if (pieces_ == nullptr) return kNoMemory;
    const Code code =
        WARPHEAP_DRIVER(MemAddressReserve, &base_, unit * units, unit, Address(), Word());
    if (code == 0) unit_ = unit, units_ = units;
    return code;
  }

  // Maps a piece in each gap among these bytes.
  Code back(Size start, Size end) {
    const Size last = (end + unit_ - 1) / unit_;
    for (Size at = start / unit_; start < end && at < last; at = pieces_[at].end) {
      if (pieces_[at].end != 0) continue;
      Size until = at;
      while (until < last && pieces_[until].end == 0) ++until;
      if (Code code = map(at, until)) return code;
    }
    return 0;
  }

  // Unmaps each piece that has no unit which is `needed`.
  Code keep_only(const unsigned char* needed) {
    return keep([=](Size unit) { return needed != nullptr && needed[unit] != 0; });
  }

  void begin() { ++batch_; }

  // Unmaps what has been mapped since `begin`.
  Code undo() {
    return keep([this](Size unit) { return pieces_[unit].batch != batch_; });
  }

  Code release() {
    Code code = keep_only(nullptr);
    if (code == 0 && units_ != 0) code = WARPHEAP_DRIVER(MemAddressFree, base_, unit_ * units_);
    deallocate(pieces_);
    *this = Region();
    return code;
  }

 private:
  struct Location {
    int kind, device;
  };

  struct Piece {
    Size end, batch;
  };

  // One piece that stays is no reason to keep others.
  template <class IsNeeded>
  Code keep(IsNeeded is_needed) {
    Code outcome = 0;
    for (Size at = 0, end; at < units_; at = end) {
      bool stays = pieces_[at].end == 0;
      end = stays ? at + 1 : pieces_[at].end;
      for (Size it = at; it < end; ++it) stays = stays || is_needed(it);
      if (stays) continue;
      if (Code code = WARPHEAP_DRIVER(MemUnmap, base_ + at * unit_, (end - at) * unit_)) {
        outcome = code;
        continue;
      }
      for (Size it = at; it < end; ++it) pieces_[it] = {};
      held_ -= end - at;
    }
    return outcome;
  }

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
    for (Size it = first; it < end; ++it) pieces_[it] = {end, batch_};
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
  Size unit_ = 0, units_ = 0, held_ = 0, batch_ = 0;
  // For each unit; all zero if it has none.
  Piece* pieces_ = nullptr;
};

}  // namespace warpheap_detail
