//! The device functions behind `include/warpheap.h`, which documents them.

#![no_std]
#![cfg_attr(target_arch = "nvptx64", feature(stdarch_nvptx))]
#![expect(missing_docs, clippy::missing_safety_doc, reason = "the header has the contracts")]

use core::alloc::Layout;
use core::ptr::{self, NonNull};

use warpheap::{AllocError, Handle, Heap, Scatter};

/// Not `panic_handler!`, which would add a global to the programs that link this.
#[cfg(target_arch = "nvptx64")]
#[panic_handler]
fn trap(_: &core::panic::PanicInfo<'_>) -> ! {
    // SAFETY: ends the kernel, and the host sees an error.
    unsafe { core::arch::nvptx::trap() }
}

#[inline(always)]
unsafe fn open<'a>(memory: *mut u8) -> Option<Heap<'a, Scatter>> {
    // SAFETY: the caller's promise that a heap was set up there.
    unsafe { Handle::placed_at(NonNull::new(memory)?).heap() }.ok()
}

#[inline(always)]
fn or_null(outcome: Option<Result<NonNull<u8>, AllocError>>) -> *mut u8 {
    outcome.and_then(Result::ok).map_or(ptr::null_mut(), NonNull::as_ptr)
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn warpheap_init_share(
    memory: *mut u8,
    bytes: usize,
    worker: usize,
    workers: usize,
) {
    if let Some(memory) = NonNull::new(memory) {
        // SAFETY: the caller's promise.
        unsafe { Handle::<Scatter>::place(memory, bytes, worker, workers) };
    }
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn warpheap_malloc(heap: *mut u8, size: usize) -> *mut u8 {
    // SAFETY: the caller's promise.
    or_null(unsafe { open(heap) }.map(|heap| heap.malloc(size)))
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn warpheap_calloc(heap: *mut u8, count: usize, size: usize) -> *mut u8 {
    // SAFETY: the caller's promise.
    or_null(unsafe { open(heap) }.map(|heap| heap.calloc(count, size)))
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn warpheap_aligned_alloc(
    heap: *mut u8,
    align: usize,
    size: usize,
) -> *mut u8 {
    let Ok(layout) = Layout::from_size_align(size, align) else { return ptr::null_mut() };
    // SAFETY: the caller's promise.
    or_null(unsafe { open(heap) }.map(|heap| heap.allocate(layout)))
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn warpheap_realloc(heap: *mut u8, block: *mut u8, size: usize) -> *mut u8 {
    // SAFETY: the caller's promise.
    unsafe {
        let Some(block) = NonNull::new(block) else { return warpheap_malloc(heap, size) };
        or_null(open(heap).map(|heap| heap.realloc(block, size)))
    }
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn warpheap_usable_size(heap: *mut u8, block: *mut u8) -> usize {
    // SAFETY: the caller's promise.
    unsafe {
        open(heap).zip(NonNull::new(block)).map_or(0, |(heap, block)| heap.usable_size(block))
    }
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn warpheap_free(heap: *mut u8, block: *mut u8) {
    // SAFETY: the caller's promise.
    unsafe {
        if let Some((heap, block)) = open(heap).zip(NonNull::new(block)) {
            heap.free(block);
        }
    }
}
