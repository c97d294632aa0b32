//! Finds a gap by walking the gap tree, and puts right the hints that mislead it.

use super::scan::{Choice, NO_OPTION, PLAIN, Scan, Wish};
use super::{runs, tree, waiting, watch};
use crate::creation::scatter::layout::bits::{divide, scramble};
use crate::creation::scatter::layout::class::QUANTUM;
use crate::creation::scatter::layout::geometry::{FAN_SHIFT, Node, PAGE, Page, REGION, ZONE};
use crate::creation::scatter::layout::span::{Shape, Span};
use crate::creation::scatter::layout::state::{State, WATCHED};
use crate::creation::scatter::layout::summary::{FALLEN, RISEN, Summary, UNSEEN};
use crate::creation::scatter::pages::Pages;
use crate::creation::scatter::pages::gaps::{Walk, follows_a_block};
use crate::platform::sealed::Sealed;
use crate::platform::{Context, Order};

/// Above the regions, which have no parent.
const TOP: Node = Node { level: REGION + 1, index: 0 };
/// A search looks into doubts until it has met this many dead ends, and then takes what is promised.
const CURIOSITY: u32 = 6;
/// After this many it stops for a round, so that its warp can back off.
const MOST_DEAD_ENDS: u32 = 8;
/// How often a search comes up empty before it stops hoping for others' frees. A large heap adds to that.
const PATIENCE: u32 = if cfg!(test) { 2 } else { 16 };
/// A request of up to one part in this many of a page takes the next gap that fits, not the tightest.
const SMALL_SHARE: u32 = 64;

/// The gap at the end of the heap is taken last of all.
const LAST_GAP: u32 = PLAIN + PLAIN / 2;

/// What a search found.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Found {
    /// The gap is in [`Search::gap`].
    Gap,
    /// A gap so long that a crowd had better share it through the rover.
    Plain,
    Nothing,
    /// Nothing yet. Rivals may be keeping the hints from being put right.
    DeadEnds,
}

/// One request's search, which goes on where it was if the gap found is lost to a rival.
pub struct Search {
    pub shape: Shape,
    pub gap: Span,
    at: Node,
    /// Whether the summary of `at` is to be written anew.
    rewrite: bool,
    /// Whether `at` was chosen by its parent, as opposed to returned to.
    has_descended: bool,
    has_rivals: bool,
    scan: Scan,
    /// Its digits say which child is first in turn at each level.
    origin: u32,
    /// In nodes up to this level, it takes the tightest child rather than the first in turn.
    tightest_up_to: u32,
    curiosity: u32,
    /// Which doubts are worth a look. Slabs are left in peace until nothing else has room.
    doubts: u32,
    /// How long a gap a child must promise, to be sure to fit at the request's alignment.
    sure_length: u64,
    /// In the last resort, shorter ones are tried in order. Those before this position have been.
    tried_until: Option<u64>,
    times_empty: u32,
    rises_at_first: u32,
    looks_in_vain: u32,
}

impl Search {
    #[inline(always)]
    pub fn new(heap: &impl Pages, shape: Shape) -> Self {
        let usual_mask = u64::from(heap.geometry().scale().align_mask / QUANTUM);
        Self {
            shape,
            gap: Span::default(),
            at: TOP,
            rewrite: false,
            has_descended: false,
            has_rivals: false,
            scan: Scan::default(),
            origin: 0,
            tightest_up_to: ZONE,
            curiosity: CURIOSITY,
            doubts: RISEN | FALLEN,
            sure_length: shape.length + (shape.align_mask & !usual_mask),
            tried_until: None,
            times_empty: 0,
            rises_at_first: 0,
            looks_in_vain: 0,
        }
    }

    /// Starts again from the top, at a random place among the lowest `pages` pages. Low gaps come
    /// first so that high ones can merge, but rivals must not all go for the same.
    #[inline(always)]
    pub fn restart(&mut self, heap: &impl Pages, pages: u32, seed: u32, tightest_up_to: u32) {
        let pages = pages.min(heap.geometry().page_count());
        let origin = (u64::from(scramble(seed)) * u64::from(pages)) >> 32;
        self.has_rivals = pages > 0;
        if self.tried_until.is_none() {
            (self.origin, self.tightest_up_to) = (origin as u32, tightest_up_to);
        }
        // A crowd would queue at the top. Where it needs holes, most pages have one.
        let probes = self.has_rivals & self.tried_until.is_none() && self.is_small(heap);
        self.at = if probes { Page(self.origin).node() } else { TOP };
        (self.rewrite, self.curiosity) = (false, CURIOSITY);
    }

