//! Questions about an idle heap, for hosts that have no Rust. One GPU thread answers each.
//!
//! A question and its answer share a buffer of words. `warpheap/queries.h` and the Python package
//! rely on the order of those words, and on the numbers of [`Failure`].

#![no_std]
#![cfg_attr(target_arch = "nvptx64", feature(abi_ptx, stdarch_nvptx))]

mod inspection;
#[cfg(target_arch = "nvptx64")]
mod kernels;
mod report;

use core::alloc::Layout;

use inspection::inspect;
pub use inspection::{Failure, Policy};
pub use report::report;
use warpheap::Handle;
use warpheap::platform::Snapshot;

/// The alignment of `warpheap_malloc`.
const ALIGNMENT: usize = 16;

/// Answers with the fields of `warpheap_usage`.
///
/// # Safety
///
/// `memory` is null, or has at least `WARPHEAP_MIN_BYTES` bytes that nothing else is using.
pub unsafe fn usage<C: Policy>(memory: *mut u8, words: &mut [u64]) -> Result<(), Failure> {
    let ask = |metadata: Snapshot<'_>,
               geometry: &C::Geometry,
               [capacity, refusals, largest]: [u64; 3]| {
        let live = C::live(metadata, geometry);
        let most = C::high_water_mark(metadata, geometry) as u64;
        let longest = C::largest_free_run(metadata, geometry) as u64;
        let usage = [capacity, live.blocks(), live.bytes(), most, longest, refusals, largest];
        words.copy_from_slice(&usage);
    };
    // SAFETY: the caller's promise.
    unsafe { inspect::<C, _>(memory, ask) }
}

/// Replaces a size with the number of such blocks that the heap has room for.
///
/// # Safety
///
/// As for [`usage`].
pub unsafe fn available<C: Policy>(memory: *mut u8, words: &mut [u64]) -> Result<(), Failure> {
    let ask = |metadata: Snapshot<'_>, geometry: &C::Geometry, _| {
        words[0] = layout(words[0]).map_or(0, |layout| C::available(metadata, geometry, layout));
    };
    // SAFETY: the caller's promise.
    unsafe { inspect::<C, _>(memory, ask) }
}

/// Puts into the first word the size of a heap for the pairs of size and count that follow it.
pub fn required_bytes<C: Policy>(words: &mut [u64]) -> Result<(), Failure> {
    let (pairs, _) = words[1..].as_chunks();
    let blocks = pairs.iter().filter_map(|&[size, count]| Some((layout(size)?, count)));
    if blocks.clone().count() < pairs.len() {
        return Err(Failure::Unservable);
    }
    words[0] = Handle::<C>::required_bytes(blocks).ok_or(Failure::Unservable)? as u64;
    Ok(())
}

fn layout(size: u64) -> Option<Layout> {
    Layout::from_size_align(size as usize, ALIGNMENT).ok()
}
