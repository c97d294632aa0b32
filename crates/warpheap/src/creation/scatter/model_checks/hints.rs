//! The sets and the bins lose no room. The audit of each ending checks their rules.

use super::PAGE;
use super::idle::{Block, Idle};
use super::race::Call::{Claim, Free, Need, Prune, PruneBin, Try, Unfile, Watch};

/// A full heap of so many pages, with four extents of 192 bytes in each three.
fn full<const N: usize>() -> (Idle, [Block; N]) {
    let mut heap = Idle::new(N as u32 * 3 / 4);
    let blocks = heap.allocate([192; N]);
    (heap, blocks)
}

#[test]
fn a_free_and_a_watcher_do_not_miss_each_other() {
    let mut heap = Idle::new(1);
    let [slot, ..] = heap.allocate([64; 4]);
    heap.race(3, &[&[Free(slot)], &[Watch(0)]]);
    let (heap, [extent, ..]) = full::<4>();
    heap.race(3, &[&[Free(extent)], &[Watch(0)]]);
}

#[test]
fn two_neighbours_that_are_freed_at_once_are_filed_as_one_hole() {
    let mut heap = Idle::new(2);
    let mut slots = heap.allocate([64; 8]);
    slots.sort_unstable();
    heap.watched().race(3, &[&[Free(slots[3])], &[Free(slots[4])]]);
}

#[test]
fn a_page_stays_in_its_bin_if_a_hole_comes_as_it_is_taken_out() {
    let mut heap = Idle::new(1);
    let [slot, ..] = heap.allocate([64; 4]);
    heap.watched().free(slot);
    let [slot] = heap.allocate([64]);
    heap.race(3, &[&[Free(slot)], &[Unfile(0, 64)]]);
}

#[test]
fn pruning_loses_no_page_that_comes_meanwhile() {
    let mut heap = Idle::new(8);
    let slots = heap.allocate([64; 32]);
    let mut first_page: std::vec::Vec<_> =
        slots.into_iter().filter(|slot| slot.offset < PAGE).collect();
    let last = first_page.pop().unwrap();
    let mut watched = heap.clone();
    first_page.into_iter().for_each(|slot| heap.free(slot));
    heap.race(3, &[&[Free(last)], &[Prune]]);

    watched.watched().free(last);
    let [last] = watched.allocate([64]);
    let (geometry, bin) = (watched.geometry, watched.geometry.bin(4));
    let set = crate::creation::scatter::sets::Set::bin(&geometry, bin);
    crate::creation::scatter::holes::unfile(
        &crate::creation::scatter::view::View::new(watched.context(), &geometry),
        0,
        set,
        1,
    );
    watched.race(3, &[&[Free(last)], &[PruneBin(64)]]);
}

#[test]
fn a_block_can_be_had_again_while_another_free_is_stalled_in_the_sets() {
    let (mut heap, [first, .., last]) = full::<8>();
    heap.watched().race(2, &[&[Free(first)], &[Free(last), Need(192)]]);
}

#[test]
fn a_request_is_not_refused_while_a_rival_hides_its_hole() {
    let (mut heap, [first, ..]) = full::<4>();
    heap.free(first);
    heap.race(2, &[&[Need(192)], &[Try(256)]]);
    heap.watched().race(2, &[&[Need(192)], &[Unfile(0, 192)]]);
}

#[test]
fn a_failed_claim_files_all_that_a_watcher_has_found_taken() {
    let mut heap = Idle::with_page_bytes(1, 1024);
    let [_, slots @ ..] = heap.allocate([64; 16]);
    slots.into_iter().for_each(|slot| heap.free(slot));
    // The next slot to be given out is in the middle.
    heap.allocate([64; 7]).into_iter().for_each(|slot| heap.free(slot));
    heap.race(2, &[&[Claim(64, 1024)], &[Try(64)], &[Watch(0)]]);
}

#[test]
fn a_request_is_not_refused_while_a_free_joins_its_hole_s_slot() {
    let mut heap = Idle::new(1);
    let [first, ..] = heap.allocate([64; 4]);
    heap.free(first);
    let [part] = heap.allocate([16]);
    heap.watched().race(2, &[&[Free(part)], &[Need(32)]]);
}
