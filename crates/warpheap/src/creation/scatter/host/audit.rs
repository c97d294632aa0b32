//! The invariants of an idle heap, as code.

use super::{Idle, Mark, set_bits};
use crate::creation::scatter::constants::FAN;
use crate::creation::scatter::index::bounds::Bound;
use crate::creation::scatter::index::sets;
use crate::creation::scatter::layout::geometry::{Geometry, Growing};
use crate::creation::scatter::layout::node::{DISTRICT, Node, PAGE, Page, ZONE};
use crate::creation::scatter::layout::span::Span;
use crate::creation::scatter::layout::state::{State, TELLING, Tag, WATCHED};
use crate::creation::scatter::{Scatter, ScatterConfig};
use crate::platform::Snapshot;
use crate::policy::{Audit, Usage, Violation};

impl<Config: ScatterConfig> Audit for Scatter<Config> {
    fn audit(metadata: Snapshot<'_>, geometry: &Geometry) -> Result<Usage, Violation> {
        let (heap, mut usage, mut last_block) =
            (Idle { metadata, geometry }, Usage::default(), Span::default());
        if geometry.page_count() == 0 {
            return Ok(usage);
        }
        for (page, state) in heap.pages() {
            heap.check_page(page, state, &mut last_block, &mut usage)?;
        }
        for level in ZONE..=geometry.root().level {
            let last = Page(geometry.page_count() - 1).node(level);
            (0..=last.index).try_for_each(|index| heap.check_sets(Node { level, index }))?;
        }
        heap.check_bounds()?;
        for word in [Growing::Wanted, Growing::Left].map(|word| geometry.growing_word(word)) {
            require(metadata.word(word) == 0, "a growth has not ended", word)?;
        }
        Ok(usage)
    }
}

fn require(holds: bool, otherwise: &'static str, word: u32) -> Result<(), Violation> {
    if holds { Ok(()) } else { Err(Violation::new(otherwise, word)) }
}

/// What a page's words add up to, or what its blocks do.
#[derive(Default, PartialEq)]
struct Tally {
    count: u32,
    pins: u32,
    slot_bits: usize,
    marks: usize,
    ends: usize,
    lengths: usize,
}

