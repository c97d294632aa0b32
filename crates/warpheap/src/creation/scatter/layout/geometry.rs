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

use core::fmt;
use core::marker::PhantomData;
use core::ops::Range;

use bytemuck::{Pod, Zeroable};

use super::bits::power_of_two_within;
use super::class::{self, Class, QUANTUM, Scale};
use super::reach::Reach;
use super::state::Tag;
use crate::creation::scatter::config::{LARGEST_PAGE_SHIFT, ScatterConfig};
use crate::platform::{counts, divide_small, highest_bit, opaque, shift_left};
use crate::policy::{Budget, Plan, Track};

/// A node has `FAN` children. The model checks have two, so that a few pages reach every level.
pub const FAN_SHIFT: u32 = if cfg!(test) { 1 } else { 5 };
pub const FAN: u32 = 1 << FAN_SHIFT;
pub const PAGE: u32 = 0;
pub const ZONE: u32 = 1;
pub const DISTRICT: u32 = 2;
pub const REGION: u32 = 3;
/// The quanta that one word of marks covers.
pub const MARKS_PER_WORD: u32 = 32;
pub const PAGE_WORDS: u32 = 4;
pub const MOST_PAGES: u32 = 1 << 24;

/// A heap has at least this many rows, and fewer than twice that.
pub const ROWS: u32 = 8;
/// Each counter in use keeps a page partly filled, so a class has one for this many pages.
const PAGES_PER_COUNTER: u32 = FAN * FAN;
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
const ELASTIC: u32 = 1 << 31;
const SUMMARY_WORDS: u32 = (FAN * NODE_WORDS).next_multiple_of(LINE_WORDS) + 2 * LINE_WORDS;

/// The index of a page.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Page(pub u32);

impl Page {
    #[inline(always)]
    pub fn zone(self) -> Node {
        self.node().parent()
    }

    #[inline(always)]
    pub fn node(self) -> Node {
        Node { level: PAGE, index: self.0 }
    }

    /// The page's bit in its zone's sets.
    #[inline(always)]
    pub fn bit(self) -> u32 {
        self.node().bit()
    }
}

/// A page, a zone, a district or a region.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Node {
    pub level: u32,
    /// Among all nodes of its level.
    pub index: u32,
}

impl Node {
    #[inline(always)]
    pub fn parent(self) -> Self {
        Self { level: self.level + 1, index: self.index / FAN }
    }

    #[inline(always)]
    pub fn child(self, place: u32) -> Self {
        Self { level: self.level - 1, index: self.index * FAN + place }
    }

    /// Its bit in its parent's sets.
    #[inline(always)]
    pub fn bit(self) -> u32 {
        1 << (self.index % FAN)
    }

    #[inline(always)]
    pub fn first_page(self) -> Page {
        Page(self.index << (self.level * FAN_SHIFT))
    }

    /// How many of its children start below page `limit`, which it must do itself.
    #[inline(always)]
    pub fn children_below(self, limit: u32) -> u32 {
        let last = (limit - 1 - self.first_page().0) >> ((self.level - 1) * FAN_SHIFT);
        (last + 1).min(FAN)
    }
}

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
    /// How many quanta the waiting requests want.
    Wanted,
    /// The next zone to admit, and how many of its batch are not finished.
    Task,
    Left,
}

#[repr(C)]
pub struct Geometry<Config> {
    /// The number of counters, then the shifts of a row, of the least alignment and of a page, with
    /// five bits for each shift: one register for all. An elastic heap has a flag above those, and
    /// how many pages its last zone lacks.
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

    pub(crate) fn plan(budget: Budget) -> Plan<Self> {
        let page_shift = choose_page_shift::<Config>(budget.bytes());
        // Keeps word indices inside 32 bits.
        let most_pages = MOST_PAGES.min(u32::MAX / (64 + (4 << page_shift) / 1024));
        budget.largest(most_pages.into(), |pages| {
            Self::plan_pages(page_shift, budget.alignment(), pages as u32)
        })
    }

    pub(crate) fn plan_pages(page_shift: u32, alignment: usize, page_count: u32) -> Plan<Self> {
        let row_pages = 1 << row_shift_for(page_count);
        let districts = page_count.div_ceil(FAN * FAN);
        let counters = (row_pages * ROWS / PAGES_PER_COUNTER)
            .min(MOST_COUNTERS)
            .min(power_of_two_within(districts))
            .max(1);
        // Without pages, it gets ones too small for any slot, which spares each call a test.
        let shift = if page_count == 0 { QUANTUM.ilog2() } else { page_shift };
        let align_shift = counts::ilog2(alignment.max(QUANTUM as usize)).min(31);
        let geometry = Self {
            shifts_and_counters: ((counters * 32 + row_pages.ilog2()) * 32 + align_shift) * 32
                + shift,
            page_count,
            first_bitmap_word: page_count.div_ceil(FAN) * Self::ZONE_WORDS
                + districts * Self::DISTRICT_WORDS,
            spare: 0,
            config: PhantomData,
        };
        let words = geometry.slot_word(Page(page_count), 0);
        let zones = Track {
            start: 0,
            end: page_count.div_ceil(FAN) * Self::ZONE_WORDS,
            step_words: Self::ZONE_WORDS,
            step_shift: page_shift + FAN_SHIFT,
        };
        let bits = Track {
            start: geometry.first_bitmap_word,
            end: words,
            step_words: geometry.slot_word(Page(1), 0) - geometry.first_bitmap_word,
            step_shift: page_shift,
        };
        Plan::new(geometry)
            .with_words(words)
            .with_data((page_count as usize) << page_shift, alignment.max(1 << page_shift))
            .with_track(zones)
            .with_track(bits)
    }

