//! CPU threads that pass blocks to each other, so that most are resized and freed by a stranger.

use core::mem;
use std::sync::Mutex;
use std::thread;
use std::vec::Vec;

use fastrand::Rng;

use super::oracle::Block;
use super::subject::{Subject, random_layout, random_new_size};
use crate::policy::{Alignment, Creation};

const THREADS: u64 = 4;
const STEPS: u32 = 4_000;
const SHELVES: usize = 256;

pub fn run<C: Creation, A: Alignment>(subject: Subject<C, A>, seed: u64) {
    let heap = subject.allocator.heap();
    let largest = (subject.bytes / 16).min(1 << 17);
    let shelves: Vec<Mutex<Option<Block>>> = (0..SHELVES).map(|_| Mutex::default()).collect();
    let free = |block: Block| {
        block.check();
        // SAFETY: it was taken off its shelf, so this thread owns it.
        unsafe { heap.free(block.start) };
    };
    let resize = |block: Block, rng: &mut Rng| {
        let size = random_new_size(rng, block).min(largest);
        // SAFETY: as in `free`.
        unsafe {
            block.check();
            let Ok(start) = heap.reallocate(block.start, block.layout, size) else { return block };
            let resized = block.resized(start, size);
            resized.check_first(block.usable);
            resized.fill(rng.u8(..))
        }
    };
    let swap =
        |shelf: usize, block| mem::replace(&mut *shelves[shelf].lock().expect("no panic"), block);
    let churn = |mut rng: Rng| {
        for _ in 0..STEPS {
            let shelf = rng.usize(..SHELVES);
            let new = if rng.u8(..4) == 0 {
                swap(shelf, None).map(|block| resize(block, &mut rng))
            } else {
                let layout = random_layout(&mut rng, largest);
                let block = heap.allocate(layout).ok().map(|start| Block::new(start, layout));
                // SAFETY: just allocated, and `free` checks it first.
                block.map(|block| unsafe { block.fill(rng.u8(..)) })
            };
            swap(shelf, new).into_iter().for_each(free);
        }
    };
    thread::scope(|scope| {
        for thread in 0..THREADS {
            scope.spawn(move || churn(Rng::with_seed(seed ^ thread)));
        }
    });
    shelves.into_iter().filter_map(|shelf| shelf.into_inner().expect("no panic")).for_each(free);
    subject.finish();
}
