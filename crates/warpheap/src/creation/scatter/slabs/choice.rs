//! Which page a group tries next.

use super::tickets::Ticket;
use crate::creation::scatter::constants::{FAN, PATIENCE, WINDOW_SHARE};
use crate::creation::scatter::index::sets::{self, Set, Within};
use crate::creation::scatter::layout::bits::{next_set, scramble};
use crate::creation::scatter::layout::class::Class;
use crate::creation::scatter::layout::node::{PAGE, Page, ZONE};
use crate::creation::scatter::layout::state::Tag;
use crate::creation::scatter::view::View;
use crate::platform::Context;

#[derive(Clone, Copy)]
pub struct Choice {
    pub page: Page,
    pub seems_empty: bool,
}

impl Choice {
    pub const NONE: Self = Self { page: Page::NONE, seems_empty: false };
}

/// The next page from `place` round its zone that is empty, or an inviting slab of the class.
#[inline(always)]
pub fn near(heap: &View<impl Context>, place: Page, tag: Tag) -> Choice {
    let inviting = sets::read(heap, tag, place.zone()) as u32;
    let usable = inviting | Set::EMPTY.children(heap, place.zone(), heap.geometry.page_count());
    if usable == 0 {
        return Choice::NONE;
    }
    let page = Page(place.0 / FAN * FAN + next_set(usable, place.0 % FAN));
    Choice { page, seems_empty: inviting & page.bit() == 0 }
}

/// A page from the sets, with the class to ask it for. That is `EMPTY` if they know of none.
///
/// Slabs with room come before empty pages, so that the top of the heap stays free. But a crowd
/// gets in its own way there, so each lost round opens more of the heap to it.
#[inline(always)]
pub fn anywhere(
    heap: &View<impl Context>,
    own: Class,
    align_mask: u32,
    ticket: Ticket,
    losses: u32,
) -> (Tag, Choice) {
    let (geometry, root) = (&heap.geometry, heap.geometry.root());
    let (mut class, mut room) = (own, sets::read(heap, own.tag, root));
    let share = match room {
        0 => PATIENCE,
        _ if room as u32 == 0 => (PATIENCE - PATIENCE / 4 + losses / 4).min(PATIENCE),
        _ => losses.min(PATIENCE),
    };
    let pages = geometry.page_count() * share / PATIENCE;
    if pages > 0 {
        let zones = (geometry.zone_count() / WINDOW_SHARE + 1) * (losses / 2 + 1);
        let dice = scramble(ticket.batch.wrapping_add(losses));
        let first = Set::EMPTY.pick(heap, Within { pages, zones }, ZONE, dice);
        if first != Page::NONE {
            return (own.tag, near(heap, Page(first.0 + (dice >> 8) % FAN), own.tag));
        }
    }
    while room == 0 {
        class = own.next_lender(class, align_mask, geometry.scale());
        if class == Class::NONE {
            return (Tag::EMPTY, Choice::NONE);
        }
        room = sets::read(heap, class.tag, root);
    }
    let dice = scramble(ticket.batch.wrapping_add(ticket.number ^ losses << 24));
    let set = Set { tag: class.tag, is_high: room as u32 == 0 };
    let page = set.pick(heap, Within::all(geometry), PAGE, dice);
    (class.tag, Choice { page, seems_empty: false })
}
