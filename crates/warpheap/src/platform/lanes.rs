use super::highest_bit;

/// A set of lanes of one warp.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Lanes(pub(super) u32);

impl Lanes {
    pub(super) const NONE: Self = Self(0);
    pub(crate) const ALONE: Self = Self(1);

    /// All 32 lanes.
    pub const ALL: Self = Self(u32::MAX);

    /// The lanes whose bits are set, as in the masks of CUDA's `_sync` functions.
    #[inline]
    pub const fn from_mask(mask: u32) -> Self {
        Self(mask)
    }

    /// A bit for each lane.
    #[inline]
    pub const fn mask(self) -> u32 {
        self.0
    }

    /// The same set, which must hold `lane`, in a form that depends on the lane.
    ///
    /// Every mask of a collective call comes from this. Otherwise ptxas may take all lanes to have
    /// one mask, and wait for only one of two groups that meet at the call.
    #[inline(always)]
    pub(crate) const fn seen_by(self, lane: u32) -> Self {
        Self(self.0 | 1 << lane)
    }

    /// How many lanes there are.
    #[inline]
    pub const fn count(self) -> u32 {
        self.0.count_ones()
    }

    /// Whether there are none.
    #[inline]
    pub const fn is_empty(self) -> bool {
        self.0 == 0
    }

    /// Whether there is one at most.
    #[inline]
    pub(crate) const fn is_single(self) -> bool {
        self.0 & self.0.wrapping_sub(1) == 0
    }

    /// The lowest lane, which by convention acts for the rest. There must be one.
    #[inline]
    pub fn leader(self) -> u32 {
        highest_bit(self.0 & self.0.wrapping_neg())
    }

    /// Whether `lane`, one of these, is their leader.
    #[inline]
    pub const fn is_led_by(self, lane: u32) -> bool {
        self.below(lane).is_empty()
    }

    /// The next of these lanes down from `lane`, or from the leader round to the highest.
    #[inline]
    pub(crate) fn before(self, lane: u32) -> u32 {
        highest_bit(if self.is_led_by(lane) { self } else { self.below(lane) }.0)
    }

    /// The lanes lower than `lane`: all of them, if `lane` is 32 or more.
    #[inline]
    pub const fn below(self, lane: u32) -> Self {
        Self(self.0 & !u32::MAX.unbounded_shl(lane))
    }

    /// The lanes that are not among `others`.
    #[inline]
    pub const fn without(self, others: Self) -> Self {
        Self(self.0 & !others.0)
    }

    /// All but the lowest. There must be one.
    #[inline]
    pub(crate) const fn without_leader(self) -> Self {
        Self(self.0 & (self.0 - 1))
    }

    /// Cuts the set before each of its lanes that is among `starts`, and returns `lane`'s part.
    #[inline]
    pub(crate) fn part_around(self, lane: u32, starts: Self) -> Self {
        let (starts, above) = (starts.0 & self.0, (u32::MAX - 1).wrapping_shl(lane));
        let from_own_start = u32::MAX.wrapping_shl(highest_bit(starts & !above | 1));
        let later = starts & above;
        Self(self.0 & from_own_start & later.wrapping_sub(1) & !later)
    }

    /// How many of the lanes are lower than `lane`.
    #[inline]
    pub const fn rank(self, lane: u32) -> u32 {
        self.below(lane).count()
    }
}

impl core::ops::BitAnd for Lanes {
    type Output = Self;

    #[inline]
    fn bitand(self, other: Self) -> Self {
        Self(self.0 & other.0)
    }
}
