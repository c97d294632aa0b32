//! From a ticket to a reservation to a slot.

use core::alloc::Layout;
use core::hint::cold_path;
use core::ptr::NonNull;

use super::column::Climb;
use super::reservation::Reservation;
use super::search::{self, Request};
use super::slots::{self, Claim};
use super::tickets::{self, Ticket};
use crate::creation::scatter::index::sets::{self, Sought};
use crate::creation::scatter::layout::class::Class;
use crate::creation::scatter::layout::geometry::Page;
use crate::creation::scatter::layout::state::Tag;
use crate::creation::scatter::pages::{Pages, View};
use crate::creation::scatter::{ScatterConfig, elastic};
use crate::platform::{Context, Lanes, Order, keep_in_memory, late_zero};

/// What one round has obtained for a lane.
#[derive(Clone, Copy)]
struct Attempt {
    /// For those of the ticket's lanes that have the lowest ranks.
    page: Page,
    slots: u32,
    claim: Claim,
}

/// Gives each of `lanes` that has a class a slot in its ticket's column, if there is one.
///
/// A crowded heap often takes a second round. That runs the same instructions again, because a
/// processor has room for only about 2,000 of them. Unless the first round serves all the lanes, they
/// all end in `late`, each with its block or its ticket.
#[inline(always)]
pub fn allocate<X: Context, Config: ScatterConfig>(
    mut heap: View<X, Config>,
    mut lanes: Lanes,
    layout: Layout,
    late: impl FnOnce(&View<X, Config>, Lanes, Option<NonNull<u8>>, Ticket) -> Option<NonNull<u8>>,
) -> Option<NonNull<u8>> {
    let (cx, class) = (heap.cx(), Class::of_layout::<Config>(layout, heap.geometry().scale()));
    let mut seeking = cx.ballot(lanes, class.slots > 0);
    let (mut block, mut unserved) = (None, Ticket::NONE);
    if class.slots > 0 {
        let (ticket, mut geometry) =
            tickets::draw(&heap, seeking, class, || elastic::present(cx, *heap.geometry()));
        let (mut request, mut climb) = (Request::new(class, layout, ticket), Climb::default());
        let mut is_prompt = seeking == lanes;
        (block, unserved) = loop {
            heap = View::new(cx, &geometry);
            let (mut found, duty) = climb.reserve(&heap, &mut request);
            if duty.is_some() {
                cold_path();
                // This lends it their registers. Each further value would slow it down.
                let Request { class, ticket, .. } = &mut request;
                let mut aside =
                    (ticket.place, ticket.source, climb.tried, lanes, class.slot_bytes, found.turn);
                keep_in_memory(&mut aside);
                duty.fulfil(&heap, found, *class);
                (ticket.place, ticket.source, climb.tried, lanes, class.slot_bytes, found.turn) =
                    aside;
            }
            let (class, group) = (request.class, request.ticket.lanes);
            let (latest, collided) = attempt(&heap, seeking, group, class, found);
            let is_served = latest.serves(&heap, group);
            if cx.ballot(seeking, !is_served | collided).is_empty() & is_prompt {
                return Some(slots::block(&heap, latest.page, class, latest.claim.slot));
            }
            cold_path();
            is_prompt = false;
            let served = cx.ballot(seeking, is_served);
            let goes_on = !is_served & (latest.page != Reservation::NONE.page);
            seeking = cx.ballot(seeking, goes_on);
            if is_served {
                break (Some(latest.settle(&heap, (served, group & served), class)), Ticket::NONE);
            }
            request.ticket.lanes = group.without(served);
            if !goes_on {
                break (None, request.ticket);
            }
            let zero = late_zero(latest.slots);
            request.class.tag.0 |= zero;
            request.class.slots |= zero;
            geometry = geometry.after(zero);
        };
    }
    late(&heap, lanes, block, unserved)
}

