use std::any::{Any, TypeId};
use std::cell::UnsafeCell;
use std::mem::ManuallyDrop;
use std::num::NonZero;
use std::panic::{self, AssertUnwindSafe};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::{fmt, iter, thread};

use bytemuck::{Pod, Zeroable};
use warpheap::policy::{Alignment, Creation, Pool};
use warpheap::reserve::CompatibleWith;
use warpheap::{Allocator, Handle, device};

use crate::machine::sealed;
use crate::pinned::Memory;
use crate::{Buffer, Error, Grid, Kernel, Machine, Pinned, router};

/// Runs a grid on a few CPU threads, which take turns at its blocks.
///
/// The threads of one block run one after another, so a kernel must not wait for a thread that
/// has yet to start, as a barrier does. Races are between threads of different blocks.
#[derive(Clone, Copy, Debug)]
pub struct Cpu {
    workers: usize,
}

impl Cpu {
    /// One that runs so many blocks at once. With one worker, every run is the same.
    pub fn with_workers(workers: NonZero<usize>) -> Self {
        Self { workers: workers.get() }
    }
}

impl Default for Cpu {
    /// A worker for each core, and at least four, so that even a small machine has races.
    fn default() -> Self {
        Self { workers: thread::available_parallelism().map_or(1, NonZero::get).max(4) }
    }
}

struct Shared<K>(K);

// SAFETY: a kernel's arguments are meant for all its threads at once.
unsafe impl<K: Kernel> Sync for Shared<K> {}

impl<K: Kernel> Shared<K> {
    fn kernel(&self) -> K {
        self.0
    }
}

impl sealed::Machine for Cpu {}

impl Machine for Cpu {
    type Buffer<T: Zeroable> = CpuBuffer<T>;

    fn describe(&self) -> Result<String, Error> {
        Ok(format!("{} CPU threads", self.workers))
    }

    fn zeroed<T: Zeroable>(&self, length: usize) -> Result<CpuBuffer<T>, Error> {
        CpuBuffer::new(iter::repeat_with(T::zeroed).take(length))
    }

    fn upload<T: Pod>(&self, values: &[T]) -> Result<CpuBuffer<T>, Error> {
        CpuBuffer::new(values.iter().copied())
    }

    unsafe fn run<C: Creation, A: Alignment>(
        &self,
        allocator: &Allocator<C, impl CompatibleWith<C>, A>,
        grid: Grid,
        kernel: impl Kernel,
    ) -> Result<(), Error> {
        router::is_installed().then_some(()).ok_or(Error::NoRouter)?;
        // SAFETY: the caller's promise.
        unsafe { self.launch(allocator.handle(), grid, kernel) }?;
        Ok(allocator.synchronize()?)
    }

    unsafe fn launch<K: Kernel, C: Creation, A: Alignment>(
        &self,
        handle: Handle<'_, C, A>,
        grid: Grid,
        kernel: K,
    ) -> Result<(), Error> {
        let block_threads = grid.checked_block_threads().ok_or(Error::BadGrid(grid))?;
        let (shared, next_block, failure) = (Shared(kernel), AtomicUsize::new(0), OnceLock::new());
        let run_thread = |block: usize, within: usize| {
            let (thread, width) = (block * block_threads + within, grid.block[0] as usize);
            let along_x = (block * width + within % width) as u32;
            // SAFETY: the caller's promise.
            let body = || unsafe { shared.kernel().run(handle, along_x) };
            panic::catch_unwind(AssertUnwindSafe(|| device::as_thread(thread, body)))
                .map_err(|it| (thread, it))
        };
        let run_blocks = || {
            iter::repeat_with(|| next_block.fetch_add(1, Ordering::Relaxed))
                .take_while(|&block| block < grid.blocks as usize && failure.get().is_none())
                .try_for_each(|block| {
                    (0..block_threads).try_for_each(|within| run_thread(block, within))
                })
                .map_err(copy_out)
        };
        let work = || {
            router::IS_IN_A_KERNEL.set(true);
            // SAFETY: the caller's promise.
            let outcome = match unsafe { handle.heap() } {
                // Only a pool's blocks can be told by their addresses.
                Ok(heap) if TypeId::of::<C::Memory>() == TypeId::of::<Pool>() => {
                    router::routed(&heap, run_blocks)
                }
                _ => run_blocks(),
            };
            outcome.unwrap_or_else(|error| _ = failure.set(error));
        };
        thread::scope(|scope| (0..self.workers).for_each(|_| drop(scope.spawn(work))));
        failure.into_inner().map_or(Ok(()), Err)
    }

    fn wait(&self) -> Result<(), Error> {
        Ok(())
    }
}

/// The payload itself may own blocks of the heap, so it is dropped here.
fn copy_out((thread, payload): (usize, Box<dyn Any + Send>)) -> Error {
    let text = payload.downcast_ref::<String>().map(String::as_str);
    let text = text.or(payload.downcast_ref().copied()).unwrap_or("it gave no text");
    Error::PanickedOnCpu { thread, message: router::unrouted(|| text.to_owned()) }
}

/// An array in host memory.
pub struct CpuBuffer<T>(Vec<UnsafeCell<ManuallyDrop<T>>>);

impl<T> CpuBuffer<T> {
    fn new(values: impl ExactSizeIterator<Item = T>) -> Result<Self, Error> {
        let mut items = Vec::new();
        items.try_reserve_exact(values.len()).map_err(|_| Error::no_room::<T>(values.len()))?;
        items.extend(values.map(|value| UnsafeCell::new(ManuallyDrop::new(value))));
        Ok(Self(items))
    }
}

impl<T> sealed::Buffer<T> for CpuBuffer<T> {
    const IS_ON_GPU: bool = false;

    fn download_first(&self, length: usize) -> Result<Vec<T>, Error>
    where
        T: Pod,
    {
        // SAFETY: a launch has finished when it returns, so nothing is writing.
        let items = unsafe { std::slice::from_raw_parts(self.pointer(), self.length()) };
        let mut copy = Vec::new();
        copy.try_reserve_exact(length).map_err(|_| Error::no_room::<T>(length))?;
        copy.extend_from_slice(&items[..length]);
        Ok(copy)
    }
}

impl<T> Buffer<T> for CpuBuffer<T> {
    fn pointer(&self) -> *mut T {
        UnsafeCell::raw_get(self.0.as_ptr()).cast()
    }

    fn length(&self) -> usize {
        self.0.len()
    }

    fn download_into(&self, to: &mut Pinned<T>) -> Result<(), Error>
    where
        T: Pod,
    {
        *to = Pinned::default();
        self.download().map(|items| to.0 = Memory::Plain(items))
    }
}

impl<T> fmt::Debug for CpuBuffer<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("CpuBuffer").field("length", &self.length()).finish()
    }
}
