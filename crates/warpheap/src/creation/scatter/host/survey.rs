//! Tells the host what lies where in an idle heap.

use core::ops::Range;

use super::{Idle, Mark};
use crate::creation::scatter::constants::QUANTUM;
use crate::creation::scatter::layout::geometry::Geometry;
use crate::creation::scatter::layout::node::Page;
use crate::creation::scatter::layout::span::Span;
use crate::creation::scatter::layout::state::Tag;
use crate::creation::scatter::{Scatter, ScatterConfig};
use crate::platform::Snapshot;
use crate::policy::{Contents, Detached, Growth, HighWater, Locate, Restorable, Survey};

impl<Config: ScatterConfig> Survey for Scatter<Config> {
    fn survey(
        metadata: Snapshot<'_>,
        geometry: &Geometry,
        mut visit: impl FnMut(Range<usize>, Contents),
    ) {
        let (heap, mut visited) = (Idle { metadata, geometry }, 0);
        let mut visit_up_to = |visited: &mut u64, span: Span, contents| {
            let start = span.start.max(*visited);
            for (span, contents) in [
                (Span { start: *visited, end: start }, Contents::Free),
                (Span { start, ..span }, contents),
            ] {
                if span.start < span.end {
                    visit(span.bytes(), contents);
                    *visited = span.end;
                }
            }
        };
        for (page, state) in heap.pages() {
            if state.is_open_slab() {
                let class = geometry.class(state.tag());
                let (slots, used) = (class.slots.into(), state.count().min(class.slots).into());
                let slot_bytes = (class.quanta * QUANTUM) as usize;
                visit_up_to(
                    &mut visited,
                    heap.span_of(page),
                    Contents::Slab { slot_bytes, slots, used },
                );
            } else if state.is_absent() {
                visit_up_to(&mut visited, heap.span_of(page), Contents::GivenBack);
            } else {
                for block in heap.blocks(page, state, visited) {
                    visit_up_to(&mut visited, block, Contents::Block);
                }
            }
        }
        visit_up_to(&mut visited, Span::new(geometry.end(), 0), Contents::Free);
    }

    fn largest_free_run(metadata: Snapshot<'_>, geometry: &Geometry) -> usize {
        let mut longest = 0;
        Idle { metadata, geometry }.holes(
            |_| false,
            |hole| {
                let grain = geometry.rounding_of(hole.length());
                let in_grains = (hole.end & !grain).saturating_sub((hole.start + grain) & !grain);
                let small = hole.length().min(geometry.part_quanta());
                longest = Span::new(0, in_grains.max(small)).bytes().len().max(longest);
            },
        );
        longest
    }
}

impl<Config: ScatterConfig> Locate for Scatter<Config> {
    fn locate(metadata: Snapshot<'_>, geometry: &Geometry, offset: usize) -> Option<Range<usize>> {
        let (heap, position) = (Idle { metadata, geometry }, (offset / QUANTUM as usize) as u64);
        let (page, in_page) = geometry.split(position);
        let tag = heap.state(page).tag();
        if tag.is_class() {
            let quanta = geometry.class(tag).quanta;
            if heap.has_slot_bit(page, in_page / quanta) {
                return Some(
                    Span::new(position - u64::from(in_page % quanta), quanta.into()).bytes(),
                );
            }
        }
        heap.is_in_extent(position).then(|| heap.extent_over(position).bytes())
    }
}

impl Idle<'_> {
    fn is_in_extent(self, position: u64) -> bool {
        let (page, offset) = self.geometry.split(position);
        let state = self.state(page);
        state.tag() == Tag::WHOLE
            || state.tag() == Tag::GRAINED
                && self.has_slot_bit(page, offset >> self.geometry.grain_shift())
            || state.is_pinned() && self.has_mark(position, Mark::Taken)
    }

    /// Goes back a part of a page at a time, to where a large extent starts or none can reach over.
    fn extent_over(self, position: u64) -> Span {
        let (part, mut large_end) = (self.geometry.part_quanta(), 0);
        for start in (0..=position / part).rev().map(|index| index * part) {
            if let Some(large) = self.large_extent(start).filter(|large| large.start <= position) {
                if position < large.end {
                    return large;
                }
                large_end = large.end;
                break;
            }
            let passed = Span { start, end: position.min(start + part) };
            let is_pinned = self.state(self.geometry.split(start).0).is_pinned();
            if !self.is_in_extent(start)
                || is_pinned && self.marks(passed, Mark::End).next().is_some()
            {
                break;
            }
        }
        let goes_on = |at: &u64| {
            self.is_in_extent(*at)
                && self.has_mark(*at, Mark::Taken)
                && !self.has_mark(*at, Mark::End)
        };
        self.small_extent(
            (large_end..position).rev().take_while(goes_on).last().unwrap_or(position),
        )
    }
}

// SAFETY: all its state is in the metadata.
unsafe impl<Config: ScatterConfig> Detached for Scatter<Config> {}
// SAFETY: as for `Detached`.
unsafe impl<Config: ScatterConfig> Restorable for Scatter<Config> {}

// SAFETY: no word moves, and the words of an empty page are zero or only hints. No bound counts
// the heap's end as something taken, so none hides room once that has moved.
unsafe impl<Config: ScatterConfig> Growth for Scatter<Config> {
    fn growth_step(planned: &Geometry) -> usize {
        1 << planned.page_shift()
    }

    fn limited(planned: &Geometry, bytes: usize) -> Geometry {
        planned.limited(bytes)
    }
}

impl<Config: ScatterConfig> HighWater for Scatter<Config> {
    fn high_water_mark(metadata: Snapshot<'_>, geometry: &Geometry) -> usize {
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
