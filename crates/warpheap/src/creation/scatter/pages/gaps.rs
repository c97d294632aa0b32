//! Finds the gaps of one page, from its marks and its slot bits.

use super::{Pages, marks};
use crate::creation::scatter::layout::bits::{low_bits, ones};
use crate::creation::scatter::layout::class::{Class, QUANTUM};
use crate::creation::scatter::layout::geometry::Page;
use crate::creation::scatter::layout::span::{Shape, Span};
use crate::creation::scatter::layout::state::{SHARED, State, Tag};
use crate::creation::scatter::layout::summary::Summary;
use crate::platform::{Context, InMemory, OnStack, Order, keep_in_memory, on_stack};

/// A walk over a page's gaps in order. Its findings are hints: a free under way can garble them.
pub struct Walk<'a> {
    page: Page,
    state: State,
    shape: &'a Shape,
    /// Where it started. A gap that seems to start here may start earlier.
    from: u32,
    is_holder: bool,
    /// Whether it takes the first gap that fits, rather than walk the whole page for the tightest.
    takes_first: bool,
    /// Whether a gap that fits was found by a walk that needs no more.
    is_over: bool,
    pub summary: Summary,
    /// Where a gap that fits starts and ends; both zero if none was found.
    fit: (u32, u32),
    /// What is left of the current stretch between extents, and of the slots that touch it.
    rest: (u32, u32),
    slots: (u32, u32),
    slot_quanta: u32,
    _in_memory: InMemory,
}

// SAFETY: each call makes its own.
unsafe impl OnStack for Walk<'_> {}

impl<'a> Walk<'a> {
    /// For a page that is neither empty nor wholly taken by extents.
    #[inline(always)]
    pub fn new(page: Page, state: State, shape: &'a Shape) -> Self {
        let (summary, _in_memory) = (Summary::default(), InMemory::default());
        Self {
            page,
            state,
            shape,
            from: 0,
            is_holder: true,
            takes_first: false,
            is_over: false,
            summary,
            fit: (0, 0),
            rest: (0, 0),
            slots: (0, 0),
            slot_quanta: 0,
            _in_memory,
        }
    }

    /// Finds a gap without holding the page: the first after a bookmark, or else the tightest.
    #[inline(always)]
    pub fn look(
        heap: &impl Pages,
        page: Page,
        state: State,
        bookmark: Option<u32>,
        shape: &'a Shape,
    ) -> Option<Span> {
        let (from, takes_first) = (bookmark.unwrap_or(0), bookmark.is_some());
        let mut walk =
            Self { from, takes_first, is_holder: false, ..Self::new(page, state, shape) };
        walk.run(heap);
        walk.fit(heap)
    }

    /// Works out a page's summary without holding the page.
    #[inline(always)]
    pub fn sum_up(heap: &impl Pages, page: Page, state: State) -> Summary {
        let mut walk = Self { is_holder: false, ..Self::new(page, state, &Shape::TOO_LONG) };
        walk.run(heap);
        walk.summary
    }

    #[inline(always)]
    pub fn page(&self) -> (Page, State) {
        (self.page, self.state)
    }

    #[inline(always)]
    pub fn fit(&self, heap: &impl Pages) -> Option<Span> {
        let (start, (from, to)) = (heap.geometry().start_of(self.page.node()), self.fit);
        (to != 0).then_some(Span { start: start + u64::from(from), end: start + u64::from(to) })
    }

    #[inline(never)]
    pub fn run(&mut self, heap: &impl Pages) {
        let (this, heap) = on_stack(self, heap);
        let _together = heap.together();
        if this.is_holder & (this.state.tag() != Tag::NONE) {
            catch_up(heap);
        }
        this.summary = Summary::solid(heap.geometry().page_quanta());
        let mut stretches = Stretches::new(heap, this.page, this.state, this.from);
        keep_in_memory(&mut stretches);
        while !this.is_over
            && let Some((start, end)) = stretches.next(heap, this.is_holder)
        {
            this.rest = (start.max(this.from), end);
            this.between_slots(heap);
        }
    }

