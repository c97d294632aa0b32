//! Chooses a heap's pages, and narrows them to the part that a growing heap has.

use core::marker::PhantomData;

use super::class::{step_holding, tag_count};
use super::geometry::{Bitmap, Field, Geometry, LINE_WORDS, SHARED_WORDS};
use super::reach::Reach;
use crate::creation::scatter::config::{LARGEST_PAGE_SHIFT, ScatterConfig};
use crate::creation::scatter::constants::{
    BINNED_PAGES, FAN, FAN_SHIFT, FEWEST_SLOTS, GRAIN, LARGEST_DEFAULT_PAGE_SHIFT, MOST_COUNTERS,
    MOST_PAGES,
};
use crate::platform::counts;
use crate::policy::{Budget, Plan, Track};

impl<Config: ScatterConfig> Geometry<Config> {
    pub(crate) fn plan(budget: Budget) -> Plan<Self> {
        let page_shift = choose_page_shift::<Config>(budget.bytes());
        // Keeps word indices inside 32 bits. A record has under 1,024 words, and a set under 25 levels.
        let hint_words = 1024 * (FAN + 25) / (FAN * FAN);
        let most_pages = MOST_PAGES.min(u32::MAX / (hint_words + (3 << page_shift) / 1024));
        let plan = |pages| Self::plan_pages(page_shift, budget.alignment(), pages as u32);
        let page_count = budget.largest(most_pages.into(), plan).geometry().page_count;
        // A heap of one zone never gives any memory back.
        let most = if page_count > FAN { budget.addresses() >> page_shift } else { 0 };
        let pages = (2 * page_count).min(most_pages).min(most.min(u32::MAX as usize) as u32);
        let spare = (pages - pages % FAN).saturating_sub(page_count);
        plan((page_count + spare).into()).with_spare_bytes((spare as usize) << page_shift)
    }

    pub(crate) fn plan_pages(page_shift: u32, alignment: usize, page_count: u32) -> Plan<Self> {
        let (shift, districts) = (page_shift - GRAIN.ilog2(), page_count.div_ceil(FAN * FAN));
        let bins = step_holding(BINNED_PAGES << shift).0 + 1;
        let lines = (tag_count::<Config>(1 << shift) + bins.div_ceil(2)).div_ceil(LINE_WORDS);
        let top = ((page_count.saturating_sub(1) | FAN).ilog2() / FAN_SHIFT).max(1);
        let level_records =
            districts.clamp(1, MOST_COUNTERS).max(districts.div_ceil(FAN).next_power_of_two());
        let fields = [
            // Without pages, it gets ones too small for any slot, which spares each call a test.
            (Field::PageShift, if page_count == 0 { 0 } else { shift }),
            (Field::AlignShift, counts::ilog2(alignment / GRAIN as usize).min(31)),
            (Field::LevelShift, level_records.ilog2()),
            (Field::Top, top),
            (Field::RecordLines, lines),
        ];
        let mut geometry = Self {
            fields: fields.iter().map(|&(field, value)| value << field as u32).sum(),
            page_count,
            first_bitmap_word: 0,
            planned_pages: page_count,
            config: PhantomData,
        };
        let (step_words, step_shift) = (geometry.zone_words(), page_shift + FAN_SHIFT);
        let zones =
            Track { start: 0, end: page_count.div_ceil(FAN) * step_words, step_words, step_shift };
        if page_count > 0 {
            let records = (top << level_records.ilog2()) + districts;
            geometry.first_bitmap_word =
                zones.end + records * geometry.record_words() + SHARED_WORDS;
        }
        let [start, next, end] = [0, 1, page_count].map(|it| geometry.bitmap(it, Bitmap::Slots));
        // No slot is aligned to more than its size.
        let largest_slot = (1 << page_shift) / FEWEST_SLOTS as usize;
        Plan::new(geometry)
            .with_words(end)
            .with_data((page_count as usize) << page_shift, alignment.max(largest_slot))
            .with_track(zones)
            .with_track(Track { start, end, step_words: next - start, step_shift: page_shift })
    }

    /// This geometry with only the pages in its first `bytes` bytes.
    pub(crate) fn limited(&self, bytes: usize) -> Self {
        let page_count = (bytes >> self.page_shift()).min(self.page_count as usize) as u32;
        let fields = self.fields & !(1 << Field::IsElastic as u32);
        Self { fields, page_count, planned_pages: page_count, ..*self }
    }

    /// A planned geometry with some pages, for a heap that is to grow inside kernels.
    pub(crate) fn elastic(&self) -> Self {
        Self { fields: self.fields | 1 << Field::IsElastic as u32, ..*self }
    }

    #[inline(always)]
    pub(crate) fn is_elastic(&self) -> bool {
        self.field(Field::IsElastic) != 0
    }

    /// An elastic geometry with only the pages that are within reach.
    #[inline(always)]
    pub(crate) fn within(&self, reach: Reach) -> Self {
        Self { page_count: reach.pages().min(self.planned_pages), ..*self }
    }

    /// The pages that an elastic heap has addresses for.
    #[inline(always)]
    pub(crate) fn planned_pages(&self) -> u32 {
        self.planned_pages
    }
}

/// Large pages lose less to their remainders and change hands less often; small ones lose less to
/// classes that are barely used. Growing about with the square root of the heap balances the two.
fn choose_page_shift<Config: ScatterConfig>(heap_bytes: usize) -> u32 {
    if let Some(bytes) = Config::PAGE_BYTES {
        return counts::ilog2(bytes);
    }
    let heap_shift = counts::ilog2(heap_bytes);
    // A page's own words would weigh too much below 4 KiB, which only a tiny heap goes.
    let least = heap_shift.saturating_sub(6).clamp(10, 12);
    let mut shift = (3 * (heap_shift + 9) / 7).clamp(least, LARGEST_DEFAULT_PAGE_SHIFT);
    let long_remainder = |shift: u32| {
        Config::EXACT_SIZES.iter().any(|size| (1 << shift) % size > (1 << shift) / 100)
    };
    while shift < LARGEST_PAGE_SHIFT && heap_bytes >> shift >= 2048 && long_remainder(shift) {
        shift += 1;
    }
    shift
}
