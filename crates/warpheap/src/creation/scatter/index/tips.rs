//! Tips say where a long hole was last seen, so that a request can find one that fits it tightly.
//!
//! A tip is a hole's length above its offset in the page. It may be out of date, and most holes have none.

use crate::creation::scatter::constants::{PARTS, TIPPED_PAGES, TIPS};
use crate::creation::scatter::layout::node::Page;
use crate::creation::scatter::layout::span::Span;
use crate::creation::scatter::view::View;
use crate::platform::{Context, Order, Update};

const OFFSET_BITS: u32 = 14;

/// Tips tell no longer holes apart.
#[inline(always)]
pub fn longest(_: &View<impl Context>) -> u64 {
    (1 << (32 - OFFSET_BITS)) - 1
}

#[inline(never)]
pub fn note(heap: &View<impl Context>, hole: Span) {
    if hole.length() > 0 {
        let (page, offset) = heap.geometry.split(hole.start);
        let word = heap.geometry.tip_word(page, heap.geometry.split((offset * TIPS).into()).0.0);
        let tip = hole.length().min(longest(heap)) << OFFSET_BITS | u64::from(offset);
        heap.cx.send(word, Update::SignedMax, tip);
    }
}

/// Takes the shortest tip of at least `length` in some pages from `page` on, or the first that is tight.
#[inline(never)]
pub fn take(heap: &View<impl Context>, mut page: Page, length: u64) -> Span {
    let (geometry, least) = (&heap.geometry, (length.min(longest(heap)) as u32) << OFFSET_BITS);
    let (mut best, mut excess, mut left) = (0, u32::MAX - least, TIPPED_PAGES);
    while (left > 0) & (excess > least / (2 * PARTS)) {
        let tips: [_; TIPS as usize] = core::array::from_fn(|tip| {
            heap.cx.load(geometry.tip_word(page, tip as u32), Order::Relaxed) as u32
        });
        for (index, tip) in (page.0 * TIPS..).zip(tips) {
            if tip.wrapping_sub(least) < excess {
                (best, excess) = (index, tip - least);
            }
        }
        page.0 = if page.0 + 1 < geometry.page_count() { page.0 + 1 } else { 0 };
        left -= 1;
    }
    if excess == u32::MAX - least {
        return Span::default();
    }
    let page = Page(best / TIPS);
    let tip = heap.cx.swap(geometry.tip_word(page, best % TIPS), 0, Order::Relaxed);
    Span::new(geometry.start_of(page) + tip % (1 << OFFSET_BITS), tip >> OFFSET_BITS)
}
