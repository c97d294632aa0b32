//! One try at a page: reserve slots in its state, set their bits, and see that it is still open.

use core::hint::cold_path;
use core::ptr::NonNull;

use super::choice::Choice;
use crate::creation::scatter::constants::INVITING_SHARE;
use crate::creation::scatter::index::rollbacks;
use crate::creation::scatter::layout::bits::{below, next_set, ones, scramble};
use crate::creation::scatter::layout::class::Class;
use crate::creation::scatter::layout::node::Page;
use crate::creation::scatter::layout::state::State;
use crate::creation::scatter::pages;
use crate::creation::scatter::view::View;
use crate::platform::{Context, Lanes, Order, divide_small, highest_bit};

/// Each of `lanes` makes this call. A `group` has one class, and tries the choice of its leader.
#[inline(always)]
pub fn attempt(
    heap: &View<impl Context>,
    lanes: Lanes,
    group: Lanes,
    class: Class,
    choice: Choice,
) -> Option<NonNull<u8>> {
    let (cx, rank, wanted) = (heap.cx, group.rank(heap.cx.lane()), group.count());
    let (mut old, mut new, mut reserved, mut turn) = (State::EMPTY, State::EMPTY, 0, 0);
    if (rank == 0) & (choice.page != Page::NONE) {
        (old, new) = pages::enter(heap, choice.page, class.tag, wanted.into(), choice.seems_empty);
        // The visitors of an empty page hold nothing.
        let count = if old.is_empty() { 0 } else { old.count() };
        if new.is_open_as(class.tag) {
            reserved = wanted.min(class.slots.saturating_sub(count));
        }
        // The next slots round the page are free in a new slab, and in an old one the likeliest to be.
        turn = count + old.frees();
    }
    // An elastic heap's page may be newer than all that the other lanes have acquired.
    cx.sync(lanes);
    let shared = cx.shuffle(lanes, choice.page.0 * 64 + reserved, group.leader());
    let (page, reserved) = (Page(shared / 64), shared % 64);
    let turn = cx.shuffle(lanes, turn, group.leader()) + rank;
    let mut slot = turn - divide_small(turn, class.slots) * class.slots;

    // One lane acts for all whose slots are in the same word.
    let (has_slot, acts) = (rank < reserved, (rank == 0) | slot.is_multiple_of(64));
    let mut lost = 0;
    if has_slot & acts {
        let run = (u32::MAX >> (32 - (reserved - rank).min(class.slots - slot))) as u64;
        lost = (set_bits(heap, page, slot / 64, run << (slot % 64)) >> (slot % 64) & run) as u32;
    }
    // A shuffle orders nothing, so this passes the acquires on.
    cx.sync(lanes);
    if !cx.ballot(lanes, lost != 0).is_empty() {
        cold_path();
        let actor = highest_bit((cx.ballot(lanes, acts) & group).below(cx.lane() + 1).mask());
        if has_slot & (cx.shuffle(lanes, lost, actor) >> (rank - group.rank(actor)) & 1 != 0) {
            slot = find_slot(heap, page, class.slots, slot);
        }
    }
    // Acquire: an extent may have come and gone since the reservation.
    let is_pinned = has_slot && heap.state(page, Order::Acquire).is_pinned();

    let margin = if old.frees() == 0 { 0 } else { class.slots / INVITING_SHARE };
    let changes_no_set = old.is_open_as(class.tag) & (old.count() + wanted + margin < class.slots);
    if (old != new) & !changes_no_set {
        cold_path();
        finish(&heap.parked(), page, old, new, wanted - reserved);
    }
    if is_pinned {
        cold_path();
        give_back(&heap.parked(), page, slot);
    }
    let position = heap.geometry.start_of(page) + u64::from(slot * class.quanta);
    (has_slot & !is_pinned).then(|| heap.block_at(position))
}

/// Returns the word's bits that were set already.
#[inline(always)]
fn set_bits(heap: &View<impl Context>, page: Page, word: u32, bits: u64) -> u64 {
    // Acquire: the writes of these slots' last owners, and the pin of whoever found the bits clear.
    heap.cx.fetch_or(heap.geometry.slot_word(page, word), bits, Order::Acquire)
}

/// Tries other slots at random. One is free, since a slab never has more reservations than slots.
#[inline(always)]
fn find_slot(heap: &View<impl Context>, page: Page, slots: u32, mut dice: u32) -> u32 {
    let (mut first, mut untried) = (0, 0);
    loop {
        dice = scramble(dice);
        if untried == 0 {
            first = below(slots, dice) / 32 * 32;
            untried = ones(slots - first) as u32;
        }
        let bit = next_set(untried, dice >> 8);
        let wanted = 1 << (first % 64 + bit);
        let taken = set_bits(heap, page, first / 64, wanted);
        if taken & wanted == 0 {
            return first + bit;
        }
        untried &= !(taken >> (first % 64)) as u32;
    }
}

/// Takes back what the leader has added in excess, and brings the sets up to date.
#[inline(never)]
fn finish(heap: &View<impl Context>, page: Page, old: State, new: State, excess: u32) {
    pages::settle(heap, page, old, new);
    if excess > 0 {
        pages::leave(heap, page, excess.into(), 0);
    }
}

/// An extent may be on its way into the slot.
#[inline(never)]
fn give_back(heap: &View<impl Context>, page: Page, slot: u32) {
    super::free::clear_bits(heap, page, slot, 1);
    pages::leave(heap, page, 1, 1);
    rollbacks::note(heap);
}
