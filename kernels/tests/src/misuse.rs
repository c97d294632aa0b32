//! Planted bugs, for a heap under `Checked`.

use core::alloc::Layout;
use core::ptr::{self, NonNull};

use warpheap::Handle;
use warpheap::policy::{Alignment, Creation};
use warpheap_launch::Kernel;

/// What one thread does to a block of [`Plant::SIZE`] bytes.
#[derive(Clone, Copy, Debug)]
#[repr(u32)]
#[expect(missing_docs, reason = "the names say it")]
pub enum Misuse {
    None,
    Leak,
    FreeTwice,
    FreeInterior,
    FreeUnallocated,
    StoreBefore,
    StoreAfter,
    StoreAfterAndLeak,
    StoreAfterFree,
    StoreAfterFreeAndChurn,
    ReadPastEnd,
    WriteBefore,
    ReadAfterFree,
    ReadUnwritten,
    FreeStatic,
    FreeForeign,
    /// Unlike the others, it takes all threads. Each grows a block as a `Vec` would, and every
    /// [`THREAD`](Plant::THREAD)th then writes to the place where it began.
    StoreAfterGrowth,
}

/// Has thread [`THREAD`](Self::THREAD) commit a misuse.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Plant {
    /// Gets the block's address, and then what an accessor read.
    pub out: *mut [usize; 2],
    /// The address of a `u32` that is not the heap's.
    pub foreign: usize,
    /// What to do.
    pub misuse: Misuse,
}

impl Plant {
    /// The size of the block.
    pub const SIZE: usize = 44;
    /// More blocks than a heap of 4 MiB holds back, and than it has room for.
    const CHURNED: u32 = 30_000;
    /// The thread that acts.
    pub const THREAD: u32 = 300;
}

static DEVICE_STATIC: u32 = 77;

impl Kernel for Plant {
    const NAME: &'static str = "Plant";

    unsafe fn run<C: Creation, A: Alignment>(self, handle: Handle<'_, C, A>, thread: u32) {
        let takes_all = matches!(self.misuse, Misuse::StoreAfterGrowth);
        if thread != Self::THREAD && !takes_all {
            return;
        }
        // SAFETY: the launcher's promise, and `Checked` contains each misuse.
        unsafe {
            let heap = handle.heap().unwrap();
            let block = heap.malloc(Self::SIZE).unwrap();
            if takes_all {
                let (mut grown, mut size) = (block, Self::SIZE);
                while size < 500 {
                    let layout = Layout::from_size_align_unchecked(size, 1);
                    (grown, size) = (heap.reallocate(grown, layout, 2 * size).unwrap(), 2 * size);
                }
                if thread.is_multiple_of(Self::THREAD) {
                    block.add(9).write_volatile(0);
                }
                return heap.free(grown);
            }
            let (words, mut read) = (block.cast::<u32>().as_ptr(), 0);
            heap.write(words, 5);
            words.add(1).write(6);
            let mut read_and_free = |foreign: *const u32| {
                read = heap.read(foreign);
                heap.free(NonNull::new_unchecked(foreign.cast_mut().cast()));
            };
            match self.misuse {
                Misuse::None => read = heap.read(words) + heap.read(words.add(1)),
                Misuse::FreeInterior => heap.free(block.add(16)),
                // A slab fills from its end, so what lies above may be another page's block.
                Misuse::FreeUnallocated => heap.free(block.sub(256)),
                Misuse::StoreBefore => block.sub(1).write_volatile(0),
                Misuse::StoreAfter | Misuse::StoreAfterAndLeak => {
                    block.add(Self::SIZE).write_volatile(0)
                }
                Misuse::ReadPastEnd => read = heap.read(words.add(10).cast::<[u32; 2]>())[0],
                Misuse::WriteBefore => heap.write(words.sub(1), 0),
                Misuse::ReadUnwritten => read = heap.read(words.add(2)),
                Misuse::FreeStatic => read_and_free(&raw const DEVICE_STATIC),
                Misuse::FreeForeign => read_and_free(ptr::with_exposed_provenance(self.foreign)),
                _ => {}
            }
            if !matches!(self.misuse, Misuse::Leak | Misuse::StoreAfterAndLeak) {
                heap.free(block);
            }
            match self.misuse {
                Misuse::FreeTwice => heap.free(block),
                Misuse::ReadAfterFree => read = heap.read(words),
                Misuse::StoreAfterFree => block.add(9).write_volatile(0),
                Misuse::StoreAfterFreeAndChurn => {
                    block.add(9).write_volatile(0);
                    (0..Self::CHURNED).for_each(|_| heap.free(heap.malloc(Self::SIZE).unwrap()));
                }
                _ => {}
            }
            *self.out = [block.addr().get(), read as usize];
        }
    }
}
