//! Slots and grains against the pins of extents that take quanta in the same page.

use super::idle::Idle;
use super::race::Call::{Free, FreeIt, Need, Try};

#[test]
fn a_slot_and_an_extent_that_want_the_same_room_have_one_winner() {
    let mut heap = Idle::new(1);
    heap.allocate([256; 3]);
    let outcomes = heap.race(2, &[&[Try(256)], &[Try(224)]]);
    outcomes.always_grant(1).include(&[Some(768), None]).include(&[None, Some(768)]);
}

#[test]
fn grains_and_quanta_that_want_the_same_room_have_one_winner() {
    let mut heap = Idle::new(1);
    heap.allocate([752]);
    let outcomes = heap.race(2, &[&[Try(272)], &[Try(64)]]);
    outcomes.always_grant(1).include(&[Some(752), None]).include(&[None, Some(752)]);
}

#[test]
fn an_extent_comes_and_goes_between_the_reservation_of_a_slot_and_its_bit() {
    let mut heap = Idle::new(1);
    heap.allocate([256; 3]);
    heap.race(1, &[&[Try(256)], &[Try(224), FreeIt]]).include(&[Some(768); 2]);
}

#[test]
fn an_extent_comes_and_goes_between_entering_a_page_and_taking_grains() {
    let mut heap = Idle::new(1);
    heap.allocate([752]);
    heap.race(1, &[&[Try(272)], &[Try(64), FreeIt]]).include(&[Some(752); 2]);
}

/// A free reads the marks to tell what kind of block it has.
#[test]
fn grains_are_not_taken_for_the_quanta_that_were_there_before() {
    let mut heap = Idle::new(1);
    let [_, small] = heap.allocate([752, 64]);
    heap.race(1, &[&[Free(small)], &[Try(272), FreeIt]]).include(&[Some(752)]);
    heap.free(small);
    heap.race(1, &[&[Try(272), FreeIt], &[Try(64), FreeIt]]).include(&[Some(752); 2]);
}

#[test]
fn a_slot_is_not_taken_for_the_extent_that_was_there_before() {
    let mut heap = Idle::new(1);
    let [_, extent] = heap.allocate([32, 64]);
    // The third thread pins the page again, so that the slot's free reads the marks.
    heap.race(1, &[&[Free(extent)], &[Need(32), FreeIt], &[Need(64)]])
        .include(&[Some(64), Some(96)]);
}

#[test]
fn a_slot_passes_to_an_extent_in_its_slab_in_order() {
    let mut heap = Idle::new(1);
    let [_, second] = heap.allocate([256; 2]);
    heap.race(2, &[&[Free(second)], &[Try(768)]]).include(&[Some(256)]).include(&[None]);
}

#[test]
fn quanta_pass_to_quanta_in_order() {
    let mut heap = Idle::new(1);
    let [_, first, _] = heap.allocate([896, 64, 64]);
    heap.race(2, &[&[Free(first)], &[Try(48)]]).include(&[Some(first.offset)]).include(&[None]);
}

#[test]
fn a_slab_is_pinned_while_its_last_slot_is_freed() {
    let mut heap = Idle::new(1);
    let [only] = heap.allocate([256]);
    heap.race(2, &[&[Free(only)], &[Need(400)]]).include(&[Some(0)]).include(&[Some(256)]);
}

#[test]
fn a_slot_and_an_extent_leave_their_page_empty() {
    let mut heap = Idle::new(1);
    let [slot, extent] = heap.allocate([256, 768]);
    heap.bounded_at(16).race(2, &[&[Free(slot)], &[Free(extent)]]);
}

#[test]
fn two_sizes_share_the_hole_of_one_slab() {
    let mut heap = Idle::new(1);
    heap.allocate([256]);
    heap.race(1, &[&[Need(272)], &[Need(224)]]);
}
