//! Ordinary Rust and well-known crates, to be run on a GPU and on a CPU with equal results.
//!
//! Each program makes its input from a seed, and sums up all that it computes in a digest.

#![no_std]
#![cfg_attr(target_arch = "nvptx64", feature(abi_ptx))]

extern crate alloc;

#[cfg(any(feature = "lines", not(target_arch = "nvptx64")))]
pub mod lines;
#[cfg(any(feature = "sharing", not(target_arch = "nvptx64")))]
pub mod owners;
pub mod programs;
mod trial;

pub use trial::Trial;

cfg_select! {
    feature = "scratch" => { warpheap::global_allocator!(warpheap::Scratch<warpheap::Scatter>); }
    feature = "bump" => { warpheap::global_allocator!(warpheap::Bump); }
    feature = "driver_malloc" => { warpheap::global_allocator!(warpheap::DriverMalloc); }
    _ => { warpheap::global_allocator!(warpheap::Scatter); }
}
warpheap::panic_handler!();

/// Calls a macro with each program's name and feature, and the number of seeds to try.
#[macro_export]
macro_rules! for_each_program {
    ($action:ident) => {
        $action!(arithmetic, "arithmetic", 1 << 20);
        $action!(big_integers, "big_integers", 1 << 16);
        $action!(collections, "collections", 1 << 16);
        $action!(dates, "dates", 1 << 17);
        $action!(decimals, "decimals", 1 << 18);
        $action!(deflate, "deflate", 1 << 12);
        $action!(frames, "frames", 1 << 13);
        $action!(hash_maps, "hash_maps", 1 << 16);
        $action!(hashing, "hashing", 1 << 17);
        $action!(json, "json", 1 << 17);
        $action!(lz4, "lz4", 1 << 15);
        $action!(maths, "maths", 1 << 19);
        $action!(numbers, "numbers", 1 << 18);
        $action!(parsing, "parsing", 1 << 17);
        $action!(random, "random", 1 << 17);
        $action!(serializing, "serializing", 1 << 17);
        $action!(sharing, "sharing", 1 << 17);
        $action!(sorting, "sorting", 1 << 16);
        $action!(text, "text", 1 << 16);
    };
}

macro_rules! define_kernel {
    ($name:ident, $feature:literal, $seeds:expr) => {
        #[cfg(any(feature = $feature, not(target_arch = "nvptx64")))]
        warpheap_launch::kernel! {
            /// Runs the program in each thread, with the next seed.
            pub fn $name(first_seed: u64, digests: warpheap_launch::Slice<warpheap::device::AtomicU64>) {
                let thread = warpheap::device::thread_index();
                let Some(digest) = digests.get(thread) else { return };
                warpheap::scratch!();
                let value = Trial::digest(first_seed + thread as u64, programs::$name::run);
                digest.store(value, warpheap::device::Ordering::Relaxed);
            }
        }
    };
}
for_each_program!(define_kernel);
