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
    /// Blocks that take `percent` of the heap are replaced, a quarter in each launch.
    Steady { sizes: Sizes, percent: u32 },
    /// The slowest call, while `threads` replace blocks that take `percent` of the heap.
    Slowest { threads: u32, sizes: Sizes, percent: u32 },
    /// A fill, of which `keep_percent` survives, and one wave of `requests` with other sizes.
    Holes { first: Sizes, keep_percent: u32, requests: u32, then: Sizes },
    /// The allocation of the heap's only block.
    Single { bytes: u32 },
    /// The heap's only block grows by `more` bytes.
    Extend { bytes: u32, more: u32 },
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
            Self::Steady { sizes, percent } | Self::Slowest { sizes, percent, .. } => {
                sizes.blocks_in(heap_bytes, percent)
            }
            Self::Churn { .. } | Self::Lists { .. } | Self::Single { .. } | Self::Extend { .. } => {
                1
            }
        }
    }

    /// Whether a refusal is part of the workload, and not a failure.
    pub(crate) fn expects_refusals(self) -> bool {
        use Application::{Fill, Gaps, Shift, Slowest, Steady};
        matches!(self, Gaps { .. } | Fill { .. } | Shift { .. } | Steady { .. } | Slowest { .. })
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
