//! The count of a slab: how many of its slots are live or promised.

use core::hint::cold_path;

use crate::creation::scatter::index::sets::Move;
use crate::creation::scatter::index::{tree, watch};
use crate::creation::scatter::layout::class::Class;
use crate::creation::scatter::layout::geometry::{MOST_PAGES, Page};
use crate::creation::scatter::layout::state::{Change, HELD, SHARED, State, WATCHED};
use crate::creation::scatter::pages::Pages;
use crate::platform::{Context, Lanes, Order, opaque};

/// The right to claim some slots of a slab. Their bits have yet to be found.
#[derive(Clone, Copy)]
pub struct Reservation {
    pub page: Page,
    pub slots: u32,
    /// How many slots the slab had given out before, which tells where free ones are likely.
    pub turn: u32,
}

impl Reservation {
    /// Of a search that is over. One that has only lost a page to rivals names that page.
    pub const NONE: Self = Self { page: Page(MOST_PAGES), slots: 0, turn: 0 };

    /// The reservation that lane `from` has. It is for a warp at most, and pages are fewer than 2^26.
    #[inline(always)]
    pub fn shared(self, cx: impl Context, lanes: Lanes, from: u32) -> Self {
        let both = cx.shuffle(lanes, self.page.0 * 64 + self.slots, from);
        Self { page: Page(both / 64), slots: both % 64, turn: cx.shuffle(lanes, self.turn, from) }
    }
}

/// How a lane has found a page that is worth a try.
#[derive(Clone, Copy)]
pub enum Entry {
    /// As a slab of its class, with room.
    Slab,
    /// Empty but for so many visitors. It has made the page a slab, and counted its request there.
    Opened(u32),
}

/// Makes an empty page a slab, with `wanted` of its slots reserved. `seen` is what its state was or
/// is guessed to be.
#[inline(always)]
pub fn enter(
    heap: &impl Pages,
    page: Page,
    mut seen: State,
    class: Class,
    wanted: u32,
) -> Option<Entry> {
    // Opening comes first, because a stream of additions would starve a compare-exchange.
    if seen.is_empty() & !seen.has(HELD) {
        let word = heap.geometry().state_word(page);
        let opened = seen.opened(class.tag, class.slots).after(Change::arrive(wanted));
        // Acquire: the page may have held other blocks, whose slot bits were elsewhere.
        match heap.cx().compare_exchange(word, seen.0, opened.0, Order::Acquire) {
            Ok(()) => return Some(Entry::Opened(seen.count())),
            Err(now) => seen = State(now),
        }
    }
    (seen.is_slab_of(class.tag) & (seen.count() < class.slots)).then_some(Entry::Slab)
}

/// What a lane must do for the page that it has added to.
#[derive(Clone, Copy)]
pub struct Duty {
    /// The page's state before that.
    old: State,
    /// How much it has added; nothing if no duty follows from that.
    added: u32,
}

impl Duty {
    pub const NONE: Self = Self { old: State::EMPTY, added: 0 };

    #[inline(always)]
    pub fn is_some(self) -> bool {
        self.added != 0
    }

    /// Takes back the excess over the reservation, and brings the sets up to date.
    #[inline(always)]
    pub fn fulfil(self, heap: &impl Pages, reservation: Reservation, class: Class) {
        let moved = match self.old.is_empty() & (reservation.slots > 0) {
            true => Move::opening(class.tag, self.old.count() + self.added < class.slots),
            false => Move::adding(self.old, self.added),
        };
        let (page, excess) = (reservation.page, self.added - reservation.slots);
        withdraw(heap, page, excess, moved.now()).now().publish(heap, page);
    }
}

/// Reserves up to `wanted` slots, which is a page's worth at most. There are none if the page has
/// filled up, or has another use by now.
#[inline(always)]
pub fn reserve(
    heap: &impl Pages,
    page: Page,
    entry: Entry,
    class: Class,
    wanted: u32,
) -> (Reservation, Duty) {
    if let Entry::Opened(visitors) = entry {
        // The visitors hold nothing, and will leave.
        return (
            Reservation { page, slots: wanted, turn: 0 },
            Duty { old: State(visitors.into()), added: wanted },
        );
    }
    // Acquire: as in `enter`.
    let old = heap.change(page, Change::arrive(wanted), Order::Acquire);
    // Without its high bits, which only a crowd of visitors sets, it suits `divide_small`.
    let turn = (old.count() + old.frees()) % (1 << 19);
    let margin = if old.frees() == 0 { 0 } else { class.slots / 8 };
    let is_own = old.is_slab_of(class.tag);
    if is_own & (old.count() + wanted + margin < class.slots) {
        // The usual case: there is room to spare, so no set changes.
        return (Reservation { page, slots: wanted, turn }, Duty::NONE);
    }
    cold_path();
    let slots = wanted.min(if is_own { class.slots.saturating_sub(old.count()) } else { 0 });
    (Reservation { page, slots, turn }, Duty { old, added: wanted })
}

/// Takes back what a lane has added in excess. Returns how that and the addition have moved the page.
#[inline(always)]
fn withdraw(heap: &impl Pages, page: Page, excess: u32, added: Move) -> Move {
    if excess == 0 {
        return added;
    }
    let change = Change::arrive(excess).undone();
    let old = heap.change(page, change, Order::Relaxed);
    debug_assert!(old.count() >= excess, "a visitor takes back more than it added");
    let new = old.after(change);
    // Visitors can make a slab look full, to the gap tree too.
    let has_room = opaque(u32::from(old.has(WATCHED) & old.is_full_slab() & !new.is_full_slab()));
    let moved = watch::depart(heap, page, new, added.then(Move::between(old, new))).now();
    if has_room != 0 {
        cold_path();
        watch::unwatch(heap, page);
        tree::rise_here(heap, page.zone(), false);
    }
    moved
}

/// Gives up slots whose bits are cleared.
#[inline(always)]
pub fn return_slots(heap: &impl Pages, page: Page, slots: u32, publish: impl FnOnce(Move)) {
    let old = heap.change(page, Change::free_slots(slots), Order::Relaxed);
    debug_assert!(old.count() >= slots, "a page gives back more slots than it had");
    let new = old.after(Change::free_slots(slots));
    let stays_holed = (old.frees() > 0) & (new.frees() > 0) & (new.count() > 0);
    if stays_holed & (old.count() + old.slots() / 8 < old.slots()) & !old.has(WATCHED | SHARED) {
        // The usual case: no hint changes.
        return;
    }
    cold_path();
    publish(watch::depart(heap, page, new, Move::between(old, new)));
    if old.has(WATCHED) {
        watch::report_room(heap.parked(), page, true);
    }
}
