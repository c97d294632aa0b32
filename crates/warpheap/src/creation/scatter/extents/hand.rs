//! The hand lets a crowd of large requests share a long hole, where all would go for its start.
//!
//! It is a position, above the zone at which its hole ends. Each request draws the next piece with one
//! addition. Like a ticket it promises nothing. It is cleared when the last piece drawn is given up, so
//! in an idle heap it is never in the middle of a hole.

use super::holes::{Gaze, hole_around};
use crate::creation::scatter::constants::{FAN, FEWEST_SLOTS};
use crate::creation::scatter::index::sets;
use crate::creation::scatter::layout::bits::low_bits;
use crate::creation::scatter::layout::geometry::Shared;
use crate::creation::scatter::layout::node::{Node, Page, ZONE};
use crate::creation::scatter::layout::span::Span;
use crate::creation::scatter::layout::state::Tag;
use crate::creation::scatter::request::Request;
use crate::creation::scatter::slabs::scatter_of;
use crate::creation::scatter::view::View;
use crate::platform::{Context, Order, Update};

const ZONE_BITS: u32 = 19;
/// In quanta. The pieces of all the threads of a GPU then fit the hand.
const LONGEST: u64 = 1 << 25;

#[derive(Clone, Copy)]
struct Hand(u64);

impl Hand {
    #[inline(always)]
    fn position(self) -> u64 {
        self.0 >> ZONE_BITS
    }

    #[inline(always)]
    fn end_zone(self) -> u32 {
        self.0 as u32 % (1 << ZONE_BITS)
    }

    /// Whether it has not run out, and is in the lowest `zones`.
    #[inline(always)]
    fn is_below(self, heap: &View<impl Context>, zones: u32) -> bool {
        self.position() >> heap.geometry.quanta_shift(ZONE) < self.end_zone().min(zones).into()
    }
}

/// One less than the alignment of every piece.
#[inline(always)]
fn align_mask(heap: &View<impl Context>) -> u64 {
    heap.geometry.rounding_of(u64::MAX) | u64::from(heap.geometry.scale().align_mask)
}

#[inline(always)]
pub fn suits(request: &Request<impl Context>) -> bool {
    let heap = &request.heap;
    (heap.geometry.part_quanta() + 1..LONGEST).contains(&request.shape.length)
        & (request.shape.align_mask == align_mask(heap))
        & (request.class.slots == 0)
        & (heap.cx.crowd() > 1)
}

/// The request's piece, if the hand is in the lowest `zones` or can be aimed there. It has no length if
/// it would not fit. A request that `has_lost` a piece moves the hand on to where tickets open no slabs.
#[inline(never)]
pub fn draw(request: &Request<impl Context>, zones: u32, has_lost: bool) -> Option<Span> {
    let (heap, word) = (&request.heap, request.heap.geometry.shared_word(Shared::Hand));
    let mut hand = Hand(heap.cx.load(word, Order::Relaxed));
    if !hand.is_below(heap, zones) {
        let aimed = aim(heap, hand.end_zone(), zones)?;
        while !hand.is_below(heap, zones) {
            let exchange = heap.cx.compare_exchange(word, hand.0, aimed.0, Order::Relaxed);
            hand = exchange.map_or_else(Hand, |()| aimed);
        }
    }
    let (length, calm) =
        (request.shape.length, heap.geometry.start_of(Page(scatter_of(heap, FEWEST_SLOTS))));
    if has_lost & (hand.position() < calm) {
        // By whole pieces, so that as many fit as before.
        let pieces = ((calm - hand.position()) as f32 / length as f32) as u64;
        heap.cx.send(word, Update::SignedMax, hand.0 + ((pieces * length) << ZONE_BITS));
    }
    let drawn = Hand(heap.cx.fetch_add(word, length << ZONE_BITS, Order::Relaxed));
    let end =
        heap.geometry.start_of(Page((drawn.end_zone() * FAN).min(heap.geometry.page_count())));
    Some(Span::new(drawn.position(), if drawn.position() + length <= end { length } else { 0 }))
}

/// Clears the hand if it is at the `end` of what has been given up. Returns whether it is in use.
#[inline(never)]
pub fn retract(heap: &View<impl Context>, end: u64) -> bool {
    let word = heap.geometry.shared_word(Shared::Hand);
    let hand = Hand(heap.cx.load(word, Order::Relaxed));
    if hand.position() == end {
        _ = heap.cx.compare_exchange(word, hand.0, 0, Order::Relaxed);
    }
    hand.is_below(heap, heap.geometry.reserve() / FAN)
}

/// A hand for the next hole that has an empty zone, going round the lowest `zones`.
#[inline(always)]
fn aim(heap: &View<impl Context>, from: u32, zones: u32) -> Option<Hand> {
    let geometry = &heap.geometry;
    let (mut zone, mut may_wrap) = (Node { level: ZONE, index: from }, from > 0);
    loop {
        if zone.index >= zones {
            if !may_wrap {
                return None;
            }
            (zone.index, may_wrap) = (0, false);
            continue;
        }
        let used = sets::read(heap, Tag::EMPTY, zone.parent()) as u32;
        let empty = (!used & low_bits(FAN)) >> zone.place();
        zone.index += if empty == 0 { FAN - zone.place() } else { empty.trailing_zeros() };
        if (empty != 0) & (zone.index < zones) {
            let hole =
                hole_around(heap, geometry.start_of(zone.first_page()), Gaze::PastSlabs, u64::MAX);
            let end = if hole.end == geometry.end() {
                zones
            } else {
                geometry.split(hole.end).0.zone().index
            };
            if (end > zone.index) & (hole.length() > 0) {
                let start = (hole.start + align_mask(heap)) & !align_mask(heap);
                return Some(Hand(start << ZONE_BITS | u64::from(end.min(zones))));
            }
            zone.index += 1;
        }
    }
}
