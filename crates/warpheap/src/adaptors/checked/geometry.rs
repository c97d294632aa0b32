//! Where a checked heap keeps what it knows.

use core::alloc::Layout;
use core::fmt;
use core::marker::PhantomData;

use bytemuck::{Pod, Zeroable};

use super::log;
use super::quarantine::Quarantine;
use super::shadow::{self, Shadow, UNIT};
use super::sites::Sites;
use crate::creation::scatter::elastic::Presence;
use crate::platform::counts;

/// Keeps word indices inside 32 bits.
pub const MOST_BYTES: usize = 100 << 30;
/// The word that says below which unit all blocks have been, so that walks can end there.
pub const USED_UNITS: u32 = log::WORDS;
/// The words before the inner policy's.
pub const WORDS: u32 = (USED_UNITS + 1).next_multiple_of(32);

#[derive(Clone, Copy)]
#[repr(C)]
pub struct Geometry<G> {
    /// The inner policy's, in whole words so that there is no padding.
    pub(super) inner: [u64; 12],
    pub(super) shadow: Shadow,
    pub(super) quarantine: Quarantine,
    /// In the inner policy's words. The shadow has memory only where the data area has.
    pub(super) presence: Presence,
    pub(super) inner_type: PhantomData<G>,
}

// SAFETY: integers without padding.
unsafe impl<G> Zeroable for Geometry<G> {}
// SAFETY: as for `Zeroable`.
unsafe impl<G: Pod> Pod for Geometry<G> {}
static_assertions::const_assert_eq!(size_of::<Geometry<()>>(), 128);

impl<G: Pod> Geometry<G> {
    const INNER_BYTES: usize = {
        assert!(size_of::<G>() <= 96, "`Checked` wraps geometries of up to 96 bytes");
        size_of::<G>()
    };

    #[inline(always)]
    pub(super) fn inner(&self) -> G {
        bytemuck::pod_read_unaligned(&bytemuck::bytes_of(&self.inner)[..Self::INNER_BYTES])
    }

    #[inline(always)]
    pub(super) fn sites(&self) -> Sites {
        sites_after(self.quarantine)
    }

    pub(super) fn with_inner(mut self, inner: G) -> Self {
        bytemuck::bytes_of_mut(&mut self.inner)[..Self::INNER_BYTES]
            .copy_from_slice(bytemuck::bytes_of(&inner));
        self
    }
}

impl<G: Pod + fmt::Debug> fmt::Debug for Geometry<G> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.inner().fmt(f)
    }
}

/// What is asked of the inner policy. The user's bytes start one alignment into it.
#[inline(always)]
pub fn with_guards(layout: Layout) -> Option<Layout> {
    let (align, size) = (layout.align().max(UNIT), layout.size().max(1).next_multiple_of(UNIT));
    let guarded = counts::layout(size.checked_add(align + UNIT)?, align);
    guarded.filter(|_| size <= shadow::LARGEST_BLOCK)
}

#[inline(always)]
pub fn sites_after(quarantine: Quarantine) -> Sites {
    Sites::new(quarantine.end(), quarantine.places)
}

/// The words of the quarantine and of the source lines.
pub fn table_words(heap_bytes: usize) -> u32 {
    sites_after(Quarantine::new(0, heap_bytes)).end()
}
