/// Defines the kernel crate's panic handler. After a panic, `Allocator::synchronize` gives
/// `Error::Panicked`, with the file, line, thread and message.
///
/// The report travels through the heap that `Allocator::bind_global` binds the module to, whether
/// or not the crate has a [`global_allocator!`](crate::global_allocator). A module that was never
/// bound has the driver print the report on standard error, and says there that it was not bound.
///
/// The crate must be built with `warpheap-build`. Outside GPU code this declares nothing.
#[macro_export]
macro_rules! panic_handler {
    () => {
        #[cfg(target_arch = "nvptx64")]
        const _: () = {
            #[panic_handler]
            fn report_panic(info: &::core::panic::PanicInfo<'_>) -> ! {
                $crate::device::report_panic(info)
            }
        };
    };
}

#[cfg(target_arch = "nvptx64")]
pub(super) mod on_gpu {
    use core::arch::asm;
    use core::panic::PanicInfo;

    use crate::device::{AtomicU32, Ordering, thread_index};
    use crate::heap::{PanicRecord, bound_mailbox};
    use crate::platform::{abort, tell_host};

    /// How long other threads let the first one write, in case it never finishes.
    const PATIENCE_MILLISECONDS: u32 = 1000;

    unsafe extern "C" {
        fn __assertfail(
            text: *const u8,
            file: *const u8,
            line: u32,
            function: *const u8,
            char_bytes: usize,
        );
    }

    #[doc(hidden)]
    #[inline]
    pub fn report_panic(info: &PanicInfo<'_>) -> ! {
        static HAS_PANICKED: AtomicU32 = AtomicU32::new(0);
        static mut UNBOUND: PanicRecord = PanicRecord::EMPTY;

        if HAS_PANICKED.swap(1, Ordering::Relaxed) != 0 {
            // A trap now would end the first thread in the middle of its report.
            for _ in 0..PATIENCE_MILLISECONDS {
                // SAFETY: sleeping has no precondition.
                unsafe { asm!("nanosleep.u32 1000000;", options(nostack)) };
            }
            abort("")
        }
        // SAFETY: the promise made in binding keeps the heap and its mailbox alive, and only the
        // first thread to panic comes here.
        unsafe {
            let mailbox = bound_mailbox();
            let record = &mut *mailbox.map_or(&raw mut UNBOUND, |it| (*it).panic.get());
            let place = info.location().map_or(("", 0), |place| (place.file(), place.line()));
            record.write_place(place);
            // Before the message, since formatting it may panic in turn.
            asm!("fence.acq_rel.sys;", options(nostack));
            tell_host(&raw mut record.thread, thread_index() as u64 + 1);
            record.write_message(info.message());
            asm!("fence.acq_rel.sys;", options(nostack));
            if mailbox.is_none() {
                let advice = c"a panic in a module that was never bound with `bind_global`";
                let (text, file) = (record.message.as_ptr(), record.file.as_ptr());
                __assertfail(text, file, record.line, advice.as_ptr().cast(), 1);
            }
        }
        abort("")
    }
}