    #[inline(always)]
    pub fn is_small(&self, heap: &impl Pages) -> bool {
        self.shape.length <= u64::from(heap.geometry().page_quanta() / SMALL_SHARE)
    }

    /// Also measures slabs from now on, rather than queue for the few holes that are known.
    #[inline(always)]
    pub fn look_into_slabs(&mut self) {
        if self.tried_until.is_none() {
            self.doubts |= UNSEEN;
        }
    }

    /// Goes on in a page where there may be more.
    #[inline(always)]
    pub fn resume_in(&mut self, page: Page) {
        (self.at, self.rewrite) = (page.node(), false);
    }

    /// Goes on beside a page that was not as the hints said: `taken` is not all free there.
    #[inline(always)]
    pub fn resume_beside(&mut self, heap: &impl Pages, page: Page, taken: Span) {
        watch::correct(heap, page, taken);
        (self.at, self.rewrite) = (page.zone(), true);
    }

    /// Whether the regions alone show that there is no room.
    #[inline(always)]
    pub fn is_hopeless(&mut self, heap: &impl Pages) -> bool {
        let sure_length = core::mem::replace(&mut self.sure_length, self.shape.length);
        let doubts = self.choose_region(heap);
        self.sure_length = sure_length;
        doubts & (RISEN | UNSEEN) == 0 && self.scan.choice.rank == NO_OPTION
    }

    /// Whether the regions have once promised nothing.
    #[inline(always)]
    pub fn has_found_nothing(&self) -> bool {
        self.times_empty > 0
    }

    /// The same for all small requests, which share their searches and their warp's sleep.
    #[inline(always)]
    pub fn rough_length(&self, heap: &impl Pages) -> u64 {
        self.sure_length.max((heap.geometry().page_quanta() / SMALL_SHARE).into())
    }

    #[inline(always)]
    pub fn run(&mut self, heap: &impl Pages, may_find_plain: bool) -> Found {
        let mut dead_ends = 0;
        self.has_descended = false;
        while dead_ends < MOST_DEAD_ENDS {
            if let Some(found) = self.step(heap, may_find_plain) {
                return found;
            }
            dead_ends += u32::from(!self.has_descended);
        }
        if runs::is_long(heap, &self.shape) { self.ask_runs(heap) } else { Found::DeadEnds }
    }

    /// Spares a long request the rest of the tree's doubts. Rivals have often yet to free the blocks
    /// that they replace, so among them it looks several times before it gives up.
    #[inline(never)]
    fn ask_runs(&mut self, heap: &impl Pages) -> Found {
        let _together = heap.together();
        let origin = self.origin & (heap.geometry().page_count().next_power_of_two() - 1);
        self.gap = runs::find(heap, &self.shape, origin);
        if self.gap.end != 0 {
            return if self.confirm(heap) { Found::Gap } else { Found::DeadEnds };
        }
        self.looks_in_vain += 1;
        if self.looks_in_vain < PATIENCE && waiting::seekers(heap) > 1 {
            return Found::DeadEnds;
        }
        self.times_empty += 1;
        Found::Nothing
    }

    /// Looks at the current node, and moves down or up.
    #[inline(never)]
    fn step(&mut self, heap: &impl Pages, may_find_plain: bool) -> Option<Found> {
        let (_together, mut doubts) = (heap.together(), 0);
        match self.at.level {
            PAGE => self.choose_in_page(heap),
            level if level == TOP.level => doubts = self.choose_region(heap),
            _ => self.choose_child(heap),
        }
        let Choice { rank, start: place, end, doubts: own_doubts } = self.scan.choice;
        if rank != NO_OPTION && end == 0 {
            // The top's children are all the regions.
            (self.at, self.has_descended) = (self.at.child(place), true);
            self.rewrite = own_doubts & (RISEN | FALLEN | self.doubts) != 0
                && !(self.has_rivals & self.is_small(heap));
            return None;
        }
        if rank != NO_OPTION {
            if may_find_plain & is_plain(heap, self.gap) {
                return Some(Found::Plain);
            }
            if self.confirm(heap) {
                return Some(Found::Gap);
            }
        } else if self.at == TOP {
            return (!self.persists(heap, doubts)).then_some(Found::Nothing);
        } else if !self.rewrite && self.at.level != PAGE {
            self.rewrite = true;
            return None;
        } else {
            if self.has_descended
                && let Some(until) = &mut self.tried_until
            {
                *until = heap.geometry().start_of(Node { index: self.at.index + 1, ..self.at });
            }
            self.rewrite = self.has_descended | (self.at.level != PAGE);
            self.at = if self.at.level == REGION { TOP } else { self.at.parent() };
            if self.has_rivals && self.tried_until.is_none() {
                // A rival may be at the same child, so another comes first in turn.
                let digits = (1 << ((self.at.level - 1) * FAN_SHIFT + 2)) - 1;
                self.origin ^=
                    scramble(self.origin + self.curiosity + heap.cx().thread() as u32) & digits;
            }
        }
        (self.curiosity, self.has_descended) = (self.curiosity.saturating_sub(1), false);
        None
    }

