//! Where the caller wants a heap, before it exists.

use warpheap::Error;
use warpheap::reserve::{Request, Reserve};

use crate::context::Context;
use crate::deferred;
use crate::driver::types::Handle;

/// Whoever makes one promises that its handles are valid whenever it is used.
#[derive(Clone, Debug)]
pub enum Place {
    Primary,
    Context(Handle),
    Streams { first: Handle, others: Vec<Handle> },
}

impl Place {
    /// The context, which must be on the device with this ordinal.
    pub fn context(&self, ordinal: u32, heap_bytes: usize) -> Result<Context, Error> {
        // SAFETY: the handles are valid now, and a `Site` notices when its context has ended.
        let of_stream = |&stream| unsafe { Context::of_stream(stream, ordinal, heap_bytes) };
        let context = match self {
            Self::Primary => Context::primary(ordinal, heap_bytes)?,
            // SAFETY: as above.
            Self::Context(handle) => unsafe { Context::borrow(*handle, ordinal, heap_bytes) }?,
            Self::Streams { first, others } => {
                others.iter().try_for_each(|other| of_stream(other).map(drop))?;
                return of_stream(first);
            }
        };
        // The new heap may need their memory.
        deferred::release_in(&context);
        Ok(context)
    }

    pub fn streams(&self) -> Vec<Handle> {
        match self {
            Self::Streams { first, others } => [&[*first], &others[..]].concat(),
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
