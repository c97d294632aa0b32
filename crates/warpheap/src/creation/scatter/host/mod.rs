//! What only the host runs, on a copy of the metadata of an idle heap.

mod audit;
mod available;
mod sizing;
mod survey;

use super::ScatterConfig;
use super::layout::geometry::{Bitmap, Geometry};
use super::layout::mark;
use super::layout::span::Span;
use super::layout::state::{MIXED, State};
use crate::platform::Snapshot;

/// An idle heap. It is read more plainly than kernels read it, so that each checks the other.
struct Idle<'a, Config> {
    metadata: Snapshot<'a>,
    geometry: &'a Geometry<Config>,
}

impl<Config: ScatterConfig> Idle<'_, Config> {
    fn state(&self, page: u32) -> State {
        State(self.metadata.word(self.geometry.state_word(page)))
    }

    fn pages(&self) -> impl Iterator<Item = (u32, State)> {
        (0..self.geometry.page_count()).map(|page| (page, self.state(page)))
    }

    fn span_of(&self, page: u32) -> Span {
        Span::new(self.geometry.start_of(page), self.geometry.page_grains().into())
    }

    /// The first bit of a page's bitmap from `from` on that is `set`, or else `end`.
    fn next_bit(&self, page: u32, bitmap: Bitmap, mut from: u32, end: u32, set: bool) -> u32 {
        while from < end {
            let word = self.metadata.word(self.geometry.bitmap(page, bitmap) + from / 64);
            let later = (if set { word } else { !word }) >> (from % 64);
            if later != 0 {
                return end.min(from + later.trailing_zeros());
            }
            from = (from | 63) + 1;
        }
        end
    }

    /// The first grain of a page from `from` on that is taken, or else the page's end.
    fn next_taken(&self, page: u32, state: State, mut from: u32) -> u32 {
        let (unit, end) = (self.geometry.unit(state), self.geometry.page_grains());
        if state.is_solid() {
            return from;
        }
        while !state.is_empty() && from < end {
            let slot = self.next_bit(page, Bitmap::Slots, from / unit, end.div_ceil(unit), true);
            let start = (slot * unit).clamp(from, end);
            from = if state.has(MIXED) {
                self.next_bit(page, Bitmap::Grains, start, end, false)
            } else {
                start
            };
            if from == start {
                return from;
            }
        }
        end
    }

    /// The block that starts at a grain of a page.
    fn block_at(&self, page: u32, state: State, grain: u32) -> Span {
        let start = self.span_of(page).start + u64::from(grain);
        let marks = |at: u64| match at & !63 < self.geometry.end() {
            true => self.metadata.word(self.geometry.mark_word(at)),
            false => 0,
        };
        let length = if state.has(MIXED) { mark::decode(start, marks) } else { 1 };
        let is_unmarked = |(word, bit)| !state.has(MIXED) || self.metadata.word(word) & bit == 0;
        let is_slot =
            length == 1 && self.geometry.grain_mark(start, state).is_some_and(is_unmarked);
        Span::new(start, if is_slot { state.kind().into() } else { length.max(1) })
    }

    /// The blocks of a page that has memory, from a position on where none is cut.
    fn blocks(&self, page: u32, state: State, mut from: u64) -> impl Iterator<Item = Span> {
        let whole = self.span_of(page);
        core::iter::from_fn(move || {
            let grain = (from.clamp(whole.start, whole.end) - whole.start) as u32;
            let grain = self.next_taken(page, state, grain);
            let block =
                (grain < self.geometry.page_grains()).then(|| self.block_at(page, state, grain))?;
            from = block.end;
            Some(block)
        })
    }

    /// Visits the holes in order. A page that `is_spoken_for` has none.
    fn holes(&self, is_spoken_for: impl Fn(u32, State) -> bool, mut visit: impl FnMut(Span)) {
        let mut start = 0;
        let mut take = |from: u64, until: u64| {
            if start < from {
                visit(Span { start, end: from });
            }
            start = until;
        };
        for (page, state) in self.pages() {
            let (whole, unit, end) =
                (self.span_of(page), self.geometry.unit(state), self.geometry.page_grains());
            if state.is_solid() || is_spoken_for(page, state) {
                take(whole.start, whole.end);
                continue;
            }
            let mut taken = self.next_taken(page, state, 0);
            while taken < end {
                let slot =
                    self.next_bit(page, Bitmap::Slots, taken / unit, end.div_ceil(unit), false);
                let mut free = end.min(slot * unit);
                if state.has(MIXED) {
                    free = self.next_bit(page, Bitmap::Grains, taken, free, true);
                }
                take(whole.start + u64::from(taken), whole.start + u64::from(free));
                taken = self.next_taken(page, state, free);
            }
        }
        take(self.geometry.end(), 0);
    }
}
