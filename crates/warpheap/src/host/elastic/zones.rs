//! The zones of an elastic heap, with its policies erased.

use core::ops::Range;

use crate::Elastic;
use crate::creation::scatter::constants::FAN;
use crate::creation::scatter::elastic::change_zones;
use crate::creation::scatter::layout::geometry::Shared;
use crate::creation::scatter::layout::reach::Reach;
use crate::creation::scatter::view::View;
use crate::platform::Native;
use crate::policy::{Plan, REGION_ALIGN};

/// What calls on any heap need of an elastic one's policies, whose bounds they lack.
#[derive(Clone, Copy)]
pub(in crate::host) struct Zones<G> {
    pub bytes: usize,
    pub(super) reach_word: u32,
    /// Where the bits of the pages start. Absence changes only words before that.
    pub(super) index_words: u32,
    pub limited: fn(&G, usize) -> G,
    pub(super) change: Change<G>,
}

/// [`change_zones`], on Scatter's words.
type Change<G> = fn(Native<'_>, G, u32, Reach, &dyn Fn(u32) -> [bool; 2]);

impl<G: Copy> Zones<G> {
    pub fn of<C: Elastic<Geometry = G>>(plan: &Plan<G>) -> Self {
        let innermost = *C::innermost(&mut { *plan.geometry() });
        Self {
            bytes: (FAN as usize) << innermost.page_shift(),
            reach_word: plan.origin + innermost.shared_word(Shared::Reach),
            index_words: plan.tracks[1].start,
            limited: C::limited,
            change: |cx, mut geometry, count, reach, zone| {
                change_zones(&View::new(cx, C::innermost(&mut geometry)), count, reach, zone);
            },
        }
    }

    pub(super) fn page_bytes(&self) -> usize {
        self.bytes / FAN as usize
    }

    /// Every zone up to the end of these parts of the data area.
    pub(super) fn up_to_the_last(
        self,
        data: &[Range<usize>],
    ) -> impl Iterator<Item = Range<usize>> + use<G> {
        let (end, bytes) = (data[data.len() - 1].end, self.bytes);
        (0..end).step_by(bytes).map(move |start| start..end.min(start + bytes))
    }

    /// Where the reach is in the region, and what it is for these parts of the data area.
    pub fn reach_of(&self, data: &[Range<usize>]) -> (usize, u64) {
        let (front, end) = (data[0].end.div_ceil(self.bytes), data[data.len() - 1].end);
        let reach = Reach::new(front as u32, (end / self.page_bytes()) as u32);
        (REGION_ALIGN + 8 * self.reach_word as usize, reach.0)
    }
}
