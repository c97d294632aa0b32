//! Reads and writes that a policy gets to see. Unless it checks them, they are plain ones.

use bytemuck::Pod;

use super::Heap;
use crate::policy::{Access, Alignment, Creation};

impl<C: Creation, A: Alignment> Heap<'_, C, A> {
    /// Reads a value. Under [`Checked`](crate::Checked), a faulty read is reported, and gives zero
    /// unless its only fault is that the bytes were never written.
    ///
    /// # Safety
    ///
    /// As for [`core::ptr::read`], apart from the faults that the policy detects.
    #[inline(always)]
    #[track_caller]
    pub unsafe fn read<T: Pod>(&self, from: *const T) -> T {
        let access = Access { address: from.addr(), size: size_of::<T>(), is_write: false };
        // SAFETY: the caller's promise.
        unsafe {
            if C::permit(self.cx, &self.geometry(), access) { from.read() } else { T::zeroed() }
        }
    }

    /// Writes a value. Under [`Checked`](crate::Checked), a faulty write is reported and skipped.
    ///
    /// # Safety
    ///
    /// As for [`core::ptr::write`], apart from the faults that the policy detects.
    #[inline(always)]
    #[track_caller]
    pub unsafe fn write<T: Pod>(&self, to: *mut T, value: T) {
        let access = Access { address: to.addr(), size: size_of::<T>(), is_write: true };
        // SAFETY: the caller's promise.
        unsafe {
            if C::permit(self.cx, &self.geometry(), access) {
                to.write(value);
            }
        }
    }
}
