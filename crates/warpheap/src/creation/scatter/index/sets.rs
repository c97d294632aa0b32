//! Sets of pages: those that are used, and for each class those with room.
//!
//! | half of a word | a zone's | a district's or a region's |
//! | --- | --- | --- |
//! | used, low | used pages | children with a used page |
//! | used, high | | children with no empty page |
//! | class, low | inviting slabs | children with one |
//! | class, high | holed slabs | children with one |
//!
//! Whoever moves a page into or out of a set flips its bit, and flips the parent's if that changes
//! what the word sums up to. Flips commute, so they need no order among themselves: once all have
//! landed, the sets are exact.

use super::{high_water, tree};
use crate::creation::scatter::layout::bits::{low_bits, nth_set, scramble};
use crate::creation::scatter::layout::geometry::{FAN, FAN_SHIFT, Node, PAGE, Page, REGION, ZONE};
use crate::creation::scatter::layout::state::{State, Tag};
use crate::creation::scatter::pages::Pages;
use crate::platform::sealed::Sealed;
use crate::platform::{Context, Order, Update, opaque};

/// The sets of a class whose slabs are nearly full change all the time, and often mislead.
const MOST_RESTARTS: u32 = if cfg!(test) { 1 } else { 6 };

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
    room_bits_at(state, state.count())
}

#[inline(always)]
fn room_bits_at(state: State, count: u32) -> u32 {
    let slots = state.slots();
    if !state.is_slab() | (count >= slots) {
        return 0;
    }
    // In a fuller slab, finding the holes costs more than they are worth until the heap runs short.
    let is_holed = state.frees() != 0;
    2 * u32::from(is_holed) + u32::from(!is_holed | (count + slots / 8 < slots))
}

