//! Serves a thread's small blocks from some that it has borrowed, with no atomic and no fence.

#![allow(improper_ctypes_definitions, reason = "only Rust calls these functions")]

use core::alloc::Layout;
use core::fmt;
use core::hint::cold_path;
use core::marker::PhantomData;
use core::ptr::NonNull;

use crate::platform::thread_local::{self, Stamp};
use crate::platform::{Context, InMemory, highest_bit, opaque, use_standard_calls};
use crate::policy::{Budget, Creation, Fingerprint, Loan, Loans, Plan, UsableSize};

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
#[cfg_attr(test, derive(Clone, Copy))]
#[repr(C)]
pub struct ThreadScratch {
    stamp: Stamp,
    /// The address of the lender's header; zero if it has no loans.
    lender: usize,
    loans: Loans,
}

impl ThreadScratch {
    #[inline(always)]
    pub fn empty() -> Self {
        // For a GPU, the compiler would write known zeros byte by byte.
        let zero = opaque(0);
        let loan = Loan { end: zero as usize, free: zero, freed: zero };
        Self { stamp: Stamp::NONE, lender: 0, loans: [loan; _] }
    }

    /// This thread's, if it has loans from the heap with this header.
    #[inline(always)]
    pub(crate) fn current<'a>(header: usize) -> Option<&'a mut Self> {
        // SAFETY: only `begin` shows a stamp, and no call of a policy has two of these at once.
        let scratch = unsafe { thread_local::find()?.cast::<Self>().as_mut() };
        (scratch.lender == header).then_some(scratch)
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
                && borrow(&Lender::<C, _>::new(cx, geometry), &mut *this.as_ptr())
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
                repay(&Lender::<C, _>::new(cx, geometry), &mut *this.as_ptr());
            }
        }
    }

    /// The smallest loan whose places fit a layout, with its index.
    #[inline(always)]
    pub(crate) fn loan_for(&mut self, size: usize, align: usize) -> Option<(usize, &mut Loan)> {
        // A place is aligned to its size.
        let last_byte = size.wrapping_sub(1) | (align - 1) | 15;
        let index = highest_bit(last_byte as u32).wrapping_sub(Loan::shift(0) - 1) as usize;
        // SAFETY: the last loan's places fit it.
        (last_byte >> Loan::shift(self.loans.len() - 1) == 0)
            .then(|| (index, unsafe { self.loans.get_unchecked_mut(index) }))
    }

    #[inline(always)]
    pub(crate) fn take(&mut self, size: usize, align: usize) -> Option<NonNull<u8>> {
        let (index, loan) = self.loan_for(size, align)?;
        loan.take(index)
    }

    /// Keeps a block that the thread frees, if it starts at one of the loans' places. `None` if it has
    /// been freed already.
    #[inline(always)]
    pub(crate) fn keep(&mut self, block: NonNull<u8>) -> Option<bool> {
        let above = self.loans.iter().filter(|loan| block.addr().get() < loan.end).count();
        let Some(loan) = self.loans.get_mut(above.wrapping_sub(1)) else { return Some(false) };
        let (depth, shift) = (loan.end - block.addr().get(), Loan::shift(above - 1));
        let place = (depth >> shift).wrapping_sub(1);
        if (place >= Loan::places(above - 1) as usize) | (depth as u32 & ((1 << shift) - 1) != 0) {
            return Some(false);
        }
        let was_live = (loan.free | loan.freed) >> place & 1 == 0;
        loan.freed |= 1 << place;
        was_live.then_some(true)
    }
}

/// A heap, as the rare paths get it.
pub(crate) struct Lender<C: Creation, X> {
    cx: X,
    geometry: C::Geometry,
    _in_memory: InMemory,
}

