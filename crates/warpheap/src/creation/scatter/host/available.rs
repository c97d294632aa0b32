//! Counts the room in an idle heap, without the hints.

use core::alloc::Layout;

use super::Idle;
use crate::creation::scatter::extents::hand;
use crate::creation::scatter::layout::geometry::{Geometry, Shared};
use crate::creation::scatter::layout::span::Shape;
use crate::creation::scatter::layout::state::State;
use crate::creation::scatter::{Scatter, ScatterConfig};
use crate::platform::Snapshot;
use crate::policy::Available;

/// It counts what any order of requests leaves room for. Slots come first, and extents get the holes of the other pages.
impl<Config: ScatterConfig> Available for Scatter<Config> {
    const IS_CAUTIOUS: bool = true;

    fn available(metadata: Snapshot<'_>, geometry: &Geometry<Config>, layout: Layout) -> u64 {
        let (heap, request) = (Idle { metadata, geometry }, Shape::of(layout));
        let shape = geometry.extent_for(request);
        // A wasteful size may get a slab in such a page, or extents that are out of step with its ends.
        let is_open = |page, state: State| state.is_empty() && page < geometry.first_row_pages();
        let free_slots = |page, state| match geometry.is_wasteful(request) && is_open(page, state) {
            true => geometry.class_of(request).slots.saturating_sub(1),
            false => geometry.slots_for(request, state).unwrap_or(0),
        };
        let mut count = heap.pages().map(|(page, state)| u64::from(free_slots(page, state))).sum();
        heap.holes(
            |page, state| free_slots(page, state) > 0,
            |hole| {
                let start = shape.aligned(hole.start, metadata.data_address());
                let fitting = hole.end.saturating_sub(start) / shape.length;
                // The hand may come down in the middle of a hole, and again after a skip.
                let is_in_step =
                    start == 0 && metadata.word(geometry.shared_word(Shared::Hand)) == 0;
                let is_exact = is_in_step || !hand::suits(geometry, &request, &shape);
                let margin = match geometry.is_long(shape.length) {
                    true => {
                        if is_exact {
                            0
                        } else {
                            2
                        }
                    }
                    // Short extents may land behind a claim that then fails.
                    false => u64::MAX,
                };
                count += fitting - margin.min(fitting / 2);
            },
        );
        count
    }
}

#[test]
fn a_heap_of_70_gib_has_over_2_to_the_32_slots() {
    let plan = Geometry::<crate::DefaultConfig>::plan(crate::policy::Budget::new(70 << 30, 16));
    let count = Scatter::available(Snapshot::new(&|_| 0, 0), plan.geometry(), Layout::new::<u8>());
    assert!(count > 1 << 32 && count == plan.data_bytes() as u64 / 16);
}
