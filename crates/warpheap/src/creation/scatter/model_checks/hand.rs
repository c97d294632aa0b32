//! Crowds that share a long hole. The audit of each ending finds the hand clear.

use super::idle::Idle;
use super::race::Call::Need;
use crate::creation::scatter::layout::geometry::Shared;

#[test]
fn two_seekers_share_a_long_hole_through_the_hand() {
    let heap = Idle::new(8);
    heap.race(2, &[&[Need(400)], &[Need(400)]]).set(heap.geometry.shared_word(Shared::Hand), !0);
}

/// Three such blocks fit only if all of them line up behind the first.
#[test]
fn the_hand_starts_at_the_true_start_of_a_hole() {
    let mut heap = Idle::new(8);
    heap.allocate([512]);
    heap.race(1, &[&[Need(2560), Need(2560)], &[Need(2560)]])
        .set(heap.geometry.shared_word(Shared::Hand), !0);
}
