//! The size of a heap's pages, and where each of its metadata words is.
//!
//! ```text
//! for each zone:      its pages' states, and a record of its sets
//! for each node,      a record of its sets
//! the last one first
//! for each counter:   a record with that ticket counter of each class
//! once:               the words that the whole heap shares
//! for each page:      three bits for each grain: for slots, free grains and marks
//! ```
//!
//! Busy words lie apart, since a GPU serves the atomics on one cache line one after another.

use core::fmt;
use core::marker::PhantomData;

use bytemuck::{Pod, Zeroable};

use super::class::{Class, step_holding};
use super::mark;
use super::span::Shape;
use super::state::{COARSE, State, WHOLE};
use crate::creation::scatter::ScatterConfig;
use crate::creation::scatter::constants::{
    BINNED_PAGES, COARSE_SLOTS, FAN, FAN_SHIFT, GRAIN, MOST_COUNTERS, MOST_WASTE, ROWS,
    STEPS_PER_DOUBLING,
};
use crate::platform::{divide_small, highest_bit, opaque};

pub const LINE_WORDS: u32 = 16;
pub const STATE_WORDS: u32 = 4;
pub const HEADROOMS: u32 = 8;
pub const SHARED_WORDS: u32 = (Shared::Headroom as u32 + HEADROOMS) * LINE_WORDS;

/// The words that the whole heap shares. Each has a cache line, in which others may follow it.
#[derive(Clone, Copy)]
pub enum Shared {
    Hand,
    /// How much the long extents take, and above that how much of them was freed since the hand went back.
    Tally,
    /// How many threads may be hiding room, and above that how many have done so.
    Hiding,
    /// A bit for each bin that may have a page.
    Bins,
    /// How many threads have loans and how many want them back; then how many kept them last time.
    Loans,
    Reach,
    /// Followed by the other [`Growing`] words.
    Growing,
    /// How many fewer pages are used than at the high-water mark. It has several lines.
    Headroom,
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

/// A page's bitmaps.
#[derive(Clone, Copy)]
pub enum Bitmap {
    /// Set for a slot that is taken or split.
    Slots,
    /// Set for a free grain of a split slot.
    Grains,
    /// Each extent's length, in the bits of its first grains.
    Marks,
}

/// Small numbers that share one register, by their lowest bits.
#[derive(Clone, Copy)]
pub(super) enum Field {
    PageShift = 0,
    AlignShift = 5,
    /// Each level above the districts has room for two to the power of this many records.
    LevelShift = 10,
    Top = 15,
    IsElastic = 20,
    /// Not part of a heap's layout: see `holes`.
    IsCareful = 21,
    RecordLines = 25,
}

#[repr(C)]
pub struct Geometry<Config> {
    pub(super) fields: u32,
    pub(super) page_count: u32,
    /// No position depends on the page count, so pages can be added without moving any word.
    pub(super) first_bitmap_word: u32,
    pub(super) planned_pages: u32,
    pub(super) config: PhantomData<fn() -> Config>,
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
    /// For one call. A caller's loop would otherwise keep in registers all that follows from it.
    #[inline(always)]
    pub(crate) fn afresh(&self) -> Self {
        let (fields, page_count) = (opaque(self.fields), opaque(self.page_count));
        Self { fields, page_count, first_bitmap_word: opaque(self.first_bitmap_word), ..*self }
    }

    /// The same, but not known before a [`late_zero`](crate::platform::late_zero) is.
    #[inline(always)]
    pub(crate) fn after(&self, zero: u32) -> Self {
        let [fields, page_count, first_bitmap_word] =
            [self.fields + zero, self.page_count + zero, self.first_bitmap_word + zero];
        Self { fields, page_count, first_bitmap_word, ..*self }
    }

    #[inline(always)]
    pub(super) fn field(&self, field: Field) -> u32 {
        let mask = match field {
            Field::IsElastic | Field::IsCareful => 1,
            Field::RecordLines => 127,
            _ => 31,
        };
        self.fields >> field as u32 & mask
    }

    #[inline(always)]
    pub(crate) fn careful(&self) -> Self {
        Self { fields: self.fields | 1 << Field::IsCareful as u32, ..*self }
    }

    #[inline(always)]
    pub(crate) fn is_careful(&self) -> bool {
        self.field(Field::IsCareful) != 0
    }

    #[inline(always)]
    pub(crate) fn page_count(&self) -> u32 {
        self.page_count
    }

    /// A page has two to the power of this many grains.
    #[inline(always)]
    pub(crate) fn shift(&self) -> u32 {
        self.field(Field::PageShift)
    }

    #[inline(always)]
    pub(crate) fn page_grains(&self) -> u32 {
        1 << self.shift()
    }

    /// The same for its bytes.
    #[inline(always)]
    pub(crate) fn page_shift(&self) -> u32 {
        self.shift() + GRAIN.ilog2()
    }

