//! Extents that grow and shrink where they are.

use super::PAGE;
use super::idle::Idle;
use super::race::Call::{Free, FreeIt, Resize, Try};

#[test]
fn growth_and_a_claim_for_the_same_room_have_one_winner() {
    let mut heap = Idle::new(2);
    let [block] = heap.allocate([704]);
    let outcomes = heap.race(2, &[&[Resize(block, 1536)], &[Try(1280)]]);
    outcomes.include(&[Some(0), None]).include(&[None, Some(704)]);
}

#[test]
fn an_extent_grows_into_a_neighbour_that_is_being_freed() {
    for size in [400, PAGE] {
        let mut heap = Idle::new(2);
        let [block, neighbour] = heap.allocate([size; 2]);
        let outcomes = heap.race(2, &[&[Resize(block, 2 * size)], &[Free(neighbour)]]);
        outcomes.include(&[Some(0)]).include(&[None]);
    }
}

#[test]
fn grains_do_not_grow_by_quanta_when_their_page_is_pinned_meanwhile() {
    let mut heap = Idle::new(1);
    let [hole, block] = heap.allocate([272, 400]);
    heap.free(hole);
    let outcomes = heap.race(1, &[&[Resize(block, 752)], &[Try(64)]]);
    outcomes.include(&[Some(272), Some(0)]).include(&[None, Some(0)]);
}

#[test]
fn quanta_grow_over_a_slot_that_is_being_freed() {
    let mut heap = Idle::new(1);
    let [first, second, third, _] = heap.allocate([256; 4]);
    heap.free(first);
    heap.free(second);
    let [extent] = heap.allocate([400]);
    let outcomes = heap.race(2, &[&[Free(third)], &[Resize(extent, 768), FreeIt]]);
    outcomes.include(&[Some(0)]).include(&[None]);
}

#[test]
fn a_tail_passes_to_a_claim_in_order() {
    let mut heap = Idle::new(2);
    let [block] = heap.allocate([2 * PAGE]);
    heap.race(1, &[&[Resize(block, PAGE)], &[Try(PAGE)]]).include(&[Some(0), Some(PAGE)]);
}

#[test]
fn the_tail_of_a_whole_page_is_split_off_under_a_claim() {
    for size in [64, 624] {
        let mut heap = Idle::new(1);
        let [block] = heap.allocate([PAGE]);
        heap.race(2, &[&[Resize(block, 400)], &[Try(size)]]).include(&[Some(0), Some(400)]);
    }
}

#[test]
fn a_small_extent_moves_its_end_mark_beside_a_claim() {
    let mut heap = Idle::new(1);
    let [_, small] = heap.allocate([960, 64]);
    heap.race(2, &[&[Resize(small, 16), FreeIt], &[Try(48), FreeIt]])
        .include(&[Some(960), Some(976)]);
}

#[test]
fn an_extent_shrinks_while_its_neighbour_is_freed() {
    let mut heap = Idle::new(2);
    let [block, neighbour] = heap.allocate([1280, 768]);
    heap.bounded_at(16).race(2, &[&[Resize(block, 320)], &[Free(neighbour)]]);
}
