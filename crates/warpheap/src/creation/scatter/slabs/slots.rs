//! The slot bits of a slab. A set bit is a live block.

use core::ptr::NonNull;

use super::reservation::Reservation;
use crate::creation::scatter::layout::bits::{
    nth_of_word, ones, power_of_two_within, scramble, warp_bits,
};
use crate::creation::scatter::layout::class::Class;
use crate::creation::scatter::layout::geometry::Page;
use crate::creation::scatter::pages::Pages;
use crate::platform::{Context, Lanes, Order, divide_small, highest_bit, late_zero};

/// A lane's first try at a slot. One lane acts for all that try the same word.
#[derive(Clone, Copy)]
pub struct Claim {
    pub slot: u32,
    /// Known to the lane that acted: the word's bits that were set already.
    taken: u64,
}

impl Claim {
    pub const NONE: Self = Self { slot: 0, taken: 0 };
}

/// Tries the slots whose turn it is, going round the page. They are free in a new slab, and in
/// an old one they have been in use the longest. `rank` is the lane's place in the reservation.
/// The lane that acts also learns whether any of them was taken.
#[inline(always)]
pub fn claim_in_turn(
    heap: &impl Pages,
    reservation: Reservation,
    rank: u32,
    slots: u32,
) -> (Claim, bool) {
    let turn = reservation.turn + rank;
    let slot = turn - divide_small(turn, slots) * slots;
    let (mut taken, mut collided) = (0, false);
    if (rank < reservation.slots) & ((rank == 0) | slot.is_multiple_of(64)) {
        let wanted = warp_bits((reservation.slots - rank).min(slots - slot)) << (slot % 64);
        taken = claim_bits(heap, reservation.page, slot / 64, wanted);
        collided = taken & wanted != 0;
    }
    (Claim { slot, taken }, collided)
}

/// Finds a slot for each of `lanes`, starting from its claim. A `group` shares a reservation.
///
/// The lanes that try one word follow the search together. It must succeed: a slab never has more
/// reservations than slots, once the frees that it has counted have landed.
#[inline(always)]
pub fn settle_claims(
    heap: &impl Pages,
    (mut lanes, group): (Lanes, Lanes),
    mut page: Page,
    mut slots: u32,
    claim: Claim,
) -> u32 {
    let (cx, lane) = (heap.cx(), heap.cx().lane());
    let (mut word, mut bit, mut taken) = (claim.slot / 64, claim.slot % 64, claim.taken);
    let mut group = group.part_around(lane, cx.ballot(lanes, bit == 0));
    let first_slot = claim.slot - group.rank(lane);
    let mut wanted = warp_bits(group.count()) << (first_slot % 64);
    loop {
        taken = cx.shuffle_word(lanes, taken, group.leader());
        let won = (!taken).unbounded_shr(bit) & 1 != 0;
        lanes = cx.ballot(lanes, !won);
        if won {
            return word * 64 + bit;
        }

        group = group & lanes;
        let zero = late_zero(word);
        (slots, page) = (slots | zero, Page(page.0 | zero));
        let mut untried = ones(slots - word * 64) & !(taken | wanted);
        if untried == 0 {
            word = next_word(word, slots.div_ceil(64), scramble(first_slot) | 1);
            untried = ones(slots - word * 64);
        }
        // 64 for a lane that the word has no bit left for.
        bit = nth_of_word(untried, group.rank(lane));
        wanted = untried & ones(cx.shuffle(lanes, bit, highest_bit(group.mask())) + 1);
        if group.is_led_by(lane) {
            taken = claim_bits(heap, page, word, wanted);
        }
        cx.sync(lanes);
    }
}

/// Sets some bits of one of a page's words, and returns which bits were set already.
#[inline(always)]
pub fn claim_bits(heap: &impl Pages, page: Page, word: u32, wanted: u64) -> u64 {
    // Acquire: the writes of these slots' last owners must land before ours.
    heap.cx().fetch_or(heap.geometry().slot_word(page, word), wanted, Order::Acquire)
}

/// Clears each lane's slot bit, with one atomic for every stretch of neighbouring slots.
/// `group` is those of `lanes` that have the same page. If a bit was clear already, the stretch's
/// leader learns its slot.
#[inline(always)]
pub fn clear(heap: &impl Pages, lanes: Lanes, group: Lanes, page: Page, slot: u32) -> Option<u32> {
    let (cx, lane) = (heap.cx(), heap.cx().lane());
    let previous_slot = cx.shuffle(lanes, slot, group.before(lane));
    // Written without a branch, which the compiler would copy the collective call into.
    let starts = (slot != previous_slot + 1) | slot.is_multiple_of(64);
    let stretch = group.part_around(lane, cx.ballot(lanes, starts));
    if !stretch.is_led_by(lane) {
        return None;
    }
    let missing = clear_bits(heap, page, slot, warp_bits(stretch.count()) as u32);
    (missing != 0).then(|| slot + highest_bit(missing))
}

/// Clears some bits of one word, counted from slot `first`. Returns those that were clear already.
#[inline(always)]
pub fn clear_bits(heap: &impl Pages, page: Page, first: u32, bits: u32) -> u32 {
    let word = heap.geometry().slot_word(page, first / 64);
    // Acquire: with `gaps::catch_up`, it keeps the count from falling before the bits do.
    let old = heap.cx().fetch_and(word, !(u64::from(bits) << (first % 64)), Order::Acquire);
    bits & !(old >> (first % 64)) as u32
}

#[inline(always)]
pub fn block(heap: &impl Pages, page: Page, class: Class, slot: u32) -> NonNull<u8> {
    let page_start = (page.0 as usize) << heap.geometry().page_shift();
    heap.block_at(page_start + class.slot_offset(slot, heap.geometry().page_bytes()) as usize)
}

/// Steps through the words of a slab. An odd stride reaches all of them, and a large one gets out
/// of a crowded stretch at once.
#[inline(always)]
fn next_word(mut word: u32, words: u32, stride: u32) -> u32 {
    loop {
        word = word.wrapping_add(stride) & (power_of_two_within(2 * words - 1) - 1);
        if word < words {
            return word;
        }
    }
}
