//! Size classes, up to a quarter page.
//!
//! Small ones go in steps: every multiple of 16 up to 1 KiB, then 32 to each doubling. Where a page
//! has fewer than 64 slots, its remainder would matter more than a step. So there is a class for
//! each such number of slots, which are as large as that number allows. The configuration's exact
//! sizes come in addition.

use core::alloc::Layout;

use super::state::{State, TAG_LIMIT, Tag};
use crate::creation::scatter::ScatterConfig;
use crate::platform::divide_small;

/// The bytes of the smallest block, which divide those of all others.
pub const QUANTUM: u32 = 16;
const STEPS_PER_DOUBLING: u32 = 32;
const FEWEST_SLOTS: u32 = 4;
/// A class of fewer slots than this has their number as its tag.
const FEW_SLOTS: u32 = 64;
/// A request may borrow from a class that has fewer slots to a page by up to one part in this many.
const BORROWING_SHARE: u32 = 3;

/// What classes depend on.
#[derive(Clone, Copy)]
pub struct Scale {
    pub page_bytes: u32,
    /// One less than the alignment that every request has.
    pub align_mask: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Class {
    pub tag: Tag,
    pub slot_bytes: u32,
    /// How many slots a page has.
    pub slots: u32,
}

/// The offset of a block's last byte, once its size is a multiple of its alignment and of a quantum.
#[inline(always)]
pub fn last_byte(layout: Layout) -> usize {
    layout.size().saturating_sub(1) | (layout.align().max(QUANTUM as usize) - 1)
}

impl Class {
    /// For a request that needs an extent. The fields of a `None` would be undefined, and ptxas keeps a
    /// register for each such value all through a caller's loop.
    pub const NONE: Self = Self { tag: Tag::NONE, slot_bytes: 0, slots: 0 };

    /// The smallest class that can hold `layout`, or [`Self::NONE`].
    #[inline(always)]
    pub fn of_layout<Config: ScatterConfig>(layout: Layout, scale: Scale) -> Self {
        let (last_byte, page_bytes) = (last_byte(layout), scale.page_bytes);
        if last_byte >= (page_bytes / FEWEST_SLOTS) as usize {
            return Self::NONE;
        }
        // Pages are aligned to their size and steps are powers of two, so a size that is a
        // multiple of the alignment rounds up to slots that are all aligned.
        let class = if (last_byte as u32) < page_bytes / FEW_SLOTS {
            let (step, slot_bytes) = step_holding(last_byte as u32);
            Self::new(Tag(first_step_tag::<Config>() + step), slot_bytes, scale)
        } else {
            let class = Self::of_few(divide_small(page_bytes, last_byte as u32 + 1), scale);
            if class.slot_bytes & (layout.align() as u32 - 1) != 0 {
                return Self::NONE;
            }
            class
        };
        for (index, &exact) in (0..).zip(Config::EXACT_SIZES) {
            let is_between = last_byte < exact && exact < class.slot_bytes as usize;
            if is_between && exact & (layout.align() - 1) == 0 {
                return Self::new(Tag(FEW_SLOTS + index), exact as u32, scale);
            }
        }
        class
    }

    #[inline(always)]
    pub fn of_tag<Config: ScatterConfig>(tag: Tag, scale: Scale) -> Self {
        if tag.0 < FEW_SLOTS {
            return Self::of_few(tag.0, scale);
        }
        let slot_bytes = match Config::EXACT_SIZES.get((tag.0 - FEW_SLOTS) as usize) {
            Some(&exact) => exact as u32,
            None => step_bytes(tag.0 - first_step_tag::<Config>()),
        };
        Self::new(tag, slot_bytes, scale)
    }

    /// The class with the next larger slots, or [`Self::NONE`].
    #[inline(always)]
    pub fn next<Config: ScatterConfig>(self, scale: Scale) -> Self {
        let (size, align) = (self.slot_bytes as usize + 1, scale.align_mask as usize + 1);
        // SAFETY: the alignment is a power of two, and both are below 2^32.
        Self::of_layout::<Config>(unsafe { Layout::from_size_align_unchecked(size, align) }, scale)
    }

    #[inline(always)]
    fn new(tag: Tag, slot_bytes: u32, scale: Scale) -> Self {
        Self { tag, slot_bytes, slots: divide_small(scale.page_bytes, slot_bytes) }
    }

    #[inline(always)]
    fn of_few(slots: u32, scale: Scale) -> Self {
        let slot_bytes = divide_small(scale.page_bytes, slots) & !scale.align_mask;
        Self { tag: Tag(slots), slot_bytes, slots }
    }

    /// Where in its page a slot starts. Slots count down from the page's end, so that the unused
    /// part of a new slab comes first: a gap is filled from its start, and so reaches that last.
    #[inline(always)]
    pub fn slot_offset(self, slot: u32, page_bytes: u32) -> u32 {
        page_bytes - (slot + 1) * self.slot_bytes
    }

    /// The slot that covers an offset in a page. In the page's remainder, one that does not exist.
    #[inline(always)]
    pub fn slot_at(self, offset: u32, page_bytes: u32) -> u32 {
        divide_small(page_bytes - 1 - offset, self.slot_bytes)
    }
}

/// The slabs of slightly larger classes, whose holes a request takes when its own class has no room.
/// That pools the room of all classes, where each would otherwise need pages for its own peak.
#[derive(Clone, Copy)]
pub struct Lenders {
    /// They have from so many slots to one less than so many.
    pub fewest_slots: u32,
    own_slots: u32,
}

impl Lenders {
    pub const NONE: Self = Self { fewest_slots: 0, own_slots: 0 };

    /// Their slots have only the alignment that every request has.
    #[inline(always)]
    pub fn of(class: Class, layout: Layout, scale: Scale) -> Self {
        let is_usual = layout.align() - 1 <= scale.align_mask as usize;
        let fewer = if is_usual { class.slots / BORROWING_SHARE } else { 0 };
        Self { fewest_slots: class.slots - fewer, own_slots: class.slots }
    }

    #[inline(always)]
    pub fn have(self, slots: u32) -> bool {
        (self.fewest_slots..self.own_slots).contains(&slots)
    }

    #[inline(always)]
    pub fn include(self, state: State) -> bool {
        state.is_slab() & (state.frees() != 0) & !state.is_full_slab() & self.have(state.slots())
    }
}

/// One more than the highest tag that pages of this size can have.
pub const fn tag_count<Config: ScatterConfig>(page_shift: u32) -> u32 {
    let (last_step, _) = step_holding((1 << page_shift) / FEW_SLOTS - 1);
    let count = first_step_tag::<Config>() + last_step + 1;
    assert!(count <= TAG_LIMIT);
    count
}

#[inline(always)]
const fn first_step_tag<Config: ScatterConfig>() -> u32 {
    FEW_SLOTS + Config::EXACT_SIZES.len() as u32
}

/// The first step whose slots reach past `last_byte`, and their size.
#[inline(always)]
const fn step_holding(last_byte: u32) -> (u32, u32) {
    let quanta = last_byte / QUANTUM;
    let doublings = (quanta | STEPS_PER_DOUBLING).ilog2() - STEPS_PER_DOUBLING.ilog2();
    let leading = quanta >> doublings;
    (doublings * STEPS_PER_DOUBLING + leading, ((leading + 1) * QUANTUM) << doublings)
}

#[inline(always)]
fn step_bytes(step: u32) -> u32 {
    let doublings = (step / STEPS_PER_DOUBLING).saturating_sub(1);
    ((step - doublings * STEPS_PER_DOUBLING + 1) * QUANTUM) << doublings
}
