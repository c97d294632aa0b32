//! How long a warp that keeps losing to rivals stays out of their way.

use super::rover;
use crate::creation::scatter::index::{tree, waiting};
use crate::creation::scatter::layout::bits::scramble;
use crate::creation::scatter::pages::Pages;
use crate::platform::sealed::Sealed;
use crate::platform::{Context, Lanes};

/// A warp sleeps up to this long for each rival that a page has. That doubles with each bad round,
/// since few of the pages may have room.
const NANOSECONDS_PER_RIVAL: u64 = 16;
/// The doubling ends at this long for each rival in the whole heap, about the time of one claim.
const MOST_NANOSECONDS_PER_RIVAL: u64 = 2048;
/// Times for each rival are in parts of a nanosecond, and a sleep is a random number of parts.
const PARTS: u32 = 256;
/// How long a seeker that has found the heap full waits for frees. One that has not must go on: in
/// a crowd its naps can add up to many times this although there is plenty of room.
const WEARY_NANOSECONDS: u32 = if cfg!(test) { 1 } else { 1 << 24 };
/// Any seeker gives up after losing this many rounds while others free, which takes seconds.
const MOST_LOST_ROUNDS: u32 = if cfg!(test) { 8 } else { 1 << 20 };

#[derive(Default)]
pub struct Backoff {
    /// The rounds in which a search lost and no lane was served, less those that served one.
    bad_rounds: u32,
    /// How long it has slept in all.
    nanoseconds: u32,
    lost_rounds: u32,
    rises_at_first: u32,
}

impl Backoff {
    #[inline(always)]
    pub fn ease(&mut self) {
        self.bad_rounds = self.bad_rounds.saturating_sub(1);
    }

    #[inline(always)]
    pub fn is_weary(&self) -> bool {
        self.nanoseconds >= WEARY_NANOSECONDS
    }

    /// Rivals that take slots cause no sleep, and could win each freed page for ever.
    #[inline(always)]
    pub fn is_starved(&self, heap: &impl Pages) -> bool {
        self.lost_rounds >= MOST_LOST_ROUNDS && tree::rises(heap) != self.rises_at_first
    }

    /// Sleeps for a random part of a time that follows the crowd, and so ends when that has gone.
    /// `own` are the seekers that are no rivals.
    #[inline(always)]
    pub fn sleep(&mut self, heap: &impl Pages, length: u64, own: Lanes, seed: u32) {
        self.bad_rounds = (self.bad_rounds + 1).min(24);
        if self.lost_rounds == 0 {
            waiting::count(heap, length, true);
            self.rises_at_first = tree::rises(heap);
        }
        self.lost_rounds = self.lost_rounds.saturating_add(1);
        let warp = scramble(heap.cx().thread() as u32 / 32);
        let part = scramble(warp ^ self.bad_rounds << 24 ^ seed) % PARTS;
        let on_one_page = (NANOSECONDS_PER_RIVAL * u64::from(PARTS)) << self.bad_rounds;
        let each = (on_one_page >> heap.geometry().page_count().ilog2())
            .min(MOST_NANOSECONDS_PER_RIVAL * u64::from(PARTS)) as u32;
        let mut slept = 0;
        loop {
            let rivals = rover::seekers(heap).saturating_sub(own.count());
            let due = u64::from(rivals) * u64::from(each * part) / u64::from(PARTS * PARTS);
            let due = due.min(1 << 30) as u32;
            if slept >= due {
                break;
            }
            // A GPU sleeps for a millisecond at most.
            let nap = (due - slept).min(due / 8 + 4096).min(1 << 19);
            heap.cx().pause(nap);
            slept += nap;
        }
        self.nanoseconds = self.nanoseconds.saturating_add(slept);
    }

    #[inline(always)]
    pub fn end(&self, heap: &impl Pages, length: u64) {
        if self.lost_rounds > 0 {
            waiting::count(heap, length, false);
        }
    }
}
