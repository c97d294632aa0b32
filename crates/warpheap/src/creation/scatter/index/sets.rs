//! Sets of pages, one for each tag, as trees of bit masks.
//!
//! A page's place in the sets follows from its state. Whoever changes that flips its bits, and flips
//! give the same result in any order. So the sets are exact once all flips have landed.
//!
//! | set | a node's low half: children with a page that is | its high half |
//! | --- | --- | --- |
//! | of a class | *inviting*: an open slab that is new, or has many free slots | *aged*: one with a freed slot |
//! | `EMPTY` | used | children whose pages are all used |
//! | `GRAINED` | pinned, or grained and has lost an extent | the same |

use super::high_water;
use crate::creation::scatter::constants::{FAN, INVITING_SHARE};
use crate::creation::scatter::layout::bits::{below, low_bits, nth_set};
use crate::creation::scatter::layout::geometry::Geometry;
use crate::creation::scatter::layout::node::{Node, PAGE, Page, ZONE};
use crate::creation::scatter::layout::state::{State, Tag};
use crate::creation::scatter::view::View;
use crate::platform::{Context, Order, Update};

const HIGH: u64 = 1 << 32;
pub const BOTH: u64 = HIGH | 1;

/// The pages that a search goes by.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Set {
    pub tag: Tag,
    pub is_high: bool,
}

impl Set {
    pub const EMPTY: Self = Self { tag: Tag::EMPTY, is_high: true };
    pub const HOLED: Self = Self { tag: Tag::GRAINED, is_high: true };

    /// Those of a node's children that have such a page, and start below `limit`.
    #[inline(always)]
    pub fn children(self, heap: &View<impl Context>, node: Node, limit: u32) -> u32 {
        let word = read(heap, self.tag, node);
        let half = if self.is_high { (word >> 32) as u32 } else { word as u32 };
        (if self.tag == Tag::EMPTY { !half } else { half }) & low_bits(node.children_below(limit))
    }

    /// One of its pages in a node, at random.
    #[inline(never)]
    pub fn pick(self, heap: &View<impl Context>, mut node: Node, mut dice: u32) -> Page {
        while node.level > PAGE {
            let children = self.children(heap, node, heap.geometry.page_count());
            if children == 0 {
                return Page::NONE;
            }
            node = node.child(nth_set(children, below(children.count_ones(), dice)));
            dice = dice.wrapping_mul(children.count_ones());
        }
        Page(node.index)
    }

    /// The first page from `from` on. Unless it `climbs`, it reads every zone's word, and so does not
    /// rely on other threads having flipped the words above.
    #[inline(never)]
    pub fn next(self, heap: &View<impl Context>, from: Page, climbs: bool) -> Page {
        let (mut node, limit) = (from.node(PAGE), heap.geometry.page_count());
        while node.first_page().0 < limit {
            let later = self.children(heap, node.parent(), limit) >> node.place();
            if later == 0 {
                node = if climbs { node.parent().next() } else { node.parent().next().child(0) };
                continue;
            }
            node.index += later.trailing_zeros();
            if node.level == PAGE {
                return Page(node.index);
            }
            node = node.child(0);
        }
        Page::NONE
    }
}

#[inline(always)]
pub fn read(heap: &View<impl Context>, tag: Tag, node: Node) -> u64 {
    heap.cx.load(heap.geometry.set_word(tag, node), Order::Relaxed)
}

/// The set with room that a page of this state is in, and the lowest bit of each of its halves there.
#[inline(always)]
pub fn listing(geometry: &Geometry, state: State) -> (Tag, u64) {
    let tag = state.tag();
    if !state.is_open_slab() {
        let has_holes = (tag == Tag::GRAINED) & (state.frees() > 0) | state.is_pinned();
        return (
            Tag::GRAINED,
            if has_holes & !state.is_empty() & !tag.is_solid() { BOTH } else { 0 },
        );
    }
    let room = room(state, geometry.class(tag).slots);
    (tag, u64::from(room >> 1) << 32 | u64::from(room & 1))
}

/// Two bits for an open slab of so many slots: whether it is aged, above whether it is inviting.
#[inline(always)]
pub fn room(state: State, slots: u32) -> u32 {
    let (count, is_aged) = (state.count(), state.frees() > 0);
    let margin = if is_aged { slots / INVITING_SHARE } else { 0 };
    u32::from(is_aged & (count < slots)) << 1 | u32::from(count + margin < slots)
}

/// What a node's word makes of the lowest bit of each half of its parent's.
#[inline(always)]
pub fn digest(tag: Tag, word: u64) -> u64 {
    let high = (word >> 32) as u32;
    let has_high = if tag == Tag::EMPTY { high == low_bits(FAN) } else { high != 0 };
    u64::from(has_high) << 32 | u64::from(word as u32 != 0)
}

/// Flips bits of a zone's word, and what follows from them above it.
#[inline(always)]
pub fn flip(heap: &View<impl Context>, tag: Tag, zone: u32, mut bits: u64) {
    let mut node = Node { level: ZONE, index: zone };
    while bits != 0 {
        let word = heap.geometry.set_word(tag, node);
        if node.level == heap.geometry.root().level {
            heap.cx.send(word, Update::Xor, bits);
            return;
        }
        let old = heap.cx.fetch_xor(word, bits, Order::Relaxed);
        bits = (digest(tag, old) ^ digest(tag, old ^ bits)) << node.place();
        node = node.parent();
    }
}

/// Says that some pages of a zone have come into use, or have become empty.
#[inline(never)]
pub fn flip_used(heap: &View<impl Context>, zone: u32, pages: u32, are_used: bool) {
    high_water::note(heap, pages, are_used);
    flip(heap, Tag::EMPTY, zone, u64::from(pages) * BOTH);
}
