//! Kernels that try the stack, and arguments that are hard to pass.

use core::hint::black_box;

use warpheap::device::{AtomicU32, Ordering::Relaxed, thread_index};
use warpheap_launch::{Slice, kernel};

/// More aligned than rustc can pass to a kernel.
#[derive(Clone, Copy)]
#[repr(C, align(64))]
pub struct Aligned(pub [u32; 3]);

#[inline(never)]
fn descend<const BYTES: usize>(levels: u32) -> u32 {
    let mut frame = [core::mem::MaybeUninit::<u8>::uninit(); BYTES];
    black_box(&mut frame)[0].write(1);
    if levels == 0 { 0 } else { black_box(descend::<BYTES>(levels - 1)) + 1 }
}

kernel! {
    /// One thread recurses so many levels, with small frames or large ones, and the others one.
    pub fn recurse(thread: usize, levels: u32, is_large: bool, total: Slice<AtomicU32>) {
        let levels = if thread_index() == thread { levels } else { 1 };
        let reached = if is_large { descend::<3000>(levels) } else { descend::<8>(levels) };
        total[0].fetch_add(reached, Relaxed);
    }

    /// Writes to where there is no memory, while other threads are in a recursion that has room.
    pub fn stray(place: *mut u32) {
        // SAFETY: it is not. The GPU ends the kernel.
        unsafe { place.write_volatile(descend::<8>(thread_index() as u32 / 32 % 50)) };
    }

    /// Adds up the arguments, and the misalignment of the second.
    pub fn add_aligned(first: u8, second: Aligned, total: Slice<AtomicU32>) {
        let misalignment = black_box(&raw const second).addr() % 64;
        total[0].store(u32::from(first) + second.0.iter().sum::<u32>() + misalignment as u32, Relaxed);
    }
}
