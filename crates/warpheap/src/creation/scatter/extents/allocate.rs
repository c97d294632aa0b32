//! Rounds of finding a place and claiming it. A request that loses to a rival tries further away.

use core::cell::Cell;
use core::ptr::NonNull;

use super::claim::claim;
use super::holes::{Gaze, hole_around};
use super::search::{Pass, search};
use super::{hand, length};
use crate::creation::scatter::constants::{
    DRAWS, FAN, HAND_PAGES_PER_THREAD, MOST_SEARCHES, TIPPED_ROUNDS,
};
use crate::creation::scatter::index::sets::Set;
use crate::creation::scatter::index::{rollbacks, tips};
use crate::creation::scatter::layout::bits::below;
use crate::creation::scatter::layout::node::{Page, ZONE};
use crate::creation::scatter::layout::span::Span;
use crate::creation::scatter::request::Request;
use crate::creation::scatter::slabs::{self, Choice};
use crate::platform::{Context, Order};

struct Seeker<'a, X> {
    request: &'a Request<X>,
    /// What the latest search has found, and in which pass.
    hole: Cell<Span>,
    pass: Cell<Pass>,
    /// Where the next one starts.
    from: Cell<u64>,
    losses: Cell<u32>,
}

/// Refuses only after a search of the whole heap has found no hole.
#[inline(never)]
pub fn allocate(request: &Request<impl Context>) -> Option<NonNull<u8>> {
    let geometry = &request.heap.geometry;
    if request.shape.length > geometry.end() {
        return None;
    }
    let [hole, pass] = [Span::default(); 2];
    let seeker = Seeker {
        request,
        hole: hole.into(),
        pass: Pass::Empty.into(),
        from: pass.start.into(),
        losses: 0.into(),
    };
    // So much of the heap is there for speed, and the rest for when holes fail.
    let pages = request.heap.cx.crowd().saturating_mul(HAND_PAGES_PER_THREAD);
    let (mut zones, mut is_pressed) = (pages.min(geometry.reserve()) / FAN, false);
    let mut draws = if hand::suits(request) { DRAWS } else { 0 };
    loop {
        let drawn = if draws > 0 { hand::draw(request, zones, draws < DRAWS) } else { None };
        draws = if drawn.is_some() { draws - 1 } else { 0 };
        let span = match drawn {
            Some(span) => span,
            None => {
                seeker.find();
                let (found, length) = (seeker.hole.get().length(), request.shape.length);
                if found == 0 {
                    return None;
                }
                if found >= 2 * length + (2 << geometry.quanta_shift(ZONE))
                    && !is_pressed & hand::suits(request)
                {
                    (zones, is_pressed, draws) = (geometry.zone_count(), true, DRAWS);
                    continue;
                }
                seeker.place()
            }
        };
        if let Some(block) = seeker.take(span) {
            return Some(block);
        }
    }
}

