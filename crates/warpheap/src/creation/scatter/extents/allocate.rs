//! Rounds of finding a place and claiming it. A request that loses to a rival tries further away.

use core::alloc::Layout;
use core::ptr::NonNull;

use super::claim::claim;
use super::search::{Pass, search};
use super::{hand, length};
use crate::creation::scatter::constants::{DRAWS, MOST_SEARCHES};
use crate::creation::scatter::index::rollbacks;
use crate::creation::scatter::index::sets::{Set, Within};
use crate::creation::scatter::layout::bits::{below, scramble};
use crate::creation::scatter::layout::class::{Class, align_mask_of};
use crate::creation::scatter::layout::node::{PAGE, Page, ZONE};
use crate::creation::scatter::layout::span::{Shape, Span};
use crate::creation::scatter::slabs;
use crate::creation::scatter::view::View;
use crate::platform::{Context, Lanes, Order};

struct Seeker {
    layout: Layout,
    shape: Shape,
    block: Option<NonNull<u8>>,
    dice: u32,
    losses: u32,
    /// Where its next search starts.
    from: u64,
    /// How many more times it may draw from the hand.
    draws: u32,
    /// Whether a search has found nothing shorter than a hole that the hand could share.
    is_pressed: bool,
}

/// Each of `lanes` makes this call. It refuses only after a search of the whole heap has found no hole.
#[inline(never)]
pub fn allocate(heap: &View<impl Context>, lanes: Lanes, layout: Layout) -> Option<NonNull<u8>> {
    let (cx, geometry) = (heap.cx, &heap.geometry);
    let shape = Shape::of(layout, geometry, cx.data().addr());
    let lanes = cx.ballot(lanes, shape.length <= geometry.end());
    if shape.length > geometry.end() {
        return None;
    }
    let group = cx.peers(lanes, 0);
    let (seekers, number) = hand::join(heap, lanes, group);
    let dice = scramble(number);
    let mut seeker = Seeker {
        layout,
        shape,
        block: None,
        dice,
        losses: 0,
        from: 0,
        draws: 0,
        is_pressed: false,
    };
    if seekers > 1 {
        seeker.from = seeker.anywhere_in(heap, Page(below(geometry.page_count(), dice)));
        seeker.draws = if seeker.suits_the_hand(heap) { DRAWS } else { 0 };
    }
    let mut seeking = lanes;
    loop {
        let drawing = cx.ballot(seeking, seeker.draws > 0);
        let pressed = cx.ballot(seeking, seeker.is_pressed);
        let mut rest = Span::default();
        if seeker.draws > 0 {
            // The lower half of the heap is there for speed, and the rest for when holes fail.
            let zones = geometry.zone_count().div_ceil(if pressed.is_empty() { 2 } else { 1 });
            rest = hand::draw(heap, drawing, group & drawing, shape.length as u32, zones);
        }
        let goes_on = seeker.round(heap, rest, seekers);
        seeking = cx.ballot(seeking, goes_on);
        if !goes_on {
            break;
        }
    }
    hand::leave(heap, lanes, group);
    seeker.block
}

impl Seeker {
    #[inline(always)]
    fn suits_the_hand(&self, heap: &View<impl Context>) -> bool {
        (heap.geometry.part_quanta() + 1..hand::LONGEST).contains(&self.shape.length)
            & (self.shape.align_mask == hand::align_mask(heap))
            & (heap.geometry.class_of(self.layout) == Class::NONE)
    }

    #[inline(always)]
    fn roll(&mut self) -> u32 {
        self.dice = scramble(self.dice);
        self.dice
    }

    #[inline(always)]
    fn anywhere_in(&mut self, heap: &View<impl Context>, page: Page) -> u64 {
        heap.geometry.start_of(page) + u64::from(below(heap.geometry.page_quanta(), self.roll()))
    }

