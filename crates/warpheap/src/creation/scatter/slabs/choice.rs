//! Which slab a request tries. Tickets let warps agree on that without waiting for each other.
//!
//! Each request draws a number from one of its class's counters. A page's worth of them share a place
//! to look, so a rush opens about as many pages as it fills, all at once. Places are scattered only as
//! widely as the grid needs, so a few blocks stay at the bottom of the heap.

use core::hint::cold_path;

use crate::creation::scatter::constants::{
    CLASSES_SHARING, FAN, GRAIN, HAND_CROWD, LEAST_HOME, LENDERS, ROWS, THREADS_PER_COUNTER,
    THREADS_PER_PAGE, ZONE_ROUNDS,
};
use crate::creation::scatter::layout::bits::{Dice, next_set};
use crate::creation::scatter::layout::class::Class;
use crate::creation::scatter::layout::span::Shape;
use crate::creation::scatter::sets::{self, NONE, Node, Set};
use crate::creation::scatter::view::Pages;
use crate::platform::sealed::Sealed;
use crate::platform::{
    Context, Lanes, Order, divide_small, highest_bit, keep_in_memory, late_zero,
};

/// Batches start anew with each lap, which keeps the division short.
const LAP: u32 = 1 << 20;
/// Odd, and no fewer than a lap of the longest batches has, so that those take new places.
const BATCHES_PER_LAP: u32 = 65;

/// From the top: a hash whose low bits are its place, the shift of the pages that places are scattered
/// over, and the round that its request has come to. The last two have five bits each.
#[derive(Clone, Copy, Default)]
pub struct Ticket(u32);

impl Ticket {
    #[inline(always)]
    pub fn place(self) -> u32 {
        self.0 >> 10 & (self.scatter() - 1)
    }

    #[inline(always)]
    fn scatter(self) -> u32 {
        1 << (self.0 / 32 % 32)
    }

    #[inline(always)]
    pub fn round(self) -> u32 {
        self.0 % 32
    }

    #[inline(always)]
    pub fn after(self, rounds: u32) -> Self {
        Self(self.0 + rounds)
    }

    /// Whether it has taken more than a look at its own zone.
    #[inline(always)]
    pub fn is_late(self) -> bool {
        self.round() > 1
    }

    #[inline(always)]
    pub fn dice(self, heap: &impl Pages, seed: u32) -> Dice {
        Dice::new(self.0 ^ heap.cx().seat() << 13 ^ seed.wrapping_mul(0x10dcd))
    }
}

/// Draws numbers for the lanes of each class. The result needs [`Drawn::ticket`].
#[inline(always)]
pub fn draw(heap: &impl Pages, lanes: Lanes, class: Class) -> Drawn {
    let (cx, geometry) = (heap.cx(), heap.geometry());
    let (group, crowd) = (cx.peers(lanes, class.tag), highest_bit(cx.crowd() | 1));
    let counters = ((1 << crowd) / THREADS_PER_COUNTER).min(geometry.counters());
    let counters = (if group == lanes { counters } else { counters / CLASSES_SHARING }).max(1);
    let (counter, mut first) = (cx.locality() & (counters - 1), 0);
    if group.is_led_by(cx.lane()) {
        let word = geometry.counter_word(class.tag, counter);
        first = cx.fetch_add(word, group.count().into(), Order::Relaxed) as u32;
    }
    Drawn { group, first, counter, counters, crowd }
}

pub struct Drawn {
    group: Lanes,
    first: u32,
    counter: u32,
    counters: u32,
    crowd: u32,
}

impl Drawn {
    /// The lane's ticket, and the lanes whose tickets have the same place.
    #[inline(always)]
    pub fn ticket(self, heap: &impl Pages, lanes: Lanes, class: Class) -> (Ticket, Lanes) {
        let (cx, Self { group, counter, counters, crowd, .. }) = (heap.cx(), &self);
        let sharing = highest_bit((class.slots / 4).min(THREADS_PER_PAGE));
        let shift =
            crowd.saturating_sub(sharing).max((*crowd).min(6)).min(heap.geometry().row_shift());
        let number =
            cx.shuffle(lanes, self.first, group.leader()).wrapping_add(group.rank(cx.lane()));
        let batch = divide_small(number % LAP, class.slots);
        let group =
            group.part_around(cx.lane(), cx.ballot(lanes, number % LAP == batch * class.slots));
        // With an odd factor, a class visits every place before it repeats one.
        let turn =
            (batch + number / LAP * BATCHES_PER_LAP).wrapping_mul(*counters).wrapping_add(*counter);
        let place =
            turn.wrapping_mul(0x9e37_79b1).wrapping_add(class.tag.wrapping_mul(0x85eb_ca77));
        (Ticket(place << 10 | shift << 5), group)
    }
}

/// A page that is worth a try, above a bit that is set if it is empty.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Choice(pub u32);

impl Choice {
    pub const NONE: Self = Self(NONE);

    #[inline(always)]
    fn slab(page: u32) -> Self {
        Self(if page == NONE { NONE } else { 2 * page })
    }

    #[inline(always)]
    pub fn page(self) -> u32 {
        self.0 / 2
    }

    #[inline(always)]
    pub fn is_empty(self) -> bool {
        self.0 % 2 == 1
    }
}

