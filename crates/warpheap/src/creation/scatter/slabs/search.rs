//! Finds pages that may have room for a class.
//!
//! A search first climbs the ticket's column: one zone for each step of the crowd's scatter, from
//! the bottom up. Then it asks the sets. It may give up while there is room, since the search for
//! an extent, which comes next, misses none.

use core::alloc::Layout;
use core::hint::cold_path;

use super::reservation::{Reservation, arrive, reserved, withdraw};
use super::tickets::{self, THREADS_PER_PAGE, Ticket};
use crate::creation::scatter::index::sets::{self, Halves, Sought};
use crate::creation::scatter::index::waiting;
use crate::creation::scatter::layout::bits::{low_bits, next_set, power_of_two_within, scramble};
use crate::creation::scatter::layout::class::{Class, last_byte};
use crate::creation::scatter::layout::geometry::{FAN, Node, Page, REGION, ROWS};
use crate::creation::scatter::layout::state::{State, Tag};
use crate::creation::scatter::pages::{Pages, View};
use crate::platform::sealed::Sealed;
use crate::platform::{Context, InMemory, Lanes, Order, keep_in_memory, late_zero};

/// Scales a request's share of a page to the number of a zone's pages that other warps like it are
/// probably opening at the same moment.
const RIVALS_PER_SHARE: u32 = 2 * FAN;
/// How many pages that the sets name are tried.
const MOST_TRIES: u32 = if cfg!(test) { 2 } else { 12 };
/// The last empty pages are those in the top one part in this many of the heap.
const LAST_SHARE: u32 = 16;
/// How often a crowd asks again, when they name none.
const PATIENCE: u32 = 2;

/// The kinds of page that the sets are asked for, in this order.
const EMPTY_AFTER_A_LOSS: u32 = 1;
const INVITING: u32 = 2;
const EARLY_EMPTY: u32 = 4;
const ANY: u32 = 8;
const LAST_EMPTY: u32 = 16;

/// A climb moves its ticket's start up the column. This is the rest of its state.
#[derive(Default)]
struct Climb {
    /// The current zone's pages that have disappointed.
    tried: u32,
    /// Whether it has left its column for a zone with holes, which it does once.
    has_strayed: bool,
    is_over: bool,
}

/// What a ticket's lanes are looking for.
pub struct Request {
    pub class: Class,
    /// The size of the leader's block.
    bytes: u32,
    pub ticket: Ticket,
    _in_memory: InMemory,
}

impl Request {
    #[inline(always)]
    pub fn new(class: Class, layout: Layout, ticket: Ticket) -> Self {
        Self { class, bytes: last_byte(layout) as u32 + 1, ticket, _in_memory: InMemory::default() }
    }
}

/// Tries the pages of the column, until the ticket's leader has added to the count of one.
///
/// The other lanes climb with it. If they waited while it read the sets in a loop, a GPU would let
/// them run ahead, and the warp would take the next steps in pieces.
#[inline(always)]
pub fn try_column(heap: &impl Pages, request: &mut Request) -> Reservation {
    let mut climb = Climb::default();
    loop {
        let (class, wanted) = (request.class, request.ticket.lanes.count());
        if let Some((page, is_slab)) = climb.step(heap, request) {
            if !request.ticket.lanes.is_led_by(heap.cx().lane()) {
                return Reservation::NONE;
            }
            if let Some(arrival) = arrive(heap, page, guess(is_slab, class), class, wanted) {
                return reserved(heap, page, arrival, class, wanted);
            }
        }
        cold_path();
        if climb.is_over {
            return Reservation::NONE;
        }
        let zero = late_zero(request.ticket.start().0);
        request.class.tag.0 |= zero;
        request.class.slots |= zero;
        request.ticket.source |= zero;
        request.ticket.lanes = Lanes::from_mask(request.ticket.lanes.mask() | zero);
    }
}

/// Reserves from one slot to one for each of the ticket's lanes, or none.
#[inline(never)]
pub fn find_slots(heap: &impl Pages, request: &mut Request) -> Reservation {
    let mut hunt = Hunt {
        climb: Climb::default(),
        tries: 0,
        page: Page(0),
        seen: State::EMPTY,
        _in_memory: InMemory::default(),
    };
    keep_in_memory(&mut hunt);
    while !hunt.climb.is_over && hunt.climb_on(heap, request) || hunt.ask_again(heap, request) {
        let wanted = request.ticket.lanes.count();
        let reservation = try_page(heap, hunt.page, hunt.seen, &request.class, wanted);
        if reservation.slots > 0 {
            if hunt.tries > 0 {
                tickets::redirect(heap, request.class, request.ticket, reservation.page);
            }
            return reservation;
        }
    }
    Reservation::NONE
}

