//! The calls beyond `malloc` and `free`. A failed check traps.

use core::alloc::Layout;
use core::ptr::{self, NonNull};

use warpheap::policy::{Alignment, Creation};
use warpheap::{Handle, Heap, Lanes, PitchedLayout};
use warpheap_common_kernels::{count, hash};
use warpheap_launch::Kernel;

use crate::requests::layout_of;

/// Each thread uses zeroed, reallocated, pitched and shared blocks. Launch whole warps.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Calls {
    /// Counts the threads that got through.
    pub passed: *mut u64,
    /// A place for each thread, for the address of the block that its half-warp shared.
    pub shared: *mut usize,
}

impl Kernel for Calls {
    const NAME: &'static str = "Calls";

    unsafe fn run<C: Creation, A: Alignment>(self, handle: Handle<'_, C, A>, thread: u32) {
        // SAFETY: the launcher's promise, and each block is used within its size and freed once.
        unsafe {
            let Ok(heap) = handle.heap() else { return };
            zero_and_reallocate(heap, thread);
            pitch(heap, thread);

            let lanes =
                Lanes::from_mask(if thread.is_multiple_of(2) { 0x5555_5555 } else { 0xaaaa_aaaa });

            let block = heap.allocate_for_warp(lanes, Layout::new::<[u32; 32]>()).unwrap();
            block.cast::<u32>().add(thread as usize % 32).write(thread);
            self.shared.add(thread as usize).write(block.addr().get());
            heap.free_for_warp(lanes, block);
            count(self.passed, 1);
        }
    }
}

unsafe fn zero_and_reallocate<C: Creation, A: Alignment>(heap: Heap<'_, C, A>, thread: u32) {
    let bytes = |block: NonNull<u8>, size| NonNull::slice_from_raw_parts(block, size);
    let mut layout = layout_of(hash(thread) as usize % 300, 1 << (thread % 9)).unwrap();
    // SAFETY: as in `run`.
    unsafe {
        let mut block = heap.allocate_zeroed(layout).unwrap();
        assert!(bytes(block, layout.size()).as_ref().iter().all(|&byte| byte == 0));
        let pattern = |at: usize| (at as u32 ^ thread) as u8 | 1;
        for step in 1..5 {
            (0..layout.size()).for_each(|at| block.add(at).write(pattern(at)));
            let size = hash(thread ^ hash(step)) as usize
                % if thread.is_multiple_of(64) { 70_000 } else { 700 };
            block = heap.reallocate(block, layout, size).unwrap();
            assert!(block.addr().get().is_multiple_of(layout.align()));
            assert!((0..size.min(layout.size())).all(|at| block.add(at).read() == pattern(at)));
            layout = layout_of(size, layout.align()).unwrap();
        }
        heap.free(block);
    }
}

unsafe fn pitch<C: Creation, A: Alignment>(heap: Heap<'_, C, A>, thread: u32) {
    let shape = PitchedLayout::new([1 + thread as usize % 200, 3, 2], 128).unwrap();
    let block = heap.allocate_pitched(shape).unwrap();
    let rows = (0..6).map(|row| block.row(row % 3, row / 3).unwrap());
    // SAFETY: as in `run`.
    unsafe {
        rows.clone().for_each(|row| heap.write(row.as_ptr().add(shape.width() - 1), thread as u8));
        assert!(rows.clone().all(|row| row.addr().get().is_multiple_of(128)));
        assert!(
            rows.clone().all(|row| heap.read(row.as_ptr().add(shape.width() - 1)) == thread as u8)
        );
        heap.free(block.start());
    }
}

/// One thread reallocates a block, and leaves the new address or, after a refusal, zero.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Reallocate {
    /// Holds the block's address.
    pub address: *mut usize,
    /// The block's size.
    pub old_size: usize,
    /// The size to ask for.
    pub new_size: usize,
}

impl Kernel for Reallocate {
    const NAME: &'static str = "Reallocate";

    unsafe fn run<C: Creation, A: Alignment>(self, handle: Handle<'_, C, A>, _: u32) {
        // SAFETY: the launcher's promise.
        unsafe {
            let block = NonNull::new(ptr::with_exposed_provenance_mut(*self.address)).unwrap();
            let layout = layout_of(self.old_size, 1).unwrap();
            let moved = handle.heap().unwrap().reallocate(block, layout, self.new_size);
            *self.address = moved.map_or(0, |block| block.expose_provenance().get());
        }
    }
}
