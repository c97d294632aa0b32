//! Tells an adaptor, in a kernel, which parts of an elastic heap have memory.

use crate::creation::scatter::constants::FAN;
use crate::creation::scatter::layout::geometry;
use crate::creation::scatter::layout::reach::Reach;
use crate::creation::scatter::layout::state::State;
use crate::creation::scatter::view::reach_at;
use crate::platform::{Context, Order};

/// Where to look, in the words of some policy. All zeros stand for a heap that has all its memory.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Presence {
    reach_word: u32,
    first_state_word: u32,
    /// From the state of one zone's first page to that of the next.
    zone_words: u32,
    page_words: u16,
    page_shift: u16,
}

impl Presence {
    pub(super) fn of<Config: crate::ScatterConfig>(geometry: &geometry::Geometry<Config>) -> Self {
        use geometry::Shared;
        let [first, second, in_next_zone] = [0, 1, FAN].map(|page| geometry.state_word(page));
        Self {
            reach_word: geometry.shared_word(Shared::Reach),
            first_state_word: first,
            zone_words: in_next_zone - first,
            page_words: (second - first) as u16,
            page_shift: geometry.page_shift() as u16,
        }
    }

    /// For an adaptor that has so many words before those of its policy.
    pub(crate) fn behind(mut self, words: u32) -> Self {
        self.reach_word += words;
        self.first_state_word += words;
        self
    }

    /// Scatter's first word, among those of the outermost policy.
    pub(crate) fn origin<Config: crate::ScatterConfig>(
        self,
        of: &geometry::Geometry<Config>,
    ) -> u32 {
        self.reach_word - of.shared_word(geometry::Shared::Reach)
    }

    pub(crate) fn reach(self, cx: impl Context) -> Reach {
        reach_at(cx, self.reach_word)
    }

    pub(crate) fn page_bytes(self) -> usize {
        1 << self.page_shift
    }

    pub(crate) fn zone_bytes(self) -> usize {
        (FAN as usize) << self.page_shift
    }

    /// Whether the data area has memory at an offset, and so the metadata for it.
    #[inline(always)]
    pub(crate) fn has_memory(self, cx: impl Context, offset: usize) -> bool {
        let page = (offset >> self.page_shift) as u32;
        let (zone, within) = (page / FAN, page % FAN * u32::from(self.page_words));
        let state =
            || cx.load(self.first_state_word + zone * self.zone_words + within, Order::Relaxed);
        self.page_shift == 0
            || page < reach_at(cx, self.reach_word).pages() && !State(state()).is_absent()
    }

    /// Only a hint: the size of the zones that are all present.
    #[inline(always)]
    pub(crate) fn reached_bytes(self, cx: impl Context) -> usize {
        if self.page_shift == 0 {
            return usize::MAX;
        }
        (Reach(cx.load(self.reach_word, Order::Relaxed)).front_page() as usize) << self.page_shift
    }
}
