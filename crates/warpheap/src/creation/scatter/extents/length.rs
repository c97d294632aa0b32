//! How an extent's length is kept: a large one has a word for it, and a small one marks its end.

use crate::creation::scatter::layout::geometry::MARKS_PER_WORD;
use crate::creation::scatter::layout::span::Span;
use crate::creation::scatter::view::View;
use crate::platform::{Context, Order, Update};

/// A length word has the extent's offset in its page below the length.
const OFFSET_BITS: u32 = 16;

/// The offset in its page and the length of the large extent that a word records, if any.
#[inline(always)]
pub fn decode(word: u64) -> (u32, u64) {
    (word as u32 % (1 << OFFSET_BITS), word >> OFFSET_BITS)
}

/// For the owner of the extent.
#[inline(always)]
pub fn record(heap: &View<impl Context>, extent: Span) {
    write(heap, extent, extent.length());
}

#[inline(always)]
pub fn erase(heap: &View<impl Context>, extent: Span) {
    write(heap, extent, 0);
}

#[inline(always)]
fn write(heap: &View<impl Context>, extent: Span, length: u64) {
    let geometry = &heap.geometry;
    if extent.length() > geometry.part_quanta() {
        let (page, offset) = geometry.split(extent.start);
        let word = if length == 0 { 0 } else { length << OFFSET_BITS | u64::from(offset) };
        heap.cx.store(geometry.length_word(page, offset), word, Order::Relaxed);
    } else {
        let (page, last) = geometry.split(extent.end - 1);
        let mark = 1 << (MARKS_PER_WORD + last % MARKS_PER_WORD);
        heap.cx.send(geometry.mark_word(page, last / MARKS_PER_WORD), Update::Xor, mark);
    }
}

/// The extent that a live block is. It has no length if the block is a slot.
#[inline(never)]
pub fn extent_at(heap: &View<impl Context>, start: u64) -> Span {
    let (cx, geometry) = (heap.cx, &heap.geometry);
    let (page, offset) = geometry.split(start);
    let (recorded, length) = decode(cx.load(geometry.length_word(page, offset), Order::Relaxed));
    if (recorded == offset) & (length > 0) {
        return Span::new(start, length);
    }
    let mut position = start;
    loop {
        let (page, offset) = geometry.split(position);
        let word = cx.load(geometry.mark_word(page, offset / MARKS_PER_WORD), Order::Relaxed);
        let (bit, ends) = (offset % MARKS_PER_WORD, (word >> MARKS_PER_WORD) as u32);
        if word >> bit & 1 == 0 {
            return Span::new(start, 0);
        }
        if ends >> bit != 0 {
            return Span { start, end: position + u64::from((ends >> bit).trailing_zeros()) + 1 };
        }
        position += u64::from(MARKS_PER_WORD - bit);
        if position >= geometry.planned().end() {
            return Span::new(start, 0);
        }
    }
}
