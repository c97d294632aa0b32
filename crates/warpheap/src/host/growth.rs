//! Heaps that change size and keep their blocks.

use super::allocator::Extent;
use super::reserve::{CompatibleWith, Growable};
use super::{Allocator, Error};
use crate::policy::{Alignment, Contents, Growth, Plan};

impl<C: Growth, R: CompatibleWith<C, Region: Growable>, A: Alignment> Allocator<C, R, A> {
    /// Creates a heap of `bytes` bytes that can grow to `max_bytes`.
    ///
    /// The page size and the metadata are those of the maximum. With `Scatter` the heap therefore
    /// takes about 2.4 % of that, however small `bytes` is, and has room only for what `bytes`
    /// exceeds it by.
    pub fn with_maximum(reserve: R, bytes: usize, max_bytes: usize) -> Result<Self, Error> {
        let plan = Self::plan(&reserve, max_bytes)?;
        Self::create(reserve, plan, max_bytes, extent::<C>(&plan, within(bytes, max_bytes)?))
    }

    /// Waits for running kernels, then makes the heap `bytes` bytes large unless it is larger.
    /// Every block stays where it is.
    pub fn grow_to(&mut self, bytes: usize) -> Result<(), Error> {
        let grown =
            extent::<C>(&self.plan, within(bytes, self.max_bytes)?.max(self.current.heap_bytes));
        self.synchronize()?;
        // SAFETY: within the plan, and at least what is in use.
        unsafe { self.region.set_backed_bytes(fixed_bytes(&self.plan) + grown.data_bytes) }?;
        self.adopt(grown)
    }

    /// Waits for running kernels, then gives the heap's empty tail back, down to `bytes` bytes at
    /// most. It returns the new size, which is larger than that if a block is in the way.
    pub fn shrink_to(&mut self, bytes: usize) -> Result<usize, Error> {
        let mut used_end = 0;
        self.inspect(|metadata, geometry| {
            C::survey(metadata, geometry, |stretch, contents| {
                if contents != Contents::Free {
                    used_end = stretch.end;
                }
            });
        })?;
        let step = C::growth_step(self.plan.geometry());
        let needed = fixed_bytes(&self.plan) + used_end.next_multiple_of(step);
        let shrunk = extent::<C>(&self.plan, bytes.min(self.current.heap_bytes).max(needed));
        self.adopt(shrunk)?;
        // SAFETY: kernels now keep below this.
        unsafe { self.region.set_backed_bytes(fixed_bytes(&self.plan) + shrunk.data_bytes) }?;
        Ok(shrunk.heap_bytes)
    }
}

fn within(bytes: usize, limit: usize) -> Result<usize, Error> {
    if bytes <= limit {
        Ok(bytes)
    } else {
        Err(Error::OverLimit { what: "the heap's maximum", bytes, limit })
    }
}

/// What comes before the data area.
fn fixed_bytes<G>(plan: &Plan<G>) -> usize {
    plan.footprint().total_bytes - plan.data_bytes()
}

fn extent<C: Growth>(plan: &Plan<C::Geometry>, bytes: usize) -> Extent<C::Geometry> {
    let (heap_bytes, step) = (bytes.max(fixed_bytes(plan)), C::growth_step(plan.geometry()));
    let data_bytes = ((heap_bytes - fixed_bytes(plan)) / step * step).min(plan.data_bytes());
    Extent { heap_bytes, data_bytes, geometry: C::limited(plan.geometry(), data_bytes) }
}
