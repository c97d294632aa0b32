//! The decisions about a growing heap, for hosts that have no Rust. They are kernels apart from the
//! queries, since a program has the driver compile these before its first launch.
//!
//! The host and the kernels share a [`Board`] in pinned memory. `warpheap/growing/board.h` and the
//! Python package declare it too.

#![no_std]
#![cfg_attr(target_arch = "nvptx64", feature(abi_ptx, stdarch_nvptx))]

#[cfg(target_arch = "nvptx64")]
mod kernels;

use core::ops::Range;
use core::ptr::NonNull;

use warpheap::Elastic;
use warpheap::growing::{BadSetting, Growing, MAILBOX_WORDS, Precaution, STRETCHES, Stretch};

/// The driver takes about as long to map this much as to map less, and unmaps only whole pieces.
/// A heap has as much from the start, which is more than the built-in heap has by default.
const PIECE_BYTES: usize = 32 << 20;
const UNITS: usize = 256 << 10;

/// Why an order was not carried out.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Failure {
    /// The device is too small for a heap.
    NoRoom = 1,
    /// `WARPHEAP_AHEAD_MIB` is no number.
    BadSetting = 2,
    /// The heap's header has been overwritten.
    NotSetUp = 3,
}

/// Each field is written by either the host or the kernels, so a profiler can run a kernel twice.
#[repr(C)]
pub struct Board {
    /// The heap's, with the words through which its kernels ask for pages.
    pub mailbox: [u64; MAILBOX_WORDS],
    /// From the host: the device's free memory.
    pub free_bytes: usize,
    /// From the host: what the driver maps multiples of.
    pub granule: usize,
    /// From the host: how much of `process` it has filled.
    pub process_bytes: usize,
    /// The latest order's [`Failure`], or zero.
    pub failure: usize,
    /// The host maps multiples of this, and aligns the region to it.
    pub unit: usize,
    /// The region has so many units.
    pub units: usize,
    /// The host backs at most so many pages in one step.
    pub stride: usize,
    /// It backs so many before the first kernel, or all that it can if that is at least one step.
    pub ahead: usize,
    /// Not zero if it is to back no more after those.
    pub is_closed: usize,
    /// Which bytes the pages need. Those not in use are empty.
    pub stretches: [Stretch; STRETCHES],
    /// From the host: what [`Precaution::of`] reads.
    pub process: [u8; 128 << 10],
    /// After a trim, not zero for each unit that must keep its memory.
    pub needed: [u8; UNITS],
    scratch: [u8; 64 << 10],
}

/// The board has room for the units and the zones of no larger heap, with its metadata.
fn heap_of<C: Elastic>(device_bytes: usize) -> Result<Growing<C>, Failure> {
    Growing::up_to(device_bytes, UNITS / 16 * 15 * Growing::<C>::ALIGN).ok_or(Failure::NoRoom)
}

/// Tells the host what to reserve and to map.
pub fn plan<C: Elastic>(board: &mut Board, device_bytes: usize) -> Result<(), Failure> {
    let heap = heap_of::<C>(device_bytes)?;
    let precaution = Precaution::of(&board.process[..board.process_bytes], board.free_bytes)
        .map_err(|BadSetting| Failure::BadSetting)?;
    board.unit = Growing::<C>::ALIGN.next_multiple_of(board.granule);
    board.units = heap.region_bytes().div_ceil(board.unit);
    board.stride = heap.pages_for(PIECE_BYTES);
    board.ahead = heap.pages_for(precaution.ahead_bytes.max(PIECE_BYTES));
    board.is_closed = precaution.is_closed.into();
    board.stretches.iter_mut().zip(heap.stretches()).for_each(|(place, it)| *place = it);
    // SAFETY: no heap has this mailbox yet.
    unsafe { heap.open_supply(NonNull::from(&mut board.mailbox).cast()) };
    Ok(())
}

/// Does the share of one of `workers` in making the heap at `base` empty.
///
/// # Safety
///
/// The host has mapped what [`plan`] told it for the same device, and no kernel is using the heap.
pub unsafe fn start<C: Elastic>(
    board: NonNull<Board>,
    device_bytes: usize,
    base: usize,
    [worker, workers]: [usize; 2],
) {
    if let Ok(heap) = heap_of::<C>(device_bytes) {
        // SAFETY: the caller's promise, and the mailbox comes first.
        unsafe { heap.start(base, board.cast(), worker, workers) };
    }
}

/// Takes the empty zones out of the heap, and marks the units that it still needs.
///
/// # Safety
///
/// As for [`start`], which has run. The host is mapping nothing, and has cleared `needed`.
pub unsafe fn trim<C: Elastic>(
    board: NonNull<Board>,
    device_bytes: usize,
    base: usize,
) -> Result<(), Failure> {
    let (heap, board) = (heap_of::<C>(device_bytes)?, board.as_ptr());
    // SAFETY: the caller's promise. The heap reaches the mailbox by itself, so that is not borrowed.
    let is_set_up = unsafe {
        let (unit, needed) = ((*board).unit, &mut (*board).needed);
        heap.trim(base, (*board).ahead, &mut (*board).scratch, |part| mark(needed, unit, part))
    };
    is_set_up.then_some(()).ok_or(Failure::NotSetUp)
}

#[inline(never)]
fn mark(needed: &mut [u8], unit: usize, part: Range<usize>) {
    if !part.is_empty() {
        needed[part.start / unit..part.end.div_ceil(unit)].fill(1);
    }
}
