//! Blocks that are zeroed and moved, for the host to check.

use core::alloc::Layout;
use core::ptr::{self, NonNull};

use warpheap::Handle;
use warpheap::policy::{Alignment, Creation};
use warpheap_launch::Kernel;

/// Each thread with an address doubles its block's size until it has `most` bytes. One with
/// [`NEW`](Self::NEW) takes a zeroed block instead.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Regrow {
    /// The address and the size of each thread's block. Zeros for a thread that does nothing.
    pub blocks: *mut [usize; 2],
    /// A block that has this many bytes stays as it is.
    pub most: usize,
}

impl Regrow {
    /// The address of a block that is yet to be allocated.
    pub const NEW: usize = 1;
}

impl Kernel for Regrow {
    const NAME: &'static str = "Regrow";

    unsafe fn run<C: Creation, A: Alignment>(self, handle: Handle<'_, C, A>, thread: u32) {
        // SAFETY: the launcher's promise.
        unsafe {
            let (heap, [address, size]) =
                (handle.heap().unwrap(), &mut *self.blocks.add(thread as usize));
            if *address == Self::NEW {
                *address = heap.calloc(1, *size).unwrap().expose_provenance().get();
                return;
            }
            while let Some(block) = NonNull::new(ptr::with_exposed_provenance_mut(*address))
                && *size < self.most
            {
                let layout = Layout::from_size_align_unchecked(*size, 1);
                *size *= 2;
                *address = heap.reallocate(block, layout, *size).unwrap().expose_provenance().get();
            }
        }
    }
}
