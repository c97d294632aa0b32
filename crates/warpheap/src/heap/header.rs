//! The first bytes of a region: written between launches, and only read during them.

use core::cell::UnsafeCell;
use core::marker::PhantomData;
use core::mem::offset_of;
use core::ptr;
use core::sync::atomic::AtomicU64;

use bytemuck::{Pod, Zeroable};

use super::PanicRecord;
use crate::platform::{
    BAD_FREE_IN_MAILBOX, DATA_BEFORE_WORDS, MAILBOX_BEFORE_WORDS, read_settings,
};
use crate::policy::{Alignment, Creation, Fingerprint, REGION_ALIGN};

#[derive(Clone, Copy)]
#[repr(C, align(16))]
pub(crate) struct Header {
    /// This field, `mailbox_address` and `magic` keep their places in every version, so that a
    /// mismatch between versions can be reported too.
    seal: u64,
    data_address: usize,
    geometry: [u8; 128],
    mailbox_address: usize,
    data_bytes: usize,
    word_count: u64,
    /// [`MAGIC`], mixed with the mailbox's address.
    magic: u64,
}

/// The tally of refusals takes the last words before the metadata.
pub(crate) const TALLY_WORDS: u32 = 2;
const MAGIC: u64 = u64::from_le_bytes(*b"warpheap");

// SAFETY: only integers, and the assertion below rules out padding.
unsafe impl Zeroable for Header {}
// SAFETY: as for `Zeroable`.
unsafe impl Pod for Header {}
static_assertions::const_assert_eq!(size_of::<Header>(), 6 * 8 + 128);
// A placed heap has its mailbox here too, up to the record of a panic.
static_assertions::const_assert!(
    size_of::<Header>() + offset_of!(Mailbox, panic) + 8 * TALLY_WORDS as usize <= REGION_ALIGN
);

impl Header {
    pub fn new<C: Creation, A: Alignment>(
        geometry: &C::Geometry,
        word_count: u32,
        data: core::ops::Range<usize>,
        mailbox_address: usize,
    ) -> Self {
        let mut header = Self {
            seal: Self::seal_of::<C, A>(data.start, geometry),
            data_address: data.start,
            mailbox_address,
            data_bytes: data.len(),
            word_count: word_count.into(),
            magic: MAGIC ^ mailbox_address as u64,
            ..Self::zeroed()
        };
        header.geometry[..size_of_val(geometry)].copy_from_slice(bytemuck::bytes_of(geometry));
        header
    }

    /// The policies' fingerprint, mixed with the fields that every call needs. A kernel that
    /// checks it has loaded them all in one trip to memory, not one for the check and one after.
    #[inline(always)]
    fn seal_of<C: Creation, A: Alignment>(data_address: usize, geometry: &C::Geometry) -> u64 {
        // Not a loop, which would keep the geometry in memory until too late in some kernels.
        macro_rules! mix {
            ($($word:literal)*) => {
                data_address as u64 $(^ if size_of::<C::Geometry>() / 8 > $word {
                    // SAFETY: within the geometry, which has no padding.
                    unsafe { ptr::from_ref(geometry).cast::<u64>().add($word).read_unaligned() }
                } else {
                    0
                })*
            };
        }
        let fields = mix!(0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15);
        fields ^ const { Self::fingerprint_of::<C, A>() }
    }

    const fn fingerprint_of<C: Creation, A: Alignment>() -> u64 {
        assert!(size_of::<C::Geometry>() <= 128, "a policy's geometry may take at most 128 bytes");
        assert!(
            align_of::<C::Geometry>() <= 16,
            "a policy's geometry may be aligned to at most 16"
        );
        // From `build.rs`.
        let layout = Fingerprint::of(env!("WARPHEAP_LAYOUT"));
        layout.wrapping(C::FINGERPRINT).with(A::BYTES as u64).bits()
    }
}

/// A header, as the users of its heap read it.
#[derive(Clone, Copy)]
pub(super) struct HeaderRef<'a> {
    start: *const [u64; 2],
    header: PhantomData<&'a Header>,
}

