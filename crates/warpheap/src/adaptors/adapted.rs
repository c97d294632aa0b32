use core::alloc::Layout;
use core::fmt;
use core::marker::PhantomData;
use core::ptr::NonNull;

use crate::platform::{Context, Snapshot};
use crate::policy::fault::{Fault, Leak};
use crate::policy::{Access, Budget, Creation, Fingerprint, Plan, UsableSize};

/// Your own adaptor: code that runs around the calls to a policy `C`. [`Adapted`] makes a policy
/// of it. A method that you leave out passes its call on.
///
/// `own` reaches the adaptor's words, which start at zero and which the host reads with
/// `Allocator::adaptor_words`. `inner` reaches `C`.
///
/// ```
/// use std::{alloc::Layout, ptr::NonNull};
/// use warpheap::adaptors::{Adapted, Adaptor, Inner};
/// use warpheap::platform::{Context, Order};
/// use warpheap::policy::Creation;
/// use warpheap::{Allocator, HostPool, Scatter};
///
/// /// Adds up the bytes that were asked for.
/// struct Volume;
///
/// // SAFETY: it names one word, and the blocks are the inner policy's.
/// unsafe impl<C: Creation> Adaptor<C> for Volume {
///     const NAME: &str = "Volume";
///     const WORDS: u32 = 1;
///
///     fn allocate(own: impl Context, inner: Inner<C, impl Context>, layout: Layout) -> Option<NonNull<u8>> {
///         own.fetch_add(0, layout.size() as u64, Order::Relaxed);
///         inner.allocate(layout)
///     }
/// }
///
/// let allocator = Allocator::<Adapted<Volume, Scatter>, _>::new(HostPool::default(), 1 << 20)?;
/// allocator.heap().malloc(100)?;
/// assert_eq!(allocator.adaptor_words()?, [100]);
/// assert_eq!(allocator.audit()?.blocks(), 1);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
///
/// # Safety
///
/// - It names only words below `WORDS`, follows [`Context`]'s rules for collective calls, and
///   neither reads nor writes blocks.
/// - Each block that it returns is one that `inner` has just given it, valid for the layout asked
///   for. It frees or resizes a block only when asked to, and says `true` only if the block now has
///   the size asked for.
/// - Adaptors that use their words differently have different names.
pub unsafe trait Adaptor<C: Creation>: 'static {
    /// The adaptor's name, for people. It also tells a kernel's policies from the host's.
    const NAME: &'static str;

    /// How many 64-bit words of metadata it has.
    const WORDS: u32 = 0;

    /// As [`Creation::allocate`].
    #[inline(always)]
    #[track_caller]
    fn allocate(
        own: impl Context,
        inner: Inner<'_, C, impl Context>,
        layout: Layout,
    ) -> Option<NonNull<u8>> {
        _ = own;
        inner.allocate(layout)
    }

    /// As [`Creation::free`].
    ///
    /// # Safety
    ///
    /// As for that.
    #[inline(always)]
    #[track_caller]
    unsafe fn free(own: impl Context, inner: Inner<'_, C, impl Context>, block: NonNull<u8>) {
        _ = own;
        // SAFETY: the caller's promise.
        unsafe { inner.free(block) }
    }

    /// As [`Creation::resize_in_place`]. A reallocation tries this before it moves the block.
    ///
    /// # Safety
    ///
    /// As for that.
    #[inline(always)]
    unsafe fn resize_in_place(
        own: impl Context,
        inner: Inner<'_, C, impl Context>,
        block: NonNull<u8>,
        old_size: usize,
        new_size: usize,
    ) -> bool {
        _ = own;
        // SAFETY: the caller's promise.
        unsafe { inner.resize_in_place(block, old_size, new_size) }
    }
}

/// The policy that an [`Adaptor`] wraps, on one heap.
pub struct Inner<'a, C: Creation, Cx> {
    cx: Cx,
    geometry: &'a C::Geometry,
}

