//! Pinned memory that downloads arrive in, with no second copy.

use std::slice;

use warpheap::Error;

use crate::context::Context;
use crate::driver::driver;
use crate::driver::types::LEGACY_STREAM;
use crate::pinned::Pinned;

/// For `warpheap-launch`: the bytes of a download, aligned to a page.
#[derive(Debug)]
pub struct Landing {
    memory: Pinned,
    room: usize,
    bytes: usize,
}

impl Landing {
    /// As [`download`](crate::download), into the memory of `old` if that has room.
    ///
    /// # Safety
    ///
    /// As for that.
    pub unsafe fn download(
        old: Option<Self>,
        ordinal: u32,
        from: u64,
        bytes: usize,
    ) -> Result<Self, Error> {
        let context = Context::primary(ordinal, bytes)?;
        let (memory, room) = match old.filter(|old| old.room >= bytes) {
            Some(old) => (old.memory, old.room),
            None => {
                // With some to spare, since the next result is seldom of just this size.
                let words = (bytes + bytes / 8).div_ceil(8);
                (Pinned::new(&context, words)?, 8 * words)
            }
        };
        let to = memory.start().as_ptr().cast();
        // SAFETY: the caller's promise, and there is room.
        context.run_in(LEGACY_STREAM, || unsafe {
            driver!(bytes, cuMemcpyDtoHAsync_v2(to, from, bytes, LEGACY_STREAM))
        })?;
        Ok(Self { memory, room, bytes })
    }

    /// What was downloaded.
    pub fn bytes(&self) -> &[u8] {
        // SAFETY: the copy has finished, and only this owns the memory.
        unsafe { slice::from_raw_parts(self.memory.start().as_ptr(), self.bytes) }
    }
}