    /// One less than the grains that every request is aligned to.
    #[inline(always)]
    pub(crate) fn align_mask(&self) -> u32 {
        (1 << self.field(Field::AlignShift)) - 1
    }

    #[inline(always)]
    pub(crate) fn counters(&self) -> u32 {
        (1 << self.field(Field::LevelShift)).min(MOST_COUNTERS)
    }

    /// The level of a set's root, where its zones have level 0.
    #[inline(always)]
    pub(crate) fn top(&self) -> u32 {
        self.field(Field::Top)
    }

    /// The most pages that tickets scatter over, as a shift.
    #[inline(always)]
    pub(crate) fn row_shift(&self) -> u32 {
        // Metadata leaves a heap of a round size just short of a round number of pages.
        highest_bit(((self.page_count + self.page_count / 8) / ROWS) | 1)
    }

    #[inline(always)]
    pub(crate) fn start_of(&self, page: u32) -> u64 {
        u64::from(page) << self.shift()
    }

    /// The position at which the heap ends.
    #[inline(always)]
    pub(crate) fn end(&self) -> u64 {
        self.start_of(self.page_count)
    }

    /// The page that a position lies in, and how many grains into it.
    #[inline(always)]
    pub(crate) fn split(&self, position: u64) -> (u32, u32) {
        ((position >> self.shift()) as u32, position as u32 & (self.page_grains() - 1))
    }

    #[inline(always)]
    pub(crate) fn class_of(&self, shape: Shape) -> Class {
        Class::serving::<Config>(shape, self.page_grains(), self.align_mask())
    }

    /// Whether a request is an extent unless its ticket leads straight to a slot. So is one without a class.
    #[inline(always)]
    pub(crate) fn is_wasteful(&self, request: Shape) -> bool {
        self.class_of(request).is_wasteful::<Config>(request.length as u32, self.page_grains())
    }

    /// The pages in which such a request may open a slab.
    #[inline(always)]
    pub(crate) fn first_row_pages(&self) -> u32 {
        (1 << self.row_shift()).max(FAN)
    }

    /// The grains of the largest slot that a request may borrow: half as many again as its own has.
    #[inline(always)]
    pub(crate) fn widest_slot(&self, request: Shape) -> u32 {
        let unit = self.class_of(request).unit;
        let borrows = (request.align_mask <= self.align_mask().into()) & !self.is_wasteful(request);
        unit + if borrows { unit / 2 } else { 0 }
    }

    /// How many slots a page can give or lend to a request, if its slots would suit that.
    #[inline(always)]
    pub(crate) fn slots_for(&self, request: Shape, state: State) -> Option<u32> {
        let (class, widest) = (self.class_of(request), self.widest_slot(request));
        match state.kind() {
            0 if !self.is_wasteful(request) => Some(class.slots),
            unit if state.is_slab() & (class.unit..=widest).contains(&unit) => {
                Some(divide_small(self.page_grains(), unit).saturating_sub(state.count()))
            }
            _ => None,
        }
    }

    /// The class of a slab, from its kind.
    #[inline(always)]
    pub(crate) fn class(&self, unit: u32) -> Class {
        Class::of_unit::<Config>(unit, self.page_grains())
    }

    /// The class of a page, or [`Class::NONE`] if it is no slab.
    #[inline(always)]
    pub(crate) fn class_at(&self, state: State) -> Class {
        if state.is_slab() { self.class(state.kind()) } else { Class::NONE }
    }

    #[inline(always)]
    pub(crate) fn coarse_unit(&self) -> u32 {
        (self.page_grains() / COARSE_SLOTS).max(1)
    }

    /// Rounded up to those of whole coarse slots.
    #[inline(always)]
    pub(crate) fn in_coarse_slots(&self, grains: u64) -> u64 {
        let mask = u64::from(self.coarse_unit() - 1);
        (grains + mask) & !mask
    }

    /// The grains of a slot of a page that is not empty.
    #[inline(always)]
    pub(crate) fn unit(&self, state: State) -> u32 {
        match state.kind() {
            COARSE => self.coarse_unit(),
            WHOLE => self.page_grains(),
            unit => unit,
        }
    }

    /// The longest hole that has a bin of its own.
    #[inline(always)]
    pub(crate) fn longest_binned(&self) -> u32 {
        BINNED_PAGES << self.shift()
    }

    /// The bin of a hole that is not empty: the last step that it has room for.
    #[inline(always)]
    pub(crate) fn bin(&self, length: u64) -> u32 {
        step_holding(length.min(self.longest_binned().into()) as u32 + 1).0.wrapping_sub(1)
    }

    #[inline(always)]
    pub(crate) fn last_bin(&self) -> u32 {
        (self.shift() + BINNED_PAGES.ilog2() + 1 - STEPS_PER_DOUBLING.ilog2()) * STEPS_PER_DOUBLING
            - 1
    }