    /// Checks that the gap chosen starts where the hints say. Extents of one size are then placed
    /// end to end from there, so a gap holds as many of them in any order as it would in turn.
    #[inline(never)]
    fn confirm(&mut self, heap: &impl Pages) -> bool {
        // A heap that has shrunk may have hints from beyond its end.
        let end = heap.geometry().end();
        self.gap.end = self.gap.end.min(end);
        let is_sound = self.shape.fits(self.gap) && follows_a_block(heap, self.gap.start);
        if !is_sound {
            let before = if self.shape.fits(self.gap) { self.gap.start } else { end } - 1;
            self.resume_beside(heap, heap.geometry().split(before).0, Span::default());
        }
        is_sound
    }

    /// Decides whether to go on, once the regions promise nothing.
    #[inline(never)]
    fn persists(&mut self, heap: &impl Pages, doubts: u32) -> bool {
        let (cx, rises) = (heap.cx(), tree::rises(heap));
        if self.times_empty == 0 {
            self.rises_at_first = rises;
        }
        self.times_empty += 1;
        // Without frees the doubts run out. With them, they may come as fast as they are cleared. So
        // it gives up once the seekers together have had time to go through the heap.
        let seekers = waiting::seekers(heap).max(1);
        let pages = heap.geometry().page_count();
        let patience = divide(4 * pages, seekers).clamp(1, PATIENCE + pages / 4);
        let is_outrun = self.times_empty > patience
            && rises.wrapping_sub(self.rises_at_first)
                >= (self.times_empty / 2).max(seekers.min(pages));
        if self.tried_until.is_some() {
            return false;
        }
        if doubts & (RISEN | UNSEEN) != 0 && !is_outrun {
            (self.curiosity, self.doubts) = (CURIOSITY, RISEN | UNSEEN | FALLEN);
            if self.times_empty > 1 {
                // Another thread may be clearing the same doubt.
                self.origin = scramble(self.origin ^ cx.thread() as u32 ^ self.times_empty << 24);
                cx.pause(self.origin % 1024);
            }
            return true;
        }
        let is_over_aligned = self.sure_length != self.shape.length;
        (self.sure_length, self.tried_until) = (self.shape.length, Some(0));
        (self.origin, self.tightest_up_to, self.doubts) = (0, PAGE, 0);
        is_over_aligned
    }

    #[inline(never)]
    fn choose_in_page(&mut self, heap: &impl Pages) {
        let (page, quanta) = (Page(self.at.index), heap.geometry().page_quanta());
        let (state, summary) = (heap.state(page, Order::Relaxed), watch::summary_word(heap, page));
        let takes_first = self.is_small(heap);
        // A full slab lends nothing, not even its remainder.
        let is_full = state.is_full_slab();
        let is_worth_a_look = self.has_descended || self.is_promising(heap, state, summary);
        let has_gaps = !state.is_empty() & !is_full & (state.extent_quanta() < quanta);
        self.gap = Span::default();
        // Holding a page only to look would keep those who have found its gap from claiming it. And
        // the next gap is a few words away, while a measure reads them all.
        let together = heap.together();
        if is_worth_a_look & has_gaps & (takes_first | state.has(WATCHED)) {
            let bookmark = takes_first.then(|| Summary::bookmark(summary));
            self.gap = Walk::look(heap, page, state, bookmark, &self.shape).unwrap_or_default();
        }
        drop(together);
        if is_worth_a_look & (self.gap.end == 0) {
            self.gap = watch::measure(heap, Page(self.at.index), &self.shape).unwrap_or_default();
        }
        let rank = if is_full || self.gap.end == 0 { NO_OPTION } else { 0 };
        self.scan.choice = Choice { rank, end: 1, ..Choice::default() };
    }

