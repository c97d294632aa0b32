const MOST_BLOCK_THREADS: usize = 1024;
const MOST_BLOCK_DEPTH: u32 = 64;
const MOST_BLOCKS: u32 = (1 << 31) - 1;

/// The shape of a launch: a row of blocks of threads.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Grid {
    /// The number of blocks, from 1 to 2^31 - 1.
    pub blocks: u32,
    /// The extents of a block, which has 1 to 1,024 threads, and at most 64 along `z`.
    pub block: [u32; 3],
}

impl Grid {
    /// So many blocks, of these extents along `x`, `y` and `z`.
    pub fn new(blocks: u32, block: [u32; 3]) -> Self {
        Self { blocks, block }
    }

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
    pub(crate) fn checked_block_threads(self) -> Option<usize> {
        let threads = Self { blocks: 1, ..self }.threads();
        let is_valid = (1..=MOST_BLOCKS).contains(&self.blocks)
            && (1..=MOST_BLOCK_THREADS).contains(&threads)
            && self.block[2] <= MOST_BLOCK_DEPTH;
        is_valid.then_some(threads)
    }
}
