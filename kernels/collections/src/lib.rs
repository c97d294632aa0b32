//! Ordinary Rust in kernels. On a CPU the same code runs on the system's allocator.

#![no_std]
#![cfg_attr(target_arch = "nvptx64", feature(abi_ptx))]

extern crate alloc;

use alloc::boxed::Box;
use alloc::collections::{BTreeMap, BTreeSet};
use alloc::format;
use alloc::string::String;
use alloc::vec::Vec;
use core::ffi::CStr;
use core::fmt::Write;
use core::hint::black_box;

#[cfg(feature = "driver-malloc")]
use warpheap::DriverMalloc as Policy;
#[cfg(not(feature = "driver-malloc"))]
use warpheap::Scatter as Policy;
use warpheap::policy::{Alignment, Creation};
use warpheap::{Align, Handle};
use warpheap_common_kernels::hash;
use warpheap_launch::{Kernel, entry_points};

warpheap::global_allocator!(Policy);
entry_points!("global", Policy, Align<16>: Collect);

/// What each thread does.
#[derive(Clone, Copy, Debug)]
#[repr(u32)]
pub enum Task {
    /// Pushes `0..100`, and sums them.
    Vec,
    /// Boxes a value aligned to 256 bytes, and gives its address modulo that.
    Box,
    /// Formats numbers.
    String,
    /// Counts keys in a `BTreeMap`.
    BTreeMap,
    /// Counts keys in hashbrown's map.
    HashMap,
    /// Orders, compares and measures strings, which calls `memcmp` and `strlen`.
    Words,
    /// Tries to reserve 1 MiB, and gives 1 if it could.
    TryReserve,
    /// Reserves 3 MiB, or aborts.
    Reserve,
    /// Reads past the end of a `Vec`, and so panics.
    Overrun,
    /// Leaks a box that holds the thread's number, and gives its address.
    Leak,
    /// Takes back the box at the address in the thread's result, and gives its value.
    Reclaim,
    /// Pushes [`Task::HOARDED`] numbers, from the thread's own on, and leaks the `Vec` in a box.
    Hoard,
    /// Takes back such a box, and gives the sum of its numbers.
    Spend,
}

#[repr(align(256))]
struct Aligned(#[expect(dead_code, reason = "gives it a size")] u32);

impl Task {
    /// The tasks that give the same results on any heap with room.
    pub const COLLECTIONS: [Self; 6] =
        [Self::Vec, Self::Box, Self::String, Self::BTreeMap, Self::HashMap, Self::Words];

    /// They take 32 KiB.
    pub const HOARDED: u64 = 4096;

    /// A thread's result.
    ///
    /// # Safety
    ///
    /// For `Reclaim`, `previous` came from `Leak` on the same heap, and for `Spend` from `Hoard`.
    pub unsafe fn perform(self, thread: u32, previous: u64) -> u64 {
        let keys = (0..40).map(|n| hash(thread * 40 + n) % 50);
        let weigh = |(key, count): (u32, u32)| u64::from(hash(key)) * u64::from(count);
        match self {
            Self::Vec => {
                let mut values = Vec::new();
                (0..100).for_each(|value| values.push(value));
                black_box(values).iter().sum()
            }
            Self::Box => black_box(&raw const *Box::new(Aligned(thread))).addr() as u64 % 256,
            Self::String => {
                let mut text = String::new();
                keys.for_each(|key| _ = write!(text, "{key},"));
                text.bytes().fold(0, |sum, byte| hash(sum ^ u32::from(byte))).into()
            }
            Self::BTreeMap => {
                let mut counts = BTreeMap::new();
                keys.for_each(|key| *counts.entry(key).or_default() += 1);
                counts.into_iter().map(weigh).sum()
            }
            Self::HashMap => {
                let mut counts = hashbrown::HashMap::new();
                keys.for_each(|key| *counts.entry(key).or_default() += 1);
                counts.into_iter().map(weigh).sum()
            }
            Self::Words => {
                let word = |key| format!("{}{key}\0", if key % 3 == 0 { "é" } else { "" });
                let words: BTreeSet<_> = keys.take(8).map(word).collect();
                let describe = |word: &String| {
                    // SAFETY: it ends with a zero.
                    let length = unsafe { CStr::from_ptr(word.as_ptr().cast()) }.count_bytes();
                    let is_seven = word == black_box("7\0");
                    length as u32
                        + 8 * u32::from(is_seven)
                        + 16 * u32::from(word.as_bytes()[length - 1])
                };
                words.iter().fold(0, |sum, word| hash(sum ^ describe(word))).into()
            }
            Self::TryReserve => {
                black_box(&mut Vec::<u8>::new()).try_reserve(1 << 20).is_ok().into()
            }
            Self::Reserve => black_box(Vec::<u8>::with_capacity(3 << 20)).capacity() as u64,
            Self::Overrun => black_box(Vec::<u64>::with_capacity(4))[thread as usize],
            Self::Leak => Box::into_raw(Box::new(thread)).expose_provenance() as u64,
            Self::Reclaim => {
                let leaked = core::ptr::with_exposed_provenance_mut::<u32>(previous as usize);
                // SAFETY: the caller's promise.
                u64::from(*unsafe { Box::from_raw(leaked) })
            }
            Self::Hoard => {
                let mut values = Vec::new();
                (0..Self::HOARDED).for_each(|value| values.push(u64::from(thread) + value));
                Box::into_raw(Box::new(values)).expose_provenance() as u64
            }
            Self::Spend => {
                let leaked = core::ptr::with_exposed_provenance_mut::<Vec<u64>>(previous as usize);
                // SAFETY: the caller's promise.
                unsafe { Box::from_raw(leaked) }.iter().sum()
            }
        }
    }
}

/// Has each thread perform a task on the global allocator. It does not use its handle.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Collect {
    /// A place for each thread of the grid.
    pub results: *mut u64,
    /// What to do.
    pub task: Task,
}

impl Kernel for Collect {
    const NAME: &'static str = "Collect";

    unsafe fn run<C: Creation, A: Alignment>(self, _: Handle<'_, C, A>, thread: u32) {
        // SAFETY: the launcher's promise.
        unsafe {
            let result = self.results.add(thread as usize);
            *result = self.task.perform(thread, *result);
        }
    }
}
