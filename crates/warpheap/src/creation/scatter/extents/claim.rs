//! Takes a span that a hint has offered: all of it, or none.
//!
//! A group of lanes claims one span for blocks that lie end to end. Each lane holds the pages that
//! start in its block, and checks that the span is free there. Only when all pages are held does
//! anything change, so a claim that fails was never seen to take room.

use core::hint::select_unpredictable;

use super::free::is_large;
use crate::creation::scatter::index::sets::{self, Move};
use crate::creation::scatter::index::{scan, tree, watch};
use crate::creation::scatter::layout::bits::low_bits;
use crate::creation::scatter::layout::class::Lenders;
use crate::creation::scatter::layout::geometry::{FAN, Node, PAGE_WORDS, Page, REGION, ZONE};
use crate::creation::scatter::layout::span::Span;
use crate::creation::scatter::layout::state::{Change, HELD, SHARED, State, Tag, WATCHED};
use crate::creation::scatter::layout::summary::Summary;
use crate::creation::scatter::pages::marks::{self, Mark};
use crate::creation::scatter::pages::{Pages, gaps};
use crate::platform::sealed::Sealed;
use crate::platform::{Context, InMemory, Lanes, OnStack, Order, Update, on_stack, opaque};

/// How many pages a lane asks to hold before it waits for the first answer.
const IN_FLIGHT: u32 = if FAN < 8 { FAN } else { 8 };
/// How often a claim looks whether its neighbours have let go, before it tries anyway.
const MOST_LOOKS: u32 = if cfg!(test) { 1 } else { 64 };
/// How often a slab's bits are counted, in the hope that its reservations are claimed meanwhile.
const RECOUNTS: u32 = if cfg!(test) { 1 } else { 3 };

/// Why a claim failed, and at which page, in one number that lanes can pass to each other.
#[derive(Clone, Copy)]
pub struct Obstacle(u32);

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Reason {
    /// Another thread is at the page, for a moment.
    Busy = 1,
    Taken = 2,
    /// The page can give the request a slot, which comes before any extent.
    HasSlot = 3,
}

impl Obstacle {
    #[inline(always)]
    fn new(reason: Reason, page: Page) -> Self {
        Self(page.0 * 4 + reason as u32)
    }

    #[inline(always)]
    pub fn page(self) -> Page {
        Page(self.0 / 4)
    }

    #[inline(always)]
    pub fn is(self, reason: Reason) -> bool {
        self.0 % 4 == reason as u32
    }
}

/// The pages that a request must use as slabs if it can. That makes the number of blocks that a
/// heap grants independent of who finds which page first.
#[derive(Clone, Copy)]
pub struct SlabPages {
    pub tag: Tag,
    /// Empty pages count below this one.
    pub limit: u32,
    pub lenders: Lenders,
}

impl SlabPages {
    pub const NONE: Self = Self { tag: Tag::NONE, limit: 0, lenders: Lenders::NONE };

    #[inline(always)]
    pub fn include(self, page: Page, state: State) -> bool {
        if state.is_empty() {
            return page.0 < self.limit;
        }
        state.is_slab_of(self.tag) & !state.is_full_slab() | self.lenders.include(state)
    }
}

/// One lane's part in a claim.
#[derive(Default)]
pub struct Share {
    /// What the whole group claims.
    pub span: Span,
    /// The lane's pages.
    first: u32,
    end: u32,
    /// Whether the span changes what the zones of those promise.
    is_felt: bool,
    /// The page being worked on.
    at: u32,
    _in_memory: InMemory,
}

/// What a lane claims, and with whom.
pub struct Claim {
    /// All the lanes that are claiming something.
    pub lanes: Lanes,
    /// Those of them whose blocks make up the span.
    pub group: Lanes,
    pub block: Span,
    pub slab_pages: SlabPages,
    pub share: Share,
    /// Whether the span came from the rover.
    pub is_drawn: bool,
}

