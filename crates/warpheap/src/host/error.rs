use core::ops::RangeInclusive;
use core::time::Duration;
use std::boxed::Box;
use std::string::String;
use std::sync::Arc;

use crate::policy::Violation;

/// The driver's codes for a call that conflicts with the capture of a graph.
const CAPTURE_CODES: RangeInclusive<u32> = 900..=908;
const ILLEGAL_ADDRESS_CODE: u32 = 700;
const ASSERTION_CODE: u32 = 710;
/// Its codes for a failed assertion, and for a trap on older and on newer GPUs.
const ABORT_CODES: [u32; 3] = [ASSERTION_CODE, 715, 719];
/// Its codes for other faults of a kernel. Once there is one, every call fails with it.
const FAULT_CODES: RangeInclusive<u32> = 714..=719;

fn describe(call: &str, name: &str, code: u32, bytes: usize) -> String {
    let advice = advice(code);
    if [ILLEGAL_ADDRESS_CODE, ASSERTION_CODE].contains(&code) || FAULT_CODES.contains(&code) {
        return std::format!("a kernel failed with {name} ({code}){advice}");
    }
    std::format!("{call} failed with {name} ({code}) for a heap of {bytes} bytes{advice}")
}

/// What a driver's error code is likely to mean here.
fn advice(code: u32) -> &'static str {
    match code {
        ILLEGAL_ADDRESS_CODE => {
            "; it followed a bad pointer, or a thread ran out of stack where nothing checks for that \
             (see `Kernels::spare_stack` and `CU_LIMIT_STACK_SIZE`)"
        }
        ASSERTION_CODE => {
            "; a kernel panicked in a module that was never bound with `bind_global`, or failed \
             an assertion; the driver has printed which, and where, on standard error"
        }
        _ if CAPTURE_CODES.contains(&code) => {
            "; a stream is capturing a graph, beside which only a heap made with `InStreams` can be used"
        }
        _ => "",
    }
}

/// Why an operation on the host failed. Whatever it had obtained has been given back, or will be
/// with the allocator.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A driver call failed, or told of a kernel that had.
    #[error("{}", describe(call, name, *code, *bytes))]
    Driver {
        /// The driver function.
        call: &'static str,
        /// The size of the heap.
        bytes: usize,
        /// The driver's error code.
        code: u32,
        /// The name of that code.
        name: String,
    },

    /// A call that reserves memory returned a null pointer and no error.
    #[error("{call} returned NULL for a heap of {bytes} bytes")]
    NullReservation {
        /// The function that was called.
        call: &'static str,
        /// The size of the heap.
        bytes: usize,
    },

    /// The driver's built-in heap cannot be given the size asked for.
    #[error(
        "cuCtxSetLimit cannot change the built-in heap from {current} to {requested} bytes; \
         its size is fixed once a kernel has used it"
    )]
    HeapLimitFixed {
        /// The size asked for.
        requested: usize,
        /// The size that the heap has.
        current: usize,
    },

    /// A kernel opened the handle with other policies than the allocator's. It got no heap.
    #[error(
        "a kernel built for other policies or another version of warpheap tried to use this heap, \
         which is {creation} with Align<{alignment}>"
    )]
    #[non_exhaustive]
    PolicyMismatch {
        /// The allocator's creation policy.
        creation: String,
        /// The allocator's alignment.
        alignment: usize,
    },

    /// A kernel ended with an error after the heap had refused it a block that it could not do
    /// without: one asked for through Rust's allocator traits, or passed to `Heap::abort`.
    #[error(
        "the heap ran out: a kernel aborted after it was refused {size} bytes{}",
        growth_failure.as_ref().map_or_else(String::new, |why| std::format!("; it could not grow, since {why}"))
    )]
    #[non_exhaustive]
    Exhausted {
        /// The size that was refused.
        size: usize,
        /// The driver's error.
        source: Box<Error>,
        /// For an elastic heap, why it last failed to grow.
        growth_failure: Option<GrowthFailure>,
    },

    /// A kernel was ended because it freed a pointer that was not a live block. `Scatter`
    /// notices only some such frees; [`Checked`](crate::Checked) is the tool for finding them.
    #[error("a kernel aborted after it freed {address:#x}, which is not a live block")]
    #[non_exhaustive]
    BadFree {
        /// The pointer.
        address: usize,
    },

    /// A module's global allocator could not be bound.
    #[error("cannot set WARPHEAP_GLOBAL; does the kernel crate use `warpheap::global_allocator!`?")]
    #[non_exhaustive]
    NoGlobalAllocator {
        /// The launcher's error.
        source: Box<dyn std::error::Error + Send + Sync>,
    },

    /// A heap or its buffers would not fit the limit that was stated, or the memory that was lent.
    #[error("{bytes} bytes are needed, but {what} allows only {limit}")]
    OverLimit {
        /// What sets the limit.
        what: &'static str,
        /// The size needed.
        bytes: usize,
        /// The limit.
        limit: usize,
    },

    /// No heap is large enough for the blocks listed.
    #[error("no heap of this policy can hold all those blocks")]
    Unservable,

    /// A mirror was given a pointer that it cannot follow.
    #[error("the pointer {address:#x} {problem}")]
    #[non_exhaustive]
    BadPointer {
        /// The pointer.
        address: usize,
        /// What is wrong with it.
        problem: &'static str,
    },

    /// A mirror was used with another heap than its own, or with its own after `reset_to`.
    #[error("the mirror was taken of another heap")]
    ForeignMirror,

    /// A creation policy planned a heap larger than its budget.
    #[error("{creation} needs {needed} bytes, but the heap may take only {bytes}")]
    #[non_exhaustive]
    TooSmall {
        /// The creation policy.
        creation: &'static str,
        /// The size that it needs.
        needed: usize,
        /// The size asked for.
        bytes: usize,
    },

    /// The heap's metadata is inconsistent, as after a stray write.
    #[error("the heap is corrupt: {0}")]
    Corrupt(#[from] Violation),

    /// A failure particular to a reserve policy from another crate.
    #[error(transparent)]
    Other(Box<dyn std::error::Error + Send + Sync>),

    /// The NVIDIA driver's library is not installed, or is too old.
    #[error("the NVIDIA driver cannot be loaded: {reason}")]
    NoDriver {
        /// What the system said.
        reason: String,
    },

    /// The device was reset or the heap's context destroyed. The heap can only be dropped.
    #[error("the heap is gone: its device was reset, or its context destroyed")]
    ContextLost,

    /// The call must wait for one of the heap's streams, which is capturing a graph. The capture
    /// is unharmed.
    #[error("one of the heap's streams is capturing a graph, and so cannot be waited for")]
    Capturing,

    /// A stream, a context or a workspace belongs to another GPU than the heap.
    #[error("the heap is on device {heap}, but its stream, context or memory is on device {given}")]
    WrongDevice {
        /// The ordinal of the heap's device.
        heap: u32,
        /// The ordinal of the other.
        given: u32,
    },

    /// The streams named for one heap belong to different contexts.
    #[error("a heap's streams must all belong to one context")]
    MixedContexts,

    /// A kernel panicked, in a crate with [`panic_handler!`](crate::panic_handler). If several
    /// threads did, this is the first.
    #[error("thread {thread} of a kernel panicked at {file}:{line}: {message}")]
    #[non_exhaustive]
    Panicked {
        /// The source file. A path of over 63 bytes has `...` for its start.
        file: String,
        /// The line in that file.
        line: u32,
        /// The thread's index in its grid.
        thread: usize,
        /// The panic's message. One of over 136 bytes has `...` for its end.
        message: String,
    },

    /// A thread ran out of stack, in a module from `warpheap-build` that is bound to this heap. The
    /// GPU ended the kernel before the thread touched any other memory.
    #[error(
        "a kernel ran out of stack (thread {thread} was the first to run low); give it more with \
         `Kernels::spare_stack` in build.rs, or raise `CU_LIMIT_STACK_SIZE` if you launch without warpheap-launch"
    )]
    #[non_exhaustive]
    StackOverflow {
        /// The index in its grid of the first thread that came near the end of its stack.
        thread: usize,
    },
}

