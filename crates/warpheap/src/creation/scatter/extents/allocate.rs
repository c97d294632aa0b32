//! Serves a warp's requests for extents, in rounds.
//!
//! In each round the lanes form teams, whose leaders get an offer from the rover or from a search.
//! The lanes that have the same offer then line their blocks up in it, and claim those that fit.

use core::alloc::Layout;
use core::ptr::NonNull;

use super::backoff::{self, Backoff};
use super::claim::{Claim, Obstacle, Reason, Share, SlabPages};
use super::rover::{self, Demand};
use crate::creation::scatter::index::search::{Found, Search};
use crate::creation::scatter::index::waiting;
use crate::creation::scatter::layout::bits::scramble;
use crate::creation::scatter::layout::class::{Lenders, last_byte};
use crate::creation::scatter::layout::geometry::{DISTRICT, PAGE, ZONE};
use crate::creation::scatter::layout::span::{Shape, Span};
use crate::creation::scatter::pages::Pages;
use crate::creation::scatter::slabs;
use crate::platform::sealed::Sealed;
use crate::platform::{Context, InMemory, Lanes, Order, highest_bit, keep_in_memory};

/// Longer blocks go alone, so that the lengths of a warp's add up within 32 bits.
const LONGEST_IN_A_LINE: u64 = 1 << 26;
/// After this many draws that came to nothing, a lane relies on its search.
const MOST_MISSES: u32 = if cfg!(test) { 1 } else { 8 };
/// How often a drawn span is tried while its neighbours hold the pages that it shares with them.
const MOST_RETRIES: u32 = if cfg!(test) { 2 } else { 64 };
/// Rivals all agree on which gap is the tightest, so only this many can afford to look far for it.
const FEW_SEEKERS: u32 = 1024;
/// After so many lost claims, a small request measures slabs rather than queue for known holes.
/// A large one waits longer, since few slabs have a hole for it.
const LOSSES_BEFORE_SLABS: [u32; 2] = [3, 8];
/// Rivals start their searches among this many times the pages that they would fill.
const ELBOW_ROOM: u32 = 4;

/// Where a lane's next offer comes from.
#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(u32)]
enum Source {
    /// The rover, if the heap is empty enough.
    Rover,
    /// The rover, since there is nothing but a plain.
    RoverAnyway,
    Search,
    /// The span that it drew last.
    Retry,
    None,
}

/// Masks are read from here for each collective call. If two such calls have one mask register and
/// only a function call between them, ptxas takes the lanes to be still together at the second.
struct Seeker {
    search: Search,
    slab_pages: SlabPages,
    source: Source,
    offer: Span,
    block: Option<NonNull<u8>>,
    /// Draws that came to nothing.
    misses: u32,
    /// Claims that failed.
    losses: u32,
    /// Whether its search has lost to a rival in this round.
    has_lost: bool,
    backoff: Backoff,
    claim: Claim,
    /// The lanes that came together, and those of them that are still seeking.
    lanes: Lanes,
    pending: Lanes,
    /// Those that this lane is with in the current step.
    team: Lanes,
}

/// Each of `lanes` makes this call.
#[inline(never)]
pub fn allocate(heap: &impl Pages, lanes: Lanes, layout: Layout) -> Option<NonNull<u8>> {
    let shape = Shape::of(layout, heap.cx().data().addr());
    let mut seeker = Seeker {
        search: Search::new(heap, shape),
        slab_pages: SlabPages::NONE,
        source: Source::Search,
        offer: Span::default(),
        block: None,
        misses: 0,
        losses: 0,
        has_lost: false,
        backoff: Backoff::default(),
        claim: Claim {
            lanes: Lanes::ALONE,
            group: Lanes::ALONE,
            block: Span::default(),
            slab_pages: SlabPages::NONE,
            share: Share::default(),
            is_drawn: false,
        },
        lanes,
        pending: lanes,
        team: Lanes::ALONE,
    };
    keep_in_memory(&mut seeker);
    seeker.note_slab_pages(heap, layout);
    if !seeker.enter(heap) {
        return None;
    }
    while seeker.source != Source::None {
        seeker.get_offer(heap);
        if seeker.line_up_in_offer(heap) {
            match seeker.claim.run(heap) {
                Ok(()) => {
                    seeker.block = Some(heap.block_at(seeker.claim.block.bytes().start));
                    seeker.source = Source::None;
                }
                Err(obstacle) => seeker.recover(heap, obstacle),
            }
        }
        seeker.end_round(heap);
    }
    seeker.leave(heap);
    seeker.block
}

