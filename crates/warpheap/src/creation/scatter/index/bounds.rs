//! Bounds remember where a search has failed: no hole of that length or more touches the node.
//!
//! Pages, zones and districts have one. Its word is a version above the length's distance from the
//! largest. Lifting a bound starts a new version, and so voids what searches were about to store.

use crate::creation::scatter::layout::node::{DISTRICT, Node, PAGE, Page};
use crate::creation::scatter::layout::state::{State, TELLING, WATCHED};
use crate::creation::scatter::view::View;
use crate::platform::{Context, Order, Update};

const VERSION: u64 = 1 << 16;
const LENGTHS: u64 = VERSION - 1;

/// A node's word, as a search read it before it looked inside.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Bound(pub u64);

impl Bound {
    /// For a node that the search cannot vouch for.
    pub const VOID: Self = Self(1 << 63);

    #[inline(always)]
    pub fn read(heap: &View<impl Context>, node: Node) -> Self {
        // Acquire: the frees that started its version, and what they lifted below it.
        Self(heap.cx.load(heap.geometry.bound_word(node), Order::Acquire))
    }

    /// Lengths are below two pages.
    #[inline(always)]
    pub fn excludes(self, length: u64) -> bool {
        (self.0 & LENGTHS) + length >= LENGTHS
    }

    #[inline(always)]
    pub fn lower(self, heap: &View<impl Context>, node: Node, length: u64) {
        let lowered = self.0 & !LENGTHS | (LENGTHS - length);
        heap.cx.send(heap.geometry.bound_word(node), Update::SignedMax, lowered);
    }
}

/// Makes each free in the page that later peeks miss lift the bounds that have been read.
#[inline(always)]
pub fn watch(heap: &View<impl Context>, page: Page) {
    // Release: the reads of the bounds, for a free that finds the flag.
    heap.cx.fetch_or(heap.geometry.state_word(page), WATCHED, Order::Release);
    // Release: the flag, for a free that a peek misses.
    heap.cx.fence(Order::Release);
}

/// Lifts the bounds over a watched page that has gained room, and was left in state `seen`.
///
/// Until they are all lifted the page keeps a flag, so no other free relies on this one getting on.
#[inline(never)]
pub fn lift(heap: &View<impl Context>, page: Page, seen: State) {
    let (cx, state) = (heap.cx, heap.geometry.state_word(page));
    let telling = seen.0 & !WATCHED | TELLING;
    let tells =
        !seen.has(TELLING) && cx.compare_exchange(state, seen.0, telling, Order::Relaxed).is_ok();
    // Acquire: the watchers' reads of the bounds.
    cx.fence(Order::Acquire);
    for level in PAGE..DISTRICT + 1 {
        let word = heap.geometry.bound_word(page.node(level));
        // Release: the room, and the bounds below.
        cx.fetch_add(word, VERSION, Order::Release);
        cx.send(word, Update::And, !LENGTHS);
    }
    if tells {
        // Release: the lifted bounds, for a free that finds no flag.
        cx.fetch_and(state, !TELLING, Order::Release);
    }
}
