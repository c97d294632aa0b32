//! The hand, which gives each warp of a crowd its own stretch of the heap in one add.
//!
//! It goes up the heap blindly, and skips ahead when a claim fails. It goes back once most of what it
//! has given out has been freed. So on a heap that stays full it comes to rest at the end.

use super::{NOWHERE, claim};
use crate::creation::scatter::constants::{
    DRAWS, FEWEST_SLOTS, HAND_CROWD, HAND_RUN, LEAST_HOME, MOST_WASTE,
};
use crate::creation::scatter::layout::geometry::{Geometry, Shared};
use crate::creation::scatter::layout::span::Shape;
use crate::creation::scatter::view::Pages;
use crate::creation::scatter::{ScatterConfig, holes, sets, slabs};
use crate::platform::sealed::Sealed;
use crate::platform::{
    Context, InMemory, Lanes, Order, Update, highest_bit, keep_in_memory, opaque,
};

/// The page above those that this grid's tickets may scatter over.
#[inline(always)]
fn home(heap: &impl Pages) -> u32 {
    (heap.cx().crowd() / 2).min(1 << heap.geometry().row_shift()) & !(LEAST_HOME - 1)
}

/// Whether a crowd's requests for this shape use the hand.
#[inline(always)]
pub fn suits<Config: ScatterConfig>(
    geometry: &Geometry<Config>,
    request: &Shape,
    shape: &Shape,
) -> bool {
    let unit = geometry.coarse_unit();
    // A warp's slots must add up in 32 bits.
    geometry.is_long(shape.length)
        & (geometry.in_coarse_slots(shape.length) == shape.length)
        & geometry.is_wasteful(*request)
        & (shape.length <= (geometry.end() / 8).min(u64::from(unit) << 26))
        & (shape.align_mask <= (geometry.align_mask() | (unit - 1)).into())
}

/// A request, and how many more times it may draw.
struct Drawn {
    request: Shape,
    shape: Shape,
    draws: u32,
    _in_memory: InMemory,
}

/// Each of `lanes` makes this call. Returns where it has claimed its shape, or [`NOWHERE`].
#[inline(never)]
pub fn draw(heap: &impl Pages, mut lanes: Lanes, request: &Shape, shape: &Shape) -> u64 {
    let draws = if suits(heap.geometry(), request, shape) & (heap.cx().crowd() >= HAND_CROWD) {
        DRAWS
    } else {
        0
    };
    let mut drawn =
        Drawn { request: *request, shape: *shape, draws, _in_memory: InMemory::default() };
    keep_in_memory(&mut drawn);
    loop {
        lanes = heap.cx().ballot(lanes, drawn.draws > 0);
        if drawn.draws == 0 {
            return NOWHERE;
        }
        let mut start = next(heap, lanes, drawn.shape.length);
        if start + drawn.shape.length > heap.geometry().end() {
            // It waits at the end. In a heap that can grow, that would leave a gap before the next block.
            let end = heap.geometry().end();
            let rest = if heap.geometry().is_elastic() { start.min(end) } else { end };
            heap.cx().fetch_min(heap.shared(Shared::Hand), rest, Order::Relaxed);
            (start, drawn.draws) = (NOWHERE, 1);
        } else if !try_claim(heap, start, &drawn) {
            skip(heap, heap.geometry().split(start).0);
            start = NOWHERE;
        }
        drawn.draws -= 1;
        lanes = heap.cx().ballot(lanes, start == NOWHERE);
        if start != NOWHERE {
            return start;
        }
    }
}

/// Moves the hand on to the next long hole, where a search would start too, but at least to its home.
#[inline(never)]
fn skip(heap: &impl Pages, from: u32) {
    let page =
        sets::empty_run(heap, from.max(home(heap)), HAND_RUN).min(heap.geometry().page_count());
    let start = holes::over_free(heap, heap.geometry().start_of(page), 0);
    let start = heap.geometry().in_coarse_slots(start);
    let ahead = if page == heap.geometry().page_count() { heap.geometry().end() } else { start };
    heap.cx().send(
        heap.shared(Shared::Hand),
        Update::SignedMax,
        ahead.max(heap.geometry().start_of(home(heap))),
    );
}

