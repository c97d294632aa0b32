use core::ops::{Deref, DerefMut};
use core::panic::{RefUnwindSafe, UnwindSafe};
use std::sync::Arc;

use super::elastic::Supplier;
use super::reserve::{Pieces, Region};

/// A region, with what backs it. The fields are dropped in this order.
pub(super) struct Reserved<R: Region> {
    pub supplier: Option<Supplier>,
    pub pieces: Option<Arc<dyn Pieces>>,
    region: R,
}

impl<R: Region> Reserved<R> {
    pub fn new(region: R) -> Self {
        Self { supplier: None, pieces: None, region }
    }
}

impl<R: Region> Deref for Reserved<R> {
    type Target = R;

    fn deref(&self) -> &R {
        &self.region
    }
}

impl<R: Region> DerefMut for Reserved<R> {
    fn deref_mut(&mut self) -> &mut R {
        &mut self.region
    }
}

impl<R: Region> Drop for Reserved<R> {
    fn drop(&mut self) {
        if self.supplier.is_some() {
            // Running kernels may still need it.
            _ = self.region.synchronize();
        }
    }
}

// Memory that is backed half-way is a state like any other.
impl<R: Region + UnwindSafe> UnwindSafe for Reserved<R> {}
impl<R: Region + RefUnwindSafe> RefUnwindSafe for Reserved<R> {}
