//! The gap tree never hides room without a doubt to say so.

use super::PAGE;
use super::idle::Idle;
use super::race::Call::{Free, Measure, Need, Scan};
use crate::creation::scatter::layout::geometry::{DISTRICT, REGION, ZONE};

#[test]
fn a_measure_does_not_lose_the_free_of_an_extent() {
    let mut heap = Idle::new(1);
    let [first, _] = heap.allocate([80; 2]);
    heap.watched().race(3, &[&[Free(first)], &[Measure(0)]]);
}

#[test]
fn a_measure_does_not_lose_the_free_of_a_slot() {
    let mut heap = Idle::new(1);
    let [first, _] = heap.allocate([64; 2]);
    heap.race(3, &[&[Free(first)], &[Measure(0), Scan(ZONE)]]);
}

#[test]
fn a_scan_reads_the_summary_that_a_page_was_watched_for() {
    let mut heap = Idle::new(1);
    let [first, _] = heap.allocate([64; 2]);
    heap.watched().free(first);
    heap.race(3, &[&[Measure(0)], &[Scan(ZONE)]]);
}

#[test]
fn a_scan_that_watches_a_full_slab_does_not_lose_a_free() {
    let mut heap = Idle::new(1);
    let [first, ..] = heap.allocate([64; 4]);
    heap.race(3, &[&[Free(first)], &[Scan(ZONE), Scan(ZONE)]]);
}

#[test]
fn a_rise_is_not_lost_to_scans_at_any_level() {
    let mut heap = Idle::new(1);
    let [first, ..] = heap.allocate([64; 4]);
    heap.watched().race(3, &[&[Free(first)], &[Scan(ZONE), Scan(DISTRICT), Scan(REGION)]]);
}

#[test]
fn a_rise_that_stops_at_earlier_news_is_not_lost() {
    let mut heap = Idle::new(2);
    let [first, .., last] = heap.allocate([64; 8]);
    // A measure clears the first page's doubt and leaves the zone's news.
    heap.watched().free(first);
    heap.race(3, &[&[Free(last)], &[Measure(0), Scan(ZONE), Scan(DISTRICT)]]);
}

#[test]
fn a_scan_knows_what_the_scan_before_it_knew() {
    let mut heap = Idle::new(1);
    let [first, _] = heap.allocate([64; 2]);
    heap.watched().race(3, &[&[Free(first), Measure(0), Scan(ZONE)], &[Scan(ZONE)]]);
}

#[test]
fn a_zone_is_filled_while_it_is_scanned() {
    Idle::new(4).race(2, &[&[Need(2 * PAGE)], &[Scan(ZONE), Scan(DISTRICT)]]);
}

#[test]
fn the_last_gaps_are_found_in_two_regions() {
    let mut heap = Idle::new(10);
    let [_, low, _, high, _] = heap.allocate([80, 96, 8 * PAGE, 96, 240]);
    heap.watched().free(low);
    heap.free(high);
    heap.race(1, &[&[Need(96)], &[Need(96)]]);
}

#[test]
fn the_last_gaps_are_found_in_slabs_that_nobody_has_measured() {
    let mut heap = Idle::new(2);
    let slots = heap.allocate([64; 8]);
    heap.watched();
    for index in [1, 2, 5, 6] {
        heap.free(slots[index]);
    }
    heap.race(1, &[&[Need(128)], &[Need(128)]]);
}
