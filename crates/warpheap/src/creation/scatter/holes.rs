//! Finds and measures holes, and keeps the bins up to date with them.
//!
//! A grain is free if its page is empty, its slot's bit is clear, or its own bit is set. All that is
//! read here may have changed before it is used: only a claim decides.
//!
//! The bins keep one rule. A hole that touches only watched pages is filed under one of them, in its
//! own bin or a higher one. So whoever files a hole reads each word by an update that changes nothing,
//! behind a release. A free that comes after such a look acquires it, and so sees the flag or the other free.

use super::layout::bits::ones;
use super::layout::geometry::Bitmap;
use super::layout::span::{Shape, Span};
use super::layout::state::{MIXED, State, WATCHED};
use super::sets::{self, Node, Set};
use super::view::{Pages, View};
use super::{hiding, pages};
use crate::platform::counts::{ilog2, trailing_zeros};
use crate::platform::{Context, Order, divide_small, keep_in_memory, opaque, use_standard_calls};

#[inline(always)]
fn look(heap: &impl Pages, word: u32, order: Order) -> u64 {
    match heap.geometry().is_careful() {
        true => heap.cx().fetch_or(word, 0, order),
        false => heap.cx().load(word, Order::Relaxed),
    }
}

#[inline(always)]
fn look_at_state(heap: &impl Pages, page: u32) -> State {
    // Acquire: the cleared bits of a page that was absent.
    State(look(heap, heap.geometry().state_word(page), Order::Acquire))
}

/// A view that looks in that way.
#[inline(always)]
pub fn careful<P: Pages>(heap: &P) -> View<P::Context, P::Config> {
    // Release: see the top of this file.
    heap.cx().fence(Order::Release);
    View::new(heap.cx(), &heap.geometry().careful())
}

/// The same with all the pages that the heap has by now, into which a hole may reach.
#[inline(never)]
fn careful_now<P: Pages>(heap: &P) -> View<P::Context, P::Config> {
    careful(&heap.present())
}

/// Goes from the border before bit `from` of a bitmap towards that before `limit`, over bits that are `set`.
#[inline(never)]
pub fn over_bits(heap: &impl Pages, bitmap: u32, mut from: u32, limit: u32, set: bool) -> u32 {
    let is_down = limit < from;
    while from != limit {
        let bit = from - u32::from(is_down);
        let others = look(heap, bitmap + bit / 64, Order::Relaxed) ^ if set { u64::MAX } else { 0 };
        let ahead = others & if is_down { ones(bit % 64 + 1) } else { !ones(bit % 64) };
        from = match is_down {
            true => (bit / 64 * 64 + ilog2(ahead as usize) + u32::from(ahead != 0)).max(limit),
            false => (bit / 64 * 64 + trailing_zeros(ahead)).min(limit),
        };
        if ahead != 0 {
            break;
        }
    }
    from
}

/// Goes from a position towards `limit`, in either direction, for as long as grains are free.
#[inline(never)]
pub fn over_free(heap: &impl Pages, mut from: u64, limit: u64) -> u64 {
    let _together = heap.together();
    let is_down = limit < from;
    let mut limit = limit.min(heap.geometry().end());
    keep_in_memory(&mut limit);
    while if is_down { from > limit } else { from < limit } {
        let reached = step_over_free(heap, from, limit);
        if reached == from {
            break;
        }
        from = reached;
    }
    if is_down { from.max(limit) } else { from.min(limit) }
}