impl<X: Context> Seeker<'_, X> {
    /// Goes through the passes until one finds a hole.
    #[inline(never)]
    fn find(&self) {
        let (request, heap) = (self.request, &self.request.heap);
        let (mut pass, mut rounds, mut rolled_back) = (Pass::Holed, 0, 0);
        loop {
            let mut from = self.from.get();
            if pass == Pass::Holed {
                let page = Set::HOLED.pick(heap, heap.geometry.root(), request.roll());
                if page == Page::NONE {
                    pass = Pass::Empty;
                    continue;
                }
                if rounds < TIPPED_ROUNDS {
                    rounds += 1;
                    if self.follow_a_tip(page) {
                        break;
                    }
                    continue;
                }
                let offset = below(heap.geometry.page_quanta(), request.roll());
                from = heap.geometry.start_of(page) + u64::from(offset);
            } else if pass == Pass::All {
                let before = core::mem::replace(&mut rolled_back, rollbacks::count(heap));
                if (rounds > 0) & (rolled_back == before) | (rounds == MOST_SEARCHES) {
                    break;
                }
            }
            let enough = request.shape.length * u64::from(self.spread()) + request.shape.align_mask;
            let is_shared = hand::suits(request);
            self.hole.set(search(request, pass, from, if is_shared { u64::MAX } else { enough }));
            if self.hole.get().length() > 0 {
                break;
            }
            (pass, rounds) = match pass {
                Pass::Holed => (Pass::Empty, 0),
                Pass::Empty => (Pass::All, 0),
                Pass::All => (Pass::All, rounds + 1),
            };
        }
        self.pass.set(pass);
    }

    /// Returns whether that has led to a hole that fits about as tightly as the tip said.
    #[inline(always)]
    fn follow_a_tip(&self, page: Page) -> bool {
        let (heap, shape) = (&self.request.heap, &self.request.shape);
        self.hole.set(tips::take(heap, page, shape.length));
        if self.hole.get().length() == 0 {
            return false;
        }
        let hole = hole_around(heap, self.hole.get().start, Gaze::PastSlabs, tips::longest(heap));
        let tipped = self.hole.replace(hole).length();
        let is_good = shape.fits(hole) & (hole.length().min(tips::longest(heap)) <= tipped);
        if !is_good {
            tips::note(heap, hole);
        }
        is_good
    }

    /// Among how many places in a hole it chooses. That doubles with each loss but the first.
    #[inline(always)]
    fn spread(&self) -> u32 {
        1 << self.losses.get().saturating_sub(1).min(20)
    }

    /// A whole number of such extents from the hole's start, so that as many fit as end to end.
    /// It also readies the next search, in case a rival takes that place.
    #[inline(never)]
    fn place(&self) -> Span {
        let (request, geometry, hole) =
            (self.request, &self.request.heap.geometry, self.hole.get());
        let (start, length) = (request.shape.aligned(hole.start), request.shape.length);
        let mut last_start = hole.end - length;
        if request.class.slots > 0 {
            // A later page may give slots, and then the hole starts anew behind it.
            last_start = last_start.min(start | u64::from(geometry.page_quanta() - 1));
        }
        let dice = request.roll();
        let mut place = below(self.spread(), dice);
        while start + u64::from(place) * length > last_start {
            place /= 2;
        }
        self.losses.update(|losses| losses + 1);
        let reach = (length << (3 * self.losses.get().min(8))).min(geometry.end());
        let from = start + ((reach * u64::from(dice % (1 << 20))) >> 20);
        self.from.set(if from < geometry.end() { from } else { from - geometry.end() });
        Span::new(start + u64::from(place) * length, length)
    }

    /// Claims the span, unless one of its pages can give a slot. A pin would cost others theirs.
    #[inline(never)]
    fn take(&self, span: Span) -> Option<NonNull<u8>> {
        let (request, heap, own) = (self.request, &self.request.heap, self.request.class);
        let (mut page, mut offset) = heap.geometry.split(span.start);
        while (own.slots > 0) & (heap.geometry.start_of(page) < span.end) {
            let state = heap.state(page, Order::Relaxed);
            let class = if state.is_open_slab() { heap.geometry.class(state.tag()) } else { own };
            let lends =
                own.may_borrow(class, request.align_mask) & (offset < class.slots * class.quanta);
            if state.is_empty() | state.is_open_slab() & lends {
                return slabs::allocate_in(request, class.tag, Choice { page, seems_empty: true });
            }
            (page, offset) = (Page(page.0 + 1), 0);
        }
        let is_large = span.length() > heap.geometry.part_quanta();
        if span.length() == 0 {
            return None;
        } else if !claim(heap, span, is_large, self.pass.get() == Pass::All) {
            hand::retract(heap, span.end);
            return None;
        }
        length::record(heap, span);
        let hole = self.hole.get();
        if (hole.start..hole.end).contains(&span.end) {
            tips::note(heap, Span { start: span.end, ..hole });
        }
        Some(heap.block_at(span.start))
    }
}
