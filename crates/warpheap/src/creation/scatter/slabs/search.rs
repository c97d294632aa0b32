//! Finds pages that may have room for a class.
//!
//! A search first climbs the ticket's column: one zone for each step of the crowd's scatter, from
//! the bottom up. Then it asks the sets. It may give up while there is room, since the search for
//! an extent, which comes next, misses none.

use core::alloc::Layout;
use core::hint::cold_path;

use super::reservation::{Reservation, reserve, withdraw};
use super::tickets::{self, Ticket};
use crate::creation::scatter::index::sets::{self, Move, Sought};
use crate::creation::scatter::layout::bits::{low_bits, next_set, scramble};
use crate::creation::scatter::layout::class::{Class, last_byte};
use crate::creation::scatter::layout::geometry::{FAN, Page, ROWS};
use crate::creation::scatter::layout::state::{State, Tag};
use crate::creation::scatter::pages::Pages;
use crate::platform::{Context, InMemory, Order, opaque};

/// Scales a request's share of a page to the number of a zone's pages that other warps like it are
/// probably opening at the same moment.
const RIVALS_PER_SHARE: u32 = 2 * FAN;
/// How many pages that the sets name are tried.
const MOST_TRIES: u32 = if cfg!(test) { 2 } else { 64 };

/// How far a climb has got.
struct Climb {
    /// The page in the current zone that is looked at first.
    at: Page,
    /// The zone's pages that have disappointed.
    tried: u32,
    /// Whether it has left its column for a zone with holes, which it does once.
    has_strayed: bool,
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

/// Tries the pages of the column, until one has added to its count.
#[inline(always)]
pub fn try_column(heap: &impl Pages, request: &Request) -> Reservation {
    let mut climb = Climb::new(request.ticket);
    while let Some((page, seen)) = climb.next(heap, request) {
        let reservation = reserve(heap, page, seen, request.class, request.ticket.lanes.count());
        if reservation.slots + reservation.excess > 0 {
            return reservation;
        }
    }
    Reservation::NONE
}

/// Reserves from one slot to one for each of the ticket's lanes, or none.
#[inline(never)]
pub fn find_slots(heap: &impl Pages, request: &Request) -> Reservation {
    let (mut climb, mut tries) = (Climb::new(request.ticket), 0);
    while let Some((page, seen)) = next_page(heap, request, &mut climb, &mut tries) {
        let reservation = try_page(heap, page, seen, &request.class, request.ticket.lanes.count());
        if reservation.slots > 0 {
            if tries > 0 {
                tickets::redirect(heap, request.class, request.ticket, reservation.page);
            }
            return reservation;
        }
    }
    Reservation::NONE
}

/// The next page of the column, or else one that the sets name, which counts as a try.
#[inline(never)]
fn next_page(
    heap: &impl Pages,
    request: &Request,
    climb: &mut Climb,
    tries: &mut u32,
) -> Option<(Page, State)> {
    let _together = heap.together();
    if *tries == 0
        && let Some(found) = climb.next(heap, request)
    {
        return Some(found);
    }
    // Low pages come first, so that high ones drain. The choice widens while rivals win.
    let choices = request.ticket.scatter().max(1) << (2 * *tries).min(8);
    let choices = choices.min(2 * ROWS * heap.geometry().row_pages());
    let seed = heap.cx().thread() as u32 ^ request.ticket.start().0 << 8 ^ *tries << 24;
    *tries += 1;
    if *tries > MOST_TRIES {
        return None;
    }
    let is_alone = request.ticket.is_calm() && *tries == 1;
    let choice = if is_alone { 0 } else { scramble(seed) & (choices - 1) };
    let page = match ask_sets(heap, request, choice) {
        None if choice != 0 => ask_sets(heap, request, 0),
        found => found,
    }?;
    // Looking first keeps a crowd from inflating the counts of the last few pages.
    Some((page, heap.state(page, Order::Relaxed)))
}

/// Reserves slots, and leaves nothing to withdraw or to publish.
#[inline(never)]
pub fn try_page(
    heap: &impl Pages,
    page: Page,
    seen: State,
    class: &Class,
    wanted: u32,
) -> Reservation {
    let _together = heap.together();
    let mut reservation = reserve(heap, page, seen, *class, wanted);
    sets::publish(heap, page, core::mem::replace(&mut reservation.unpublished, Move::NONE));
    withdraw(heap, page, core::mem::take(&mut reservation.excess));
    reservation
}

/// A page with room for a class. A crowd would spend longer on the last holes of slabs than they are
/// worth, so it takes an empty page first.
#[inline(never)]
fn ask_sets(heap: &impl Pages, request: &Request, choice: u32) -> Option<Page> {
    let is_crowd = request.ticket.scatter() > FAN * FAN / 4 && !request.ticket.is_calm();
    let (mut kinds, mut found) = (0b111u32, None);
    while kinds != 0 && found.is_none() {
        let sought = match (kinds.trailing_zeros(), is_crowd) {
            (0, _) => Sought::Roomy,
            (1, true) | (2, false) => Sought::Empty,
            _ => Sought::Any,
        };
        let limit = match sought {
            Sought::Empty => heap.geometry().slab_limit(request.class, request.bytes),
            _ => heap.geometry().page_count(),
        };
        found = sets::find(heap, request.class.tag, sought, limit, choice);
        kinds &= kinds - 1;
    }
    found
}

impl Climb {
    #[inline(always)]
    fn new(ticket: Ticket) -> Self {
        Self { at: ticket.start(), tried: 0, has_strayed: false }
    }

