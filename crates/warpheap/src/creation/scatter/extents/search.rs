//! Goes round the heap for a hole that fits tightly.
//!
//! A hole as long as the request covers one of any row of positions that lie that far apart. So a
//! search probes only those.

use super::holes::{Gaze, hole_around};
use crate::creation::scatter::constants::{MOST_CHOICES, QUANTA_PER_CHOICE, SAMPLES};
use crate::creation::scatter::index::bounds::{self, Bound};
use crate::creation::scatter::index::sets::Set;
use crate::creation::scatter::layout::node::{DISTRICT, PAGE, Page, ZONE};
use crate::creation::scatter::layout::span::{Shape, Span};
use crate::creation::scatter::view::View;
use crate::platform::Context;

/// The pages that a search visits. The first two passes spare the slabs, and the last misses nothing.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Pass {
    Holed,
    Empty,
    All,
}

/// What each hole that fits costs of a search's patience. Any other probe costs one.
const FIT_COST: u32 = 4;

/// The shortest of the first few holes from `from` on that fit; one without a length if none does.
/// It is measured at least as far as `enough`.
#[inline(never)]
pub fn search(
    heap: &View<impl Context>,
    shape: &Shape,
    pass: Pass,
    from: u64,
    enough: u64,
) -> Span {
    let (geometry, length) = (&heap.geometry, shape.length);
    let choices = (length / u64::from(QUANTA_PER_CHOICE)).min(MOST_CHOICES.into()) as u32;
    let enough = if choices == 0 { enough } else { u64::MAX };
    let mut patience = if pass == Pass::Holed { SAMPLES } else { u32::MAX };
    let mut gaze = if pass == Pass::All { Gaze::IntoSlabs } else { Gaze::PastSlabs };
    let mut tour = Tour::new(heap, pass, length, geometry.split(from).0);
    let (mut best, mut at) = (Span::default(), from);
    let mut page = tour.next(heap, Page(0));
    while page != Page::NONE {
        let (start, end) = (geometry.start_of(page), geometry.start_of(Page(page.0 + 1)));
        at = if (start..end).contains(&at) { at } else { start };
        if gaze == Gaze::Watchful {
            bounds::watch(heap, page);
        }
        let mut is_barren = gaze == Gaze::Watchful;
        let reached = loop {
            let hole = hole_around(heap, at, gaze, enough);
            // A heap may grow, and then so does the hole at its end.
            is_barren &=
                (hole.length() < length) & ((hole.length() == 0) | (hole.end < geometry.end()));
            patience = patience.saturating_sub(1);
            if shape.fits(hole) {
                let is_first = best.length() == 0;
                patience = if is_first {
                    choices * FIT_COST
                } else {
                    patience.saturating_sub(FIT_COST - 1)
                };
                best = if is_first | (hole.length() < best.length()) { hole } else { best };
                if best.length() <= length + length / 8 {
                    return best;
                }
            }
            if patience == 0 {
                return best;
            }
            if hole.end >= end {
                break hole.end;
            }
            at = (hole.end + length - 1).min(end - 1);
        };
        at = start;
        if tour.has_bounds() & (best.length() == 0) & (gaze != Gaze::Watchful) {
            // From here on it leaves bounds behind, and starts with all of this page.
            gaze = Gaze::Watchful;
            continue;
        }
        tour.leave(heap, page, is_barren);
        gaze = if (gaze == Gaze::Watchful) & (best.length() > 0) { Gaze::IntoSlabs } else { gaze };
        page = tour.next(heap, geometry.split(reached).0);
    }
    best
}

/// Names the pages that may touch a hole, once round the heap.
struct Tour {
    pass: Pass,
    length: u64,
    /// Such a hole has at least so many empty pages in a row.
    empty_pages: u32,
    next: Page,
    /// Where this lap ends, and the next. The second lap is over where the first began.
    until: [u32; 2],
    /// Of the current page, zone and district, if all of them so far has been in vain.
    bounds: [Bound; 3],
}

impl Tour {
    #[inline(always)]
    fn new(heap: &View<impl Context>, pass: Pass, length: u64, first: Page) -> Self {
        let empty_pages = heap.geometry.split(length).0.0.saturating_sub(1);
        let until = [heap.geometry.page_count(), first.0];
        Self { pass, length, empty_pages, next: first, until, bounds: [Bound::VOID; 3] }
    }

    /// Longer requests need none, since the set of empty pages leads to each of their holes.
    #[inline(always)]
    fn has_bounds(&self) -> bool {
        (self.pass == Pass::All) & (self.empty_pages == 0)
    }

    #[inline(always)]
    fn leave(&mut self, heap: &View<impl Context>, page: Page, is_barren: bool) {
        if is_barren {
            self.bounds[PAGE as usize].lower(heap, page.node(PAGE), self.length);
        } else {
            self.bounds = [Bound::VOID; 3];
        }
    }

    /// A hole that has been seen lets it skip to page `reached`, in which that hole ends.
    #[inline(always)]
    fn next(&mut self, heap: &View<impl Context>, reached: Page) -> Page {
        if reached.0 > self.next.0 {
            (self.next, self.bounds) = (reached, [Bound::VOID; 3]);
        }
        loop {
            let set = if self.pass == Pass::Holed { Set::HOLED } else { Set::EMPTY };
            let page = match self.has_bounds() {
                true => self.next_unbounded(heap),
                false => set.next(heap, self.next, self.pass != Pass::All),
            };
            if page.0 < self.until[0] {
                self.next = Page(page.0 + self.empty_pages.max(1));
                return page;
            }
            if self.until[1] == 0 {
                return Page::NONE;
            }
            (self.next, self.until, self.bounds) = (Page(0), [self.until[1], 0], [Bound::VOID; 3]);
        }
    }

    /// Passes over the nodes whose bounds exclude the length, and gives one to each that it has been through.
    #[inline(always)]
    fn next_unbounded(&mut self, heap: &View<impl Context>) -> Page {
        let mut page = self.next;
        loop {
            let mut node = page.node(PAGE);
            for level in [ZONE, DISTRICT] {
                if page.node(level).first_page() == page {
                    let bound = core::mem::replace(&mut self.bounds[level as usize], Bound::VOID);
                    if bound != Bound::VOID {
                        bound.lower(heap, Page(page.0 - 1).node(level), self.length);
                    }
                    node = page.node(level);
                }
            }
            if page.0 >= self.until[0] {
                return page;
            }
            page = loop {
                let bound = Bound::read(heap, node);
                if bound.excludes(self.length) {
                    break node.next().first_page();
                }
                self.bounds[node.level as usize] = bound;
                if node.level == PAGE {
                    return page;
                }
                node = node.child(0);
            };
        }
    }
}
