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
    /// Those that the user has been given since the last reset.
    reported: HashSet<(FaultKind, usize)>,
    /// Whether a stream may have reset the heap, which the host cannot look into first.
    pub has_queued_reset: AtomicBool,
}

fn place(fault: &Fault) -> (FaultKind, usize) {
    (fault.kind, fault.address)
}

impl Evidence {
    /// Returns the kept faults and the heap's own.
    pub fn report(&mut self, present: Vec<Fault>) -> Vec<Fault> {
        let kept = self.kept.iter().filter(|fault| !present.contains(fault));
        let all = [Vec::from_iter(kept.cloned()), present].concat();
        self.reported.extend(all.iter().map(place));
        all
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
        let (mut faults, unlisted) = self.present_faults()?;
        let evidence = &mut self.evidence;
        let reported = core::mem::take(&mut evidence.reported);
        evidence.kept.retain(|fault| !reported.contains(&place(fault)));
        faults.retain(|fault| !reported.contains(&place(fault)));
        if evidence.kept.is_empty() {
            evidence.unlisted = 0;
        }
        if !faults.is_empty() {
            evidence.unlisted += unlisted;
        }
        faults.into_iter().for_each(|fault| evidence.keep(fault));
        Ok(())
    }
}
