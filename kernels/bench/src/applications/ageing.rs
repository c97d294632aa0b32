//! Kernels that make holes in a heap that holds blocks.

use warpheap::device::{AtomicU64, Ordering};
use warpheap_common_kernels::{count, nanoseconds};

use super::spread::scramble;
use super::{Block, Ledger, Malloc, Program, Spread};

/// Frees most blocks.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Thin {
    /// The blocks.
    pub ledger: Ledger,
    /// The number of entries.
    pub count: u32,
    /// The chance that a block survives. With 0, those at even multiples of their size do.
    pub keep_percent: u32,
}

impl Program for Thin {
    const NAME: &'static str = "AppThin";

    #[inline(always)]
    fn includes(self, thread: u32) -> bool {
        thread < self.count
    }

    #[inline(always)]
    unsafe fn run(self, heap: &impl Malloc, thread: u32) {
        let entry = self.ledger.entry(thread);
        // SAFETY: the launcher's promise, and the entry is this thread's.
        unsafe {
            let block = entry.read();
            let bytes = u64::from(block.bytes);
            let survives = || match self.keep_percent {
                0 => (block.address / bytes).is_multiple_of(2),
                percent => scramble(!thread) % 100 < percent,
            };
            if block.address != 0 && !survives() {
                self.ledger.release(heap, block, thread);
                entry.write(Block::default());
                count(&raw mut (*self.ledger.totals).live_bytes, bytes.wrapping_neg());
            }
        }
    }
}

/// The first thread frees one block at random, if there is any.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct OpenGap {
    /// The blocks.
    pub ledger: Ledger,
    /// The number of entries.
    pub count: u32,
    /// Seeds the choice.
    pub round: u32,
}

impl Program for OpenGap {
    const NAME: &'static str = "AppOpenGap";

    #[inline(always)]
    fn includes(self, thread: u32) -> bool {
        thread == 0 && self.count > 0
    }

    #[inline(always)]
    unsafe fn run(self, heap: &impl Malloc, _: u32) {
        let start = scramble(self.round + 1) % self.count;
        let mut numbers = (0..self.count).map(|offset| (start + offset) % self.count);
        // SAFETY: the launcher's promise, and no other thread has work.
        unsafe {
            if let Some(number) = numbers.find(|&number| (*self.ledger.entry(number)).address != 0)
            {
                let block = self.ledger.entry(number).replace(Block::default());
                self.ledger.release(heap, block, number);
            }
        }
    }
}

/// The entries are dealt out to threads, each of which may free one of its blocks and then allocate
/// another in its place.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Replace {
    /// The blocks.
    pub ledger: Ledger,
    /// The sizes, seeded by the thread and the round.
    pub sizes: Spread,
    /// The number of entries.
    pub count: u32,
    /// The number of threads: at most `count`.
    pub threads: u32,
    /// A thread takes part with a chance of one in so many.
    pub one_in: u32,
    /// Seeds the choices.
    pub round: u32,
    /// Whether to record the slowest call, which includes the access to the block's tags.
    pub is_clocked: bool,
}

impl Replace {
    #[inline(always)]
    fn seed(self, thread: u32) -> u32 {
        scramble(thread).wrapping_add(self.round)
    }
}

impl Program for Replace {
    const NAME: &'static str = "AppReplace";

    #[inline(always)]
    fn includes(self, thread: u32) -> bool {
        thread < self.threads && scramble(!self.seed(thread)).checked_rem(self.one_in) == Some(0)
    }

    #[inline(always)]
    unsafe fn run(self, heap: &impl Malloc, thread: u32) {
        let (ledger, seed) = (self.ledger, self.seed(thread));
        let owned = (self.count - thread).div_ceil(self.threads);
        let number = thread + self.threads * (scramble(scramble(seed)) % owned);
        let now = || if self.is_clocked { nanoseconds() } else { 0 };
        // SAFETY: the launcher's promise, and the entry is this thread's.
        unsafe {
            let (old, bytes) = (ledger.entry(number).read(), self.sizes.draw(seed));
            let began = now();
            ledger.release(heap, old, number);
            let freed = now();
            let new = ledger.take(heap, bytes, number);
            let slower = now().saturating_sub(freed).max(freed.saturating_sub(began));
            ledger.entry(number).write(new);
            if self.is_clocked {
                AtomicU64::from_ptr(&raw mut (*ledger.totals).slowest_nanoseconds)
                    .fetch_max(slower, Ordering::Relaxed);
            } else {
                count(&raw mut (*ledger.totals).replacements, 1);
            }
        }
    }
}
