//! Kernels on simulated warps.

use core::alloc::Layout;
use core::cell::{Cell, RefCell};
use core::iter;
use core::ops::Range;
use std::vec;
use std::vec::Vec;

use fastrand::Rng;

use super::oracle::Block;
use super::subject::{Subject, layout, random_layout, random_new_size};
use crate::platform::simulated::{Moment, Thread, launch};
use crate::policy::{Alignment, Creation, aligned};

/// A subject during one launch.
struct Watched<'a, C: Creation, A: Alignment> {
    subject: &'a Subject<C, A>,
    /// When each unit of the pool was last used by a block that has since given it up.
    last_use: RefCell<Vec<Moment>>,
}

impl<'a, C: Creation, A: Alignment> Watched<'a, C, A> {
    /// No two blocks share a unit.
    const UNIT: usize = A::BYTES;

    fn new(subject: &'a Subject<C, A>) -> Self {
        let units = subject.pool.as_ref().map_or(0, |pool| pool.len() / Self::UNIT + 2);
        Self { subject, last_use: RefCell::new(vec![Moment::default(); units]) }
    }

    fn units(&self, block: Block) -> Range<usize> {
        let Range { start, end } = block.addresses();
        let first = self.subject.pool.as_ref().map(|pool| pool.start / Self::UNIT);
        first.map_or(0..0, |first| start / Self::UNIT - first..end.div_ceil(Self::UNIT) - first)
    }

    fn allocate(&self, thread: Thread<'_>, layout: Layout) -> Option<Block> {
        let heap = self.subject.allocator.heap();
        let (memory, geometry) = heap.parts();
        // SAFETY: the parts of one heap; the block is new, and `free` retires it first.
        let block = unsafe {
            let start = C::allocate(thread.on(memory), &geometry, aligned::<A>(layout)?)?;
            self.subject.oracle.borrow_mut().admit(Block::new(start, layout))
        };
        self.check_order(thread, block);
        Some(block)
    }

    fn check_order(&self, thread: Thread<'_>, block: Block) {
        let ordered =
            self.last_use.borrow()[self.units(block)].iter().all(|&moment| thread.has_seen(moment));
        assert!(ordered, "{block:?} was reused without a release and an acquire in between");
    }

    fn resize_in_place(&self, thread: Thread<'_>, block: Block, size: usize) -> Block {
        let (oracle, old_size) = (&self.subject.oracle, block.layout.size());
        // Other lanes may get the tail before the call returns.
        let head = block.resized(block.start, size.min(old_size));
        oracle.borrow_mut().retire(block);
        oracle.borrow_mut().enter(head);
        self.last_use.borrow_mut()[self.units(head).end..self.units(block).end].fill(thread.now());

        let heap = self.subject.allocator.heap();
        let (memory, geometry) = heap.parts();
        // SAFETY: the parts of one heap; the oracle had the block as live, and has it again.
        let block = unsafe {
            let agreed =
                C::resize_in_place(thread.on(memory), &geometry, block.start, old_size, size);
            let block = if agreed { block.resized(block.start, size) } else { block };
            oracle.borrow_mut().retire(head);
            oracle.borrow_mut().readmit(block, old_size)
        };
        self.check_order(thread, block);
        block
    }

    fn free(&self, thread: Thread<'_>, block: Block) {
        self.subject.oracle.borrow_mut().retire(block);
        self.last_use.borrow_mut()[self.units(block)].fill(thread.now());
        let heap = self.subject.allocator.heap();
        let (memory, geometry) = heap.parts();
        // SAFETY: the parts of one heap, and the oracle had the block as live.
        unsafe { C::free(thread.on(memory), &geometry, block.start) };
    }
}

