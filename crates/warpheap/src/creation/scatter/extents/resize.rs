//! Moves the end of a live extent. A large extent stays large, and a small one small.

use super::claim::{Bits, Hold, claim, release};
use super::{hand, length};
use crate::creation::scatter::constants::QUANTUM;
use crate::creation::scatter::layout::span::Span;
use crate::creation::scatter::layout::state::Tag;
use crate::creation::scatter::pages;
use crate::creation::scatter::view::View;
use crate::platform::{Context, Order, use_standard_calls};

/// Returns whether a block in a page that is no open slab now has room for `size` bytes. It can always shrink.
#[inline(never)]
pub extern "C-unwind" fn resize<X: Context>(
    heap: View<X>,
    start: u64,
    tag: Tag,
    size: usize,
) -> bool {
    use_standard_calls!(resize::<X: Context>);
    let (heap, geometry) = (&heap, &heap.geometry);
    let old = length::extent_at(heap, start);
    if old.length() == 0 {
        return size <= (geometry.class(tag).quanta * QUANTUM) as usize;
    }
    let is_large = old.length() > geometry.part_quanta();
    let least = if is_large { geometry.part_quanta() } else { 0 };
    let last = ((size.saturating_sub(1) / QUANTUM as usize) as u64).max(least);
    let rounding = geometry.rounding_of(old.length()) | u64::from(geometry.scale().align_mask);
    let new = Span::new(old.start, (last | rounding) + 1);
    if new.end < old.end {
        split_at(heap, new.end);
    } else if new.end == old.end {
        return true;
    } else if (new.end > geometry.end()) | (is_large != (new.length() > geometry.part_quanta()))
        || !extend(heap, Span { start: old.end, ..new }, is_large)
    {
        return false;
    }
    hand::retract(heap, old.end);
    length::erase(heap, old);
    length::record(heap, new);
    if new.end < old.end {
        // Release: the writes to the tail.
        heap.cx.fence(Order::Release);
        release(heap, Span { start: new.end, ..old });
    }
    true
}

/// Makes two pieces of the one that an extent has around `position`.
#[inline(never)]
fn split_at(heap: &View<impl Context>, position: u64) {
    let (page, offset) = heap.geometry.split(position);
    if offset == 0 {
        return;
    }
    let hold = Hold::at(heap, position);
    let mut change = hold.stake();
    if hold == Hold::Whole {
        Bits::of(heap, page, 0..heap.geometry.page_quanta(), hold).set(heap);
        change = change.wrapping_add(Tag::GRAINED.bits().wrapping_sub(Tag::WHOLE.bits()));
    }
    // Release: the grains, for whoever finds the new tag.
    let old = heap.change(page, change, Order::Release);
    pages::settle(heap, page, old, old.plus(change));
}

/// Claims what lies behind an extent, and joins the two pieces that then share a page.
#[inline(never)]
fn extend(heap: &View<impl Context>, tail: Span, is_large: bool) -> bool {
    let (page, offset) = heap.geometry.split(tail.start);
    let hold = Hold::at(heap, tail.start - 1);
    if !claim(heap, tail, is_large & ((offset == 0) | (hold != Hold::Quanta)), true) {
        return false;
    }
    if offset > 0 {
        if Hold::at(heap, tail.start) != hold {
            release(heap, tail);
            return false;
        }
        pages::leave(heap, page, hold.stake(), 0);
    }
    true
}
