//! Lends a thread some slots of each of a few sizes, and takes them back.
//!
//! A lent slot is a live one, so any thread may free it at any time. Each size has a stretch at the top
//! of the heap, where other blocks come last. A thread's place in it follows from its seat in the GPU.
//! So running threads seldom meet, and each fills the holes between its predecessors' survivors.

use core::ptr::NonNull;

use super::slots;
use crate::creation::scatter::constants::GRAIN;
use crate::creation::scatter::layout::bits::ones;
use crate::creation::scatter::layout::geometry::Shared;
use crate::creation::scatter::layout::span::Shape;
use crate::creation::scatter::layout::state::{MIXED, WATCHED, counting, freeing};
use crate::creation::scatter::pages;
use crate::creation::scatter::view::{Pages, add_together};
use crate::platform::sealed::Sealed;
use crate::platform::{Context, Order, SEATS, Update, divide_small, highest_bit, opaque};
use crate::policy::{Loan, Loans};

/// The stretches of all the sizes together take at most a quarter of the heap.
const STRETCHES_IN_HEAP: u32 =
    if cfg!(test) { 2 } else { 4 * (size_of::<Loans>() / size_of::<Loan>()) as u32 };
/// One word counts the threads that have loans, and from this bit on those that want them back.
const RECALL: u64 = 1 << 32;
/// A thread with a loan may be waiting for the one that wants it back, as at a barrier. So that gives
/// up when none has ended for so long.
const PATIENCE_NANOSECONDS: u64 = if cfg!(test) { u64::MAX / 2 } else { 100_000_000 };

/// Returns whether it has lent anything.
#[inline(always)]
pub fn lend(heap: &impl Pages, loans: &mut Loans) -> bool {
    let word = heap.shared(Shared::Loans);
    if heap.geometry().page_count() < STRETCHES_IN_HEAP
        || heap.cx().load(word, Order::Relaxed) >= RECALL
    {
        return false;
    }
    let mut top = if count(heap, 1) < RECALL { heap.geometry().page_count() } else { 0 };
    let (mut lent, mut index) = (0, 0);
    while top > 0
        && let Some(loan) = loans.get_mut(index as usize)
    {
        top = place(heap, loan, index as usize, top);
        if top > 0 {
            borrow(heap, loan, index as usize);
        }
        (lent, index) = (lent | loan.free, opaque(index + 1));
    }
    if lent == 0 {
        count(heap, -1);
    }
    lent != 0
}

/// Gives a loan its places in the stretch that ends at page `top`. Returns where that stretch starts,
/// or zero if pages are too small.
#[inline(never)]
fn place(heap: &impl Pages, loan: &mut Loan, index: usize, top: u32) -> u32 {
    let (geometry, seat) = (heap.geometry(), heap.cx().seat());
    // A loan has two to the power of so many bytes, and a page so many loans.
    let bytes = Loan::shift(index) + highest_bit(Loan::places(index));
    let Some(loans) = geometry.page_shift().checked_sub(bytes) else { return 0 };
    let (pages, turn) =
        ((geometry.page_count() / STRETCHES_IN_HEAP).min(SEATS >> loans), seat >> loans);
    let above = (top - (turn - divide_small(turn, pages) * pages)) as usize;
    let end = (above << geometry.page_shift()) - ((seat as usize % (1 << loans)) << bytes);
    loan.end = heap.cx().data().expose_provenance() + end;
    top - pages
}

/// The page of a loan, and the slot at its lowest place. Its places count from the top down.
#[inline(always)]
fn slots_of(heap: &impl Pages, loan: &Loan, index: usize) -> (u32, u32) {
    let (page, grain) =
        heap.geometry().split(heap.position_of(loan.block(index, Loan::places(index) - 1)));
    (page, (grain * GRAIN) >> Loan::shift(index))
}

/// Turns the bits of a loan's places into those of its slots, or back.
#[inline(always)]
fn mirrored(bits: u32, index: usize) -> u32 {
    bits.reverse_bits() >> (32 - Loan::places(index))
}

