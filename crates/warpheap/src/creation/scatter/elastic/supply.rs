//! The words in host memory through which kernels ask for zones and the host answers.
//!
//! Each word has one writer at a time: the host, or the thread whose turn it is.

use crate::platform::Context;
use crate::policy::{Plan, TRACKS, Track};

/// The latest ask: a serial number above the number of zones that it wants memory for.
pub const ASKED: u32 = 0;
/// The host's latest sign when a kernel stopped waiting for the next.
pub const ABANDONED: u32 = 1;
/// The latest [`Setback`], or zero.
pub const SETBACK: u32 = 2;
/// The latest ask that the host has done what it could for; [`CLOSED`] once its thread has ended.
pub const ANSWERED: u32 = 8;
/// Every zone below this one has memory.
pub const BACKED: u32 = 9;
/// How long a kernel waits for the next sign of the host, in nanoseconds.
pub const DEADLINE: u32 = 10;
/// Two words for each track, counted from Scatter's first word.
const FIRST_TRACK: u32 = 16;
pub const WORDS: u32 = FIRST_TRACK + 2 * TRACKS as u32;

pub const CLOSED: u64 = u64::MAX;
pub const ZONE_BITS: u32 = 24;
const FIRST_DEADLINE: u64 = 2_000_000_000;

/// Why the heap did not grow.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u32)]
pub enum Setback {
    Limit = 1,
    /// The host has answered without the memory.
    Declined,
    Closed,
    Deadline,
}

#[inline(always)]
fn zones_of(ask: u64) -> u32 {
    ask as u32 % (1 << ZONE_BITS)
}

#[inline(always)]
pub fn backed(supply: impl Context) -> u32 {
    supply.hear(BACKED) as u32
}

#[inline(always)]
pub fn track(supply: impl Context, index: u32) -> Track {
    let [words, step] = [0, 1].map(|word| supply.hear(FIRST_TRACK + 2 * index + word));
    let [start, end, step_words, step_shift] =
        [words, words >> 32, step, step >> 32].map(|half| half as u32);
    Track { start, end, step_words, step_shift }
}

/// Asks for so many zones, unless an ask for as many is still open. Returns the ask.
#[inline(always)]
pub fn ask(supply: impl Context, zones: u32) -> u64 {
    let latest = supply.hear(ASKED);
    if zones_of(latest) >= zones && supply.hear(ANSWERED) < latest {
        return latest;
    }
    let next = ((latest >> ZONE_BITS) + 1) << ZONE_BITS | u64::from(zones);
    supply.tell(ASKED, next);
    next
}

/// Waits until `goal` zones have memory, the host has answered, or it has been silent for too long.
/// Returns what to blame if fewer have.
#[inline(never)]
pub fn wait(supply: impl Context, ask: u64, goal: u32) -> Setback {
    let (mut known, mut since, mut now) = (0, 0, 0);
    loop {
        let answered = supply.hear(ANSWERED);
        let zones = backed(supply);
        if (answered >= ask) | (zones >= goal) {
            return if answered == CLOSED { Setback::Closed } else { Setback::Declined };
        }
        let sign = answered & (u64::MAX << ZONE_BITS) | u64::from(zones);
        now = supply.clock(now);
        if sign != known {
            (known, since) = (sign, now);
        }
        // One deadline is enough for all the requests that a silent host leaves waiting.
        if (now.saturating_sub(since) >= supply.hear(DEADLINE)) | (supply.hear(ABANDONED) == sign) {
            supply.tell(ABANDONED, sign);
            return Setback::Deadline;
        }
        supply.pause(2000);
    }
}

/// Readies the words of a new heap.
pub fn set_up(supply: impl Context, tracks: [Track; TRACKS]) {
    (0..WORDS).for_each(|word| supply.tell(word, 0));
    for (word, track) in (FIRST_TRACK..).step_by(2).zip(tracks) {
        supply.tell(word, u64::from(track.end) << 32 | u64::from(track.start));
        supply.tell(word + 1, u64::from(track.step_shift) << 32 | u64::from(track.step_words));
    }
}

/// [`set_up`] for a heap of this plan, with the deadline that holds until another is set.
pub fn set_up_for<G>(supply: impl Context, plan: &Plan<G>) {
    let from_origin = |track: Track| {
        let [start, end] = [track.start, track.end].map(|word| word.saturating_sub(plan.origin));
        Track { start, end, ..track }
    };
    set_up(supply, plan.tracks.map(from_origin));
    supply.tell(DEADLINE, FIRST_DEADLINE);
}

/// Before an idle heap loses the memory from this zone on.
pub fn withdraw(supply: impl Context, zones: u32) {
    // An ask for the future would bring the memory back.
    if supply.hear(ANSWERED) != CLOSED {
        supply.tell(ANSWERED, supply.hear(ASKED));
    }
    supply.tell(BACKED, zones.into());
}

/// The host's side: answers the open ask, and returns whether there was one.
///
/// `back` puts memory behind the first few of some zones, and returns where those end.
#[cfg(any(feature = "std", test))]
pub fn answer(
    supply: impl Context,
    back: impl FnMut(core::ops::Range<u32>) -> Option<u32>,
) -> bool {
    let ask = supply.hear(ASKED);
    if ask <= supply.hear(ANSWERED) {
        return false;
    }
    fill(supply, zones_of(ask), back);
    supply.tell(ANSWERED, ask);
    true
}

/// Backs so many zones, or as many as `back` can.
#[cfg(any(feature = "std", test))]
pub fn fill(
    supply: impl Context,
    goal: u32,
    mut back: impl FnMut(core::ops::Range<u32>) -> Option<u32>,
) {
    while backed(supply) < goal
        && let Some(zones) = back(backed(supply)..goal)
    {
        supply.tell(BACKED, zones.into());
    }
}
