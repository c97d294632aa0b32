//! Takes a stretch of the heap, or gives it back, a page at a time from its end to its start.
//!
//! In that order a claim that is under way never shows a false start of a hole.

use core::ops::Range;

use crate::creation::scatter::constants::FAN;
use crate::creation::scatter::index::rollbacks;
use crate::creation::scatter::index::sets::{self, BOTH};
use crate::creation::scatter::layout::bits::ones;
use crate::creation::scatter::layout::geometry::MARKS_PER_WORD;
use crate::creation::scatter::layout::node::Page;
use crate::creation::scatter::layout::span::Span;
use crate::creation::scatter::layout::state::{PIN, State, Tag};
use crate::creation::scatter::pages::{self, Entry};
use crate::creation::scatter::view::View;
use crate::platform::{Context, Order, divide_small};

/// How an extent has its piece of a page. Each way is slower than the one before, and asks less.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Hold {
    /// The page's tag says so.
    Whole,
    /// By slot bits, in a grained page without a pin.
    Grains,
    /// By marks, with a pin on the page.
    Quanta,
}

impl Hold {
    /// For a position in a live extent.
    #[inline(always)]
    pub fn at(heap: &View<impl Context>, position: u64) -> Self {
        let (page, offset) = heap.geometry.split(position);
        let state = heap.state(page, Order::Relaxed);
        let marks =
            heap.cx.load(heap.geometry.mark_word(page, offset / MARKS_PER_WORD), Order::Relaxed);
        if state.tag() == Tag::WHOLE {
            Self::Whole
        } else if marks >> (offset % MARKS_PER_WORD) & 1 == 0 {
            Self::Grains
        } else {
            Self::Quanta
        }
    }

    /// What each such piece adds to its page's state.
    #[inline(always)]
    pub fn stake(self) -> u64 {
        if self == Self::Quanta { PIN } else { 1 }
    }
}

/// How a try at a piece has ended.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Outcome {
    Taken,
    Lost,
    /// Lost, after others could have seen some of it taken.
    RolledBack,
}

/// A run of a page's slot bits or marks.
pub struct Bits {
    first_word: u32,
    per_word_shift: u32,
    run: Range<u32>,
}

impl Bits {
    /// The bits by which a piece is held.
    #[inline(always)]
    pub fn of(heap: &View<impl Context>, page: Page, piece: Range<u32>, hold: Hold) -> Self {
        if hold == Hold::Quanta {
            let first_word = heap.geometry.mark_word(page, 0);
            return Self { first_word, per_word_shift: MARKS_PER_WORD.ilog2(), run: piece };
        }
        let shift = heap.geometry.grain_shift();
        Self::of_slots(heap, page, piece.start >> shift..piece.end >> shift)
    }

    #[inline(always)]
    fn of_slots(heap: &View<impl Context>, page: Page, run: Range<u32>) -> Self {
        Self { first_word: heap.geometry.slot_word(page, 0), per_word_shift: 6, run }
    }

    /// Takes the highest word off the run, and returns it with the run's bits there.
    #[inline(always)]
    fn pop(&mut self) -> Option<(u32, u64)> {
        let word = self.run.clone().next_back()? >> self.per_word_shift;
        let first = word << self.per_word_shift;
        let start = self.run.start.max(first);
        let bits = ones(self.run.end - start) << (start - first);
        self.run.end = start;
        Some((self.first_word + word, bits))
    }

    /// Sets them all, or leaves none set.
    #[inline(always)]
    pub fn set(mut self, heap: &View<impl Context>) -> Outcome {
        let end = self.run.end;
        loop {
            let owned = self.run.end..end;
            let Some((word, bits)) = self.pop() else { return Outcome::Taken };
            // Acquire: the writes of the last owners, and the pin of whoever found the bits clear.
            let taken = heap.cx.fetch_or(word, bits, Order::Acquire) & bits;
            if taken != 0 {
                clear(heap, word, bits & !taken);
                let has_set_none = (taken == bits) & owned.is_empty();
                Self { run: owned, ..self }.clear(heap);
                return if has_set_none { Outcome::Lost } else { Outcome::RolledBack };
            }
        }
    }

    #[inline(always)]
    fn clear(mut self, heap: &View<impl Context>) {
        let with_ends = if self.per_word_shift == 6 { 1 } else { BOTH };
        while let Some((word, bits)) = self.pop() {
            clear(heap, word, bits * with_ends);
        }
    }
}

#[inline(always)]
fn clear(heap: &View<impl Context>, word: u32, bits: u64) {
    // Acquire: the watch of a search that found these bits still set.
    heap.cx.fetch_and(word, !bits, Order::Acquire);
}