#[inline(never)]
fn sum_below(heap: &impl Pages, lanes: Lanes, group: Lanes, value: u32) -> u32 {
    heap.cx().sum_below(lanes, group, value)
}

/// Lines up the lanes that are on one heap.
#[inline(never)]
fn next(heap: &impl Pages, lanes: Lanes, length: u64) -> u64 {
    let (cx, shift) = (heap.cx(), highest_bit(heap.geometry().coarse_unit()));
    let (group, slots, mut first) = (cx.peers(lanes, 0), (length >> shift) as u32, 0);
    let before = u64::from(sum_below(heap, lanes, group, slots)) << shift;
    if highest_bit(group.mask()) == cx.lane() {
        first = cx.fetch_add(heap.shared(Shared::Hand), before + length, Order::Relaxed);
    }
    cx.shuffle_word(lanes, first, highest_bit(group.mask())) + before
}

#[inline(never)]
fn try_claim(heap: &impl Pages, start: u64, drawn: &Drawn) -> bool {
    let end = || start + drawn.shape.length;
    // It would cut up the slots that others of its size count on.
    let spoils_slots = drawn.shape.length <= (heap.geometry().page_grains() / FEWEST_SLOTS).into()
        && (slabs::has_slot(heap, &drawn.request, start)
            || slabs::has_slot(heap, &drawn.request, end() - 1));
    !spoils_slots
        && drawn.shape.aligned(start, heap.cx().data().addr()) == start
        && (drawn.draws == DRAWS || holes::over_free(heap, start, end()) >= end())
        && claim::take(heap, start, end(), false)
}

/// What an extent counts for in the tally. A whole heap's come to less than 2^32.
#[inline(always)]
pub fn weight(shift: u32, length: u64) -> u32 {
    (((length - length.min(1)) * u64::from(MOST_WASTE)) >> shift) as u32
}

/// Notes an extent's new length. Returns whether the memory that it gives up will be searched for.
#[inline(never)]
pub fn note(heap: &impl Pages, old: u64, new: u64) -> bool {
    if !heap.geometry().is_long(old.max(new)) {
        return false;
    }
    let (cx, lanes, shift) = (heap.cx(), heap.cx().lanes(), heap.geometry().shift());
    let (change, shrinks) = (opaque(weight(shift, old).abs_diff(weight(shift, new))), new < old);
    let group = cx.peers(lanes, shrinks.into());
    let (sum, last) = (sum_below(heap, lanes, group, change) + change, highest_bit(group.mask()));
    let mut is_sought = false;
    if (last == heap.cx().lane()) & (sum > 0) & !shrinks {
        heap.cx().send(heap.shared(Shared::Tally), Update::Add, sum.into());
    } else if (last == heap.cx().lane()) & (sum > 0) {
        is_sought = count_out(heap, sum);
    }
    (heap.cx().shuffle(lanes, is_sought.into(), last) != 0) & (change > 0)
}

/// Takes a weight off the tally, and sends the hand back if enough has been freed.
#[inline(never)]
fn count_out(heap: &impl Pages, weight: u32) -> bool {
    let (cx, word) = (heap.cx(), heap.shared(Shared::Tally));
    let tally = cx.fetch_add(word, u64::from(weight) * u64::from(u32::MAX), Order::Relaxed);
    let (live, freed) =
        ((tally as u32).saturating_sub(weight), ((tally >> 32) as u32).saturating_add(weight));
    let all = heap.geometry().page_count() * MOST_WASTE;
    let is_crowded = live > all / 5 * 2;
    if (live == 0) | !is_crowded & (freed >= live + live / 2 + all / 32) {
        cx.send(word, Update::And, u32::MAX.into());
        let start = heap.geometry().start_of(if live == 0 { 0 } else { home(heap) });
        cx.swap(heap.shared(Shared::Hand), start, Order::Relaxed);
        return cx.crowd() < HAND_CROWD;
    }
    is_crowded | (cx.crowd() < HAND_CROWD)
        || cx.load(heap.shared(Shared::Hand), Order::Relaxed) >= heap.geometry().end()
}
