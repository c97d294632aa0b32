//! Chooses a heap's pages and rows, and narrows them to the part that a growing heap has.

use core::marker::PhantomData;

use super::{
    COUNTERS_FIELD, ELASTIC, FAN, FAN_SHIFT, Geometry, LARGEST_DEFAULT_PAGE_SHIFT, LAST_ZONE_FIELD,
    MOST_COUNTERS, MOST_PAGES, Page, ROW_FIELD, ROWS, SCATTER_FIELD,
};
use crate::creation::scatter::config::{LARGEST_PAGE_SHIFT, ScatterConfig};
use crate::creation::scatter::layout::bits::power_of_two_within;
use crate::creation::scatter::layout::class::QUANTUM;
use crate::creation::scatter::layout::reach::Reach;
use crate::platform::{counts, highest_bit};
use crate::policy::{Budget, Plan, Track};

/// The pages that a GPU full of threads needs, for its warps to keep out of each other's way.
const CROWDS_ROW: u32 = if cfg!(test) { 1 } else { 4096 };

impl<Config: ScatterConfig> Geometry<Config> {
    pub(crate) fn plan(budget: Budget) -> Plan<Self> {
        let page_shift = choose_page_shift::<Config>(budget.bytes());
        // Keeps word indices inside 32 bits.
        let most_pages = MOST_PAGES.min(u32::MAX / (64 + (4 << page_shift) / 1024));
        let plan = |pages| Self::plan_pages(page_shift, budget.alignment(), pages as u32);
        let fitting = budget.largest(most_pages.into(), plan);
        let Self { shifts_and_counters, page_count, .. } = *fitting.geometry();
        // A heap of one zone never gives any memory back.
        let most = if page_count > FAN { budget.addresses() >> page_shift } else { 0 };
        let pages = (2 * page_count).min(most_pages).min(most.min(u32::MAX as usize) as u32);
        let spare = (pages - pages % FAN).saturating_sub(page_count);
        plan((page_count + spare).into())
            .map(|geometry| Self { shifts_and_counters, ..geometry })
            .with_spare_bytes((spare as usize) << page_shift)
    }

    pub(crate) fn plan_pages(page_shift: u32, alignment: usize, page_count: u32) -> Plan<Self> {
        let row_pages = 1 << row_shift_for(page_count);
        let districts = page_count.div_ceil(FAN * FAN);
        // Each counter in use keeps a page partly filled, so a class has one for a district at most.
        let counters = (row_pages * ROWS / (FAN * FAN))
            .min(MOST_COUNTERS)
            .min(power_of_two_within(districts))
            .max(1);
        // Without pages, it gets ones too small for any slot, which spares each call a test.
        let shift = if page_count == 0 { QUANTUM.ilog2() } else { page_shift };
        let align_shift = counts::ilog2(alignment.max(QUANTUM as usize)).min(31);
        let geometry = Self {
            shifts_and_counters: counters * COUNTERS_FIELD
                + row_fields(row_pages.ilog2(), page_count)
                + align_shift * 32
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

    /// This geometry with only the pages in its first `bytes` bytes.
    pub(crate) fn limited(&self, bytes: usize) -> Self {
        let pages = (bytes >> self.page_shift()).min(self.page_count as usize);
        let alignment = self.scale().align_mask as usize + 1;
        let fewer = *Self::plan_pages(self.page_shift(), alignment, pages as u32).geometry();
        Self { first_bitmap_word: self.first_bitmap_word, ..fewer }
    }

    /// A planned geometry with some pages, for a heap that is to grow inside kernels.
    pub(crate) fn elastic(&self) -> Self {
        let flags = ELASTIC + self.page_count.wrapping_neg() % FAN * LAST_ZONE_FIELD;
        Self { shifts_and_counters: self.shifts_and_counters | flags, ..*self }
    }

    #[inline(always)]
    pub(crate) fn is_elastic(&self) -> bool {
        self.shifts_and_counters & ELASTIC != 0
    }

    /// A planned, elastic geometry with only the pages that are within reach. Tickets keep their
    /// counters, and the rows are those of a fixed heap as large as the zones that are all present.
    #[inline(always)]
    pub(crate) fn within(&self, reach: Reach) -> Self {
        let others = self.shifts_and_counters & !(31 * ROW_FIELD + 31 * SCATTER_FIELD);
        let page_count = reach.pages().min(self.page_count);
        let rows = row_fields(row_shift_for((reach.front() * FAN).min(page_count)), page_count);
        Self { shifts_and_counters: others + rows, page_count, ..*self }
    }

    /// An elastic geometry with all its planned pages again.
    #[inline(always)]
    pub(crate) fn planned(&self) -> Self {
        let districts = self.planned_districts() * Self::DISTRICT_WORDS;
        let zones = (self.first_bitmap_word - districts) / Self::ZONE_WORDS;
        Self { page_count: zones * FAN - self.shifts_and_counters / LAST_ZONE_FIELD % FAN, ..*self }
    }
}

/// The fields for a row and for the widest scatter, which is one row or two short ones.
#[inline(always)]
fn row_fields(row_shift: u32, page_count: u32) -> u32 {
    let two_rows = (row_shift + 1).min(highest_bit(page_count.min(CROWDS_ROW) | 1));
    row_shift * ROW_FIELD + two_rows.max(row_shift) * SCATTER_FIELD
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
