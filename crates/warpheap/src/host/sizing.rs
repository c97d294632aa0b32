//! Choosing a heap's size, and choosing it again.

use core::alloc::Layout;
use core::num::NonZero;

use super::reserve::{CompatibleWith, FreeMemory, Region};
use super::{Allocator, Error};
use crate::policy::{Alignment, Creation, Pool, Sizing, required_bytes};

/// How much of a device's free memory to take.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Share {
    margin: usize,
    processes: NonZero<usize>,
}

impl Share {
    /// All of it but `margin` bytes, which the driver and other buffers may need later.
    pub const fn all_but(margin: usize) -> Self {
        Self { margin, processes: NonZero::<usize>::MIN }
    }

    /// Divides what is free among some processes first, each of which leaves its own margin.
    ///
    /// Those that ask after another has taken its heap see less. For equal heaps, have each work
    /// out [`of`](Self::of) the free bytes before any of them creates one.
    pub const fn among(self, processes: NonZero<usize>) -> Self {
        Self { processes, ..self }
    }

    /// This share of so many free bytes.
    pub const fn of(self, free_bytes: usize) -> usize {
        (free_bytes / self.processes.get()).saturating_sub(self.margin)
    }
}

/// The driver's own page size.
const FIRST_STEP_DOWN: usize = 2 << 20;

impl<C: Creation<Memory = Pool>, R: CompatibleWith<C>, A: Alignment> Allocator<C, R, A> {
    /// The size from which on a new heap serves so many blocks of each layout, even in a workspace
    /// that is not aligned.
    ///
    /// For one layout it is as exact as `available`. For several, `Scatter` adds a margin for their getting in each
    /// other's way, which is tested but not proved: about an eighth if all the blocks get slots.
    /// If some are too large for a slot, or fit theirs loosely, it can more than double the size.
    pub fn required_bytes(blocks: &[(Layout, u64)]) -> Result<usize, Error>
    where
        C: Sizing,
    {
        required_bytes::<C, A>(blocks.iter().copied()).ok_or(Error::Unservable)
    }

    fn with_free_memory(reserve: R, share: Share) -> Result<Self, Error>
    where
        R: FreeMemory + Clone,
    {
        let (mut bytes, mut step) = (share.of(reserve.free_bytes()?), FIRST_STEP_DOWN);
        loop {
            match Self::new(reserve.clone(), bytes) {
                Err(error) if error.is_out_of_memory() && bytes > FIRST_STEP_DOWN => {
                    bytes -= step.min(bytes / 8);
                    step = step.saturating_mul(2);
                }
                outcome => return outcome,
            }
        }
    }

    /// Waits for running kernels, frees the heap with all its blocks, and only then reserves one of
    /// `bytes` bytes, which cannot grow. After a failure the heap is the old one, or has 0 bytes.
    ///
    /// That empty heap is reserved first, so a little memory must be free: 2 MiB on a GPU, and
    /// 32 MiB for a stream-ordered pool.
    #[doc(alias = "destructiveResize", alias = "resize")]
    pub fn reset_to(&mut self, bytes: usize) -> Result<(), Error>
    where
        R: Clone,
    {
        self.replace(|reserve| Self::new(reserve, bytes))
    }

    /// [`reset_to`](Self::reset_to) a share of the memory that is free once the old heap is gone.
    ///
    /// If the driver refuses that much, it asks for less, in growing steps.
    /// [`configuration`](Self::configuration) has the size obtained.
    pub fn reset_to_free_memory(&mut self, share: Share) -> Result<(), Error>
    where
        R: FreeMemory + Clone,
    {
        self.replace(|reserve| Self::with_free_memory(reserve, share))
    }

    fn replace(&mut self, create: impl FnOnce(R) -> Result<Self, Error>) -> Result<(), Error>
    where
        R: Clone,
    {
        // The drop would wait too, but could not say that it failed.
        self.region.synchronize()?;
        let refusals = self.untaken_refusals()?;
        self.keep_unreported_faults()?;
        let empty = Self::new(self.reserve.clone(), 0)?;
        let evidence = core::mem::take(&mut self.evidence);
        *self = empty;
        let outcome = create(self.reserve.clone()).map(|new| *self = new);
        (self.inherited_refusals, self.evidence) = (refusals, evidence);
        outcome
    }
}