/// A search that the first try has not ended.
struct Hunt {
    climb: Climb,
    /// How often it has asked the sets.
    tries: u32,
    /// The page to try next, and its probable state.
    page: Page,
    seen: State,
    _in_memory: InMemory,
}

impl Hunt {
    /// Moves on to the column's next page, if it has one.
    #[inline(never)]
    fn climb_on(&mut self, heap: &impl Pages, request: &mut Request) -> bool {
        let _together = heap.together();
        while !self.climb.is_over {
            if let Some((page, is_slab)) = self.climb.step(heap, request) {
                (self.page, self.seen) = (page, guess(is_slab, request.class));
                return true;
            }
        }
        false
    }

    /// Moves on to a page that the sets name, unless it is time to give up.
    #[inline(never)]
    fn ask_again(&mut self, heap: &impl Pages, request: &Request) -> bool {
        let _together = heap.together();
        while self.tries < MOST_TRIES {
            // Low pages come first, so that high ones drain. The choice widens while rivals win.
            let choices = breadth(heap, request.ticket) << (2 * self.tries).min(8);
            self.tries += 1;
            if self.ask_sets(heap, request, choices.min(2 * ROWS * heap.geometry().row_pages())) {
                return true;
            }
            // An extent may close a slab of another class, which then runs short in its turn. So a
            // crowd waits a little for its own frees, and for flips that have yet to land.
            if self.tries > PATIENCE || heap.cx().crowd() < FAN * FAN || waiting::is_overrun(heap) {
                break;
            }
            heap.cx().pause(self.tries * 512);
        }
        false
    }

    /// Looks for a page with room, among the lowest `choices`, a power of two.
    #[inline(never)]
    fn ask_sets(&mut self, heap: &impl Pages, request: &Request, choices: u32) -> bool {
        let is_crowd = breadth(heap, request.ticket) > FAN * FAN / 4;
        let is_starving = self.tries > MOST_TRIES * 2 / 3;
        let mut steps =
            INVITING | ANY | LAST_EMPTY | if is_crowd | is_starving { EARLY_EMPTY } else { 0 };
        // A rush always has new slabs, which are full by the time that one gets there. A page for
        // each loser would use up the empty ones, though, unless its lanes take much of it.
        let takes_much = 8 * request.ticket.lanes.count() >= request.class.slots;
        if self.tries.is_multiple_of(2) && takes_much && !has_holes(heap, request.class) {
            steps |= EMPTY_AFTER_A_LOSS;
        }
        while steps != 0 {
            let (geometry, batch) =
                (heap.geometry(), request.ticket.batch(request.class) + self.tries);
            let (own, all) =
                (scramble(heap.cx().thread() as u32 ^ scramble(batch)), geometry.page_count());
            let limit = geometry.slab_limit(request.class, request.bytes);
            let (sought, limit, choice) = match steps & steps.wrapping_neg() {
                INVITING => (Sought::Inviting, all, own & (choices - 1)),
                // A crowd would spend longer on the last holes of slabs than they are worth. A
                // batch agrees on an empty page, or a rush would open one for each of its warps.
                EARLY_EMPTY if !is_starving => (
                    Sought::Empty,
                    limit.min(geometry.first_scarce_page()),
                    scramble(batch) & (choices - 1),
                ),
                ANY if is_crowd => (Sought::Any, all, own & (2 * ROWS * geometry.row_pages() - 1)),
                ANY => (Sought::Any, all, own & (choices - 1)),
                _ => (Sought::Empty, limit, scramble(batch) & (choices - 1)),
            };
            steps &= steps - 1;
            if let Some(page) = sets::find(heap, request.class.tag, sought, limit, choice) {
                // Looking first keeps a crowd from inflating the counts of the last few pages.
                (self.page, self.seen) = (page, heap.state(page, Order::Relaxed));
                return true;
            }
        }
        false
    }
}

/// Over how many pages a ticket's rivals are spread, a power of two. A redirected one does not say.
#[inline(always)]
fn breadth(heap: &impl Pages, ticket: Ticket) -> u32 {
    match ticket.scatter() {
        0 => power_of_two_within((heap.cx().crowd() / THREADS_PER_PAGE) | 1)
            .min(heap.geometry().row_pages()),
        pages => pages,
    }
}

/// The first region stands for all, which keeps this to one load.
#[inline(always)]
fn has_holes(heap: &impl Pages, class: Class) -> bool {
    sets::read(heap, class.tag, Node { level: REGION, index: 0 }).high != 0
}

