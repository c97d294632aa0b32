//! The sizes that requests are rounded up to, in grains.
//!
//! They go in steps: every number up to 64, then 32 to each doubling. Where a page has few slots,
//! there is a class for each number of slots instead, which are as large as that number allows.

use super::mark;
use super::span::Shape;
use crate::creation::scatter::ScatterConfig;
use crate::creation::scatter::constants::{
    FEW_SLOTS, FEWEST_SLOTS, GRAIN, MOST_WASTE, SMALL_PAGE_GRAINS, STEPS_PER_DOUBLING,
};
use crate::platform::divide_small;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Class {
    /// Its number, from 1 on.
    pub tag: u32,
    /// The grains of a slot, and how many slots a page has.
    pub unit: u32,
    pub slots: u32,
}

impl Class {
    /// For a request that needs an extent. ptxas would keep a register for each undefined field of a
    /// `None`, all through a caller's loop.
    pub const NONE: Self = Self { tag: 0, unit: 0, slots: 0 };

    /// The class of a slab, from the grains of its slots and of its page.
    #[inline(always)]
    pub fn of_unit<Config: ScatterConfig>(unit: u32, page: u32) -> Self {
        let slots = divide_small(page, unit);
        let exact = Config::EXACT_SIZES.iter().position(|&it| it == (unit * GRAIN) as usize);
        let tag = match exact {
            Some(index) => FEW_SLOTS + index as u32,
            None if unit > page / FEW_SLOTS => slots,
            None => first_step_tag::<Config>() + step_holding(unit).0,
        };
        Self { tag, unit, slots }
    }

    /// The class for a request, or [`Self::NONE`]. `mask` is that of the heap's least alignment.
    #[inline(always)]
    pub fn serving<Config: ScatterConfig>(shape: Shape, page: u32, mask: u32) -> Self {
        if shape.length > (page / FEWEST_SLOTS).into() {
            return Self::NONE;
        }
        let (length, own_mask) = (shape.length as u32, shape.align_mask as u32);
        let (step, unit) = step_holding(length);
        let slots = divide_small(page, unit);
        let mut class = match unit > page / FEW_SLOTS {
            true => Self { tag: slots, unit: divide_small(page, slots) & !mask, slots },
            false => Self { tag: first_step_tag::<Config>() + step, unit, slots },
        };
        for &bytes in Config::EXACT_SIZES {
            let exact = (bytes / GRAIN as usize).min(u32::MAX as usize) as u32;
            if (length..=class.unit).contains(&exact) && exact & own_mask == 0 {
                return Self::of_unit::<Config>(exact, page);
            }
        }
        if !Config::EXACT_SIZES.is_empty() {
            class = Self::of_unit::<Config>(class.unit, page);
        }
        if class.unit & own_mask != 0 { Self::NONE } else { class }
    }

    /// Whether its slots may be shorter than the extent for the same request. No search finds such a
    /// slot, so its class's set must lead to each.
    #[inline(always)]
    pub fn is_tight<Config: ScatterConfig>(self) -> bool {
        (mark::expressible(self.unit) != self.unit)
            | (FEW_SLOTS..first_step_tag::<Config>()).contains(&self.tag)
    }

    /// The same, but not known before a [`late_zero`](crate::platform::late_zero) is.
    #[inline(always)]
    pub fn after(self, zero: u32) -> Self {
        Self { tag: self.tag + zero, unit: self.unit + zero, slots: self.slots + zero }
    }

    #[inline(always)]
    pub fn is_wasteful<Config: ScatterConfig>(self, length: u32, page: u32) -> bool {
        let wastes_much = self.slots * length + page / (MOST_WASTE * 3 / 4) < page;
        let is_heap_small = Config::PAGE_BYTES.is_none() & (page <= SMALL_PAGE_GRAINS);
        (self.slots < MOST_WASTE) & (wastes_much | is_heap_small)
    }
}

/// One more than the highest tag that pages of so many grains can have.
pub fn tag_count<Config: ScatterConfig>(page: u32) -> u32 {
    first_step_tag::<Config>() + step_holding((page / FEW_SLOTS).max(1)).0 + 1
}

#[inline(always)]
const fn first_step_tag<Config: ScatterConfig>() -> u32 {
    FEW_SLOTS + Config::EXACT_SIZES.len() as u32
}

/// The first step that is at least `length`, which is not zero, and its own length.
#[inline(always)]
pub fn step_holding(length: u32) -> (u32, u32) {
    let doublings = ((length - 1) | STEPS_PER_DOUBLING).ilog2() - STEPS_PER_DOUBLING.ilog2();
    let leading = (length - 1) >> doublings;
    (doublings * STEPS_PER_DOUBLING + leading, (leading + 1) << doublings)
}

#[inline(always)]
pub fn step_length(step: u32) -> u32 {
    let doublings = (step / STEPS_PER_DOUBLING).saturating_sub(1);
    (step + 1 - doublings * STEPS_PER_DOUBLING) << doublings
}
