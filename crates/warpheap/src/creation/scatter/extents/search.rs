//! Finds a hole for an extent: the shortest that the bins know of, or else the lowest.
//!
//! Each setback doubles the range that a request chooses from at random: among the bins, among the
//! pages, and within a hole. So a crowd spreads out in a few rounds, and a lone request fits tightly.

use core::ptr::NonNull;

use super::{NOWHERE, SLOT, claim};
use crate::creation::scatter::constants::{COURTESIES, PASS_STEPS, PATIENCE, SLACK};
use crate::creation::scatter::hiding::Hiding;
use crate::creation::scatter::holes::{self, Wanted};
use crate::creation::scatter::layout::bits::Dice;
use crate::creation::scatter::layout::class::step_length;
use crate::creation::scatter::layout::span::Shape;
use crate::creation::scatter::layout::state::WATCHED;
use crate::creation::scatter::sets::{self, NONE, Set};
use crate::creation::scatter::slabs;
use crate::creation::scatter::view::Pages;
use crate::platform::counts::ilog2;
use crate::platform::sealed::Sealed;
use crate::platform::{Context, InMemory, divide_small, highest_bit, keep_in_memory};

struct Search {
    request: Shape,
    wanted: Wanted,
    dice: Dice,
    /// Claims lost to rivals, and pages that had no room after all.
    losses: u32,
    misses: u32,
    /// How much of its patience is spent.
    steps: u32,
    /// The set that the latest page is from.
    set: Set,
    /// The sweep goes from `origin` to the heap's end, and then from its start to `origin`.
    origin: u32,
    cursor: u32,
    has_wrapped: bool,
    /// As it was when the sweep began.
    hiding: Hiding,
    _in_memory: InMemory,
}

/// Returns where it has claimed a shape, or [`NOWHERE`].
#[inline(never)]
pub fn run(heap: &impl Pages, request: &Shape, shape: &Shape) -> u64 {
    let mut search = Search {
        request: *request,
        wanted: Wanted { shape: *shape, detail: shape.length, most: 0 },
        dice: Dice(heap.cx().thread() as u32),
        losses: 0,
        misses: 0,
        steps: 0,
        set: Set::NONE,
        origin: 0,
        cursor: 0,
        has_wrapped: false,
        hiding: Hiding(0),
        _in_memory: InMemory::default(),
    };
    keep_in_memory(&mut search);
    search.start_over(heap);
    loop {
        let company = heap.cx().company();
        let page = search.next_page(heap);
        heap.cx().rejoin(company);
        let start = if page == NONE { NOWHERE } else { search.visit(heap, page) };
        heap.cx().rejoin(company);
        // The bins of a heap that has grown lead to holes beyond this view. Its caller will look again.
        let is_outgrown = || heap.present().geometry().page_count() > heap.geometry().page_count();
        if start != NOWHERE || is_outgrown() || page == NONE && search.gives_up(heap) {
            return start;
        }
    }
}

impl Search {
    /// Two to the power of its setbacks.
    #[inline(always)]
    fn unease(&self) -> u32 {
        1 << (self.losses + self.misses / 4).min(12)
    }

    #[inline(always)]
    fn pages(&self, heap: &impl Pages) -> u32 {
        heap.geometry().split(self.wanted.shape.length).0
    }

    #[inline(always)]
    fn is_overaligned(&self, heap: &impl Pages) -> bool {
        self.wanted.shape.align_mask > heap.geometry().align_mask().into()
    }

    /// Any hole of this length fits it.
    #[inline(always)]
    fn sure_length(&self, heap: &impl Pages) -> u64 {
        self.wanted.shape.length
            + if self.is_overaligned(heap) { self.wanted.shape.align_mask } else { 0 }
    }

