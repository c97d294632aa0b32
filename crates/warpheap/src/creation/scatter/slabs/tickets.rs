//! Tickets: how warps agree on which slab to fill, without waiting for each other.
//!
//! Each request draws a number from one of its class's counters. A batch of them shares a place to
//! look, so a rush opens exactly as many pages as it fills, all at once. Places are scattered only
//! as widely as the crowd needs, so a few blocks stay at the bottom of the heap. A ticket promises
//! nothing: it only says where the search starts.
//!
//! A counter's word has the number in its high half. The low half may redirect one batch to a slab
//! that a search has found, which spares the rest of the batch that search.

use core::hint::cold_path;

use crate::creation::scatter::layout::class::Class;
use crate::creation::scatter::layout::geometry::{Geometry, MOST_COUNTERS, MOST_PAGES, Page};
use crate::creation::scatter::pages::Pages;
use crate::platform::sealed::Sealed;
use crate::platform::{Context, Lanes, Order, Update, divide_small, highest_bit, shift_left};

/// A class uses one counter for this many threads of the grid.
const THREADS_PER_COUNTER: u32 = if cfg!(test) { 1 } else { 8192 };
/// Where warps ask for several classes, each has less to count and would keep more pages open, so
/// it uses fewer counters by this factor.
const CLASSES_SHARING: u32 = 4;
/// Tickets scatter over one page for this many threads; over more if a page has few slots, or the
/// grid is small.
pub const THREADS_PER_PAGE: u32 = 32;
const PAGES_FOR_A_SMALL_GRID: u32 = 64;

const LAP: u32 = 1 << 20;
/// Odd, and no fewer than a lap of the longest batches has, so that those take new places.
const BATCHES_PER_LAP: u32 = 65;

const COUNTER_SHIFT: u32 = 5;
/// The lane has no company in its warp, although the grid is large.
const ALONE: u32 = 1 << 10;
const NUMBER_SHIFT: u32 = 11;

/// Where a lane starts its search.
#[derive(Clone, Copy)]
pub struct Ticket {
    /// The lanes that search together: no more than a page has slots.
    pub lanes: Lanes,
    /// The page to start at, below a byte that names the batch.
    pub place: u32,
    /// From the lowest bits: the scatter's length in bits, the counter's index, and for a lane that
    /// is [`ALONE`] the number that comes after its own.
    pub source: u32,
}

impl Ticket {
    /// For a request that has no class.
    pub const NONE: Self = Self { lanes: Lanes::ALONE, place: 0, source: 0 };

    #[inline(always)]
    pub fn is_alone(self) -> bool {
        self.source & ALONE != 0
    }

    /// Whether nobody has drawn from its counter since. A large grid says little about the rivals of
    /// a lane that is alone, which then has no business opening a slab in a new zone.
    #[inline(always)]
    pub fn is_calm(self, heap: &impl Pages, class: Class) -> bool {
        self.is_alone() && {
            cold_path();
            let next = heap.cx().load(self.counter_word(heap, class), Order::Relaxed) >> 32;
            ((next as u32) << NUMBER_SHIFT ^ self.source) >> NUMBER_SHIFT == 0
        }
    }

    /// Makes it a ticket of a small grid, which all the calm ones of its class share.
    #[inline(always)]
    pub fn calm_down(&mut self, class: Class) {
        self.move_to(Page(class.tag.0 % PAGES_FOR_A_SMALL_GRID));
        self.source = (self.counter() << COUNTER_SHIFT) + PAGES_FOR_A_SMALL_GRID.ilog2() + 1;
    }

    #[inline(always)]
    fn counter(self) -> u32 {
        (self.source % ALONE) >> COUNTER_SHIFT
    }

    #[inline(always)]
    fn counter_word(self, heap: &impl Pages, class: Class) -> u32 {
        heap.geometry().counter_word(class.tag, self.counter())
    }

    /// How many pages the crowd's places are scattered over, a power of two. Zero if the ticket was
    /// redirected: it is then good only for slabs that are open already.
    #[inline(always)]
    pub fn scatter(self) -> u32 {
        1u32.wrapping_shl(self.source) / 2
    }

    #[inline(always)]
    pub fn start(self) -> Page {
        Page(self.place % MOST_PAGES)
    }

    #[inline(always)]
    pub fn move_to(&mut self, start: Page) {
        self.place = self.place & !(MOST_PAGES - 1) | start.0;
    }

