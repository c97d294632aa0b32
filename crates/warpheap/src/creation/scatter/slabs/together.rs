//! A warp's first try: reserve slots in a page's state, set their bits, and see that it is still open.

use core::ptr::NonNull;

use super::alone::{NO_SLOT, block_of, set_bits};
use super::{choice, tickets};
use crate::creation::scatter::index::sets;
use crate::creation::scatter::layout::class::Class;
use crate::creation::scatter::layout::geometry::Geometry;
use crate::creation::scatter::layout::node::Page;
use crate::creation::scatter::pages::{self, Entry};
use crate::creation::scatter::view::View;
use crate::platform::{Context, Lanes, Order, divide_small, highest_bit};

/// How far a lane has come.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct FirstTry {
    pub block: Option<NonNull<u8>>,
    /// What a leader has done to the page's state.
    pub entry: Entry,
    pub page: Page,
    /// Whether the lane has a reservation there, and the slot whose bit it has set, if any.
    pub slot: Option<u32>,
    /// The reservations that a leader has yet to take back, if the sets or the state need its care.
    pub excess: Option<u32>,
    pub batch: u32,
    pub number: u32,
}

/// Each of `lanes` makes this call, with a class or not. `present` gives the pages that the heap has now.
#[inline(always)]
pub fn try_together<X: Context>(
    heap: &View<X>,
    lanes: Lanes,
    class: Class,
    present: impl FnOnce() -> Geometry,
) -> FirstTry {
    let (cx, slots) = (heap.cx, class.slots.max(1));
    let ticket = tickets::draw(heap, lanes, class.tag, slots);
    let (group, rank) = (ticket.lanes, ticket.lanes.rank(cx.lane()));
    let (mut entry, mut shared, mut excess) = (Entry::NONE, 0, None);
    if (rank == 0) & (class.slots > 0) {
        let choice = choice::in_column(&View::new(cx, present()), ticket, class);
        if choice.page != Page::NONE {
            let wanted = group.count();
            entry = pages::enter(heap, choice.page, class.tag, wanted.into(), choice.seems_empty);
            let reserved = entry.free_slots(class).min(wanted);
            let is_news = sets::room(entry.old, slots) != sets::room(entry.new, slots);
            shared = choice.page.0 * 64 + reserved;
            excess =
                (is_news | entry.old.is_empty() | (reserved < wanted)).then_some(wanted - reserved);
        }
    }
    // An elastic heap's page may be newer than all that the other lanes have acquired.
    cx.sync(lanes);
    let shared = cx.shuffle(lanes, shared, group.leader());
    let (page, reserved) = (Page(shared / 64), shared % 64);
    let turn = cx.shuffle(lanes, entry.turn(), group.leader()) + rank;
    let slot = turn - divide_small(turn, slots) * slots;

    // One lane acts for all whose slots are in the same word.
    let (has_slot, acts) = (rank < reserved, (rank == 0) | slot.is_multiple_of(64));
    let mut lost = 0;
    if has_slot & acts {
        let run = u32::MAX >> (32 - (reserved - rank).min(slots - slot));
        let taken = set_bits(heap, page, slot / 64, u64::from(run) << (slot % 64));
        lost = (taken >> (slot % 64)) as u32;
    }
    // A shuffle orders nothing, so this passes the acquires on.
    cx.sync(lanes);
    let actor = highest_bit((cx.ballot(lanes, acts) & group).below(cx.lane() + 1).mask());
    let is_lost = cx.shuffle(lanes, lost, actor) >> rank.min(slot % 64) & 1 != 0;
    // Acquire: an extent may have come and gone since the reservation.
    let is_done = has_slot & !is_lost && !heap.state(page, Order::Acquire).is_pinned();
    FirstTry {
        block: is_done.then(|| block_of(heap, page, slot, class)),
        entry,
        page,
        slot: has_slot.then_some(if is_lost { NO_SLOT } else { slot }),
        excess,
        batch: ticket.batch,
        number: ticket.number,
    }
}
