//! Kernels whose results are rows, or an item for each thread.

use alloc::string::String;
use alloc::vec::Vec;

use warpheap::device::thread_index;
use warpheap_launch::{PerThread, RowWriter, kernel};

/// Which rows there are, and how long.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Shape {
    /// Only one row in so many is handed in.
    pub every: usize,
    /// The lengths run from zero to this.
    pub longest: usize,
}

impl Shape {
    /// That of a row that is handed in.
    pub fn length(self, row: usize) -> Option<usize> {
        row.is_multiple_of(self.every).then(|| (row * 7919 + self.longest) % (self.longest + 1))
    }
}

/// An item of six bytes, so that some straddle every kind of boundary.
pub fn triple(row: usize, at: usize) -> [u16; 3] {
    [row as u16, at as u16, (row >> 16 ^ at >> 16) as u16]
}

/// A byte of a string.
pub fn letter(row: usize, at: usize) -> u8 {
    b'a' + ((row + at) % 26) as u8
}

/// A word of a long row.
pub fn word(at: usize) -> u64 {
    (at as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15)
}

kernel! {
    /// Thread `i` hands in the row `i` from the end.
    pub fn make_triples(shape: Shape, rows: RowWriter<[u16; 3]>) {
        let Some(row) = rows.count().checked_sub(thread_index() + 1) else { return };
        let Some(length) = shape.length(row) else { return };
        // Some have room to spare, and some of the empty ones a block.
        let mut items = Vec::with_capacity(length + row % 3);
        items.extend((0..length).map(|at| triple(row, at)));
        rows.put(row, items);
    }

    /// Each thread hands in its own row, whether that is in range or not.
    pub fn make_strings(shape: Shape, rows: RowWriter<u8>) {
        let row = thread_index();
        if let Some(length) = shape.length(row) {
            rows.put(row, String::from_iter((0..length).map(|at| char::from(letter(row, at)))));
        }
    }

    /// Hands in the row 1 as zeros, and says where it is.
    pub fn start_long_row(length: usize, rows: RowWriter<u64>, start: PerThread<usize>) {
        let Some(start) = start.own() else { return };
        let mut row = alloc::vec![0; length];
        start.set(row.as_mut_ptr().expose_provenance());
        rows.put(1, row);
    }

    /// Writes it with many threads.
    pub fn fill_long_row(start: usize, length: usize) {
        let start = core::ptr::with_exposed_provenance_mut::<u64>(start);
        if thread_index() < length {
            // SAFETY: the launcher's promise that the row has not been collected.
            unsafe { start.add(thread_index()).write(word(thread_index())) };
        }
    }

    /// Adds to each thread's own item.
    pub fn add_index(items: PerThread<[f32; 3]>) {
        let Some(item) = items.own() else { return };
        item.update(|values| values.map(|value| value + thread_index() as f32));
    }
}
