//! At most one call a thread.

use warpheap_common_kernels::count;

use super::{Block, Ledger, Malloc, Program, Spread};

/// Allocates a block for each of a range of entries.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Take {
    /// Where the blocks go.
    pub ledger: Ledger,
    /// The sizes, seeded by the entry.
    pub sizes: Spread,
    /// The first entry.
    pub first: u32,
    /// The number of entries.
    pub count: u32,
    /// One thread in so many takes part.
    pub every: u32,
    /// Whether to add to the live bytes, which would slow a timed wave.
    pub counts_live: bool,
}

impl Program for Take {
    const NAME: &'static str = "AppTake";

    #[inline(always)]
    fn includes(self, thread: u32) -> bool {
        thread.checked_rem(self.every) == Some(0) && thread / self.every < self.count
    }

    #[inline(always)]
    unsafe fn run(self, heap: &impl Malloc, thread: u32) {
        let number = self.first + thread / self.every;
        // SAFETY: the launcher's promise, and the entry is this thread's.
        unsafe {
            let block = self.ledger.take(heap, self.sizes.draw(number), number);
            self.ledger.entry(number).write(block);
            if self.counts_live && block.address != 0 {
                count(&raw mut (*self.ledger.totals).live_bytes, block.bytes.into());
            }
        }
    }
}

/// Each thread frees the block in its entry, and leaves the entry stale.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Drain(pub Ledger);

impl Program for Drain {
    const NAME: &'static str = "AppDrain";

    #[inline(always)]
    unsafe fn run(self, heap: &impl Malloc, thread: u32) {
        // SAFETY: the launcher's promise, and the entry is this thread's.
        unsafe { self.0.release(heap, self.0.entry(thread).read(), thread) }
    }
}

/// Checks the tags of the blocks that a workload leaves live.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Check {
    /// The blocks.
    pub ledger: Ledger,
    /// The number of entries.
    pub count: u32,
}

impl Program for Check {
    const NAME: &'static str = "AppCheck";

    #[inline(always)]
    fn includes(self, thread: u32) -> bool {
        thread < self.count
    }

    #[inline(always)]
    unsafe fn run(self, _: &impl Malloc, thread: u32) {
        // SAFETY: the launcher's promise, and the entry is this thread's.
        unsafe {
            let block = self.ledger.entry(thread).read();
            if block.address != 0 {
                self.ledger.check(block, thread);
            }
        }
    }
}

/// Each thread makes the block in its entry longer. The tags stay where they were, so they show
/// whether the contents were kept.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Extend {
    /// The blocks.
    pub ledger: Ledger,
    /// The bytes to add.
    pub more: u32,
}

impl Program for Extend {
    const NAME: &'static str = "AppExtend";

    #[inline(always)]
    unsafe fn run(self, heap: &impl Malloc, thread: u32) {
        let entry = self.ledger.entry(thread);
        // SAFETY: the launcher's promise, and the entry is this thread's.
        unsafe {
            let block = entry.read();
            let Some(start) = block.start() else { return };
            match heap.realloc(start, block.bytes, block.bytes + self.more) {
                None => self.ledger.count_refusal(),
                longer => entry.write(Block::new(longer, block.bytes)),
            }
        }
    }
}
