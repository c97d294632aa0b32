//! Heaps that change size between launches, and keep their blocks.

use core::sync::atomic::Ordering;

use super::allocator::Extent;
use super::parts::{first, joined};
use super::reserve::{CompatibleWith, Growable, Region};
use super::{Allocator, Error};
use crate::policy::{Alignment, Contents, Growth, Plan, REGION_ALIGN};

impl<C: Growth, R: CompatibleWith<C, Region: Growable>, A: Alignment> Allocator<C, R, A> {
    /// Creates a heap of `bytes` bytes that can grow to `max_bytes`, between launches. One from
    /// [`elastic`](Self::elastic) grows by itself.
    ///
    /// Its page size is that of the maximum. Its metadata grows with it.
    pub fn with_maximum(reserve: R, bytes: usize, max_bytes: usize) -> Result<Self, Error> {
        within(bytes, max_bytes)?;
        let plan = Self::plan(&reserve, max_bytes)?;
        let mut allocator = Self::reserve_addresses(reserve, plan, max_bytes, bytes)?;
        let extent = allocator.extent(bytes);
        allocator.back(extent.data_bytes)?;
        allocator.start(extent, &first(extent.data_bytes))
    }

    /// Waits for running kernels, then makes the heap `bytes` bytes large unless it is larger.
    /// Every block stays where it is.
    ///
    /// An elastic heap goes on growing by itself from there.
    pub fn grow_to(&mut self, bytes: usize) -> Result<(), Error> {
        within(bytes, self.max_bytes)?;
        self.synchronize()?;
        // What a reset has left in the spare addresses would count against the limit.
        self.present().and_then(|has| self.keep_memory(has, usize::MAX))?;
        if let Some(supplier) = &self.region.supplier {
            let (had, data_bytes) = (supplier.backed_bytes(), self.extent(bytes).data_bytes);
            let outcome = supplier.back_first(data_bytes).and_then(|bytes| self.admit_zones(bytes));
            // A copy that reports a failure may still have landed, so the heap itself says what it has.
            return outcome
                .inspect_err(|_| _ = self.present().and_then(|has| self.keep_memory(has, had)));
        }
        let (old, grown) = (self.current, self.extent(bytes.max(self.current.heap_bytes)));
        let outcome = self.back(grown.data_bytes).and_then(|()| {
            for part in self.plan.track_parts(&(old.data_bytes..grown.data_bytes)) {
                // SAFETY: backed, and beyond what is in use.
                unsafe { self.region.zero(part.start, part.len()) }?;
            }
            self.adopt(grown)
        });
        outcome.inspect_err(|_| _ = self.back(old.data_bytes))
    }

    /// Waits for running kernels, then gives the heap's empty tail back, down to `bytes` bytes at
    /// most. It returns the new size, which is larger than that if a block is in the way.
    ///
    /// An elastic heap gives back every empty range beyond its first `bytes` bytes.
    pub fn shrink_to(&mut self, bytes: usize) -> Result<usize, Error> {
        let mut used = std::vec::Vec::new();
        self.inspect(|metadata, geometry| {
            let step = C::growth_step(geometry);
            C::survey(metadata, geometry, |stretch, contents| {
                let steps = stretch.start / step * step..stretch.end.next_multiple_of(step);
                if !matches!(contents, Contents::Free | Contents::GivenBack) {
                    used.pop_if(|last| *last == steps);
                    used.push(steps);
                }
            });
        })?;
        self.keep_faults_in_free_memory()?;
        if self.region.supplier.is_some() {
            self.keep_zones(used, self.extent(bytes).data_bytes)?;
        } else {
            let needed = self.plan.heap_bytes(used.last().map_or(0, |last| last.end));
            self.adopt(self.extent(bytes.min(self.current.heap_bytes).max(needed)))?;
            self.back(self.current.data_bytes)?;
        }
        Ok(self.configuration().heap_bytes())
    }

    /// Gives back all the memory that it can: [`shrink_to(0)`](Self::shrink_to).
    pub fn trim(&mut self) -> Result<usize, Error> {
        self.shrink_to(0)
    }

    /// A heap that has memory for its header only, and has yet to `start`.
    pub(super) fn reserve_addresses(
        reserve: R,
        plan: Plan<C::Geometry>,
        max_bytes: usize,
        bytes: usize,
    ) -> Result<Self, Error> {
        let mut allocator = Self::reserve(reserve, plan, max_bytes, bytes, REGION_ALIGN)?;
        allocator.region.pieces = allocator.region.pieces();
        if allocator.region.pieces.is_none() {
            allocator.plan.tracks = Default::default();
        }
        Ok(allocator)
    }

    /// Gives the heap the memory for the first `bytes` bytes of its data area, and no more. It
    /// must not be using more.
    fn back(&mut self, bytes: usize) -> Result<(), Error> {
        let Some(pieces) = self.region.pieces() else { return Ok(()) };
        let kept = self.has_all_metadata.load(Ordering::Relaxed).then(|| self.metadata());
        let parts =
            joined(self.plan.region_parts(self.base(), &first(bytes)).into_iter().chain(kept));
        parts.iter().try_for_each(|part| pieces.back(part.clone()))?;
        // SAFETY: they are at least what is in use.
        unsafe { pieces.keep_only(&parts) }
    }

    fn extent(&self, bytes: usize) -> Extent<C::Geometry> {
        let (plan, step) = (&self.plan, C::growth_step(self.plan.geometry()));
        let (mut fitting, mut most) = (0, plan.data_bytes() / step);
        while fitting < most {
            let steps = fitting + (most - fitting).div_ceil(2);
            if plan.heap_bytes(steps * step) <= bytes { fitting = steps } else { most = steps - 1 }
        }
        let (heap_bytes, data_bytes) = (bytes.max(plan.heap_bytes(0)), fitting * step);
        Extent { heap_bytes, data_bytes, geometry: C::limited(plan.geometry(), data_bytes) }
    }
}

fn within(bytes: usize, limit: usize) -> Result<(), Error> {
    if bytes <= limit {
        Ok(())
    } else {
        Err(Error::OverLimit { what: "the heap's maximum", bytes, limit })
    }
}