impl<C: Creation, X: Context> Lender<C, X> {
    /// # Safety
    ///
    /// As for [`Creation::allocate`], and it is given only loans and blocks of that heap.
    #[inline(always)]
    pub(crate) unsafe fn new(cx: X, geometry: &C::Geometry) -> Self {
        Self { cx, geometry: *geometry, _in_memory: InMemory::default() }
    }
}

/// Makes a loan's freed blocks free. Once other threads have freed its blocks, others of any size may
/// have come to those places. One question to the policy rules that out for them all.
#[inline(never)]
pub(crate) fn reuse<C: Creation, X: Context>(heap: &Lender<C, X>, loan: &mut Loan, index: usize) {
    let (block, bytes) = (|| loan.block(index, highest_bit(loan.freed)), 1 << Loan::shift(index));
    // SAFETY: the promise made to `new`, and to the policy the block is live.
    if loan.freed != 0 && unsafe { C::fits_loan(heap.cx, &heap.geometry, block(), bytes) } {
        loan.free |= core::mem::take(&mut loan.freed);
    }
}

#[inline(never)]
pub(crate) fn borrow<C: Creation, X: Context>(
    heap: &Lender<C, X>,
    scratch: &mut ThreadScratch,
) -> bool {
    use_standard_calls!(borrow::<C: Creation, X: Context>);
    // SAFETY: the promise made to `new`.
    let has_loans = unsafe { C::lend(heap.cx, &heap.geometry, &mut scratch.loans) };
    scratch.lender = if has_loans { heap.cx.header() } else { 0 };
    has_loans
}

#[inline(never)]
pub(crate) fn repay<C: Creation, X: Context>(heap: &Lender<C, X>, scratch: &mut ThreadScratch) {
    use_standard_calls!(repay::<C: Creation, X: Context>);
    let mut index = 0;
    // SAFETY: the promise made to `new`.
    unsafe {
        while let Some(loan) = scratch.loans.get_mut(index) {
            reuse(heap, loan, index);
            if loan.freed == 0 {
                index = opaque(index as u32 + 1) as usize;
                continue;
            }
            let place = highest_bit(loan.freed);
            loan.freed ^= 1 << place;
            free_in_heap::<C, X>(heap.cx, heap.geometry, loan.block(index, place));
        }
        C::take_back(heap.cx, &heap.geometry, &scratch.loans);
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
fn allocate_without_scratch<C: Creation, X: Context>(
    heap: &Lender<C, X>,
    size: usize,
    align: usize,
) -> Option<NonNull<u8>> {
    use_standard_calls!(allocate_without_scratch::<C: Creation, X: Context>);
    if let Some(own) = ThreadScratch::current(heap.cx.header()) {
        // SAFETY: it is valid.
        unsafe { thread_local::hide(NonNull::from(&mut own.stamp)) };
        repay(heap, own);
    }
    // SAFETY: the promise made to `new`.
    unsafe {
        let request = || allocate_in_heap::<C, X>(heap.cx, heap.geometry, size, align);
        C::without_loans(heap.cx, &heap.geometry, request)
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
    const USES_SCRATCH: bool = C::LENDS | C::USES_SCRATCH;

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
            let heap = || Lender::<C, _>::new(cx, geometry);
            if let Some(scratch) = ThreadScratch::current(cx.header())
                && let Some((index, loan)) = scratch.loan_for(size, align)
            {
                if (loan.free == 0) & (loan.freed != 0) {
                    reuse(&heap(), loan, index);
                }
                if let Some(block) = loan.take(index) {
                    return Some(block);
                }
            }
            allocate_in_heap::<C, _>(cx, *geometry, size, align).or_else(|| {
                cold_path();
                allocate_without_scratch(&heap(), size, align)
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
                return;
            }
            match ThreadScratch::current(cx.header())
                .map_or(Some(false), |scratch| scratch.keep(block))
            {
                Some(true) => {}
                Some(false) => free_in_heap::<C, _>(cx, *geometry, block),
                None => cx.reject_free(block.addr().get()),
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
