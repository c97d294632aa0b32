//! The state word of a page: the one authority on what the page is used for.
//!
//! ```text
//!            63       49 48           32    31    30 22     21       20   19   0
//! empty:    |           |               |        |     |         | held | count |
//! slab:     |   frees   | slots, less 1 |        | tag | watched | held | count |
//! shared:   |   frees   | extent quanta | shared | tag | watched | held | count |
//! ```
//!
//! A thread adds to the count before it looks at the tag, and takes back what it may not keep.
//! So the count is the slots reserved plus the requests of these *visitors*, and any page can have
//! visitors. A page becomes empty only when it has no count, no extent and no holder.

/// Which size of slot a page has, if any.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Tag(pub u32);

impl Tag {
    pub const NONE: Self = Self(0);
    /// Of a page that has no memory. No class has it.
    const ABSENT: Self = Self(1);
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct State(pub u64);

/// The count has room for three times as many visitors as a GPU has threads running.
pub const COUNT: u64 = (1 << 20) - 1;
/// One thread has the page's marks and its summary to itself.
pub const HELD: u64 = 1 << 20;
/// The index relies on the page having no more room, so the next free must tell it.
pub const WATCHED: u64 = 1 << 21;
/// The page may hold extents, and gives out no slots.
pub const SHARED: u64 = 1 << 31;
const TAG_SHIFT: u32 = 22;
pub const TAG_LIMIT: u32 = 1 << 9;
const DETAIL_SHIFT: u32 = 32;
const FREES_SHIFT: u32 = 49;

impl State {
    pub const EMPTY: Self = Self(0);

    /// The tag and the shared bit as one number.
    #[inline(always)]
    fn kind(self) -> u32 {
        self.0 as u32 >> TAG_SHIFT
    }

    #[inline(always)]
    pub fn tag(self) -> Tag {
        Tag(self.kind() % TAG_LIMIT)
    }

    #[inline(always)]
    pub fn is_empty(self) -> bool {
        self.kind() == 0
    }

    #[inline(always)]
    pub fn is_slab(self) -> bool {
        self.kind().wrapping_sub(1) < TAG_LIMIT - 1
    }

    #[inline(always)]
    pub fn is_slab_of(self, tag: Tag) -> bool {
        self.kind() == tag.0
    }

    #[inline(always)]
    pub fn is_full_slab(self) -> bool {
        self.is_slab() & (self.count() >= self.slots())
    }

    /// For a page that is not empty: whether it is a full slab, or extents have all of it.
    #[inline(always)]
    pub fn is_filled(self, page_quanta: u32) -> bool {
        if self.has(SHARED) { self.detail() == page_quanta } else { self.count() > self.detail() }
    }

    /// Whether any of these bits is set.
    #[inline(always)]
    pub fn has(self, bits: u64) -> bool {
        self.0 & bits != 0
    }

    #[inline(always)]
    pub fn count(self) -> u32 {
        (self.0 & COUNT) as u32
    }

    /// How many slots have been freed since the page was empty, wrapping around.
    #[inline(always)]
    pub fn frees(self) -> u32 {
        (self.0 >> FREES_SHIFT) as u32
    }

    #[inline(always)]
    fn detail(self) -> u32 {
        (self.0 >> DETAIL_SHIFT) as u32 % (1 << (FREES_SHIFT - DETAIL_SHIFT))
    }

    /// For a slab: how many slots it has. A visitor of another class need not work that out.
    #[inline(always)]
    pub fn slots(self) -> u32 {
        self.detail() + 1
    }

    /// How many of the page's quanta belong to extents.
    #[inline(always)]
    pub fn extent_quanta(self) -> u32 {
        if self.has(SHARED) { self.detail() } else { 0 }
    }

    /// How many parts of the page are in use, and how many it has. Tenants are few, and left out.
    #[inline(always)]
    pub fn use_of(self, page_quanta: u32) -> (u32, u32) {
        match self.is_slab() {
            true => (self.count().min(self.slots()), self.slots()),
            false => (self.extent_quanta(), page_quanta),
        }
    }

    /// Whether anything was freed between two states that one holder saw.
    #[inline(always)]
    pub fn shows_frees_since(self, earlier: Self) -> bool {
        (self.0 ^ earlier.0) >> DETAIL_SHIFT != 0
    }

    /// Whether the page is not empty, yet has nothing in it and nobody at it.
    #[inline(always)]
    pub fn is_deserted(self) -> bool {
        !self.has(COUNT | HELD) & !self.is_empty() & (self.extent_quanta() == 0)
    }

    /// The state of a page whose memory has been given back.
    #[inline(always)]
    pub fn absent(page_quanta: u32) -> Self {
        Self(SHARED | u64::from(Tag::ABSENT.0 << TAG_SHIFT)).after(Change::take_quanta(page_quanta))
    }

    #[inline(always)]
    pub fn is_absent(self) -> bool {
        self.tag() == Tag::ABSENT
    }

    /// An empty page's state once it is a slab.
    #[inline(always)]
    pub fn opened(self, tag: Tag, slots: u32) -> Self {
        Self(self.0 | u64::from(tag.0 << TAG_SHIFT) | u64::from(slots - 1) << DETAIL_SHIFT)
    }

    #[inline(always)]
    pub fn after(self, change: Change) -> Self {
        Self(self.0.wrapping_add(change.0))
    }
}

/// Something to add to a state word.
#[derive(Clone, Copy)]
pub struct Change(pub u64);

impl Change {
    #[inline(always)]
    pub fn arrive(slots: u32) -> Self {
        Self(slots.into())
    }

    #[inline(always)]
    pub fn free_slots(slots: u32) -> Self {
        Self((u64::from(slots) << FREES_SHIFT) - u64::from(slots))
    }

    /// Turns a slab of so many slots into a shared page.
    #[inline(always)]
    pub fn close(slots: u32) -> Self {
        Self(SHARED.wrapping_sub(u64::from(slots - 1) << DETAIL_SHIFT))
    }

    #[inline(always)]
    pub fn take_quanta(quanta: u32) -> Self {
        Self(u64::from(quanta) << DETAIL_SHIFT)
    }

    #[inline(always)]
    pub fn undone(self) -> Self {
        Self(self.0.wrapping_neg())
    }
}
