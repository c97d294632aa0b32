//! From a ticket to a page to a slot.

use core::alloc::Layout;
use core::hint::cold_path;
use core::ptr::NonNull;

use super::choice::{self, Choice, Ticket};
use super::slots::{self, Reservation};
use crate::creation::scatter::constants::{LONE_ROUNDS, SLAB_ROUNDS, ZONE_ROUNDS};
use crate::creation::scatter::layout::bits::{Dice, low_bits, ones};
use crate::creation::scatter::layout::class::Class;
use crate::creation::scatter::layout::geometry::Bitmap;
use crate::creation::scatter::layout::span::Shape;
use crate::creation::scatter::layout::state::{FREED, counting};
use crate::creation::scatter::pages::Move;
use crate::creation::scatter::sets::NONE;
use crate::creation::scatter::view::{Pages, View};
use crate::creation::scatter::{ScatterConfig, pages};
use crate::platform::sealed::Sealed;
use crate::platform::{Context, Lanes, Order, divide_small, highest_bit, late_zero, opaque};

/// How far a lane has come with its ticket.
#[derive(Clone, Copy)]
pub struct Outcome {
    pub ticket: Ticket,
    /// The page that it has tried last, and its slot there: [`NONE`], [`SOME_SLOT`] or a real one.
    page: u32,
    slot: u32,
}

/// For a lane that has reserved a slot, but found the one whose turn it was taken.
const SOME_SLOT: u32 = NONE - 1;

impl Outcome {
    /// The page in which it has reserved a slot that extents have taken, or [`NONE`].
    #[inline(always)]
    pub fn debt(self) -> u32 {
        if self.slot == SOME_SLOT { self.page } else { NONE }
    }
}

/// Gives each of `lanes` a slot, if its ticket leads to one. It narrows an elastic heap to the pages that it has now.
#[inline(always)]
pub fn allocate<X: Context, Config: ScatterConfig>(
    heap: &mut View<X, Config>,
    lanes: Lanes,
    layout: Layout,
) -> (Option<NonNull<u8>>, Outcome) {
    let (cx, mut class) = (heap.cx(), heap.geometry().class_of(Shape::of(layout)));
    let lanes = cx.ballot(lanes, class.slots > 0);
    let mut outcome = Outcome { ticket: Ticket::default(), page: 0, slot: NONE };
    if class.slots > 0 {
        outcome = in_rounds(heap, lanes, &mut class, layout.size() as u32);
    } else {
        *heap = heap.present();
    }
    if outcome.slot == SOME_SLOT {
        cold_path();
        let dice = outcome.ticket.dice(heap, 0);
        outcome.slot = slots::find(heap, outcome.page, class.slots, dice).min(SOME_SLOT);
    }
    let (page, slot) = (opaque(outcome.page), opaque(outcome.slot));
    let block =
        heap.block_at(heap.geometry().start_of(page) + u64::from(slot.wrapping_mul(class.unit)));
    ((slot < SOME_SLOT).then_some(block), Outcome { page, slot, ..outcome })
}

#[inline(always)]
fn in_rounds<X: Context, Config: ScatterConfig>(
    heap: &mut View<X, Config>,
    lanes: Lanes,
    class: &mut Class,
    bytes: u32,
) -> Outcome {
    let cx = heap.cx();
    let drawn = choice::draw(heap, lanes, *class);
    // Read while the number is on its way.
    *heap = heap.present();
    let ((mut ticket, mut group), mut lanes) = (drawn.ticket(heap, lanes, *class), lanes);
    loop {
        // All the lanes choose, which keeps the warp in one piece. Only their leader's choice counts.
        let choice = choice::choose(heap, *class, bytes, &mut ticket, group);
        let (page, slot) = attempt(heap, lanes, group, *class, choice);
        ticket = ticket.after(1);
        let is_over = (slot != NONE) | (page == NO_PAGE) | (ticket.round() >= SLAB_ROUNDS);
        lanes = cx.ballot(lanes, !is_over);
        if is_over {
            return Outcome { ticket, page, slot };
        }
        cold_path();
        group = group & lanes;
        // A slab with few slots has too few holes for a whole warp.
        if cx.shuffle(lanes, ticket.round(), group.leader()) > ZONE_ROUNDS {
            let most = 1 << highest_bit((class.slots / 16).clamp(1, 32));
            group = group & Lanes::from_mask(low_bits(most) << (cx.lane() & !(most - 1)));
        }
        let zero = late_zero(ticket.round());
        (*heap, *class) = (heap.after(zero), class.after(zero));
    }
}

/// What is left of [`Choice::NONE`]'s page above six bits.
const NO_PAGE: u32 = NONE / 64;

