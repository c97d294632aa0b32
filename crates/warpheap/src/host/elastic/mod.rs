//! The host's side of a heap that grows while kernels run.

mod idle;
mod stock;
mod supplier;
mod zones;

use core::time::Duration;

use stock::Stock;
pub(super) use supplier::Supplier;
pub(super) use zones::Zones;

use super::allocator::Extent;
use super::parts::first;
use super::reserve::{CompatibleWith, ElasticReserve, Region};
use super::{Allocator, Error, GrowthFailure};
use crate::Elastic;
use crate::policy::{Alignment, Creation};

impl<C: Elastic, R: CompatibleWith<C> + ElasticReserve, A: Alignment> Allocator<C, R, A> {
    /// Creates a small heap that grows while kernels use it, until the device is full. Blocks never
    /// move, and the kernels are those of any other heap with these policies.
    ///
    /// A thread of its own gets the memory. If that fails or takes too long, the request is refused,
    /// and [`growth_failure`](Self::growth_failure) says why. [`trim`](Self::trim) gives memory back.
    ///
    /// ```
    /// use warpheap::{Allocator, HostPool, Scatter};
    ///
    /// let mut allocator = Allocator::<Scatter, _>::elastic(HostPool::default())?;
    /// let block = allocator.heap().malloc(500 << 20)?;
    /// // SAFETY: it is live.
    /// unsafe { allocator.heap().free(block) };
    /// assert!(allocator.trim()? < 32 << 20);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn elastic(reserve: R) -> Result<Self, Error> {
        Self::elastic_up_to(reserve, usize::MAX)
    }

    /// An [`elastic`](Self::elastic) heap that takes at most `limit` bytes, metadata included. It
    /// serves what a fixed heap of that size would, and can use what it has given back for any block.
    pub fn elastic_up_to(reserve: R, limit: usize) -> Result<Self, Error> {
        let limit = limit.min(reserve.most_bytes()?);
        if Self::plan(&reserve, limit)?.data_bytes() == 0 {
            return Self::with_maximum(reserve, limit, limit);
        }
        let precaution = reserve.precaution()?;
        let plan = C::plan(Self::budget(&reserve, limit).with_addresses(usize::MAX));
        let mut allocator = Self::reserve_addresses(reserve, plan, limit, limit)?;
        let mut geometry = *plan.geometry();
        C::make_elastic(&mut geometry);
        let zones = Zones::of::<C>(&plan);
        let pieces = allocator.region.pieces.clone().expect("the promise of `ElasticReserve`");
        let stock = Stock::new(pieces, plan.map(drop), allocator.base(), zones.bytes, limit);
        // SAFETY: that promises the longer mailbox too, and the region's owner ends the supplier first.
        let supplier = unsafe { Supplier::start(stock, allocator.region.mailbox(), precaution) }?;
        (allocator.region.supplier, allocator.zones) = (Some(supplier), Some(zones));
        let extent = Extent { heap_bytes: limit, data_bytes: plan.data_bytes(), geometry };
        allocator.start(extent, &first(zones.bytes.min(plan.data_bytes())))
    }
}

impl<C: Creation, R: CompatibleWith<C>, A: Alignment> Allocator<C, R, A> {
    /// Sets how long a kernel waits for a sign of an elastic heap's thread, before its request is
    /// refused. At first that is two seconds. Other heaps never wait.
    pub fn set_growth_deadline(&self, deadline: Duration) {
        self.region.supplier.iter().for_each(|supplier| supplier.set_deadline(deadline));
    }

    /// Why an elastic heap last failed to grow, since it was created or [`reset`](Self::reset). It
    /// does not wait for kernels, and works after one has aborted.
    pub fn growth_failure(&self) -> Option<GrowthFailure> {
        self.region.supplier.as_ref()?.failure(self.max_bytes)
    }
}
