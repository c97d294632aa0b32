//! CPU threads: each is a warp of one lane.

use core::ptr::{self, NonNull};
use core::sync::atomic::{self, AtomicU64, Ordering};

use super::sealed::Sealed;
use super::{Context, HEADER_BEFORE_WORDS, MAILBOX_BEFORE_WORDS, Order, SUPPLY_IN_MAILBOX};

#[derive(Clone, Copy)]
pub(crate) struct Cpu<'a> {
    words: &'a [AtomicU64],
    /// How many words adaptors have taken before those.
    skipped: u32,
    data: *mut u8,
}

impl<'a> Cpu<'a> {
    /// # Safety
    ///
    /// `words` points to `word_count` initialised words, used only atomically for `'a`.
    pub(crate) unsafe fn new(words: NonNull<u64>, word_count: u32, data: *mut u8) -> Self {
        // SAFETY: the caller's promise; `AtomicU64` has the layout of an aligned `u64`.
        let words =
            unsafe { NonNull::slice_from_raw_parts(words.cast(), word_count as usize).as_ref() };
        Self { words, skipped: 0, data }
    }

    /// A context for so many words, which end where this one's start.
    ///
    /// # Safety
    ///
    /// They are in the heap's region, and are used only atomically.
    pub(crate) unsafe fn words_before(self, count: u32) -> Self {
        let first = self.words.as_ptr().addr() - 8 * count as usize;
        // SAFETY: the caller's promise, and a region's provenance is exposed.
        unsafe {
            Self::new(
                NonNull::new_unchecked(ptr::with_exposed_provenance_mut(first)),
                count,
                self.data,
            )
        }
    }

    #[inline]
    pub(super) fn word(self, index: u32) -> &'a AtomicU64 {
        &self.words[index as usize]
    }
}

impl Sealed for Cpu<'_> {
    fn header(self) -> usize {
        self.words.as_ptr().addr() - 8 * self.skipped as usize - HEADER_BEFORE_WORDS
    }

    fn pause(self, _: u32) {
        #[cfg(feature = "std")]
        std::thread::yield_now();
        #[cfg(not(feature = "std"))]
        core::hint::spin_loop();
    }

    #[cfg(feature = "std")]
    fn clock(self, _: u64) -> u64 {
        static START: std::sync::LazyLock<std::time::Instant> =
            std::sync::LazyLock::new(std::time::Instant::now);
        START.elapsed().as_nanos() as u64
    }

    fn supply(self) -> Self {
        // SAFETY: only an elastic heap asks, whose words follow its header.
        unsafe {
            let header = self.words_before(self.skipped + MAILBOX_BEFORE_WORDS as u32 / 8);
            let supply = header.load(0, Order::Relaxed) as usize + SUPPLY_IN_MAILBOX;
            let words = NonNull::new_unchecked(ptr::with_exposed_provenance_mut(supply));
            Self::new(words, SUPPLY_IN_MAILBOX as u32 / 8, self.data)
        }
    }
}

/// Implements [`Context`]'s atomics for a type whose `word(index)` has the interface of
/// `AtomicU64`.
macro_rules! forward_atomics {
    (fence: $fence:path) => {
        forward_atomics!(fetch_add fetch_and fetch_or fetch_xor fetch_min swap);

        #[inline]
        fn load(self, word: u32, order: Order) -> u64 {
            self.word(word).load(order.for_load())
        }

        #[inline]
        fn store(self, word: u32, value: u64, order: Order) {
            self.word(word).store(value, order.for_store());
        }

        #[inline]
        fn compare_exchange(self, word: u32, old: u64, new: u64, order: Order) -> Result<(), u64> {
            let (success, failure) = (order.for_update(), order.for_failed_update());
            self.word(word).compare_exchange(old, new, success, failure).map(drop)
        }

        #[inline]
        fn fence(self, order: Order) {
            if order != Order::Relaxed {
                $fence(order.for_update());
            }
        }
    };
    ($($update:ident)*) => {$(
        #[inline]
        fn $update(self, word: u32, operand: u64, order: Order) -> u64 {
            self.word(word).$update(operand, order.for_update())
        }
    )*};
}
#[cfg(test)]
pub(super) use forward_atomics;

