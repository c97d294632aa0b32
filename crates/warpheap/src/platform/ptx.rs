//! NVIDIA GPUs from sm_70 on.
//!
//! Every atomic is inline PTX with its ordering and scope spelled out, because both LLVM and
//! libNVVM compile `core`'s read-modify-write atomics without their ordering.

use core::arch::asm;
use core::marker::PhantomData;
use core::ptr::NonNull;

use super::{
    BAD_FREE_IN_MAILBOX, Context, DATA_BEFORE_WORDS, HEADER_BEFORE_WORDS, Lanes,
    MAILBOX_BEFORE_WORDS, Order, SUPPLY_IN_MAILBOX, Update, abort, sealed::Sealed,
};

#[derive(Clone, Copy)]
pub(crate) struct Ptx<'a> {
    /// In the global state space.
    words: u64,
    /// How many words adaptors have taken before those. The compiler knows it. It leaves no padding,
    /// which would have a register to itself in all of a kernel that passes a context on.
    skipped: u64,
    data: *mut u8,
    heap: PhantomData<&'a ()>,
}

impl Ptx<'_> {
    /// # Safety
    ///
    /// `words` points to the heap's metadata in global memory, which follows its header.
    #[inline(always)]
    pub(crate) unsafe fn new(words: NonNull<u64>, _word_count: u32, data: *mut u8) -> Self {
        let global;
        // SAFETY: converts an address and touches no memory.
        unsafe {
            asm!(
                "cvta.to.global.u64 {}, {};",
                out(reg64) global,
                in(reg64) words.as_ptr().expose_provenance(),
                options(pure, nomem, nostack),
            );
        }
        Self { words: global, skipped: 0, data, heap: PhantomData }
    }

    /// A context for so many words, which end where this one's start.
    ///
    /// # Safety
    ///
    /// They are in the heap's region, and are used only atomically.
    #[inline(always)]
    pub(crate) unsafe fn words_before(self, count: u32) -> Self {
        Self { words: self.words - 8 * u64::from(count), ..self }
    }

    #[inline(always)]
    fn address(self, word: u32) -> u64 {
        self.words + u64::from(word) * 8
    }

    #[inline(always)]
    fn header_field(self, bytes_before_words: usize) -> *mut u8 {
        let offset = self.skipped * 8 + bytes_before_words as u64;
        let field;
        // SAFETY: the promise made to `new`. Without the zero, ptxas would keep the address in two registers.
        unsafe {
            asm!(
                "{{ .reg .b64 at; .reg .u32 zero; mov.u32 zero, %laneid; shr.u32 zero, zero, 5;",
                "mad.wide.u32 at, zero, 8, {}; sub.u64 at, at, {}; ld.global.b64 {}, [at]; }}",
                in(reg64) self.words,
                in(reg64) offset,
                out(reg64) field,
                options(nostack),
            )
        };
        field
    }
}

/// Runs one instruction and returns its result, the first operand.
macro_rules! instruction {
    ($template:expr, $result:ident $(, $class:ident $input:expr)*) => {{
        let result;
        // SAFETY: the contract of `Creation` keeps addresses inside the metadata and collective
        // calls matched. Without `nomem`, the compiler moves no memory access across this.
        unsafe { asm!($template, out($result) result, $(in($class) $input,)* options(nostack)) };
        result
    }};
}

macro_rules! atom {
    ($order:expr, $operation:literal, $($input:expr),*) => {
        match $order {
            Order::Relaxed => atom!(@ "relaxed", $operation, $($input),*),
            Order::Acquire => atom!(@ "acquire", $operation, $($input),*),
            Order::Release => atom!(@ "release", $operation, $($input),*),
            Order::AcqRel => atom!(@ "acq_rel", $operation, $($input),*),
        }
    };
    (@ $order:literal, $operation:literal, $($input:expr),*) => {
        instruction!(concat!("atom.", $order, ".gpu.global.", $operation), reg64 $(, reg64 $input)*)
    };
}

macro_rules! special_register {
    ($name:literal) => {{
        let value: u32;
        // SAFETY: reads a register and nothing else.
        unsafe {
            asm!(concat!("mov.u32 {}, ", $name, ";"), out(reg32) value, options(nomem, nostack));
        }
        value
    }};
}

