//! How much of its plan an elastic heap is using, in zones.

/// All zero for a heap with only its first zone, which always has memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Reach(pub u64);

impl Reach {
    #[inline(always)]
    pub fn new(front: u32, end: u32) -> Self {
        debug_assert!(0 < front && front <= end);
        Self(u64::from(front - 1) << 32 | u64::from(end - 1))
    }

    /// Every zone below this one is present.
    #[inline(always)]
    pub fn front(self) -> u32 {
        (self.0 >> 32) as u32 + 1
    }

    /// From this zone on, the metadata has no meaning and may have no memory.
    #[inline(always)]
    pub fn end(self) -> u32 {
        self.0 as u32 + 1
    }
}
