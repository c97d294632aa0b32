//! What contexts themselves are built on, for either kind of machine.

#[cfg(target_arch = "nvptx64")]
use core::arch::asm;

/// The position of the highest set bit; `u32::MAX` for zero. For a GPU the compiler takes four instructions.
#[inline(always)]
pub(crate) fn highest_bit(bits: u32) -> u32 {
    #[cfg(not(target_arch = "nvptx64"))]
    let position = bits.checked_ilog2().unwrap_or(u32::MAX);
    #[cfg(target_arch = "nvptx64")]
    let position;
    #[cfg(target_arch = "nvptx64")]
    // SAFETY: arithmetic on registers.
    unsafe {
        asm!("bfind.u32 {}, {};", out(reg32) position, in(reg32) bits, options(pure, nomem, nostack))
    };
    position
}

/// Ends the kernel with an error.
#[cfg(target_arch = "nvptx64")]
#[inline(always)]
pub(crate) fn abort(_reason: impl core::fmt::Display) -> ! {
    // SAFETY: execution does not go on.
    unsafe { asm!("trap;", options(noreturn, nostack)) }
}

#[cfg(not(target_arch = "nvptx64"))]
pub(crate) fn abort(reason: impl core::fmt::Display) -> ! {
    panic!("{reason}")
}