/// Takes all of `span`, or nothing. Only a large extent may have grains.
#[inline(never)]
pub fn claim(heap: &View<impl Context>, span: Span, is_large: bool, may_pin_slabs: bool) -> bool {
    let mut rest = span;
    while let Some((page, piece)) = next_piece(heap, &mut rest, true) {
        let length = piece.end - piece.start;
        let hold = match is_large {
            true if length == heap.geometry.page_quanta() => Hold::Whole,
            true => Hold::Grains,
            false => Hold::Quanta,
        };
        let outcome = take(heap, page, piece, hold, may_pin_slabs);
        if outcome != Outcome::Taken {
            let taken = Span { start: rest.end + u64::from(length), ..span };
            release(heap, taken);
            if (outcome == Outcome::RolledBack) | (taken.length() > 0) {
                rollbacks::note(heap);
            }
            return false;
        }
    }
    true
}

#[inline(never)]
pub fn release(heap: &View<impl Context>, mut span: Span) {
    while let Some((page, piece)) = next_piece(heap, &mut span, false) {
        let hold = Hold::at(heap, span.end);
        let mut stake = hold.stake();
        if hold == Hold::Whole {
            // A visitor may keep the page from being emptied. As grains, its room is free at once.
            stake += Tag::WHOLE.bits() - Tag::GRAINED.bits();
        } else {
            Bits::of(heap, page, piece, hold).clear(heap);
        }
        pages::leave(heap, page, stake, 1);
    }
}

/// Takes the last piece off `rest`. First it deals with whole pages whose state has nothing else in
/// it, which take one step each and share their flips.
#[inline(never)]
fn next_piece(
    heap: &View<impl Context>,
    rest: &mut Span,
    takes: bool,
) -> Option<(Page, Range<u32>)> {
    let geometry = &heap.geometry;
    let (page_quanta, whole) = (geometry.page_quanta(), State::EMPTY.plus(Tag::WHOLE.bits() + 1).0);
    let (from, to, mut changed) = if takes { (0, whole, 0) } else { (whole, 0, 0) };
    while rest.length() > 0 {
        let (page, last) = geometry.split(rest.end - 1);
        let length = rest.length().min(u64::from(last) + 1) as u32;
        rest.end -= u64::from(length);
        // Acquire: as in `pages::enter` and `clear`.
        let is_done = length == page_quanta
            && heap
                .cx
                .compare_exchange(geometry.state_word(page), from, to, Order::Acquire)
                .is_ok();
        changed |= if is_done { page.bit() } else { 0 };
        if (changed != 0) & (!is_done | page.0.is_multiple_of(FAN) | (rest.length() == 0)) {
            sets::flip_used(heap, page.zone().index, changed, takes);
            changed = 0;
        }
        if !is_done {
            return Some((page, last + 1 - length..last + 1));
        }
    }
    None
}

/// Takes a piece in the first way, from `hold` on, that its page allows.
#[inline(never)]
fn take(
    heap: &View<impl Context>,
    page: Page,
    piece: Range<u32>,
    mut hold: Hold,
    may_pin_slabs: bool,
) -> Outcome {
    let tag = loop {
        let tag = if hold == Hold::Whole { Tag::WHOLE } else { Tag::GRAINED };
        let Entry { old, new } = pages::enter(heap, page, tag, hold.stake(), true);
        if old.is_empty() | (hold == Hold::Quanta) & !old.is_pinned() | old.is_open_slab() {
            pages::settle(heap, page, old, new);
        }
        let is_barred = new.tag().is_solid() | old.is_open_slab() & !may_pin_slabs;
        match hold {
            Hold::Whole if old.is_empty() & (new.tag() == tag) => return Outcome::Taken,
            Hold::Grains if new.is_open_as(tag) => break tag,
            Hold::Quanta if !is_barred & !new.is_empty() => break new.tag(),
            _ => pages::leave(heap, page, hold.stake(), 0),
        }
        if is_barred {
            return Outcome::Lost;
        }
        hold = if hold == Hold::Whole { Hold::Grains } else { Hold::Quanta };
    };
    let mut outcome = Outcome::Lost;
    if hold == Hold::Grains || has_no_slots(heap, page, tag, &piece) {
        outcome = Bits::of(heap, page, piece.clone(), hold).set(heap);
    }
    if outcome == Outcome::Taken {
        // Acquire: an extent may have come and gone since the page was entered.
        if hold == Hold::Quanta || !heap.state(page, Order::Acquire).is_pinned() {
            return outcome;
        }
        Bits::of(heap, page, piece, hold).clear(heap);
        outcome = Outcome::RolledBack;
    }
    pages::leave(heap, page, hold.stake(), 1);
    outcome
}

/// Whether no slot bit covers a piece of a pinned page. Whoever sets one later will see the pin.
#[inline(always)]
fn has_no_slots(heap: &View<impl Context>, page: Page, tag: Tag, piece: &Range<u32>) -> bool {
    let unit = heap.geometry.unit_of(tag);
    let slots = divide_small(piece.start, unit)..divide_small(piece.end - 1, unit) + 1;
    let mut bits = Bits::of_slots(heap, page, slots);
    // Release: the pin, for whoever sets a bit that a peek misses.
    heap.cx.fence(Order::Release);
    while let Some((word, bits)) = bits.pop() {
        // Acquire: the writes of the slots' last owners.
        if heap.peek(word, Order::Acquire) & bits != 0 {
            return false;
        }
    }
    true
}
