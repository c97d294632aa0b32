//! Extents that grow and shrink where they are.

use super::PAGE;
use super::idle::Idle;
use super::race::Call::{Free, Measure, Resize, Scan, Try};
use crate::creation::scatter::layout::geometry::{DISTRICT, REGION, ZONE};

#[test]
fn growth_and_a_claim_for_the_same_room_have_one_winner() {
    let mut heap = Idle::new(2);
    let [block] = heap.allocate([176]);
    let outcomes = heap.race(2, &[&[Resize(block, 384)], &[Try(320)]]);
    outcomes.always_grant(1).include(&[Some(0), None]).include(&[None, Some(176)]);
}

/// The neighbour's marks are in two words, so the holder may find either one gone.
#[test]
fn an_extent_grows_into_a_neighbour_that_is_being_freed() {
    let mut heap = Idle::with_page_bytes(1, 1024);
    let [block, neighbour] = heap.allocate([272; 2]);
    let outcomes = heap.race(3, &[&[Resize(block, 400)], &[Free(neighbour)]]);
    outcomes.include(&[Some(0)]).include(&[None]);
}

#[test]
fn an_extent_grows_over_a_page_that_is_being_freed() {
    let mut heap = Idle::new(2);
    let [block, neighbour] = heap.allocate([PAGE; 2]);
    heap.race(3, &[&[Resize(block, 2 * PAGE)], &[Free(neighbour)]]).include(&[Some(0)]);
}

#[test]
fn a_tail_passes_to_a_claim_in_order() {
    let mut heap = Idle::new(2);
    let [block] = heap.allocate([2 * PAGE]);
    heap.race(2, &[&[Resize(block, 112)], &[Try(PAGE)]]).include(&[Some(0), Some(112)]);
}

#[test]
fn a_tail_in_a_page_that_is_not_held_passes_on_in_order() {
    let mut heap = Idle::new(2);
    let [block] = heap.allocate([272]);
    // The hints can then offer the tail as soon as its end mark is gone.
    let seek = [Measure(1), Scan(ZONE), Scan(DISTRICT), Scan(REGION), Try(240)];
    heap.race(1, &[&[Resize(block, PAGE)], &seek]).include(&[Some(0), Some(PAGE)]);
}

#[test]
fn a_shrink_and_a_measure_hold_their_page_in_turn() {
    let mut heap = Idle::with_page_bytes(2, 1024);
    // The end mark moves to a word that a holder would drop from the guide if it read it as blank.
    let [block] = heap.allocate([1024 + 800]);
    heap.race(3, &[&[Resize(block, 1024 + 272)], &[Measure(1)]]);
}

#[test]
fn an_extent_shrinks_while_its_neighbour_is_freed() {
    let mut heap = Idle::new(2);
    let [block, neighbour] = heap.allocate([320, 80]);
    heap.watched().race(2, &[&[Resize(block, 80)], &[Free(neighbour)]]);
}
