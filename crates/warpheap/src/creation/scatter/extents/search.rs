//! Goes round the heap for a hole that fits.
//!
//! A hole as long as the request covers one of any row of positions that lie that far apart. So a
//! search probes only those.

use super::holes::{Gaze, hole_around};
use crate::creation::scatter::constants::SAMPLES;
use crate::creation::scatter::index::bounds::{self, Bound};
use crate::creation::scatter::index::sets::Set;
use crate::creation::scatter::layout::node::{DISTRICT, PAGE, Page, ZONE};
use crate::creation::scatter::layout::span::Span;
use crate::creation::scatter::request::Request;
use crate::creation::scatter::view::View;
use crate::platform::{Context, keep_in_memory};

/// The pages that a search visits. The first two passes spare the slabs, and the last misses nothing.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Pass {
    Holed,
    Empty,
    All,
}

/// The first hole from `from` on that fits, or one without a length. It is measured as far as `enough`.
#[inline(never)]
pub fn search(request: &Request<impl Context>, pass: Pass, from: u64, enough: u64) -> Span {
    let (heap, geometry) = (&request.heap, &request.heap.geometry);
    let mut tour = Tour::new(heap, pass, request.shape.length, from, enough);
    keep_in_memory(&mut tour);
    let mut reached = Page(0);
    loop {
        let page = tour.next(heap, reached);
        if page == Page::NONE {
            return Span::default();
        }
        let mut hole = tour.probe(request, page);
        if tour.has_bounds() & (tour.gaze != Gaze::Watchful) & !request.shape.fits(hole) {
            // From here on it leaves bounds behind, and starts with all of this page.
            tour.gaze = Gaze::Watchful;
            hole = tour.probe(request, page);
        }
        if request.shape.fits(hole) {
            return hole;
        }
        reached = geometry.split(hole.end).0;
    }
}

/// Names the pages that may touch a hole, once round the heap.
struct Tour {
    pass: Pass,
    gaze: Gaze,
    length: u64,
    enough: u64,
    /// Where the probes of the first page start.
    offset: u32,
    /// How many more probes it makes.
    patience: u32,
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
    fn new(heap: &View<impl Context>, pass: Pass, length: u64, from: u64, enough: u64) -> Self {
        let (next, offset) = heap.geometry.split(from);
        Self {
            pass,
            gaze: if pass == Pass::All { Gaze::IntoSlabs } else { Gaze::PastSlabs },
            length,
            enough,
            offset,
            patience: if pass == Pass::Holed { SAMPLES } else { u32::MAX },
            empty_pages: heap.geometry.split(length).0.0.saturating_sub(1),
            next,
            until: [heap.geometry.page_count(), next.0],
            bounds: [Bound::VOID; 3],
        }
    }

    /// Longer requests need none, since the set of empty pages leads to each of their holes.
    #[inline(always)]
    fn has_bounds(&self) -> bool {
        (self.pass == Pass::All) & (self.empty_pages == 0)
    }

    /// The first hole that touches a page and fits, or else the last that has been seen.
    #[inline(never)]
    fn probe(&mut self, request: &Request<impl Context>, page: Page) -> Span {
        let (heap, geometry) = (&request.heap, &request.heap.geometry);
        let mut at = geometry.start_of(page) + u64::from(core::mem::take(&mut self.offset));
        let mut is_barren = self.gaze == Gaze::Watchful;
        if is_barren {
            bounds::watch(heap, page);
        }
        loop {
            keep_in_memory(self);
            let hole = hole_around(heap, at, self.gaze, self.enough);
            let end = geometry.start_of(Page(page.0 + 1));
            // A heap may grow, and then so does the hole at its end.
            is_barren &= (hole.length() < self.length)
                & ((hole.length() == 0) | (hole.end < geometry.end()));
            self.patience -= 1;
            if request.shape.fits(hole) | (hole.end >= end) | (self.patience == 0) {
                if is_barren {
                    self.bounds[PAGE as usize].lower(heap, page.node(PAGE), self.length);
                } else if self.gaze == Gaze::Watchful {
                    self.bounds = [Bound::VOID; 3];
                }
                return hole;
            }
            at = (hole.end + self.length - 1).min(end - 1);
        }
    }

    /// A hole that has been seen lets it skip to page `reached`, in which that hole ends.
    #[inline(never)]
    fn next(&mut self, heap: &View<impl Context>, reached: Page) -> Page {
        if reached.0 > self.next.0 {
            (self.next, self.bounds) = (reached, [Bound::VOID; 3]);
        }
        while self.patience > 0 {
            keep_in_memory(self);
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
                break;
            }
            (self.next, self.until, self.bounds) = (Page(0), [self.until[1], 0], [Bound::VOID; 3]);
        }
        Page::NONE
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
