//! What requests do when room is scarce or fought over.

use core::alloc::Layout;

use super::PAGE;
use super::idle::Idle;
use super::race::Call::{Free, Need, Try};
use crate::creation::scatter::extents::backoff::Backoff;
use crate::creation::scatter::index::search::Search;
use crate::creation::scatter::index::waiting;
use crate::creation::scatter::layout::geometry::Shared;
use crate::creation::scatter::layout::span::Shape;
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
fn a_seeker_gives_up_only_while_others_free_and_it_has_lost_for_long_or_a_rival_found_no_room() {
    for (rounds, rival_ran_out_at, frees_meanwhile, gives_up) in [
        (7, None, true, false),
        (99, None, false, false),
        (8, None, true, true),
        (7, Some(5), true, true),
        (7, Some(6), true, false),
        (7, Some(5), false, false),
    ] {
        let (mut heap, mut backoff) = (Idle::new(2), Backoff::default());
        let ([before, meanwhile, _], geometry) = (heap.allocate([80; 3]), heap.geometry);
        heap.watched().free(before);
        let seekers = geometry.shared_word(Shared::Seekers) as usize;
        heap.words[seekers] = 100;
        let shape = Shape::of(Layout::new::<[u8; 80]>(), 0);
        let search = Search::new(&View::new(heap.context(), &geometry), shape);
        for _ in 0..rounds {
            let view = View::new(heap.context(), &geometry);
            backoff.lie_down(&view, &search, 1);
            while backoff.nap(&view, Lanes::ALONE) {}
        }
        if let Some(length) = rival_ran_out_at {
            waiting::note_run_out(&View::new(heap.context(), &geometry), length);
        }
        if frees_meanwhile {
            heap.watched().free(meanwhile);
        }
        let view = View::new(heap.context(), &geometry);
        assert_eq!(backoff.gives_up(&view, &search), gives_up, "{rounds}, {rival_ran_out_at:?}");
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