impl Seeker {
    #[inline(never)]
    fn note_slab_pages(&mut self, heap: &impl Pages, layout: Layout) {
        let (_together, geometry) = (heap.together(), heap.geometry());
        if let Some(class) = geometry.class_of(layout) {
            self.slab_pages = SlabPages {
                tag: class.tag,
                limit: geometry.slab_limit(class, last_byte(layout) as u32 + 1),
                lenders: Lenders::of(class, layout, geometry.scale()),
            };
        }
    }

    /// Joins the seekers, unless there is plainly no room.
    #[inline(never)]
    fn enter(&mut self, heap: &impl Pages) -> bool {
        // A heap without pages has none of the words that the rest reads.
        let is_too_long = self.search.shape.length > heap.geometry().end();
        if !is_too_long {
            backoff::give_way(heap);
        }
        let is_hopeless = is_too_long
            || waiting::is_overrun(heap)
            || !rover::is_preferred(heap) && self.search.is_hopeless(heap);
        self.lanes = heap.cx().ballot(self.lanes, !is_hopeless);
        if is_hopeless {
            return false;
        }
        self.pending = self.lanes;
        rover::enter(heap, self.lanes);
        if self.scatter(heap) > 1 {
            self.source = Source::Rover;
        }
        true
    }

    #[inline(never)]
    fn leave(&self, heap: &impl Pages) {
        self.backoff.end(heap, &self.search, self.block.is_none());
        rover::leave(heap, self.lanes);
    }

    /// What lanes must agree on to line their blocks up. `kind` is below 32.
    #[inline(always)]
    fn key(&self, lane: u32, kind: u32, goes_alone: bool) -> u32 {
        let Shape { length, align_mask, .. } = self.search.shape;
        if goes_alone | (length > LONGEST_IN_A_LINE) {
            return 32 * 32 + lane;
        }
        32 * (align_mask as u32).count_ones() + kind
    }

    #[inline(always)]
    fn random(&self, heap: &impl Pages) -> u32 {
        scramble(scramble(heap.cx().thread() as u32 ^ heap.cx().lane() << 27) ^ self.losses)
    }

    /// Starts the search anew, the further from the lowest gap the more rivals there are. Returns
    /// the number of seekers.
    #[inline(never)]
    fn scatter(&mut self, heap: &impl Pages) -> u32 {
        let (geometry, seekers) = (heap.geometry(), waiting::seekers(heap));
        let pages_each = geometry.split(self.search.shape.length).0.0 + 1;
        let pages = seekers.saturating_sub(1).saturating_mul(pages_each * ELBOW_ROOM);
        let pages = pages.saturating_mul(1 << self.losses.min(8));
        let is_small = self.search.is_small(heap);
        let tightest_up_to = match is_small {
            true if seekers == 1 => ZONE,
            false if seekers == 1 || seekers.saturating_mul(self.losses + 1) <= FEW_SEEKERS => {
                DISTRICT
            }
            false if self.losses < 2 => ZONE,
            _ => PAGE,
        };
        let [small, large] = LOSSES_BEFORE_SLABS;
        if seekers > 1 && self.losses >= if is_small { small } else { large } {
            self.search.look_into_slabs();
        }
        self.search.restart(heap, pages, self.random(heap), tightest_up_to);
        seekers
    }

