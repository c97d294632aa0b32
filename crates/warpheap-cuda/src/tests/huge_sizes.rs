//! Sizes so large that rounding them, or counting their bytes, would wrap around.

use warpheap::policy::Pool;
use warpheap::reserve::{Region, Request, Reserve};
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
            let errors = [
                self.0.reserve(request.with_region_bytes(size)).err(),
                region.host_buffer(size).err(),
            ];
            let is_refusal =
                |error: &Option<Error>| error.as_ref().is_some_and(Error::is_out_of_memory);
            assert!(errors.iter().all(is_refusal), "{} gave {errors:?} for {size}", R::NAME);
        }
        assert_eq!(**region.host_buffer(3)?, [0; 3]);
        Ok(region)
    }
}

#[test]
fn regions_and_host_buffers_of_such_sizes_are_refused() {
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
