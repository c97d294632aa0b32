//! Where the caller wants a heap, before it exists.

use warpheap::Error;
use warpheap::reserve::{Request, Reserve};

use crate::context::Context;
use crate::deferred;
use crate::driver::types::Handle;

/// Whoever makes one promises that its handles are valid whenever it is used.
#[derive(Clone, Debug)]
pub enum Place<'a> {
    Primary,
    Context(Handle),
    /// At least one.
    Streams(&'a [Handle]),
}

impl Place<'_> {
    /// The context, which must be on the device with this ordinal.
    pub fn context(&self, ordinal: u32, heap_bytes: usize) -> Result<Context, Error> {
        let of_stream = |&stream| {
            // SAFETY: the handles are valid now, and a `Site` notices when its context has ended.
            let context = unsafe { Context::of_stream(stream, ordinal, heap_bytes) }?;
            context.map_or_else(|| Context::primary(ordinal, heap_bytes), Ok)
        };
        let context = match self {
            Self::Primary => Context::primary(ordinal, heap_bytes)?,
            // SAFETY: as above.
            Self::Context(handle) => unsafe { Context::borrow(*handle, ordinal, heap_bytes) }?,
            Self::Streams(streams) => {
                let context = of_stream(&streams[0])?;
                for other in &streams[1..] {
                    // A deferred release waits for one context, and the heap ends with that one.
                    if of_stream(other)?.handle != context.handle {
                        return Err(Error::MixedContexts);
                    }
                }
                return Ok(context);
            }
        };
        // The new heap may need their memory.
        deferred::release_in(&context).map(|()| context)
    }

    pub fn streams(&self) -> Vec<Handle> {
        match self {
            Self::Streams(streams) => streams.to_vec(),
            _ => Vec::new(),
        }
    }
}

/// One of this crate's five kinds of memory.
pub trait Placeable: Reserve {
    fn ordinal(&self) -> u32;

    fn reserve_in(&self, place: &Place, request: Request) -> Result<Self::Region, Error>;

    fn free_bytes_in(&self, place: &Place) -> Result<usize, Error> {
        place.context(self.ordinal(), 0)?.free_bytes()
    }
}

/// A kind whose release waits for nothing.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot release its memory without waiting for the whole device",
    note = "use `CudaPool`, `CudaVirtual` or `Workspace` with `InStreams`"
)]
pub trait ReleasesAtOnce: Placeable {}
