//! Gives slots back.

use core::hint::cold_path;

use super::slots;
use crate::creation::scatter::layout::bits::low_bits;
use crate::creation::scatter::view::Pages;
use crate::platform::{Context, Lanes, divide_small, opaque, use_standard_calls};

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
    let slots = if stretch.is_led_by(lane) { stretch.count() } else { 0 };
    let freed = opaque(slot * 64 + slots);
    let is_watched = group.is_led_by(lane) && slots::give_back(heap, page, unit, group.count());
    if !(cx.ballot(lanes, is_watched) & group).is_empty() & !freed.is_multiple_of(64) {
        cold_path();
        report(heap.parked(), page, unit, freed);
    }
}

/// `freed` has a slot, above six bits for how many from there this lane has freed.
#[inline(never)]
extern "C-unwind" fn report<P: Pages>(heap: P, page: u32, unit: u32, freed: u32) {
    use_standard_calls!(report::<P: Pages>);
    slots::report(&heap, page, unit, freed / 64, freed % 64);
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
