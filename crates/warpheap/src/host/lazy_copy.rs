//! Copies part of a region to the host piece by piece, since most questions need little of it.

use core::cell::{OnceCell, RefCell};
use core::ops::Range;
use std::vec::Vec;

use super::Error;
use super::parts::Parts;
use super::reserve::Region;

const CHUNK_WORDS: usize = 1 << 13;
/// Bounds the memory that a walk over a huge heap takes.
const CACHED_CHUNKS: usize = 1 << 10;

/// Its number, and its words.
type Chunk = (usize, Vec<u64>);

pub(super) struct LazyCopy<'a, R> {
    region: &'a R,
    bytes: Range<usize>,
    /// The others count as zero.
    readable: Parts,
    cache: RefCell<Vec<Option<Chunk>>>,
    failure: OnceCell<Error>,
}

impl<'a, R: Region> LazyCopy<'a, R> {
    /// # Safety
    ///
    /// [`Region::read`] may be called on the parts.
    pub unsafe fn new(region: &'a R, bytes: Range<usize>, readable: Parts) -> Self {
        let cache = RefCell::new(std::vec![None; CACHED_CHUNKS]);
        Self { region, bytes, readable, cache, failure: OnceCell::new() }
    }

    /// A word, or zero if it could not be copied; `finish` reports that.
    pub fn word(&self, index: usize) -> u64 {
        assert!(index < self.bytes.len() / 8, "word {index} is not in the policy's plan");
        let (chunk, mut cache) = (index / CHUNK_WORDS, self.cache.borrow_mut());
        let place = &mut cache[chunk % CACHED_CHUNKS];
        place.take_if(|(cached, _)| *cached != chunk);
        place.get_or_insert_with(|| (chunk, self.copy(chunk * CHUNK_WORDS))).1[index % CHUNK_WORDS]
    }

    pub fn finish(self) -> Result<(), Error> {
        self.failure.into_inner().map_or(Ok(()), Err)
    }

    fn copy(&self, first_word: usize) -> Vec<u64> {
        let mut words =
            std::vec![0; CHUNK_WORDS.min((self.bytes.len() / 8).saturating_sub(first_word))];
        let start = self.bytes.start + first_word * 8;
        let end = start + 8 * words.len();
        for part in self.readable.iter().filter(|part| part.start < end && start < part.end) {
            let (from, to) = (part.start.max(start), part.end.min(end));
            let into = &mut words[(from - start) / 8..(to - start) / 8];
            // SAFETY: the promise made to `new`.
            if let Err(error) = unsafe { self.region.read(from, into) } {
                self.failure.get_or_init(|| error);
            }
        }
        words
    }
}
