//! Every number that shapes a heap or steers a search, with its reason.

/// The bytes of the smallest block, which divide those of all others.
pub const QUANTUM: u32 = 16;

/// Smaller pages would be mostly metadata. In larger ones, too many threads meet on each state word.
pub const PAGE_SHIFTS: core::ops::RangeInclusive<u32> = 10..=18;

/// A node has this many children. The model checks have two, so that a few pages reach every level.
pub const FAN: u32 = if cfg!(test) { 2 } else { 32 };

/// A block of more than one part in this many of a page is large. A slab may waste as much.
pub const PARTS: u32 = 16;

/// With fewer slots, a slab would change hands as often as its blocks do.
pub const FEWEST_SLOTS: u32 = 4;

/// A page has at most this many grains. Rounding a large block to them costs a sixteenth at worst.
pub const GRAINS: u32 = 256;

/// A slab invites requests once one slot in this many is free. Fuller ones make a crowd lose rounds.
pub const INVITING_SHARE: u32 = 8;

/// A request may take a slot that is larger than its own by one part in this many.
pub const BORROWING_SHARE: u32 = 4;

/// A class uses one ticket counter for this many threads of the grid, and at most so many counters.
pub const THREADS_PER_COUNTER: u32 = if cfg!(test) { 1 } else { 8192 };
pub const MOST_COUNTERS: u32 = 32;

/// Tickets scatter over one page for this many threads, and a small grid's over one each up to here.
pub const THREADS_PER_PAGE: u32 = 32;
pub const PAGES_FOR_A_SMALL_GRID: u32 = 64;

/// The top one part in this many of a heap is used last. Tickets scatter over the lowest at most.
pub const RESERVE_SHARE: u32 = 4;

/// The pages that a GPU full of threads needs. An elastic heap scatters over all that it has up to here.
pub const PAGES_FOR_A_FULL_GRID: u32 = if cfg!(test) { 1 } else { 4096 };

/// Other new slabs go among the lowest empty pages, within one part in this many of the heap.
pub const WINDOW_SHARE: u32 = 32;

/// After so many lost rounds a request for a slot looks beyond the inviting slabs, and then beyond the sets.
pub const LOSSES_IN_HOLES: u32 = if cfg!(test) { 1 } else { 4 };
pub const PATIENCE: u32 = if cfg!(test) { 2 } else { 32 };

/// A page remembers the longest hole in each of so many equal pieces.
pub const TIPS: u32 = 6;

/// A request weighs the tips of so many pages at a time, and does so this often before it searches.
pub const TIPPED_PAGES: u32 = if cfg!(test) { 1 } else { 64 };
pub const TIPPED_ROUNDS: u32 = if cfg!(test) { 1 } else { 4 };

/// A search makes this many probes in pages that hold extents, before it takes other pages.
pub const SAMPLES: u32 = if cfg!(test) { 1 } else { 16 };

/// A request searches the whole heap at most this often in a row, while claims are rolled back.
pub const MOST_SEARCHES: u32 = 16;

/// The hand goes round so many pages for each thread of the grid.
pub const HAND_PAGES_PER_THREAD: u32 = 4;

/// A large request draws from the hand this often before it searches for itself.
pub const DRAWS: u32 = if cfg!(test) { 1 } else { 3 };

/// An elastic heap grows ahead of need once so many [`PARTS`] of it are live. Else it uses its holes.
pub const LIVE_TO_GROW: u32 = 11;

/// Each class in use keeps some pages open, whose holes are not worth using. So many count as live.
pub const LIVE_PAGES_ANYWAY: u32 = if cfg!(test) { 0 } else { 256 };

/// Once so many parts are live, it grows to so many pages for each ticket counter, or warps would meet.
pub const LIVE_TO_SPREAD: u32 = 3;
pub const PAGES_PER_COUNTER: u32 = if cfg!(test) { 0 } else { 128 };

/// One in this many requests that have found their slots late asks whether the heap should grow.
pub const PICKED_FROM: u32 = if cfg!(test) { 1 } else { 128 };

/// A warp that waits for growth sleeps a quarter longer each time, between so many nanoseconds.
pub const SHORTEST_NAP: u32 = 1 << 9;
pub const LONGEST_NAP: u32 = 1 << 15;