impl Claim {
    #[inline(never)]
    pub fn run(&mut self, heap: &impl Pages) -> Result<(), Obstacle> {
        let (first, offset) = heap.geometry().split(self.block.start);
        let is_anothers = (offset != 0) & (self.block.start != self.share.span.start);
        self.share =
            Share::new(heap, self.share.span, first.0 + u32::from(is_anothers), self.block.end);
        self.wait_for_neighbours(heap);
        // Rivals for one gap meet at its first page. If those that lose there went on to hold the
        // other pages, they could defeat every winner.
        let mut held = Ok(());
        if (self.block.start == self.share.span.start) & !self.is_drawn {
            held = self.share.hold_before(heap, first.0 + 1, &self.slab_pages);
        }
        if (heap.cx().ballot(self.lanes, held.is_err()) & self.group).is_empty() {
            held = self.share.hold(heap, &self.slab_pages);
        }
        let own = held.err().map_or(0, |obstacle| obstacle.0);
        let failed = heap.cx().ballot(self.lanes, own != 0) & self.group;
        let from = if failed.is_empty() { heap.cx().lane() } else { failed.leader() };
        let obstacle = heap.cx().shuffle(self.lanes, own, from);
        self.lanes = heap.cx().ballot(self.lanes, obstacle == 0);
        if obstacle != 0 {
            self.share.let_go(heap);
            return Err(Obstacle(obstacle));
        }
        self.share.prepare(heap);
        // Passes each holder's acquire on to the lanes whose blocks lie in its pages.
        heap.cx().sync(self.lanes);
        marks::set(heap, self.block.start, Mark::Start);
        marks::set(heap, self.block.end - 1, Mark::End);
        if marks::crosses(heap, self.block) {
            marks::write_overhang(heap, self.block);
        }
        // Passes each lane's marks on to the holders, which release them.
        heap.cx().sync(self.lanes);
        self.share.commit(heap);
        // No lane may free its block before the block's pages count it.
        heap.cx().sync(self.lanes);
        self.share.tell_tree(heap, &self.block, self.is_drawn);
        Ok(())
    }

    /// Spans that were drawn one after another share a page, and are claimed at about the same
    /// moment. A look at that page costs much less than a claim that fails.
    #[inline(never)]
    fn wait_for_neighbours(&self, heap: &impl Pages) {
        let is_held =
            |position| heap.state(heap.geometry().split(position).0, Order::Relaxed).has(HELD);
        let mut looks = 0;
        while looks < MOST_LOOKS {
            let is_busy =
                self.is_drawn && is_held(self.share.span.start) | is_held(self.share.span.end - 1);
            if heap.cx().ballot(self.lanes, is_busy).is_empty() {
                break;
            }
            looks += 1;
            heap.cx().pause(512);
        }
    }
}

// SAFETY: each call makes its own.
unsafe impl OnStack for Share {}

impl Share {
    /// The pages from `first` to the one that holds the quantum before `end`.
    #[inline(always)]
    pub fn new(heap: &impl Pages, span: Span, first: u32, end: u64) -> Self {
        debug_assert!(span.start < span.end && span.end <= heap.geometry().end());
        let end = heap.geometry().split(end - 1).0.0 + 1;
        Self {
            span,
            first,
            end,
            is_felt: is_large(heap, span),
            at: first,
            _in_memory: InMemory::default(),
        }
    }

    /// Holds the pages and checks that the span is free in them. After a failure, its own or that of
    /// the group, the caller must let go.
    #[inline(always)]
    pub fn hold(&mut self, heap: &impl Pages, slab_pages: &SlabPages) -> Result<(), Obstacle> {
        self.hold_before(heap, self.end, slab_pages)
    }

    #[inline(never)]
    fn hold_before(
        &mut self,
        heap: &impl Pages,
        end: u32,
        slab_pages: &SlabPages,
    ) -> Result<(), Obstacle> {
        let (this, heap) = on_stack(self, heap);
        let _together = heap.together();
        while this.at < end {
            let count = this.whole_pages(heap).min(end - this.at);
            if count > 0 {
                hold_empty_pages(heap, Page(this.at), count, slab_pages)?;
                this.at += count;
            } else {
                let (start, end) = within(heap, this.span, Page(this.at));
                let page = Page(this.at);
                let state = watch::hold(heap, page).ok_or(Obstacle::new(Reason::Busy, page))?;
                this.at += 1;
                check_part(heap, page, state, (start, end), slab_pages)
                    .map_err(|reason| Obstacle::new(reason, page))?;
            }
        }
        Ok(())
    }

    #[inline(always)]
    pub fn let_go(&mut self, heap: &impl Pages) {
        while self.at > self.first {
            self.at -= 1;
            watch::let_go(heap, Page(self.at));
        }
    }

