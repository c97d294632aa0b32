use bytemuck::{Pod, Zeroable};
use warpheap::device::{AtomicU32, AtomicU64};
use warpheap::policy::{Alignment, Creation};
use warpheap::reserve::CompatibleWith;
use warpheap::{Allocator, Handle};

use crate::{Error, Grid, Kernel, PerThread, Pinned, Slice};

/// Something that runs kernels, one after another: a [`Cpu`](crate::Cpu) or a `Gpu`.
pub trait Machine: sealed::Machine {
    /// An array that this machine's kernels can reach.
    type Buffer<T: Zeroable>: Buffer<T>;

    /// What the machine is, for people.
    fn describe(&self) -> Result<String, Error>;

    /// An array of zeros, or of empty `AtomicBox`es. Its items are never dropped.
    fn zeroed<T: Zeroable>(&self, length: usize) -> Result<Self::Buffer<T>, Error>;

    /// A copy of `values`.
    fn upload<T: Pod>(&self, values: &[T]) -> Result<Self::Buffer<T>, Error>;

    /// Runs a kernel with the allocator's heap as its global allocator, waits for it, and says what
    /// went wrong in it. On a CPU the program needs a [`Router`](crate::Router).
    ///
    /// # Safety
    ///
    /// - The heap and all that the arguments point to are this machine's, and the contract of
    ///   [`Kernel::run`] holds. A GPU's module was compiled from the same source as `kernel`.
    /// - A block that the kernel leaves behind is used only by later kernels on the same heap, and
    ///   not after that heap is reset.
    /// - No kernel of the same module is running on another heap, and while this one runs, no
    ///   [`Rows`](crate::Rows) of another heap are collected or dropped.
    /// - Each [`RowWriter`](crate::RowWriter) is from rows of this machine and heap, and the kernel
    ///   does not call `as_thread`.
    unsafe fn run<C: Creation, A: Alignment>(
        &self,
        allocator: &Allocator<C, impl CompatibleWith<C>, A>,
        grid: Grid,
        kernel: impl Kernel,
    ) -> Result<(), Error>;

    /// Starts a kernel after those started before. A GPU does not wait for it, and does not bind
    /// its module. A CPU does all that [`run`](Self::run) does, but does not insist on a router.
    ///
    /// # Safety
    ///
    /// As for [`run`](Self::run), until the kernel has finished. If a GPU's module was last bound to
    /// another heap, that one still exists, and the kernel hands in no rows.
    unsafe fn launch<K: Kernel, C: Creation, A: Alignment>(
        &self,
        handle: Handle<'_, C, A>,
        grid: Grid,
        kernel: K,
    ) -> Result<(), Error>;

    /// Waits for the kernels that were started.
    fn wait(&self) -> Result<(), Error>;
}

/// An array in a machine's memory.
pub trait Buffer<T>: sealed::Buffer<T> {
    /// Its address, for a kernel's arguments.
    fn pointer(&self) -> *mut T;

    /// The number of items.
    fn length(&self) -> usize;

    /// Waits for the kernels that were started, and copies the array to the host.
    fn download(&self) -> Result<Vec<T>, Error>
    where
        T: Pod,
    {
        self.download_first(self.length())
    }

    /// [`download`](Self::download), in place of what `to` holds. After an error, that is empty.
    fn download_into(&self, to: &mut Pinned<T>) -> Result<(), Error>
    where
        T: Pod;

    /// The items, for a kernel's threads to share.
    fn slice(&self) -> Slice<'_, T>
    where
        T: Sync,
    {
        // SAFETY: the buffer is borrowed.
        unsafe { Slice::new(self.pointer(), self.length(), Self::IS_ON_GPU) }
    }

    /// The items, for each of a kernel's threads to read and write its own.
    fn per_thread(&mut self) -> PerThread<'_, T>
    where
        T: Pod,
    {
        // SAFETY: the buffer is borrowed exclusively, and no two threads get the same cell.
        PerThread(unsafe { Slice::new(self.pointer().cast(), self.length(), Self::IS_ON_GPU) })
    }

    /// The items as atomics, for any of a kernel's threads to write.
    fn atomics(&mut self) -> Slice<'_, T::Atomic>
    where
        T: Integer,
    {
        // SAFETY: the buffer is borrowed exclusively, and an atomic is laid out as its integer.
        unsafe { Slice::new(self.pointer().cast(), self.length(), Self::IS_ON_GPU) }
    }
}

/// `u32` or `u64`.
pub trait Integer: sealed::Integer {
    /// Its atomic type in `warpheap::device`.
    type Atomic;
}

impl Integer for u32 {
    type Atomic = AtomicU32;
}

impl Integer for u64 {
    type Atomic = AtomicU64;
}

pub(crate) mod sealed {
    pub trait Machine {}

    pub trait Buffer<T> {
        const IS_ON_GPU: bool;

        /// It panics if the buffer is shorter.
        fn download_first(&self, length: usize) -> Result<Vec<T>, crate::Error>
        where
            T: bytemuck::Pod;
    }

    pub trait Integer {}
    impl Integer for u32 {}
    impl Integer for u64 {}
}
