//! Gives slots back, in slabs and in shared pages alike.

use core::ptr::NonNull;

use super::{reservation, slots};
use crate::creation::scatter::layout::class::Class;
use crate::creation::scatter::layout::geometry::Page;
use crate::creation::scatter::pages::Pages;
use crate::platform::sealed::Sealed;
use crate::platform::{Context, Lanes};

/// Frees the slot of each of `lanes`, after a release.
#[inline(always)]
pub fn free(heap: &impl Pages, lanes: Lanes, block: NonNull<u8>, class: Class) {
    let (cx, geometry) = (heap.cx(), heap.geometry());
    let offset = block.addr().get() - cx.data().addr();
    let page = Page((offset >> geometry.page_shift()) as u32);
    let slot = class.slot_at(offset as u32 & (geometry.page_bytes() - 1), geometry.page_bytes());
    let cleared = if lanes.is_single() {
        clear(&heap.alone(), Lanes::ALONE, page, slot, class)
    } else {
        clear(heap, lanes, page, slot, class)
    };
    if let Some(slots) = cleared {
        reservation::return_slots(
            heap,
            page,
            slots,
            #[inline(always)]
            |moved| moved.publish(heap, page),
        );
    }
}

/// Clears each lane's slot bit. One lane of each page learns how many that page got back.
#[inline(always)]
fn clear(heap: &impl Pages, lanes: Lanes, page: Page, slot: u32, class: Class) -> Option<u32> {
    let cx = heap.cx();
    let group = cx.peers(lanes, page.0);
    if let Some(missing) = slots::clear(heap, lanes, group, page, slot) {
        cx.reject_free(slots::block(&heap.parked(), page, class, missing).addr().get());
    }
    // Passes every cleared bit on to the lane that releases them.
    cx.sync(lanes);
    group.is_led_by(cx.lane()).then_some(group.count())
}
