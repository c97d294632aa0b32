//! A heap's calls as functions that save the registers which they use, for kernels in C++.
//!
//! Nothing caps such a kernel's registers, so each function must stay within the 64 that a thread block
//! of 1,024 allows. Before sm_90 a warp's votes are calls, across which ptxas gives two registers to
//! each value and to each branch that is open. So the callers make all the checks.

use core::alloc::Layout;
use core::ptr::NonNull;

use super::realloc::Mover;
use super::{AllocError, Handle, Heap};
use crate::platform::use_standard_calls;
use crate::policy::{Alignment, Creation, REGION_ALIGN, UsableSize, aligned};

/// Its calls are those of its [`Heap`].
#[derive(Debug)]
#[doc(hidden)]
pub struct Outlined<'a, C: Creation, A: Alignment>(pub Heap<'a, C, A>);

impl<C: Creation, A: Alignment> Outlined<'_, C, A> {
    /// Given the header's address instead, a function would keep both.
    #[inline(always)]
    fn metadata(&self) -> u64 {
        (self.0.header.address() + REGION_ALIGN) as u64
    }

    #[inline(always)]
    pub fn allocate(&self, size: usize, align: usize) -> Result<NonNull<u8>, AllocError> {
        let granted = |layout| self.take(layout).ok_or(Heap::<C, A>::refusal(layout));
        self.0.tallied(Heap::<C, A>::layout(size, align).and_then(granted))
    }

    #[inline(always)]
    pub fn calloc(&self, count: usize, size: usize) -> Result<NonNull<u8>, AllocError> {
        let size = count.saturating_mul(size);
        // SAFETY: the block is new.
        self.allocate(size, A::BYTES).inspect(|&block| unsafe { self.0.zero(block, size) })
    }

    /// # Safety
    ///
    /// As for [`Heap::free`].
    #[inline(always)]
    pub unsafe fn free(&self, block: NonNull<u8>) {
        // SAFETY: the caller's promise, and the heap is open.
        unsafe { give_back::<C, A>(self.metadata(), block) }
    }

    /// # Safety
    ///
    /// As for [`Heap::realloc`].
    #[inline(always)]
    pub unsafe fn realloc(&self, block: NonNull<u8>, size: usize) -> Option<NonNull<u8>>
    where
        C: UsableSize,
    {
        // SAFETY: the caller's promise, and the heap is open.
        unsafe { realloc::<C, A>(self.metadata(), block, size) }
    }
}

impl<C: Creation, A: Alignment> Mover for Outlined<'_, C, A> {
    #[inline(always)]
    fn take(&self, layout: Layout) -> Option<NonNull<u8>> {
        let (metadata, layout) = (self.metadata(), aligned::<A>(layout)?);
        // SAFETY: the heap is open, and the numbers are from a layout that suits it.
        unsafe {
            match layout.align() > A::BYTES {
                true => take::<C, A, true>(metadata, layout.size(), layout.align()),
                false => take::<C, A, false>(metadata, layout.size(), A::BYTES),
            }
        }
    }

    #[inline(always)]
    unsafe fn give_back(&self, block: NonNull<u8>) {
        // SAFETY: the caller's promise.
        unsafe { self.free(block) }
    }
}

#[inline(always)]
unsafe fn reopen<'a, C: Creation, A: Alignment>(metadata: u64) -> Heap<'a, C, A> {
    // SAFETY: the caller has the heap open.
    unsafe { Handle::from_bits(metadata - REGION_ALIGN as u64).reopen() }
}

#[inline(never)]
unsafe fn take<C: Creation, A: Alignment, const IS_OVERALIGNED: bool>(
    metadata: u64,
    size: usize,
    align: usize,
) -> Option<NonNull<u8>> {
    use_standard_calls!(here: take::<C, A, IS_OVERALIGNED>);
    use_standard_calls!(here: give_back::<C, A>);
    // SAFETY: the caller's promises.
    unsafe {
        let (heap, align) =
            (reopen::<C, A>(metadata), if IS_OVERALIGNED { align } else { A::BYTES });
        C::allocate(heap.cx, &heap.geometry(), Layout::from_size_align_unchecked(size, align))
    }
}

#[inline(never)]
unsafe fn give_back<C: Creation, A: Alignment>(metadata: u64, block: NonNull<u8>) {
    // SAFETY: the caller's promises.
    unsafe { reopen::<C, A>(metadata).free(block) }
}

#[inline(never)]
unsafe fn realloc<C: UsableSize, A: Alignment>(
    metadata: u64,
    block: NonNull<u8>,
    size: usize,
) -> Option<NonNull<u8>> {
    use_standard_calls!(here: realloc::<C, A>);
    // SAFETY: the caller's promises, by which the block has this layout.
    unsafe {
        let heap = reopen::<C, A>(metadata);
        let layout = Layout::from_size_align_unchecked(heap.usable_size(block), A::BYTES);
        heap.reallocate_through(&Outlined(heap), block, layout, size).ok()
    }
}
