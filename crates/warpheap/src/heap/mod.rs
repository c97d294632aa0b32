//! What kernels and CPU threads hold: the handle, and the heap that it opens.

mod accessors;
mod bulk;
mod cuda_std;
mod error;
mod global;
#[doc(hidden)]
pub mod growing;
mod handle;
mod header;
mod holes;
mod interfaces;
mod offset;
mod outlined;
mod panic_record;
mod pitched;
mod placement;
mod realloc;
pub(crate) mod refusals;
mod scratch;
mod warp;
mod zeroed;

use core::alloc::Layout;
use core::fmt;
use core::marker::PhantomData;
use core::ptr::NonNull;

pub use error::{AllocError, PolicyMismatch};
pub use global::GlobalHeap;
pub use handle::Handle;
use header::HeaderRef;
#[cfg(target_arch = "nvptx64")]
pub(crate) use header::bound_mailbox;
#[cfg(feature = "std")]
pub(crate) use header::{Header, Mailbox, TALLY_WORDS};
pub use offset::Offset;
pub use outlined::Outlined;
pub(crate) use panic_record::PanicRecord;
pub use pitched::{PitchedBlock, PitchedLayout};
pub use scratch::{ScratchGuard, set_global_scratch};

use crate::platform::{Native, counts};
use crate::policy::{Align, Alignment, Creation, aligned};

/// A heap that the current thread can allocate from.
///
/// In a kernel it comes from [`Handle::heap`]; on the host, from `Allocator::heap`.
pub struct Heap<'a, C: Creation, A: Alignment = Align<16>> {
    cx: Native<'a>,
    header: HeaderRef<'a>,
    policies: PhantomData<Policies<C::Geometry, A>>,
}

/// A heap has the auto traits of its geometry, whatever its alignment policy's are.
type Policies<Geometry, A> = (Geometry, fn() -> A);

impl<C: Creation, A: Alignment> Heap<'_, C, A> {
    /// Allocates `size` uninitialised bytes with the heap's alignment.
    ///
    /// A size of zero gives a block like any other, which must be freed.
    #[inline(always)]
    #[track_caller]
    pub fn malloc(&self, size: usize) -> Result<NonNull<u8>, AllocError> {
        // Not by a closure, which would hide the caller's line.
        self.tallied(match Self::layout(size, A::BYTES) {
            Ok(layout) => self.request(layout),
            Err(error) => Err(error),
        })
    }

    /// Allocates an uninitialised block with the larger of the layout's alignment and the heap's.
    #[inline(always)]
    #[track_caller]
    pub fn allocate(&self, layout: Layout) -> Result<NonNull<u8>, AllocError> {
        self.tallied(self.request(layout))
    }

    /// [`allocate`](Self::allocate) for a call that may yet succeed in another way.
    #[inline(always)]
    #[track_caller]
    fn request(&self, layout: Layout) -> Result<NonNull<u8>, AllocError> {
        if let Some(layout) = aligned::<A>(layout)
            // SAFETY: both came from one header, whose fingerprint names `C`.
            && let Some(block) = unsafe { C::allocate(self.cx, &self.geometry(), layout) }
        {
            return Ok(block);
        }
        Err(Self::refusal(layout))
    }

    /// Frees a block. Any thread may do so, in the kernel that allocated it or in a later one.
    ///
    /// # Safety
    ///
    /// `block` came from this heap and is still live. Its allocation and every access to it
    /// happen before this call.
    #[inline(always)]
    #[track_caller]
    pub unsafe fn free(&self, block: NonNull<u8>) {
        // SAFETY: as in `allocate`, and the caller's promise about the block.
        unsafe { C::free(self.cx, &self.geometry(), block) }
    }

    /// Whether an address is in the memory that this heap hands out, in a live block or not.
    /// With `DriverMalloc`, which owns no memory, it never is.
    #[inline]
    pub fn contains(&self, pointer: *const u8) -> bool {
        pointer.addr().wrapping_sub(self.header.data_address()) < self.header.data_bytes()
    }

    /// Read for each call, since a heap may be kept while the host resizes it.
    #[inline(always)]
    fn geometry(&self) -> C::Geometry {
        loop {
            let geometry = self.header.geometry::<C>();
            // Only a CPU thread can meet a header that is half written.
            if cfg!(target_arch = "nvptx64") || self.header.is_sealed::<C, A>(&geometry) {
                return geometry;
            }
        }
    }

    #[inline(always)]
    fn layout(size: usize, align: usize) -> Result<Layout, AllocError> {
        counts::layout(size, align).ok_or(AllocError::new(size, align))
    }

    #[inline(always)]
    fn refusal(layout: Layout) -> AllocError {
        AllocError::new(layout.size(), layout.align().max(A::BYTES))
    }

    /// The policy's arguments, for running it in another context.
    #[cfg(feature = "conformance")]
    pub(crate) fn parts(&self) -> (Native<'_>, C::Geometry) {
        (self.cx, self.geometry())
    }
}

impl<C: Creation, A: Alignment> Clone for Heap<'_, C, A> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<C: Creation, A: Alignment> Copy for Heap<'_, C, A> {}

// SAFETY: creation policies are safe for any number of concurrent callers.
unsafe impl<C: Creation, A: Alignment> Send for Heap<'_, C, A> {}
// SAFETY: as for `Send`.
unsafe impl<C: Creation, A: Alignment> Sync for Heap<'_, C, A> {}

impl<C: Creation, A: Alignment> fmt::Debug for Heap<'_, C, A> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Heap")
            .field("creation", &C::NAME)
            .field("alignment", &A::BYTES)
            .finish_non_exhaustive()
    }
}
