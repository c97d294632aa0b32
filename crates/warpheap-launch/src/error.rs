use crate::Grid;

/// Why a kernel could not be run, or did not finish.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// What the heap reports, such as a panic on a GPU or running out of memory there.
    #[error(transparent)]
    Heap(#[from] warpheap::Error),

    /// A call to the GPU's driver failed.
    // cust asks the driver for an error's text, and fails to display it if there is no driver.
    #[error("{what}: the driver reports {reason:?}")]
    #[non_exhaustive]
    Driver {
        /// What could not be done.
        what: String,
        /// The driver's error.
        reason: Box<dyn std::error::Error + Send + Sync>,
    },

    /// The module lacks the kernel.
    #[error("the module has no kernel named {name}")]
    #[non_exhaustive]
    NoKernel {
        /// The name of the entry point.
        name: String,
    },

    /// The kernel takes too many registers for blocks of that size.
    #[error(
        "{kernel} takes {registers} registers, so a block can have at most {most_threads} threads"
    )]
    #[non_exhaustive]
    BlockTooLarge {
        /// The kernel's name.
        kernel: &'static str,
        /// The registers of each thread.
        registers: u32,
        /// The largest block that can be launched.
        most_threads: u32,
    },

    /// No GPU can launch a grid of this shape.
    #[error(
        "a grid has 1 to 2^31 - 1 blocks, of 1 to 1,024 threads and at most 64 along z, but this is {0:?}"
    )]
    BadGrid(Grid),

    /// There is no room for a buffer.
    #[error("there is no room for a buffer of {length} items of {item_bytes} bytes")]
    #[non_exhaustive]
    NoRoom {
        /// The number of items.
        length: usize,
        /// The size of each.
        item_bytes: usize,
    },

    /// Kernels handed in the same row twice.
    #[error("row {row} was handed in twice")]
    #[non_exhaustive]
    RowTwice {
        /// The first such row.
        row: usize,
    },

    /// A kernel handed in a row that is out of range.
    #[error("row {row} was handed in, but there are only {count}; surplus threads must return")]
    #[non_exhaustive]
    NoRow {
        /// The first such row.
        row: usize,
        /// How many rows there are.
        count: usize,
    },

    /// The GPU cannot give the module's stack to every thread that it can run at once.
    #[error(
        "the GPU has no room for a stack of {bytes} bytes for each of its threads; lower \
         `Kernels::spare_stack`, or move large variables to the heap"
    )]
    #[non_exhaustive]
    NoRoomForStack {
        /// What each thread needs.
        bytes: usize,
    },

    /// A kernel panicked on a CPU. The panic hook has printed where.
    #[error("thread {thread} of a kernel panicked: {message}")]
    #[non_exhaustive]
    PanickedOnCpu {
        /// The thread's index in its grid.
        thread: usize,
        /// The panic's message.
        message: String,
    },

    /// The program's global allocator is not a [`Router`](crate::Router).
    #[error(
        "on a CPU, a kernel's Vec and Box would not use the heap; add this to the program or test: \
         #[global_allocator] static ROUTER: warpheap_launch::Router = warpheap_launch::Router::SYSTEM;"
    )]
    NoRouter,
}

impl Error {
    pub(crate) fn no_room<T>(length: usize) -> Self {
        Self::NoRoom { length, item_bytes: size_of::<T>() }
    }
}
