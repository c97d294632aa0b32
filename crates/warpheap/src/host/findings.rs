//! All that the sanitizer has to say, for people.

use core::cmp::Reverse;
use core::fmt;
use std::collections::BTreeMap;
use std::vec::Vec;

use crate::adaptors::checking::Omissions;
use crate::adaptors::{Fault, Leak, SourceLine};

/// The faults and leaks that [`Checked`](crate::Checked) has found. It prints as a report.
#[derive(Clone, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize))]
#[non_exhaustive]
pub struct Findings {
    /// As from `Allocator::faults`.
    pub faults: Vec<Fault>,
    /// How many more faults kernels met, beyond the 31 of each kind that are kept.
    pub unlisted_faults: u64,
    /// The blocks that are still live. The group with the most bytes comes first.
    pub leaks: Vec<LeakGroup>,
    /// How many freed blocks are no longer held back, for lack of room. A write to one of them is
    /// missed if its memory has been handed out again.
    pub released_blocks: u64,
    /// Whether `queue_reset` has been called. The faults from before such a reset are not known.
    pub has_queued_reset: bool,
}

/// The live blocks from one source line. Where the line is not known, those of one size.
#[derive(Clone, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize))]
#[non_exhaustive]
pub struct LeakGroup {
    /// The sum of their sizes.
    pub bytes: usize,
    /// At least one, and the largest first.
    pub blocks: Vec<Leak>,
}

impl Findings {
    pub(super) fn new(
        faults: Vec<Fault>,
        live: Vec<Leak>,
        omissions: Omissions,
        has_queued_reset: bool,
    ) -> Self {
        let mut groups = BTreeMap::<Result<SourceLine, usize>, Vec<Leak>>::new();
        for leak in live {
            groups.entry(leak.allocated.line.ok_or(leak.block.len())).or_default().push(leak);
        }
        let mut leaks = Vec::from_iter(groups.into_values().map(|mut blocks| {
            blocks.sort_by_key(|leak| Reverse(leak.block.len()));
            LeakGroup { bytes: blocks.iter().map(|leak| leak.block.len()).sum(), blocks }
        }));
        leaks.sort_by_key(|group| Reverse(group.bytes));
        let Omissions { unlisted_faults, released_blocks } = omissions;
        Self { faults, unlisted_faults, leaks, released_blocks, has_queued_reset }
    }

    /// Whether there is no fault and no leak.
    pub fn is_clean(&self) -> bool {
        self.faults.is_empty() && self.leaks.is_empty()
    }
}

impl fmt::Display for Findings {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.is_clean() {
            writeln!(f, "no faults and no leaks")?;
        }
        self.faults.iter().try_for_each(|fault| writeln!(f, "{fault}"))?;
        self.leaks.iter().try_for_each(|group| writeln!(f, "{group}"))?;
        if self.has_queued_reset {
            writeln!(f, "what happened before the latest `queue_reset` is not known: use `reset`")?;
        }
        let Self { unlisted_faults, released_blocks, .. } = *self;
        Omissions { unlisted_faults, released_blocks }.fmt(f)
    }
}

impl fmt::Display for LeakGroup {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Some(largest) = self.blocks.first() else { return Ok(()) };
        largest.write_group(f, self.blocks.len() as u64, self.bytes as u64)
    }
}
