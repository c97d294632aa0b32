//! Lanes that act for each other. Loom has none, so these run on simulated warps.

use core::alloc::Layout;
use core::cell::{Cell, RefCell};
use std::vec::Vec;

use super::generated::SIZES;
use super::idle::{Block, Idle, Policy, layout};
use crate::creation::scatter::layout::geometry::Shared;
use crate::creation::scatter::layout::node::Page;
use crate::creation::scatter::view::View;
use crate::creation::scatter::{extents, slabs};
use crate::platform::sealed::Sealed;
use crate::platform::simulated::launch;
use crate::platform::{Context, Lanes, Order};
use crate::policy::Creation;

const PAIR: Lanes = Lanes::from_mask(0b11);

impl Idle {
    /// Each lane asks for its size at once. Returns how many are refused.
    fn rush(&mut self, sizes: &[usize], seed: u64) -> usize {
        let (geometry, live) = (self.geometry, RefCell::new(self.live.clone()));
        let (memory, refusals) = (self.context(), Cell::new(0));
        launch(sizes.len(), seed, &|thread| {
            let size = sizes[thread.index()];
            // SAFETY: the words were made for this geometry.
            match unsafe { Policy::allocate(thread.on(memory), &geometry, layout(size)) } {
                Some(start) => Block::new(start, size).join(&mut live.borrow_mut()),
                None => refusals.set(refusals.get() + 1),
            }
        });
        self.live = live.take();
        self.check();
        refusals.get()
    }
}

#[test]
fn lanes_take_slots_together_while_another_pins_their_slab() {
    let mut fewest_refusals = usize::MAX;
    for seed in 0..300 {
        let mut heap = Idle::new(1);
        let slots = heap.allocate([128; 5]);
        heap.free(slots[seed as usize % 5]);
        fewest_refusals = fewest_refusals.min(heap.rush(&[128, 128, 176, 128], seed));
    }
    // Three slots leave no room for the extent.
    assert_eq!(fewest_refusals, 1);
}

#[test]
fn a_rush_gets_all_that_is_counted_in_a_few_pages_of_mixed_blocks() {
    for seed in 0..2000 {
        let mut rng = fastrand::Rng::with_seed(seed);
        let wanted = rng.choice(SIZES).unwrap();
        let mut heap = Idle::aged(&mut rng, wanted);
        while heap.available(wanted) > 12 {
            heap.allocate([wanted]);
        }
        let sizes = std::vec![wanted; heap.available(wanted) as usize];
        assert_eq!(heap.rush(&sizes, seed), 0, "with seed {seed}");
    }
}

/// On an elastic heap, the leader may choose a page that the others do not know of yet.
#[test]
fn a_lane_sets_its_slot_bit_after_all_that_its_leader_has_seen() {
    for seed in 0..20 {
        let mut heap = Idle::with_page_bytes(1, 2048);
        // The second lane gets the first slot of the second word, and so acts for itself.
        heap.allocate([16; 63]);
        let (geometry, memory) = (heap.geometry, heap.context());
        let word = geometry.slot_word(Page(0), 1);
        launch(2, seed, &|thread| {
            let view = View::new(thread.on(memory), geometry);
            if thread.index() == 0 {
                view.cx.wipe(word..word + 1, Lanes::ALONE);
            }
            slabs::allocate(&view, PAIR, geometry.class_of(layout(16)), || geometry);
        });
        assert_eq!(heap.words[word as usize], 1);
    }
}

/// Otherwise a lane's late draw could leave an idle heap with a hand that is aimed.
#[test]
fn the_hand_is_cleared_after_all_that_any_seeker_did() {
    // With this alignment nobody draws, so only the clearing changes the hand.
    let (layout, mut overlaps) = (Layout::from_size_align(416, 32).unwrap(), 0);
    for seed in 0..50 {
        let mut heap = Idle::new(4);
        let (geometry, hand) = (heap.geometry, heap.geometry.shared_word(Shared::Hand));
        heap.words[hand as usize] = 1;
        let (memory, starts) = (heap.context(), RefCell::new(Vec::new()));
        let (ended_warp, is_clear) = (Cell::new(None), Cell::new(false));
        launch(34, seed, &|thread| {
            let (warp, lane) = (thread.index() / 32, thread.index() % 32);
            if lane >= 2 {
                return;
            }
            starts.borrow_mut().push((warp, thread.now()));
            extents::allocate(&View::new(thread.on(memory), geometry), PAIR, layout);
            // No other thread runs between the store and this look.
            if memory.load(hand, Order::Relaxed) == 0 && !is_clear.replace(true) {
                for &(other, start) in starts.borrow().iter() {
                    let has_left = other == warp || ended_warp.get() == Some(other);
                    assert!(!has_left || thread.has_seen(start), "with seed {seed}");
                }
            } else if lane == 0 && !is_clear.get() {
                ended_warp.set(Some(warp));
            }
        });
        assert!(is_clear.get());
        overlaps += u32::from(ended_warp.get().is_some());
    }
    assert!(overlaps > 0);
}
