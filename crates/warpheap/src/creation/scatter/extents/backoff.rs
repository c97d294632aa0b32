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
/// A lost round counts as this long a wait. Rivals that take slots are not seekers, and cause no sleep.
const NANOSECONDS_PER_ROUND: u32 = 4096;
/// Far longer than a crowd takes to share out room that is there.
const WEARY_NANOSECONDS: u32 = if cfg!(test) { 8 * NANOSECONDS_PER_ROUND } else { 1 << 27 };

#[derive(Default)]
pub struct Backoff {
    /// The rounds in which a search lost and no lane was served, less those that served one.
    bad_rounds: u32,
    /// How long it has waited in all.
    nanoseconds: u32,
    rises_at_first: u32,
    is_counted: bool,
}

impl Backoff {
    #[inline(always)]
    pub fn ease(&mut self) {
        self.bad_rounds = self.bad_rounds.saturating_sub(1);
    }

    /// Whether it has long been waiting for room that others free. Its warp's blocks lie idle
    /// meanwhile, so if all warps went on waiting, few would ever free any.
    #[inline(always)]
    pub fn is_weary(&self, heap: &impl Pages) -> bool {
        self.nanoseconds >= WEARY_NANOSECONDS && tree::rises(heap) != self.rises_at_first
    }

    /// Sleeps for a random part of a time that follows the crowd, and so ends when that has gone.
    /// `own` are the seekers that are no rivals.
    #[inline(always)]
    pub fn sleep(&mut self, heap: &impl Pages, length: u64, own: Lanes, seed: u32) {
        self.bad_rounds = (self.bad_rounds + 1).min(24);
        self.nanoseconds = self.nanoseconds.saturating_add(NANOSECONDS_PER_ROUND);
        if !core::mem::replace(&mut self.is_counted, true) {
            waiting::count(heap, length, true);
            self.rises_at_first = tree::rises(heap);
        }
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
            if slept >= due || self.is_weary(heap) {
                break;
            }
            // A GPU sleeps for a millisecond at most.
            let nap = (due - slept).min(due / 8 + 4096).min(1 << 19);
            heap.cx().pause(nap);
            (slept, self.nanoseconds) = (slept + nap, self.nanoseconds.saturating_add(nap));
        }
    }

    #[inline(always)]
    pub fn end(&self, heap: &impl Pages, length: u64) {
        if self.is_counted {
            waiting::count(heap, length, false);
        }
    }
}
