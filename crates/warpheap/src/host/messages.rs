//! What the host and its kernels tell each other, beside the handle.

use core::ffi::CStr;
use core::sync::atomic::{AtomicU64, Ordering};
use std::boxed::Box;

use super::reserve::{CompatibleWith, Region};
use super::{Allocator, Error};
use crate::heap::Mailbox;
use crate::policy::{Alignment, Creation};

impl<C: Creation, R: CompatibleWith<C>, A: Alignment> Allocator<C, R, A> {
    /// Waits for running kernels, and reports what went wrong in them.
    ///
    /// Call it after a failed launch too: if the kernel aborted because the heap ran out or
    /// a block was freed twice, this says so. A kernel built for other policies is reported until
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
        match (waited, self.reported_refusal()) {
            (Err(error), Some(size))
                if is_new.load(Ordering::Relaxed) != 0 && error.may_be_an_abort() =>
            {
                Err(Error::Exhausted { size, source: Box::new(error) })
            }
            (waited, _) => waited.inspect(|()| is_new.store(0, Ordering::Relaxed)),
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

    /// Makes this heap the [`global_allocator!`](crate::global_allocator) of one loaded module.
    /// Several modules may share a heap.
    ///
    /// `set_symbol` copies a value into the module's global of the given name. With cust that is
    /// `|name, value| module.get_global(name)?.copy_from(&value)`.
    ///
    /// # Safety
    ///
    /// The module is on this heap's device, and holds no blocks of another heap. Its kernels are
    /// not running now, and are not launched once the allocator is resized or dropped. If the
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

    fn mailbox(&self, field: impl FnOnce(&Mailbox) -> &AtomicU64) -> &AtomicU64 {
        // SAFETY: the mailbox is aligned host memory, initialised when the heap was cleared.
        field(unsafe { self.region.mailbox().cast().as_ref() })
    }
}
