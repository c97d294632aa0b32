//! Changes of a page's state, and the sets that follow from it.

use super::ScatterConfig;
use super::constants::{FAN, OFFERED_SHARE};
use super::layout::class::Class;
use super::layout::state::{State, WATCHED, counting};
use super::sets::{self, Set};
use super::view::Pages;
use crate::platform::sealed::Sealed;
use crate::platform::{Context, Order, Update, opaque, use_standard_calls};

/// Whether a slab with so many slots has had frees, and has enough room for a warp's visit to pay.
#[inline(always)]
pub fn is_holed(slots: u32, state: State) -> bool {
    (state.freed() != 0) & (state.count() + (slots / OFFERED_SHARE).max(1) <= slots)
}

/// The sets of its class that a slab is in, as the bits of a [`Move`].
#[inline(always)]
pub fn sets_of<Config: ScatterConfig>(class: Class, state: State) -> u32 {
    let has_room = state.count() < class.slots;
    let is_holed = is_holed(class.slots, state) | has_room & class.is_tight::<Config>();
    u32::from(is_holed) * Move::HOLED + u32::from(has_room & (state.freed() == 0)) * Move::FRESH
}

/// What changes of a page's state mean for the sets: some of the bits below, under the tag of its class.
#[derive(Clone, Copy, Default)]
pub struct Move(u32);

impl Move {
    pub const FRESH: u32 = 1;
    pub const HOLED: u32 = 2;
    const OPENED: u32 = 4;
    const EMPTIED: u32 = 8;
    const UNWATCHED: u32 = 16;
    const TAG: u32 = 32;

    #[inline(always)]
    pub fn opening<P: Pages>(class: Class, state: State) -> Self {
        Self(class.tag * Self::TAG + Self::OPENED + sets_of::<P::Config>(class, state))
    }

    /// `class` is the page's own, or [`Class::NONE`].
    #[inline(always)]
    pub fn between<P: Pages>(class: Class, old: State, new: State) -> Self {
        Self(opaque(
            class.tag * Self::TAG
                + (sets_of::<P::Config>(class, old) ^ sets_of::<P::Config>(class, new)),
        ))
    }

    #[inline(always)]
    pub fn is_some(self) -> bool {
        !self.0.is_multiple_of(Self::TAG)
    }

    /// This and a later one of the same slab.
    #[inline(always)]
    pub fn then(self, later: Self) -> Self {
        Self(self.0 ^ (later.0 % Self::TAG))
    }

    /// The same as [`between`](Self::between), but it makes the page empty if nothing is left in it.
    #[inline(always)]
    pub fn leaving<P: Pages>(heap: &P, page: u32, class: Class, old: State, new: State) -> Self {
        let (word, stayed) =
            (heap.geometry().state_word(page), Self::between::<P>(class, old, new));
        // If it fails, another thread has come, and will do this when it leaves.
        if new.is_empty() | (new.count() > 0)
            || heap.cx().compare_exchange(word, new.0, 0, Order::Relaxed).is_err()
        {
            return stayed;
        }
        let unwatched = u32::from(new.has(WATCHED)) * Self::UNWATCHED;
        Self(opaque(stayed.0 ^ (sets_of::<P::Config>(class, new) + Self::EMPTIED + unwatched)))
    }

    #[inline(always)]
    pub fn publish(self, heap: &impl Pages, page: u32) {
        let has = |flags| self.0 & flags != 0;
        if has(Self::OPENED) {
            sets::flip(heap, Set::EMPTY, page, 1);
        }
        if has(Self::OPENED | Self::EMPTIED) {
            note_use(heap, page, has(Self::OPENED));
        }
        if has(Self::FRESH) {
            sets::flip(heap, Set::fresh(self.0 / Self::TAG), page, 1);
        }
        if has(Self::EMPTIED) {
            sets::enter_empty(heap, page, 1, has(Self::UNWATCHED));
        }
        if has(Self::HOLED) {
            sets::toggle(heap, self.0 / Self::TAG, page);
        }
    }
}

/// Adds to a page's state, and returns what that was before.
#[inline(never)]
pub fn change<P: Pages>(heap: &P, page: u32, added: u64) -> State {
    use_standard_calls!(change::<P: Pages>);
    // Acquire: the page's earlier blocks, and a watcher's flag.
    let old = State(heap.cx().fetch_add(heap.geometry().state_word(page), added, Order::Acquire));
    if old.is_slab() | (old.plus(added).count() == 0) {
        follow(heap, page, old, old.plus(added));
    }
    old
}

/// Brings the sets up to date after a change, and makes the page empty if nothing is left in it.
#[inline(never)]
pub fn follow(heap: &impl Pages, page: u32, old: State, new: State) {
    publish(heap, page, Move::leaving(heap, page, heap.geometry().class_at(old), old, new));
}

/// One copy for the rare paths.
#[inline(never)]
pub fn publish(heap: &impl Pages, page: u32, moved: Move) {
    moved.publish(heap, page);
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

/// Gives an empty page that has the state `seen` a kind and a count. Otherwise it returns the state.
/// The caller has yet to publish that.
#[inline(always)]
pub fn open(heap: &impl Pages, page: u32, seen: State, added: u64) -> Result<(), State> {
    let word = heap.geometry().state_word(page);
    // Acquire: the page may have held other blocks, whose slot bits were elsewhere.
    heap.cx().compare_exchange(word, seen.0, seen.0 + added, Order::Acquire).map_err(State)
}

/// Takes or gives up whole pages for an extent, from the one before `end` down to `first` or the start
/// of the zone. It stops at a page that another thread has touched, and returns how many it has changed.
#[inline(never)]
pub fn flip_whole(heap: &impl Pages, first: u32, end: u32, takes: bool) -> u32 {
    let whole = State::WHOLE.0;
    let (first, old, mut page) =
        (first.max((end - 1) / FAN * FAN), if takes { 0 } else { whole }, end);
    let together = heap.together();
    // Acquire: as in `open`.
    while page > first
        && (heap.cx())
            .compare_exchange(
                heap.geometry().state_word(page - 1),
                old,
                old ^ whole,
                Order::Acquire,
            )
            .is_ok()
    {
        page = opaque(page - 1);
        note_use(heap, page, takes);
    }
    drop(together);
    let count = end - page;
    if (count > 0) & takes {
        sets::flip(heap, Set::EMPTY, page, count);
    } else if count > 0 {
        sets::enter_empty(heap, page, count, false);
    }
    count
}

/// The high-water mark is the used pages and the headroom. A page that comes into use takes from the
/// headroom, unless there is none: that is a new record.
#[inline(always)]
fn note_use(heap: &impl Pages, page: u32, is_opened: bool) {
    // No decision reads the word, and each order of its updates would be a case for the model checks.
    if cfg!(test) {
        return;
    }
    let word = heap.geometry().headroom_word(page);
    heap.cx().send(word, Update::Add, counting(if is_opened { -1 } else { 1 }));
    if is_opened {
        heap.cx().send(word, Update::SignedMax, 0);
    }
}
