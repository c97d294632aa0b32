//! Boxes that threads hand to each other, and a map on a heap that is not the global one.

use alloc::boxed::Box;
use alloc::vec::Vec;

use warpheap::device::Ordering::Relaxed;
use warpheap::device::{AtomicBox, AtomicU32, AtomicU64, thread_index};
use warpheap::{Handle, Scatter};
use warpheap_launch::{Slice, kernel};

/// An entry of a map with chained buckets.
#[derive(Debug)]
pub struct Entry {
    key: usize,
    count: AtomicU32,
    next: AtomicBox<Entry>,
}

kernel! {
    /// Thread `i` counts the key `i * i % keys`.
    pub fn count_keys(buckets: Slice<AtomicBox<Entry>>, keys: usize) {
        let key = thread_index() * thread_index() % keys;
        let make = || Box::new(Entry { key, count: AtomicU32::new(0), next: AtomicBox::empty() });
        let mut entry = buckets[key % buckets.len()].get_or_publish(make);
        while entry.key != key {
            entry = entry.next.get_or_publish(make);
        }
        entry.count.fetch_add(1, Relaxed);
    }

    /// Frees the map, and leaves each key's count in its place.
    pub fn drain_keys(buckets: Slice<AtomicBox<Entry>>, counts: Slice<AtomicU32>) {
        // SAFETY: only this thread uses its bucket.
        let mut rest = buckets.get(thread_index()).and_then(|bucket| unsafe { bucket.swap(None) });
        while let Some(mut entry) = rest {
            counts[entry.key].store(*entry.count.get_mut(), Relaxed);
            rest = entry.next.take();
        }
    }

    /// Each thread leaves `rounds` vectors in lockers, and frees those that it finds there. With no
    /// rounds it empties a locker. `tally` counts the vectors found intact, and then the others.
    pub fn swap_vectors(lockers: Slice<AtomicBox<Vec<usize>>>, rounds: usize, tally: Slice<AtomicU64>) {
        let trade = |locker: usize, left: Option<Box<Vec<usize>>>| {
            // SAFETY: no thread borrows from a locker.
            if let Some(found) = unsafe { lockers[locker % lockers.len()].swap(left) } {
                let is_intact = found.iter().copied().eq(found[0]..found[0] + 1 + found[0] % 40);
                tally[usize::from(!is_intact)].fetch_add(1, Relaxed);
            }
        };
        for first in (0..rounds).map(|round| thread_index() * rounds + round) {
            trade(first * 7919, Some(Box::new((first..first + 1 + first % 40).collect())));
        }
        if rounds == 0 {
            trade(thread_index(), None);
        }
    }

    /// Each thread puts the squares of `0..100` modulo its index plus one in hashbrown's map, on the
    /// heap of the handle, and leaves their number.
    pub fn count_squares(handle: Handle<Scatter>, counts: Slice<AtomicU32>) {
        // SAFETY: the launcher's promise.
        let heap = unsafe { handle.heap() }.unwrap();
        let mut squares = hashbrown::HashMap::new_in(heap);
        squares.extend((0..100).map(|root: usize| (root * root % (thread_index() + 1), root)));
        counts[thread_index()].store(squares.len() as u32, Relaxed);
    }

    /// Each thread sums a vector of its own, as the simplest kernels do.
    pub fn sum_vector(sums: Slice<AtomicU32>) {
        let mut values = Vec::new();
        for value in (1..=thread_index() as u32 % 100).filter(|value| value % 3 != 0) {
            values.push(value);
        }
        sums[thread_index()].store(values.iter().sum(), Relaxed);
    }

    /// Each thread takes an extent, whose calls are the heap's deepest, while 8 KiB are on its stack.
    pub fn allocate_beside_a_large_frame(intact: Slice<AtomicU32>) {
        let mut frame = [thread_index(); 1024];
        let frame = core::hint::black_box(&mut frame);
        core::hint::black_box(Vec::<u8>::with_capacity(100_000 + 16 * thread_index()));
        intact[0].fetch_add(frame.iter().all(|&word| word == thread_index()).into(), Relaxed);
    }

    /// Each thread reserves so many bytes, or aborts.
    pub fn reserve(bytes: usize) {
        core::hint::black_box(Vec::<u8>::with_capacity(bytes));
    }

    /// Each thread is refused so many bytes and goes on. Then one fails for another reason.
    pub fn fail_after_a_refusal(bytes: usize) {
        let outcome = core::hint::black_box(&mut Vec::<u8>::new()).try_reserve(bytes);
        assert!(outcome.is_ok() || thread_index() != 5, "no luck");
    }
}
