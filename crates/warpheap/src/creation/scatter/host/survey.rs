//! Tells the host what lies where in an idle heap.

use core::ops::Range;

use super::Idle;
use crate::creation::scatter::layout::class::QUANTUM;
use crate::creation::scatter::layout::geometry::{Geometry, Page};
use crate::creation::scatter::layout::span::Span;
use crate::creation::scatter::layout::state::SHARED;
use crate::creation::scatter::pages::marks::Mark;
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
        for (page, state) in heap.pages() {
            if let Some(class) = heap.class(state).filter(|_| state.is_slab()) {
                let mut span = heap.span_of(page);
                if !state.is_full_slab() {
                    span.start = heap.slot(page, class, class.slots - 1).start;
                }
                let (slots, used) = (class.slots.into(), state.count().min(class.slots).into());
                visit_up_to(
                    span,
                    Contents::Slab { slot_bytes: class.slot_bytes as usize, slots, used },
                );
            } else if state.is_absent() {
                visit_up_to(heap.span_of(page), Contents::GivenBack);
            } else {
                heap.blocks(page, state).for_each(|block| visit_up_to(block, Contents::Block));
            }
        }
        visit_up_to(Span::new(geometry.end(), 0), Contents::Free);
    }

    fn largest_free_run(metadata: Snapshot<'_>, geometry: &Geometry<Config>) -> usize {
        let mut longest = 0;
        Idle { metadata, geometry }
            .gaps(|_, _| false, |gap| longest = gap.bytes().len().max(longest));
        longest
    }
}

impl<Config: ScatterConfig> Locate for Scatter<Config> {
    fn locate(
        metadata: Snapshot<'_>,
        geometry: &Geometry<Config>,
        offset: usize,
    ) -> Option<Range<usize>> {
        let (heap, position) = (Idle { metadata, geometry }, (offset / QUANTUM as usize) as u64);
        let (page, in_page) = geometry.split(position);
        let state = heap.state(page);
        if let Some(class) = heap.class(state) {
            let slot = class.slot_at(in_page * QUANTUM, geometry.page_bytes());
            if slot < class.slots
                && metadata.word(geometry.slot_word(page, slot / 64)) >> (slot % 64) & 1 != 0
            {
                return Some(heap.slot(page, class, slot).bytes());
            }
        }
        if !state.has(SHARED) || state.is_absent() {
            return None;
        }
        let extent = match heap.extents(page).take_while(|extent| extent.start <= position).last() {
            Some(extent) => extent,
            None => {
                // Only an extent from an earlier page can cover it, and then ends after it.
                let first = |mark| heap.marks(page, mark).next();
                if first(Mark::End).is_some_and(|last| last < position) {
                    return None;
                }
                let is_solid =
                    |page: &Page| heap.state(*page).extent_quanta() == geometry.page_quanta();
                let mut earlier = (0..page.0).rev().map(Page);
                heap.overhang(
                    earlier.find(|page| heap.overhang(*page).is_some() || !is_solid(page))?,
                )?
            }
        };
        (position < extent.end).then(|| extent.bytes())
    }
}

// SAFETY: all its state is in the metadata.
unsafe impl<Config: ScatterConfig> Detached for Scatter<Config> {}
// SAFETY: as for `Detached`.
unsafe impl<Config: ScatterConfig> Restorable for Scatter<Config> {}

// SAFETY: no word moves, and the words of an empty page are zero or only hints. No summary counts
// the heap's end as something taken, so none promises too little once that has moved.
unsafe impl<Config: ScatterConfig> Growth for Scatter<Config> {
    fn growth_step(planned: &Geometry<Config>) -> usize {
        planned.page_bytes() as usize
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
        let headroom = |page| metadata.word(geometry.headroom_word(Page(page)));
        (used + (0..geometry.headrooms()).map(headroom).sum::<u64>() as usize)
            << geometry.page_shift()
    }
}
