//! Where rows wait to be collected: `| summary | a sum for each group of rows | rows |`.

use bytemuck::{Pod, Zeroable};

use crate::device::{AtomicU64, Ordering::Relaxed};

/// As many rows as a word of the validity bitmap has bits.
pub(super) const GROUP: usize = 64;

/// A table in zeroed memory has every row missing.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Table {
    /// As many as [`Table::words_for`] says.
    pub words: *mut u64,
    pub rows: usize,
    pub item_bytes: usize,
}

/// The start of a table, which is all that a host reads of it.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Summary {
    /// Whether any thread has handed a row in, or tried to.
    pub is_used: u64,
    /// Those of all rows, once they have their places.
    pub items: u64,
    /// The first [`Problem`], or zero, and its row.
    pub problem: u64,
    pub problem_row: u64,
}

/// Why rows cannot be collected. The headers and the Python package rely on the numbers.
#[derive(Clone, Copy, Debug)]
pub enum Problem {
    Twice = 1,
    OutOfRange = 2,
    WithoutBlock = 3,
    NotFromHeap = 4,
    OtherItemSize = 5,
}

#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Row {
    /// An address with exposed provenance. In a table, zero means that the row is missing.
    pub start: usize,
    pub items: usize,
    /// Zero if there is no block to free. Otherwise its size, if the allocator needs that.
    pub block_bytes: usize,
}

// SAFETY: it has only whole words.
unsafe impl Zeroable for Summary {}
// SAFETY: as for `Zeroable`.
unsafe impl Pod for Summary {}

impl Summary {
    pub const WORDS: usize = size_of::<Self>() / 8;
}

impl Table {
    pub fn words_for(rows: usize) -> usize {
        rows.saturating_mul(size_of::<Row>() / 8).saturating_add(Summary::WORDS + rows / GROUP + 1)
    }

    /// The last group is never full, so there is one that has the offset after the last row.
    #[inline]
    pub fn groups(self) -> usize {
        self.rows / GROUP + 1
    }

    /// Whether the table has taken the row's block. If not, it has noted the problem.
    ///
    /// # Safety
    ///
    /// The table can be reached from here, and is not being collected. The row's items are
    /// initialised, and its block is the caller's to give.
    #[inline]
    pub unsafe fn put(self, index: usize, row: Row, item_bytes: usize) -> bool {
        // SAFETY: the caller's promise. Only the thread that claims a row writes the rest of it, and
        // only a later kernel reads that.
        unsafe {
            let is_used = AtomicU64::from_ptr(&raw mut (*self.summary()).is_used);
            if is_used.load(Relaxed) == 0 {
                is_used.store(1, Relaxed);
            }
            let claim = || {
                let start = AtomicU64::from_ptr((&raw mut (*self.row(index)).start).cast());
                start.compare_exchange(0, row.start.max(1) as u64, Relaxed, Relaxed).is_ok()
            };
            let problem = if index >= self.rows {
                Problem::OutOfRange
            } else if item_bytes != self.item_bytes {
                Problem::OtherItemSize
            } else if row.start == 0 && row.items > 0 {
                Problem::WithoutBlock
            } else if !claim() {
                Problem::Twice
            } else {
                (*self.row(index)).items = row.items;
                (*self.row(index)).block_bytes = row.block_bytes;
                return true;
            };
            self.note(problem, index);
        }
        false
    }

    #[inline]
    pub(super) unsafe fn note(self, problem: Problem, index: usize) {
        // SAFETY: the caller can reach the table, and only the first thread writes the row.
        unsafe {
            let first = AtomicU64::from_ptr(&raw mut (*self.summary()).problem);
            if first.compare_exchange(0, problem as u64, Relaxed, Relaxed).is_ok() {
                (*self.summary()).problem_row = index as u64;
            }
        }
    }

    #[inline]
    pub(super) fn summary(self) -> *mut Summary {
        self.words.cast()
    }

    #[inline]
    pub(super) fn sum(self, group: usize) -> *mut u64 {
        self.words.wrapping_add(Summary::WORDS + group)
    }

    #[inline]
    pub(super) fn row(self, index: usize) -> *mut Row {
        self.sum(self.groups()).cast::<Row>().wrapping_add(index)
    }
}