impl<C: Creation, Cx: Context> Inner<'_, C, Cx> {
    /// Allocates a block, or refuses.
    #[inline(always)]
    #[track_caller]
    pub fn allocate(&self, layout: Layout) -> Option<NonNull<u8>> {
        // SAFETY: `Adapted` was given both for one heap.
        unsafe { C::allocate(self.cx, self.geometry, layout) }
    }

    /// Frees a block.
    ///
    /// # Safety
    ///
    /// As for [`Creation::free`].
    #[inline(always)]
    #[track_caller]
    pub unsafe fn free(&self, block: NonNull<u8>) {
        // SAFETY: as in `allocate`, and the caller's promise.
        unsafe { C::free(self.cx, self.geometry, block) }
    }

    /// Resizes a block where it is, or answers `false`.
    ///
    /// # Safety
    ///
    /// As for [`Creation::resize_in_place`].
    #[inline(always)]
    pub unsafe fn resize_in_place(
        &self,
        block: NonNull<u8>,
        old_size: usize,
        new_size: usize,
    ) -> bool {
        // SAFETY: as in `free`.
        unsafe { C::resize_in_place(self.cx, self.geometry, block, old_size, new_size) }
    }

    /// A block's size after rounding.
    ///
    /// # Safety
    ///
    /// As for [`Creation::free`].
    #[inline(always)]
    pub unsafe fn usable_size(&self, block: NonNull<u8>) -> usize
    where
        C: UsableSize,
    {
        // SAFETY: as in `free`.
        unsafe { C::usable_size(self.cx, self.geometry, block) }
    }
}

impl<C: Creation, Cx> fmt::Debug for Inner<'_, C, Cx> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Inner").field(&C::NAME).finish()
    }
}

/// The policy `C` inside the [`Adaptor`] `X`. It can do all that `C` can.
///
/// `available` and `required_bytes` are those of `C`, and do not allow for requests that `X`
/// refuses or enlarges.
#[derive(Debug)]
pub struct Adapted<X, C>(PhantomData<fn() -> (X, C)>);

impl<X: Adaptor<C>, C: Creation> Adapted<X, C> {
    /// Rounded up, so that the inner policy's words keep their alignment.
    pub(super) const WORDS: u32 = X::WORDS.next_multiple_of(32);

    #[inline(always)]
    fn inner<Cx: Context>(cx: Cx, geometry: &C::Geometry) -> Inner<'_, C, Cx> {
        Inner { cx: cx.skip(Self::WORDS), geometry }
    }
}

// SAFETY: the contract of `Adaptor`. `C` gets the words after the adaptor's.
unsafe impl<X: Adaptor<C>, C: Creation> Creation for Adapted<X, C> {
    type Memory = C::Memory;
    type Geometry = C::Geometry;
    const NAME: &'static str = X::NAME;
    const FINGERPRINT: Fingerprint =
        Fingerprint::of(Self::NAME).with(Self::WORDS as u64).wrapping(C::FINGERPRINT);
    const LEAVES_DATA_ALONE: bool = C::LEAVES_DATA_ALONE;
    const FINDS_FAULTS: bool = C::FINDS_FAULTS;

    fn faults(
        metadata: Snapshot<'_>,
        geometry: &C::Geometry,
        data: &dyn Fn(usize) -> u64,
        visit: &mut dyn FnMut(Fault),
        live: &mut dyn FnMut(Leak),
    ) -> u64 {
        C::faults(metadata.skip(Self::WORDS), geometry, data, visit, live)
    }

    fn write_name(f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}<{}>", Self::NAME, fmt::from_fn(C::write_name))
    }

    fn plan(budget: Budget) -> Plan<C::Geometry> {
        C::plan(budget.less_words(Self::WORDS)).between_words(Self::WORDS, 0)
    }

    #[inline(always)]
    unsafe fn shrinks_by_moving(
        cx: impl Context,
        geometry: &C::Geometry,
        block: NonNull<u8>,
        layout: Layout,
    ) -> bool {
        // SAFETY: the caller's promise.
        unsafe { C::shrinks_by_moving(cx.skip(Self::WORDS), geometry, block, layout) }
    }

    #[inline(always)]
    #[track_caller]
    unsafe fn permit(cx: impl Context, geometry: &C::Geometry, access: Access) -> bool {
        // SAFETY: the caller's promise.
        unsafe { C::permit(cx.skip(Self::WORDS), geometry, access) }
    }

    #[inline(always)]
    #[track_caller]
    unsafe fn allocate(
        cx: impl Context,
        geometry: &C::Geometry,
        layout: Layout,
    ) -> Option<NonNull<u8>> {
        X::allocate(cx, Self::inner(cx, geometry), layout)
    }

    #[inline(always)]
    #[track_caller]
    unsafe fn free(cx: impl Context, geometry: &C::Geometry, block: NonNull<u8>) {
        // SAFETY: the caller's promise.
        unsafe { X::free(cx, Self::inner(cx, geometry), block) }
    }

    #[inline(always)]
    unsafe fn resize_in_place(
        cx: impl Context,
        geometry: &C::Geometry,
        block: NonNull<u8>,
        old_size: usize,
        new_size: usize,
    ) -> bool {
        // SAFETY: the caller's promise.
        unsafe { X::resize_in_place(cx, Self::inner(cx, geometry), block, old_size, new_size) }
    }
}
