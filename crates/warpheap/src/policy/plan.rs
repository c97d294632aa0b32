//! How a region is divided: `| header | metadata words | padding | data area |`.

use super::{TRACKS, Track};
use crate::platform::counts;

/// The alignment of a region's base and of each of its parts, and the size of the header.
pub(crate) const REGION_ALIGN: usize = 256;

/// The space a creation policy may plan for.
#[derive(Clone, Copy, Debug)]
pub struct Budget {
    bytes: usize,
    alignment: usize,
    addresses: usize,
}

impl Budget {
    pub(crate) fn new(bytes: usize, alignment: usize) -> Self {
        Self { bytes, alignment, addresses: 0 }
    }

    /// For an elastic heap, whose data area may have up to so many addresses, and more than it has
    /// memory for. A long block then finds a place even if survivors are spread over all the others.
    pub(crate) fn with_addresses(self, addresses: usize) -> Self {
        Self { addresses, ..self }
    }

    pub(crate) fn addresses(self) -> usize {
        self.addresses
    }

    /// The most that the header, the metadata and the data area may take together.
    pub fn bytes(self) -> usize {
        self.bytes
    }

    /// The least alignment that any request will have.
    pub fn alignment(self) -> usize {
        self.alignment
    }

    /// What is left for a wrapped policy once an adaptor has taken `words` words.
    pub fn less_words(self, words: u32) -> Self {
        Self { bytes: self.bytes.saturating_sub(words_bytes(words)), ..self }
    }

    /// This budget with another size.
    pub fn with_bytes(self, bytes: usize) -> Self {
        Self { bytes, ..self }
    }

    /// Whether a plan stays within this budget.
    pub fn fits<G>(self, plan: &Plan<G>) -> bool {
        plan.footprint().total_bytes <= self.bytes
    }

    /// The plan for the largest count, up to `limit`, that fits; the plan for 0 if none does.
    ///
    /// `plan` lays out a heap of so many pages, slots or other units, and grows with that count.
    pub fn largest<G>(self, limit: u64, plan: impl Fn(u64) -> Plan<G>) -> Plan<G> {
        let (mut fitting, mut most) = (0, limit);
        while fitting < most {
            let count = fitting + (most - fitting).div_ceil(2);
            if self.fits(&plan(count)) {
                fitting = count;
            } else {
                most = count - 1;
            }
        }
        plan(fitting)
    }
}

/// What a creation policy needs for one heap.
#[derive(Clone, Copy, Debug)]
pub struct Plan<G> {
    geometry: G,
    words: u32,
    data_bytes: usize,
    data_align: usize,
    /// How much of the data area lies beyond the budget.
    spare_bytes: usize,
    /// The innermost policy's come first. Those that are not in use have no words.
    pub(crate) tracks: [Track; TRACKS],
    /// Words that say what free memory holds, and must be cleared where it loses its contents.
    pub(crate) history: Track,
    /// The innermost policy's first word.
    pub(crate) origin: u32,
}

impl<G> Plan<G> {
    /// A plan with no metadata and no data area.
    pub fn new(geometry: G) -> Self {
        let (tracks, history, data_align) = (Default::default(), Track::default(), REGION_ALIGN);
        let (data_bytes, spare_bytes) = (0, 0);
        Self { geometry, words: 0, data_bytes, data_align, spare_bytes, tracks, history, origin: 0 }
    }

    /// Sets the number of metadata words.
    pub fn with_words(self, words: u32) -> Self {
        // A wrapper may have moved them.
        Self { words, tracks: Default::default(), history: Track::default(), ..self }
    }

    /// Puts an adaptor's words before and after those that there are.
    pub(crate) fn between_words(self, before: u32, after: u32) -> Self {
        let shift =
            |track: Track| Track { start: before + track.start, end: before + track.end, ..track };
        let (words, origin) = (before + self.words + after, before + self.origin);
        Self { words, origin, tracks: self.tracks.map(shift), history: shift(self.history), ..self }
    }

    /// Names a track, if there is room for one more.
    pub(crate) fn with_track(mut self, track: Track) -> Self {
        if let Some(unused) = self.tracks.iter_mut().find(|track| track.step_words == 0) {
            *unused = track;
        }
        self
    }

    /// Adds the track that is the plan's `history`.
    pub(crate) fn with_history(self, history: Track) -> Self {
        Self { history, ..self.with_track(history) }
    }

    /// Sets the size of the data area, and the alignment of its address.
    ///
    /// # Panics
    ///
    /// If `align` is not a power of two.
    pub fn with_data(self, bytes: usize, align: usize) -> Self {
        assert!(counts::is_power_of_two(align), "the data area's alignment must be a power of two");
        let data_align = align.max(REGION_ALIGN);
        Self { data_bytes: bytes, data_align, tracks: Default::default(), ..self }
    }

    pub(crate) fn with_spare_bytes(self, spare_bytes: usize) -> Self {
        Self { spare_bytes, ..self }
    }

    /// How much of the data area the budget has memory for.
    pub(crate) fn budgeted_bytes(&self) -> usize {
        self.data_bytes - self.spare_bytes
    }

    /// Changes the geometry and keeps the rest, for an adaptor that has parameters of its own.
    pub fn map<H>(self, change: impl FnOnce(G) -> H) -> Plan<H> {
        let Self { words, data_bytes, data_align, spare_bytes, tracks, history, origin, .. } = self;
        let geometry = change(self.geometry);
        Plan { geometry, words, data_bytes, data_align, spare_bytes, tracks, history, origin }
    }

    /// The policy's parameters.
    pub fn geometry(&self) -> &G {
        &self.geometry
    }

    /// The number of metadata words.
    pub fn words(&self) -> u32 {
        self.words
    }

    /// The size of the data area.
    pub fn data_bytes(&self) -> usize {
        self.data_bytes
    }

    pub(crate) fn footprint(&self) -> Footprint {
        let metadata_end = REGION_ALIGN + words_bytes(self.words);
        // Always the worst case, so that a heap's capacity does not depend on its address.
        let padding = if self.data_bytes == 0 { 0 } else { self.data_align - REGION_ALIGN };
        let whole_words = self.data_bytes.saturating_add(7) / 8 * 8;
        let total_bytes = (metadata_end + padding).saturating_add(whole_words);
        Footprint { metadata_end, padding, total_bytes }
    }
}

/// The size of the region that a plan needs, and where its parts go.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Footprint {
    pub metadata_end: usize,
    padding: usize,
    pub total_bytes: usize,
}

impl Footprint {
    /// Where the data area starts in a region whose address is `base`.
    pub fn data_offset(self, base: usize) -> usize {
        (base + self.metadata_end).next_multiple_of(self.padding + REGION_ALIGN) - base
    }
}

fn words_bytes(words: u32) -> usize {
    (words as usize * size_of::<u64>()).next_multiple_of(REGION_ALIGN)
}
