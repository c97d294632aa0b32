//! Extents that grow and shrink where they are.

use super::PAGE;
use super::idle::Idle;
use super::race::Call::{Free, Resize, Try};

#[test]
fn growth_and_a_claim_for_the_same_room_have_one_winner() {
    let mut heap = Idle::new(2);
    let [block] = heap.allocate([192]);
    let outcomes = heap.race(2, &[&[Resize(block, 384)], &[Try(320)]]);
    outcomes.always_grant(1).include(&[Some(0), None]).include(&[None, Some(192)]);
}

#[test]
fn an_extent_grows_over_a_page_that_is_being_freed() {
    let mut heap = Idle::new(2);
    let [block, neighbour] = heap.allocate([PAGE; 2]);
    heap.race(3, &[&[Resize(block, 2 * PAGE)], &[Free(neighbour)]]).include(&[Some(0)]);
}

#[test]
fn a_tail_of_a_whole_page_passes_to_a_claim_in_order() {
    let mut heap = Idle::new(2);
    let [block] = heap.allocate([2 * PAGE]);
    heap.race(2, &[&[Resize(block, 128)], &[Try(128)]]).include(&[Some(0), Some(128)]);
}

#[test]
fn an_extent_shrinks_while_its_neighbour_is_freed() {
    let mut heap = Idle::new(2);
    let [block, neighbour] = heap.allocate([320, 128]);
    heap.watched().race(2, &[&[Resize(block, 16)], &[Free(neighbour)]]);
}
