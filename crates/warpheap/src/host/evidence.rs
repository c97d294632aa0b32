//! Keeps the faults whose traces the host is about to wipe out, until they have been reported.

use core::sync::atomic::AtomicBool;
use std::collections::HashSet;
use std::vec::Vec;

use super::lazy_copy::LazyCopy;
use super::reserve::{CompatibleWith, Region};
use super::{Allocator, Error};
use crate::policy::fault::{Fault, FaultKind, LISTED_OF_A_KIND};
use crate::policy::{Alignment, Creation};

#[derive(Default)]
pub(super) struct Evidence {
    kept: Vec<Fault>,
    pub unlisted: u64,
    /// What the latest report since the last reset had.
    reported: Reported,
    /// Whether a stream may have reset the heap, which the host cannot look into first.
    pub has_queued_reset: AtomicBool,
}

#[derive(Default)]
struct Reported {
    /// So many of the first that are kept, and of the others.
    kept: (usize, u64),
    /// Those that the heap had traces of, and the number of others that it had counted.
    present: (HashSet<Fault>, u64),
}

impl Evidence {
    /// Returns the kept faults and the heap's own.
    pub fn report(&mut self, (present, unlisted): (Vec<Fault>, u64)) -> Vec<Fault> {
        let known = HashSet::from_iter(present.iter().cloned());
        let kept = Vec::from_iter(self.kept.iter().filter(|fault| !known.contains(fault)).cloned());
        self.reported =
            Reported { kept: (self.kept.len(), self.unlisted), present: (known, unlisted) };
        [kept, present].concat()
    }

    fn keep(&mut self, fault: Fault) {
        let of_its_kind = self.kept.iter().filter(|kept| kept.kind == fault.kind);
        if of_its_kind.clone().all(|kept| *kept != fault) {
            match of_its_kind.count() < LISTED_OF_A_KIND as usize {
                true => self.kept.push(fault),
                false => self.unlisted += 1,
            }
        }
    }
}

impl<C: Creation, R: CompatibleWith<C>, A: Alignment> Allocator<C, R, A> {
    /// Those that the heap has traces of, and the number of others that it has counted.
    pub(super) fn present_faults(&mut self) -> Result<(Vec<Fault>, u64), Error> {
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
            let unlisted = C::faults(metadata, geometry, &data, &mut |fault| faults.push(fault));
            copy.finish().map(|()| unlisted)
        })??;
        Ok((faults, unlisted))
    }

    /// Before free memory is given back.
    pub(super) fn keep_faults_in_free_memory(&mut self) -> Result<(), Error> {
        let found_by_host = self.present_faults()?.0.into_iter().filter(|it| it.thread.is_none());
        let in_free_memory = found_by_host.filter(|it| it.kind == FaultKind::WriteAfterFree);
        in_free_memory.for_each(|fault| self.evidence.keep(fault));
        Ok(())
    }

    /// Before all blocks go. The faults that have been reported go with them.
    pub(super) fn keep_unreported_faults(&mut self) -> Result<(), Error> {
        let (faults, unlisted) = self.present_faults()?;
        let evidence = &mut self.evidence;
        let Reported { kept, present } = core::mem::take(&mut evidence.reported);
        evidence.kept.drain(..kept.0);
        evidence.unlisted = evidence.unlisted - kept.1 + unlisted.saturating_sub(present.1);
        let unreported = faults.into_iter().filter(|fault| !present.0.contains(fault));
        unreported.for_each(|fault| evidence.keep(fault));
        Ok(())
    }
}