    /// Judges a page that its zone has not chosen. A slab that is mostly live is left to its class.
    #[inline(always)]
    fn is_promising(&self, heap: &impl Pages, state: State, summary: u64) -> bool {
        let Summary { last, longest, .. } = Summary::of_page_word(summary);
        let room = longest.max(heap.geometry().page_quanta().saturating_sub(last));
        let is_spared = state.is_slab() & (2 * state.count() > state.slots());
        !(state.is_empty() | is_spared | state.has(WATCHED) & (u64::from(room) < self.shape.length))
    }

    #[inline(never)]
    fn choose_child(&mut self, heap: &impl Pages) {
        let (geometry, node) = (heap.geometry(), self.at);
        let (start, narrow) =
            (geometry.start_of(node), |quanta: u64| quanta.min(u32::MAX.into()) as u32);
        let first_aligned = self.shape.aligned(start) - start;
        let tried = self.tried_until.unwrap_or(0).saturating_sub(start);
        self.scan.wish = Wish {
            // No node is longer than 2^31 quanta.
            too_short: if first_aligned >> 31 == 0 {
                narrow(self.shape.length - 1)
            } else {
                u32::MAX
            },
            too_little: narrow(self.sure_length - 1),
            first_aligned: first_aligned as u32,
            align_mask: self.shape.align_mask as u32 & (u32::MAX >> 1),
            plain_length: 2 << geometry.quanta_shift(ZONE),
            doubts: if self.curiosity > 0 { self.doubts } else { 0 },
            first_in_turn: self.origin >> ((node.level - 1) * FAN_SHIFT),
            first_untried: narrow(tried >> geometry.quanta_shift(node.level - 1)),
            takes_tightest: node.level <= self.tightest_up_to,
        };
        self.scan.run(heap, node, self.rewrite);
        let (start, Choice { start: from, end, .. }) =
            (heap.geometry().start_of(self.at), self.scan.choice);
        self.gap = Span { start: start + u64::from(from), end: start + u64::from(end) };
    }

    /// Returns the regions' doubts.
    #[inline(never)]
    fn choose_region(&mut self, heap: &impl Pages) -> u32 {
        self.scan.choice.rank = NO_OPTION;
        let (mut index, mut taken_until, mut all_doubts) = (0, 0, 0);
        while index < heap.geometry().node_count(REGION) {
            let (cx, region) = (heap.cx(), Node { level: REGION, index });
            let word = heap.geometry().node_word(region);
            let (summary, doubts) = Summary::of_node_words(
                cx.load(word, Order::Relaxed),
                cx.load(word + 1, Order::Relaxed),
            );
            let count = heap.geometry().node_count(REGION);
            let first_in_turn =
                (self.origin >> (REGION * FAN_SHIFT)) & (count.next_power_of_two() - 1);
            let rank = 2 * (index + if index < first_in_turn { count } else { 0 });
            let is_doubtful = self.curiosity > 0 && doubts & self.doubts != 0;
            let end = heap.geometry().start_of(Node { index: index + 1, ..region });
            if (u64::from(summary.longest) >= self.sure_length || is_doubtful)
                && self.tried_until.is_none_or(|until| until < end)
                && rank + 1 < self.scan.choice.rank
            {
                self.scan.choice = Choice { rank: rank + 1, start: index, end: 0, doubts };
            }
            (all_doubts, index) = (all_doubts | doubts, index + 1);
            if !summary.is_blank() {
                let start = heap.geometry().start_of(region);
                let from = core::mem::replace(&mut taken_until, start + u64::from(summary.last));
                self.weigh_gap(heap, from, start + u64::from(summary.first), rank);
            }
        }
        self.weigh_gap(heap, taken_until, heap.geometry().end(), LAST_GAP);
        all_doubts
    }

    /// Weighs a gap that lies in no one region.
    #[inline(never)]
    fn weigh_gap(&mut self, heap: &impl Pages, start: u64, end: u64, rank: u32) {
        let gap = Span { start, end };
        let rank = if rank < PLAIN && is_plain(heap, gap) { PLAIN + rank } else { rank };
        if rank < self.scan.choice.rank && self.shape.fits(gap) {
            (self.scan.choice, self.gap) = (Choice { rank, start: 0, end: 1, doubts: 0 }, gap);
        }
    }
}

/// Whether a gap is sure to have an empty zone in it.
#[inline(always)]
fn is_plain(heap: &impl Pages, gap: Span) -> bool {
    gap.length() >> heap.geometry().quanta_shift(ZONE) >= 2
}