/// The first page of a zone from `place` on that is empty, or a slab that its batch may be filling.
#[inline(always)]
fn in_zone(heap: &impl Pages, class: Class, place: u32, lanes: u32) -> Choice {
    let (leaf, count) = (Node::leaf(place), heap.geometry().page_count());
    let empty = sets::read(heap, Set::EMPTY, leaf);
    let room = heap.cx().load(Set::fresh(class.tag).word(heap.geometry(), leaf), Order::Relaxed);
    // In a zone without empty pages a whole batch would go for a few holes.
    let holed = if empty == 0 { 0 } else { (room >> 32) as u32 };
    // When few pages are left, other warps like this one are on their way to them.
    let is_crowded = empty.count_ones() * class.slots < lanes * FAN * 2;
    let usable =
        (if is_crowded { empty & 1 << (place % FAN) } else { empty }) | room as u32 | holed;
    let child = next_set(usable, place % FAN);
    let page = place - place % FAN + child;
    if (usable == 0) | (page >= count) {
        Choice::NONE
    } else {
        Choice(2 * page + (empty >> child & 1))
    }
}

/// The page that a group tries in its ticket's round.
///
/// A batch fills a page of its own zone, where it meets nobody. Holes come next. Then it climbs its
/// column, whose zones are one scatter apart, and so finds again the page that it has opened.
#[inline(always)]
pub fn choose<P: Pages>(
    heap: &P,
    class: Class,
    bytes: u32,
    ticket: &mut Ticket,
    group: Lanes,
) -> Choice {
    if ticket.round() < ZONE_ROUNDS {
        let choice = in_zone(heap, class, ticket.place(), group.count());
        if choice != Choice::NONE {
            return choice;
        }
    }
    cold_path();
    *ticket = ticket.after(ZONE_ROUNDS.saturating_sub(ticket.round()));
    let mut dice = ticket.dice(heap, 0);
    let holed = sets::sample(heap, class.tag, &mut dice, true);
    let lanes = Lanes::from_mask(group.mask() + late_zero(holed)).count();
    let opens = may_open(class, &mut dice, (lanes << ticket.round()) >> (2 * ZONE_ROUNDS));
    let length = (bytes + late_zero(holed / 2)).div_ceil(GRAIN);
    if !opens & (holed != NONE)
        | class.is_wasteful::<P::Config>(length, heap.geometry().page_grains())
    {
        return Choice::slab(holed);
    }
    let mut row = 1;
    loop {
        let zero = late_zero(row);
        let (heap, ticket) = (&heap.after(zero), ticket.after(zero));
        let place = ticket.place() + row * ticket.scatter().max(FAN);
        if (place >= heap.geometry().page_count()) | (row > 2 * ROWS) {
            return Choice::slab(holed);
        }
        // The rows of a crowd that fills the first go down from the heap's end, out of the hand's way.
        let is_mirrored = ticket.scatter() >= heap.geometry().first_row_pages().max(LEAST_HOME);
        let place = if is_mirrored {
            heap.geometry().page_count() - 1 - (place - ticket.scatter())
        } else {
            place
        };
        let choice = in_zone(heap, class, place, lanes);
        if choice != Choice::NONE {
            return choice;
        }
        row += 1;
    }
}

/// One copy for the rare paths. It looks everywhere, since a stalled flip may block the way to the lowest slabs.
#[inline(never)]
fn sample(heap: &impl Pages, tag: u32, dice: &mut Dice) -> u32 {
    let _together = heap.together();
    sets::sample(heap, tag, dice, false)
}

/// A request that keeps losing holes to rivals has a growing chance to open a page. So the slabs come
/// to be just enough for the crowd.
#[inline(always)]
fn may_open(class: Class, dice: &mut Dice, chances: u32) -> bool {
    dice.below(class.slots) < chances
}

/// The page for a lane whose ticket has led to no slot, and the grains of its slots. Without a page
/// but with a size, it should try again.
#[inline(never)]
pub fn anywhere(heap: &impl Pages, shape: &Shape, ticket: Ticket, round: u32) -> (Choice, u32) {
    let mut state = (heap.geometry().class_of(*shape), ticket.dice(heap, !round), Choice::NONE);
    keep_in_memory(&mut state);
    let (class, dice, holed) = &mut state;
    *holed = Choice::slab(sample(heap, class.tag, dice));
    let lowest =
        if heap.geometry().is_wasteful(*shape) { NONE } else { sets::first(heap, Set::EMPTY, 0) };
    if lowest != NONE {
        let chances =
            if heap.cx().crowd() < HAND_CROWD { class.slots } else { 1 << (round / 4).min(20) };
        let chances = if *holed == Choice::NONE { chances } else { (1 << (round / 4).min(20)) / 8 };
        if !may_open(*class, dice, chances) {
            return (*holed, class.unit);
        }
        let page = sets::next(heap, Set::EMPTY, lowest + dice.below(ticket.scatter()));
        return (Choice(Choice::slab(page).0 | 1), class.unit);
    }
    if (*holed == Choice::NONE) | (round % 2 == 1) {
        let (lender, unit) = borrow(heap, shape, class.unit, dice);
        if unit > 0 {
            return (lender, unit);
        }
    }
    (*holed, if *holed == Choice::NONE { 0 } else { class.unit })
}

/// A slab with slots that are up to half as large again as `unit`, and their grains, or zero.
///
/// That pools the spare slots of all classes, which would otherwise each need pages for their own peak.
#[inline(never)]
fn borrow(heap: &impl Pages, shape: &Shape, unit: u32, dice: &mut Dice) -> (Choice, u32) {
    let mut tries = if heap.geometry().widest_slot(*shape) > unit { LENDERS } else { 0 };
    while tries > 0 {
        tries -= 1;
        let align_mask = heap.geometry().align_mask().into();
        let length = (u64::from(unit + dice.below((unit / 2) >> (tries / 2))) | align_mask) + 1;
        let lender = heap.geometry().class_of(Shape { length, align_mask });
        if (lender.slots > 0) & (lender.unit <= unit + unit / 2) {
            let page = sample(heap, lender.tag, dice);
            if page != NONE {
                return (Choice::slab(page), lender.unit);
            }
        }
    }
    (Choice::NONE, 0)
}
