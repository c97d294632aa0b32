//! The yardstick: how much of a heap can be had with one thread and metadata that costs nothing.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::ptr::NonNull;

use anyhow::{Context, Result};
use warpheap_bench_kernels::applications::Malloc;

/// The unit of all sizes and offsets here.
#[repr(C, align(16))]
struct Granule([u8; 16]);

/// Serves a request from the smallest hole that fits, the lowest among equals. Neighbouring holes
/// merge.
pub struct BestFit {
    start: NonNull<Granule>,
    space: RefCell<Space>,
    _memory: Vec<Granule>,
}

#[derive(Default)]
struct Space {
    hole_at: BTreeMap<usize, usize>,
    holes_by_length: BTreeSet<(usize, usize)>,
    block_at: HashMap<usize, usize>,
}

impl BestFit {
    pub fn new(bytes: usize) -> Result<Self> {
        let (mut memory, mut space) = (Vec::new(), Space::default());
        let granules = bytes / size_of::<Granule>();
        memory.try_reserve_exact(granules).with_context(|| format!("cannot reserve {bytes} B"))?;
        space.add_hole(0, granules);
        let start = NonNull::from(memory.spare_capacity_mut()).cast();
        Ok(Self { start, space: RefCell::new(space), _memory: memory })
    }
}

impl Space {
    fn take(&mut self, length: usize) -> Option<usize> {
        let &(room, offset) = self.holes_by_length.range((length, 0)..).next()?;
        self.remove_hole(offset);
        if room > length {
            self.add_hole(offset + length, room - length);
        }
        self.block_at.insert(offset, length);
        Some(offset)
    }

    fn release(&mut self, mut offset: usize) {
        let mut length = self.block_at.remove(&offset).expect("only live blocks are freed");
        length += self.remove_hole(offset + length).unwrap_or(0);
        if let Some((&before, &room)) = self.hole_at.range(..offset).next_back()
            && before + room == offset
        {
            self.remove_hole(before);
            (offset, length) = (before, room + length);
        }
        self.add_hole(offset, length);
    }

    fn add_hole(&mut self, offset: usize, length: usize) {
        self.hole_at.insert(offset, length);
        self.holes_by_length.insert((length, offset));
    }

    fn remove_hole(&mut self, offset: usize) -> Option<usize> {
        let length = self.hole_at.remove(&offset)?;
        self.holes_by_length.remove(&(length, offset));
        Some(length)
    }
}

impl Malloc for BestFit {
    fn malloc(&self, bytes: usize) -> Option<NonNull<u8>> {
        let length = bytes.div_ceil(size_of::<Granule>()).max(1);
        let offset = self.space.borrow_mut().take(length)?;
        // SAFETY: every hole lies in the memory.
        Some(unsafe { self.start.add(offset) }.cast())
    }

    unsafe fn free(&self, block: NonNull<u8>) {
        let offset = (block.addr().get() - self.start.addr().get()) / size_of::<Granule>();
        self.space.borrow_mut().release(offset);
    }

    unsafe fn realloc(&self, block: NonNull<u8>, bytes: u32, wanted: u32) -> Option<NonNull<u8>> {
        let moved = self.malloc(wanted as usize)?;
        // SAFETY: the caller's promise, and both blocks have that many bytes.
        unsafe {
            block.copy_to_nonoverlapping(moved, bytes.min(wanted) as usize);
            self.free(block);
        }
        Some(moved)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_takes_the_tightest_hole_and_merges_on_both_sides() {
        let mut space = Space::default();
        space.add_hole(0, 10);
        assert_eq!(
            [4, 1, 2, 3, 1].map(|n| space.take(n)),
            [Some(0), Some(4), Some(5), Some(7), None]
        );
        space.release(0);
        space.release(5);
        assert_eq!(space.take(2), Some(5));
        space.release(5);
        assert_eq!(space.take(7), None);
        space.release(4);
        assert_eq!(space.take(7), Some(0));
    }
}
