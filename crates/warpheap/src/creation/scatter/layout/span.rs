//! Stretches of the data area, and the requests that they can serve.

use core::alloc::Layout;
use core::ops::Range;

use super::class::{align_mask_of, quanta_of};
use super::geometry::Geometry;
use crate::creation::scatter::constants::QUANTUM;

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
        self.end - self.start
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
    #[inline(always)]
    pub fn of(layout: Layout, geometry: &Geometry, data_address: usize) -> Self {
        let length = quanta_of(layout);
        let align_mask = align_mask_of(layout) | geometry.rounding_of(length);
        let phase = (data_address / QUANTUM as usize) as u64 & align_mask;
        Self { length: ((length - 1) | align_mask) + 1, align_mask, phase }
    }

    /// The first position from `position` on where such an extent may start.
    #[inline(always)]
    pub fn aligned(&self, position: u64) -> u64 {
        ((position + self.phase + self.align_mask) & !self.align_mask) - self.phase
    }

    #[inline(always)]
    pub fn fits(&self, hole: Span) -> bool {
        self.aligned(hole.start) + self.length <= hole.end
    }
}
