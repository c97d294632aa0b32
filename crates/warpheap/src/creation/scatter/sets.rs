//! Sets of pages, which say where to look for room. A wrong one never gives out memory twice.
//!
//! A set is a tree of bit masks. Its leaves have a bit for each page of a zone. A bit above them says
//! that its child may have some, and stays until a search finds that the child has none.

use super::constants::{DESCENTS, FAN, FAN_SHIFT};
use super::layout::bits::{Dice, low_bits, lowest_bit};
use super::layout::geometry::{Geometry, Shared};
use super::view::Pages;
use super::{ScatterConfig, hiding};
use crate::platform::counts::trailing_zeros;
use crate::platform::sealed::Sealed;
use crate::platform::{Context, Order, Update, highest_bit, late_zero, opaque};

/// Stands for no page.
pub const NONE: u32 = u32::MAX;

/// Twice the place of its word in a record, plus one if it has the high half.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Set(pub u32);

impl Set {
    /// These two are stored inverted, since a new heap's metadata is zero.
    pub const EMPTY: Self = Self(0);
    /// The pages that are not watched.
    pub const UNSEEN: Self = Self(1);
    pub const NONE: Self = Self(NONE);

    /// The slabs of a class that have room and have had no free. Only tickets lead there, so it has only leaves.
    #[inline(always)]
    pub fn fresh(tag: u32) -> Self {
        Self(2 * tag)
    }

    /// The other slabs of a class that have room.
    #[inline(always)]
    pub fn holed(tag: u32) -> Self {
        Self(2 * tag + 1)
    }

    /// The pages that may touch a hole of about one length.
    #[inline(always)]
    pub fn bin<Config: ScatterConfig>(geometry: &Geometry<Config>, bin: u32) -> Self {
        Self(2 * geometry.record_words() - 1 - bin)
    }

    #[inline(always)]
    pub fn word<Config: ScatterConfig>(self, geometry: &Geometry<Config>, node: Node) -> u32 {
        geometry.record(node.level, node.page) + self.0 / 2
    }

    /// The bit that stands for a node's page in its word.
    #[inline(always)]
    pub fn bit(self, node: Node) -> u64 {
        1 << (self.0 % 2 * 32 + node.child())
    }

    #[inline(always)]
    fn half(self, word: u64) -> u32 {
        (word >> (self.0 % 2 * 32)) as u32
    }

    /// Its half of a word, with a one for each member.
    #[inline(always)]
    pub fn members(self, word: u64) -> u32 {
        (if self.is_inverted() { !self.half(word) } else { self.half(word) }) & low_bits(FAN)
    }

    #[inline(always)]
    fn is_inverted(self) -> bool {
        self.0 < 2
    }
}

/// The node of some level above a page.
#[derive(Clone, Copy)]
pub struct Node {
    pub level: u32,
    pub page: u32,
}

impl Node {
    #[inline(always)]
    pub fn leaf(page: u32) -> Self {
        Self { level: 0, page }
    }

    /// Which of its children has the page.
    #[inline(always)]
    pub fn child(self) -> u32 {
        (self.page >> (self.level * FAN_SHIFT)) % FAN
    }

    /// The first page of one of its children, or of the next node for [`FAN`].
    #[inline(always)]
    fn start_of(self, child: u32) -> u32 {
        let shift = self.level * FAN_SHIFT;
        ((self.page >> shift) - self.child() + child) << shift
    }
}

/// A bit, by its number in its level. The hot path climbs with fewer registers so.
#[derive(Clone, Copy)]
struct Bit {
    level: u32,
    index: u32,
}

impl Bit {
    /// Only for one above the leaves.
    #[inline(always)]
    fn word(self, heap: &impl Pages, set: Set) -> u32 {
        let zero = late_zero(self.index);
        heap.geometry().after(zero).upper_record(self.level, self.index / FAN) + set.0 / 2
    }

