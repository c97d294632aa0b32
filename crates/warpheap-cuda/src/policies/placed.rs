//! Policies that put another one's heap in the caller's context or streams.

use warpheap::Error;
use warpheap::reserve::{ElasticReserve, FreeMemory, Request, Reserve};

use crate::driver::types::Handle;
use crate::place::{Place, Placeable, ReleasesAtOnce};

/// Puts the heap of the policy `R` in a context of the caller's, and not in the primary one.
#[derive(Clone, Debug)]
pub struct InContext<R> {
    reserve: R,
    context: Handle,
}

impl<R: Placeable> InContext<R> {
    /// `context` is a `CUcontext` from any bindings. If it is not on the device of `reserve`,
    /// creating the heap gives [`Error::WrongDevice`].
    ///
    /// # Safety
    ///
    /// The context exists whenever a heap is created or resized with this policy, and is not
    /// destroyed during a call on the heap. Calls after that give [`Error::ContextLost`].
    pub unsafe fn new<Context>(reserve: R, context: *mut Context) -> Self {
        Self { reserve, context: context.expose_provenance() }
    }
}

impl<R> InContext<R> {
    fn place(&self) -> Place<'_> {
        Place::Context(self.context)
    }
}

/// Makes the heap of the policy `R` wait only for some streams, and not for its whole context.
///
/// Creating, resetting, growing, querying and dropping it then work beside other streams' kernels,
/// and beside the capture of a graph in another stream. The heap lives in the streams' context,
/// and its own copies go into the first of them. A default stream is that of the current context,
/// or of the primary one on a thread that has none.
///
/// `R` is [`CudaPool`](crate::CudaPool), [`CudaVirtual`](crate::CudaVirtual) or
/// [`Workspace`](crate::Workspace).
#[derive(Clone, Debug)]
pub struct InStreams<R> {
    reserve: R,
    streams: Vec<Handle>,
}

impl<R: ReleasesAtOnce> InStreams<R> {
    /// `stream` is a `CUstream` from any bindings: cust's `as_inner()`, cudarc's `cu_stream()`, or
    /// a raw handle. If it is not on the device of `reserve`, creating the heap gives
    /// [`Error::WrongDevice`].
    ///
    /// # Safety
    ///
    /// - The stream is valid whenever a heap is created or resized with this policy, and until
    ///   that heap is dropped or its context ends.
    /// - Whatever uses the heap or its blocks runs in one of the streams named, or has ended when
    ///   they have. The per-thread default stream is that of the thread that makes each call.
    pub unsafe fn new<Stream>(reserve: R, stream: *mut Stream) -> Self {
        Self { reserve, streams: vec![stream.expose_provenance()] }
    }

    /// Names one more stream. If it has another context, creating the heap gives
    /// [`Error::MixedContexts`].
    ///
    /// # Safety
    ///
    /// As for [`new`](Self::new).
    pub unsafe fn and<Stream>(mut self, stream: *mut Stream) -> Self {
        self.streams.push(stream.expose_provenance());
        self
    }
}

impl<R> InStreams<R> {
    fn place(&self) -> Place<'_> {
        Place::Streams(&self.streams)
    }
}

macro_rules! reserve_in_place {
    ($($policy:ident),*) => {$(
        // SAFETY: the region is one of the wrapped policy's.
        unsafe impl<R: Placeable> Reserve for $policy<R> {
            type Memory = R::Memory;
            type Region = R::Region;
            const NAME: &'static str = R::NAME;

            fn reserve(&self, request: Request) -> Result<Self::Region, Error> {
                self.reserve.reserve_in(&self.place(), request)
            }

            fn overhead(&self) -> usize {
                self.reserve.overhead()
            }
        }

        // SAFETY: as above.
        unsafe impl<R: Placeable + ElasticReserve> ElasticReserve for $policy<R> {
            fn most_bytes(&self) -> Result<usize, Error> {
                self.place().context(self.reserve.ordinal(), 0)?.total_bytes()
            }

            fn precaution(&self) -> Result<warpheap::growing::Precaution, Error> {
                crate::tools::precaution(self.reserve.free_bytes_in(&self.place())?)
            }
        }

        impl<R: Placeable + FreeMemory> FreeMemory for $policy<R> {
            fn free_bytes(&self) -> Result<usize, Error> {
                self.reserve.free_bytes_in(&self.place())
            }
        }
    )*};
}
reserve_in_place!(InContext, InStreams);