    /// A record has a word for each tag from its start, and one for every two bins from its end.
    #[inline(always)]
    pub(crate) fn record_words(&self) -> u32 {
        self.field(Field::RecordLines) * LINE_WORDS
    }

    #[inline(always)]
    pub(crate) fn zone_words(&self) -> u32 {
        FAN * STATE_WORDS + self.record_words()
    }

    #[inline(always)]
    pub(crate) fn state_word(&self, page: u32) -> u32 {
        page / FAN * self.record_words() + page * STATE_WORDS
    }

    /// The record of a level's node with this index. Those above the root have ticket counters instead.
    #[inline(always)]
    pub(crate) fn upper_record(&self, level: u32, index: u32) -> u32 {
        let records = ((self.top() + 1 - level) << self.field(Field::LevelShift)) + index + 1;
        self.first_bitmap_word - SHARED_WORDS - records * self.record_words()
    }

    /// The record of the sets of the node above `page` that has this level.
    #[inline(always)]
    pub(crate) fn record(&self, level: u32, page: u32) -> u32 {
        match level {
            0 => page / FAN * self.zone_words() + FAN * STATE_WORDS,
            _ => self.upper_record(level, page >> ((level + 1) * FAN_SHIFT)),
        }
    }

    #[inline(always)]
    pub(crate) fn counter_word(&self, tag: u32, counter: u32) -> u32 {
        self.upper_record(self.top() + 1, counter) + tag
    }

    #[inline(always)]
    pub(crate) fn shared_word(&self, word: Shared) -> u32 {
        self.first_bitmap_word.wrapping_sub(SHARED_WORDS - word as u32 * LINE_WORDS)
    }

    #[inline(always)]
    pub(crate) fn growing_word(&self, word: Growing) -> u32 {
        self.shared_word(Shared::Growing) + word as u32
    }

    /// One word cannot keep up with a large heap, whose pages therefore take turns at several.
    #[inline(always)]
    pub(crate) fn headroom_word(&self, page: u32) -> u32 {
        let turn = page & (self.counters() / 2).saturating_sub(1) & (HEADROOMS - 1);
        self.shared_word(Shared::Headroom) + turn * LINE_WORDS
    }

    #[inline(always)]
    pub(crate) fn bitmap(&self, page: u32, bitmap: Bitmap) -> u32 {
        self.first_bitmap_word + ((3 * page + bitmap as u32) << (self.shift().max(6) - 6))
    }

    /// The word whose bit `position % 64` is that position's mark.
    #[inline(always)]
    pub(crate) fn mark_word(&self, position: u64) -> u32 {
        let (page, offset) = self.split(position & !63);
        self.bitmap(page, Bitmap::Marks) + offset / 64
    }

    /// If a slot of several grains starts at a position: the word and bit that mark an extent of one grain there.
    #[inline(always)]
    pub(crate) fn grain_mark(&self, position: u64, state: State) -> Option<(u32, u64)> {
        let ((page, grain), unit) = (self.split(position), state.kind());
        let slot = divide_small(grain, unit.max(1));
        let bit = self.page_grains() / 2 + slot;
        let word = self.bitmap(page, Bitmap::Slots) + bit / 64;
        (state.is_slab() & (unit > 1) & (slot * unit == grain)).then_some((word, 1 << (bit % 64)))
    }

    /// The shape of an extent that serves a request. It fills some hole of each bin that it fits.
    #[inline(always)]
    pub(crate) fn extent_for(&self, request: Shape) -> Shape {
        let mut length = request.length;
        if length < 2 << self.shift() {
            length = step_holding(mark::expressible(length as u32)).1.into();
        }
        // Neighbours that split no slot do not get in each other's way. But it must fit its class's slots.
        let (rounded, unit) = (self.in_coarse_slots(length), self.class_of(request).unit);
        if self.is_long(length) & ((unit == 0) | (rounded <= unit.into())) {
            length = rounded;
        }
        Shape { length, ..request }
    }

    /// The longest request that a hole can serve.
    pub(crate) fn longest_within(&self, hole: u64) -> u64 {
        let fits = |&length: &u64| self.extent_for(Shape { length, align_mask: 0 }).length <= hole;
        (1..=hole).rfind(fits).unwrap_or(0)
    }

    /// Whether an extent is longer than all the blocks that are sure to have a class.
    #[inline(always)]
    pub(crate) fn is_long(&self, length: u64) -> bool {
        length > (self.page_grains() / MOST_WASTE).into()
    }
}

impl<Config: ScatterConfig> fmt::Debug for Geometry<Config> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.page_count {
            0 => f.write_str("no pages"),
            count => write!(f, "{count} pages of {} bytes", 1u32 << self.page_shift()),
        }
    }
}
