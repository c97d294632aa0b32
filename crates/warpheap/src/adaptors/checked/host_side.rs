//! What the host can ask of a checked heap.

use core::alloc::Layout;
use core::ops::Range;

use super::patterns::{self, Chunk};
use super::quarantine::Quarantine;
use super::shadow::UNIT;
use super::{Checked, Fault, FaultKind, MOST_BYTES, fault, with_guards};
use crate::adaptors::sealed::Checking;
use crate::creation::scatter::elastic::AroundScatter;
use crate::creation::scatter::layout::geometry::Geometry;
use crate::platform::Snapshot;
use crate::policy::{
    Audit, Available, Budget, Contents, Creation, Growth, HighWater, Locate, Pool, REGION_ALIGN,
    Restorable, Sizing, Survey, Usage, Violation,
};

impl<C: Creation<Memory = Pool>> Checking for Checked<C> {
    fn faults(
        metadata: Snapshot<'_>,
        geometry: &Self::Geometry,
        data: &dyn Fn(usize) -> u64,
        visit: &mut dyn FnMut(Fault),
    ) {
        fault::logged(metadata).for_each(&mut *visit);
        // Kernels look at guards and poison only as a block changes hands.
        let (word, chunk) = (|index| metadata.word(index), &|at| Chunk([data(at), data(at + 8)]));
        let held =
            geometry.quarantine.held(word).filter_map(|start| geometry.shadow.look_up(word, start));
        for block in geometry.shadow.live_blocks(word).chain(held) {
            let found = if block.is_live {
                patterns::find_broken_guards(chunk, block)
            } else {
                [
                    patterns::find_write_after_free(chunk, block)
                        .map(|at| (FaultKind::WriteAfterFree, at)),
                    None,
                ]
            };
            let base = metadata.data_address();
            for (kind, offset) in found.into_iter().flatten() {
                let block = Some(base + block.start..base + block.end());
                visit(Fault { kind, address: base + offset, block, thread: None });
            }
        }
    }

    fn live_blocks(
        metadata: Snapshot<'_>,
        geometry: &Self::Geometry,
        visit: &mut dyn FnMut(Range<usize>),
    ) {
        let blocks = geometry.shadow.live_blocks(|index| metadata.word(index));
        blocks.for_each(|block| visit(block.start..block.end()));
    }
}

impl<C: Available<Memory = Pool>> Available for Checked<C> {
    fn available(metadata: Snapshot<'_>, geometry: &Self::Geometry, layout: Layout) -> u64 {
        let count = |guarded| C::available(metadata.skip(Self::WORDS), &geometry.inner(), guarded);
        with_guards(layout).map_or(0, count)
    }
}

impl<C: Audit<Memory = Pool>> Audit for Checked<C> {
    fn audit(metadata: Snapshot<'_>, geometry: &Self::Geometry) -> Result<Usage, Violation> {
        let inner = C::audit(metadata.skip(Self::WORDS), &geometry.inner())?;
        let mut usage = Usage::default();
        Self::live_blocks(metadata, geometry, &mut |block| usage.record(1, block.len() as u64));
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
        let fixed =
            8 * (Self::WORDS + Quarantine::words_for(4 * inner)) as usize + 2 * REGION_ALIGN;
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
        (block.is_live && covers).then_some(block.start..block.end())
    }
}

/// Guards and blocks that are held back count as used.
impl<C: Survey> Survey for Checked<C> {
    fn survey(
        metadata: Snapshot<'_>,
        geometry: &Self::Geometry,
        visit: impl FnMut(Range<usize>, Contents),
    ) {
        C::survey(metadata.skip(Self::WORDS), &geometry.inner(), visit);
    }

    fn largest_free_run(metadata: Snapshot<'_>, geometry: &Self::Geometry) -> usize {
        C::largest_free_run(metadata.skip(Self::WORDS), &geometry.inner())
    }
}

/// Guards and blocks that are held back count as used.
impl<C: HighWater> HighWater for Checked<C> {
    fn high_water_mark(metadata: Snapshot<'_>, geometry: &Self::Geometry) -> usize {
        C::high_water_mark(metadata.skip(Self::WORDS), &geometry.inner())
    }
}

// SAFETY: guards and poison lie in the inner policy's blocks, and outside the user's.
unsafe impl<C: Restorable> Restorable for Checked<C> {}

// SAFETY: no word moves, and the shadow of free memory names no live block.
unsafe impl<C: Growth> Growth for Checked<C> {
    fn growth_step(planned: &Self::Geometry) -> usize {
        C::growth_step(&planned.inner())
    }

    fn limited(planned: &Self::Geometry, bytes: usize) -> Self::Geometry {
        let shadow = planned.shadow.limited(bytes);
        super::Geometry { shadow, ..*planned }.with_inner(C::limited(&planned.inner(), bytes))
    }
}

impl<C: AroundScatter> AroundScatter for Checked<C> {
    type Config = C::Config;

    fn innermost(geometry: &mut Self::Geometry) -> &mut Geometry<C::Config> {
        let bytes = bytemuck::bytes_of_mut(&mut geometry.inner);
        C::innermost(bytemuck::from_bytes_mut(&mut bytes[..size_of::<C::Geometry>()]))
    }
}
