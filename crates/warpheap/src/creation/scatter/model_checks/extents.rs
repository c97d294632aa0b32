//! Claims of grains and whole pages, within a page and across pages, and their rollback.

use super::PAGE;
use super::idle::Idle;
use super::race::Call::{Free, FreeIt, Need, Try};

#[test]
fn grains_pass_to_grains_in_order() {
    let mut heap = Idle::new(1);
    let [first, _] = heap.allocate([512; 2]);
    heap.race(2, &[&[Free(first)], &[Try(400)]]).include(&[Some(0)]).include(&[None]);
}

#[test]
fn a_page_passes_in_order_from_each_kind_of_block_to_each() {
    for old in [256, 400, PAGE] {
        for new in [128, 800, PAGE] {
            let mut heap = Idle::new(1);
            let [block] = heap.allocate([old]);
            heap.race(1, &[&[Free(block)], &[Try(new)]]).include(&[Some(0)]);
            // A watched page is not taken or given back in one step.
            heap.bounded_at(PAGE).race(1, &[&[Free(block)], &[Try(new)]]).include(&[Some(0)]);
        }
    }
}

#[test]
fn quanta_in_a_page_that_another_thread_opened_come_after_its_last_owner() {
    let mut heap = Idle::new(1);
    heap.race(1, &[&[Try(PAGE), FreeIt, Try(272)], &[Try(400)]]);
    let [whole] = heap.allocate([PAGE]);
    heap.race(1, &[&[Free(whole), Need(272)], &[Try(64)]]).include(&[Some(0), Some(272)]);
}

#[test]
fn two_claims_on_the_last_page_have_one_winner() {
    let outcomes = Idle::new(1).race(2, &[&[Try(PAGE)], &[Try(PAGE)]]);
    outcomes.always_grant(1).include(&[Some(0), None]).include(&[None, Some(0)]);
}

#[test]
fn the_last_two_extents_of_a_page_leave_it_empty() {
    let mut heap = Idle::new(1);
    let [first, second] = heap.allocate([400; 2]);
    heap.bounded_at(400).race(2, &[&[Free(first)], &[Free(second)]]);
}

#[test]
fn an_extent_across_two_pages_passes_to_the_next() {
    let mut heap = Idle::new(2);
    let [_, crossing, _] = heap.allocate([704, 640, 704]);
    heap.race(2, &[&[Free(crossing)], &[Try(640)]]).include(&[Some(704)]);
}

#[test]
fn two_claims_that_share_a_page_fill_their_hole() {
    Idle::new(3).race(1, &[&[Need(1536)], &[Need(1536)]]);
}

#[test]
fn a_claim_that_loses_its_first_page_gives_back_the_others() {
    for (long, short) in [(2 * PAGE, 256), (2 * PAGE, PAGE), (1840, 400)] {
        let outcomes = Idle::new(2).race(1, &[&[Try(long)], &[Try(short)]]);
        outcomes.include(&[Some(0), None]).include(&[None, Some(0)]);
    }
}

#[test]
fn a_claim_that_loses_a_word_of_bits_gives_back_the_others() {
    let mut heap = Idle::with_page_bytes(1, 8192);
    heap.allocate([3008]);
    let outcomes = heap.race(1, &[&[Try(5000)], &[Try(2400)]]);
    outcomes.include(&[Some(3008), None]).include(&[None, Some(3008)]);
}
