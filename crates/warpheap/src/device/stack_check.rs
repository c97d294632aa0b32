//! Tells an overrun of the stack from other faults. `warpheap-build` puts the check in each function of
//! a kernel whose stack the driver cannot size.
//!
//! A GPU faults at any access beyond a thread's stack, but reports only an illegal address, and a kernel
//! cannot ask where its stack ends. So the first thread to reach a new depth touches the stack a little
//! further down, and has a flag raised for the host meanwhile. If the flag stays, that was the fault.

use core::arch::asm;
use core::mem::MaybeUninit;

use super::{AtomicU32, AtomicU64, Ordering, thread_index};
use crate::heap::bound_mailbox;
use crate::platform::tell_host;

/// For the registers that the next function saves, before its own check.
const MARGIN: usize = 256;

/// The lowest stack pointer that has passed. Every thread's stack has the same addresses.
static REACHED: AtomicU64 = AtomicU64::new(u64::MAX);

#[unsafe(no_mangle)]
extern "C" fn warpheap_check_stack() {
    let (pointer, reached): (u64, u64);
    // SAFETY: reads a register, and a word of which any earlier value will do.
    unsafe {
        asm!(
            "stacksave.u64 {0}; cvta.to.global.u64 {1}, {2}; ld.global.u64 {1}, [{1}];",
            out(reg64) pointer,
            out(reg64) reached,
            in(reg64) REACHED.as_ptr().expose_provenance(),
            options(nomem, nostack),
        );
    }
    if pointer < reached {
        probe(pointer);
    }
}

/// The margin is this function's frame, so that ptxas counts it where it does size the stack.
#[cold]
#[inline(never)]
fn probe(pointer: u64) {
    // There is one flag.
    static IS_TAKEN: AtomicU32 = AtomicU32::new(0);
    loop {
        // Acquiring also drops the old value from this processor's cache.
        if pointer >= REACHED.load(Ordering::Acquire) {
            return;
        }
        if IS_TAKEN.load(Ordering::Relaxed) == 0 && IS_TAKEN.swap(1, Ordering::Acquire) == 0 {
            break;
        }
        // SAFETY: sleeping has no precondition.
        unsafe { asm!("nanosleep.u32 1000;", options(nostack)) };
    }
    let mut margin = MaybeUninit::<[u8; MARGIN]>::uninit();
    // SAFETY: the promise made in binding keeps the mailbox alive, and the bytes are this function's.
    unsafe {
        if let Some(mailbox) = bound_mailbox() {
            let flag = (*mailbox).probing_thread.as_ptr();
            tell_host(flag, thread_index() as u64 + 1);
            // The flag's new value comes from the stack, so it cannot arrive before the fault.
            let mut zero = 0;
            asm!(
                "st.volatile.b8 [{1}], {0}; ld.volatile.u8 {0}, [{1}];",
                inout(reg64) zero,
                in(reg64) margin.as_mut_ptr(),
                options(nostack),
            );
            tell_host(flag, zero);
        }
    }
    REACHED.fetch_min(pointer, Ordering::Relaxed);
    IS_TAKEN.store(0, Ordering::Release);
}
