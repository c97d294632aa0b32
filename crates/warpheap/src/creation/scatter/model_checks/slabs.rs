//! Reservations, slots, visitors, and the ways to a slab.

use super::PAGE;
use super::idle::Idle;
use super::race::Call::{Free, FreeIt, Need, Try};

#[test]
fn two_claims_on_the_last_slot_have_one_winner() {
    let mut heap = Idle::new(1);
    heap.allocate([64; 3]);
    heap.race(2, &[&[Try(64)], &[Try(64)]]).always_grant(1).include(&[None, Some(192)]);
}

#[test]
fn two_claims_that_guess_wrong_find_different_slots() {
    let mut heap = Idle::new(1);
    let [_, second, _, fourth] = heap.allocate([64; 4]);
    heap.free(second);
    heap.free(fourth);
    heap.race(2, &[&[Need(64)], &[Need(64)]]);
}

#[test]
fn threads_share_the_last_empty_page_without_a_refusal() {
    Idle::new(1).race(1, &[&[Need(64)], &[Need(64)], &[Need(64)]]);
}

#[test]
fn a_page_opened_while_its_hints_lag_is_still_found() {
    let mut heap = Idle::new(2);
    heap.allocate([64; 4]);
    heap.race(2, &[&[Need(64)], &[Need(64)]]);
}

#[test]
fn a_slot_freed_during_a_claim_passes_to_its_next_owner_in_order() {
    let mut heap = Idle::new(1);
    // The claim's guess is the first slot, and it can reserve without waiting for the free.
    let [first, .., fourth] = heap.allocate([64; 4]);
    heap.free(fourth);
    heap.race(3, &[&[Free(first)], &[Need(64)]]).include(&[Some(first.offset)]);
}

#[test]
fn hints_stay_exact_when_a_full_slab_is_freed_and_refilled() {
    let mut heap = Idle::new(1);
    let [first, second, ..] = heap.allocate([64; 4]);
    heap.watched().race(1, &[&[Free(first)], &[Free(second)], &[Try(64)]]).include(&[None]);
}

#[test]
fn the_last_two_slots_of_a_watched_slab_leave_it_empty() {
    let mut heap = Idle::new(1);
    let [first, second] = heap.allocate([64; 2]);
    heap.watched().race(3, &[&[Free(first)], &[Free(second)]]);
}

#[test]
fn a_page_empties_and_changes_class() {
    let mut heap = Idle::new(1);
    let [first, second] = heap.allocate([64; 2]);
    heap.free(first);
    // The second slot of 32 bytes lies in the first of 64, and the third in the second.
    heap.race(1, &[&[Free(second)], &[Need(32), Need(32), Need(32)]])
        .include(&[0, 32, 64].map(Some));
}

#[test]
fn two_classes_race_to_open_one_page() {
    Idle::new(1).race(1, &[&[Try(64), FreeIt], &[Try(32), FreeIt]]);
}

/// One thread empties a slab and reuses its page for `size`. The other follows the slab's hint, and
/// so may arrive as a visitor at any point of that.
fn visit_during_reuse(size: usize) {
    let mut heap = Idle::new(1);
    let [only] = heap.allocate([16]);
    heap.race(1, &[&[Free(only), Try(size), FreeIt], &[Try(16), FreeIt]]);
}

#[test]
fn a_visitor_that_is_last_to_leave_empties_the_page() {
    visit_during_reuse(64);
}

#[test]
fn a_visitor_to_a_page_of_extents_leaves_it_as_it_was() {
    visit_during_reuse(PAGE);
}

#[test]
fn tickets_of_two_counters_climb_past_a_full_zone() {
    let mut heap = Idle::new(16);
    heap.allocate([2 * PAGE]);
    heap.crowd = 2;
    heap.race(2, &[&[Need(64)], &[Need(64)]]).include(&[Some(2 * PAGE), Some(3 * PAGE)]);
}

#[test]
fn the_sets_lead_to_holes_far_from_the_tickets() {
    let mut heap = Idle::new(10);
    heap.allocate([8 * PAGE]);
    let slots = heap.allocate([64; 8]);
    slots[4..7].iter().for_each(|slot| heap.free(*slot));
    heap.race(2, &[&[Need(64), Need(64)], &[Need(64)]]);
}

#[test]
fn a_slab_that_another_thread_opened_passes_on_the_extent_before_it() {
    let mut heap = Idle::new(1);
    let [whole] = heap.allocate([PAGE]);
    heap.race(2, &[&[Free(whole), Need(64)], &[Try(64)]]).include(&[Some(0), Some(64)]);
}
