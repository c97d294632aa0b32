//! The invariants of an idle heap, as code.

use super::Idle;
use crate::creation::scatter::index::sets;
use crate::creation::scatter::layout::bits::ones;
use crate::creation::scatter::layout::class::tag_count;
use crate::creation::scatter::layout::geometry::{
    FAN, Geometry, Growing, Lending, Node, PAGE, Page, REGION, Shared, ZONE,
};
use crate::creation::scatter::layout::span::Span;
use crate::creation::scatter::layout::state::{Change, HELD, SHARED, State, Tag, WATCHED};
use crate::creation::scatter::layout::summary::{BUSY, RISEN, Summary, UNSEEN};
use crate::creation::scatter::pages::marks::Mark;
use crate::creation::scatter::{Scatter, ScatterConfig};
use crate::platform::Snapshot;
use crate::policy::{Audit, Usage, Violation};

impl<Config: ScatterConfig> Audit for Scatter<Config> {
    fn audit(metadata: Snapshot<'_>, geometry: &Geometry<Config>) -> Result<Usage, Violation> {
        let mut auditor =
            Auditor { heap: Idle { metadata, geometry }, usage: Usage::default(), taken_until: 0 };
        for index in 0..geometry.node_count(REGION) {
            auditor.check_node(Node { level: REGION, index })?;
        }
        if geometry.page_count() > 0 {
            for word in [Shared::Rover, Shared::Seekers, Shared::Waiting, Shared::RunOut]
                .map(|word| geometry.shared_word(word))
            {
                require(metadata.word(word) == 0, "a search has not ended", word)?;
            }
            let word = geometry.growing_word(Growing::Left);
            require(metadata.word(word) == 0, "a growth has not ended", word)?;
            let word = geometry.lending_word(Lending::Threads);
            require(metadata.word(word) == 0, "a thread has kept its scratch", word)?;
        }
        Ok(auditor.usage)
    }
}

struct Auditor<'a, Config> {
    heap: Idle<'a, Config>,
    usage: Usage,
    /// Where the last block so far ends.
    taken_until: u64,
}

fn require(holds: bool, otherwise: &'static str, word: u32) -> Result<(), Violation> {
    if holds { Ok(()) } else { Err(Violation::new(otherwise, word)) }
}

/// Whether a summary offers each gap that the true one has.
fn promises_all(summary: Summary, truth: Summary) -> bool {
    if summary.is_blank() || truth.is_blank() {
        return summary.is_blank();
    }
    // A block that the summary does not know of cuts off part of what it takes for an end's gap.
    let longest = summary
        .longest
        .max(summary.first.saturating_sub(truth.first))
        .max(truth.last.saturating_sub(summary.last));
    summary.first >= truth.first && summary.last <= truth.last && longest >= truth.longest
}

