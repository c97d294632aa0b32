//! Kernel bodies that run on any allocator, so that a yardstick gets the same requests as a heap.

use core::alloc::Layout;
use core::ptr::NonNull;

use warpheap::policy::{Alignment, Creation};
use warpheap::{Handle, Heap};
use warpheap_launch::Kernel;

/// What a [`Program`] asks of an allocator.
pub trait Malloc {
    /// A block that is aligned for a pointer, unless the request is refused.
    fn malloc(&self, bytes: usize) -> Option<NonNull<u8>>;

    /// Frees a block.
    ///
    /// # Safety
    ///
    /// As for [`Heap::free`].
    unsafe fn free(&self, block: NonNull<u8>);

    /// Changes the size of a block of `bytes` bytes, and keeps its contents.
    ///
    /// # Safety
    ///
    /// As for [`Heap::reallocate`].
    unsafe fn realloc(&self, block: NonNull<u8>, bytes: u32, wanted: u32) -> Option<NonNull<u8>>;
}

impl<C: Creation, A: Alignment> Malloc for Heap<'_, C, A> {
    #[inline(always)]
    fn malloc(&self, bytes: usize) -> Option<NonNull<u8>> {
        Heap::malloc(self, bytes).ok()
    }

    #[inline(always)]
    unsafe fn free(&self, block: NonNull<u8>) {
        // SAFETY: the caller's promise.
        unsafe { Heap::free(self, block) }
    }

    #[inline(always)]
    unsafe fn realloc(&self, block: NonNull<u8>, bytes: u32, wanted: u32) -> Option<NonNull<u8>> {
        // SAFETY: the caller's promise, and the block was allocated with this layout.
        unsafe {
            let layout = Layout::from_size_align_unchecked(bytes as usize, A::BYTES);
            self.reallocate(block, layout, wanted as usize).ok()
        }
    }
}

/// A kernel's arguments, as a `#[repr(C)]` struct, together with its body.
pub trait Program: Copy {
    /// The name that [`benchmark_kernels!`](crate::benchmark_kernels) lists it under.
    const NAME: &'static str;

    /// Whether a thread has work. The others leave before they open the heap.
    #[inline(always)]
    fn includes(self, _thread: u32) -> bool {
        true
    }

    /// The work of one thread.
    ///
    /// # Safety
    ///
    /// The program includes `thread`. Its ledger can be reached from here and has every entry that
    /// the launch names. Entries that it reads are empty, or hold live blocks of `heap`.
    unsafe fn run(self, heap: &impl Malloc, thread: u32);
}

/// A program as a kernel on a warpheap heap.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct OnHeap<P>(pub P);

impl<P: Program> Kernel for OnHeap<P> {
    const NAME: &'static str = P::NAME;

    #[inline(always)]
    unsafe fn run<C: Creation, A: Alignment>(self, handle: Handle<'_, C, A>, thread: u32) {
        // SAFETY: the launcher's promise.
        unsafe {
            if self.0.includes(thread)
                && let Ok(heap) = handle.heap()
            {
                self.0.run(&heap, thread);
            }
        }
    }
}
