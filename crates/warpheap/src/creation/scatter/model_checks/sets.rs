//! The sets are exact once all flips have landed, and no request relies on them before that.

use super::PAGE;
use super::idle::Idle;
use super::race::Call::{Free, FreeIt, Need, Try};

#[test]
fn a_page_that_is_opened_while_its_flips_lag_is_still_found() {
    let mut heap = Idle::new(2);
    heap.allocate([256; 4]);
    heap.race(2, &[&[Need(256)], &[Need(256)]]);
}

#[test]
fn a_full_slab_is_freed_and_refilled() {
    let mut heap = Idle::new(1);
    let [first, second, ..] = heap.allocate([256; 4]);
    heap.race(1, &[&[Free(first)], &[Free(second)], &[Try(256)]]).include(&[None]);
}

#[test]
fn flips_in_opposite_directions_cross_on_their_way_to_the_root() {
    let mut heap = Idle::new(8);
    let [first, second, _] = heap.allocate([PAGE, PAGE, 6 * PAGE]);
    heap.free(first);
    heap.race(2, &[&[Free(second)], &[Need(256), FreeIt]]).include(&[Some(0)]);
}

#[test]
fn the_sets_lead_to_free_slots_in_another_district() {
    let mut heap = Idle::new(6);
    heap.allocate([4 * PAGE]);
    let mut slots = heap.allocate([256; 8]);
    slots.sort_unstable();
    slots[5..].iter().for_each(|slot| heap.free(*slot));
    heap.race(1, &[&[Need(256), Need(256)], &[Need(256)]]);
}

#[test]
fn tickets_of_two_counters_open_slabs_behind_a_full_zone() {
    let mut heap = Idle::new(8);
    heap.allocate([2 * PAGE]);
    heap.crowd = 2;
    heap.race(1, &[&[Need(256)], &[Need(256)]]);
}
