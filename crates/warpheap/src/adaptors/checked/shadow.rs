//! One word for each unit of the data area, from which any address leads to its block.
//!
//! ```text
//!                            63  62 61                32 31            0
//! a block's front guard:    | state | log2 of lead |        size        |
//! each unit after that:     | BODY  |  units from guard  | written bytes |
//! ```
//!
//! A freed block's words stay until a new block overwrites them, so late uses are still named.
//! The orderings are relaxed, since the inner policy orders a block's owners.

use core::ops::Range;

use crate::platform::{Context, Order, counts};
use crate::policy::Track;

pub const UNIT: usize = 32;
pub const LARGEST_BLOCK: usize = ((1 << 30) - 2) * UNIT;

const STATE_SHIFT: u32 = 62;
const LEAD_SHIFT: u32 = 48;
const BODY: u64 = 1;
const LIVE: u64 = 2;
const FREED: u64 = 3;

/// The user's part of a block, as offsets in the data area.
#[derive(Clone, Copy)]
pub struct Block {
    pub start: usize,
    pub size: usize,
    /// How far this is into the inner policy's block.
    pub lead: usize,
    pub is_live: bool,
}

impl Block {
    #[inline(always)]
    pub fn end(self) -> usize {
        self.start + self.size
    }

    /// Where the guard after it ends.
    #[inline(always)]
    pub fn guarded_end(self) -> usize {
        self.end().next_multiple_of(UNIT) + UNIT
    }

    #[inline(always)]
    fn head(self) -> u64 {
        let state = if self.is_live { LIVE } else { FREED };
        state << STATE_SHIFT
            | u64::from(counts::trailing_zeros(self.lead as u64)) << LEAD_SHIFT
            | self.size as u64
    }

    /// The block whose front guard is `unit`, if `word` says that there is one.
    #[inline(always)]
    fn of_head(unit: usize, word: u64) -> Option<Self> {
        (word >> STATE_SHIFT >= LIVE).then_some(Self {
            start: (unit + 1) * UNIT,
            size: (word % (1 << LEAD_SHIFT)) as usize,
            lead: 1 << ((word >> LEAD_SHIFT) % 64),
            is_live: word >> STATE_SHIFT == LIVE,
        })
    }
}

#[derive(Clone, Copy)]
#[repr(C)]
pub struct Shadow {
    first_word: u32,
    units: u32,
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
    fn word(self, unit: usize) -> u32 {
        self.first_word + unit as u32
    }

    /// `None` for an address outside the data area.
    #[inline(always)]
    pub fn offset_of(self, cx: impl Context, address: usize) -> Option<usize> {
        Some(address.wrapping_sub(cx.data().addr()))
            .filter(|offset| offset / UNIT < self.units as usize)
    }

    #[inline(always)]
    pub fn block_at(
        self,
        cx: impl Context,
        offset: usize,
        has_memory: impl Fn(usize) -> bool,
    ) -> Option<Block> {
        let can_read = |word| has_memory((word - self.first_word) as usize * UNIT);
        self.look_up(|word| if can_read(word) { cx.load(word, Order::Relaxed) } else { 0 }, offset)
    }

    /// The block, live or freed, that covers an offset with its bytes or its guards.
    #[inline(always)]
    pub fn look_up(self, read: impl Fn(u32) -> u64, offset: usize) -> Option<Block> {
        let (mut unit, mut word) = (offset / UNIT, read(self.word(offset / UNIT)));
        if word >> STATE_SHIFT == BODY {
            unit -= (word << 2 >> 34) as usize;
            word = read(self.word(unit));
        }
        Block::of_head(unit, word).filter(|block| offset < block.guarded_end())
    }

    pub fn live_blocks(self, read: impl Fn(u32) -> u64) -> impl Iterator<Item = Block> {
        let heads = (0..self.units as usize)
            .filter_map(move |unit| Block::of_head(unit, read(self.word(unit))));
        heads.filter(|block| block.is_live)
    }

    #[inline(always)]
    pub fn record(self, cx: impl Context, block: Block) {
        let guard = block.start / UNIT - 1;
        cx.store(self.word(guard), block.head(), Order::Relaxed);
        for unit in guard + 1..block.guarded_end() / UNIT {
            let body = BODY << STATE_SHIFT | ((unit - guard) as u64) << 32;
            cx.store(self.word(unit), body, Order::Relaxed);
        }
    }

    /// Marks a live block as freed. Of several threads that try, one succeeds.
    #[inline(always)]
    pub fn retire(self, cx: impl Context, block: Block) -> bool {
        let (word, freed) = (self.word(block.start / UNIT - 1), Block { is_live: false, ..block });
        cx.compare_exchange(word, block.head(), freed.head(), Order::Relaxed).is_ok()
    }

    #[inline(always)]
    pub fn mark_written(self, cx: impl Context, bytes: Range<usize>) {
        for unit in bytes.start / UNIT..bytes.end.div_ceil(UNIT) {
            let below = |offset: usize| (1u64 << offset.saturating_sub(unit * UNIT).min(UNIT)) - 1;
            cx.fetch_or(self.word(unit), below(bytes.end) ^ below(bytes.start), Order::Relaxed);
        }
    }

    /// Those of the bytes that no accessor has written.
    #[inline(always)]
    pub fn unwritten(self, cx: impl Context, bytes: Range<usize>) -> impl Iterator<Item = usize> {
        let (first, mut written) = (bytes.start, 0);
        bytes.filter(move |&offset| {
            if offset == first || offset.is_multiple_of(UNIT) {
                written = cx.load(self.word(offset / UNIT), Order::Relaxed);
            }
            written >> (offset % UNIT) & 1 == 0
        })
    }
}
