//! Serves a thread's small blocks from some that it has borrowed, with no atomic and no fence.

#![allow(improper_ctypes_definitions, reason = "only Rust calls these functions")]

use core::alloc::Layout;
use core::fmt;
use core::hint::cold_path;
use core::marker::PhantomData;
use core::ptr::NonNull;

use crate::platform::thread_local::{self, Stamp};
use crate::platform::{Context, highest_bit, use_standard_calls};
use crate::policy::{Budget, Creation, Fingerprint, LOAN_BLOCKS, Loan, Loans, Plan, UsableSize};

/// The policy `C` as a kernel sees it that gives its threads scratch memory, with
/// [`scratch!`](crate::scratch) or [`Heap::with_scratch`](crate::Heap::with_scratch).
///
/// It is for kernels only: the host makes a heap of `C`. A block from scratch is an ordinary block of
/// that heap. Only [`Scatter`](crate::Scatter) lends scratch, so adaptors still see every call.
#[derive(Debug)]
pub struct Scratch<C>(PhantomData<fn() -> C>);

/// What one thread has borrowed. It lives on the thread's stack.
#[doc(hidden)]
#[derive(Debug)]
#[repr(C)]
pub struct ThreadScratch {
    stamp: Stamp,
    /// The address of the lender's data area; zero if it has no loans.
    lender: usize,
    loans: Loans,
}

impl ThreadScratch {
    pub const NONE: Self = Self { stamp: Stamp::NONE, lender: 0, loans: [Loan::NONE; _] };

    /// This thread's, if it has loans from this heap.
    #[inline(always)]
    fn current<'a>(cx: impl Context) -> Option<&'a mut Self> {
        // SAFETY: only `begin` shows a stamp, and no call of a policy has two of these at once.
        let scratch = unsafe { thread_local::find()?.cast::<Self>().as_mut() };
        (scratch.lender == cx.data().addr()).then_some(scratch)
    }

    /// Borrows blocks, unless the thread has scratch already.
    ///
    /// # Safety
    ///
    /// As for [`Creation::allocate`]. `this` has no loans. Only the heap's calls use
    /// it until [`end`](Self::end), which comes before it moves or goes.
    #[inline(always)]
    pub(crate) unsafe fn begin<C: Creation>(
        this: NonNull<Self>,
        cx: impl Context,
        geometry: &C::Geometry,
    ) {
        // SAFETY: the caller's promise.
        unsafe {
            if thread_local::can_show(this.cast())
                && borrow::<C, _>(cx, *geometry, &mut *this.as_ptr())
            {
                thread_local::show(this.cast());
            }
        }
    }

    /// # Safety
    ///
    /// As for [`Creation::allocate`], with the heap that [`begin`](Self::begin) had.
    #[inline(always)]
    pub(crate) unsafe fn end<C: Creation>(
        this: NonNull<Self>,
        cx: impl Context,
        geometry: &C::Geometry,
    ) {
        // SAFETY: the caller's promise.
        unsafe {
            if this.as_ref().lender != 0 {
                thread_local::hide(this.cast());
                repay::<C, _>(cx, *geometry, &mut *this.as_ptr());
            }
        }
    }

    /// # Safety
    ///
    /// As for [`Creation::allocate`], and the loans are from that heap.
    #[inline(always)]
    pub(crate) unsafe fn take<C: Creation>(
        &mut self,
        cx: impl Context,
        geometry: &C::Geometry,
        layout: Layout,
    ) -> Option<NonNull<u8>> {
        // A place is aligned to its size.
        let last_byte = layout.size().saturating_sub(1) | (layout.align() - 1) | 15;
        if last_byte >> Loan::shift(self.loans.len() - 1) != 0 {
            return None;
        }
        let index = (highest_bit(last_byte as u32) + 1 - Loan::shift(0)) as usize;
        let loan = self.loans.get_mut(index)?;
        if loan.free == 0 {
            // SAFETY: the caller's promise.
            unsafe { reuse::<C>(cx, geometry, loan, index) };
        }
        let place = (loan.free != 0).then(|| highest_bit(loan.free))?;
        loan.free ^= 1 << place;
        Some(loan.block(index, place))
    }

