//! Whether growing is worth it: before a request is refused, and after.

use super::turn::Turn;
use crate::creation::scatter::index::{census, sets};
use crate::creation::scatter::layout::geometry::{FAN, Node, REGION, ZONE};
use crate::creation::scatter::layout::reach::Reach;
use crate::creation::scatter::layout::state::Tag;
use crate::creation::scatter::layout::summary::{RISEN, Summary};
use crate::creation::scatter::pages::Pages;
use crate::creation::scatter::slabs::counters_for;
use crate::platform::sealed::Sealed;
use crate::platform::{Context, Order, divide_small, highest_bit};

/// How many pages stand for the heap, and the parts in which their use is counted.
const SAMPLES: u32 = if cfg!(test) { 1 } else { 32 };
const PARTS: u32 = 12;
/// A heap with less than this live lends its holes instead.
const PARTS_TO_GROW: u32 = 8;
/// The same for one that is too small for its crowd.
const PARTS_TO_SPREAD: u32 = 2;
/// Each class in use keeps some pages open, which are not holes worth lending.
const OPEN_PAGES: u32 = if cfg!(test) { 0 } else { 256 };

/// A crowd gets so many pages for each of its ticket counters, or its warps would meet.
const PAGES_PER_COUNTER: u32 = if cfg!(test) { 0 } else { 128 };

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

/// What a request that has not searched for an extent yet should do.
#[inline(never)]
pub fn urge(heap: &impl Pages, reach: Reach, has_slot: bool) -> Urge {
    let (turn, front) = (Turn::read(heap), reach.front());
    if front == heap.geometry().planned().node_count(ZONE) || turn.is_stalled() {
        return Urge::None;
    }
    if turn.is_taken() {
        return Urge::Help;
    }
    let counters = counters_for(highest_bit(heap.cx().crowd() | 1)).min(heap.geometry().counters());
    // Low pages are used first.
    let high_zone = Node { level: ZONE, index: front * 3 / 4 };
    // A request that had a slot left the fast path because it met others.
    let (urge, least_parts, open_pages) = if has_slot && front * FAN < PAGES_PER_COUNTER * counters
    {
        (Urge::Cramped, PARTS_TO_SPREAD, 0)
    } else if sets::read(heap, Tag::NONE, high_zone).low.count_ones() >= FAN / 2 {
        (Urge::Short, PARTS_TO_GROW, OPEN_PAGES)
    } else {
        return Urge::None;
    };
    if is_live(heap, front * FAN, least_parts, open_pages) { urge } else { Urge::None }
}

/// Whether the lowest `pages` seem to have at least so many parts live, with `open_pages` more.
#[inline(never)]
fn is_live(heap: &impl Pages, pages: u32, least_parts: u32, open_pages: u32) -> bool {
    let parts = census::sum(heap, pages, SAMPLES, |state| {
        let (used, whole) = state.use_of(heap.geometry().page_quanta());
        divide_small(used * PARTS, whole)
    });
    let open = u64::from(open_pages * PARTS * SAMPLES);
    u64::from(parts) * u64::from(pages) + open
        >= u64::from(least_parts * SAMPLES) * u64::from(pages)
}

/// Whether the heap might have room for so many quanta once it has grown to its limit.
#[inline(never)]
pub fn may_fit(heap: &impl Pages, reach: Reach, length: u64) -> bool {
    let (cx, geometry) = (heap.cx(), heap.geometry());
    let region = Node { level: REGION, index: geometry.node_count(REGION) - 1 };
    let word = geometry.node_word(region);
    let (summary, doubts) =
        Summary::of_node_words(cx.load(word, Order::Relaxed), cx.load(word + 1, Order::Relaxed));
    let is_known = !summary.is_blank() & (doubts & RISEN == 0) & (reach.front() == reach.end());
    let taken_until =
        if is_known { geometry.start_of(region) + u64::from(summary.last) } else { 0 };
    taken_until + length <= geometry.planned().end()
}
