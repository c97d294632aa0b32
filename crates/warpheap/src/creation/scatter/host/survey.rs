//! Tells the host what lies where in an idle heap.

use core::ops::Range;

use super::Idle;
use crate::creation::scatter::constants::GRAIN;
use crate::creation::scatter::layout::geometry::{Geometry, HEADROOMS, LINE_WORDS, Shared};
use crate::creation::scatter::layout::span::Span;
use crate::creation::scatter::layout::state::MIXED;
use crate::creation::scatter::{Scatter, ScatterConfig};
use crate::platform::Snapshot;
use crate::policy::{Contents, Detached, Growth, HighWater, Locate, Restorable, Survey};

impl<Config: ScatterConfig> Survey for Scatter<Config> {
    fn survey(
        metadata: Snapshot<'_>,
        geometry: &Geometry<Config>,
        mut visit: impl FnMut(Range<usize>, Contents),
    ) {
        let (heap, mut visited) = (Idle { metadata, geometry }, 0);
        let mut visit_up_to = |span: Span, contents| {
            let start = span.start.max(visited);
            for (span, contents) in [
                (Span { start: visited, end: start }, Contents::Free),
                (Span { start, ..span }, contents),
            ] {
                if span.length() > 0 {
                    visit(span.bytes(), contents);
                    visited = span.end;
                }
            }
        };
        let mut taken_until = 0;
        for (page, state) in heap.pages() {
            if state.is_slab() && !state.has(MIXED) {
                let (class, mut span) = (geometry.class(state.kind()), heap.span_of(page));
                if state.count() < class.slots {
                    span.end = span.start + u64::from(class.slots * class.unit);
                }
                let (slots, used) = (class.slots.into(), state.count().min(class.slots).into());
                let slot_bytes = (class.unit * GRAIN) as usize;
                visit_up_to(span, Contents::Slab { slot_bytes, slots, used });
            } else if state.is_absent() {
                visit_up_to(heap.span_of(page), Contents::GivenBack);
            } else {
                for block in heap.blocks(page, state, taken_until) {
                    taken_until = block.end.min(geometry.end());
                    visit_up_to(Span { end: taken_until, ..block }, Contents::Block);
                }
            }
        }
        visit_up_to(Span::new(geometry.end(), 0), Contents::Free);
    }

    fn largest_free_run(metadata: Snapshot<'_>, geometry: &Geometry<Config>) -> usize {
        let mut longest = 0;
        Idle { metadata, geometry }.holes(
            |_, _| false,
            |hole| longest = geometry.longest_within(hole.length()).max(longest),
        );
        Span::new(0, longest).bytes().len()
    }
}

impl<Config: ScatterConfig> Locate for Scatter<Config> {
    fn locate(
        metadata: Snapshot<'_>,
        geometry: &Geometry<Config>,
        offset: usize,
    ) -> Option<Range<usize>> {
        let (heap, position) = (Idle { metadata, geometry }, (offset / GRAIN as usize) as u64);
        let (page, grain) = geometry.split(position);
        let state = heap.state(page);
        if state.is_absent() || heap.next_taken(page, state, grain) != grain {
            return None;
        }
        if !state.has(MIXED) {
            return Some(heap.block_at(page, state, grain - grain % state.kind()).bytes());
        }
        // Only a block's start tells its length, so it reads on from a page that no block reaches into.
        let is_fresh_start = |&page: &u32| {
            let before = page.checked_sub(1).map(|before| (before, heap.state(before)));
            before.is_none_or(|(before, state)| {
                let last = geometry.page_grains() - 1;
                !state.has(MIXED) || heap.next_taken(before, state, last) != last
            }) || !heap.state(page).has(MIXED)
        };
        let mut taken_until = 0;
        for page in (0..=page).rfind(is_fresh_start)?..=page {
            for block in heap.blocks(page, heap.state(page), taken_until) {
                taken_until = block.end;
                if position < block.end {
                    return Some(block.bytes());
                }
            }
        }
        None
    }
}

// SAFETY: all its state is in the metadata.
unsafe impl<Config: ScatterConfig> Detached for Scatter<Config> {}
// SAFETY: as for `Detached`.
unsafe impl<Config: ScatterConfig> Restorable for Scatter<Config> {}

// SAFETY: no word moves, and the words of an empty page are zero or only hints. The new pages are not
// watched, so a search finds the hole that they make longer.
unsafe impl<Config: ScatterConfig> Growth for Scatter<Config> {
    fn growth_step(planned: &Geometry<Config>) -> usize {
        1 << planned.page_shift()
    }

    fn limited(planned: &Geometry<Config>, bytes: usize) -> Geometry<Config> {
        planned.limited(bytes)
    }
}

impl<Config: ScatterConfig> HighWater for Scatter<Config> {
    fn high_water_mark(metadata: Snapshot<'_>, geometry: &Geometry<Config>) -> usize {
        if geometry.page_count() == 0 {
            return 0;
        }
        let heap = Idle { metadata, geometry };
        let used =
            heap.pages().filter(|(_, state)| !state.is_empty() && !state.is_absent()).count();
        let headroom =
            |line| metadata.word(geometry.shared_word(Shared::Headroom) + line * LINE_WORDS);
        (used + (0..HEADROOMS).map(headroom).sum::<u64>() as usize) << geometry.page_shift()
    }
}