    /// Keeps a block that the thread frees, if it starts at one of the loans' places.
    #[inline(always)]
    pub(crate) fn keep(&mut self, cx: impl Context, block: NonNull<u8>) -> bool {
        for (index, loan) in self.loans.iter_mut().enumerate() {
            let (depth, shift) =
                (loan.end.wrapping_sub(block.addr().get() + 1), Loan::shift(index));
            if depth < (LOAN_BLOCKS[index] as usize) << shift {
                let (bit, is_start) =
                    (1 << (depth >> shift), (depth + 1).is_multiple_of(1 << shift));
                if is_start & ((loan.free | loan.freed) & bit != 0) {
                    cx.reject_free(block.addr().get());
                }
                loan.freed |= if is_start { bit } else { 0 };
                return is_start;
            }
        }
        false
    }
}

/// Makes a loan's freed blocks free. Once other threads have freed its blocks, others of any size may
/// have come to those places. One question to the policy rules that out for them all.
#[inline(always)]
unsafe fn reuse<C: Creation>(
    cx: impl Context,
    geometry: &C::Geometry,
    loan: &mut Loan,
    index: usize,
) {
    let (block, bytes) = (|| loan.block(index, highest_bit(loan.freed)), 1 << Loan::shift(index));
    // SAFETY: the caller's promise, and to the policy the block is live.
    if loan.freed != 0 && unsafe { C::fits_loan(cx, geometry, block(), bytes) } {
        loan.free |= core::mem::take(&mut loan.freed);
    }
}

#[inline(never)]
pub(crate) unsafe extern "C-unwind" fn borrow<C: Creation, X: Context>(
    cx: X,
    geometry: C::Geometry,
    scratch: &mut ThreadScratch,
) -> bool {
    use_standard_calls!(borrow::<C: Creation, X: Context>);
    // SAFETY: the caller's promise.
    let has_loans = unsafe { C::lend(cx, &geometry, &mut scratch.loans) };
    scratch.lender = if has_loans { cx.data().addr() } else { 0 };
    has_loans
}

#[inline(never)]
pub(crate) unsafe extern "C-unwind" fn repay<C: Creation, X: Context>(
    cx: X,
    geometry: C::Geometry,
    scratch: &mut ThreadScratch,
) {
    use_standard_calls!(repay::<C: Creation, X: Context>);
    let mut index = 0;
    // SAFETY: the caller's promise.
    unsafe {
        while let Some(loan) = scratch.loans.get_mut(index) {
            reuse::<C>(cx, &geometry, loan, index);
            while loan.freed != 0 {
                let place = highest_bit(loan.freed);
                loan.freed ^= 1 << place;
                free_in_heap::<C, X>(cx, geometry, loan.block(index, place));
            }
            index = crate::platform::opaque(index as u32 + 1) as usize;
        }
        C::take_back(cx, &geometry, &scratch.loans);
    }
    scratch.lender = 0;
}

#[inline(never)]
unsafe extern "C-unwind" fn allocate_in_heap<C: Creation, X: Context>(
    cx: X,
    geometry: C::Geometry,
    size: usize,
    align: usize,
) -> Option<NonNull<u8>> {
    use_standard_calls!(allocate_in_heap::<C: Creation, X: Context>);
    // SAFETY: the caller's promise, and they are the parts of a layout.
    unsafe { C::allocate(cx, &geometry, Layout::from_size_align_unchecked(size, align)) }
}

/// For a request that has been refused, since scratch may have been in its way.
#[inline(never)]
unsafe extern "C-unwind" fn allocate_without_scratch<C: Creation, X: Context>(
    cx: X,
    geometry: C::Geometry,
    size: usize,
    align: usize,
) -> Option<NonNull<u8>> {
    use_standard_calls!(allocate_without_scratch::<C: Creation, X: Context>);
    // SAFETY: the caller's promise.
    unsafe {
        if let Some(own) = ThreadScratch::current(cx) {
            ThreadScratch::end::<C>(own.into(), cx, &geometry);
        }
        C::without_loans(cx, &geometry, || allocate_in_heap::<C, X>(cx, geometry, size, align))
    }
}

