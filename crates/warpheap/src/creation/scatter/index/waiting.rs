//! How many requests seek an extent, how much those that have lost to rivals ask for, and whether in vain.

use super::census;
use crate::creation::scatter::layout::bits::divide;
use crate::creation::scatter::layout::geometry::Shared;
use crate::creation::scatter::pages::Pages;
use crate::platform::sealed::Sealed;
use crate::platform::{Context, Order, Update};

/// Enough to tell one part in a hundred that is free from none.
const SAMPLES: u32 = if cfg!(test) { 2 } else { 1024 };

/// One word counts the quanta that the losers want, and above those how many of them starve.
const STARVING: u64 = 1 << 44;

#[inline(always)]
pub fn seekers(heap: &impl Pages) -> u32 {
    heap.cx().load(heap.geometry().shared_word(Shared::Seekers), Order::Relaxed) as u32
}

#[inline(always)]
fn wanted(heap: &impl Pages) -> u64 {
    heap.cx().load(heap.geometry().shared_word(Shared::Waiting), Order::Relaxed) % STARVING
}

/// Counts one of them as starving, or no longer.
#[inline(always)]
pub fn count_starving(heap: &impl Pages, is_joining: bool) {
    let change = if is_joining { STARVING } else { STARVING.wrapping_neg() };
    heap.cx().send(heap.geometry().shared_word(Shared::Waiting), Update::Add, change);
}

#[inline(always)]
pub fn does_any_starve(heap: &impl Pages) -> bool {
    heap.cx().load(heap.geometry().shared_word(Shared::Waiting), Order::Relaxed) >= STARVING
}

/// Counts a request of so many quanta, or with `is_joining` false takes it out again. It counts for
/// a page at most, so that a few that can never fit do not shut out the rest.
#[inline(always)]
pub fn count(heap: &impl Pages, length: u64, is_joining: bool) {
    let length = length.min(heap.geometry().page_quanta().into());
    let change = if is_joining { length } else { length.wrapping_neg() };
    heap.cx().send(heap.geometry().shared_word(Shared::Waiting), Update::Add, change);
}

/// Whether they would fill the whole heap. A newcomer could then only wait for frees.
#[inline(always)]
pub fn is_overrun(heap: &impl Pages) -> bool {
    wanted(heap) > heap.geometry().end()
}

/// Whether they seem to want over half of the room in the pages that have so many quanta free.
#[inline(never)]
pub fn are_too_many(heap: &impl Pages, length: u64) -> bool {
    let (pages, quanta) = (heap.geometry().page_count(), heap.geometry().page_quanta());
    let least = length.min(quanta.into()) as u32;
    let room = census::sum(heap, pages, SAMPLES, |state| {
        let (used, whole) = state.use_of(quanta);
        let free = (whole - used) * divide(quanta, whole);
        if free >= least { free } else { 0 }
    });
    2 * wanted(heap) > u64::from(room / SAMPLES) * u64::from(pages)
}

/// Says that one of them, of so many quanta, has found no room. That holds until the last seeker leaves.
#[inline(always)]
pub fn note_run_out(heap: &impl Pages, length: u64) {
    let word = heap.geometry().shared_word(Shared::RunOut);
    heap.cx().send(word, Update::SignedMax, i64::MAX as u64 - length);
}

/// Whether one that was no longer than this has found no room.
#[inline(always)]
pub fn has_run_out(heap: &impl Pages, length: u64) -> bool {
    let word = heap.geometry().shared_word(Shared::RunOut);
    heap.cx().load(word, Order::Relaxed) >= i64::MAX as u64 - length
}

#[inline(always)]
pub fn has_any_run_out(heap: &impl Pages) -> bool {
    has_run_out(heap, heap.geometry().end())
}
