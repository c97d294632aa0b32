//! Gives a thread scratch memory for as long as a block of code runs.

use core::alloc::Layout;
use core::cell::UnsafeCell;
use core::marker::PhantomData;
use core::ptr::NonNull;

use super::Heap;
use crate::adaptors::{Scratch, ThreadScratch};
use crate::platform::Chunk;
use crate::policy::{Alignment, Creation};

/// Gives each thread scratch memory behind the global allocator, from here to the end of the block.
///
/// The crate's allocator must be `global_allocator!(Scratch<Scatter>)`. With any other, and outside GPU
/// code, this does nothing. `docs/scratch.md` says when it pays.
#[macro_export]
macro_rules! scratch {
    () => {
        let scratch = ::core::cell::UnsafeCell::new($crate::adaptors::ThreadScratch::empty());
        // SAFETY: the guard is dropped before the variable, and no other code can name either.
        let _guard = $crate::ScratchGuard::new(&scratch, |it, is_on| unsafe {
            $crate::set_global_scratch(it, is_on)
        });
    };
}

/// # Safety
///
/// As for [`Heap::set_scratch`].
#[doc(hidden)]
#[inline(always)]
pub unsafe fn set_global_scratch(scratch: NonNull<ThreadScratch>, is_on: bool) {
    #[cfg(target_arch = "nvptx64")]
    // SAFETY: `global_allocator!` defines it, and the rest is the caller's promise.
    unsafe {
        unsafe extern "C" {
            fn warpheap_set_global_scratch(scratch: NonNull<ThreadScratch>, is_on: bool);
        }
        warpheap_set_global_scratch(scratch, is_on);
    }
    _ = (scratch, is_on);
}

/// Ends a thread's scratch when it is dropped.
#[doc(hidden)]
#[derive(Debug)]
pub struct ScratchGuard<'a, Set: Fn(NonNull<ThreadScratch>, bool)>(
    &'a UnsafeCell<ThreadScratch>,
    Set,
);

impl<'a, Set: Fn(NonNull<ThreadScratch>, bool)> ScratchGuard<'a, Set> {
    #[inline(always)]
    pub fn new(scratch: &'a UnsafeCell<ThreadScratch>, set: Set) -> Self {
        set(NonNull::from(scratch).cast(), true);
        Self(scratch, set)
    }
}

impl<Set: Fn(NonNull<ThreadScratch>, bool)> Drop for ScratchGuard<'_, Set> {
    #[inline(always)]
    fn drop(&mut self) {
        (self.1)(NonNull::from(self.0).cast(), false);
    }
}

impl<'a, C: Creation, A: Alignment> Heap<'a, C, A> {
    /// Runs `body` with this heap, from which the thread has borrowed some small blocks meanwhile. It
    /// takes and frees those with no atomic and no fence. They are ordinary blocks in every other way.
    ///
    /// ```
    /// use warpheap::{Allocator, HostPool, Scatter};
    ///
    /// let allocator = Allocator::<Scatter, _>::new(HostPool::default(), 64 << 20)?;
    /// let survivor = allocator.heap().with_scratch(|heap| {
    ///     let temporary = heap.malloc(100)?;
    ///     // SAFETY: it is live.
    ///     unsafe { heap.free(temporary) };
    ///     heap.malloc(40)
    /// })?;
    /// assert_eq!(allocator.audit()?.blocks(), 1);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    #[inline(always)]
    pub fn with_scratch<R>(&self, body: impl FnOnce(Heap<'a, Scratch<C>, A>) -> R) -> R {
        let heap = Heap { cx: self.cx, header: self.header, policies: PhantomData };
        let scratch = UnsafeCell::new(ThreadScratch::empty());
        // SAFETY: the guard is dropped before the variable, which nothing else uses.
        let _guard =
            ScratchGuard::new(&scratch, |it, is_on| unsafe { heap.set_scratch(it, is_on) });
        body(heap)
    }

    /// # Safety
    ///
    /// `scratch` starts empty. This is called with `true` and then with `false`,
    /// on the same heap and before it moves or goes. Nothing else uses it in between.
    #[doc(hidden)]
    #[inline(always)]
    pub unsafe fn set_scratch(&self, scratch: NonNull<ThreadScratch>, is_on: bool) {
        // SAFETY: the caller's promise.
        unsafe { C::set_scratch(self.cx, &self.geometry(), scratch.cast(), is_on) }
    }
}

#[inline(never)]
pub(super) fn take_from_scratch(header: usize, layout: Layout) -> Option<NonNull<u8>> {
    ThreadScratch::current(header)?.take(layout.size(), layout.align())
}

/// It leaves a block that is freed twice to the policy.
#[inline(never)]
pub(super) fn keep_in_scratch(header: usize, block: NonNull<u8>) -> Option<()> {
    ThreadScratch::current(header)?.keep(block)?.then_some(())
}

/// That is quicker than asking whether a small block can grow where it is.
///
/// # Safety
///
/// `block` is a block of that heap. It has `size` bytes, and `layout` no fewer.
#[inline(never)]
pub(super) unsafe fn copy_to_scratch(
    header: usize,
    block: NonNull<u8>,
    size: usize,
    layout: Layout,
) -> Option<NonNull<u8>> {
    let copy = ThreadScratch::current(header)?.take(layout.size(), layout.align())?;
    let [from, to] = [block, copy].map(|it| it.expose_provenance().get());
    // SAFETY: the blocks of a policy that lends are whole chunks.
    (0..size as u32)
        .step_by(size_of::<Chunk>())
        .for_each(|at| unsafe { Chunk::load(from + at as usize).store(to + at as usize) });
    Some(copy)
}
