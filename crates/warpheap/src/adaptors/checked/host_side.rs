//! What the host can ask of a checked heap.

use core::alloc::Layout;
use core::ops::Range;

use super::geometry::{Geometry, MOST_BYTES, WORDS, table_words, with_guards};
use super::shadow::UNIT;
use super::{Checked, log, walk};
use crate::adaptors::checking::{Omissions, sealed};
use crate::adaptors::layers::{Deeper, Has};
use crate::creation::scatter::elastic::AroundScatter;
use crate::creation::scatter::layout::geometry as scatter;
use crate::platform::Snapshot;
use crate::policy::{
    Audit, Available, Budget, Contents, Creation, Growth, HighWater, Locate, Pool, REGION_ALIGN,
    Restorable, Sizing, Survey, Usage, Violation,
};

impl<C: Available<Memory = Pool>> Available for Checked<C> {
    const IS_CAUTIOUS: bool = C::IS_CAUTIOUS;

    fn available(metadata: Snapshot<'_>, geometry: &Self::Geometry, layout: Layout) -> u64 {
        let count = |guarded| C::available(metadata.skip(WORDS), &geometry.inner(), guarded);
        with_guards(layout).map_or(0, count)
    }
}

impl<C: Audit<Memory = Pool>> Audit for Checked<C> {
    fn audit(metadata: Snapshot<'_>, geometry: &Self::Geometry) -> Result<Usage, Violation> {
        let inner = C::audit(metadata.skip(WORDS), &geometry.inner())?;
        let mut usage = Usage::default();
        walk::live_blocks(metadata, geometry)
            .for_each(|block| usage.record(1, block.size() as u64));
        let held = geometry.quarantine.held(|index| metadata.word(index)).count() as u64;
        if inner.blocks() != usage.blocks() + held {
            return Err(Violation::new(
                "a block is neither live nor held back",
                geometry.quarantine.end(),
            ));
        }
        Ok(usage)
    }
}

impl<C: Sizing<Memory = Pool>> Sizing for Checked<C> {
    fn required_bytes(
        budget: Budget,
        blocks: impl Iterator<Item = (Layout, u64)> + Clone,
    ) -> Option<usize> {
        blocks.clone().try_for_each(|(layout, _)| with_guards(layout).map(drop))?;
        let guarded = blocks.filter_map(|(layout, count)| Some((with_guards(layout)?, count)));
        let inner = C::required_bytes(budget, guarded)?.min(MOST_BYTES);
        let fixed = 8 * (WORDS + table_words(4 * inner)) as usize + 2 * REGION_ALIGN;
        Some((inner + fixed).div_ceil(UNIT) * (UNIT + 8)).filter(|&bytes| bytes <= MOST_BYTES)
    }
}

impl<C: Creation<Memory = Pool>> Locate for Checked<C> {
    fn locate(
        metadata: Snapshot<'_>,
        geometry: &Self::Geometry,
        offset: usize,
    ) -> Option<Range<usize>> {
        let block = geometry.shadow.look_up(|index| metadata.word(index), offset)?;
        let covers = offset == block.start || (block.start..block.end()).contains(&offset);
        (block.is_live() && covers).then_some(block.start..block.end())
    }
}

/// Guards and blocks that are held back count as used.
impl<C: Survey> Survey for Checked<C> {
    fn survey(
        metadata: Snapshot<'_>,
        geometry: &Self::Geometry,
        visit: impl FnMut(Range<usize>, Contents),
    ) {
        C::survey(metadata.skip(WORDS), &geometry.inner(), visit);
    }

    fn largest_free_run(metadata: Snapshot<'_>, geometry: &Self::Geometry) -> usize {
        C::largest_free_run(metadata.skip(WORDS), &geometry.inner())
    }
}

/// Guards and blocks that are held back count as used.
impl<C: HighWater> HighWater for Checked<C> {
    fn high_water_mark(metadata: Snapshot<'_>, geometry: &Self::Geometry) -> usize {
        C::high_water_mark(metadata.skip(WORDS), &geometry.inner())
    }
}

// SAFETY: guards lie outside the user's blocks, and a copy's shadow forgets the poison of free stretches.
unsafe impl<C: Restorable> Restorable for Checked<C> {}

// SAFETY: no word moves, and the shadow of free memory names no live block.
unsafe impl<C: Growth> Growth for Checked<C> {
    fn growth_step(planned: &Self::Geometry) -> usize {
        C::growth_step(&planned.inner())
    }

    fn limited(planned: &Self::Geometry, bytes: usize) -> Self::Geometry {
        let shadow = planned.shadow.limited(bytes);
        Geometry { shadow, ..*planned }.with_inner(C::limited(&planned.inner(), bytes))
    }
}

impl<C: AroundScatter> AroundScatter for Checked<C> {
    type Config = C::Config;

    fn innermost(geometry: &mut Self::Geometry) -> &mut scatter::Geometry<C::Config> {
        let bytes = bytemuck::bytes_of_mut(&mut geometry.inner);
        C::innermost(bytemuck::from_bytes_mut(&mut bytes[..size_of::<C::Geometry>()]))
    }

    fn make_elastic(geometry: &mut Self::Geometry) -> crate::creation::scatter::elastic::Presence {
        let mut inner = geometry.inner();
        geometry.presence = C::make_elastic(&mut inner);
        *geometry = geometry.with_inner(inner);
        geometry.presence.behind(WORDS)
    }
}

impl<X, Depth, C: Has<X, Depth>> Has<X, Deeper<Depth>> for Checked<C> {
    const FIRST_WORD: u32 = WORDS + C::FIRST_WORD;
}

impl<C: Creation<Memory = Pool>> sealed::Checking for Checked<C> {
    fn live_blocks(
        metadata: Snapshot<'_>,
        geometry: &Self::Geometry,
        visit: &mut dyn FnMut(Range<usize>),
    ) {
        let base = metadata.data_address();
        walk::live_blocks(metadata, geometry)
            .for_each(|it| visit(base + it.start..base + it.end()));
    }

    fn omissions(metadata: Snapshot<'_>, geometry: &Self::Geometry) -> Omissions {
        let (read, quarantine) = (|word| metadata.word(word), geometry.quarantine);
        let released_blocks = quarantine.arrivals(read) - quarantine.held(read).count() as u64;
        Omissions { unlisted_faults: log::dropped(read), released_blocks }
    }
}
