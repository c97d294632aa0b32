//! A heap behind the global allocator of Rust-CUDA's `cuda_std`, which calls `malloc` and `free`.

use core::alloc::{GlobalAlloc, Layout};
use core::ptr;

use super::GlobalHeap;
use crate::platform::counts;
use crate::policy::{Alignment, Creation, Pool};

/// What CUDA's own `malloc` gives, and so what its callers may rely on.
const LEAST_ALIGNMENT: usize = 16;
/// The most that `#[repr(align)]` accepts.
const MOST_ALIGNMENT: usize = 1 << 29;

/// Puts `Box`, `Vec` and the rest of `alloc` on a heap, in a crate that uses Rust-CUDA's `cuda_std`.
///
/// Write `warpheap::cuda_std_allocator!(Scatter);`, with an alignment policy as a second argument
/// if it is not `Align<16>`. The host then calls `Allocator::bind_global` for each module that it
/// loads. Until then every request is refused.
///
/// `cuda_std` passes on only the size of a request. A block is aligned to the largest power of two
/// that divides its size, which suits every type and slice. A `Layout` whose size is not a multiple
/// of its alignment can rely only on 16 bytes, or on the heap's alignment if that is more.
///
/// Outside GPU code it declares nothing, so the crate can also be linked into a host program.
#[macro_export]
#[cfg_attr(target_arch = "nvptx64", allow_internal_unstable(linkage, rustc_attrs))]
macro_rules! cuda_std_allocator {
    ($creation:ty $(, $alignment:ty)?) => {
        const _: () = {
            #[cfg_attr(target_arch = "nvptx64", unsafe(no_mangle))]
            static WARPHEAP_GLOBAL: $crate::GlobalHeap<$creation $(, $alignment)?> = $crate::GlobalHeap::new();

            #[cfg_attr(target_arch = "nvptx64", unsafe(no_mangle))]
            #[inline(never)]
            extern "C" fn malloc(size: usize) -> *mut u8 {
                WARPHEAP_GLOBAL.__malloc(size)
            }

            #[cfg_attr(target_arch = "nvptx64", unsafe(no_mangle))]
            #[inline(never)]
            unsafe extern "C" fn free(block: *mut u8) {
                let unused = ::core::alloc::Layout::new::<u8>();
                if !block.is_null() {
                    // SAFETY: the block came from `malloc`, and a heap frees by address alone.
                    unsafe { ::core::alloc::GlobalAlloc::dealloc(&WARPHEAP_GLOBAL, block, unused) }
                }
            }

            // `alloc` calls this, and Rust-CUDA only declares it. Weak, in case it learns to define it.
            #[cfg(target_arch = "nvptx64")]
            #[rustc_std_internal_symbol]
            #[linkage = "weak"]
            fn __rust_no_alloc_shim_is_unstable_v2() {}

            let _ = (malloc, free);
        };
    };
}

// `DriverMalloc` would call the `malloc` that calls it.
impl<C: Creation<Memory = Pool>, A: Alignment> GlobalHeap<C, A> {
    /// A block for any type or slice of this size, or null. Only for `cuda_std_allocator!`.
    #[doc(hidden)]
    #[inline(always)]
    pub fn __malloc(&self, size: usize) -> *mut u8 {
        // SAFETY: the layout's size is not zero.
        layout_of(size).map_or(ptr::null_mut(), |layout| unsafe { self.alloc(layout) })
    }
}

/// A type's size is a multiple of its alignment, so the size's lowest set bit is enough.
#[inline(always)]
fn layout_of(size: usize) -> Option<Layout> {
    let size = size.max(1);
    counts::layout(size, (size & size.wrapping_neg()).clamp(LEAST_ALIGNMENT, MOST_ALIGNMENT))
}
