//! Moves the end of an extent.
//!
//! A holder that read the new place of an end mark before it was set, and the old one after it was
//! cleared, would take the extent for free. So the page that has the nearer of the two is held.

use super::claim::{Reason, Share, SlabPages};
use super::free::give_back;
use crate::creation::scatter::index::watch;
use crate::creation::scatter::layout::class::QUANTUM;
use crate::creation::scatter::layout::span::Span;
use crate::creation::scatter::pages::Pages;
use crate::creation::scatter::pages::marks::{self, Mark};
use crate::platform::sealed::Sealed;
use crate::platform::{Context, Lanes, Order, keep_in_memory};

/// How often a growing extent tries a page that another thread holds, before it moves instead.
const TRIES: u32 = if cfg!(test) { 1 } else { 16 };

#[inline(always)]
pub fn resized(heap: &impl Pages, start: u64, size: usize) -> Span {
    let last_byte = size.saturating_sub(1) | heap.geometry().scale().align_mask as usize;
    Span::new(start, (last_byte / QUANTUM as usize) as u64 + 1)
}

/// Makes the extent at `start` as long as `size` bytes need, unless something is in the way.
#[inline(never)]
pub fn resize(heap: &impl Pages, start: u64, size: usize) -> bool {
    let (new, old) = (resized(heap, start, size), marks::extent_at(heap, start));
    if new.end < old.end {
        shrink(heap, &old, &new);
    }
    new.end <= old.end || new.end <= heap.geometry().end() && grow(heap, &old, &new)
}

#[inline(never)]
fn grow(heap: &impl Pages, old: &Span, new: &Span) -> bool {
    let last_page = heap.geometry().split(old.end - 1).0;
    let mut share = Share::new(heap, Span { start: old.end, ..*new }, last_page.0, new.end);
    keep_in_memory(&mut share);
    let mut tries = 0;
    while let Err(obstacle) = share.hold(heap, &SlabPages::NONE) {
        share.let_go(heap);
        tries += 1;
        if !obstacle.is(Reason::Busy) || tries == TRIES {
            return false;
        }
        heap.cx().pause(tries * 256);
    }
    share.prepare(heap);
    move_end(heap, old, new);
    share.commit(heap);
    share.tell_tree(heap, new, false);
    true
}

#[inline(never)]
fn shrink(heap: &impl Pages, old: &Span, new: &Span) {
    let last_page = heap.geometry().split(new.end - 1).0;
    while watch::hold(heap, last_page).is_none() {
        heap.cx().pause(256);
    }
    // Release: the last accesses to the tail, for whoever finds its end mark gone.
    heap.cx().fence(Order::Release);
    move_end(heap, old, new);
    watch::let_go(heap, last_page);
    give_back(heap, Lanes::from_mask(1 << heap.cx().lane()), Span { start: new.end, ..*old });
}

#[inline(never)]
fn move_end(heap: &impl Pages, old: &Span, new: &Span) {
    marks::set(heap, new.end - 1, Mark::End);
    marks::clear_end(heap, old.end - 1);
    if marks::crosses(heap, *old) | marks::crosses(heap, *new) {
        marks::write_overhang(heap, *new);
    }
}
