//! Waiting for kernels, and what they and the host tell each other beside the handle.

use core::ffi::CStr;
use core::sync::atomic::{AtomicU64, Ordering};
use std::boxed::Box;

use super::reserve::{CompatibleWith, Region};
use super::{Allocator, Error, GrowthFailure};
use crate::heap::{Mailbox, PanicRecord};
use crate::policy::{Alignment, Creation};

impl<C: Creation, R: CompatibleWith<C>, A: Alignment> Allocator<C, R, A> {
    /// Waits for running kernels, and reports what went wrong in them.
    ///
    /// Call it after a failed launch too: if the kernel aborted because the heap ran out,
    /// a block was freed twice, or a thread panicked or ran out of stack, this says so. A kernel built for other policies is reported until
    /// [`clear_mismatch`](Self::clear_mismatch) or [`reset`](Self::reset).
    pub fn synchronize(&self) -> Result<(), Error> {
        let waited = self.region.synchronize();
        if self.mailbox(|mailbox| &mailbox.policy_mismatch).load(Ordering::Relaxed) != 0 {
            return Err(Error::PolicyMismatch {
                creation: self.configuration().creation,
                alignment: A::BYTES,
            });
        }
        let address = self.mailbox(|mailbox| &mailbox.bad_free).load(Ordering::Relaxed) as usize;
        if address != 0 {
            return Err(Error::BadFree { address });
        }
        let is_new = self.mailbox(|mailbox| &mailbox.refusal_is_new);
        let deep_thread = self.mailbox(|mailbox| &mailbox.deep_thread);
        match (waited, self.reported_refusal()) {
            (Err(error), size) if let Some(record) = self.panic_record() => {
                Err(explain_panic(&record, size, error, self.growth_failure()))
            }
            (Err(error), _)
                if let Some(thread) =
                    (deep_thread.load(Ordering::Relaxed) as usize).checked_sub(1)
                    && error.is_illegal_address() =>
            {
                Err(Error::StackOverflow { thread })
            }
            (Err(error), Some(size))
                if is_new.load(Ordering::Relaxed) != 0 && error.may_be_an_abort() =>
            {
                Err(Error::Exhausted {
                    size,
                    source: Box::new(error),
                    growth_failure: self.growth_failure(),
                })
            }
            (waited, _) => waited.inspect(|()| {
                is_new.store(0, Ordering::Relaxed);
                deep_thread.store(0, Ordering::Relaxed);
            }),
        }
    }

    /// Forgets that a kernel was built for other policies. Such a kernel changes nothing in the
    /// heap, so its blocks can still be used, reported on and mirrored.
    pub fn clear_mismatch(&self) {
        self.mailbox(|mailbox| &mailbox.policy_mismatch).store(0, Ordering::Relaxed);
    }

    /// The size of the latest request refused through Rust's allocator traits, such as that of a
    /// failed `try_reserve`. It does not wait for kernels.
    pub fn reported_refusal(&self) -> Option<usize> {
        let word = self.mailbox(|mailbox| &mailbox.refusal).load(Ordering::Relaxed);
        word.checked_sub(Mailbox::REFUSED).map(|size| size as usize)
    }

    /// Makes this heap the [`global_allocator!`](crate::global_allocator) of one loaded module,
    /// and the heap that its [`panic_handler!`](crate::panic_handler) reports to.
    /// Several modules may share a heap.
    ///
    /// `set_symbol` copies a value into the module's global of the given name. With cust that is
    /// `|name, value| module.get_global(name)?.copy_from(&value)`.
    ///
    /// # Safety
    ///
    /// The module is on this heap's device, and holds no blocks of another heap. Its kernels are
    /// not running now, and are not launched once the allocator is dropped or
    /// [`reset_to`](Self::reset_to) another size. If the
    /// heap waits only for some streams, the copy is in one of them or has landed before a launch.
    pub unsafe fn bind_global<E: Into<Box<dyn std::error::Error + Send + Sync>>>(
        &self,
        set_symbol: impl FnOnce(&CStr, u64) -> Result<(), E>,
    ) -> Result<(), Error> {
        let outcome = set_symbol(c"WARPHEAP_GLOBAL", self.handle().to_bits());
        outcome.map_err(|source| Error::NoGlobalAllocator { source: source.into() })?;
        // A copy from pageable memory may return before it has landed.
        self.region.synchronize()
    }

