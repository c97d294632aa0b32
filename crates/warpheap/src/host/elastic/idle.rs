//! Which zones of an idle elastic heap are present, and changing that.

use core::ops::Range;
use core::ptr::{self, NonNull};
use std::vec;

use super::zones::Zones;
use crate::creation::scatter::layout::reach::Reach;
use crate::creation::scatter::layout::state::State;
use crate::host::lazy_copy::LazyCopy;
use crate::host::parts::{Parts, change_all, common, first, joined};
use crate::host::reserve::{CompatibleWith, Region};
use crate::host::{Allocator, Error};
use crate::platform::{Context, Native};
use crate::policy::{Alignment, Creation, REGION_ALIGN, in_region};

impl<C: Creation, R: CompatibleWith<C>, A: Alignment> Allocator<C, R, A> {
    /// The parts of the data area that an idle heap has.
    pub(in crate::host) fn present(&self) -> Result<Parts, Error> {
        let Some(zones) = &self.zones else { return Ok(first(self.current.data_bytes)) };
        let mut word = [0];
        // SAFETY: metadata that always has memory, and is written only atomically.
        unsafe { self.region.read(REGION_ALIGN + 8 * zones.reach_word as usize, &mut word) }?;
        let reach = Reach(word[0]);
        let end = (reach.pages() as usize * zones.page_bytes()).min(self.plan.data_bytes());
        let size = |count: u32| (count as usize * zones.bytes).min(end);
        let parts = self
            .plan
            .metadata_parts(&[0..size(reach.front()), size(reach.end())..size(reach.end())]);
        // SAFETY: as above.
        let copy = unsafe { LazyCopy::new(&*self.region, self.metadata(), parts) };
        let beyond = (reach.front()..reach.end()).map(|zone| size(zone)..size(zone + 1));
        let state = |zone: &Range<usize>| {
            copy.word(self.plan.tracks[0].words_for(zone.clone()).start as usize)
        };
        let islands = beyond.filter(|zone| !State(state(zone)).is_absent());
        let present = joined(first(size(reach.front())).into_iter().chain(islands));
        copy.finish().map(|()| present)
    }

    /// Gives back each zone of an idle elastic heap that has nothing `used`, and lies beyond the first
    /// `spared` bytes.
    pub(in crate::host) fn keep_zones(&mut self, used: Parts, spared: usize) -> Result<(), Error> {
        let (Some(zones), present) = (self.zones, self.present()?) else { return Ok(()) };
        let spared = spared.max(1).next_multiple_of(zones.bytes);
        // The zone in which the limit lies is whole only while the heap reaches beyond that.
        let most = if self.plan.is_spread(&used) { usize::MAX } else { self.plan.budgeted_bytes() };
        let needed = joined(used.into_iter().chain(first(spared)));
        let is_kept = |zone: &_| touches(&present, zone) && touches(&needed, zone);
        let kept = common(&joined(zones.up_to_the_last(&present).filter(is_kept)), &first(most));
        self.change_zones(zones, &present, &kept)?;
        self.keep_memory(kept, spared)
    }

    /// Gives back the memory of all but what an idle heap `has`, and what is ready among its first
    /// `spared` bytes. One that reaches into its spare addresses has nothing to spare.
    pub(in crate::host) fn keep_memory(&mut self, has: Parts, spared: usize) -> Result<(), Error> {
        let Some(supplier) = &self.region.supplier else { return Ok(()) };
        let most = if self.plan.is_spread(&has) { 0 } else { self.plan.budgeted_bytes() };
        let ready =
            first(spared.max(supplier.ahead_bytes()).min(supplier.backed_bytes()).min(most));
        // SAFETY: the exclusive borrow has ended every handle, and the heap has only those parts.
        unsafe { supplier.keep_only(joined(has.into_iter().chain(ready))) }
    }

    /// Adds to an idle elastic heap its first `bytes` bytes, which a supplier has backed.
    pub(in crate::host) fn admit_zones(&mut self, bytes: usize) -> Result<(), Error> {
        let (Some(zones), present) = (self.zones, self.present()?) else { return Ok(()) };
        let wanted = joined(present.iter().cloned().chain(first(bytes)));
        let added = zones.up_to_the_last(&wanted);
        for part in joined(added.filter(|zone| touches(&wanted, zone) && !touches(&present, zone)))
        {
            // The first track has the states, which say that a zone among the others is absent.
            let is_absent = part.end <= present[present.len() - 1].end;
            for track in &self.plan.tracks[usize::from(is_absent)..] {
                let words = in_region(track.words_for(part.clone()));
                if !words.is_empty() {
                    // SAFETY: it has memory, and no use yet.
                    unsafe { self.region.zero(words.start, words.len()) }?;
                }
            }
        }
        self.change_zones(zones, &present, &wanted)
    }

    /// Makes the index and the reach say that the heap has the `wanted` parts, not the `present` ones.
    fn change_zones(
        &mut self,
        zones: Zones<C::Geometry>,
        present: &Parts,
        wanted: &Parts,
    ) -> Result<(), Error> {
        let plan = self.plan;
        let index_end = REGION_ALIGN + 8 * zones.index_words as usize;
        let parts = joined(
            plan.metadata_parts(present)
                .into_iter()
                .map(|part| part.start..part.end.min(index_end)),
        );
        let mut words = vec![0; index_end / 8];
        for part in &parts {
            // SAFETY: it has memory, and the exclusive borrow has ended every handle.
            unsafe { self.region.read(part.start, &mut words[part.start / 8..part.end / 8]) }?;
        }
        let index = NonNull::from(&mut words[REGION_ALIGN / 8..]).cast();
        // SAFETY: the words are borrowed until the last use of this.
        let cx =
            unsafe { Native::new(index, zones.index_words, ptr::null_mut()) }.skip(plan.origin);
        let zone = |index: u32| {
            let start = index as usize * zones.bytes;
            [present, wanted].map(|parts| touches(parts, &(start..start + zones.bytes)))
        };
        let (count, reach) = (zones.up_to_the_last(present).count(), zones.reach_of(wanted).1);
        (zones.change)(cx, *plan.geometry(), count as u32, Reach(reach), &zone);

        let bytes = bytemuck::cast_slice::<u64, u8>(&words);
        // SAFETY: as for the reads.
        change_all(&parts, |part| unsafe { self.region.write(part.start, &bytes[part]) })
    }
}

fn touches(parts: &[Range<usize>], zone: &Range<usize>) -> bool {
    let next = parts.get(parts.partition_point(|part| part.end <= zone.start));
    next.is_some_and(|part| part.start < zone.end)
}
