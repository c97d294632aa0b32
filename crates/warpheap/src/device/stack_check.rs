//! Tells an overrun of the stack from other faults. `warpheap-build` puts the check in each function
//! that makes calls, in a kernel whose stack the driver cannot size.
//!
//! A GPU faults at any access beyond a thread's stack, but reports only an illegal address. So a thread
//! whose next call may leave the stack that the build asked for first leaves its index for the host.
//! It then goes on, since the program may have raised the limit further.

use core::arch::asm;

use super::{AtomicU64, Ordering, thread_index};
use crate::heap::bound_mailbox;
use crate::platform::tell_host;

#[unsafe(no_mangle)]
extern "C" fn warpheap_check_stack() {
    let (pointer, floor): (u64, u64);
    // SAFETY: reads a register, and a constant that `warpheap-build` fills in for each function.
    unsafe {
        asm!(
            "stacksave.u64 {}; mov.u64 {}, WARPHEAP_STACK_FLOOR;",
            out(reg64) pointer,
            out(reg64) floor,
            options(nomem, nostack),
        );
    }
    if pointer < floor {
        tell_of_depth();
    }
}

/// Once in a launch, since the host's memory is slow to reach.
#[cold]
#[inline(never)]
fn tell_of_depth() {
    static TOLD_IN: AtomicU64 = AtomicU64::new(u64::MAX);
    let launch;
    // SAFETY: reads a register and nothing else.
    unsafe { asm!("mov.u64 {}, %gridid;", out(reg64) launch, options(nomem, nostack)) };
    if TOLD_IN.load(Ordering::Relaxed) != launch
        && let Some(mailbox) = bound_mailbox()
    {
        let thread = (thread_index() as u64).wrapping_add(1);
        // SAFETY: the promise made in binding keeps the mailbox alive.
        unsafe { tell_host((*mailbox).deep_thread.as_ptr(), thread) };
        // Only once the host has been told may the others keep quiet.
        TOLD_IN.store(launch, Ordering::Relaxed);
    }
}
