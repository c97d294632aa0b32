//! The model of a heap: which addresses are live, and what each block should hold.

use core::alloc::Layout;
use core::ops::Range;
use core::ptr::NonNull;
use core::slice;
use std::collections::BTreeMap;

/// A live block, filled with its tag.
#[derive(Clone, Copy, Debug)]
pub struct Block {
    pub start: NonNull<u8>,
    pub layout: Layout,
    /// How many bytes hold the tag: the layout's size, or more if the policy says so.
    pub usable: usize,
    pub tag: u8,
}

// SAFETY: a block may be used and freed by any thread.
unsafe impl Send for Block {}

impl Block {
    /// One that has yet to be filled.
    pub fn new(start: NonNull<u8>, layout: Layout) -> Self {
        Self { start, layout, usable: layout.size(), tag: 0 }
    }

    /// The block as it is after a change of size that left it at `start`.
    pub fn resized(self, start: NonNull<u8>, size: usize) -> Self {
        let layout = Layout::from_size_align(size, self.layout.align()).expect("a valid layout");
        Self { tag: self.tag, ..Self::new(start, layout) }
    }

    /// # Safety
    ///
    /// The caller owns the usable bytes until it has checked the block.
    pub unsafe fn fill(self, tag: u8) -> Self {
        // SAFETY: the caller's promise.
        unsafe { self.start.write_bytes(tag, self.usable) };
        Self { tag, ..self }
    }

    pub fn check(&self) {
        self.check_first(self.usable);
    }

    pub fn check_first(&self, bytes: usize) {
        // SAFETY: the promise made to `fill`.
        self.check_copy(unsafe {
            slice::from_raw_parts(self.start.as_ptr(), bytes.min(self.usable))
        });
    }

    pub fn check_copy(&self, bytes: &[u8]) {
        let changed = bytes.iter().fold(0, |changed, byte| changed | byte ^ self.tag);
        assert!(changed == 0, "{self:?} was overwritten");
    }

    /// A block of no size still has an address of its own.
    pub fn addresses(&self) -> Range<usize> {
        self.start.addr().get()..self.start.addr().get().saturating_add(self.usable.max(1))
    }
}

#[derive(Clone)]
pub struct Oracle {
    /// `None` if the blocks do not come from a pool.
    bounds: Option<Range<usize>>,
    alignment: usize,
    live: BTreeMap<usize, Block>,
    admitted: usize,
}

impl Oracle {
    pub fn new(bounds: Option<Range<usize>>, alignment: usize) -> Self {
        Self { bounds, alignment, live: BTreeMap::new(), admitted: 0 }
    }

    /// Follows a pool that has changed its size. Every block must still be inside, and intact.
    pub fn set_bounds(&mut self, bounds: Range<usize>) {
        self.bounds = Some(bounds);
        self.live().for_each(|block| self.check_bounds(block));
        self.live().for_each(|block| block.check());
    }

    /// Checks where a new block lies, then fills it.
    ///
    /// # Safety
    ///
    /// It was just allocated, and is not freed before it is retired.
    pub unsafe fn admit(&mut self, block: Block) -> Block {
        // SAFETY: the caller's promise.
        unsafe { self.readmit(block, 0) }
    }

    /// Admits a block that was retired for a change of size, and has kept up to `kept` bytes.
    ///
    /// # Safety
    ///
    /// As for [`admit`](Self::admit).
    pub unsafe fn readmit(&mut self, block: Block, kept: usize) -> Block {
        self.admitted += 1;
        let tag = self.admitted as u8;
        self.enter(Block { tag, ..block });
        block.check_first(kept.min(block.layout.size()));
        // SAFETY: the caller's promise.
        unsafe { block.fill(tag) }
    }

    /// Checks where a block lies and counts it as live, without touching it.
    pub fn enter(&mut self, block: Block) {
        let Range { start, end } = block.addresses();
        let alignment = block.layout.align().max(self.alignment);
        assert!(start.is_multiple_of(alignment), "{block:?} is misaligned");
        assert!(block.usable >= block.layout.size(), "{block:?} is smaller than was asked");
        self.check_bounds(block);
        if let Some((_, other)) = self.live.range(..end).next_back() {
            assert!(other.addresses().end <= start, "{block:?} claims bytes of {other:?}");
        }
        self.live.insert(start, block);
    }

    /// Checks a block's contents before it is freed or resized.
    pub fn retire(&mut self, block: Block) {
        self.live.remove(&block.start.addr().get()).expect("a live block").check();
    }

    pub fn live(&self) -> impl ExactSizeIterator<Item = Block> {
        self.live.values().copied()
    }

    fn check_bounds(&self, block: Block) {
        let Range { start, end } = block.addresses();
        if let Some(bounds) = &self.bounds {
            let is_inside = bounds.start <= start && end <= bounds.end;
            assert!(is_inside, "{block:?} claims bytes outside {bounds:x?}");
        }
    }
}
