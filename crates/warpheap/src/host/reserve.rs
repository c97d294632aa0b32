//! The traits that reserve policies implement.

use core::ffi::c_void;
use core::ops::Range;
use core::ptr::NonNull;
use std::sync::Arc;

use super::Error;
use crate::growing::Precaution;
use crate::policy::{Creation, MemoryKind, REGION_ALIGN};

/// Obtains the memory for a heap.
///
/// # Safety
///
/// Each region that it returns was made for the request that it was given, or for a larger one.
pub unsafe trait Reserve {
    /// The kind of memory that blocks will come from. This decides which creation policies fit.
    type Memory: MemoryKind;

    /// The memory, once obtained.
    type Region: Region;

    /// The policy's name, for people.
    const NAME: &'static str;

    /// Obtains a region. On failure nothing stays reserved.
    fn reserve(&self, request: Request) -> Result<Self::Region, Error>;

    /// How many of a heap's bytes the policy itself loses, as to aligning a caller's buffer.
    fn overhead(&self) -> usize {
        0
    }
}

/// A reserve policy that can tell how much memory is to be had.
pub trait FreeMemory: Reserve {
    /// The bytes that are free now. A request for that many may still be refused.
    fn free_bytes(&self) -> Result<usize, Error>;
}

/// A reserve policy whose heaps can grow while kernels run.
///
/// # Safety
///
/// A region that is requested with only a part backed has [`Pieces`], and a mailbox that is twice as
/// long as others.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot add memory while a kernel runs",
    note = "use `CudaVirtual`, or `HostPool` for CPU threads"
)]
pub unsafe trait ElasticReserve: Reserve<Region: Growable> {
    /// The limit of a heap that is given none: all the memory of its device.
    fn most_bytes(&self) -> Result<usize, Error>;

    /// What a heap does about a profiler or a debugger. Only one on a GPU needs to do anything.
    #[doc(hidden)]
    fn precaution(&self) -> Result<Precaution, Error> {
        Ok(Precaution::default())
    }
}

/// Holds for a reserve policy and a creation policy that name the same [`MemoryKind`].
///
/// It follows from those types alone and cannot be implemented by hand.
#[diagnostic::on_unimplemented(
    message = "the reserve policy `{Self}` cannot supply the creation policy `{C}`",
    label = "these policies are not known to use the same kind of memory",
    note = "`Scatter` and `Bump` fit every reserve policy but `CudaSetLimits`, which is for `DriverMalloc` alone",
    note = "a generic creation policy needs a bound for its memory, such as `C: Creation<Memory = Pool>`"
)]
pub trait CompatibleWith<C: Creation>: Reserve + sealed::SameMemory<C> {}

#[diagnostic::do_not_recommend]
impl<C: Creation, R: Reserve<Memory = C::Memory>> CompatibleWith<C> for R {}

mod sealed {
    use super::{Creation, Reserve};

    pub trait SameMemory<C> {}

    #[diagnostic::do_not_recommend]
    impl<C: Creation, R: Reserve<Memory = C::Memory>> SameMemory<C> for R {}
}

/// What an allocator asks of a reserve policy.
#[derive(Clone, Copy, Debug)]
pub struct Request {
    pub(super) heap_bytes: usize,
    pub(super) region_bytes: usize,
    pub(super) backed_bytes: usize,
}

impl Request {
    /// The size that the user asked for.
    pub fn heap_bytes(self) -> usize {
        self.heap_bytes
    }

    /// The size that the region must have; never zero. For a pool it is the whole heap, and for
    /// the driver's heap a little bookkeeping beside it.
    pub fn region_bytes(self) -> usize {
        self.region_bytes
    }

    /// How much of a [`Growable`] region needs memory behind it at first. For others, all of it.
    pub fn backed_bytes(self) -> usize {
        self.backed_bytes
    }

    /// This request with another region size, for a policy that wraps another.
    pub fn with_region_bytes(self, region_bytes: usize) -> Self {
        let (region_bytes, unbacked) = (region_bytes.max(1), self.region_bytes - self.backed_bytes);
        Self { region_bytes, backed_bytes: region_bytes.saturating_sub(unbacked).max(1), ..self }
    }
}