/// Gives the lanes of each `group` slots of its leader's choice, for as far as those go. Also returns the page.
#[inline(always)]
fn attempt<X: Context, Config: ScatterConfig>(
    heap: &mut View<X, Config>,
    lanes: Lanes,
    group: Lanes,
    class: Class,
    choice: Choice,
) -> (u32, u32) {
    let (cx, (mut found, mut moved)) = (heap.cx(), (Reservation::default(), Move::default()));
    if group.is_led_by(cx.lane()) & (choice != Choice::NONE) {
        (found, moved) =
            slots::reserve(heap, choice.page(), choice.is_empty(), class, group.count());
    }
    let both = opaque(choice.page().wrapping_mul(64) + found.slots);
    if moved.is_some() {
        cold_path();
        *heap = heap.after(late_zero(both));
        moved.publish(heap, both / 64);
    }
    // Passes on what the leader has acquired.
    cx.sync(lanes);
    // Read while the bits are on their way.
    *heap = View::new(cx.reread(), heap.geometry());
    let both = cx.shuffle(lanes, both, group.leader());
    let (page, reserved, rank) = (both / 64, both % 64, group.rank(cx.lane()));
    // Without its high bits it suits `divide_small`.
    let turn = cx.shuffle(lanes, found.turn % (1 << 19), group.leader()) + rank;

    // The slots whose turn it is are free in a new slab, and in an old one have been in use the longest.
    let mut slot = turn - divide_small(turn, class.slots) * class.slots;
    let (behind, mut taken) = (rank.min(slot % 64), 0);
    if (rank < reserved) & (behind == 0) {
        let wanted = ones((reserved - rank).min(class.slots - slot)) << (slot % 64);
        taken = ((slots::claim_bits(heap, page, slot, wanted) & wanted) >> (slot % 64)) as u32;
    }
    // Passes on what the lane that has acted for a word has acquired.
    cx.sync(lanes);
    if !cx.ballot(lanes, taken != 0).is_empty() {
        cold_path();
        let actor =
            highest_bit((cx.ballot(lanes, behind == 0) & group).below(cx.lane() + 1).mask());
        if cx.shuffle(lanes, taken, actor) >> behind & 1 != 0 {
            slot = SOME_SLOT;
        }
    }
    (page, if rank < reserved { slot } else { NONE })
}

/// Finds a slot anywhere, for one lane whose ticket has led to none.
#[inline(never)]
pub fn persevere(heap: &impl Pages, shape: &Shape, ticket: Ticket) -> Option<NonNull<u8>> {
    let mut round = if heap.geometry().class_of(*shape).slots > 0 { 0 } else { LONE_ROUNDS };
    while round < LONE_ROUNDS {
        let _together = heap.together();
        let (choice, unit) = choice::anywhere(heap, shape, ticket, round);
        if unit == 0 {
            break;
        }
        if choice == Choice::NONE {
            heap.cx().pause(500);
        } else if let Some(block) = take_alone(heap, choice, unit, ticket.dice(heap, round)) {
            return Some(block);
        }
        round += 1;
    }
    None
}

/// Tries for a slot, if the page of a position has one for a request. One that `is_courteous` also
/// tries, in vain, if the slot there is reserved.
#[inline(never)]
pub fn take_instead(
    heap: &impl Pages,
    request: &Shape,
    position: u64,
    is_courteous: bool,
    dice: Dice,
) -> Option<Option<NonNull<u8>>> {
    let page = heap.geometry().split(position).0;
    match offer(heap, request, position) {
        Offer::NONE => None,
        Offer::RESERVED => is_courteous.then_some(None),
        Offer(unit) => Some(take_alone(heap, Choice(2 * page + unit % 2), unit / 2, dice)),
    }
}

/// Whether [`take_instead`] would try.
#[inline(always)]
pub fn has_slot(heap: &impl Pages, request: &Shape, position: u64) -> bool {
    offer(heap, request, position) != Offer::NONE
}

/// The grains of a slot that a page has for a request, above a bit that is set if it is empty.
#[derive(PartialEq, Eq)]
struct Offer(u32);

impl Offer {
    const NONE: Self = Self(0);
    const RESERVED: Self = Self(1);
}

#[inline(never)]
fn offer(heap: &impl Pages, request: &Shape, position: u64) -> Offer {
    let (geometry, (page, grain)) = (heap.geometry(), heap.geometry().split(position));
    let state = heap.state(page);
    match geometry.slots_for(*request, state) {
        None => Offer::NONE,
        Some(_) if state.is_empty() => Offer(2 * geometry.class_of(*request).unit + 1),
        Some(1..) => Offer(2 * state.kind()),
        Some(0) => {
            let slot = divide_small(grain, state.kind());
            let bits =
                heap.cx().load(geometry.bitmap(page, Bitmap::Slots) + slot / 64, Order::Relaxed);
            let is_whole = (slot + 1) * state.kind() <= geometry.page_grains();
            if is_whole & (bits >> (slot % 64) & 1 == 0) { Offer::RESERVED } else { Offer::NONE }
        }
    }
}

#[inline(never)]
fn take_alone(heap: &impl Pages, choice: Choice, unit: u32, dice: Dice) -> Option<NonNull<u8>> {
    if slots::reserve_alone(heap, choice.page(), choice.is_empty(), unit, 1) == 0 {
        return None;
    }
    let slot = slots::find(heap, choice.page(), heap.geometry().class(unit).slots, dice);
    if (slot == NONE) | choice.is_empty() {
        // No ticket leads to a page that it has opened, but a free puts a slab into its class's set.
        pages::change(heap, choice.page(), if slot == NONE { counting(-1) } else { FREED });
    }
    (slot != NONE)
        .then(|| heap.block_at(heap.geometry().start_of(choice.page()) + u64::from(slot * unit)))
}