/// A node's two bits for its parent's word: that for the high half above that for the low.
#[inline(always)]
pub fn digest(tag: Tag, level: u32, word: u64) -> u32 {
    let Halves { low, high } = Halves::of(word);
    let upper = match tag {
        Tag::NONE => (if level == ZONE { low } else { high }) == low_bits(FAN),
        _ => high != 0,
    };
    2 * u32::from(upper) + u32::from(low != 0)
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

    /// [`Self::between`] for an empty page that becomes a slab.
    #[inline(always)]
    pub fn opening(tag: Tag, has_room: bool) -> Self {
        Self(tag.0 * 8 + Self::USED + u32::from(has_room))
    }

    /// [`Self::between`] for a deserted page that becomes empty.
    #[inline(always)]
    pub fn emptying(old: State) -> Self {
        let room = if old.is_slab() { 2 * u32::from(old.frees() != 0) + 1 } else { 0 };
        Self(old.tag().0 * 8 + Self::USED + room)
    }

    /// [`Self::between`] for an addition to a page's count.
    #[inline(always)]
    pub fn adding(old: State, slots: u32) -> Self {
        let bits = room_bits(old) ^ room_bits_at(old, old.count() + slots);
        Self(if bits == 0 { 0 } else { old.tag().0 * 8 + bits })
    }

    /// Keeps the compiler from working it out later, from a state that takes more registers.
    #[inline(always)]
    pub fn now(self) -> Self {
        Self(opaque(self.0))
    }

    /// This and a later move of a page that has kept its tag meanwhile.
    #[inline(always)]
    pub fn then(self, later: Self) -> Self {
        if self == later { Self::NONE } else { Self((self.0 | later.0) ^ (self.0 & later.0 & 7)) }
    }

    #[inline(always)]
    pub fn publish(self, heap: &impl Pages, page: Page) {
        if self.0 == 0 {
            return;
        }
        core::hint::cold_path();
        let (tag, room) = (Tag(self.0 / 8), in_parent(page.node(), self.0 % Self::USED));
        let had_room = flip(heap, tag, page.zone(), room);
        let was_used =
            flip(heap, Tag::NONE, page.zone(), in_parent(page.node(), self.0 / Self::USED % 2))
                as u32;
        let used = Halves { low: was_used, high: was_used };
        // One loop for both sets, so that a kernel has its steps only once.
        let mut changes =
            (self.0 % Self::USED) & decided_by(page.node(), Halves::of(had_room), false);
        if self.0 & Self::USED != 0 {
            changes |= decided_by(page.node(), used, true) << 2;
            high_water::note(heap, page, if was_used & page.bit() == 0 { 1 } else { -1 });
        }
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
    moved.publish(heap, page);
}

/// Records that some pages of a zone have become empty, or have stopped being so.
#[inline(never)]
pub fn publish_used(heap: &impl Pages, zone: Node, pages: u32) {
    high_water::note_all(heap, pages, flip_used(heap, zone, pages));
}

/// The same, but not for the high-water mark. Returns which pages were used before.
#[inline(always)]
pub fn flip_used(heap: &impl Pages, zone: Node, pages: u32) -> u32 {
    let old = flip(heap, Tag::NONE, zone, pages.into());
    flip_above(
        heap,
        Tag::NONE,
        zone,
        digest(Tag::NONE, ZONE, old) ^ digest(Tag::NONE, ZONE, old ^ u64::from(pages)),
    );
    old as u32
}

#[inline(always)]
fn flip(heap: &impl Pages, tag: Tag, node: Node, bits: u64) -> u64 {
    if bits == 0 {
        return 0;
    }
    heap.cx().fetch_xor(heap.geometry().set_word(tag, node), bits, Order::Relaxed)
}

/// Which bits of a word's digest follow a child's own, because its siblings leave them open.
#[inline(always)]
fn decided_by(child: Node, old: Halves, is_of_used_pages: bool) -> u32 {
    let high = if is_of_used_pages { old.high ^ low_bits(FAN) } else { old.high };
    2 * u32::from(high & !child.bit() == 0) + u32::from(old.low & !child.bit() == 0)
}

/// Tells the nodes above a zone which bits of its digest have changed.
#[inline(always)]
fn flip_above(heap: &impl Pages, tag: Tag, zone: Node, changed: u32) {
    let (district, bits) = (zone.parent(), in_parent(zone, changed));
    let old = flip(heap, tag, district, bits);
    let bits = in_parent(district, changed & decided_by(zone, Halves::of(old), tag == Tag::NONE));
    if bits != 0 {
        heap.cx().send(heap.geometry().set_word(tag, district.parent()), Update::Xor, bits);
    }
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

/// A kind of page to look for: a bit for each half of a class's words that counts.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Sought(u32);

impl Sought {
    pub const EMPTY: Self = Self(0);
    pub const INVITING: Self = Self(1);
    pub const HOLED: Self = Self(2);
    /// A slab with a free slot.
    pub const ANY: Self = Self(3);
}

/// Finds such a page below page `limit`, with one load for each level and each region.
///
/// Each digit of `choice` says how many candidates to pass over at its level, so zero gives the
/// lowest page. A flip that has yet to land may lead it to nothing.
#[inline(never)]
pub fn find(
    heap: &impl Pages,
    tag: Tag,
    sought: Sought,
    limit: u32,
    mut choice: u32,
) -> Option<Page> {
    let _together = heap.together();
    let tag = if sought == Sought::EMPTY { Tag::NONE } else { tag };
    let mut restarts = if sought.0 >= Sought::HOLED.0 { MOST_RESTARTS } else { 1 };
    let first = Node { level: REGION, index: choice >> (REGION * FAN_SHIFT) };
    let mut node = if first.first_page().0 < limit { first } else { Node { index: 0, ..first } };
    while node.level != PAGE {
        let mut children = 0;
        if node.first_page().0 < limit {
            let Halves { low, high } = read(heap, tag, node);
            children = match (sought, node.level) {
                (Sought::EMPTY, ZONE) => !low,
                (Sought::EMPTY, _) => !high,
                _ => (low * (sought.0 & 1)) | (high * (sought.0 >> 1)),
            } & low_bits(node.children_below(limit));
        }
        let next = Node { index: node.index + 1, ..node };
        node = match node.level {
            _ if children != 0 => {
                node.child(nth_set(children, (choice >> ((node.level - 1) * FAN_SHIFT)) % FAN))
            }
            REGION if next.first_page().0 < limit => next,
            REGION if choice >> (REGION * FAN_SHIFT) == 0 => return None,
            _ if restarts == 0 => return None,
            // It has passed over regions, or met a flip on its way, or room that is beyond the limit.
            _ => {
                restarts -= 1;
                choice = if restarts == 0 {
                    0
                } else {
                    scramble(choice + restarts) % (1 << (REGION * FAN_SHIFT))
                };
                Node { level: REGION, index: 0 }
            }
        };
    }
    Some(Page(node.index))
}
