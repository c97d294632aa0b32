//! Counts the room in an idle heap, without the hints.

use core::alloc::Layout;

use super::Idle;
use crate::creation::scatter::layout::class::{Lenders, last_byte};
use crate::creation::scatter::layout::geometry::{Geometry, Page};
use crate::creation::scatter::layout::span::Shape;
use crate::creation::scatter::layout::state::State;
use crate::creation::scatter::{Scatter, ScatterConfig};
use crate::platform::Snapshot;
use crate::policy::Available;

/// Slots come first, and extents get the gaps that are left once those are all taken.
impl<Config: ScatterConfig> Available for Scatter<Config> {
    fn available(metadata: Snapshot<'_>, geometry: &Geometry<Config>, layout: Layout) -> u64 {
        let (heap, class) = (Idle { metadata, geometry }, geometry.class_of(layout));
        let free_slots = |page: Page, state: State| match class {
            Some(class) if state.is_slab_of(class.tag) => class.slots.saturating_sub(state.count()),
            Some(class) if state.is_empty() => {
                let limit = geometry.slab_limit(class, last_byte(layout) as u32 + 1);
                if page.0 < limit { class.slots } else { 0 }
            }
            Some(class) if Lenders::of(class, layout, geometry.scale()).include(state) => {
                state.slots() - state.count()
            }
            _ => 0,
        };
        let mut count = heap.pages().map(|(page, state)| u64::from(free_slots(page, state))).sum();
        let shape = Shape::of(layout, metadata.data_address());
        heap.gaps(
            |page, state| free_slots(page, state) > 0,
            |gap| count += gap.end.saturating_sub(shape.aligned(gap.start)) / shape.length,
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