    /// Gets an offer, or an empty one and another source.
    #[inline(never)]
    fn get_offer(&mut self, heap: &impl Pages) {
        let (cx, lane, length) = (heap.cx(), heap.cx().lane(), self.search.shape.length);
        let draws = matches!(self.source, Source::Rover | Source::RoverAnyway);
        let shares_search = (self.source == Source::Search) & self.search.is_small(heap);
        self.team =
            cx.peers(self.pending, self.key(lane, self.source as u32, !draws & !shares_search));
        let (mut total, mut is_paged) = (length, false);
        if !cx.ballot(self.pending, draws).is_empty() {
            let before = line_up(heap, self.pending, self.team, length);
            total = cx.shuffle_word(self.pending, before + length, highest_bit(self.team.mask()));
            let page_quanta = u64::from(heap.geometry().page_quanta());
            // Whole pages keep the next team out of this one's. Blocks of one size must touch, though.
            is_paged = (self.team.without(cx.peers(self.pending, length as u32)).count() > 0)
                & (total > 2 * page_quanta);
            if is_paged {
                total = (total + page_quanta - 1) & !(page_quanta - 1);
            }
        }
        if self.team.is_led_by(lane) {
            self.lead(heap, total, is_paged);
        }
        let leader = self.team.leader();
        let start = cx.shuffle_word(self.pending, self.offer.start, leader);
        self.offer = Span { start, end: cx.shuffle_word(self.pending, self.offer.end, leader) };
        let leaders_length = cx.shuffle(self.pending, length as u32, leader);
        self.source = match cx.shuffle(self.pending, self.source as u32, leader) {
            source if source == Source::Rover as u32 => Source::Rover,
            source if source == Source::RoverAnyway as u32 => Source::RoverAnyway,
            source if source == Source::Retry as u32 => Source::Retry,
            // A shorter request may fit where the leader's did not.
            source if source == Source::None as u32 && length as u32 >= leaders_length => {
                Source::None
            }
            _ => Source::Search,
        };
    }

    #[inline(never)]
    fn lead(&mut self, heap: &impl Pages, total: u64, is_paged: bool) {
        if self.source == Source::Search {
            let may_draw = self.misses < MOST_MISSES && waiting::seekers(heap) > 1;
            self.offer = Span::default();
            match self.search.run(heap, may_draw) {
                Found::Gap => {
                    let gap = self.search.gap;
                    self.offer = Span { start: self.search.shape.aligned(gap.start), ..gap };
                }
                Found::Plain => self.source = Source::RoverAnyway,
                Found::Nothing => self.source = Source::None,
                Found::DeadEnds => self.has_lost = true,
            }
        } else if self.source != Source::Retry {
            let insists = self.source == Source::RoverAnyway;
            let (shape, slab_pages, drawn) = (&self.search.shape, self.slab_pages, Span::default());
            let mut demand = Demand {
                shape,
                slab_pages,
                total,
                is_paged,
                insists,
                drawn,
                _in_memory: InMemory::default(),
            };
            rover::draw(heap, &mut demand);
            self.offer = demand.drawn;
            if self.offer.length() == 0 {
                (self.source, self.misses) =
                    (Source::Search, if insists { MOST_MISSES } else { self.misses });
            }
        }
    }

    /// Sets up the claim, and returns whether the offer has room for this lane.
    #[inline(never)]
    fn line_up_in_offer(&mut self, heap: &impl Pages) -> bool {
        let goes_alone = self.offer.length() < self.search.shape.length;
        let key = self.key(heap.cx().lane(), 0, goes_alone) << 16 | (self.offer.start >> 32) as u32;
        self.team = heap.cx().peers(self.pending, key)
            & heap.cx().peers(self.pending, self.offer.start as u32);
        let before = line_up(heap, self.pending, self.team, self.search.shape.length);
        let (cx, length, claim) = (heap.cx(), self.search.shape.length, &mut self.claim);
        claim.block = Span::new(self.offer.start + before, length);
        // Lanes may differ on where the gap ends. With one opinion, those that fit come first.
        let mut fits =
            claim.block.end <= cx.shuffle_word(self.pending, self.offer.end, self.team.leader());
        let fitting = cx.ballot(self.pending, fits);
        fits &= !self.backoff.is_stuck() || (self.team & fitting).leader() == fitting.leader();
        claim.lanes = cx.ballot(self.pending, fits);
        claim.group = self.team & claim.lanes;
        if !fits {
            self.wait_for_turn(heap);
            return false;
        }
        let end = cx.shuffle_word(claim.lanes, claim.block.end, highest_bit(claim.group.mask()));
        claim.is_drawn = self.source != Source::Search;
        claim.share.span = Span { end, ..self.offer };
        let is_one_size = claim.group.without(cx.peers(claim.lanes, length as u32)).is_empty();
        claim.slab_pages = if is_one_size { self.slab_pages } else { SlabPages::NONE };
        true
    }

