//! What kernel bodies need beside the heap, on either kind of machine.
//!
//! On a GPU the atomics are inline PTX, because `core`'s lose their ordering there.

#[cfg(target_arch = "nvptx64")]
use core::arch::{asm, nvptx};
#[cfg(not(target_arch = "nvptx64"))]
use core::sync::atomic::{AtomicU64, Ordering};

/// This thread's position in a one-dimensional grid of one-dimensional blocks.
#[cfg(target_arch = "nvptx64")]
#[inline(always)]
pub fn thread_index() -> u32 {
    // SAFETY: reads registers.
    unsafe { nvptx::_block_idx_x() * nvptx::_block_dim_x() + nvptx::_thread_idx_x() }
}

/// The position of `thread`, as a kernel is given it, in a grid whose blocks have any shape.
#[inline(always)]
pub fn linear_index(thread: u32) -> u32 {
    #[cfg(target_arch = "nvptx64")]
    // SAFETY: reads registers.
    let thread = unsafe {
        let (width, height, depth) =
            (nvptx::_block_dim_x(), nvptx::_block_dim_y(), nvptx::_block_dim_z());
        let row =
            (thread / width * depth + nvptx::_thread_idx_z()) * height + nvptx::_thread_idx_y();
        row * width + thread % width
    };
    thread
}

/// Waits for the other threads of the block, from any branch. On a CPU it does nothing.
///
/// # Safety
///
/// Every thread of the block makes this call.
#[inline(always)]
pub unsafe fn block_barrier() {
    #[cfg(target_arch = "nvptx64")]
    // SAFETY: the caller's promise.
    unsafe {
        asm!("barrier.sync 0;")
    };
}

/// Adds to a counter without ordering anything, and returns its previous value.
///
/// # Safety
///
/// `counter` is valid, and only used atomically during this kernel.
#[inline(always)]
pub unsafe fn count(counter: *mut u64, amount: u64) -> u64 {
    // SAFETY: the caller's promise.
    unsafe {
        #[cfg(not(target_arch = "nvptx64"))]
        let previous = AtomicU64::from_ptr(counter).fetch_add(amount, Ordering::Relaxed);
        #[cfg(target_arch = "nvptx64")]
        let previous = {
            let previous;
            asm!("atom.relaxed.gpu.add.u64 {}, [{}], {};", out(reg64) previous, in(reg64) counter, in(reg64) amount);
            previous
        };
        previous
    }
}

/// Raises a maximum to `value`, if it is lower, without ordering anything.
///
/// # Safety
///
/// As for [`count`].
#[inline(always)]
pub unsafe fn raise(maximum: *mut u64, value: u64) {
    // SAFETY: the caller's promise.
    unsafe {
        #[cfg(not(target_arch = "nvptx64"))]
        AtomicU64::from_ptr(maximum).fetch_max(value, Ordering::Relaxed);
        #[cfg(target_arch = "nvptx64")]
        asm!("red.relaxed.gpu.max.u64 [{}], {};", in(reg64) maximum, in(reg64) value);
    }
}

/// Puts a value where another thread will take it, and takes what was there. Each value carries
/// its sender's earlier writes with it.
///
/// # Safety
///
/// As for [`count`].
#[inline(always)]
pub unsafe fn exchange(place: *mut u64, value: u64) -> u64 {
    // SAFETY: the caller's promise.
    unsafe {
        #[cfg(not(target_arch = "nvptx64"))]
        let previous = AtomicU64::from_ptr(place).swap(value, Ordering::AcqRel);
        #[cfg(target_arch = "nvptx64")]
        let previous = {
            let previous;
            asm!("atom.acq_rel.gpu.exch.b64 {}, [{}], {};", out(reg64) previous, in(reg64) place, in(reg64) value);
            previous
        };
        previous
    }
}

/// Whether any lane of the warp passes `true`. A CPU thread is a warp of its own.
///
/// # Safety
///
/// All 32 lanes make this call.
#[inline(always)]
pub unsafe fn warp_any(vote: bool) -> bool {
    #[cfg(target_arch = "nvptx64")]
    let vote = {
        let mut votes = u32::from(vote);
        // SAFETY: the caller's promise.
        unsafe {
            asm!(
                "{{ .reg .pred p; setp.ne.u32 p, {0}, 0; vote.sync.ballot.b32 {0}, p, -1; }}",
                inout(reg32) votes,
            );
        }
        votes != 0
    };
    vote
}

/// Spins for about this many cycles of the GPU's clock.
#[inline(always)]
pub fn spin(cycles: u64) {
    #[cfg(not(target_arch = "nvptx64"))]
    (0..cycles / 64).for_each(|_| core::hint::spin_loop());
    #[cfg(target_arch = "nvptx64")]
    {
        let now = || {
            let clock: u64;
            // SAFETY: reads a register.
            unsafe { asm!("mov.u64 {}, %clock64;", out(reg64) clock) };
            clock
        };
        let start = now();
        while now().wrapping_sub(start) < cycles {}
    }
}

/// The machine's clock, from an arbitrary start. A CPU without `std` has none, and reads zero.
#[inline(always)]
pub fn nanoseconds() -> u64 {
    cfg_select! {
        target_arch = "nvptx64" => {
            let now;
            // SAFETY: reads a register.
            unsafe { asm!("mov.u64 {}, %globaltimer;", out(reg64) now) };
            now
        }
        feature = "std" => {
            use std::{sync::LazyLock, time::Instant};
            static START: LazyLock<Instant> = LazyLock::new(Instant::now);
            START.elapsed().as_nanos() as u64
        }
        _ => { 0 }
    }
}

/// The finalizer of MurmurHash3, a bijection.
#[inline(always)]
pub fn hash(value: u32) -> u32 {
    let value = (value ^ value >> 16).wrapping_mul(0x85eb_ca6b);
    let value = (value ^ value >> 13).wrapping_mul(0xc2b2_ae35);
    value ^ value >> 16
}
