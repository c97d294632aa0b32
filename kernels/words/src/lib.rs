//! Kernels that index the words of a text, in a hash map with chained buckets.
//!
//! Each thread brings a list with one position, and merges it with those that others have left for
//! the same word. So most blocks are freed by another thread than the one that allocated them.

#![no_std]
#![cfg_attr(target_arch = "nvptx64", feature(abi_ptx))]

extern crate alloc;

use alloc::boxed::Box;
use alloc::vec;
use alloc::vec::Vec;

use warpheap::device::{AtomicBox, AtomicU64, Ordering, thread_index};
use warpheap_launch::{Slice, kernel};

cfg_select! {
    feature = "bump" => { warpheap::global_allocator!(warpheap::Bump); }
    feature = "driver_malloc" => { warpheap::global_allocator!(warpheap::DriverMalloc); }
    _ => { warpheap::global_allocator!(warpheap::Scatter); }
}
warpheap::panic_handler!();

/// Where a word starts in the text, and where it ends.
pub type Span = [u32; 2];

/// One distinct word.
pub struct Entry {
    word: Span,
    /// Which of the text's words it is, in no order.
    positions: AtomicBox<Vec<u32>>,
    next: AtomicBox<Entry>,
}

/// FNV-1a.
pub fn hash(word: &[u8]) -> u32 {
    word.iter().fold(0x811c_9dc5, |hash, &byte| (hash ^ u32::from(byte)).wrapping_mul(0x0100_0193))
}

/// What one occurrence of a word adds to an index's checksum.
pub fn checksum(word_hash: u32, position: u32) -> u64 {
    u64::from(word_hash) * (u64::from(position) + 1)
}

fn bytes(text: &[u8], [start, end]: Span) -> &[u8] {
    &text[start as usize..end as usize]
}

impl Entry {
    fn add(&self, position: u32) {
        let mut mine = Box::new(vec![position]);
        // SAFETY: no thread borrows a list; it takes it out.
        while let Some(taken) = unsafe { self.positions.swap(Some(mine)) } {
            mine = taken;
            // SAFETY: as above.
            if let Some(mut other) = unsafe { self.positions.swap(None) } {
                if other.len() > mine.len() {
                    core::mem::swap(&mut mine, &mut other);
                }
                mine.extend_from_slice(&other);
            }
        }
    }
}

kernel! {
    /// One thread a word.
    pub fn insert(text: Slice<u8>, words: Slice<Span>, buckets: Slice<AtomicBox<Entry>>) {
        let Some(&word) = words.get(thread_index()) else { return };
        let (empty, letters) = (AtomicBox::empty, bytes(&text, word));
        let make = || Box::new(Entry { word, positions: empty(), next: AtomicBox::empty() });
        let mut entry = buckets[hash(letters) as usize % buckets.len()].get_or_publish(make);
        while bytes(&text, entry.word) != letters {
            entry = entry.next.get_or_publish(make);
        }
        entry.add(thread_index() as u32);
    }

    /// One warp a bucket: adds its distinct words and its checksum to the two totals.
    pub fn summarize(text: Slice<u8>, buckets: Slice<AtomicBox<Entry>>, totals: Slice<AtomicU64>) {
        let (bucket, lane) = (buckets.get(thread_index() / 32), thread_index() % 32);
        let entries = core::iter::successors(bucket.and_then(AtomicBox::get), |it| it.next.get());
        for entry in entries {
            let word_hash = hash(bytes(&text, entry.word));
            let positions = entry.positions.get().into_iter().flat_map(|all| all.iter().skip(lane).step_by(32));
            let sum = positions.fold(0, |sum, &at| checksum(word_hash, at).wrapping_add(sum));
            totals[0].fetch_add((lane == 0).into(), Ordering::Relaxed);
            totals[1].fetch_add(sum, Ordering::Relaxed);
        }
    }

    /// One thread a bucket: frees it.
    pub fn clear(buckets: Slice<AtomicBox<Entry>>) {
        // SAFETY: only this thread uses this bucket.
        let mut rest = buckets.get(thread_index()).and_then(|bucket| unsafe { bucket.swap(None) });
        // A loop, because dropping the whole chain would recurse.
        while let Some(mut entry) = rest {
            rest = entry.next.take();
        }
    }
}