impl Sealed for Ptx<'_> {
    #[inline(always)]
    fn crowd(self) -> u32 {
        let threads;
        // SAFETY: reads registers that never change. A product that wraps around is still a hint.
        unsafe {
            asm!(
                "{{ .reg .u32 a, b; mov.u32 a, %nctaid.x; mov.u32 b, %ntid.x; mul.lo.u32 a, a, b;",
                "mov.u32 b, %nctaid.y; mul.lo.u32 a, a, b; mov.u32 b, %ntid.y; mul.lo.u32 a, a, b;",
                "mov.u32 b, %nctaid.z; mul.lo.u32 a, a, b; mov.u32 b, %ntid.z; mul.lo.u32 {}, a, b; }}",
                out(reg32) threads,
                options(nomem, nostack),
            );
        }
        threads
    }

    #[inline(always)]
    fn header(self) -> usize {
        (self.words - self.skipped * 8) as usize - HEADER_BEFORE_WORDS
    }

    #[inline(always)]
    fn seat(self) -> u32 {
        let warp = special_register!("%warpid") * special_register!("%nsmid") + self.locality();
        (warp * 32 + self.lane()) % super::SEATS
    }

    #[inline(always)]
    fn company(self) -> u32 {
        self.lanes().0
    }

    #[inline(always)]
    fn rejoin(self, company: u32) {
        self.sync(Lanes(company));
    }

    #[inline(always)]
    fn gather(self) {
        if self.lanes() != Lanes::ALL {
            self.pause(0);
        }
    }

    #[inline(always)]
    fn send(self, word: u32, update: Update, operand: u64) -> Option<u64> {
        macro_rules! reduce {
            ($operation:literal) => {
                // SAFETY: the contract of `Creation` keeps the address inside the metadata.
                unsafe {
                    asm!(
                        concat!("red.relaxed.gpu.global.", $operation, " [{}], {};"),
                        in(reg64) self.address(word),
                        in(reg64) operand,
                        options(nostack),
                    )
                }
            };
        }
        match update {
            Update::Add => reduce!("add.u64"),
            Update::And => reduce!("and.b64"),
            Update::Or => reduce!("or.b64"),
            Update::Xor => reduce!("xor.b64"),
            Update::SignedMax => reduce!("max.s64"),
        }
        None
    }

    #[inline(always)]
    fn reread(self) -> Self {
        Self { data: self.header_field(DATA_BEFORE_WORDS), ..self }
    }

    #[inline(always)]
    fn prefetch(self, word: u32) {
        // SAFETY: only a hint.
        unsafe {
            asm!("prefetch.global.L2 [{}];", in(reg64) self.address(word), options(nomem, nostack))
        };
    }

    #[inline(always)]
    fn pause(self, nanoseconds: u32) {
        // SAFETY: sleeping has no precondition.
        unsafe { asm!("nanosleep.u32 {};", in(reg32) nanoseconds, options(nostack)) };
    }

    #[inline(always)]
    fn clock(self, _: u64) -> u64 {
        instruction!("mov.u64 {}, %globaltimer;", reg64)
    }

    #[inline(always)]
    fn supply(self) -> Self {
        let supply = self.header_field(MAILBOX_BEFORE_WORDS).wrapping_add(SUPPLY_IN_MAILBOX);
        // SAFETY: mapped host memory is global memory too.
        unsafe { Self::new(NonNull::new_unchecked(supply.cast()), 0, self.data) }
    }

    #[inline(always)]
    fn hear(self, word: u32) -> u64 {
        instruction!("ld.acquire.sys.global.b64 {}, [{}];", reg64, reg64 self.address(word))
    }

    #[inline(always)]
    fn tell(self, word: u32, value: u64) {
        // SAFETY: the contract of `Creation` keeps the address among the supply words.
        unsafe {
            asm!(
                "st.release.sys.global.b64 [{}], {}; fence.acq_rel.sys;",
                in(reg64) self.address(word),
                in(reg64) value,
                options(nostack),
            );
        }
    }

    #[inline(always)]
    fn reject_free(self, address: usize) -> ! {
        let mailbox = self.header_field(MAILBOX_BEFORE_WORDS);
        // SAFETY: the promise made to `new`.
        unsafe { tell_host(mailbox.add(BAD_FREE_IN_MAILBOX).cast(), address as u64) };
        abort("")
    }
}