#[inline(never)]
unsafe extern "C-unwind" fn free_in_heap<C: Creation, X: Context>(
    cx: X,
    geometry: C::Geometry,
    block: NonNull<u8>,
) {
    use_standard_calls!(free_in_heap::<C: Creation, X: Context>);
    // SAFETY: the caller's promise.
    unsafe { C::free(cx, &geometry, block) }
}

// SAFETY: each block is one of `C`'s. One that a thread keeps is handed out by that thread alone.
unsafe impl<C: Creation> Creation for Scratch<C> {
    type Memory = C::Memory;
    type Geometry = C::Geometry;
    const NAME: &'static str = C::NAME;
    const FINGERPRINT: Fingerprint = C::FINGERPRINT;

    fn write_name(f: &mut fmt::Formatter<'_>) -> fmt::Result {
        C::write_name(f)
    }

    fn plan(budget: Budget) -> Plan<C::Geometry> {
        C::plan(budget)
    }

    #[inline(always)]
    #[track_caller]
    unsafe fn allocate(
        cx: impl Context,
        geometry: &C::Geometry,
        layout: Layout,
    ) -> Option<NonNull<u8>> {
        // SAFETY: the caller's promise.
        unsafe {
            if !C::LENDS {
                return C::allocate(cx, geometry, layout);
            }
            let (size, align) = (layout.size(), layout.align());
            ThreadScratch::current(cx)
                .and_then(|scratch| scratch.take::<C>(cx, geometry, layout))
                .or_else(|| allocate_in_heap::<C, _>(cx, *geometry, size, align))
                .or_else(|| {
                    cold_path();
                    allocate_without_scratch::<C, _>(cx, *geometry, size, align)
                })
        }
    }

    #[inline(always)]
    #[track_caller]
    unsafe fn free(cx: impl Context, geometry: &C::Geometry, block: NonNull<u8>) {
        // SAFETY: the caller's promise.
        unsafe {
            if !C::LENDS {
                C::free(cx, geometry, block);
            } else if !ThreadScratch::current(cx).is_some_and(|scratch| scratch.keep(cx, block)) {
                free_in_heap::<C, _>(cx, *geometry, block);
            }
        }
    }

    #[inline(always)]
    unsafe fn resize_in_place(
        cx: impl Context,
        geometry: &C::Geometry,
        block: NonNull<u8>,
        old_size: usize,
        new_size: usize,
    ) -> bool {
        // SAFETY: the caller's promise.
        unsafe { C::resize_in_place(cx, geometry, block, old_size, new_size) }
    }

    #[inline(always)]
    unsafe fn shrinks_by_moving(
        cx: impl Context,
        geometry: &C::Geometry,
        block: NonNull<u8>,
        layout: Layout,
    ) -> bool {
        // SAFETY: the caller's promise.
        unsafe { C::shrinks_by_moving(cx, geometry, block, layout) }
    }

    #[inline(always)]
    #[track_caller]
    unsafe fn permit(
        cx: impl Context,
        geometry: &C::Geometry,
        access: crate::policy::Access,
    ) -> bool {
        // SAFETY: the caller's promise.
        unsafe { C::permit(cx, geometry, access) }
    }

    #[inline(always)]
    unsafe fn set_scratch(
        cx: impl Context,
        geometry: &C::Geometry,
        scratch: NonNull<u8>,
        is_on: bool,
    ) {
        // SAFETY: the caller's promise.
        unsafe {
            match (C::LENDS, is_on) {
                (true, true) => ThreadScratch::begin::<C>(scratch.cast(), cx, geometry),
                (true, false) => ThreadScratch::end::<C>(scratch.cast(), cx, geometry),
                (false, _) => C::set_scratch(cx, geometry, scratch, is_on),
            }
        }
    }
}

// SAFETY: the blocks are `C`'s.
unsafe impl<C: UsableSize> UsableSize for Scratch<C> {
    #[inline(always)]
    unsafe fn usable_size(cx: impl Context, geometry: &C::Geometry, block: NonNull<u8>) -> usize {
        // SAFETY: the caller's promise.
        unsafe { C::usable_size(cx, geometry, block) }
    }
}