    /// For a lane that the offer had no room for.
    #[inline(always)]
    fn wait_for_turn(&mut self, heap: &impl Pages) {
        if self.source == Source::Retry {
            self.source = Source::Rover;
        } else if self.source == Source::Search && !self.claim.group.is_empty() {
            if self.search.is_small(heap) {
                self.search.resume_in(heap.geometry().split(self.offer.end - 1).0);
            } else {
                self.losses += 1;
                self.scatter(heap);
            }
        }
    }

    /// A warp that has only lost backs off.
    #[inline(never)]
    fn end_round(&mut self, heap: &impl Pages) {
        let cx = heap.cx();
        let is_good = !cx.ballot(self.pending, self.block.is_some()).is_empty();
        let is_bad = !cx.ballot(self.pending, core::mem::take(&mut self.has_lost)).is_empty();
        self.pending = cx.ballot(self.pending, self.source != Source::None);
        if is_good {
            self.backoff.ease();
        } else if is_bad && self.source != Source::None {
            self.back_off(heap);
            self.pending = heap.cx().ballot(self.pending, self.source != Source::None);
        }
    }

    #[inline(never)]
    fn back_off(&mut self, heap: &impl Pages) {
        self.backoff.lie_down(heap, &self.search, self.offer.start as u32);
        loop {
            if self.backoff.gives_up(heap, &self.search) {
                self.source = Source::None;
                break;
            }
            if !self.backoff.nap(heap, self.lanes) {
                break;
            }
        }
        // A slot may have come free meanwhile, which no gap shows.
        let SlabPages { tag, limit, .. } = self.slab_pages;
        if limit > 0 {
            self.block = slabs::allocate_anywhere(heap, tag, limit, self.random(heap));
            self.source = if self.block.is_some() { Source::None } else { self.source };
        }
    }

    #[inline(never)]
    fn recover(&mut self, heap: &impl Pages, obstacle: Obstacle) {
        self.losses += 1;
        let has_drawn = self.source != Source::Search;
        self.has_lost = !has_drawn;
        if obstacle.is(Reason::HasSlot) && self.slab_pages.limit > 0 {
            let (state, own) = (heap.state(obstacle.page(), Order::Relaxed), self.slab_pages.tag);
            let tag = if self.slab_pages.lenders.include(state) { state.tag() } else { own };
            self.block = slabs::allocate_in(heap, obstacle.page(), tag);
            self.source = if self.block.is_some() { Source::None } else { Source::Search };
            self.scatter(heap);
        } else if obstacle.is(Reason::Busy) {
            let retries = has_drawn && !self.losses.is_multiple_of(MOST_RETRIES);
            self.misses += u32::from(has_drawn & !retries);
            self.source = match retries {
                true => Source::Retry,
                false if has_drawn && self.misses < MOST_MISSES => Source::RoverAnyway,
                false => Source::Search,
            };
            if !retries {
                self.scatter(heap);
            }
            // The same for the whole group, which would otherwise wait for its slowest.
            let random = scramble(
                self.claim.share.span.start as u32 ^ self.losses << 24 ^ heap.cx().locality(),
            );
            heap.cx().pause(random % 1024 * self.losses.min(8));
        } else if has_drawn {
            self.misses += 1;
            self.source =
                if self.misses < MOST_MISSES { Source::RoverAnyway } else { Source::Search };
        } else {
            self.misses = self.misses.saturating_sub(1);
            self.scatter(heap);
            if self.claim.group.is_led_by(heap.cx().lane()) {
                self.search.resume_beside(heap, obstacle.page(), self.claim.share.span);
            }
        }
    }
}

/// The length of the blocks of those lanes of `line` that come before this one.
#[inline(never)]
fn line_up(heap: &impl Pages, lanes: Lanes, line: Lanes, length: u64) -> u64 {
    heap.cx().sum_below(lanes, line, length as u32).into()
}