    #[inline(always)]
    fn parent(self) -> Self {
        Self { level: opaque(self.level + 1), index: self.index / FAN }
    }
}

#[inline(always)]
pub fn read(heap: &impl Pages, set: Set, node: Node) -> u32 {
    set.members(heap.cx().load(set.word(heap.geometry(), node), Order::Relaxed))
}

/// Takes pages of one zone out of a set that follows from their states, or puts them into a fresh one.
/// Flips give the same result in any order.
#[inline(always)]
pub fn flip(heap: &impl Pages, set: Set, page: u32, count: u32) {
    let (leaf, bits) = (Node::leaf(page), opaque(low_bits(count) << (page % FAN)));
    heap.cx().send(
        set.word(heap.geometry(), leaf),
        Update::Xor,
        u64::from(bits) << (set.0 % 2 * 32),
    );
}

/// Flips pages of one zone into [`Set::EMPTY`], and into [`Set::UNSEEN`] if they were watched.
#[inline(always)]
pub fn enter_empty(heap: &impl Pages, page: u32, count: u32, were_watched: bool) {
    let (leaf, bits) = (Node::leaf(page), low_bits(count) << (page % FAN));
    let bits = u64::from(if were_watched { bits } else { 0 }) << 32 | u64::from(bits);
    // Acquire: a `prune` that has missed these bits has cleared the one above them.
    heap.cx().fetch_xor(Set::EMPTY.word(heap.geometry(), leaf), bits, Order::Acquire);
    raise(heap, Set::EMPTY, page, 1);
}

/// Notes that a page may touch a hole of this length.
#[inline(never)]
pub fn file(heap: &impl Pages, page: u32, length: u64) {
    if length > 0 {
        let (set, leaf) =
            (Set::bin(heap.geometry(), heap.geometry().bin(length)), Node::leaf(page));
        // Release: the hole, for one that takes the page out and looks again. Acquire: as in `enter_empty`.
        heap.cx().fetch_or(set.word(heap.geometry(), leaf), set.bit(leaf), Order::AcqRel);
        raise_all(heap, set, page, 1);
    }
}

/// Gives each node above a page its bit. It goes all the way: another that has set one may be stalled.
#[inline(always)]
fn raise(heap: &impl Pages, set: Set, page: u32, level: u32) {
    let mut above = Bit { level, index: page >> (level * FAN_SHIFT) };
    while above.level <= heap.geometry().top() {
        let word = opaque(above.word(heap, set));
        let bit = 1 << ((above.index + late_zero(word)) % FAN);
        // An empty page is never watched.
        let both = u64::from(opaque(bit)) << 32 | u64::from(bit);
        let bits = if set == Set::EMPTY { both } else { u64::from(bit) << (set.0 % 2 * 32) };
        show(heap, word, bits, set.is_inverted());
        above = above.parent();
    }
}

/// The same for a set that may be a bin.
#[inline(never)]
fn raise_all(heap: &impl Pages, set: Set, page: u32, level: u32) {
    raise(heap, set, page, level);
    if let Some((word, bit)) = bit_of_bin(heap, set) {
        show(heap, word, bit, false);
    }
}

#[inline(always)]
fn show(heap: &impl Pages, word: u32, bit: u64, is_inverted: bool) {
    if (heap.cx().load(word, Order::Relaxed) & bit == 0) != is_inverted {
        // Acquire: as in `enter_empty`.
        _ = match is_inverted {
            true => heap.cx().fetch_and(word, !bit, Order::Acquire),
            false => heap.cx().fetch_or(word, bit, Order::Acquire),
        };
    }
}

/// Bit its root, each bin has one more bit.
#[inline(always)]
fn bit_of_bin(heap: &impl Pages, set: Set) -> Option<(u32, u64)> {
    let bin = Set::bin(heap.geometry(), 0).0 - set.0;
    (bin <= heap.geometry().last_bin())
        .then(|| (heap.shared(Shared::Bins) + bin / 64, 1 << (bin % 64)))
}