    fn panic_record(&self) -> Option<PanicRecord> {
        let record = self.mailbox(|mailbox| &mailbox.panic).get();
        // SAFETY: any bytes are a record. Only its message may be written after it is flagged.
        unsafe {
            let thread = AtomicU64::from_ptr(&raw mut (*record).thread);
            (thread.load(Ordering::Acquire) != 0).then(|| record.read_volatile())
        }
    }

    fn mailbox<T>(&self, field: impl FnOnce(&Mailbox) -> &T) -> &T {
        // SAFETY: the mailbox is aligned host memory, initialised when the heap was cleared.
        field(unsafe { self.region.mailbox().cast().as_ref() })
    }
}

/// `alloc` panics when it is refused, and only its words tell that panic from others.
fn explain_panic(
    record: &PanicRecord,
    refused: Option<usize>,
    source: Error,
    growth_failure: Option<GrowthFailure>,
) -> Error {
    let text = |bytes| CStr::from_bytes_until_nul(bytes).unwrap_or_default().to_string_lossy();
    let (file, message) = (text(&record.file).into(), text(&record.message).into_owned());
    match refused {
        Some(size) if message.starts_with("memory allocation of ") => {
            Error::Exhausted { size, source: Box::new(source), growth_failure }
        }
        _ => {
            Error::Panicked { file, line: record.line, thread: record.thread as usize - 1, message }
        }
    }
}

#[cfg(test)]
mod tests {
    use std::string::{String, ToString};

    use super::*;

    fn told(file: &str, message: impl core::fmt::Display, refused: Option<usize>) -> Error {
        let mut record = PanicRecord::EMPTY;
        record.write_place((file, 12));
        record.thread = (1 << 32) + 1;
        record.write_message(message);
        explain_panic(&record, refused, Error::ContextLost, None)
    }

    #[test]
    fn a_panic_is_told_whole_and_is_not_blamed_on_a_refusal_that_was_handled() {
        let error = told("src/lib.rs", format_args!("index {} of {}", 9, "three"), Some(64));
        let expected = "thread 4294967296 of a kernel panicked at src/lib.rs:12: index 9 of three";
        assert_eq!(error.to_string(), expected);
    }

    #[test]
    fn the_panic_of_a_refused_collection_is_the_heap_running_out() {
        let message = "memory allocation of 64 bytes failed";
        assert!(matches!(told("alloc.rs", message, Some(64)), Error::Exhausted { size: 64, .. }));
        assert!(matches!(told("alloc.rs", message, None), Error::Panicked { .. }));
    }

    #[test]
    fn long_texts_are_cut_between_characters_and_say_so() {
        let texts = |file: &str, message: &str| match told(file, message, None) {
            Error::Panicked { file, message, .. } => [file, message],
            other => panic!("{other}"),
        };
        let [path, words] = ["p".repeat(63), "w".repeat(136)];
        assert_eq!(texts(&path, &words), [path.as_str(), &words]);
        let cut: [String; 2] = [["...", &path[3..]].concat(), [&words, "..."].concat()];
        assert_eq!(texts(&["/", &path].concat(), &[&words, "!"].concat()), cut);
        let [file, message] = texts(&["é".repeat(50), "/".into()].concat(), &"€".repeat(50));
        assert_eq!(file, ["...", &"é".repeat(29), "/"].concat());
        assert_eq!(message, "€".repeat(45) + "...");
    }
}