impl Attempt {
    const NONE: Self = Self { page: Page(0), slots: 0, claim: Claim::NONE };

    #[inline(always)]
    fn serves(&self, heap: &impl Pages, group: Lanes) -> bool {
        group.rank(heap.cx().lane()) < self.slots
    }

    /// The block of a lane that it serves. `lanes` are as for [`slots::settle_claims`].
    #[inline(always)]
    fn settle(&self, heap: &impl Pages, lanes: (Lanes, Lanes), class: Class) -> NonNull<u8> {
        let slot = slots::settle_claims(heap, lanes, self.page, class.slots, self.claim);
        slots::block(&heap.parked(), self.page, class, slot)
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
    let page = sets::find(heap, tag, Sought::ANY, heap.geometry().page_count(), choice)
        .or_else(|| sets::find(heap, tag, Sought::EMPTY, limit, 0))?;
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

/// Shares what the leader of `group` has `found`, and claims the likeliest slots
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
    // The bits of an elastic heap's page may be newer than all that the other lanes have acquired.
    // It also gathers the warp, whose parts would otherwise each take the next steps by themselves.
    cx.sync(lanes);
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
    persevere(heap, lanes, layout, None, ticket)
}

/// Asks the sets for those of `lanes` that have a class but no block, until each has a reservation
/// or there is no page. Then it finds their slots.
#[inline(always)]
pub fn persevere(
    heap: &impl Pages,
    lanes: Lanes,
    layout: Layout,
    block: Option<NonNull<u8>>,
    ticket: Ticket,
) -> Option<NonNull<u8>> {
    let class = heap.geometry().class_of(layout).filter(|_| block.is_none());
    let lanes = heap.cx().ballot(lanes, class.is_some());
    if class.is_some() { search_in_rounds(heap, lanes, layout, ticket) } else { block }
}

#[inline(never)]
fn search_in_rounds(
    heap: &impl Pages,
    lanes: Lanes,
    layout: Layout,
    ticket: Ticket,
) -> Option<NonNull<u8>> {
    let class = heap.geometry().class_of(layout)?;
    let mut request = Request::new(class, layout, ticket);
    keep_in_memory(&mut request);
    request.ticket.lanes =
        request.ticket.lanes & heap.cx().peers(lanes, request.lenders(heap).fewest_slots);
    let mut latest = (Attempt::NONE, class);
    let (mut goes_on, mut searching) = (true, lanes);
    while goes_on {
        request.ticket.lanes = request.ticket.lanes & searching;
        attempt_again(heap, searching, &request, &mut latest);
        goes_on = !latest.0.serves(heap, request.ticket.lanes) & (latest.0.slots > 0);
        searching = heap.cx().ballot(searching, goes_on);
    }
    let is_served = latest.0.serves(heap, request.ticket.lanes);
    let lanes = (heap.cx().ballot(lanes, is_served), request.ticket.lanes.without(searching));
    is_served.then(|| settle(heap, lanes, &latest.1, &latest.0))
}

/// The latest attempt comes with the class of its page.
#[inline(never)]
fn attempt_again(
    heap: &impl Pages,
    lanes: Lanes,
    request: &Request,
    latest: &mut (Attempt, Class),
) {
    let mut found = Reservation::NONE;
    if request.ticket.lanes.is_led_by(heap.cx().lane()) {
        found = search::find_slots(heap, request, &mut latest.1);
    }
    let tag = heap.cx().shuffle(lanes, latest.1.tag.0, request.ticket.lanes.leader());
    latest.1 = heap.geometry().class(Tag(tag));
    (latest.0, _) = attempt(heap, lanes, request.ticket.lanes, latest.1, found);
}

#[inline(never)]
fn settle(
    heap: &impl Pages,
    lanes: (Lanes, Lanes),
    class: &Class,
    attempt: &Attempt,
) -> NonNull<u8> {
    attempt.settle(heap, lanes, *class)
}
