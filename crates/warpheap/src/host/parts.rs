//! Which parts of its region a heap is using.

use core::ops::Range;
use std::vec::Vec;

use super::Error;
use crate::policy::{Plan, REGION_ALIGN, in_region};

/// Stretches of bytes, in order and apart.
pub(super) type Parts = Vec<Range<usize>>;

pub(super) fn joined(parts: impl IntoIterator<Item = Range<usize>>) -> Parts {
    bridged(parts, 0)
}

/// Also joins those that are at most `gap` bytes apart.
pub(super) fn bridged(parts: impl IntoIterator<Item = Range<usize>>, gap: usize) -> Parts {
    let mut parts: Parts = parts.into_iter().filter(|part| !part.is_empty()).collect();
    parts.sort_unstable_by_key(|part| part.start);
    parts.dedup_by(|next, last| {
        let touches = next.start <= last.end + gap;
        last.end = if touches { last.end.max(next.end) } else { last.end };
        touches
    });
    parts
}

/// The bytes that are in both.
pub(super) fn common(these: &[Range<usize>], those: &[Range<usize>]) -> Parts {
    let within = |part: &Range<usize>| {
        let Range { start, end } = *part;
        let later = &those[those.partition_point(|other| other.end <= start)..];
        let touching = later.iter().take_while(move |other| other.start < end);
        touching.map(move |other| other.start.max(start)..other.end.min(end))
    };
    these.iter().flat_map(within).collect()
}

/// The one part that has the first `bytes` bytes.
pub(super) fn first(bytes: usize) -> Parts {
    joined(core::iter::once(0..bytes))
}

pub(super) fn total(parts: &[Range<usize>]) -> usize {
    parts.iter().map(Range::len).sum()
}

/// Changes metadata that makes sense only as a whole. A failure half-way is followed by a second go.
pub(super) fn change_all(
    parts: &[Range<usize>],
    mut change: impl FnMut(Range<usize>) -> Result<(), Error>,
) -> Result<(), Error> {
    let mut go = || parts.iter().cloned().try_for_each(&mut change);
    go().inspect_err(|_| _ = (parts.len() > 1).then(&mut go))
}

/// Parts of the data area count from its start, and all others from the region's.
impl<G> Plan<G> {
    /// What each track has for one part of the data area.
    pub(super) fn track_parts(&self, data: &Range<usize>) -> Parts {
        let tracks = self.tracks.into_iter().chain([self.history]);
        joined(tracks.map(|track| in_region(track.words_for(data.clone()))))
    }

    /// The metadata of a heap whose data area has these parts.
    pub(super) fn metadata_parts(&self, data: &[Range<usize>]) -> Parts {
        let lasting = self.lasting_parts(data.last().map_or(0, |last| last.end));
        joined(lasting.chain(data.iter().flat_map(|part| self.track_parts(part))))
    }

    /// All that needs memory in a region at `base`.
    pub(super) fn region_parts(&self, base: usize, data: &[Range<usize>]) -> Parts {
        let blocks = data.iter().map(|part| self.blocks_part(base, part.clone()));
        joined(first(REGION_ALIGN).into_iter().chain(self.metadata_parts(data)).chain(blocks))
    }

    /// Whether some parts of an elastic heap's data area reach into its spare addresses.
    pub(super) fn is_spread(&self, data: &[Range<usize>]) -> bool {
        data.last().is_some_and(|last| last.end > self.budgeted_bytes())
    }

    /// The size of a heap that uses the first `bytes` bytes of its data area.
    pub(super) fn heap_bytes(&self, bytes: usize) -> usize {
        let footprint = self.footprint();
        let padding = footprint.total_bytes - footprint.metadata_end - self.data_bytes();
        REGION_ALIGN + total(&self.metadata_parts(&first(bytes))) + padding + bytes
    }
}
