//! Counts the threads that may be hiding room for a moment, so that a request is not refused for that.
//!
//! A claim that fails gives back what it took, and a search takes a page out of a set before it knows
//! where the page belongs.

use super::layout::geometry::Shared;
use super::view::{Pages, add_together};
use crate::platform::{Context, Order};

#[inline(always)]
pub fn begin(heap: &impl Pages) {
    // Acquire: see `Hiding::after_search`.
    add_together(heap, Shared::Hiding, 1, Order::Acquire);
}

#[inline(always)]
pub fn end(heap: &impl Pages) {
    // Release: what it has shown again.
    add_together(heap, Shared::Hiding, (1 << 32) - 1, Order::Release);
}

/// The low half counts the threads, and the high half those that have ended.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Hiding(pub u64);

impl Hiding {
    #[inline(always)]
    pub fn before_search(heap: &impl Pages) -> Self {
        // Acquire: all that those who have ended have shown again.
        Self(heap.cx().load(heap.shared(Shared::Hiding), Order::Acquire))
    }

    #[inline(always)]
    pub fn after_search(heap: &impl Pages) -> Self {
        // Release: so the search has seen nothing of those who begin later.
        Self(heap.cx().fetch_add(heap.shared(Shared::Hiding), 0, Order::Release))
    }

    #[inline(always)]
    pub fn threads(self) -> u32 {
        self.0 as u32
    }
}
