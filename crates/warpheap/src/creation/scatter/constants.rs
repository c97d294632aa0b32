//! Every number that tunes Scatter, with its reason. The model checks run with smaller ones.

/// The bytes of a grain, which divide those of every block.
pub const GRAIN: u32 = 16;
/// A zone has two to the power of this many pages, and each node of a set so many children.
pub const FAN_SHIFT: u32 = if cfg!(test) { 1 } else { 5 };
pub const FAN: u32 = 1 << FAN_SHIFT;
pub const MOST_PAGES: u32 = 1 << 24;
/// Larger pages gain little, and too many threads would meet on each state word.
pub const LARGEST_DEFAULT_PAGE_SHIFT: u32 = 18;

/// Sizes are rounded up to so many steps in each doubling, which wastes under 2 % on average.
pub const STEPS_PER_DOUBLING: u32 = 32;
/// With fewer slots to a page than this, the page's remainder would matter more than a step.
pub const FEW_SLOTS: u32 = 64;
/// A block of which a page has fewer is an extent.
pub const FEWEST_SLOTS: u32 = 4;
/// A slab wastes under one part in this many if it has so many slots. Sizes whose slabs waste more
/// open them only in the first row, and are extents after that.
pub const MOST_WASTE: u32 = if cfg!(test) { 4 } else { 16 };
/// So are all sizes with fewer slots if pages are this small. Such a heap has too few blocks of each class
/// to keep their slabs full.
pub const SMALL_PAGE_GRAINS: u32 = if cfg!(test) { 1 } else { 1024 };
/// A page that an extent opens has so many slots. Long extents are rounded up to whole ones.
pub const COARSE_SLOTS: u32 = if cfg!(test) { 4 } else { 256 };
/// A slab is offered again once one part in this many is free, so that a warp's visit pays.
pub const OFFERED_SHARE: u32 = 64;

/// A class has one ticket counter for so many threads of the grid, up to the most.
pub const THREADS_PER_COUNTER: u32 = if cfg!(test) { 1 } else { 8192 };
pub const MOST_COUNTERS: u32 = 32;
/// Each counter keeps a slab partly filled. So warps with several classes use fewer by this factor.
pub const CLASSES_SHARING: u32 = 4;
/// Tickets scatter over a page for so many threads, and over one part in `ROWS` of the heap at most.
pub const THREADS_PER_PAGE: u32 = 32;
pub const ROWS: u32 = 8;
/// A request tries so many pages of its ticket's zone, where it meets nobody, before others' holes.
pub const ZONE_ROUNDS: u32 = 3;
/// How often a round walks down a class's set on average, while its slabs keep filling up meanwhile.
pub const DESCENTS: u32 = if cfg!(test) { 1 } else { 8 };
/// A warp tries for slots together in so many rounds. Then each lane goes on alone, for as
/// long as it finds slabs or empty pages: a crowd of small extents would be much slower.
pub const SLAB_ROUNDS: u32 = if cfg!(test) { 2 } else { 14 };
pub const LONE_ROUNDS: u32 = if cfg!(test) { 3 } else { 48 };
/// A request without room tries so many classes whose slots are up to half as large again.
pub const LENDERS: u32 = if cfg!(test) { 1 } else { 6 };

/// Holes of up to so many pages are told apart by length.
pub const BINNED_PAGES: u32 = 16;
/// A search takes a hole from a bin only if it is at most so many steps longer than the bin says.
pub const SLACK: u32 = 8;
/// A lone thread does without the hand, since a search packs its extents better. Rivals that search leave gaps.
pub const HAND_CROWD: u32 = 2;
/// The hand leaves the tickets' pages alone if they are so many. A few slabs are no obstacle.
pub const LEAST_HOME: u32 = 1024;
/// So often, a request leaves a slot that it could have had to the one that has reserved it.
pub const COURTESIES: u32 = if cfg!(test) { 1 } else { 32 };
/// How often a request draws from the hand before it searches.
pub const DRAWS: u32 = if cfg!(test) { 1 } else { 8 };
/// The hand skips to runs of so many empty pages, and leaves shorter ones to the search.
pub const HAND_RUN: u32 = if cfg!(test) { 1 } else { 4 };
/// How many more places a request that has found no room looks at, while rivals may be hiding some.
/// Each search of the whole heap counts for `PASS_STEPS` of them.
pub const PATIENCE: u32 = 256;
pub const PASS_STEPS: u32 = 16;
