use core::fmt;
use core::marker::PhantomData;
use core::ptr::{self, NonNull};

use super::header::{Header, HeaderRef};
use super::{Heap, PolicyMismatch};
use crate::platform::{Native, tell_host};
use crate::policy::{Align, Alignment, Creation, REGION_ALIGN};

/// The kernel argument that names a heap: one pointer.
///
/// It borrows its allocator, so it cannot be used after a reset or a drop.
#[repr(transparent)]
pub struct Handle<'a, C: Creation, A: Alignment = Align<16>> {
    header: *const Header,
    heap: PhantomData<Heap<'a, C, A>>,
}

impl<'a, C: Creation, A: Alignment> Handle<'a, C, A> {
    /// The handle as an integer, for launchers that take plain values.
    pub fn to_bits(self) -> u64 {
        self.header.expose_provenance() as u64
    }

    /// The inverse of [`to_bits`](Self::to_bits). The policies are checked by [`heap`](Self::heap).
    ///
    /// # Safety
    ///
    /// `bits` came from a handle whose allocator is neither reset nor dropped during `'a`.
    ///
    /// A heap that was opened from it follows `grow_to` and `shrink_to`. No call on that heap may
    /// run during `shrink_to` itself, which on a GPU waits for kernels.
    #[inline(always)]
    pub unsafe fn from_bits(bits: u64) -> Self {
        Self { header: ptr::with_exposed_provenance(bits as usize), heap: PhantomData }
    }

    /// Opens the heap, after checking that the host set it up with these same policies and the
    /// same layout of metadata. Memory that holds no heap is refused too, and nothing is written.
    ///
    /// # Safety
    ///
    /// The caller runs where the heap's memory is: in a kernel on its device, or on the CPU for a
    /// host pool.
    #[inline(always)]
    pub unsafe fn heap(self) -> Result<Heap<'a, C, A>, PolicyMismatch> {
        // SAFETY: the borrow keeps the region alive, and the caller can reach it.
        let header = unsafe { HeaderRef::new(self.header) };
        if !header.is_sealed::<C, A>(&header.geometry::<C>()) {
            if let Some(mailbox) = header.proven_mailbox() {
                // SAFETY: the mailbox lives as long as the region, and is used only atomically.
                unsafe { tell_host((*mailbox).policy_mismatch.as_ptr(), 1) };
            }
            return Err(PolicyMismatch);
        }
        // SAFETY: the caller's promise, and the seal is right.
        Ok(unsafe { self.reopen() })
    }

    /// # Safety
    ///
    /// [`heap`](Self::heap) would succeed.
    #[inline(always)]
    pub(super) unsafe fn reopen(self) -> Heap<'a, C, A> {
        // SAFETY: as in `heap`.
        let header = unsafe { HeaderRef::new(self.header) };
        let data = ptr::with_exposed_provenance_mut(header.data_address());
        // SAFETY: the metadata follows the header in the same region.
        let cx = unsafe {
            let words = NonNull::new_unchecked(self.header.byte_add(REGION_ALIGN).cast_mut());
            Native::new(words.cast(), header.word_count(), data)
        };
        Heap { cx, header, policies: PhantomData }
    }
}

impl<C: Creation, A: Alignment> Clone for Handle<'_, C, A> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<C: Creation, A: Alignment> Copy for Handle<'_, C, A> {}

// SAFETY: a handle is only an address until the unsafe `heap` opens it.
unsafe impl<C: Creation, A: Alignment> Send for Handle<'_, C, A> {}
// SAFETY: as for `Send`.
unsafe impl<C: Creation, A: Alignment> Sync for Handle<'_, C, A> {}

// SAFETY: as for `Send`.
#[cfg(feature = "cust")]
unsafe impl<C: Creation, A: Alignment> cust_core::DeviceCopy for Handle<'_, C, A> {}

impl<C: Creation, A: Alignment> fmt::Debug for Handle<'_, C, A> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Handle").field(&self.header).finish()
    }
}
