//! Slots, which a warp allocates and frees together. This is the hot path.
//!
//! Collective calls name all the lanes present, not one group: a GPU runs calls with different
//! masks one after another, but with one mask all groups advance in the same instructions.

mod attempt;
mod choice;
mod free;
mod tickets;

use core::alloc::Layout;
use core::ptr::NonNull;

use self::attempt::attempt;
use self::choice::Choice;
pub use self::free::free;
pub use self::tickets::{Ticket, counters_shift_for};
use super::constants::PATIENCE;
use super::layout::class::{Class, align_mask_of};
use super::layout::geometry::Geometry;
use super::layout::node::Page;
use super::layout::state::Tag;
use super::view::View;
use crate::platform::{Context, Lanes};

/// Tries once, near where the ticket points. `present` gives the pages that the heap has now.
#[inline(always)]
pub fn allocate<X: Context>(
    heap: &View<X>,
    lanes: Lanes,
    class: Class,
    present: impl FnOnce() -> Geometry,
) -> (Option<NonNull<u8>>, Ticket) {
    let ticket = tickets::draw(heap, lanes, class);
    let heap = &View::new(heap.cx, present());
    let choice = choice::near(heap, ticket.place(heap, class), class.tag);
    (attempt(heap, lanes, ticket.lanes, class, choice), ticket)
}

/// Asks the sets for pages, round after round, until it has a slot or they know of none. Each of
/// `lanes` makes this call.
#[inline(never)]
pub fn persevere(
    heap: &View<impl Context>,
    mut lanes: Lanes,
    layout: Layout,
    ticket: Ticket,
) -> Option<NonNull<u8>> {
    let (cx, own, align_mask) =
        (heap.cx, heap.geometry.class_of(layout), align_mask_of(layout) as u32);
    lanes = cx.ballot(lanes, own != Class::NONE);
    if own == Class::NONE {
        return None;
    }
    let mut group = ticket.lanes & cx.peers(lanes, align_mask);
    let mut losses = 0;
    loop {
        let (mut tag, mut choice) = (Tag::EMPTY, Choice::NONE);
        if group.is_led_by(cx.lane()) {
            (tag, choice) = choice::anywhere(heap, own, align_mask, ticket, losses);
        }
        let tag = Tag(cx.shuffle(lanes, tag.0, group.leader()));
        lanes = cx.ballot(lanes, tag != Tag::EMPTY);
        if tag == Tag::EMPTY {
            return None;
        }
        let block = attempt_again(heap, lanes, group, tag, choice);
        losses += 1;
        let goes_on = block.is_none() & (losses < 2 * PATIENCE);
        lanes = cx.ballot(lanes, goes_on);
        if !goes_on {
            return block;
        }
        group = group & lanes;
    }
}

/// Tries for a slot of one page, for this lane alone.
#[inline(always)]
pub fn allocate_in(heap: &View<impl Context>, page: Page, tag: Tag) -> Option<NonNull<u8>> {
    let lane = Lanes::from_mask(1 << heap.cx.lane());
    attempt_again(heap, lane, lane, tag, Choice { page, seems_empty: true })
}

#[inline(never)]
fn attempt_again(
    heap: &View<impl Context>,
    lanes: Lanes,
    group: Lanes,
    tag: Tag,
    choice: Choice,
) -> Option<NonNull<u8>> {
    attempt(heap, lanes, group, heap.geometry.class(tag), choice)
}
