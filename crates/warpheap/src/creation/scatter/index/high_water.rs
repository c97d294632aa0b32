//! Remembers how many pages were used at most, with updates that nobody waits for.
//!
//! The mark is the used pages and the headroom. A page that is emptied adds to the headroom. One that
//! comes into use takes from it, unless there is none: that is a new record.
//!
//! One word could not keep up with a large heap, whose pages therefore take turns at several. The
//! sum of their records is a little too high if they were not all set at the same moment.

use crate::creation::scatter::layout::geometry::MOST_HEADROOMS;
use crate::creation::scatter::layout::node::Page;
use crate::creation::scatter::view::View;
use crate::platform::{Context, Update};

/// Of a zone's pages, those that share a word with the first.
const SHARING: u32 = u32::MAX / ((1 << MOST_HEADROOMS) - 1);

/// Notes that some pages of a zone have come into use, or have become empty.
#[inline(always)]
pub fn note(heap: &View<impl Context>, mut pages: u32, are_used: bool) {
    // No decision reads the words, and each order of their updates would be a case for the model checks.
    while pages != 0 && !cfg!(test) {
        let first = pages.trailing_zeros();
        let (sharing, word) = (pages & SHARING << first, heap.geometry.headroom_word(Page(first)));
        let count = u64::from(sharing.count_ones());
        heap.cx.send(word, Update::Add, if are_used { count.wrapping_neg() } else { count });
        if are_used {
            heap.cx.send(word, Update::SignedMax, 0);
        }
        pages &= !sharing;
    }
}
