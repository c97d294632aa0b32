//! The count of a slab: how many of its slots are live or promised.

use core::hint::cold_path;

use crate::creation::scatter::index::sets::Move;
use crate::creation::scatter::index::watch;
use crate::creation::scatter::layout::class::Class;
use crate::creation::scatter::layout::geometry::Page;
use crate::creation::scatter::layout::state::{Change, HELD, SHARED, State, WATCHED};
use crate::creation::scatter::pages::Pages;
use crate::platform::{Context, Lanes, Order};

/// The right to claim some slots of a slab. Their bits have yet to be found.
#[derive(Clone, Copy)]
pub struct Reservation {
    pub page: Page,
    pub slots: u32,
    /// How many slots the slab had given out before, which tells where free ones are likely.
    pub turn: u32,
    /// What the lane that reserved has added to the count beyond that, and must withdraw.
    pub excess: u32,
}

impl Reservation {
    pub const NONE: Self = Self { page: Page(0), slots: 0, turn: 0, excess: 0 };

    /// The reservation that lane `from` has. It is for a warp at most, and pages are fewer than 2^26.
    #[inline(always)]
    pub fn shared(self, cx: impl Context, lanes: Lanes, from: u32) -> Self {
        let both = cx.shuffle(lanes, self.page.0 * 64 + self.slots, from);
        Self {
            page: Page(both / 64),
            slots: both % 64,
            turn: cx.shuffle(lanes, self.turn, from),
            ..self
        }
    }
}

/// What an addition to a page's count found.
#[derive(Clone, Copy)]
pub struct Arrival {
    old: State,
    has_opened: bool,
}

/// The slots, up to `wanted`, that an arrival has reserved. There are none if the page was full or
/// had another use.
#[inline(always)]
pub fn reserved(
    heap: &impl Pages,
    page: Page,
    arrival: Arrival,
    class: Class,
    wanted: u32,
) -> Reservation {
    let Arrival { old, has_opened } = arrival;
    // The visitors of a page that was empty hold nothing, and will leave.
    let earlier = if has_opened { 0 } else { old.count() };
    // Without its high bits, which only a crowd of visitors sets, it suits `divide_small`.
    let turn = (earlier + old.frees()) % (1 << 19);
    let margin = if old.frees() == 0 { 0 } else { class.slots / 8 };
    if old.is_slab_of(class.tag) & (earlier + wanted + margin < class.slots) {
        // The usual case: there is room to spare, so no set changes.
        return Reservation { page, slots: wanted, turn, ..Reservation::NONE };
    }
    cold_path();
    let is_own = has_opened | old.is_slab_of(class.tag);
    let excess =
        wanted.saturating_sub(if is_own { class.slots.saturating_sub(earlier) } else { 0 });
    let moved = match has_opened {
        true => Move::opening(class.tag, old.count() + wanted < class.slots),
        false => Move::adding(old, wanted),
    };
    moved.publish(heap, page);
    Reservation { page, slots: wanted - excess, turn, excess }
}

/// Adds `wanted`, at most a page's slots, to the page's count, unless that is plainly useless. An
/// empty page becomes a slab. `seen` is what its state was or is guessed to be.
#[inline(always)]
pub fn arrive(
    heap: &impl Pages,
    page: Page,
    mut seen: State,
    class: Class,
    wanted: u32,
) -> Option<Arrival> {
    let (word, change) = (heap.geometry().state_word(page), Change::arrive(wanted));
    // Acquire, both ways: the page may have held other blocks, whose slot bits were elsewhere.
    // Opening comes first, because a stream of additions would starve a compare-exchange.
    if seen.is_empty() & !seen.has(HELD) {
        let opened = seen.opened(class.tag, class.slots).after(change);
        match heap.cx().compare_exchange(word, seen.0, opened.0, Order::Acquire) {
            Ok(()) => return Some(Arrival { old: seen, has_opened: true }),
            Err(now) => seen = State(now),
        }
    }
    if !seen.is_slab_of(class.tag) || seen.count() >= class.slots {
        return None;
    }
    Some(Arrival { old: heap.change(page, change, Order::Acquire), has_opened: false })
}

/// Takes back what a reservation added in excess.
#[inline(always)]
pub fn withdraw(heap: &impl Pages, page: Page, excess: u32) {
    if excess > 0 {
        let change = Change::arrive(excess).undone();
        let old = heap.change(page, change, Order::Relaxed);
        debug_assert!(old.count() >= excess, "a visitor takes back more than it added");
        let new = old.after(change);
        watch::settle(heap, page, old, new);
        // Visitors can make a slab look full, to the gap tree too.
        if old.has(WATCHED) & old.is_full_slab() & !new.is_full_slab() {
            watch::report_room(heap.parked(), page, false);
        }
    }
}

/// Gives up slots whose bits are cleared.
#[inline(always)]
pub fn return_slots(heap: &impl Pages, page: Page, slots: u32) {
    // Release: a holder that counts this free must find its bits clear.
    let old = heap.change(page, Change::free_slots(slots), Order::Release);
    debug_assert!(old.count() >= slots, "a page gives back more slots than it had");
    let new = old.after(Change::free_slots(slots));
    let stays_holed = (old.frees() > 0) & (new.frees() > 0) & (new.count() > 0);
    if stays_holed & (old.count() + old.slots() / 8 < old.slots()) & !old.has(WATCHED | SHARED) {
        // The usual case: no hint changes.
        return;
    }
    cold_path();
    let (moved, _) = watch::depart(heap, page, old, new);
    moved.publish(heap, page);
    if old.has(WATCHED) {
        watch::report_room(heap.parked(), page, true);
    }
}
