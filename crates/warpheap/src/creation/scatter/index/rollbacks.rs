//! Counts the claims that have set bits and taken them back.
//!
//! A search can see such a claim in one hole, and later see its thread's block in another. So it must
//! not refuse if the count has changed meanwhile.

use crate::creation::scatter::layout::geometry::Shared;
use crate::creation::scatter::view::View;
use crate::platform::{Context, Order};

/// Comes after the claim has left its pages, and before its thread claims again.
#[inline(always)]
pub fn note(heap: &View<impl Context>) {
    // Release: the room, for a search that starts with this count.
    heap.cx.fetch_add(heap.geometry.shared_word(Shared::Rollbacks), 1, Order::Release);
    // Release: the count, for a search that sees the next claim.
    heap.cx.fence(Order::Release);
}

/// Comes before and after a search.
#[inline(always)]
pub fn count(heap: &View<impl Context>) -> u32 {
    // Acquire: the counts of the claims seen, and the bounds that others lifted for this thread's frees.
    heap.cx.fence(Order::Acquire);
    // Acquire: the room that the counted claims have given back.
    heap.cx.load(heap.geometry.shared_word(Shared::Rollbacks), Order::Acquire) as u32
}
