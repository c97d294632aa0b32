//! The marks of extents: a bit at the first quantum of each, and one at its last.
//!
//! A word has the start marks of 32 quanta in its low half, and their end marks in its high half.
//! A page's overhang word stands for an end mark just past the page. So one rule, which looks only
//! forwards, says what extents leave free: **a quantum with no mark, whose next mark is a start or
//! does not exist.**
//!
//! Only a page's holder sets marks. An owner clears its own at any time and in any order, since
//! the rule calls nothing free that is not, whichever of the two is gone.

use super::Pages;
use crate::creation::scatter::layout::geometry::{MARKS_PER_WORD, Page};
use crate::creation::scatter::layout::span::Span;
use crate::platform::sealed::Sealed;
use crate::platform::{Context, Order, Update, counts, opaque, use_standard_calls};

/// Which half of a word.
#[derive(Clone, Copy)]
pub enum Mark {
    Start = 0,
    End = 32,
}

/// An overhang word has the extent's end above its offset in the page. Zero if there is none.
const OVERHANG_END_SHIFT: u32 = 16;

/// The extent that an overhang word names, for the page that starts at `page_start`.
#[inline(always)]
pub fn overhang(word: u64, page_start: u64) -> Option<Span> {
    let start = page_start + word % (1 << OVERHANG_END_SHIFT);
    (word != 0).then_some(Span { start, end: word >> OVERHANG_END_SHIFT })
}

#[inline(always)]
pub fn has_overhang(heap: &impl Pages, page: Page) -> bool {
    heap.cx().load(heap.geometry().overhang_word(page), Order::Relaxed) != 0
}

/// Makes the overhang word of an extent's first page agree with the extent. The word must be the
/// extent's own, or zero.
#[inline(always)]
pub fn write_overhang(heap: &impl Pages, extent: Span) {
    let (page, offset) = heap.geometry().split(extent.start);
    let word = extent.end << OVERHANG_END_SHIFT | u64::from(offset);
    let word = if crosses(heap, extent) { word } else { 0 };
    heap.cx().store(heap.geometry().overhang_word(page), word, Order::Relaxed);
}

/// Whether a span, which is not empty, reaches past the page that it starts in.
#[inline(always)]
pub fn crosses(heap: &impl Pages, span: Span) -> bool {
    heap.geometry().split(span.start).0 != heap.geometry().split(span.end - 1).0
}

#[inline(always)]
fn word_and_bit(heap: &impl Pages, position: u64, mark: Mark) -> (u32, u64) {
    let (page, offset) = heap.geometry().split(position);
    let bit = 1 << (offset % MARKS_PER_WORD + mark as u32);
    (heap.geometry().mark_word(page, offset / MARKS_PER_WORD), bit)
}

#[inline(always)]
pub fn is_set(heap: &impl Pages, position: u64, mark: Mark) -> bool {
    let (word, bit) = word_and_bit(heap, position, mark);
    heap.cx().load(word, Order::Relaxed) & bit != 0
}

#[inline(always)]
pub fn is_start(heap: &impl Pages, position: u64) -> bool {
    is_set(heap, position, Mark::Start)
}

/// The caller's group must hold the page.
#[inline(always)]
pub fn set(heap: &impl Pages, position: u64, mark: Mark) {
    let (word, bit) = word_and_bit(heap, position, mark);
    let old = heap.cx().send(word, Update::Or, bit);
    debug_assert!(old.is_none_or(|old| old & bit == 0), "a new extent has a mark already");
    let (page, offset) = heap.geometry().split(position);
    let index = offset / MARKS_PER_WORD;
    let guide = heap.geometry().guide_word(page, index / 64);
    heap.cx().send(guide, Update::Or, 1 << (index % 64));
}

#[inline(always)]
pub fn clear_end(heap: &impl Pages, position: u64) {
    let (word, bit) = word_and_bit(heap, position, Mark::End);
    let old = heap.cx().send(word, Update::And, !bit);
    debug_assert!(old.is_none_or(|old| old & bit != 0), "an extent has no end mark");
}

/// Returns whether the mark was set.
#[inline(always)]
pub fn clear_start(heap: &impl Pages, position: u64) -> bool {
    let (word, bit) = word_and_bit(heap, position, Mark::Start);
    heap.cx().fetch_and(word, !bit, Order::Relaxed) & bit != 0
}

