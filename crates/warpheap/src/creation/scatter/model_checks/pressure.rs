//! What requests do when room is scarce or fought over.

use super::PAGE;
use super::idle::Idle;
use super::race::Call::{Free, Need, Try};
use crate::creation::scatter::extents::backoff::Backoff;
use crate::creation::scatter::layout::geometry::Shared;
use crate::creation::scatter::pages::View;
use crate::platform::Lanes;

#[test]
fn the_loser_of_a_gap_backs_off_and_is_counted_only_while_it_waits() {
    let mut heap = Idle::new(1);
    heap.allocate([80]);
    let waiting = heap.geometry.shared_word(Shared::Waiting);
    // The audit of each ending finds the count at zero again.
    heap.race(1, &[&[Need(80)], &[Need(80)]]).set(waiting, u64::MAX);
}

#[test]
fn a_seeker_that_has_backed_off_takes_a_slot_that_came_free() {
    let mut heap = Idle::with_page_bytes(2, PAGE);
    let [slot, ..] = heap.allocate([64; 4]);
    let [extent] = heap.allocate([192]);
    let outcomes = heap.race(1, &[&[Try(64), Free(slot)], &[Try(64)]]);
    outcomes.set(heap.geometry.shared_word(Shared::Waiting), u64::MAX);
    outcomes.include(&[Some(extent.end()), Some(slot.offset)]);
}

#[test]
fn a_seeker_starves_only_by_losing_for_long_while_others_free() {
    for (rounds, frees_meanwhile, is_starved) in
        [(7, true, false), (99, false, false), (8, true, true)]
    {
        let (mut heap, mut backoff) = (Idle::new(2), Backoff::default());
        let ([before, meanwhile, _], geometry) = (heap.allocate([80; 3]), heap.geometry);
        heap.watched().free(before);
        // With no other seeker, as when its rivals take slots.
        for _ in 0..rounds {
            backoff.sleep(&View::new(heap.context(), &geometry), 5, Lanes::ALONE, 1);
        }
        if frees_meanwhile {
            heap.watched().free(meanwhile);
        }
        assert_eq!(
            backoff.is_starved(&View::new(heap.context(), &geometry)),
            is_starved,
            "{rounds}"
        );
    }
}

#[test]
fn a_newcomer_is_refused_only_once_waiting_requests_would_overfill_the_heap() {
    let mut heap = Idle::new(2);
    let (waiting, all) = (heap.geometry.shared_word(Shared::Waiting) as usize, heap.geometry.end());
    heap.words[waiting] = all + 1;
    assert_eq!(heap.try_allocate(80), None);
    assert!(heap.try_allocate(64).is_some(), "a slot needs no search");
    heap.words[waiting] = all;
    assert!(heap.try_allocate(80).is_some());
}

#[test]
fn a_class_with_holes_leaves_the_scarce_pages_empty() {
    let mut heap = Idle::new(8);
    let mut slots = heap.allocate([64; 32]);
    slots.sort_unstable();
    let scarce = heap.geometry.first_scarce_page() as usize * PAGE;
    slots.iter().filter(|slot| slot.offset >= scarce).for_each(|slot| heap.free(*slot));
    let holes = [slots[1], slots[22]];
    holes.iter().for_each(|slot| heap.free(*slot));
    heap.race(1, &[&[Need(64)], &[Need(64)]])
        .always_grant(2)
        .include(&holes.map(|it| Some(it.offset)));
}