impl Context for Ptx<'_> {
    #[inline(always)]
    fn data(self) -> *mut u8 {
        self.data
    }

    #[inline(always)]
    fn skip(self, words: u32) -> Self {
        Self { words: self.address(words), skipped: self.skipped + u64::from(words), ..self }
    }

    #[inline(always)]
    fn load(self, word: u32, order: Order) -> u64 {
        let address = self.address(word);
        if order == Order::Relaxed {
            instruction!("ld.relaxed.gpu.global.b64 {}, [{}];", reg64, reg64 address)
        } else {
            instruction!("ld.acquire.gpu.global.b64 {}, [{}];", reg64, reg64 address)
        }
    }

    #[inline(always)]
    fn store(self, word: u32, value: u64, order: Order) {
        let address = self.address(word);
        // SAFETY: the contract of `Creation` keeps the address inside the metadata.
        unsafe {
            if order == Order::Relaxed {
                asm!("st.relaxed.gpu.global.b64 [{}], {};", in(reg64) address, in(reg64) value);
            } else {
                asm!("st.release.gpu.global.b64 [{}], {};", in(reg64) address, in(reg64) value);
            }
        }
    }

    #[inline(always)]
    fn fetch_add(self, word: u32, value: u64, order: Order) -> u64 {
        atom!(order, "add.u64 {}, [{}], {};", self.address(word), value)
    }

    #[inline(always)]
    fn fetch_and(self, word: u32, bits: u64, order: Order) -> u64 {
        atom!(order, "and.b64 {}, [{}], {};", self.address(word), bits)
    }

    #[inline(always)]
    fn fetch_or(self, word: u32, bits: u64, order: Order) -> u64 {
        atom!(order, "or.b64 {}, [{}], {};", self.address(word), bits)
    }

    #[inline(always)]
    fn fetch_xor(self, word: u32, bits: u64, order: Order) -> u64 {
        atom!(order, "xor.b64 {}, [{}], {};", self.address(word), bits)
    }

    #[inline(always)]
    fn fetch_min(self, word: u32, value: u64, order: Order) -> u64 {
        atom!(order, "min.u64 {}, [{}], {};", self.address(word), value)
    }

    #[inline(always)]
    fn swap(self, word: u32, value: u64, order: Order) -> u64 {
        atom!(order, "exch.b64 {}, [{}], {};", self.address(word), value)
    }

    #[inline(always)]
    fn compare_exchange(self, word: u32, expected: u64, new: u64, order: Order) -> Result<(), u64> {
        let found: u64 =
            atom!(order, "cas.b64 {}, [{}], {}, {};", self.address(word), expected, new);
        if found == expected { Ok(()) } else { Err(found) }
    }

    #[inline(always)]
    fn fence(self, order: Order) {
        if order != Order::Relaxed {
            // SAFETY: a fence has no precondition.
            unsafe { asm!("fence.acq_rel.gpu;", options(nostack)) };
        }
    }

    #[inline(always)]
    fn locality(self) -> u32 {
        special_register!("%smid")
    }

    #[inline(always)]
    fn thread(self) -> u64 {
        grid_position().unwrap_or(0)
    }

    #[inline(always)]
    fn lane(self) -> u32 {
        let lane = special_register!("%laneid");
        // SAFETY: a warp has 32 lanes.
        unsafe { core::hint::assert_unchecked(lane < 32) };
        lane
    }

    #[inline(always)]
    #[track_caller]
    fn lanes(self) -> Lanes {
        // Inline assembly is not convergent, so the compiler could hoist equal copies of this out
        // of two branches and join lanes that run different code. The unused operand prevents it.
        let caller = core::panic::Location::caller();
        let site = (caller.file().len() as u32) << 24 ^ caller.column() << 16 ^ caller.line();
        // `activemask` is only a snapshot, so everything after it names that mask explicitly.
        Lanes(instruction!("activemask.b32 {}; // {}", reg32, reg32 site)).seen_by(self.lane())
    }

    #[inline(always)]
    fn peers(self, lanes: Lanes, key: u32) -> Lanes {
        // Two matches, because one takes twice as long for each distinct 64-bit value.
        let same_heap = Lanes(
            instruction!("match.any.sync.b64 {}, {}, {};", reg32, reg64 self.words, reg32 lanes.0),
        );
        same_heap
            & Lanes(instruction!("match.any.sync.b32 {}, {}, {};", reg32, reg32 key, reg32 lanes.0))
    }

    #[inline(always)]
    fn ballot(self, lanes: Lanes, vote: bool) -> Lanes {
        Lanes(instruction!(
            "{{ .reg .pred vote; setp.ne.u32 vote, {1}, 0; vote.sync.ballot.b32 {0}, vote, {2}; }}",
            reg32, reg32 u32::from(vote), reg32 lanes.0
        )) & lanes
    }

    #[inline(always)]
    fn shuffle(self, lanes: Lanes, value: u32, from: u32) -> u32 {
        instruction!("shfl.sync.idx.b32 {}, {}, {}, 31, {};", reg32, reg32 value, reg32 from, reg32 lanes.0)
    }

    #[inline(always)]
    fn sync(self, lanes: Lanes) {
        // SAFETY: the contract of `Creation` has every one of `lanes` arrive.
        unsafe { asm!("bar.warp.sync {};", in(reg32) lanes.0, options(nostack)) };
    }
}

