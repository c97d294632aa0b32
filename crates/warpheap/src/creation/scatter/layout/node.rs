//! The tree of pages, zones of pages, districts of zones, and so on up to one root.

use crate::creation::scatter::constants::FAN;

pub const FAN_SHIFT: u32 = FAN.ilog2();
pub const PAGE: u32 = 0;
pub const ZONE: u32 = 1;
pub const DISTRICT: u32 = 2;

/// The index of a page.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Page(pub u32);

impl Page {
    /// Beyond the pages of any heap.
    pub const NONE: Self = Self(1 << 24);

    /// The node of this level that has the page.
    #[inline(always)]
    pub fn node(self, level: u32) -> Node {
        Node { level, index: self.0 >> (level * FAN_SHIFT) }
    }

    #[inline(always)]
    pub fn zone(self) -> Node {
        self.node(ZONE)
    }

    /// The page's bit in its zone's sets.
    #[inline(always)]
    pub fn bit(self) -> u32 {
        1 << (self.0 % FAN)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Node {
    pub level: u32,
    /// Among all nodes of its level.
    pub index: u32,
}

impl Node {
    #[inline(always)]
    pub fn parent(self) -> Self {
        Self { level: self.level + 1, index: self.index / FAN }
    }

    #[inline(always)]
    pub fn child(self, place: u32) -> Self {
        Self { level: self.level - 1, index: self.index * FAN + place }
    }

    /// The node that follows it on its level.
    #[inline(always)]
    pub fn next(self) -> Self {
        Self { index: self.index + 1, ..self }
    }

    /// Which of its parent's children it is.
    #[inline(always)]
    pub fn place(self) -> u32 {
        self.index % FAN
    }

    #[inline(always)]
    pub fn first_page(self) -> Page {
        Page(self.index << (self.level * FAN_SHIFT))
    }

    /// How many of its children start below page `limit`, which it must do itself.
    #[inline(always)]
    pub fn children_below(self, limit: u32) -> u32 {
        let last = (limit - 1 - self.first_page().0) >> ((self.level - 1) * FAN_SHIFT);
        (last + 1).min(FAN)
    }
}
