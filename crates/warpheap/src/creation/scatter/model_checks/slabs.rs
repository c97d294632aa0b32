//! Slots against slots, against frees, and against the emptying of their page.

use super::PAGE;
use super::idle::Idle;
use super::race::Call::{Free, FreeIt, Need, Try};

#[test]
fn two_claims_on_the_last_slot_have_one_winner() {
    let mut heap = Idle::new(1);
    heap.allocate([256; 3]);
    heap.race(2, &[&[Try(256)], &[Try(256)]]).always_grant(1).include(&[None, Some(768)]);
}

#[test]
fn two_claims_that_guess_wrong_find_different_slots() {
    let mut heap = Idle::new(1);
    let [_, second, _, fourth] = heap.allocate([256; 4]);
    heap.free(second);
    heap.free(fourth);
    heap.race(2, &[&[Need(256)], &[Need(256)]]);
}

#[test]
fn threads_share_the_last_empty_page_without_a_refusal() {
    Idle::new(1).race(1, &[&[Need(256)], &[Need(256)], &[Need(256)]]);
}

#[test]
fn a_slot_freed_during_a_claim_passes_to_its_next_owner_in_order() {
    let mut heap = Idle::new(1);
    // The claim's guess is the first slot, and it can reserve without waiting for the free.
    let [first, .., fourth] = heap.allocate([256; 4]);
    heap.free(fourth);
    heap.race(2, &[&[Free(first)], &[Need(256)]]).include(&[Some(first.offset)]);
}

#[test]
fn the_last_two_slots_of_a_watched_slab_leave_it_empty() {
    let mut heap = Idle::new(1);
    let [first, second] = heap.allocate([256; 2]);
    heap.bounded_at(PAGE).race(3, &[&[Free(first)], &[Free(second)]]);
}

#[test]
fn a_page_empties_and_changes_class() {
    let mut heap = Idle::new(1);
    let [first, second] = heap.allocate([256; 2]);
    heap.free(first);
    // The third slot of 128 bytes lies in the second of 256, but has another bit.
    heap.race(1, &[&[Free(second)], &[Need(128), Need(128), Need(128)]])
        .include(&[0, 128, 256].map(Some));
}

#[test]
fn two_classes_race_to_open_one_page() {
    Idle::new(1).race(1, &[&[Try(256), FreeIt], &[Try(32), FreeIt]]).include(&[Some(0); 2]);
}

/// One thread empties a slab and reuses its page. The other follows the slab's set, and so may
/// arrive as a visitor at any point of that.
#[test]
fn a_visitor_leaves_a_reused_page_as_it_was_or_empties_it() {
    for size in [256, 400, PAGE] {
        let mut heap = Idle::new(1);
        let [only] = heap.allocate([16]);
        heap.race(1, &[&[Free(only), Try(size), FreeIt], &[Try(16), FreeIt]]);
    }
}
