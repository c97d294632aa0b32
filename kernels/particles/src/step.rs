use core::ptr;

use warpheap::Handle;
use warpheap::policy::{Alignment, Creation};
use warpheap_launch::Kernel;

use crate::cell::{frame_at, free_at};
use crate::particle::neighbourhood;
use crate::{CELLS, Cell, Particle};

/// The kernels' common argument.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Step {
    /// All the cells.
    pub cells: *mut Cell,
    /// The step's number, from 0.
    pub number: u32,
}

impl Step {
    fn cell(self, thread: u32) -> Option<*mut Cell> {
        (thread < CELLS).then(|| self.cells.wrapping_add(thread as usize))
    }
}

/// Moves each particle, and takes those that leave their cell into a short-lived list.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Push(pub Step);

impl Kernel for Push {
    const NAME: &'static str = "Push";

    unsafe fn run<C: Creation, A: Alignment>(self, handle: Handle<'_, C, A>, thread: u32) {
        // SAFETY: the launcher's promise, and the cell with its blocks is this thread's.
        unsafe {
            let (Ok(heap), Some(cell)) = (handle.heap(), self.0.cell(thread)) else { return };
            let (cell, mut leaving) = (&mut *cell, 0);
            free_at(heap, core::mem::take(&mut cell.leavers));
            cell.for_each(|_, particle| {
                leaving += usize::from((*particle).moved(1).cell() != thread)
            });
            let leavers = heap
                .malloc(leaving * size_of::<Particle>())
                .unwrap_or_else(|refusal| heap.abort(refusal));
            (cell.leavers, cell.leaver_count) = (leavers.expose_provenance().get(), 0);
            cell.for_each(|cell, particle| {
                *particle = (*particle).moved(1);
                if (*particle).cell() != thread {
                    leavers.cast().add(cell.leaver_count).write(*particle);
                    cell.leaver_count += 1;
                    let first = frame_at(cell.frames);
                    *particle = (*first).particles[(*first).count - 1];
                    cell.pop(heap);
                }
            });
        }
    }
}

/// Adds to each cell the particles that have arrived from its neighbours, and a new one.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Gather(pub Step);

impl Kernel for Gather {
    const NAME: &'static str = "Gather";

    unsafe fn run<C: Creation, A: Alignment>(self, handle: Handle<'_, C, A>, thread: u32) {
        let Self(step) = self;
        // SAFETY: the launcher's promise. Of other cells it reads only leavers, which stay.
        unsafe {
            let (Ok(heap), Some(cell)) = (handle.heap(), step.cell(thread)) else { return };
            let leavers = neighbourhood(thread).flat_map(|index| {
                let other = step.cells.add(index as usize);
                let start = ptr::with_exposed_provenance::<Particle>((*other).leavers);
                core::slice::from_raw_parts(start, (*other).leaver_count)
            });
            let arrivals = leavers.copied().filter(|particle| particle.cell() == thread);
            let mut own = *cell;
            own.extend(heap, arrivals.chain([Particle::born(thread, step.number)]));
            (*cell).frames = own.frames;
        }
    }
}
