//! Stretches of the data area, and the requests that they can serve.

use core::alloc::Layout;
use core::ops::Range;

use super::class::{QUANTUM, last_byte};

/// The quanta from one position up to another.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Span {
    pub start: u64,
    pub end: u64,
}

impl Span {
    #[inline(always)]
    pub fn new(start: u64, length: u64) -> Self {
        Self { start, end: start + length }
    }

    #[inline(always)]
    pub fn length(self) -> u64 {
        self.end.saturating_sub(self.start)
    }

    /// As offsets in the data area.
    #[inline(always)]
    pub fn bytes(self) -> Range<usize> {
        self.start as usize * QUANTUM as usize..self.end as usize * QUANTUM as usize
    }
}

/// A request for an extent, in quanta.
#[derive(Clone, Copy)]
pub struct Shape {
    /// A multiple of the alignment, so that extents placed end to end are all aligned.
    pub length: u64,
    pub align_mask: u64,
    /// How far the data area starts past a multiple of the alignment.
    phase: u64,
}

impl Shape {
    /// A request that no gap can serve.
    pub const TOO_LONG: Self = Self { length: 1 << 62, align_mask: 0, phase: 0 };

    #[inline(always)]
    pub fn of(layout: Layout, data_address: usize) -> Self {
        let quanta = |bytes: usize| (bytes / QUANTUM as usize) as u64;
        let align_mask = quanta(layout.align() - 1);
        let phase = quanta(data_address) & align_mask;
        Self { length: quanta(last_byte(layout)) + 1, align_mask, phase }
    }

    /// The first position from `position` on where such an extent may start.
    #[inline(always)]
    pub fn aligned(&self, position: u64) -> u64 {
        ((position + self.phase + self.align_mask) & !self.align_mask) - self.phase
    }

    #[inline(always)]
    pub fn fits(&self, gap: Span) -> bool {
        self.aligned(gap.start) + self.length <= gap.end
    }
}
