//! The state word of a page: the one authority on what the page is used for.
//!
//! ```text
//! 63     50 49    30     29        28     27   20 19     0
//! | frees  |  pins  | telling | watched |  tag  | count  |
//! ```
//!
//! A thread adds to the count or the pins before it looks at the tag, and takes back what it may not
//! keep. So any page can have such visitors, and a page keeps its tag while it has a count or a pin.

/// What a page is used for. Every value that is not named here is a class.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Tag(pub u32);

impl Tag {
    /// Its set has the pages that are used.
    pub const EMPTY: Self = Self(0);
    /// The slot bits stand for grains. Its set has the pages in which extents have left holes.
    pub const GRAINED: Self = Self(253);
    /// All of the page belongs to one extent.
    pub const WHOLE: Self = Self(254);
    /// The page has no memory.
    pub const ABSENT: Self = Self(255);
    pub const COUNT: u32 = 256;

    #[inline(always)]
    pub fn is_class(self) -> bool {
        self.0.wrapping_sub(1) < Self::GRAINED.0 - 1
    }

    /// Whether such a page is taken from end to end.
    #[inline(always)]
    pub fn is_solid(self) -> bool {
        self.0 >= Self::WHOLE.0
    }

    /// What makes an empty page's state have this tag.
    #[inline(always)]
    pub fn bits(self) -> u64 {
        u64::from(self.0 << TAG_SHIFT)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct State(pub u64);

/// Like the pins, it has room for three times as many visitors as a GPU has threads running.
const COUNT: u64 = (1 << 20) - 1;
const TAG_SHIFT: u32 = 20;
/// A bound relies on the page having no more room, so the next free must lift it.
pub const WATCHED: u64 = 1 << 28;
/// A free has cleared `WATCHED`, and has yet to lift the bounds.
pub const TELLING: u64 = 1 << 29;
pub const PIN: u64 = 1 << 30;
pub const FREE: u64 = 1 << 50;
const PINS: u64 = FREE - PIN;

impl State {
    pub const EMPTY: Self = Self(0);

    #[inline(always)]
    pub fn tag(self) -> Tag {
        Tag((self.0 as u32 >> TAG_SHIFT) % Tag::COUNT)
    }

    #[inline(always)]
    pub fn is_empty(self) -> bool {
        self.tag() == Tag::EMPTY
    }

    #[inline(always)]
    pub fn is_absent(self) -> bool {
        self.tag() == Tag::ABSENT
    }

    /// Whether it has this tag and no pin, and so gives out its slots or grains.
    #[inline(always)]
    pub fn is_open_as(self, tag: Tag) -> bool {
        self.0 & (PINS | Tag::ABSENT.bits()) == tag.bits()
    }

    #[inline(always)]
    pub fn is_open_slab(self) -> bool {
        self.tag().is_class() & !self.is_pinned()
    }

    #[inline(always)]
    pub fn is_pinned(self) -> bool {
        self.has(PINS)
    }

    /// Whether any of these bits is set.
    #[inline(always)]
    pub fn has(self, bits: u64) -> bool {
        self.0 & bits != 0
    }

    /// The slots that are live or promised; or the extents that have grains here, or the whole page.
    #[inline(always)]
    pub fn count(self) -> u32 {
        (self.0 & COUNT) as u32
    }

    /// The extents that have quanta here.
    #[inline(always)]
    pub fn pins(self) -> u32 {
        ((self.0 & PINS) / PIN) as u32
    }

    /// How many blocks have left since the page was empty, wrapping around.
    #[inline(always)]
    pub fn frees(self) -> u32 {
        (self.0 / FREE) as u32
    }

    /// Whether the page is not empty, yet has nothing in it and nobody at it.
    #[inline(always)]
    pub fn is_deserted(self) -> bool {
        !self.has(COUNT | PINS) & !self.is_empty() & !self.is_absent()
    }

    #[inline(always)]
    pub fn emptied(self) -> Self {
        Self(self.0 & (WATCHED | TELLING))
    }

    #[inline(always)]
    pub fn plus(self, change: u64) -> Self {
        Self(self.0.wrapping_add(change))
    }
}
