//! One thread at a time deals with the host, and decides which zones are admitted next.

use super::pressure::Urge;
use super::supply::{self, SETBACK, Setback};
use super::{admit, reach};
use crate::creation::scatter::layout::bits::power_of_two_within;
use crate::creation::scatter::layout::geometry::{Growing, ZONE};
use crate::creation::scatter::layout::reach::Reach;
use crate::creation::scatter::pages::Pages;
use crate::platform::sealed::Sealed;
use crate::platform::{Context, Order};

const TAKEN: u64 = 1;
/// The latest turn failed, so only a request that would be refused starts another.
const STALLED: u64 = 2;
const FAILURE: u64 = 4;

/// The word that says whose turn it is, with a count of the turns that have failed.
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

    #[inline(always)]
    pub fn has_failed_since(self, earlier: Self) -> bool {
        self.0 / FAILURE != earlier.0 / FAILURE
    }

    /// Takes the turn if it is free, to grow the heap beyond `seen`.
    #[inline(never)]
    pub fn try_to_grow(self, heap: &impl Pages, seen: Reach, urge: Urge) {
        let (cx, word) = (heap.cx(), heap.geometry().growing_word(Growing::Turn));
        // Acquire: whole turns may have passed since the word was read, and left it the same.
        if self.is_taken()
            || cx.compare_exchange(word, self.0, self.0 + TAKEN, Order::Acquire).is_err()
        {
            return;
        }
        if reach(cx, heap.geometry()) != seen {
            return end(heap, self.0);
        }
        match negotiate(heap, seen.front(), urge) {
            Ok(until) => admit::open(heap, seen.front(), until),
            Err(setback) => {
                blame(heap, setback);
                end(heap, (self.0 | STALLED) + FAILURE);
            }
        }
    }
}

/// For the thread that has published a new reach.
#[inline(always)]
pub fn end_well(heap: &impl Pages) {
    let turn = heap.cx().load(heap.geometry().growing_word(Growing::Turn), Order::Relaxed);
    end(heap, turn & !(TAKEN | STALLED));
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

/// The least step by which a heap of so many zones grows. The host keeps as much ready beyond it.
#[inline(always)]
fn step_from(zones: u32) -> u32 {
    zones + zones / 6 + 1
}

/// Gets memory for what the waiting requests want. Returns up to which zone to admit.
#[inline(never)]
fn negotiate(heap: &impl Pages, front: u32, urge: Urge) -> Result<u32, Setback> {
    let (geometry, supply) = (heap.geometry(), heap.cx().supply());
    let limit = geometry.planned().node_count(ZONE);
    if front == limit {
        return Err(Setback::Limit);
    }
    let wanted = heap.cx().load(geometry.growing_word(Growing::Wanted), Order::Relaxed);
    let zones = (wanted >> geometry.quanta_shift(ZONE)).min((limit - front - 1).into());
    let goal = front + zones as u32 + 1;
    // Tickets scatter over a power of two, so a smaller step would give them no more room.
    let spread = if urge == Urge::Cramped { 2 * power_of_two_within(front) } else { 0 };
    let least = goal.max(step_from(front)).max(spread).min(limit);
    let mut setback = None;
    if supply::backed(supply) < goal {
        let ask = supply::ask(supply, step_from(least).min(limit));
        setback = Some(supply::wait(supply, ask, least));
    }
    let backed = supply::backed(supply);
    if let Some(setback) = setback.filter(|_| backed <= front) {
        return Err(setback);
    }
    // Memory that is there already, as after a reset, is taken in long strides.
    let is_plenty = step_from(2 * front).min(limit) <= backed;
    let until = if is_plenty { least.max(2 * front) } else { least }.min(backed);
    let ready = step_from(until).max(spread).min(limit);
    if backed < ready {
        supply::ask(supply, ready);
    }
    Ok(until)
}
