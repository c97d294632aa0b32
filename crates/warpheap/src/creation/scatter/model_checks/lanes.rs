//! What must be true in mid-call, where loom cannot tell, since it has no lanes. These run on simulated warps.

use core::cell::Cell;

use super::idle::{Idle, Policy};
use crate::creation::scatter::holes;
use crate::creation::scatter::view::{Pages, View};
use crate::platform::simulated::{Moment, launch};
use crate::policy::Creation;

/// Otherwise the lane that lowers the count could miss the watcher's flag.
#[test]
fn a_warp_that_frees_has_seen_each_watcher_that_found_one_of_its_bits_still_set() {
    let finds = Cell::new(0);
    for seed in 0..600 {
        let mut heap = Idle::new(1);
        let (slots, geometry) = (heap.allocate([64; 4]), heap.geometry);
        let (memory, last_find) = (heap.context(), Cell::new(Moment::default()));
        launch(33, seed, &|thread| {
            let view = View::new(thread.on(memory), &geometry);
            if thread.index() < 2 {
                let (slot, count) = (slots[2 * thread.index()], view.state(0).count());
                let is_together =
                    count == 4 && crate::platform::Context::lanes(view.cx()).count() == 2;
                // SAFETY: the words were made for this geometry, and the slot is live.
                unsafe { Policy::free(view.cx(), &geometry, slot.start()) };
                assert!(
                    !is_together || thread.index() == 0 || thread.has_seen(last_find.get()),
                    "with seed {seed}"
                );
            } else if thread.index() == 32 {
                let moment = thread.now();
                if holes::over_free(&holes::careful(&view), 8, 9) == 8 {
                    last_find.set(moment);
                    finds.set(finds.get() + 1);
                }
            }
        });
    }
    assert!(finds.get() > 0);
}