    /// Tries what it has drawn from the hand, or else a hole. Returns whether it needs another round.
    #[inline(always)]
    fn round(&mut self, heap: &View<impl Context>, drawn: Span, seekers: u32) -> bool {
        let (geometry, length) = (&heap.geometry, self.shape.length);
        let (mut span, mut pass) = (Span::new(drawn.start, length), Pass::Empty);
        if drawn.end > 0 {
            self.draws -= 1;
            if span.end > drawn.end {
                return true;
            }
        } else {
            let hole;
            (hole, pass) = self.find(heap);
            if hole.length() == 0 {
                return false;
            }
            let is_shareable = hole.length() >= 2 * length + (1 << geometry.quanta_shift(ZONE));
            let has_rivals = (seekers > 1) | (self.losses > 0);
            self.draws = 0;
            if is_shareable & has_rivals & !self.is_pressed && self.suits_the_hand(heap) {
                (self.is_pressed, self.draws) = (true, DRAWS);
                return true;
            }
            span = self.place_in(heap, hole);
            self.lose(heap, span.start);
        }
        if let Some((page, class)) = self.slab_at(heap, span) {
            self.block = slabs::allocate_in(heap, page, class.tag);
        } else if claim(heap, span, length > geometry.part_quanta(), pass == Pass::All) {
            length::record(heap, span);
            self.block = Some(heap.block_at(span.start));
        }
        self.block.is_none()
    }

    #[inline(always)]
    fn find(&mut self, heap: &View<impl Context>) -> (Span, Pass) {
        let enough = self.shape.length * u64::from(self.spread()) + self.shape.align_mask;
        let holed = Set::HOLED.pick(heap, Within::all(&heap.geometry), PAGE, self.roll());
        let (mut pass, mut from) = (Pass::Empty, self.from);
        if holed != Page::NONE {
            (pass, from) = (Pass::Holed, self.anywhere_in(heap, holed));
        }
        let (mut searches, mut rolled_back) = (0, 0);
        loop {
            if pass == Pass::All {
                let before = core::mem::replace(&mut rolled_back, rollbacks::count(heap));
                if (searches > 0) & (rolled_back == before) | (searches == MOST_SEARCHES) {
                    return (Span::default(), pass);
                }
                searches += 1;
            }
            let hole = search(heap, &self.shape, pass, from, enough);
            if hole.length() > 0 {
                return (hole, pass);
            }
            (pass, from) = (if pass == Pass::Holed { Pass::Empty } else { Pass::All }, self.from);
        }
    }

    /// Among how many places in a hole it chooses. That doubles with each loss but the first.
    #[inline(always)]
    fn spread(&self) -> u32 {
        1 << self.losses.saturating_sub(1).min(20)
    }

    /// A whole number of such extents from the hole's start, so that as many fit as end to end.
    #[inline(always)]
    fn place_in(&mut self, heap: &View<impl Context>, hole: Span) -> Span {
        let (start, length) = (self.shape.aligned(hole.start), self.shape.length);
        let mut last_start = hole.end - length;
        if heap.geometry.class_of(self.layout) != Class::NONE {
            // A later page may give slots, and then the hole starts anew behind it.
            last_start = last_start.min(start | u64::from(heap.geometry.page_quanta() - 1));
        }
        let mut places = self.spread();
        while start + u64::from(places / 2) * length > last_start {
            places /= 2;
        }
        let mut place = below(places, self.roll());
        if start + u64::from(place) * length > last_start {
            place -= places / 2;
        }
        Span::new(start + u64::from(place) * length, length)
    }

    /// Readies the next search, in case a rival takes the place at `start`.
    #[inline(always)]
    fn lose(&mut self, heap: &View<impl Context>, start: u64) {
        self.losses += 1;
        let end = heap.geometry.end();
        let reach = (self.shape.length << (3 * self.losses.min(8))).min(end);
        let from = start + ((reach * u64::from(self.roll() >> 12)) >> 20);
        self.from = if from < end { from } else { from - end };
    }

    /// A page of the span that can give the request a slot. Pinning it would cost others theirs.
    #[inline(always)]
    fn slab_at(&self, heap: &View<impl Context>, span: Span) -> Option<(Page, Class)> {
        let (geometry, own) = (&heap.geometry, heap.geometry.class_of(self.layout));
        let (mut page, mut offset) = geometry.split(span.start);
        while (own != Class::NONE) & (geometry.start_of(page) < span.end) {
            let state = heap.state(page, Order::Relaxed);
            if state.is_empty() {
                return Some((page, own));
            }
            if state.is_open_slab() {
                let class = geometry.class(state.tag());
                let lends = own.may_borrow(class, align_mask_of(self.layout) as u32);
                if lends & (offset < class.slots * class.quanta) {
                    return Some((page, class));
                }
            }
            (page, offset) = (Page(page.0 + 1), 0);
        }
        None
    }
}
