use core::ptr::{self, NonNull};

use warpheap::Handle;
use warpheap::device::{AtomicU64, Ordering};
use warpheap::policy::{Alignment, Creation};
use warpheap_common_kernels::hash;
use warpheap_launch::Kernel;

use crate::{Requests, Tally};

/// Each thread allocates and frees again and again. Sizes must be at least 16 bytes.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Churn {
    /// Where to count.
    pub tally: *mut Tally,
    /// What is asked for.
    pub requests: Requests,
    /// Places where a thread leaves its block and takes another's to free. They hold addresses
    /// or zero.
    pub lockers: *mut u64,
    /// The number of lockers. With none, each thread frees its own blocks.
    pub locker_count: u32,
    /// How many blocks each thread asks for. With none, thread `n` empties locker `n`.
    pub rounds: u32,
    /// Makes the requests differ from those of other launches.
    pub seed: u32,
}

impl Kernel for Churn {
    const NAME: &'static str = "Churn";

    unsafe fn run<C: Creation, A: Alignment>(self, handle: Handle<'_, C, A>, thread: u32) {
        // SAFETY: the launcher's promise. An exchange passes a block on with its contents.
        unsafe {
            let Ok(heap) = handle.heap() else { return };
            let mut tally = Tally::default();
            let closing = self.rounds == 0;
            for round in 0..self.rounds.max(1) {
                let mut number = hash(thread ^ hash(round ^ hash(self.seed)));
                let mut block =
                    if closing { None } else { tally.take(heap, &self.requests, number) };
                let locker =
                    if closing { thread } else { hash(!number) % self.locker_count.max(1) };
                if locker < self.locker_count {
                    let left = block.map_or(0, |block| block.expose_provenance().get() as u64);
                    let found = AtomicU64::from_ptr(self.lockers.add(locker as usize))
                        .swap(left, Ordering::AcqRel);
                    block = NonNull::new(ptr::with_exposed_provenance_mut(found as usize));
                    if let Some(block) = block {
                        // A tag starts with its number. A wrong one shows in the locker it names.
                        number = block.cast::<u32>().read();
                        if hash(!number) % self.locker_count != locker {
                            tally.damaged += 1;
                            continue;
                        }
                    }
                }
                if let Some(block) = block {
                    tally.give_back(heap, &self.requests, number, block);
                }
            }
            tally.add_to(self.tally);
        }
    }
}
