//! The most bytes that a GPU moves with one instruction. The compiler would split a copy of them.

#[cfg(target_arch = "nvptx64")]
use core::arch::asm;
use core::mem::MaybeUninit;

/// Its addresses are multiples of its size, with exposed provenance.
#[derive(Clone, Copy)]
#[repr(C)]
pub(crate) struct Chunk(MaybeUninit<u64>, MaybeUninit<u64>);

impl Chunk {
    pub const ZERO: Self = Self::of([0; 2]);

    #[inline(always)]
    pub const fn of([low, high]: [u64; 2]) -> Self {
        Self(MaybeUninit::new(low), MaybeUninit::new(high))
    }

    /// # Safety
    ///
    /// All of its bytes have been written.
    #[inline(always)]
    pub unsafe fn words(self) -> [u64; 2] {
        // SAFETY: the caller's promise.
        unsafe { [self.0.assume_init(), self.1.assume_init()] }
    }
}

#[cfg(target_arch = "nvptx64")]
impl Chunk {
    #[inline(always)]
    pub unsafe fn load(address: usize) -> Self {
        let (low, high);
        // SAFETY: the caller's promise.
        unsafe {
            asm!("ld.v2.b64 {{{}, {}}}, [{}];", out(reg64) low, out(reg64) high, in(reg64) address, options(readonly, nostack))
        };
        Self(low, high)
    }

    #[inline(always)]
    pub unsafe fn store(self, address: usize) {
        // SAFETY: the caller's promise.
        unsafe {
            asm!("st.v2.b64 [{}], {{{}, {}}};", in(reg64) address, in(reg64) self.0, in(reg64) self.1, options(nostack))
        };
    }

    /// Asks for memory that will soon be read.
    #[inline(always)]
    pub fn prefetch(address: usize) {
        // SAFETY: only a hint.
        unsafe { asm!("prefetch.L1 [{}];", in(reg64) address, options(nomem, nostack)) };
    }
}

#[cfg(not(target_arch = "nvptx64"))]
impl Chunk {
    #[inline(always)]
    pub unsafe fn load(address: usize) -> Self {
        // SAFETY: the caller's promise.
        unsafe { core::ptr::with_exposed_provenance::<Self>(address).read() }
    }

    #[inline(always)]
    pub unsafe fn store(self, address: usize) {
        // SAFETY: the caller's promise.
        unsafe { core::ptr::with_exposed_provenance_mut::<Self>(address).write(self) }
    }

    /// A CPU does that by itself.
    #[inline(always)]
    pub fn prefetch(_address: usize) {}
}
