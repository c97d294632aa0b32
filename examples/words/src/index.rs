//! Builds and checks an index, on either kind of machine.

use std::collections::HashSet;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use unicode_segmentation::UnicodeSegmentation;
use warpheap::Allocator;
use warpheap::device::AtomicBox;
use warpheap::policy::Creation;
use warpheap::reserve::CompatibleWith;
use warpheap_launch::{Buffer, Grid, Machine};
use warpheap_words_kernels::{Entry, Span, checksum, clear, hash, insert, summarize};

/// A real text has fewer distinct words than this share of all its words.
const WORDS_PER_BUCKET: usize = 16;

/// A text, cut into words by the rules of Unicode.
pub struct Text {
    bytes: Vec<u8>,
    pub words: Vec<Span>,
    pub distinct: u64,
    checksum: u64,
}

impl Text {
    pub fn new(text: String) -> Result<Self> {
        u32::try_from(text.len()).ok().context("it has over 4 GiB")?;
        let words = Vec::from_iter(text.unicode_words());
        ensure!(!words.is_empty(), "it has no words");
        let span = |word: &&str| {
            let start = word.as_ptr().addr() - text.as_ptr().addr();
            [start as u32, (start + word.len()) as u32]
        };
        let terms = (0..).zip(&words).map(|(at, word)| checksum(hash(word.as_bytes()), at));
        Ok(Self {
            checksum: terms.fold(0, u64::wrapping_add),
            distinct: HashSet::<_>::from_iter(&words).len() as u64,
            words: words.iter().map(span).collect(),
            bytes: text.into(),
        })
    }

    /// Builds the index, checks it and frees it. Returns the times of the first and the last.
    ///
    /// # Safety
    ///
    /// The machine's kernels can reach the allocator's memory.
    pub unsafe fn index<C: Creation>(
        &self,
        machine: &impl Machine,
        allocator: &Allocator<C, impl CompatibleWith<C>>,
    ) -> Result<[Duration; 2]> {
        let (text, words) = (machine.upload(&self.bytes)?, machine.upload(&self.words)?);
        let count = self.words.len().div_ceil(WORDS_PER_BUCKET);
        let (buckets, mut totals) =
            (machine.zeroed::<AtomicBox<Entry>>(count)?, machine.zeroed::<u64>(2)?);
        let grid = |threads: usize| u32::try_from(threads).map(|all| Grid::in_blocks_of(1024, all));
        // SAFETY: the caller's promise.
        let times = unsafe {
            let (start, kernel) =
                (Instant::now(), insert(text.slice(), words.slice(), buckets.slice()));
            machine.run(allocator, grid(words.length())?, kernel)?;
            let build = start.elapsed();
            let kernel = summarize(text.slice(), buckets.slice(), totals.atomics());
            machine.run(allocator, grid(32 * count)?, kernel)?;
            let start = Instant::now();
            machine.run(allocator, grid(count)?, clear(buckets.slice()))?;
            [build, start.elapsed()]
        };
        let (found, expected) = (totals.download()?, [self.distinct, self.checksum]);
        ensure!(
            found == expected,
            "the index has {found:?} for words and checksum, not {expected:?}"
        );
        Ok(times)
    }
}

#[test]
fn a_text_is_indexed_whole_and_freed_without_a_fault() {
    use warpheap::{Checked, HostPool, Scatter};

    let text =
        Text::new("\u{feff}To be, or not to be:\r\nnai\u{308}ve 42 be. ".repeat(500)).unwrap();
    assert_eq!((text.words.len(), text.distinct), (4500, 7));
    let mut allocator = Allocator::<Checked<Scatter>, _>::elastic(HostPool::default()).unwrap();
    // SAFETY: CPU threads can reach a host pool.
    unsafe { text.index(&warpheap_launch::Cpu::default(), &allocator) }.unwrap();
    assert!(allocator.high_water_mark().unwrap() > 0);
    let findings = allocator.findings().unwrap();
    assert!(findings.is_clean(), "{findings}");
    assert!(Text::new(" ,\n".into()).is_err());
}
