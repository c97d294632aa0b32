//! What a kernel needs beside a heap. The same source runs on a GPU and on CPU threads.
//!
//! The atomics here have `core`'s methods, and order only the threads of one GPU, which is faster. They
//! also keep their ordering under Rust-CUDA. On a CPU they are `core`'s own.

#[cfg(feature = "alloc")]
mod atomic_box;
#[cfg(target_arch = "nvptx64")]
mod atomics;
#[cfg(target_arch = "nvptx64")]
mod instructions;
mod panic_handler;
#[doc(hidden)]
#[allow(missing_docs)]
pub mod rows;
#[cfg(warpheap_build)]
mod stack_check;

pub use core::sync::atomic::Ordering;
#[cfg(not(target_arch = "nvptx64"))]
pub use core::sync::atomic::{AtomicPtr, AtomicU32, AtomicU64, fence};

#[cfg(feature = "alloc")]
pub use atomic_box::AtomicBox;
#[cfg(target_arch = "nvptx64")]
pub use {
    atomics::{AtomicPtr, AtomicU32, AtomicU64},
    instructions::fence,
    panic_handler::on_gpu::report_panic,
};

/// This thread's index in its whole grid. Threads of one block have consecutive indices, and `x`
/// counts fastest.
///
/// On a CPU it is the index that a launcher gave to `as_thread`, and otherwise zero.
#[inline(always)]
pub fn thread_index() -> usize {
    crate::platform::grid_position().unwrap_or(0) as usize
}

/// Runs `body` as one thread of a grid, for launchers that run kernels on a CPU.
///
/// [`thread_index`] and [`Checked`](crate::Checked)'s reports give `index` meanwhile.
#[cfg(feature = "std")]
pub fn as_thread<R>(index: usize, body: impl FnOnce() -> R) -> R {
    use crate::platform::GRID_POSITION;

    struct Restore(Option<u64>);
    impl Drop for Restore {
        fn drop(&mut self) {
            GRID_POSITION.set(self.0);
        }
    }
    let _restore = Restore(GRID_POSITION.replace(Some(index as u64)));
    body()
}