/// Goes over one run of empty pages, of free slots or of free grains.
#[inline(never)]
fn step_over_free(heap: &impl Pages, from: u64, limit: u64) -> u64 {
    let (geometry, down) = (heap.geometry(), u32::from(limit < from));
    let (page, grain) = geometry.split(from - u64::from(down));
    let state = look_at_state(heap, page);
    if state.is_empty() {
        let last = geometry.split(limit - u64::from(1 - down)).0;
        return geometry.start_of(sets::over_empty(heap, page + 1 - down, last + 1 - down));
    }
    if state.is_solid() {
        return from;
    }
    let (unit, stop) = (
        geometry.unit(state),
        limit.saturating_sub(geometry.start_of(page)).min(geometry.page_grains().into()) as u32,
    );
    let (slot, last) =
        (divide_small(grain, unit) + down, divide_small(stop + (unit - 1) * (1 - down), unit));
    let mut aside = (page, unit, grain + down, if state.has(MIXED) { stop } else { grain + down });
    keep_in_memory(&mut aside);
    let reached = over_bits(heap, geometry.bitmap(page, Bitmap::Slots), slot, last, false);
    let (page, unit, grain, stop) = aside;
    let reached = match reached == slot {
        true => over_bits(heap, geometry.bitmap(page, Bitmap::Grains), grain, stop, true),
        false => (reached * unit).min(geometry.page_grains()),
    };
    geometry.start_of(aside.0) + u64::from(reached)
}

/// Files the hole around a span that has just become free.
#[inline(never)]
pub fn report<P: Pages>(heap: &P, start: u64, end: u64) {
    use_standard_calls!(report::<P: Pages>);
    let heap = &careful_now(heap);
    let reach = u64::from(heap.geometry().longest_binned());
    let length =
        over_free(heap, end, end + reach) - over_free(heap, start, start.saturating_sub(reach));
    let (first, last) = (heap.geometry().split(start).0, heap.geometry().split(end - 1).0);
    sets::file(heap, first, length);
    if last != first {
        sets::file(heap, last, length);
    }
}

/// Files the holes that a new extent has left on either side.
#[inline(never)]
pub fn report_beside(heap: &impl Pages, start: u64, end: u64) {
    let heap = &careful_now(heap);
    let reach = u64::from(heap.geometry().longest_binned());
    let before = start - over_free(heap, start, start.saturating_sub(reach));
    sets::file(heap, heap.geometry().split(start - before.min(1)).0, before);
    sets::file(heap, heap.geometry().split(end).0, over_free(heap, end, end + reach) - end);
}

/// The hole that a scan is after.
pub struct Wanted {
    pub shape: Shape,
    /// Holes that are much shorter than this need not be measured.
    pub detail: u64,
    /// A longer hole will not do, unless this is zero.
    pub most: u32,
}

/// Returns a place in the first wanted hole that touches a page, from the grain `from` on and then round
/// the page. Without one, it returns how long the holes are at most that are too short.
#[inline(never)]
pub fn scan(heap: &impl Pages, page: u32, wanted: &Wanted, from: u32) -> Result<u64, u64> {
    let _together = heap.together();
    let mut state = (from, heap.geometry().page_grains(), 0u64, from, page);
    keep_in_memory(&mut state);
    let (at, stop, longest, from, page) = &mut state;
    loop {
        let (grain, skipped) =
            next_free(heap, *page, *at, *stop, wanted.detail.min(u32::MAX.into()) as u32);
        *longest = (*longest).max(skipped.into());
        if grain >= *stop {
            if stop <= from {
                return Err(*longest);
            }
            (*at, *stop) = (0, *from);
            continue;
        }
        *at = grain;
        let hole = around(heap, heap.geometry().start_of(*page) + u64::from(grain), wanted);
        let place = wanted.shape.aligned(hole.start, heap.cx().data().addr());
        if place + wanted.shape.length > hole.end {
            *longest = (*longest).max(hole.length());
        } else if (wanted.most == 0) | (hole.length() <= wanted.most.into()) {
            return Ok(place);
        }
        let end = hole.end.saturating_sub(heap.geometry().start_of(*page));
        *at = (*at + 1).max(end.min((*stop).into()) as u32);
    }
}

/// The hole around a position, for as far as it takes to tell whether it is wanted.
#[inline(never)]
fn around(heap: &impl Pages, position: u64, wanted: &Wanted) -> Span {
    let start = over_free(heap, position, 0);
    let reach = match wanted.most {
        0 => wanted.shape.aligned(start, heap.cx().data().addr()) + wanted.shape.length,
        most => {
            (start + u64::from(most)).max(position | u64::from(heap.geometry().page_grains() - 1))
                + 1
        }
    };
    // From the start again: if that lies within a claim, the part above it has been taken by now.
    Span { start, end: over_free(heap, start, reach) }
}

