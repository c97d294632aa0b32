use core::marker::PhantomData;
use core::ops::Deref;
use core::{fmt, slice};

/// A kernel's argument that all its threads use as a `&[T]`. It comes from a `Buffer`.
///
/// Using it panics anywhere but on the kind of machine that has the buffer.
#[repr(C)]
pub struct Slice<'a, T> {
    start: *const T,
    length: usize,
    is_on_gpu: bool,
    items: PhantomData<&'a [T]>,
}

impl<T> Slice<'_, T> {
    /// # Safety
    ///
    /// On that kind of machine, the items may be shared for as long as this lives.
    #[cfg(feature = "std")]
    pub(crate) unsafe fn new(start: *const T, length: usize, is_on_gpu: bool) -> Self {
        // The driver gives an empty buffer no address.
        let start = if length == 0 { core::ptr::dangling() } else { start };
        Self { start, length, is_on_gpu, items: PhantomData }
    }
}

impl<T> Deref for Slice<'_, T> {
    type Target = [T];

    #[inline(always)]
    #[track_caller]
    fn deref(&self) -> &[T] {
        let is_here = self.is_on_gpu == cfg!(target_arch = "nvptx64");
        assert!(is_here, "a GPU's buffer was used on a CPU, or a CPU's on a GPU");
        // SAFETY: the promise made to `new`.
        unsafe { slice::from_raw_parts(self.start, self.length) }
    }
}

impl<T> Clone for Slice<'_, T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for Slice<'_, T> {}

// SAFETY: it is a shared reference.
unsafe impl<T: Sync> Send for Slice<'_, T> {}
// SAFETY: as for `Send`.
unsafe impl<T: Sync> Sync for Slice<'_, T> {}

impl<T> fmt::Debug for Slice<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Slice").field("start", &self.start).field("length", &self.length).finish()
    }
}
