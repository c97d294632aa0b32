//! The operations that every machine offers.

use super::lanes::Lanes;

/// No GPU runs more threads at once.
pub(crate) const SEATS: u32 = 1 << 19;

pub(crate) mod sealed {
    use core::ops::Range;

    use super::{Context, Order};
    use crate::platform::in_memory::opaque;
    use crate::platform::instructions::abort;
    use crate::platform::lanes::Lanes;

    #[derive(Clone, Copy)]
    pub enum Update {
        Add,
        And,
        Or,
        Xor,
        SignedMax,
    }

    /// What only the built-in policies may ask of the machine.
    pub trait Sealed: Copy {
        /// How many threads may be calling at once: those of the grid, on a GPU. Only a hint.
        fn crowd(self) -> u32 {
            1
        }

        /// The address of the heap's header, where a context has one.
        fn header(self) -> usize {
            0
        }

        /// A number below [`SEATS`](super::SEATS) that mostly differs between running threads, and that
        /// the lanes of a warp have in a row. Small numbers come first. Only a hint.
        fn seat(self) -> u32
        where
            Self: Context,
        {
            (self.locality().wrapping_mul(32) + self.lane()) % super::SEATS
        }

        /// The lanes that are here together, for [`Self::rejoin`].
        #[track_caller]
        fn company(self) -> u32 {
            0
        }

        /// Waits for the rest of a company. It is for speed, and no ordering may rest on it.
        fn rejoin(self, _company: u32) {}

        /// Lets other parts of the warp catch up, if they are on their way to the same call. Lanes that
        /// leave a loop of allocations at different times would otherwise stay apart.
        fn gather(self) {}

        /// A relaxed update that the thread need not wait for, and that no later fence makes an
        /// acquire. Where the previous value comes anyway, it is returned for assertions.
        #[inline]
        fn send(self, word: u32, update: Update, operand: u64) -> Option<u64>
        where
            Self: Context,
        {
            Some(match update {
                Update::Add => self.fetch_add(word, operand, Order::Relaxed),
                Update::And => self.fetch_and(word, operand, Order::Relaxed),
                Update::Or => self.fetch_or(word, operand, Order::Relaxed),
                Update::Xor => self.fetch_xor(word, operand, Order::Relaxed),
                Update::SignedMax => {
                    let mut old = self.load(word, Order::Relaxed);
                    while old.cast_signed() < operand.cast_signed()
                        && let Err(now) = self.compare_exchange(word, old, operand, Order::Relaxed)
                    {
                        old = now;
                    }
                    old
                }
            })
        }

        /// The same context, but what it can read from memory it does not keep in registers until now.
        fn reread(self) -> Self {
            self
        }

        /// Asks for a word that will soon be read.
        fn prefetch(self, _word: u32) {}

        /// Lets other threads run, for about this long.
        fn pause(self, nanoseconds: u32);

        /// Nanoseconds from any start. A machine without a clock counts a microsecond for each call.
        fn clock(self, earlier: u64) -> u64 {
            earlier + 1000
        }

        /// Clears words that nobody else is using yet. Each of `lanes` does its share.
        #[inline(always)]
        fn wipe(self, words: Range<u32>, lanes: Lanes)
        where
            Self: Context,
        {
            let (mut word, stride) = (words.start + lanes.rank(self.lane()), lanes.count());
            while word < words.end {
                // Written out eight times, it takes half the instructions.
                let count = if words.end - word > 7 * stride { 8 } else { 1 };
                self.store(word, 0, Order::Relaxed);
                if count == 8 {
                    (1..8).for_each(|step| self.store(word + step * stride, 0, Order::Relaxed));
                }
                word = opaque(word.saturating_add(count * stride));
            }
        }

        /// The sum of the values of those lanes of `line` that are lower than this one, wrapping
        /// around. Each of `lanes` makes this call, with the line that it is in.
        #[inline(always)]
        fn sum_below(self, lanes: Lanes, line: Lanes, value: u32) -> u32
        where
            Self: Context,
        {
            if lanes.is_single() {
                return 0;
            }
            // Each step adds what the lane at `from` has summed up, and so doubles the lanes covered.
            // Without a branch between them, a GPU checks only once that the lanes are together.
            let (rank, mut sum, mut from) =
                (line.rank(self.lane()), value, line.before(self.lane()));
            for covered in [1, 2, 4, 8, 16] {
                let counts = opaque(u32::from(covered <= rank));
                sum = sum.wrapping_add(self.shuffle(lanes, sum, from) * counts);
                if covered < 16 {
                    from = self.shuffle(lanes, from, from);
                }
            }
            sum.wrapping_sub(value)
        }

        /// The words that an elastic heap shares with the host, for `hear` and `tell`.
        fn supply(self) -> Self;

