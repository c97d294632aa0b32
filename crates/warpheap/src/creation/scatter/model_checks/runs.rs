//! A request of two pages or more is served or refused without measuring every slab.

use std::vec::Vec;

use super::PAGE;
use super::idle::{Block, Idle};
use super::race::Call::{FindRun, Need};
use crate::creation::scatter::layout::geometry::Page;
use crate::creation::scatter::layout::state::{State, WATCHED};

const PAGES: u32 = 512;
/// A search measures at most a zone between two dead ends, of which it meets eight.
const MOST_MEASURED: usize = 16;

/// Slabs with a live slot in their middle, and those slots in order.
fn littered() -> (Idle, Vec<Block>) {
    let mut heap = Idle::new(PAGES);
    let mut slots: Vec<_> = core::iter::from_fn(|| heap.try_allocate(64)).collect();
    slots.sort_unstable();
    let (kept, freed): (Vec<_>, Vec<_>) = slots.iter().partition(|slot| slot.offset % PAGE == 64);
    freed.into_iter().for_each(|slot| heap.free(slot));
    (heap, kept)
}

fn measured(heap: &Idle) -> usize {
    let state = |page| State(heap.words[heap.geometry.state_word(Page(page)) as usize]);
    (0..PAGES).filter(|&page| state(page).has(WATCHED)).count()
}

#[test]
fn a_refusal_measures_few_slabs() {
    let (mut heap, _) = littered();
    assert_eq!(heap.try_allocate(2 * PAGE), None);
    assert!(measured(&heap) <= MOST_MEASURED, "{}", measured(&heap));
}

#[test]
fn a_gap_that_reaches_into_two_slabs_is_found_to_the_quantum() {
    let (mut heap, slots) = littered();
    slots[400..402].iter().for_each(|slot| heap.free(*slot));
    let (start, end) = (slots[399].end(), slots[402].offset);
    assert_eq!(heap.clone().try_allocate(end - start + 1), None);
    assert_eq!(heap.try_allocate(end - start), Some(Block { offset: start, size: end - start }));
    assert!(measured(&heap) <= MOST_MEASURED, "{}", measured(&heap));
}

#[test]
fn a_run_that_is_taken_during_a_look_does_not_hide_the_later_ones() {
    let mut heap = Idle::new(4);
    let [first, _] = heap.allocate([PAGE; 2]);
    heap.free(first);
    heap.race(2, &[&[Need(64)], &[FindRun(2 * PAGE)]]).include(&[Some(PAGE - 64)]);
}
