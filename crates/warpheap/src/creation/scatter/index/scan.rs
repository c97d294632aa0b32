//! Reads the children of one node of the gap tree: to sum them up, and to choose among them.

use super::tree;
use crate::creation::scatter::layout::bits::low_bits;
use crate::creation::scatter::layout::geometry::{FAN, Node, PAGE_WORDS, Page, ZONE};
use crate::creation::scatter::layout::state::{SHARED, State, WATCHED};
use crate::creation::scatter::layout::summary::{RISEN, Summary, UNSEEN};
use crate::creation::scatter::pages::Pages;
use crate::platform::{Context, InMemory, OnStack, Order, on_stack, opaque};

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
    /// A gap of this length is taken last.
    pub plain_length: u32,
    /// A child with one of these doubts is an option too.
    pub doubts: u32,
    pub first_in_turn: u32,
    /// The children before this one are no option.
    pub first_untried: u32,
    pub takes_tightest: bool,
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
    /// A bit for each child that is not known to be blank and beyond doubt, until it is gone through.
    used: u32,
    /// Those whose summaries are to be read. The other pages count as solid.
    summed: u32,
    /// The pages that are not watched: slabs, and others. Those still have what they had when they were.
    unseen: u32,
    risen: u32,
    /// The full slabs that are not watched yet.
    newly_full: u32,
    /// The words of the current batch of children, and the place after it.
    fetched: [[u64; 2]; AT_ONCE],
    fetched_until: u32,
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
    let mut scan = Scan::default();
    // Once more for the threads that came meanwhile. Under a stream of them the doubt just stays.
    if scan.sum_up_zone(heap, zone) {
        scan.sum_up_zone(heap, zone);
    }
}

// SAFETY: each call makes its own.
unsafe impl OnStack for Scan {}

impl Scan {
    /// Chooses in a node. With `rewrite` it also writes its summary, if no other thread has taken it.
    #[inline(never)]
    pub fn run(&mut self, heap: &impl Pages, node: Node, rewrite: bool) {
        let _together = heap.together();
        let has_taken = rewrite && tree::take(heap, node);
        self.choice.rank = NO_OPTION;
        let together = heap.together();
        if node.level == ZONE {
            self.sort_pages(heap, node);
            self.go_through::<true, true>(heap, node);
        } else {
            self.sort_nodes(heap, node);
            self.go_through::<false, true>(heap, node);
        }
        drop(together);
        if has_taken {
            self.write(heap, node);
        }
    }

    /// Returns whether there is news that the new summary misses.
    #[inline(never)]
    fn sum_up_zone(&mut self, heap: &impl Pages, zone: Node) -> bool {
        let _together = heap.together();
        tree::take(heap, zone) && {
            self.sort_pages(heap, zone);
            self.go_through::<true, false>(heap, zone);
            self.write(heap, zone)
        }
    }

    #[inline(never)]
    fn write(&mut self, heap: &impl Pages, node: Node) -> bool {
        // A full slab needs no measuring. The next scan learns whether watching it has worked.
        while self.newly_full != 0 {
            let page = Page(node.first_page().0 + self.newly_full.trailing_zeros());
            self.newly_full &= self.newly_full - 1;
            let (word, state) =
                (heap.geometry().state_word(page), heap.state(page, Order::Relaxed));
            if state.is_full_slab() {
                _ = heap.cx().compare_exchange(word, state.0, state.0 | WATCHED, Order::Relaxed);
            }
        }
        tree::write(heap, node, self.sum, self.doubts)
    }

    #[inline(never)]
    fn sort_nodes(&mut self, heap: &impl Pages, node: Node) {
        let (this, heap) = on_stack(self, heap);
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
        this.used = used & low_bits(count);
        (this.summed, this.newly_full) = (this.used, 0);
    }

