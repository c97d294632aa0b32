//! A block of an elastic heap grows in place into pages that have no memory yet.

use super::allocate::Call;
use super::turn::Need;
use super::vacancy;
use crate::creation::scatter::extents;
use crate::creation::scatter::layout::span::{Shape, Span};
use crate::creation::scatter::view::Pages;
use crate::platform::{Context, Lanes, keep_in_memory, use_standard_calls};

/// [`extents::resize`] for any heap.
#[inline(never)]
pub fn resize<P: Pages>(heap: &P, start: u64, size: usize) -> bool {
    use_standard_calls!(here: resize::<P>);
    extents::resize(heap, start, size) || heap.geometry().is_elastic() && extend(heap, start, size)
}

#[inline(never)]
fn extend(heap: &impl Pages, start: u64, size: usize) -> bool {
    let mut added = Span {
        start: extents::extent_at(heap, start).end,
        end: extents::resized(heap, start, size).end,
    };
    let lane = Lanes::from_mask(1 << heap.cx().lane());
    let mut call = Call::new(heap.parked(), lane, Shape { length: 0, align_mask: 0 }, None);
    keep_in_memory(&mut added);
    keep_in_memory(&mut call);
    let mut has_grown = call.look();
    while !(has_grown && extents::resize(&call.heap, start, size)) {
        call.need = Need::NONE;
        vacancy::behind_block(&call.heap, call.seen, &added, &mut call.need);
        has_grown = call.has_hope() && call.grow_as_needed();
        if !has_grown {
            return false;
        }
    }
    true
}