    /// Notes the gaps that live slots leave in the current stretch.
    #[inline(never)]
    fn between_slots(&mut self, heap: &impl Pages) {
        let (this, heap) = on_stack(self, heap);
        if (this.state.tag() != Tag::NONE) & (this.rest.0 < this.rest.1) {
            let class = heap.geometry().class(this.state.tag());
            this.slot_quanta = class.slot_bytes / QUANTUM;
            this.slots = slots_within(heap, class, this.rest.0, this.rest.1);
        }
        let (mut base, mut live) = (0, 0);
        while this.rest.0 < this.rest.1 && !this.is_over {
            while live == 0 && this.slots.0 < this.slots.1 {
                (base, live) = next_slot_word(heap, this.page, &mut this.slots, this.is_holder);
            }
            let (start, mut stop) = this.rest;
            this.rest.0 = stop;
            if live != 0 {
                // The first stretch of live slots, from the highest number down.
                let highest = live.ilog2();
                let lowest = (!live & low_bits(highest)).checked_ilog2().map_or(0, |free| free + 1);
                live &= low_bits(lowest);
                stop = heap.geometry().page_quanta() - (base + highest + 1) * this.slot_quanta;
                this.rest.0 = heap.geometry().page_quanta() - (base + lowest) * this.slot_quanta;
            }
            this.note(heap, start, stop);
        }
    }

    #[inline(always)]
    fn note(&mut self, heap: &impl Pages, start: u32, end: u32) {
        if start >= end {
            return;
        }
        let is_last = end == heap.geometry().page_quanta();
        if is_last {
            self.summary.last = start;
        }
        if start == self.from {
            self.summary.first = if is_last { 0 } else { end };
            return;
        }
        if !is_last {
            self.summary.longest = self.summary.longest.max(end - start);
        }
        if u64::from(end - start) >= self.shape.length {
            self.weigh(heap, start, end);
        }
    }

    #[inline(never)]
    fn weigh(&mut self, heap: &impl Pages, start: u32, end: u32) {
        let is_last = end == heap.geometry().page_quanta();
        // The last gap may go on in the next page, so whether it is tight is for the zone to say.
        let is_better = self.fit.1 == 0 || end - start < self.fit.1 - self.fit.0;
        if is_better && (self.takes_first || !is_last) {
            let page_start = heap.geometry().start_of(self.page.node());
            if self.shape.fits(Span::new(page_start + u64::from(start), (end - start).into())) {
                (self.fit, self.is_over) = ((start, end), self.takes_first);
            }
        }
    }
}

/// The stretches of a page that no extent has, in order.
struct Stretches {
    reader: marks::Reader,
    /// Where the next would start, if a start mark came next.
    open: u32,
    /// The offset of the current word's first quantum.
    first: u32,
    /// Its end marks, and those of its start marks that have yet to end a stretch.
    ends: u32,
    closes: u32,
    is_finished: bool,
    _in_memory: InMemory,
}

// SAFETY: each call makes its own.
unsafe impl OnStack for Stretches {}

impl Stretches {
    #[inline(always)]
    fn new(heap: &impl Pages, page: Page, state: State, from: u32) -> Self {
        let reader = if state.has(SHARED) {
            marks::Reader::new(heap, page, from)
        } else {
            marks::Reader::finished(page)
        };
        Self {
            reader,
            open: from,
            first: 0,
            ends: 0,
            closes: 0,
            is_finished: false,
            _in_memory: InMemory::default(),
        }
    }

    #[inline(never)]
    fn next(&mut self, heap: &impl Pages, is_holder: bool) -> Option<(u32, u32)> {
        let (this, heap) = on_stack(self, heap);
        while this.closes == 0 {
            this.open = this.after(this.ends);
            let Some((first, word)) = this.reader.next(heap, is_holder) else {
                let is_last = !core::mem::replace(&mut this.is_finished, true)
                    && !marks::has_overhang(heap, this.reader.page);
                return is_last.then_some((this.open, heap.geometry().page_quanta()));
            };
            (this.first, this.ends) = (first, (word >> 32) as u32);
            // Extents that touch leave nothing between them.
            this.closes = word as u32 & !(this.ends << 1);
        }
        let close = this.closes.trailing_zeros();
        this.closes &= this.closes - 1;
        Some((this.after(this.ends & low_bits(close)), this.first + close))
    }

