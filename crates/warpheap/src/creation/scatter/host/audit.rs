//! The invariants of an idle heap, as code.

use super::Idle;
use crate::creation::scatter::constants::{FAN, GRAIN};
use crate::creation::scatter::extents::hand;
use crate::creation::scatter::layout::bits::ones;
use crate::creation::scatter::layout::class::tag_count;
use crate::creation::scatter::layout::geometry::{Bitmap, Geometry, Growing, Shared};
use crate::creation::scatter::layout::mark;
use crate::creation::scatter::layout::span::Span;
use crate::creation::scatter::layout::state::{MIXED, State, WATCHED};
use crate::creation::scatter::pages::Move;
use crate::creation::scatter::sets::{Node, Set};
use crate::creation::scatter::{Scatter, ScatterConfig, pages};
use crate::platform::Snapshot;
use crate::policy::{Audit, Usage, Violation};

impl<Config: ScatterConfig> Audit for Scatter<Config> {
    fn audit(metadata: Snapshot<'_>, geometry: &Geometry<Config>) -> Result<Usage, Violation> {
        let (heap, mut usage) = (Idle { metadata, geometry }, Usage::default());
        if geometry.page_count() == 0 {
            return Ok(usage);
        }
        let (mut taken_until, mut weight, mut marks) = (0, 0, 0);
        for (page, state) in heap.pages() {
            heap.check_sets(page, state)?;
            if state.is_absent() {
                continue;
            }
            marks += heap.check_bits(page, state)?;
            let word = geometry.state_word(page);
            let reached = taken_until.clamp(heap.span_of(page).start, heap.span_of(page).end);
            heap.check_taken(Span { end: reached, ..heap.span_of(page) }, word)?;
            for block in heap.blocks(page, state, taken_until) {
                require(block.end <= geometry.end(), "a block ends beyond the heap", word)?;
                usage.record(1, block.length() * u64::from(GRAIN));
                taken_until = block.end;
                let first_mark =
                    || metadata.word(geometry.mark_word(block.start)) >> (block.start % 64) & 1;
                if state.has(MIXED) {
                    heap.check_taken(
                        Span { end: block.end.min(heap.span_of(page).end), ..block },
                        word,
                    )?;
                    if first_mark() == 1 {
                        weight += hand::weight(geometry.shift(), block.length());
                        marks -= i64::from(mark::encode(block.length()).count_ones());
                    }
                }
            }
        }
        require(marks == 0, "a mark belongs to no extent", geometry.bitmap(0, Bitmap::Marks))?;
        for (word, value, problem) in [
            (geometry.shared_word(Shared::Tally), weight, "the tally of extents is wrong"),
            (geometry.shared_word(Shared::Hiding), 0, "a search has not ended"),
            (geometry.shared_word(Shared::Loans), 0, "a thread has kept its scratch"),
            (geometry.growing_word(Growing::Left), 0, "a growth has not ended"),
        ] {
            require(metadata.word(word) as u32 == value, problem, word)?;
        }
        let mut outcome = Ok(usage);
        heap.holes(
            |_, _| false,
            |hole| outcome = outcome.and_then(|usage| heap.check_filed(hole).map(|()| usage)),
        );
        outcome
    }
}

fn require(holds: bool, otherwise: &'static str, word: u32) -> Result<(), Violation> {
    if holds { Ok(()) } else { Err(Violation::new(otherwise, word)) }
}

