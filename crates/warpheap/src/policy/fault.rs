//! What the sanitizer tells of a fault or a leak.

use core::fmt;
use core::ops::Range;

/// How many faults of each kind are kept. The rest are only counted.
pub const LISTED_OF_A_KIND: u32 = 31;
pub const FILE_BYTES: usize = 52;

/// A misuse of the heap that [`Checked`](crate::Checked) has found.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "serde", derive(serde::Serialize))]
#[non_exhaustive]
pub struct Fault {
    /// What was wrong.
    pub kind: FaultKind,
    /// The pointer that was freed or accessed, or the first byte found changed.
    pub address: usize,
    /// The block concerned, if any. Its length is the size that was asked for.
    pub block: Option<Range<usize>>,
    /// The position in its grid of the thread that made the call, or a CPU thread's serial number.
    /// `None` if the host found the fault. For a stray write, this is the thread that found the
    /// damage, which may not have caused it.
    pub thread: Option<u64>,
    /// The line of that call, where it is known.
    pub line: Option<SourceLine>,
    /// The call that allocated the block, if there is a block.
    pub allocated: Option<Call>,
    /// The call that freed the block, if it had been freed.
    pub freed: Option<Call>,
}

/// A block that has not been freed.
#[derive(Clone, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize))]
#[non_exhaustive]
pub struct Leak {
    /// Its length is the size that was asked for.
    pub block: Range<usize>,
    /// The call that allocated it.
    pub allocated: Call,
}

/// Who allocated or freed a block, and where.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "serde", derive(serde::Serialize))]
#[non_exhaustive]
pub struct Call {
    /// As [`Fault::thread`]. `None` from 2^32 − 1 on, and if that part of the block has been reused.
    pub thread: Option<u64>,
    /// The line that called the [`Heap`](crate::Heap). Rust does not pass it through `Vec`, `Box` or
    /// any other user of an allocator trait.
    pub line: Option<SourceLine>,
}

macro_rules! kinds {
    ($($kind:ident => $description:literal,)*) => {
        /// The kinds of [`Fault`].
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[cfg_attr(feature = "serde", derive(serde::Serialize))]
        #[non_exhaustive]
        pub enum FaultKind {
            $(#[doc = $description] $kind,)*
        }

        pub const KINDS: &[(FaultKind, &str)] = &[$((FaultKind::$kind, $description),)*];
    };
}

kinds! {
    DoubleFree => "a second free of a block",
    InteriorFree => "a free of a pointer that is not its block's start",
    ForeignFree => "a free of memory outside this heap",
    InvalidFree => "a free of an address in the heap where there is no block",
    Underflow => "a write before the start of a block",
    Overflow => "a write past the end of a block",
    WriteAfterFree => "a write to a freed block",
    OutOfBounds => "an access outside any block",
    UseAfterFree => "an access to a freed block",
    UninitializedRead => "a read of bytes that were never written",
}

impl fmt::Display for FaultKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(KINDS[*self as usize].1)
    }
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} at {:#x}", self.kind, self.address)?;
        if let Some(block) = &self.block {
            let byte = self.address.wrapping_sub(block.start) as isize;
            write!(f, ", byte {byte} of a block of {} bytes", block.len())?;
        }
        // Whoever finds a stray write has little to do with it, unless by freeing the block.
        match (self.kind, self.thread.map(|thread| Call { thread: Some(thread), line: self.line }))
        {
            (FaultKind::WriteAfterFree | FaultKind::Underflow | FaultKind::Overflow, _)
            | (_, None) => {}
            (_, Some(call)) => write!(f, ", in {call}")?,
        }
        self.allocated.map_or(Ok(()), |call| write!(f, "; allocated by {call}"))?;
        self.freed.map_or(Ok(()), |call| write!(f, "; freed by {call}"))
    }
}

impl Leak {
    /// Describes so many blocks and bytes, of which this block is the largest.
    #[doc(hidden)]
    pub fn write_group(&self, f: &mut fmt::Formatter<'_>, blocks: u64, bytes: u64) -> fmt::Result {
        match blocks {
            1 => write!(f, "not freed: a block of {self}"),
            _ => write!(f, "not freed: {bytes} bytes in {blocks} blocks; the largest has {self}"),
        }
    }
}

impl fmt::Display for Leak {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { block, allocated } = self;
        write!(f, "{} bytes at {:#x}, allocated by {allocated}", block.len(), block.start)
    }
}

impl fmt::Display for Call {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.thread {
            Some(thread) => write!(f, "thread {thread}")?,
            None => f.write_str("an unknown thread")?,
        }
        self.line.map_or(Ok(()), |line| write!(f, " at {line}"))
    }
}

/// The place of a call in the program.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct SourceLine {
    /// Ends at the first zero byte.
    pub(crate) file: [u8; FILE_BYTES],
    pub(crate) line: u32,
}

impl SourceLine {
    /// The file's path. A long one keeps its end, after three dots.
    pub fn file(&self) -> &str {
        let text = self.file.utf8_chunks().next().map_or("", |chunk| chunk.valid());
        text.trim_end_matches('\0')
    }

    /// The line's number, from 1.
    pub fn line(&self) -> u32 {
        self.line
    }
}

impl fmt::Display for SourceLine {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.file(), self.line)
    }
}

impl fmt::Debug for SourceLine {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

#[cfg(feature = "serde")]
impl serde::Serialize for SourceLine {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}
