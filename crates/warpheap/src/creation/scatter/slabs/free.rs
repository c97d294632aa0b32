//! Gives slots back.

use core::hint::cold_path;
use core::ptr::NonNull;

use crate::creation::scatter::constants::QUANTUM;
use crate::creation::scatter::index::sets;
use crate::creation::scatter::layout::class::Class;
use crate::creation::scatter::layout::node::Page;
use crate::creation::scatter::layout::state::{FREE, State, TELLING, WATCHED};
use crate::creation::scatter::pages;
use crate::creation::scatter::view::View;
use crate::platform::{Context, Lanes, Order, divide_small, highest_bit, use_standard_calls};

/// Frees the slot of each of `lanes`, after a release. One lane acts for each run of neighbours.
#[inline(always)]
pub fn free(heap: &View<impl Context>, lanes: Lanes, block: NonNull<u8>, class: Class) {
    let (cx, lane, address) = (heap.cx, heap.cx.lane(), block.addr().get() as u64);
    let (page, offset) = heap.geometry.split(heap.position_of(block));
    let slot = divide_small(offset, class.quanta);
    let slot_bytes = u64::from(class.quanta * QUANTUM);
    let follows = cx.shuffle_word(lanes, address, lanes.before(lane)) + slot_bytes == address;
    // Written without a branch, which the compiler would copy the collective call into.
    let starts = !follows | slot.is_multiple_of(64);
    let run = lanes.part_around(lane, cx.ballot(lanes, starts));
    if !run.is_led_by(lane) {
        return;
    }
    let missing = clear_bits(heap, page, slot, run.count());
    if missing != 0 {
        cx.reject_free((address + u64::from(highest_bit(missing)) * slot_bytes) as usize);
    }
    let change = u64::from(run.count()) * (FREE - 1);
    let old = heap.change(page, change, Order::Relaxed);
    let new = old.plus(change);
    let is_news = sets::room(old, class.slots) != sets::room(new, class.slots);
    if is_news | (new.count() == 0) | old.has(WATCHED | TELLING) {
        cold_path();
        settle(heap.parked(), page, old, run.count());
    }
}

#[inline(never)]
extern "C-unwind" fn settle<X: Context>(heap: View<X>, page: Page, old: State, slots: u32) {
    use_standard_calls!(settle::<X: Context>);
    pages::settle(&heap, page, old, old.plus(u64::from(slots) * (FREE - 1)));
}

/// Clears the bits of a run of slots in one word. Returns those of them that were clear already.
#[inline(always)]
pub fn clear_bits(heap: &View<impl Context>, page: Page, first: u32, count: u32) -> u32 {
    let (word, run) = (heap.geometry.slot_word(page, first / 64), u32::MAX >> (32 - count));
    // Acquire: the watch of a search that found these bits still set.
    let old = heap.cx.fetch_and(word, !(u64::from(run) << (first % 64)), Order::Acquire);
    run & !(old >> (first % 64)) as u32
}
