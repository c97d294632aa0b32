//! One word for each unit of the data area, from which any address leads to its block.
//!
//! ```text
//!                          63   62 61                        32 31                            0
//! a block's front guard:  | state | lead | freed at | allocated at |          size            |
//! each unit of its bytes: | BODY  |      units from guard      | the bytes that were written  |
//! the first, once freed:  | BODY  |             0              | the thread that freed it     |
//! the guard behind it:    | BODY  |      units from guard      | the thread that allocated it |
//! ```
//!
//! A freed block's words stay until a new block overwrites them, so late uses are still named.
//! The orderings are relaxed, since the inner policy orders a block's owners.

use core::ops::Range;

use super::sites::{SITE_BITS, Site};
use crate::platform::{Context, Order, counts};
use crate::policy::Track;

pub const UNIT: usize = 32;
pub const LARGEST_BLOCK: usize = ((1 << 30) - 2) * UNIT;

const SIZE_BITS: u32 = 35;
const FREED_AT_SHIFT: u32 = SIZE_BITS + SITE_BITS;
const LEAD_SHIFT: u32 = FREED_AT_SHIFT + SITE_BITS;
const STATE_SHIFT: u32 = 62;
const BODY: u64 = 1;
const LIVE: u64 = 2;
const FREED: u64 = 3;

/// The user's part of a block.
#[derive(Clone, Copy)]
pub struct Block {
    /// Its offset in the data area.
    pub start: usize,
    /// The word of its front guard.
    pub head: u64,
}

impl Block {
    /// A live block that starts `lead` bytes into the inner policy's, a power of two.
    #[inline(always)]
    pub fn new(start: usize, size: usize, lead: usize, site: Site) -> Self {
        let lead = u64::from(counts::trailing_zeros((lead / UNIT) as u64)) << LEAD_SHIFT;
        Self {
            start,
            head: LIVE << STATE_SHIFT | lead | u64::from(site) << SIZE_BITS | size as u64,
        }
    }

    /// The block whose front guard is `unit`, if `head` says that there is one.
    #[inline(always)]
    pub fn of_head(unit: u32, head: u64) -> Option<Self> {
        (head >> STATE_SHIFT >= LIVE).then_some(Self { start: (unit as usize + 1) * UNIT, head })
    }

    #[inline(always)]
    pub fn is_live(self) -> bool {
        self.head >> STATE_SHIFT == LIVE
    }

    #[inline(always)]
    pub fn size(self) -> usize {
        (self.head % (1 << SIZE_BITS)) as usize
    }

    #[inline(always)]
    pub fn end(self) -> usize {
        self.start + self.size()
    }

    /// With both guards. An empty block has a unit between them too.
    #[inline(always)]
    pub fn units(self) -> Range<u32> {
        let first = (self.start / UNIT) as u32 - 1;
        first..first + 2 + self.size().max(1).div_ceil(UNIT) as u32
    }

    #[inline(always)]
    pub fn lead_shift(self) -> u32 {
        (self.head >> LEAD_SHIFT) as u32 % 32
    }

    /// The lines that allocated and freed it.
    pub fn sites(self) -> [Site; 2] {
        [SIZE_BITS, FREED_AT_SHIFT].map(|shift| (self.head >> shift) as u32 % (1 << SITE_BITS))
    }
}

/// A thread in 32 bits. Zero stands for any whose number does not fit.
#[inline(always)]
pub fn short_thread(cx: impl Context) -> u32 {
    cx.thread().saturating_add(1).try_into().unwrap_or(0)
}

#[inline(always)]
fn body(distance: u32, low: u32) -> u64 {
    BODY << STATE_SHIFT | u64::from(distance) << 32 | u64::from(low)
}

#[derive(Clone, Copy)]
#[repr(C)]
pub struct Shadow {
    first_word: u32,
    pub units: u32,
}

impl Shadow {
    /// Enough for whatever is left of a heap once these words are taken from it.
    pub fn words_for(heap_bytes: usize) -> u32 {
        heap_bytes.div_ceil(UNIT + 8) as u32
    }

    pub fn new(first_word: u32, data_bytes: usize) -> Self {
        Self { first_word, units: data_bytes.div_ceil(UNIT) as u32 }
    }

