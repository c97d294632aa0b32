//! Claims, split slots and the hand.

use super::PAGE;
use super::idle::Idle;
use super::race::Call::{Free, FreeIt, Need, Try};

#[test]
fn two_claims_on_the_last_hole_have_one_winner() {
    let mut heap = Idle::new(2);
    heap.allocate([192]);
    heap.race(2, &[&[Try(320)], &[Try(320)]]).always_grant(1).include(&[None, Some(192)]);
}

#[test]
fn two_claims_share_a_hole_that_just_fits_them() {
    Idle::new(3).race(1, &[&[Need(384)], &[Need(384)]]);
}

#[test]
fn an_extent_passes_to_the_next_in_order() {
    for size in [128, PAGE, 2 * PAGE] {
        let mut heap = Idle::new(size.div_ceil(PAGE) as u32);
        let [block] = heap.allocate([size]);
        heap.race(2, &[&[Free(block)], &[Try(size.max(192))]]).include(&[Some(0)]);
    }
}

#[test]
fn an_extent_and_a_reservation_race_for_a_slab_s_last_slots() {
    let mut heap = Idle::new(1);
    heap.allocate([64]);
    let outcomes = heap.watched().race(2, &[&[Try(64)], &[Try(192)]]);
    outcomes.always_grant(1).include(&[Some(64), None]).include(&[None, Some(64)]);
}

#[test]
fn a_slot_passes_to_extents_in_order_even_to_one_that_finds_it_split() {
    let mut heap = Idle::new(1);
    let [first, ..] = heap.allocate([64; 4]);
    heap.race(1, &[&[Free(first)], &[Try(16)], &[Try(32)]]).include(&[Some(0), Some(16)]);
}

#[test]
fn the_last_two_blocks_in_a_split_slot_join_it() {
    // Its grains are in two words.
    let mut heap = Idle::with_page_bytes(1, 8192);
    let [first, ..] = heap.allocate([2048; 4]);
    heap.free(first);
    let [low, high] = heap.allocate([1024; 2]);
    heap.race(3, &[&[Free(low)], &[Free(high)]]);
}

#[test]
fn a_joined_slot_passes_on_what_both_its_blocks_had() {
    let mut heap = Idle::new(1);
    let [first, ..] = heap.allocate([64; 4]);
    heap.free(first);
    let [low, high] = heap.allocate([32; 2]);
    heap.race(1, &[&[Free(low)], &[Free(high)], &[Try(64)]]).include(&[Some(0)]);
}

#[test]
fn a_claim_and_a_join_race_for_a_slot_s_grains() {
    let mut heap = Idle::new(1);
    let [first, ..] = heap.allocate([64; 4]);
    heap.free(first);
    let [part] = heap.allocate([32]);
    heap.watched().race(2, &[&[Free(part)], &[Try(32), FreeIt]]);
}

#[test]
fn a_slot_and_an_extent_leave_their_page_empty() {
    let mut heap = Idle::new(1);
    let [slot, extent] = heap.allocate([48, 128]);
    heap.watched().race(2, &[&[Free(slot)], &[Free(extent)]]);
}

#[test]
fn a_crowd_draws_its_places_from_the_hand_and_goes_round_what_is_taken() {
    let mut heap = Idle::new(16);
    heap.crowd = 2;
    heap.race(2, &[&[Need(320)], &[Need(320)]]).include(&[Some(320), Some(0)]);
    heap.allocate([64]);
    heap.race(1, &[&[Need(320), FreeIt], &[Need(320)]]);
}
