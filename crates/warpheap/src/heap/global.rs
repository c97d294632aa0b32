use core::alloc::{GlobalAlloc, Layout};
use core::fmt;
use core::marker::PhantomData;
use core::ptr::{self, NonNull};
use core::sync::atomic::{AtomicU64, Ordering};

use super::realloc::Mover;
use super::scratch::{copy_to_scratch, keep_in_scratch, take_from_scratch};
use super::{AllocError, Handle, Heap};
use crate::adaptors::ThreadScratch;
use crate::platform::use_standard_calls;
use crate::policy::{Align, Alignment, Creation};

/// Makes a heap the global allocator of a kernel crate, for `Box`, `Vec` and the rest of `alloc`.
///
/// Write `warpheap::global_allocator!(Scatter);`, with an alignment policy as a second argument if
/// it is not `Align<16>`. The host then calls `Allocator::bind_global` for each module that it
/// loads. Until then every request is refused.
///
/// Outside GPU code it declares nothing, so the crate can also be linked into a host program.
#[macro_export]
macro_rules! global_allocator {
    ($creation:ty $(, $alignment:ty)?) => {
        const _: () = {
            #[cfg_attr(target_arch = "nvptx64", global_allocator)]
            #[cfg_attr(target_arch = "nvptx64", unsafe(no_mangle))]
            static WARPHEAP_GLOBAL: $crate::GlobalHeap<$creation $(, $alignment)?> = $crate::GlobalHeap::new();
            #[cfg_attr(target_arch = "nvptx64", unsafe(no_mangle))]
            unsafe extern "C" fn warpheap_set_global_scratch(
                scratch: ::core::ptr::NonNull<$crate::adaptors::ThreadScratch>,
                is_on: bool,
            ) {
                // SAFETY: `scratch!` is the caller.
                unsafe { WARPHEAP_GLOBAL.set_scratch(scratch, is_on) }
            }
            #[cfg(not(target_arch = "nvptx64"))]
            let _ = warpheap_set_global_scratch;
        };
    };
}

/// A static that forwards to the heap it is bound to. [`global_allocator!`] declares one.
#[repr(transparent)]
pub struct GlobalHeap<C: Creation, A: Alignment = Align<16>> {
    /// A handle's bits, or zero.
    handle: AtomicU64,
    policies: PhantomData<fn() -> (C, A)>,
}

impl<C: Creation, A: Alignment> GlobalHeap<C, A> {
    /// One that is not bound, and so refuses every request.
    pub const fn new() -> Self {
        Self { handle: AtomicU64::new(0), policies: PhantomData }
    }

    /// Binds it from where it lives. The host binds a kernel's with `Allocator::bind_global`.
    ///
    /// # Safety
    ///
    /// As for [`Handle::heap`]. It has no live blocks and no other thread is using it, and it is
    /// not used once the handle's borrow has ended.
    pub unsafe fn bind(&self, handle: Handle<'_, C, A>) {
        self.handle.store(handle.to_bits(), Ordering::Relaxed);
    }

    /// # Safety
    ///
    /// As for [`Heap::set_scratch`].
    #[doc(hidden)]
    #[inline(always)]
    pub unsafe fn set_scratch(&self, scratch: NonNull<ThreadScratch>, is_on: bool) {
        // SAFETY: the caller's promise.
        self.heap().inspect(|heap| unsafe { heap.set_scratch(scratch, is_on) });
    }

    /// Asks the thread's scratch, in a small function that need not open the heap or save registers.
    #[inline(always)]
    fn in_scratch<T>(&self, ask: impl FnOnce(usize) -> Option<T>) -> Option<T> {
        // SAFETY: as in `heap`.
        C::USES_SCRATCH.then(|| ask(unsafe { self.handle.as_ptr().read() } as usize))?
    }