    /// A planned geometry with some pages, for a heap that is to grow inside kernels.
    #[cfg(any(feature = "std", test))]
    pub(crate) fn elastic(&self) -> Self {
        let flags = ELASTIC + self.page_count.wrapping_neg() % FAN * LAST_ZONE_FIELD;
        Self { shifts_and_counters: self.shifts_and_counters | flags, ..*self }
    }

    #[inline(always)]
    pub(crate) fn is_elastic(&self) -> bool {
        self.shifts_and_counters & ELASTIC != 0
    }

    /// A planned, elastic geometry with only the pages that are within reach. Tickets keep their
    /// counters, and scatter over the zones that are all present.
    #[inline(always)]
    pub(crate) fn within(&self, reach: Reach) -> Self {
        let row_shift = row_shift_for((reach.front() * FAN).min(self.page_count));
        let others = self.shifts_and_counters & !(31 * ROW_FIELD);
        let page_count = (reach.end() * FAN).min(self.page_count);
        Self { shifts_and_counters: others + row_shift * ROW_FIELD, page_count, ..*self }
    }

    /// An elastic geometry with all its planned pages again.
    #[inline(always)]
    pub(crate) fn planned(&self) -> Self {
        let districts = self.planned_districts() * Self::DISTRICT_WORDS;
        let zones = (self.first_bitmap_word - districts) / Self::ZONE_WORDS;
        Self { page_count: zones * FAN - self.shifts_and_counters / LAST_ZONE_FIELD % FAN, ..*self }
    }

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

    /// This geometry with only the pages in its first `bytes` bytes.
    pub(crate) fn limited(&self, bytes: usize) -> Self {
        let pages = (bytes >> self.page_shift()).min(self.page_count as usize);
        let alignment = self.scale().align_mask as usize + 1;
        let fewer = *Self::plan_pages(self.page_shift(), alignment, pages as u32).geometry();
        Self { first_bitmap_word: self.first_bitmap_word, ..fewer }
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
        Class::of_layout::<Config>(layout, self.scale())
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

    /// Low pages are used first, so a search that gets this far knows that few are empty.
    #[inline(always)]
    pub(crate) fn first_scarce_page(&self) -> u32 {
        self.page_count - self.page_count / 4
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

    #[inline(always)]
    pub(crate) fn row_shift(&self) -> u32 {
        self.shifts_and_counters / ROW_FIELD % 32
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

    /// How many headroom words there are. It follows from the plan, so growth does not change it.
    #[inline(always)]
    pub(crate) fn headrooms(&self) -> u32 {
        power_of_two_within(self.planned_districts().min(MOST_HEADROOMS))
    }

    #[inline(always)]
    pub(crate) fn headroom_word(&self, page: Page) -> u32 {
        self.shared_word(Shared::Headroom)
            - (page.0 & (self.headrooms() - 1)) * Self::DISTRICT_WORDS
    }

    #[inline(always)]
    pub(crate) fn slot_words_per_page(&self) -> u32 {
        self.page_quanta().div_ceil(64)
    }

    #[inline(always)]
    pub(crate) fn mark_words_per_page(&self) -> u32 {
        self.page_quanta().div_ceil(MARKS_PER_WORD)
    }

    #[inline(always)]
    pub(crate) fn guide_words_per_page(&self) -> u32 {
        self.mark_words_per_page().div_ceil(64)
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

#[inline(always)]
fn row_shift_for(pages: u32) -> u32 {
    // Metadata leaves a heap of a round size just short of a round number of pages.
    highest_bit(((pages + pages / 16) / ROWS) | 1)
}

/// Large pages lose less to their remainders and change hands less often; small ones lose less to
/// classes that are barely used. Growing with the square root of the heap balances the two.
/// Beyond 256 KiB there is little left to gain, and too many threads meet on each state word.
fn choose_page_shift<Config: ScatterConfig>(heap_bytes: usize) -> u32 {
    if let Some(bytes) = Config::PAGE_BYTES {
        return counts::ilog2(bytes);
    }
    let mut shift = (counts::ilog2(heap_bytes) / 2 + 3).clamp(10, LARGEST_DEFAULT_PAGE_SHIFT);
    let long_remainder = |shift: u32| {
        Config::EXACT_SIZES.iter().any(|size| (1 << shift) % size > (1 << shift) / 100)
    };
    while shift < LARGEST_PAGE_SHIFT && heap_bytes >> shift >= 2048 && long_remainder(shift) {
        shift += 1;
    }
    shift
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
