//! One value on a thread's stack that any function can find. A GPU has no thread-local variables.

/// The start of such a value. It tells whether this thread's stack has one at that address.
#[derive(Debug)]
#[cfg_attr(test, derive(Clone, Copy))]
#[repr(transparent)]
pub(crate) struct Stamp(u64);

impl Stamp {
    pub const NONE: Self = Self(0);
}

pub(crate) use machine::{find, hide, show};

/// Not where it could never be found, nor if one is shown already, or on a GPU if it lies outside the stack, as it may in a future.
#[inline(always)]
pub(crate) fn can_show(stamp: core::ptr::NonNull<Stamp>) -> bool {
    machine::CAN_FIND
        && super::in_memory::may_be_on_stack(stamp.as_ptr().cast())
        && find().is_none()
}

/// An address on the stack is the same in each thread, so one word of shared memory names it for a block.
/// In a kernel that shows no value, that word holds anything. So it has the grid's number in it too, and
/// the stamp must match. `warpheap-build` and the C++ header declare the word.
#[cfg(all(target_arch = "nvptx64", warpheap_build))]
mod machine {
    use core::arch::asm;
    use core::ptr::NonNull;

    use super::Stamp;

    pub const CAN_FIND: bool = true;

    /// A stack has addresses of so many bits.
    const ADDRESS_BITS: u32 = 24;

    #[inline(always)]
    fn key() -> u64 {
        let grid: u64;
        // SAFETY: reads a register that never changes.
        unsafe { asm!("mov.u64 {}, %gridid;", out(reg64) grid, options(pure, nomem, nostack)) };
        (grid ^ 0x9e_3779_b97f) << ADDRESS_BITS
    }

    /// # Safety
    ///
    /// The stamp is on the stack, and stays there until [`hide`].
    #[inline(always)]
    pub unsafe fn show(stamp: NonNull<Stamp>) {
        // SAFETY: the caller's promise.
        unsafe {
            asm!(
                "{{ .reg .u64 at, both; cvta.to.local.u64 at, {0}; or.b64 both, at, {1};",
                "st.local.b64 [at], both; st.relaxed.cta.shared.b64 [warpheap_shown], both; }}",
                in(reg64) stamp.expose_provenance().get(),
                in(reg64) key(),
                options(nostack),
            );
        }
    }

    /// # Safety
    ///
    /// The stamp is valid.
    #[inline(always)]
    pub unsafe fn hide(stamp: NonNull<Stamp>) {
        // SAFETY: the caller's promise.
        unsafe { stamp.write_volatile(Stamp::NONE) }
    }

    #[inline(always)]
    pub fn find() -> Option<NonNull<Stamp>> {
        let (both, stamp, address): (u64, u64, usize);
        // SAFETY: with the key, a thread of this grid has had the address on its stack.
        unsafe {
            asm!("ld.relaxed.cta.shared.b64 {}, [warpheap_shown];", out(reg64) both, options(nostack));
            let at = both ^ key();
            if at >> ADDRESS_BITS != 0 {
                return None;
            }
            asm!(
                "ld.local.b64 {0}, [{2}]; cvta.local.u64 {1}, {2};",
                out(reg64) stamp,
                out(reg64) address,
                in(reg64) at,
                options(nostack),
            );
            let found = core::ptr::with_exposed_provenance_mut::<Stamp>(address);
            let found = found.byte_add(crate::platform::in_memory::stack_offset(found.cast()));
            (stamp == both).then(|| NonNull::new_unchecked(found))
        }
    }
}

#[cfg(all(not(target_arch = "nvptx64"), feature = "std"))]
mod machine {
    use core::cell::Cell;
    use core::ptr::NonNull;

    use super::Stamp;

    pub const CAN_FIND: bool = true;

    std::thread_local!(static SHOWN: Cell<Option<NonNull<Stamp>>> = const { Cell::new(None) });

    pub unsafe fn show(stamp: NonNull<Stamp>) {
        SHOWN.set(Some(stamp));
    }

    pub unsafe fn hide(_: NonNull<Stamp>) {
        SHOWN.set(None);
    }

    pub fn find() -> Option<NonNull<Stamp>> {
        SHOWN.get()
    }
}

/// Under Rust-CUDA, and on CPU threads without `std`, nothing is ever found.
#[cfg(not(any(
    all(target_arch = "nvptx64", warpheap_build),
    all(not(target_arch = "nvptx64"), feature = "std")
)))]
mod machine {
    use core::ptr::NonNull;

    use super::Stamp;

    pub const CAN_FIND: bool = false;

    pub unsafe fn show(_: NonNull<Stamp>) {}

    pub unsafe fn hide(_: NonNull<Stamp>) {}

    pub fn find() -> Option<NonNull<Stamp>> {
        None
    }
}
