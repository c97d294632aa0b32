//! How much the requests that have lost to rivals are asking for.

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