/// Clears the bit above a node that has no members, and puts it back if one has come meanwhile.
#[inline(never)]
pub fn prune(heap: &impl Pages, set: Set, level: u32, page: u32) {
    if level == heap.geometry().top() && set.is_inverted() {
        return;
    }
    hiding::begin(heap);
    let above = Node { level: level + 1, page };
    let (word, bit) = match bit_of_bin(heap, set) {
        Some(place) if level == heap.geometry().top() => place,
        _ => (set.word(heap.geometry(), above), set.bit(above)),
    };
    match set.is_inverted() {
        true => heap.cx().send(word, Update::Or, bit),
        false => heap.cx().send(word, Update::And, !bit),
    };
    // Release: the cleared bit, for whoever enters the node after this look.
    let now =
        heap.cx().fetch_or(set.word(heap.geometry(), Node { level, page }), 0, Order::Release);
    if set.members(now) != 0 {
        raise_all(heap, set, page, level + 1);
    }
    hiding::end(heap);
}

/// For one that has opened a page. A crowd of extents uses up zones faster than a lone search could prune them.
#[inline(never)]
pub fn tidy_empty(heap: &impl Pages, page: u32) {
    let mut level = 0;
    while level < heap.geometry().top() && read(heap, Set::EMPTY, Node { level, page }) == 0 {
        prune(heap, Set::EMPTY, level, page);
        level += 1;
    }
}

/// The first member from `page` on, or [`NONE`].
#[inline(never)]
pub fn first(heap: &impl Pages, set: Set, page: u32) -> u32 {
    let _together = heap.together();
    let mut node = Node { level: heap.geometry().top(), page };
    while node.page < heap.geometry().page_count() {
        let members = read(heap, set, node);
        let later = members & !low_bits(node.child());
        if later == 0 {
            if members == 0 {
                prune(heap, set, node.level, node.page);
            }
            node.page = node.start_of(FAN);
            node.level = (lowest_bit(node.page) / FAN_SHIFT).min(heap.geometry().top());
            continue;
        }
        node.page = node.page.max(node.start_of(lowest_bit(later)));
        if node.level == 0 && node.page < heap.geometry().page_count() {
            return node.page;
        }
        node.level = node.level.saturating_sub(1);
    }
    NONE
}

/// Walks down a set that is not stored inverted, at random, to a member or else to a node that has none within the heap.
///
/// One that `stays_low` goes no further above the lowest member than a page for each thread of the grid.
/// So high slabs get the chance to empty.
#[inline(always)]
fn descend(heap: &impl Pages, set: Set, dice: &mut Dice, stays_low: bool) -> Result<u32, Node> {
    let mut node = Node { level: heap.geometry().top(), page: 0 };
    loop {
        let geometry = heap.geometry().after(late_zero(node.page));
        let members = set.half(heap.cx().load(set.word(&geometry, node), Order::Relaxed));
        let spread = if stays_low { heap.cx().crowd() >> (node.level * FAN_SHIFT) } else { FAN };
        let child = dice.pick(members | u32::from(members == 0), spread);
        let page = node.page + (child << (node.level * FAN_SHIFT));
        if (members == 0) | (page >= geometry.page_count()) {
            return Err(node);
        }
        if node.level == 0 {
            return Ok(page);
        }
        node = Node { level: opaque(node.level - 1), page };
    }
}

/// A random member of a bin, or [`NONE`].
#[inline(never)]
pub fn any(heap: &impl Pages, set: Set, dice: &mut Dice) -> u32 {
    let _together = heap.together();
    descend(heap, set, dice, false).unwrap_or_else(|node| next(heap, set, node.page))
}

