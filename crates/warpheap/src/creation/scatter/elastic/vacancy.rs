//! Finds the hole that a request would have if every page had memory, as in a fixed heap.

use super::supply::{self, Setback};
use super::turn::{self, Need};
use crate::creation::scatter::constants::FAN;
use crate::creation::scatter::holes;
use crate::creation::scatter::layout::bits::low_bits;
use crate::creation::scatter::layout::reach::Reach;
use crate::creation::scatter::layout::span::{Shape, Span};
use crate::creation::scatter::sets::{self, Node, Set};
use crate::creation::scatter::view::Pages;
use crate::platform::sealed::Sealed;
use crate::platform::{Context, InMemory, highest_bit, keep_in_memory};

/// A heap that has to grow does so by at least one part in this many, or it would take too many turns.
const LEAST_STEP: u32 = 8;

/// A walk over the vacancies: runs of pages without a block, of which some have no memory.
struct Vacancy {
    /// The next zone to look at.
    zone: u32,
    /// The run's pages, and the first of them that has no memory.
    start: u32,
    end: u32,
    missing: u32,
    /// The run with the free ends of its neighbours, and the part of that which the request would take.
    hole: Span,
    place: Span,
    reach: Reach,
    _in_memory: InMemory,
}

/// Tells what the lowest vacancy that fits lacks, if there is one.
#[inline(never)]
pub fn for_block(heap: &impl Pages, reach: Reach, shape: &Shape, need: &mut Need) {
    let mut vacancy = Vacancy::new(reach, reach.front(), Span::default());
    keep_in_memory(&mut vacancy);
    // Any page will do for a short one.
    if shape.length + shape.align_mask <= heap.geometry().page_grains().into()
        || vacancy.find(heap, shape)
    {
        vacancy.tell_need(heap, need);
    } else {
        turn::blame(heap, Setback::Limit);
    }
}

/// Tells what a block lacks to grow by `added`, if a vacancy lies right behind it.
#[inline(never)]
pub fn behind_block(heap: &impl Pages, reach: Reach, added: &Span, need: &mut Need) {
    let last_page = |added: &Span| heap.geometry().split(added.start - 1).0;
    let mut vacancy = Vacancy::new(reach, last_page(added) / FAN, *added);
    keep_in_memory(&mut vacancy);
    if vacancy.next(heap) && vacancy.start == last_page(&vacancy.place) + 1 {
        vacancy.measure(heap);
        if (vacancy.hole.start == vacancy.place.start) & (vacancy.place.end <= vacancy.hole.end) {
            vacancy.tell_need(heap, need);
        }
    }
}

impl Vacancy {
    #[inline(always)]
    fn new(reach: Reach, zone: u32, place: Span) -> Self {
        let (missing, hole) = (reach.front_page(), Span::default());
        Self {
            zone,
            start: 0,
            end: 0,
            missing,
            hole,
            place,
            reach,
            _in_memory: InMemory::default(),
        }
    }

    /// Moves to the first vacancy that fits, if there is one.
    #[inline(never)]
    fn find(&mut self, heap: &impl Pages, shape: &Shape) -> bool {
        while self.zone > 0 && used_pages(heap, self.zone).is_none_or(|used| used == 0) {
            self.zone -= 1;
        }
        while self.end < planned_pages(heap) {
            if self.next(heap) && self.fits(heap, shape) {
                return true;
            }
        }
        false
    }

    #[inline(never)]
    fn fits(&mut self, heap: &impl Pages, shape: &Shape) -> bool {
        // Its neighbours have less than a page each to add.
        self.end - self.start + 2 > heap.geometry().split(shape.length).0 && {
            self.measure(heap);
            self.place =
                Span::new(shape.aligned(self.hole.start, heap.cx().data().addr()), shape.length);
            self.place.end <= self.hole.end
        }
    }

    /// Moves to the run that starts after the last block of the current zone. Returns whether any
    /// of it lacks memory.
    #[inline(never)]
    fn next(&mut self, heap: &impl Pages) -> bool {
        let used = used_pages(heap, self.zone).unwrap_or(0);
        self.start = self.zone * FAN + highest_bit(used).wrapping_add(1);
        self.missing = heap.geometry().page_count();
        self.end = planned_pages(heap);
        self.zone += 1;
        while self.zone * FAN < heap.geometry().page_count() {
            match used_pages(heap, self.zone) {
                None => self.missing = self.missing.min(self.zone * FAN),
                Some(0) => {}
                Some(used) => {
                    self.end = self.zone * FAN + used.trailing_zeros();
                    break;
                }
            }
            self.zone += 1;
        }
        self.missing < self.end
    }

    #[inline(never)]
    fn measure(&mut self, heap: &impl Pages) {
        let [start, end] = [self.start, self.end].map(|page| heap.geometry().start_of(page));
        self.hole.start = holes::over_free(heap, start, 0);
        let is_last = self.end >= heap.geometry().page_count();
        self.hole.end = if is_last { end } else { holes::over_free(heap, end, u64::MAX) };
    }

    /// Unless that is plainly over the limit.
    #[inline(never)]
    fn tell_need(&self, heap: &impl Pages, need: &mut Need) {
        let until =
            (heap.geometry().split(self.place.end.saturating_sub(1)).0).max(self.missing) + 1;
        if self.reach.has_holes() || until <= supply::limit(heap.cx().supply()) {
            *need = Need {
                from: self.missing,
                until,
                wished: self.missing + self.reach.front_page() / LEAST_STEP,
            };
        } else {
            turn::blame(heap, Setback::Limit);
        }
    }
}

#[inline(never)]
fn planned_pages(heap: &impl Pages) -> u32 {
    heap.geometry().planned_pages()
}

/// Which of a zone's pages have blocks, unless it has no memory.
#[inline(never)]
fn used_pages(heap: &impl Pages, zone: u32) -> Option<u32> {
    if zone * FAN >= heap.geometry().page_count() || heap.state(zone * FAN).is_absent() {
        return None;
    }
    Some(!sets::read(heap, Set::EMPTY, Node::leaf(zone * FAN)) & low_bits(FAN))
}
