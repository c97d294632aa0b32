//! Climbs a ticket's column: one zone for each step of the crowd's scatter, from the bottom up.

use core::hint::cold_path;

use super::reservation::{Duty, Entry, Reservation, enter, reserve};
use super::search::Request;
use super::tickets::Ticket;
use crate::creation::scatter::index::sets::{self, Halves};
use crate::creation::scatter::layout::bits::{low_bits, next_set};
use crate::creation::scatter::layout::geometry::{FAN, Node, Page, REGION, ROWS};
use crate::creation::scatter::layout::state::{State, Tag};
use crate::creation::scatter::pages::{Pages, View};
use crate::platform::{Context, Lanes, late_zero, opaque};

/// Scales a request's share of a page to the number of a zone's pages that other warps like it are
/// probably opening at the same moment.
const RIVALS_PER_SHARE: u32 = 2 * FAN;
/// The last empty pages are those in the top one part in this many of the heap.
const LAST_SHARE: u32 = 16;

/// A page that is worth a try, above two bits that say whether it is a slab or empty.
#[derive(Clone, Copy, PartialEq, Eq)]
struct Choice(u32);

impl Choice {
    const NONE: Self = Self(0);

    #[inline(always)]
    fn new(page: Page, is_slab: bool) -> Self {
        Self(4 * page.0 + 2 - u32::from(is_slab))
    }

    #[inline(always)]
    fn page(self) -> Page {
        Page(self.0 / 4)
    }

    #[inline(always)]
    fn is_slab(self) -> bool {
        self.0 & 1 != 0
    }

    /// For an empty page that a rival has just made a slab.
    #[inline(always)]
    fn as_slab(self) -> Self {
        Self(self.0 - 1)
    }
}

/// The sets of the zone that a ticket has come to.
#[derive(Clone, Copy)]
struct Zone {
    used: u32,
    room: Halves,
}

impl Zone {
    #[inline(always)]
    fn read(heap: &impl Pages, request: &Request) -> Self {
        let zone = request.ticket.start().zone();
        Self {
            used: sets::read(heap, Tag::NONE, zone).low,
            room: sets::read(heap, request.class.tag, zone),
        }
    }

    /// The usual choice of [`Climb::step`], in a third of the instructions.
    #[inline(always)]
    fn own_page(self, heap: &impl Pages, ticket: Ticket) -> Choice {
        let page = ticket.start();
        let is_slab = self.room.low & page.bit() != 0;
        let may_open = (self.used & page.bit() == 0)
            & (page.0 < heap.geometry().first_row_pages().min(ticket.scatter()))
            & !((self.used == 0) & ticket.is_alone());
        if is_slab | may_open { Choice::new(page, is_slab) } else { Choice::NONE }
    }
}

/// A climb moves its ticket's start up the column. This is the rest of its state.
#[derive(Default)]
pub struct Climb {
    /// The current zone's pages that it has been to.
    pub tried: u32,
    /// Whether it has left its column for a zone with holes, which it does once.
    has_strayed: bool,
    is_over: bool,
}

impl Climb {
    /// Goes on until the ticket's leader has added to the count of a page, or the column has no more.
    #[inline(always)]
    pub fn reserve(&mut self, heap: &impl Pages, request: &mut Request) -> (Reservation, Duty) {
        // Leaders that stop at different steps go on together only if the compiler cannot tell them apart.
        let choice = Choice(opaque(self.enter_page(heap, request).0));
        if choice == Choice::NONE {
            return (Reservation::NONE, Duty::NONE);
        }
        let entry = if choice.is_slab() { Entry::Slab } else { Entry::Opened(0) };
        reserve(heap, choice.page(), entry, request.class, request.ticket.lanes.count())
    }

    /// A slab that seems to have room, or an empty page that the leader has opened.
    ///
    /// The other lanes climb with it, and get nothing. That keeps the warp in one piece.
    #[inline(always)]
    fn enter_page(&mut self, heap: &impl Pages, request: &mut Request) -> Choice {
        let mut zone = Zone::read(heap, request);
        // Outside the loop, in which ptxas lets lanes that wait for their leader run ahead.
        if self.tried == 0 {
            let choice = zone.own_page(heap, request.ticket);
            if let Some(entered) = self.try_to_enter(heap, request, choice) {
                return entered;
            }
        }
        cold_path();
        loop {
            let choice = self.step(heap, request, zone);
            if let Some(entered) = self.try_to_enter(heap, request, choice) {
                return entered;
            }
            cold_path();
            if self.is_over {
                return Choice::NONE;
            }
            let zero = late_zero(request.ticket.start().0);
            request.class.tag.0 |= zero;
            request.class.slots |= zero;
            request.ticket.source |= zero;
            request.ticket.lanes = Lanes::from_mask(request.ticket.lanes.mask() | zero);
            zone = Zone::read(heap, request);
        }
    }

    /// What the climb ends with, unless it must go on.
    #[inline(always)]
    fn try_to_enter(
        &mut self,
        heap: &impl Pages,
        request: &Request,
        choice: Choice,
    ) -> Option<Choice> {
        if choice == Choice::NONE {
            return None;
        }
        self.tried |= choice.page().bit();
        let (class, lanes) = (request.class, request.ticket.lanes);
        if !lanes.is_led_by(heap.cx().lane()) {
            return Some(Choice::NONE);
        }
        if choice.is_slab() {
            return Some(choice);
        }
        Some(match enter(heap, choice.page(), State::EMPTY, class, lanes.count())? {
            Entry::Slab => choice.as_slab(),
            Entry::Opened(_) => choice,
        })
    }

    /// The best untried page of the current zone. Without one, it moves on.
    #[inline(always)]
    fn step(&mut self, heap: &impl Pages, request: &mut Request, zone: Zone) -> Choice {
        let (Request { class, ticket, .. }, at) = (&*request, request.ticket.start());
        let Zone { used, room } = zone;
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
            return Choice::NONE;
        }
        let page = Page(at.zone().first_page().0 + next_set(candidates, at.0 % FAN));
        self.tried |= page.bit();
        let is_slab = (room.low | room.high) & page.bit() != 0;
        let is_worth_it = is_slab || self.may_open(heap, request, page, used == 0);
        if is_worth_it { Choice::new(page, is_slab) } else { Choice::NONE }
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
        let (Request { class, ticket, .. }, zero) = (&*request, late_zero(page.0));
        let heap = &View::new(heap.cx(), &heap.geometry().after(zero));
        let (geometry, district) = (heap.geometry(), page.zone().parent());
        if page.0 >= geometry.first_row_pages() {
            cold_path();
            self.is_over = page.0 >= geometry.slab_limit(*class, request.bytes(zero));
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
                    page.0 + geometry.most_pages() / LAST_SHARE >= geometry.most_pages();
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
