//! How much of its plan an elastic heap is using.

use crate::creation::scatter::constants::{FAN, MOST_PAGES};

/// The front's bits. Those above them count the heap's steps, since filling a hole may move neither end.
const FRONTS: u32 = MOST_PAGES;

/// All zero for a heap with only its first zone, which always has memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Reach(pub u64);

impl Reach {
    #[inline(always)]
    pub fn new(front: u32, pages: u32) -> Self {
        debug_assert!(0 < front && front <= pages.div_ceil(FAN));
        Self(u64::from(front - 1) << 32 | u64::from(pages.saturating_sub(FAN)))
    }

    /// The reach that follows this one.
    #[inline(always)]
    pub fn then(self, front: u32, pages: u32) -> Self {
        let step = u64::from(FRONTS) << 32;
        Self(Self::new(front, pages).0 | (self.0 | (step - 1)).wrapping_add(1))
    }

    /// Every zone below this one is present.
    #[inline(always)]
    pub fn front(self) -> u32 {
        (self.0 >> 32) as u32 % FRONTS + 1
    }

    /// From this page on, the metadata has no meaning and may have no memory. Only a heap's limit
    /// can put it in the middle of a zone.
    #[inline(always)]
    pub fn pages(self) -> u32 {
        self.0 as u32 + FAN
    }

    /// The first zone that has none of those pages.
    #[inline(always)]
    pub fn end(self) -> u32 {
        self.pages().div_ceil(FAN)
    }

    /// The first page that may lack memory.
    #[inline(always)]
    pub fn front_page(self) -> u32 {
        (self.front() * FAN).min(self.pages())
    }

    #[inline(always)]
    pub fn has_holes(self) -> bool {
        self.front() < self.end()
    }
}