    /// The best untried page of the column, and its probable state.
    #[inline(always)]
    fn next(&mut self, heap: &impl Pages, request: &Request) -> Option<(Page, State)> {
        let (geometry, Request { class, bytes, ticket, .. }) = (heap.geometry(), request);
        loop {
            let (zone, first) = (self.at.zone(), self.at.zone().first_page().0);
            let used = sets::read(heap, Tag::NONE, zone).low;
            let room = sets::read(heap, class.tag, zone);
            let is_redirected = ticket.scatter() == 0;
            let mut empty = if is_redirected { 0 } else { !used & low_bits(FAN) };
            let inviting = room.low | if is_redirected { room.high } else { 0 };
            if (first + FAN > geometry.row_pages()) & (empty != 0) {
                cold_path();
                let holed = sets::read(heap, class.tag, zone.parent()).high;
                // Beyond the first row, holes come before fresh pages even if they are further away.
                if (holed != 0) & (inviting == 0) & !self.has_strayed {
                    let other = zone.parent().child(next_set(holed, zone.index % FAN));
                    *self = Self {
                        at: Page(other.first_page().0 + self.at.0 % FAN),
                        tried: 0,
                        has_strayed: true,
                    };
                    continue;
                }
                empty &=
                    low_bits(geometry.slab_limit(*class, opaque(*bytes)).saturating_sub(first));
            }
            if (used == 0) & ticket.is_calm() {
                return None;
            }
            let usable = (empty | inviting) & !self.tried;
            // Holes come before fresh pages. When few pages are left, other tickets are on their
            // way to them, and only the ticket's own is worth trying.
            let uncrowded =
                usable.count_ones() * class.slots > ticket.lanes.count() * RIVALS_PER_SHARE;
            let fresh = if uncrowded { usable } else { usable & self.at.bit() };
            let candidates = if usable & room.high != 0 { usable & room.high } else { fresh };
            if candidates != 0 {
                let page = Page(first + next_set(candidates, self.at.0 % FAN));
                self.tried |= page.bit();
                let is_open = inviting & page.bit() != 0;
                return Some((
                    page,
                    if is_open { State::EMPTY.opened(class.tag, 1) } else { State::EMPTY },
                ));
            }
            cold_path();
            let scatter = opaque(ticket.scatter());
            (self.at, self.tried) = (Page(self.at.0 + scatter.max(FAN)), 0);
            if self.at.zone().first_page().0 >= geometry.page_count().min(2 * ROWS * scatter) {
                return None;
            }
        }
    }
}
