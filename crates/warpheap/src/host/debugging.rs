//! The host's side of the adaptors.

use core::ops::Range;
use std::vec::Vec;

use super::lazy_copy::LazyCopy;
use super::reserve::{CompatibleWith, Region};
use super::{Allocator, Error, Findings};
use crate::adaptors::{
    Adapted, Adaptor, Checking, Counter, Counts, Failure, Fault, FaultKind, Has, Injector, Leak,
};
use crate::policy::{Alignment, Creation};

/// These wait for running kernels, and each needs an [adaptor](crate::adaptors).
impl<C: Creation, R: CompatibleWith<C>, A: Alignment> Allocator<C, R, A> {
    /// What the heap has been asked, under [`Counted`](crate::Counted).
    pub fn counts<Depth>(&self) -> Result<Counts, Error>
    where
        C: Has<Counter, Depth>,
    {
        self.inspect(|metadata, _| Counts::read(metadata.skip(C::FIRST_WORD)))
    }

    /// Sets which requests [`Failing`](crate::Failing) refuses from now on.
    pub fn inject<Depth>(&mut self, failure: Failure) -> Result<(), Error>
    where
        C: Has<Injector, Depth>,
    {
        self.synchronize()?;
        let offset = self.metadata().start + 8 * C::FIRST_WORD as usize;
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
        let present = self.present_faults(&mut drop)?;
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
            C::live_blocks(metadata, geometry, &mut |block| blocks.push(block));
        })?;
        Ok(blocks)
    }

    /// The [`faults`](Self::faults), the [`leaks`](Self::leaks) in groups, and which checks were
    /// given up for lack of room.
    pub fn findings(&mut self) -> Result<Findings, Error>
    where
        C: Checking,
    {
        let (mut omissions, mut live) = (self.inspect(C::omissions)?, Vec::new());
        let present = self.present_faults(&mut |leak| live.push(leak))?;
        let faults = self.evidence.report(present);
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

impl<C: Creation, R: CompatibleWith<C>, A: Alignment> Allocator<C, R, A> {
    /// Those that the heap has traces of, and the number of others that it has counted.
    fn present_faults(&mut self, live: &mut dyn FnMut(Leak)) -> Result<(Vec<Fault>, u64), Error> {
        if !C::FINDS_FAULTS {
            return Ok((Vec::new(), 0));
        }
        self.region.synchronize()?;
        let (start, mut faults) = (self.data_area().start - self.base(), Vec::new());
        let bytes = start..start + self.current.data_bytes;
        let unlisted = self.inspect_idle(|metadata, geometry, present| {
            let readable =
                present.iter().map(|part| start + part.start..start + part.end).collect();
            // SAFETY: the exclusive borrow has ended every handle, and kernels have been waited for.
            let copy = unsafe { LazyCopy::new(&*self.region, bytes, readable) };
            let data = |offset| copy.word(offset / 8);
            let unlisted =
                C::faults(metadata, geometry, &data, &mut |fault| faults.push(fault), live);
            copy.finish().map(|()| unlisted)
        })??;
        Ok((faults, unlisted))
    }

    /// Before free memory is given back.
    pub(super) fn keep_faults_in_free_memory(&mut self) -> Result<(), Error> {
        let found_by_host =
            self.present_faults(&mut drop)?.0.into_iter().filter(|it| it.thread.is_none());
        let in_free_memory = found_by_host.filter(|it| it.kind == FaultKind::WriteAfterFree);
        in_free_memory.for_each(|fault| self.evidence.keep(fault));
        Ok(())
    }

    pub(super) fn keep_unreported_faults(&mut self) -> Result<(), Error> {
        let present = self.present_faults(&mut drop)?;
        self.evidence.keep_unreported(present);
        Ok(())
    }
}
