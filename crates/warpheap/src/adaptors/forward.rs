//! Lets the capabilities of a wrapped policy show through the adaptors that change no block.
//!
//! Such an adaptor has the geometry of the policy inside it, and its own `WORDS` words come first.

use core::alloc::Layout;
use core::ops::Range;
use core::ptr::NonNull;

use super::{Adapted, Adaptor, Checked, Counted, Failing, Leak, sealed};
use crate::creation::scatter::elastic::AroundScatter;
use crate::creation::scatter::layout::geometry::Geometry;
use crate::platform::{Context, Snapshot};
use crate::policy::{
    Audit, Available, Budget, Contents, Creation, Detached, Growth, HighWater, Locate, Pool,
    Restorable, Sizing, Survey, UsableSize, Usage, Violation,
};

/// The items of `Creation` that such an adaptor only passes on.
macro_rules! forward_creation {
    () => {
        forward_creation!(all but resizing);

        #[inline(always)]
        unsafe fn resize_in_place(
            cx: impl Context,
            geometry: &C::Geometry,
            block: NonNull<u8>,
            old_size: usize,
            new_size: usize,
        ) -> bool {
            // SAFETY: the caller's promise.
            unsafe { C::resize_in_place(cx.skip(Self::WORDS), geometry, block, old_size, new_size) }
        }
    };
    (all but resizing) => {
        type Memory = C::Memory;
        type Geometry = C::Geometry;
        const FINGERPRINT: Fingerprint = Fingerprint::of(Self::NAME).with(Self::WORDS as u64).wrapping(C::FINGERPRINT);
        const LEAVES_DATA_ALONE: bool = C::LEAVES_DATA_ALONE;
        const FINDS_FAULTS: bool = C::FINDS_FAULTS;

        fn faults(
            metadata: crate::platform::Snapshot<'_>,
            geometry: &C::Geometry,
            data: &dyn Fn(usize) -> u64,
            visit: &mut dyn FnMut(crate::policy::fault::Fault),
        ) -> u64 {
            C::faults(metadata.skip(Self::WORDS), geometry, data, visit)
        }

        fn write_name(f: &mut core::fmt::Formatter<'_>) -> core::fmt::Result {
            write!(f, "{}<{}>", Self::NAME, core::fmt::from_fn(C::write_name))
        }

        fn plan(budget: Budget) -> Plan<C::Geometry> {
            C::plan(budget.less_words(Self::WORDS)).between_words(Self::WORDS, 0)
        }

        #[inline(always)]
        unsafe fn has_memory(cx: impl Context, geometry: &C::Geometry, offset: usize) -> bool {
            // SAFETY: the caller's promise.
            unsafe { C::has_memory(cx.skip(Self::WORDS), geometry, offset) }
        }

        #[inline(always)]
        unsafe fn reached_bytes(cx: impl Context, geometry: &C::Geometry) -> usize {
            // SAFETY: the caller's promise.
            unsafe { C::reached_bytes(cx.skip(Self::WORDS), geometry) }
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
        unsafe fn permit(
            cx: impl Context,
            geometry: &C::Geometry,
            access: crate::policy::Access,
        ) -> bool {
            // SAFETY: the caller's promise.
            unsafe { C::permit(cx.skip(Self::WORDS), geometry, access) }
        }
    };
}
pub(super) use forward_creation;

macro_rules! forward_capabilities {
    ($($adaptor:ident<$($own:ident,)? _>),*) => {$(
        impl<$($own: Adaptor<C>,)? C: Available> Available for $adaptor<$($own,)? C> {
            fn available(metadata: Snapshot<'_>, geometry: &C::Geometry, layout: Layout) -> u64 {
                C::available(metadata.skip(Self::WORDS), geometry, layout)
            }
        }

        impl<$($own: Adaptor<C>,)? C: Audit> Audit for $adaptor<$($own,)? C> {
            fn audit(metadata: Snapshot<'_>, geometry: &C::Geometry) -> Result<Usage, Violation> {
                C::audit(metadata.skip(Self::WORDS), geometry)
            }
        }

        // SAFETY: the blocks are those of `C`.
        unsafe impl<$($own: Adaptor<C>,)? C: UsableSize> UsableSize for $adaptor<$($own,)? C> {
            #[inline(always)]
            unsafe fn usable_size(cx: impl Context, geometry: &C::Geometry, block: NonNull<u8>) -> usize {
                // SAFETY: the caller's promise.
                unsafe { C::usable_size(cx.skip(Self::WORDS), geometry, block) }
            }
        }

        impl<$($own: Adaptor<C>,)? C: Sizing> Sizing for $adaptor<$($own,)? C> {
            fn required_bytes(
                budget: Budget,
                blocks: impl Iterator<Item = (Layout, u64)> + Clone,
            ) -> Option<usize> {
                C::required_bytes(budget, blocks)?.checked_add(Self::WORDS as usize * 8)
            }
        }

        impl<$($own: Adaptor<C>,)? C: HighWater> HighWater for $adaptor<$($own,)? C> {
            fn high_water_mark(metadata: Snapshot<'_>, geometry: &C::Geometry) -> usize {
                C::high_water_mark(metadata.skip(Self::WORDS), geometry)
            }
        }

        impl<$($own: Adaptor<C>,)? C: Locate> Locate for $adaptor<$($own,)? C> {
            fn locate(metadata: Snapshot<'_>, geometry: &C::Geometry, offset: usize) -> Option<Range<usize>> {
                C::locate(metadata.skip(Self::WORDS), geometry, offset)
            }
        }

        // SAFETY: the adaptor touches only its own words.
        unsafe impl<$($own: Adaptor<C>,)? C: Detached> Detached for $adaptor<$($own,)? C> {}
        // SAFETY: as for `Detached`.
        unsafe impl<$($own: Adaptor<C>,)? C: Restorable> Restorable for $adaptor<$($own,)? C> {}

        impl<$($own: Adaptor<C>,)? C: Survey> Survey for $adaptor<$($own,)? C> {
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
        unsafe impl<$($own: Adaptor<C>,)? C: Growth> Growth for $adaptor<$($own,)? C> {
            fn growth_step(planned: &C::Geometry) -> usize {
                C::growth_step(planned)
            }

            fn limited(planned: &C::Geometry, bytes: usize) -> C::Geometry {
                C::limited(planned, bytes)
            }
        }

        impl<$($own: Adaptor<C>,)? C: AroundScatter> AroundScatter for $adaptor<$($own,)? C> {
            type Config = C::Config;

            fn innermost(geometry: &mut C::Geometry) -> &mut Geometry<C::Config> {
                C::innermost(geometry)
            }
        }

        impl<$($own: Adaptor<C>,)? C: sealed::Checking> sealed::Checking for $adaptor<$($own,)? C> {
            fn live_blocks(
                metadata: Snapshot<'_>,
                geometry: &C::Geometry,
                visit: &mut dyn FnMut(Leak),
            ) {
                C::live_blocks(metadata.skip(Self::WORDS), geometry, visit);
            }

            fn omissions(metadata: Snapshot<'_>, geometry: &C::Geometry) -> sealed::Omissions {
                C::omissions(metadata.skip(Self::WORDS), geometry)
            }
        }
    )*};
}
forward_capabilities!(Adapted<X, _>, Counted<_>, Failing<_>);

impl<C: sealed::Counting> sealed::Counting for Failing<C> {
    const COUNTS_WORD: u32 = Self::WORDS + C::COUNTS_WORD;
}

impl<C: sealed::Counting + Creation<Memory = Pool>> sealed::Counting for Checked<C> {
    const COUNTS_WORD: u32 = Self::WORDS + C::COUNTS_WORD;
}

impl<C: sealed::Injecting> sealed::Injecting for Counted<C> {
    const RULE_WORD: u32 = Self::WORDS + C::RULE_WORD;
}

impl<X: Adaptor<C>, C: sealed::Counting> sealed::Counting for Adapted<X, C> {
    const COUNTS_WORD: u32 = Self::WORDS + C::COUNTS_WORD;
}

impl<X: Adaptor<C>, C: sealed::Injecting> sealed::Injecting for Adapted<X, C> {
    const RULE_WORD: u32 = Self::WORDS + C::RULE_WORD;
}
