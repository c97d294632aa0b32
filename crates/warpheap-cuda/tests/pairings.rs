//! Which policies fit together, and what the compiler says about those that do not.

use std::panic::{RefUnwindSafe, UnwindSafe};

use static_assertions::{assert_eq_size, assert_impl_all, assert_not_impl_any};
use warpheap::policy::Alignment;
use warpheap::reserve::CompatibleWith;
use warpheap::{
    Align, Allocator, Bump, Checked, Counted, DriverMalloc, Failing, Handle, Heap, HostPool,
    Mirror, Offset, Scatter,
};
use warpheap_cuda::{
    CudaMalloc, CudaPool, CudaSetLimits, CudaVirtual, InContext, InStreams, Workspace,
};

macro_rules! assert_supplies_pools {
    ($($reserve:ty),*) => {$(
        assert_impl_all!($reserve: CompatibleWith<Scatter>, CompatibleWith<Bump>, CompatibleWith<Counted<Checked<Scatter>>>);
        assert_not_impl_any!($reserve: CompatibleWith<DriverMalloc>, CompatibleWith<Counted<DriverMalloc>>);
        assert_impl_all!(Allocator<Scatter, $reserve>: Send, Sync);
    )*};
}
assert_supplies_pools!(CudaMalloc, CudaPool, CudaVirtual, HostPool, Workspace);
assert_supplies_pools!(InContext<CudaMalloc>, InStreams<CudaPool>, InStreams<Workspace>);
assert_impl_all!(InContext<CudaSetLimits>: CompatibleWith<DriverMalloc>);
assert_impl_all!(Allocator<Scatter, CudaVirtual>: UnwindSafe, RefUnwindSafe, Unpin);
assert_impl_all!(CudaSetLimits: CompatibleWith<DriverMalloc>, CompatibleWith<Failing<Counted<DriverMalloc>>>);
assert_not_impl_any!(CudaSetLimits: CompatibleWith<Scatter>, CompatibleWith<Bump>, CompatibleWith<Checked<Scatter>>);
assert_not_impl_any!(Align<24>: Alignment);
assert_not_impl_any!(Align<0>: Alignment);
assert_not_impl_any!(Workspace: Clone);

assert_impl_all!(Heap<'static, Scatter>: Copy, Send, Sync);
assert_impl_all!(Handle<'static, Scatter>: Copy, Send, Sync, cust_core::DeviceCopy);
assert_impl_all!(Mirror<Scatter>: Send, Sync);
assert_eq_size!(Handle<'static, Scatter>, u64);
assert_eq_size!(Option<Offset>, u32);

#[test]
fn rejected_programs_are_told_what_to_use_instead() {
    trybuild::TestCases::new().compile_fail("tests/rejected/*.rs");
}
