//! The sanitizer. All that it knows is in its metadata, out of reach of a stray write to a block.
//!
//! ```text
//! a block of the inner policy:  | padding | guard | the user's bytes | slack | guard |
//! metadata:                     | fault log | inner policy | quarantine | source lines | shadow |
//! ```

mod calls;
mod crew;
mod geometry;
mod host_side;
mod log;
mod patterns;
mod quarantine;
mod shadow;
mod sites;
mod walk;

use core::alloc::Layout;
use core::fmt;
use core::marker::PhantomData;
use core::panic::Location;
use core::ptr::NonNull;

use bytemuck::Zeroable;

use self::geometry::{Geometry, MOST_BYTES, WORDS, sites_after, table_words};
use self::quarantine::Quarantine;
use self::shadow::{Block, Shadow};
use crate::platform::{Context, Snapshot};
use crate::policy::fault::{Fault, Leak};
use crate::policy::{Access, Budget, Creation, Fingerprint, Plan, Pool, UsableSize};

/// Finds misuse of the blocks of the policy `C`, for `Allocator::findings`.
///
/// Bad frees, writes past either end of a block and writes after a free are found in any code.
/// Accesses through `Heap::read` and `Heap::write` are checked as they happen. A faulty call of
/// those or of `free` is logged and then has no effect, so the kernel and the heap carry on.
///
/// A fifth of the heap goes to metadata, and each block takes at least 64 bytes more. Freed blocks
/// are held back, in up to a quarter of the heap, unless a request would be refused. So `available`
/// may count fewer blocks than will be granted, and `report` and `map` show them as used. The inner
/// policy's geometry may take up to 96 bytes.
///
/// ```
/// use warpheap::adaptors::FaultKind;
/// use warpheap::{Allocator, Checked, HostPool, Scatter};
///
/// let mut allocator = Allocator::<Checked<Scatter>, _>::new(HostPool::default(), 1 << 20)?;
/// let heap = allocator.heap();
/// let block = heap.malloc(10)?;
/// // SAFETY: `Checked` stops the second free.
/// unsafe {
///     heap.free(block);
///     heap.free(block);
/// }
/// assert_eq!(allocator.faults()?[0].kind, FaultKind::DoubleFree);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Debug)]
pub struct Checked<C>(PhantomData<fn() -> C>);

impl<C: Creation<Memory = Pool>> Checked<C> {
    #[inline(always)]
    #[track_caller]
    fn call<X: Context>(cx: X, geometry: &Geometry<C::Geometry>) -> calls::Call<C, X> {
        calls::Call::new(cx, geometry, geometry.sites().number(cx, Location::caller()))
    }
}

// SAFETY: each block lies inside one of `C`'s, which is freed once and after the user's free.
unsafe impl<C: Creation<Memory = Pool>> Creation for Checked<C> {
    type Memory = Pool;
    type Geometry = Geometry<C::Geometry>;
    const NAME: &'static str = "Checked";
    const FINGERPRINT: Fingerprint = Fingerprint::of(Self::NAME).wrapping(C::FINGERPRINT);

    fn write_name(f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}<{}>", Self::NAME, fmt::from_fn(C::write_name))
    }

    fn plan(budget: Budget) -> Plan<Self::Geometry> {
        let bytes = budget.bytes().min(MOST_BYTES);
        let own_words = WORDS + table_words(bytes) + Shadow::words_for(bytes);
        let budget = budget.with_addresses(budget.addresses().min(MOST_BYTES));
        let inner = C::plan(budget.with_bytes(bytes).less_words(own_words));
        let quarantine = Quarantine::new(WORDS + inner.words(), bytes);
        let shadow = Shadow::new(sites_after(quarantine).end(), inner.data_bytes());
        let geometry = Geometry { shadow, quarantine, ..Geometry::zeroed() };
        let after = shadow.end() - WORDS - inner.words();
        let plan = inner.map(|inner| geometry.with_inner(inner));
        plan.between_words(WORDS, after).with_history(shadow.track())
    }

    #[inline(always)]
    #[track_caller]
    unsafe fn allocate(
        cx: impl Context,
        geometry: &Self::Geometry,
        layout: Layout,
    ) -> Option<NonNull<u8>> {
        // SAFETY: the caller's promise.
        unsafe { Self::call(cx, geometry).allocate(layout) }
    }

    #[inline(always)]
    #[track_caller]
    unsafe fn free(cx: impl Context, geometry: &Self::Geometry, pointer: NonNull<u8>) {
        // SAFETY: the caller's promise.
        unsafe { Self::call(cx, geometry).free(pointer) }
    }

    const FINDS_FAULTS: bool = true;

    fn faults(
        metadata: Snapshot<'_>,
        geometry: &Self::Geometry,
        data: &dyn Fn(usize) -> u64,
        visit: &mut dyn FnMut(Fault),
        live: &mut dyn FnMut(Leak),
    ) -> u64 {
        walk::faults::<C>(metadata, geometry, data, visit, live);
        log::dropped(|word| metadata.word(word))
    }

    /// Always moves, so that a pointer kept across a reallocation is caught.
    #[inline(always)]
    unsafe fn resize_in_place(
        _: impl Context,
        _: &Self::Geometry,
        _: NonNull<u8>,
        _: usize,
        _: usize,
    ) -> bool {
        false
    }

    #[inline(always)]
    #[track_caller]
    unsafe fn permit(cx: impl Context, geometry: &Self::Geometry, access: Access) -> bool {
        // SAFETY: the caller's promise.
        unsafe { Self::call(cx, geometry).permit(access) }
    }
}

// SAFETY: exactly the size asked for; nothing, for a pointer that is not a live block.
unsafe impl<C: Creation<Memory = Pool>> UsableSize for Checked<C> {
    #[inline(always)]
    unsafe fn usable_size(
        cx: impl Context,
        geometry: &Self::Geometry,
        block: NonNull<u8>,
    ) -> usize {
        calls::Call::<C, _>::new(cx, geometry, 0).live_block(block).map_or(0, Block::size)
    }
}
