//! Zeroes and copies blocks with the widest accesses, and long ones with the warp's other lanes.

use crate::platform::{Chunk, Context, Lanes, opaque, use_standard_calls};

const CHUNK: usize = size_of::<Chunk>();
/// What a lane has on its way at once. More would take too many registers.
const BATCH: usize = 4 * CHUNK;
/// From this size on, a block has a batch for each lane of a warp.
const LONG: usize = 32 * BATCH;
/// How many batches ahead of its loads a lane asks for memory.
const AHEAD: u32 = 16;
/// Keeps the number of batches within 31 bits.
const MOST_BATCHES: usize = 1 << 30;

/// Copies `size` bytes, or zeroes them if `from` is null. Both pointers have at least `align`. Each of
/// `lanes` makes this call.
///
/// # Safety
///
/// As for `ptr::copy_nonoverlapping`.
#[inline(always)]
pub unsafe fn transfer(
    cx: impl Context,
    lanes: Lanes,
    from: *const u8,
    to: *mut u8,
    size: usize,
    align: usize,
) {
    let is_aligned = align >= CHUNK || (from.addr() | to.addr()).is_multiple_of(CHUNK);
    let wide = if is_aligned { size / CHUNK * CHUNK } else { 0 };
    let batched = if wide >= 2 * BATCH { (wide / BATCH).min(MOST_BATCHES) * BATCH } else { 0 };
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
        if !cx.ballot(lanes, batched > 0).is_empty() {
            together(cx, lanes, from, to, batched);
        }
    }
}

/// All of `lanes` work on each long block in turn. The sizes are whole batches.
#[inline(never)]
unsafe fn together<X: Context>(cx: X, lanes: Lanes, from: usize, to: usize, size: usize) {
    use_standard_calls!(here: together::<X>);
    let mut owners = cx.ballot(lanes, size >= LONG);
    // The helpers' accesses come after the owners' earlier ones, and before their later ones.
    cx.sync(lanes);
    while !owners.is_empty() {
        let theirs = |word: usize| cx.shuffle_word(lanes, word as u64, owners.leader()) as usize;
        let (from, to, size) = (theirs(from), theirs(to), theirs(size));
        // SAFETY: the owner's promise to `transfer`.
        unsafe { take_share(from, to, size, lanes.rank(cx.lane()), lanes.count()) };
        owners = owners.without_leader();
    }
    cx.sync(lanes);
    if size < LONG {
        // SAFETY: the promise to `transfer`.
        unsafe { take_share(from, to, size, 0, 1) };
    }
}

/// Copies or zeroes the share of the lane that has this `rank` among `count`.
///
/// A batch has a chunk from each quarter of the block, so neighbouring lanes touch neighbouring
/// chunks, and a lane that is alone waits for four cache lines at once.
#[inline(never)]
unsafe fn take_share(from: usize, to: usize, size: usize, rank: u32, count: u32) {
    let (mut at, mut quarter) = (rank, (size / BATCH) as u32);
    let mut batch = [Chunk::ZERO; BATCH / CHUNK];
    while at < quarter {
        let chunk = |block: usize, at: u32, index: usize| {
            block + at as usize * CHUNK + opaque(quarter) as usize * (index * CHUNK)
        };
        // SAFETY: the caller's promise.
        unsafe {
            if from != 0 {
                let ahead = at + AHEAD * count;
                if ahead < quarter {
                    (0..4).for_each(|index| Chunk::prefetch(chunk(from, ahead, index)));
                }
                batch = [0, 1, 2, 3].map(|index| Chunk::load(chunk(from, at, index)));
            }
            (0..).zip(batch).for_each(|(index, bytes)| bytes.store(chunk(to, at, index)));
        }
        // Or ptxas would have several batches on their way, and each multiple of a quarter at hand.
        quarter += opaque(at) >> 31;
        at += count;
    }
}
