//! What the gap tree knows of a page or a node, and how that is packed into words.

/// The gaps of a stretch of the heap, in quanta from its start. All zero if nothing is taken.
///
/// The gaps at its two ends may go on beyond it, so they are left to the nodes above.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Summary {
    /// Where the first taken quantum is.
    pub first: u32,
    /// Where the last one ends.
    pub last: u32,
    /// The length of the longest gap between those.
    pub longest: u32,
}

/// Something below may have been freed since the node was summed up.
pub const RISEN: u32 = 1;
/// A slab below has holes that the node's summary leaves out.
pub const UNSEEN: u32 = 2;
/// Much below has been taken, so the summary promises too much.
pub const FALLEN: u32 = 4;
/// The flags that a node passes on to its parent.
pub const DOUBTS: u32 = RISEN | UNSEEN | FALLEN;
/// `RISEN` was set since the node was last taken, and its parent has been or is being told.
pub const NEWS: u32 = 8;
/// A thread has taken the node, to sum it up.
pub const BUSY: u32 = 16;
pub const FLAG_BITS: u32 = 5;

const FIELD_BITS: u32 = 17;
const BOOKMARK_SHIFT: u32 = 3 * FIELD_BITS;
const BOOKMARK_STEP: u32 = 8;

impl Summary {
    /// A stretch of this length with no gap.
    #[inline(always)]
    pub fn solid(quanta: u32) -> Self {
        Self { first: 0, last: quanta, longest: 0 }
    }

    #[inline(always)]
    pub fn is_blank(self) -> bool {
        self.last == 0
    }

    /// With `start..end` taken too. A gap in the middle is still promised whole.
    #[inline(always)]
    pub fn with_taken(self, start: u32, end: u32) -> Self {
        if self.is_blank() {
            return Self { first: start, last: end, longest: 0 };
        }
        let enclosed = self.first.saturating_sub(end).max(start.saturating_sub(self.last));
        let longest = self.longest.max(enclosed);
        Self { first: self.first.min(start), last: self.last.max(end), longest }
    }

    #[inline(always)]
    pub fn of_page_word(word: u64) -> Self {
        let field = |index: u32| (word >> (index * FIELD_BITS)) as u32 % (1 << FIELD_BITS);
        Self { first: field(0), last: field(1), longest: field(2) }
    }

    /// A page's word also has a bookmark, at or just before `resume`, where a look for a gap starts.
    #[inline(always)]
    pub fn page_word(self, resume: u32) -> u64 {
        u64::from(self.first)
            | u64::from(self.last) << FIELD_BITS
            | u64::from(self.longest) << (2 * FIELD_BITS)
            | u64::from(resume / BOOKMARK_STEP) << BOOKMARK_SHIFT
    }

    #[inline(always)]
    pub fn bookmark(page_word: u64) -> u32 {
        (page_word >> BOOKMARK_SHIFT) as u32 * BOOKMARK_STEP
    }

    /// A node's summary and its doubts. The words are read one by one, so they may not belong
    /// together; the check in the first tells, and the node then counts as risen.
    #[inline(always)]
    pub fn of_node_words(control: u64, ends: u64) -> (Self, u32) {
        let summary =
            Self { first: ends as u32, last: (ends >> 32) as u32, longest: (control >> 32) as u32 };
        let is_torn = control as u32 >> FLAG_BITS != summary.check();
        (summary, control as u32 & DOUBTS | if is_torn { RISEN } else { 0 })
    }

    /// A node's first word, without its flags.
    #[inline(always)]
    pub fn control_word(self) -> u64 {
        u64::from(self.longest) << 32 | u64::from(self.check() << FLAG_BITS)
    }

    /// A node's second word.
    #[inline(always)]
    pub fn ends_word(self) -> u64 {
        u64::from(self.last) << 32 | u64::from(self.first)
    }

    #[inline(always)]
    fn check(self) -> u32 {
        let mixed = self.first.wrapping_mul(0x9e37_79b1).wrapping_add(self.last);
        mixed.wrapping_mul(0x85eb_ca77) >> FLAG_BITS
    }
}
