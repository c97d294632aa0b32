//! The rover: how a crowd shares a plain, when each would otherwise go for its start.
//!
//! Seekers draw consecutive spans with one add each, as from a bump allocator, and claim them side
//! by side. A draw promises nothing. The rover is put away when the last seeker leaves, so an idle
//! heap has no position to remember, and every rush starts at the true start of a gap.

use super::claim::SlabPages;
use crate::creation::scatter::index::{sets, waiting, watch};
use crate::creation::scatter::layout::bits::low_bits;
use crate::creation::scatter::layout::geometry::{FAN, Node, Page, REGION, Shared, ZONE};
use crate::creation::scatter::layout::span::{Shape, Span};
use crate::creation::scatter::layout::state::{HELD, Tag};
use crate::creation::scatter::layout::summary::Summary;
use crate::creation::scatter::pages::gaps::follows_a_block;
use crate::creation::scatter::pages::{Pages, marks};
use crate::platform::sealed::Sealed;
use crate::platform::{Context, InMemory, Lanes, Order, Update};

/// One seeker is choosing a plain.
const STEERING: u64 = 1;
/// A plain has been looked for, even if none was found.
const AIMED: u64 = 2;
/// The heap is so empty that seekers draw without looking for a hole first.
const PREFERRED: u64 = 4;
const END_SHIFT: u32 = 3;
const POSITION_SHIFT: u32 = 24;
/// How often a seeker looks at the rover before it searches on its own.
const LOOKS: u32 = if cfg!(test) { 3 } else { 512 };

/// The rover's word: its position, the zone at which its plain ends, and the flags above.
#[derive(Clone, Copy)]
struct Rover(u64);

impl Rover {
    #[inline(always)]
    fn has(self, flag: u64) -> bool {
        self.0 & flag != 0
    }

    #[inline(always)]
    fn rest(self, heap: &impl Pages) -> Span {
        let end = (self.0 as u32 % (1 << POSITION_SHIFT)) >> END_SHIFT;
        Span { start: self.0 >> POSITION_SHIFT, end: zone_start(heap, end) }
    }
}

/// What a team of lanes asks of the rover.
pub struct Demand<'a> {
    /// The leader's request, without which a draw is of no use.
    pub shape: &'a Shape,
    pub slab_pages: SlabPages,
    /// The length of all the team's requests.
    pub total: u64,
    /// Whether that is whole pages, which start where a page does.
    pub is_paged: bool,
    /// Whether a search has found nothing better than a plain.
    pub insists: bool,
    pub drawn: Span,
    pub _in_memory: InMemory,
}

/// Counts `lanes` as seekers.
#[inline(always)]
pub fn enter(heap: &impl Pages, lanes: Lanes) {
    let group = heap.cx().peers(lanes, 0);
    if group.is_led_by(heap.cx().lane()) {
        let word = heap.geometry().shared_word(Shared::Seekers);
        heap.cx().send(word, Update::Add, group.count().into());
    }
    heap.cx().sync(lanes);
}

/// Whether a crowd is drawing from the rover without looking for holes.
#[inline(always)]
pub fn is_preferred(heap: &impl Pages) -> bool {
    Rover(heap.cx().load(heap.geometry().shared_word(Shared::Rover), Order::Relaxed)).has(PREFERRED)
}

/// Whether a crowd would do that. The first region's districts stand for the heap's zones.
#[inline(always)]
pub fn would_be_preferred(heap: &impl Pages) -> bool {
    let region = Node { level: REGION, index: 0 };
    let used = sets::read(heap, Tag::NONE, region).low.count_ones();
    is_roomy(used, region.children_below(heap.geometry().page_count()))
}

/// Whether a crowd can afford to pass the holes by, with so many of all nodes in use.
#[inline(always)]
fn is_roomy(used: u32, all: u32) -> bool {
    3 * used <= 2 * all
}

#[inline(always)]
pub fn leave(heap: &impl Pages, lanes: Lanes) {
    let (cx, geometry) = (heap.cx(), heap.geometry());
    let group = cx.peers(lanes, 0);
    cx.sync(lanes);
    if group.is_led_by(cx.lane()) {
        let count = u64::from(group.count());
        // Both ways: putting the rover away must come after every seeker's use of it.
        if cx.fetch_add(geometry.shared_word(Shared::Seekers), count.wrapping_neg(), Order::AcqRel)
            == count
        {
            cx.store(geometry.shared_word(Shared::Rover), 0, Order::Relaxed);
            cx.store(geometry.shared_word(Shared::RunOut), 0, Order::Relaxed);
        }
    }
}