    /// The offset after the last of some end marks of the current word, or of an earlier word's.
    #[inline(always)]
    fn after(&self, ends: u32) -> u32 {
        ends.checked_ilog2().map_or(self.open, |last| self.first + last + 1)
    }
}

/// The numbers of the slots that have any of the quanta `start..end`, from the lowest to one past
/// the highest.
#[inline(always)]
fn slots_within(heap: &impl Pages, class: Class, start: u32, end: u32) -> (u32, u32) {
    let slot_at = |offset| class.slot_at(offset * QUANTUM, heap.geometry().page_bytes());
    (slot_at(end - 1), class.slots.min(slot_at(start) + 1))
}

/// Lets a holder find the bits clear of every free that a state has counted, which it has just read.
///
/// The holder reads slot bits by updates that follow this release. Had one of those come before a
/// free's `and`, that would have acquired the read of the state, which then could not count the free.
/// So frees need no second fence.
#[inline(always)]
fn catch_up(heap: &impl Pages) {
    heap.cx().fence(Order::Release);
}

/// Takes the highest half word's worth off a range of slots. Returns the number of the first slot
/// in that half, and which of those in the range are live.
#[inline(always)]
fn next_slot_word(
    heap: &impl Pages,
    page: Page,
    slots: &mut (u32, u32),
    has_caught_up: bool,
) -> (u32, u32) {
    let (cx, mut base) = (heap.cx(), (slots.1 - 1) / 64 * 64);
    let index = heap.geometry().slot_word(page, base / 64);
    let word = if has_caught_up {
        cx.fetch_or(index, 0, Order::Relaxed)
    } else {
        cx.load(index, Order::Relaxed)
    };
    let live = word & ones(slots.1 - base) & !ones(slots.0.saturating_sub(base));
    base += if live >> 32 == 0 { 0 } else { 32 };
    slots.1 = base;
    (base, (live >> (base % 64)) as u32)
}

/// Whether a live slot has any of the quanta `start..end` of a page with this tag. One that has been
/// freed may still count.
#[inline(always)]
pub fn has_tenant(heap: &impl Pages, page: Page, tag: Tag, start: u32, end: u32) -> bool {
    tag != Tag::NONE && count_slots(heap, page, tag, (start, end), false) > 0
}

/// How many slot bits a slab has set, without those of the frees that its holder has seen counted.
#[inline(always)]
pub fn live_slots(heap: &impl Pages, page: Page, tag: Tag) -> u32 {
    catch_up(heap);
    count_slots(heap, page, tag, (0, heap.geometry().page_quanta()), true)
}

#[inline(never)]
fn count_slots(
    heap: &impl Pages,
    page: Page,
    tag: Tag,
    (start, end): (u32, u32),
    has_caught_up: bool,
) -> u32 {
    let _together = heap.together();
    let (mut slots, mut count) = (slots_within(heap, heap.geometry().class(tag), start, end), 0);
    while slots.0 < slots.1 {
        count += next_slot_word(heap, page, &mut slots, has_caught_up).1.count_ones();
    }
    count
}

/// Whether a block reaches up to a position, so that a gap there starts at it and no earlier.
#[inline(never)]
pub fn follows_a_block(heap: &impl Pages, position: u64) -> bool {
    if position == 0 {
        return true;
    }
    let (page, offset) = heap.geometry().split(position - 1);
    let state = heap.state(page, Order::Relaxed);
    // The state comes first, since an absent page has no marks to read.
    state.is_full_slab()
        || state.extent_quanta() == heap.geometry().page_quanta()
        || marks::is_set(heap, position - 1, marks::Mark::End)
        || offset + 1 == heap.geometry().page_quanta() && marks::has_overhang(heap, page)
        || has_tenant(heap, page, state.tag(), offset, offset + 1)
}
