//! One thread at a time deals with the host, and decides which zones are admitted next.

use super::admit;
use super::supply::{self, SETBACK, Setback};
use crate::creation::scatter::constants::FAN;
use crate::creation::scatter::layout::geometry::Growing;
use crate::creation::scatter::layout::reach::Reach;
use crate::creation::scatter::view::Pages;
use crate::platform::sealed::Sealed;
use crate::platform::{Context, Order, Update};

const TAKEN: u64 = 1;
/// The heap could not grow, so only a request that would be refused starts another.
const STALLED: u64 = 2;
/// The bits from this one on count the turns that have failed. The high half says how many pages the
/// latest of them needed.
const FAILURE: u32 = 4;

/// The pages that a request lacks, and up to which one it would like the heap to grow.
#[derive(Clone, Copy)]
pub struct Need {
    pub from: u32,
    pub until: u32,
    pub wished: u32,
}

impl Need {
    pub const NONE: Self = Self { from: 0, until: 0, wished: 0 };

    #[inline(always)]
    pub fn pages(self) -> u32 {
        self.until - self.from
    }
}

/// The word that says whose turn it is, and which turns have failed.
#[derive(Clone, Copy)]
pub struct Turn(u64);

impl Turn {
    #[inline(always)]
    pub fn read(heap: &impl Pages) -> Self {
        // Acquire: the reach of the turns that have ended.
        Self(heap.cx().load(heap.geometry().growing_word(Growing::Turn), Order::Acquire))
    }

    #[inline(always)]
    pub fn is_taken(self) -> bool {
        self.0 & TAKEN != 0
    }

    #[inline(always)]
    pub fn is_stalled(self) -> bool {
        self.0 & STALLED != 0
    }

    /// How many pages the latest turn lacked, if any has failed since an earlier look.
    #[inline(always)]
    pub fn failure_since(self, earlier: Self) -> Option<u32> {
        (self.0 as u32 / FAILURE != earlier.0 as u32 / FAILURE).then_some((self.0 >> 32) as u32)
    }

    /// Takes the turn if it is free, to grow the heap beyond `seen`. Returns whether that has failed.
    #[inline(never)]
    pub fn try_to_grow(self, heap: &impl Pages, seen: Reach, need: &Need) -> bool {
        let (cx, word) = (heap.cx(), heap.geometry().growing_word(Growing::Turn));
        // Acquire: whole turns may have passed since the word was read, and left it the same.
        if self.is_taken()
            || cx.compare_exchange(word, self.0, self.0 + TAKEN, Order::Acquire).is_err()
        {
            return false;
        }
        if heap.reach() != seen {
            end(heap, self.0);
            return false;
        }
        let wished = if self.is_stalled() { 0 } else { need.wished };
        match negotiate(heap, seen, &Need { wished, ..*need }) {
            Ok(until) => admit::open(heap, need.from, until),
            Err(setback) => {
                blame(heap, setback);
                let count = (self.0 as u32).wrapping_add(FAILURE);
                end(heap, u64::from(need.pages()) << 32 | u64::from(count) | STALLED);
                return true;
            }
        }
        false
    }
}

/// For the thread that has published a new reach.
#[inline(always)]
pub fn end_well(heap: &impl Pages) {
    let turn = heap.cx().load(heap.geometry().growing_word(Growing::Turn), Order::Relaxed);
    end(heap, turn & !(TAKEN | STALLED));
}

/// For a heap at its limit.
#[inline(always)]
pub fn stall(heap: &impl Pages) {
    heap.cx().send(heap.geometry().growing_word(Growing::Turn), Update::Or, STALLED);
}

#[inline(always)]
fn end(heap: &impl Pages, turn: u64) {
    // Release: the reach, and what was told to the host.
    heap.cx().store(heap.geometry().growing_word(Growing::Turn), turn, Order::Release);
}

#[inline(always)]
pub fn blame(heap: &impl Pages, setback: Setback) {
    heap.cx().supply().tell(SETBACK, setback as u64);
}

/// Gets memory for what is needed, and for as much of the wish as there is. Returns where that ends.
#[inline(never)]
fn negotiate(heap: &impl Pages, seen: Reach, need: &Need) -> Result<u32, Setback> {
    let supply = heap.cx().supply();
    let (limit, backed) = (supply::limit(supply), supply::backed(supply));
    // The spare addresses are for blocks that fit nowhere else.
    let is_within = need.until.max(seen.pages()) <= limit;
    let most = if is_within { limit } else { heap.geometry().planned_pages() };
    let in_zones = |pages: u32| pages.next_multiple_of(FAN).min(most);
    let (least, ready) =
        (in_zones(need.until), if backed < most { backed / FAN * FAN } else { most });
    if ready >= least {
        // Memory that is there already, as after a reset, is taken in long strides.
        return Ok(in_zones(need.wished.max(2 * need.from)).max(least).min(ready));
    }
    let mut until = in_zones(need.wished).max(least);
    loop {
        match supply::ask(supply, need.from..until, seen.pages()) {
            Err(Setback::Declined) if until > least => {
                until = least + (until - least) / 2 / FAN * FAN
            }
            outcome => return outcome.map(|()| until),
        }
    }
}
