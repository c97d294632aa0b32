//! PTX's atomic instructions, with each of Rust's orderings, for any address.
//!
//! `SeqCst` is a `fence.sc` and then the strongest other ordering, as in NVIDIA's mapping of C++.

use core::arch::asm;
use core::sync::atomic::Ordering::{self, AcqRel, Acquire, Relaxed, Release, SeqCst};

/// A memory fence among the threads of this GPU. It panics if `order` is `Relaxed`.
#[inline(always)]
#[track_caller]
pub fn fence(order: Ordering) {
    // SAFETY: a fence has no precondition.
    unsafe {
        match order {
            Relaxed => panic!("there is no such thing as a relaxed fence"),
            Acquire | Release | AcqRel => asm!("fence.acq_rel.gpu;", options(nostack)),
            _ => asm!("fence.sc.gpu;", options(nostack)),
        }
    }
}

/// Whether an address is on the thread's stack. No other thread can reach that, and atomic
/// instructions fault there.
#[inline(always)]
fn is_private<T>(place: *mut T) -> bool {
    let answer: u32;
    // SAFETY: looks at the address alone.
    unsafe {
        asm!(
            "{{ .reg .pred p; isspacep.local p, {1}; selp.u32 {0}, 1, 0, p; }}",
            out(reg32) answer,
            in(reg64) place.expose_provenance(),
            options(pure, nomem, nostack),
        );
    }
    answer != 0
}

/// The ordering that is left for the instruction itself.
#[inline(always)]
fn after_any_fence(order: Ordering, strongest: Ordering) -> Ordering {
    if !matches!(order, SeqCst) {
        return order;
    }
    fence(SeqCst);
    strongest
}

/// A module of functions on a word. Each needs `place` to be valid, aligned and, while other
/// threads use it, used only atomically.
macro_rules! instructions {
    ($module:ident, $word:ident, $class:ident, $bits:literal) => {
        pub mod $module {
            use super::*;

            #[inline(always)]
            #[track_caller]
            pub unsafe fn load(place: *mut $word, order: Ordering) -> $word {
                assert!(!matches!(order, Release | AcqRel), "a load cannot release");
                let value;
                // SAFETY: the caller's promise.
                unsafe {
                    if is_private(place) {
                        return place.read();
                    }
                    let at = place.expose_provenance();
                    match after_any_fence(order, Acquire) {
                        Relaxed => asm!(concat!("ld.relaxed.gpu.b", $bits, " {}, [{}];"), out($class) value, in(reg64) at, options(nostack)),
                        _ => asm!(concat!("ld.acquire.gpu.b", $bits, " {}, [{}];"), out($class) value, in(reg64) at, options(nostack)),
                    }
                }
                value
            }

            #[inline(always)]
            #[track_caller]
            pub unsafe fn store(place: *mut $word, value: $word, order: Ordering) {
                assert!(!matches!(order, Acquire | AcqRel), "a store cannot acquire");
                // SAFETY: the caller's promise.
                unsafe {
                    if is_private(place) {
                        return place.write(value);
                    }
                    let at = place.expose_provenance();
                    match after_any_fence(order, Release) {
                        Relaxed => asm!(concat!("st.relaxed.gpu.b", $bits, " [{}], {};"), in(reg64) at, in($class) value, options(nostack)),
                        _ => asm!(concat!("st.release.gpu.b", $bits, " [{}], {};"), in(reg64) at, in($class) value, options(nostack)),
                    }
                }
            }

            update!($word, $class, swap(new), concat!("exch.b", $bits, " {}, [{}], {};"), |_| new);
            update!($word, $class, add(more), concat!("add.u", $bits, " {}, [{}], {};"), |old| $word::wrapping_add(old, more));
            update!($word, $class, and(bits), concat!("and.b", $bits, " {}, [{}], {};"), |old| old & bits);
            update!($word, $class, or(bits), concat!("or.b", $bits, " {}, [{}], {};"), |old| old | bits);
            update!($word, $class, xor(bits), concat!("xor.b", $bits, " {}, [{}], {};"), |old| old ^ bits);
            update!($word, $class, max(other), concat!("max.u", $bits, " {}, [{}], {};"), |old| other.max(old));
            update!($word, $class, min(other), concat!("min.u", $bits, " {}, [{}], {};"), |old| other.min(old));
            update!($word, $class, swap_if(expected, new), concat!("cas.b", $bits, " {}, [{}], {}, {};"), |old| if old == expected { new } else { old });
        }
    };
}

/// A read-modify-write: its instruction, and what that computes.
macro_rules! update {
    ($word:ident, $class:ident, $name:ident($($operand:ident),+), $instruction:expr, $effect:expr) => {
        #[inline(always)]
        pub unsafe fn $name(place: *mut $word, $($operand: $word,)+ order: Ordering) -> $word {
            let old;
            // SAFETY: the caller's promise.
            unsafe {
                if is_private(place) {
                    let effect = $effect;
                    return place.replace(effect(place.read()));
                }
                let at = place.expose_provenance();
                match after_any_fence(order, AcqRel) {
                    Relaxed => asm!(concat!("atom.relaxed.gpu.", $instruction), out($class) old, in(reg64) at, $(in($class) $operand,)+ options(nostack)),
                    Acquire => asm!(concat!("atom.acquire.gpu.", $instruction), out($class) old, in(reg64) at, $(in($class) $operand,)+ options(nostack)),
                    Release => asm!(concat!("atom.release.gpu.", $instruction), out($class) old, in(reg64) at, $(in($class) $operand,)+ options(nostack)),
                    _ => asm!(concat!("atom.acq_rel.gpu.", $instruction), out($class) old, in(reg64) at, $(in($class) $operand,)+ options(nostack)),
                }
            }
            old
        }
    };
}

instructions!(narrow, u32, reg32, "32");
instructions!(wide, u64, reg64, "64");

/// One ordering that covers both outcomes of a comparison, since its instruction has only one.
#[inline(always)]
#[track_caller]
pub fn covering(success: Ordering, failure: Ordering) -> Ordering {
    match (success, failure) {
        (_, Release | AcqRel) => panic!("a failed comparison cannot release"),
        (_, Relaxed) | (AcqRel | SeqCst, Acquire) => success,
        (Release, Acquire) => AcqRel,
        _ => failure,
    }
}
