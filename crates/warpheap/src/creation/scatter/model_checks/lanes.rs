//! What lanes that act for each other must keep true in mid-call. Loom has no lanes, so these run
//! on simulated warps.

use super::idle::{Idle, Policy};
use crate::creation::scatter::layout::geometry::Page;
use crate::creation::scatter::pages::{Pages, View, gaps};
use crate::platform::Order;
use crate::platform::simulated::launch;
use crate::policy::Creation;

/// Closing a slab relies on this.
#[test]
fn a_warp_clears_all_its_slot_bits_before_the_count_falls() {
    for seed in 0..300 {
        let mut heap = Idle::new(1);
        let (slots, geometry) = (heap.allocate([64; 4]), heap.geometry);
        let memory = heap.context();
        launch(3, seed, &|thread| {
            let cx = thread.on(memory);
            if let Some(slot) = slots.get(2 * thread.index()) {
                // SAFETY: the words were made for this geometry, and the slot is live.
                return unsafe { Policy::free(cx, &geometry, slot.start()) };
            }
            let view = View::new(cx, &geometry);
            for _ in 0..40 {
                let state = view.state(Page(0), Order::Acquire);
                let live = gaps::live_slots(&view, Page(0), state.tag(), 0, geometry.page_quanta());
                assert!(live <= state.count(), "a bit has outlived its count, with seed {seed}");
            }
        });
    }
}
