//! Counts the steps that requests take in an aged heap, which finds a cliff without a clock.

use core::alloc::Layout;
use core::cell::{Cell, RefCell};
use core::ops::RangeInclusive;
use core::ptr::NonNull;
use std::vec::Vec;

use fastrand::Rng;

use super::subject::layout;
use crate::platform::simulated::launch;
use crate::policy::{Creation, Pool};
use crate::{Allocator, HostPool};

/// Simulated warps that keep replacing the blocks of a heap.
#[derive(Clone, Debug)]
pub struct Turnover {
    /// The size of the heap.
    pub heap_bytes: usize,
    /// How much of it the blocks take, on average.
    pub percent: usize,
    /// Their sizes are spread evenly over the doublings of this range.
    pub sizes: RangeInclusive<usize>,
    /// Decides the sizes and the schedule.
    pub seed: u64,
}

/// What the requests of a [`Turnover`] took. A step is an access to the metadata, or a pause.
#[derive(Clone, Copy, Debug, Default)]
pub struct Effort {
    /// The steps of the longest request.
    pub most_steps: u64,
    /// Those of all requests, divided by their number.
    pub mean_steps: u64,
    /// How many requests were refused.
    pub refusals: u64,
}

const THREADS: usize = 256;
const REQUESTS_PER_THREAD: usize = 8;
/// Before the warps start, one thread replaces each block so often.
const AGE: usize = 6;

impl Turnover {
    fn draw(&self, rng: &mut Rng) -> Layout {
        let (least, most) = (*self.sizes.start() as f64, *self.sizes.end() as f64);
        layout((least * (most / least).powf(rng.f64())) as usize, 16)
    }

    /// Has half a warp allocate in a new heap, in waves, until one has a refusal. Returns whether
    /// the blocks have come to take their share by then.
    pub fn fills<C: Creation<Memory = Pool>>(&self) -> bool {
        let allocator = Allocator::<C, _>::new(HostPool::default(), self.heap_bytes).unwrap();
        let (heap, rng) = (allocator.heap(), RefCell::new(Rng::with_seed(self.seed)));
        let ((memory, geometry), live, is_full) = (heap.parts(), Cell::new(0), Cell::new(false));
        while !is_full.get() {
            launch(16, self.seed, &|thread| {
                let layout = self.draw(&mut rng.borrow_mut());
                // SAFETY: the parts of one heap.
                match unsafe { C::allocate(thread.on(memory), &geometry, layout) } {
                    Some(_) => live.set(live.get() + layout.size()),
                    None => is_full.set(true),
                }
            });
        }
        live.get() >= self.heap_bytes / 100 * self.percent
    }

    /// Ages a heap, and measures the warps on it.
    pub fn measure<C: Creation<Memory = Pool>>(&self) -> Effort {
        let allocator = Allocator::<C, _>::new(HostPool::default(), self.heap_bytes).unwrap();
        let (heap, mut rng) = (allocator.heap(), Rng::with_seed(self.seed));
        let (least, most) = (*self.sizes.start() as f64, *self.sizes.end() as f64);
        let draw = |rng: &mut Rng| self.draw(rng);
        let mean = if most > least { (most - least) / (most / least).ln() } else { least };
        let count = self.heap_bytes / 100 * self.percent / mean as usize;
        let blocks: Vec<Cell<Option<NonNull<u8>>>> = (0..count).map(|_| Cell::default()).collect();
        for turn in 0..(1 + AGE) * count {
            let index = if turn < count { turn } else { rng.usize(..count) };
            // SAFETY: a live block, which only this list knows of.
            blocks[index].take().into_iter().for_each(|block| unsafe { heap.free(block) });
            blocks[index].set(heap.allocate(draw(&mut rng)).ok());
        }

        let ((memory, geometry), threads) = (heap.parts(), THREADS.min(count));
        let (effort, steps) = (Cell::new(Effort::default()), Cell::new(0));
        launch(threads, self.seed, &|thread| {
            let mut rng = Rng::with_seed(self.seed << 32 | thread.index() as u64);
            for _ in 0..REQUESTS_PER_THREAD {
                let own = &blocks[rng.usize(..count / threads) * threads + thread.index()];
                // SAFETY: the parts of one heap, and a live block that only this thread knows of.
                let before = unsafe {
                    own.take()
                        .into_iter()
                        .for_each(|block| C::free(thread.on(memory), &geometry, block));
                    let before = thread.steps();
                    own.set(C::allocate(thread.on(memory), &geometry, draw(&mut rng)));
                    before
                };
                let (taken, so_far) = (thread.steps() - before, effort.get());
                steps.set(steps.get() + taken);
                let refusals = so_far.refusals + u64::from(own.get().is_none());
                effort.set(Effort { most_steps: so_far.most_steps.max(taken), refusals, ..so_far });
            }
        });
        Effort { mean_steps: steps.get() / (threads * REQUESTS_PER_THREAD) as u64, ..effort.get() }
    }
}