/// The next grain of a page that is worth measuring from, or at least `stop`. It may skip holes that are
/// much shorter than `detail`, and says how long those can be.
#[inline(never)]
fn next_free(heap: &impl Pages, page: u32, at: u32, stop: u32, detail: u32) -> (u32, u32) {
    let state = look_at_state(heap, page);
    if (at >= stop) | (at == 0) | state.is_empty() | state.is_solid() {
        return (if state.is_solid() { stop } else { at }, 0);
    }
    let unit = heap.geometry().unit(state);
    let wanted = divide_small(detail.min(1 << 20) / 4, unit).max(2) - 1;
    // A longer hole has that many whole slots in it.
    let skipped = opaque((wanted - 1) * unit + if state.has(MIXED) { 2 * unit - 1 } else { 0 });
    let reads_grains = state.has(MIXED) & (detail < 2 * unit);
    let end = divide_small(heap.geometry().page_grains() + unit - 1, unit);
    let slots = heap.geometry().bitmap(page, Bitmap::Slots);
    // A hole may start in a split last slot, and go on in the next page.
    let is_cut = state.has(MIXED) & !reads_grains;
    let stop = stop.min(heap.geometry().page_grains() - u32::from(is_cut));
    let grain =
        (free_slots(heap, slots, divide_small(at, unit), end, wanted) * unit).max(at).min(stop);
    match reads_grains {
        true => {
            (over_bits(heap, heap.geometry().bitmap(page, Bitmap::Grains), at, grain, false), 0)
        }
        false => (grain, skipped),
    }
}

/// The first of so many free slots in a row, or of those that reach `end`.
#[inline(never)]
fn free_slots(heap: &impl Pages, bitmap: u32, mut slot: u32, end: u32, wanted: u32) -> u32 {
    loop {
        slot = over_bits(heap, bitmap, slot, end, true);
        // From the far end, so that each miss skips all the slots before it.
        let far = if wanted > 1 { (slot + wanted).min(end) } else { slot };
        let start = over_bits(heap, bitmap, far, slot, false);
        if start == slot {
            return slot;
        }
        slot = start;
    }
}

/// Files a page by its longest hole, which it returns. Holes that are shorter than `length` may be
/// filed too high, but below that length.
#[inline(never)]
pub fn survey(heap: &impl Pages, page: u32, length: u64) -> u64 {
    let most = heap.geometry().longest_binned().into();
    let wanted = Wanted { shape: Shape { length: most, align_mask: 0 }, detail: length, most: 0 };
    let longest = scan(&careful_now(heap), page, &wanted, 0).err().unwrap_or(most);
    sets::file(heap, page, longest);
    longest
}

/// Takes a page out of a bin, unless it turns out to belong there. It is in a lower one already.
#[inline(never)]
pub fn unfile(heap: &impl Pages, page: u32, bin: Set, length: u64) {
    let (leaf, _together) = (Node::leaf(page), heap.together());
    hiding::begin(heap);
    // Acquire: the holes of those who have filed it there.
    if heap.cx().fetch_and(bin.word(heap.geometry(), leaf), !bin.bit(leaf), Order::Acquire)
        & bin.bit(leaf)
        != 0
    {
        survey(heap, page, length);
    }
    hiding::end(heap);
}

/// Moves a page from [`Set::UNSEEN`] to the bins, unless it is empty.
#[inline(never)]
pub fn watch(heap: &impl Pages, page: u32, length: u64) {
    let (word, _together) = (heap.geometry().state_word(page), heap.together());
    hiding::begin(heap);
    let state = pages::pin(heap, page);
    if !state.is_empty() & !state.has(WATCHED)
        && heap.cx().fetch_or(word, WATCHED, Order::Relaxed) & WATCHED == 0
    {
        survey(heap, page, length);
        sets::flip(heap, Set::UNSEEN, page, 1);
        // Release: that flip, for whoever empties the page and flips it back.
        heap.cx().fence(Order::Release);
    }
    pages::unpin(heap, page);
    hiding::end(heap);
}
