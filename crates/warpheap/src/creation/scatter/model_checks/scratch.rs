//! Threads that borrow slots. A loan has two of 16 bytes, and all threads of a race want the same two.

use core::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::vec::Vec;

use super::PAGE;
use super::idle::{Block, Idle, Policy, UNIT, layout};
use super::race::Call::{Borrow, Free, Insist, KeepIt, Need, Repay, TakeLent, Try};
use crate::adaptors::scratch::{self, Lender, ThreadScratch};
use crate::platform::simulated::launch;
use crate::policy::Creation;

impl Idle {
    /// Scratch that has handed out so many blocks.
    fn borrow<const N: usize>(&mut self) -> (ThreadScratch, [Block; N]) {
        let (geometry, mut own) = (self.geometry, ThreadScratch::empty());
        // SAFETY: the words were made for this geometry.
        let lender = unsafe { Lender::<Policy, _>::new(self.context(), &geometry) };
        assert!(scratch::borrow(&lender, &mut own));
        let blocks = [(); N].map(|()| Block::new(own.take(UNIT, UNIT).unwrap(), UNIT));
        blocks.iter().for_each(|block| block.join(&mut self.live));
        (own, blocks)
    }
}

#[test]
fn two_threads_want_the_same_slots() {
    let program = [Borrow(None), TakeLent, KeepIt, Repay];
    Idle::new(2)
        .race(2, &[&program, &program])
        .include(&[Some(2 * PAGE - 2 * UNIT), None])
        .include(&[Some(2 * PAGE - 2 * UNIT); 2]);
}

#[test]
fn another_thread_frees_a_block_while_its_loan_ends() {
    let mut heap = Idle::new(2);
    let (own, [handed]) = heap.borrow();
    heap.race(2, &[&[Borrow(Some(own)), TakeLent, KeepIt, Repay], &[Free(handed), Try(2 * PAGE)]])
        .include(&[Some(2 * PAGE - UNIT), Some(0)]);
}

#[test]
fn an_extent_at_the_place_of_a_loan_is_not_taken_for_a_slot() {
    let mut heap = Idle::new(2);
    let (own, [lower, upper]) = heap.borrow();
    heap.allocate([2 * PAGE - 4 * UNIT, 2 * UNIT]);
    heap.free(lower);
    heap.race(2, &[&[Borrow(Some(own)), Try(2 * UNIT), KeepIt, TakeLent, Repay], &[Free(upper)]])
        .include(&[Some(lower.offset), None]);
}

#[test]
fn an_extent_takes_slots_while_a_thread_borrows_from_it() {
    let mut heap = Idle::new(2);
    heap.allocate([PAGE]);
    heap.race(2, &[&[Borrow(None), TakeLent, KeepIt, Repay], &[Need(PAGE - 2 * UNIT)]]);
}

#[test]
fn a_request_waits_for_the_scratch_that_is_in_its_way() {
    Idle::new(2).race(2, &[&[Borrow(None), TakeLent, KeepIt, Repay], &[Insist(2 * PAGE)]]);
}

#[test]
fn lanes_pass_on_all_that_they_did_with_their_loans_to_a_request_that_waits() {
    for seed in 0..200 {
        let mut heap = Idle::new(8);
        let (geometry, memory, ends) = (heap.geometry, heap.context(), RefCell::new(Vec::new()));
        launch(33, seed, &|thread| {
            let (cx, mut own) = (thread.on(memory), ThreadScratch::empty());
            // SAFETY: the words were made for this geometry.
            let lender = unsafe { Lender::<Policy, _>::new(cx, &geometry) };
            if thread.index() < 8 && scratch::borrow(&lender, &mut own) {
                // With no slot to give back, the lanes first meet at the count.
                while seed % 2 == 0 && own.take(UNIT, UNIT).is_some() {}
                crate::platform::Context::lanes(cx);
                ends.borrow_mut().push(thread.now());
                scratch::repay(&lender, &mut own);
            } else if thread.index() == 32 {
                (0..4 * seed).for_each(|_| crate::platform::sealed::Sealed::pause(cx, 0));
                let check = || {
                    assert!(
                        ends.borrow().iter().all(|it| thread.has_seen(*it)),
                        "with seed {seed}"
                    );
                    None
                };
                // SAFETY: as above.
                unsafe { Policy::without_loans(cx, &geometry, check) };
            }
        });
    }
}

/// Each thread takes blocks from its scratch or the heap, and swaps them with others' before it frees them.
#[test]
fn lanes_hand_over_blocks_in_generated_programs() {
    let lent = Cell::new(0);
    for seed in 0..300 {
        let mut heap = Idle::new(4 + seed as u32 % 13);
        let (geometry, memory) = (heap.geometry, heap.context());
        let (live, lockers) = (RefCell::new(Vec::new()), [const { Cell::new(None::<Block>) }; 3]);
        let last_uses = RefCell::new(BTreeMap::new());
        launch(20 + seed as usize % 30, seed, &|thread| {
            let (cx, mut own) = (thread.on(memory), ThreadScratch::empty());
            let random = &mut fastrand::Rng::with_seed(seed << 8 | thread.index() as u64);
            // SAFETY: the words were made for this geometry, and each block is freed once.
            unsafe {
                let lender = Lender::<Policy, _>::new(cx, &geometry);
                let has_loans = scratch::borrow(&lender, &mut own);
                for _ in 0..random.u8(..6) {
                    let size = [UNIT, UNIT, UNIT, 32, 80][random.usize(..5)];
                    scratch::reuse(&lender, own.loan_for(UNIT, UNIT).unwrap().1, 0);
                    let start = own.take(size, UNIT).inspect(|_| lent.set(lent.get() + 1));
                    let start = start.or_else(|| Policy::allocate(cx, &geometry, layout(size)));
                    let mut block = start.map(|start| Block::new(start, size));
                    if let Some(block) = block {
                        block.join(&mut live.borrow_mut());
                        let uses = last_uses.borrow();
                        let mut uses = uses.range(block.offset..block.end());
                        assert!(uses.all(|(_, it)| thread.has_seen(*it)), "with seed {seed}");
                    }
                    if let Some(locker) = lockers.get(random.usize(..6)) {
                        block = locker.replace(block);
                    }
                    let Some(block) = block else { continue };
                    live.borrow_mut().retain(|other| *other != block);
                    let units = (block.offset..block.end()).step_by(UNIT);
                    last_uses.borrow_mut().extend(units.map(|unit| (unit, thread.now())));
                    if !(has_loans && own.keep(block.start()).unwrap()) {
                        Policy::free(cx, &geometry, block.start());
                    }
                }
                if has_loans {
                    scratch::repay(&lender, &mut own);
                }
            }
        });
        Idle { live: live.take(), ..heap }.check();
    }
    assert!(lent.get() > 1000, "{lent:?}");
}
