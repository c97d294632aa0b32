//! Copies between the host and a GPU at the speed of the bus.
//!
//! The driver is that fast only with pinned memory, and one core is slower than the bus, above all on
//! memory that is new. So several threads each take pieces through a small pinned buffer.

use std::mem::MaybeUninit;
use std::num::NonZero;
use std::sync::{LazyLock, Mutex};
use std::{iter, thread};

use warpheap::Error;

use crate::context::Context;
use crate::driver::driver;
use crate::driver::types::{DevicePointer, Handle, LEGACY_STREAM};
use crate::pinned::{Pinned, Spares};

/// A huge page. With smaller pieces, the driver's time for each call sets the speed.
const PIECE: usize = 2 << 20;
const SMALLEST_PAGE: usize = 4 << 10;
/// Starting threads takes longer than the driver needs for less.
const LEAST_SHARED: usize = 4 * PIECE;

static MOST_THREADS: LazyLock<usize> =
    LazyLock::new(|| thread::available_parallelism().map_or(1, NonZero::get).min(16));
/// Pinning takes far longer than a copy.
static SPARE_BUFFERS: Spares = Spares::new();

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
        let (Self { context, stream }, start, bytes) = (self, to.as_ptr().addr(), to.len());
        // SAFETY: the caller's promise, and `host` has room for the piece.
        let queue = |at: usize, host: *mut u8, length| unsafe {
            let from = from + at as u64;
            driver!(context.heap_bytes, cuMemcpyDtoHAsync_v2(host.cast(), from, length, stream))
        };
        if bytes < LEAST_SHARED {
            return context.run_in(stream, || queue(0, to.as_mut_ptr().cast(), bytes));
        }
        // So that no two threads have the system clear the same huge page.
        let (head, rest) = to.split_at_mut(PIECE - start % PIECE);
        self.share(bytes, iter::once(head).chain(rest.chunks_mut(PIECE)), |piece, buffer| {
            let (own, length) = (piece.as_mut_ptr().cast::<u8>(), piece.len());
            queue(own.addr() - start, buffer.unwrap_or(own), length)?;
            let Some(buffer) = buffer else { return self.wait() };
            // SAFETY: the piece is borrowed, and the buffer is this thread's.
            unsafe {
                // The system supplies new memory while the bus is busy.
                (0..length).step_by(SMALLEST_PAGE).for_each(|at| own.add(at).write_volatile(0));
                self.wait().map(|()| own.copy_from_nonoverlapping(buffer, length))
            }
        })
    }

    /// # Safety
    ///
    /// So many bytes can be written at `to`, after the stream's earlier work.
    pub unsafe fn upload(self, from: &[u8], to: DevicePointer) -> Result<(), Error> {
        let Self { context, stream } = self;
        // SAFETY: the caller's promise, and `host` has the piece.
        let queue = |at: usize, host: *const u8, length| unsafe {
            let to = to + at as u64;
            driver!(context.heap_bytes, cuMemcpyHtoDAsync_v2(to, host.cast(), length, stream))
        };
        if from.len() < LEAST_SHARED {
            return context.run_in(stream, || queue(0, from.as_ptr(), from.len()));
        }
        self.share(from.len(), from.chunks(PIECE), |piece, buffer| {
            let (own, length) = (piece.as_ptr(), piece.len());
            // SAFETY: the buffer is this thread's, and has room for a piece.
            buffer.inspect(|buffer| unsafe { buffer.copy_from_nonoverlapping(own, length) });
            queue(own.addr() - from.as_ptr().addr(), buffer.map_or(own, |it| it), length)?;
            self.wait()
        })
    }

    /// `copy` runs in the context. It gets each piece, and a buffer unless no more can be pinned.
    fn share<Piece>(
        self,
        bytes: usize,
        pieces: impl Iterator<Item = Piece> + Send,
        copy: impl Fn(Piece, Option<*mut u8>) -> Result<(), Error> + Sync,
    ) -> Result<(), Error> {
        // To the other threads, a thread's own default stream is another one.
        self.context.run_in(self.stream, || Ok(()))?;
        let pieces = Mutex::new(pieces);
        let work = || {
            let spare = SPARE_BUFFERS.take(self.context);
            let buffer = spare.or_else(|| Pinned::new(self.context, PIECE / 8).ok());
            let start = buffer.as_ref().map(|buffer| buffer.start().as_ptr());
            let mut own = iter::from_fn(|| pieces.lock().unwrap().next());
            // After a failure a copy may still be on its way, so the buffer is not used again.
            self.context.enter(|| own.try_for_each(|piece| copy(piece, start)))?;
            buffer.into_iter().for_each(|buffer| SPARE_BUFFERS.keep(buffer));
            Ok(())
        };
        thread::scope(|scope| {
            // Those that the system refuses leave more pieces to the rest.
            let start = |_| thread::Builder::new().spawn_scoped(scope, work).ok();
            let helpers = Vec::from_iter((1..MOST_THREADS.min(bytes / PIECE)).map_while(start));
            work().and(helpers.into_iter().try_for_each(|helper| helper.join().unwrap()))
        })
    }

    fn wait(self) -> Result<(), Error> {
        // SAFETY: the stream is valid.
        unsafe { driver!(self.context.heap_bytes, cuStreamSynchronize(self.stream)) }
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
