//! A lane's later tries for a slot, which it makes for itself.

use core::ptr::NonNull;

use super::choice::{self, Choice};
use super::free::clear_bits;
use crate::creation::scatter::constants::PATIENCE;
use crate::creation::scatter::index::rollbacks;
use crate::creation::scatter::layout::bits::{below, ones};
use crate::creation::scatter::layout::class::Class;
use crate::creation::scatter::layout::node::Page;
use crate::creation::scatter::layout::state::Tag;
use crate::creation::scatter::pages;
use crate::creation::scatter::request::Request;
use crate::creation::scatter::view::View;
use crate::platform::{Context, Order, counts, divide_small};

pub const NO_SLOT: u32 = u32::MAX;

/// Asks the sets for pages, round after round, until it has a slot or they know of none.
#[inline(always)]
pub fn persevere(request: &Request<impl Context>, has_lost: bool) -> Option<NonNull<u8>> {
    let mut losses = if request.class == Class::NONE { PATIENCE } else { has_lost.into() };
    while losses < PATIENCE {
        let (tag, choice) = choice::anywhere(request, losses);
        if tag == Tag::EMPTY {
            break;
        }
        if choice.page != Page::NONE
            && let Some(block) = allocate_in(request, tag, choice)
        {
            return Some(block);
        }
        losses += 1;
    }
    None
}

/// Tries for a slot of one page.
#[inline(never)]
pub fn allocate_in(request: &Request<impl Context>, tag: Tag, at: Choice) -> Option<NonNull<u8>> {
    let heap = &request.heap;
    let entry = pages::enter(heap, at.page, tag, 1, at.seems_empty);
    let class = heap.geometry.class(tag);
    let (has_slot, turn) = (entry.free_slots(class) > 0, entry.turn());
    let first = turn - divide_small(turn, class.slots) * class.slots;
    pages::announce(heap, at.page, entry, u32::from(!has_slot));
    if has_slot { secure(request, at.page, tag, first, false) } else { None }
}

/// Makes a block of a reservation, unless the page is pinned. It starts with `slot`, whose bit may be
/// set already. Some slot is free, since a slab never has more reservations than slots.
#[inline(never)]
pub fn secure(
    request: &Request<impl Context>,
    page: Page,
    tag: Tag,
    mut slot: u32,
    mut is_set: bool,
) -> Option<NonNull<u8>> {
    let (heap, class) = (&request.heap, request.heap.geometry.class(tag));
    while !is_set {
        let dice = request.roll();
        slot = if slot == NO_SLOT { below(class.slots, dice) } else { slot };
        let (first, taken) = (slot / 64 * 64, set_bits(heap, page, slot / 64, 1 << (slot % 64)));
        is_set = taken >> (slot % 64) & 1 == 0;
        if !is_set {
            let (free, from) = (!taken & ones(class.slots - first), dice >> 8);
            let next = from + counts::trailing_zeros(free.rotate_right(from));
            slot = if free == 0 { NO_SLOT } else { first + next % 64 };
        }
    }
    // Acquire: an extent may have come and gone since the reservation.
    if !heap.state(page, Order::Acquire).is_pinned() {
        return Some(block_of(heap, page, slot, class));
    }
    // An extent may be on its way into the slot.
    clear_bits(heap, page, slot, 1);
    pages::leave(heap, page, 1, 1);
    rollbacks::note(heap);
    None
}

/// Returns the word's bits that were set already.
#[inline(always)]
pub fn set_bits(heap: &View<impl Context>, page: Page, word: u32, bits: u64) -> u64 {
    // Acquire: the writes of these slots' last owners, and the pin of whoever found the bits clear.
    heap.cx.fetch_or(heap.geometry.slot_word(page, word), bits, Order::Acquire)
}

#[inline(always)]
pub fn block_of(heap: &View<impl Context>, page: Page, slot: u32, class: Class) -> NonNull<u8> {
    heap.block_at(heap.geometry.start_of(page) + u64::from(slot * class.quanta))
}
