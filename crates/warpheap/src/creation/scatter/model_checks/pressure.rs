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

/// What a seeker of five quanta goes through, in a heap that ends up with 21 to 26 free ones.
struct Ordeal {
    lost_rounds: u32,
    rival_ran_out_at: Option<u64>,
    others_want: u64,
    frees_meanwhile: bool,
}

impl Ordeal {
    const FULL_HEAP: Self =
        Self { lost_rounds: 7, rival_ran_out_at: Some(5), others_want: 9, frees_meanwhile: true };

    fn makes_it_give_up(self) -> bool {
        let (mut heap, mut backoff) = (Idle::new(2), Backoff::default());
        let ([before, meanwhile, _], geometry) = (heap.allocate([80; 3]), heap.geometry);
        heap.watched().free(before);
        heap.words[geometry.shared_word(Shared::Seekers) as usize] = 100;
        heap.words[geometry.shared_word(Shared::Waiting) as usize] = self.others_want;
        let shape = Shape::of(Layout::new::<[u8; 80]>(), 0);
        let search = Search::new(&View::new(heap.context(), &geometry), shape);
        for _ in 0..self.lost_rounds {
            let view = View::new(heap.context(), &geometry);
            backoff.lie_down(&view, &search, 1);
            while backoff.nap(&view, Lanes::ALONE) {}
        }
        if let Some(length) = self.rival_ran_out_at {
            waiting::note_run_out(&View::new(heap.context(), &geometry), length);
        }
        if self.frees_meanwhile {
            heap.watched().free(meanwhile);
        }
        backoff.gives_up(&View::new(heap.context(), &geometry), &search)
    }
}

#[test]
fn a_seeker_gives_up_once_a_rival_has_found_no_room_for_a_block_that_is_no_larger() {
    assert!(Ordeal::FULL_HEAP.makes_it_give_up());
    assert!(!Ordeal { rival_ran_out_at: Some(6), ..Ordeal::FULL_HEAP }.makes_it_give_up());
    assert!(!Ordeal { rival_ran_out_at: None, ..Ordeal::FULL_HEAP }.makes_it_give_up());
}

#[test]
fn a_seeker_goes_on_after_a_false_alarm_if_there_is_twice_the_room_that_is_wanted() {
    assert!(!Ordeal { others_want: 8, ..Ordeal::FULL_HEAP }.makes_it_give_up());
}

#[test]
fn a_seeker_that_has_lost_for_long_gives_up_in_any_heap() {
    let ordeal =
        Ordeal { lost_rounds: 8, rival_ran_out_at: None, others_want: 0, frees_meanwhile: true };
    assert!(ordeal.makes_it_give_up());
}

#[test]
fn a_seeker_gives_up_only_while_others_free() {
    let ordeal = Ordeal { lost_rounds: 99, frees_meanwhile: false, ..Ordeal::FULL_HEAP };
    assert!(!ordeal.makes_it_give_up());
}

#[test]
fn a_seeker_counts_as_starving_from_its_second_lost_round_until_it_leaves() {
    let (mut heap, mut backoff) = (Idle::new(2), Backoff::default());
    let geometry = heap.geometry;
    let view = View::new(heap.context(), &geometry);
    let search = Search::new(&view, Shape::of(Layout::new::<[u8; 80]>(), 0));
    let starves = [(); 3].map(|()| {
        backoff.lie_down(&view, &search, 1);
        waiting::does_any_starve(&view)
    });
    assert_eq!(starves, [false, true, true]);
    assert!(!waiting::is_overrun(&view));
    backoff.end(&view, &search, false);
    heap.check();
}

#[test]
fn a_newcomer_does_not_wait_for_ever_for_one_that_starves() {
    let mut heap = Idle::new(2);
    let geometry = heap.geometry;
    waiting::count_starving(&View::new(heap.context(), &geometry), true);
    assert!(heap.try_allocate(80).is_some());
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