/// The thread's index in its grid.
#[inline(always)]
pub(crate) fn grid_position() -> Option<u64> {
    let next =
        |sum: u64, base: u32, digit: u32| sum.wrapping_mul(base.into()).wrapping_add(digit.into());
    let sum = special_register!("%ctaid.z").into();
    let sum = next(sum, special_register!("%nctaid.y"), special_register!("%ctaid.y"));
    let sum = next(sum, special_register!("%nctaid.x"), special_register!("%ctaid.x"));
    let sum = next(sum, special_register!("%ntid.z"), special_register!("%tid.z"));
    let sum = next(sum, special_register!("%ntid.y"), special_register!("%tid.y"));
    Some(next(sum, special_register!("%ntid.x"), special_register!("%tid.x")))
}

/// `dividend / divisor`, for numbers up to 2^20, in a third of the instructions.
///
/// Adding a half keeps the real quotient `0.5 / divisor` away from any integer. The reciprocal and
/// the product are each off by at most one part in 2^23, which moves it by half of that.
#[inline(always)]
pub(crate) fn divide_small(dividend: u32, divisor: u32) -> u32 {
    let quotient;
    // SAFETY: arithmetic on registers.
    unsafe {
        asm!(
            "{{ .reg .f32 real; rcp.approx.ftz.f32 real, {2}; mul.rn.f32 real, real, {1};",
            "cvt.rzi.u32.f32 {0}, real; }}",
            out(reg32) quotient,
            in(reg32) dividend as f32 + 0.5,
            in(reg32) divisor as f32,
            options(pure, nomem, nostack),
        );
    }
    quotient
}

/// Reads two words that only change between launches. The compiler takes them for constants, so a
/// kernel reads them once however many calls need them.
///
/// # Safety
///
/// `pair` is valid, and aligned to its size.
#[inline(always)]
pub(crate) unsafe fn read_settings(pair: *const [u64; 2]) -> [u64; 2] {
    let (first, second);
    // SAFETY: the caller's promise.
    unsafe {
        asm!(
            "{{ .reg .u64 at; cvta.to.global.u64 at, {2}; ld.global.v2.b64 {{{0}, {1}}}, [at]; }}",
            out(reg64) first,
            out(reg64) second,
            in(reg64) pair.expose_provenance(),
            options(pure, nomem, nostack),
        );
    }
    [first, second]
}

/// Writes a word of host-mapped memory, so that it arrives even if the kernel then traps.
///
/// # Safety
///
/// `word` is valid and aligned.
#[inline(always)]
pub(crate) unsafe fn tell_host(word: *mut u64, value: u64) {
    // SAFETY: the caller's promise.
    unsafe {
        asm!(
            "st.relaxed.sys.b64 [{}], {};",
            "fence.acq_rel.sys;",
            in(reg64) word,
            in(reg64) value,
            options(nostack),
        );
    }
}

/// Raises a flag that the host reads after a trap. `warpheap-build` knows the store by its comment,
/// and puts it off until this grid does trap.
///
/// # Safety
///
/// As for [`tell_host`].
#[inline(always)]
pub(crate) unsafe fn blame_next_trap(flag: *mut u64) {
    // SAFETY: the caller's promise.
    unsafe {
        asm!(
            "st.relaxed.sys.b64 [{0}], 1; fence.acq_rel.sys; // warpheap blames a trap: {0}",
            in(reg64) flag,
            options(nostack),
        );
    }
}
