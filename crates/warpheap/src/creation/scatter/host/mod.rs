//! What only the host runs, on a copy of the metadata of an idle heap.

mod audit;
mod available;
mod sizing;
mod survey;

use super::constants::PARTS;
use super::extents::length;
use super::layout::bits::{low_bits, ones};
use super::layout::geometry::{Geometry, MARKS_PER_WORD};
use super::layout::node::Page;
use super::layout::span::Span;
use super::layout::state::State;
use crate::platform::{Snapshot, counts};

/// An idle heap. It is read more plainly than kernels read it, so that each checks the other.
#[derive(Clone, Copy)]
struct Idle<'a> {
    metadata: Snapshot<'a>,
    geometry: &'a Geometry,
}

/// The two halves of a word of marks.
#[derive(Clone, Copy)]
enum Mark {
    Taken,
    End,
}

/// The positions of a word's set bits.
fn set_bits(mut word: u64) -> impl Iterator<Item = u32> {
    core::iter::from_fn(move || {
        let bit = (word != 0).then(|| counts::trailing_zeros(word))?;
        word &= word - 1;
        Some(bit)
    })
}

impl Idle<'_> {
    fn state(self, page: Page) -> State {
        State(self.metadata.word(self.geometry.state_word(page)))
    }

    fn pages(self) -> impl Iterator<Item = (Page, State)> {
        (0..self.geometry.page_count()).map(move |page| (Page(page), self.state(Page(page))))
    }

    fn span_of(self, page: Page) -> Span {
        Span::new(self.geometry.start_of(page), self.geometry.page_quanta().into())
    }

    fn has_slot_bit(self, page: Page, bit: u32) -> bool {
        self.metadata.word(self.geometry.slot_word(page, bit / 64)) >> (bit % 64) & 1 != 0
    }

    /// A page's live slots, in order.
    fn slots(self, page: Page, state: State) -> impl Iterator<Item = Span> {
        let class = state.tag().is_class().then(|| self.geometry.class(state.tag()));
        let (slots, quanta) = class.map_or((0, 0), |class| (class.slots, u64::from(class.quanta)));
        (0..slots.div_ceil(64)).flat_map(move |word| {
            let bits = self.metadata.word(self.geometry.slot_word(page, word));
            set_bits(bits & ones(slots - word * 64)).map(move |bit| {
                Span::new(self.span_of(page).start + u64::from(word * 64 + bit) * quanta, quanta)
            })
        })
    }

    /// The positions in `span` that have such a mark, in order.
    fn marks(self, span: Span, mark: Mark) -> impl Iterator<Item = u64> {
        let (per_word, end) = (u64::from(MARKS_PER_WORD), span.end.min(self.geometry.end()));
        (span.start / per_word..end.div_ceil(per_word)).flat_map(move |word| {
            let (first, (page, offset)) = (word * per_word, self.geometry.split(word * per_word));
            let word = self.metadata.word(self.geometry.mark_word(page, offset / MARKS_PER_WORD));
            let [from, to] =
                [span.start, end].map(|at| at.saturating_sub(first).min(per_word) as u32);
            let half = (word >> (mark as u32 * MARKS_PER_WORD)) as u32;
            set_bits((half & low_bits(to) & !low_bits(from)).into())
                .map(move |bit| first + u64::from(bit))
        })
    }

    fn has_mark(self, position: u64, mark: Mark) -> bool {
        self.marks(Span::new(position, 1), mark).next().is_some()
    }

    /// The large extent that starts in the same part of a page as `position`.
    fn large_extent(self, position: u64) -> Option<Span> {
        let (page, offset) = self.geometry.split(position);
        let (start, length) =
            length::decode(self.metadata.word(self.geometry.length_word(page, offset)));
        (length > 0).then(|| Span::new(self.span_of(page).start + u64::from(start), length))
    }

    /// The large extents that start in a page, in order.
    fn large_extents(self, page: Page) -> impl Iterator<Item = Span> {
        let (start, part) = (self.span_of(page).start, self.geometry.part_quanta());
        (0..PARTS.into()).filter_map(move |index: u64| self.large_extent(start + index * part))
    }

    fn small_extent(self, start: u64) -> Span {
        let last = self.marks(Span::new(start, self.geometry.part_quanta()), Mark::End).next();
        Span { start, end: last.unwrap_or(start) + 1 }
    }

    /// The blocks that start in a page, in order. One from an earlier page reaches to `from`.
    fn blocks(self, page: Page, state: State, from: u64) -> impl Iterator<Item = Span> {
        let span = self.span_of(page);
        let has_extents =
            !(state.is_open_slab() | state.is_empty() | state.is_absent()) & (from < span.end);
        let mut large =
            has_extents.then(|| self.large_extents(page)).into_iter().flatten().peekable();
        let mut start = from.max(span.start);
        let extents = core::iter::from_fn(move || {
            let end = large.peek().map_or(span.end, |extent| extent.start);
            let marked =
                state.is_pinned().then(|| self.marks(Span { start, end }, Mark::Taken).next());
            let extent =
                marked.flatten().map(|at| self.small_extent(at)).or_else(|| large.next())?;
            start = start.max(extent.end);
            Some(extent)
        });
        let (mut slots, mut extents) = (self.slots(page, state).peekable(), extents.peekable());
        core::iter::from_fn(move || {
            let limit = extents.peek().map_or(u64::MAX, |extent| extent.start);
            slots.next_if(|slot| slot.start < limit).or_else(|| extents.next())
        })
    }

    /// Visits the holes in order. A page that `is_spoken_for` has none.
    fn holes(self, is_spoken_for: impl Fn(State) -> bool, mut visit: impl FnMut(Span)) {
        let mut taken_until = 0;
        let mut take = |taken_until: &mut u64, span: Span| {
            if *taken_until < span.start {
                visit(Span { start: *taken_until, end: span.start });
            }
            *taken_until = span.end.max(*taken_until);
        };
        for (page, state) in self.pages() {
            let class = state.is_open_slab().then(|| self.geometry.class(state.tag()));
            if state.is_absent() || is_spoken_for(state) {
                take(&mut taken_until, self.span_of(page));
            } else if let Some(class) = class.filter(|class| class.slots == state.count()) {
                let length = (class.slots * class.quanta).into();
                take(&mut taken_until, Span::new(self.span_of(page).start, length));
            } else {
                self.blocks(page, state, taken_until)
                    .for_each(|block| take(&mut taken_until, block));
            }
        }
        take(&mut taken_until, Span::new(self.geometry.end(), 0));
    }
}
