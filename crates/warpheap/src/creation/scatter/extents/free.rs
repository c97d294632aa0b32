//! Gives extents back. That takes no hold and waits for nobody.

use core::ptr::NonNull;

use super::claim::{whole_pages, within};
use super::rover;
use crate::creation::scatter::index::{scan, sets, tree, watch};
use crate::creation::scatter::layout::bits::low_bits;
use crate::creation::scatter::layout::geometry::{FAN, Node, Page};
use crate::creation::scatter::layout::span::{Shape, Span};
use crate::creation::scatter::layout::state::{COUNT, Change, HELD, SHARED, WATCHED};
use crate::creation::scatter::pages::Pages;
use crate::creation::scatter::pages::marks;
use crate::platform::sealed::Sealed;
use crate::platform::{
    Context, InMemory, Lanes, OnStack, Order, Update, keep_in_memory, on_stack, opaque,
    use_standard_calls,
};

/// An extent of one part in this many of a page brings the hints about it up to date at once.
/// Smaller ones come in such numbers that they leave that to the next search.
const LARGE_SHARE: u32 = 8;

#[inline(always)]
pub fn is_large(heap: &impl Pages, span: Span) -> bool {
    span.length() >= u64::from(heap.geometry().page_quanta() / LARGE_SHARE)
}

/// Frees an extent, after a release.
#[inline(never)]
pub extern "C-unwind" fn free<P: Pages>(heap: P, company: Lanes, block: NonNull<u8>) {
    use_standard_calls!(free::<P: Pages>);
    let mut extent = Span::new(heap.position_of(block), 0);
    keep_in_memory(&mut extent);
    extent = marks::extent_at(&heap, extent.start);
    unmark(&heap, &extent);
    give_back(&heap, company, extent);
}

#[inline(never)]
fn unmark(heap: &impl Pages, extent: &Span) {
    if !marks::clear_start(heap, extent.start) {
        heap.cx().reject_free(heap.block_at(extent.bytes().start).addr().get());
    }
    marks::clear_end(heap, extent.end - 1);
    if marks::crosses(heap, *extent) {
        marks::write_overhang(heap, Span::new(extent.start, 1));
    }
}

/// A span on its way back.
struct Return {
    span: Span,
    /// The lanes that are giving something back with this one.
    company: Lanes,
    at: Page,
    /// Whether its first page has something left, and in the next bit whether its last has.
    kept: u32,
    has_risen: bool,
    /// Whether it brings the hints up to date. A crowd that is drawing from a plain has no use for that.
    is_eager: bool,
    _in_memory: InMemory,
}

/// Takes a span, which has no marks any more, out of the counts of its pages.
#[inline(never)]
pub fn give_back(heap: &impl Pages, company: Lanes, span: Span) {
    let at = heap.geometry().split(span.start).0;
    let mut rest = Return {
        span,
        company,
        at,
        kept: 0,
        has_risen: false,
        is_eager: is_large(heap, span)
            && !(rover::is_preferred(heap)
                | !company.is_single() & rover::would_be_preferred(heap)),
        _in_memory: InMemory::default(),
    };
    keep_in_memory(&mut rest);
    // Release: a page that is empty has no marks, and a measure that counts this free sees it.
    heap.cx().fence(Order::Release);
    heap.cx().rejoin(rest.company.mask());
    while !rest.is_over(heap) {
        rest.leave_zone(heap);
    }
    heap.cx().rejoin(rest.company.mask());
    // By now the warp's other frees have emptied most of the pages that they share with this one.
    while rest.kept != 0 && rest.is_eager {
        let position = if rest.kept & 1 != 0 { rest.span.start } else { rest.span.end - 1 };
        rest.kept &= rest.kept - 1;
        let page = heap.geometry().split(position).0;
        if !heap.state(page, Order::Relaxed).is_empty() {
            watch::measure(heap, page, &Shape::TOO_LONG);
        }
    }
    heap.cx().rejoin(rest.company.mask());
    rest.at = heap.geometry().split(rest.span.start).0.zone().first_page();
    while !rest.is_over(heap) {
        rest.tell_tree(heap, rest.at.zone());
        rest.at.0 += FAN;
    }
}

// SAFETY: each call makes its own.
unsafe impl OnStack for Return {}

impl Return {
    #[inline(always)]
    fn is_over(&self, heap: &impl Pages) -> bool {
        self.at.0 > heap.geometry().split(self.span.end - 1).0.0
    }

    /// Leaves the span's pages in the current zone. All lanes take the same steps, whatever their spans.
    #[inline(never)]
    fn leave_zone(&mut self, heap: &impl Pages) {
        let (this, heap) = on_stack(self, heap);
        let zone = this.at.zone();
        let mut emptied = 0;
        if whole_pages(heap, this.span, this.at) == 0 {
            emptied = this.leave_part(heap);
        }
        let is_on = |rest: &Self| !rest.is_over(heap) & (rest.at.zone() == zone);
        let (first, count) =
            (this.at, if is_on(this) { whole_pages(heap, this.span, this.at) } else { 0 });
        // They have nothing else, so there is no answer to wait for.
        heap.send_to_states(first, count, Update::And, COUNT | HELD, SHARED);
        (this.at.0, this.has_risen) = (first.0 + count, this.has_risen | (count > 0));
        emptied |= low_bits(count) * first.bit();
        if is_on(this) {
            emptied |= this.leave_part(heap);
        }
        if opaque(emptied) != 0 {
            sets::publish_used(heap, zone, emptied);
        }
    }

    /// Returns the page's bit, if it has become empty.
    #[inline(always)]
    fn leave_part(&mut self, heap: &impl Pages) -> u32 {
        let (page, (start, end)) = (self.at, within(heap, self.span, self.at));
        self.at.0 += 1;
        let change = Change::take_quanta(end - start).undone();
        let old = heap.change(page, change, Order::Relaxed);
        debug_assert!(old.extent_quanta() >= end - start, "a page gives back more than it had");
        self.has_risen |= old.has(WATCHED) | (old.extent_quanta() == heap.geometry().page_quanta());
        if watch::empty_if_deserted(heap, page, old.after(change)) {
            return page.bit();
        }
        self.kept |= if self.span.start >= heap.geometry().start_of(page.node()) { 1 } else { 2 };
        if old.has(WATCHED) {
            watch::unwatch(heap, page);
        }
        0
    }

    #[inline(never)]
    fn tell_tree(&self, heap: &impl Pages, zone: Node) {
        let together = heap.together();
        if self.has_risen {
            tree::rise(heap, zone, true);
        }
        drop(together);
        let _together = heap.together();
        if self.is_eager {
            scan::refresh(heap, zone);
        }
    }
}
