//! The bytes that guards, new blocks and freed blocks are filled with.
//!
//! The unsafe functions take the start of the data area, and a block that the caller owns.

use core::ops::Range;

use super::shadow::{Block, UNIT};
use crate::platform::Chunk;
use crate::platform::counts::trailing_zeros;
use crate::policy::fault::FaultKind;

const FRESH: u8 = 0xcd;
/// Guards have it too, so all of a freed block's units are alike.
const POISON: u8 = 0xdd;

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

/// Fills a unit, as fresh within `bytes` and with poison outside them. Those start at a unit's start.
#[inline(always)]
pub unsafe fn fill(data: *mut u8, unit: u32, bytes: Range<usize>) {
    let start = unit as usize * UNIT;
    let end = if start < bytes.start { 0 } else { bytes.end };
    let word = |at| repeated(POISON) ^ repeated(POISON ^ FRESH) & bytes_below(at, end);
    for at in [start, start + CHUNK] {
        // SAFETY: the caller owns the unit.
        unsafe { Chunk::of([word(at), word(at + 8)]).store(data.add(at).expose_provenance()) };
    }
}

/// The first byte of a unit that is not poison, from the offset `from` on.
#[inline(always)]
pub fn find_damage(read: &impl Fn(usize) -> [u64; 2], unit: u32, from: usize) -> Option<usize> {
    damage_in(read_unit(read, unit), unit, from)
}

#[inline(always)]
fn read_unit(read: &impl Fn(usize) -> [u64; 2], unit: u32) -> [[u64; 2]; 2] {
    [read(unit as usize * UNIT), read(unit as usize * UNIT + CHUNK)]
}

#[inline(always)]
fn damage_in(words: [[u64; 2]; 2], unit: u32, from: usize) -> Option<usize> {
    let (start, [[first, second], [third, fourth]]) = (unit as usize * UNIT, words);
    let changes =
        |word: u64, index: usize| (word ^ repeated(POISON)) & !bytes_below(start + 8 * index, from);
    let changes = [changes(first, 0), changes(second, 1), changes(third, 2), changes(fourth, 3)];
    (changes[0] | changes[1] | changes[2] | changes[3] != 0).then(|| {
        let half = if changes[0] | changes[1] != 0 { 0 } else { 2 };
        let (low, high) =
            if half == 0 { (changes[0], changes[1]) } else { (changes[2], changes[3]) };
        let bit = if low != 0 { trailing_zeros(low) } else { 64 + trailing_zeros(high) };
        start + 8 * half + bit as usize / 8
    })
}

/// Reads the data area of a running heap.
#[inline(always)]
pub unsafe fn reader(data: *mut u8) -> impl Fn(usize) -> [u64; 2] {
    // SAFETY: the caller's promise that only its own block is read.
    move |at| unsafe { Chunk::load(data.add(at).expose_provenance()).words() }
}

/// The first damaged bytes before a block and behind it.
#[inline(always)]
pub fn find_broken_guards(
    read: &impl Fn(usize) -> [u64; 2],
    block: Block,
) -> [Option<(FaultKind, usize)>; 2] {
    let Range { start, end } = block.units();
    // Both are asked for before either is looked at.
    let (before, behind) = (read_unit(read, start), read_unit(read, end - 1));
    let (before, behind) = (damage_in(before, start, 0), damage_in(behind, end - 1, 0));
    let has_slack = block.end() < (end as usize - 1) * UNIT;
    let slack = if has_slack { find_damage(read, end - 2, block.end()) } else { None };
    [
        before.map(|at| (FaultKind::Underflow, at)),
        slack.or(behind).map(|at| (FaultKind::Overflow, at)),
    ]
}

/// The first damaged byte of a freed block.
#[inline(always)]
pub fn find_write_after_free(read: &impl Fn(usize) -> [u64; 2], block: Block) -> Option<usize> {
    block.units().find_map(|unit| find_damage(read, unit, 0))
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
