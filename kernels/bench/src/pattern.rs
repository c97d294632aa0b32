//! Which threads of a launch allocate, how much, and who frees what.

use warpheap_common_kernels::hash;

/// A launch fills an array of slots, each with the address of one block.
///
/// Patterns that agree in one step name the same kernel for it.
pub trait Pattern: Copy {
    /// The name of the kernel that allocates.
    const ALLOCATE: &'static str = "AllocateFixed";
    /// The name of the kernel that frees.
    const FREE: &'static str = "FreeFixed";
    /// The name of the kernel that only stores pointers.
    const FLOOR: &'static str = "FloorFixed";
    /// Threads in a block.
    const BLOCK_THREADS: u32 = 256;
    /// Threads launched for each slot.
    const THREADS_PER_SLOT: u32 = 1;
    /// The sizes of the blocks.
    const SIZES: Sizes = Sizes::Given;

    /// The slot that a thread fills, if any. `round` is what the host passed.
    #[inline(always)]
    fn slot(thread: u32, _round: u32) -> Option<u32> {
        Some(thread)
    }

    /// The slot that the owner of `slot` frees, of `count`.
    #[inline(always)]
    fn victim(slot: u32, _count: u32) -> u32 {
        slot
    }
}

/// How a block's size follows from its slot.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u32)]
pub enum Sizes {
    /// The size that the host passed.
    Given,
    /// 16 to 512 bytes.
    Small,
    /// 8 to 4,096 bytes, skewed towards small.
    Mixed,
    /// 64 KiB to 1 MiB.
    Large,
}

impl Sizes {
    /// The size of the block with this number.
    #[inline(always)]
    pub fn of(self, block: u32, given: u32) -> u32 {
        match self {
            Self::Given => given,
            Self::Small => 16 + hash(block) % 497,
            Self::Mixed => {
                let span = (16u32 << (hash(block ^ 0x9e37_79b9) % 9)) - 7;
                8 + hash(block).checked_rem(span).unwrap_or(0)
            }
            Self::Large => 65_536 + hash(block) % 983_041,
        }
    }
}

/// Every thread takes one block of one size.
#[derive(Clone, Copy, Debug)]
pub struct Fixed;

impl Pattern for Fixed {}

/// Every thread takes a tiny block of its own size.
#[derive(Clone, Copy, Debug)]
pub struct Small;

impl Pattern for Small {
    const ALLOCATE: &'static str = "AllocateSmall";
    const SIZES: Sizes = Sizes::Small;
}

/// Every thread takes a block of its own size, most of them small.
#[derive(Clone, Copy, Debug)]
pub struct Mixed;

impl Pattern for Mixed {
    const ALLOCATE: &'static str = "AllocateMixed";
    const SIZES: Sizes = Sizes::Mixed;
}

/// Every thread takes a large block of its own size.
#[derive(Clone, Copy, Debug)]
pub struct Large;

impl Pattern for Large {
    const ALLOCATE: &'static str = "AllocateLarge";
    const SIZES: Sizes = Sizes::Large;
}

/// Each block is freed by an unrelated thread. The count must be a power of two.
#[derive(Clone, Copy, Debug)]
pub struct Shuffled;

impl Pattern for Shuffled {
    const FREE: &'static str = "FreeShuffled";

    #[inline(always)]
    fn victim(slot: u32, count: u32) -> u32 {
        slot.wrapping_mul(0x9e37_79b1) & (count - 1)
    }
}

/// One lane of each warp takes a block.
#[derive(Clone, Copy, Debug)]
pub struct Sparse;

impl Pattern for Sparse {
    const ALLOCATE: &'static str = "AllocateSparse";
    const FREE: &'static str = "FreeSparse";
    const FLOOR: &'static str = "FloorSparse";
    const THREADS_PER_SLOT: u32 = 32;

    #[inline(always)]
    fn slot(thread: u32, _: u32) -> Option<u32> {
        (thread % 32 == thread / 32 % 32).then_some(thread / 32)
    }
}

/// Blocks of one warp, whose first thread takes a block.
#[derive(Clone, Copy, Debug)]
pub struct Frames;

impl Pattern for Frames {
    const ALLOCATE: &'static str = "AllocateFrames";
    const FREE: &'static str = "FreeFrames";
    const FLOOR: &'static str = "FloorFrames";
    const BLOCK_THREADS: u32 = 32;
    const THREADS_PER_SLOT: u32 = 32;

    #[inline(always)]
    fn slot(thread: u32, _: u32) -> Option<u32> {
        thread.is_multiple_of(32).then_some(thread / 32)
    }
}

/// A random tenth of the slots, different in each round.
#[derive(Clone, Copy, Debug)]
pub struct Tenth;

impl Pattern for Tenth {
    const ALLOCATE: &'static str = "AllocateTenth";
    const FREE: &'static str = "FreeTenth";

    #[inline(always)]
    fn slot(thread: u32, round: u32) -> Option<u32> {
        hash(thread ^ hash(round)).is_multiple_of(10).then_some(thread)
    }
}
