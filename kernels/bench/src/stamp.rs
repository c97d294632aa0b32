//! The check behind every figure: each block must keep its own number in all its bytes.

use core::ptr;

use bytemuck::{Pod, Zeroable};
use warpheap::Handle;
use warpheap::policy::{Alignment, Creation};
use warpheap_common_kernels::{count, hash, warp_any};
use warpheap_launch::Kernel;

use crate::{Sizes, Wave};

/// What the checks have found.
#[derive(Clone, Copy, Debug, Default, Pod, Zeroable)]
#[repr(C)]
pub struct Faults {
    /// Requests that were refused.
    pub nulls: u64,
    /// Blocks that were overwritten.
    pub overlaps: u64,
    /// The bytes asked for by the requests that were granted.
    pub granted_bytes: u64,
}

impl Faults {
    /// # Safety
    ///
    /// `total` is valid, and only used atomically during this kernel.
    pub(crate) unsafe fn add_to(self, total: *mut Self) {
        // SAFETY: the caller's promise.
        let add =
            |counter: *mut u64, amount| (amount != 0).then(|| unsafe { count(counter, amount) });
        // SAFETY: as above.
        unsafe {
            add(&raw mut (*total).nulls, self.nulls);
            add(&raw mut (*total).overlaps, self.overlaps);
            add(&raw mut (*total).granted_bytes, self.granted_bytes);
        }
    }
}

/// Writes or checks the blocks of a wave, with one warp to a block.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Stamp {
    /// The blocks.
    pub wave: Wave,
    /// Where to add what a check finds; null to write instead.
    pub faults: *mut Faults,
    /// How their sizes were chosen.
    pub sizes: Sizes,
}

impl Stamp {
    /// The threads that the kernel is launched with.
    pub const THREADS: u32 = 1 << 18;

    /// # Safety
    ///
    /// `place` belongs to this lane.
    #[inline(always)]
    unsafe fn differs<T: PartialEq>(self, place: *mut T, value: T) -> bool {
        // SAFETY: the caller's promise.
        unsafe {
            if self.faults.is_null() {
                place.write(value);
                return false;
            }
            place.read() != value
        }
    }
}

impl Kernel for Stamp {
    const NAME: &'static str = "Stamp";

    unsafe fn run<C: Creation, A: Alignment>(self, _: Handle<'_, C, A>, thread: u32) {
        let (wave, lane) = (self.wave, thread as usize % 32);
        let mut found = Faults::default();
        // SAFETY: the launcher's promise. Lanes touch different bytes, and loop together.
        unsafe {
            for slot in (thread / 32..wave.count).step_by(Self::THREADS as usize / 32) {
                let address = wave.slots.add(slot as usize).read();
                let block = ptr::with_exposed_provenance_mut::<u32>(address as usize);
                if block.is_null() {
                    found.nulls += 1;
                    continue;
                }
                let size = self.sizes.of(wave.first + slot, wave.bytes) as usize;
                let id = hash(wave.first + slot + 1);
                let mut wrong = false;
                for word in (lane..size / 4).step_by(32) {
                    wrong |= self.differs(block.add(word), id);
                }
                if lane < size % 4 {
                    let tail = block.add(size / 4).cast::<u8>().add(lane);
                    wrong |= self.differs(tail, (id >> (8 * lane)) as u8);
                }
                found.overlaps += u64::from(warp_any(wrong));
                found.granted_bytes += size as u64;
            }
            if lane == 0 && !self.faults.is_null() {
                found.add_to(self.faults);
            }
        }
    }
}
