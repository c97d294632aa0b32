//! Sizes so large that rounding them, or counting their bytes, would wrap around.

use warpheap::policy::Pool;
use warpheap::reserve::{Request, Reserve};
use warpheap::{Allocator, Error, HostPool, Scatter};

use super::helpers::{MIB, assert_nothing_is_held};
use super::stand_in;
use crate::{CudaMalloc, CudaPool, CudaVirtual};

/// Asks the policy that it wraps for too much, and then for what was requested.
struct Greedy<R>(R);

// SAFETY: the region that it returns was made for the request.
unsafe impl<R: Reserve> Reserve for Greedy<R> {
    type Memory = R::Memory;
    type Region = R::Region;
    const NAME: &'static str = R::NAME;

    fn reserve(&self, request: Request) -> Result<R::Region, Error> {
        let region = self.0.reserve(request)?;
        for size in [1 << 59, (1 << 61) + 1, usize::MAX - MIB, usize::MAX] {
            let error = self.0.reserve(request.with_region_bytes(size)).err();
            let is_refusal = error.as_ref().is_some_and(Error::is_out_of_memory);
            assert!(is_refusal, "{} gave {error:?} for {size}", R::NAME);
        }
        Ok(region)
    }
}

#[test]
fn regions_of_such_sizes_are_refused() {
    fn check(reserve: impl Reserve<Memory = Pool>) {
        drop(Allocator::<Scatter, _>::new(Greedy(reserve), MIB).unwrap());
        assert_nothing_is_held();
    }
    let _turn = stand_in::start();
    check(HostPool::default());
    check(CudaMalloc::on_device(0));
    check(CudaPool::on_device(0));
    check(CudaVirtual::on_device(0));
}