/// The alignment of a region's base and of its mailbox, and the mailbox's size.
pub const ALIGN: usize = REGION_ALIGN;

/// Reserved memory. Dropping it gives the memory back once no kernel can be using it.
///
/// Offsets are in bytes from the base.
///
/// # Safety
///
/// - The base is aligned to [`ALIGN`] and starts at least [`Request::region_bytes`] bytes that
///   nothing else uses. Their contents may be anything, but count as initialised.
/// - The mailbox is [`ALIGN`] bytes of host memory, so aligned, that kernels can write too.
/// - Neither moves or goes away before the region is dropped.
/// - Each method has taken full effect when it returns `Ok`.
pub unsafe trait Region {
    /// The region's address, as the heap's users see it.
    fn base(&self) -> NonNull<u8>;

    /// The mailbox's address on the host.
    fn mailbox(&self) -> NonNull<u8>;

    /// The mailbox's address as the heap's users see it, if that differs.
    fn mailbox_on_device(&self) -> NonNull<u8> {
        self.mailbox()
    }

    /// Waits for every kernel that could be using the region.
    fn synchronize(&self) -> Result<(), Error>;

    /// Copies words out of the region.
    ///
    /// # Safety
    ///
    /// They are in bounds and aligned, and any concurrent write to them is atomic.
    unsafe fn read(&self, offset: usize, words: &mut [u64]) -> Result<(), Error>;

    /// Copies bytes into the region.
    ///
    /// # Safety
    ///
    /// They are in bounds, and nothing else is using them.
    unsafe fn write(&mut self, offset: usize, bytes: &[u8]) -> Result<(), Error>;

    /// Sets `bytes` bytes to zero.
    ///
    /// # Safety
    ///
    /// As for [`write`](Self::write).
    unsafe fn zero(&mut self, offset: usize, bytes: usize) -> Result<(), Error>;
}

/// A region whose addresses are all set aside at once, and whose memory comes and goes.
///
/// # Safety
///
/// What [`Region`] promises holds for the bytes that are backed: at first
/// [`Request::backed_bytes`], and then those that its pieces have.
pub unsafe trait Growable: Region {
    /// Its memory; `None` if all of it is always backed.
    fn pieces(&self) -> Option<Arc<dyn Pieces>>;
}

/// The memory behind a region's addresses. Parts are given as offsets from the region's base.
///
/// # Safety
///
/// Bytes that are backed keep their contents, and can be used throughout every call, until
/// [`keep_only`](Self::keep_only) leaves them out.
pub unsafe trait Pieces: Send + Sync {
    /// Backs a part, while kernels may be running. After a failure some of it may be backed.
    fn back(&self, part: Range<usize>) -> Result<(), Error>;

    /// Gives back what it can of all but some parts, which are in order and apart.
    ///
    /// # Safety
    ///
    /// Nothing is using any other bytes.
    unsafe fn keep_only(&self, parts: &[Range<usize>]) -> Result<(), Error>;

    /// How much memory it has now.
    fn held_bytes(&self) -> usize;
}

/// A region that work in a GPU's stream can clear.
///
/// # Safety
///
/// When the stream gets that far, the bytes are set to zero, and no others.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not on a GPU, and so has no streams",
    note = "use `reset`"
)]
pub unsafe trait StreamOrdered: Region {
    /// Queues [`zero`](Region::zero) in a stream, and does not wait for it.
    ///
    /// # Safety
    ///
    /// `stream` is a valid `CUstream`. The bytes are in bounds, and nothing else is using them
    /// when it gets that far.
    unsafe fn queue_zero(
        &self,
        offset: usize,
        bytes: usize,
        stream: *mut c_void,
    ) -> Result<(), Error>;
}

/// A region that CPU threads can allocate from.
///
/// # Safety
///
/// The region is ordinary memory of this process.
#[diagnostic::on_unimplemented(
    message = "the host cannot reach the memory of `{Self}`",
    note = "pass `allocator.handle()` to a kernel, and call `heap()` on it there"
)]
pub unsafe trait HostAccessible: Region {}
