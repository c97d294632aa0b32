//! Stretches of the data area, and the requests that they can serve.

use core::alloc::Layout;
use core::ops::Range;

use crate::creation::scatter::constants::GRAIN;

/// The grains from one position up to another.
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
        self.start as usize * GRAIN as usize..self.end as usize * GRAIN as usize
    }
}

/// A request, in grains.
#[derive(Clone, Copy)]
pub struct Shape {
    /// A multiple of the alignment, so that blocks placed end to end are all aligned.
    pub length: u64,
    pub align_mask: u64,
}

impl Shape {
    #[inline(always)]
    pub fn of(layout: Layout) -> Self {
        let align_mask = ((layout.align() - 1) / GRAIN as usize) as u64;
        let last = (layout.size().saturating_sub(1) / GRAIN as usize) as u64;
        Self { length: (last | align_mask) + 1, align_mask }
    }

    /// The first position from `position` on where it may start, in a data area at this address.
    #[inline(always)]
    pub fn aligned(self, position: u64, data: usize) -> u64 {
        let address = position + (data / GRAIN as usize) as u64;
        position + (address.wrapping_neg() & self.align_mask)
    }
}
