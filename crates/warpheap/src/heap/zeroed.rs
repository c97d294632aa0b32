//! Blocks that start out as zero.

use core::alloc::Layout;
use core::ptr::{self, NonNull};

use super::bulk::transfer;
use super::{AllocError, Heap};
use crate::platform::Context;
use crate::policy::{Alignment, Creation};

impl<C: Creation, A: Alignment> Heap<'_, C, A> {
    /// Allocates `count` items of `size` bytes, set to zero.
    #[inline]
    #[track_caller]
    pub fn calloc(&self, count: usize, size: usize) -> Result<NonNull<u8>, AllocError> {
        self.allocate_zeroed(self.tallied(Self::layout(count.saturating_mul(size), A::BYTES))?)
    }

    /// [`allocate`](Self::allocate), with the bytes set to zero.
    #[inline]
    #[track_caller]
    pub fn allocate_zeroed(&self, layout: Layout) -> Result<NonNull<u8>, AllocError> {
        let block = self.allocate(layout)?;
        // SAFETY: the block is new.
        unsafe { self.zero(block, layout.size()) };
        Ok(block)
    }

    /// # Safety
    ///
    /// `block` came from this heap, and the caller may write so many of its bytes.
    #[inline(always)]
    #[track_caller]
    pub(super) unsafe fn zero(&self, block: NonNull<u8>, size: usize) {
        // SAFETY: the caller's promise.
        unsafe { transfer(self.cx, self.cx.lanes(), ptr::null(), block.as_ptr(), size, A::BYTES) };
    }
}
