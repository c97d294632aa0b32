use core::ptr;

use bytemuck::{Pod, Zeroable};
use warpheap::Heap;
use warpheap::policy::{Alignment, Creation};

use crate::Particle;

const FRAME_PARTICLES: usize = 496;

/// Some of a cell's particles, in 7,952 bytes. Only a list's first frame has room.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Frame {
    /// The next frame's address, or zero.
    pub next: usize,
    /// How many of the particles exist.
    pub count: usize,
    /// The particles.
    pub particles: [Particle; FRAME_PARTICLES],
}

// SAFETY: integers without padding.
unsafe impl Zeroable for Frame {}
// SAFETY: as for `Zeroable`.
unsafe impl Pod for Frame {}
const _: () = assert!(size_of::<Frame>() == 7952);

/// All zeros is an empty cell before the first step.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct Cell {
    /// The address of the first frame, or zero.
    pub frames: usize,
    /// The address of the particles that left in this step, or zero.
    pub(crate) leavers: usize,
    pub(crate) leaver_count: usize,
}

pub(crate) fn frame_at(address: usize) -> *mut Frame {
    ptr::with_exposed_provenance_mut(address)
}

/// Frees a block by its address, unless that is zero.
///
/// # Safety
///
/// As for [`Heap::free`].
pub(crate) unsafe fn free_at<C: Creation, A: Alignment>(heap: Heap<'_, C, A>, address: usize) {
    if let Some(block) = ptr::NonNull::new(ptr::with_exposed_provenance_mut(address)) {
        // SAFETY: the caller's promise.
        unsafe { heap.free(block) };
    }
}

/// These are unsafe because they follow the cell's addresses, which must be the heap's.
impl Cell {
    /// Removes the last particle of the first frame, and that frame if it is then empty.
    pub(crate) unsafe fn pop<C: Creation, A: Alignment>(&mut self, heap: Heap<'_, C, A>) {
        // SAFETY: the caller's promise, which includes that there is a particle.
        unsafe {
            let first = frame_at(self.frames);
            (*first).count -= 1;
            if (*first).count == 0 {
                free_at(heap, core::mem::replace(&mut self.frames, (*first).next));
            }
        }
    }

    pub(crate) unsafe fn extend<C: Creation, A: Alignment>(
        &mut self,
        heap: Heap<'_, C, A>,
        particles: impl Iterator<Item = Particle>,
    ) {
        // SAFETY: the caller's promise.
        unsafe {
            for particle in particles {
                if self.frames == 0 || (*frame_at(self.frames)).count == FRAME_PARTICLES {
                    let block = heap.malloc(size_of::<Frame>());
                    let block = block.unwrap_or_else(|refusal| heap.abort(refusal));
                    let frame = block.cast::<Frame>().as_ptr();
                    ((*frame).next, (*frame).count) = (self.frames, 0);
                    self.frames = block.expose_provenance().get();
                }
                let first = frame_at(self.frames);
                (*first).particles[(*first).count] = particle;
                (*first).count += 1;
            }
        }
    }

    /// Visits the particles from the one that `pop` would remove onwards. `visit` may call that.
    pub(crate) unsafe fn for_each(&mut self, mut visit: impl FnMut(&mut Self, *mut Particle)) {
        let mut address = self.frames;
        while address != 0 {
            // SAFETY: the caller's promise. A frame is not read after the visit that may free it.
            unsafe {
                let frame = frame_at(address);
                let (count, particles) =
                    ((*frame).count, (&raw mut (*frame).particles).cast::<Particle>());
                address = (*frame).next;
                (0..count).rev().for_each(|index| visit(self, particles.add(index)));
            }
        }
    }
}
