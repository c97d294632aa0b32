//! Coming to a page and leaving it, and all that follows from a change of its state.

use super::index::{bounds, sets};
use super::layout::class::Class;
use super::layout::node::Page;
use super::layout::state::{FREE, PIN, State, TELLING, Tag, WATCHED};
use super::view::View;
use crate::platform::{Context, Order};

/// A page's state before and after a thread has entered it.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Entry {
    pub old: State,
    pub new: State,
}

impl Entry {
    pub const NONE: Self = Self { old: State::EMPTY, new: State::EMPTY };

    /// The visitors of an empty page hold nothing.
    #[inline(always)]
    fn holders(self) -> u32 {
        if self.old.is_empty() { 0 } else { self.old.count() }
    }

    /// How many slots of the class the thread could have.
    #[inline(always)]
    pub fn free_slots(self, class: Class) -> u32 {
        if self.new.is_open_as(class.tag) { class.slots.saturating_sub(self.holders()) } else { 0 }
    }

    /// The slots from this one on, round the page, are free in a new slab and likeliest to be in others.
    #[inline(always)]
    pub fn turn(self) -> u32 {
        self.holders() + self.old.frees()
    }
}

/// Adds `stake` to a page's state, and gives the page `tag` if it is empty. [`announce`] must follow.
#[inline(always)]
pub fn enter(
    heap: &View<impl Context>,
    page: Page,
    tag: Tag,
    stake: u64,
    seems_empty: bool,
) -> Entry {
    let word = heap.geometry.state_word(page);
    let mut old = if seems_empty { State::EMPTY } else { State(tag.bits()) };
    // Opening comes first, because a stream of additions would starve a compare-exchange.
    while old.is_empty() {
        let new = old.plus(tag.bits() + stake);
        // Acquire: the writes of the page's earlier blocks.
        match heap.cx.compare_exchange(word, old.0, new.0, Order::Acquire) {
            Ok(()) => return Entry { old, new },
            Err(now) => old = State(now),
        }
    }
    // Acquire: the same.
    let old = heap.change(page, stake, Order::Acquire);
    Entry { old, new: old.plus(stake) }
}

/// Brings the sets up to date after an entry, and takes back the `excess` of its stake.
#[inline(always)]
pub fn announce(heap: &View<impl Context>, page: Page, entry: Entry, excess: u32) {
    settle(heap, page, entry.old, entry.new);
    if excess > 0 {
        leave(heap, page, excess.into(), 0);
    }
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
