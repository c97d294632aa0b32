use std::fmt;
use std::ops::Deref;

use bytemuck::Pod;

/// An array on the host that a GPU fills directly, at the speed of the bus. It starts empty.
///
/// Pinning memory takes far longer than a copy, so fill the same one again.
pub struct Pinned<T>(pub(crate) Memory<T>);

pub(crate) enum Memory<T> {
    /// A CPU has nothing to gain from pinning.
    Plain(Vec<T>),
    #[cfg(feature = "cuda")]
    Locked(warpheap_cuda::Landing),
}

impl<T> Default for Pinned<T> {
    fn default() -> Self {
        Self(Memory::Plain(Vec::new()))
    }
}

impl<T: Pod> Deref for Pinned<T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        match &self.0 {
            Memory::Plain(items) => items,
            #[cfg(feature = "cuda")]
            Memory::Locked(landing) => bytemuck::cast_slice(landing.bytes()),
        }
    }
}

impl<T: Pod + fmt::Debug> fmt::Debug for Pinned<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.deref().fmt(f)
    }
}
