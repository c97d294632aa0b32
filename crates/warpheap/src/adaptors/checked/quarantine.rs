//! A ring of freed blocks that are held back, so that a late write meets poison and not a new owner.

use super::crew::Crew;
use super::shadow::{Block, UNIT};
use crate::platform::{Context, Order, Update, counts};

const HEAP_BYTES_PER_PLACE: usize = 1 << 10;
const SHORTEST_RING: usize = 1 << 10;
/// An elastic heap pays for all of it at once.
const LONGEST_RING: usize = 1 << 20;

/// Its words, each in a cache line of its own: how many blocks have come, how many of those were
/// taken early, and the weight of those that have not been released. Then the places.
const ARRIVED: u32 = 0;
const TAKEN: u32 = 16;
const WEIGHT: u32 = 32;
const PLACES: u32 = 48;

/// What it takes to release a block, in one word. Zero is no block.
#[derive(Clone, Copy)]
pub struct Held(u64);

impl Held {
    pub const NONE: Self = Self(0);
    /// A warp's weights add up within 32 bits.
    pub const HEAVIEST: u32 = (1 << 26) - 1;

    #[inline(always)]
    pub fn of(block: Block) -> Self {
        let weight = block.units().len().min(Self::HEAVIEST as usize) as u64;
        Self(weight << 38 | u64::from(block.lead_shift()) << 32 | (block.start / UNIT) as u64)
    }

    #[inline(always)]
    pub fn is_some(self) -> bool {
        self.0 != 0
    }

    /// How many units the block has.
    #[inline(always)]
    pub fn weight(self) -> u32 {
        (self.0 >> 38) as u32
    }

    #[inline(always)]
    pub fn start(self) -> usize {
        self.0 as u32 as usize * UNIT
    }

    /// Where the inner policy's block starts.
    #[inline(always)]
    pub fn whole(self) -> usize {
        self.start() - (UNIT << ((self.0 >> 32) % 64))
    }
}

#[derive(Clone, Copy)]
#[repr(C)]
pub struct Quarantine {
    first_word: u32,
    /// A power of two.
    pub places: u32,
}

impl Quarantine {
    pub fn new(first_word: u32, heap_bytes: usize) -> Self {
        let places = (heap_bytes / HEAP_BYTES_PER_PLACE).clamp(SHORTEST_RING, LONGEST_RING);
        Self { first_word, places: 1 << counts::ilog2(places) }
    }

    #[inline(always)]
    pub fn end(self) -> u32 {
        self.first_word + PLACES + self.places
    }

    /// Holds each lane's block, and returns the one whose place it takes. A block that does not
    /// fit is counted, and returned at once.
    #[inline(always)]
    pub fn hold(self, crew: Crew<impl Context>, block: Held, fits: bool) -> Held {
        let cx = crew.cx.skip(self.first_word);
        let first = crew.once(|| cx.fetch_add(ARRIVED, crew.count().into(), Order::Relaxed));
        let number = first + u64::from(crew.rank());
        let pushed_out = if fits { self.exchange(cx, number, block) } else { block };
        // A taker may have found this place still empty, and gone past it.
        if cx.load(TAKEN, Order::Relaxed) > number {
            cx.fetch_min(TAKEN, number, Order::Relaxed);
        }
        pushed_out
    }

    /// Empties the oldest places, one for each lane. `None` for all of them if there are no more.
    #[inline(always)]
    pub fn take_oldest(self, crew: Crew<impl Context>) -> Option<Held> {
        let (cx, mut count) = (crew.cx.skip(self.first_word), u64::from(crew.count()));
        let taken = crew.once(|| {
            let arrived = cx.load(ARRIVED, Order::Relaxed);
            if cx.load(TAKEN, Order::Relaxed) >= arrived {
                return u64::MAX;
            }
            cx.send(TAKEN, Update::SignedMax, arrived.saturating_sub(self.places.into()));
            let first = cx.fetch_add(TAKEN, count, Order::Relaxed);
            if first + count > arrived {
                // Left too high, the count would skip later arrivals.
                cx.fetch_min(TAKEN, arrived, Order::Relaxed);
                count = arrived.saturating_sub(first);
            }
            first * 64 + count
        });
        let (number, has_one) =
            (taken / 64 + u64::from(crew.rank()), crew.rank() < taken as u32 % 64);
        (taken != u64::MAX)
            .then(|| if has_one { self.exchange(cx, number, Held::NONE) } else { Held::NONE })
    }

    /// Changes the weight of the blocks that have not been released, and returns it.
    #[inline(always)]
    pub fn weigh(self, crew: Crew<impl Context>, change: i64) -> i64 {
        let (word, change) = (self.first_word + WEIGHT, change.cast_unsigned());
        // Both ways: whoever finds no weight left also finds the room that it took.
        crew.once(|| crew.cx.fetch_add(word, change, Order::AcqRel).wrapping_add(change))
            .cast_signed()
    }

    /// How many blocks have ever been held.
    #[inline(always)]
    pub fn arrivals(self, read: impl Fn(u32) -> u64) -> u64 {
        read(self.first_word + ARRIVED)
    }

    pub fn held(self, read: impl Fn(u32) -> u64) -> impl Iterator<Item = Held> {
        let used = self.arrivals(&read).min(self.places.into()) as usize;
        let places = (self.first_word + PLACES..).take(used);
        places.map(move |word| Held(read(word))).filter(|block| block.is_some())
    }

    #[inline(always)]
    fn exchange(self, cx: impl Context, number: u64, block: Held) -> Held {
        // Passes the poison, and the user's writes before it, on to whoever releases the block.
        Held(cx.swap(PLACES + (number as u32 & (self.places - 1)), block.0, Order::AcqRel))
    }
}
