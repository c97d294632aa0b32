//! The device functions behind `warpheap/calls.h`, which documents them.

#![no_std]
#![cfg_attr(target_arch = "nvptx64", feature(stdarch_nvptx))]

mod rows;

use core::ptr::{self, NonNull};

use warpheap::adaptors::ThreadScratch;
use warpheap::device::rows::{Collection, Step, Table};
use warpheap::policy::{Creation, Pool};
use warpheap::{AllocError, Handle, Heap, Outlined, Scatter, Scratch};

/// Not `panic_handler!`, which needs a heap that the module is bound to.
#[cfg(target_arch = "nvptx64")]
#[panic_handler]
fn trap(_: &core::panic::PanicInfo<'_>) -> ! {
    // SAFETY: ends the kernel, and the host sees an error.
    unsafe { core::arch::nvptx::trap() }
}

#[inline(always)]
unsafe fn open<'a, C: Creation<Memory = Pool>>(memory: *mut u8) -> Option<Heap<'a, C>> {
    // SAFETY: the caller's promise that a heap was set up there.
    unsafe { Handle::placed_at(NonNull::new(memory)?).heap() }.ok()
}

#[inline(always)]
fn or_null(outcome: Option<Result<NonNull<u8>, AllocError>>) -> *mut u8 {
    outcome.and_then(Result::ok).map_or(ptr::null_mut(), NonNull::as_ptr)
}

macro_rules! export_calls {
    ($prefix:literal, $policy:ty) => {
        const _: () = {
            #[unsafe(export_name = concat!($prefix, "init_share"))]
            unsafe extern "C" fn init_share(
                memory: *mut u8,
                bytes: usize,
                worker: usize,
                workers: usize,
            ) {
                if let Some(memory) = NonNull::new(memory) {
                    // SAFETY: the caller's promise.
                    unsafe { Handle::<$policy>::place(memory, bytes, worker, workers) };
                }
            }

            #[unsafe(export_name = concat!($prefix, "malloc"))]
            unsafe extern "C" fn malloc(heap: *mut u8, size: usize) -> *mut u8 {
                // SAFETY: the caller's promise.
                or_null(unsafe { open::<$policy>(heap) }.map(|it| Outlined(it).allocate(size, 1)))
            }

            #[unsafe(export_name = concat!($prefix, "inline_malloc"))]
            unsafe extern "C" fn inline_malloc(heap: *mut u8, size: usize) -> *mut u8 {
                // SAFETY: the caller's promise.
                or_null(unsafe { open::<$policy>(heap) }.map(|heap| heap.malloc(size)))
            }

            #[unsafe(export_name = concat!($prefix, "calloc"))]
            unsafe extern "C" fn calloc(heap: *mut u8, count: usize, size: usize) -> *mut u8 {
                // SAFETY: the caller's promise.
                or_null(unsafe { open::<$policy>(heap) }.map(|it| Outlined(it).calloc(count, size)))
            }

            #[unsafe(export_name = concat!($prefix, "aligned_alloc"))]
            unsafe extern "C" fn aligned_alloc(
                heap: *mut u8,
                align: usize,
                size: usize,
            ) -> *mut u8 {
                if !align.is_power_of_two() {
                    return ptr::null_mut();
                }
                // SAFETY: the caller's promise.
                let heap = unsafe { open::<$policy>(heap) };
                or_null(heap.map(|it| Outlined(it).allocate(size, align)))
            }

            #[unsafe(export_name = concat!($prefix, "realloc"))]
            unsafe extern "C" fn realloc(heap: *mut u8, block: *mut u8, size: usize) -> *mut u8 {
                // SAFETY: the caller's promise.
                unsafe {
                    let Some(block) = NonNull::new(block) else { return malloc(heap, size) };
                    (open::<$policy>(heap).and_then(|it| Outlined(it).realloc(block, size)))
                        .map_or(ptr::null_mut(), NonNull::as_ptr)
                }
            }

            #[unsafe(export_name = concat!($prefix, "usable_size"))]
            unsafe extern "C" fn usable_size(heap: *mut u8, block: *mut u8) -> usize {
                // SAFETY: the caller's promise.
                unsafe {
                    open::<$policy>(heap)
                        .zip(NonNull::new(block))
                        .map_or(0, |(heap, block)| heap.usable_size(block))
                }
            }

            #[unsafe(export_name = concat!($prefix, "can_use"))]
            unsafe extern "C" fn can_use(heap: *mut u8) -> usize {
                // SAFETY: the caller's promise.
                unsafe { open::<$policy>(heap) }.is_some().into()
            }

            #[unsafe(export_name = concat!($prefix, "contains"))]
            unsafe extern "C" fn contains(heap: *mut u8, address: *mut u8) -> usize {
                // SAFETY: the caller's promise.
                unsafe { open::<$policy>(heap) }.is_some_and(|heap| heap.contains(address)).into()
            }

            #[unsafe(export_name = concat!($prefix, "collect"))]
            unsafe extern "C" fn collect(
                heap: *mut u8,
                words: *mut u64,
                rows: usize,
                item_bytes: usize,
                offsets: *mut i64,
                validity: *mut [u8; 8],
                values: *mut u8,
                step: Step,
                thread: usize,
                threads: usize,
            ) {
                let table = Table { words, rows, item_bytes };
                let collection = Collection { table, offsets, validity, values };
                // SAFETY: the caller's promise.
                unsafe {
                    collection.run(step, &rows::OfHeap(open::<$policy>(heap)), thread, threads)
                }
            }

            #[unsafe(export_name = concat!($prefix, "free"))]
            unsafe extern "C" fn free(heap: *mut u8, block: *mut u8) {
                // SAFETY: the caller's promise.
                unsafe {
                    if let Some((heap, block)) = open::<$policy>(heap).zip(NonNull::new(block)) {
                        Outlined(heap).free(block);
                    }
                }
            }

            #[unsafe(export_name = concat!($prefix, "inline_free"))]
            unsafe extern "C" fn inline_free(heap: *mut u8, block: *mut u8) {
                // SAFETY: the caller's promise.
                unsafe {
                    if let Some((heap, block)) = open::<$policy>(heap).zip(NonNull::new(block)) {
                        heap.free(block);
                    }
                }
            }
        };
    };
}

export_calls!("warpheap_", Scatter);
export_calls!("warpheap_checked_", warpheap::Checked<Scatter>);
export_calls!("warpheap_scratch_", Scratch<Scatter>);

// `warpheap/calls.h` has room for this.
const _: () = assert!(size_of::<ThreadScratch>() == 128 && align_of::<ThreadScratch>() == 16);

#[unsafe(no_mangle)]
unsafe extern "C" fn warpheap_scratch_set(
    heap: *mut u8,
    scratch: NonNull<ThreadScratch>,
    is_on: usize,
) {
    // SAFETY: the caller's promise.
    unsafe {
        if is_on != 0 {
            scratch.write(ThreadScratch::empty());
        }
        open::<Scratch<Scatter>>(heap).inspect(|heap| heap.set_scratch(scratch, is_on != 0));
    }
}
