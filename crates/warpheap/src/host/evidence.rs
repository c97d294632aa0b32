//! Keeps the faults whose traces the host is about to wipe out, until they have been reported.

use core::sync::atomic::AtomicBool;
use std::collections::HashSet;
use std::vec::Vec;

use crate::policy::fault::{Fault, LISTED_OF_A_KIND};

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

    /// Before all blocks go. The faults that have been reported go with them.
    pub fn keep_unreported(&mut self, (faults, unlisted): (Vec<Fault>, u64)) {
        let Reported { kept, present } = core::mem::take(&mut self.reported);
        self.kept.drain(..kept.0);
        self.unlisted = self.unlisted - kept.1 + unlisted.saturating_sub(present.1);
        let unreported = faults.into_iter().filter(|fault| !present.0.contains(fault));
        unreported.for_each(|fault| self.keep(fault));
    }

    pub fn keep(&mut self, fault: Fault) {
        let of_its_kind = self.kept.iter().filter(|kept| kept.kind == fault.kind);
        if of_its_kind.clone().all(|kept| *kept != fault) {
            match of_its_kind.count() < LISTED_OF_A_KIND as usize {
                true => self.kept.push(fault),
                false => self.unlisted += 1,
            }
        }
    }
}
