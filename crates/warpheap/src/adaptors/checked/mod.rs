//! The sanitizer. All that it knows is in its metadata, out of reach of a stray write to a block.
//!
//! ```text
//! a block of the inner policy:  | padding | guard | the user's bytes | slack | guard |
//! metadata:                     | fault log | inner policy | quarantine | shadow |
//! ```

mod fault;
mod host_side;
mod patterns;
mod quarantine;
mod shadow;

use core::alloc::Layout;
use core::fmt;
use core::marker::PhantomData;
use core::ptr::NonNull;

use bytemuck::{Pod, Zeroable};
pub use fault::{Fault, FaultKind};

use self::quarantine::Quarantine;
use self::shadow::{Block, Shadow, UNIT};
use crate::platform::{Context, counts};
use crate::policy::{Access, Budget, Creation, Fingerprint, Plan, Pool, UsableSize};

/// Finds misuse of the blocks of the policy `C`, for `Allocator::faults` and `Allocator::leaks`.
///
/// Bad frees, writes past either end of a block and writes after a free are found in any code.
/// Accesses through `Heap::read` and `Heap::write` are checked as they happen. A faulty call of
/// those or of `free` is logged and then has no effect, so the kernel and the heap carry on.
///
/// A fifth of the heap goes to metadata, and each block takes at least 64 bytes more. Freed blocks
/// are held back until others push them out or a request would be refused, so `available` may
/// count fewer blocks than will be granted, and `report` and `map` show them as used. The inner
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

/// Keeps word indices inside 32 bits.
const MOST_BYTES: usize = 100 << 30;

#[derive(Clone, Copy)]
#[repr(C)]
pub struct Geometry<G> {
    /// The inner policy's, in whole words so that there is no padding.
    inner: [u64; 12],
    shadow: Shadow,
    quarantine: Quarantine,
    inner_type: PhantomData<G>,
}

// SAFETY: integers without padding.
unsafe impl<G> Zeroable for Geometry<G> {}
// SAFETY: as for `Zeroable`.
unsafe impl<G: Pod> Pod for Geometry<G> {}
static_assertions::const_assert_eq!(size_of::<Geometry<()>>(), 96 + 4 * 4);

impl<G: Pod> Geometry<G> {
    const INNER_BYTES: usize = {
        assert!(size_of::<G>() <= 96, "`Checked` wraps geometries of up to 96 bytes");
        size_of::<G>()
    };

    #[inline(always)]
    fn inner(&self) -> G {
        bytemuck::pod_read_unaligned(&bytemuck::bytes_of(&self.inner)[..Self::INNER_BYTES])
    }

    fn with_inner(mut self, inner: G) -> Self {
        bytemuck::bytes_of_mut(&mut self.inner)[..Self::INNER_BYTES]
            .copy_from_slice(bytemuck::bytes_of(&inner));
        self
    }
}

impl<G: Pod + fmt::Debug> fmt::Debug for Geometry<G> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.inner().fmt(f)
    }
}

/// What is asked of the inner policy. The user's bytes start one alignment into it.
#[inline(always)]
fn with_guards(layout: Layout) -> Option<Layout> {
    let (align, size) = (layout.align().max(UNIT), layout.size().next_multiple_of(UNIT));
    let guarded = counts::layout(size.checked_add(align + UNIT)?, align);
    guarded.filter(|_| size <= shadow::LARGEST_BLOCK)
}

impl<C: Creation<Memory = Pool>> Checked<C> {
    pub(super) const WORDS: u32 = fault::LOG_WORDS;

    /// Gives a block that has left the quarantine back to the inner policy.
    #[inline(always)]
    unsafe fn release(cx: impl Context, geometry: &Geometry<C::Geometry>, start: usize) {
        let Some(block) = Self::block_at(cx, geometry, start) else { return };
        // SAFETY: the quarantine hands each block, guards and all, to one thread.
        unsafe {
            if let Some(offset) =
                patterns::find_write_after_free(&patterns::reader(cx.data()), block)
            {
                fault::log(cx, FaultKind::WriteAfterFree, cx.data().addr() + offset, Some(block));
            }
            let whole = NonNull::new_unchecked(cx.data().add(start - block.lead));
            C::free(cx.skip(Self::WORDS), &geometry.inner(), whole);
        }
    }

    /// The block, live or freed, that covers an offset.
    #[inline(always)]
    fn block_at(
        cx: impl Context,
        geometry: &Geometry<C::Geometry>,
        offset: usize,
    ) -> Option<Block> {
        // SAFETY: the shadow asks only about the data area. Where that has no memory, nor has it.
        let has_memory = |offset| unsafe { Self::has_memory(cx, geometry, offset) };
        geometry.shadow.block_at(cx, offset, has_memory)
    }

