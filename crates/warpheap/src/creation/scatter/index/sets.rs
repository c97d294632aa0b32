//! Sets of pages: those that are used, and for each class those with room.
//!
//! | half of a word | a zone's | a district's or a region's |
//! | --- | --- | --- |
//! | used, low | used pages | children with a used page |
//! | used, high | | children with no empty page |
//! | class, low | inviting slabs | children with a free slot |
//! | class, high | holed slabs | children with a slab that is both |
//!
//! Whoever moves a page into or out of a set flips its bit, and flips the parent's if that changes
//! what the word sums up to. Flips commute, so they need no order among themselves: once all have
//! landed, the sets are exact.

use super::tree;
use crate::creation::scatter::layout::bits::{low_bits, nth_set};
use crate::creation::scatter::layout::geometry::{
    DISTRICT, FAN, FAN_SHIFT, Node, PAGE, Page, REGION, ZONE,
};
use crate::creation::scatter::layout::state::{State, Tag};
use crate::creation::scatter::pages::Pages;
use crate::platform::{Context, Order};

/// The two halves of a set word.
#[derive(Clone, Copy)]
pub struct Halves {
    pub low: u32,
    pub high: u32,
}

impl Halves {
    #[inline(always)]
    fn of(word: u64) -> Self {
        Self { low: word as u32, high: (word >> 32) as u32 }
    }
}

/// A page's two bits for the set word of its tag: holed above inviting.
#[inline(always)]
pub fn room_bits(state: State) -> u32 {
    let slots = state.slots();
    if !state.is_slab() | (state.count() >= slots) {
        return 0;
    }
    // In a fuller slab, finding the holes costs more than they are worth until the heap runs short.
    let is_holed = state.frees() != 0;
    2 * u32::from(is_holed) + u32::from(!is_holed | (state.count() + slots / 8 < slots))
}

/// A node's two bits for its parent's word: that for the high half above that for the low.
#[inline(always)]
pub fn digest(tag: Tag, level: u32, word: u64) -> u32 {
    let Halves { low, high } = Halves::of(word);
    let upper = match (tag, level) {
        (Tag::NONE, ZONE) => low == low_bits(FAN),
        (Tag::NONE, _) => high == low_bits(FAN),
        (_, ZONE) => low & high != 0,
        _ => high != 0,
    };
    2 * u32::from(upper) + u32::from(word != 0)
}

/// How an update has changed the sets that a page belongs to: its tag above three bits.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Move(u32);

impl Move {
    pub const NONE: Self = Self(0);
    const USED: u32 = 4;

    #[inline(always)]
    pub fn between(old: State, new: State) -> Self {
        let bits = (room_bits(old) ^ room_bits(new))
            + u32::from(old.is_empty() != new.is_empty()) * Self::USED;
        Self(if bits == 0 { 0 } else { (old.tag().0 | new.tag().0) * 8 + bits })
    }

    /// The bits to flip in the zone's words: that of the page's class, and that of the used pages.
    #[inline(always)]
    fn bits(self, page: Page) -> (u64, u64) {
        (
            in_parent(page.node(), self.0 % Self::USED),
            in_parent(page.node(), self.0 / Self::USED % 2),
        )
    }

    /// Flips the page's bits. The words that they were in are needed only by [`Self::pass_on`], so
    /// the caller can do something else while those are on their way.
    #[inline(always)]
    pub fn send(self, heap: &impl Pages, page: Page) -> (u64, u32) {
        if self.0 == 0 {
            return (0, 0);
        }
        core::hint::cold_path();
        let (room, used) = self.bits(page);
        (
            flip(heap, Tag(self.0 / 8), page.zone(), room),
            flip(heap, Tag::NONE, page.zone(), used) as u32,
        )
    }

