//! One value on a thread's stack that any function can find. A GPU has no thread-local variables.

/// The start of such a value. It tells whether this thread's stack has one at that address.
#[derive(Debug)]
#[repr(transparent)]
pub(crate) struct Stamp(u64);

impl Stamp {
    pub const NONE: Self = Self(0);
}

pub(crate) use machine::{find, hide, show};

/// Not if one is shown already, or on a GPU if it lies outside the stack, as it may in a future.
#[inline(always)]
pub(crate) fn can_show(stamp: core::ptr::NonNull<Stamp>) -> bool {
    super::in_memory::may_be_on_stack(stamp.as_ptr().cast()) && find().is_none()
}

/// An address on the stack is the same in each thread, so one word of shared memory names it for a block.
/// In a kernel that shows no value, that word holds anything. So it has the grid's number in it too, and
/// the stamp must match.
#[cfg(target_arch = "nvptx64")]
mod machine {
    use core::arch::asm;
    use core::ptr::NonNull;

    use super::Stamp;

    /// A stack has addresses of so many bits.
    const ADDRESS_BITS: u32 = 24;

    /// The word's address. Each copy of this would have a word of its own.
    #[inline(never)]
    fn word() -> u32 {
        let address;
        // SAFETY: touches no memory.
        unsafe {
            asm!(
                "{{ .shared .align 8 .b64 scratch_of_block; mov.u32 {}, scratch_of_block; }}",
                out(reg32) address,
                options(pure, nomem, nostack),
            );
        }
        address
    }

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
                "st.local.b64 [at], both; st.relaxed.cta.shared.b64 [{2}], both; }}",
                in(reg64) stamp.expose_provenance().get(),
                in(reg64) key(),
                in(reg32) word(),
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
            asm!("ld.relaxed.cta.shared.b64 {}, [{}];", out(reg64) both, in(reg32) word(), options(nostack));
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
        }
        NonNull::new(core::ptr::with_exposed_provenance_mut(address)).filter(|_| stamp == both)
    }
}

#[cfg(all(not(target_arch = "nvptx64"), feature = "std"))]
mod machine {
    use core::cell::Cell;
    use core::ptr::NonNull;

    use super::Stamp;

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

/// Without `std`, CPU threads find nothing.
#[cfg(all(not(target_arch = "nvptx64"), not(feature = "std")))]
mod machine {
    use core::ptr::NonNull;

    use super::Stamp;

    pub unsafe fn show(_: NonNull<Stamp>) {}

    pub unsafe fn hide(_: NonNull<Stamp>) {}

    pub fn find() -> Option<NonNull<Stamp>> {
        None
    }
}
