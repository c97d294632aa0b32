//! Reads the children of one node of the gap tree: to sum them up, and to choose among them.

use super::tree;
use crate::creation::scatter::layout::bits::low_bits;
use crate::creation::scatter::layout::geometry::{FAN, Node, PAGE_WORDS, ZONE};
use crate::creation::scatter::layout::state::{State, WATCHED};
use crate::creation::scatter::layout::summary::{RISEN, Summary, UNSEEN};
use crate::creation::scatter::pages::Pages;
use crate::platform::{Context, InMemory, Order};

/// How many children's words a lane asks for before it waits for the first.
const AT_ONCE: usize = if FAN < 4 { FAN as usize } else { 4 };

/// Ranks of options, of which the lowest is chosen. Below these come the tight and those in turn.
const DOUBTFUL_PAGE: u32 = 1 << 29;
pub const PLAIN: u32 = 2 << 29;
pub const NO_OPTION: u32 = u32::MAX;

/// What a search wants of a node, in quanta from the node's start.
#[derive(Default)]
pub struct Wish {
    /// A gap between children must be longer than this.
    pub too_short: u32,
    /// A child must promise more than this.
    pub too_little: u32,
    pub first_aligned: u32,
    pub align_mask: u32,
    /// A gap of this length is taken last. Zero if nothing is wanted.
    pub plain_length: u32,
    /// A child with one of these doubts is an option too.
    pub doubts: u32,
    pub first_in_turn: u32,
    /// The children before this one are no option.
    pub first_untried: u32,
    pub takes_tightest: bool,
}

impl Wish {
    #[inline(always)]
    fn nothing() -> Self {
        Self { too_short: u32::MAX, too_little: u32::MAX, ..Self::default() }
    }
}

/// The best option that a scan has seen.
#[derive(Clone, Copy, Default)]
pub struct Choice {
    pub rank: u32,
    /// Where the gap starts and ends. For a child, its place and zero.
    pub start: u32,
    pub end: u32,
    /// A child's doubts.
    pub doubts: u32,
}

#[derive(Default)]
pub struct Scan {
    pub wish: Wish,
    pub choice: Choice,
    sum: Summary,
    doubts: u32,
    /// A bit for each child that is not known to be blank and beyond doubt.
    used: u32,
    /// Those whose summaries are to be read. The other pages count as solid.
    summed: u32,
    /// The pages that have no summary: slabs, and others.
    unseen: u32,
    risen: u32,
    _in_memory: InMemory,
}

/// The first place of each batch of `count` children, from the last batch down. It goes by a mask,
/// since a counted loop would be unrolled at a cost in registers.
#[inline(always)]
fn batches(count: u32) -> impl Iterator<Item = u32> {
    let mut left = low_bits(count);
    core::iter::from_fn(move || {
        let first = left.checked_ilog2()? & !(AT_ONCE as u32 - 1);
        left &= low_bits(first);
        Some(first)
    })
}

/// Brings a zone's summary up to date, unless another thread is doing so.
#[inline(never)]
pub fn refresh(heap: &impl Pages, zone: Node) {
    let _together = heap.together();
    let mut scan = Scan { wish: Wish::nothing(), ..Scan::default() };
    // Once more for the threads that came meanwhile. Under a stream of them the doubt just stays.
    if scan.run(heap, zone, true) {
        scan.run(heap, zone, true);
    }
}

impl Scan {
    /// Reads a node. With `rewrite` it also writes its summary, if no other thread has taken it.
    /// Returns whether there is news that the summary misses.
    #[inline(never)]
    pub fn run(&mut self, heap: &impl Pages, node: Node, rewrite: bool) -> bool {
        let _together = heap.together();
        let has_taken = rewrite && tree::take(heap, node);
        if has_taken || self.wish.plain_length != 0 {
            self.read(heap, node);
        }
        has_taken && tree::write(heap, node, self.sum, self.doubts)
    }

    #[inline(always)]
    fn read(&mut self, heap: &impl Pages, node: Node) {
        let together = heap.together();
        if node.level == ZONE {
            self.sort_pages(heap, node);
        } else {
            self.sort_nodes(heap, node);
        }
        drop(together);
        (self.sum, self.doubts, self.choice.rank) = (Summary::default(), 0, NO_OPTION);
        self.go_through(heap, node);
    }

    #[inline(never)]
    fn sort_nodes(&mut self, heap: &impl Pages, node: Node) {
        let _together = heap.together();
        let (first, stride) = heap.geometry().child_words(node);
        let (cx, count) = (heap.cx(), node.children_below(heap.geometry().page_count()));
        let mut used = 0;
        for done in batches(count) {
            let word = |place: u32| first.wrapping_add(stride.wrapping_mul(place.min(count - 1)));
            let controls: [u64; AT_ONCE] =
                core::array::from_fn(|step| cx.load(word(done + step as u32), Order::Relaxed));
            used |= controls.iter().rfold(0, |bits, control| 2 * bits + u32::from(*control != 0))
                << done;
        }
        self.used = used & low_bits(count);
        self.summed = self.used;
    }

