//! The workloads' parameters.

use warpheap_bench_kernels::applications::Spread;

/// The threads in a block of a launch.
pub(crate) const BLOCK_THREADS: u32 = 128;
/// The threads of `lists` and `grow`.
pub(crate) const MANY_THREADS: u32 = 1 << 19;

/// A workload, for a heap of any size.
#[derive(Clone, Copy, Debug, PartialEq)]
#[expect(missing_docs, reason = "each variant describes its fields")]
pub enum Application {
    /// One thread in `every` allocates, `blocks` in all, and a second kernel frees them.
    Wave { blocks: u32, sizes: Sizes, every: u32 },
    /// One thread in `every`, `threads` in all, replaces its block 32 times in one kernel.
    Churn { threads: u32, sizes: Sizes, every: u32 },
    /// Each thread builds and frees a list.
    Lists { node_bytes: u32, most_nodes: u32 },
    /// Each thread doubles a block to a size of its own.
    Grow { most_bytes: u32 },
    /// Every other block of a full heap is freed, and one thread asks for more than a gap holds.
    Gaps { bytes: u32, asked: u32 },
    /// Waves of a hundredth of the heap, until a request is refused.
    Fill { sizes: Sizes },
    /// A fill, of which `keep_percent` survives, and a fill with other sizes.
    Shift { first: Sizes, keep_percent: u32, then: Sizes },
    /// A fill, of which `keep_percent` survives, and one wave of `requests` with other sizes.
    Holes { first: Sizes, keep_percent: u32, requests: u32, then: Sizes },
    /// The allocation of the heap's only block.
    Single { bytes: u32 },
    /// The heap's only block grows by `more` bytes.
    Extend { bytes: u32, more: u32 },
    /// One thread alone keeps replacing its block.
    Solo { sizes: Sizes },
    /// A churn in which the lanes of a warp take turns.
    Apart { threads: u32, sizes: Sizes },
    /// Blocks of one size take `percent` of the heap, and `threads` make brief requests beside them.
    Tight { bytes: u32, percent: u32, threads: u32 },
    /// A fill, of which `keep_percent` survives, and a churn of small blocks.
    After { first: Sizes, keep_percent: u32, threads: u32 },
    /// Blocks that take `percent` of the heap are replaced in so many `launches`, and `then` follows.
    Aged { sizes: Sizes, percent: u32, launches: u32, then: Trial },
}

/// What is asked of an aged heap.
#[derive(Clone, Copy, Debug, PartialEq)]
#[expect(missing_docs, reason = "each variant describes its fields")]
pub enum Trial {
    /// The share of requests that the ageing had refused.
    Refusals,
    /// The time of more such launches, for a million replacements.
    Turnover,
    /// The time of a churn of small blocks.
    Temporaries { threads: u32 },
    /// The time of a request for all the bytes that are not live.
    Refuse,
    /// The slowest replacement, in launches in which `threads` each make one.
    Slowest { threads: u32 },
    /// The slowest replacement, while threads keep making them.
    Starve,
    /// The share of the heap that very large blocks can still have.
    Room,
}

impl Application {
    /// How many entries its ledger needs.
    pub fn entries(self, heap_bytes: usize) -> usize {
        let fill = |sizes: Sizes| sizes.most_in_a_fill(heap_bytes);
        match self {
            Self::Wave { blocks, .. } => blocks as usize,
            Self::Grow { .. } => MANY_THREADS as usize,
            Self::Gaps { bytes, .. } => fill(Sizes::only(bytes)) + 1,
            Self::Fill { sizes } => fill(sizes),
            Self::Shift { first, then, .. } => fill(first) + fill(then),
            Self::Holes { first, requests, .. } => fill(first) + requests as usize,
            Self::After { first, .. } => fill(first),
            Self::Tight { bytes, percent, .. } => Sizes::only(bytes).blocks_in(heap_bytes, percent),
            Self::Aged { sizes, percent, .. } => {
                sizes.blocks_in(heap_bytes, percent) + fill(Sizes::very_large(heap_bytes))
            }
            Self::Churn { .. }
            | Self::Lists { .. }
            | Self::Single { .. }
            | Self::Extend { .. }
            | Self::Solo { .. }
            | Self::Apart { .. } => 1,
        }
    }

    /// Whether it goes on until a request is refused, or times refusals.
    pub fn needs_refusals(self) -> bool {
        use Application::{Aged, Fill, Gaps, Shift};
        matches!(self, Gaps { .. } | Fill { .. } | Shift { .. } | Aged { then: Trial::Room, .. })
    }

    /// Whether a refusal is a finding, and not a failure.
    pub(crate) fn allows_refusals(self) -> bool {
        use Application::{After, Aged, Tight};
        self.needs_refusals() || matches!(self, After { .. } | Aged { .. } | Tight { .. })
    }
}

/// A range of sizes in bytes, whose logarithms are uniform.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Sizes {
    pub(crate) low: u32,
    pub(crate) high: u32,
}

impl Sizes {
    pub(crate) fn only(bytes: u32) -> Self {
        Self { low: bytes, high: bytes }
    }

    pub(crate) fn very_large(heap_bytes: usize) -> Self {
        Self::only((heap_bytes / 128).min(1 << 31) as u32)
    }

    pub(crate) fn spread(self) -> Spread {
        Spread { low: self.low, octaves: self.ratio().log2() as f32 }
    }

    /// How many blocks take this share of a heap on average; at least one.
    pub(crate) fn blocks_in(self, heap_bytes: usize, percent: u32) -> usize {
        (((heap_bytes / 100 * percent as usize) as f64 / self.mean()) as usize).max(1)
    }

    /// Allows for sizes being rounded down, for chance, and for the wave that is refused.
    pub(crate) fn most_in_a_fill(self, heap_bytes: usize) -> usize {
        let least_mean = (self.mean() - 4.0).max(f64::from(self.low & !3));
        (1.1 * heap_bytes as f64 / least_mean) as usize + 4096
    }

    fn ratio(self) -> f64 {
        f64::from(self.high) / f64::from(self.low)
    }

    fn mean(self) -> f64 {
        match self.high - self.low {
            0 => self.low.into(),
            span => f64::from(span) / self.ratio().ln(),
        }
    }
}
