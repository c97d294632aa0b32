//! Copies between the host and a GPU at the speed of the bus.
//!
//! The driver is that fast only with pinned memory, and one core is slower than the bus, above all on
//! memory that is new. So several threads each take pieces through a small pinned buffer.

use std::mem::MaybeUninit;
use std::num::NonZero;
use std::sync::Mutex;
use std::{ptr, thread};

use warpheap::Error;

use crate::context::Context;
use crate::driver::driver;
use crate::driver::types::{DevicePointer, Handle, LEGACY_STREAM};
use crate::pinned::{Pinned, Spares};

const PIECE: usize = 2 << 20;
/// Starting threads takes longer than the driver needs for less.
const LEAST_SHARED: usize = 4 * PIECE;
const MOST_THREADS: usize = 16;

/// Pinning takes far longer than a copy.
pub static SPARE_BUFFERS: Spares = Spares::new();

/// A stream, and the context that it is valid in.
#[derive(Clone, Copy)]
pub struct Route<'a> {
    pub context: &'a Context,
    pub stream: Handle,
}

impl Route<'_> {
    /// # Safety
    ///
    /// So many bytes can be read at `from`, after the stream's earlier work.
    pub unsafe fn download(
        self,
        from: DevicePointer,
        to: &mut [MaybeUninit<u8>],
    ) -> Result<(), Error> {
        let Self { context, stream } = self;
        // SAFETY: the caller's promise, and `host` has room for the piece.
        let copy = |at: usize, host: *mut u8, length| unsafe {
            context.run_in(stream, || {
                let from = from + at as u64;
                driver!(context.heap_bytes, cuMemcpyDtoHAsync_v2(host.cast(), from, length, stream))
            })
        };
        if to.len() < LEAST_SHARED {
            return copy(0, to.as_mut_ptr().cast(), to.len());
        }
        self.share(to.chunks_mut(PIECE), |at, piece, buffer| {
            copy(at, buffer, piece.len())?;
            // SAFETY: the buffer is this thread's, and has room for a piece.
            unsafe { ptr::copy_nonoverlapping(buffer, piece.as_mut_ptr().cast(), piece.len()) };
            Ok(())
        })
    }

    /// # Safety
    ///
    /// So many bytes can be written at `to`, after the stream's earlier work.
    pub unsafe fn upload(self, from: &[u8], to: DevicePointer) -> Result<(), Error> {
        let Self { context, stream } = self;
        // SAFETY: the caller's promise, and `host` has the piece.
        let copy = |at: usize, host: *const u8, length| unsafe {
            context.run_in(stream, || {
                let to = to + at as u64;
                driver!(context.heap_bytes, cuMemcpyHtoDAsync_v2(to, host.cast(), length, stream))
            })
        };
        if from.len() < LEAST_SHARED {
            return copy(0, from.as_ptr(), from.len());
        }
        self.share(from.chunks(PIECE), |at, piece, buffer| {
            // SAFETY: the buffer is this thread's, and has room for a piece.
            unsafe { ptr::copy_nonoverlapping(piece.as_ptr(), buffer, piece.len()) };
            copy(at, buffer, piece.len())
        })
    }

    /// `copy` gets each piece with its offset, and a buffer.
    fn share<Piece>(
        self,
        pieces: impl ExactSizeIterator<Item = Piece> + Send,
        copy: impl Fn(usize, Piece, *mut u8) -> Result<(), Error> + Sync,
    ) -> Result<(), Error> {
        // To the other threads, a thread's own default stream is another one.
        self.context.run_in(self.stream, || Ok(()))?;
        let cores = thread::available_parallelism().map_or(1, NonZero::get);
        let threads = cores.min(MOST_THREADS).min(pieces.len() / 2);
        let pieces = Mutex::new(pieces.enumerate());
        let work = || {
            let spare = SPARE_BUFFERS.take(self.context);
            let buffer = spare.map_or_else(|| Pinned::new(self.context, PIECE / 8), Ok)?;
            let mut own = std::iter::from_fn(|| pieces.lock().unwrap().next());
            // After a failure a copy may still be on its way, so the buffer is not used again.
            own.try_for_each(|(index, piece)| copy(index * PIECE, piece, buffer.start().as_ptr()))?;
            SPARE_BUFFERS.keep(buffer);
            Ok(())
        };
        thread::scope(|scope| {
            // Those that the system refuses leave more pieces to the rest.
            let start = |_| thread::Builder::new().spawn_scoped(scope, work).ok();
            let helpers = Vec::from_iter((1..threads).map_while(start));
            work().and(helpers.into_iter().try_for_each(|helper| helper.join().unwrap()))
        })
    }
}

/// For `warpheap-launch`: waits for the blocking streams of the device's primary context, and copies.
///
/// # Safety
///
/// So many bytes can then be read at `from`.
pub unsafe fn download(ordinal: u32, from: u64, to: &mut [MaybeUninit<u8>]) -> Result<(), Error> {
    let context = &Context::primary(ordinal, to.len())?;
    // SAFETY: the caller's promise.
    unsafe { Route { context, stream: LEGACY_STREAM }.download(from, to) }
}

/// The inverse of [`download`].
///
/// # Safety
///
/// So many bytes can then be written at `to`.
pub unsafe fn upload(ordinal: u32, from: &[u8], to: u64) -> Result<(), Error> {
    let context = &Context::primary(ordinal, from.len())?;
    // SAFETY: the caller's promise.
    unsafe { Route { context, stream: LEGACY_STREAM }.upload(from, to) }
}