    /// Begins a sweep, the further up the more rivals and setbacks there are.
    #[inline(never)]
    fn start_over(&mut self, heap: &impl Pages) {
        self.hiding = Hiding::before_search(heap);
        self.dice = Dice::new(self.dice.0 ^ ((self.hiding.0 >> 32) as u32).wrapping_mul(0x10dcd));
        (self.cursor, self.origin, self.has_wrapped) = (0, NONE, true);
        let spread = (self.hiding.threads() + 1).saturating_mul(self.unease()) / 2;
        let lowest = if spread > 1 { self.sweep(heap) } else { NONE };
        if lowest != NONE {
            let range = spread.saturating_mul(self.pages(heap) + 1);
            self.origin =
                lowest + self.dice.below(range.min(heap.geometry().page_count() - lowest));
            (self.cursor, self.has_wrapped) = (self.origin, false);
        }
    }

    /// The next page from the cursor on that may have a hole which no bin shows.
    #[inline(never)]
    fn sweep(&mut self, heap: &impl Pages) -> u32 {
        self.wanted.most = 0;
        if self.pages(heap) >= 2 {
            // Such a hole has empty pages in it, so no other page need be read.
            self.set = Set::EMPTY;
            return sets::empty_run(heap, self.cursor, self.pages(heap) - 1);
        }
        self.set = Set::UNSEEN;
        match self.is_overaligned(heap) {
            true if self.cursor < heap.geometry().page_count() => self.cursor,
            _ => sets::first(heap, Set::UNSEEN, self.cursor),
        }
    }

    /// A page of the first bin that is sure to fit, after skipping so many.
    #[inline(never)]
    fn page_of_bin(&mut self, heap: &impl Pages, skipped: u32) -> u32 {
        let mut bin = heap.geometry().bin(self.sure_length(heap) - 1).wrapping_add(1) + skipped;
        loop {
            bin = sets::next_bin(heap, bin);
            if bin == NONE {
                return NONE;
            }
            // A page stays in its bin when its hole grows, and that hole is better kept for a longer block.
            let most =
                if bin + SLACK < heap.geometry().last_bin() { step_length(bin + SLACK) } else { 0 };
            (self.set, self.wanted.most) = (Set::bin(heap.geometry(), bin), most);
            let page = sets::any(heap, self.set, &mut self.dice);
            if page != NONE {
                return page;
            }
            bin += 1;
        }
    }

    #[inline(never)]
    fn next_page(&mut self, heap: &impl Pages) -> u32 {
        // Rivals for long holes spread less, since a poor fit costs them more.
        let rivals = self.hiding.threads()
            << if heap.geometry().is_long(self.wanted.shape.length) { 4 } else { 7 };
        let crowding = rivals >> highest_bit(heap.geometry().page_count());
        // Only a request that has met many stale pages skips all the bins.
        let longer = heap.geometry().last_bin() - heap.geometry().bin(self.wanted.shape.length);
        let most = if self.misses < 32 { longer } else { 2 * longer };
        let most = if heap.geometry().is_long(self.wanted.shape.length) {
            most.min(12 + 4 * self.losses + self.misses.min(256).pow(2) / 8)
        } else {
            most
        };
        let mut skipped =
            self.dice.below((crowding.min(256) * self.unease() + self.unease() / 2).min(most) + 1);
        let mut page = self.page_of_bin(heap, skipped);
        while (page == NONE) & (skipped > 0) & (self.misses < 32) {
            skipped /= 2;
            page = self.page_of_bin(heap, skipped);
        }
        while page == NONE {
            page = self.sweep(heap);
            if self.has_wrapped & (page >= self.origin) {
                return self.page_of_bin(heap, 0);
            }
            if page == NONE {
                (self.cursor, self.has_wrapped) = (0, true);
            }
        }
        page
    }