    /// A number that the tickets of a batch share, and that mostly differs between batches.
    #[inline(always)]
    pub fn batch(self, class: Class) -> u32 {
        (self.place / MOST_PAGES * 64 + self.counter()) << 16 | class.tag.0 << 7
    }
}

/// The ticket is for the pages that `present` gives, which are returned with it. That runs while the
/// number is on its way, so an elastic heap's reach costs no time.
#[inline(always)]
pub fn draw<P: Pages>(
    heap: &P,
    lanes: Lanes,
    class: Class,
    present: impl Fn() -> Geometry<P::Config>,
) -> (Ticket, Geometry<P::Config>) {
    if !lanes.is_single() {
        let (ticket, _, geometry) = draw_numbered(heap, lanes, class, present);
        return (ticket, geometry);
    }
    let (ticket, number, geometry) = draw_numbered(&heap.alone(), Lanes::ALONE, class, present);
    let alone = if ticket.scatter() > PAGES_FOR_A_SMALL_GRID { ALONE } else { 0 };
    let source = (number.wrapping_add(1) << NUMBER_SHIFT) + alone + ticket.source;
    (Ticket { lanes, source, ..ticket }, geometry)
}

#[inline(always)]
fn draw_numbered<P: Pages>(
    heap: &P,
    lanes: Lanes,
    class: Class,
    present: impl Fn() -> Geometry<P::Config>,
) -> (Ticket, u32, Geometry<P::Config>) {
    let (cx, lane, geometry) = (heap.cx(), heap.cx().lane(), heap.geometry());
    let (group, crowd) = (cx.peers(lanes, class.tag.0), highest_bit(cx.crowd() | 1));
    let counters = ((1 << crowd) / THREADS_PER_COUNTER).min(MOST_COUNTERS);
    let counters = if group == lanes { counters } else { counters / CLASSES_SHARING };
    let counters = counters.min(geometry.counters()).max(1);
    let (counter, mut drawn) = (cx.locality() & (counters - 1), 0);
    if group.is_led_by(lane) {
        let word = geometry.counter_word(class.tag, counter);
        drawn = cx.fetch_add(word, u64::from(group.count()) << 32, Order::Relaxed);
    }
    let geometry = present();
    // Like the crowd, these are powers of two, given by their shifts.
    let sharing = highest_bit((class.slots / 4).min(THREADS_PER_PAGE));
    let scatter = (crowd as i32 - sharing as i32)
        .max(crowd.min(PAGES_FOR_A_SMALL_GRID.ilog2()) as i32)
        .min(geometry.scatter_shift() as i32) as u32;
    let drawn = cx.shuffle_word(lanes, drawn, group.leader());
    let number = ((drawn >> 32) as u32).wrapping_add(group.rank(lane));
    // Batches start anew with each lap, which keeps the division short.
    let (laps, in_lap) = (number / LAP, number % LAP);
    let batch = divide_small(in_lap, class.slots);
    let lanes = group.part_around(lane, cx.ballot(lanes, in_lap == batch * class.slots));
    let batch = batch + laps * BATCHES_PER_LAP;

    // With an odd factor, a class visits every place before it repeats one.
    let turn = batch.wrapping_mul(counters).wrapping_add(counter);
    let place = turn.wrapping_mul(0x9e37_79b1).wrapping_add(class.tag.0.wrapping_mul(0x85eb_ca77));
    let (name, redirect) = ((batch | 0x80).wrapping_mul(MOST_PAGES), drawn as u32);
    // It may be garbled, or from before the heap shrank.
    let is_redirected = redirect ^ name < geometry.page_count();
    let place =
        if is_redirected { redirect } else { name | place & !shift_left(u32::MAX, scatter) };
    let source = (counter << COUNTER_SHIFT) + if is_redirected { 0 } else { scatter + 1 };
    (Ticket { lanes, place, source }, number, geometry)
}

/// Sends the rest of a ticket's batch to a page.
#[inline(always)]
pub fn redirect(heap: &impl Pages, class: Class, mut ticket: Ticket, page: Page) {
    let word = ticket.counter_word(heap, class);
    ticket.move_to(page);
    heap.cx().send(word, Update::And, u64::MAX << 32);
    heap.cx().send(word, Update::Or, ticket.place.into());
}
