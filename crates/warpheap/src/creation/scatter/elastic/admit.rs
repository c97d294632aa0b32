//! The waiting warps share the work of admitting zones, a zone at a time.

use super::absence::set_absent;
use super::{supply, turn};
use crate::creation::scatter::layout::geometry::{Growing, Node, Shared, ZONE};
use crate::creation::scatter::layout::reach::Reach;
use crate::creation::scatter::pages::Pages;
use crate::platform::sealed::Sealed;
use crate::platform::{Context, Lanes, Order};
use crate::policy::TRACKS;

/// A zone to admit, below the one at which its batch ends.
#[derive(Clone, Copy)]
pub struct Task(pub u64);

impl Task {
    pub const NONE: Self = Self(0);

    #[inline(always)]
    fn zone(self) -> Node {
        Node { level: ZONE, index: self.0 as u32 }
    }

    #[inline(always)]
    fn until(self) -> u32 {
        (self.0 >> 32) as u32
    }

    #[inline(always)]
    pub fn is_some(self) -> bool {
        self.zone().index < self.until()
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

    /// Clears the zone's metadata. All of `group` make this call.
    ///
    /// `seen` may be from before an earlier batch. Its end is then too low only if this zone lies
    /// beyond the true one as well.
    #[inline(never)]
    pub fn clear(self, heap: &impl Pages, group: &Lanes, seen: Reach) {
        let (cx, geometry, zone) = (heap.cx(), heap.geometry(), self.zone());
        let mut track = if zone.index >= seen.end() {
            0
        } else if heap.state(zone.first_page(), Order::Relaxed).is_absent() {
            // The first track has the states, which say so.
            1
        } else {
            return;
        };
        while track < TRACKS as u32 {
            cx.wipe(supply::track(cx.supply(), track).words_for(geometry.bytes_of(zone)), *group);
            track += 1;
        }
    }

    /// For the group's leader, once that is done. The last of a batch publishes it.
    #[inline(never)]
    pub fn finish(self, heap: &impl Pages, seen: Reach) {
        let (cx, geometry, zone) = (heap.cx(), heap.geometry(), self.zone());
        if zone.index < seen.end() && heap.state(zone.first_page(), Order::Relaxed).is_absent() {
            set_absent(heap, zone, false);
        }
        // Both ways: the last one passes on what all the others have cleared.
        if cx.fetch_add(geometry.growing_word(Growing::Left), u64::MAX, Order::AcqRel) == 1 {
            let reach = Reach::new(self.until(), self.until().max(seen.end()));
            cx.store(geometry.shared_word(Shared::Reach), reach.0, Order::Release);
            turn::end_well(heap);
        }
    }
}

/// Offers a batch of zones, which have memory. The caller has the turn, and passes it on to them.
#[inline(always)]
pub fn open(heap: &impl Pages, from: u32, until: u32) {
    let (cx, geometry) = (heap.cx(), heap.geometry());
    cx.store(geometry.growing_word(Growing::Left), (until - from).into(), Order::Relaxed);
    let first = u64::from(until) << 32 | u64::from(from);
    cx.swap(geometry.growing_word(Growing::Task), first, Order::Release);
}