/// Reserves slots, and leaves nothing to withdraw.
#[inline(never)]
pub fn try_page(
    heap: &impl Pages,
    page: Page,
    seen: State,
    class: &Class,
    wanted: u32,
) -> Reservation {
    let _together = heap.together();
    let Some(arrival) = arrive(heap, page, seen, *class, wanted) else { return Reservation::NONE };
    let mut reservation = reserved(heap, page, arrival, *class, wanted);
    withdraw(heap, page, core::mem::take(&mut reservation.excess));
    reservation
}

impl Climb {
    /// The best untried page of the current zone, and whether it is a slab. Without one, it moves on.
    #[inline(always)]
    fn step(&mut self, heap: &impl Pages, request: &mut Request) -> Option<(Page, bool)> {
        let (Request { class, ticket, .. }, at) = (&*request, request.ticket.start());
        let used = sets::read(heap, Tag::NONE, at.zone()).low;
        let room = sets::read(heap, class.tag, at.zone());
        let others = if ticket.scatter() == 0 { room.high } else { !used & low_bits(FAN) };
        let usable = (room.low | others) & !self.tried;
        // When few pages are left, other tickets are on their way to them, and only the ticket's own
        // is worth trying.
        let uncrowded = usable.count_ones() * class.slots > ticket.lanes.count() * RIVALS_PER_SHARE;
        let nearest = if uncrowded { usable } else { usable & at.bit() };
        // Holes come first, except among the pages that tickets scatter over. There a batch fills its
        // own page without meeting anybody, while a whole crowd would go for the same holes.
        let holed = usable & room.high;
        let takes_holes = (holed != 0) & ((nearest == 0) | (at.0 >= ticket.scatter()));
        let candidates = if takes_holes { holed } else { nearest };
        if candidates == 0 {
            cold_path();
            let above = Page(at.0 + ticket.scatter().max(FAN));
            let end = heap.geometry().page_count().min(2 * ROWS * ticket.scatter());
            (self.tried, self.is_over) = (0, above.zone().first_page().0 >= end);
            if !self.is_over {
                request.ticket.move_to(above);
            }
            return None;
        }
        let page = Page(at.zone().first_page().0 + next_set(candidates, at.0 % FAN));
        self.tried |= page.bit();
        let is_slab = (room.low | room.high) & page.bit() != 0;
        (is_slab || self.may_open(heap, request, page, used == 0)).then_some((page, is_slab))
    }

    /// Decides about an empty page, and moves on if another place is better.
    #[inline(always)]
    fn may_open(
        &mut self,
        heap: &impl Pages,
        request: &mut Request,
        page: Page,
        is_first: bool,
    ) -> bool {
        let (Request { class, bytes, ticket, .. }, zero) = (&*request, late_zero(page.0));
        let heap = &View::new(heap.cx(), &heap.geometry().after(zero));
        let (geometry, district) = (heap.geometry(), page.zone().parent());
        if page.0 >= geometry.row_pages().min(geometry.page_count() / ROWS) {
            cold_path();
            self.is_over = page.0 >= geometry.slab_limit(*class, bytes + zero);
            if page.0 >= ticket.scatter() {
                let is_scarce = page.0 >= geometry.first_scarce_page();
                // The first region stands for all, which keeps this to one load.
                let node = if is_scarce { Node { level: REGION, index: 0 } } else { district };
                let Halves { low: inviting, high: holed } = sets::read(heap, class.tag, node);
                // Holes come before fresh pages here, even if they are further away. An elastic heap
                // may have zones by now that this thread must not touch yet.
                let zones =
                    inviting & holed & low_bits(district.children_below(geometry.page_count()));
                if (zones != 0) & !is_scarce & !self.has_strayed {
                    let zone = district.child(next_set(zones, page.zone().index % FAN));
                    request.ticket.move_to(Page(zone.first_page().0 + ticket.start().0 % FAN));
                    (self.tried, self.has_strayed, self.is_over) = (0, true, false);
                    return false;
                }
                // A class with holes leaves scarce pages to those that have none. A class with any
                // room leaves them the very last.
                let is_among_last =
                    page.0 + geometry.page_count() / LAST_SHARE >= geometry.page_count();
                self.is_over |= is_scarce & (holed != 0) | is_among_last & (inviting != 0);
            }
        }
        if !self.is_over && is_first && ticket.is_calm(heap, *class) {
            request.ticket.calm_down(request.class);
            self.tried = 0;
            return false;
        }
        !self.is_over
    }
}

/// The probable state of a page that the sets call empty, or else a slab with room.
#[inline(always)]
fn guess(is_slab: bool, class: Class) -> State {
    State::EMPTY.opened(if is_slab { class.tag } else { Tag::NONE }, 1)
}