    /// The live block that starts at `address`, or else the fault that freeing it would be.
    #[inline(always)]
    fn live_block(
        cx: impl Context,
        geometry: &Geometry<C::Geometry>,
        address: usize,
    ) -> Result<Block, (FaultKind, Option<Block>)> {
        let offset =
            geometry.shadow.offset_of(cx, address).ok_or((FaultKind::ForeignFree, None))?;
        match Self::block_at(cx, geometry, offset) {
            None => Err((FaultKind::InvalidFree, None)),
            Some(block) if block.start != offset => Err((FaultKind::InteriorFree, Some(block))),
            Some(block) if !block.is_live => Err((FaultKind::DoubleFree, Some(block))),
            Some(block) => Ok(block),
        }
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
        let own_words = Self::WORDS + Quarantine::words_for(bytes) + Shadow::words_for(bytes);
        let inner = C::plan(budget.with_bytes(bytes).less_words(own_words));
        let quarantine = Quarantine::new(Self::WORDS + inner.words(), bytes);
        let shadow = Shadow::new(quarantine.end(), inner.data_bytes());
        let geometry = Geometry { shadow, quarantine, ..Geometry::zeroed() };
        let after = shadow.end() - Self::WORDS - inner.words();
        let plan = inner.map(|inner| geometry.with_inner(inner));
        plan.between_words(Self::WORDS, after).with_track(shadow.track())
    }

    #[inline(always)]
    unsafe fn allocate(
        cx: impl Context,
        geometry: &Self::Geometry,
        layout: Layout,
    ) -> Option<NonNull<u8>> {
        let (guarded, mut patience) = (with_guards(layout)?, 1);
        // SAFETY: the caller's promise, and the new block is this thread's.
        unsafe {
            let whole = loop {
                if let Some(whole) = C::allocate(cx.skip(Self::WORDS), &geometry.inner(), guarded) {
                    break whole;
                }
                let held = core::iter::from_fn(|| geometry.quarantine.take_oldest(cx));
                if held.take(patience).map(|start| Self::release(cx, geometry, start)).count() == 0
                {
                    return None;
                }
                patience = patience.saturating_mul(2);
            };
            let lead = guarded.align();
            let start = whole.addr().get() + lead - cx.data().addr();
            let block = Block { start, size: layout.size(), lead, is_live: true };
            patterns::prepare(cx.data(), block);
            geometry.shadow.record(cx, block);
            Some(whole.add(lead))
        }
    }

    #[inline(always)]
    unsafe fn free(cx: impl Context, geometry: &Self::Geometry, pointer: NonNull<u8>) {
        let address = pointer.addr().get();
        let block = match Self::live_block(cx, geometry, address) {
            Ok(block) if geometry.shadow.retire(cx, block) => block,
            Ok(block) => return fault::log(cx, FaultKind::DoubleFree, address, Some(block)),
            Err((kind, block)) => return fault::log(cx, kind, address, block),
        };
        // SAFETY: this thread has retired the block, so it is this thread's.
        unsafe {
            let broken = patterns::find_broken_guards(&patterns::reader(cx.data()), block);
            for (kind, offset) in broken.into_iter().flatten() {
                fault::log(cx, kind, cx.data().addr() + offset, Some(block));
            }
            patterns::poison(cx.data(), block);
            if let Some(pushed_out) = geometry.quarantine.hold(cx, block.start) {
                Self::release(cx, geometry, pushed_out);
            }
        }
    }

    #[inline(always)]
    unsafe fn has_memory(cx: impl Context, geometry: &Self::Geometry, offset: usize) -> bool {
        // SAFETY: the caller's promise.
        unsafe { C::has_memory(cx.skip(Self::WORDS), &geometry.inner(), offset) }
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
    unsafe fn permit(cx: impl Context, geometry: &Self::Geometry, access: Access) -> bool {
        let shadow = geometry.shadow;
        let Some(offset) = shadow.offset_of(cx, access.address).filter(|_| access.size > 0) else {
            return true;
        };
        let block = Self::block_at(cx, geometry, offset);
        let kind = match block {
            Some(block) if !block.is_live => FaultKind::UseAfterFree,
            Some(block) if block.start <= offset && offset + access.size <= block.end() => {
                let bytes = offset..offset + access.size;
                if access.is_write {
                    shadow.mark_written(cx, bytes);
                    return true;
                }
                // SAFETY: the bytes lie in a live block, and the caller is about to read them.
                if !unsafe { patterns::look_fresh(cx.data(), shadow.unwritten(cx, bytes)) } {
                    return true;
                }
                FaultKind::UninitializedRead
            }
            _ => FaultKind::OutOfBounds,
        };
        fault::log(cx, kind, access.address, block);
        // That report can be false, so it must not change what the program reads.
        kind == FaultKind::UninitializedRead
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
        Self::live_block(cx, geometry, block.addr().get()).map_or(0, |block| block.size)
    }
}