    #[inline(always)]
    pub fn pass_on(self, heap: &impl Pages, page: Page, (had_room, was_used): (u64, u32)) {
        if self.0 == 0 {
            return;
        }
        let (tag, (room, used)) = (Tag(self.0 / 8), self.bits(page));
        // One loop for both sets, so that a kernel has its steps only once.
        let mut changes =
            change(tag, ZONE, had_room, room) | change(Tag::NONE, ZONE, was_used.into(), used) << 2;
        if (changes > 3) & (was_used & page.bit() == 0) {
            // A zone's first slab and its last are enough to keep the tree from being far off.
            tree::fall(heap, page.zone(), REGION);
        }
        while changes != 0 {
            let (tag, bits) =
                if changes & 3 != 0 { (tag, changes & 3) } else { (Tag::NONE, changes >> 2) };
            changes &= if changes & 3 != 0 { !3 } else { 0 };
            flip_above(heap, tag, page.zone(), bits);
        }
    }
}

#[inline(never)]
pub fn publish(heap: &impl Pages, page: Page, moved: Move) {
    moved.pass_on(heap, page, moved.send(heap, page));
}

/// Records that some pages of a zone have become empty, or have stopped being so.
#[inline(never)]
pub fn publish_used(heap: &impl Pages, zone: Node, pages: u32) {
    let old = flip(heap, Tag::NONE, zone, pages.into());
    flip_above(heap, Tag::NONE, zone, change(Tag::NONE, ZONE, old, pages.into()));
}

#[inline(always)]
fn flip(heap: &impl Pages, tag: Tag, node: Node, bits: u64) -> u64 {
    if bits == 0 {
        return 0;
    }
    heap.cx().fetch_xor(heap.geometry().set_word(tag, node), bits, Order::Relaxed)
}

/// Which bits of a word's digest change when `bits` are flipped in it.
#[inline(always)]
fn change(tag: Tag, level: u32, old: u64, bits: u64) -> u32 {
    digest(tag, level, old) ^ digest(tag, level, old ^ bits)
}

/// Tells the nodes above a zone which bits of its digest have changed.
#[inline(always)]
fn flip_above(heap: &impl Pages, tag: Tag, zone: Node, changed: u32) {
    let (district, bits) = (zone.parent(), in_parent(zone, changed));
    let old = flip(heap, tag, district, bits);
    flip(heap, tag, district.parent(), in_parent(district, change(tag, DISTRICT, old, bits)));
}

/// A node's two bits, where they are in its parent's word.
#[inline(always)]
pub fn in_parent(node: Node, bits: u32) -> u64 {
    u64::from((bits >> 1) * node.bit()) << 32 | u64::from((bits & 1) * node.bit())
}

#[inline(always)]
pub fn read(heap: &impl Pages, tag: Tag, node: Node) -> Halves {
    Halves::of(heap.cx().load(heap.geometry().set_word(tag, node), Order::Relaxed))
}

/// A kind of page to look for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Sought {
    /// A slab that is both holed and inviting.
    Roomy,
    /// A slab with a free slot.
    Any,
    Empty,
}

/// Finds such a page below page `limit`, with one load for each level and each region.
///
/// Each digit of `choice` says how many candidates to pass over at its level, so zero gives the
/// lowest page. Any other choice may lead to nothing, and so may a flip that has yet to land.
#[inline(never)]
pub fn find(heap: &impl Pages, tag: Tag, sought: Sought, limit: u32, choice: u32) -> Option<Page> {
    let _together = heap.together();
    let tag = if sought == Sought::Empty { Tag::NONE } else { tag };
    let digit = |level: u32| choice >> (level * FAN_SHIFT);
    let regions = (limit + (1 << (REGION * FAN_SHIFT)) - 1) >> (REGION * FAN_SHIFT);
    let mut node =
        Node { level: REGION, index: if digit(REGION) < regions { digit(REGION) } else { 0 } };
    while node.level != PAGE {
        if node.first_page().0 >= limit {
            return None;
        }
        let Halves { low, high } = read(heap, tag, node);
        let children = match (sought, node.level) {
            (Sought::Empty, ZONE) => !low,
            (Sought::Empty, _) => !high,
            (Sought::Roomy, ZONE) => low & high,
            (Sought::Roomy, _) => high,
            (Sought::Any, _) => low | high,
        } & low_bits(node.children_below(limit));
        node = match node.level {
            _ if children != 0 => node.child(nth_set(children, digit(node.level - 1) % FAN)),
            REGION => Node { index: node.index + 1, ..node },
            _ => return None,
        };
    }
    Some(Page(node.index))
}
