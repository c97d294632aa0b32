//! Asks the sets for pages that may have room for a class, once a ticket's column has had none.
//!
//! It may give up while there is room, since the search for an extent, which comes next, misses none.

use core::alloc::Layout;

use super::reservation::{Reservation, enter, reserve};
use super::tickets::{self, THREADS_PER_PAGE, Ticket};
use crate::creation::scatter::index::sets::{self, Sought};
use crate::creation::scatter::index::waiting;
use crate::creation::scatter::layout::bits::{power_of_two_within, scramble};
use crate::creation::scatter::layout::class::{Class, QUANTUM};
use crate::creation::scatter::layout::geometry::{FAN, Node, Page, REGION, ROWS};
use crate::creation::scatter::layout::state::State;
use crate::creation::scatter::pages::Pages;
use crate::platform::sealed::Sealed;
use crate::platform::{Context, InMemory, Order, keep_in_memory};

/// How many pages that the sets name are tried.
const MOST_TRIES: u32 = if cfg!(test) { 2 } else { 12 };
/// How often a crowd asks again, when they name none.
const PATIENCE: u32 = 2;

/// The kinds of page that the sets are asked for, in this order.
const EMPTY_AFTER_A_LOSS: u32 = 1;
const INVITING: u32 = 2;
const EARLY_EMPTY: u32 = 4;
const ANY: u32 = 8;
const LAST_EMPTY: u32 = 16;

/// What a ticket's lanes are looking for.
pub struct Request {
    pub class: Class,
    layout: Layout,
    pub ticket: Ticket,
    _in_memory: InMemory,
}

impl Request {
    #[inline(always)]
    pub fn new(class: Class, layout: Layout, ticket: Ticket) -> Self {
        Self { class, layout, ticket, _in_memory: InMemory::default() }
    }

    /// The size of the leader's block, rounded up. It is not known before `zero` is.
    #[inline(always)]
    pub fn bytes(&self, zero: u32) -> u32 {
        let size = (self.layout.size() as u32 + zero).saturating_sub(1);
        (size | (self.layout.align() as u32 - 1) | (QUANTUM - 1)) + 1
    }
}

/// Reserves from one slot to one for each of the ticket's lanes, or none.
#[inline(never)]
pub fn find_slots(heap: &impl Pages, request: &Request) -> Reservation {
    let mut hunt =
        Hunt { tries: 0, page: Page(0), seen: State::EMPTY, _in_memory: InMemory::default() };
    keep_in_memory(&mut hunt);
    while hunt.ask_again(heap, request) {
        let wanted = request.ticket.lanes.count();
        let reservation = try_page(heap, hunt.page, hunt.seen, &request.class, wanted);
        if reservation.slots > 0 {
            tickets::redirect(heap, request.class, request.ticket, reservation.page);
            return reservation;
        }
    }
    Reservation::NONE
}

struct Hunt {
    /// How often it has asked the sets.
    tries: u32,
    /// The page to try next, and its probable state.
    page: Page,
    seen: State,
    _in_memory: InMemory,
}

impl Hunt {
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
            let limit = geometry.slab_limit(request.class, request.bytes(0));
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

/// Reserves slots in a page whose state was `seen`.
#[inline(never)]
pub fn try_page(
    heap: &impl Pages,
    page: Page,
    seen: State,
    class: &Class,
    wanted: u32,
) -> Reservation {
    let _together = heap.together();
    let Some(entry) = enter(heap, page, seen, *class, wanted) else { return Reservation::NONE };
    let (reservation, duty) = reserve(heap, page, entry, *class, wanted);
    if duty.is_some() {
        duty.fulfil(heap, reservation, *class);
    }
    reservation
}
