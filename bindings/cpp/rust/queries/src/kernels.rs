//! The entry points. A question's buffer starts with a word for its `Failure`, or for zero.

use core::ptr::NonNull;
use core::slice;

use warpheap::device::thread_index;
use warpheap::{Checked, Handle, Scatter};

use crate::{Failure, available, report, required_bytes, usage};

#[panic_handler]
fn trap(_: &core::panic::PanicInfo<'_>) -> ! {
    // SAFETY: ends the kernel, and the host sees an error.
    unsafe { core::arch::nvptx::trap() }
}

#[unsafe(no_mangle)]
unsafe extern "ptx-kernel" fn init(
    memory: NonNull<u8>,
    checked: u64,
    bytes: usize,
    threads: usize,
) {
    // SAFETY: the host's promise.
    unsafe {
        match checked {
            0 => Handle::<Scatter>::place(memory, bytes, thread_index(), threads),
            _ => Handle::<Checked<Scatter>>::place(memory, bytes, thread_index(), threads),
        }
    }
}

macro_rules! questions {
    ($($name:literal => |$heap:pat_param, $words:ident| $plain:expr, $checked:expr;)*) => {$(
        const _: () = {
            #[unsafe(export_name = $name)]
            unsafe extern "ptx-kernel" fn ask($heap: *mut u8, checked: u64, buffer: *mut u64, length: usize) {
                // SAFETY: the host's promise that the buffer is that long, and the heap idle.
                unsafe {
                    let $words = slice::from_raw_parts_mut(buffer.add(1), length - 1);
                    let outcome = if checked == 0 { $plain } else { $checked };
                    buffer.write(outcome.map_or_else(|failure| failure as u64, |()| 0));
                }
            }
        };
    )*};
}

questions! {
    "usage" => |heap, words| usage::<Scatter>(heap, words), usage::<Checked<Scatter>>(heap, words);
    "available" => |heap, words|
        available::<Scatter>(heap, words), available::<Checked<Scatter>>(heap, words);
    "required_bytes" => |_, words|
        required_bytes::<Scatter>(words), required_bytes::<Checked<Scatter>>(words);
    "report" => |heap, words| Err(Failure::NotChecked), report::<Checked<Scatter>>(heap, words);
}
