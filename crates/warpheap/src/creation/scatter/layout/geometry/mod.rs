//! The size of a heap's pages, and where each of its metadata words is.
//!
//! ```text
//! for each zone:      for each page: its state, its summary, its overhang
//!                     a set for each tag
//! for each district,  the summaries of its zones, its own, and its region's
//! the last one first: its sets, its region's sets, and a ticket counter for each tag
//!                     the words that the whole heap shares
//! for each page:      a bit for each slot, two marks for each quantum, a bit for each word of marks
//! ```
//!
//! Only a region's first district uses the region's words, and only the heap's first the shared
//! ones. Records of a constant size take few instructions and registers to find. They also spread
//! busy words out: a GPU serves the atomics on one cache line one after another.

mod node;
mod plan;

use core::fmt;
use core::marker::PhantomData;
use core::ops::Range;

use bytemuck::{Pod, Zeroable};
pub use node::{DISTRICT, FAN, FAN_SHIFT, Node, PAGE, Page, REGION, ZONE};

use super::bits::power_of_two_within;
use super::class::{self, Class, QUANTUM, Scale};
use super::state::Tag;
use crate::creation::scatter::config::{LARGEST_PAGE_SHIFT, ScatterConfig};
use crate::platform::{divide_small, opaque, shift_left};

/// The quanta that one word of marks covers.
pub const MARKS_PER_WORD: u32 = 32;
pub const PAGE_WORDS: u32 = 4;
pub const MOST_PAGES: u32 = 1 << 24;

/// A heap has at least this many rows, and fewer than twice that.
pub const ROWS: u32 = 8;
pub const MOST_COUNTERS: u32 = 32;
pub const MOST_HEADROOMS: u32 = 8;
/// Slabs may waste one part in this many of the heap, when it is filled with one size.
const WASTE_ALLOWED: u32 = 26;
const LARGEST_DEFAULT_PAGE_SHIFT: u32 = 18;
const LINE_WORDS: u32 = 16;
const NODE_WORDS: u32 = 2;
const ROW_FIELD: u32 = 32 * 32;
const COUNTERS_FIELD: u32 = 32 * ROW_FIELD;
const LAST_ZONE_FIELD: u32 = 64 * COUNTERS_FIELD;
const SCATTER_FIELD: u32 = 32 * LAST_ZONE_FIELD;
const ELASTIC: u32 = 1 << 31;
const SUMMARY_WORDS: u32 = (FAN * NODE_WORDS).next_multiple_of(LINE_WORDS) + 2 * LINE_WORDS;

/// The words that the whole heap shares, each in a cache line of its own.
#[derive(Clone, Copy)]
pub enum Shared {
    Rover,
    /// The position at which the rover's course is next reviewed.
    RoverReview,
    /// How many lanes are looking for an extent.
    Seekers,
    /// How many times a free has made a zone rise.
    Rises,
    /// How many quanta those seekers want that have had to back off.
    Waiting,
    /// The shortest length for which one of those has found no room, as its distance from `i64::MAX`.
    RunOut,
    /// How many fewer pages are used than at the high-water mark. Further districts have one too.
    Headroom,
    /// An elastic heap's [`Reach`], and the first of its [`Growing`] words.
    Reach,
    Growing,
}

/// The words with which an elastic heap's threads grow it.
#[derive(Clone, Copy)]
pub enum Growing {
    Turn,
    /// The next zone to admit, and how many of its batch are not finished.
    Task,
    Left,
    /// What requests have found of how full the heap is.
    Poll,
}

/// The words about threads' loans, which follow [`Shared::RunOut`].
#[derive(Clone, Copy)]
pub enum Lending {
    /// How many threads have loans, and how many want them back.
    Threads = 1,
    /// How many still had them when a wait last ended.
    Stuck,
}

