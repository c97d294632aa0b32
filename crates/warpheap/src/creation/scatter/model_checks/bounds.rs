//! No race of a failing search with frees leaves a bound that hides a hole. The audit of each ending
//! looks for one.

use super::PAGE;
use super::idle::Idle;
use super::race::Call::{Free, FreeIt, Need, Resize, Try};
use crate::creation::scatter::layout::state::TELLING;

#[test]
fn a_failing_search_does_not_hide_a_block_that_is_freed_meanwhile() {
    let slots_grains_quanta_and_a_page = [&[256; 4][..], &[512; 2], &[256, 384, 384], &[PAGE]];
    for sizes in slots_grains_quanta_and_a_page {
        let mut heap = Idle::new(2);
        heap.allocate([PAGE]);
        let last = sizes.iter().map(|size| heap.allocate([*size])[0]).last().unwrap();
        let outcomes = heap.race(2, &[&[Free(last)], &[Try(224)]]);
        outcomes.include(&[None]).include(&[Some(last.offset)]).set(heap.state_word(1), TELLING);
    }
}

#[test]
fn a_search_for_less_does_not_renew_the_bounds_that_a_free_is_lifting() {
    let mut heap = Idle::new(4);
    let [slot, ..] = heap.allocate([256; 4]);
    heap.allocate([3 * PAGE]);
    heap.bounded_at(400).race(2, &[&[Free(slot)], &[Try(224)]]).include(&[None]);
}

/// The zone has no bound while its other page has a hole, so the search reads both levels.
#[test]
fn a_zone_gets_no_bound_from_that_of_a_page_which_has_been_lifted() {
    let mut heap = Idle::new(2);
    let [slot, ..] = heap.allocate([256; 4]);
    let [page] = heap.allocate([PAGE]);
    heap.bounded_at(224).free(page);
    heap.allocate([PAGE]);
    heap.race(2, &[&[Free(slot)], &[Try(224)]]).include(&[None]);
}

#[test]
fn two_frees_in_one_page_make_a_hole_that_a_failing_search_does_not_hide() {
    let mut heap = Idle::new(1);
    let [first, second, ..] = heap.allocate([256; 4]);
    heap.race(1, &[&[Free(first)], &[Free(second)], &[Try(512)]]).include(&[None]);
    heap.bounded_at(768);
    heap.race(2, &[&[Free(first), Try(512)], &[Free(second)]]).include(&[None]);
}

#[test]
fn two_frees_in_two_pages_make_a_hole_that_failing_searches_do_not_hide() {
    let mut heap = Idle::new(2);
    let [_, before, after, _] = heap.allocate([512; 4]);
    heap.race(1, &[&[Free(before), Try(PAGE)], &[Free(after), Try(PAGE)]]).always_grant(1);
    heap.race(1, &[&[Free(before)], &[Free(after)], &[Try(PAGE)]]).include(&[None]);
}

#[test]
fn a_failing_search_does_not_hide_a_tail_that_is_given_up() {
    let mut heap = Idle::new(1);
    let [block] = heap.allocate([PAGE]);
    heap.race(2, &[&[Resize(block, 400)], &[Try(624)]]).include(&[Some(0), None]);
}

#[test]
fn a_failing_search_does_not_hide_what_a_claim_gives_back() {
    // The second request can come while the long claim has the last page, and is about to lose the first.
    let outcomes = Idle::new(2).race(2, &[&[Try(2 * PAGE)], &[Try(PAGE), Try(800)]]);
    outcomes.include(&[None, Some(0), None]);
}

/// The visitor has seen the page empty, and arrives when it is whole.
#[test]
fn a_whole_page_that_a_visitor_empties_is_not_hidden() {
    Idle::new(1).race(2, &[&[Try(PAGE), FreeIt, Try(400)], &[Try(256)]]);
}

/// A search that has read the old tag takes the new bits for slots of the old class.
#[test]
fn a_page_that_changes_its_use_under_a_search_is_not_hidden() {
    let mut heap = Idle::new(2);
    let [_, only] = heap.allocate([PAGE, 256]);
    heap.race(2, &[&[Free(only), Need(176)], &[Try(800)]]).include(&[Some(PAGE), None]);
}
