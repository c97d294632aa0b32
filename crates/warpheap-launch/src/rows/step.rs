//! The kernel that collects rows. With the feature `rows`, every module has it.

use alloc::alloc::{Layout, dealloc};
use core::ptr;

use warpheap::device::rows::{Blocks, Collection, Row, Step};
use warpheap::device::thread_index;

/// Rows were `Vec`s of the global allocator.
struct Global {
    align: usize,
}

impl Blocks for Global {
    fn has(&self, _: Row) -> bool {
        true
    }

    unsafe fn free(&self, row: Row) {
        // SAFETY: the caller's promise, and that was the `Vec`'s layout.
        unsafe {
            let layout = Layout::from_size_align_unchecked(row.block_bytes, self.align);
            dealloc(ptr::with_exposed_provenance_mut(row.start), layout);
        }
    }
}

crate::kernel! {
    #[cfg_attr(not(feature = "std"), allow(dead_code, reason = "the host launches it by name"))]
    pub(super) fn warpheap_collect(collection: Collection, step: Step, align: usize, threads: usize) {
        // SAFETY: the promise of `Rows`, which launches it.
        unsafe { collection.run(step, &Global { align }, thread_index(), threads) }
    }
}
