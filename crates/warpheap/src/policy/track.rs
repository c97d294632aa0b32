use core::ops::Range;

/// Metadata words whose number follows the size of the data area. Only those for the part that
/// has memory need any themselves.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Track {
    /// Its words when the heap has its planned size.
    pub start: u32,
    pub end: u32,
    /// It has this many for every `1 << step_shift` bytes.
    pub step_words: u32,
    pub step_shift: u32,
}

/// A plan has room for this many.
pub(crate) const TRACKS: usize = 3;

impl Track {
    /// The words for some bytes of the data area. A step belongs to the range that it starts in.
    #[inline(always)]
    pub fn words_for(self, data: Range<usize>) -> Range<u32> {
        let at = |bytes: usize| {
            let steps = (bytes as u64 + (1 << self.step_shift) - 1) >> self.step_shift;
            (u64::from(self.start) + steps * u64::from(self.step_words)).min(self.end.into()) as u32
        };
        at(data.start)..at(data.end)
    }
}
