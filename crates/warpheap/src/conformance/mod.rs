//! The tests that every creation policy must pass. They need no GPU.
//!
//! ```
//! use warpheap::Bump;
//! use warpheap::conformance::Suite;
//!
//! Suite::<Bump>::new().with_available().heap_sizes([0, 100_000]).run();
//! ```
//!
//! For each heap size the suite runs generated programs against a model of the live blocks, a
//! stress test on CPU threads, and kernels on simulated warps. All three allocate, resize and free
//! blocks. The warps converge and diverge at random, and bytes that change hands without a release
//! and an acquire in between fail the test. The pool is dirty, and guarded at both ends.

mod capabilities;
mod effort;
mod guarded;
mod oracle;
mod programs;
mod subject;
mod threads;
mod warps;

use core::alloc::Layout;
use std::vec;
use std::vec::Vec;

use self::capabilities::Capabilities;
pub use self::effort::{Effort, Turnover};
use self::subject::Subject;
use crate::policy::{Align, Alignment, Audit, Available, Creation, Growth, Restorable, UsableSize};

/// A configured run of the tests for the creation policy `C`.
#[must_use = "a suite does nothing until it is run"]
pub struct Suite<C: Creation, A: Alignment = Align<16>> {
    capabilities: Capabilities<C, A>,
    heap_sizes: Vec<usize>,
    seed: u64,
    rounds: u32,
}

impl<C: Creation, A: Alignment> Suite<C, A> {
    /// Tests only what [`Creation`] promises, on heaps from 0 bytes to 2 MiB.
    pub fn new() -> Self {
        Self {
            capabilities: Capabilities::NONE,
            heap_sizes: vec![0, 1, 4_099, 70_001, 2 << 20],
            seed: 0,
            rounds: 8,
        }
    }

    /// Also tests that the policy grants exactly as many requests as it counts.
    pub fn with_available(mut self) -> Self
    where
        C: Available,
    {
        self.capabilities.is_cautious = C::IS_CAUTIOUS;
        self.capabilities.available = Some(|allocator, layout: Layout| allocator.available(layout));
        self
    }

    /// Also runs the policy's audit after every test.
    pub fn with_audit(mut self) -> Self
    where
        C: Audit,
    {
        self.capabilities.audit = Some(|allocator| allocator.audit());
        self
    }

    /// Also tests that freeing every block restores the counts of a fresh heap.
    pub fn with_full_reuse(mut self) -> Self
    where
        C: Available,
    {
        self.capabilities.reuses_memory = true;
        self.with_available()
    }

    /// Also uses every byte that the policy calls usable, and resizes blocks with `realloc`.
    pub fn with_usable_size(mut self) -> Self
    where
        C: UsableSize,
    {
        // SAFETY: the pointer's type passes the call's contract on.
        self.capabilities.usable_size =
            Some(|allocator, block| unsafe { allocator.heap().usable_size(block) });
        // SAFETY: likewise.
        self.capabilities.realloc =
            Some(|allocator, block, size| unsafe { allocator.heap().realloc(block, size) });
        self
    }

    /// Also shrinks and grows the heap around its blocks.
    pub fn with_growth(mut self) -> Self
    where
        C: Growth,
    {
        self.capabilities.resize_heap = Some(|allocator, bytes| {
            allocator.shrink_to(bytes)?;
            allocator.grow_to(bytes)
        });
        self
    }

    /// Also tests that a mirror shows every block, and that writing it back undoes later calls.
    pub fn with_mirror(mut self) -> Self
    where
        C: Restorable,
    {
        self.capabilities.checkpoint = Some(capabilities::checkpoint);
        self
    }

    /// Sets the sizes of the heaps to test.
    pub fn heap_sizes(self, bytes: impl IntoIterator<Item = usize>) -> Self {
        Self { heap_sizes: bytes.into_iter().collect(), ..self }
    }

    /// Sets the seed. Everything but the timing of CPU threads follows from it.
    pub fn seed(self, seed: u64) -> Self {
        Self { seed, ..self }
    }

    /// Sets how many programs and warp schedules are tried for each heap size.
    pub fn rounds(self, rounds: u32) -> Self {
        Self { rounds, ..self }
    }

    /// Runs only a test that needs the size of the policy's pages, and many rounds.
    #[doc(hidden)]
    pub fn rush_after_other_kernels(self, page_bytes: usize) {
        for (&bytes, seed) in self.heap_sizes.iter().cycle().zip(0..self.rounds) {
            let subject = Subject::new(bytes, self.capabilities);
            warps::rush_after_other_kernels(subject, page_bytes, self.seed + u64::from(seed));
        }
    }

    /// Runs the tests.
    ///
    /// # Panics
    ///
    /// At the first failure, after printing the heap size and the test; or if none of the heaps
    /// grants a block, since nothing would be tested then.
    pub fn run(self) {
        let grants = |&bytes: &usize| {
            let subject = Subject::new(bytes, self.capabilities);
            subject.allocate(Layout::new::<u8>()).map(|block| subject.free(block)).is_some()
        };
        assert!(self.heap_sizes.iter().any(grants), "{} refuses one byte on every heap", C::NAME);
        let mut seeds = fastrand::Rng::with_seed(self.seed);
        for &bytes in &self.heap_sizes {
            let fresh = || Subject::new(bytes, self.capabilities);
            let announce = |test| std::println!("{}, {bytes} bytes: {test}", C::NAME);
            announce("programs");
            programs::run(&fresh, seeds.u64(..), self.rounds);
            announce("threads");
            threads::run(fresh(), seeds.u64(..));
            announce("simulated warps");
            for _ in 0..self.rounds {
                warps::churn([fresh(), fresh()], seeds.u64(..));
                warps::rush_for_the_last_blocks(fresh(), seeds.u64(..));
            }
        }
    }
}

impl<C: Creation, A: Alignment> Default for Suite<C, A> {
    fn default() -> Self {
        Self::new()
    }
}
