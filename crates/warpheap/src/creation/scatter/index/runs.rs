//! Finds a gap of two pages or more without the gap tree, and so without reading every slab.
//!
//! Such a gap is a run of empty pages with the near ends of its two neighbours.

use super::sets;
use crate::creation::scatter::layout::bits::low_bits;
use crate::creation::scatter::layout::geometry::{FAN, Page};
use crate::creation::scatter::layout::span::{Shape, Span};
use crate::creation::scatter::layout::state::Tag;
use crate::creation::scatter::layout::summary::Summary;
use crate::creation::scatter::pages::Pages;
use crate::creation::scatter::pages::gaps::Walk;
use crate::platform::{Order, keep_in_memory};

/// Whether each gap that fits the shape has an empty page in it.
#[inline(always)]
pub fn is_long(heap: &impl Pages, shape: &Shape) -> bool {
    shape.length >= 2 * u64::from(heap.geometry().page_quanta())
}

/// The first gap that fits a long shape and ends after page `origin`, or else the last before it.
/// It has no length if none fits.
#[inline(never)]
pub fn find(heap: &impl Pages, shape: &Shape, origin: u32, found: &mut Span) {
    let _together = heap.together();
    let (mut gap, mut end) = (Span::default(), 0);
    keep_in_memory(&mut gap);
    *found = gap;
    while (found.end == 0) | (end <= origin) {
        let start = next(heap, end, false);
        end = next(heap, start, true);
        if start == end {
            break;
        }
        // Its neighbours have less than a page each to add.
        if end - start + 2 > heap.geometry().split(shape.length).0.0 {
            gap.start = if start == 0 { 0 } else { taken(heap, Page(start - 1)).end };
            gap.end = taken(heap, Page(end)).start;
            *found = if shape.fits(gap) { gap } else { *found };
        }
    }
}

/// The first page from `page` on that is used, or that is empty; or else the page count.
#[inline(never)]
fn next(heap: &impl Pages, mut page: u32, is_used: bool) -> u32 {
    let _together = heap.together();
    let (count, flip) = (heap.geometry().page_count(), if is_used { 0 } else { low_bits(FAN) });
    while page < count {
        let later = (sets::read(heap, Tag::NONE, Page(page).zone()).low ^ flip) >> (page % FAN);
        if later != 0 {
            return count.min(page + later.trailing_zeros());
        }
        page = page / FAN * FAN + FAN;
    }
    count
}

/// From a page's first taken quantum to the end of its last. Beyond the heap all is taken.
#[inline(never)]
fn taken(heap: &impl Pages, page: Page) -> Span {
    let mut summary = Summary::solid(heap.geometry().page_quanta());
    if page.0 < heap.geometry().page_count() {
        let state = heap.state(page, Order::Relaxed);
        if !state.is_filled(summary.last) {
            summary = Walk::sum_up(heap, page, state);
        }
    }
    let start = heap.geometry().start_of(page.node());
    Span { start: start + u64::from(summary.first), end: start + u64::from(summary.last) }
}
