//! Zeroes and copies blocks with the widest accesses, and long ones with the warp's other lanes.

use crate::platform::{Chunk, Context, Lanes, late_zero, use_standard_calls};

const CHUNK: usize = size_of::<Chunk>();
/// What a lane has on its way at once. More would take too many registers.
const BATCH: usize = 4 * CHUNK;
/// From this size on, a block has a batch for each lane of a warp.
const LONG: usize = 32 * BATCH;
/// How many batches ahead of its loads a lane asks for memory.
const AHEAD: usize = 16;

/// Copies `size` bytes, or zeroes them if `from` is null. Both pointers have at least `align`.
///
/// # Safety
///
/// As for `ptr::copy_nonoverlapping`.
#[inline(always)]
pub unsafe fn transfer(cx: impl Context, from: *const u8, to: *mut u8, size: usize, align: usize) {
    let is_aligned = align >= CHUNK || (from.addr() | to.addr()).is_multiple_of(CHUNK);
    let wide = if is_aligned { size / CHUNK * CHUNK } else { 0 };
    let batched = if wide >= 2 * BATCH { wide / BATCH * BATCH } else { 0 };
    // SAFETY: the caller's promise.
    unsafe {
        if from.is_null() {
            to.add(wide).write_bytes(0, size - wide);
        } else {
            from.add(wide).copy_to_nonoverlapping(to.add(wide), size - wide);
        }
        let (from, to, mut at) = (from.expose_provenance(), to.expose_provenance(), batched);
        while at < wide {
            if from == 0 { Chunk::ZERO } else { Chunk::load(from + at) }.store(to + at);
            at += CHUNK;
        }
        let lanes = cx.lanes();
        if !cx.ballot(lanes, batched > 0).is_empty() {
            together(cx, lanes, from, to, batched);
        }
    }
}

/// All of `lanes` work on each long block in turn. The sizes are whole batches.
#[inline(never)]
unsafe fn together<X: Context>(cx: X, lanes: Lanes, from: usize, to: usize, size: usize) {
    use_standard_calls!(together::<X: Context>);
    let mut owners = cx.ballot(lanes, size >= LONG);
    // The helpers' accesses come after the owners' earlier ones, and before their later ones.
    cx.sync(lanes);
    while !owners.is_empty() {
        let theirs = |word: usize| cx.shuffle_word(lanes, word as u64, owners.leader()) as usize;
        let (from, to, end) = (theirs(from), theirs(to), theirs(to + size));
        let (own, stride) = (lanes.rank(cx.lane()) as usize * BATCH, lanes.count() * BATCH as u32);
        // SAFETY: the owner's promise to `transfer`.
        unsafe { take_share(if from == 0 { 0 } else { from + own }, to + own, end, stride) };
        owners = owners.without(Lanes::from_mask(1 << owners.leader()));
    }
    cx.sync(lanes);
    if size < LONG {
        // SAFETY: the promise to `transfer`.
        unsafe { take_share(from, to, to + size, BATCH as u32) };
    }
}

/// Copies or zeroes a batch at every `stride` bytes.
#[inline(never)]
unsafe fn take_share(mut from: usize, mut to: usize, end: usize, mut stride: u32) {
    let mut batch = [Chunk::ZERO; BATCH / CHUNK];
    while to < end {
        // SAFETY: the caller's promise.
        unsafe {
            if from != 0 {
                if to + AHEAD * (stride as usize) < end {
                    Chunk::prefetch(from + AHEAD * stride as usize);
                }
                batch = [0, 1, 2, 3].map(|index| Chunk::load(from + index * CHUNK));
                from += stride as usize;
            }
            (0..).zip(batch).for_each(|(index, chunk)| chunk.store(to + index * CHUNK));
        }
        // Or ptxas would have several batches on their way.
        stride += late_zero(stride);
        to += stride as usize;
    }
}
