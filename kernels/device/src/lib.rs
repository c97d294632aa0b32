//! Kernels that test `warpheap::device` and the panic handler.

#![no_std]
#![cfg_attr(target_arch = "nvptx64", feature(abi_ptx))]

#[cfg(feature = "alloc")]
extern crate alloc;

pub mod atomics;
#[cfg(feature = "alloc")]
pub mod boxes;
#[cfg(target_arch = "nvptx64")]
mod orderings;
pub mod panics;
#[cfg(feature = "alloc")]
pub mod results;
pub mod stack;

#[cfg(feature = "alloc")]
warpheap::global_allocator!(warpheap::Scatter);
warpheap::panic_handler!();
