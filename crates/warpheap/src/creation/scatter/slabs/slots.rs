//! A slab's count and its slot bits. The count reserves some slots, and a bit makes one the thread's own.

use core::hint::cold_path;

use crate::creation::scatter::layout::bits::{Dice, next_set, ones};
use crate::creation::scatter::layout::class::Class;
use crate::creation::scatter::layout::geometry::Bitmap;
use crate::creation::scatter::layout::state::{KIND, State, WATCHED, counting, freeing};
use crate::creation::scatter::sets::{self, NONE, Set};
use crate::creation::scatter::view::Pages;
use crate::creation::scatter::{holes, pages};
use crate::platform::sealed::Sealed;
use crate::platform::{Context, Order, divide_small, highest_bit};

#[derive(Clone, Copy, Default)]
pub struct Reservation {
    pub slots: u32,
    /// How many slots the slab had given out before, which tells where free ones are likely.
    pub turn: u32,
    /// What the lane has added to the count, and has yet to take back with [`withdraw`].
    pub excess: u32,
}

/// Reserves up to `wanted` slots. There are none if the page is full, or has another use.
#[inline(always)]
pub fn reserve(
    heap: &impl Pages,
    page: u32,
    is_empty: bool,
    class: Class,
    wanted: u32,
) -> Reservation {
    let (word, wanted) = (heap.geometry().state_word(page), wanted.min(class.slots));
    if is_empty {
        match pages::open(heap, page, State(0), u64::from(class.unit) * KIND + u64::from(wanted)) {
            Ok(()) => {
                if wanted < class.slots {
                    sets::flip(heap, Set::fresh(class.tag), page);
                }
                return Reservation { slots: wanted, turn: 0, excess: 0 };
            }
            Err(state) if (state.kind() != class.unit) | (state.count() >= class.slots) => {
                return Reservation::default();
            }
            Err(_) => {}
        }
    }
    // Acquire: the page may have held other blocks, whose slot bits were elsewhere.
    let old = State(heap.cx().fetch_add(word, wanted.into(), Order::Acquire));
    let mut slots = class.slots;
    if old.kind() != class.unit {
        cold_path();
        slots =
            if old.is_slab() { divide_small(heap.geometry().page_grains(), old.kind()) } else { 0 };
    }
    let most = pages::most_offered(slots, old);
    if (old.count() <= most) & (old.count() + wanted > most) {
        cold_path();
        let tag = if old.kind() == class.unit {
            class.tag
        } else {
            heap.geometry().class(old.kind()).tag
        };
        sets::flip(heap, Set(Set::fresh(tag).0 + u32::from(old.freed() != 0)), page);
    }
    let slots = if old.kind() == class.unit {
        class.slots.saturating_sub(old.count()).min(wanted)
    } else {
        0
    };
    // Without its high bits it suits `divide_small`.
    Reservation { slots, turn: (old.count() + old.freed()) % (1 << 19), excess: wanted - slots }
}

/// The same for the rare paths, which share one copy of it. It leaves no excess.
#[inline(never)]
pub fn reserve_alone(heap: &impl Pages, page: u32, is_empty: bool, unit: u32, wanted: u32) -> u32 {
    let found = reserve(heap, page, is_empty, heap.geometry().class(unit), wanted);
    if found.excess > 0 {
        withdraw(heap, page, found.excess);
    }
    found.slots
}

#[inline(always)]
pub fn withdraw(heap: &impl Pages, page: u32, excess: u32) {
    pages::change(heap, page, counting(-excess.cast_signed()));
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
    let halves = slots.div_ceil(32);
    let (mut half, mut misses) = (dice.below(halves), 0);
    while misses < 2 * halves {
        let (word, shift) = (heap.geometry().bitmap(page, Bitmap::Slots) + half / 2, half % 2 * 32);
        let free =
            (!heap.cx().load(word, Order::Relaxed) >> shift & ones(slots - half * 32)) as u32;
        if free == 0 {
            (half, misses) = (if half + 1 < halves { half + 1 } else { 0 }, misses + 1);
            continue;
        }
        let slot =
            half * 32 + next_set(free, dice.below((highest_bit(free) + 1).min(heap.cx().crowd())));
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
        heap.cx().reject_free(heap.block_at(position).addr().get());
    }
}

/// Takes slots whose bits are cleared off the count. Returns the state from before, and whether that leaves work for [`follow`].
#[inline(always)]
pub fn give_back(heap: &impl Pages, page: u32, unit: u32, slots: u32) -> (State, bool) {
    let word = heap.geometry().state_word(page);
    let old = State(heap.cx().fetch_add(word, freeing(slots), Order::Relaxed));
    let (new, all) = (old.plus(freeing(slots)), divide_small(heap.geometry().page_grains(), unit));
    let was_offered = (old.freed() != 0) & (old.count() <= pages::most_offered(all, old));
    (old, !was_offered | (new.count() == 0) | (new.freed() == 0) | old.has(WATCHED))
}

#[inline(always)]
pub fn follow(heap: &impl Pages, page: u32, old: State, slots: u32) {
    pages::follow(heap, page, old, old.plus(freeing(slots)));
}

/// Files the hole around some slots in a row.
#[inline(always)]
pub fn report(heap: &impl Pages, page: u32, unit: u32, first: u32, slots: u32) {
    let start = heap.geometry().start_of(page) + u64::from(first * unit);
    holes::report(heap, start, start + u64::from(slots * unit));
}
