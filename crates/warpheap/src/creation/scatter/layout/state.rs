//! A page's state word.
//!
//! ```text
//! | slots freed: 22 | watched | mixed | kind: 15 | count: 25 |
//! ```
//!
//! The count has the slots that are taken or reserved, and one for each thread that has pinned the
//! page. The kind cannot change until the count is zero. The count has room for a loan of 32 slots
//! to each thread of a GPU at once.

pub const KIND: u64 = 1 << 25;
/// Extents have been placed in it since it was empty.
pub const MIXED: u64 = 1 << 40;
/// Its holes are in the bins, so whoever changes them must report that.
pub const WATCHED: u64 = 1 << 41;
pub const FREED: u64 = 1 << 42;
pub const MOST_FREED: u32 = (u64::MAX / FREED) as u32;

/// Zero is the kind of an empty page. That of a slab is the grains of its slots.
pub const COARSE: u32 = 0x7ffd;
/// One extent has all of it, and counts as one slot.
pub const WHOLE: u32 = 0x7ffe;
/// An elastic heap has given its memory back.
pub const ABSENT: u32 = 0x7fff;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct State(pub u64);

impl State {
    /// Its count keeps a visitor from making it empty.
    pub const ABSENT: Self = Self(ABSENT as u64 * KIND + WATCHED + 1);
    pub const WHOLE: Self = Self(WHOLE as u64 * KIND + MIXED + 1);

    #[inline(always)]
    pub fn count(self) -> u32 {
        self.0 as u32 % KIND as u32
    }

    #[inline(always)]
    pub fn kind(self) -> u32 {
        (self.0 / KIND) as u32 & ABSENT
    }

    /// It wraps around.
    #[inline(always)]
    pub fn freed(self) -> u32 {
        (self.0 / FREED) as u32
    }

    #[inline(always)]
    pub fn has(self, flag: u64) -> bool {
        self.0 & flag != 0
    }

    #[inline(always)]
    pub fn is_empty(self) -> bool {
        self.kind() == 0
    }

    #[inline(always)]
    pub fn is_slab(self) -> bool {
        self.kind().wrapping_sub(1) < COARSE - 1
    }

    /// Whether it has no room, whatever its slot bits say.
    #[inline(always)]
    pub fn is_solid(self) -> bool {
        self.kind() >= WHOLE
    }

    #[inline(always)]
    pub fn is_absent(self) -> bool {
        self.kind() == ABSENT
    }

    #[inline(always)]
    pub fn plus(self, change: u64) -> Self {
        Self(self.0.wrapping_add(change))
    }
}

/// The change for so many more slots or pins, or fewer.
#[inline(always)]
pub fn counting(change: i32) -> u64 {
    i64::from(change).cast_unsigned()
}

/// The change for so many slots that have been freed.
#[inline(always)]
pub fn freeing(slots: u32) -> u64 {
    u64::from(slots) * (FREED - 1)
}
