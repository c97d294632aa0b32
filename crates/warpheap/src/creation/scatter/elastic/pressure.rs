//! Whether growing is worth it: before a request is refused, and after.

use super::turn::Turn;
use crate::creation::scatter::constants::{
    FAN, LIVE_PAGES_ANYWAY, LIVE_TO_GROW, LIVE_TO_SPREAD, PAGES_PER_COUNTER, PARTS, SAMPLES,
};
use crate::creation::scatter::extents::holes::{Gaze, hole_around};
use crate::creation::scatter::index::sets;
use crate::creation::scatter::layout::bits::{below, scramble};
use crate::creation::scatter::layout::node::{Node, Page, ZONE};
use crate::creation::scatter::layout::reach::Reach;
use crate::creation::scatter::layout::span::Shape;
use crate::creation::scatter::layout::state::Tag;
use crate::creation::scatter::slabs::counters_shift_for;
use crate::creation::scatter::view::View;
use crate::platform::{Context, Order, divide_small, late_zero};

/// Why a request takes part in growing the heap.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Urge {
    None,
    /// Another has begun. That may be ending, and is no reason to begin again.
    Help,
    /// A nearly full heap is slow.
    Short,
    /// So is one with too few pages for its crowd.
    Cramped,
    Refused,
}

impl Urge {
    pub const COUNT: u32 = Self::Refused as u32 + 1;
}

/// What a request that has not searched for an extent yet should do.
#[inline(never)]
pub fn urge(heap: &View<impl Context>, reach: Reach, has_slot: bool) -> Urge {
    let (turn, front) = (Turn::read(heap), reach.front());
    if front == heap.geometry.planned().zone_count() || turn.is_stalled() {
        return Urge::None;
    }
    if turn.is_taken() {
        return Urge::Help;
    }
    let spread = PAGES_PER_COUNTER << counters_shift_for(heap.cx, &heap.geometry);
    // Low pages are used first.
    let high_zone = Node { level: ZONE, index: front * 3 / 4 };
    // A request that had a slot left the fast path because it met others.
    let (urge, least_parts, open_pages) = if has_slot && front * FAN < spread {
        (Urge::Cramped, LIVE_TO_SPREAD, 0)
    } else if (sets::read(heap, Tag::EMPTY, high_zone) as u32).count_ones() >= FAN / 2 {
        (Urge::Short, LIVE_TO_GROW, LIVE_PAGES_ANYWAY)
    } else {
        return Urge::None;
    };
    if is_live(heap, front * FAN, least_parts, open_pages) { urge } else { Urge::None }
}

/// Whether the lowest `pages` seem to have at least so many parts live, with `open_pages` more.
#[inline(always)]
fn is_live(heap: &View<impl Context>, pages: u32, least_parts: u32, open_pages: u32) -> bool {
    let (geometry, mut parts, mut left) = (&heap.geometry, 0, 2 * SAMPLES + late_zero(pages));
    while left > 0 {
        // The golden ratio spreads them evenly, and in step with no pattern.
        let page = Page(below(pages, left.wrapping_mul(0x9e37_79b9)));
        let state = heap.state(page, Order::Relaxed);
        if state.is_open_slab() {
            let slots = geometry.class(state.tag()).slots;
            parts += divide_small(state.count().min(slots) * PARTS, slots);
        } else if !state.is_empty() {
            let spot =
                geometry.start_of(page) + u64::from(below(geometry.page_quanta(), scramble(left)));
            parts += PARTS * u32::from(hole_around(heap, spot, Gaze::IntoSlabs, 0).length() == 0);
        }
        left = left - 1 + late_zero(left);
    }
    let open = u64::from(open_pages * PARTS * 2 * SAMPLES);
    u64::from(parts) * u64::from(pages) + open
        >= u64::from(least_parts * 2 * SAMPLES) * u64::from(pages)
}

/// Whether the heap might have room for such an extent once it has grown to its limit.
#[inline(always)]
pub fn may_fit(heap: &View<impl Context>, reach: Reach, shape: &Shape) -> bool {
    let last_hole = hole_around(heap, heap.geometry.end() - 1, Gaze::IntoSlabs, 0);
    let taken_until = if reach.front() == reach.end() { last_hole.start } else { 0 };
    shape.aligned(taken_until) + shape.length <= heap.geometry.planned().end()
}
