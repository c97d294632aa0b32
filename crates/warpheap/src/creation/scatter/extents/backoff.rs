//! How long a warp that keeps losing to rivals stays out of their way.

use crate::creation::scatter::elastic;
use crate::creation::scatter::index::search::Search;
use crate::creation::scatter::index::{tree, waiting};
use crate::creation::scatter::layout::bits::scramble;
use crate::creation::scatter::pages::Pages;
use crate::platform::sealed::Sealed;
use crate::platform::{Context, Lanes};

/// A warp sleeps up to this long for each rival that a page has. That doubles with each bad round,
/// since few of the pages may have room.
const NANOSECONDS_PER_RIVAL: u64 = 16;
/// The doubling ends at this long for each rival in the whole heap.
const MOST_NANOSECONDS_PER_RIVAL: u64 = 256;
/// Times for each rival are in parts of a nanosecond, and a sleep is a random number of parts.
const PARTS: u32 = 256;
/// How long a seeker waits for frees, once it or a rival has found the heap full. Until then it must
/// go on: in a crowd its naps can add up to many times this although there is plenty of room.
const WEARY_NANOSECONDS: u32 = if cfg!(test) { 1 } else { 1 << 24 };
const LOSSES_BEFORE_STUCK: u32 = if cfg!(test) { 2 } else { 64 };
/// Any seeker gives up after losing this many rounds while others free, which takes seconds.
const MOST_LOST_ROUNDS: u32 = if cfg!(test) { 8 } else { 1 << 20 };

/// A seeker that has lost so many rounds goes before all that have yet to begin.
const ROUNDS_BEFORE_STARVING: u32 = if cfg!(test) { 2 } else { 3 };
/// They wait for it in so many naps of this length at most, since it may be waiting for their frees.
const MOST_NAPS: u32 = if cfg!(test) { 1 } else { 512 };
const NAP_NANOSECONDS: u32 = 1 << 14;

/// Lets the seekers that starve finish first. Their naps end as their rivals leave. In a heap that
/// has run out they need frees instead, which waiting would hold up.
#[inline(never)]
pub fn give_way(heap: &impl Pages) {
    let (_together, mut naps) = (heap.together(), 0);
    while naps < MOST_NAPS && waiting::does_any_starve(heap) && !waiting::has_any_run_out(heap) {
        heap.cx().pause(NAP_NANOSECONDS);
        naps += 1;
    }
}

#[derive(Default)]
pub struct Backoff {
    /// The rounds in which a search lost and no lane was served, less those that served one.
    bad_rounds: u32,
    /// How long it has slept since it last weighed giving up.
    nanoseconds: u32,
    /// The current sleep: its length in parts of parts of a nanosecond, and how long it has lasted.
    for_each_rival: u32,
    asleep: u32,
    lost_rounds: u32,
    lost_in_a_row: u32,
    rises_at_first: u32,
}

impl Backoff {
    #[inline(always)]
    pub fn ease(&mut self) {
        self.bad_rounds = self.bad_rounds.saturating_sub(1);
        self.lost_in_a_row = 0;
    }

    /// The groups of a warp claim in step, so they can defeat each other in the same way for ever.
    /// No sleep helps against that. Only the first group of a warp that is stuck may claim.
    #[inline(always)]
    pub fn is_stuck(&self) -> bool {
        self.lost_in_a_row >= LOSSES_BEFORE_STUCK
    }

    /// Its warp's blocks lie idle while it sleeps, and if all warps are like that, few ever free any.
    /// Rivals that take slots cause no sleep, but could win each freed page for ever. On a
    /// heap that has grown, the caller starts over.
    #[inline(never)]
    pub fn gives_up(&mut self, heap: &impl Pages, search: &Search) -> bool {
        tree::rises(heap) != self.rises_at_first
            && (self.lost_rounds >= MOST_LOST_ROUNDS || self.is_weary(heap, search))
            || elastic::has_outgrown(heap)
    }

    #[inline(always)]
    fn is_weary(&mut self, heap: &impl Pages, search: &Search) -> bool {
        let seems_full = self.nanoseconds >= WEARY_NANOSECONDS
            && (search.has_found_nothing()
                || waiting::has_run_out(heap, search.rough_length(heap)));
        // Rivals can hide all the room from a search. If it is enough for them all, the wait begins anew.
        seems_full && {
            self.nanoseconds = 0;
            waiting::are_too_many(heap, search.shape.length)
        }
    }

    /// Begins a sleep: a random part of a time that follows the crowd, and so ends when that has gone.
    #[inline(never)]
    pub fn lie_down(&mut self, heap: &impl Pages, search: &Search, seed: u32) {
        self.bad_rounds = (self.bad_rounds + 1).min(24);
        if self.lost_rounds == 0 {
            waiting::count(heap, search.shape.length, true);
            self.rises_at_first = tree::rises(heap);
        }
        self.lost_rounds = self.lost_rounds.saturating_add(1);
        if self.lost_rounds == ROUNDS_BEFORE_STARVING {
            waiting::count_starving(heap, true);
        }
        self.lost_in_a_row = self.lost_in_a_row.saturating_add(1);
        let warp = scramble(heap.cx().thread() as u32 / 32);
        let part = scramble(warp ^ self.bad_rounds << 24 ^ seed) % PARTS;
        let on_one_page = (NANOSECONDS_PER_RIVAL * u64::from(PARTS)) << self.bad_rounds;
        let each = (on_one_page >> heap.geometry().page_count().ilog2())
            .min(MOST_NANOSECONDS_PER_RIVAL * u64::from(PARTS)) as u32;
        self.for_each_rival = each * part;
        self.asleep = 0;
    }

    /// Sleeps a while, unless the sleep is over. `own` are the seekers that are no rivals.
    #[inline(never)]
    pub fn nap(&mut self, heap: &impl Pages, own: Lanes) -> bool {
        let rivals = waiting::seekers(heap).saturating_sub(own.count());
        let due = u64::from(rivals) * u64::from(self.for_each_rival) / u64::from(PARTS * PARTS);
        let due = due.min(1 << 30) as u32;
        // A GPU sleeps for a millisecond at most.
        let nap = due.saturating_sub(self.asleep).min(due / 8 + 4096).min(1 << 19);
        (self.asleep, self.nanoseconds) = (self.asleep + nap, self.nanoseconds.saturating_add(nap));
        if nap > 0 {
            heap.cx().pause(nap);
        }
        nap > 0
    }

    #[inline(always)]
    pub fn end(&self, heap: &impl Pages, search: &Search, is_refused: bool) {
        if self.lost_rounds >= ROUNDS_BEFORE_STARVING {
            waiting::count_starving(heap, false);
        }
        if self.lost_rounds > 0 {
            waiting::count(heap, search.shape.length, false);
            if is_refused & search.has_found_nothing() {
                waiting::note_run_out(heap, search.rough_length(heap));
            }
        }
    }
}
