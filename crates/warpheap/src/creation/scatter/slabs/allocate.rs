//! From a ticket to a reservation to a slot.

use core::alloc::Layout;
use core::ptr::NonNull;

use super::reservation::{self, Reservation};
use super::search::{self, Request};
use super::slots::{self, Claim};
use super::tickets::{self, Ticket};
use crate::creation::scatter::elastic;
use crate::creation::scatter::index::sets::{self, Sought};
use crate::creation::scatter::layout::class::Class;
use crate::creation::scatter::layout::geometry::Page;
use crate::creation::scatter::layout::state::Tag;
use crate::creation::scatter::pages::{Pages, View};
use crate::platform::{Context, InMemory, Lanes, Order, keep_in_memory};

/// What one round has obtained for a lane.
#[derive(Clone, Copy)]
struct Attempt {
    /// For those of the ticket's lanes that have the lowest ranks.
    page: Page,
    slots: u32,
    claim: Claim,
}

/// A lane's request, once the first round has fallen short for it or for another lane. It has only
/// what cannot be worked out again, since the hot path must keep all of it in registers.
pub struct Pending {
    lanes: Lanes,
    ticket: Ticket,
    latest: Attempt,
    excess: u32,
    _in_memory: InMemory,
}

impl Pending {
    /// For a request that has no class.
    #[inline(always)]
    pub fn none() -> Self {
        Self {
            lanes: Lanes::ALONE,
            ticket: Ticket { lanes: Lanes::ALONE, place: 0, source: 0 },
            latest: Attempt { page: Page(0), slots: 0, claim: Claim::NONE },
            excess: 0,
            _in_memory: InMemory::default(),
        }
    }
}

/// Gives each of `lanes` a slot in one round, or none of them.
#[inline(always)]
pub fn try_allocate(
    heap: &impl Pages,
    lanes: Lanes,
    class: Class,
    layout: Layout,
) -> (Option<NonNull<u8>>, Pending) {
    let cx = heap.cx();
    let present = || elastic::present(cx, *heap.geometry());
    let (ticket, geometry) = tickets::draw(heap, lanes, class, present);
    let (heap, mut request) = (&View::new(cx, &geometry), Request::new(class, layout, ticket));
    // Outside any loop, so that the compiler hoists none of the rare work above it.
    let found = search::try_column(heap, &mut request);
    let Request { class, ticket, .. } = request;
    // The bits of an elastic heap's page may be newer than all that the other lanes have acquired.
    // It also gathers the warp, whose parts would otherwise each take the next steps by themselves.
    cx.sync(lanes);
    let heap = &heap.parked();
    let (latest, collided) = attempt(heap, lanes, ticket.lanes, class, found);
    let is_done = cx.ballot(lanes, !latest.serves(heap, ticket.lanes) | collided).is_empty();
    let block = is_done.then(|| slots::block(heap, latest.page, class, latest.claim.slot));
    (
        block,
        Pending { lanes, ticket, latest, excess: found.excess, _in_memory: InMemory::default() },
    )
}

impl Attempt {
    #[inline(always)]
    fn serves(&self, heap: &impl Pages, group: Lanes) -> bool {
        group.rank(heap.cx().lane()) < self.slots
    }
}

/// Takes a slot for this lane alone, if the sets lead to one. Empty pages count below `limit`.
#[inline(never)]
pub fn allocate_anywhere(
    heap: &impl Pages,
    tag: Tag,
    limit: u32,
    choice: u32,
) -> Option<NonNull<u8>> {
    let _together = heap.together();
    let page = sets::find(heap, tag, Sought::Any, heap.geometry().page_count(), choice)
        .or_else(|| sets::find(heap, tag, Sought::Empty, limit, 0))?;
    allocate_in(heap, page, tag)
}

/// Takes a slot of one particular page, for this lane alone.
#[inline(never)]
pub fn allocate_in(heap: &impl Pages, page: Page, tag: Tag) -> Option<NonNull<u8>> {
    let (class, lane) = (heap.geometry().class(tag), Lanes::from_mask(1 << heap.cx().lane()));
    let found = search::try_page(heap, page, heap.state(page, Order::Relaxed), &class, 1);
    let (claim, _) = slots::claim_in_turn(heap, found, 0, class.slots);
    (found.slots > 0)
        .then(|| settle(heap, (lane, lane), &class, &Attempt { page, slots: 1, claim }))
}

/// Follows a barrier. Shares what the leader of `group` has `found`, and claims the likeliest slots
/// for it. Also tells a lane that acted for others whether any of those slots was taken.
#[inline(always)]
fn attempt(
    heap: &impl Pages,
    lanes: Lanes,
    group: Lanes,
    class: Class,
    found: Reservation,
) -> (Attempt, bool) {
    let cx = heap.cx();
    let reservation = found.shared(cx, lanes, group.leader());
    let (claim, collided) =
        slots::claim_in_turn(heap, reservation, group.rank(cx.lane()), class.slots);
    // A shuffle orders nothing, so this passes the leaders' acquires on.
    cx.sync(lanes);
    (Attempt { page: reservation.page, slots: reservation.slots, claim }, collided)
}

/// Searches with new tickets, in a heap that has grown. Each of `lanes` makes this call.
#[inline(never)]
pub fn start_over(heap: &impl Pages, lanes: Lanes, layout: Layout) -> Option<NonNull<u8>> {
    let class = heap.geometry().class_of(layout);
    let lanes = heap.cx().ballot(lanes, class.is_some());
    let (ticket, _) = tickets::draw(heap, lanes, class?, || *heap.geometry());
    persevere(heap, layout, &mut Pending { lanes, ticket, ..Pending::none() })
}

/// Searches until each lane has a reservation or there is no page, then finds the lanes' slots.
#[inline(never)]
pub fn persevere(heap: &impl Pages, layout: Layout, pending: &mut Pending) -> Option<NonNull<u8>> {
    let mut request = Request::new(heap.geometry().class_of(layout)?, layout, pending.ticket);
    keep_in_memory(&mut request);
    reservation::withdraw(heap, pending.latest.page, pending.excess);
    let mut goes_on = !pending.latest.serves(heap, pending.ticket.lanes);
    let mut searching = heap.cx().ballot(pending.lanes, goes_on);
    while goes_on {
        request.ticket.lanes = request.ticket.lanes & searching;
        attempt_again(heap, searching, &mut request, &mut pending.latest);
        goes_on = !pending.latest.serves(heap, request.ticket.lanes) & (pending.latest.slots > 0);
        searching = heap.cx().ballot(searching, goes_on);
    }
    let is_served = pending.latest.serves(heap, request.ticket.lanes);
    let claiming = heap.cx().ballot(pending.lanes, is_served);
    let lanes = (claiming, request.ticket.lanes.without(searching));
    is_served.then(|| settle(heap, lanes, &request.class, &pending.latest))
}

#[inline(never)]
fn attempt_again(heap: &impl Pages, lanes: Lanes, request: &mut Request, latest: &mut Attempt) {
    let mut found = Reservation::NONE;
    if request.ticket.lanes.is_led_by(heap.cx().lane()) {
        found = search::find_slots(heap, request);
    }
    heap.cx().sync(lanes);
    (*latest, _) = attempt(heap, lanes, request.ticket.lanes, request.class, found);
}

#[inline(never)]
fn settle(
    heap: &impl Pages,
    lanes: (Lanes, Lanes),
    class: &Class,
    attempt: &Attempt,
) -> NonNull<u8> {
    let slot = slots::settle_claims(heap, lanes, attempt.page, class.slots, attempt.claim);
    slots::block(heap, attempt.page, *class, slot)
}
