//! The size of a heap's pages, and where each of its metadata words is.
//!
//! ```text
//! for each zone:           for each page, its state, its bound and its tips; a set for each tag
//! for each higher node,    a set and a ticket counter for each tag; a headroom
//! the root last:
//! once:                    the words that the whole heap shares
//! for each page:           a bit for each slot; two for each quantum; the lengths of large extents
//! ```
//!
//! Records of a constant size take few instructions and registers to find. They also spread busy
//! words out: a GPU serves the atomics on one cache line one after another.

use core::alloc::Layout;
use core::fmt;
use core::ops::Range;

use bytemuck::{Pod, Zeroable};

use super::bits::{low_bits, power_of_two_within};
use super::class::{Class, Scale};
use super::node::{FAN_SHIFT, Node, PAGE, Page, ZONE};
use super::state::Tag;
use crate::creation::scatter::constants::{FAN, GRAINS, PARTS, QUANTUM, RESERVE_SHARE, TIPS};
use crate::platform::opaque;

/// A word of marks has a bit for each of so many quanta that is taken, and above them one for each
/// that ends a small extent.
pub const MARKS_PER_WORD: u32 = 32;
pub const MOST_HEADROOMS: u32 = 8;
const LINE_WORDS: u32 = 16;
pub const PAGE_WORDS: u32 = 2 + TIPS;
pub const ZONE_WORDS: u32 = FAN * PAGE_WORDS + Tag::COUNT;
pub(super) const NODE_WORDS: u32 = 2 * Tag::COUNT + LINE_WORDS;
pub(super) const SHARED_WORDS: u32 = (Shared::Growing as u32 + 1) * LINE_WORDS;

/// The words that the whole heap shares, each in a cache line of its own.
#[derive(Clone, Copy)]
pub enum Shared {
    Hand,
    /// How many claims have set bits and taken them back.
    Rollbacks,
    /// An elastic heap's `Reach`, and the first of its [`Growing`] words.
    Reach,
    Growing,
}

/// The words with which an elastic heap's threads grow it.
#[derive(Clone, Copy)]
pub enum Growing {
    Turn,
    /// How many quanta the waiting requests want.
    Wanted,
    /// The next zone to admit, and how many of its batch are not finished.
    Task,
    Left,
}

/// The powers of two that a geometry keeps in one register, each as a shift of five bits.
#[derive(Clone, Copy)]
pub(super) enum Shift {
    PageQuanta,
    /// Of every request, in quanta.
    Alignment,
    Counters,
    /// The pages that tickets scatter over at most.
    Scatter,
    /// At least as many zones as are planned.
    Zones,
    RootLevel,
}

pub(super) const ELASTIC: u32 = 1 << 31;

#[derive(Clone, Copy)]
#[repr(C)]
pub struct Geometry {
    pub(super) shifts: u32,
    pub(super) page_count: u32,
    /// No position depends on the page count, so pages can be added without moving any word.
    pub(super) first_bitmap_word: u32,
    pub(super) planned_pages: u32,
}

// SAFETY: four integers of one size.
unsafe impl Zeroable for Geometry {}
// SAFETY: as above.
unsafe impl Pod for Geometry {}

impl Geometry {
    #[inline(always)]
    pub(super) fn shift(&self, which: Shift) -> u32 {
        (self.shifts >> (5 * which as u32)) % 32
    }

    /// For one call. A caller's loop would otherwise keep in registers all that follows from it.
    #[inline(always)]
    pub(crate) fn afresh(&self) -> Self {
        Self {
            shifts: opaque(self.shifts),
            page_count: opaque(self.page_count),
            first_bitmap_word: opaque(self.first_bitmap_word),
            ..*self
        }
    }

    #[inline(always)]
    pub(crate) fn page_count(&self) -> u32 {
        self.page_count
    }

    #[inline(always)]
    pub(crate) fn zone_count(&self) -> u32 {
        self.page_count.div_ceil(FAN)
    }

    /// The first of the top pages, which are used last so that very large blocks have room.
    #[inline(always)]
    pub(crate) fn reserve(&self) -> u32 {
        self.page_count - self.page_count / RESERVE_SHARE
    }

    #[inline(always)]
    pub(crate) fn root(&self) -> Node {
        Node { level: self.shift(Shift::RootLevel), index: 0 }
    }

    /// A node of this level has two to the power of this many quanta.
    #[inline(always)]
    pub(crate) fn quanta_shift(&self, level: u32) -> u32 {
        self.shift(Shift::PageQuanta) + level * FAN_SHIFT
    }

    #[inline(always)]
    pub(crate) fn page_quanta(&self) -> u32 {
        1 << self.quanta_shift(PAGE)
    }

    #[inline(always)]
    pub(crate) fn page_shift(&self) -> u32 {
        self.quanta_shift(PAGE) + QUANTUM.ilog2()
    }

    #[inline(always)]
    pub(crate) fn grain_shift(&self) -> u32 {
        self.quanta_shift(PAGE).saturating_sub(GRAINS.ilog2())
    }

    /// The length of the longest extent that is not large.
    #[inline(always)]
    pub(crate) fn part_quanta(&self) -> u64 {
        (self.page_quanta() / PARTS).into()
    }

    /// A large extent starts and ends at a grain. This masks the quanta that it must not have.
    #[inline(always)]
    pub(crate) fn rounding_of(&self, length: u64) -> u64 {
        if length > self.part_quanta() { low_bits(self.grain_shift()).into() } else { 0 }
    }

    #[inline(always)]
    pub(crate) fn scale(&self) -> Scale {
        let align_mask = (1 << self.shift(Shift::Alignment)) - 1;
        Scale { page_quanta: self.page_quanta(), align_mask }
    }