/// Takes the slots that are free at a loan's places.
#[inline(never)]
fn borrow(heap: &impl Pages, loan: &mut Loan, index: usize) {
    let (page, first) = slots_of(heap, loan, index);
    let (_together, length) = (heap.together(), (1 << Loan::shift(index)) / GRAIN);
    let class = heap.geometry().class_of(Shape { length: length.into(), align_mask: 0 });
    let state = heap.state(page);
    if (class.unit != length)
        | (length <= heap.geometry().align_mask())
        | !state.is_empty() & (state.kind() != length)
    {
        return;
    }
    let reserved = slots::reserve_alone(heap, page, state.is_empty(), length, Loan::places(index));
    if reserved > 0 {
        let wanted = ones(reserved) << (first % 64);
        let won = ((wanted & !slots::claim_bits(heap, page, first, wanted)) >> (first % 64)) as u32;
        loan.free = mirrored(won, index);
        if won.count_ones() < reserved {
            pages::change(
                heap,
                page,
                counting(won.count_ones().cast_signed() - reserved.cast_signed()),
            );
        }
    }
}

/// A slab of their size in which no extent has been has no other live blocks than its slots.
#[inline(always)]
pub fn fits_loan(heap: &impl Pages, block: NonNull<u8>, bytes: usize) -> bool {
    let state = heap.state(heap.geometry().split(heap.position_of(block)).0);
    !state.has(MIXED) && (state.kind() * GRAIN) as usize == bytes
}

#[inline(never)]
pub fn take_back(heap: &impl Pages, loans: &Loans) {
    let mut index = 0;
    // Release: the thread's last accesses to the blocks.
    heap.cx().fence(Order::Release);
    while index < loans.len() {
        let (loan, _together) = (&loans[index], heap.together());
        if loan.free != 0 {
            let ((page, first), unit) =
                (slots_of(heap, loan, index), (1 << Loan::shift(index)) / GRAIN);
            slots::clear_bits(heap, page, unit, first, mirrored(loan.free, index));
            if pages::change(heap, page, freeing(loan.free.count_ones())).has(WATCHED) {
                slots::report(heap, page, unit, first, Loan::places(index));
            }
        }
        index = opaque(index as u32 + 1) as usize;
    }
    count(heap, -1);
}

/// Counts the thread as having loans, or no longer. Returns the word from before.
#[inline(never)]
fn count(heap: &impl Pages, change: i32) -> u64 {
    // Release: what it has given back, for those that wait.
    let old = add_together(heap, Shared::Loans, counting(change), Order::Release);
    // The same number of other threads would not be stuck.
    if old.is_multiple_of(RECALL) {
        heap.cx().store(heap.shared(Shared::Loans) + 1, 0, Order::Relaxed);
    }
    old
}

/// Stops new loans and waits for the others to end, for as long as a request takes.
#[inline(always)]
pub fn without_loans<T>(heap: &impl Pages, request: impl FnOnce() -> Option<T>) -> Option<T> {
    if heap.geometry().page_count() < STRETCHES_IN_HEAP {
        return None;
    }
    let cx = heap.cx();
    let (word, stuck) = (heap.shared(Shared::Loans), heap.shared(Shared::Loans) + 1);
    cx.send(word, Update::Add, RECALL);
    let (mut known, mut since, mut now) = (0, 0, 0);
    loop {
        // Acquire: what they have given back.
        let threads = cx.load(word, Order::Acquire) % RECALL;
        now = cx.clock(now);
        if threads != known {
            (known, since) = (threads, now);
        }
        // One wait is enough for all the requests that the same threads keep waiting.
        let is_stuck = now.saturating_sub(since) > PATIENCE_NANOSECONDS;
        if (threads == 0) | is_stuck || cx.load(stuck, Order::Relaxed) == threads {
            cx.store(stuck, threads, Order::Relaxed);
            break;
        }
        cx.pause(4000);
    }
    let outcome = request();
    cx.send(word, Update::Add, RECALL.wrapping_neg());
    outcome
}
