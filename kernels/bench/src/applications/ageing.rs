//! Kernels that make holes in a heap that holds blocks.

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

/// Threads free the blocks in their entries, and allocate others in their places.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Replace {
    /// The blocks.
    pub ledger: Ledger,
    /// The sizes, seeded by the thread and the round.
    pub sizes: Spread,
    /// The number of entries.
    pub count: u32,
    /// All threads take part in round 0, and a random quarter in each other.
    pub round: u32,
}

impl Replace {
    #[inline(always)]
    fn seed(self, thread: u32) -> u32 {
        scramble(thread).wrapping_add(self.round)
    }

    /// # Safety
    ///
    /// As for [`Program::run`], and the entry is this thread's.
    #[inline(always)]
    unsafe fn replace(self, heap: &impl Malloc, thread: u32, number: u32) {
        let (ledger, entry) = (self.ledger, self.ledger.entry(number));
        // SAFETY: the caller's promise.
        unsafe {
            ledger.release(heap, entry.read(), number);
            entry.write(ledger.take(heap, self.sizes.draw(self.seed(thread)), number));
        }
    }
}

impl Program for Replace {
    const NAME: &'static str = "AppReplace";

    #[inline(always)]
    fn includes(self, thread: u32) -> bool {
        thread < self.count && (self.round == 0 || scramble(!self.seed(thread)).is_multiple_of(4))
    }

    #[inline(always)]
    unsafe fn run(self, heap: &impl Malloc, thread: u32) {
        // SAFETY: the launcher's promise.
        unsafe { self.replace(heap, thread, thread) }
    }
}

/// The entries are dealt out to threads, each of which replaces one of its blocks in each round. It
/// records the slowest replacement.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Clocked {
    /// The entries, and the first round.
    pub blocks: Replace,
    /// The number of threads: at most that of the entries.
    pub threads: u32,
    /// Further rounds start until this long after the workload's first one.
    pub nanoseconds: u32,
}

impl Program for Clocked {
    const NAME: &'static str = "AppClocked";

    #[inline(always)]
    fn includes(self, thread: u32) -> bool {
        thread < self.threads
    }

    #[inline(always)]
    unsafe fn run(self, heap: &impl Malloc, thread: u32) {
        let (mut blocks, mut slowest) = (self.blocks, 0);
        let owned = (blocks.count - thread).div_ceil(self.threads);
        // SAFETY: the launcher's promise, and the entries are this thread's.
        unsafe {
            let end = blocks.ledger.start_clock() + u64::from(self.nanoseconds);
            loop {
                let began = nanoseconds();
                blocks.replace(heap, thread, thread + self.threads * (blocks.round % owned));
                let ended = nanoseconds();
                slowest = slowest.max(ended.saturating_sub(began));
                blocks.round += 1;
                if ended >= end {
                    break blocks.ledger.note_time(slowest);
                }
            }
        }
    }
}

/// Records the time of one request, whose refusal is not counted.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct AskOnce {
    /// Only the counters are used.
    pub ledger: Ledger,
    /// The size of the request.
    pub bytes: usize,
}

impl Program for AskOnce {
    const NAME: &'static str = "AppAskOnce";

    #[inline(always)]
    unsafe fn run(self, heap: &impl Malloc, _: u32) {
        let began = nanoseconds();
        // SAFETY: the launcher's promise, and the block is new.
        unsafe {
            if let Some(block) = heap.malloc(self.bytes) {
                heap.free(block);
            }
            self.ledger.note_time(nanoseconds().saturating_sub(began));
        }
    }
}