#[repr(C)]
pub struct Geometry<Config> {
    /// The number of counters, then the shifts of a row, of the least alignment and of a page, with
    /// five bits for each shift: one register for all. Above those are how many pages an elastic heap's
    /// last zone lacks, the shift of the widest scatter, and whether the heap is elastic.
    shifts_and_counters: u32,
    page_count: u32,
    /// No other position depends on the page count, so with room left before this one, pages can
    /// be added without moving any word.
    first_bitmap_word: u32,
    /// Fills the second word, so that a kernel reads it with the first.
    spare: u32,
    config: PhantomData<fn() -> Config>,
}

impl<Config> Clone for Geometry<Config> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<Config> Copy for Geometry<Config> {}

// SAFETY: four integers without padding.
unsafe impl<Config> Zeroable for Geometry<Config> {}
// SAFETY: as for `Zeroable`.
unsafe impl<Config: 'static> Pod for Geometry<Config> {}

impl<Config: ScatterConfig> Geometry<Config> {
    /// The length of a table that has a word for each tag.
    const TAG_WORDS: u32 = class::tag_count::<Config>(match Config::PAGE_BYTES {
        Some(bytes) => bytes.ilog2(),
        None if Config::EXACT_SIZES.is_empty() => LARGEST_DEFAULT_PAGE_SHIFT,
        None => LARGEST_PAGE_SHIFT,
    })
    .next_multiple_of(LINE_WORDS);
    const ZONE_WORDS: u32 = FAN * PAGE_WORDS + Self::TAG_WORDS;
    const DISTRICT_WORDS: u32 = SUMMARY_WORDS + 3 * Self::TAG_WORDS + 9 * LINE_WORDS;

    #[inline(always)]
    fn planned_districts(&self) -> u32 {
        self.first_bitmap_word.div_ceil(FAN * Self::ZONE_WORDS + Self::DISTRICT_WORDS)
    }

    /// For one call. A caller's loop would otherwise keep in registers all that follows from it.
    #[inline(always)]
    pub(crate) fn afresh(&self) -> Self {
        let [shifts_and_counters, page_count, first_bitmap_word] = [
            opaque(self.shifts_and_counters),
            opaque(self.page_count),
            opaque(self.first_bitmap_word),
        ];
        Self { shifts_and_counters, page_count, first_bitmap_word, spare: 0, config: PhantomData }
    }

    /// The same, but not known before a [`late_zero`](crate::platform::late_zero) is.
    #[inline(always)]
    pub(crate) fn after(&self, zero: u32) -> Self {
        Self {
            shifts_and_counters: self.shifts_and_counters + zero,
            page_count: self.page_count + zero,
            first_bitmap_word: self.first_bitmap_word + zero,
            ..*self
        }
    }

    #[inline(always)]
    pub(crate) fn page_shift(&self) -> u32 {
        self.shifts_and_counters % 32
    }

    #[inline(always)]
    pub(crate) fn page_bytes(&self) -> u32 {
        1 << self.page_shift()
    }

    #[inline(always)]
    pub(crate) fn scale(&self) -> Scale {
        let align_mask = !shift_left(u32::MAX, self.shifts_and_counters / 32 % 32);
        Scale { page_bytes: self.page_bytes(), align_mask }
    }

    #[inline(always)]
    pub(crate) fn class_of(&self, layout: core::alloc::Layout) -> Option<Class> {
        Some(Class::of_layout::<Config>(layout, self.scale())).filter(|class| class.slots > 0)
    }

    #[inline(always)]
    pub(crate) fn class(&self, tag: Tag) -> Class {
        Class::of_tag::<Config>(tag, self.scale())
    }

    /// The page from which on a block of `bytes` bytes may not open a slab of its class.
    ///
    /// Slots are quicker than extents, but some sizes fit them loosely. The more a slab would
    /// waste, the smaller the part of the heap in which it is opened.
    #[inline(always)]
    pub(crate) fn slab_limit(&self, class: Class, bytes: u32) -> u32 {
        let waste = self.page_bytes() - class.slots * bytes;
        let share = divide_small(self.page_bytes(), waste.max(1)).min(WASTE_ALLOWED);
        (self.page_count * share).div_ceil(WASTE_ALLOWED)
    }

