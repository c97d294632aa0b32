//! Remembers how many pages were used at most, with updates that nobody waits for.
//!
//! The mark is the used pages and the headroom. A page that is emptied adds to the headroom. One that
//! comes into use takes from it, unless there is none: that is a new record.
//!
//! One word could not keep up with a large heap, whose pages therefore take turns at several. The
//! sum of their records is a little too high if they were not all set at the same moment.

use crate::creation::scatter::layout::geometry::{MOST_HEADROOMS, Page};
use crate::creation::scatter::pages::{Pages, View};
use crate::platform::Update;
use crate::platform::sealed::Sealed;

/// Of a zone's pages, those that share a word with the first.
const SHARING: u32 = u32::MAX / ((1 << MOST_HEADROOMS) - 1);

/// Notes that so many pages which share this one's word have come into use, or if it is negative
/// have become empty.
#[inline(always)]
pub fn note(heap: &impl Pages, page: Page, count: i32) {
    // No decision reads the word, and each order of its updates would be a case for the model checks.
    if cfg!(test) {
        return;
    }
    let (cx, word) = (heap.cx(), heap.geometry().headroom_word(page));
    cx.send(word, Update::Add, i64::from(-count).cast_unsigned());
    if count > 0 {
        cx.send(word, Update::SignedMax, 0);
    }
}

/// Notes that some pages of a zone have changed, of which `were_used` have become empty.
#[inline(always)]
pub fn note_all(heap: &impl Pages, mut pages: u32, were_used: u32) {
    let heap = &View::new(heap.cx(), heap.geometry());
    while pages != 0 {
        let first = pages.trailing_zeros();
        let sharing = pages & SHARING << first;
        let emptied = (sharing & were_used).count_ones();
        note(heap, Page(first), sharing.count_ones() as i32 - 2 * emptied as i32);
        pages &= !sharing;
    }
}
