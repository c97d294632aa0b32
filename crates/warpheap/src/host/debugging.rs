//! The host's side of the adaptors.

use core::ops::Range;
use std::vec::Vec;

use super::reserve::{CompatibleWith, Region};
use super::{Allocator, Error, Findings};
use crate::adaptors::{Adapted, Adaptor, Checking, Counting, Counts, Failure, Fault, Injecting};
use crate::policy::{Alignment, Creation};

/// These wait for running kernels, and each needs an [adaptor](crate::adaptors).
impl<C: Creation, R: CompatibleWith<C>, A: Alignment> Allocator<C, R, A> {
    /// What the heap has been asked, under [`Counted`](crate::Counted).
    pub fn counts(&self) -> Result<Counts, Error>
    where
        C: Counting,
    {
        self.inspect(|metadata, _| Counts::read(metadata.skip(C::COUNTS_WORD)))
    }

    /// Sets which requests [`Failing`](crate::Failing) refuses from now on.
    pub fn inject(&mut self, failure: Failure) -> Result<(), Error>
    where
        C: Injecting,
    {
        self.synchronize()?;
        let offset = self.metadata().start + 8 * C::RULE_WORD as usize;
        // SAFETY: the adaptor's own words, and the exclusive borrow has ended every handle.
        unsafe { self.region.write(offset, bytemuck::bytes_of(&failure.to_words())) }
    }

    /// The misuses that [`Checked`](crate::Checked) has found: the first 31 of each kind that
    /// kernels met, and all damage around live blocks and in freed ones.
    ///
    /// A reset forgets only those that this has already returned.
    pub fn faults(&mut self) -> Result<Vec<Fault>, Error>
    where
        C: Checking,
    {
        self.synchronize()?;
        let present = self.present_faults()?;
        Ok(self.evidence.report(present))
    }

    /// The blocks that are still live under [`Checked`](crate::Checked), in address order and with
    /// the sizes that were asked for.
    pub fn leaks(&self) -> Result<Vec<Range<usize>>, Error>
    where
        C: Checking,
    {
        let mut blocks = Vec::new();
        self.inspect(|metadata, geometry| {
            C::live_blocks(metadata, geometry, &mut |leak| blocks.push(leak.block));
        })?;
        Ok(blocks)
    }

    /// The [`faults`](Self::faults), the [`leaks`](Self::leaks) in groups, and which checks were
    /// given up for lack of room.
    pub fn findings(&mut self) -> Result<Findings, Error>
    where
        C: Checking,
    {
        let (faults, mut live) = (self.faults()?, Vec::new());
        let mut omissions = self.inspect(|metadata, geometry| {
            C::live_blocks(metadata, geometry, &mut |leak| live.push(leak));
            C::omissions(metadata, geometry)
        })?;
        omissions.unlisted_faults += self.evidence.unlisted;
        let has_queued_reset = *self.evidence.has_queued_reset.get_mut();
        Ok(Findings::new(faults, live, omissions, has_queued_reset))
    }
}

impl<X: Adaptor<C>, C: Creation, R: CompatibleWith<Adapted<X, C>>, A: Alignment>
    Allocator<Adapted<X, C>, R, A>
{
    /// Waits for running kernels, and reads the words of the outermost [`Adaptor`].
    pub fn adaptor_words(&self) -> Result<Vec<u64>, Error> {
        self.inspect(|metadata, _| (0..X::WORDS).map(|word| metadata.word(word)).collect())
    }
}
