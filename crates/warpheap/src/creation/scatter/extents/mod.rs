//! Blocks that have no slot of their own. They may lie in any hole, even across pages.

pub mod claim;
pub mod hand;
mod search;

use core::ptr::NonNull;

use super::constants::GRAIN;
use super::holes;
use super::layout::mark;
use super::layout::span::{Shape, Span};
use super::layout::state::{MIXED, State};
use super::view::Pages;
use crate::platform::sealed::Sealed;
use crate::platform::{Context, Lanes, Order, Update, keep_in_memory, use_standard_calls};

/// Stands for no position.
const NOWHERE: u64 = u64::MAX;
/// Added to a position at which a search has found a slot after all.
const SLOT: u64 = 1 << 63;

/// Each of `lanes` makes this call.
#[inline(never)]
pub fn allocate(heap: &impl Pages, lanes: Lanes, request: Shape) -> Option<NonNull<u8>> {
    let shape = heap.geometry().extent_for(request);
    let lanes = heap.cx().ballot(lanes, shape.length <= heap.geometry().end());
    if shape.length > heap.geometry().end() {
        return None;
    }
    hand::note(heap, 0, shape.length);
    let mut start = hand::draw(heap, lanes, &request, &shape);
    heap.cx().rejoin(lanes.mask());
    if start == NOWHERE {
        start = search::run(heap, &request, &shape);
    }
    heap.cx().rejoin(lanes.mask());
    if start >= SLOT {
        hand::note(heap, shape.length, 0);
        return (start != NOWHERE).then(|| heap.block_at(start - SLOT));
    }
    flip_marks(heap, start, shape.length);
    Some(heap.block_at(start))
}

/// Writes or erases an extent's length.
#[inline(never)]
fn flip_marks(heap: &impl Pages, start: u64, length: u64) {
    if length == 1 {
        if let Some((word, bit)) =
            heap.geometry().grain_mark(start, heap.state(heap.geometry().split(start).0))
        {
            heap.cx().send(word, Update::Xor, bit);
        }
        return;
    }
    let (code, skipped) = (mark::encode(length), start as u32 % 64);
    heap.cx().send(heap.geometry().mark_word(start), Update::Xor, code << skipped);
    let rest = code.unbounded_shr(64 - skipped);
    if rest != 0 {
        heap.cx().send(heap.geometry().mark_word(start + 64), Update::Xor, rest);
    }
}

/// The length of a live block in a mixed page, or zero if it is a slot.
#[inline(never)]
pub fn length_at<P: Pages>(heap: &P, start: u64, state: State) -> u64 {
    use_standard_calls!(length_at::<P: Pages>);
    let marks = |at| heap.cx().load(heap.geometry().mark_word(at), Order::Relaxed);
    let length = mark::decode(start, marks);
    let is_slot = length == 1
        && match heap.geometry().grain_mark(start, state) {
            Some((word, bit)) => heap.cx().load(word, Order::Relaxed) & bit == 0,
            None => state.kind() == 1,
        };
    if is_slot { 0 } else { length }
}

/// Frees a block of a page that is not a plain slab, after a release. Returns false if it is a slot.
#[inline(always)]
pub fn free(heap: &impl Pages, start: u64, state: State) -> bool {
    let length = if state.has(MIXED) { length_at(heap, start, state) } else { 1 };
    // An extent that has been freed already has no marks.
    if length <= 1 && (state.is_absent() || holes::over_free(heap, start, start + 1) > start) {
        heap.cx().reject_free(heap.block_at(start).addr().get());
    }
    if length > 0 {
        flip_marks(heap, start, length);
        give_up(heap, start, start + length, hand::note(heap, length, 0));
    }
    length > 0
}

#[inline(never)]
fn give_up(heap: &impl Pages, start: u64, end: u64, is_sought: bool) {
    // Release: the block's marks, and the contents of a tail.
    heap.cx().fence(Order::Release);
    if claim::release(heap, start, end) | is_sought {
        holes::report(heap, start, end);
    }
}

#[inline(always)]
pub fn extent_at(heap: &impl Pages, start: u64) -> Span {
    Span::new(start, length_at(heap, start, heap.state(heap.geometry().split(start).0)))
}

/// The span that an extent would have with this size.
#[inline(always)]
pub fn resized(heap: &impl Pages, start: u64, size: usize) -> Span {
    let align_mask = u64::from(heap.geometry().align_mask());
    let length = ((size.saturating_sub(1) / GRAIN as usize) as u64 | align_mask) + 1;
    Span::new(start, heap.geometry().extent_for(Shape { length, align_mask }).length)
}

/// Changes an extent's length, if it is to shrink or the memory behind it is free.
#[inline(never)]
pub fn resize(heap: &impl Pages, start: u64, size: usize) -> bool {
    let mut spans = (extent_at(heap, start), resized(heap, start, size));
    keep_in_memory(&mut spans);
    let (old, new) = (&spans.0, &spans.1);
    if (new.end == old.end) | (size <= old.bytes().len()) & (new.end > old.end) {
        return true;
    }
    if new.end > old.end
        && (holes::over_free(heap, old.end, new.end) < new.end
            || !claim::take(heap, old.end, new.end, heap.geometry().is_long(new.end - old.end)))
    {
        return false;
    }
    flip_marks(heap, old.start, old.length());
    flip_marks(heap, new.start, new.length());
    let is_sought = hand::note(heap, old.length(), new.length());
    if new.end < old.end {
        give_up(heap, new.end, old.end, is_sought);
    }
    true
}