    #[inline(always)]
    pub(crate) fn page_count(&self) -> u32 {
        self.page_count
    }

    /// About how many pages it has, or may have memory for.
    #[inline(always)]
    pub(crate) fn most_pages(&self) -> u32 {
        let planned = self.first_bitmap_word
            / (Self::ZONE_WORDS / FAN + Self::DISTRICT_WORDS / (FAN * FAN) + 1);
        // Half of an elastic heap's planned pages are spare.
        self.page_count.max(if self.is_elastic() { planned / 2 } else { 0 })
    }

    /// Low pages are used first, so a search that gets this far knows that few are empty.
    #[inline(always)]
    pub(crate) fn first_scarce_page(&self) -> u32 {
        self.most_pages() - self.most_pages() / 4
    }

    /// How many nodes a level has. The last may lack some of its pages.
    #[inline(always)]
    pub(crate) fn node_count(&self, level: u32) -> u32 {
        (self.page_count + (1 << (level * FAN_SHIFT)) - 1) >> (level * FAN_SHIFT)
    }

    /// A node of this level has two to the power of this many quanta.
    #[inline(always)]
    pub(crate) fn quanta_shift(&self, level: u32) -> u32 {
        self.page_shift() - QUANTUM.ilog2() + level * FAN_SHIFT
    }

    #[inline(always)]
    pub(crate) fn page_quanta(&self) -> u32 {
        self.page_bytes() / QUANTUM
    }

    /// The position at which a node starts.
    #[inline(always)]
    pub(crate) fn start_of(&self, node: Node) -> u64 {
        u64::from(node.index) << self.quanta_shift(node.level)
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
        self.start_of(Page(self.page_count).node())
    }

    /// The page that a position lies in, and how many quanta into it.
    #[inline(always)]
    pub(crate) fn split(&self, position: u64) -> (Page, u32) {
        let page = Page((position >> self.quanta_shift(PAGE)) as u32);
        (page, position as u32 & (self.page_quanta() - 1))
    }

    /// The length of a row, a power of two.
    #[inline(always)]
    pub(crate) fn row_pages(&self) -> u32 {
        1 << self.row_shift()
    }

    /// So many pages become slabs for any class that comes to them.
    #[inline(always)]
    pub(crate) fn first_row_pages(&self) -> u32 {
        self.row_pages().min(self.page_count / ROWS)
    }

    #[inline(always)]
    pub(crate) fn row_shift(&self) -> u32 {
        self.shifts_and_counters / ROW_FIELD % 32
    }

    /// Tickets scatter over two to the power of this many pages at most.
    #[inline(always)]
    pub(crate) fn scatter_shift(&self) -> u32 {
        self.shifts_and_counters / SCATTER_FIELD % 32
    }

    /// How many ticket counters each class has: a power of two, and one for a district at most.
    #[inline(always)]
    pub(crate) fn counters(&self) -> u32 {
        self.shifts_and_counters / COUNTERS_FIELD % 64
    }

    #[inline(always)]
    pub(crate) fn state_word(&self, page: Page) -> u32 {
        page.zone().index * Self::TAG_WORDS + page.0 * PAGE_WORDS
    }

    #[inline(always)]
    pub(crate) fn page_summary_word(&self, page: Page) -> u32 {
        self.state_word(page) + 1
    }

    /// Names the extent that starts in a page and ends in a later one.
    #[inline(always)]
    pub(crate) fn overhang_word(&self, page: Page) -> u32 {
        self.state_word(page) + 2
    }

    /// The start of the record of the district that a node above the zones starts with.
    #[inline(always)]
    fn district_record(&self, node: Node) -> u32 {
        let district = node.index << ((node.level - DISTRICT) * FAN_SHIFT);
        self.first_bitmap_word - (district + 1) * Self::DISTRICT_WORDS
    }

    /// The first of the two words of a node's summary.
    #[inline(always)]
    pub(crate) fn node_word(&self, node: Node) -> u32 {
        if node.level == ZONE {
            return self.district_record(node.parent()) + node.index % FAN * NODE_WORDS;
        }
        self.district_record(node) + SUMMARY_WORDS - (REGION + 1 - node.level) * LINE_WORDS
    }

