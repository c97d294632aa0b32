//! Requests that must be served, whatever the other threads are in the middle of.

use super::PAGE;
use super::idle::Idle;
use super::race::Call::{Free, Need, Try};
use crate::creation::scatter::layout::geometry::Shared;

#[test]
fn a_block_freed_on_a_full_heap_is_granted_again_wherever_another_free_is_paused() {
    // The sizes that fill a heap. Each block is freed beside the next.
    for sizes in [
        &[256; 4][..],
        &[512; 2],
        &[256, 384, 384],
        &[896, 64, 64],
        &[PAGE; 2],
        &[704, 640, 704],
        &[512, 2 * PAGE, 512],
        &[2 * PAGE; 2],
    ] {
        let mut heap = Idle::new((sizes.iter().sum::<usize>() / PAGE) as u32);
        sizes.iter().for_each(|size| _ = heap.allocate([*size]));
        heap.bounded_at(16);
        for pair in heap.live.windows(2) {
            for (paused, own) in [(pair[0], pair[1]), (pair[1], pair[0])] {
                heap.race(1, &[&[Free(paused)], &[Free(own), Need(own.size)]]).never_wait();
            }
        }
    }
}

/// The request is for an extent, so nothing but the bounds leads it to the slab.
#[test]
fn a_free_that_finds_the_bounds_lifted_already_can_rely_on_that() {
    let mut heap = Idle::new(1);
    let [first, _, third, _] = heap.allocate([256; 4]);
    heap.bounded_at(16).race(2, &[&[Free(first)], &[Free(third), Need(224)]]).never_wait();
}

#[test]
fn a_freed_block_is_granted_again_while_a_larger_request_fails() {
    for size in [256, 512] {
        let mut heap = Idle::new(1);
        while heap.try_allocate(size).is_some() {}
        heap.race(2, &[&[Free(heap.live[0]), Need(size)], &[Try(768)]]).always_grant(1);
    }
}

#[test]
fn a_hole_that_stays_free_is_found_while_others_come_and_go_in_another_page() {
    let mut heap = Idle::new(4);
    let [busy, _, hole, _] = heap.allocate([272, 2800, 400, 624]);
    heap.bounded_at(16).free(hole);
    heap.race(2, &[&[Free(busy), Try(416)], &[Need(400)]]).include(&[None, Some(hole.offset)]);
}

#[test]
fn the_last_holes_are_found_in_two_districts() {
    let mut heap = Idle::new(6);
    let [_, low, _, high, _] = heap.allocate([320, 384, 4 * PAGE, 384, 960]);
    heap.bounded_at(16).free(low);
    heap.free(high);
    heap.race(1, &[&[Need(384)], &[Need(384)]]);
}

#[test]
fn the_last_holes_are_found_in_slabs() {
    let mut heap = Idle::new(2);
    let slots = heap.allocate([256; 8]);
    heap.bounded_at(16);
    for index in [1, 2, 5, 6] {
        heap.free(slots[index]);
    }
    heap.race(2, &[&[Need(512)], &[Need(512)]]);
}

/// The visitor is paused between adding to the count and taking that back.
#[test]
fn a_whole_page_that_is_freed_under_a_visitor_is_granted_again() {
    let mut heap = Idle::new(1);
    let [block] = heap.allocate([PAGE]);
    let state = heap.state_word(0) as usize;
    heap.words[state] += 1;
    heap.free(block);
    assert_eq!(heap.try_allocate(PAGE), Some(block));
}

/// One request pins the slab for its leftover bytes, so the other gives its slot back and goes on to
/// the last hole. A third must not take both the slot and the hole for gone.
#[test]
fn what_is_counted_is_served_although_a_claim_is_rolled_back() {
    let mut heap = Idle::new(3);
    let [spare, ..] = heap.allocate([192; 5]);
    let [first_hole, .., last_hole] = heap.allocate([256; 8]);
    [spare, first_hole, last_hole].into_iter().for_each(|slot| heap.free(slot));
    assert_eq!(heap.available(192), 3);
    heap.race(2, &[&[Need(192)], &[Need(192), Need(192)]])
        .set(heap.geometry.shared_word(Shared::Rollbacks), 1);
}
