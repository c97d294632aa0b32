//! Reads an idle heap's metadata in place, of which an elastic heap has only some.

use core::ptr;

use super::Heap;
use crate::Elastic;
use crate::creation::scatter::elastic::{Presence, supply};
use crate::platform::sealed::Sealed;
use crate::policy::{Alignment, REGION_ALIGN, TRACKS, Track};

pub(super) struct Holes<'a, C: Elastic, A: Alignment> {
    heap: &'a Heap<'a, C, A>,
    base: usize,
    /// `None` for a heap that has all its memory.
    presence: Option<Presence>,
    /// All but the first, which has no holes.
    tracks: [Track; TRACKS - 1],
    /// So much of the data area is present from its start.
    front_bytes: usize,
}

impl<'a, C: Elastic, A: Alignment> Holes<'a, C, A> {
    /// `base` is the address of its header.
    #[inline(never)]
    pub fn of(heap: &'a Heap<'a, C, A>, base: usize) -> Self {
        let mut geometry = heap.geometry();
        if !C::innermost(&mut geometry).is_elastic() {
            return Self { heap, base, presence: None, tracks: Default::default(), front_bytes: 0 };
        }
        let presence = C::make_elastic(&mut geometry);
        let origin = presence.origin(C::innermost(&mut geometry));
        let tracks = core::array::from_fn(|index| {
            let track = supply::track(heap.cx.supply(), index as u32 + 1);
            Track { start: origin + track.start, end: origin + track.end, ..track }
        });
        let front_bytes = presence.reached_bytes(heap.cx);
        Self { heap, base, presence: Some(presence), tracks, front_bytes }
    }

    /// A word, or zero if it has no memory.
    pub fn read(&self, word: u32) -> u64 {
        assert!(word < self.heap.header.word_count());
        let is_in_hole = |track: &Track| {
            (track.start..track.end).contains(&word) && {
                let step = ((word - track.start) / track.step_words) as usize;
                !self.has_memory(step << track.step_shift)
            }
        };
        if self.tracks.iter().any(is_in_hole) {
            return 0;
        }
        let address = self.base + REGION_ALIGN + 8 * word as usize;
        // SAFETY: in the metadata, which is idle. A plain load is cached, unlike an atomic one.
        unsafe { ptr::with_exposed_provenance::<u64>(address).read() }
    }

    /// That of a fixed heap which ends where this one does.
    pub fn geometry(&self) -> C::Geometry {
        let planned = self.heap.geometry();
        self.presence.map_or(planned, |_| C::limited(&planned, self.end_bytes()))
    }

    /// How much of the data area the heap has.
    pub fn present_bytes(&self) -> usize {
        let end = self.end_bytes();
        let zone_bytes = self.presence.map_or(end.max(1), Presence::zone_bytes);
        let present = (0..end).step_by(zone_bytes).filter(|start| self.has_memory(*start));
        present.map(|start| zone_bytes.min(end - start)).sum()
    }

    pub fn has_memory(&self, offset: usize) -> bool {
        offset < self.front_bytes
            || self.presence.is_none_or(|presence| presence.has_memory(self.heap.cx, offset))
    }

    fn end_bytes(&self) -> usize {
        let end = |it: Presence| it.reach(self.heap.cx).pages() as usize * it.page_bytes();
        self.presence.map_or(usize::MAX, end).min(self.heap.header.data_bytes())
    }
}
