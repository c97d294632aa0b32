//! Questions about an idle heap.

use core::alloc::Layout;
use core::ops::Range;

use super::lazy_copy::LazyCopy;
use super::parts::Parts;
use super::reserve::CompatibleWith;
use super::{Allocator, Error, Explanation, HeapMap, Report};
use crate::platform::Snapshot;
use crate::policy::{Alignment, Audit, Available, Creation, Locate, Survey, Usage, aligned};

/// What lies at an address.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Location {
    /// A live block, with its whole extent: all that its owner may use.
    Block(Range<usize>),
    /// Part of the data area that no live block covers.
    Free,
    /// The heap's own bookkeeping.
    Metadata,
    /// Not this heap's memory.
    Foreign,
}

/// These wait for running kernels. Their answers are exact only if no other thread uses the heap
/// meanwhile.
impl<C: Creation, R: CompatibleWith<C>, A: Alignment> Allocator<C, R, A> {
    /// Counts the blocks of `layout` that the heap has room for. That many requests will all
    /// succeed, even if made at once. `Scatter` may serve more of a size that gets no slots. An
    /// elastic heap counts those that need no growth.
    #[doc(alias = "getAvailableSlots")]
    pub fn available(&self, layout: Layout) -> Result<u64, Error>
    where
        C: Available,
    {
        self.inspect(|metadata, geometry| {
            aligned::<A>(layout).map_or(0, |layout| C::available(metadata, geometry, layout))
        })
    }

    /// Checks all the metadata, and counts the live blocks.
    pub fn audit(&self) -> Result<Usage, Error>
    where
        C: Audit,
    {
        Ok(self.inspect(C::audit)??)
    }

    /// Says what lies at any address.
    pub fn locate(&self, address: usize) -> Result<Location, Error>
    where
        C: Locate,
    {
        let data = self.data_area();
        let has =
            |present: &Parts| present.iter().any(|part| part.contains(&(address - data.start)));
        self.inspect_parts(|metadata, geometry, present| match address {
            _ if data.contains(&address) && !has(present) => Location::Free,
            _ if data.contains(&address) => C::locate(metadata, geometry, address - data.start)
                .map_or(Location::Free, |block| {
                    Location::Block(data.start + block.start..data.start + block.end)
                }),
            _ if (self.base()..data.start).contains(&address) => Location::Metadata,
            _ => Location::Foreign,
        })
    }

    /// Sums up how the memory is used.
    pub fn report(&self) -> Result<Report, Error>
    where
        C: Survey,
    {
        self.inspect(Report::of::<C>)
    }

    /// Says in a sentence why a request for `layout` would be refused now.
    pub fn why_refused(&self, layout: Layout) -> Result<Explanation, Error>
    where
        C: Survey + Available,
    {
        let (report, room) = (self.report()?, self.available(layout)?);
        let growth = self.zones.map(|_| self.growth_failure().map(|it| std::format!("{it}")));
        Ok(Explanation { report, layout, room, growth })
    }

    /// Draws the heap.
    pub fn map(&self) -> Result<HeapMap, Error>
    where
        C: Survey,
    {
        self.inspect_parts(|metadata, geometry, present| {
            let bytes = present.last().map_or(0, |last| last.end);
            HeapMap::of::<C>(self.configuration(), bytes, metadata, geometry)
        })
    }

    pub(super) fn inspect<T>(
        &self,
        ask: impl FnOnce(Snapshot<'_>, &C::Geometry) -> T,
    ) -> Result<T, Error> {
        self.inspect_parts(|metadata, geometry, _| ask(metadata, geometry))
    }

    /// `ask` also gets the parts of the data area that the heap has.
    pub(super) fn inspect_parts<T>(
        &self,
        ask: impl FnOnce(Snapshot<'_>, &C::Geometry, &Parts) -> T,
    ) -> Result<T, Error> {
        self.synchronize()?;
        self.inspect_idle(ask)
    }

    /// The same, once kernels have been waited for, and whatever they have reported.
    pub(super) fn inspect_idle<T>(
        &self,
        ask: impl FnOnce(Snapshot<'_>, &C::Geometry, &Parts) -> T,
    ) -> Result<T, Error> {
        let present = self.present()?;
        // SAFETY: those parts have memory, and the metadata is written only atomically.
        let copy = unsafe {
            LazyCopy::new(&*self.region, self.metadata(), self.plan.metadata_parts(&present))
        };
        let read = |index| copy.word(index as usize);
        let answer = ask(
            Snapshot::new(&read, self.data_area().start),
            &self.geometry_of(&present),
            &present,
        );
        copy.finish().map(|()| answer)
    }

    /// For an elastic heap, that of a fixed one which ends where it does.
    pub(super) fn geometry_of(&self, present: &Parts) -> C::Geometry {
        match (self.zones, present.last()) {
            (Some(zones), Some(last)) => (zones.limited)(self.plan.geometry(), last.end),
            _ => self.current.geometry,
        }
    }
}