    #[inline(never)]
    fn sort_pages(&mut self, heap: &impl Pages, zone: Node) {
        let (this, heap) = on_stack(self, heap);
        // Even a short zone has the states of a whole one, and those beyond the heap are empty.
        let (cx, first) = (heap.cx(), heap.geometry().state_word(zone.first_page()));
        let page_quanta = heap.geometry().page_quanta();
        let (mut used, mut watched, mut shared, mut full) = (0, 0, 0, 0);
        for done in batches(opaque(FAN)) {
            let word = |step| first + (done + step as u32) * PAGE_WORDS;
            let states: [_; AT_ONCE] =
                core::array::from_fn(|step| State(cx.load(word(step), Order::Relaxed)));
            // A nibble for each of the four, so that a state is done with before the next is begun.
            let nibbles = states.iter().rfold(0, |bits, state| {
                let kinds = [
                    !state.is_empty(),
                    state.has(WATCHED),
                    state.has(SHARED),
                    state.is_filled(page_quanta),
                ];
                opaque(2 * bits + kinds.iter().rfold(0, |bits, kind| bits << 4 | u32::from(*kind)))
            });
            let with_nibble = |bits: u32, index: u32| bits << AT_ONCE | nibbles >> (4 * index) & 15;
            (used, watched) = (with_nibble(used, 0), with_nibble(watched, 1));
            (shared, full) = (with_nibble(shared, 2), with_nibble(full, 3));
        }
        let slabs = used & !shared;
        (this.used, this.summed) = (used, used & (watched | shared) & !full);
        (this.unseen, this.risen) = (slabs & !watched, used & !(slabs | watched | full));
        this.newly_full = slabs & full & !watched;
        if this.summed != 0 {
            // Acquire: summaries are written before their pages are watched.
            cx.fence(Order::Acquire);
        }
    }

    #[inline(never)]
    fn go_through<const IS_ZONE: bool, const CHOOSES: bool>(
        &mut self,
        heap: &impl Pages,
        node: Node,
    ) {
        let (this, heap) = on_stack(self, heap);
        let node = Node { level: if IS_ZONE { ZONE } else { node.level.max(ZONE + 1) }, ..node };
        let _together = heap.together();
        (this.sum, this.doubts, this.fetched_until) = (Summary::default(), 0, 0);
        while this.used != 0 {
            let (place, mut count) = (this.used.trailing_zeros(), 1);
            let (child, doubts);
            if (this.summed >> place & 1 != 0) & (place >= this.fetched_until) {
                this.fetch::<IS_ZONE>(heap, node, place);
                continue;
            }
            let shift = heap.geometry().quanta_shift(node.level - 1);
            if this.summed >> place & 1 != 0 {
                let [control, second] = this.fetched[place as usize % AT_ONCE];
                (child, doubts) = match IS_ZONE {
                    true => (Summary::of_page_word(second), (this.risen >> place & 1) * RISEN),
                    false => Summary::of_node_words(control, second),
                };
            } else {
                doubts = (this.unseen >> place & 1) * UNSEEN + (this.risen >> place & 1) * RISEN;
                let solid = this.used & !(this.summed | this.unseen | this.risen);
                count = (solid >> place).trailing_ones().max(1);
                child = Summary::solid(count << shift);
            }
            this.used &= !low_bits(place + count);
            if !child.is_blank() {
                this.add::<CHOOSES>(place, (place << shift) + child.first, child.longest);
                this.sum.last = (place << shift) + child.last;
            }
            this.doubts |= doubts;
            if CHOOSES {
                this.weigh_child(place, child.longest, doubts);
            }
        }
    }

    /// Reads the words of the batch that a child is in.
    #[inline(never)]
    fn fetch<const IS_ZONE: bool>(&mut self, heap: &impl Pages, node: Node, place: u32) {
        let (this, heap) = on_stack(self, heap);
        let (first, stride) = heap.geometry().child_words(node);
        let (cx, last) = (heap.cx(), node.children_below(heap.geometry().page_count()) - 1);
        let batch = place - place % AT_ONCE as u32;
        this.fetched = core::array::from_fn(|step| {
            let word = first.wrapping_add(stride.wrapping_mul(last.min(batch + step as u32)));
            // A page's summary follows its state, as a node's second word does its first.
            [
                if IS_ZONE { 0 } else { cx.load(word, Order::Relaxed) },
                cx.load(word + 1, Order::Relaxed),
            ]
        });
        this.fetched_until = batch + AT_ONCE as u32;
    }

    /// Notes a child whose first taken quantum is at `first`, and weighs the gap before that.
    #[inline(always)]
    fn add<const CHOOSES: bool>(&mut self, place: u32, first: u32, longest: u32) {
        let (sum, wish) = (&mut self.sum, &self.wish);
        if sum.is_blank() {
            (sum.first, sum.longest) = (first, longest);
            return;
        }
        let length = first - sum.last;
        sum.longest = sum.longest.max(longest).max(length);
        if CHOOSES && length > wish.too_short {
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