        /// An acquiring load of a word that the other side may write.
        #[inline]
        fn hear(self, word: u32) -> u64
        where
            Self: Context,
        {
            self.load(word, Order::Acquire)
        }

        /// A releasing store that the other side gets to see, even if the kernel then traps.
        #[inline]
        fn tell(self, word: u32, value: u64)
        where
            Self: Context,
        {
            self.store(word, value, Order::Release);
        }

        /// Ends the kernel, because it has freed a pointer that is not a live block.
        fn reject_free(self, address: usize) -> ! {
            abort(format_args!("{address:#x} was freed, but is not a live block"))
        }
    }
}

/// The ordering of an atomic operation, with the meaning it has in Rust and in PTX.
///
/// Its scope is the whole device. Where an ordering does not apply, such as `Release` on a load,
/// the strongest one that does is used.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Order {
    /// Atomic, and orders nothing else.
    Relaxed,
    /// Later accesses stay after this one.
    Acquire,
    /// Earlier accesses stay before this one.
    Release,
    /// Both of those.
    AcqRel,
}

/// One thread's access to a heap's metadata and to the other lanes of its warp.
///
/// Metadata is an array of 64-bit words, named by index. Every `fetch_` method returns the word's
/// previous value.
///
/// A method that takes [`Lanes`] is collective: the calling lane must be among them, and all of
/// them must make the same call with the same set. On a CPU thread the set is always one lane.
///
/// A context reaches only implementations of [`Creation`](crate::policy::Creation), whose safety
/// contract covers these rules and the range of the indices.
pub trait Context: Copy + sealed::Sealed {
    /// The start of the data area, from which blocks' addresses are computed.
    ///
    /// A policy that reads or writes there cannot be [`Detached`](crate::policy::Detached).
    fn data(self) -> *mut u8;

    /// This context without its first `words` words, for an adaptor to pass to the policy it wraps.
    fn skip(self, words: u32) -> Self;

    /// Reads a word.
    fn load(self, word: u32, order: Order) -> u64;
    /// Writes a word.
    fn store(self, word: u32, value: u64, order: Order);
    /// Adds to a word, wrapping around.
    fn fetch_add(self, word: u32, value: u64, order: Order) -> u64;
    /// Keeps only the given bits of a word.
    fn fetch_and(self, word: u32, bits: u64, order: Order) -> u64;
    /// Sets bits of a word.
    fn fetch_or(self, word: u32, bits: u64, order: Order) -> u64;
    /// Flips bits of a word.
    fn fetch_xor(self, word: u32, bits: u64, order: Order) -> u64;
    /// Lowers a word to `value`, if it is higher.
    fn fetch_min(self, word: u32, value: u64, order: Order) -> u64;
    /// Replaces a word, and returns its previous value.
    fn swap(self, word: u32, value: u64, order: Order) -> u64;
    /// Replaces a word that equals `expected`; otherwise returns what it holds. Never fails
    /// spuriously.
    fn compare_exchange(self, word: u32, expected: u64, new: u64, order: Order) -> Result<(), u64>;
    /// A memory fence. `Relaxed` does nothing.
    fn fence(self, order: Order);

    /// A number that the lanes of a warp share and that mostly differs between processors.
    /// Small numbers come first. It is a hint for spreading work, and may change at any time.
    fn locality(self) -> u32;

    /// A number that names this thread in reports: its position in the grid, on a GPU.
    fn thread(self) -> u64 {
        self.locality().into()
    }

    /// This thread's position in its warp, below 32.
    fn lane(self) -> u32 {
        0
    }

    /// Some lanes that are making this call together, the caller among them. Each of them gets the
    /// same answer. They may be working on different heaps.
    #[track_caller]
    fn lanes(self) -> Lanes {
        Lanes::ALONE
    }

    /// Those of `lanes` that are on this heap and passed the same `key`.
    fn peers(self, lanes: Lanes, _key: u32) -> Lanes {
        lanes
    }

    /// Those of `lanes` that passed `true`.
    fn ballot(self, lanes: Lanes, vote: bool) -> Lanes {
        if vote { lanes } else { Lanes::NONE }
    }

    /// The `value` passed by lane `from`, which must be one of `lanes`. Orders no memory.
    fn shuffle(self, _lanes: Lanes, value: u32, _from: u32) -> u32 {
        value
    }

    /// [`shuffle`](Self::shuffle) for a whole word.
    #[inline(always)]
    fn shuffle_word(self, lanes: Lanes, value: u64, from: u32) -> u64 {
        let low = self.shuffle(lanes, value as u32, from);
        let high = self.shuffle(lanes, (value >> 32) as u32, from);
        u64::from(high) << 32 | u64::from(low)
    }

    /// Orders each lane's earlier memory accesses before every other lane's later ones.
    fn sync(self, _lanes: Lanes) {}
}
