//! What only some creation policies can do. Offsets count from the start of the data area.

use core::alloc::Layout;
use core::ops::Range;
use core::ptr::NonNull;

use super::{Alignment, Budget, Creation, Pool, REGION_ALIGN, aligned};
use crate::platform::{Context, Snapshot};

/// A policy that can count the blocks it has room for.
pub trait Available: Creation {
    /// Whether a heap may grant more requests than it counts. It still counts none only if it
    /// grants none.
    const IS_CAUTIOUS: bool = false;

    /// How many requests for `layout` an idle heap will grant, even if all are made at once. The
    /// next one is refused, unless the policy [is cautious](Self::IS_CAUTIOUS).
    fn available(metadata: Snapshot<'_>, geometry: &Self::Geometry, layout: Layout) -> u64;
}

/// A policy that knows the size of each block.
///
/// # Safety
///
/// The block is valid for that many bytes, which are at least as many as were asked for.
pub unsafe trait UsableSize: Creation {
    /// How many bytes of a block may be used.
    ///
    /// # Safety
    ///
    /// As for [`Creation::free`].
    unsafe fn usable_size(cx: impl Context, geometry: &Self::Geometry, block: NonNull<u8>)
    -> usize;
}

/// A policy that can say how large a heap must be.
pub trait Sizing: Creation {
    /// A size from which on a new heap serves so many blocks of each layout, or `None` if none does.
    /// Of the budget, only the alignment matters.
    fn required_bytes(
        budget: Budget,
        blocks: impl Iterator<Item = (Layout, u64)> + Clone,
    ) -> Option<usize>;
}

/// [`Sizing::required_bytes`] with a heap's alignment, and for memory at any address.
pub(crate) fn required_bytes<C: Sizing, A: Alignment>(
    blocks: impl Iterator<Item = (Layout, u64)> + Clone,
) -> Option<usize> {
    blocks.clone().try_for_each(|(layout, _)| aligned::<A>(layout).map(drop))?;
    let blocks = blocks.filter_map(|(layout, count)| Some((aligned::<A>(layout)?, count)));
    let bytes = C::required_bytes(Budget::new(0, A::BYTES), blocks)?;
    Some(bytes.max(REGION_ALIGN) + REGION_ALIGN - 1)
}

/// A policy that remembers how much of its data area was in use at most.
pub trait HighWater: Creation<Memory = Pool> {
    /// That many bytes, since the metadata was all zeros.
    fn high_water_mark(metadata: Snapshot<'_>, geometry: &Self::Geometry) -> usize;
}

/// A policy that can find the block at an address.
pub trait Locate: Creation<Memory = Pool> {
    /// The whole of the live block that covers `offset`, which lies in the data area.
    fn locate(
        metadata: Snapshot<'_>,
        geometry: &Self::Geometry,
        offset: usize,
    ) -> Option<Range<usize>>;
}

/// A policy that can run on a copy of its metadata, away from the blocks.
///
/// # Safety
///
/// It never reads or writes the data area, and [`Locate`] answers truly.
pub unsafe trait Detached: Locate {}

/// A policy whose heap can be put back from a copy of its metadata and its used stretches.
///
/// # Safety
///
/// It keeps nothing in the stretches that [`Survey`] calls free, nor anywhere in a block that
/// [`Locate`] finds.
pub unsafe trait Restorable: Survey + Locate {}

/// A policy that can describe how its data area is used.
pub trait Survey: Creation<Memory = Pool> {
    /// Visits consecutive stretches that together make up the data area of an idle heap.
    fn survey(
        metadata: Snapshot<'_>,
        geometry: &Self::Geometry,
        visit: impl FnMut(Range<usize>, Contents),
    );

    /// The bytes of the longest stretch that could serve one block. Unless a policy lends the holes
    /// of its slabs to other sizes, that is the longest which the survey calls free.
    fn largest_free_run(metadata: Snapshot<'_>, geometry: &Self::Geometry) -> usize {
        let (mut run, mut longest) = (0, 0);
        Self::survey(metadata, geometry, |stretch, contents| {
            run = if contents == Contents::Free { run + stretch.len() } else { 0 };
            longest = run.max(longest);
        });
        longest
    }
}

/// What a stretch of a heap holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Contents {
    /// Nothing, so it can serve any size.
    Free,
    /// Slots of one size. What they leave of the stretch is lost.
    Slab {
        /// The size of a slot.
        slot_bytes: usize,
        /// How many slots there are.
        slots: u64,
        /// How many of them are live.
        used: u64,
    },
    /// One block.
    Block,
    /// Blocks that the policy does not tell apart.
    Taken,
    /// No memory, since an elastic heap has given it back.
    GivenBack,
}

/// A policy whose data area can grow and shrink at its end, between launches.
///
/// # Safety
///
/// A heap stays sound when its geometry is replaced by another from the same plan, provided that
/// [`Survey`] calls everything beyond the new end free.
pub unsafe trait Growth: Survey {
    /// The data area's size is always a multiple of this.
    fn growth_step(planned: &Self::Geometry) -> usize;

    /// The geometry with which a heap uses only the first `bytes` bytes of its planned data area.
    fn limited(planned: &Self::Geometry, bytes: usize) -> Self::Geometry;
}
