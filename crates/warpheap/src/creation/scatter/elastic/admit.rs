//! The waiting warps share the work of admitting zones, a zone at a time.

use super::absence::make_present;
use super::{supply, turn};
use crate::creation::scatter::constants::FAN;
use crate::creation::scatter::layout::geometry::{Growing, Shared};
use crate::creation::scatter::layout::reach::Reach;
use crate::creation::scatter::view::Pages;
use crate::platform::sealed::Sealed;
use crate::platform::{Context, Lanes, Order};
use crate::policy::TRACKS;

/// A zone to admit, below the page at which its batch ends.
#[derive(Clone, Copy)]
pub struct Task(pub u64);

impl Task {
    pub const NONE: Self = Self(0);

    #[inline(always)]
    fn zone(self) -> u32 {
        self.0 as u32
    }

    #[inline(always)]
    fn until(self) -> u32 {
        (self.0 >> 32) as u32
    }

    #[inline(always)]
    pub fn is_some(self) -> bool {
        self.zone() < self.until().div_ceil(FAN)
    }

    #[inline(always)]
    pub fn draw(heap: &impl Pages) -> Self {
        let (cx, word) = (heap.cx(), heap.geometry().growing_word(Growing::Task));
        if !Self(cx.load(word, Order::Relaxed)).is_some() {
            return Self::NONE;
        }
        // Acquire: the zones' memory, and the count of those left.
        Self(cx.fetch_add(word, 1, Order::Acquire))
    }

    /// Clears the metadata of the zone's new pages. All of `group` make this call.
    #[inline(never)]
    pub fn clear(self, heap: &impl Pages, group: &Lanes) {
        let (cx, geometry, first) = (heap.cx(), heap.geometry(), self.zone() * FAN);
        // The first track has the states, which say that a zone is absent.
        let (mut track, start) = match self.is_absent(heap) {
            true => (1, first),
            false => (0, first.max(reach_in_batch(heap).pages())),
        };
        let at = |page: u32| (page as usize) << geometry.page_shift();
        let end = self.until().min(first + FAN);
        while track < TRACKS as u32 && start < end {
            cx.wipe(supply::track(cx.supply(), track).words_for(at(start)..at(end)), *group);
            track += 1;
        }
    }

    #[inline(always)]
    fn is_absent(self, heap: &impl Pages) -> bool {
        let first = self.zone() * FAN;
        first < reach_in_batch(heap).pages() && heap.state(first).is_absent()
    }

    /// For the group's leader, once that is done. The last of a batch publishes it.
    #[inline(never)]
    pub fn finish(self, heap: &impl Pages) {
        let (cx, geometry) = (heap.cx(), heap.geometry());
        if self.is_absent(heap) {
            make_present(heap, self.zone());
        }
        // Both ways: the last one passes on what all the others have cleared.
        if cx.fetch_add(geometry.growing_word(Growing::Left), u64::MAX, Order::AcqRel) == 1 {
            publish(heap, self.until());
        }
    }
}

/// It cannot change while a task is open, and drawing one has acquired it.
#[inline(always)]
fn reach_in_batch(heap: &impl Pages) -> Reach {
    Reach(heap.cx().load(heap.geometry().shared_word(Shared::Reach), Order::Relaxed))
}

#[inline(never)]
fn publish(heap: &impl Pages, until: u32) {
    let old = reach_in_batch(heap);
    let (mut front, pages) = (old.front(), until.max(old.pages()));
    while front < old.end() && !heap.state(front * FAN).is_absent() {
        front += 1;
    }
    let reach = old.then(if front < old.end() { front } else { pages.div_ceil(FAN) }, pages);
    heap.cx().store(heap.geometry().shared_word(Shared::Reach), reach.0, Order::Release);
    turn::end_well(heap);
}

/// Offers the zones of some pages, which have memory. The caller has the turn, and passes it on to them.
#[inline(always)]
pub fn open(heap: &impl Pages, from: u32, until: u32) {
    let (cx, geometry) = (heap.cx(), heap.geometry());
    let zones = until.div_ceil(FAN) - from / FAN;
    cx.store(geometry.growing_word(Growing::Left), zones.into(), Order::Relaxed);
    let first = u64::from(until) << 32 | u64::from(from / FAN);
    cx.swap(geometry.growing_word(Growing::Task), first, Order::Release);
}