    /// Readies the pages that will get marks, which are the first and the last.
    #[inline(never)]
    pub fn prepare(&mut self, heap: &impl Pages) {
        let (this, heap) = on_stack(self, heap);
        let _together = heap.together();
        let (cx, geometry) = (heap.cx(), heap.geometry());
        // Acquire: the writes of the span's last owners, whether a state or a cleared bit told.
        cx.fence(Order::Acquire);
        let mut page = Page(this.first);
        while page.0 < this.end {
            let (state, word) = (heap.state(page, Order::Relaxed), watch::summary_word(heap, page));
            let old =
                if state.is_empty() { Summary::default() } else { Summary::of_page_word(word) };
            if state.is_empty() {
                marks::clear_guide(heap, page);
            }
            let (start, end) = within(heap, this.span, page);
            if start < end {
                let new = old.with_taken(start, end);
                cx.store(geometry.page_summary_word(page), new.page_word(end - 1), Order::Relaxed);
                this.is_felt |= (new.first, new.last) != (old.first, old.last);
            }
            page.0 = (page.0 + 1).max(this.end - 1);
        }
    }

    /// Counts the span in its pages, and lets them go.
    #[inline(never)]
    pub fn commit(&mut self, heap: &impl Pages) {
        let (this, heap) = on_stack(self, heap);
        let _together = heap.together();
        // Release: the marks and the summaries, for the next holder.
        heap.cx().fence(Order::Release);
        this.at = this.first;
        let mut were_empty = 0;
        while this.at < this.end {
            let (page, count) = (Page(this.at), this.whole_pages(heap));
            let (start, end) = within(heap, this.span, page);
            let flags = match count {
                0 if heap.state(page, Order::Relaxed).is_empty() => SHARED | WATCHED,
                0 => 0,
                _ => SHARED,
            };
            let change = (Change::take_quanta(end - start).0 + flags).wrapping_sub(HELD);
            were_empty |= if flags == 0 { 0 } else { low_bits(count.max(1)) * page.bit() };
            heap.send_to_states(page, count.max(1), Update::Add, change, HELD | SHARED & !flags);
            this.at += count.max(1);
            if (this.at == this.end || this.at.is_multiple_of(FAN)) && were_empty != 0 {
                sets::publish_used(heap, page.zone(), core::mem::take(&mut were_empty));
            }
        }
    }

    /// How many of the lane's pages, from the current one to the end of its zone, lie wholly in the span.
    #[inline(always)]
    fn whole_pages(&self, heap: &impl Pages) -> u32 {
        whole_pages(heap, self.span, Page(self.at)).min(self.end - self.at)
    }

    /// Lowers the summaries of the zones that start among the pages, and of the span's first. In a
    /// rush the next claims would undo that at once, so it only raises doubts.
    #[inline(never)]
    pub fn tell_tree(&mut self, heap: &impl Pages, block: &Span, is_in_a_rush: bool) {
        let (this, heap) = on_stack(self, heap);
        let is_first = this.first <= heap.geometry().split(this.span.start).0.0;
        this.first = if is_first { this.first } else { this.first.next_multiple_of(FAN) };
        this.at = this.first;
        while this.is_felt && this.at < this.end {
            let zone = Page(this.at).zone();
            if covers(heap, *block, zone) {
                tree::overwrite(
                    heap,
                    zone,
                    Summary::solid(1 << heap.geometry().quanta_shift(ZONE)),
                );
            } else {
                tree::fall(heap, zone, ZONE);
                if !is_in_a_rush {
                    scan::refresh(heap, zone);
                }
            }
            if this.at == this.first || this.at.is_multiple_of(FAN * FAN) {
                tree::fall(heap, Page(this.at).zone().parent(), REGION);
            }
            this.at = (this.at / FAN + 1) * FAN;
        }
    }
}

/// The offsets at which a span starts and ends within a page that it touches.
#[inline(always)]
pub fn within(heap: &impl Pages, span: Span, page: Page) -> (u32, u32) {
    let offset = |position| {
        let (at, offset) = heap.geometry().split(position);
        let offset = select_unpredictable(at.0 < page.0, 0, offset);
        select_unpredictable(at.0 > page.0, heap.geometry().page_quanta(), opaque(offset))
    };
    (offset(span.start), offset(span.end))
}

#[inline(always)]
pub fn covers(heap: &impl Pages, span: Span, zone: Node) -> bool {
    let next = Node { index: zone.index + 1, ..zone };
    (span.start <= heap.geometry().start_of(zone)) & (heap.geometry().start_of(next) <= span.end)
}

/// How many pages, from `page` to the end of its zone, lie wholly in a span that touches it.
#[inline(always)]
pub fn whole_pages(heap: &impl Pages, span: Span, page: Page) -> u32 {
    let count = (heap.geometry().split(span.end).0.0 - page.0).min(FAN - page.0 % FAN);
    if span.start <= heap.geometry().start_of(page.node()) { count } else { 0 }
}