impl HeaderRef<'_> {
    /// # Safety
    ///
    /// The caller can reach that many bytes there, for as long as this lives. No kernel is running
    /// while they are written, and on a CPU they are written atomically.
    #[inline(always)]
    pub unsafe fn new(header: *const Header) -> Self {
        Self { start: header.cast(), header: PhantomData }
    }

    #[inline(always)]
    pub fn address(self) -> usize {
        self.start.expose_provenance()
    }

    #[inline(always)]
    fn word(self, offset: usize) -> u64 {
        // SAFETY: the promise made to `new`.
        unsafe { read_settings(self.start.add(offset / 16))[offset / 8 % 2] }
    }

    #[inline(always)]
    pub fn data_address(self) -> usize {
        self.word(offset_of!(Header, data_address)) as usize
    }

    #[inline(always)]
    pub fn data_bytes(self) -> usize {
        self.word(offset_of!(Header, data_bytes)) as usize
    }

    #[inline(always)]
    pub fn word_count(self) -> u32 {
        self.word(offset_of!(Header, word_count)) as u32
    }

    #[inline(always)]
    pub fn mailbox(self) -> *mut Mailbox {
        ptr::with_exposed_provenance_mut(self.word(offset_of!(Header, mailbox_address)) as usize)
    }

    /// The mailbox, unless these bytes were never set up as a header.
    #[inline(always)]
    pub fn proven_mailbox(self) -> Option<*mut Mailbox> {
        let mailbox = self.mailbox();
        (self.word(offset_of!(Header, magic)) ^ mailbox.addr() as u64 == MAGIC).then_some(mailbox)
    }

    #[inline(always)]
    pub fn geometry<C: Creation>(self) -> C::Geometry {
        macro_rules! read {
            ($($word:literal)*) => {[$(if size_of::<C::Geometry>() > 8 * $word {
                self.word(offset_of!(Header, geometry) + 8 * $word)
            } else {
                0
            }),*]};
        }
        let words: [u64; 16] = read!(0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15);
        // SAFETY: any bytes are a geometry, and `seal_of` checks its size.
        unsafe { words.as_ptr().cast::<C::Geometry>().read_unaligned() }
    }

    /// Whether the host wrote this geometry, for these policies.
    #[inline(always)]
    pub fn is_sealed<C: Creation, A: Alignment>(self, geometry: &C::Geometry) -> bool {
        self.word(offset_of!(Header, seal))
            == Header::seal_of::<C, A>(self.data_address(), geometry)
    }
}

/// What kernels tell the host. It lives in host memory, which stays readable after a trap.
#[repr(C)]
pub(crate) struct Mailbox {
    /// Not zero once a handle has been opened with the wrong policies.
    pub policy_mismatch: AtomicU64,
    /// The size of the latest refusal that could end a kernel, with `REFUSED` set.
    pub refusal: AtomicU64,
    /// Not zero while that refusal may be what has ended a kernel.
    pub refusal_is_new: AtomicU64,
    /// A pointer that was freed without being a live block, which ended the kernel; or zero.
    pub bad_free: AtomicU64,
    pub panic: UnsafeCell<PanicRecord>,
    /// One more than the index of a thread that has come near the end of its stack; or zero.
    pub deep_thread: AtomicU64,
}

static_assertions::const_assert!(size_of::<Mailbox>() <= REGION_ALIGN);

/// The mailbox of the heap that this module is bound to, if any, whatever its policies.
#[cfg(target_arch = "nvptx64")]
#[inline]
pub(crate) fn bound_mailbox() -> Option<*mut Mailbox> {
    unsafe extern "C" {
        /// A handle's bits, or zero. `warpheap-build` defines it if `global_allocator!` does not.
        static mut WARPHEAP_GLOBAL: u64;
    }
    // SAFETY: the promise made in binding keeps the heap alive.
    unsafe {
        let header = ptr::NonNull::new(ptr::with_exposed_provenance_mut(WARPHEAP_GLOBAL as usize))?;
        HeaderRef::new(header.as_ptr()).proven_mailbox()
    }
}

// A context finds these two by their positions.
static_assertions::const_assert_eq!(
    offset_of!(Header, mailbox_address) + MAILBOX_BEFORE_WORDS,
    REGION_ALIGN
);
static_assertions::const_assert_eq!(offset_of!(Mailbox, bad_free), BAD_FREE_IN_MAILBOX);

impl Mailbox {
    pub const REFUSED: u64 = 1 << 63;
}
static_assertions::const_assert_eq!(
    offset_of!(Header, data_address) + DATA_BEFORE_WORDS,
    REGION_ALIGN
);
static_assertions::const_assert_eq!(crate::platform::HEADER_BEFORE_WORDS, REGION_ALIGN);