impl<Config: ScatterConfig> Auditor<'_, Config> {
    /// Checks a node and all below it, and returns its true summary.
    fn check_node(&mut self, node: Node) -> Result<Summary, Violation> {
        if node.level == PAGE {
            return self.check_page(Page(node.index));
        }
        let Idle { metadata, geometry } = self.heap;
        let mut truth = Summary::default();
        for place in 0..node.children_below(geometry.page_count()) {
            let (child, start) = (
                self.check_node(node.child(place))?,
                place << geometry.quanta_shift(node.level - 1),
            );
            if !child.is_blank() {
                truth = truth.with_taken(start + child.first, start + child.last);
                truth.longest = truth.longest.max(child.longest);
            }
        }
        self.check_sets(node)?;
        let at = geometry.node_word(node);
        let (summary, doubts) = Summary::of_node_words(metadata.word(at), metadata.word(at + 1));
        require(metadata.word(at) as u32 & BUSY == 0, "a node is still taken", at)?;
        let is_sound = doubts & (RISEN | UNSEEN) != 0 || promises_all(summary, truth);
        require(is_sound, "the gap tree hides room", at)?;
        Ok(truth)
    }

    fn check_page(&mut self, page: Page) -> Result<Summary, Violation> {
        let Idle { metadata, geometry } = self.heap;
        let state = self.heap.state(page);
        let (at, span) = (geometry.state_word(page), self.heap.span_of(page));
        if state.is_absent() {
            let is_clean = state == State::absent(geometry.page_quanta());
            require(is_clean && self.taken_until <= span.start, "an absent page is in use", at)?;
            return Ok(Summary::solid(geometry.page_quanta()));
        }
        self.check_slots(page, state)?;
        self.check_marks(page, state)?;

        let offset = |position: u64| (position.clamp(span.start, span.end) - span.start) as u32;
        let mut taken = offset(self.taken_until);
        let mut truth = Summary::solid(taken);
        for block in self.heap.blocks(page, state) {
            require(block.start >= self.taken_until, "two blocks overlap", at)?;
            truth = truth.with_taken(offset(block.start), offset(block.end));
            (taken, self.taken_until) =
                (taken + offset(block.end) - offset(block.start), block.end);
            self.usage.record(1, block.bytes().len() as u64);
        }
        let in_slots: u64 =
            self.heap.class(state).map_or(0, |class| self.heap.slot(page, class, 0).length())
                * u64::from(state.count());
        require(
            u64::from(taken) == in_slots + u64::from(state.extent_quanta()),
            "a page's count differs from its extents",
            at,
        )?;
        if state.is_full_slab() {
            return Ok(Summary::solid(geometry.page_quanta()));
        }
        let summary = Summary::of_page_word(metadata.word(geometry.page_summary_word(page)));
        let is_read = state.has(WATCHED) && state.extent_quanta() < geometry.page_quanta();
        require(!is_read || promises_all(summary, truth), "a page's summary hides room", at + 1)?;
        Ok(truth)
    }

    /// A page's count equals its slot bits, and a page with nothing in it is empty.
    fn check_slots(&self, page: Page, state: State) -> Result<(), Violation> {
        let Idle { metadata, geometry } = self.heap;
        let at = self.heap.geometry.state_word(page);
        let tags = 4..tag_count::<Config>(geometry.page_shift());
        require(
            state.tag() == Tag::NONE || tags.contains(&state.tag().0),
            "a page has an unknown tag",
            at,
        )?;
        require(!state.has(HELD), "a page is still held", at)?;
        require(!state.is_deserted(), "a page holds nothing but is not empty", at)?;
        // A tenant's free may be counted after the extent that grew over it has emptied the page.
        let with_frees = State::EMPTY
            .after(Change::free_slots(state.frees()))
            .after(Change::arrive(state.frees()));
        require(!state.is_empty() || state == with_frees, "an empty page has a count", at)?;
        let slots = self.heap.class(state).map_or(0, |class| class.slots);
        require(!state.is_slab() || slots == state.slots(), "a slab has the wrong size", at)?;
        let mut live = 0;
        for word in 0..geometry.slot_words_per_page() {
            let index = geometry.slot_word(page, word);
            let bits = metadata.word(index);
            require(
                bits & !ones(slots.saturating_sub(word * 64)) == 0,
                "a bit is set that has no slot",
                index,
            )?;
            live += bits.count_ones();
        }
        require(live == state.count(), "a page's count differs from its live slots", at)
    }

    /// The guide leads to every mark, and the marks are those of whole extents.
    fn check_marks(&self, page: Page, state: State) -> Result<(), Violation> {
        let Idle { metadata, geometry } = self.heap;
        let span = self.heap.span_of(page);
        for word in 0..geometry.mark_words_per_page() {
            let at = geometry.mark_word(page, word);
            if metadata.word(at) != 0 {
                let is_guided =
                    metadata.word(geometry.guide_word(page, word / 64)) >> (word % 64) & 1 != 0;
                require(state.has(SHARED) && is_guided, "a mark cannot be found", at)?;
            }
        }
        let incoming =
            Some(Span { end: self.taken_until, ..span }).filter(|span| span.length() > 0);
        let extents = || incoming.into_iter().chain(self.heap.extents(page));
        let ends = extents().filter(|extent| extent.end <= span.end).map(|extent| extent.end - 1);
        let at = geometry.overhang_word(page);
        require(
            ends.eq(self.heap.marks(page, Mark::End)),
            "an end mark has no extent, or an extent none",
            at,
        )?;
        let outgoing = self.heap.extents(page).find(|extent| extent.end > span.end);
        require(outgoing == self.heap.overhang(page), "an overhang disagrees with the marks", at)
    }

    /// A node's set words are exact.
    fn check_sets(&self, node: Node) -> Result<(), Violation> {
        let Idle { metadata, geometry } = self.heap;
        let count = node.children_below(geometry.page_count());
        let states: [State; FAN as usize] = core::array::from_fn(|place| match place as u32 {
            place if node.level == ZONE && place < count => {
                self.heap.state(Page(node.child(place).index))
            }
            _ => State::EMPTY,
        });
        (0..tag_count::<Config>(geometry.page_shift())).map(Tag).try_for_each(|tag| {
            let bits = |place: u32| match states[place as usize] {
                _ if node.level != ZONE => sets::digest(
                    tag,
                    node.level - 1,
                    metadata.word(geometry.set_word(tag, node.child(place))),
                ),
                state if tag == Tag::NONE => (!state.is_empty()).into(),
                state if state.tag() == tag => sets::room_bits(state),
                _ => 0,
            };
            let (set, at) = (
                (0..count)
                    .fold(0, |set, place| set | sets::in_parent(node.child(place), bits(place))),
                geometry.set_word(tag, node),
            );
            require(metadata.word(at) == set, "a set disagrees with what is below it", at)
        })
    }
}
