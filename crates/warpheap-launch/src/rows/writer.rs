use alloc::vec::Vec;
use core::marker::PhantomData;
use core::mem;

use warpheap::device::rows::{Row, Table};

/// A kernel's argument through which threads hand in rows of any length. It comes from `Rows`.
#[derive(Debug)]
#[repr(C)]
pub struct RowWriter<'a, T> {
    pub(super) table: Table,
    pub(super) is_on_gpu: bool,
    pub(super) items: PhantomData<&'a mut [T]>,
}

impl<T> RowWriter<'_, T> {
    /// How many rows there are.
    #[inline(always)]
    pub fn count(&self) -> usize {
        self.table.rows
    }

    /// Hands in a `Vec` or a `String` as the row `index`, without copying it. Any thread may hand in
    /// any row. One that is out of range, or is handed in twice, makes `collect` fail.
    ///
    /// # Panics
    ///
    /// Anywhere but in a kernel, on the kind of machine that has the rows.
    #[inline]
    #[track_caller]
    pub fn put(&self, index: usize, row: impl Into<Vec<T>>) {
        let is_here = self.is_on_gpu == cfg!(target_arch = "nvptx64");
        #[cfg(feature = "std")]
        let is_here = is_here && crate::router::IS_IN_A_KERNEL.get();
        assert!(is_here, "only a kernel on the rows' own machine can hand one in");
        let mut row = row.into();
        let (start, item_bytes) = (row.as_mut_ptr().expose_provenance(), size_of::<T>());
        let block = Row { start, items: row.len(), block_bytes: row.capacity() * item_bytes };
        // SAFETY: this borrows the table, and the block is forgotten here if the table takes it.
        if unsafe { self.table.put(index, block, item_bytes) } {
            mem::forget(row);
        }
    }
}

impl<T> Clone for RowWriter<'_, T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for RowWriter<'_, T> {}
