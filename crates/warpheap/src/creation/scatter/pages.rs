//! Changes of a page's state, and the sets that follow from it.

use super::constants::OFFERED_SHARE;
use super::layout::class::Class;
use super::layout::state::{State, WATCHED, counting};
use super::sets::{self, Set};
use super::view::{Pages, View};
use crate::platform::sealed::Sealed;
use crate::platform::{Context, Order, Update, use_standard_calls};

/// The highest count with which a slab of so many slots is in one of its class's sets.
#[inline(always)]
pub fn most_offered(slots: u32, state: State) -> u32 {
    slots.wrapping_sub(if state.freed() == 0 { 1 } else { (slots / OFFERED_SHARE).max(1) })
}

/// The set that a page of this state is in, besides [`Set::UNSEEN`]. The class matters only for a slab.
#[inline(always)]
pub fn set_of(class: Class, state: State) -> Set {
    match state.is_slab() & (state.count() <= most_offered(class.slots, state)) {
        true => Set(Set::fresh(class.tag).0 + u32::from(state.freed() != 0)),
        false if state.is_empty() => Set::EMPTY,
        false => Set::NONE,
    }
}

/// Adds to a page's state, and returns what that was before.
#[inline(never)]
pub fn change<P: Pages>(heap: &P, page: u32, added: u64) -> State {
    use_standard_calls!(change::<P: Pages>);
    // Acquire: the page's earlier blocks, and a watcher's flag.
    let old = heap.cx().fetch_add(heap.geometry().state_word(page), added, Order::Acquire);
    let new = State(old).plus(added);
    if new.is_slab() | (new.count() == 0) {
        follow(heap, page, State(old), new);
    }
    State(old)
}

/// Keeps a page's kind as it is, and returns its state.
#[inline(always)]
pub fn pin(heap: &impl Pages, page: u32) -> State {
    change(heap, page, 1).plus(1)
}

#[inline(always)]
pub fn unpin(heap: &impl Pages, page: u32) -> State {
    change(heap, page, counting(-1))
}

/// Brings the sets up to date after a change, and makes the page empty if nothing is left in it.
#[inline(never)]
pub fn follow<P: Pages>(heap: &P, page: u32, old: State, new: State) {
    use_standard_calls!(follow::<P: Pages>);
    let heap = &View::new(heap.cx(), heap.geometry());
    let word = heap.geometry().state_word(page);
    // If it fails, another thread has come, and will do this when it leaves.
    let is_emptied = !new.is_empty() & (new.count() == 0)
        && heap.cx().compare_exchange(word, new.0, 0, Order::Relaxed).is_ok();
    let class = heap.geometry().class(if old.is_slab() { old.kind() } else { 1 });
    let (from, mut to) =
        (set_of(class, old), if is_emptied { Set::EMPTY } else { set_of(class, new) });
    if from == to {
        return;
    }
    if from.0 % 2 == 0 {
        sets::flip(heap, from, page);
    } else if from != Set::NONE {
        sets::leave(heap, from, page);
    }
    if is_emptied & !new.is_absent() {
        note_use(heap, page, -1);
    }
    if !is_emptied & (to.0 % 2 == 0) {
        return sets::flip(heap, to, page);
    }
    while to != Set::NONE {
        sets::enter(heap, to, page);
        to = if (to == Set::EMPTY) & new.has(WATCHED) { Set::UNSEEN } else { Set::NONE };
    }
}

/// Gives an empty page that has the state `seen` a kind and a count. Otherwise it returns the state.
#[inline(always)]
pub fn open(heap: &impl Pages, page: u32, seen: State, added: u64) -> Result<(), State> {
    let word = heap.geometry().state_word(page);
    // Acquire: the page may have held other blocks, whose slot bits were elsewhere.
    heap.cx().compare_exchange(word, seen.0, seen.0 + added, Order::Acquire).map_err(State)?;
    sets::flip(heap, Set::EMPTY, page);
    note_use(heap, page, 1);
    Ok(())
}

/// The high-water mark is the used pages and the headroom. A page that comes into use takes from the
/// headroom, unless there is none: that is a new record.
#[inline(always)]
fn note_use(heap: &impl Pages, page: u32, change: i32) {
    // No decision reads the word, and each order of its updates would be a case for the model checks.
    if cfg!(test) {
        return;
    }
    let word = heap.geometry().headroom_word(page);
    heap.cx().send(word, Update::Add, counting(-change));
    if change > 0 {
        heap.cx().send(word, Update::SignedMax, 0);
    }
}
