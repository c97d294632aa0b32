use core::cell::UnsafeCell;
use core::marker::PhantomPinned;

/// A field for structs that rare paths keep in the thread's own memory, and read anew for each use.
///
/// A kernel takes the registers of its hungriest path, however rarely that runs, and those of a
/// caller and its callee add up. The compiler would keep all that it can in registers. This field
/// takes away its right to assume that a borrowed struct stays as it is across an atomic.
#[derive(Default)]
pub(crate) struct InMemory(UnsafeCell<()>, PhantomPinned);

/// Makes the compiler keep a value in memory from here on. If it is lent, it needs an [`InMemory`] field.
#[inline(always)]
pub(crate) fn keep_in_memory<T>(value: &mut T) {
    #[cfg(target_arch = "nvptx64")]
    // SAFETY: no instruction. The compiler must assume that every later atomic changes the value.
    unsafe {
        core::arch::asm!("// {}", in(reg64) &raw mut *value, options(nostack))
    };
    _ = value;
}

/// Only a GPU can rule that out.
#[inline(always)]
pub(crate) fn may_be_on_stack(address: *const u8) -> bool {
    #[cfg(not(target_arch = "nvptx64"))]
    let (holds, _) = (true, address);
    #[cfg(target_arch = "nvptx64")]
    // SAFETY: looks only at the address.
    let holds = unsafe {
        unsafe extern "C" {
            #[link_name = "llvm.nvvm.isspacep.local"]
            fn is_on_stack(address: *const u8) -> bool;
        }
        is_on_stack(address)
    };
    holds
}

/// Zero. LLVM applies what it assumes of an address only to sums with it.
///
/// # Safety
///
/// `address` is in the thread's stack.
#[cfg(target_arch = "nvptx64")]
#[inline(always)]
pub(super) unsafe fn stack_offset(address: *const u8) -> usize {
    let zero: usize;
    // SAFETY: the caller's promise.
    unsafe {
        let holds = may_be_on_stack(address);
        // LLVM drops an assumption whose condition has no other use.
        core::arch::asm!("mov.u64 {}, 0; // {}", out(reg64) zero, in(reg32) u32::from(holds), options(nomem, nostack));
        core::hint::assert_unchecked(holds);
    }
    zero
}

/// A value that the compiler knows nothing of, so that it works out nothing from it ahead of time.
#[inline(always)]
pub(crate) fn opaque(mut value: u32) -> u32 {
    #[cfg(target_arch = "nvptx64")]
    // SAFETY: no instruction.
    unsafe {
        core::arch::asm!("// {}", inout(reg32) value, options(nomem, nostack))
    };
    _ = &mut value;
    value
}

/// Zero, worked out from a number that changes in a loop.
///
/// ptxas sees through [`opaque`]. It would compute before the loop, and keep in registers, all that
/// follows from values that stay the same. It cannot do that with those that this is added to.
#[inline(always)]
pub(crate) fn late_zero(changing: u32) -> u32 {
    // No square has this bit.
    opaque(opaque(changing).wrapping_mul(changing) & 2)
}

/// Zero, which ptxas does not know before this point. It would otherwise use a word that is still on
/// its way before a fence, and so wait for one after the other.
#[inline(always)]
pub(crate) fn zero_from_here() -> u32 {
    #[cfg(not(target_arch = "nvptx64"))]
    let time = 0u32;
    #[cfg(target_arch = "nvptx64")]
    let time: u32;
    #[cfg(target_arch = "nvptx64")]
    // SAFETY: reads a register and nothing else.
    unsafe {
        core::arch::asm!("mov.u32 {}, %clock;", out(reg32) time, options(nostack))
    };
    late_zero(time)
}

/// Makes a function that is not inlined, and all that it calls, save the registers that they use.
///
/// ptxas otherwise gives each function in a chain of calls registers of its own, on top of the
/// kernel's. A function whose address is taken must keep to the standard calling convention, so a
/// kernel then needs only as many as its hungriest function.
///
/// A kernel that takes any address gets a copy of every such function. Those that allocate say `here`,
/// so that a program has them only if it calls them. ptxas also needs that of one: it starts with a
/// kernel that takes an address, and forgets the functions that this lacks. The others' addresses are
/// taken where no kernel leads, so that a kernel which only frees stays small.
macro_rules! use_standard_calls {
    (here: $function:expr) => {
        #[cfg(target_arch = "nvptx64")]
        #[expect(clippy::pointers_in_nomem_asm_block, reason = "nothing reads through it")]
        // SAFETY: no instruction.
        unsafe {
            core::arch::asm!("// {}", in(reg64) $function as *const (), options(nomem, nostack))
        };
    };
    ($function:ident::<$($type:ident: $bound:path),*>) => {
        #[cfg(target_arch = "nvptx64")]
        {
            fn address<$($type: $bound),*>() -> *const () {
                $function::<$($type),*> as *const ()
            }
            // SAFETY: no instruction.
            unsafe { core::arch::asm!("// {}", sym address::<$($type),*>, options(nomem, nostack)) };
        }
    };
}
pub(crate) use use_standard_calls;
