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

/// The first gap after page `origin` that fits a long shape, or else the first of all. It has no
/// length if none fits.
#[inline(never)]
pub fn find(heap: &impl Pages, shape: &Shape, origin: u32) -> Span {
    let mut run = Run { shape, is_past_origin: origin > 0, start: 0, end: 0, gap: Span::default() };
    keep_in_memory(&mut run);
    if run.is_past_origin {
        run.end = next(heap, origin, true);
    }
    loop {
        run.start = next(heap, run.end, false);
        run.end = next(heap, run.start, true);
        // A run whose first page has just been taken has no length, but more may follow.
        if run.start == heap.geometry().page_count() {
            if !core::mem::take(&mut run.is_past_origin) {
                return Span::default();
            }
            run.end = 0;
        } else if run.end - run.start + 2 > heap.geometry().split(run.shape.length).0.0 {
            // Its neighbours have less than a page each to add.
            run.gap.start = if run.start == 0 { 0 } else { taken(heap, Page(run.start - 1)).end };
            run.gap.end = taken(heap, Page(run.end)).start;
            if run.shape.fits(run.gap) {
                return run.gap;
            }
        }
    }
}

/// Some empty pages in a row and their gap, with what is asked of it.
struct Run<'a> {
    shape: &'a Shape,
    is_past_origin: bool,
    start: u32,
    end: u32,
    gap: Span,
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
pub fn taken(heap: &impl Pages, page: Page) -> Span {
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
