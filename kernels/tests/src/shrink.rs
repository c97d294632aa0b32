use core::alloc::{GlobalAlloc, Layout};
use core::ptr::NonNull;

use warpheap::Handle;
use warpheap::policy::{Alignment, Creation};
use warpheap_launch::Kernel;

use crate::{Tally, Wave};

/// Makes each block of a wave by cutting down a larger one, as `Vec::shrink_to_fit` does.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Shrink {
    /// The blocks as they end up.
    pub wave: Wave,
    /// The size that each starts with.
    pub first_size: u32,
    /// How many threads share the requests.
    pub threads: u32,
}

impl Kernel for Shrink {
    const NAME: &'static str = "Shrink";

    unsafe fn run<C: Creation, A: Alignment>(self, handle: Handle<'_, C, A>, thread: u32) {
        // SAFETY: the launcher's promise, no other thread has these numbers, and each block is used
        // within its size.
        unsafe {
            let (Ok(heap), true) = (handle.heap(), thread < self.threads) else { return };
            let (wave, mut tally) = (&self.wave, Tally::default());
            let large = Layout::from_size_align_unchecked(self.first_size as usize, 1);
            for number in (thread..wave.count).step_by(self.threads as usize) {
                let size = wave.requests.size(number);
                let block = heap.allocate(large).ok().and_then(|block| {
                    block.write_bytes(number as u8, size);
                    let cut =
                        NonNull::new(GlobalAlloc::realloc(&heap, block.as_ptr(), large, size))?;
                    let is_intact = (0..size).all(|at| cut.add(at).read() == number as u8);
                    tally.damaged += u64::from(!is_intact);
                    Some(cut)
                });
                tally.admit(block, size, number);
                *wave.addresses.add(number as usize) =
                    block.map_or(0, |block| block.expose_provenance().get());
            }
            tally.add_to(wave.tally);
        }
    }
}
