//! The functions behind `warpheap/row_writer.h`.

use core::ptr::{self, NonNull};

use warpheap::Heap;
use warpheap::device::rows::{Blocks, Row, Table};
use warpheap::policy::Creation;

/// A heap that cannot be opened has no blocks.
pub struct OfHeap<'a, C: Creation>(pub Option<Heap<'a, C>>);

impl<C: Creation> Blocks for OfHeap<'_, C> {
    #[inline(always)]
    fn has(&self, row: Row) -> bool {
        self.0.is_some_and(|heap| heap.contains(ptr::without_provenance(row.start)))
    }

    #[inline(always)]
    unsafe fn free(&self, row: Row) {
        let block = NonNull::new(ptr::with_exposed_provenance_mut(row.start));
        if let Some((heap, block)) = self.0.zip(block) {
            // SAFETY: the caller's promise.
            unsafe { heap.free(block) };
        }
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn warpheap_put_row(
    words: *mut u64,
    rows: usize,
    item_bytes: usize,
    index: usize,
    start: usize,
    items: usize,
    given_item_bytes: usize,
) -> usize {
    // The heap knows the block's size.
    let row = Row { start, items, block_bytes: (start != 0).into() };
    let table = Table { words, rows, item_bytes };
    // SAFETY: the caller's promise.
    (!words.is_null() && unsafe { table.put(index, row, given_item_bytes) }).into()
}
