//! The tree of pages, zones, districts and regions.

/// A node has `FAN` children. The model checks have two, so that a few pages reach every level.
pub const FAN_SHIFT: u32 = if cfg!(test) { 1 } else { 5 };
pub const FAN: u32 = 1 << FAN_SHIFT;
pub const PAGE: u32 = 0;
pub const ZONE: u32 = 1;
pub const DISTRICT: u32 = 2;
pub const REGION: u32 = 3;

/// The index of a page.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Page(pub u32);

impl Page {
    #[inline(always)]
    pub fn zone(self) -> Node {
        self.node().parent()
    }

    #[inline(always)]
    pub fn node(self) -> Node {
        Node { level: PAGE, index: self.0 }
    }

    /// The page's bit in its zone's sets.
    #[inline(always)]
    pub fn bit(self) -> u32 {
        self.node().bit()
    }
}

/// A page, a zone, a district or a region.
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

    /// Its bit in its parent's sets.
    #[inline(always)]
    pub fn bit(self) -> u32 {
        1 << (self.index % FAN)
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
