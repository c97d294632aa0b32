//! Warps whose lanes do different things.

use warpheap::Handle;
use warpheap::policy::{Alignment, Creation};
use warpheap_common_kernels::{block_barrier, hash, spin};
use warpheap_launch::Kernel;

use crate::Wave;

/// Fills two waves on two heaps, from four call sites that lanes reach after different delays.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Divergent {
    /// For the even threads, on the launch's heap, and for the odd ones, on the other.
    pub waves: [Wave; 2],
    /// The bits of a handle with the same policies.
    pub other_heap: u64,
}

impl Kernel for Divergent {
    const NAME: &'static str = "Divergent";

    unsafe fn run<C: Creation, A: Alignment>(self, handle: Handle<'_, C, A>, thread: u32) {
        let (wave, number) = (&self.waves[thread as usize % 2], thread / 2);
        // SAFETY: the launcher's promise, and no other thread has this number in this wave.
        unsafe {
            let handle =
                if thread.is_multiple_of(2) { handle } else { Handle::from_bits(self.other_heap) };
            macro_rules! site {
                ($before:expr, $after:literal) => {{
                    spin($before);
                    wave.request(handle, number);
                    // A different ending keeps the compiler from merging the sites.
                    spin($after);
                }};
            }
            match hash(thread) % 4 {
                0 => site!(0, 1),
                1 => site!(u64::from(thread % 32) * 50, 2),
                2 => site!(u64::from(hash(!thread) % 2_000), 3),
                _ => site!(300, 4),
            }
        }
    }
}

/// Odd threads fill a wave while even ones wait for them at the block's barrier.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct BesideBarrier(pub Wave);

impl Kernel for BesideBarrier {
    const NAME: &'static str = "BesideBarrier";

    unsafe fn run<C: Creation, A: Alignment>(self, handle: Handle<'_, C, A>, thread: u32) {
        // SAFETY: the launcher's promise, and each thread reaches one of the barriers.
        unsafe {
            if thread.is_multiple_of(2) {
                block_barrier();
                // Keeps the compiler from merging the two barriers.
                spin(1);
            } else {
                self.0.request(handle, thread / 2);
                block_barrier();
            }
        }
    }
}
