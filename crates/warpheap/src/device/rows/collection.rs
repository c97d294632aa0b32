//! Packs a table's rows. Each step is a kernel of its own, and no thread waits for another, so any
//! grid will do, and so will CPU threads.

use core::ops::Range;
use core::{ptr, slice};

use bytemuck::Zeroable;

use super::table::{GROUP, Problem, Row, Summary, Table};
use crate::device::{AtomicU64, Ordering::Relaxed};

const LANES: usize = 32;
const WORD: usize = 8;
/// A warp copies this many bytes of the values at a time, however they are cut into rows.
const SPAN: usize = 16 * LANES * WORD;

/// In order. The headers and the Python package rely on the numbers.
#[derive(Clone, Copy, Debug)]
#[repr(usize)]
pub enum Step {
    /// Forgets the sums of an earlier try.
    Clear = 0,
    /// Writes the validity bitmap.
    Measure = 1,
    /// Writes the offsets, and the summary's count of items.
    Place = 2,
    /// Writes the values.
    Copy = 3,
    /// Empties the table. It needs none of the other steps.
    Free = 4,
}

/// Where the rows' blocks came from.
pub trait Blocks {
    fn has(&self, row: Row) -> bool;

    /// # Safety
    ///
    /// The row's block is live, and from here.
    unsafe fn free(&self, row: Row);
}

#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Collection {
    pub table: Table,
    /// One more than there are rows.
    pub offsets: *mut i64,
    /// Eight bytes for each of the table's groups.
    pub validity: *mut [u8; 8],
    pub values: *mut u8,
}

impl Collection {
    /// Does the share of one of so many `threads`.
    ///
    /// # Safety
    ///
    /// The earlier steps have ended, and if this is `Copy` they have noted no problem. The arrays that
    /// they and this one write can be reached from here, and nothing else uses them or the table.
    #[inline(always)]
    pub unsafe fn run(self, step: Step, blocks: &impl Blocks, thread: usize, threads: usize) {
        let table = self.table;
        // SAFETY: the caller's promise, and no two tasks write the same word but by an atomic.
        unsafe {
            let tasks = match step {
                Step::Clear | Step::Measure | Step::Place => table.groups(),
                Step::Copy => self.bytes_before(table.rows).div_ceil(SPAN) * LANES,
                Step::Free => table.rows + 1,
            };
            let mut task = thread;
            while task < tasks {
                match step {
                    Step::Clear => table.sum(task).write(0),
                    Step::Measure => self.measure(task, blocks),
                    Step::Place => self.place(task),
                    Step::Copy => self.copy(task / LANES * SPAN, task % LANES),
                    Step::Free if task == table.rows => table.summary().write(Summary::zeroed()),
                    Step::Free => free(table.row(task), blocks),
                }
                task += threads;
            }
        }
    }

    #[inline(always)]
    fn rows_of(self, group: usize) -> Range<usize> {
        group * GROUP..self.table.rows.min((group + 1) * GROUP)
    }

    /// The sums form a Fenwick tree, so that one pass can add to them all, and one can read any prefix.
    #[inline(always)]
    unsafe fn measure(self, group: usize, blocks: &impl Blocks) {
        let (table, mut items, mut present) = (self.table, 0, 0u64);
        // SAFETY: the promise made to `run`.
        unsafe {
            for index in self.rows_of(group) {
                let row = table.row(index).read();
                if row.block_bytes > 0 && !blocks.has(row) {
                    table.note(Problem::NotFromHeap, index);
                }
                items += row.items as u64;
                present |= u64::from(row.start != 0) << (index % GROUP);
            }
            self.validity.add(group).write(present.to_le_bytes());
            let mut node = group;
            while node < table.groups() {
                AtomicU64::from_ptr(table.sum(node)).fetch_add(items, Relaxed);
                node |= node + 1;
            }
        }
    }

    #[inline(always)]
    unsafe fn place(self, group: usize) {
        let (table, mut items, mut end) = (self.table, 0, group);
        // SAFETY: the promise made to `run`.
        unsafe {
            while end > 0 {
                items += table.sum(end - 1).read();
                end &= end - 1;
            }
            for index in self.rows_of(group) {
                self.offsets.add(index).write(items as i64);
                items += (*table.row(index)).items as u64;
            }
            if group + 1 == table.groups() {
                self.offsets.add(table.rows).write(items as i64);
                (*table.summary()).items = items;
            }
        }
    }

    /// Copies one lane's words of the span at `start`. Neighbouring lanes have neighbouring words.
    #[inline(always)]
    unsafe fn copy(self, start: usize, lane: usize) {
        // SAFETY: the promise made to `run`, and every byte of the values is in some row.
        unsafe {
            let end = self.bytes_before(self.table.rows).min(start + SPAN);
            let mut index = self.row_at(start, 0, self.table.rows - 1);
            let last = self.row_at(end - 1, index, self.table.rows - 1);
            let mut at = start + lane * WORD;
            while at < end {
                let (length, mut word, mut filled) = (WORD.min(end - at), 0, 0);
                while filled < length {
                    let next = at + filled;
                    index = self.row_at(next, index, last);
                    let piece = (length - filled).min(self.bytes_before(index + 1) - next);
                    let from = (*self.table.row(index)).start + (next - self.bytes_before(index));
                    word |= read_bytes(ptr::with_exposed_provenance(from), piece) << (8 * filled);
                    filled += piece;
                }
                write_bytes(self.values.add(at), word, length);
                at += LANES * WORD;
            }
        }
    }

    #[inline(always)]
    unsafe fn bytes_before(self, index: usize) -> usize {
        // SAFETY: the offsets have been written.
        unsafe { self.offsets.add(index).read() as usize * self.table.item_bytes }
    }

    /// Which row from `first` to `last` has a byte of the values.
    #[inline(always)]
    unsafe fn row_at(self, byte: usize, first: usize, last: usize) -> usize {
        // SAFETY: the offsets have been written.
        let later = unsafe { slice::from_raw_parts(self.offsets.add(first + 1), last - first) };
        first + later.partition_point(|&items| items as usize * self.table.item_bytes <= byte)
    }
}

#[inline(always)]
unsafe fn free(place: *mut Row, blocks: &impl Blocks) {
    // SAFETY: the promise made to `run`, and the table owned the block.
    unsafe {
        let row = place.replace(Row { start: 0, items: 0, block_bytes: 0 });
        if row.block_bytes > 0 && blocks.has(row) {
            blocks.free(row);
        }
    }
}

/// A row may start anywhere in a word of the values. The loop's length is fixed, so that its loads
/// are all on their way at once.
#[inline(always)]
unsafe fn read_bytes(from: *const u8, length: usize) -> u64 {
    // SAFETY: the caller's promise that so many bytes can be read.
    let byte = |at: usize| if at < length { unsafe { from.add(at).read() } } else { 0 };
    u64::from_le_bytes(core::array::from_fn(byte))
}

#[inline(always)]
unsafe fn write_bytes(to: *mut u8, word: u64, length: usize) {
    // SAFETY: the caller's promise that so many bytes can be written.
    unsafe {
        if length == WORD && to.cast::<u64>().is_aligned() {
            to.cast::<u64>().write(word.to_le());
        } else {
            (0..length).for_each(|at| to.add(at).write((word >> (8 * at)) as u8));
        }
    }
}
