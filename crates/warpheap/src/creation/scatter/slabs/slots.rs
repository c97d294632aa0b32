//! A slab's count and its slot bits. The count reserves some slots, and a bit makes one the thread's own.

use core::hint::cold_path;

use crate::creation::scatter::constants::OFFERED_SHARE;
use crate::creation::scatter::layout::bits::{Dice, low_bits, next_set};
use crate::creation::scatter::layout::class::Class;
use crate::creation::scatter::layout::geometry::Bitmap;
use crate::creation::scatter::layout::state::{KIND, State, counting};
use crate::creation::scatter::pages::Move;
use crate::creation::scatter::sets::NONE;
use crate::creation::scatter::view::Pages;
use crate::creation::scatter::{holes, pages};
use crate::platform::sealed::Sealed;
use crate::platform::{Context, Order, highest_bit, late_zero, opaque};

#[derive(Clone, Copy, Default)]
pub struct Reservation {
    pub slots: u32,
    /// How many slots the slab had given out before, which tells where free ones are likely.
    pub turn: u32,
}

/// Reserves up to `wanted` slots. There are none if the page is full, or has another use.
#[inline(always)]
pub fn reserve<P: Pages>(
    heap: &P,
    page: u32,
    is_empty: bool,
    class: Class,
    wanted: u32,
) -> (Reservation, Move) {
    let (word, wanted) = (heap.geometry().state_word(page), wanted.min(class.slots));
    if is_empty {
        let opened = State(u64::from(class.unit) * KIND + u64::from(wanted));
        match pages::open(heap, page, State(0), opened.0) {
            Ok(()) => {
                return (Reservation { slots: wanted, turn: 0 }, Move::opening::<P>(class, opened));
            }
            Err(state) if (state.kind() != class.unit) | (state.count() >= class.slots) => {
                return Default::default();
            }
            Err(_) => {}
        }
    }
    // Acquire: the page may have held other blocks, whose slot bits were elsewhere.
    let old = State(heap.cx().fetch_add(word, wanted.into(), Order::Acquire));
    let (turn, is_own) = (old.count() + old.freed(), old.kind() == class.unit);
    if is_own & (old.count() + wanted + class.slots / OFFERED_SHARE < class.slots) {
        return (Reservation { slots: wanted, turn }, Move::default());
    }
    cold_path();
    let slots = if is_own { class.slots.saturating_sub(old.count()).min(wanted) } else { 0 };
    let slots = opaque(slots);
    let class = heap.geometry().class_at(old.plus(late_zero(slots).into()));
    let old = old.plus(late_zero(class.tag).into());
    let mut moved = Move::between::<P>(class, old, old.plus(wanted.into()));
    let (turn, excess) = (opaque(old.count() + old.freed()), opaque(wanted - slots));
    if excess > 0 {
        let (zero, excess) = (late_zero(excess), counting(-excess.cast_signed()));
        let (heap, page) = (&heap.after(zero), page + zero);
        let old =
            State(heap.cx().fetch_add(heap.geometry().state_word(page), excess, Order::Relaxed));
        moved = moved.then(Move::leaving(heap, page, class, old, old.plus(excess)));
    }
    (Reservation { slots, turn }, moved)
}

/// The same for the rare paths, which share one copy of it.
#[inline(never)]
pub fn reserve_alone(heap: &impl Pages, page: u32, is_empty: bool, unit: u32, wanted: u32) -> u32 {
    let (found, moved) = reserve(heap, page, is_empty, heap.geometry().class(unit), wanted);
    pages::publish(heap, page, moved);
    found.slots
}

/// Sets some bits of the word that has a slot's, and returns which were set already.
#[inline(always)]
pub fn claim_bits(heap: &impl Pages, page: u32, slot: u32, wanted: u64) -> u64 {
    // Acquire: the writes of these slots' last owners must land before ours.
    heap.cx().fetch_or(
        heap.geometry().bitmap(page, Bitmap::Slots) + slot / 64,
        wanted,
        Order::Acquire,
    )
}

/// Finds a free slot for a lane that has reserved one. There is none if extents have taken those.
#[inline(always)]
pub fn find(heap: &impl Pages, page: u32, slots: u32, mut dice: Dice) -> u32 {
    let (mut half, mut misses) = (dice.below(slots.div_ceil(32)), 2 * slots.div_ceil(32));
    while misses > 0 {
        let heap = &heap.after(late_zero(dice.0));
        let word = heap.geometry().bitmap(page, Bitmap::Slots) + half / 2;
        let taken = (heap.cx().load(word, Order::Relaxed) >> (half % 2 * 32)) as u32;
        let free = !taken & low_bits(slots - half * 32);
        if free == 0 {
            (half, misses) = (if (half + 1) * 32 < slots { half + 1 } else { 0 }, misses - 1);
            continue;
        }
        let from = dice.below((highest_bit(free) + 1).min(heap.cx().crowd()));
        let slot = half * 32 + next_set(free, from);
        if claim_bits(heap, page, slot, 1 << (slot % 64)) >> (slot % 64) & 1 == 0 {
            return slot;
        }
    }
    NONE
}

/// Clears some bits of one word, counted from slot `first`, after a release.
#[inline(always)]
pub fn clear_bits(heap: &impl Pages, page: u32, unit: u32, first: u32, bits: u32) {
    let word = heap.geometry().bitmap(page, Bitmap::Slots) + first / 64;
    // Acquire: the flag of a watcher that has found them set.
    let old = heap.cx().fetch_and(word, !(u64::from(bits) << (first % 64)), Order::Acquire);
    let missing = bits & !(old >> (first % 64)) as u32;
    if missing != 0 {
        let position =
            heap.geometry().start_of(page) + u64::from((first + highest_bit(missing)) * unit);
        heap.cx().reject_free(heap.parked().block_at(position).addr().get());
    }
}

/// Files the hole around some slots in a row.
#[inline(never)]
pub fn report(heap: &impl Pages, page: u32, unit: u32, first: u32, slots: u32) {
    let start = heap.geometry().start_of(page) + u64::from(first * unit);
    holes::report(heap, start, start + u64::from(slots * unit));
}