    #[inline(always)]
    fn heap(&self) -> Option<Heap<'_, C, A>> {
        // SAFETY: the promise made in binding, which also allows a plain and so cached load.
        unsafe {
            let bits = self.handle.as_ptr().read();
            if bits == 0 { None } else { Handle::from_bits(bits).heap().ok() }
        }
    }
}

impl<C: Creation, A: Alignment> Default for GlobalHeap<C, A> {
    fn default() -> Self {
        Self::new()
    }
}

impl<C: Creation, A: Alignment> fmt::Debug for GlobalHeap<C, A> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("GlobalHeap").field(&self.heap()).finish()
    }
}

// SAFETY: forwards to a heap, which stays the same while any block is live.
unsafe impl<C: Creation, A: Alignment> GlobalAlloc for GlobalHeap<C, A> {
    #[inline]
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        self.take(layout).map_or_else(|| refuse(self, layout.size()), NonNull::as_ptr)
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller's promise, and the block is new.
        unsafe {
            let block = self.alloc(layout);
            if let (Some(block), Some(heap)) = (NonNull::new(block), self.heap()) {
                heap.zero(block, layout.size());
            }
            block
        }
    }

    #[inline]
    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        // SAFETY: the caller's promise, which includes that the new layout is valid.
        unsafe {
            let new = Layout::from_size_align_unchecked(size, layout.align());
            let block = NonNull::new_unchecked(block);
            if size > layout.size()
                && let Some(moved) =
                    self.in_scratch(|header| copy_to_scratch(header, block, layout.size(), new))
            {
                self.give_back(block);
                return moved.as_ptr();
            }
            refit(self, block, layout.size(), new)
        }
    }

    #[inline]
    unsafe fn dealloc(&self, block: *mut u8, _: Layout) {
        // SAFETY: the caller's promise.
        unsafe { self.give_back(NonNull::new_unchecked(block)) }
    }
}

// Collections allocate and free in many places. A copy of the hot path in each would take long to
// compile, and would push the kernel's own values out of its registers.
impl<C: Creation, A: Alignment> Mover for GlobalHeap<C, A> {
    #[inline(always)]
    fn take(&self, layout: Layout) -> Option<NonNull<u8>> {
        self.in_scratch(|header| take_from_scratch(header, layout)).or_else(|| take(self, layout))
    }

    #[inline(always)]
    unsafe fn give_back(&self, block: NonNull<u8>) {
        if self.in_scratch(|header| keep_in_scratch(header, block)).is_none() {
            // SAFETY: the caller's promise.
            unsafe { give_back(self, block) }
        }
    }
}

#[inline(never)]
fn take<C: Creation, A: Alignment>(
    global: &GlobalHeap<C, A>,
    layout: Layout,
) -> Option<NonNull<u8>> {
    use_standard_calls!(take::<C: Creation, A: Alignment>);
    global.heap()?.take(layout)
}

#[inline(never)]
unsafe fn give_back<C: Creation, A: Alignment>(global: &GlobalHeap<C, A>, block: NonNull<u8>) {
    use_standard_calls!(give_back::<C: Creation, A: Alignment>);
    if let Some(heap) = global.heap() {
        // SAFETY: the caller's promise.
        unsafe { heap.free(block) };
    }
}

#[inline(never)]
unsafe fn refit<C: Creation, A: Alignment>(
    global: &GlobalHeap<C, A>,
    block: NonNull<u8>,
    old_size: usize,
    layout: Layout,
) -> *mut u8 {
    use_standard_calls!(here: refit::<C, A>);
    let Some(heap) = global.heap() else { return ptr::null_mut() };
    // SAFETY: the caller's promise.
    heap.reported(unsafe { heap.refit(global, block, old_size, layout) })
}

#[cold]
#[inline(never)]
fn refuse<C: Creation, A: Alignment>(global: &GlobalHeap<C, A>, size: usize) -> *mut u8 {
    let refusal = Err(AllocError::new(size, A::BYTES));
    global.heap().map_or(ptr::null_mut(), |heap| heap.reported(heap.tallied(refusal)))
}
