use core::cell::Cell;

use warpheap::device::thread_index;

use crate::Slice;

/// A kernel's argument in which each thread has one item of its own. It comes from a `Buffer`.
#[derive(Debug)]
#[repr(transparent)]
pub struct PerThread<'a, T: Copy>(pub(crate) Slice<'a, Cell<T>>);

impl<T: Copy> PerThread<'_, T> {
    /// The item at this thread's `thread_index()`; `None` for a surplus thread.
    #[inline(always)]
    #[track_caller]
    pub fn own(&self) -> Option<&Cell<T>> {
        self.0.get(thread_index())
    }
}

impl<T: Copy> Clone for PerThread<'_, T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T: Copy> Copy for PerThread<'_, T> {}
