//! How large a heap must be.

use core::alloc::Layout;

use super::available::sure_extents;
use crate::creation::scatter::constants::FEWEST_SLOTS;
use crate::creation::scatter::layout::geometry::Geometry;
use crate::creation::scatter::layout::span::Shape;
use crate::creation::scatter::{Scatter, ScatterConfig};
use crate::policy::{Budget, Sizing};

/// Beyond this the page count stops growing.
const LARGEST_HEAP_SHIFT: u32 = 41;

impl<Config: ScatterConfig> Sizing for Scatter<Config> {
    fn required_bytes(
        budget: Budget,
        blocks: impl Iterator<Item = (Layout, u64)> + Clone,
    ) -> Option<usize> {
        let blocks = blocks.filter(|(_, count)| *count > 0);
        let serves = |bytes| {
            let geometry = *Geometry::<Config>::plan(budget.with_bytes(bytes)).geometry();
            grains_needed(&geometry, blocks.clone()) <= geometry.end().into()
        };
        // A heap can serve less than a smaller one only where its pages double, at a power of two.
        let mut powers = (0..=LARGEST_HEAP_SHIFT).rev().map(|shift| 1 << shift);
        let Some(mut too_small) = powers.find(|&bytes| !serves(bytes)) else { return Some(0) };
        let mut enough = Some(2 * too_small).filter(|bytes| *bytes <= 1 << LARGEST_HEAP_SHIFT)?;
        while enough - too_small > 1 {
            let middle = too_small.midpoint(enough);
            if serves(middle) { enough = middle } else { too_small = middle }
        }
        Some(enough)
    }
}

/// For one layout, what `available` needs to count them. Several get in each other's way, and have a margin for that.
fn grains_needed<Config: ScatterConfig>(
    geometry: &Geometry<Config>,
    blocks: impl Iterator<Item = (Layout, u64)> + Clone,
) -> u128 {
    let (is_mixed, page_grains) = (blocks.clone().count() > 1, u128::from(geometry.page_grains()));
    let (mut grains, mut pieces, mut longest) = (0u128, 0u128, 0);
    for (layout, count) in blocks.map(|(layout, count)| (layout, u128::from(count))) {
        let (class, shape) =
            (geometry.class_of(Shape::of(layout)), geometry.extent_for(Shape::of(layout)));
        if !geometry.is_wasteful(Shape::of(layout)) {
            let slabs = count.div_ceil(class.slots.into());
            // Racing requests leave slabs partly filled, whose holes may be too short for the rest.
            let spare = if is_mixed { slabs / 8 + 2 * u128::from(geometry.counters()) } else { 0 };
            let slabs = (slabs + spare).min(count);
            (grains, pieces) = (grains.saturating_add(slabs * page_grains), pieces + slabs);
        } else {
            // As `available` counts them: the first row's slabs, and extents behind those.
            let slots = u128::from(class.slots.saturating_sub(1));
            let row = if slots > 0 { u128::from(geometry.first_row_pages()) } else { 0 };
            let slabs = row.min(count.div_ceil(slots.max(1)));
            let extents = count.saturating_sub(slabs * slots).min(1 << 62) as u64;
            let sure =
                |places| sure_extents(geometry, Shape::of(layout), places, false, slabs == 0);
            let mut places = extents;
            while sure(places) < extents {
                places += extents - sure(places);
            }
            // The data area itself is aligned only to the largest slot.
            let lead = (u128::from(shape.align_mask) + 1)
                .saturating_sub(page_grains / u128::from(FEWEST_SLOTS));
            let length = u128::from(shape.length) * u128::from(places) + lead;
            grains = grains.saturating_add(slabs * page_grains + length);
            (pieces, longest) = (pieces + count, longest.max(shape.length.into()));
        }
    }
    // Each piece may leave a hole that is too short for an extent.
    grains.saturating_add(if is_mixed { pieces.saturating_mul(longest).min(grains) } else { 0 })
}