impl Context for Cpu<'_> {
    forward_atomics!(fence: atomic::fence);

    #[inline]
    fn data(self) -> *mut u8 {
        self.data
    }

    #[inline]
    fn skip(self, words: u32) -> Self {
        Self { words: &self.words[words as usize..], skipped: self.skipped + words, ..self }
    }

    #[cfg(feature = "std")]
    #[inline]
    fn locality(self) -> u32 {
        static THREADS: atomic::AtomicU32 = atomic::AtomicU32::new(0);
        std::thread_local!(static THREAD: u32 = THREADS.fetch_add(1, Ordering::Relaxed));
        THREAD.with(|number| *number)
    }

    #[cfg(not(feature = "std"))]
    fn locality(self) -> u32 {
        0
    }

    fn thread(self) -> u64 {
        grid_position().unwrap_or_else(|| self.locality().into())
    }
}

#[cfg(feature = "std")]
std::thread_local! {
    pub(crate) static GRID_POSITION: core::cell::Cell<Option<u64>> = const { core::cell::Cell::new(None) };
}

/// The index of the kernel's thread that this one is playing, if any.
#[inline]
pub(crate) fn grid_position() -> Option<u64> {
    #[cfg(feature = "std")]
    return GRID_POSITION.get();
    #[cfg(not(feature = "std"))]
    None
}

/// `dividend / divisor`, for numbers up to 2^20. A GPU has a short cut for those.
#[inline]
pub(crate) fn divide_small(dividend: u32, divisor: u32) -> u32 {
    debug_assert!(dividend <= 1 << 20 && divisor <= 1 << 20);
    dividend / divisor
}

/// Reads two words that the host writes.
///
/// # Safety
///
/// As for [`tell_host`].
#[inline]
pub(crate) unsafe fn read_settings(pair: *const [u64; 2]) -> [u64; 2] {
    // SAFETY: the caller's promise.
    unsafe { &*pair.cast::<[AtomicU64; 2]>() }.each_ref().map(|word| word.load(Ordering::Relaxed))
}

/// Writes a word that the host reads.
///
/// # Safety
///
/// `word` is valid, aligned and used only atomically.
pub(crate) unsafe fn tell_host(word: *mut u64, value: u64) {
    // SAFETY: the caller's promise.
    unsafe { AtomicU64::from_ptr(word) }.store(value, Ordering::Relaxed);
}

/// Raises a flag that the host reads after a failure.
///
/// # Safety
///
/// As for [`tell_host`].
pub(crate) unsafe fn blame_next_trap(flag: *mut u64) {
    // SAFETY: the caller's promise.
    unsafe { tell_host(flag, 1) }
}

impl Order {
    #[inline]
    pub(super) fn for_update(self) -> Ordering {
        match self {
            Self::Relaxed => Ordering::Relaxed,
            Self::Acquire => Ordering::Acquire,
            Self::Release => Ordering::Release,
            Self::AcqRel => Ordering::AcqRel,
        }
    }

    #[inline]
    pub(super) fn for_failed_update(self) -> Ordering {
        match self {
            Self::Relaxed | Self::Release => Ordering::Relaxed,
            Self::Acquire | Self::AcqRel => Ordering::Acquire,
        }
    }

    #[inline]
    pub(super) fn for_load(self) -> Ordering {
        if self == Self::Relaxed { Ordering::Relaxed } else { Ordering::Acquire }
    }

    #[inline]
    pub(super) fn for_store(self) -> Ordering {
        if self == Self::Relaxed { Ordering::Relaxed } else { Ordering::Release }
    }
}
