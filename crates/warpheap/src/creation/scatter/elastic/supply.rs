//! The words in host memory through which kernels ask for pages and the host answers.
//!
//! Each word has one writer at a time: the host, or the thread whose turn it is. One ask is open at
//! most, and the host gives memory to all of its pages or to none.

use core::ops::Range;

use crate::platform::Context;
use crate::policy::{Plan, TRACKS, Track};

/// How many asks there have been.
pub const ASKED: u32 = 0;
/// The host's latest sign when a kernel stopped waiting for the next.
pub const ABANDONED: u32 = 1;
/// The latest [`Setback`], or zero.
pub const SETBACK: u32 = 2;
/// The pages that the latest ask is for. Some may have memory already.
pub const FROM: u32 = 3;
pub const UNTIL: u32 = 4;
/// The page at which the heap ended then.
pub const END: u32 = 5;
/// The latest ask that the host has dealt with; [`CLOSED`] once its thread has ended.
pub const ANSWERED: u32 = 8;
/// Every page below this one has memory.
pub const BACKED: u32 = 9;
/// How long a kernel waits for the next sign of the host, in nanoseconds.
pub const DEADLINE: u32 = 10;
/// The latest ask whose pages have got their memory.
pub const GRANTED: u32 = 11;
/// The host counts this up while it is at work.
pub const STEPS: u32 = 12;
/// For how many pages the heap may have memory.
pub const LIMIT: u32 = 13;
/// Two words for each track, counted from Scatter's first word.
const FIRST_TRACK: u32 = 16;
pub const WORDS: u32 = FIRST_TRACK + 2 * TRACKS as u32;

pub const CLOSED: u64 = u64::MAX;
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
pub fn backed(supply: impl Context) -> u32 {
    supply.hear(BACKED) as u32
}

#[inline(always)]
pub fn limit(supply: impl Context) -> u32 {
    supply.hear(LIMIT) as u32
}

#[inline(always)]
pub fn track(supply: impl Context, index: u32) -> Track {
    let [words, step] = [0, 1].map(|word| supply.hear(FIRST_TRACK + 2 * index + word));
    let [start, end, step_words, step_shift] =
        [words, words >> 32, step, step >> 32].map(|half| half as u32);
    Track { start, end, step_words, step_shift }
}

/// Has the host put memory behind some pages of a heap that ends at page `end`.
#[inline(never)]
pub fn ask(supply: impl Context, pages: Range<u32>, end: u32) -> Result<(), Setback> {
    // An earlier turn may have stopped waiting for its answer.
    wait(supply)?;
    supply.tell(FROM, pages.start.into());
    supply.tell(UNTIL, pages.end.into());
    supply.tell(END, end.into());
    supply.tell(ASKED, supply.hear(ASKED) + 1);
    wait(supply)?;
    if supply.hear(GRANTED) == supply.hear(ASKED) { Ok(()) } else { Err(Setback::Declined) }
}

/// Waits until no ask is open, unless the host is gone or silent for too long.
#[inline(never)]
fn wait(supply: impl Context) -> Result<(), Setback> {
    let (mut known, mut since, mut now) = (0, 0, 0);
    loop {
        let answered = supply.hear(ANSWERED);
        if answered >= supply.hear(ASKED) {
            return if answered == CLOSED { Err(Setback::Closed) } else { Ok(()) };
        }
        let sign = 1 + answered + supply.hear(STEPS);
        now = supply.clock(now);
        if sign != known {
            (known, since) = (sign, now);
        }
        // One deadline is enough for all the requests that a silent host leaves waiting.
        if (now.saturating_sub(since) >= supply.hear(DEADLINE)) | (supply.hear(ABANDONED) == sign) {
            supply.tell(ABANDONED, sign);
            return Err(Setback::Deadline);
        }
        supply.pause(2000);
    }
}

/// Readies the words of a new heap, which may have memory for `limit` pages.
pub fn set_up<G>(supply: impl Context, plan: &Plan<G>, limit: u32) {
    (0..WORDS).for_each(|word| supply.tell(word, 0));
    for (word, track) in (FIRST_TRACK..).step_by(2).zip(plan.tracks) {
        let [start, end] = [track.start, track.end].map(|word| word.saturating_sub(plan.origin));
        supply.tell(word, u64::from(end) << 32 | u64::from(start));
        supply.tell(word + 1, u64::from(track.step_shift) << 32 | u64::from(track.step_words));
    }
    supply.tell(DEADLINE, FIRST_DEADLINE);
    supply.tell(LIMIT, limit.into());
}

/// Before the host changes an idle heap's shape, which an open ask would know nothing of.
pub fn withdraw(supply: impl Context) {
    if supply.hear(ANSWERED) != CLOSED {
        supply.tell(ANSWERED, supply.hear(ASKED));
    }
}

/// The host's side: answers the open ask, and returns whether there was one.
///
/// `back` gets its pages and the heap's end, and says whether it has put memory behind them all.
#[cfg(any(feature = "std", test))]
pub fn answer(supply: impl Context, back: impl FnOnce(Range<u32>, u32) -> bool) -> bool {
    let ask = supply.hear(ASKED);
    if ask <= supply.hear(ANSWERED) {
        return false;
    }
    let [from, until, end] = [FROM, UNTIL, END].map(|word| supply.hear(word) as u32);
    if back(from..until, end) {
        supply.tell(GRANTED, ask);
    }
    supply.tell(ANSWERED, ask);
    true
}
