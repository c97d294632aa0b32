use warpheap::policy::{Alignment, Creation};
use warpheap::{Handle, Scratch};
use warpheap_launch::Kernel;

use crate::{Churn, Wave};

/// With scratch, each thread churns and then makes its request of the wave, if it has one.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Scratching {
    /// The temporaries.
    pub churn: Churn,
    /// The blocks that outlive their threads.
    pub wave: Wave,
}

impl Kernel for Scratching {
    const NAME: &'static str = "Scratching";

    unsafe fn run<C: Creation, A: Alignment>(self, handle: Handle<'_, C, A>, thread: u32) {
        // SAFETY: the launcher's promise, and `Scratch` uses the heaps of its policy.
        unsafe {
            let Ok(heap) = handle.heap() else { return };
            heap.with_scratch(|_| {
                let handle = Handle::<Scratch<C>, A>::from_bits(handle.to_bits());
                self.churn.run(handle, thread);
                self.wave.request(handle, thread);
            });
        }
    }
}
