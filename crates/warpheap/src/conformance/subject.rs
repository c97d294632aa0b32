//! A heap under test, with its oracle.

use core::alloc::{GlobalAlloc, Layout};
use core::any::TypeId;
use core::cell::RefCell;
use core::marker::PhantomData;
use core::ops::Range;
use core::ptr::NonNull;
use std::vec::Vec;

use fastrand::Rng;

use super::capabilities::{Capabilities, Tested};
use super::guarded::Guarded;
use super::oracle::{Block, Oracle};
use crate::host::Allocator;
use crate::policy::{Alignment, Creation, Pool};

/// The calls that change a block's size.
#[derive(Clone, Copy, Debug)]
pub enum Resizer {
    Reallocate,
    Realloc,
    GlobalAlloc,
}

pub struct Subject<C: Creation, A: Alignment> {
    pub allocator: Tested<C, A>,
    pub oracle: RefCell<Oracle>,
    /// `None` if the blocks do not come from a pool.
    pub pool: Option<Range<usize>>,
    pub bytes: usize,
    pub capabilities: Capabilities<C, A>,
    fresh_counts: Vec<Option<u64>>,
}

impl<C: Creation, A: Alignment> Subject<C, A> {
    pub fn new(bytes: usize, capabilities: Capabilities<C, A>) -> Self {
        let allocator = Allocator::new(Guarded(PhantomData), bytes).expect("a heap for the test");
        let pool =
            (TypeId::of::<C::Memory>() == TypeId::of::<Pool>()).then(|| allocator.data_area());
        let oracle = RefCell::new(Oracle::new(pool.clone(), A::BYTES));
        let mut subject =
            Self { allocator, oracle, pool, bytes, capabilities, fresh_counts: Vec::new() };
        subject.fresh_counts = subject.counts();
        subject
    }

    pub fn available(&self, layout: Layout) -> Option<u64> {
        self.capabilities.available.map(|count| count(&self.allocator, layout).expect("a count"))
    }

    /// Whether the heap may grant more than so many blocks, which it has counted.
    pub fn may_exceed(&self, counted: u64) -> bool {
        self.capabilities.is_cautious && counted > 0
    }

    pub fn allocate(&self, layout: Layout) -> Option<Block> {
        let start = self.allocator.heap().allocate(layout).ok()?;
        // SAFETY: just allocated, and `free` retires it first.
        Some(unsafe { self.oracle.borrow_mut().admit(self.measured(Block::new(start, layout))) })
    }

    /// A call that the policy lacks, or that does not take these sizes, becomes `reallocate`.
    pub fn resize(&self, block: Block, size: usize, resizer: Resizer) {
        self.oracle.borrow_mut().retire(block);
        let (heap, Block { start, layout: old, .. }) = (self.allocator.heap(), block);
        let refused = (block, old.size());
        // SAFETY: the oracle had the block as live, and gets what the call leaves live.
        unsafe {
            let resized = |start| (block.resized(start, size), old.size());
            let (block, kept) = match (resizer, self.capabilities.realloc) {
                (Resizer::Realloc, Some(realloc)) => {
                    let resized = |start| Block { layout: layout(size, 1), ..resized(start).0 };
                    let outcome = realloc(&self.allocator, start, size);
                    outcome.map_or(refused, |start| (resized(start), block.usable))
                }
                (Resizer::GlobalAlloc, _) if old.size().min(size) > 0 => {
                    let outcome = GlobalAlloc::realloc(&heap, start.as_ptr(), old, size);
                    NonNull::new(outcome).map_or(refused, resized)
                }
                _ => heap.reallocate(start, old, size).map_or(refused, resized),
            };
            self.oracle.borrow_mut().readmit(self.measured(block), kept);
        }
    }

    /// # Safety
    ///
    /// The block is live.
    unsafe fn measured(&self, block: Block) -> Block {
        let Some(usable_size) = self.capabilities.usable_size else { return block };
        // SAFETY: the caller's promise.
        Block { usable: unsafe { usable_size(&self.allocator, block.start) }, ..block }
    }

    /// Brings the heap as near to `bytes` bytes as its blocks allow, if the policy can.
    pub fn resize_heap(&mut self, bytes: usize) {
        if let Some(resize_heap) = self.capabilities.resize_heap {
            resize_heap(&mut self.allocator, bytes).unwrap_or_else(|error| panic!("{error}"));
            self.pool = Some(self.allocator.data_area());
            self.oracle.get_mut().set_bounds(self.allocator.data_area());
            self.audit();
        }
    }

    /// A mirror must show every block, and bring them all back after `changes`.
    pub fn undo(&mut self, changes: impl FnOnce(&Self)) {
        let Some(checkpoint) = self.capabilities.checkpoint else { return };
        let oracle = self.oracle.clone();
        let restore = checkpoint(&mut self.allocator, &oracle.borrow());
        changes(self);
        restore(&mut self.allocator);
        self.oracle = oracle;
        self.oracle.borrow().live().for_each(|block| block.check());
        self.audit();
    }

    pub fn free(&self, block: Block) {
        self.oracle.borrow_mut().retire(block);
        // SAFETY: the oracle had it as live.
        unsafe { self.allocator.heap().free(block.start) };
    }

    /// Audits the heap, frees what is left, and checks that it is as good as new.
    pub fn finish(mut self) {
        self.audit();
        self.resize_heap(self.bytes);
        let live: Vec<_> = self.oracle.borrow().live().collect();
        live.into_iter().for_each(|block| self.free(block));
        self.audit();
        if self.capabilities.reuses_memory {
            assert_eq!(
                self.counts(),
                self.fresh_counts,
                "the emptied heap differs from a fresh one"
            );
        }
    }

    fn audit(&self) {
        if let Some(audit) = self.capabilities.audit {
            let usage = audit(&self.allocator).unwrap_or_else(|error| panic!("{error}"));
            assert_eq!(usage.blocks(), self.oracle.borrow().live().len() as u64, "live blocks");
        }
    }

    fn counts(&self) -> Vec<Option<u64>> {
        let largest = self.allocator.data_area().len();
        [1, 1_040, largest / 7, largest].map(|size| self.available(layout(size, 1))).into()
    }
}

pub fn layout(size: usize, align: usize) -> Layout {
    Layout::from_size_align(size, align).expect("a valid layout")
}

/// A size from 0 to `most`, as likely in any doubling as in another, and now and then an alignment.
pub fn random_layout(rng: &mut Rng, most: usize) -> Layout {
    let bits = rng.u32(0..=most.max(1).ilog2() + 1);
    let size = rng.usize(0..=most.min(1 << bits));
    layout(size, if rng.u8(..8) == 0 { 1 << rng.u32(0..=bits.min(17)) } else { 1 })
}

/// Smaller as often as larger, and near enough that the block may have room where it is.
pub fn random_new_size(rng: &mut Rng, block: Block) -> usize {
    rng.usize(0..=2 * block.layout.size() + 32)
}