    /// The state or control word of a node's first child, and the step to the next child's.
    #[inline(always)]
    pub(crate) fn child_words(&self, node: Node) -> (u32, u32) {
        match node.level {
            ZONE => (self.state_word(node.first_page()), PAGE_WORDS),
            DISTRICT => (self.node_word(node.child(0)), NODE_WORDS),
            _ => (self.node_word(node.child(0)), Self::DISTRICT_WORDS.wrapping_neg()),
        }
    }

    /// Which of a node's children have room under `tag`, or with `Tag::NONE` are used.
    #[inline(always)]
    pub(crate) fn set_word(&self, tag: Tag, node: Node) -> u32 {
        if node.level == ZONE {
            return node.index * Self::ZONE_WORDS + FAN * PAGE_WORDS + tag.0;
        }
        self.district_record(node)
            + SUMMARY_WORDS
            + (node.level - DISTRICT) * Self::TAG_WORDS
            + tag.0
    }

    #[inline(always)]
    pub(crate) fn counter_word(&self, tag: Tag, index: u32) -> u32 {
        self.set_word(tag, Node { level: DISTRICT, index }) + 2 * Self::TAG_WORDS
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
    pub(crate) fn lending_word(&self, word: Lending) -> u32 {
        self.shared_word(Shared::RunOut) + word as u32
    }

    /// How many headroom words there are. It follows from the plan, so growth does not change it.
    #[inline(always)]
    pub(crate) fn headrooms(&self) -> u32 {
        let most_words = (FAN * Self::ZONE_WORDS + Self::DISTRICT_WORDS).next_power_of_two();
        power_of_two_within((self.first_bitmap_word / most_words).min(MOST_HEADROOMS))
    }

    #[inline(always)]
    pub(crate) fn headroom_word(&self, page: Page) -> u32 {
        self.shared_word(Shared::Headroom)
            - (page.0 & (self.headrooms() - 1)) * Self::DISTRICT_WORDS
    }

    #[inline(always)]
    pub(crate) fn slot_words_per_page(&self) -> u32 {
        (self.page_quanta() / 64).max(1)
    }

    #[inline(always)]
    pub(crate) fn mark_words_per_page(&self) -> u32 {
        (self.page_quanta() / MARKS_PER_WORD).max(1)
    }

    #[inline(always)]
    pub(crate) fn guide_words_per_page(&self) -> u32 {
        (self.page_quanta() / MARKS_PER_WORD / 64).max(1)
    }

    #[inline(always)]
    pub(crate) fn slot_word(&self, page: Page, word: u32) -> u32 {
        // At least the sum of the three kinds of words, in fewer instructions.
        let words_per_page = ((97 << self.page_shift() >> 15) + 1).max(3);
        self.first_bitmap_word + page.0 * words_per_page + word
    }

    #[inline(always)]
    pub(crate) fn mark_word(&self, page: Page, word: u32) -> u32 {
        self.slot_word(page, self.slot_words_per_page() + word)
    }

    #[inline(always)]
    pub(crate) fn guide_word(&self, page: Page, word: u32) -> u32 {
        self.mark_word(page, self.mark_words_per_page() + word)
    }
}

impl<Config: ScatterConfig> fmt::Debug for Geometry<Config> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.page_count {
            0 => f.write_str("no pages"),
            count => write!(f, "{count} pages of {} bytes", self.page_bytes()),
        }
    }
}

#[test]
fn the_bitmaps_of_a_page_end_before_those_of_the_next() {
    for shift in 8..=LARGEST_PAGE_SHIFT {
        let geometry = *Geometry::<crate::DefaultConfig>::plan_pages(shift, 16, 2).geometry();
        let end = geometry.guide_word(Page(0), geometry.guide_words_per_page());
        assert!(end <= geometry.slot_word(Page(1), 0), "with pages of 2^{shift} bytes");
    }
}
