//! Chooses a heap's pages, and narrows them to the part that a growing heap has.

use super::geometry::{ELASTIC, Geometry, NODE_WORDS, SHARED_WORDS, Shift, ZONE_WORDS};
use super::node::{DISTRICT, FAN_SHIFT, Page, ZONE};
use super::reach::Reach;
use crate::creation::scatter::config::ScatterConfig;
use crate::creation::scatter::constants::{
    FAN, MOST_COUNTERS, PAGE_SHIFTS, PAGES_FOR_A_FULL_GRID, PARTS, QUANTUM, RESERVE_SHARE,
};
use crate::platform::{counts, highest_bit};
use crate::policy::{Budget, Plan, Track};

impl Geometry {
    pub(crate) fn plan<Config: ScatterConfig>(budget: Budget) -> Plan<Self> {
        let page_shift = choose_page_shift::<Config>(budget.bytes());
        // Keeps word indices inside 32 bits.
        let most_pages = (Page::NONE.0 / 2).min(u32::MAX / (64 + (4 << page_shift) / 1024));
        budget.largest(most_pages.into(), |pages| {
            Self::plan_pages(page_shift, budget.alignment(), pages as u32)
        })
    }

    pub(crate) fn plan_pages(page_shift: u32, alignment: usize, pages: u32) -> Plan<Self> {
        let zones = pages.div_ceil(FAN);
        let zones_shift = highest_bit(zones.max(1) - 1).wrapping_add(1);
        let records = if pages == 0 { 0 } else { ((2 << zones_shift) / FAN).max(1) };
        let shared = if pages == 0 { 0 } else { SHARED_WORDS };
        // Without pages, it gets ones too small for any slot, which spares each call a test.
        let quanta_shift = if pages == 0 { 0 } else { page_shift - QUANTUM.ilog2() };
        let geometry = Self {
            shifts: 0,
            page_count: pages,
            first_bitmap_word: zones * ZONE_WORDS + records * NODE_WORDS + shared,
            planned_pages: pages,
        }
        .with(Shift::PageQuanta, quanta_shift)
        .with(Shift::Alignment, counts::ilog2(alignment / QUANTUM as usize).min(31))
        .with(Shift::Zones, zones_shift)
        .with(Shift::RootLevel, (ZONE + zones_shift.div_ceil(FAN_SHIFT)).max(DISTRICT))
        .with_pages(pages);
        let bits = Track {
            start: geometry.first_bitmap_word,
            end: geometry.slot_word(Page(pages), 0),
            step_words: 3 * geometry.slot_words_per_page() + PARTS,
            step_shift: page_shift,
        };
        let zones = Track {
            start: 0,
            end: zones * ZONE_WORDS,
            step_words: ZONE_WORDS,
            step_shift: page_shift + FAN_SHIFT,
        };
        Plan::new(geometry)
            .with_words(bits.end)
            .with_data((pages as usize) << page_shift, alignment.max(1 << page_shift))
            .with_track(zones)
            .with_track(bits)
    }

    #[inline(always)]
    fn with(self, which: Shift, shift: u32) -> Self {
        let at = 5 * which as u32;
        Self { shifts: self.shifts & !(31 << at) | shift << at, ..self }
    }

    fn with_pages(self, pages: u32) -> Self {
        // Each counter in use keeps a page partly filled, so a class has one for a district at most.
        let counters = (rounded(pages) / (FAN * FAN)).min(MOST_COUNTERS);
        Self { page_count: pages, ..self }
            .with(Shift::Counters, highest_bit(counters | 1))
            .with(Shift::Scatter, highest_bit((rounded(pages) / RESERVE_SHARE) | 1))
    }

    /// This geometry with only the pages in its first `bytes` bytes.
    pub(crate) fn limited(&self, bytes: usize) -> Self {
        let pages = (bytes >> self.page_shift()).min(self.page_count as usize) as u32;
        let fewer = Self { shifts: self.shifts & !ELASTIC, ..*self }.with_pages(pages);
        if pages == 0 { fewer.with(Shift::PageQuanta, 0) } else { fewer }
    }

    /// A planned geometry with some pages, for a heap that is to grow inside kernels.
    #[cfg(any(feature = "std", test))]
    pub(crate) fn elastic(&self) -> Self {
        Self { shifts: self.shifts | ELASTIC, ..*self }
    }

    #[inline(always)]
    pub(crate) fn is_elastic(&self) -> bool {
        self.shifts & ELASTIC != 0
    }

    /// An elastic geometry with the pages that are within reach. Tickets scatter over present zones.
    #[inline(always)]
    pub(crate) fn within(&self, reach: Reach) -> Self {
        let present = (reach.front() * FAN).min(self.planned_pages);
        let share = present.max(RESERVE_SHARE * PAGES_FOR_A_FULL_GRID).min(self.planned_pages);
        let scatter = (rounded(share) / RESERVE_SHARE).min(present);
        Self { page_count: (reach.end() * FAN).min(self.planned_pages), ..*self }
            .with(Shift::Scatter, highest_bit(scatter | 1))
    }

    /// An elastic geometry with all its planned pages again.
    #[inline(always)]
    pub(crate) fn planned(&self) -> Self {
        Self { page_count: self.planned_pages, ..*self }
    }
}

/// Metadata leaves a heap of a round size just short of a round number of pages.
#[inline(always)]
fn rounded(pages: u32) -> u32 {
    pages + pages / 16
}

/// Large pages change hands less often; small ones lose less to classes that are barely used.
/// Growing a little slower than the square root of the heap balances the two.
fn choose_page_shift<Config: ScatterConfig>(heap_bytes: usize) -> u32 {
    let chosen = Config::PAGE_BYTES.map_or((2 * counts::ilog2(heap_bytes) + 33) / 5, counts::ilog2);
    let mut shift = chosen.clamp(*PAGE_SHIFTS.start(), *PAGE_SHIFTS.end());
    let long_remainder = |shift: u32| {
        Config::PAGE_BYTES.is_none()
            && Config::EXACT_SIZES.iter().any(|size| (1 << shift) % size > (1 << shift) / 100)
    };
    while shift < *PAGE_SHIFTS.end() && heap_bytes >> shift >= 2048 && long_remainder(shift) {
        shift += 1;
    }
    shift
}
