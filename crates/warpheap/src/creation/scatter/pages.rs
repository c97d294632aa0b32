//! Coming to a page and leaving it, and all that follows from a change of its state.

use super::index::{bounds, sets};
use super::layout::node::Page;
use super::layout::state::{FREE, PIN, State, TELLING, Tag, WATCHED};
use super::view::View;
use crate::platform::{Context, Order};

/// Adds `stake` to a page's state, and gives the page `tag` if it is empty. Returns the state before
/// and after, for [`settle`].
#[inline(always)]
pub fn enter(
    heap: &View<impl Context>,
    page: Page,
    tag: Tag,
    stake: u64,
    seems_empty: bool,
) -> (State, State) {
    let word = heap.geometry.state_word(page);
    let mut seen = if seems_empty { State::EMPTY } else { State(tag.bits()) };
    // Opening comes first, because a stream of additions would starve a compare-exchange.
    while seen.is_empty() {
        let opened = seen.plus(tag.bits() + stake);
        // Acquire: the writes of the page's earlier blocks.
        match heap.cx.compare_exchange(word, seen.0, opened.0, Order::Acquire) {
            Ok(()) => return (seen, opened),
            Err(now) => seen = State(now),
        }
    }
    // Acquire: the same.
    let old = heap.change(page, stake, Order::Acquire);
    (old, old.plus(stake))
}

/// Takes a stake back, and counts so many `frees`: none for a visitor, which had taken nothing.
#[inline(never)]
pub fn leave(heap: &View<impl Context>, page: Page, stake: u64, frees: u64) {
    let change = (frees * FREE).wrapping_sub(stake);
    // Release: the cleared marks, by which the next owner's free would take its block for quanta.
    let order = if stake == PIN { Order::Release } else { Order::Relaxed };
    let old = heap.change(page, change, order);
    settle(heap, page, old, old.plus(change));
}

/// Empties a deserted page, and brings the sets and the bounds up to date.
#[inline(never)]
pub fn settle(heap: &View<impl Context>, page: Page, old: State, mut new: State) {
    let mut must_lift = (new.frees() != old.frees()) & old.has(WATCHED | TELLING);
    while new.is_deserted() {
        let word = heap.geometry.state_word(page);
        match heap.cx.compare_exchange(word, new.0, new.emptied().0, Order::Relaxed) {
            // A watcher that has read the old tag may misread the bits of the page's next use.
            Ok(()) => (new, must_lift) = (new.emptied(), must_lift | new.has(WATCHED | TELLING)),
            Err(now) if (now ^ new.0) & !(WATCHED | TELLING) == 0 => new = State(now),
            // Another thread has come, and empties the page when it leaves.
            Err(_) => break,
        }
    }
    let ((old_tag, old_bits), (new_tag, new_bits)) =
        (sets::listing(&heap.geometry, old), sets::listing(&heap.geometry, new));
    let (mut tag, mut bits) = (new_tag, new_bits ^ if old_tag == new_tag { old_bits } else { 0 });
    loop {
        sets::flip(heap, tag, page.zone().index, bits * u64::from(page.bit()));
        if tag == old_tag {
            break;
        }
        (tag, bits) = (old_tag, old_bits);
    }
    if old.is_empty() != new.is_empty() {
        sets::flip_used(heap, page.zone().index, page.bit(), old.is_empty());
    }
    if must_lift {
        bounds::lift(heap, page, new);
    }
}
