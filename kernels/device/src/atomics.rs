//! The atomics and the thread's index.

use core::hint::black_box;
use core::ptr;

use warpheap::device::Ordering::{self, AcqRel, Acquire, Relaxed, Release, SeqCst};
use warpheap::device::{AtomicPtr, AtomicU32, AtomicU64, fence, thread_index};
use warpheap_launch::{Slice, kernel};

const ORDERINGS: [Ordering; 5] = [Relaxed, Acquire, Release, AcqRel, SeqCst];

fn digest(values: &[u64]) -> u64 {
    values.iter().fold(0, |sum, &value| (sum.rotate_left(23) ^ value).wrapping_mul(0x1_0000_01b3))
}

/// Makes every call on an integer, and digests what they return.
macro_rules! exercise {
    ($word:expr, $seed:expr, $order:expr) => {{
        let (word, seed, order) = ($word, $seed, $order);
        word.store(seed, SeqCst);
        let tried = |outcome: Result<_, _>| outcome.unwrap_or_else(|found| found ^ 0x5555);
        let returned = [
            word.fetch_add(!0 - 5, order),
            word.fetch_sub(seed / 3, order),
            word.fetch_or(0xf0, order),
            word.fetch_and(!0x3c, order),
            word.fetch_xor(seed << 7, order),
            word.fetch_nand(!seed, order),
            word.fetch_max(!0 / 2, order),
            word.fetch_min(!0 / 4 * 3, order),
            word.swap(seed, order),
            tried(word.compare_exchange(seed ^ 1, 9, order, Relaxed)),
            tried(word.compare_exchange(seed, 11, order, Acquire)),
            tried(word.try_update(order, Relaxed, |_| None)),
            word.update(order, SeqCst, |old| old * 3),
            word.load(Acquire),
        ];
        digest(&returned.map(u64::from))
    }};
}

fn exercise_pointer(word: &AtomicPtr<[u8; 24]>, seed: usize, order: Ordering) -> u64 {
    word.store(ptr::without_provenance_mut(seed), Release);
    let returned = [
        word.fetch_ptr_add(5, order),
        word.fetch_byte_sub(7, order),
        word.fetch_ptr_sub(2, order),
        word.fetch_byte_add(1 << 40, order),
        word.fetch_or(3, order),
        word.fetch_and(!0x41, order),
        word.fetch_xor(seed, order),
        word.swap(ptr::null_mut(), order),
    ];
    digest(&returned.map(|pointer| pointer.addr() as u64))
}

kernel! {
    /// Each thread makes every call, on its own two words and on its stack, and leaves a digest.
    pub fn make_every_call(narrow: Slice<AtomicU32>, wide: Slice<AtomicU64>) {
        let index = thread_index();
        let (seed, order) = (digest(&[index as u64, 1, 2]), ORDERINGS[index % 5]);
        // SAFETY: the word is this thread's, and only used atomically.
        let pointer = unsafe { AtomicPtr::from_ptr(wide[index].as_ptr().cast()) };
        let on_stack = (AtomicU32::new(0), AtomicU64::default(), AtomicPtr::default());
        let on_stack = black_box(&on_stack);
        let digests = [
            exercise!(&narrow[index], seed as u32, order),
            exercise!(&wide[index], seed, order),
            exercise_pointer(pointer, seed as usize, order),
            exercise!(&on_stack.0, seed as u32, order),
            exercise!(&on_stack.1, seed, order),
            exercise_pointer(&on_stack.2, seed as usize, order),
        ];
        wide[index].store(digest(&digests), Relaxed);
    }

    /// Adds one to the place of each thread's index.
    pub fn mark_own_place(marks: Slice<AtomicU32>) {
        marks[thread_index()].fetch_add(1, Relaxed);
    }

    /// Each thread writes its place, and the last to finish sums all places. No thread waits.
    ///
    /// # Safety
    ///
    /// `places` has one for each of the grid's `threads`.
    pub fn sum_when_last(places: *mut u64, threads: u64, arrivals_and_sum: Slice<AtomicU64>) {
        // SAFETY: the launcher's promise, and the fences put each write before the reads.
        unsafe {
            places.add(thread_index()).write(thread_index() as u64 + 1);
            fence(Release);
            if arrivals_and_sum[0].fetch_add(1, Relaxed) + 1 == threads {
                fence(Acquire);
                let sum = (0..threads as usize).map(|thread| places.add(thread).read()).sum();
                arrivals_and_sum[1].store(sum, Relaxed);
            }
        }
    }
}