/// Lanes allocate a few sizes, so that groups form, then resize and free. Some use a second heap.
pub fn churn<C: Creation, A: Alignment>(subjects: [Subject<C, A>; 2], seed: u64) {
    let mut rng = Rng::with_seed(seed);
    let largest = subjects[0].bytes / 8;
    let layouts: Vec<_> = (0..rng.u8(1..6)).map(|_| random_layout(&mut rng, largest)).collect();
    let second_heap_lanes = if rng.bool() { rng.u32(..) } else { 0 };
    let heaps = subjects.each_ref().map(Watched::new);
    launch(rng.usize(33..140), seed, &|thread| {
        let mut rng = Rng::with_seed(seed ^ thread.index() as u64);
        let heap = &heaps[(second_heap_lanes >> (thread.index() % 32) & 1) as usize];
        let mut held = Vec::new();
        for _ in 0..6 {
            held.extend(heap.allocate(thread, layouts[rng.usize(..layouts.len())]));
            while let Some(block) = held.last_mut().filter(|_| rng.u8(..3) == 0) {
                *block = heap.resize_in_place(thread, *block, random_new_size(&mut rng, *block));
            }
            while !held.is_empty() && rng.u8(..3) != 0 {
                heap.free(thread, held.swap_remove(rng.usize(..held.len())));
            }
        }
    });
    subjects.into_iter().for_each(Subject::finish);
}

/// In a fragmented heap, as many lanes as it has room for ask at once, and all must succeed.
pub fn rush_for_the_last_blocks<C: Creation, A: Alignment>(subject: Subject<C, A>, seed: u64) {
    let mut rng = Rng::with_seed(seed);
    let largest = subject.bytes / 16;
    let wanted = random_layout(&mut rng, largest);
    if subject.available(wanted).is_none() {
        return;
    }
    fragment(&subject, &mut rng, wanted, largest);
    rush(subject, wanted, seed);
}

/// The same in a heap whose only room is what earlier kernels have left in their pages.
pub fn rush_after_other_kernels<C: Creation, A: Alignment>(
    subject: Subject<C, A>,
    page_bytes: usize,
    seed: u64,
) {
    let (mut rng, earlier) = (Rng::with_seed(seed), Watched::new(&subject));
    let long = layout(rng.usize(1..40) * page_bytes, 1);
    let wanted = layout(rng.usize(page_bytes / 16..=page_bytes / 4), 1);
    for layout in iter::once(long).chain(iter::repeat_n(wanted, rng.usize(1..12))) {
        launch(rng.usize(1..3), rng.u64(..), &|thread| _ = earlier.allocate(thread, layout));
    }
    // These fill whole pages.
    while let Some(pages @ 1..) = subject.available(layout(page_bytes, 1)) {
        (0..pages.div_ceil(2) * 16).for_each(|_| _ = subject.allocate(layout(page_bytes / 16, 1)));
    }
    rush(subject, wanted, seed);
}

fn rush<C: Creation, A: Alignment>(subject: Subject<C, A>, wanted: Layout, seed: u64) {
    let room = subject.available(wanted).expect("the capability");

    let (heap, granted) = (Watched::new(&subject), Cell::new(0));
    let threads = room.min(130);
    launch(threads as usize, seed, &|thread| {
        for _ in (thread.index() as u64..room).step_by(threads as usize) {
            granted.set(u64::from(heap.allocate(thread, wanted).is_some()) + granted.get());
        }
    });
    assert_eq!(granted.get(), room, "concurrent requests granted for {wanted:?}");
    let is_settled = subject.may_exceed(room) || subject.allocate(wanted).is_none();
    assert!(is_settled, "more was granted than counted for {wanted:?}");
    subject.finish();
}

/// Leaves holes of many sizes, with room for a few hundred `wanted` blocks at most.
fn fragment<C: Creation, A: Alignment>(
    subject: &Subject<C, A>,
    rng: &mut Rng,
    wanted: Layout,
    largest: usize,
) {
    let room = || subject.available(wanted).expect("the capability");
    let mut blocks = Vec::new();
    for _ in 0..rng.usize(..200) {
        blocks.extend(subject.allocate(if rng.bool() {
            wanted
        } else {
            random_layout(rng, largest)
        }));
    }
    blocks.into_iter().filter(|_| rng.bool()).for_each(|block| subject.free(block));
    while room() > 5_000 && subject.allocate(layout(largest, 1)).is_some() {}
    let filler: Vec<_> = (300..room()).filter_map(|_| subject.allocate(wanted)).collect();
    filler.iter().step_by(filler.len() / 40 + 2).for_each(|&block| subject.free(block));
}