/// What a look at the rover came to.
enum Look {
    /// A span was drawn, or there is none to be had.
    Over,
    Again,
    Wait,
    Steer,
}

/// Draws a span that fits the leader's request at least, or nothing.
#[inline(never)]
pub fn draw(heap: &impl Pages, demand: &mut Demand<'_>) {
    let (mut has_waited, mut looks) = (false, 0);
    while looks < LOOKS && demand.drawn.length() == 0 {
        match look(heap, demand, has_waited) {
            Look::Over => break,
            Look::Again => {}
            Look::Wait => {
                has_waited = true;
                heap.cx().pause(400);
            }
            Look::Steer => {
                has_waited = steer(heap, demand);
                looks += LOOKS / 8;
            }
        }
        looks += 1;
    }
}

#[inline(never)]
fn look(heap: &impl Pages, demand: &mut Demand<'_>, has_waited: bool) -> Look {
    let word = heap.geometry().shared_word(Shared::Rover);
    let rover = Rover(heap.cx().load(word, Order::Relaxed));
    let rest = rover.rest(heap);
    if rover.has(AIMED) && !rover.has(PREFERRED) && !demand.insists {
        return Look::Over;
    }
    if !rover.has(AIMED) || !demand.shape.fits(rest) {
        // There may be no plain, or only one that is too short but that others can still use.
        let is_final = rover.has(AIMED)
            && (has_waited && rest.end == 0 || rest.length() >= zone_start(heap, 1));
        return match rover.has(STEERING) {
            true => Look::Wait,
            false if is_final => Look::Over,
            false => Look::Steer,
        };
    }
    let is_aligned = demand.shape.aligned(rest.start) == rest.start;
    let length = demand.total + if is_aligned { 0 } else { demand.shape.align_mask };
    let rover = Rover(heap.cx().fetch_add(word, length << POSITION_SHIFT, Order::Relaxed));
    let review = heap.cx().load(heap.geometry().shared_word(Shared::RoverReview), Order::Relaxed);
    let mut rest = rover.rest(heap);
    if demand.is_paged {
        // That reaches into the next draw, which skips as much if it is of the same kind.
        let within_a_page = u64::from(heap.geometry().page_quanta() - 1);
        rest.start = (rest.start + within_a_page) & !within_a_page;
    }
    let span =
        Span { start: demand.shape.aligned(rest.start), end: rest.end.min(rest.start + length) };
    if span.start + demand.shape.length > span.end {
        return Look::Again;
    }
    demand.drawn = span;
    if span.end > review && !rover.has(STEERING) { Look::Steer } else { Look::Over }
}

/// Aims the rover at the lowest plain that would last the crowd a while, or else at the longest.
/// If the caller has drawn from it, it moves only to a lower one. Returns whether it looked.
#[inline(never)]
fn steer(heap: &impl Pages, demand: &Demand<'_>) -> bool {
    let word = heap.geometry().shared_word(Shared::Rover);
    let old = Rover(heap.cx().fetch_or(word, STEERING, Order::Relaxed));
    // Twice what is in flight, so that spans which are drawn but not yet claimed never pass for it.
    let enough = demand.shape.length.saturating_mul(2 * u64::from(waiting::seekers(heap)));
    if old.has(STEERING) {
        return false;
    }
    if demand.drawn.length() == 0 && old.has(AIMED) && demand.shape.fits(old.rest(heap)) {
        heap.cx().send(word, Update::And, !STEERING);
        return false;
    }
    let enough =
        (enough.min(heap.geometry().end()) >> heap.geometry().quanta_shift(ZONE)) as u32 + 1;
    let (first, end, used) = find_plain(heap, enough);
    let is_preferred = first < end && is_roomy(used, heap.geometry().node_count(ZONE));
    let flags = if is_preferred { PREFERRED } else { 0 };
    let is_lower = end - first >= enough && zone_start(heap, end) <= demand.drawn.start;
    let moves = first < end && (demand.drawn.length() == 0 || is_lower);
    let start = if moves { start_of_plain(heap, first, demand) } else { None };
    let (cx, word) = (heap.cx(), heap.geometry().shared_word(Shared::Rover));
    let review = start.unwrap_or(demand.drawn.start) + 2 * zone_start(heap, enough);
    cx.store(heap.geometry().shared_word(Shared::RoverReview), review, Order::Relaxed);
    if let Some(start) = start {
        let course = demand.shape.aligned(start) << POSITION_SHIFT | u64::from(end) << END_SHIFT;
        cx.store(word, course | AIMED | flags, Order::Relaxed);
    } else if demand.drawn.length() == 0 && !moves {
        cx.store(word, AIMED, Order::Relaxed);
    } else {
        cx.send(word, Update::And, !(STEERING | PREFERRED) | flags);
    }
    true
}

