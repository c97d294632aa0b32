//! Which page a request tries next.

use super::tickets::{Ticket, scatter_of};
use crate::creation::scatter::constants::{FAN, LOSSES_IN_HOLES, RESERVE_SHARE, WINDOW_SHARE};
use crate::creation::scatter::index::sets::{self, Set};
use crate::creation::scatter::layout::bits::{below, next_set, scramble};
use crate::creation::scatter::layout::class::Class;
use crate::creation::scatter::layout::node::{DISTRICT, Page};
use crate::creation::scatter::layout::state::Tag;
use crate::creation::scatter::request::Request;
use crate::creation::scatter::view::View;
use crate::platform::Context;

#[derive(Clone, Copy)]
pub struct Choice {
    pub page: Page,
    pub seems_empty: bool,
}

impl Choice {
    const NONE: Self = Self { page: Page::NONE, seems_empty: false };
}

/// The next page from `place` round its zone that is empty, or an inviting slab of the class.
#[inline(always)]
fn near(heap: &View<impl Context>, place: Page, tag: Tag, dice: u32) -> Choice {
    let room = sets::read(heap, tag, place.zone());
    let (inviting, aged) = (room as u32, (room >> 32) as u32);
    let usable = inviting | Set::EMPTY.children(heap, place.zone(), heap.geometry.page_count());
    if usable == 0 {
        return Choice::NONE;
    }
    let mut page = next_set(usable, place.0 % FAN);
    if inviting & aged & 1 << page != 0 {
        // It has no room for a whole batch.
        page = next_set(inviting & aged, dice);
    }
    Choice { page: Page(place.0 / FAN * FAN + page), seems_empty: inviting >> page & 1 == 0 }
}

/// A page near where the ticket points. A class that has no aged slabs may go a scatter or two higher.
#[inline(always)]
pub fn in_column(heap: &View<impl Context>, ticket: Ticket, class: Class) -> Choice {
    let scatter = scatter_of(heap, class.slots);
    let mut place = Page(ticket.batch & (scatter - 1));
    loop {
        let choice = near(heap, place, class.tag, ticket.number.wrapping_mul(0x9e37_79b1) >> 27);
        place.0 += scatter;
        if (choice.page != Page::NONE)
            | (place.0 >= heap.geometry.page_count().min((RESERVE_SHARE - 1) * scatter))
            || sets::read(heap, class.tag, Page(place.0 - scatter).node(DISTRICT)) >> 32 != 0
        {
            return choice;
        }
    }
}

/// A page from the sets, with the class to ask it for. That is `EMPTY` if they know of none.
///
/// In this order it takes an inviting slab, an empty page below the reserve, any aged slab that it may
/// borrow from, any empty page, and a new slab that it may borrow from.
#[inline(never)]
pub fn anywhere(request: &Request<impl Context>, losses: u32) -> (Tag, Choice) {
    let (heap, own) = (&request.heap, request.class.tag);
    // The root is busy, so it first asks a district.
    let mut node = Page(below(heap.geometry.reserve(), request.roll())).node(DISTRICT);
    let mut room = sets::read(heap, own, node);
    if room as u32 == 0 {
        node = heap.geometry.root();
        room = sets::read(heap, own, node);
    }
    // A crowd gets in its own way in the few slabs that are new.
    let patience = if room >> 32 == 0 { 1 } else { LOSSES_IN_HOLES };
    let mut set = Set { tag: own, is_high: false };
    if (room as u32 == 0) | (losses >= patience) {
        node = heap.geometry.root();
        let lowest = Set::EMPTY.next(heap, Page(0), true);
        set = Set::EMPTY;
        if lowest.0 >= heap.geometry.reserve() {
            set = lender(request, lowest == Page::NONE);
        }
        if set == Set::EMPTY {
            return match lowest {
                Page::NONE => (Tag::EMPTY, Choice::NONE),
                _ => (request.class.tag, among_empty_pages(request, lowest, losses)),
            };
        }
    }
    (set.tag, Choice { page: set.pick(heap, node, request.roll()), seems_empty: false })
}

/// The slabs with room of the smallest class that has any and may serve the request; or `EMPTY`.
#[inline(always)]
fn lender(request: &Request<impl Context>, takes_new_slabs: bool) -> Set {
    let (heap, mut class) = (&request.heap, request.class);
    while class != Class::NONE {
        let room = sets::read(heap, class.tag, heap.geometry.root());
        if (room >> 32 != 0) | (room != 0) & takes_new_slabs {
            return Set { tag: class.tag, is_high: room >> 32 != 0 };
        }
        class = request.class.next_lender(class, request.align_mask, heap.geometry.scale());
    }
    Set::EMPTY
}

/// The batch's page, in a window from the lowest empty one that widens with each loss.
#[inline(always)]
fn among_empty_pages(request: &Request<impl Context>, lowest: Page, losses: u32) -> Choice {
    let heap = &request.heap;
    let (scatter, reserve) = (scatter_of(heap, request.class.slots), heap.geometry.reserve());
    let (limit, widest) = match lowest.0 < reserve {
        true => (reserve, scatter),
        false => (heap.geometry.page_count(), scatter.min(reserve / WINDOW_SHARE)),
    };
    let window = (widest << losses.min(8)).min(limit - lowest.0);
    let dice = scramble(request.batch.wrapping_add(losses));
    let place = Page(lowest.0 / FAN * FAN + below(window, dice));
    let found = Set::EMPTY.next(heap, place, true);
    let zone = if found.0 < limit { found } else { lowest }.zone();
    near(heap, Page(zone.first_page().0 + (dice >> 8) % FAN), request.class.tag, request.roll())
}
