//! What must be true in mid-call, where loom cannot tell: it has no lanes, and its acquire fences
//! order too much. So these run on simulated warps.

use core::alloc::Layout;
use core::cell::{Cell, RefCell};
use std::vec::Vec;

use super::idle::{Idle, Policy};
use crate::creation::scatter::extents::rover;
use crate::creation::scatter::index::watch;
use crate::creation::scatter::layout::geometry::{Page, Shared};
use crate::creation::scatter::layout::span::Shape;
use crate::creation::scatter::pages::{Pages, View, gaps, marks};
use crate::platform::simulated::{Moment, launch};
use crate::platform::{Context, Lanes, Order};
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
                let state = view.state(Page(0), Order::Relaxed);
                let live = gaps::live_slots(&view, Page(0), state.tag());
                assert!(live <= state.count(), "a bit has outlived its count, with seed {seed}");
            }
        });
    }
}

/// Had the free not seen the holder's earlier steps, one of those could have read the count that the
/// free lowers next. Neither loom nor these warps let a read see a later write, so this checks the cause.
#[test]
fn a_free_has_seen_each_holder_that_found_its_bit_still_set() {
    let finds = Cell::new(0);
    for seed in 0..300 {
        let mut heap = Idle::new(1);
        let ([freed, _], geometry) = (heap.allocate([64; 2]), heap.geometry);
        let (memory, last_find) = (heap.context(), Cell::new(Moment::default()));
        launch(33, seed, &|thread| {
            let view = View::new(thread.on(memory), &geometry);
            if thread.index() == 0 {
                // SAFETY: the words were made for this geometry, and the slot is live.
                unsafe { Policy::free(view.cx(), &geometry, freed.start()) };
                assert!(thread.has_seen(last_find.get()), "with seed {seed}");
            } else if thread.index() == 32 {
                let (tag, moment) = (view.state(Page(0), Order::Relaxed).tag(), thread.now());
                if gaps::live_slots(&view, Page(0), tag) == 2 {
                    last_find.set(moment);
                    finds.set(finds.get() + 1);
                }
            }
        });
    }
    assert!(finds.get() > 0);
}

/// Otherwise a lane's late write could leave an idle heap with a rover that is aimed.
#[test]
fn the_rover_is_put_away_after_all_that_any_seeker_did() {
    let seekers = [0, 1, 32, 33];
    for seed in 0..100 {
        let mut heap = Idle::new(1);
        let (geometry, rover_word) = (heap.geometry, heap.geometry.shared_word(Shared::Rover));
        heap.words[geometry.shared_word(Shared::Seekers) as usize] = seekers.len() as u64;
        let last_cleared = geometry.shared_word(Shared::RunOut);
        heap.words[rover_word as usize] = 1;
        heap.words[last_cleared as usize] = 1;
        let (memory, last_uses, is_away) =
            (heap.context(), RefCell::new(Vec::new()), Cell::new(false));
        launch(34, seed, &|thread| {
            if seekers.contains(&thread.index()) {
                last_uses.borrow_mut().push(thread.now());
                rover::leave(&View::new(thread.on(memory), &geometry), Lanes::from_mask(0b11));
                // No other thread runs between the last store and this look.
                if memory.load(last_cleared, Order::Relaxed) == 0 && !is_away.replace(true) {
                    let has_seen_all = last_uses.borrow().iter().all(|it| thread.has_seen(*it));
                    assert!(has_seen_all, "with seed {seed}");
                }
            }
        });
        assert!(is_away.get() && memory.load(rover_word, Order::Relaxed) == 0);
    }
}

#[test]
fn a_holder_that_skips_a_word_of_marks_has_seen_the_free_that_blanked_it() {
    let skips = Cell::new(0);
    for seed in 0..2000 {
        let mut heap = Idle::with_page_bytes(1, 1024);
        let ([freed, _], geometry) = (heap.allocate([512, 272]), heap.geometry);
        let (memory, last_use) = (heap.context(), Cell::new(Moment::default()));
        let is_in_guide = || memory.load(geometry.guide_word(Page(0), 0), Order::Relaxed) & 1 != 0;
        launch(3, seed, &|thread| {
            let view = View::new(thread.on(memory), &geometry);
            if thread.index() == 0 {
                last_use.set(thread.now());
                // SAFETY: the words were made for this geometry, and the extent is live.
                return unsafe { Policy::free(view.cx(), &geometry, freed.start()) };
            }
            for _ in 0..4 {
                if thread.index() == 1 {
                    watch::measure(&view, Page(0), &Shape::TOO_LONG);
                } else if !is_in_guide() && watch::hold(&view, Page(0)).is_some() {
                    assert!(marks::are_free(&view, Page(0), 0, 32));
                    view.cx().fence(Order::Acquire);
                    assert!(thread.has_seen(last_use.get()), "with seed {seed}");
                    skips.set(skips.get() + 1);
                    watch::let_go(&view, Page(0));
                } else {
                    (0..8).for_each(|_| _ = view.state(Page(0), Order::Relaxed));
                }
            }
        });
    }
    assert!(skips.get() > 0);
}

/// One lane keeps holding a page for a gap that is gone, and so defeats the lane that has the true
/// gap. They then swap roles, and neither gets as far as correcting the region.
#[test]
fn two_lanes_do_not_defeat_each_other_for_ever() {
    for seed in 0..100 {
        let mut heap = Idle::new(4);
        let ([_, gap, _], geometry) = (heap.allocate([192, 128, 80]), heap.geometry);
        heap.free(gap);
        let stale = heap.watched().words.clone();
        heap.allocate([624]);
        heap.watched();
        let district = Page(0).zone().parent();
        for word in [district, district.parent()].map(|node| geometry.node_word(node) as usize) {
            heap.words[word..word + 2].copy_from_slice(&stale[word..word + 2]);
        }
        // With this alignment, the region does not promise a gap that is no longer than the block.
        let layout = Layout::from_size_align(128, 64).unwrap();
        let (memory, granted) = (heap.context(), RefCell::new(Vec::new()));
        launch(2, seed, &|thread| {
            // SAFETY: the words were made for this geometry.
            let block = unsafe { Policy::allocate(thread.on(memory), &geometry, layout) };
            granted.borrow_mut().extend(block);
        });
        assert_eq!(granted.into_inner(), [gap.start()]);
    }
}
