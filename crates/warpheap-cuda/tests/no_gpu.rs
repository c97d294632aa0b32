//! A program that links this crate starts on a machine with no GPU, and can fall back to the CPU.

use std::env;
use std::process::Command;

use warpheap::reserve::FreeMemory;
use warpheap::{Allocator, Scatter};
use warpheap_cuda::CudaMalloc;

const HIDDEN: &str = "CUDA_VISIBLE_DEVICES";

#[test]
fn a_missing_gpu_is_a_typed_error() {
    if env::var_os(HIDDEN).is_some_and(|devices| devices == "-1") {
        let error = Allocator::<Scatter, _>::new(CudaMalloc::default(), 1 << 20).unwrap_err();
        assert!(error.is_gpu_missing(), "{error}");
        assert!(CudaMalloc::default().free_bytes().unwrap_err().is_gpu_missing());
        return warpheap_cuda::release_deferred().unwrap();
    }
    // Where the driver is a stub on the library path, the second run has none at all.
    let mut this_test = Command::new(env::current_exe().unwrap());
    assert!(this_test.env(HIDDEN, "-1").status().unwrap().success());
    assert!(this_test.env_remove("LD_LIBRARY_PATH").status().unwrap().success());
}