    pub fn limited(self, data_bytes: usize) -> Self {
        Self::new(self.first_word, data_bytes)
    }

    pub fn end(self) -> u32 {
        self.first_word + self.units
    }

    pub fn track(self) -> Track {
        Track { start: self.first_word, end: self.end(), step_words: 1, step_shift: UNIT.ilog2() }
    }

    #[inline(always)]
    pub fn word(self, unit: u32) -> u32 {
        self.first_word + unit
    }

    /// `None` for an address outside the data area.
    #[inline(always)]
    pub fn offset_of(self, cx: impl Context, address: usize) -> Option<usize> {
        Some(address.wrapping_sub(cx.data().addr()))
            .filter(|offset| offset / UNIT < self.units as usize)
    }

    /// Reads the words of a running heap, as zero where the data area has no memory.
    #[inline(always)]
    pub fn reader(
        self,
        cx: impl Context,
        has_memory: impl Fn(usize) -> bool,
    ) -> impl Fn(u32) -> u64 {
        move |word| match has_memory((word - self.first_word) as usize * UNIT) {
            true => cx.load(word, Order::Relaxed),
            false => 0,
        }
    }

    /// The block, live or freed, that covers an offset with its bytes or its guards.
    #[inline(always)]
    pub fn look_up(self, read: impl Fn(u32) -> u64, offset: usize) -> Option<Block> {
        let own = (offset / UNIT) as u32;
        let (mut unit, mut word) = (own, read(self.word(own)));
        if word >> STATE_SHIFT == BODY {
            unit -= ((word << 2 >> 34) as u32).max(1);
            word = read(self.word(unit));
        }
        Block::of_head(unit, word).filter(|block| own < block.units().end)
    }

    /// The [short numbers](short_thread) of the threads that allocated and freed a block. Zero if a
    /// later block has taken that word.
    #[inline(always)]
    pub fn threads(self, read: impl Fn(u32) -> u64, block: Block) -> [u32; 2] {
        let Range { start, end } = block.units();
        let thread = |unit, distance| {
            let word = if unit < self.units { read(self.word(unit)) } else { 0 };
            if word == body(distance, word as u32) { word as u32 } else { 0 }
        };
        [thread(end - 1, end - 1 - start), thread(start + 1, 0)]
    }

    /// Writes the word of a new block's `index`th unit.
    #[inline(always)]
    pub fn record(self, cx: impl Context, block: Block, index: u32, thread: u32) {
        let (units, unit) = (block.units(), block.units().start + index);
        let low = if unit + 1 == units.end { thread } else { 0 };
        let word = if index == 0 { block.head } else { body(index, low) };
        cx.store(self.word(unit), word, Order::Relaxed);
    }

    /// Marks a live block as freed. Of several threads that try, one succeeds; the others get the
    /// block as that one left it.
    #[inline(always)]
    pub fn retire(self, cx: impl Context, block: Block, site: Site) -> Result<(), Block> {
        let word = self.word(block.units().start);
        let freed = block.head | FREED << STATE_SHIFT | u64::from(site) << FREED_AT_SHIFT;
        cx.compare_exchange(word, block.head, freed, Order::Relaxed)
            .map(|()| cx.store(word + 1, body(0, short_thread(cx)), Order::Relaxed))
            .map_err(|head| Block { head, ..block })
    }

    #[inline(always)]
    pub fn mark_written(self, cx: impl Context, bytes: Range<usize>) {
        for unit in bytes.start / UNIT..bytes.end.div_ceil(UNIT) {
            let below = |offset: usize| (1u64 << offset.saturating_sub(unit * UNIT).min(UNIT)) - 1;
            let bits = below(bytes.end) ^ below(bytes.start);
            cx.fetch_or(self.word(unit as u32), bits, Order::Relaxed);
        }
    }

    /// Those of the bytes that no accessor has written.
    #[inline(always)]
    pub fn unwritten(self, cx: impl Context, bytes: Range<usize>) -> impl Iterator<Item = usize> {
        let (first, mut written) = (bytes.start, 0);
        bytes.filter(move |&offset| {
            if offset == first || offset.is_multiple_of(UNIT) {
                written = cx.load(self.word((offset / UNIT) as u32), Order::Relaxed);
            }
            written >> (offset % UNIT) & 1 == 0
        })
    }
}
