//! Where in its region a heap has what. Parts of the data area count from that area's start.

use core::ops::Range;

use super::{Plan, REGION_ALIGN};

pub(crate) fn in_region(words: Range<u32>) -> Range<usize> {
    REGION_ALIGN + 8 * words.start as usize..REGION_ALIGN + 8 * words.end as usize
}

impl<G> Plan<G> {
    /// The metadata that a heap has whatever lies below `data_end`. Some parts may be empty.
    pub(crate) fn lasting_parts(&self, data_end: usize) -> impl Iterator<Item = Range<usize>> {
        let tracks = self.tracks.iter().map(|track| in_region(track.start..track.end));
        let tracks = tracks.filter(|track| !track.is_empty());
        let starts = core::iter::once(REGION_ALIGN).chain(tracks.clone().map(|track| track.end));
        let between = starts.map(move |start| {
            let later = tracks.clone().map(|track| track.start).filter(|next| *next >= start);
            start..later.fold(self.footprint().metadata_end, usize::min)
        });
        // The first track says which parts are absent, so it has no holes itself.
        between.chain([in_region(self.tracks[0].words_for(0..data_end))])
    }

    /// A part of the data area, in a region at `base`.
    pub(crate) fn blocks_part(&self, base: usize, data: Range<usize>) -> Range<usize> {
        let offset = self.footprint().data_offset(base);
        offset + data.start..offset + data.end.next_multiple_of(8)
    }
}
