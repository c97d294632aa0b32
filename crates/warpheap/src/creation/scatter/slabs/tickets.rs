//! Tickets: how warps agree on which slab to fill, without waiting for each other.
//!
//! Each request draws a number from one of its class's counters. A batch of them shares a place to
//! look, so a rush opens exactly as many pages as it fills, all at once. Places are scattered only
//! as widely as the crowd needs, so a few blocks stay at the bottom of the heap. A ticket promises
//! nothing: it only says where the search starts.
//!
//! A counter's word has the number in its high half. The low half may redirect one batch to a slab
//! that a search has found, which spares the rest of the batch that search.

use crate::creation::scatter::layout::bits::{divide, power_of_two_within};
use crate::creation::scatter::layout::class::Class;
use crate::creation::scatter::layout::geometry::{MOST_PAGES, Page};
use crate::creation::scatter::pages::Pages;
use crate::platform::sealed::Sealed;
use crate::platform::{Context, Lanes, Order};

/// A class uses one counter for this many threads of the grid.
const THREADS_PER_COUNTER: u32 = if cfg!(test) { 1 } else { 8192 };
/// Where warps ask for several classes, each has less to count and would keep more pages open, so
/// it uses fewer counters by this factor.
const CLASSES_SHARING: u32 = 4;
/// Tickets scatter over one page for this many threads; over more if a page has few slots, or the
/// grid is small.
const THREADS_PER_PAGE: u32 = 32;
const PAGES_FOR_A_SMALL_GRID: u32 = 64;

/// Nobody else drew from the counter during a trip to memory.
const CALM: u32 = 1 << 31;

/// Where a lane starts its search.
#[derive(Clone, Copy)]
pub struct Ticket {
    /// The lanes that search together: no more than a page has slots.
    pub lanes: Lanes,
    /// The page to start at, below a byte that names the batch.
    pub place: u32,
    /// The scatter, below the number of the counter and [`CALM`].
    pub source: u32,
}

impl Ticket {
    /// Whether it has no business opening a slab in a zone that nothing else is in.
    #[inline(always)]
    pub fn is_calm(self) -> bool {
        self.source & CALM != 0
    }

    /// How many pages the crowd's places are scattered over, a power of two. Zero if the ticket was
    /// redirected: it is then good only for slabs that are open already.
    #[inline(always)]
    pub fn scatter(self) -> u32 {
        self.source % MOST_PAGES
    }

    #[inline(always)]
    pub fn start(self) -> Page {
        Page(self.place % MOST_PAGES)
    }
}

#[inline(always)]
pub fn draw(heap: &impl Pages, lanes: Lanes, class: Class) -> Ticket {
    draw_numbered(heap, lanes, class).0
}

/// For a lane without company. A large grid says little about its rivals, so it asks the counter.
#[inline(always)]
pub fn draw_alone(heap: &impl Pages, class: Class) -> Ticket {
    let (ticket, word, number) = draw_numbered(heap, Lanes::ALONE, class);
    let is_calm = ticket.scatter() > PAGES_FOR_A_SMALL_GRID
        && (heap.cx().load(word, Order::Relaxed) >> 32) as u32 % (1 << 31) == number + 1;
    Ticket { source: ticket.source | if is_calm { CALM } else { 0 }, ..ticket }
}

/// The ticket, its counter's word and its number.
#[inline(always)]
fn draw_numbered(heap: &impl Pages, lanes: Lanes, class: Class) -> (Ticket, u32, u32) {
    let (cx, lane, geometry) = (heap.cx(), heap.cx().lane(), heap.geometry());
    let (group, crowd) = (cx.peers(lanes, class.tag.0), power_of_two_within(cx.crowd()));
    let counters = geometry.counters().min(crowd / THREADS_PER_COUNTER);
    let counters = if group == lanes { counters } else { counters / CLASSES_SHARING }.max(1);
    let counter = cx.locality() & (counters - 1);
    let (word, mut drawn) = (geometry.counter_word(class.tag, counter), 0);
    if group.is_led_by(lane) {
        drawn = cx.fetch_add(word, u64::from(group.count()) << 32, Order::Relaxed);
    }
    let scatter = crowd
        .min(PAGES_FOR_A_SMALL_GRID)
        .max(crowd >> (class.slots / 4).min(THREADS_PER_PAGE).checked_ilog2().unwrap_or(0))
        .min(geometry.row_pages());
    let drawn = cx.shuffle_word(lanes, drawn, group.leader());
    // Without its top bit, the number cannot wrap around within a group.
    let number = (drawn >> 32) as u32 % (1 << 31) + group.rank(lane);
    let batch = divide(number, class.slots);
    let lanes = group.part_around(lane, cx.ballot(lanes, number == batch * class.slots));

    // With an odd factor, a class visits every place before it repeats one.
    let turn = batch.wrapping_mul(counters).wrapping_add(counter);
    let place = turn.wrapping_mul(0x9e37_79b1).wrapping_add(class.tag.0.wrapping_mul(0x85eb_ca77));
    let (name, redirect) = ((batch | 0x80).wrapping_mul(MOST_PAGES), drawn as u32);
    // It may be garbled, or from before the heap shrank.
    let is_redirected = redirect ^ name < geometry.page_count();
    let place = if is_redirected { redirect } else { name | place & (scatter - 1) };
    let source = counter * MOST_PAGES + if is_redirected { 0 } else { scatter };
    (Ticket { lanes, place, source }, word, number)
}

/// Sends the rest of a ticket's batch to a page.
#[inline(always)]
pub fn redirect(heap: &impl Pages, class: Class, ticket: Ticket, page: Page) {
    let word = heap.geometry().counter_word(class.tag, ticket.source % CALM / MOST_PAGES);
    let place = ticket.place & !(MOST_PAGES - 1) | page.0;
    heap.cx().fetch_and(word, u64::MAX << 32, Order::Relaxed);
    heap.cx().fetch_or(word, place.into(), Order::Relaxed);
}
