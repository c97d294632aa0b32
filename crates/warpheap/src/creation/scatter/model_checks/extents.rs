//! Claims, frees and the rover.

use super::PAGE;
use super::idle::Idle;
use super::race::Call::{Free, FreeIt, Measure, Need, Resize, Try};
use crate::creation::scatter::layout::geometry::Shared;

#[test]
fn an_extent_passes_to_an_extent_in_order() {
    let mut heap = Idle::new(1);
    let [first, _] = heap.allocate([128; 2]);
    heap.race(2, &[&[Free(first)], &[Try(112)]]).include(&[Some(0)]).include(&[None]);
}

#[test]
fn an_extent_passes_to_a_slot_in_order() {
    let mut heap = Idle::new(2);
    let [whole] = heap.allocate([2 * PAGE]);
    heap.race(2, &[&[Free(whole)], &[Try(64)]]).include(&[Some(192)]);
}

#[test]
fn a_slot_passes_to_an_extent_in_order() {
    let mut heap = Idle::new(1);
    let [slot] = heap.allocate([64]);
    heap.race(2, &[&[Free(slot)], &[Try(PAGE)]]).include(&[Some(0)]);
}

#[test]
fn a_span_on_offer_is_taken_and_freed_before_it_is_claimed() {
    let mut heap = Idle::with_page_bytes(1, 1024);
    let [_, hole, _] = heap.allocate([272, 480, 272]);
    heap.free(hole);
    heap.watched().race(1, &[&[Try(272), FreeIt], &[Try(272)]]).include(&[Some(272); 2]);
}

#[test]
fn an_overhang_passes_to_the_next_extent_that_crosses() {
    let mut heap = Idle::new(2);
    let [_, crossing, _] = heap.allocate([176, 160, 176]);
    heap.race(2, &[&[Free(crossing)], &[Try(160)]]).include(&[Some(176)]);
}

#[test]
fn a_word_of_marks_that_one_holder_found_blank_is_ordered_for_the_next() {
    let mut heap = Idle::with_page_bytes(2, 4096);
    // The neighbour has its words to itself. The growth changes no hint, which would acquire too.
    let [block, neighbour, _] = heap.allocate([1536; 3]);
    heap.race(1, &[&[Free(neighbour)], &[Measure(0)], &[Resize(block, 1552)]]).include(&[Some(0)]);
}

#[test]
fn the_last_two_extents_of_a_page_leave_it_empty() {
    let mut heap = Idle::new(1);
    let [first, second] = heap.allocate([80; 2]);
    heap.watched().race(2, &[&[Free(first)], &[Free(second)]]);
}

#[test]
fn two_claims_that_share_a_page_fill_their_gap() {
    Idle::new(3).race(1, &[&[Need(384)], &[Need(384)]]);
}

#[test]
fn two_claims_in_one_page_see_each_others_marks() {
    let mut heap = Idle::new(1);
    heap.allocate([80]);
    heap.race(1, &[&[Need(80)], &[Need(80)]]);
}

#[test]
fn a_claim_that_meets_a_slab_lets_its_pages_go() {
    let outcomes = Idle::new(2).race(1, &[&[Try(2 * PAGE)], &[Try(64)]]);
    outcomes.always_grant(1).include(&[Some(0), None]).include(&[None, Some(192)]);
}

#[test]
fn small_extents_go_on_from_the_bookmark() {
    let mut heap = Idle::with_page_bytes(1, 1024);
    let [_, hole, _] = heap.allocate([496, 32, 496]);
    heap.free(hole);
    heap.watched().race(1, &[&[Need(16)], &[Need(16)]]);
}

#[test]
fn two_seekers_share_a_plain_through_the_rover() {
    let heap = Idle::new(8);
    let rover = heap.geometry.shared_word(Shared::Rover);
    heap.race(1, &[&[Need(384)], &[Need(384)]]).set(rover, u64::MAX << 24);
}

#[test]
fn the_rover_starts_at_the_true_start_of_a_gap() {
    let mut heap = Idle::new(8);
    heap.allocate([128]);
    let rover = heap.geometry.shared_word(Shared::Rover);
    heap.race(1, &[&[Need(640), Need(640)], &[Need(640)]]).set(rover, u64::MAX << 24);
}