impl Idle<'_> {
    /// A page's words are those of its blocks, and a page with nothing in it is empty.
    fn check_page(
        self,
        page: Page,
        state: State,
        last_block: &mut Span,
        usage: &mut Usage,
    ) -> Result<(), Violation> {
        let (geometry, span, at) =
            (self.geometry, self.span_of(page), self.geometry.state_word(page));
        require(!state.has(TELLING), "a free has not ended", at)?;
        require(!state.is_deserted(), "a page holds nothing but is not empty", at)?;
        require(!state.is_empty() || state == state.emptied(), "an empty page has a count", at)?;
        if state.is_absent() {
            let is_clean = state == state.emptied().plus(Tag::ABSENT.bits());
            return require(
                is_clean && last_block.end <= span.start,
                "an absent page is in use",
                at,
            );
        }
        let is_known = |quanta| (1..=geometry.page_quanta()).contains(&quanta);
        let has_class = !state.tag().is_class() || is_known(geometry.class(state.tag()).quanta);
        require(has_class, "a page has an unknown tag", at)?;

        let mut needed = Tally::default();
        if last_block.end > span.start {
            self.tally(page, state, *last_block, &mut needed)?;
        }
        for block in self.blocks(page, state, last_block.end) {
            require(block.start >= last_block.end, "two blocks overlap", at)?;
            require(block.end <= geometry.end(), "a block ends beyond the heap", at)?;
            self.tally(page, state, block, &mut needed)?;
            usage.record(1, block.bytes().len() as u64);
            *last_block = block;
        }
        let slot_word = |word| self.metadata.word(geometry.slot_word(page, word));
        let found = Tally {
            count: state.count(),
            pins: state.pins(),
            slot_bits: (0..geometry.slot_words_per_page())
                .map(slot_word)
                .flat_map(set_bits)
                .count(),
            marks: self.marks(span, Mark::Taken).count(),
            ends: self.marks(span, Mark::End).count(),
            lengths: self.large_extents(page).count(),
        };
        require(found == needed, "a page's counts or bits differ from its blocks", at)
    }

    /// Adds what a block needs for its piece of a page, and checks that it has its own bits.
    fn tally(
        self,
        page: Page,
        state: State,
        block: Span,
        tally: &mut Tally,
    ) -> Result<(), Violation> {
        let (geometry, span) = (self.geometry, self.span_of(page));
        let piece = Span { start: block.start.max(span.start), end: block.end.min(span.end) };
        let (is_large, is_marked) =
            (block.length() > geometry.part_quanta(), self.has_mark(piece.start, Mark::Taken));
        let is_whole = if state.tag() == Tag::WHOLE {
            tally.count += 1;
            piece == span
        } else if is_marked {
            (tally.pins, tally.marks) = (tally.pins + 1, tally.marks + piece.length() as usize);
            tally.ends += usize::from(!is_large && block.end == piece.end);
            self.marks(piece, Mark::Taken).count() as u64 == piece.length()
        } else if state.is_empty() {
            false
        } else {
            let unit = geometry.unit_of(state.tag());
            let mut bits =
                (piece.start - span.start) as u32 / unit..(piece.end - span.start) as u32 / unit;
            (tally.count, tally.slot_bits) = (tally.count + 1, tally.slot_bits + bits.len());
            bits.all(|bit| self.has_slot_bit(page, bit))
                && (state.tag() == Tag::GRAINED || piece == block)
        };
        let is_slot = state.tag().is_class() && !is_marked;
        tally.lengths += usize::from(is_large && !is_slot && block.start == piece.start);
        require(is_whole, "a block lacks some of its bits", geometry.state_word(page))
    }

    /// A node's set words are exact.
    fn check_sets(self, node: Node) -> Result<(), Violation> {
        let Self { metadata, geometry } = self;
        let count = node.children_below(geometry.page_count());
        let listings: [_; FAN as usize] = core::array::from_fn(|place| {
            let is_page = node.level == ZONE && (place as u32) < count;
            let state = if is_page {
                self.state(node.child(place as u32).first_page())
            } else {
                State::EMPTY
            };
            (sets::listing(geometry, state), !state.is_empty())
        });
        (0..Tag::WHOLE.0).map(Tag).try_for_each(|tag| {
            let bits = |place: u32| match listings[place as usize] {
                _ if node.level != ZONE => {
                    sets::digest(tag, metadata.word(geometry.set_word(tag, node.child(place))))
                }
                (_, true) if tag == Tag::EMPTY => sets::BOTH,
                ((listed, bits), _) if listed == tag => bits,
                _ => 0,
            };
            let (set, at) = (
                (0..count).fold(0, |set, place| set | bits(place) << place),
                geometry.set_word(tag, node),
            );
            require(metadata.word(at) == set, "a set disagrees with what is below it", at)
        })
    }

    /// A page under a bound is watched, and each hole touches a page whose bounds let it be found.
    fn check_bounds(self) -> Result<(), Violation> {
        let Self { metadata, geometry } = self;
        let longest = 2 * u64::from(geometry.page_quanta()) - 1;
        let excludes = |page: Page, length| {
            (PAGE..=DISTRICT).any(|level| {
                Bound(metadata.word(geometry.bound_word(page.node(level)))).excludes(length)
            })
        };
        self.pages().try_for_each(|(page, state)| {
            let is_sound = state.has(WATCHED) || !excludes(page, longest);
            require(is_sound, "a bound is not watched", geometry.state_word(page))
        })?;
        let mut result = Ok(());
        self.holes(
            |_| false,
            |hole| {
                let [first, last] = [hole.start, hole.end - 1].map(|at| geometry.split(at).0);
                let is_found = (first.0..=last.0)
                    .any(|page| !excludes(Page(page), hole.length().min(longest)));
                result = result.and(require(
                    is_found,
                    "bounds hide a hole",
                    geometry.bound_word(first.node(PAGE)),
                ));
            },
        );
        result
    }
}
