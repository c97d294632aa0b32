use core::alloc::Layout;
use core::fmt::{self, Debug};
use core::ptr::NonNull;

use super::fault::{Fault, Leak};
use super::{Budget, Fingerprint, Loans, Plan};
use crate::platform::{Context, Snapshot};

/// Finds and takes back blocks.
///
/// A policy has no value of its own. Its state is an array of metadata words, and its fixed
/// parameters are a [`Geometry`](Self::Geometry) that the host computes once.
///
/// **Promised to the policy:** a new or reset heap has all-zero metadata; the data area has the
/// size and alignment planned, and arbitrary contents; layouts already include the heap's
/// alignment policy.
///
/// **Free to choose:** whether freed memory is reused, and when to refuse.
///
/// # Safety
///
/// The policy owes the following, for any number of concurrent callers.
///
/// - Live blocks are disjoint, valid for their layout, and distinct even when their size is zero.
///   With [`Pool`] memory they lie in the data area.
/// - A free happens before any allocation that reuses its bytes.
/// - It names only words that it planned, and follows [`Context`]'s rules for collective calls.
/// - Policies whose metadata or geometry differ have different fingerprints.
pub unsafe trait Creation: 'static {
    /// Where blocks come from. This decides which reserve policies fit.
    type Memory: MemoryKind;

    /// The heap's fixed parameters: at most 128 bytes, aligned to at most 16.
    type Geometry: bytemuck::Pod + Debug + Send + Sync;

    /// The policy's name, for people.
    const NAME: &'static str;

    /// Tells this policy and its compile-time settings from all others.
    const FINGERPRINT: Fingerprint;

    /// Writes the name in full. An adaptor adds that of the policy inside it.
    fn write_name(f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(Self::NAME)
    }

    /// Lays out a heap. The plan must [fit](Budget::fits), unless it has no data area.
    fn plan(budget: Budget) -> Plan<Self::Geometry>;

    /// Allocates a block, or refuses.
    ///
    /// # Safety
    ///
    /// `cx` and `geometry` belong to one heap, laid out by this policy's plan.
    unsafe fn allocate(
        cx: impl Context,
        geometry: &Self::Geometry,
        layout: Layout,
    ) -> Option<NonNull<u8>>;

    /// Frees a block.
    ///
    /// # Safety
    ///
    /// As for [`allocate`](Self::allocate), and `block` is a live block of that heap whose
    /// allocation and every use happen before this call.
    unsafe fn free(cx: impl Context, geometry: &Self::Geometry, block: NonNull<u8>);

    /// Makes a block valid for `new_size` bytes where it is, or leaves it alone and answers `false`.
    ///
    /// # Safety
    ///
    /// As for [`free`](Self::free), and the block is valid for `old_size` bytes.
    #[inline(always)]
    unsafe fn resize_in_place(
        cx: impl Context,
        geometry: &Self::Geometry,
        block: NonNull<u8>,
        old_size: usize,
        new_size: usize,
    ) -> bool {
        _ = (cx, geometry, block);
        new_size <= old_size
    }

    /// Whether a block that is to shrink to `layout` had better move than be resized where it is,
    /// because that frees more.
    ///
    /// # Safety
    ///
    /// As for [`free`](Self::free).
    #[inline(always)]
    unsafe fn shrinks_by_moving(
        cx: impl Context,
        geometry: &Self::Geometry,
        block: NonNull<u8>,
        layout: Layout,
    ) -> bool {
        _ = (cx, geometry, block, layout);
        false
    }

    /// Hears of an access through `Heap::read` or `Heap::write`, and says whether it may go ahead.
    ///
    /// # Safety
    ///
    /// As for [`allocate`](Self::allocate).
    #[inline(always)]
    unsafe fn permit(cx: impl Context, geometry: &Self::Geometry, access: Access) -> bool {
        _ = (cx, geometry, access);
        true
    }

    /// Whether it has the four calls that follow.
    #[doc(hidden)]
    const LENDS: bool = false;

    /// Lends the thread what it can spare, and returns whether that is anything.
    ///
    /// # Safety
    ///
    /// As for [`allocate`](Self::allocate), and `loans` are empty.
    #[doc(hidden)]
    #[inline(always)]
    unsafe fn lend(cx: impl Context, geometry: &Self::Geometry, loans: &mut Loans) -> bool {
        _ = (cx, geometry, loans);
        false
    }

    /// Whether all the live blocks at the places of a loan fill their places exactly.
    ///
    /// # Safety
    ///
    /// As for [`free`](Self::free). `block` lies at such a place, which has `bytes` bytes.
    #[doc(hidden)]
    #[inline(always)]
    unsafe fn fits_loan(
        cx: impl Context,
        geometry: &Self::Geometry,
        block: NonNull<u8>,
        bytes: usize,
    ) -> bool {
        _ = (cx, geometry, block, bytes);
        false
    }

    /// Frees the blocks that are free in a thread's loans, which end with that.
    ///
    /// # Safety
    ///
    /// As for [`free`](Self::free), and [`lend`](Self::lend) has lent them.
    #[doc(hidden)]
    #[inline(always)]
    unsafe fn take_back(cx: impl Context, geometry: &Self::Geometry, loans: &Loans) {
        _ = (cx, geometry, loans);
    }

    /// Tries a refused request again while nothing is lent.
    ///
    /// # Safety
    ///
    /// As for [`allocate`](Self::allocate).
    #[doc(hidden)]
    #[inline(always)]
    unsafe fn without_loans(
        cx: impl Context,
        geometry: &Self::Geometry,
        request: impl FnOnce() -> Option<NonNull<u8>>,
    ) -> Option<NonNull<u8>> {
        _ = (cx, geometry, request);
        None
    }

    /// Whether it looks for a thread's scratch.
    #[doc(hidden)]
    const USES_SCRATCH: bool = false;

    /// Begins or ends a thread's scratch, if the policy is [`Scratch`](crate::Scratch).
    ///
    /// # Safety
    ///
    /// As for `ThreadScratch::begin` or `end`, and `scratch` points to one of those.
    #[doc(hidden)]
    #[inline(always)]
    unsafe fn set_scratch(
        cx: impl Context,
        geometry: &Self::Geometry,
        scratch: NonNull<u8>,
        is_on: bool,
    ) {
        _ = (cx, geometry, scratch, is_on);
    }

    /// Whether the policy never writes to the data area, so that freed memory keeps its contents.
    #[doc(hidden)]
    const LEAVES_DATA_ALONE: bool = false;

    /// Whether [`faults`](Self::faults) can find any, so that the host must ask before a reset.
    #[doc(hidden)]
    const FINDS_FAULTS: bool = false;

    /// Visits the misuses and the `live` blocks of an idle heap, and returns how many more misuses were
    /// only counted. `data` reads the word of the data area at an offset in bytes.
    #[doc(hidden)]
    fn faults(
        metadata: Snapshot<'_>,
        geometry: &Self::Geometry,
        data: &dyn Fn(usize) -> u64,
        visit: &mut dyn FnMut(Fault),
        live: &mut dyn FnMut(Leak),
    ) -> u64 {
        _ = (metadata, geometry, data, visit, live);
        0
    }
}

/// A read or a write that is about to happen, at any address.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Access {
    /// The first byte.
    pub address: usize,
    /// The number of bytes.
    pub size: usize,
    /// Whether it is a write.
    pub is_write: bool,
}

/// A kind of memory that creation policies need and reserve policies supply.
pub trait MemoryKind: sealed::Sealed + 'static {}

/// One range of memory that the allocator owns.
#[derive(Debug)]
pub enum Pool {}

/// The heap behind CUDA's built-in device `malloc`.
#[derive(Debug)]
pub enum DriverHeap {}

impl MemoryKind for Pool {}
impl MemoryKind for DriverHeap {}

mod sealed {
    pub trait Sealed {}
    impl Sealed for super::Pool {}
    impl Sealed for super::DriverHeap {}
}