/// The first zone of the lowest plain of `enough` zones, or of the longest; the zone that ends it;
/// and how many zones are in use. It reads one word for each region and each district in use.
#[inline(never)]
fn find_plain(heap: &impl Pages, enough: u32) -> (u32, u32, u32) {
    let geometry = heap.geometry();
    let (mut best, mut start, mut used_zones) = ((0, 0), 0, 0);
    let mut weigh = |start: u32, end: u32| {
        // The sets may know of zones that this thread's view of an elastic heap lacks.
        let end = end.min(geometry.node_count(ZONE));
        if best.1 - best.0 < enough.min(end.saturating_sub(start)) {
            best = (start, end);
        }
    };
    let mut region = Node { level: REGION, index: 0 };
    while region.index < geometry.node_count(REGION) {
        let mut districts = sets::read(heap, Tag::NONE, region).low;
        let read = |districts: u32| match districts {
            0 => 0,
            _ => sets::read(heap, Tag::NONE, region.child(districts.trailing_zeros())).low,
        };
        // Two words are on their way while a third is worked on.
        let mut ahead = (read(districts), read(districts & districts.wrapping_sub(1)));
        while districts != 0 {
            let district = region.child(districts.trailing_zeros());
            districts &= districts - 1;
            let mut used;
            (used, ahead) = (ahead.0, (ahead.1, read(districts & districts.wrapping_sub(1))));
            used_zones += used.count_ones();
            while used != 0 {
                let place = used.trailing_zeros();
                let after = place + (used >> place).trailing_ones();
                weigh(start, district.child(place).index);
                (start, used) = (district.child(after).index, used & !low_bits(after));
            }
        }
        region.index += 1;
    }
    weigh(start, geometry.node_count(ZONE));
    (best.0, best.1, used_zones)
}

/// Where the gap starts that a plain is part of; `None` if the pages there are changing.
#[inline(never)]
fn start_of_plain(heap: &impl Pages, zone: u32, demand: &Demand<'_>) -> Option<u64> {
    let mut next = Page(0);
    if let Some(index) = zone.checked_sub(1) {
        let used = sets::read(heap, Tag::NONE, Node { level: ZONE, index }).low;
        next = Page(index * FAN + used.checked_ilog2()? + 1);
    }
    let start = end_of_blocks_before(heap, next)?;
    if let Some(page) = next.0.checked_sub(1).map(Page) {
        // Acquire: if a claim has committed this page, it has held the next one. An overhang is
        // written earlier than that, and says by itself that the next one is taken.
        let state = heap.state(page, Order::Acquire);
        if demand.slab_pages.include(page, state) || marks::has_overhang(heap, page) {
            return None;
        }
    }
    let state = heap.state(next, Order::Relaxed);
    (state.is_empty() && !state.has(HELD) && !demand.slab_pages.include(next, state))
        .then_some(start)
}

/// Where the last block of the page before `next` ends.
#[inline(never)]
fn end_of_blocks_before(heap: &impl Pages, next: Page) -> Option<u64> {
    if follows_a_block(heap, heap.geometry().start_of(next.node())) {
        return Some(heap.geometry().start_of(next.node()));
    }
    let page = Page(next.0 - 1);
    watch::correct(heap, page, Span::default());
    let last = Summary::of_page_word(watch::summary_word(heap, page)).last;
    let end = heap.geometry().start_of(page.node()) + u64::from(last);
    follows_a_block(heap, end).then_some(end)
}

#[inline(always)]
fn zone_start(heap: &impl Pages, index: u32) -> u64 {
    heap.geometry().start_of(Node { level: ZONE, index }).min(heap.geometry().end())
}
