//! The record of live blocks, each with a tag in its first and last word, and the counters.

use core::ptr::{self, NonNull};

use bytemuck::{Pod, Zeroable};
use warpheap::device::{AtomicU64, Ordering::Relaxed};
use warpheap_common_kernels::{count, nanoseconds};

use super::Malloc;

/// A block of at least four bytes, or none.
#[derive(Clone, Copy, Debug, Default, Pod, Zeroable)]
#[repr(C)]
pub struct Block {
    pub(super) address: u64,
    pub(super) bytes: u32,
    padding: u32,
}

impl Block {
    #[inline(always)]
    pub(super) fn start(self) -> Option<NonNull<u8>> {
        NonNull::new(ptr::with_exposed_provenance_mut(self.address as usize))
    }

    #[inline(always)]
    pub(super) fn new(start: Option<NonNull<u8>>, bytes: u32) -> Self {
        let address = start.map_or(0, |start| start.expose_provenance().get() as u64);
        Self { address, bytes, padding: 0 }
    }

    #[inline(always)]
    fn tags(self) -> [*mut u32; 2] {
        let first = ptr::with_exposed_provenance_mut::<u32>(self.address as usize);
        [first, first.wrapping_add(self.bytes as usize / 4 - 1)]
    }
}

/// What the kernels have counted since the heap was made.
#[derive(Clone, Copy, Debug, Default, Pod, Zeroable)]
#[repr(C)]
pub struct Totals {
    /// Requests that were refused.
    pub nulls: u64,
    /// Blocks that lost a tag.
    pub overlaps: u64,
    /// The bytes in blocks that a fill took and no thinning freed.
    pub live_bytes: u64,
    /// When the first thread that keeps time began, by the machine's clock.
    pub start_nanoseconds: u64,
    /// The longest call that was clocked.
    pub slowest_nanoseconds: u64,
}

/// Where a workload's kernels keep their state.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Ledger {
    /// The entries, at first empty. An entry's number is its block's tag.
    pub blocks: *mut Block,
    /// The counters, at first zero.
    pub totals: *mut Totals,
}

impl Ledger {
    #[inline(always)]
    pub(super) fn entry(self, number: u32) -> *mut Block {
        self.blocks.wrapping_add(number as usize)
    }

    /// Allocates a block and tags it, or counts a refusal.
    ///
    /// # Safety
    ///
    /// The counters can be reached from here, and `bytes` is at least four.
    #[inline(always)]
    pub(super) unsafe fn take(self, heap: &impl Malloc, bytes: u32, tag: u32) -> Block {
        let block = Block::new(heap.malloc(bytes as usize), bytes);
        // SAFETY: the caller's promise, and the block is new.
        unsafe {
            if block.address == 0 {
                self.count_refusal();
            } else {
                let [first, last] = block.tags();
                first.write(tag);
                last.write(tag);
            }
        }
        block
    }

    /// Checks a block and frees it, if there is one.
    ///
    /// # Safety
    ///
    /// As for [`check`](Self::check), and the block came from `heap`.
    #[inline(always)]
    pub(super) unsafe fn release(self, heap: &impl Malloc, block: Block, tag: u32) {
        if let Some(start) = block.start() {
            // SAFETY: the caller's promise.
            unsafe {
                self.check(block, tag);
                heap.free(start);
            }
        }
    }

    /// Counts an overlap unless a block still has both tags.
    ///
    /// # Safety
    ///
    /// The counters can be reached from here, and the block is live and this thread's.
    #[inline(always)]
    pub(super) unsafe fn check(self, block: Block, tag: u32) {
        let [first, last] = block.tags();
        // SAFETY: the caller's promise.
        unsafe {
            if first.read_volatile() != tag || last.read_volatile() != tag {
                count(&raw mut (*self.totals).overlaps, 1);
            }
        }
    }

    /// # Safety
    ///
    /// The counters can be reached from here.
    #[inline(always)]
    pub(super) unsafe fn count_refusal(self) {
        // SAFETY: the caller's promise.
        unsafe { count(&raw mut (*self.totals).nulls, 1) };
    }

    /// Returns the time of the workload's first such call.
    ///
    /// # Safety
    ///
    /// The counters can be reached from here.
    #[inline(always)]
    pub(super) unsafe fn start_clock(self) -> u64 {
        // SAFETY: the caller's promise.
        let start = unsafe { AtomicU64::from_ptr(&raw mut (*self.totals).start_nanoseconds) };
        let now = nanoseconds();
        start.compare_exchange(0, now, Relaxed, Relaxed).err().unwrap_or(now)
    }

    /// # Safety
    ///
    /// The counters can be reached from here.
    #[inline(always)]
    pub(super) unsafe fn note_time(self, nanoseconds: u64) {
        // SAFETY: the caller's promise.
        let slowest = unsafe { AtomicU64::from_ptr(&raw mut (*self.totals).slowest_nanoseconds) };
        slowest.fetch_max(nanoseconds, Relaxed);
    }
}
