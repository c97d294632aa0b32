//! Questions about an idle heap, for hosts that have no Rust. One GPU thread answers each.
//!
//! A question and its answer share a buffer of words. `warpheap/host.h` and the Python package
//! rely on the order of those words, and on the numbers of [`Failure`].

#![no_std]
#![cfg_attr(target_arch = "nvptx64", feature(abi_ptx, stdarch_nvptx))]

#[cfg(target_arch = "nvptx64")]
mod kernels;
mod report;

use core::alloc::Layout;
use core::ptr::NonNull;

pub use report::report;
use warpheap::adaptors::Checking;
use warpheap::platform::Snapshot;
use warpheap::policy::{Available, Contents, HighWater, Sizing, Survey, Usage};
use warpheap::{Checked, Elastic, Handle, Scatter};

/// The alignment of `warpheap_malloc`.
const ALIGNMENT: usize = 16;

/// Why a question has no answer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Failure {
    /// The memory holds no heap.
    NotSetUp = 1,
    /// The heap, the question and the kernels do not all have the same policy and version.
    Mismatch = 2,
    /// No heap can hold these blocks.
    Unservable = 3,
    /// The question is for a checked heap.
    NotChecked = 4,
}

/// The policies that the header offers.
pub trait Policy: Available + Elastic + HighWater + Sizing {
    /// What the program has allocated and not freed.
    fn live(metadata: Snapshot<'_>, geometry: &Self::Geometry) -> Usage;
}

impl Policy for Scatter {
    fn live(metadata: Snapshot<'_>, geometry: &Self::Geometry) -> Usage {
        let mut live = Usage::default();
        Self::survey(metadata, geometry, |stretch, contents| match contents {
            Contents::Slab { slot_bytes, used, .. } => live.record(used, slot_bytes as u64),
            Contents::Block => live.record(1, stretch.len() as u64),
            _ => {}
        });
        live
    }
}

impl Policy for Checked<Scatter> {
    fn live(metadata: Snapshot<'_>, geometry: &Self::Geometry) -> Usage {
        fn of<C: Checking>(metadata: Snapshot<'_>, geometry: &C::Geometry) -> Usage {
            let mut live = Usage::default();
            C::live_blocks(metadata, geometry, &mut |leak| live.record(1, leak.block.len() as u64));
            live
        }
        of::<Self>(metadata, geometry)
    }
}

/// # Safety
///
/// `memory` is null, or has at least `WARPHEAP_MIN_BYTES` bytes that nothing else is using.
unsafe fn inspect<C: Policy, T>(
    memory: *mut u8,
    ask: impl FnOnce(Snapshot<'_>, &C::Geometry, [u64; 2]) -> T,
) -> Result<T, Failure> {
    let memory = NonNull::new(memory).ok_or(Failure::NotSetUp)?;
    // SAFETY: the caller's promise.
    unsafe {
        let handle = Handle::<C>::placed_at(memory);
        if !handle.is_set_up() {
            return Err(Failure::NotSetUp);
        }
        handle.inspect(ask).ok_or(Failure::Mismatch)
    }
}

/// Answers with the fields of `warpheap_usage`.
///
/// # Safety
///
/// `memory` is null, or has at least `WARPHEAP_MIN_BYTES` bytes that nothing else is using.
pub unsafe fn usage<C: Policy>(memory: *mut u8, words: &mut [u64]) -> Result<(), Failure> {
    let ask = |metadata: Snapshot<'_>, geometry: &C::Geometry, [refusals, largest]: [u64; 2]| {
        let (live, mut capacity) = (C::live(metadata, geometry), 0);
        C::survey(metadata, geometry, |stretch, _| capacity = stretch.end as u64);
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
