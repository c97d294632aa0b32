//! Lets the capabilities of a policy show through an [`Adapted`] around it.

use core::alloc::Layout;
use core::ops::Range;
use core::ptr::NonNull;

use super::adapted::{Adapted, Adaptor};
use super::checking::{Omissions, sealed};
use super::layers::{Deeper, Has, Outermost};
use crate::creation::scatter::elastic::AroundScatter;
use crate::creation::scatter::layout::geometry::Geometry;
use crate::platform::{Context, Snapshot};
use crate::policy::{
    Audit, Available, Budget, Contents, Creation, Detached, Growth, HighWater, Locate, Restorable,
    Sizing, Survey, UsableSize, Usage, Violation,
};

impl<X: Adaptor<C>, C: Available> Available for Adapted<X, C> {
    const IS_CAUTIOUS: bool = C::IS_CAUTIOUS;

    fn available(metadata: Snapshot<'_>, geometry: &C::Geometry, layout: Layout) -> u64 {
        C::available(metadata.skip(Self::WORDS), geometry, layout)
    }
}

impl<X: Adaptor<C>, C: Audit> Audit for Adapted<X, C> {
    fn audit(metadata: Snapshot<'_>, geometry: &C::Geometry) -> Result<Usage, Violation> {
        C::audit(metadata.skip(Self::WORDS), geometry)
    }
}

// SAFETY: the blocks are those of `C`.
unsafe impl<X: Adaptor<C>, C: UsableSize> UsableSize for Adapted<X, C> {
    #[inline(always)]
    unsafe fn usable_size(cx: impl Context, geometry: &C::Geometry, block: NonNull<u8>) -> usize {
        // SAFETY: the caller's promise.
        unsafe { C::usable_size(cx.skip(Self::WORDS), geometry, block) }
    }
}

impl<X: Adaptor<C>, C: Sizing> Sizing for Adapted<X, C> {
    fn required_bytes(
        budget: Budget,
        blocks: impl Iterator<Item = (Layout, u64)> + Clone,
    ) -> Option<usize> {
        C::required_bytes(budget, blocks)?.checked_add(Self::WORDS as usize * 8)
    }
}

impl<X: Adaptor<C>, C: HighWater> HighWater for Adapted<X, C> {
    fn high_water_mark(metadata: Snapshot<'_>, geometry: &C::Geometry) -> usize {
        C::high_water_mark(metadata.skip(Self::WORDS), geometry)
    }
}

impl<X: Adaptor<C>, C: Locate> Locate for Adapted<X, C> {
    fn locate(
        metadata: Snapshot<'_>,
        geometry: &C::Geometry,
        offset: usize,
    ) -> Option<Range<usize>> {
        C::locate(metadata.skip(Self::WORDS), geometry, offset)
    }
}

// SAFETY: the adaptor touches only its own words.
unsafe impl<X: Adaptor<C>, C: Detached> Detached for Adapted<X, C> {}
// SAFETY: as for `Detached`.
unsafe impl<X: Adaptor<C>, C: Restorable> Restorable for Adapted<X, C> {}

impl<X: Adaptor<C>, C: Survey> Survey for Adapted<X, C> {
    fn survey(
        metadata: Snapshot<'_>,
        geometry: &C::Geometry,
        visit: impl FnMut(Range<usize>, Contents),
    ) {
        C::survey(metadata.skip(Self::WORDS), geometry, visit);
    }

    fn largest_free_run(metadata: Snapshot<'_>, geometry: &C::Geometry) -> usize {
        C::largest_free_run(metadata.skip(Self::WORDS), geometry)
    }
}

// SAFETY: the adaptor's words do not depend on the geometry.
unsafe impl<X: Adaptor<C>, C: Growth> Growth for Adapted<X, C> {
    fn growth_step(planned: &C::Geometry) -> usize {
        C::growth_step(planned)
    }

    fn limited(planned: &C::Geometry, bytes: usize) -> C::Geometry {
        C::limited(planned, bytes)
    }
}

impl<X: Adaptor<C>, C: AroundScatter> AroundScatter for Adapted<X, C> {
    type Config = C::Config;

    fn innermost(geometry: &mut C::Geometry) -> &mut Geometry<C::Config> {
        C::innermost(geometry)
    }

    fn make_elastic(geometry: &mut C::Geometry) -> crate::creation::scatter::elastic::Presence {
        C::make_elastic(geometry).behind(Self::WORDS)
    }
}

impl<X: Adaptor<C>, C: sealed::Checking> sealed::Checking for Adapted<X, C> {
    fn live_blocks(
        metadata: Snapshot<'_>,
        geometry: &C::Geometry,
        visit: &mut dyn FnMut(Range<usize>),
    ) {
        C::live_blocks(metadata.skip(Self::WORDS), geometry, visit);
    }

    fn omissions(metadata: Snapshot<'_>, geometry: &C::Geometry) -> Omissions {
        C::omissions(metadata.skip(Self::WORDS), geometry)
    }
}

impl<X, C> Has<X, Outermost> for Adapted<X, C> {
    const FIRST_WORD: u32 = 0;
}

impl<X, Depth, Outer: Adaptor<C>, C: Creation + Has<X, Depth>> Has<X, Deeper<Depth>>
    for Adapted<Outer, C>
{
    const FIRST_WORD: u32 = Self::WORDS + C::FIRST_WORD;
}