    #[inline(always)]
    pub(crate) fn class_of(&self, layout: Layout) -> Class {
        Class::of_layout(layout, self.scale())
    }

    #[inline(always)]
    pub(crate) fn class(&self, tag: Tag) -> Class {
        Class::of_tag(tag, self.scale())
    }

    /// The quanta that each slot bit of a slab or a grained page stands for.
    #[inline(always)]
    pub(crate) fn unit_of(&self, tag: Tag) -> u32 {
        if tag == Tag::GRAINED { 1 << self.grain_shift() } else { self.class(tag).quanta }
    }

    /// The position at which a page starts.
    #[inline(always)]
    pub(crate) fn start_of(&self, page: Page) -> u64 {
        u64::from(page.0) << self.quanta_shift(PAGE)
    }

    /// A node's offsets in the data area, as if it had all its pages.
    #[inline(always)]
    pub(crate) fn bytes_of(&self, node: Node) -> Range<usize> {
        let shift = self.page_shift() + node.level * FAN_SHIFT;
        (node.index as usize) << shift..(node.index as usize + 1) << shift
    }

    /// The position at which the heap ends.
    #[inline(always)]
    pub(crate) fn end(&self) -> u64 {
        self.start_of(Page(self.page_count))
    }

    /// The page that a position lies in, and how many quanta into it.
    #[inline(always)]
    pub(crate) fn split(&self, position: u64) -> (Page, u32) {
        let page = Page((position >> self.quanta_shift(PAGE)) as u32);
        (page, position as u32 & (self.page_quanta() - 1))
    }

    #[inline(always)]
    pub(crate) fn scatter_shift(&self) -> u32 {
        self.shift(Shift::Scatter)
    }

    /// Each class has two to the power of this many ticket counters.
    #[inline(always)]
    pub(crate) fn counters_shift(&self) -> u32 {
        self.shift(Shift::Counters)
    }

    #[inline(always)]
    pub(crate) fn state_word(&self, page: Page) -> u32 {
        page.zone().index * Tag::COUNT + page.0 * PAGE_WORDS
    }

    #[inline(always)]
    fn record(&self, number: u32) -> u32 {
        self.first_bitmap_word - SHARED_WORDS - (number + 1) * NODE_WORDS
    }

    /// Each level above the zones has the records from a power of two on.
    #[inline(always)]
    fn record_of(&self, node: Node) -> u32 {
        let first = 1u32 << self.shift(Shift::Zones) >> ((node.level - ZONE) * FAN_SHIFT);
        self.record(first + node.index)
    }

    /// Which of a node's children are in the set of a tag.
    #[inline(always)]
    pub(crate) fn set_word(&self, tag: Tag, node: Node) -> u32 {
        let in_zone = node.index * ZONE_WORDS + FAN * PAGE_WORDS;
        tag.0 + if node.level == ZONE { in_zone } else { self.record_of(node) }
    }

    /// For a page, a zone or a district. Whole pages have no set, which leaves a word free.
    #[inline(always)]
    pub(crate) fn bound_word(&self, node: Node) -> u32 {
        match node.level {
            PAGE => self.state_word(Page(node.index)) + 1,
            _ => self.set_word(Tag::WHOLE, node),
        }
    }

    #[inline(always)]
    pub(crate) fn tip_word(&self, page: Page, tip: u32) -> u32 {
        self.state_word(page) + 2 + tip
    }

    /// Neighbouring classes are busy together, so they get different cache lines.
    #[inline(always)]
    pub(crate) fn counter_word(&self, tag: Tag, counter: u32) -> u32 {
        self.record(counter) + Tag::COUNT + tag.0 * (LINE_WORDS + 1) % Tag::COUNT
    }

    /// How many headroom words there are. It follows from the plan, so growth does not change it.
    #[inline(always)]
    pub(crate) fn headrooms(&self) -> u32 {
        power_of_two_within((self.planned_pages / (FAN * FAN)).min(MOST_HEADROOMS))
    }

    #[inline(always)]
    pub(crate) fn headroom_word(&self, page: Page) -> u32 {
        self.record(page.0 & (self.headrooms() - 1)) + 2 * Tag::COUNT
    }

    #[inline(always)]
    pub(crate) fn shared_word(&self, word: Shared) -> u32 {
        self.first_bitmap_word - (word as u32 + 1) * LINE_WORDS
    }

    #[inline(always)]
    pub(crate) fn growing_word(&self, word: Growing) -> u32 {
        self.shared_word(Shared::Growing) + word as u32
    }

    #[inline(always)]
    pub(crate) fn slot_words_per_page(&self) -> u32 {
        self.page_quanta() / 64
    }

    #[inline(always)]
    pub(crate) fn slot_word(&self, page: Page, word: u32) -> u32 {
        self.first_bitmap_word + page.0 * (3 * self.slot_words_per_page() + PARTS) + word
    }

    #[inline(always)]
    pub(crate) fn mark_word(&self, page: Page, word: u32) -> u32 {
        self.slot_word(page, self.slot_words_per_page() + word)
    }

    /// At most one large extent starts in each part of a page, so each part has a word for its length.
    #[inline(always)]
    pub(crate) fn length_word(&self, page: Page, offset: u32) -> u32 {
        let part = (offset * PARTS) >> self.quanta_shift(PAGE);
        self.slot_word(page, 3 * self.slot_words_per_page() + part)
    }
}

impl fmt::Debug for Geometry {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.page_count {
            0 => f.write_str("no pages"),
            count => write!(f, "{count} pages of {} bytes", 1 << self.page_shift()),
        }
    }
}