/// Forgets the marks of a page's earlier life. The caller holds it, and it is empty.
#[inline(always)]
pub fn clear_guide(heap: &impl Pages, page: Page) {
    let (cx, mut left) = (heap.cx(), heap.geometry().guide_words_per_page());
    let cx = cx.skip(heap.geometry().guide_word(page, 0));
    while left > 0 {
        left = opaque(left - 1);
        cx.store(left, 0, Order::Relaxed);
    }
}

/// Goes through those of a page's words that have marks.
pub struct Reader {
    pub page: Page,
    /// Where the page's words of marks start, and how many there are. Its guide follows them.
    marks: u32,
    count: u32,
    /// The first word that `pending` is about.
    base: u32,
    /// What is left of the current guide word.
    pending: u64,
}

impl Reader {
    #[inline(always)]
    pub fn new(heap: &impl Pages, page: Page, offset: u32) -> Self {
        let (marks, count) =
            (heap.geometry().mark_word(page, 0), heap.geometry().mark_words_per_page());
        let index = offset / MARKS_PER_WORD;
        let guide = heap.cx().load(marks + count + index / 64, Order::Relaxed);
        Self {
            page,
            marks,
            count,
            base: index / 64 * 64,
            pending: guide & u64::MAX << (index % 64),
        }
    }

    /// For a page that has no marks.
    #[inline(always)]
    pub fn finished(page: Page) -> Self {
        Self { page, marks: 0, count: 0, base: 0, pending: 0 }
    }

    /// The offset of a word's first quantum, and the word. A holder, which alone could set marks,
    /// takes the words that it finds blank out of the guide.
    #[inline(always)]
    pub fn next(&mut self, heap: &impl Pages, is_holder: bool) -> Option<(u32, u64)> {
        let cx = heap.cx();
        loop {
            if self.pending == 0 {
                self.base += 64;
                if self.base >= self.count {
                    return None;
                }
                let last = self.marks + self.count + (self.count - 1) / 64;
                let next = cx.load(last.min(self.guide_word() + 1), Order::Relaxed);
                self.pending = cx.load(self.guide_word(), Order::Relaxed);
                if (self.pending == 0) & (self.base + 64 < self.count) {
                    (self.base, self.pending) = (self.base + 64, next);
                }
                continue;
            }
            let index = self.base + counts::trailing_zeros(self.pending);
            self.pending &= self.pending - 1;
            let word = cx.load(self.marks + index, Order::Relaxed);
            if word != 0 {
                return Some((index * MARKS_PER_WORD, word));
            }
            if is_holder {
                cx.send(self.guide_word(), Update::And, !(1 << (index % 64)));
            }
        }
    }

    #[inline(always)]
    fn guide_word(&self) -> u32 {
        self.marks + self.count + self.base / 64
    }
}

/// The offset of the first mark at or after `offset`, and whether it is only an end.
#[inline(never)]
fn next_mark(heap: &impl Pages, page: Page, offset: u32, is_holder: bool) -> Option<(u32, bool)> {
    let _together = heap.together();
    let mut reader = Reader::new(heap, page, offset);
    loop {
        let (first, word) = reader.next(heap, is_holder)?;
        let marks = (word as u32 | (word >> 32) as u32) & u32::MAX << offset.saturating_sub(first);
        if marks != 0 {
            let bit = marks.trailing_zeros();
            return Some((first + bit, word as u32 >> bit & 1 == 0));
        }
    }
}

/// Whether no extent has any of the quanta `start..end` of a page, which the caller holds.
#[inline(always)]
pub fn are_free(heap: &impl Pages, page: Page, start: u32, end: u32) -> bool {
    match next_mark(heap, page, start, true) {
        Some((offset, is_end)) => offset >= end && !is_end,
        None => !has_overhang(heap, page),
    }
}

/// The live extent that starts at a position. No other has a mark inside it.
#[inline(never)]
pub fn extent_at<P: Pages>(heap: &P, start: u64) -> Span {
    use_standard_calls!(extent_at::<P: Pages>);
    let _together = heap.together();
    let (page, offset) = heap.geometry().split(start);
    let page_start = start - u64::from(offset);
    let word = heap.cx().load(heap.geometry().overhang_word(page), Order::Relaxed);
    let is_one_quantum = is_set(heap, start, Mark::End);
    match overhang(word, page_start) {
        Some(extent) if extent.start == start => extent,
        _ if is_one_quantum || offset + 1 == heap.geometry().page_quanta() => Span::new(start, 1),
        _ => {
            let last = next_mark(heap, page, offset + 1, false).map_or(offset, |(last, _)| last);
            Span { start, end: page_start + u64::from(last) + 1 }
        }
    }
}
