//! How much the requests that have lost to rivals are asking for, and whether in vain.

use crate::creation::scatter::layout::geometry::Shared;
use crate::creation::scatter::pages::Pages;
use crate::platform::sealed::Sealed;
use crate::platform::{Context, Order, Update};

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
    let geometry = heap.geometry();
    heap.cx().load(geometry.shared_word(Shared::Waiting), Order::Relaxed) > geometry.end()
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
