//! Lends a thread some slots of each of a few sizes, and takes them back.
//!
//! A lent slot is a live one, so any thread may free it at any time. Each size has a stretch at the top
//! of the heap, where other blocks come last. A thread's place in it follows from its seat in the GPU.
//! So running threads seldom meet, and each fills the holes between its predecessors' survivors.

use core::alloc::Layout;
use core::ptr::NonNull;

use super::{reservation, search, slots};
use crate::creation::scatter::index::sets;
use crate::creation::scatter::layout::bits::warp_bits;
use crate::creation::scatter::layout::geometry::{Lending, Page};
use crate::creation::scatter::pages::Pages;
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
    let word = heap.geometry().lending_word(Lending::Threads);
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
    let above = Page(top - (turn - divide_small(turn, pages) * pages));
    let end = geometry.bytes_of(above.node()).start - ((seat as usize % (1 << loans)) << bytes);
    loan.end = heap.cx().data().expose_provenance() + end;
    top - pages
}

/// The page of a loan, and the slot at its first place.
#[inline(always)]
fn slots_of(heap: &impl Pages, loan: &Loan, index: usize) -> (Page, u32) {
    let (offset, geometry) = (loan.end - 1 - heap.cx().data().addr(), heap.geometry());
    let first = (!offset as u32 & (geometry.page_bytes() - 1)) >> Loan::shift(index);
    (Page((offset >> geometry.page_shift()) as u32), first)
}

/// Takes the slots that are free at a loan's places.
#[inline(never)]
fn borrow(heap: &impl Pages, loan: &mut Loan, index: usize) {
    let (page, first) = slots_of(heap, loan, index);
    let (_together, bytes) = (heap.together(), 1 << Loan::shift(index));
    // SAFETY: it is small.
    let class = heap.geometry().class_of(unsafe { Layout::from_size_align_unchecked(bytes, 1) });
    let is_aligned = bytes > heap.geometry().scale().align_mask as usize;
    let Some(class) = class.filter(|_| is_aligned) else { return };
    let seen = heap.state(page, Order::Relaxed);
    let reserved = search::try_page(heap, page, seen, &class, Loan::places(index)).slots;
    if reserved == 0 {
        return;
    }
    let wanted = warp_bits(reserved) << (first % 64);
    loan.free =
        ((wanted & !slots::claim_bits(heap, page, first / 64, wanted)) >> (first % 64)) as u32;
    give_up(heap, page, reserved - loan.free.count_ones());
}

/// A page that is a slab of their size has no other live blocks than its slots.
#[inline(always)]
pub fn fits_loan(heap: &impl Pages, block: NonNull<u8>, bytes: usize) -> bool {
    let state = heap.state(heap.geometry().split(heap.position_of(block)).0, Order::Relaxed);
    state.is_slab() && heap.geometry().class(state.tag()).slot_bytes as usize == bytes
}

#[inline(never)]
pub fn take_back(heap: &impl Pages, loans: &Loans) {
    let (cx, mut index) = (heap.cx(), 0);
    // Release: the thread's last accesses to the blocks.
    cx.fence(Order::Release);
    while index < loans.len() {
        let loan = &loans[index];
        if loan.free != 0 {
            let (page, first) = slots_of(heap, loan, index);
            let missing = slots::clear_bits(heap, page, first, loan.free);
            if missing != 0 {
                cx.reject_free(loan.block(index, highest_bit(missing)).addr().get());
            }
            give_up(heap, page, loan.free.count_ones());
        }
        index = opaque(index as u32 + 1) as usize;
    }
    count(heap, -1);
}

#[inline(never)]
fn give_up(heap: &impl Pages, page: Page, slots: u32) {
    let _together = heap.together();
    if slots > 0 {
        reservation::return_slots(heap, page, slots, |moved| sets::publish(heap, page, moved));
    }
}

/// Counts the thread as having loans, or no longer. Returns the word from before.
#[inline(never)]
fn count(heap: &impl Pages, change: i32) -> u64 {
    let (cx, word, lanes) =
        (heap.cx(), heap.geometry().lending_word(Lending::Threads), heap.cx().lanes());
    let (group, mut old) = (cx.peers(lanes, change.cast_unsigned()), 0);
    // Passes what each lane has given back on to its leader.
    cx.sync(lanes);
    if group.is_led_by(cx.lane()) {
        let sum = i64::from(change * group.count().cast_signed()).cast_unsigned();
        // Release: the same, for those that wait.
        old = cx.fetch_add(word, sum, Order::Release);
        if old.wrapping_add(sum).is_multiple_of(RECALL) {
            // The same number of other threads would not be stuck.
            cx.store(heap.geometry().lending_word(Lending::Stuck), 0, Order::Relaxed);
        }
    }
    cx.shuffle_word(lanes, old, group.leader())
}

/// Stops new loans and waits for the others to end, for as long as a request takes.
#[inline(always)]
pub fn without_loans<T>(heap: &impl Pages, request: impl FnOnce() -> Option<T>) -> Option<T> {
    if heap.geometry().page_count() < STRETCHES_IN_HEAP {
        return None;
    }
    let cx = heap.cx();
    let [word, stuck] =
        [Lending::Threads, Lending::Stuck].map(|it| heap.geometry().lending_word(it));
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
