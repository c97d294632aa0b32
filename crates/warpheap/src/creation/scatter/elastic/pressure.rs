//! Grows a heap before it is full, since a full heap is slow.
//!
//! Each request that has left the fast path tests whether one random place is live. Whoever completes
//! a poll of those decides, so no request reads more than a page's state.

use super::supply;
use super::turn::{self, Need};
use crate::creation::scatter::constants::FAN;
use crate::creation::scatter::layout::bits::Dice;
use crate::creation::scatter::layout::geometry::{Growing, Shared};
use crate::creation::scatter::layout::reach::Reach;
use crate::creation::scatter::sets::{self, Node, Set};
use crate::creation::scatter::view::Pages;
use crate::platform::sealed::Sealed;
use crate::platform::{Context, Lanes, Order};

/// A poll has a sample for each page, up to so many. Then it is rarely wrong by a thirtieth of the heap.
const MOST_SAMPLES: u32 = if cfg!(test) { 2 } else { 2048 };
/// The poll's word counts its samples in these bits. Above them, each live one adds the heap's pages.
const COUNT_BITS: u32 = 22;
/// A heap may have so many sixteenths of what is live, and some KiB more: the least, and one for each
/// thread of the grid up to the most. That keeps it within the manual's bound, with room for the
/// metadata and for a poll's error.
const SIXTEENTHS: u32 = 22;
const SPARE_KIB: [u32; 2] = if cfg!(test) { [0; 2] } else { [128 << 10, 224 << 10] };
/// It grows by one part in this many, or waits.
const LEAST_STEP: u32 = 32;
/// Warps meet in a heap that has less than a page for so many threads of the grid.
const THREADS_PER_PAGE: u32 = 64;

/// Each of `group` makes this call. Its leader may learn that the heap should grow. `length` is that of
/// the extent which the leader is about to seek, and stands for those of all who seek one.
#[inline(never)]
pub fn poll(heap: &impl Pages, group: &Lanes, reach: Reach, length: u32) -> Need {
    let (cx, geometry) = (heap.cx(), heap.geometry());
    let (word, pages) =
        (geometry.growing_word(Growing::Poll), reach.front_page().min(geometry.page_count()));
    let own = Dice::new(cx.thread() as u32 ^ cx.lane() << 27);
    let mut dice = Dice::new(own.0 ^ cx.load(word, Order::Relaxed) as u32);
    let state = heap.state(dice.below(pages));
    let used = state.count().saturating_mul(geometry.unit(state));
    let live = cx.ballot(*group, dice.below(geometry.page_grains()) < used).count();
    if !group.is_led_by(cx.lane()) {
        return Need::NONE;
    }
    let seekers = cx.load(heap.shared(Shared::Hiding), Order::Relaxed) as u32;
    let sought = geometry.split(u64::from(seekers) * u64::from(length)).0.min(pages);
    let samples =
        u64::from(live * pages + group.count() * sought) << COUNT_BITS | u64::from(group.count());
    let is_complete = |poll: u64| poll % (1 << COUNT_BITS) >= pages.min(MOST_SAMPLES).into();
    if !is_complete(cx.fetch_add(word, samples, Order::Relaxed).wrapping_add(samples)) {
        return Need::NONE;
    }
    let poll = cx.swap(word, 0, Order::Relaxed);
    if is_complete(poll) { decide(heap, reach, poll) } else { Need::NONE }
}

#[inline(never)]
fn decide(heap: &impl Pages, reach: Reach, poll: u64) -> Need {
    let (cx, geometry, from) = (heap.cx(), heap.geometry(), reach.front_page());
    // A GPU divides floats in far fewer instructions.
    let live = ((poll >> COUNT_BITS) as f32 / (poll % (1 << COUNT_BITS)) as f32) as u32;
    let spare = SPARE_KIB[0].saturating_add(cx.crowd()).min(SPARE_KIB[1]) << 10;
    let allowed = live * SIXTEENTHS / 16 + (spare >> geometry.page_shift());
    // Low pages are used first.
    let high_zone = Node::leaf(reach.front() * 3 / 4 * FAN);
    let is_short = sets::read(heap, Set::EMPTY, high_zone).count_ones() <= FAN / 2;
    let is_cramped = from < cx.crowd() / THREADS_PER_PAGE;
    if !(is_short | is_cramped) | (allowed < from + from / LEAST_STEP + FAN) {
        return Need::NONE;
    }
    if from >= supply::limit(cx.supply()) {
        turn::stall(heap);
        return Need::NONE;
    }
    Need { from, until: from + 1, wished: allowed.min(2 * from) / FAN * FAN }
}
