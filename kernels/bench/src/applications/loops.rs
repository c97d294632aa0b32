//! Threads that allocate and free many times in one kernel.

use core::ptr::NonNull;

use warpheap_common_kernels::warp_any;

use super::{Block, Ledger, Malloc, Program, Spread};

/// Each thread allocates a block and then frees its previous one, again and again.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Churn {
    /// Only the counters are used.
    pub ledger: Ledger,
    /// The sizes, seeded by the thread and the step.
    pub sizes: Spread,
    /// How many blocks a thread allocates.
    pub steps: u32,
    /// One thread in so many takes part.
    pub every: u32,
}

impl Program for Churn {
    const NAME: &'static str = "AppChurn";

    #[inline(always)]
    fn includes(self, thread: u32) -> bool {
        thread.checked_rem(self.every) == Some(0)
    }

    #[inline(always)]
    unsafe fn run(self, heap: &impl Malloc, thread: u32) {
        let mut held = Block::default();
        // One step more frees the last block, without a second copy of the allocator's code.
        for step in 0..self.steps + 1 {
            let (seed, tag) = (thread.wrapping_mul(131).wrapping_add(step), thread + step);
            // SAFETY: the launcher's promise. Each block is this thread's until it is freed, once.
            unsafe {
                let mut fresh = Block::default();
                if step < self.steps {
                    fresh = self.ledger.take(heap, self.sizes.draw(seed), tag);
                }
                self.ledger.release(heap, held, tag.wrapping_sub(1));
                held = fresh;
            }
        }
    }
}

/// A churn in which the lanes of a warp take turns. All threads must take part.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Apart(pub Churn);

impl Program for Apart {
    const NAME: &'static str = "AppApart";

    #[inline(always)]
    unsafe fn run(self, heap: &impl Malloc, thread: u32) {
        // A count that the compiler cannot see keeps it from copying the allocator for each turn.
        for turn in 0..32 * self.0.every {
            // SAFETY: the launcher's promise, and every lane votes.
            unsafe {
                if thread % 32 == turn {
                    self.0.run(heap, thread);
                }
                warp_any(false);
            }
        }
    }
}

/// A churn in which each block is freed at once.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Brief(pub Churn);

impl Program for Brief {
    const NAME: &'static str = "AppBrief";

    #[inline(always)]
    unsafe fn run(self, heap: &impl Malloc, thread: u32) {
        let Churn { ledger, sizes, steps, .. } = self.0;
        for step in 0..steps {
            let (seed, tag) = (thread.wrapping_mul(131).wrapping_add(step), thread + step);
            // SAFETY: the launcher's promise, and the block is this thread's.
            unsafe { ledger.release(heap, ledger.take(heap, sizes.draw(seed), tag), tag) };
        }
    }
}

/// Each thread builds a linked list, and then frees it.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Lists {
    /// Only the counters are used.
    pub ledger: Ledger,
    /// Four times the length of a list, seeded by the thread.
    pub quadrupled_lengths: Spread,
    /// The size of a node: at least a pointer's.
    pub node_bytes: u32,
}

impl Program for Lists {
    const NAME: &'static str = "AppLists";

    #[inline(always)]
    unsafe fn run(self, heap: &impl Malloc, thread: u32) {
        let mut head: Option<NonNull<u8>> = None;
        // SAFETY: the launcher's promise. Each node is this thread's until it is freed, once.
        unsafe {
            for _ in 0..self.quadrupled_lengths.draw(thread) / 4 {
                let Some(node) = heap.malloc(self.node_bytes as usize) else {
                    self.ledger.count_refusal();
                    break;
                };
                node.cast().write(head.replace(node));
            }
            while let Some(node) = head {
                head = node.cast().read();
                heap.free(node);
            }
        }
    }
}

/// Each thread replaces a block of 16 bytes by one of twice the size, until it has enough.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Grow {
    /// Where the last blocks go.
    pub ledger: Ledger,
    /// How much is enough, seeded by the thread.
    pub needs: Spread,
}

impl Program for Grow {
    const NAME: &'static str = "AppGrow";

    #[inline(always)]
    unsafe fn run(self, heap: &impl Malloc, thread: u32) {
        let (mut held, mut bytes, need) = (Block::default(), 16, self.needs.draw(thread));
        // SAFETY: the launcher's promise. The entry and each block are this thread's.
        unsafe {
            while bytes / 2 < need {
                let larger = self.ledger.take(heap, bytes, thread);
                self.ledger.release(heap, held, thread);
                (held, bytes) = (larger, 2 * bytes);
            }
            self.ledger.entry(thread).write(held);
        }
    }
}