impl Error {
    /// Whether a smaller reservation might succeed.
    pub fn is_out_of_memory(&self) -> bool {
        const CUDA_ERROR_OUT_OF_MEMORY: u32 = 2;
        matches!(
            self,
            Self::Driver { code: CUDA_ERROR_OUT_OF_MEMORY, .. } | Self::NullReservation { .. }
        )
    }

    /// Whether this machine has no GPU to use: no driver, no device, or a driver that does not fit
    /// its kernel module. A program can then fall back to [`HostPool`](crate::HostPool).
    pub fn is_gpu_missing(&self) -> bool {
        matches!(self, Self::NoDriver { .. } | Self::Driver { call: "cuInit", .. })
    }

    pub(super) fn is_illegal_address(&self) -> bool {
        matches!(self, Self::Driver { code: ILLEGAL_ADDRESS_CODE, .. })
    }

    /// Whether a wait may fail like this because a kernel has ended itself.
    pub(super) fn may_be_an_abort(&self) -> bool {
        match self {
            Self::Driver { code, .. } => ABORT_CODES.contains(code),
            other => !matches!(other, Self::ContextLost | Self::Capturing),
        }
    }
}

/// Why an elastic heap could not grow.
#[derive(Clone, Debug, thiserror::Error)]
#[non_exhaustive]
pub enum GrowthFailure {
    /// It would have needed more than its limit, of so many bytes.
    #[error("it may take only {0} bytes")]
    Limit(usize),

    /// The memory was refused. [`Error::is_out_of_memory`] tells whether the device is full.
    #[error("it got no more memory: {0}")]
    Refused(Arc<Error>),

    /// The thread that gets its memory has ended, by a panic.
    #[error("the thread that gets its memory has ended")]
    ThreadEnded,

    /// Its thread gave no sign for this long. A debugger may have stopped it, or a tool may have
    /// been holding up its calls until the kernel ended.
    #[error("the thread that gets its memory gave no sign for {0:?}")]
    Deadline(Duration),

    /// It runs under Nsight Compute or compute-sanitizer, and has used up what it took beforehand.
    #[error("it cannot grow under this tool; for more room, set WARPHEAP_AHEAD_MIB")]
    UnderTool,
}
