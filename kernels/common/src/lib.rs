//! What the kernels of the tests and the benchmarks share, on either kind of machine.

#![cfg_attr(not(feature = "std"), no_std)]
#![cfg_attr(target_arch = "nvptx64", feature(asm_experimental_arch))]

#[cfg(target_arch = "nvptx64")]
use core::arch::asm;

#[cfg(not(target_arch = "nvptx64"))]
use warpheap::device::{AtomicU64, Ordering};

/// The least that a handler can do, as in the programs of users who write their own.
#[cfg(target_arch = "nvptx64")]
#[panic_handler]
fn trap(_: &core::panic::PanicInfo<'_>) -> ! {
    // SAFETY: ends the kernel, and the host sees an error.
    unsafe { asm!("trap;", options(noreturn)) }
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
/// `counter` is valid, on a GPU in global memory, and only used atomically during this kernel.
#[inline(always)]
pub unsafe fn count(counter: *mut u64, amount: u64) -> u64 {
    #[cfg(not(target_arch = "nvptx64"))]
    // SAFETY: the caller's promise.
    let old = unsafe { AtomicU64::from_ptr(counter) }.fetch_add(amount, Ordering::Relaxed);
    #[cfg(target_arch = "nvptx64")]
    let old;
    // An address of any kind would keep registers all through a kernel's loop.
    #[cfg(target_arch = "nvptx64")]
    // SAFETY: the caller's promise.
    unsafe {
        core::arch::asm!(
            "{{ .reg .u64 at; cvta.to.global.u64 at, {1};",
            "atom.relaxed.gpu.global.add.u64 {0}, [at], {2}; }}",
            out(reg64) old,
            in(reg64) counter,
            in(reg64) amount,
            options(nostack),
        );
    }
    old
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