    #[inline(never)]
    fn sort_pages(&mut self, heap: &impl Pages, zone: Node) {
        let _together = heap.together();
        // Even a short zone has the states of a whole one, and those beyond the heap are empty.
        let (cx, first) = (heap.cx(), heap.geometry().state_word(zone.first_page()));
        let (page_quanta, count) =
            (heap.geometry().page_quanta(), zone.children_below(heap.geometry().page_count()));
        let (mut used, mut watched, mut slabs, mut full) = (0, 0, 0, 0);
        for done in batches(count) {
            let word = |step| first + (done + step as u32) * PAGE_WORDS;
            let states: [_; AT_ONCE] =
                core::array::from_fn(|step| State(cx.load(word(step), Order::Relaxed)));
            for state in states.into_iter().rev() {
                used = 2 * used + u32::from(!state.is_empty());
                watched = 2 * watched + u32::from(state.has(WATCHED));
                slabs = 2 * slabs + u32::from(state.is_slab());
                full = 2 * full
                    + u32::from(state.is_full_slab() | (state.extent_quanta() == page_quanta));
            }
        }
        (self.used, self.summed) = (used, used & watched & !full);
        (self.unseen, self.risen) = (slabs & !watched, used & !(slabs | watched | full));
        if self.summed != 0 {
            // Acquire: summaries are written before their pages are watched.
            cx.fence(Order::Acquire);
        }
        // A full slab needs no measuring. The next scan learns whether watching it has worked.
        let mut to_watch = slabs & full & !watched;
        while to_watch != 0 {
            let word = first + to_watch.trailing_zeros() * PAGE_WORDS;
            let state = State(cx.load(word, Order::Relaxed));
            if state.is_full_slab() {
                _ = cx.compare_exchange(word, state.0, state.0 | WATCHED, Order::Relaxed);
            }
            to_watch &= to_watch - 1;
        }
    }

    #[inline(never)]
    fn go_through(&mut self, heap: &impl Pages, node: Node) {
        let _together = heap.together();
        let (first, stride) = heap.geometry().child_words(node);
        let (cx, shift, is_zone) =
            (heap.cx(), heap.geometry().quanta_shift(node.level - 1), node.level == ZONE);
        // A page's summary follows its state, as a node's second word does its first.
        let read = |children: u32| {
            let word = first.wrapping_add(stride.wrapping_mul(children.trailing_zeros()));
            let load = |word, is_wanted| if is_wanted { cx.load(word, Order::Relaxed) } else { 0 };
            (load(word, (children != 0) & !is_zone), load(word.wrapping_add(1), children != 0))
        };
        // Each child's words are asked for one step ahead, which hides most of the wait for them.
        let (mut left, mut ahead) = (self.used, read(self.summed));
        while left != 0 {
            let (place, mut count) = (left.trailing_zeros(), 1);
            let (child, doubts);
            if self.summed >> place & 1 != 0 {
                (child, doubts) = match is_zone {
                    true => (Summary::of_page_word(ahead.1), 0),
                    false => Summary::of_node_words(ahead.0, ahead.1),
                };
                ahead = read(left & (left - 1) & self.summed);
            } else {
                doubts = (self.unseen >> place & 1) * UNSEEN + (self.risen >> place & 1) * RISEN;
                let solid = left & !(self.summed | self.unseen | self.risen);
                count = (solid >> place).trailing_ones().max(1);
                child = Summary::solid(count << shift);
            }
            left &= !low_bits(place + count);
            if !child.is_blank() {
                self.add(place, (place << shift) + child.first, child.longest);
                self.sum.last = (place << shift) + child.last;
            }
            self.doubts |= doubts;
            self.weigh_child(place, child.longest, doubts);
        }
    }

    /// Notes a child whose first taken quantum is at `first`, and weighs the gap before that.
    #[inline(always)]
    fn add(&mut self, place: u32, first: u32, longest: u32) {
        let (sum, wish) = (&mut self.sum, &self.wish);
        if sum.is_blank() {
            (sum.first, sum.longest) = (first, longest);
            return;
        }
        let length = first - sum.last;
        sum.longest = sum.longest.max(longest).max(length);
        if length > wish.too_short {
            let padding = wish.first_aligned.wrapping_sub(sum.last) & wish.align_mask;
            let turn = place.wrapping_sub(wish.first_in_turn) % FAN;
            let rank = match wish.takes_tightest {
                _ if length >= wish.plain_length => PLAIN + turn,
                true => length,
                false => 2 * turn,
            };
            if (rank < self.choice.rank) & (length - wish.too_short > padding) {
                self.choice = Choice { rank, start: sum.last, end: first, doubts: 0 };
            }
        }
    }

    #[inline(always)]
    fn weigh_child(&mut self, place: u32, longest: u32, doubts: u32) {
        let (wish, is_promising) = (&self.wish, longest > self.wish.too_little);
        if is_promising | (doubts & wish.doubts != 0) {
            let turn = place.wrapping_sub(wish.first_in_turn) % FAN;
            let rank = match wish.takes_tightest {
                true if is_promising => longest,
                true => DOUBTFUL_PAGE + turn,
                false => 2 * turn + 1,
            };
            if (rank < self.choice.rank) & (place >= wish.first_untried) {
                self.choice = Choice { rank, start: place, end: 0, doubts };
            }
        }
    }
}
