//! Counts the room in an idle heap, without the hints.

use core::alloc::Layout;

use super::Idle;
use crate::creation::scatter::layout::class::{Class, align_mask_of};
use crate::creation::scatter::layout::geometry::Geometry;
use crate::creation::scatter::layout::span::Shape;
use crate::creation::scatter::layout::state::State;
use crate::creation::scatter::{Scatter, ScatterConfig};
use crate::platform::Snapshot;
use crate::policy::Available;

/// A page that can give the request a slot counts with its free slots, and any other with its holes.
/// That is exact for a new heap. Otherwise it can be short by a page and two blocks for each slab
/// or run of empty pages.
impl<Config: ScatterConfig> Available for Scatter<Config> {
    fn available(metadata: Snapshot<'_>, geometry: &Geometry, layout: Layout) -> u64 {
        let (heap, own) = (Idle { metadata, geometry }, geometry.class_of(layout));
        let free_slots = |state: State| {
            if state.is_empty() | (own == Class::NONE) {
                return own.slots;
            }
            let class = state.is_open_slab().then(|| geometry.class(state.tag()));
            let lender = class.filter(|class| own.may_borrow(*class, align_mask_of(layout) as u32));
            lender.map_or(0, |class| class.slots.saturating_sub(state.count()))
        };
        let mut count = heap.pages().map(|(_, state)| u64::from(free_slots(state))).sum();
        let shape = Shape::of(layout, geometry, metadata.data_address());
        let fitting = |start, end: u64| end.saturating_sub(shape.aligned(start)) / shape.length;
        heap.holes(
            |state| free_slots(state) > 0,
            |hole| {
                let page = geometry.split(hole.start.saturating_sub(1)).0;
                let (state, edge) = (heap.state(page), heap.span_of(page).end);
                let beyond = fitting(edge, hole.end);
                let is_in_step =
                    edge == shape.aligned(hole.start) + fitting(hole.start, edge) * shape.length;
                let has_two_rows = hole.start > 0
                    && (free_slots(state) > 0 || state.is_open_slab() && !is_in_step);
                count += if has_two_rows && beyond > 0 {
                    // A request that spares the slab lines up from its edge, and one that has found
                    // no such place from the hole's start. In a race, one of these can spoil two of those.
                    let contested = 2 * u64::from(geometry.page_quanta()) / shape.length + 1;
                    fitting(hole.start, edge) + beyond - beyond.min(contested) / 2
                } else {
                    fitting(hole.start, hole.end)
                };
            },
        );
        count
    }
}

#[test]
fn a_heap_of_70_gib_has_over_2_to_the_32_slots() {
    let plan = Geometry::plan::<crate::DefaultConfig>(crate::policy::Budget::new(70 << 30, 16));
    let count =
        <Scatter>::available(Snapshot::new(&|_| 0, 0), plan.geometry(), Layout::new::<u8>());
    assert!(count > 1 << 32 && count == plan.data_bytes() as u64 / 16);
}
