use crate::Error;

const MOST_BLOCK_THREADS: usize = 1024;

/// The shape of a launch: a row of blocks of threads.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Grid {
    /// The number of blocks; at least one.
    pub blocks: u32,
    /// The extents of a block, which has 1 to 1,024 threads.
    pub block: [u32; 3],
}

impl Grid {
    /// At least `threads` threads, in blocks of 256.
    pub fn of(threads: u32) -> Self {
        Self::in_blocks_of(256, threads)
    }

    /// At least `threads` threads, in blocks of `block_threads`.
    pub fn in_blocks_of(block_threads: u32, threads: u32) -> Self {
        Self { blocks: threads.div_ceil(block_threads.max(1)).max(1), block: [block_threads, 1, 1] }
    }

    /// The number of threads.
    pub fn threads(self) -> usize {
        self.block
            .into_iter()
            .fold(self.blocks as usize, |all, extent| all.saturating_mul(extent as usize))
    }

    /// The threads of one block. A CPU refuses what a GPU would, so that tests find it.
    pub(crate) fn checked_block_threads(self) -> Result<usize, Error> {
        let threads = Self { blocks: 1, ..self }.threads();
        let is_valid = self.blocks > 0 && (1..=MOST_BLOCK_THREADS).contains(&threads);
        is_valid.then_some(threads).ok_or(Error::BadGrid(self))
    }
}
