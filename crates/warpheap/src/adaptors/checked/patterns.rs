//! The bytes that guards, new blocks and freed blocks are filled with.
//!
//! The unsafe functions take the start of the data area, and a block that the caller owns.

use core::ops::Range;

use super::FaultKind;
use super::shadow::{Block, UNIT};
use crate::platform::counts::trailing_zeros;

const GUARD: u8 = 0xfd;
const FRESH: u8 = 0xcd;
const POISON: u8 = 0xdd;

/// The most that a GPU moves with one instruction.
#[derive(Clone, Copy)]
#[repr(C, align(16))]
pub struct Chunk(pub [u64; 2]);

const CHUNK: usize = size_of::<Chunk>();

#[inline(always)]
fn repeated(byte: u8) -> u64 {
    u64::from_ne_bytes([byte; 8])
}

/// The bits of the bytes below `end`, in the word at offset `word`.
#[inline(always)]
fn bytes_below(word: usize, end: usize) -> u64 {
    !u64::MAX.unbounded_shl(8 * end.saturating_sub(word).min(8) as u32)
}

/// Fills whole chunks, with `inside` below `end` and with the guard from there on.
#[inline(always)]
unsafe fn fill(data: *mut u8, chunks: Range<usize>, inside: u8, end: usize) {
    for at in chunks.step_by(CHUNK) {
        let word = |at| repeated(GUARD) ^ repeated(GUARD ^ inside) & bytes_below(at, end);
        // SAFETY: the caller owns the bytes, and blocks are aligned to units.
        unsafe { data.add(at).cast::<Chunk>().write(Chunk([word(at), word(at + 8)])) };
    }
}

/// The first of the bytes that is not `expected`. They end at a chunk's end.
#[inline(always)]
fn find_other(read: &impl Fn(usize) -> Chunk, bytes: Range<usize>, expected: u8) -> Option<usize> {
    (bytes.start / CHUNK * CHUNK..bytes.end).step_by(CHUNK).find_map(|at| {
        let Chunk([low, high]) = read(at);
        let changes = |word, at| (word ^ repeated(expected)) & !bytes_below(at, bytes.start);
        let (low, high) = (changes(low, at), changes(high, at + 8));
        let bit = if low != 0 { trailing_zeros(low) } else { 64 + trailing_zeros(high) };
        (low | high != 0).then_some(at + bit as usize / 8)
    })
}

/// Reads the data area of a running heap.
#[inline(always)]
pub unsafe fn reader(data: *mut u8) -> impl Fn(usize) -> Chunk {
    // SAFETY: the caller's promise that only its own block is read.
    move |at| unsafe { data.add(at).cast::<Chunk>().read() }
}

#[inline(always)]
pub unsafe fn prepare(data: *mut u8, block: Block) {
    // SAFETY: the caller owns the block and its guards.
    unsafe {
        fill(data, block.start - UNIT..block.start, GUARD, 0);
        fill(data, block.start..block.guarded_end(), FRESH, block.end());
    }
}

#[inline(always)]
pub unsafe fn poison(data: *mut u8, block: Block) {
    // SAFETY: the caller owns the block.
    unsafe { fill(data, poisoned(block), POISON, usize::MAX) };
}

#[inline(always)]
fn poisoned(block: Block) -> Range<usize> {
    block.start..block.end().next_multiple_of(CHUNK)
}

#[inline(always)]
pub fn find_broken_guards(
    read: &impl Fn(usize) -> Chunk,
    block: Block,
) -> [Option<(FaultKind, usize)>; 2] {
    [
        find_other(read, block.start - UNIT..block.start, GUARD)
            .map(|at| (FaultKind::Underflow, at)),
        find_other(read, block.end()..block.guarded_end(), GUARD)
            .map(|at| (FaultKind::Overflow, at)),
    ]
}

#[inline(always)]
pub fn find_write_after_free(read: &impl Fn(usize) -> Chunk, block: Block) -> Option<usize> {
    find_other(read, poisoned(block), POISON)
}

/// Whether there are some bytes, and all are as a new block has them. A plain store sets no
/// shadow bit, but shows here.
#[inline(always)]
pub unsafe fn look_fresh(data: *mut u8, bytes: impl Iterator<Item = usize>) -> bool {
    // A plain loop, since libNVVM crashes on this when it is written with `Peekable`.
    let mut has_any = false;
    for at in bytes {
        // SAFETY: the caller may read the bytes.
        if unsafe { data.add(at).read() } != FRESH {
            return false;
        }
        has_any = true;
    }
    has_any
}