/// Flips a page into or out of a class's set of holed slabs, and each node's bit that follows from that.
#[inline(always)]
pub fn toggle(heap: &impl Pages, tag: u32, page: u32) {
    let set = Set::holed(tag);
    let (mut word, mut at) =
        (set.word(heap.geometry(), Node::leaf(page)), Bit { level: 0, index: page });
    loop {
        let bit = opaque(1 << (at.index % FAN));
        let old = heap.cx().fetch_xor(word, u64::from(bit) << 32, Order::Relaxed);
        at = at.parent();
        if (opaque(set.half(old)) & !bit != 0) | (at.level > heap.geometry().top()) {
            return;
        }
        word = at.word(heap, set);
    }
}

/// A random slab of a class that has holes, or [`NONE`]. It misses those whose flips are under way.
#[inline(always)]
pub fn sample(heap: &impl Pages, tag: u32, dice: &mut Dice, stays_low: bool) -> u32 {
    loop {
        match descend(heap, Set::holed(tag), dice, stays_low) {
            Ok(page) => return page,
            Err(node) if (node.level == heap.geometry().top()) | (dice.below(DESCENTS) == 0) => {
                return NONE;
            }
            Err(_) => {}
        }
    }
}

/// The first member from `page` on and then round the heap, or [`NONE`].
#[inline(never)]
pub fn next(heap: &impl Pages, set: Set, page: u32) -> u32 {
    match first(heap, set, page) {
        NONE if page > 0 => first(heap, set, 0),
        page => page,
    }
}

/// The first bin from this one on that may have a page, or [`NONE`].
#[inline(always)]
pub fn next_bin(heap: &impl Pages, mut bin: u32) -> u32 {
    while bin <= heap.geometry().last_bin() {
        let bins = heap.cx().load(heap.shared(Shared::Bins) + bin / 64, Order::Relaxed);
        if bins >> (bin % 64) != 0 {
            return bin + trailing_zeros(bins >> (bin % 64));
        }
        bin = (bin | 63) + 1;
    }
    NONE
}

/// Goes from the border before page `from` towards that before `limit`, for as long as pages are empty.
#[inline(never)]
pub fn over_empty(heap: &impl Pages, mut from: u32, limit: u32) -> u32 {
    let is_down = limit < from;
    while from != limit {
        let leaf = Node::leaf(from - u32::from(is_down));
        let used = !read(heap, Set::EMPTY, leaf) & low_bits(FAN);
        let ahead =
            used & if is_down { low_bits(leaf.child() + 1) } else { !low_bits(leaf.child()) };
        from = match is_down {
            true => leaf.start_of(highest_bit(ahead).wrapping_add(1)).max(limit),
            false => leaf.start_of(ahead.trailing_zeros().min(FAN)).min(limit),
        };
        if ahead != 0 {
            break;
        }
    }
    from
}

/// The first of so many empty pages in a row from `page` on, or [`NONE`].
#[inline(never)]
pub fn empty_run(heap: &impl Pages, mut page: u32, pages: u32) -> u32 {
    let _together = heap.together();
    // The pages from `start` up to `page` are empty.
    let mut start = page;
    while start.saturating_add(pages) <= heap.geometry().page_count() {
        let leaf = Node::leaf(page);
        let empty = read(heap, Set::EMPTY, leaf) & !low_bits(leaf.child());
        if page + (!(empty >> leaf.child())).trailing_zeros() >= start + pages {
            return start;
        }
        // Each step leaves the bits at which a run starts that is up to twice as long.
        let (mut starts, mut known) = (empty, 1);
        while (known < pages) & (starts != 0) {
            let step = known.min(pages - known).min(FAN - 1);
            (starts, known) = (starts & starts >> step, known + step);
        }
        let used = !empty & low_bits(FAN) & !low_bits(leaf.child());
        if starts != 0 {
            start = leaf.start_of(lowest_bit(starts));
            page = start;
        } else if empty == 0 {
            start = first(heap, Set::EMPTY, leaf.start_of(FAN));
            page = start;
        } else {
            start = if used == 0 { start } else { leaf.start_of(highest_bit(used) + 1) };
            page = leaf.start_of(FAN);
        }
    }
    NONE
}
