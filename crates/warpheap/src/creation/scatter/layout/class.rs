//! Size classes. A size has the class with the most slots to a page that it can have.
//!
//! So each small multiple of 16 is a class, and above those each number of slots is one.

use core::alloc::Layout;
use core::hint::cold_path;

use super::state::Tag;
use crate::creation::scatter::constants::{BORROWING_SHARE, FEWEST_SLOTS, PARTS, QUANTUM};
use crate::platform::divide_small;

/// A class with this many slots or more has its quanta as its tag. Others count down from the last tag.
const MANY_SLOTS: u32 = Tag::COUNT / 2;

/// What classes depend on.
#[derive(Clone, Copy)]
pub struct Scale {
    pub page_quanta: u32,
    /// One less than the alignment that every request has, in quanta.
    pub align_mask: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Class {
    pub tag: Tag,
    /// The length of a slot.
    pub quanta: u32,
    /// How many slots a page has.
    pub slots: u32,
}

/// A block's length, once that is a multiple of its alignment and at least one quantum.
#[inline(always)]
pub fn quanta_of(layout: Layout) -> u64 {
    ((layout.size().saturating_sub(1) | (layout.align() - 1)) / QUANTUM as usize) as u64 + 1
}

/// One less than a block's alignment, in quanta.
#[inline(always)]
pub fn align_mask_of(layout: Layout) -> u64 {
    ((layout.align() - 1) / QUANTUM as usize) as u64
}

impl Class {
    /// For a request that needs an extent. The fields of a `None` would be undefined, and ptxas keeps a
    /// register for each such value all through a caller's loop.
    pub const NONE: Self = Self { tag: Tag::EMPTY, quanta: 0, slots: 0 };

    /// The class whose slots hold `layout` and waste little, or [`Self::NONE`].
    #[inline(always)]
    pub fn of_layout(layout: Layout, scale: Scale) -> Self {
        let (page, quanta) = (scale.page_quanta, quanta_of(layout));
        if quanta > u64::from(page / FEWEST_SLOTS) {
            return Self::NONE;
        }
        let (class, mask) = (Self::holding(quanta as u32, scale), align_mask_of(layout) as u32);
        if class.slots * (quanta as u32) < page - page / PARTS {
            return Self::NONE;
        }
        if class.quanta & mask == 0 {
            return class;
        }
        cold_path();
        class.next_lender(class, mask, scale)
    }

    #[inline(always)]
    fn holding(quanta: u32, scale: Scale) -> Self {
        let slots = divide_small(scale.page_quanta, quanta);
        if slots >= MANY_SLOTS {
            return Self { tag: Tag(quanta), quanta, slots };
        }
        let quanta = divide_small(scale.page_quanta, slots) & !scale.align_mask;
        Self { tag: Tag(Tag::COUNT - slots), quanta, slots }
    }

    #[inline(always)]
    pub fn of_tag(tag: Tag, scale: Scale) -> Self {
        let is_small = tag.0 <= MANY_SLOTS;
        let known = if is_small { tag.0 } else { Tag::COUNT - tag.0 };
        let other = divide_small(scale.page_quanta, known);
        if is_small {
            Self { tag, quanta: known, slots: other }
        } else {
            Self { tag, quanta: other & !scale.align_mask, slots: known }
        }
    }

    /// Whether a request of this class, with this alignment, may have a slot of the `other`.
    #[inline(always)]
    pub fn may_borrow(self, other: Self, align_mask: u32) -> bool {
        (other.quanta.wrapping_sub(self.quanta) <= self.quanta / BORROWING_SHARE)
            & (other.quanta & align_mask == 0)
    }

    /// The first class after `last` that it may borrow from, or [`Self::NONE`].
    #[inline(always)]
    pub fn next_lender(self, mut last: Self, align_mask: u32, scale: Scale) -> Self {
        loop {
            let quanta = (last.quanta | align_mask | scale.align_mask) + 1;
            if quanta > scale.page_quanta / FEWEST_SLOTS {
                return Self::NONE;
            }
            last = Self::holding(quanta, scale);
            if last.quanta & align_mask == 0 {
                return if self.may_borrow(last, 0) { last } else { Self::NONE };
            }
        }
    }
}

#[test]
fn a_tag_names_one_class_whose_slots_fit_the_page_and_the_request() {
    for (page_quanta, align_mask) in (6..=14).flat_map(|shift| [(1 << shift, 0), (1 << shift, 3)]) {
        let scale = Scale { page_quanta, align_mask };
        for (size, align) in (0..=page_quanta as usize * 4).flat_map(|it| [(it, 64), (it, 1024)]) {
            let layout = Layout::from_size_align(size, align).unwrap();
            let class = Class::of_layout(layout, scale);
            if class != Class::NONE {
                assert!(class.tag.is_class() && class == Class::of_tag(class.tag, scale));
                assert!(class.quanta * class.slots <= page_quanta);
                let bytes = (class.quanta * QUANTUM) as usize;
                assert!(bytes >= size && bytes.is_multiple_of(align));
            }
        }
    }
}
