//! The hand lets a crowd of large requests share a long hole, where all would go for its start.
//!
//! It is a position, above the zone at which its hole ends. Each warp draws the next piece with one
//! addition. Like a ticket it promises nothing, and it is cleared when the last seeker leaves.

use super::holes::{Gaze, hole_around};
use crate::creation::scatter::constants::FAN;
use crate::creation::scatter::index::sets;
use crate::creation::scatter::layout::bits::low_bits;
use crate::creation::scatter::layout::geometry::Shared;
use crate::creation::scatter::layout::node::{Node, Page, ZONE};
use crate::creation::scatter::layout::span::Span;
use crate::creation::scatter::layout::state::Tag;
use crate::creation::scatter::view::View;
use crate::platform::{Context, Lanes, Order};

const ZONE_BITS: u32 = 19;
/// In quanta. The pieces of a warp then fit 32 bits, and those of a GPU fit the hand.
pub const LONGEST: u64 = 1 << 26;

#[derive(Clone, Copy)]
struct Hand(u64);

impl Hand {
    #[inline(always)]
    fn end_zone(self) -> u32 {
        self.0 as u32 % (1 << ZONE_BITS)
    }

    /// It ends before it starts once it has run out.
    #[inline(always)]
    fn rest(self, heap: &View<impl Context>) -> Span {
        let end = Page((self.end_zone() * FAN).min(heap.geometry.page_count()));
        Span { start: self.0 >> ZONE_BITS, end: heap.geometry.start_of(end) }
    }
}

/// One less than the alignment of every piece.
#[inline(always)]
pub fn align_mask(heap: &View<impl Context>) -> u64 {
    heap.geometry.rounding_of(u64::MAX) | u64::from(heap.geometry.scale().align_mask)
}

/// Counts a group as seekers. Returns how many there are, and a number of this lane's own.
#[inline(always)]
pub fn join(heap: &View<impl Context>, lanes: Lanes, group: Lanes) -> (u32, u32) {
    let (cx, word, mut old) = (heap.cx, heap.geometry.shared_word(Shared::Seekers), 0);
    if group.is_led_by(cx.lane()) {
        old = cx.fetch_add(word, u64::from(group.count()) * sets::BOTH, Order::Relaxed);
    }
    let old = cx.shuffle_word(lanes, old, group.leader());
    (old as u32 + group.count(), ((old >> 32) as u32).wrapping_add(group.rank(cx.lane())))
}

/// The hand of an idle heap must be clear, or the next crowd would start in the middle of a hole.
#[inline(always)]
pub fn leave(heap: &View<impl Context>, lanes: Lanes, group: Lanes) {
    let (cx, word) = (heap.cx, heap.geometry.shared_word(Shared::Seekers));
    // Passes each lane's use of the hand on to the leader.
    cx.sync(lanes);
    let count = u64::from(group.count());
    // Both ways: the last to leave comes after all that any seeker did.
    if group.is_led_by(cx.lane())
        && cx.fetch_add(word, count.wrapping_neg(), Order::AcqRel) as u32 == group.count()
    {
        cx.store(heap.geometry.shared_word(Shared::Hand), 0, Order::Relaxed);
    }
}

/// Lines up the `length` of each lane of `line`, and returns what the hand had left at this lane's turn.
/// A hand that has run out is aimed at an empty zone among the lowest `zones`, if there is one.
#[inline(never)]
pub fn draw(heap: &View<impl Context>, lanes: Lanes, line: Lanes, length: u32, zones: u32) -> Span {
    let (cx, word) = (heap.cx, heap.geometry.shared_word(Shared::Hand));
    let (before, last, mut hand) = (cx.sum_below(lanes, line, length), line.last(), Hand(0));
    if cx.lane() == last {
        let (sum, seen) =
            (u64::from(before + length) << ZONE_BITS, Hand(cx.load(word, Order::Relaxed)));
        // Nobody adds to a hand that has run out, so that an exchange can succeed.
        let has_rest = seen.rest(heap).start < seen.rest(heap).end;
        hand = if has_rest { seen } else { aim(heap, seen.end_zone(), zones) };
        if has_rest
            || hand.0 != 0
                && cx.compare_exchange(word, seen.0, hand.0 + sum, Order::Relaxed).is_err()
        {
            hand = Hand(cx.fetch_add(word, sum, Order::Relaxed));
        }
    }
    let rest = Hand(cx.shuffle_word(lanes, hand.0, last)).rest(heap);
    Span { start: rest.start + u64::from(before), ..rest }
}

/// A hand for the next hole that has an empty zone, going round the lowest `zones`; or a clear one.
#[inline(always)]
fn aim(heap: &View<impl Context>, from: u32, zones: u32) -> Hand {
    let geometry = &heap.geometry;
    let (mut zone, mut may_wrap) = (Node { level: ZONE, index: from }, from > 0);
    loop {
        if zone.index >= zones {
            if !may_wrap {
                return Hand(0);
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
                return Hand(start << ZONE_BITS | u64::from(end.min(zones)));
            }
            zone.index += 1;
        }
    }
}
