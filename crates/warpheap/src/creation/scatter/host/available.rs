//! Counts the room in an idle heap, without the hints.

use core::alloc::Layout;

use super::Idle;
use crate::creation::scatter::extents::hand;
use crate::creation::scatter::layout::geometry::{Geometry, Shared};
use crate::creation::scatter::layout::span::{Shape, Span};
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
        let is_new = heap.pages().all(|(_, state)| state.is_empty());
        // A wasteful size may get a slab in such a page, or extents that are out of step with its ends.
        let is_open = |page, state: State| {
            let tiles_pages = u64::from(geometry.page_grains()).is_multiple_of(shape.length);
            state.is_empty() & (page < geometry.first_row_pages()) & !(tiles_pages & is_new)
        };
        let free_slots = |page, state| match geometry.is_wasteful(request) && is_open(page, state) {
            true => geometry.class_of(request).slots.saturating_sub(1),
            false => geometry.slots_for(request, state).unwrap_or(0),
        };
        let mut count = heap.pages().map(|(page, state)| u64::from(free_slots(page, state))).sum();
        heap.holes(
            |page, state| free_slots(page, state) > 0,
            |hole| count += heap.extents_within(hole, request, shape),
        );
        count
    }
}

impl<Config: ScatterConfig> Idle<'_, Config> {
    fn extents_within(&self, hole: Span, request: Shape, shape: Shape) -> u64 {
        let (geometry, start) =
            (self.geometry, shape.aligned(hole.start, self.metadata.data_address()));
        let is_slab = |position| self.state(geometry.split(position).0).is_slab();
        let may_split = is_slab(hole.start)
            | is_slab(hole.end - 1)
            | (geometry.in_coarse_slots(start) != start);
        let has_hand = start == self.metadata.word(geometry.shared_word(Shared::Hand));
        let fitting = hole.end.saturating_sub(start) / shape.length;
        sure_extents(geometry, request, fitting, may_split, has_hand)
    }
}

/// How many extents a hole serves in any order, if so many fit it.
///
/// Rivals that split slots can get out of step, and so can a hand that comes down in the hole. Each gap
/// that this leaves is shorter than a block, so half of them fit in any case.
pub fn sure_extents<Config: ScatterConfig>(
    geometry: &Geometry<Config>,
    request: Shape,
    fitting: u64,
    may_split: bool,
    starts_at_hand: bool,
) -> u64 {
    let shape = geometry.extent_for(request);
    let margin = match geometry.is_long(shape.length) {
        true if may_split | (geometry.in_coarse_slots(shape.length) != shape.length) => {
            2 + fitting / 16
        }
        true if starts_at_hand | !hand::suits(geometry, &request, &shape) => 0,
        true => 2,
        false => fitting,
    };
    fitting - margin.min(fitting / 2)
}

#[test]
fn a_heap_of_70_gib_has_over_2_to_the_32_slots() {
    let plan = Geometry::<crate::DefaultConfig>::plan(crate::policy::Budget::new(70 << 30, 16));
    let count = Scatter::available(Snapshot::new(&|_| 0, 0), plan.geometry(), Layout::new::<u8>());
    assert!(count > 1 << 32 && count == plan.data_bytes() as u64 / 16);
}
