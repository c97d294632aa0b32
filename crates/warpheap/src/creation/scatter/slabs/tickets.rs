//! Tickets: how warps agree on which slab to fill, without waiting for each other.
//!
//! Each request draws a number from one of its class's counters. A page's worth of them is a batch,
//! which shares a place to look. So a rush opens as many pages as it fills, all at once. A ticket
//! promises nothing.

use crate::creation::scatter::constants::{
    FEWEST_SLOTS, PAGES_FOR_A_SMALL_GRID, THREADS_PER_COUNTER, THREADS_PER_PAGE,
};
use crate::creation::scatter::layout::bits::low_bits;
use crate::creation::scatter::layout::geometry::Geometry;
use crate::creation::scatter::layout::state::Tag;
use crate::creation::scatter::view::View;
use crate::platform::{Context, Lanes, Order, divide_small, highest_bit};

/// Batches start anew after this many numbers, which keeps the division short.
const LAP: u32 = 1 << 20;
/// Odd, and no fewer than a lap of the longest batches has, so that those take new places.
const BATCHES_PER_LAP: u32 = 65;

#[derive(Clone, Copy)]
pub struct Ticket {
    /// The lanes of this warp that are in the batch.
    pub lanes: Lanes,
    /// A hash that the whole batch shares.
    pub batch: u32,
    pub number: u32,
}

/// How many pages this grid's tickets scatter over: a power of two. A few blocks stay at the bottom.
#[inline(always)]
pub fn scatter_of(heap: &View<impl Context>, slots: u32) -> u32 {
    let crowd = highest_bit(heap.cx.crowd() | 1);
    let sharing = highest_bit((slots / FEWEST_SLOTS).min(THREADS_PER_PAGE));
    let scatter = crowd.saturating_sub(sharing).max(crowd.min(PAGES_FOR_A_SMALL_GRID.ilog2()));
    1 << scatter.min(heap.geometry.scatter_shift())
}

/// This grid uses two to the power of this many counters for a class.
#[inline(always)]
pub fn counters_shift_for(cx: impl Context, geometry: &Geometry) -> u32 {
    highest_bit((cx.crowd() / THREADS_PER_COUNTER) | 1).min(geometry.counters_shift())
}

#[inline(always)]
pub fn draw(heap: &View<impl Context>, lanes: Lanes, tag: Tag, slots: u32) -> Ticket {
    let (cx, lane) = (heap.cx, heap.cx.lane());
    let group = cx.peers(lanes, tag.0);
    // Where warps ask for several classes, each has less to count, and would keep more pages open.
    let shift =
        counters_shift_for(cx, &heap.geometry).saturating_sub(2 * u32::from(group != lanes));
    let (counter, mut drawn) = (cx.locality() & low_bits(shift), 0);
    if group.is_led_by(lane) {
        let word = heap.geometry.counter_word(tag, counter);
        drawn = cx.fetch_add(word, group.count().into(), Order::Relaxed) as u32;
    }
    let number = cx.shuffle(lanes, drawn, group.leader()).wrapping_add(group.rank(lane));
    let batch = divide_small(number % LAP, slots);
    let lanes = group.part_around(lane, cx.ballot(lanes, number % LAP == batch * slots));
    // With an odd factor, a class visits every place before it repeats one.
    let turn = ((batch + number / LAP * BATCHES_PER_LAP) << shift) + counter;
    let batch = turn.wrapping_mul(0x9e37_79b1).wrapping_add(tag.0.wrapping_mul(0x85eb_ca77));
    Ticket { lanes, batch, number }
}
