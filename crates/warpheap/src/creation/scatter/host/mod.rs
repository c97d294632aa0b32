//! What only the host runs, on a copy of the metadata of an idle heap.

mod audit;
mod available;
mod sizing;
mod survey;

use super::ScatterConfig;
use super::layout::class::{Class, QUANTUM};
use super::layout::geometry::{Geometry, MARKS_PER_WORD, Page};
use super::layout::span::Span;
use super::layout::state::{SHARED, State, Tag};
use super::pages::marks;
use crate::platform::Snapshot;

/// An idle heap. It is read more plainly than kernels read it, so that each checks the other.
struct Idle<'a, Config> {
    metadata: Snapshot<'a>,
    geometry: &'a Geometry<Config>,
}

/// The positions of a word's set bits.
fn set_bits(mut word: u64) -> impl Iterator<Item = u32> {
    core::iter::from_fn(move || {
        let bit = (word != 0).then(|| word.trailing_zeros())?;
        word &= word - 1;
        Some(bit)
    })
}

impl<Config: ScatterConfig> Idle<'_, Config> {
    fn state(&self, page: Page) -> State {
        State(self.metadata.word(self.geometry.state_word(page)))
    }

    fn pages(&self) -> impl Iterator<Item = (Page, State)> {
        (0..self.geometry.page_count()).map(|page| (Page(page), self.state(Page(page))))
    }

    fn span_of(&self, page: Page) -> Span {
        Span::new(self.geometry.start_of(page.node()), self.geometry.page_quanta().into())
    }

    fn class(&self, state: State) -> Option<Class> {
        (state.tag() != Tag::NONE && !state.is_absent()).then(|| self.geometry.class(state.tag()))
    }

    fn slot(&self, page: Page, class: Class, slot: u32) -> Span {
        let offset = class.slot_offset(slot, self.geometry.page_bytes()) / QUANTUM;
        Span::new(self.span_of(page).start + u64::from(offset), (class.slot_bytes / QUANTUM).into())
    }

    /// A page's live slots, in address order.
    fn slots(&self, page: Page, state: State) -> impl Iterator<Item = Span> {
        self.class(state).into_iter().flat_map(move |class| {
            (0..class.slots.div_ceil(64)).rev().flat_map(move |word| {
                let bits = self.metadata.word(self.geometry.slot_word(page, word));
                let slots = set_bits(bits.reverse_bits()).map(move |bit| word * 64 + 63 - bit);
                slots
                    .filter(move |slot| *slot < class.slots)
                    .map(move |slot| self.slot(page, class, slot))
            })
        })
    }

    /// The positions of a page's start marks or end marks, in order.
    fn marks(&self, page: Page, mark: marks::Mark) -> impl Iterator<Item = u64> {
        let guide = move |word| self.metadata.word(self.geometry.guide_word(page, word));
        let words = (0..self.geometry.guide_words_per_page())
            .flat_map(move |word| set_bits(guide(word)).map(move |bit| word * 64 + bit));
        words.filter(|word| *word < self.geometry.mark_words_per_page()).flat_map(move |word| {
            let half =
                (self.metadata.word(self.geometry.mark_word(page, word)) >> mark as u32) as u32;
            let first = self.span_of(page).start + u64::from(word * MARKS_PER_WORD);
            set_bits(half.into()).map(move |bit| first + u64::from(bit))
        })
    }

    fn overhang(&self, page: Page) -> Option<Span> {
        marks::overhang(
            self.metadata.word(self.geometry.overhang_word(page)),
            self.span_of(page).start,
        )
    }

    /// The extents that start in a shared page, in order.
    fn extents(&self, page: Page) -> impl Iterator<Item = Span> {
        let mut ends = self.marks(page, marks::Mark::End);
        self.marks(page, marks::Mark::Start).map(move |start| {
            let end = ends.find(|last| *last >= start).map(|last| last + 1);
            let end = end.or_else(|| Some(self.overhang(page)?.end)).unwrap_or(start + 1);
            Span { start, end: end.clamp(start + 1, self.geometry.end()) }
        })
    }

    /// The blocks that start in a page, in order.
    fn blocks(&self, page: Page, state: State) -> impl Iterator<Item = Span> {
        let mut slots = self.slots(page, state).peekable();
        let has_marks = state.has(SHARED) && !state.is_absent();
        let mut extents = has_marks.then(|| self.extents(page)).into_iter().flatten().peekable();
        core::iter::from_fn(move || {
            let limit = extents.peek().map_or(u64::MAX, |extent| extent.start);
            slots.next_if(|slot| slot.start < limit).or_else(|| extents.next())
        })
    }

    /// Visits the gaps in order. A full slab has none, and nor has a page that `is_spoken_for`.
    fn gaps(&self, is_spoken_for: impl Fn(Page, State) -> bool, mut visit: impl FnMut(Span)) {
        let mut taken_until = 0;
        let mut take = |span: Span| {
            if taken_until < span.start {
                visit(Span { start: taken_until, end: span.start });
            }
            taken_until = taken_until.max(span.end);
        };
        for (page, state) in self.pages() {
            if state.is_full_slab() || is_spoken_for(page, state) {
                take(self.span_of(page));
            } else if state.extent_quanta() == self.geometry.page_quanta() {
                take(self.span_of(page));
                self.overhang(page).into_iter().for_each(&mut take);
            } else {
                self.blocks(page, state).for_each(&mut take);
            }
        }
        take(Span::new(self.geometry.end(), 0));
    }
}
