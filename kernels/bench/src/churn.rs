use core::ptr::NonNull;

use warpheap::Handle;
use warpheap::policy::{Alignment, Creation};
use warpheap_common_kernels::hash;
use warpheap_launch::Kernel;

use crate::Faults;

/// Each thread allocates a block, then checks and frees its previous one, again and again.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Churn<const MOST_BYTES: u32 = 512> {
    /// Where to add refusals and overlaps.
    pub faults: *mut Faults,
    /// How many blocks each thread allocates.
    pub steps: u32,
}

impl<const MOST_BYTES: u32> Kernel for Churn<MOST_BYTES> {
    const NAME: &'static str = if MOST_BYTES == 512 { "Churn" } else { "ChurnToKibibyte" };

    #[inline(always)]
    unsafe fn run<C: Creation, A: Alignment>(self, handle: Handle<'_, C, A>, thread: u32) {
        // SAFETY: the launcher's promise. Each block is this thread's until it is freed, once.
        unsafe {
            let Ok(heap) = handle.heap() else { return };
            let (mut nulls, mut overlaps) = (0u32, 0u32);
            let mut previous: Option<NonNull<u32>> = None;
            for step in 0..self.steps + 1 {
                let id = thread * 64 + step;
                let mut current = None;
                if step < self.steps {
                    let size = 16 + hash(id) % (MOST_BYTES - 15);
                    current = heap.malloc(size as usize).ok().map(NonNull::cast::<u32>);
                    match current {
                        Some(block) => block.write_volatile(id),
                        None => nulls += 1,
                    }
                }
                if let Some(block) = previous {
                    overlaps += u32::from(block.read_volatile() != id - 1);
                    heap.free(block.cast());
                }
                previous = current;
            }
            Faults { nulls: nulls.into(), overlaps: overlaps.into(), granted_bytes: 0 }
                .add_to(self.faults);
        }
    }
}