    /// Claims a place in a hole of the page, or corrects the hint that has led there.
    #[inline(never)]
    fn visit(&mut self, heap: &impl Pages, page: u32) -> u64 {
        // Lanes in step that claim one hole can all fail, again and again, unless some sit a round out.
        if self.dice.below(1 << (self.losses / 4).min(3)) != 0 {
            return NOWHERE;
        }
        let is_long = heap.geometry().is_long(self.wanted.shape.length);
        let from = if is_long { 0 } else { self.dice.below(heap.geometry().page_grains()) };
        let mut start = match holes::scan(heap, page, &self.wanted, from) {
            Ok(start) => start,
            Err(longest) => {
                self.miss(heap, page, longest);
                return NOWHERE;
            }
        };
        start = self.place_in_hole(heap, start);
        // An extent would cut up the slots that others of its size count on.
        let slot = self
            .take_instead(heap, start)
            .or_else(|| self.take_instead(heap, start + self.wanted.shape.length - 1));
        if let Some(Some(block)) = slot {
            return SLOT + heap.position_of(block);
        }
        let length = self.wanted.shape.length;
        if slot.is_some()
            || !claim::take(heap, start, start + length, heap.geometry().is_long(length))
        {
            self.losses += 1;
            self.start_over(heap);
            return NOWHERE;
        }
        // The next request for a long hole would be one of few, and find many such stale pages.
        if heap.geometry().is_long(self.wanted.shape.length) & (self.set.0 > Set::UNSEEN.0) {
            let bin =
                heap.geometry().bin(holes::survey(heap, page, self.wanted.shape.length).max(1));
            if Set::bin(heap.geometry(), bin).0 > self.set.0 {
                holes::unfile(heap, page, self.set, self.wanted.shape.length);
            }
        }
        start
    }

    /// A block that has a class touches two pages at most.
    #[inline(always)]
    fn take_instead(&self, heap: &impl Pages, position: u64) -> Option<Option<NonNull<u8>>> {
        slabs::take_instead(heap, &self.request, position, self.losses < COURTESIES, self.dice)
    }

    /// Whole lengths apart, blocks of one size waste nothing between them.
    #[inline(never)]
    fn place_in_hole(&mut self, heap: &impl Pages, start: u64) -> u64 {
        let places = self.dice.below(1 << self.losses.saturating_sub(1).saturating_mul(2).min(10));
        if places == 0 {
            return start;
        }
        let reach = start + u64::from(places + 1) * self.wanted.shape.length;
        let (room, length) =
            (holes::over_free(heap, start, reach) - start, self.wanted.shape.length);
        let shift = ilog2(length as usize).saturating_sub(8);
        let fitting = ((room >> shift) as u32).min(1 << 20);
        let fitting = divide_small(fitting, ((length - 1) >> shift) as u32 + 1).min(places + 1);
        // A short hole is better lost than cut in two.
        start + u64::from(self.dice.below(if fitting < 8 { 0 } else { fitting })) * length
    }

    #[inline(never)]
    fn miss(&mut self, heap: &impl Pages, page: u32, longest: u64) {
        self.misses += 1;
        self.steps += u32::from(self.steps > 0);
        if self.set.0 <= Set::UNSEEN.0 {
            self.cursor = page + 1;
        }
        let (state, length) = (heap.state(page), self.sure_length(heap));
        if self.set.0 > Set::UNSEEN.0 {
            sets::file(heap, page, longest);
            holes::unfile(heap, page, self.set, length);
        } else if (self.set == Set::UNSEEN) & !state.is_empty() & !state.has(WATCHED) {
            holes::watch(heap, page, length);
        }
        if (self.misses < 64) & self.misses.is_multiple_of(4) {
            self.start_over(heap);
        }
    }

    /// For a search that has seen the whole heap. Otherwise it starts over.
    #[inline(always)]
    fn gives_up(&mut self, heap: &impl Pages) -> bool {
        let now = Hiding::after_search(heap);
        self.steps += if now == self.hiding { 0 } else { PASS_STEPS };
        if (now == self.hiding) & (now.threads() == 0) | (self.steps >= PATIENCE) {
            return true;
        }
        heap.cx().pause(64 * self.steps.max(PASS_STEPS));
        self.start_over(heap);
        false
    }
}