/// Holds some pages of one zone at once, if all are empty.
#[inline(never)]
fn hold_empty_pages(
    heap: &impl Pages,
    first: Page,
    count: u32,
    slab_pages: &SlabPages,
) -> Result<(), Obstacle> {
    let (mut busy, mut used, mut done) = (0u32, 0u32, 0);
    while done < count {
        let word = heap.geometry().state_word(first) + done * PAGE_WORDS;
        let (step, found) = match count - done >= IN_FLIGHT {
            true => (IN_FLIGHT, hold_at_once::<{ IN_FLIGHT as usize }>(heap.cx(), word)),
            false => (1, hold_at_once::<1>(heap.cx(), word)),
        };
        (busy, used, done) = (busy | found.0 << done, used | found.1 << done, done + step);
    }
    let obstacle = match (used, busy) {
        (0, 0) if first.0 >= slab_pages.limit => return Ok(()),
        (0, 0) => Obstacle::new(Reason::HasSlot, first),
        (0, _) => Obstacle::new(Reason::Busy, Page(first.0 + busy.trailing_zeros())),
        _ => Obstacle::new(Reason::Taken, Page(first.0 + used.trailing_zeros())),
    };
    let mut held = low_bits(count) & !busy;
    while held != 0 {
        watch::let_go(heap, Page(first.0 + held.trailing_zeros()));
        held &= held - 1;
    }
    Err(obstacle)
}

/// Tries to hold some pages from a state word on. Returns which were held already, and which are used.
#[inline(always)]
fn hold_at_once<const PAGES: usize>(cx: impl Context, word: u32) -> (u32, u32) {
    // Relaxed: `prepare` has one fence for them all.
    let hold =
        |place: usize| cx.skip(word).fetch_or(place as u32 * PAGE_WORDS, HELD, Order::Relaxed);
    let states: [_; PAGES] = core::array::from_fn(|place| State(hold(place)));
    (
        states.iter().rfold(0, |bits, state| 2 * bits + u32::from(state.has(HELD))),
        states.iter().rfold(0, |bits, state| 2 * bits + u32::from(!state.is_empty())),
    )
}

/// Checks that some quanta of a held page are free. A slab is closed.
#[inline(never)]
fn check_part(
    heap: &impl Pages,
    page: Page,
    state: State,
    (start, end): (u32, u32),
    slab_pages: &SlabPages,
) -> Result<(), Reason> {
    let _together = heap.together();
    if slab_pages.include(page, state) {
        return Err(Reason::HasSlot);
    }
    if state.is_empty() || start == end {
        return Ok(());
    }
    // The middle pages of an extent have no marks, so only their count says that they are taken.
    let is_crowded = state.extent_quanta() + (end - start) > heap.geometry().page_quanta();
    let has_tenant = || gaps::has_tenant(heap, page, state.tag(), start, end);
    if state.is_full_slab() || is_crowded || has_tenant() {
        return Err(Reason::Taken);
    }
    if state.is_slab() && !close(heap, page, state) {
        return Err(Reason::Busy);
    }
    // Until it was closed, a slab could still give out slots.
    let is_free =
        if state.is_slab() { !has_tenant() } else { marks::are_free(heap, page, start, end) };
    if is_free { Ok(()) } else { Err(Reason::Taken) }
}

/// Makes a held slab a shared page, unless one of its reservations has yet to be claimed: that
/// could take any free slot.
#[inline(never)]
fn close(heap: &impl Pages, page: Page, slab: State) -> bool {
    let change = Change::close(slab.slots());
    let old = heap.change(page, change, Order::Relaxed);
    sets::publish(heap, page, Move::between(old, old.after(change)));
    if old.has(WATCHED) & old.is_full_slab() {
        // The gap tree took it for solid, and its visitors will not know that when they leave.
        watch::report_room(heap.parked(), page, false);
    }
    if !old.has(WATCHED) | old.is_full_slab() {
        let (word, solid) = (
            heap.geometry().page_summary_word(page),
            Summary::solid(heap.geometry().page_quanta()),
        );
        heap.cx().store(word, solid.page_word(0), Order::Relaxed);
    }
    for _ in 0..RECOUNTS {
        // A free that has lowered this count has cleared its bit. So each bit that is set belongs
        // to something counted, and if there are as many, nothing counted is without its bit.
        let count = heap.state(page, Order::Relaxed).count();
        if gaps::live_slots(heap, page, slab.tag()) == count {
            marks::clear_guide(heap, page);
            return true;
        }
    }
    let old = heap.change(page, change.undone(), Order::Relaxed);
    sets::publish(heap, page, Move::between(old, old.after(change.undone())));
    false
}
