//! Kernels that do not call the allocator.

use core::ptr;

use warpheap::Handle;
use warpheap::policy::{Alignment, Creation};
use warpheap_common_kernels::{count, spin};
use warpheap_launch::Kernel;

use crate::Faults;

/// Each thread writes its 64-byte block, then reads it back.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Access {
    /// The address of a block for every thread.
    pub slots: *const u64,
    /// Where to count blocks that read back wrong.
    pub faults: *mut Faults,
}

impl Kernel for Access {
    const NAME: &'static str = "Access";

    unsafe fn run<C: Creation, A: Alignment>(self, _: Handle<'_, C, A>, thread: u32) {
        // SAFETY: the launcher's promise, and the block is this thread's.
        unsafe {
            let address = self.slots.add(thread as usize).read();
            let block = ptr::with_exposed_provenance_mut::<u64>(address as usize);
            (0..8).for_each(|word| block.add(word).write_volatile(thread.into()));
            let sum: u64 = (0..8).map(|word| block.add(word).read_volatile()).sum();
            if sum != 8 * u64::from(thread) {
                count(&raw mut (*self.faults).overlaps, 1);
            }
        }
    }
}

/// Holds the stream while the host queues an event, a kernel and an event behind it, so that the
/// host's launch latency stays out of the measurement.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Hold {
    /// For how long.
    pub cycles: u64,
}

impl Kernel for Hold {
    const NAME: &'static str = "Hold";

    unsafe fn run<C: Creation, A: Alignment>(self, _: Handle<'_, C, A>, _: u32) {
        spin(self.cycles);
    }
}
