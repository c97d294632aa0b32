//! Gives slots back.

use core::hint::cold_path;

use super::slots;
use crate::creation::scatter::layout::bits::low_bits;
use crate::creation::scatter::layout::state::{MOST_FREED, State, WATCHED, freeing};
use crate::creation::scatter::pages::{self, Move};
use crate::creation::scatter::view::Pages;
use crate::platform::{
    Context, Lanes, Order, divide_small, keep_in_memory, late_zero, use_standard_calls,
};

/// Frees the slot of each of `lanes`, after a release.
#[inline(always)]
pub fn free(heap: &impl Pages, lanes: Lanes, start: u64, unit: u32) {
    let (page, grain) = heap.geometry().split(start);
    let slot = divide_small(grain, unit);
    let (group, stretch) = match lanes.is_single() {
        true => (lanes, lanes),
        false => neighbours(heap.cx(), lanes, page, slot),
    };
    let (cx, lane) = (heap.cx(), heap.cx().lane());
    if stretch.is_led_by(lane) {
        slots::clear_bits(heap, page, unit, slot, low_bits(stretch.count()));
    }
    // Passes on what each lane has acquired to the one that lowers the count.
    cx.sync(lanes);
    let (mut old, mut has_moved, zero) = (State(0), false, late_zero(slot));
    let (heap, page, unit) = (&heap.after(zero), page + zero, unit + zero);
    if group.is_led_by(lane) {
        let (word, change) = (heap.geometry().state_word(page), freeing(group.count()));
        old = State(cx.fetch_add(word, change, Order::Relaxed));
        let slots = divide_small(heap.geometry().page_grains(), unit);
        // Nearly always it stays among the holed slabs. The count of frees may be about to wrap.
        has_moved = !pages::is_holed(slots, old)
            | (old.count() == group.count())
            | (old.freed() >= MOST_FREED - 32);
    }
    if !(cx.ballot(lanes, old.has(WATCHED)) & group).is_empty() {
        cold_path();
        let freed = if stretch.is_led_by(lane) { stretch.count() } else { 0 };
        report(heap.parked(), old, page, unit * 64 + group.count(), slot * 64 + freed);
    } else if has_moved {
        cold_path();
        let new = old.plus(freeing(group.count()));
        Move::leaving(heap, page, heap.geometry().class(unit), old, new).publish(heap, page);
    }
}

/// The rest of a free in a watched page. Only the group's leader has its `old` state. The other two
/// have the grains of a slot and this lane's slot, above six bits for how many the group and the lane have freed.
#[inline(never)]
extern "C-unwind" fn report<P: Pages>(heap: P, old: State, page: u32, all: u32, own: u32) {
    use_standard_calls!(report::<P: Pages>);
    let mut heap = heap;
    keep_in_memory(&mut heap);
    if !old.is_empty() {
        pages::follow(&heap, page, old, old.plus(freeing(all % 64)));
    }
    if !own.is_multiple_of(64) {
        slots::report(&heap, page, all / 64, own / 64, own % 64);
    }
}

/// The lanes that have the same page, and those of them whose slots are in a row in one word.
#[inline(always)]
fn neighbours(cx: impl Context, lanes: Lanes, page: u32, slot: u32) -> (Lanes, Lanes) {
    let group = cx.peers(lanes, page);
    let previous = cx.shuffle(lanes, slot, group.before(cx.lane()));
    // Written without a branch, which the compiler would copy the collective call into.
    let starts = (slot != previous + 1) | slot.is_multiple_of(64);
    (group, group.part_around(cx.lane(), cx.ballot(lanes, starts)))
}
