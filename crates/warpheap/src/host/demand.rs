//! What kernels have asked of a heap: how much at most, and what it could not give.

use super::refusals::{Refusals, TALLY};
use super::reserve::{CompatibleWith, Region};
use super::{Allocator, Error};
use crate::heap::TALLY_WORDS;
use crate::heap::refusals::{COUNT, LARGEST};
use crate::policy::{Alignment, Creation, HighWater};

impl<C: Creation, R: CompatibleWith<C>, A: Alignment> Allocator<C, R, A> {
    /// Waits for running kernels, and returns the refusals since the last such call.
    ///
    /// Every call that returned an error or null for want of room counts once, whatever the
    /// policy. Resets and resizes lose none.
    pub fn take_refusals(&mut self) -> Result<Refusals, Error> {
        self.synchronize()?;
        let refusals = self.untaken_refusals()?;
        // SAFETY: in the header's part of the region, and the exclusive borrow has ended every handle.
        unsafe { self.region.zero(TALLY.start, TALLY.len()) }?;
        self.inherited_refusals = Refusals::default();
        Ok(refusals)
    }

    /// Waits for running kernels, and returns the most bytes that were in use at any one moment
    /// since the heap was created or reset.
    ///
    /// `Scatter` counts whole pages, from a page's first block until its last is freed. The
    /// metadata is not included.
    #[doc(alias = "peak")]
    pub fn high_water_mark(&self) -> Result<usize, Error>
    where
        C: HighWater,
    {
        self.inspect(C::high_water_mark)
    }

    /// No kernel may be running.
    pub(super) fn untaken_refusals(&self) -> Result<Refusals, Error> {
        let (mut words, inherited) = ([0; TALLY_WORDS as usize], self.inherited_refusals);
        // SAFETY: in the header's part of the region, and written only atomically.
        unsafe { self.region.read(TALLY.start, &mut words) }?;
        Ok(Refusals {
            count: inherited.count + words[COUNT as usize],
            largest: inherited.largest.max(words[LARGEST as usize] as usize),
        })
    }
}
