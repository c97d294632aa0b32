/// The host's read-only view of an idle heap's metadata.
#[derive(Clone, Copy)]
pub struct Snapshot<'a> {
    read: &'a dyn Fn(u32) -> u64,
    first_word: u32,
    data_address: usize,
}

impl<'a> Snapshot<'a> {
    pub(crate) fn new(read: &'a dyn Fn(u32) -> u64, data_address: usize) -> Self {
        Self { read, first_word: 0, data_address }
    }

    /// Reads a word.
    ///
    /// # Panics
    ///
    /// If the index lies beyond the metadata that the policy planned.
    pub fn word(self, index: u32) -> u64 {
        (self.read)(self.first_word + index)
    }

    /// The address of the data area, as the heap's users see it.
    pub fn data_address(self) -> usize {
        self.data_address
    }

    /// This view without its first `words` words, for an adaptor to pass to the policy it wraps.
    pub fn skip(self, words: u32) -> Self {
        Self { first_word: self.first_word + words, ..self }
    }
}
