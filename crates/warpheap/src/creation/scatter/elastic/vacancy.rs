//! Finds the gap that a request would have if every page had memory, as in a fixed heap.

use super::supply::{self, Setback};
use super::turn::{self, Need};
use crate::creation::scatter::index::{runs, sets};
use crate::creation::scatter::layout::geometry::{FAN, Node, PAGE, Page, ZONE};
use crate::creation::scatter::layout::reach::Reach;
use crate::creation::scatter::layout::span::{Shape, Span};
use crate::creation::scatter::layout::state::Tag;
use crate::creation::scatter::pages::Pages;
use crate::platform::sealed::Sealed;
use crate::platform::{InMemory, Order, highest_bit, keep_in_memory};

/// A walk over the vacancies: runs of pages without a block, of which some have no memory.
struct Vacancy {
    /// The next zone to look at.
    zone: u32,
    /// The run's pages, and the first of them that has no memory.
    start: u32,
    end: u32,
    missing: u32,
    _in_memory: InMemory,
}

/// What the lowest vacancy that fits lacks.
#[inline(never)]
pub fn for_block(heap: &impl Pages, reach: Reach, shape: &Shape) -> Need {
    let mut vacancy = Vacancy::from(reach.front());
    keep_in_memory(&mut vacancy);
    let planned = heap.geometry().planned().page_count();
    if shape.length + shape.align_mask <= heap.geometry().page_quanta().into() {
        // Any page will do.
        vacancy.missing = reach.front_page();
        return vacancy.need(heap, reach, 0);
    }
    while vacancy.zone > 0 && used_pages(heap, vacancy.zone).is_none_or(|used| used == 0) {
        vacancy.zone -= 1;
    }
    while vacancy.end < planned {
        // Its neighbours have less than a page each to add.
        if vacancy.next(heap)
            && u64::from(vacancy.end - vacancy.start + 2) << heap.geometry().quanta_shift(PAGE)
                > shape.length
        {
            let gap = vacancy.gap(heap);
            if shape.fits(gap) {
                return vacancy.need(heap, reach, shape.aligned(gap.start) + shape.length);
            }
        }
    }
    turn::blame(heap, Setback::Limit);
    Need::NONE
}

/// What a block lacks to grow by `added`, if a vacancy lies right behind it.
#[inline(never)]
pub fn behind_block(heap: &impl Pages, reach: Reach, added: &Span) -> Need {
    let last = heap.geometry().split(added.start - 1).0;
    let mut vacancy = Vacancy::from(last.zone().index);
    keep_in_memory(&mut vacancy);
    if !vacancy.next(heap) || vacancy.start != last.0 + 1 {
        return Need::NONE;
    }
    let gap = vacancy.gap(heap);
    if (gap.start == added.start) & (added.end <= gap.end) {
        vacancy.need(heap, reach, added.end)
    } else {
        Need::NONE
    }
}

impl Vacancy {
    #[inline(always)]
    fn from(zone: u32) -> Self {
        Self { zone, start: 0, end: 0, missing: 0, _in_memory: InMemory::default() }
    }

    /// Moves to the run that starts after the last block of the current zone. Returns whether any
    /// of it lacks memory.
    #[inline(never)]
    fn next(&mut self, heap: &impl Pages) -> bool {
        let (present, planned) =
            (heap.geometry().page_count(), heap.geometry().planned().page_count());
        let used = used_pages(heap, self.zone).unwrap_or(0);
        self.start = self.zone * FAN + if used == 0 { 0 } else { highest_bit(used) + 1 };
        self.missing = present;
        loop {
            self.zone += 1;
            if self.zone * FAN >= present {
                self.end = planned;
                return self.missing < planned;
            }
            match used_pages(heap, self.zone) {
                None => self.missing = self.missing.min(self.zone * FAN),
                Some(0) => {}
                Some(used) => {
                    self.end = self.zone * FAN + used.trailing_zeros();
                    return self.missing < self.end;
                }
            }
        }
    }

    #[inline(always)]
    fn gap(&self, heap: &impl Pages) -> Span {
        let start = if self.start == 0 { 0 } else { runs::taken(heap, Page(self.start - 1)).end };
        Span { start, end: runs::taken(heap, Page(self.end)).start }
    }

    /// For a block that ends at this position, unless that is plainly over the limit.
    #[inline(never)]
    fn need(&self, heap: &impl Pages, reach: Reach, end: u64) -> Need {
        let until = (heap.geometry().split(end.saturating_sub(1)).0.0).max(self.missing) + 1;
        if !reach.has_holes() && until > supply::limit(heap.cx().supply()) {
            turn::blame(heap, Setback::Limit);
            return Need::NONE;
        }
        Need { from: self.missing, until, wished: until }
    }
}

/// Which of a zone's pages have blocks, unless it has no memory.
#[inline(never)]
fn used_pages(heap: &impl Pages, zone: u32) -> Option<u32> {
    let zone = Node { level: ZONE, index: zone };
    let first = zone.first_page();
    if first.0 >= heap.geometry().page_count() || heap.state(first, Order::Relaxed).is_absent() {
        return None;
    }
    Some(sets::read(heap, Tag::NONE, zone).low)
}
