//! Asks the sets for pages that may have room for a class, once a ticket's column has had none.
//!
//! It may give up while there is room, since the search for an extent, which comes next, misses none.

use core::alloc::Layout;

use super::reservation::{Reservation, enter, reserve};
use super::tickets::{self, THREADS_PER_PAGE, Ticket};
use crate::creation::scatter::index::sets::{self, Sought};
use crate::creation::scatter::index::waiting;
use crate::creation::scatter::layout::bits::{power_of_two_within, scramble};
use crate::creation::scatter::layout::class::{Class, Lenders, QUANTUM};
use crate::creation::scatter::layout::geometry::{FAN, Node, Page, REGION, ROWS};
use crate::creation::scatter::layout::state::State;
use crate::creation::scatter::pages::Pages;
use crate::platform::sealed::Sealed;
use crate::platform::{Context, InMemory, Order, keep_in_memory};

/// How many pages that the sets name are tried.
const MOST_TRIES: u32 = if cfg!(test) { 2 } else { 24 };
/// A request that has lost so many in its own class borrows on every other try.
const TRIES_BEFORE_BORROWING: u32 = 2;
/// After so many, a request takes any empty page. A lone lane that can borrow waits longer: it is one
/// of many classes, which would use up the empty pages between them.
const TRIES_BEFORE_STARVING: [u32; 2] = if cfg!(test) { [1, 1] } else { [8, 20] };
/// How often a crowd asks again, when the sets name none: if lenders may free some holes, and if not.
const PATIENCE: [u32; 2] = if cfg!(test) { [2, 2] } else { [6, 2] };

/// The kinds of page that the sets are asked for, in this order.
const BORROWED_AFTER_LOSSES: u32 = 1;
const EMPTY_AFTER_A_LOSS: u32 = 2;
const INVITING: u32 = 4;
const EARLY_EMPTY: u32 = 8;
const ANY: u32 = 16;
const BORROWED: u32 = 32;
const LAST_EMPTY: u32 = 64;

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

    #[inline(always)]
    pub fn lenders(&self, heap: &impl Pages) -> Lenders {
        Lenders::of(self.class, self.layout, heap.geometry().scale())
    }

    /// The size of the leader's block, rounded up. It is not known before `zero` is.
    #[inline(always)]
    pub fn bytes(&self, zero: u32) -> u32 {
        let size = (self.layout.size() as u32 + zero).saturating_sub(1);
        (size | (self.layout.align() as u32 - 1) | (QUANTUM - 1)) + 1
    }
}

/// Reserves from one slot to one for each of the ticket's lanes, or none. Also tells their `class`.
#[inline(never)]
pub fn find_slots(heap: &impl Pages, request: &Request, class: &mut Class) -> Reservation {
    let mut hunt = Hunt {
        tries: 0,
        misses: 0,
        lacks_lenders: false,
        page: Page(0),
        seen: State::EMPTY,
        class: request.class,
        _in_memory: InMemory::default(),
    };
    keep_in_memory(&mut hunt);
    while hunt.ask_again(heap, request) {
        let wanted = request.ticket.lanes.count().min(hunt.class.slots);
        let reservation = try_page(heap, hunt.page, hunt.seen, &hunt.class, wanted);
        if reservation.slots > 0 {
            *class = hunt.class;
            if class.tag == request.class.tag {
                tickets::redirect(heap, request.class, request.ticket, reservation.page);
            }
            return reservation;
        }
    }
    Reservation::NONE
}

struct Hunt {
    /// How often it has asked the sets, and how often they have named no page.
    tries: u32,
    misses: u32,
    /// Whether it has once found no class to borrow from.
    lacks_lenders: bool,
    /// The page to try next, its probable state, and the class to ask it for.
    page: Page,
    seen: State,
    class: Class,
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
            self.misses += 1;
            // An extent may close a slab of another class, which then runs short in its turn. So a
            // crowd waits a little for its own frees, and for flips that have yet to land.
            let patience = if self.lacks_lenders { PATIENCE[1] } else { PATIENCE[0] };
            if self.misses > patience || heap.cx().crowd() < FAN * FAN || waiting::is_overrun(heap)
            {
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
        let [soon, late] = TRIES_BEFORE_STARVING;
        let can_wait = request.ticket.lanes.is_single() & !self.lacks_lenders;
        let is_starving = self.tries > if can_wait { late } else { soon };
        let mut steps = INVITING | ANY | BORROWED | LAST_EMPTY;
        if is_crowd | is_starving {
            steps |= EARLY_EMPTY;
        }
        if (self.tries > TRIES_BEFORE_BORROWING) & (self.tries % 2 == 1) {
            steps |= BORROWED_AFTER_LOSSES;
        }
        // A rush always has new slabs, which are full by the time that one gets there. A page for
        // each loser would use up the empty ones, though, unless its lanes take much of it.
        let takes_much = 8 * request.ticket.lanes.count() >= request.class.slots;
        if self.tries.is_multiple_of(2) && takes_much && !has_holes(heap, request.class) {
            steps |= EMPTY_AFTER_A_LOSS;
        }
        while steps != 0 {
            let step = steps & steps.wrapping_neg();
            let borrows = step & (BORROWED_AFTER_LOSSES | BORROWED) != 0;
            (self.class, steps) = (request.class, steps - step);
            if borrows && (self.lacks_lenders || !self.turn_to_lender(heap, request)) {
                continue;
            }
            let (geometry, batch) =
                (heap.geometry(), request.ticket.batch(request.class) + self.tries);
            let (own, all) =
                (scramble(heap.cx().thread() as u32 ^ scramble(batch)), geometry.page_count());
            let limit = geometry.slab_limit(request.class, request.bytes(0));
            let anywhere = own & (2 * ROWS * geometry.row_pages() - 1);
            let (sought, limit, choice) = match step {
                INVITING => (Sought::INVITING, all, own & (choices - 1)),
                // A crowd would spend longer on the last holes of slabs than they are worth. A
                // batch agrees on an empty page, or a rush would open one for each of its warps.
                EARLY_EMPTY if !is_starving => (
                    Sought::EMPTY,
                    limit.min(geometry.first_scarce_page()),
                    scramble(batch) & (choices - 1),
                ),
                _ if borrows => (Sought::HOLED, all, anywhere),
                ANY if is_crowd => (Sought::ANY, all, anywhere),
                ANY => (Sought::ANY, all, own & (choices - 1)),
                _ => (Sought::EMPTY, limit, scramble(batch) & (choices - 1)),
            };
            if let Some(page) = sets::find(heap, self.class.tag, sought, limit, choice) {
                // Looking first keeps a crowd from inflating the counts of the last few pages.
                (self.page, self.seen) = (page, heap.state(page, Order::Relaxed));
                return true;
            }
        }
        false
    }

    /// Moves on to the smallest class that has holes to lend, if there is one.
    #[inline(never)]
    fn turn_to_lender<P: Pages>(&mut self, heap: &P, request: &Request) -> bool {
        let (_together, lenders) = (heap.together(), request.lenders(heap));
        let mut class = request.class;
        while !self.lacks_lenders {
            class = class.next::<P::Config>(heap.geometry().scale());
            self.lacks_lenders = class.slots < lenders.fewest_slots;
            if lenders.have(class.slots) && has_holes(heap, class) {
                self.class = class;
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
