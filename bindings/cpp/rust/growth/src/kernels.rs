//! The entry points, which all take the same arguments. A profiler shows their names.

use core::ptr::NonNull;

use warpheap::device::thread_index;
use warpheap::{Checked, Scatter};

use crate::{Board, Failure, plan, start, trim};

#[panic_handler]
fn trap(_: &core::panic::PanicInfo<'_>) -> ! {
    // SAFETY: ends the kernel, and the host sees an error.
    unsafe { core::arch::nvptx::trap() }
}

unsafe fn tell(board: NonNull<Board>, outcome: Result<(), Failure>) {
    // SAFETY: the host's promise of a board.
    unsafe { (*board.as_ptr()).failure = outcome.map_or_else(|failure| failure as usize, |()| 0) };
}

macro_rules! orders {
    ($($name:ident => |$board:ident, $bytes:ident, $base:pat_param, $threads:pat_param| $body:expr;)*) => {$(
        #[unsafe(no_mangle)]
        unsafe extern "ptx-kernel" fn $name(
            $board: NonNull<Board>,
            checked: u64,
            $bytes: usize,
            $base: usize,
            $threads: usize,
        ) {
            // SAFETY: the host's promise.
            unsafe {
                if checked == 0 {
                    type Policy = Scatter;
                    $body
                } else {
                    type Policy = Checked<Scatter>;
                    $body
                }
            }
        }
    )*};
}

orders! {
    warpheap_plan => |board, bytes, _, _| tell(board, plan::<Policy>(&mut *board.as_ptr(), bytes));
    warpheap_start => |board, bytes, base, threads|
        start::<Policy>(board, bytes, base, [thread_index(), threads]);
    warpheap_trim => |board, bytes, base, _| tell(board, trim::<Policy>(board, bytes, base));
}