impl<Config: ScatterConfig> Idle<'_, Config> {
    fn has(&self, set: Set, level: u32, page: u32) -> bool {
        let node = Node { level, page };
        set.members(self.metadata.word(set.word(self.geometry, node))) >> node.child() & 1 != 0
    }

    fn is_in(&self, set: Set, state: State) -> bool {
        let class = self.geometry.class_at(state);
        (class.tag == set.0 / 2) & (pages::sets_of::<Config>(class, state) >> (set.0 % 2) & 1 != 0)
    }

    fn leads_to(&self, set: Set, page: u32) -> bool {
        (0..=self.geometry.top()).all(|level| self.has(set, level, page))
    }

    fn check_sets(&self, page: u32, state: State) -> Result<(), Violation> {
        let (word, class) = (self.geometry.state_word(page), self.geometry.class_at(state));
        require(!state.is_empty() || state.0 == 0, "an empty page has a count or a flag", word)?;
        require(state.is_empty() || state.count() > 0, "a page has not been emptied", word)?;
        for (set, is_member) in [(Set::EMPTY, state.is_empty()), (Set::UNSEEN, !state.has(WATCHED))]
        {
            let is_right =
                if is_member { self.leads_to(set, page) } else { !self.has(set, 0, page) };
            require(is_right, "a set is wrong about a page", word)?;
        }
        let sets = pages::sets_of::<Config>(class, state);
        let is_shown = (sets & Move::FRESH == 0 || self.has(Set::fresh(class.tag), 0, page))
            && (sets & Move::HOLED == 0 || self.leads_to(Set::holed(class.tag), page));
        require(is_shown, "a slab is not in its set", word)?;
        if page.is_multiple_of(FAN) {
            for set in
                (Set::fresh(1).0..2 * tag_count::<Config>(self.geometry.page_grains())).map(Set)
            {
                let members =
                    set.members(self.metadata.word(set.word(self.geometry, Node::leaf(page))));
                let is_right =
                    |child| members >> child & 1 == 0 || self.is_in(set, self.state(page + child));
                require(members == 0 || (0..FAN).all(is_right), "a page is in a wrong set", word)?;
            }
        }
        Ok(())
    }

    /// Returns how many marks the page's words have.
    fn check_bits(&self, page: u32, state: State) -> Result<i64, Violation> {
        let (grains, first) =
            (self.geometry.page_grains(), self.geometry.bitmap(page, Bitmap::Slots));
        let word = |bitmap, index| self.metadata.word(self.geometry.bitmap(page, bitmap) + index);
        let count = |bitmap| {
            (0..grains.div_ceil(64)).map(|index| word(bitmap, index).count_ones()).sum::<u32>()
        };
        // Each mark of a single grain has a slot bit, in a slot that is split.
        let is_marked = |slot: &u32| {
            let start = self.span_of(page).start + u64::from(slot * state.kind());
            let mark = self.geometry.grain_mark(start, state);
            mark.is_some_and(|(word, bit)| self.metadata.word(word) & bit != 0)
                && self.next_taken(page, state, slot * state.kind()) == slot * state.kind()
        };
        let slots =
            if state.has(MIXED) && state.is_slab() { grains.div_ceil(state.kind()) } else { 0 };
        let marked = (0..slots).filter(is_marked).count() as u32;
        require(
            count(Bitmap::Slots) + u32::from(state.is_solid()) == state.count() + marked,
            "a count differs from its slot bits",
            first,
        )?;
        let mut free = self.next_bit(page, Bitmap::Grains, 0, grains, true);
        require(free == grains || state.has(MIXED), "a plain page has a split slot", first)?;
        while free < grains {
            let unit = self.geometry.unit(state);
            let (slot, end) = (free / unit, grains.min((free / unit + 1) * unit));
            require(
                word(Bitmap::Slots, slot / 64) >> (slot % 64) & ones(1) != 0,
                "a free slot is split",
                first,
            )?;
            let is_joined = self.next_bit(page, Bitmap::Grains, slot * unit, end, false) < end;
            require(is_joined, "a split slot is wholly free", first)?;
            free = self.next_bit(page, Bitmap::Grains, end, grains, true);
        }
        Ok(count(Bitmap::Marks).into())
    }

    /// For a block's part of one page.
    fn check_taken(&self, part: Span, word: u32) -> Result<(), Violation> {
        if part.length() == 0 {
            return Ok(());
        }
        let (page, from) = self.geometry.split(part.start);
        let (state, until) = (self.state(page), from + part.length() as u32);
        require(state.has(MIXED), "an extent reaches into a plain page", word)?;
        let slots = (from / self.geometry.unit(state), until.div_ceil(self.geometry.unit(state)));
        let is_taken = self.next_bit(page, Bitmap::Slots, slots.0, slots.1, false) == slots.1
            && self.next_bit(page, Bitmap::Grains, from, until, true) == until;
        require(is_taken || state.is_solid(), "a part of a block is free", word)
    }

    /// The rule of the bins.
    fn check_filed(&self, hole: Span) -> Result<(), Violation> {
        let mut touched = self.geometry.split(hole.start).0..=self.geometry.split(hole.end - 1).0;
        let word = self.geometry.state_word(*touched.start());
        let is_filed = |page, bin: u32| {
            self.leads_to(Set::bin(self.geometry, bin), page)
                && self.metadata.word(self.geometry.shared_word(Shared::Bins) + bin / 64)
                    >> (bin % 64)
                    & 1
                    != 0
        };
        let bins = self.geometry.bin(hole.length())..=self.geometry.last_bin();
        let is_found =
            |page| !self.state(page).has(WATCHED) || bins.clone().any(|bin| is_filed(page, bin));
        require(touched.any(is_found), "no search would find a hole", word)
    }
}
